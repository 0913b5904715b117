/* Implements the public look-up of an event's statistics by name. */
#include "config.h"

#include <glib/gi18n-lib.h>

#include "base/capture-io.h"
#include "format/capture-event-class.h"
#include "format/capture-event-name.h"

static char *
format_groups_and_kinds (const GPtrArray *events)
{
  GString *text = g_string_new (nullptr);

  for (guint i = 0; i < events->len; i++)
    {
      const CaptureEvent *event = events->pdata[i];

      g_string_append_printf (text, "%s%s/%s (%s)", i > 0 ? ", " : "", event->group, event->name,
                              capture_event_get_class (event)->name);
    }

  return g_string_free (text, false);
}

const CaptureEventStats *
capture_stats_find_event_by_name (const CaptureStats *self, const char *name, GError **error)
{
  g_return_val_if_fail (name != nullptr, nullptr);

  g_autoptr (GPtrArray) events = g_ptr_array_new ();
  for (guint i = 0; i < self->n_events; i++)
    g_ptr_array_add (events, (gpointer) self->events[i]->event);
  for (guint i = 0; i < self->n_signals; i++)
    g_ptr_array_add (events, (gpointer) self->signals[i]->event);

  g_autoptr (GPtrArray) matches = capture_events_find_by_name (events, name);
  guint index;
  if (matches->len == 1 && g_ptr_array_find (events, matches->pdata[0], &index))
    return index < self->n_events ? self->events[index] : self->signals[index - self->n_events];
  if (!capture_events_check_unambiguous (matches, name, error))
    return nullptr;

  g_autofree char *candidates = format_groups_and_kinds (matches);
  if (matches->len > 0)
    capture_set_failed_error (error, _ ("More than one event is named “%s”. Choose with one of: %s."), name,
                              candidates);
  else
    capture_set_failed_error (error, _ ("No event named “%s” occurs in the range."), name);

  return nullptr;
}
