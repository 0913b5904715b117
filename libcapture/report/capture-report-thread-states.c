/* Writes each thread's time by state, as a table and as JSON. */
#include "config.h"

#include "capture-report-causes.h"
#include "capture-table-cells.h"

#include <glib/gi18n-lib.h>

/* The threads with the least running time beyond these are summed into one row. */
constexpr guint MAX_THREAD_ROWS = 20;

static int
compare_threads (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE ((*(const CaptureThreadStats *const *) b)->root->figures.running_ns,
                          (*(const CaptureThreadStats *const *) a)->root->figures.running_ns);
}

/* Takes ownership of @name. */
static void
add_row (CaptureTable *table, char *name, const CaptureStateTotals *totals)
{
  capture_table_add_row (table);
  capture_table_take (table, 0, name);
  for (CaptureThreadState state = CAPTURE_THREAD_RUNNING; state < CAPTURE_N_THREAD_STATES; state++)
    capture_cell_set_duration (table, state, (double) totals->time_ns[state], true);
  capture_cell_set_duration (table, CAPTURE_N_THREAD_STATES, (double) totals->time_ns[CAPTURE_THREAD_UNKNOWN],
                             true);
  capture_cell_set_count (table, CAPTURE_N_THREAD_STATES + 1, totals->n_page_faults);
}

void
capture_report_write_thread_states (const CaptureFilteredStats *filtered, FILE *out)
{
  /* clang-format off */
  static const CaptureColumn columns[] = {
    { N_ ("Thread"), CAPTURE_ALIGN_LEFT },
    [CAPTURE_THREAD_RUNNING] = { N_ ("CPU"), CAPTURE_ALIGN_RIGHT },
    [CAPTURE_THREAD_RUNNABLE] = { N_ ("Runnable"), CAPTURE_ALIGN_RIGHT },
    [CAPTURE_THREAD_BLOCKED] = { N_ ("Blocked"), CAPTURE_ALIGN_RIGHT },
    { N_ ("Unknown"), CAPTURE_ALIGN_RIGHT },
    { N_ ("Page faults"), CAPTURE_ALIGN_RIGHT },
  };
  /* clang-format on */
  const CaptureStats *stats = filtered->stats;
  g_autoptr (CaptureTable) table = capture_table_new (columns, G_N_ELEMENTS (columns));
  g_autoptr (GPtrArray) threads = g_ptr_array_new ();
  CaptureStateTotals others = {};

  /* These options select some events, which the totals of whole threads would bury. */
  if (filtered->options.match != nullptr || filtered->options.focus != nullptr || filtered->options.hot_path)
    return;

  for (guint i = 0; i < stats->n_threads; i++)
    if (capture_figures_has_states (&stats->threads[i]->root->figures) &&
        (filtered->process == nullptr || filtered->process->id == stats->threads[i]->thread->process))
      g_ptr_array_add (threads, (gpointer) stats->threads[i]);
  g_ptr_array_sort (threads, compare_threads);

  guint n_rows = threads->len > MAX_THREAD_ROWS ? MAX_THREAD_ROWS - 1 : threads->len;
  for (guint i = 0; i < threads->len; i++)
    {
      const CaptureThreadStats *thread = threads->pdata[i];
      CaptureStateTotals totals = capture_node_get_state_totals (thread->root);

      if (i < n_rows)
        {
          add_row (table, capture_report_format_thread_name (stats, thread->thread), &totals);
          continue;
        }

      for (CaptureThreadState state = 0; state < CAPTURE_N_THREAD_STATES; state++)
        others.time_ns[state] = capture_add_saturated (others.time_ns[state], totals.time_ns[state]);
      others.n_page_faults += totals.n_page_faults;
    }

  guint n_others = threads->len - n_rows;
  if (n_others > 0)
    add_row (table,
             g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "%u other thread", "%u other threads", n_others),
                              n_others),
             &others);
  if (threads->len == 0)
    return;

  fputc ('\n', out);
  capture_table_write (table, out);
}

void
capture_report_add_json_states (CaptureJsonWriter *json, const CaptureNode *root)
{
  CaptureStateTotals totals = capture_node_get_state_totals (root);

  capture_json_begin_object (json, "states");
  capture_json_add_int (json, "running_ns", totals.time_ns[CAPTURE_THREAD_RUNNING]);
  capture_json_add_int (json, "runnable_ns", totals.time_ns[CAPTURE_THREAD_RUNNABLE]);
  capture_json_add_int (json, "blocked_ns", totals.time_ns[CAPTURE_THREAD_BLOCKED]);
  capture_json_add_int (json, "unknown_ns", totals.time_ns[CAPTURE_THREAD_UNKNOWN]);
  capture_json_end_object (json);
  capture_json_add_uint (json, "page_faults", totals.n_page_faults);
}
