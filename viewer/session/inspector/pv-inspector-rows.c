#include "config.h"

#include "pv-inspector-rows.h"

#include <glib/gi18n.h>
#include <math.h>

#include "base/capture-text.h"
#include "format/capture-event-class.h"
#include "query/capture-histogram.h"
#include "report/capture-attribute-description.h"
#include "session/core/pv-describe.h"
#include "session/core/pv-table-columns.h"
#include "trace/capture-weight.h"
#include "query/capture-tasks.h"

/* Takes ownership of @value. */
constexpr guint MAX_DATA_VALUES = 4;

static void
add_row (GArray *rows, const char *label, char *value)
{
  PvInspectorRow row = { g_strdup (label), value };

  g_array_append_val (rows, row);
}

static void
clear_row (gpointer data)
{
  g_free (((PvInspectorRow *) data)->label);
  g_free (((PvInspectorRow *) data)->value);
}

/* "5.72 ± 1.08 ms", with one unit where the two share it. */
static char *
join_durations (double a_ns, const char *separator, double b_ns)
{
  g_autofree char *a = capture_text_format_duration (a_ns);
  g_autofree char *b = capture_text_format_duration (b_ns);
  char *unit = strrchr (a, ' ');

  if (unit != nullptr && g_str_has_suffix (b, unit))
    *unit = '\0';

  return g_strconcat (a, separator, b, nullptr);
}

static char *
describe_rank (const CaptureEventStats *stats, guint rank, int64_t duration_ns)
{
  g_autofree char *count = capture_text_format_count (stats->figures.count);
  uint64_t n_faster = 0;

  if (rank > 0)
    return rank == 1 ? g_strdup_printf (_ ("slowest of %s"), count)
                     : g_strdup_printf (_ ("no. %u of %s"), rank, count);

  g_autoptr (GArray) buckets = capture_event_stats_list_buckets (stats);
  for (guint i = 0; i < buckets->len && g_array_index (buckets, CaptureBucket, i).to_ns < duration_ns; i++)
    n_faster += g_array_index (buckets, CaptureBucket, i).count;

  return g_strdup_printf (_ ("slower than %.0f %%"),
                          floor (100 * (double) n_faster / (double) stats->figures.count));
}

/* Adds the attributes that probes attached to @span. */
static void
add_attributes (GArray *rows, const CaptureSpan *span)
{
  if (span->data->len > 0)
    add_row (rows, _ ("DATA"), capture_describe_span_data (span, MAX_DATA_VALUES));
  if (span->paused_ns > 0)
    add_row (rows, _ ("Paused"), capture_text_format_duration ((double) span->paused_ns));
  if (capture_span_is_in_task (span) || span->site->event->kind == CAPTURE_EVENT_TASK_RUN)
    add_row (rows, _ ("Task"), capture_describe_task_id (span));
  if (capture_span_is_in_task (span))
    {
      add_row (rows, _ ("Running"),
               capture_text_format_duration ((double) capture_span_get_running_ns (span)));
      add_row (rows, C_ ("cause", "Suspended"), capture_text_format_duration ((double) span->suspended_ns));
    }
  if (span->flops > 0)
    add_row (rows, _ ("Work"), capture_text_format_si ((double) span->flops, "FLOP"));
  if (span->bytes > 0)
    /* Translators: the bytes that a span read or wrote. */
    add_row (rows, _ ("Data moved"), capture_text_format_si ((double) span->bytes, "B"));
  if (span->text != nullptr)
    add_row (rows, _ ("Text"), capture_text_make_printable (span->text));
  if (capture_event_get_class (span->site->event)->has_value)
    add_row (rows, _ ("Value"), g_strdup_printf ("%g", span->value));
}

static const char *
get_duration_label (const CaptureSpan *span)
{
  if (span->flags & CAPTURE_SPAN_OPEN)
    return _ ("This span, so far");
  if (span->flags & CAPTURE_SPAN_END_LOST)
    return _ ("This span, end lost");

  return span->flags & CAPTURE_SPAN_CUT ? _ ("This span, truncated") : _ ("This span");
}

static void
add_start (GArray *rows, PvInspectorModel *model, const CaptureSpan *span)
{
  const CaptureStats *whole_stats = pv_session_get_stats (pv_inspector_model_get_session (model));
  g_autofree char *time = pv_describe_time (span->start_ns, 1000);
  g_autofree char *thread =
      whole_stats != nullptr ? pv_describe_thread (whole_stats, span->thread) : g_strdup ("");

  /* Translators: when something began. */
  add_row (rows, _ ("At"), g_strdup_printf ("%s · %s", time, thread));
}

static void
add_span (GArray *rows, PvInspectorModel *model, const CaptureSpan *span)
{
  const CaptureEventStats *stats = pv_inspector_model_get_event_stats (model);
  int64_t duration_ns = capture_span_get_duration_ns (span);

  if (capture_event_get_class (span->site->event)->has_duration)
    add_row (rows, get_duration_label (span), capture_text_format_duration ((double) duration_ns));
  if (capture_event_get_class (span->site->event)->has_duration && stats != nullptr &&
      stats->figures.count > 1)
    add_row (rows, C_ ("rank among the slowest", "Ranking"),
             describe_rank (stats, pv_inspector_model_get_rank (model), duration_ns));

  add_start (rows, model, span);
  add_attributes (rows, span);
}

static void
add_durations (GArray *rows, const CaptureFigures *metrics, bool is_detailed)
{
  add_row (rows, _ ("Median"), capture_text_format_duration ((double) metrics->p50_ns));
  if (metrics->count > 1)
    {
      add_row (rows, _ ("Mean ± deviation"), join_durations (metrics->mean_ns, " ± ", metrics->stddev_ns));
      add_row (rows, _ ("p90 / p99"),
               join_durations ((double) metrics->p90_ns, " / ", (double) metrics->p99_ns));
    }
  if (!is_detailed)
    return;

  add_row (rows, _ ("Min / max"), join_durations ((double) metrics->min_ns, " / ", (double) metrics->max_ns));
  add_row (rows, _ ("Total"), capture_text_format_duration ((double) metrics->total_ns));
}

/* Adds "@value · 12 %". Takes ownership of @value. */
static void
add_share (GArray *rows, const char *label, char *value, double part, double whole)
{
  g_autofree char *share = pv_column_format (PV_COLUMN_SHARE, whole > 0 ? part / whole : 0);

  add_row (rows, label, g_strconcat (value, PV_FIELD_SEPARATOR, share, nullptr));
  g_free (value);
}

static void
add_states (GArray *rows, const CaptureFigures *metrics)
{
  for (PvColumn column = PV_COLUMN_CPU; column <= PV_COLUMN_BLOCKED; column++)
    {
      int64_t time_ns = column == PV_COLUMN_CPU        ? metrics->running_ns
                        : column == PV_COLUMN_RUNNABLE ? metrics->runnable_ns
                                                       : metrics->blocked_ns;

      add_share (rows, pv_column_get_title (column), capture_text_format_duration ((double) time_ns),
                 (double) time_ns, (double) metrics->time_ns);
    }
}

static void
add_thread (GArray *rows, const CaptureFigures *root)
{
  add_row (rows, _ ("Time"), capture_text_format_duration ((double) root->time_ns));
  if (capture_figures_has_states (root))
    add_states (rows, root);
}

static void
add_function (GArray *rows, const PvObservedDetails *details)
{
  const CaptureSampledFunction *function = &details->function;
  g_autofree char *time = capture_text_format_duration ((double) function->total_ns);

  add_share (rows, _ ("Self samples"), capture_text_format_count (function->self_count),
             (double) function->self_count, (double) details->n_samples);
  add_share (rows, _ ("Total samples"), capture_text_format_count (function->total_count),
             (double) function->total_count, (double) details->n_samples);
  add_row (rows, _ ("CPU time"), g_strconcat ("~", time, nullptr));
}

static void
add_range (GArray *rows, PvSession *session)
{
  const CaptureStats *scope = pv_session_get_scoped_stats (session);

  if (scope != nullptr && scope != pv_session_get_stats (session) &&
      pv_session_get_scope (session) != PV_SCOPE_WHOLE)
    add_row (rows, _ ("In the range"),
             join_durations ((double) scope->from_ns, " – ", (double) scope->to_ns));
}

/* The statistics have no observed events. */
static void
add_observed (GArray *rows, PvInspectorModel *model)
{
  PvSession *session = pv_inspector_model_get_session (model);
  PvSelection *selection = pv_session_get_selection (session);
  const CaptureEvent *event = pv_selection_get_event (selection);
  const CaptureSpan *span = pv_selection_get_span (selection);
  const CaptureStats *scope = pv_session_get_scoped_stats (session);
  const PvObservedDetails *details = pv_inspector_model_get_details (model);
  bool is_function = event != nullptr && event->kind == CAPTURE_EVENT_STACK_FRAME;
  guint thread = pv_selection_get_thread (selection);

  if (span != nullptr)
    {
      g_autofree char *duration = capture_text_format_duration ((double) capture_span_get_duration_ns (span));

      add_row (rows, get_duration_label (span), g_strconcat (is_function ? "~" : "", duration, nullptr));
      add_start (rows, model, span);
    }

  if (is_function || event == nullptr)
    add_range (rows, session);
  if (is_function && details != nullptr)
    add_function (rows, details);
  if (event == nullptr && scope != nullptr && thread < scope->n_threads)
    add_thread (rows, &scope->threads[thread]->root->figures);
}

static void
add_event (GArray *rows, const CaptureEventStats *stats, bool is_detailed)
{
  const CaptureFigures *metrics = &stats->figures;

  if (is_detailed || metrics->count == 0)
    add_row (rows, _ ("Count"), capture_text_format_count (metrics->count));
  if (is_detailed && metrics->n_unfinished > 0)
    add_row (rows, _ ("Unfinished"), capture_text_format_count (metrics->n_unfinished));
  if (metrics->count > 0 && capture_event_get_class (stats->event)->has_duration)
    add_durations (rows, metrics, is_detailed);
  if (is_detailed && capture_event_get_class (stats->event)->is_nested)
    add_row (rows, _ ("Self"), capture_text_format_duration ((double) metrics->self_ns));
  if (is_detailed && capture_figures_has_states (metrics))
    add_states (rows, metrics);
  if (metrics->count > 0 && capture_event_get_class (stats->event)->has_budget)
    add_row (rows, _ ("Budget"), capture_text_format_duration ((double) metrics->budget_ns));
  if (metrics->count > 0 && capture_event_get_class (stats->event)->has_value)
    add_row (rows, _ ("Values"), pv_describe_counter (metrics));
}

GArray *
pv_inspector_rows_new (void)
{
  GArray *rows = g_array_new (false, false, sizeof (PvInspectorRow));

  g_array_set_clear_func (rows, clear_row);
  return rows;
}

static void
add_weights (GArray *rows, CaptureTrace *trace, const CaptureFigures *metrics)
{
  add_row (rows, capture_trace_weight_is_time (trace) ? _ ("Time") : _ ("Weight"),
           capture_trace_format_weight (trace, (double) metrics->time_ns));
  add_row (rows, _ ("Self"), capture_trace_format_weight (trace, (double) metrics->self_ns));
}

GArray *
pv_inspector_rows_list (PvInspectorModel *model)
{
  PvSession *session = pv_inspector_model_get_session (model);
  const CaptureSpan *span = pv_selection_get_span (pv_session_get_selection (session));
  const CaptureEventStats *stats = pv_inspector_model_get_event_stats (model);
  GArray *rows = pv_inspector_rows_new ();

  if (stats != nullptr && !capture_trace_has_counts (pv_session_get_trace (session)))
    {
      add_weights (rows, pv_session_get_trace (session), &stats->figures);
      return rows;
    }

  if (pv_inspector_model_is_observed (model))
    {
      add_observed (rows, model);
      return rows;
    }

  if (span != nullptr)
    add_span (rows, model, span);

  add_range (rows, session);
  if (stats != nullptr)
    add_event (rows, stats, span == nullptr);
  else
    add_row (rows, _ ("Count"), capture_text_format_count (0));

  return rows;
}
