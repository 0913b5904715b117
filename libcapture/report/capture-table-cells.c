#include "config.h"

#include "capture-table-cells.h"
#include "capture-report.h"
#include "base/capture-text.h"

#include <glib/gi18n-lib.h>

/* clang-format off */
const CaptureColumn capture_report_columns[CAPTURE_N_COLUMNS] = {
  [CAPTURE_COLUMN_NAME] = { N_ ("Name"), CAPTURE_ALIGN_LEFT },
  [CAPTURE_COLUMN_GROUP] = { N_ ("Group"), CAPTURE_ALIGN_LEFT },
  [CAPTURE_COLUMN_KIND] = { N_ ("Kind"), CAPTURE_ALIGN_LEFT },
  [CAPTURE_COLUMN_TIME] = { N_ ("Time"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_SECONDS] = { N_ ("Seconds"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_WEIGHT] = { N_ ("Weight"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_SHARE] = { N_ ("Share"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_RUNNING] = { N_ ("Running"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_SELF] = { N_ ("Self"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_SAMPLES] = { N_ ("Samples"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_COUNT] = { N_ ("Count"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_TOTAL] = { N_ ("Total"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_MIN] = { N_ ("Min"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_MEAN] = { N_ ("Mean"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_AVG] = { N_ ("Avg"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_MAX] = { N_ ("Max"), CAPTURE_ALIGN_RIGHT },
  /* Translators: a counter's latest value. */
  [CAPTURE_COLUMN_LAST] = { N_ ("Last"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_STDDEV] = { N_ ("Std dev"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_P50] = { N_ ("p50"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_P90] = { N_ ("p90"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_P99] = { N_ ("p99"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_BUDGET] = { N_ ("Budget"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_OVER_BUDGET] = { N_ ("Over budget"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_CPU] = { N_ ("CPU"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_RUNNABLE] = { N_ ("Runnable"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_BLOCKED] = { N_ ("Blocked"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_FLOP_RATE] = { N_ ("FLOP/s"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_BYTE_RATE] = { N_ ("Bytes/s"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_RATIO] = { N_ ("Max/mean"), CAPTURE_ALIGN_RIGHT },
  [CAPTURE_COLUMN_STRAGGLER] = { N_ ("Straggler"), CAPTURE_ALIGN_LEFT },
  [CAPTURE_COLUMN_NOTE] = { nullptr, CAPTURE_ALIGN_LEFT },
};
/* clang-format on */

void
capture_cell_set_count (CaptureTable *table, guint column, uint64_t count)
{
  capture_table_take (table, column, capture_text_format_integer ((int64_t) count));
}

void
capture_cell_set_duration (CaptureTable *table, guint column, double ns, bool is_defined)
{
  if (is_defined)
    capture_table_take (table, column, capture_text_format_duration (ns));
  else
    capture_table_set (table, column, _ ("n/a"));
}

void
capture_cell_set_durations (CaptureTable *table, const CaptureFigures *metrics)
{
  bool has_spans = metrics->count > 0;

  capture_cell_set_count (table, CAPTURE_COLUMN_COUNT, metrics->count);
  capture_cell_set_duration (table, CAPTURE_COLUMN_TOTAL, (double) metrics->total_ns, true);
  capture_cell_set_duration (table, CAPTURE_COLUMN_MIN, (double) metrics->min_ns, has_spans);
  capture_cell_set_duration (table, CAPTURE_COLUMN_MEAN, metrics->mean_ns, has_spans);
  capture_cell_set_duration (table, CAPTURE_COLUMN_MAX, (double) metrics->max_ns, has_spans);
  capture_cell_set_duration (table, CAPTURE_COLUMN_STDDEV, metrics->stddev_ns, metrics->count > 1);
  capture_cell_set_duration (table, CAPTURE_COLUMN_P50, (double) metrics->p50_ns, has_spans);
  capture_cell_set_duration (table, CAPTURE_COLUMN_P90, (double) metrics->p90_ns, has_spans);
  capture_cell_set_duration (table, CAPTURE_COLUMN_P99, (double) metrics->p99_ns, has_spans);
}

static void
set_rate (CaptureTable *table, guint column, uint64_t work, int64_t ns, const char *unit)
{
  if (work > 0 && ns > 0)
    capture_table_take (table, column, capture_text_format_si ((double) work * 1e9 / (double) ns, unit));
  else if (work > 0)
    capture_table_set (table, column, _ ("n/a"));
}

void
capture_cell_set_rates (CaptureTable *table, const CaptureFigures *metrics)
{
  set_rate (table, CAPTURE_COLUMN_FLOP_RATE, metrics->flops, metrics->self_ns, "FLOP/s");
  set_rate (table, CAPTURE_COLUMN_BYTE_RATE, metrics->bytes, metrics->self_ns, "B/s");
}

void
capture_cell_set_open (CaptureTable *table, const CaptureFigures *metrics)
{
  if (metrics->n_unfinished > 0)
    capture_table_take (table, CAPTURE_COLUMN_NOTE, capture_report_describe_open (metrics->n_unfinished));
}
