#include "config.h"

#include "pv-describe.h"

#include <glib/gi18n.h>
#include <inttypes.h>
#include <langinfo.h>
#include <math.h>

#include "base/capture-text.h"
#include "format/capture-event-class.h"
#include "trace/capture-info.h"
#include "trace/capture-weight.h"

#include "pv-processes.h"
#include "trace/capture-trace-warnings.h"

#define SECOND_NS INT64_C (1000000000)
#define BRIEF_DIGITS 7
#define MAX_SI_VALUE 1e18

gulong
pv_reduce_plural_count (uint64_t n)
{
  return (gulong) (n > 1000000 ? n % 1000000 + 1000000 : n);
}

void
pv_append_field (GString *text, const char *separator, const char *format, ...)
{
  va_list args;

  if (text->len > 0)
    g_string_append (text, separator);

  va_start (args, format);
  g_string_append_vprintf (text, format, args);
  va_end (args);
}

char *
pv_describe_time (int64_t time_ns, int64_t resolution_ns)
{
  int64_t seconds = time_ns / SECOND_NS;
  int64_t digit_ns = SECOND_NS;
  int n_decimals = 0;

  for (; digit_ns > MAX (resolution_ns, 1); digit_ns /= 10)
    n_decimals++;

  g_autofree char *decimals = n_decimals == 0 ? g_strdup ("")
                                              : g_strdup_printf ("%s%0*" PRId64, nl_langinfo (RADIXCHAR),
                                                                 n_decimals, time_ns % SECOND_NS / digit_ns);

  if (seconds < 120 && resolution_ns < 15 * SECOND_NS)
    return g_strdup_printf ("%d%s %s", (int) seconds, decimals, C_ ("unit of time", "s"));
  if (seconds < 3600)
    return g_strdup_printf ("%d:%02d%s", (int) (seconds / 60), (int) (seconds % 60), decimals);

  return g_strdup_printf ("%" PRId64 ":%02d:%02d%s", seconds / 3600, (int) (seconds / 60 % 60),
                          (int) (seconds % 60), decimals);
}

char *
pv_describe_process (int64_t pid, const CaptureProcess *process)
{
  GString *text = g_string_new (nullptr);

  if (pid != 0)
    pv_append_field (text, ", ", _ ("pid %lld"), (long long) pid);
  if (process != nullptr && process->rank >= 0)
    pv_append_field (text, ", ", _ ("rank %lld"), (long long) process->rank);
  if (process != nullptr && process->device >= 0)
    pv_append_field (text, ", ", _ ("device %lld"), (long long) process->device);

  return g_string_free (text, false);
}

char *
pv_describe_thread_name (const CaptureThread *thread)
{
  return *thread->name != '\0' ? capture_text_make_printable (thread->name)
                               : g_strdup_printf (_ ("thread %lld"), (long long) thread->tid);
}

char *
pv_describe_process_name (const CaptureProcess *process)
{
  g_autofree char *name = capture_text_make_printable (process->name);
  g_autofree char *labels = pv_describe_process (process->pid, process);

  return g_strdup_printf ("%s%s%s", name, *name != '\0' && *labels != '\0' ? ", " : "", labels);
}

char *
pv_describe_thread_load (const CaptureStats *stats, guint thread)
{
  const CaptureFigures *root = thread < stats->n_threads ? &stats->threads[thread]->root->figures : nullptr;

  if (root == nullptr || root->time_ns == 0)
    return g_strdup (_ ("not running"));

  g_autofree char *busy =
      capture_text_format_duration ((double) (root->time_ns - root->self_ns - root->lost_ns));

  /* Translators: the time that a thread spent in zones, and that as a share of its life. */
  return g_strdup_printf (_ ("busy %s, %.0f %%"), busy,
                          100 * (double) (root->time_ns - root->self_ns - root->lost_ns) /
                              (double) root->time_ns);
}

char *
pv_describe_range (int64_t from_ns, int64_t to_ns)
{
  g_autofree char *from = pv_describe_time (from_ns, (to_ns - from_ns) / 100);
  g_autofree char *to = pv_describe_time (to_ns, (to_ns - from_ns) / 100);

  return g_strdup_printf (_ ("from %s to %s"), from, to);
}

char *
pv_describe_thread (const CaptureStats *stats, guint thread_id)
{
  const CaptureThread *thread;

  /* A span of a growing trace can be newer than the statistics. */
  if (thread_id >= stats->n_threads)
    return g_strdup (_ ("new thread"));

  thread = stats->threads[thread_id]->thread;
  g_autofree char *name = pv_describe_thread_name (thread);
  if (capture_stats_count_primary_processes (stats) < 2 &&
      capture_stats_is_primary_process (stats, stats->processes[thread->process]))
    return g_steal_pointer (&name);

  g_autofree char *process = pv_process_describe (stats, stats->processes[thread->process]);

  return g_strdup_printf ("%s (%s)", name, process);
}

char *
pv_describe_group (const char *group)
{
  return *group != '\0' ? capture_text_make_printable (group) : g_strdup (_ ("No group"));
}

char *
pv_describe_value (double value, int n_digits)
{
  int n_significant = n_digits / 2;

  if (fabs (value) < pow (10, n_digits) &&
      (value == round (value) || fabs (value) >= pow (10, n_significant)))
    return capture_text_format_integer ((int64_t) round (value));
  if (fabs (value) >= pow (10, n_digits) && fabs (value) < MAX_SI_VALUE)
    return capture_text_format_si (value, "");

  return g_strdup_printf ("%.*g", n_significant, value);
}

char *
pv_describe_counter (const CaptureFigures *metrics)
{
  g_autofree char *min = pv_describe_value (metrics->min_value, BRIEF_DIGITS);
  g_autofree char *max = pv_describe_value (metrics->max_value, BRIEF_DIGITS);
  g_autofree char *last = isnan (metrics->last_value) ? g_strdup (C_ ("a counter's last value", "lost"))
                                                      : pv_describe_value (metrics->last_value, BRIEF_DIGITS);

  /* Translators: a counter's lowest, highest and latest value. */
  return g_strdup_printf (_ ("%s … %s, now %s"), min, max, last);
}

char *
pv_describe_lane (const CaptureEventStats *lane)
{
  g_autofree char *name = capture_text_make_printable (lane->event->name);
  g_autofree char *min = capture_text_format_duration ((double) lane->figures.min_ns);
  g_autofree char *mean = capture_text_format_duration (lane->figures.mean_ns);
  g_autofree char *max = capture_text_format_duration ((double) lane->figures.max_ns);
  g_autofree char *count = capture_text_format_count (lane->figures.count);

  if (capture_event_get_class (lane->event)->has_value)
    {
      g_autofree char *values = pv_describe_counter (&lane->figures);

      return g_strdup_printf ("%s: %s", name, values);
    }

  if (capture_event_get_class (lane->event)->is_instant)
    return g_strdup_printf (_ ("%s: count %s"), name, count);
  if (lane->figures.count == 0)
    return g_strdup_printf (_ ("%s: no finished spans"), name);

  return g_strdup_printf (_ ("%s: min %s, avg %s, max %s, count %s"), name, min, mean, max, count);
}

char *
pv_describe_trace (const CaptureStats *stats, bool live)
{
  g_autofree char *duration = capture_text_format_duration ((double) stats->duration_ns);
  g_autofree char *spans = capture_text_format_count (stats->n_spans);
  g_autofree char *lost = capture_text_format_count (stats->n_lost);
  g_autofree char *lost_records = capture_text_format_count (stats->n_lost_records);
  g_autofree char *unmatched = capture_text_format_count (stats->n_unmatched_ends);
  g_autofree char *unfinished = capture_text_format_count (stats->n_unfinished);
  GString *text = g_string_new (duration);

  if (!capture_trace_has_counts (capture_stats_get_trace (stats)))
    return g_string_free (g_string_assign (text, _ ("Call stacks, with no timeline")), false);

  CaptureInfo info = capture_trace_get_info (capture_stats_get_trace (stats));
  bool is_only_observed = stats->n_events == 0 && (info.has_samples || info.has_thread_states);

  if (is_only_observed)
    pv_append_field (text, PV_FIELD_SEPARATOR, ngettext ("%u thread", "%u threads", stats->n_threads),
                     stats->n_threads);
  else
    pv_append_field (text, PV_FIELD_SEPARATOR,
                     ngettext ("%s span", "%s spans", pv_reduce_plural_count (stats->n_spans)), spans);

  if (capture_trace_is_incomplete (capture_stats_get_trace (stats)))
    pv_append_field (text, PV_FIELD_SEPARATOR, "%s", _ ("incomplete"));
  else if (stats->n_lost == 0 && stats->n_lost_records == 0 && !is_only_observed)
    pv_append_field (text, PV_FIELD_SEPARATOR, "%s", _ ("none lost"));
  if (stats->n_lost > 0)
    pv_append_field (text, PV_FIELD_SEPARATOR,
                     ngettext ("%s lost", "%s lost", pv_reduce_plural_count (stats->n_lost)), lost);
  if (stats->n_lost_records > 0)
    pv_append_field (text, PV_FIELD_SEPARATOR,
                     ngettext ("%s other record lost", "%s other records lost",
                               pv_reduce_plural_count (stats->n_lost_records)),
                     lost_records);

  if (stats->n_unmatched_ends > 0)
    pv_append_field (
        text, PV_FIELD_SEPARATOR,
        ngettext ("%s unmatched end", "%s unmatched ends", pv_reduce_plural_count (stats->n_unmatched_ends)),
        unmatched);
  if (stats->n_unfinished > 0 && !live)
    pv_append_field (
        text, PV_FIELD_SEPARATOR,
        ngettext ("%s unfinished", "%s unfinished", pv_reduce_plural_count (stats->n_unfinished)),
        unfinished);

  return g_string_free (text, false);
}

char *
pv_describe_start_time (int64_t time_ns, int64_t length_ns)
{
  return pv_describe_time (time_ns, length_ns >= 10000000 ? 1000000 : length_ns >= 10000 ? 1000 : 1);
}

char *
pv_describe_spike (const CaptureColumn *spike, const CaptureStats *stats)
{
  const CaptureEventStats *lane = capture_stats_find_event (stats, spike->event);
  g_autofree char *name = capture_text_make_printable (lane != nullptr ? lane->event->name : "");
  g_autofree char *duration = capture_text_format_duration ((double) (spike->end_ns - spike->start_ns));
  g_autofree char *start = pv_describe_start_time (spike->start_ns, spike->end_ns - spike->start_ns);

  /* Translators: an event's name, how long one span of it took, and when that began. */
  return g_strdup_printf (_ ("%s: %s at %s"), name, duration, start);
}
