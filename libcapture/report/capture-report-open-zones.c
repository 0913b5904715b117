/* The last section of the tree report: the zones open on each thread when the program or the recording
 * ended. */
#include "config.h"

#include "capture-report.h"
#include "base/capture-table.h"

#include <glib/gi18n-lib.h>

/* The middle of a longer path is elided. The innermost zones are the most informative. */
#define N_OUTER_ELEMENTS 4
#define N_INNER_ELEMENTS 12

/* A zone and its number of directly recursive calls. */
typedef struct
{
  const CaptureEvent *event;
  guint n_repeats;
} PathElement;

static GArray *
list_path_elements (const CaptureThreadStats *thread)
{
  GArray *elements = g_array_new (false, false, sizeof (PathElement));

  for (guint i = 0; i < thread->n_open; i++)
    if (i > 0 && thread->open[i] == thread->open[i - 1])
      g_array_index (elements, PathElement, elements->len - 1).n_repeats++;
    else
      g_array_append_vals (elements, &(PathElement){ thread->open[i], 1 }, 1);

  return elements;
}

static char *
describe_path (const CaptureThreadStats *thread)
{
  g_autoptr (GArray) elements = list_path_elements (thread);
  GString *text = g_string_new (nullptr);
  guint n_omitted = 0;

  for (guint i = 0; i < elements->len; i++)
    {
      const PathElement *element = &g_array_index (elements, PathElement, i);

      if (i >= N_OUTER_ELEMENTS && i + N_INNER_ELEMENTS < elements->len)
        {
          n_omitted += element->n_repeats;
          continue;
        }

      if (n_omitted > 0)
        g_string_append_printf (g_string_append (text, " › "),
                                g_dngettext (GETTEXT_PACKAGE, "(%u more)", "(%u more)", n_omitted),
                                n_omitted);
      n_omitted = 0;

      g_string_append_printf (text, "%s%s", i > 0 ? " › " : "", element->event->name);
      if (element->n_repeats > 1)
        g_string_append_printf (text, " ×%u", element->n_repeats);
    }

  return g_string_free (text, false);
}

static bool
is_shown (const CaptureFilteredStats *filtered, const CaptureThreadStats *thread)
{
  for (guint i = 0; i < thread->n_open; i++)
    if (capture_filtered_stats_has_event (filtered, thread->open[i]))
      return true;

  return false;
}

void
capture_report_write_open_zones (const CaptureFilteredStats *filtered, FILE *out)
{
  static const CaptureColumn columns[] = { { N_ ("Open zones by thread"), CAPTURE_ALIGN_LEFT },
                                           { nullptr, CAPTURE_ALIGN_LEFT } };
  g_autoptr (CaptureTable) table = capture_table_new (columns, G_N_ELEMENTS (columns));
  bool has_rows = false;
  const CaptureStats *stats = filtered->stats;

  for (guint i = 0; i < stats->n_threads && stats->to_ns == stats->duration_ns; i++)
    {
      const CaptureThreadStats *thread = stats->threads[i];

      if ((filtered->process != nullptr && thread->thread->process != filtered->process->id) ||
          !is_shown (filtered, thread))
        continue;

      g_autofree char *name = capture_report_format_thread_name (stats, thread->thread);
      bool has_exited = thread->thread->end_ns < stats->processes[thread->thread->process]->end_ns;
      has_rows = true;

      capture_table_add_row (table);
      capture_table_take (table, 0,
                          has_exited ? g_strdup_printf (_ ("  %s, when it exited"), name)
                                     : g_strconcat ("  ", name, nullptr));
      capture_table_take (table, 1, describe_path (thread));
    }

  if (has_rows)
    fputc ('\n', out);
  capture_table_write (table, out);
}
