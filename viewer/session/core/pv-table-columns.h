/* The columns of the tables in the lower pane: their titles, values and formatting. Thread-safe. */
#pragma once

#include "query/capture-metrics.h"

typedef enum
{
  PV_COLUMN_NAME,
  PV_COLUMN_PROCESS,
  PV_COLUMN_GROUP,
  PV_COLUMN_SHARE,

  /* Each CaptureMetric is a column, whether or not it has a name here. */
  PV_COLUMN_FIRST_METRIC,
  PV_COLUMN_TIME = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_TIME,
  PV_COLUMN_SELF = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_SELF,
  PV_COLUMN_COUNT = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_COUNT,
  PV_COLUMN_TOTAL = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_TOTAL,
  PV_COLUMN_MIN = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_MIN,
  PV_COLUMN_MEAN = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_MEAN,
  PV_COLUMN_MAX = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_MAX,
  PV_COLUMN_STDDEV = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_STDDEV,
  PV_COLUMN_P50 = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_P50,
  PV_COLUMN_P90 = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_P90,
  PV_COLUMN_P99 = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_P99,
  PV_COLUMN_CALL_RATE = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_CALL_RATE,
  PV_COLUMN_FLOP_RATE = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_FLOP_RATE,
  PV_COLUMN_BYTE_RATE = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_BYTE_RATE,
  PV_COLUMN_CPU = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_CPU,
  PV_COLUMN_RUNNABLE = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_RUNNABLE,
  PV_COLUMN_BLOCKED = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_BLOCKED,
  PV_COLUMN_TASK_RUNNING = PV_COLUMN_FIRST_METRIC + CAPTURE_METRIC_TASK_RUNNING,

  PV_COLUMN_SAMPLES = PV_COLUMN_FIRST_METRIC + CAPTURE_N_METRICS,
  PV_COLUMN_SELF_SAMPLES,

  /* The columns of the imbalance table, which are over all ranks. */
  PV_COLUMN_RANK_MIN,
  PV_COLUMN_RANK_MEAN,
  PV_COLUMN_RANK_MAX,
  PV_COLUMN_RANK_RATIO,
  PV_COLUMN_RANK_EXCESS,
  PV_COLUMN_STRAGGLER,
  PV_COLUMN_NOTE,
  PV_N_COLUMNS,
} PvColumn;

/* A set of columns is a guint bit mask. */
#define PV_COLUMN_BIT(column) (1U << (column))
static_assert (PV_N_COLUMNS < 32);

/* The columns that only a trace with thread states has. */
#define PV_STATE_COLUMNS                                                                                     \
  (PV_COLUMN_BIT (PV_COLUMN_CPU) | PV_COLUMN_BIT (PV_COLUMN_RUNNABLE) | PV_COLUMN_BIT (PV_COLUMN_BLOCKED))

/* The columns that only the imbalance table has. */
#define PV_IMBALANCE_COLUMNS (PV_COLUMN_BIT (PV_N_COLUMNS) - PV_COLUMN_BIT (PV_COLUMN_RANK_MIN))

/* The columns that only a table with stack samples has. */
#define PV_SAMPLE_COLUMNS (PV_COLUMN_BIT (PV_COLUMN_SAMPLES) | PV_COLUMN_BIT (PV_COLUMN_SELF_SAMPLES))

/* The columns that describe single spans, which a sampled function does not have. */
#define PV_SPAN_COLUMNS (PV_COLUMN_BIT (PV_COLUMN_BYTE_RATE + 1) - PV_COLUMN_BIT (PV_COLUMN_COUNT))

static inline bool
pv_column_is_text (PvColumn column)
{
  return column <= PV_COLUMN_GROUP || column >= PV_COLUMN_STRAGGLER;
}

/* These return translated text. */
const char *pv_column_get_title (PvColumn column);
const char *pv_column_get_tooltip (PvColumn column);

/* Returns the title for the trace of @stats, which may have weights instead of times. */
const char *pv_column_get_title_for_stats (PvColumn column, const CaptureStats *stats);

/* The columns that apply to a trace with no timeline. */
#define PV_WEIGHT_COLUMNS (PV_COLUMN_BIT (PV_COLUMN_SELF + 1) - 1)

/* Returns the untranslated CSV field name, with its unit: "p99_ns". */
const char *pv_column_get_field (PvColumn column);

/* Returns the value of @event in @column, or NAN if it is undefined or the column is not a CaptureMetric. */
double pv_column_get_value (PvColumn column,
                            const CaptureEvent *event,
                            const CaptureFigures *metrics,
                            const CaptureStats *stats);

/* For PV_COLUMN_SHARE, @value is a fraction. NAN is a dash, or "" for FLOP/s and later columns. */
char *pv_column_format (PvColumn column, double value);

/* Returns the tooltip lines for calls that are @share of the total. @share may be NAN. */
char *pv_describe_calls (const CaptureFigures *metrics, double share);

/* The same for a sampled function. */
char *pv_describe_estimate (const CaptureFigures *metrics, double share);

/* Returns a hash that identifies a tree node by its path, and so is stable across statistics. Never 0. */
static inline gsize
pv_hash_child_key (gsize parent_key, guint id)
{
  guint64 mixed = ((guint64) parent_key + id + 1) * UINT64_C (0x9e3779b97f4a7c15);

  return (gsize) ((mixed ^ mixed >> 29) * UINT64_C (0xbf58476d1ce4e5b9)) | 1;
}
