#include "config.h"

#include "capture-slow-span-analysis.h"
#include "format/capture-event-class.h"
#include "format/capture-event-name.h"
#include "query/capture-filtered-stats.h"
#include "base/capture-progress-monitor.h"
#include "base/capture-io.h"
#include "trace/capture-info.h"
#include "query/capture-span-cursor.h"

#include <glib/gi18n-lib.h>

#define MAX_SUGGESTIONS 10

static GPtrArray *
list_events (const CaptureStats *stats, bool has_duration)
{
  GPtrArray *events = g_ptr_array_new ();

  for (guint i = 0; i < stats->n_events + stats->n_signals; i++)
    {
      const CaptureEvent *event =
          (i < stats->n_events ? stats->events[i] : stats->signals[i - stats->n_events])->event;

      if (capture_event_get_class (event)->has_duration == has_duration)
        g_ptr_array_add (events, (gpointer) event);
    }

  return events;
}

/* Lists the options that select each of @events. */
static char *
format_selecting_options (const GPtrArray *events)
{
  GString *text = g_string_new (nullptr);

  for (guint i = 0; i < MIN (events->len, MAX_SUGGESTIONS); i++)
    {
      const CaptureEvent *event = events->pdata[i];
      g_autofree char *group = g_shell_quote (event->group);

      g_string_append_printf (text, "%s--group=%s --kind=%s", i > 0 ? ", " : "", group,
                              capture_event_get_class (event)->name);
    }

  g_string_append (text, events->len > MAX_SUGGESTIONS ? ", …" : "");
  return g_string_free (text, false);
}

static bool
is_similar (const char *a, const char *b)
{
  g_autofree char *valid = g_utf8_make_valid (b, -1);
  g_autofree char *x = g_utf8_casefold (a, -1);
  g_autofree char *y = g_utf8_casefold (valid, -1);

  return strstr (x, y) != nullptr || strstr (y, x) != nullptr;
}

static void
set_unknown_event_error (const GPtrArray *timed, const char *name, bool has_states, GError **error)
{
  g_autoptr (GPtrArray) similar = g_ptr_array_new ();

  for (guint i = 0; i < timed->len; i++)
    if (is_similar (((const CaptureEvent *) timed->pdata[i])->name, name))
      g_ptr_array_add (similar, timed->pdata[i]);

  g_autofree char *candidates = capture_events_format_names (similar->len > 0 ? similar : timed);
  if (similar->len > 0)
    capture_set_failed_error (error, _ ("No event is named “%s”. Did you mean %s?"), name, candidates);
  else if (timed->len > 0)
    capture_set_failed_error (error, _ ("No event is named “%s”. The trace has %s."), name, candidates);
  else if (has_states)
    capture_set_failed_error (error,
                              _ ("No event is named “%s”: the trace has no spans. Omit the name to explain "
                                 "its stalls and threads."),
                              name);
  else
    capture_set_failed_error (error, _ ("No event is named “%s”: the trace has no spans."), name);
}

static const CaptureEvent *
select_event (const CaptureStats *whole, const CaptureExplainOptions *explain_options, GError **error)
{
  g_autoptr (GPtrArray) events = list_events (whole, true);
  g_autoptr (GPtrArray) eligible = g_ptr_array_new ();

  for (guint i = 0; i < events->len; i++)
    {
      const CaptureEvent *event = events->pdata[i];

      if ((explain_options->group == nullptr || g_str_equal (event->group, explain_options->group)) &&
          (explain_options->kind == nullptr ||
           g_str_equal (capture_event_get_class (event)->name, explain_options->kind)))
        g_ptr_array_add (eligible, (gpointer) event);
    }

  g_autoptr (GPtrArray) selected = capture_events_find_by_name (eligible, explain_options->name);
  /* A task is often named after its outermost zone. */
  for (guint i = selected->len; i-- > 0 && selected->len > 1;)
    if (((const CaptureEvent *) selected->pdata[i])->kind == CAPTURE_EVENT_TASK &&
        ((const CaptureEvent *) selected->pdata[i > 0 ? i - 1 : 1])->kind != CAPTURE_EVENT_TASK)
      g_ptr_array_remove_index (selected, i);

  if (selected->len == 1)
    return selected->pdata[0];
  if (!capture_events_check_unambiguous (selected, explain_options->name, error))
    return nullptr;

  g_autoptr (GPtrArray) named = capture_events_find_by_name (events, explain_options->name);
  g_autoptr (GPtrArray) signals = list_events (whole, false);
  g_autoptr (GPtrArray) named_signals = capture_events_find_by_name (signals, explain_options->name);
  g_autofree char *candidates = format_selecting_options (selected->len > 0 ? selected : named);
  if (selected->len > 0)
    capture_set_failed_error (error, _ ("More than one event is named “%s”. Choose with one of: %s."),
                              explain_options->name, candidates);
  else if (named->len > 0)
    capture_set_failed_error (error, _ ("No event “%s” has that group and kind. Choose with one of: %s."),
                              explain_options->name, candidates);
  else if (named_signals->len > 0)
    capture_set_failed_error (
        error, _ ("“%s” is a counter, mark or log channel, which has no durations to explain."),
        explain_options->name);
  else
    set_unknown_event_error (events, explain_options->name,
                             capture_trace_get_info (capture_stats_get_trace (whole)).has_thread_states,
                             error);

  return nullptr;
}

static void
clear_slow_span (gpointer data)
{
  CaptureSlowSpan *slow_span = data;

  capture_span_free (slow_span->span);
  g_clear_pointer (&slow_span->parents, g_ptr_array_unref);
  g_clear_pointer (&slow_span->explanation, capture_explanation_free);
}

static GPtrArray *
list_spans_at (CaptureStats *stats,
               const CaptureEvent *event,
               const CaptureExplainOptions *options,
               GCancellable *cancellable,
               GError **error)
{
  g_autoptr (CaptureEventSet) events = capture_event_set_new_for_event (stats, event->id, nullptr);
  CaptureSpanFilter filter = capture_span_filter_for_stats (stats, events);

  filter.bounds.start.max_ns = options->time_ns;
  filter.bounds.end.min_ns = MAX (filter.bounds.end.min_ns, options->time_ns);

  g_autoptr (GPtrArray) spans = capture_span_filter_list_first (
      &filter, CAPTURE_CURSOR_BY_DURATION, CAPTURE_SEEK_FORWARD, nullptr, options->n_spans, cancellable);
  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return nullptr;
  if (spans->len > 0 || options->n_spans == 0)
    return g_steal_pointer (&spans);

  capture_set_failed_error (error, _ ("No finished span of “%s” contains the time %.6f s."), event->name,
                            (double) options->time_ns / 1e9);
  return nullptr;
}

static bool
explain_slowest (CaptureSlowSpanAnalysis *self,
                 CaptureTrace *trace,
                 const CaptureExplainOptions *explain_options,
                 GCancellable *cancellable,
                 GError **error)
{
  const CaptureEvent *event = self->event->event;
  g_autoptr (GPtrArray) spans = nullptr;
  g_autoptr (CaptureBaseline) baseline = nullptr;

  /* The baseline covers all threads: the selected one may be slow throughout, and concurrent activity needs
   * the others anyway. */
  g_autoptr (CaptureStats) scope =
      explain_options->options.thread == nullptr
          ? capture_stats_ref (self->stats)
          : capture_trace_query_stats (trace, explain_options->options.from_ns,
                                       explain_options->options.to_ns, cancellable, error);

  if (scope == nullptr || (baseline = capture_baseline_new (scope, event, cancellable, error)) == nullptr)
    return false;

  if (capture_stats_find_event (scope, event->id)->figures.count > 1)
    self->typical_ns = capture_baseline_get_duration_ns (baseline);
  self->findings = capture_stats_list_attribute_findings (self->stats, event, cancellable, error);
  if (self->findings == nullptr)
    return false;

  spans = explain_options->has_time
              ? list_spans_at (self->stats, event, explain_options, cancellable, error)
              : capture_stats_list_spans (self->stats, event, nullptr, CAPTURE_TOWARDS_FASTER,
                                          explain_options->n_spans, cancellable, error);
  if (spans == nullptr)
    return false;

  g_array_set_size (self->slowest, spans->len);
  g_ptr_array_set_free_func (spans, nullptr);
  for (guint i = 0; i < spans->len; i++)
    g_array_index (self->slowest, CaptureSlowSpan, i).span = spans->pdata[i];

  capture_progress_monitor_begin_stage (cancellable, _ ("Explaining the spans"), spans->len);
  for (guint i = 0; i < spans->len; i++)
    {
      CaptureSlowSpan *slow_span = &g_array_index (self->slowest, CaptureSlowSpan, i);

      capture_progress_monitor_set_done (cancellable, i);
      slow_span->parents = capture_trace_list_parents (trace, slow_span->span, cancellable, error);
      if (slow_span->parents == nullptr)
        return false;
      slow_span->explanation = capture_baseline_explain (baseline, slow_span->span, cancellable, error);
      if (slow_span->explanation == nullptr)
        return false;
    }

  return true;
}

CaptureSlowSpanAnalysis *
capture_slow_span_analysis_query (CaptureTrace *trace,
                                  const CaptureExplainOptions *explain_options,
                                  GCancellable *cancellable,
                                  GError **error)
{
  g_autoptr (CaptureStats) whole =
      capture_trace_query_stats (trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, cancellable, error);
  const CaptureEvent *event = whole != nullptr ? select_event (whole, explain_options, error) : nullptr;
  g_autoptr (CaptureFilteredStats) filtered =
      event != nullptr ? capture_filtered_stats_query (trace, &explain_options->options, cancellable, error)
                       : nullptr;

  if (filtered == nullptr)
    return nullptr;

  g_autoptr (CaptureSlowSpanAnalysis) self = g_new0 (CaptureSlowSpanAnalysis, 1);
  self->stats = capture_stats_ref (filtered->stats);
  self->event = capture_stats_find_event (self->stats, event->id);
  self->slowest = g_array_new (false, true, sizeof (CaptureSlowSpan));
  g_array_set_clear_func (self->slowest, clear_slow_span);

  if (self->event != nullptr && self->event->figures.count > 0)
    return explain_slowest (self, trace, explain_options, cancellable, error) ? g_steal_pointer (&self)
                                                                              : nullptr;

  bool has_finished = capture_stats_find_event (whole, event->id)->figures.count > 0;
  if (!has_finished && capture_trace_get_info (trace).has_thread_states)
    capture_set_failed_error (
        error, _ ("No span of “%s” has finished. Omit the name to explain the stalls of the threads."),
        event->name);
  else if (!has_finished)
    capture_set_failed_error (error, _ ("No span of “%s” has finished."), event->name);
  else if (explain_options->options.thread != nullptr && !capture_event_get_class (event)->is_nested)
    capture_set_failed_error (error, _ ("“%s” is not a zone, and so belongs to no thread."), event->name);
  else if (explain_options->options.thread != nullptr)
    capture_set_failed_error (error, _ ("No span of “%s” ends on that thread in the range."), event->name);
  else
    capture_set_failed_error (error, _ ("No span of “%s” ends in the range."), event->name);

  return nullptr;
}

void
capture_slow_span_analysis_free (CaptureSlowSpanAnalysis *self)
{
  g_array_unref (self->slowest);
  g_clear_pointer (&self->findings, g_array_unref);
  capture_stats_unref (self->stats);
  g_free (self);
}

const CaptureSite *
capture_contribution_get_site (const CaptureContribution *self,
                               const CaptureSpan *span,
                               const CaptureStats *stats)
{
  if (self->event == nullptr)
    return span->site;

  return self->longest != nullptr ? self->longest->site : capture_stats_get_site (stats, self->event);
}
