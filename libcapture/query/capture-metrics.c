#include "config.h"

#include "capture-metrics.h"
#include "capture-thread-states.h"

#include <glib/gi18n-lib.h>
#include <math.h>

/* clang-format off */
static const CaptureMetricClass classes[CAPTURE_N_METRICS] = {
  { "time", "time_ns", 0, N_ ("Time"), N_ ("Time within the range, with open spans, and with recursion counted once") },
  { "self", "self_ns", 0, N_ ("Self"), N_ ("Time within the range, excluding child zones") },
  { "count", "count", 0, N_ ("Count"), N_ ("The number of spans that ended in the range") },
  { "total", "total_ns", 0, N_ ("Total"), N_ ("The sum of the full durations of those spans") },
  { "min", "min_ns", 1, N_ ("Min"), N_ ("The shortest span") },
  { "mean", "mean_ns", 1, N_ ("Avg"), N_ ("The mean duration") },
  { "max", "max_ns", 1, N_ ("Max"), N_ ("The longest span") },
  { "stddev", "stddev_ns", 2, N_ ("Std Dev"), N_ ("The standard deviation of the durations") },
  { "p50", "p50_ns", 1, N_ ("p50"), N_ ("The median duration") },
  { "p90", "p90_ns", 1, N_ ("p90"), N_ ("The 90th percentile of the durations") },
  { "p99", "p99_ns", 1, N_ ("p99"), N_ ("The 99th percentile of the durations") },
  { nullptr, "calls_per_s", 0, N_ ("Calls/s"), N_ ("Spans per second of the range") },
  { "flop-rate", "flops_per_s", 0, N_ ("FLOP/s"), N_ ("Declared operations per second of self time") },
  { "byte-rate", "bytes_per_s", 0, N_ ("Bytes/s"), N_ ("Declared bytes per second of self time") },
  { "cpu", "running_ns", 0, N_ ("CPU"), N_ ("The part of the time in which the thread was running") },
  { "runnable", "runnable_ns", 0, N_ ("Runnable"), N_ ("The part of the time in which the thread was waiting for a CPU") },
  { "blocked", "blocked_ns", 0, N_ ("Blocked"), N_ ("The part of the time in which the thread was blocked, as on a lock, on I/O or in a sleep") },
  { nullptr, "task_running_ns", 0, N_ ("Running"), N_ ("The part of the time in which the task was not suspended") },
};
/* clang-format on */

/* The sort keys that are not metrics. */
enum
{
  KEY_FIRST = -3,
  KEY_NAME,
  KEY_GROUP,
};

typedef struct
{
  const CaptureFilteredStats *filtered;
  int key; /* KEY_* or a CaptureMetric */
} Order;

const CaptureMetricClass *
capture_metric_get_class (CaptureMetric metric)
{
  return &classes[metric];
}

static double
get_rate (uint64_t amount, int64_t time_ns)
{
  return amount > 0 && time_ns > 0 ? (double) amount * 1e9 / (double) time_ns : NAN;
}

double
capture_metric_get_value (CaptureMetric metric, const CaptureFigures *figures, const CaptureStats *stats)
{
  bool has_states = capture_figures_has_states (figures);
  const double values[CAPTURE_N_METRICS] = {
    [CAPTURE_METRIC_TIME] = (double) figures->time_ns,
    [CAPTURE_METRIC_SELF] = (double) figures->self_ns,
    [CAPTURE_METRIC_COUNT] = (double) figures->count,
    [CAPTURE_METRIC_TOTAL] = (double) figures->total_ns,
    [CAPTURE_METRIC_MIN] = (double) figures->min_ns,
    [CAPTURE_METRIC_MEAN] = figures->mean_ns,
    [CAPTURE_METRIC_MAX] = (double) figures->max_ns,
    [CAPTURE_METRIC_STDDEV] = figures->stddev_ns,
    [CAPTURE_METRIC_P50] = (double) figures->p50_ns,
    [CAPTURE_METRIC_P90] = (double) figures->p90_ns,
    [CAPTURE_METRIC_P99] = (double) figures->p99_ns,
    [CAPTURE_METRIC_CALL_RATE] = get_rate (figures->count, stats->to_ns - stats->from_ns),
    [CAPTURE_METRIC_FLOP_RATE] = get_rate (figures->flops, figures->self_ns),
    [CAPTURE_METRIC_BYTE_RATE] = get_rate (figures->bytes, figures->self_ns),
    [CAPTURE_METRIC_CPU] = has_states ? (double) figures->running_ns : NAN,
    [CAPTURE_METRIC_RUNNABLE] = has_states ? (double) figures->runnable_ns : NAN,
    [CAPTURE_METRIC_BLOCKED] = has_states ? (double) figures->blocked_ns : NAN,
    [CAPTURE_METRIC_TASK_RUNNING] =
        figures->suspended_ns > 0 ? (double) (figures->time_ns - figures->suspended_ns) : NAN,
  };

  return figures->count >= classes[metric].min_count ? values[metric] : NAN;
}

static const char *
get_key_name (int key)
{
  static const char *const names[] = { "first", "name", "group" };

  return key < 0 ? names[key - KEY_FIRST] : classes[key].sort_key;
}

/* Returns CAPTURE_N_METRICS if there is no such key. */
static int
find_key (const char *name)
{
  int key = KEY_FIRST;

  while (key < CAPTURE_N_METRICS && g_strcmp0 (get_key_name (key), name) != 0)
    key++;

  return key;
}

char *
capture_sort_list_keys (void)
{
  GString *text = g_string_new (get_key_name (KEY_FIRST));

  for (int key = KEY_FIRST + 1; key < CAPTURE_N_METRICS; key++)
    if (get_key_name (key) != nullptr)
      g_string_append_printf (text, ", %s", get_key_name (key));

  return g_string_free (text, false);
}

static double
get_sort_value (const Order *order, const CaptureFigures *figures)
{
  return order->key == KEY_FIRST ? -(double) figures->first_ns
                                 : capture_metric_get_value (order->key, figures, order->filtered->stats);
}

static int
compare_events (gconstpointer a, gconstpointer b, gpointer user_data)
{
  const Order *order = user_data;
  bool is_reversed = order->filtered->options.reverse;
  const CaptureEventStats *first = is_reversed ? b : a;
  const CaptureEventStats *second = is_reversed ? a : b;

  if (order->key == KEY_GROUP && !g_str_equal (first->event->group, second->event->group))
    return strcmp (first->event->group, second->event->group);
  if (order->key == KEY_GROUP || order->key == KEY_NAME)
    return strcmp (first->event->name, second->event->name);

  double x = get_sort_value (order, &first->figures);
  double y = get_sort_value (order, &second->figures);
  if (isnan (x) || isnan (y))
    return (is_reversed ? -1 : 1) * (!!isnan (x) - !!isnan (y));

  return (x < y) - (x > y);
}

GArray *
capture_sort_events (const CaptureFilteredStats *filtered, const char *default_key)
{
  Order order = { filtered,
                  find_key (filtered->options.sort != nullptr ? filtered->options.sort : default_key) };
  GArray *events = g_array_copy (filtered->events);

  g_return_val_if_fail (order.key < CAPTURE_N_METRICS, events);

  /* The sort is stable, so ties stay in order of first occurrence. */
  g_array_sort_with_data (events, compare_events, &order);
  return events;
}
