#include "config.h"

#include "pv-inspector-model.h"

#include "format/capture-event-class.h"
#include "query/capture-flow.h"
#include "session/core/pv-job.h"
#include "session/core/pv-observed-spans.h"
#include "trace/capture-info.h"

#define N_SAMPLED 1000
#define N_RANKED 16

/* A growing trace is analysed again after MIN_COOLDOWN_MS, or after COOLDOWN_FACTOR times the last analysis's
 * duration if that is longer. */
#define MIN_COOLDOWN_MS 1000
#define COOLDOWN_FACTOR 4

/* The results for one selection. It reuses the parts of the previous analysis that are still valid. */
typedef struct
{
  CaptureStats *scope;
  const CaptureEvent *event;
  guint thread;
  CaptureSpan *span;
  bool is_observed; /* it has details instead of the other results */

  PvObservedDetails *details;
  CaptureBaseline *typical;
  GPtrArray *slowest;
  GPtrArray *sample;
  GArray *findings;
  GPtrArray *parents;
  GArray *flow_links;
  bool has_more_flows;
  CaptureExplanation *explanation;
  gint64 work_us;
} Analysis;

typedef struct
{
  CaptureFlowDirection direction;
  guint number; /* 1-based, among the flows in that direction; it wraps around */
} FlowStep;

typedef struct
{
  CaptureStats *scope;
  const CaptureEvent *event;
  CaptureSpan *after;
  int n_steps; /* towards faster spans; or 0 to search by duration */
  int64_t min_ns;
  int64_t max_ns;
  CaptureActivity activity;   /* if it has an event, the activity to find during that span */
  FlowStep flow;              /* if it has a number, the flow of that span to follow */
  CapturePathSegment segment; /* if it is not empty, the segment whose zone is found */
  PvLanes *lanes;             /* if set, the state of state_thread during state_range is found */
  guint state_thread;
  CaptureInterval state_range;

  CaptureSpan *found;
  bool is_at_end;
} Navigation;

struct _PvInspectorModel
{
  GObject parent_instance;

  PvSession *session;
  PvSelection *selection;
  bool is_active;

  PvJob *analysis_job;
  Analysis *analysis;
  guint cooldown_id;
  bool is_refreshing_span; /* the selected open span is being replaced by its current state */

  PvJob *navigation_job;
  int n_pending_steps;
  bool is_revealing;
  bool is_at_fastest;
  CaptureSpan *flow_origin; /* the span from which a flow led to the selected one, or nullptr */
  FlowStep flow_step;
};

G_DEFINE_FINAL_TYPE (PvInspectorModel, pv_inspector_model, G_TYPE_OBJECT)

static guint changed_signal;

static void
clear_span_results (Analysis *analysis)
{
  g_clear_pointer (&analysis->span, capture_span_free);
  g_clear_pointer (&analysis->parents, g_ptr_array_unref);
  g_clear_pointer (&analysis->flow_links, g_array_unref);
  g_clear_pointer (&analysis->explanation, capture_explanation_free);
}

static void
free_analysis (gpointer work)
{
  Analysis *analysis = work;

  clear_span_results (analysis);
  g_clear_pointer (&analysis->details, pv_observed_details_free);
  g_clear_pointer (&analysis->typical, capture_baseline_unref);
  g_clear_pointer (&analysis->slowest, g_ptr_array_unref);
  g_clear_pointer (&analysis->sample, g_ptr_array_unref);
  g_clear_pointer (&analysis->findings, g_array_unref);
  capture_stats_unref (analysis->scope);
  g_free (analysis);
}

static void
refresh_open_span (Analysis *analysis)
{
  CaptureSpan *updated =
      capture_trace_refresh_span (capture_stats_get_trace (analysis->scope), analysis->span);

  if (updated == nullptr)
    return;

  capture_span_free (analysis->span);
  analysis->span = updated;
}

static void
analyze_durations (Analysis *analysis, GCancellable *cancellable)
{
  if (analysis->sample == nullptr)
    {
      analysis->slowest = capture_stats_list_spans (analysis->scope, analysis->event, nullptr,
                                                    CAPTURE_TOWARDS_FASTER, N_RANKED, cancellable, nullptr);
      analysis->sample = capture_stats_sample_spans (analysis->scope, analysis->event, N_SAMPLED, N_RANKED,
                                                     cancellable, nullptr);
      analysis->findings =
          capture_stats_list_attribute_findings (analysis->scope, analysis->event, cancellable, nullptr);
    }

  if (analysis->span != nullptr)
    analysis->flow_links =
        capture_trace_list_flow_links (capture_stats_get_trace (analysis->scope), analysis->span,
                                       PV_MAX_FLOWS, &analysis->has_more_flows, cancellable);
  if (analysis->span != nullptr && analysis->typical == nullptr)
    analysis->typical = capture_baseline_new (analysis->scope, analysis->event, cancellable, nullptr);
  if (analysis->span != nullptr && analysis->typical != nullptr)
    {
      analysis->parents = capture_trace_list_parents (capture_stats_get_trace (analysis->scope),
                                                      analysis->span, cancellable, nullptr);
      analysis->explanation =
          capture_baseline_explain (analysis->typical, analysis->span, cancellable, nullptr);
    }
}

static void
run_analysis (gpointer work, GCancellable *cancellable)
{
  Analysis *analysis = work;
  gint64 start_us = g_get_monotonic_time ();

  if (analysis->span != nullptr && (analysis->span->flags & CAPTURE_SPAN_OPEN))
    refresh_open_span (analysis);

  if (analysis->is_observed)
    analysis->details = pv_observed_details_new (analysis->scope, analysis->event, analysis->thread,
                                                 analysis->span, cancellable);
  else
    analyze_durations (analysis, cancellable);

  analysis->work_us = g_get_monotonic_time () - start_us;
}

static void
start_analysis (PvInspectorModel *self)
{
  CaptureStats *scope = pv_session_get_scoped_stats (self->session);
  const CaptureEvent *event = pv_selection_get_event (self->selection);
  const CaptureSpan *span = pv_selection_get_span (self->selection);
  const Analysis *last = self->analysis;
  bool is_observed = pv_inspector_model_is_observed (self);

  g_clear_handle_id (&self->cooldown_id, g_source_remove);
  pv_job_cancel (self->analysis_job);
  if (!self->is_active || scope == nullptr ||
      !(is_observed || (event != nullptr && capture_event_get_class (event)->has_duration)))
    return;

  Analysis *analysis = g_new0 (Analysis, 1);
  analysis->scope = capture_stats_ref (scope);
  analysis->event = event;
  analysis->thread = pv_selection_get_thread (self->selection);
  analysis->is_observed = is_observed;
  analysis->span = span != nullptr ? pv_span_copy (span) : nullptr;
  if (!is_observed && last != nullptr && last->scope == scope && last->event == event)
    {
      analysis->typical = last->typical != nullptr ? capture_baseline_ref (last->typical) : nullptr;
      analysis->slowest = g_ptr_array_ref (last->slowest);
      analysis->sample = g_ptr_array_ref (last->sample);
      analysis->findings = g_array_ref (last->findings);
    }

  pv_job_submit (self->analysis_job, analysis);
}

static void
on_cooldown_elapsed (gpointer data)
{
  PvInspectorModel *self = data;

  self->cooldown_id = 0;
  if (self->analysis->scope != pv_session_get_scoped_stats (self->session))
    start_analysis (self);
}

static void
on_analysis_done (gpointer owner, gpointer work)
{
  PvInspectorModel *self = owner;
  Analysis *last = g_steal_pointer (&self->analysis);

  self->analysis = work;
  self->is_refreshing_span = true;
  if (self->analysis->span != nullptr)
    pv_selection_set_span (self->selection, self->analysis->span);
  self->is_refreshing_span = false;

  if (pv_session_is_live (self->session))
    self->cooldown_id =
        g_timeout_add_once ((guint) MAX (MIN_COOLDOWN_MS, COOLDOWN_FACTOR * self->analysis->work_us / 1000),
                            on_cooldown_elapsed, self);
  else
    on_cooldown_elapsed (self);

  g_signal_emit (self, changed_signal, 0);
  g_clear_pointer (&last, free_analysis);
}

static void
on_scope_changed (PvInspectorModel *self)
{
  if (self->cooldown_id == 0 && !(pv_job_is_busy (self->analysis_job) && pv_session_is_live (self->session)))
    start_analysis (self);

  self->is_at_fastest = false;
  g_signal_emit (self, changed_signal, 0);
}

static void
cancel_navigation (PvInspectorModel *self)
{
  pv_job_cancel (self->navigation_job);
  self->n_pending_steps = 0;
}

static void
on_selection_changed (PvInspectorModel *self)
{
  if (self->is_refreshing_span)
    return;
  if (!self->is_revealing)
    cancel_navigation (self);
  g_clear_pointer (&self->flow_origin, capture_span_free);

  self->is_at_fastest = false;
  start_analysis (self);
  g_signal_emit (self, changed_signal, 0);
}

static void
free_navigation (gpointer work)
{
  Navigation *navigation = work;

  g_clear_pointer (&navigation->after, capture_span_free);
  g_clear_pointer (&navigation->found, capture_span_free);
  g_clear_pointer (&navigation->lanes, pv_lanes_unref);
  capture_stats_unref (navigation->scope);
  g_free (navigation);
}

static CaptureSpan *
find_flow_target (const Navigation *navigation, GCancellable *cancellable)
{
  g_autoptr (GArray) links = capture_trace_list_flow_links (
      capture_stats_get_trace (navigation->scope), navigation->after, PV_MAX_FLOWS, nullptr, cancellable);
  CaptureFlowLink *candidates[PV_MAX_FLOWS];
  guint n_candidates = 0;

  for (guint i = 0; i < links->len; i++)
    {
      CaptureFlowLink *link = &g_array_index (links, CaptureFlowLink, i);

      if (link->own.direction == navigation->flow.direction && link->other_span != nullptr)
        candidates[n_candidates++] = link;
    }

  return n_candidates > 0
             ? g_steal_pointer (&candidates[(navigation->flow.number - 1) % n_candidates]->other_span)
             : nullptr;
}

static void
run_navigation (gpointer work, GCancellable *cancellable)
{
  Navigation *navigation = work;

  if (navigation->lanes != nullptr)
    {
      navigation->found = pv_lanes_find_state (navigation->lanes, navigation->state_thread,
                                               navigation->state_range, cancellable);
      return;
    }

  if (navigation->flow.number > 0)
    {
      navigation->found = find_flow_target (navigation, cancellable);
      return;
    }

  if (navigation->segment.to_ns > navigation->segment.from_ns)
    {
      const CapturePathSegment *segment = &navigation->segment;
      bool has_blocker = segment->step.kind != CAPTURE_SEGMENT_QUEUEING && segment->source.zone != nullptr;

      navigation->found =
          capture_trace_find_step_span (capture_stats_get_trace (navigation->scope), segment,
                                        has_blocker ? &segment->source : &segment->step, cancellable);
      return;
    }

  if (navigation->activity.event != nullptr)
    {
      navigation->found =
          capture_trace_find_activity (capture_stats_get_trace (navigation->scope), &navigation->activity,
                                       navigation->after, cancellable, nullptr);
      return;
    }

  if (navigation->n_steps == 0)
    {
      navigation->found = capture_stats_find_span (navigation->scope, navigation->event, navigation->min_ns,
                                                   navigation->max_ns, cancellable, nullptr);
      return;
    }

  g_autoptr (GPtrArray) spans =
      capture_stats_list_spans (navigation->scope, navigation->event, navigation->after,
                                navigation->n_steps > 0 ? CAPTURE_TOWARDS_FASTER : CAPTURE_TOWARDS_SLOWER,
                                (guint) ABS (navigation->n_steps), cancellable, nullptr);
  navigation->is_at_end = spans != nullptr && spans->len < (guint) ABS (navigation->n_steps);
  if (spans != nullptr && spans->len > 0)
    navigation->found = g_ptr_array_steal_index (spans, spans->len - 1);
}

static void
start_navigation (PvInspectorModel *self, Navigation navigation, const CaptureSpan *after)
{
  navigation.scope = pv_session_get_scoped_stats (self->session);
  navigation.event = pv_selection_get_event (self->selection);
  cancel_navigation (self);
  if (navigation.scope == nullptr || (navigation.event == nullptr && navigation.lanes == nullptr))
    return;

  if (navigation.lanes != nullptr)
    pv_lanes_ref (navigation.lanes);
  capture_stats_ref (navigation.scope);
  navigation.after = after != nullptr ? pv_span_copy (after) : nullptr;
  pv_job_submit (self->navigation_job, g_memdup2 (&navigation, sizeof navigation));
}

static void
on_navigation_done (gpointer owner, gpointer work)
{
  PvInspectorModel *self = owner;
  Navigation *navigation = work;

  self->is_revealing = true;
  if (navigation->found != nullptr)
    pv_session_reveal_span (self->session, navigation->found);
  self->is_revealing = false;

  if (navigation->segment.to_ns > navigation->segment.from_ns)
    pv_viewport_reveal (pv_session_get_viewport (self->session), navigation->segment.from_ns,
                        navigation->segment.to_ns);
  if (navigation->found != nullptr && navigation->flow.number > 0)
    {
      g_clear_pointer (&self->flow_origin, capture_span_free);
      self->flow_origin = g_steal_pointer (&navigation->after);
      self->flow_step = navigation->flow;
    }

  self->is_at_fastest = navigation->is_at_end && navigation->n_steps > 0;
  free_navigation (navigation);
  if (self->n_pending_steps != 0)
    start_navigation (self, (Navigation){ .n_steps = self->n_pending_steps },
                      pv_selection_get_span (self->selection));

  g_signal_emit (self, changed_signal, 0);
}

static void
pv_inspector_model_dispose (GObject *object)
{
  PvInspectorModel *self = PV_INSPECTOR_MODEL (object);

  g_clear_handle_id (&self->cooldown_id, g_source_remove);
  g_clear_pointer (&self->analysis_job, pv_job_free);
  g_clear_pointer (&self->navigation_job, pv_job_free);
  g_clear_pointer (&self->analysis, free_analysis);
  g_clear_pointer (&self->flow_origin, capture_span_free);
  g_clear_object (&self->session);

  G_OBJECT_CLASS (pv_inspector_model_parent_class)->dispose (object);
}

static void
pv_inspector_model_class_init (PvInspectorModelClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = pv_inspector_model_dispose;

  changed_signal = pv_signal_new (klass, "changed");
}

static void
pv_inspector_model_init (PvInspectorModel *self)
{
  self->analysis_job = pv_job_new (run_analysis, on_analysis_done, free_analysis, self);
  self->navigation_job = pv_job_new (run_navigation, on_navigation_done, free_navigation, self);
}

PvInspectorModel *
pv_inspector_model_new (PvSession *session)
{
  PvInspectorModel *self = g_object_new (PV_TYPE_INSPECTOR_MODEL, nullptr);

  self->session = g_object_ref (session);
  self->selection = pv_session_get_selection (session);
  pv_signal_connect (session, "notify::scoped-stats", G_CALLBACK (on_scope_changed), self);
  pv_signal_connect (self->selection, "notify::event", G_CALLBACK (on_selection_changed), self);
  pv_signal_connect (self->selection, "notify::span", G_CALLBACK (on_selection_changed), self);

  return self;
}

PvSession *
pv_inspector_model_get_session (PvInspectorModel *self)
{
  return self->session;
}

void
pv_inspector_model_set_active (PvInspectorModel *self, bool is_active)
{
  self->is_active = is_active;
  start_analysis (self);
}

const CaptureEventStats *
pv_inspector_model_get_event_stats (PvInspectorModel *self)
{
  const CaptureStats *scope = pv_session_get_scoped_stats (self->session);
  const CaptureEvent *event = pv_selection_get_event (self->selection);

  return scope != nullptr && event != nullptr ? capture_stats_find_event (scope, event->id) : nullptr;
}

GPtrArray *
pv_inspector_model_get_sample (PvInspectorModel *self)
{
  return self->analysis != nullptr && self->analysis->event == pv_selection_get_event (self->selection)
             ? self->analysis->sample
             : nullptr;
}

const GArray *
pv_inspector_model_get_findings (PvInspectorModel *self)
{
  return pv_inspector_model_get_sample (self) != nullptr ? self->analysis->findings : nullptr;
}

static bool
is_span_analyzed (PvInspectorModel *self)
{
  return self->analysis != nullptr &&
         pv_span_is_same (self->analysis->span, pv_selection_get_span (self->selection));
}

GPtrArray *
pv_inspector_model_get_parents (PvInspectorModel *self)
{
  return is_span_analyzed (self) ? self->analysis->parents : nullptr;
}

const CaptureExplanation *
pv_inspector_model_get_explanation (PvInspectorModel *self)
{
  return is_span_analyzed (self) ? self->analysis->explanation : nullptr;
}

bool
pv_inspector_model_is_observed (PvInspectorModel *self)
{
  const CaptureEvent *event = pv_selection_get_event (self->selection);
  guint thread = pv_selection_get_thread (self->selection);
  PvLanes *lanes = pv_session_get_all_lanes (self->session);

  if (event != nullptr)
    return pv_event_is_observed (event);

  return lanes != nullptr && thread != PV_ANY_THREAD && pv_lanes_is_observed (lanes, thread);
}

const PvObservedDetails *
pv_inspector_model_get_details (PvInspectorModel *self)
{
  const Analysis *analysis = self->analysis;

  if (analysis == nullptr || analysis->event != pv_selection_get_event (self->selection) ||
      analysis->thread != pv_selection_get_thread (self->selection))
    return nullptr;

  return is_span_analyzed (self) ||
                 (analysis->span == nullptr && pv_selection_get_span (self->selection) == nullptr)
             ? analysis->details
             : nullptr;
}

guint
pv_inspector_model_get_rank (PvInspectorModel *self)
{
  const CaptureEventStats *stats = pv_inspector_model_get_event_stats (self);
  const GPtrArray *slowest =
      pv_inspector_model_get_sample (self) != nullptr ? self->analysis->slowest : nullptr;

  /* The list is stale if a slower span has arrived, or if its slowest span has left the scope. */
  if (stats == nullptr || slowest == nullptr || slowest->len == 0 ||
      capture_span_get_duration_ns (slowest->pdata[0]) != stats->figures.max_ns)
    return 0;

  for (guint i = 0; i < slowest->len; i++)
    if (pv_span_is_same (slowest->pdata[i], pv_selection_get_span (self->selection)))
      return i + 1;

  return 0;
}

bool
pv_inspector_model_can_step (PvInspectorModel *self, CaptureDirection direction)
{
  const CaptureEventStats *stats = pv_inspector_model_get_event_stats (self);
  guint rank = pv_inspector_model_get_rank (self);

  if (stats == nullptr || stats->figures.count == 0 || !capture_event_get_class (stats->event)->has_duration)
    return false;

  return direction == CAPTURE_TOWARDS_SLOWER ? rank != 1
                                             : rank != stats->figures.count && !self->is_at_fastest;
}

void
pv_inspector_model_step (PvInspectorModel *self, CaptureDirection direction)
{
  const CaptureSpan *span = pv_selection_get_span (self->selection);
  int step = direction == CAPTURE_TOWARDS_FASTER ? 1 : -1;

  if (pv_job_is_busy (self->navigation_job))
    self->n_pending_steps += step;
  else
    start_navigation (self, (Navigation){ .n_steps = span != nullptr ? step : 1 }, span);
}

void
pv_inspector_model_go_to_slowest (PvInspectorModel *self)
{
  start_navigation (self, (Navigation){ .n_steps = 1 }, nullptr);
}

void
pv_inspector_model_go_to_duration (PvInspectorModel *self, int64_t min_ns, int64_t max_ns)
{
  start_navigation (self, (Navigation){ .min_ns = min_ns, .max_ns = max_ns }, nullptr);
}

void
pv_inspector_model_go_to_activity (PvInspectorModel *self, const CaptureActivity *activity)
{
  const CaptureSpan *span = pv_selection_get_span (self->selection);

  if (span != nullptr && activity->event != nullptr)
    start_navigation (self, (Navigation){ .activity = *activity }, span);
}

void
pv_inspector_model_go_to_state (PvInspectorModel *self, guint thread, CaptureInterval range)
{
  PvLanes *lanes = pv_session_get_all_lanes (self->session);

  if (lanes != nullptr)
    start_navigation (self, (Navigation){ .lanes = lanes, .state_thread = thread, .state_range = range },
                      nullptr);
}

void
pv_inspector_model_go_to_segment (PvInspectorModel *self, const CapturePathSegment *segment)
{
  start_navigation (self, (Navigation){ .segment = *segment }, nullptr);
}

const GArray *
pv_inspector_model_get_flow_links (PvInspectorModel *self, bool *has_more)
{
  *has_more = is_span_analyzed (self) && self->analysis->has_more_flows;

  return is_span_analyzed (self) ? self->analysis->flow_links : nullptr;
}

bool
pv_inspector_model_can_follow_flow (PvInspectorModel *self)
{
  return pv_selection_get_span (self->selection) != nullptr &&
         capture_trace_may_have_flows (pv_session_get_trace (self->session));
}

void
pv_inspector_model_follow_flow (PvInspectorModel *self, CaptureFlowDirection direction)
{
  if (pv_inspector_model_can_follow_flow (self))
    start_navigation (self, (Navigation){ .flow = { direction, 1 } },
                      pv_selection_get_span (self->selection));
}

void
pv_inspector_model_follow_next_flow (PvInspectorModel *self)
{
  if (self->flow_origin != nullptr)
    start_navigation (self, (Navigation){ .flow = { self->flow_step.direction, self->flow_step.number + 1 } },
                      self->flow_origin);
}
