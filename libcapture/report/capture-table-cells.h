/* Formats metrics into the cells of a table's last row, so that every report prints them identically. */
#pragma once

#include "base/capture-table.h"
#include "capture-trace.h"

/* The columns of the text reports. A table omits those that its report leaves empty. */
enum
{
  CAPTURE_COLUMN_NAME,
  CAPTURE_COLUMN_GROUP,
  CAPTURE_COLUMN_KIND,
  CAPTURE_COLUMN_TIME,
  CAPTURE_COLUMN_SECONDS,
  CAPTURE_COLUMN_WEIGHT,
  CAPTURE_COLUMN_SHARE,
  CAPTURE_COLUMN_RUNNING,
  CAPTURE_COLUMN_SELF,
  CAPTURE_COLUMN_SAMPLES,
  CAPTURE_COLUMN_COUNT,
  CAPTURE_COLUMN_TOTAL,
  CAPTURE_COLUMN_MIN,
  CAPTURE_COLUMN_MEAN,
  CAPTURE_COLUMN_AVG,
  CAPTURE_COLUMN_MAX,
  CAPTURE_COLUMN_LAST,
  CAPTURE_COLUMN_STDDEV,
  CAPTURE_COLUMN_P50,
  CAPTURE_COLUMN_P90,
  CAPTURE_COLUMN_P99,
  CAPTURE_COLUMN_BUDGET,
  CAPTURE_COLUMN_OVER_BUDGET,
  CAPTURE_COLUMN_CPU,
  CAPTURE_COLUMN_RUNNABLE,
  CAPTURE_COLUMN_BLOCKED,
  CAPTURE_COLUMN_FLOP_RATE,
  CAPTURE_COLUMN_BYTE_RATE,
  CAPTURE_COLUMN_RATIO,
  CAPTURE_COLUMN_STRAGGLER,
  CAPTURE_COLUMN_NOTE,
  CAPTURE_N_COLUMNS
};

extern const CaptureColumn capture_report_columns[CAPTURE_N_COLUMNS];

void capture_cell_set_count (CaptureTable *table, guint column, uint64_t count);

/* "n/a" unless @is_defined. */
void capture_cell_set_duration (CaptureTable *table, guint column, double ns, bool is_defined);

/* Sets the columns from Count to p99. */
void capture_cell_set_durations (CaptureTable *table, const CaptureFigures *metrics);

/* Sets FLOP/s and bytes/s, both over the self time: "2.50 GFLOP/s", "800 kB/s". A cell is empty if no such
 * work was declared, and "n/a" if the self time is 0. */
void capture_cell_set_rates (CaptureTable *table, const CaptureFigures *metrics);

/* Sets "2 still open", or nothing if every span is finished. */
void capture_cell_set_open (CaptureTable *table, const CaptureFigures *metrics);
