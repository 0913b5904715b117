/* The table of the metrics of an event or a call-tree node, from which reports sort and the viewer builds its
 * columns. A new metric is a constant here and a row in capture-metrics.c. Thread-safe. */
#pragma once

#include "capture-filtered-stats.h"

typedef enum
{
  CAPTURE_METRIC_TIME,
  CAPTURE_METRIC_SELF,
  CAPTURE_METRIC_COUNT,
  CAPTURE_METRIC_TOTAL,
  CAPTURE_METRIC_MIN,
  CAPTURE_METRIC_MEAN,
  CAPTURE_METRIC_MAX,
  CAPTURE_METRIC_STDDEV,
  CAPTURE_METRIC_P50,
  CAPTURE_METRIC_P90,
  CAPTURE_METRIC_P99,
  CAPTURE_METRIC_CALL_RATE,
  CAPTURE_METRIC_FLOP_RATE,
  CAPTURE_METRIC_BYTE_RATE,
  CAPTURE_METRIC_CPU,
  CAPTURE_METRIC_RUNNABLE,
  CAPTURE_METRIC_BLOCKED,
  CAPTURE_METRIC_TASK_RUNNING,
  CAPTURE_N_METRICS,
} CaptureMetric;

typedef struct
{
  const char *sort_key;    /* the value of --sort, or null */
  const char *field;       /* stable, and includes the unit: "p99_ns" */
  guint min_count;         /* the metric is undefined for fewer finished spans */
  const char *title;       /* marked with N_() */
  const char *description; /* marked with N_() */
} CaptureMetricClass;

const CaptureMetricClass *capture_metric_get_class (CaptureMetric metric);

/* Returns NAN where @metric is undefined. @figures belong to @stats. Times are in nanoseconds, and rates are
 * per second. */
double
capture_metric_get_value (CaptureMetric metric, const CaptureFigures *figures, const CaptureStats *stats);

/* Returns the sort keys, separated by ", ": "first", "name", "group" and those of the metrics. */
char *capture_sort_list_keys (void);

/* Returns a copy of the events of @filtered, sorted by the key in its options or else by @default_key. Text
 * sorts ascending and metrics descending, with undefined values last. */
GArray *capture_sort_events (const CaptureFilteredStats *filtered, const char *default_key);
