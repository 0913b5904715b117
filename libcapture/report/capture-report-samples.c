/* Implements capture-report-samples.h. */
#include "config.h"

#include "capture-report-samples.h"

#include <glib/gi18n-lib.h>

#include "capture-table-cells.h"
#include "query/capture-samples.h"

enum
{
  COLUMN_FUNCTION,
  COLUMN_MODULE,
  COLUMN_SELF_COUNT,
  COLUMN_SELF_SHARE,
  COLUMN_TOTAL_COUNT,
  COLUMN_TOTAL_SHARE,
  N_COLUMNS
};

/* clang-format off */
static const CaptureColumn columns[N_COLUMNS] = {
  [COLUMN_FUNCTION] = { N_ ("Sampled function"), CAPTURE_ALIGN_LEFT },
  [COLUMN_MODULE] = { N_ ("Module"), CAPTURE_ALIGN_LEFT },
  [COLUMN_SELF_COUNT] = { N_ ("Self"), CAPTURE_ALIGN_RIGHT },
  [COLUMN_SELF_SHARE] = { N_ ("Share"), CAPTURE_ALIGN_RIGHT },
  [COLUMN_TOTAL_COUNT] = { N_ ("Total"), CAPTURE_ALIGN_RIGHT },
  [COLUMN_TOTAL_SHARE] = { N_ ("Share"), CAPTURE_ALIGN_RIGHT },
};
/* clang-format on */

/* Returns the CaptureSampledFunction entries that the options select. */
static GArray *
list_functions (const CaptureFilteredStats *filtered, const CaptureSamples *samples, uint64_t *n_samples)
{
  const CaptureReportOptions *options = &filtered->options;
  g_autofree char *match = options->match != nullptr ? capture_text_fold (options->match) : nullptr;
  GArray *functions = capture_samples_list_functions (samples, filtered->process, n_samples);
  guint n_kept = 0;

  for (guint i = 0; i < functions->len; i++)
    {
      const CaptureSampledFunction *function = &g_array_index (functions, CaptureSampledFunction, i);

      if ((match == nullptr || capture_text_contains (function->event->name, match) ||
           capture_text_contains (function->event->group, match)) &&
          100 * (double) function->total_count >= options->min_share * (double) *n_samples)
        g_array_index (functions, CaptureSampledFunction, n_kept++) = *function;
    }

  return g_array_set_size (functions, n_kept);
}

/* Sets @column, and the one after it to the share. */
static void
set_count_and_share (CaptureTable *table, guint column, uint64_t count, uint64_t n_samples)
{
  capture_cell_set_count (table, column, count);
  capture_table_take (table, column + 1,
                      g_strdup_printf (_ ("%.1f %%"), 100 * (double) count / (double) MAX (n_samples, 1)));
}

void
capture_report_write_sampled_functions (const CaptureFilteredStats *filtered, guint max_rows, FILE *out)
{
  if (!filtered->tree->has_samples)
    return;

  uint64_t n_samples;
  g_autoptr (GArray) functions =
      list_functions (filtered, capture_stats_get_samples (filtered->stats, nullptr), &n_samples);
  g_autoptr (CaptureTable) table = capture_table_new (columns, N_COLUMNS);

  for (guint i = 0; i < MIN (functions->len, max_rows); i++)
    {
      const CaptureSampledFunction *function = &g_array_index (functions, CaptureSampledFunction, i);

      capture_table_add_row (table);
      capture_table_set (table, COLUMN_FUNCTION, function->event->name);
      capture_table_set (table, COLUMN_MODULE, function->event->group);
      set_count_and_share (table, COLUMN_SELF_COUNT, function->self_count, n_samples);
      set_count_and_share (table, COLUMN_TOTAL_COUNT, function->total_count, n_samples);
    }

  if (functions->len > 0)
    fputc ('\n', out);
  capture_table_write (table, out);
  if (functions->len > max_rows)
    {
      guint n_omitted = functions->len - max_rows;
      g_autofree char *count = capture_text_format_integer (n_omitted);

      fprintf (out,
               g_dngettext (GETTEXT_PACKAGE, "%s more function: “--format=table” lists all.\n",
                            "%s more functions: “--format=table” lists all.\n", n_omitted),
               count);
    }
}

bool
capture_report_add_samples_json (const CaptureFilteredStats *filtered,
                                 CaptureJsonWriter *json,
                                 GCancellable *cancellable,
                                 GError **error)
{
  if (!filtered->options.samples &&
      !capture_trace_get_info (capture_stats_get_trace (filtered->stats)).has_samples)
    return true;

  const CaptureSamples *samples = capture_stats_get_samples (filtered->stats, cancellable);
  if (samples == nullptr)
    return !g_cancellable_set_error_if_cancelled (cancellable, error);

  uint64_t n_samples;
  g_autoptr (GArray) functions = list_functions (filtered, samples, &n_samples);

  capture_json_break_line (json, 1);
  capture_json_begin_object (json, "samples");
  capture_json_add_uint (json, "count", n_samples);
  capture_json_begin_array (json, "functions");
  for (guint i = 0; i < functions->len; i++)
    {
      const CaptureSampledFunction *function = &g_array_index (functions, CaptureSampledFunction, i);

      capture_json_break_line (json, 2);
      capture_json_begin_object (json, nullptr);
      capture_json_add_string (json, "name", function->event->name);
      capture_json_add_string (json, "module", function->module);
      capture_json_add_uint (json, "self_count", function->self_count);
      capture_json_add_uint (json, "total_count", function->total_count);
      capture_json_add_int (json, "self_ns", function->self_ns);
      capture_json_add_int (json, "total_ns", function->total_ns);
      capture_json_end_object (json);
    }
  capture_json_end_array (json);
  capture_json_end_object (json);

  return true;
}
