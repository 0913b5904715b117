/* The flat event log. Existing scripts parse its two line formats, so they must not change. */
#include "query/capture-span-transitions.h"
#include "capture-report.h"
#include "base/capture-text.h"

#include <inttypes.h>

typedef struct
{
  FILE *out;
  GHashTable *suffixes; /* event → the last two fields of its lines */
  int64_t first_ns;     /* -1 before the first line */
} Log;

static const char *
get_suffix (Log *self, const CaptureEvent *event)
{
  char *suffix = g_hash_table_lookup (self->suffixes, event);

  if (suffix == nullptr)
    {
      g_autofree char *group = capture_text_make_printable (event->group);
      g_autofree char *name = capture_text_make_printable (event->name);

      suffix = g_strdup_printf (" %3u %s-%s\n", event->id, group, name);
      g_hash_table_insert (self->suffixes, (gpointer) event, suffix);
    }

  return suffix;
}

static bool
write_transition (const CaptureTransition *transition, gpointer user_data)
{
  Log *self = user_data;

  if (self->first_ns < 0)
    self->first_ns = transition->time_ns;

  if (transition->kind == CAPTURE_TRANSITION_DATA)
    {
      fprintf (self->out, "DATA %20s",
               capture_value_format (&transition->value, (char[G_ASCII_DTOSTR_BUF_SIZE]){}));
    }
  else
    {
      /* "%12.3f" of the milliseconds, with a point in every locale. */
      int64_t us = (transition->time_ns - self->first_ns + 500) / 1000;

      fprintf (self->out, "%8" PRId64 ".%03d %-12s", us / 1000, (int) (us % 1000),
               transition->kind == CAPTURE_TRANSITION_START ? "start" : "stop");
    }

  fputs (get_suffix (self, transition->event), self->out);
  return !ferror (self->out);
}

bool
capture_report_write_data_log (const CaptureFilteredStats *filtered,
                               FILE *out,
                               GCancellable *cancellable,
                               GError **error)
{
  g_autoptr (GHashTable) suffixes = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);

  return capture_filtered_stats_foreach_transition (filtered, write_transition, &(Log){ out, suffixes, -1 },
                                                    cancellable, error);
}
