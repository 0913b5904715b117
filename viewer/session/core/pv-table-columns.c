#include "config.h"

#include "pv-table-columns.h"

#include <glib/gi18n.h>
#include <math.h>

#include "base/capture-text.h"
#include "format/capture-event-class.h"
#include "trace/capture-weight.h"

typedef struct
{
  const char *field;
  const char *title;
  const char *tooltip;
} ColumnText;

/* The columns that are not a CaptureMetric. */
/* clang-format off */
static const ColumnText column_texts[PV_N_COLUMNS] = {
  { "name", N_ ("Name"), N_ ("The event") },
  { "process", N_ ("Process"), N_ ("The process in which it ran") },
  { "group", N_ ("Group"), N_ ("The event’s group") },
  { "share", N_ ("Share"), N_ ("Its fraction of its thread’s time, or of all the time that is shown") },
  [PV_COLUMN_SAMPLES] =
  { "samples", N_ ("Samples"), N_ ("The stack samples taken in it, including its callees") },
  { "self_samples", N_ ("Self Samples"), N_ ("The stack samples taken in it, excluding its callees") },
  { "min_ns", N_ ("Min"), N_ ("The minimum time that a rank spent in it") },
  { "mean_ns", N_ ("Mean"), N_ ("The mean time over all ranks, including those that never ran it") },
  { "max_ns", N_ ("Max"), N_ ("The maximum time that a rank spent in it") },
  { "max_over_mean", N_ ("Max/Mean"), N_ ("The imbalance: 1.00× if all ranks took the same time") },
  { "excess_ns", N_ ("Excess"), N_ ("Max minus Mean: the time that perfect load balancing would save") },
  { "straggler", N_ ("Straggler"), N_ ("The rank with the most time in it or, for a wait, the least") },
  { "note", N_ ("Note"), N_ ("Whether it is a wait for other ranks, and whether all of them ran it") },
};
/* clang-format on */

static bool
is_metric (PvColumn column)
{
  return column >= PV_COLUMN_FIRST_METRIC && column < PV_COLUMN_SAMPLES;
}

static ColumnText
get_column_text (PvColumn column)
{
  if (!is_metric (column))
    return column_texts[column];

  const CaptureMetricClass *metric = capture_metric_get_class (column - PV_COLUMN_FIRST_METRIC);
  return (ColumnText){ metric->field, metric->title, metric->description };
}

const char *
pv_column_get_title (PvColumn column)
{
  return _ (get_column_text (column).title);
}

const char *
pv_column_get_title_for_stats (PvColumn column, const CaptureStats *stats)
{
  return column == PV_COLUMN_TIME && !capture_trace_weight_is_time (capture_stats_get_trace (stats))
             ? _ ("Weight")
             : pv_column_get_title (column);
}

const char *
pv_column_get_tooltip (PvColumn column)
{
  return _ (get_column_text (column).tooltip);
}

const char *
pv_column_get_field (PvColumn column)
{
  return get_column_text (column).field;
}

double
pv_column_get_value (PvColumn column,
                     const CaptureEvent *event,
                     const CaptureFigures *metrics,
                     const CaptureStats *stats)
{
  if (PV_COLUMN_BIT (column) & PV_SAMPLE_COLUMNS)
    return (double) (column == PV_COLUMN_SAMPLES ? metrics->n_samples : metrics->n_self_samples);

  /* Only nested events have children, and so a self time. */
  if (!is_metric (column) || (column == PV_COLUMN_SELF && !capture_event_get_class (event)->is_nested))
    return NAN;

  return capture_metric_get_value (column - PV_COLUMN_FIRST_METRIC, metrics, stats);
}

char *
pv_column_format (PvColumn column, double value)
{
  if (isnan (value))
    return g_strdup (column < PV_COLUMN_FLOP_RATE ? "–" : "");

  switch (column)
    {
    case PV_COLUMN_SHARE:
      return g_strdup_printf (_ ("%.*f %%"), value < 0.0995 ? 1 : 0, value * 100);
    case PV_COLUMN_COUNT:
    case PV_COLUMN_SAMPLES:
    case PV_COLUMN_SELF_SAMPLES:
      return capture_text_format_count ((uint64_t) value);
    case PV_COLUMN_CALL_RATE:
      return value < 99.95 ? g_strdup_printf ("%.3g", value)
                           : capture_text_format_count ((uint64_t) round (value));
    case PV_COLUMN_FLOP_RATE:
      return capture_text_format_si (value, "FLOP/s");
    case PV_COLUMN_BYTE_RATE:
      return capture_text_format_si (value, "B/s");
    default:
      return capture_text_format_duration (value);
    }
}

char *
pv_describe_calls (const CaptureFigures *metrics, double share)
{
  g_autofree char *time = capture_text_format_duration ((double) metrics->time_ns);
  g_autofree char *self = capture_text_format_duration ((double) metrics->self_ns);
  g_autofree char *percent = pv_column_format (PV_COLUMN_SHARE, share);
  GString *text = g_string_new (nullptr);

  if (!isnan (share))
    g_string_printf (text, "%s · ", percent);
  g_string_append_printf (text, _ ("time %s · self %s"), time, self);

  if (metrics->count > 0)
    {
      g_autofree char *count = capture_text_format_count (metrics->count);
      g_autofree char *mean = capture_text_format_duration (metrics->mean_ns);
      g_autofree char *p99 = capture_text_format_duration ((double) metrics->p99_ns);
      g_autofree char *max = capture_text_format_duration ((double) metrics->max_ns);

      g_string_append_c (text, '\n');
      g_string_append_printf (text, ngettext ("%s call", "%s calls", metrics->count), count);
      g_string_append (text, " · ");
      g_string_append_printf (text, _ ("avg %s · p99 %s · max %s"), mean, p99, max);
    }

  return g_string_free (text, false);
}

char *
pv_describe_estimate (const CaptureFigures *metrics, double share)
{
  g_autofree char *percent = pv_column_format (PV_COLUMN_SHARE, share);
  g_autofree char *time = capture_text_format_duration ((double) metrics->time_ns);
  g_autofree char *self = capture_text_format_duration ((double) metrics->self_ns);
  g_autofree char *count = capture_text_format_count (metrics->n_samples);
  g_autofree char *self_count = capture_text_format_count (metrics->n_self_samples);

  return g_strdup_printf (_ ("%s · time ~%s · self ~%s\nEstimated from samples: %s in total, %s self"),
                          percent, time, self, count, self_count);
}
