/* The timers report: each event in the format of capture_timer_format_summary(), relative to the range's
 * length. */

/* Level 0 keeps the timer's formatter, and removes everything that needs the probe library. */
#undef CAPTURE_LEVEL
#define CAPTURE_LEVEL 0

#include "capture-report.h"
#include "query/capture-metrics.h"
#include "capture-timer.h"
#include "base/capture-text.h"

/* As capture_timer_format_summary() pads a name. */
#define NAME_WIDTH 20

/* Returns the set of names that several events share. */
static GHashTable *
find_shared_names (GArray *events)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (g_str_hash, g_str_equal);
  GHashTable *shared = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < events->len; i++)
    {
      gpointer name = (gpointer) g_array_index (events, CaptureEventStats, i).event->name;

      if (!g_hash_table_add (seen, name))
        g_hash_table_add (shared, name);
    }

  return shared;
}

static void
write_event (const CaptureEventStats *stats, bool with_group, int64_t reference_ns, FILE *out)
{
  const CaptureEvent *event = stats->event;
  const CaptureFigures *metrics = &stats->figures;
  const CaptureTimerFigures timer = { metrics->count, metrics->total_ns, metrics->min_ns, metrics->max_ns };
  g_autofree char *name =
      with_group ? g_strconcat (event->group, "/", event->name, nullptr) : g_strdup (event->name);
  g_autofree char *printable = capture_text_make_printable (name);
  int padding = (int) MAX (0, NAME_WIDTH - g_utf8_strlen (printable, -1));
  char columns[CAPTURE_TIMER_TEXT_SIZE];

  fprintf (out, "%s%*s %s\n", printable, padding, "",
           capture_timer_format_figures (&timer, reference_ns, columns, sizeof columns));
}

bool
capture_report_write_timers (const CaptureFilteredStats *filtered,
                             FILE *out,
                             GCancellable *cancellable,
                             GError **error)
{
  g_autoptr (GArray) events = capture_sort_events (filtered, "total");
  g_autoptr (GHashTable) shared_names = find_shared_names (events);

  if (filtered->parts != nullptr)
    return capture_report_write_per_process (filtered, capture_report_write_timers, out, cancellable, error);

  if (filtered->options.per_process)
    capture_report_write_heading (filtered, out);

  for (guint i = 0; i < events->len; i++)
    {
      const CaptureEventStats *stats = &g_array_index (events, CaptureEventStats, i);

      write_event (stats,
                   *stats->event->group != '\0' && g_hash_table_contains (shared_names, stats->event->name),
                   filtered->stats->to_ns - filtered->stats->from_ns, out);
    }

  capture_report_write_signals (filtered, out);
  capture_report_write_open_warning (filtered, out);
  return true;
}
