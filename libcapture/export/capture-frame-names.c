/* Implements capture-frame-names-private.h. */
#include "capture-frame-names-private.h"

#include "format/capture-event-class.h"
#include "format/capture-observed-event.h"
#include "query/capture-samples.h"
#include "trace/capture-trace-internal.h"

static void
add_qualified_name (GHashTable *names, const CaptureEvent *event)
{
  if (*event->group != '\0')
    g_hash_table_insert (names, (gpointer) event, g_strdup_printf ("%s [%s]", event->name, event->group));
}

static void
add_event (GHashTable *names, GHashTable *events_by_name, const CaptureEvent *event)
{
  const CaptureEvent *other = g_hash_table_lookup (events_by_name, event->name);

  g_hash_table_insert (events_by_name, (gpointer) event->name, (gpointer) event);
  if (other != nullptr)
    {
      add_qualified_name (names, other);
      add_qualified_name (names, event);
    }
}

GHashTable *
capture_frame_names_new (const CaptureFilteredStats *filtered)
{
  const CaptureStats *stats = filtered->stats;
  const CaptureSamples *samples =
      filtered->tree->has_samples ? capture_stats_get_samples (stats, nullptr) : nullptr;
  g_autoptr (GHashTable) events_by_name = g_hash_table_new (g_str_hash, g_str_equal);
  GHashTable *names = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);

  for (guint i = 0; i < stats->n_events; i++)
    if (capture_event_get_class (stats->events[i]->event)->is_nested)
      add_event (names, events_by_name, stats->events[i]->event);
  for (guint i = 0; samples != nullptr && i < samples->n_functions; i++)
    add_event (names, events_by_name, samples->functions[i].event);

  g_hash_table_remove_all (events_by_name);
  for (guint i = 0; i < stats->n_signals; i++)
    if (capture_event_get_class (stats->signals[i]->event)->has_value)
      add_event (names, events_by_name, stats->signals[i]->event);

  return names;
}

CaptureSite
capture_frame_get_definition (const CaptureStats *stats, const CaptureEvent *event)
{
  const CaptureSite *site = capture_stats_get_site (stats, event);

  if (event->kind != CAPTURE_EVENT_STACK_FRAME)
    return site != nullptr ? *site : (CaptureSite){ event, "", "" };

  CaptureStackFrame frame =
      capture_catalog_get_stack_frame (capture_stats_get_trace (stats)->catalog, event, nullptr);
  return (CaptureSite){ event, frame.function_file, frame.function, frame.function_line };
}

const char *
capture_frame_names_lookup (GHashTable *names, const CaptureEvent *event)
{
  const char *name = g_hash_table_lookup (names, event);

  return name != nullptr ? name : event->name;
}
