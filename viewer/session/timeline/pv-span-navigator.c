#include "config.h"

#include "pv-span-navigator.h"

#include "query/capture-span-cursor.h"
#include "query/capture-span-search.h"
#include "trace/capture-info.h"

#include "format/capture-event-class.h"
#include "session/core/pv-job.h"
#include "session/core/pv-observed-spans.h"
#include "session/core/pv-processes.h"

#include "pv-observed-description.h"

/* Limits how long navigation continues after an auto-repeating key is released. */
#define MAX_PENDING_STEPS 16

#define ANY_DEPTH (-1)

/* A span and its key, which is the only way to distinguish identical spans. */
typedef struct
{
  CaptureSpan *span;
  CaptureSpanKey key;
  bool has_key;
  char *stack_details;
} SpanPosition;

typedef struct
{
  PvStep step;
  guint lane;
  CaptureStats *stats;
  PvLanes *lanes;
  int64_t from_ns; /* the view, or the selected range */
  int64_t to_ns;
  SpanPosition from;

  CaptureEventSet *events;
  GCancellable *cancellable;
  SpanPosition to;
} StepWork;

struct _PvSpanNavigator
{
  GObject parent_instance;

  PvSession *session;
  PvJob *job;
  GQueue pending_steps; /* of PvStep */
  guint lane;
  SpanPosition last; /* valid while it is selected */
  int64_t gap_ns;
  bool is_revealing;
};

G_DEFINE_FINAL_TYPE (PvSpanNavigator, pv_span_navigator, G_TYPE_OBJECT)

static guint stepped_signal;

static void
clear_position (SpanPosition *position)
{
  g_clear_pointer (&position->span, capture_span_free);
  g_clear_pointer (&position->stack_details, g_free);
  position->has_key = false;
}

static void
step_work_free (gpointer data)
{
  StepWork *self = data;

  clear_position (&self->from);
  clear_position (&self->to);
  g_clear_pointer (&self->events, capture_event_set_unref);
  pv_lanes_unref (self->lanes);
  capture_stats_unref (self->stats);
  g_free (self);
}

/* Finds the first span from @key on that is at @depth and does not start beyond @last_ns. */
static bool
seek_span (StepWork *self, CaptureSpanKey key, int64_t last_ns, CaptureSeekDirection direction, int64_t depth)
{
  g_autoptr (CaptureSpanCursor) spans =
      capture_span_cursor_new (self->events, &key, last_ns, direction, self->cancellable);
  const CaptureSpan *span = capture_span_cursor_next (spans, &key);

  while (span != nullptr && depth != ANY_DEPTH && key.depth != depth)
    span = capture_span_cursor_next (spans, &key);

  /* The cursor reuses its span's arrays, but it is not advanced again. */
  clear_position (&self->to);
  if (span != nullptr)
    self->to = (SpanPosition){ pv_span_copy (span), key, true };

  return span != nullptr;
}

static bool
find_origin_key (StepWork *self)
{
  SpanPosition *from = &self->from;
  CaptureSpanKey first = capture_span_key_at (from->span->start_ns, CAPTURE_SEEK_FORWARD);
  const CaptureSpan *span;

  /* The key of a span that is still open changes when it ends. */
  if (from->has_key && !(from->span->flags & CAPTURE_SPAN_OPEN))
    return true;

  g_autoptr (CaptureSpanCursor) spans =
      capture_span_cursor_new (self->events, &first, first.start_ns, CAPTURE_SEEK_FORWARD, self->cancellable);
  do
    span = capture_span_cursor_next (spans, &from->key);
  while (span != nullptr && !pv_span_is_same (span, from->span));

  return span != nullptr;
}

static CaptureSpan *
pick_span (StepWork *self, CaptureRow row, int64_t from_ns, int64_t to_ns)
{
  CaptureLanes *lanes = pv_lanes_resolve (self->lanes, &row);

  if (row.row >= capture_lanes_get_n_rows (lanes, row.lane))
    return nullptr;

  return capture_lanes_pick (lanes, row, from_ns, to_ns, self->cancellable, nullptr);
}

/* Returns the last end at or before @at_ns, or the first start after it. */
static int64_t
find_edge (StepWork *self, CaptureRow row, int64_t at_ns, CaptureSeekDirection direction)
{
  CaptureLanes *lanes = pv_lanes_resolve (self->lanes, &row);
  int64_t from_ns = CAPTURE_TIME_MIN;
  int64_t to_ns = CAPTURE_TIME_MAX;

  if (row.row < capture_lanes_get_n_rows (lanes, row.lane))
    capture_lanes_find_idle (lanes, row, at_ns, &from_ns, &to_ns, self->cancellable, nullptr);

  return direction == CAPTURE_SEEK_FORWARD ? to_ns : from_ns;
}

static int64_t
find_start_before (StepWork *self, CaptureRow row, int64_t before_ns)
{
  CaptureSpan *span = pick_span (self, row, before_ns - 1, before_ns - 1);
  int64_t end_ns = span == nullptr ? find_edge (self, row, before_ns - 1, CAPTURE_SEEK_BACKWARD) : 0;
  int64_t start_ns = CAPTURE_TIME_MIN;

  if (span == nullptr && end_ns != CAPTURE_TIME_MIN)
    span = pick_span (self, row, end_ns, end_ns);
  if (span == nullptr)
    return CAPTURE_TIME_MIN;

  /* A pick returns the longest span, which hides a zero-length span at its end. */
  for (int64_t next_ns = span->start_ns; next_ns < before_ns;
       next_ns = find_edge (self, row, start_ns, CAPTURE_SEEK_FORWARD))
    start_ns = next_ns;

  capture_span_free (span);
  return start_ns;
}

/* A cursor alone would visit all deeper zones between two zones of one row. So the row gives the next start
 * time, and the cursor only orders the spans that start then. */
static void
seek_in_row (StepWork *self, CaptureRow row, CaptureSpanKey key, CaptureSeekDirection direction)
{
  if (seek_span (self, key, key.start_ns, direction, row.row))
    return;

  int64_t start_ns = direction == CAPTURE_SEEK_FORWARD ? find_edge (self, row, key.start_ns, direction)
                                                       : find_start_before (self, row, key.start_ns);
  if (start_ns == CAPTURE_TIME_MIN || start_ns == CAPTURE_TIME_MAX)
    return;

  /* In a sample lane, that span may be a sample or a zone, which the cursor skips. */
  int64_t edge_ns = direction == CAPTURE_SEEK_FORWARD ? CAPTURE_TIME_MAX : CAPTURE_TIME_MIN;
  seek_span (self, capture_span_key_at (start_ns, direction),
             pv_lane_is_samples (row.lane) ? edge_ns : start_ns, direction, row.row);
}

static void
go_to_longest (StepWork *self)
{
  guint first = 0;
  guint n_rows = pv_lanes_get_n_rows (self->lanes, self->lane);

  if (pv_lane_is_thread (self->lane))
    {
      first = self->from.span != nullptr && find_origin_key (self) ? (guint) self->from.key.depth : 0;
      n_rows = 1;
    }

  for (guint row = first; row < first + n_rows; row++)
    {
      g_autoptr (CaptureSpan) span =
          pick_span (self, (CaptureRow){ self->lane, row }, self->from_ns, self->to_ns);
      const CaptureSpan *best = self->to.span;

      if (span == nullptr ||
          (best != nullptr && span->end_ns - span->start_ns <= best->end_ns - best->start_ns))
        continue;

      clear_position (&self->to);
      self->to.span = g_steal_pointer (&span);
    }
}

static void
go_to_sibling (StepWork *self, CaptureSeekDirection direction)
{
  bool is_forward = direction == CAPTURE_SEEK_FORWARD;
  CaptureSpanKey key = capture_span_key_at (is_forward ? self->from_ns : self->to_ns, direction);
  CaptureRow row = { self->lane, 0 };

  if (self->from.span != nullptr && !find_origin_key (self))
    return;

  if (self->from.span != nullptr)
    {
      key = capture_span_key_past (&self->from.key, direction);
      row.row = (guint) key.depth;
    }

  if (pv_lane_is_thread (self->lane))
    seek_in_row (self, row, key, direction);
  else
    seek_span (self, key, is_forward ? CAPTURE_TIME_MAX : CAPTURE_TIME_MIN, direction, ANY_DEPTH);

  if (self->from.span != nullptr || !is_forward ||
      (self->to.span != nullptr && self->to.span->start_ns <= self->to_ns))
    return;

  /* No span starts in the view, but one that started earlier may cover it. */
  SpanPosition beyond = self->to;
  self->to = (SpanPosition){ 0 };
  go_to_longest (self);
  if (self->to.span == nullptr)
    self->to = beyond;
  else
    clear_position (&beyond);
}

static void
go_to_parent (StepWork *self)
{
  g_autoptr (GPtrArray) parents = capture_trace_list_parents (capture_stats_get_trace (self->stats),
                                                              self->from.span, self->cancellable, nullptr);

  bool is_frame = self->from.span->site->event->kind == CAPTURE_EVENT_STACK_FRAME;
  guint index = 0;

  /* Recursive frames often have the same start and end, so a selection cannot distinguish them. */
  while (is_frame && parents != nullptr && index < parents->len &&
         pv_span_is_same (parents->pdata[index], self->from.span))
    index++;
  if (parents == nullptr || index == parents->len)
    return;

  CaptureRow row = { PV_SAMPLE_LANE | self->from.span->thread, parents->len - 1 - index };
  self->to.span = pv_span_copy (parents->pdata[index]);
  if (is_frame)
    pv_lanes_resolve_observed_span (self->lanes, &row, &self->to.span, self->from.span->end_ns,
                                    self->cancellable);
}

/* The key of the selected span must be known. */
static void
find_child (StepWork *self)
{
  const CaptureSpan *parent = self->from.span;
  CaptureRow row = { pv_lane_for_nested_event (parent->site->event, parent->thread) };

  /* The children of adjacent spans may touch the parent's ends. */
  row.row = (guint) self->from.key.depth + 1;
  if (self->step == PV_STEP_LONGEST_CHILD && parent->end_ns - parent->start_ns >= 2)
    self->to.span = pick_span (self, row, parent->start_ns + 1, parent->end_ns - 1);
  if (self->to.span != nullptr && self->to.span->site->event->kind == CAPTURE_EVENT_SAMPLE)
    clear_position (&self->to);
  if (self->to.span == nullptr && pv_lane_is_samples (row.lane))
    seek_span (self, self->from.key, parent->end_ns - 1, CAPTURE_SEEK_FORWARD, row.row);
  else if (self->to.span == nullptr)
    seek_in_row (self, row, self->from.key, CAPTURE_SEEK_FORWARD);

  const CaptureSpan *child = self->to.span;
  if (child != nullptr && child->end_ns > parent->end_ns &&
      !(parent->flags & CAPTURE_SPAN_OPEN && child->start_ns >= parent->start_ns))
    clear_position (&self->to);
}

static void
go_to_child (StepWork *self)
{
  const CaptureSpan *parent = self->from.span;

  if (!capture_span_is_nested (parent) || !find_origin_key (self))
    return;

  find_child (self);

  /* Skip the recursive frames that a selection cannot distinguish from the parent. */
  while (pv_event_is_observed (parent->site->event) && pv_span_is_same (self->to.span, parent))
    {
      self->from.key.depth++;
      clear_position (&self->to);
      find_child (self);
    }
}

static CaptureEventSet *
collect_lane_events (StepWork *self, guint lane)
{
  const CaptureProcess *owner;
  const CaptureEventStats *event = pv_lanes_get_event (self->lanes, lane, &owner);
  CaptureRow row = { lane };

  if (pv_lane_is_observed (lane))
    return capture_lanes_collect_events (pv_lanes_resolve (self->lanes, &row), pv_lane_get_thread (lane),
                                         nullptr, nullptr);

  return event != nullptr ? capture_event_set_new_for_event (self->stats, event->event->id, owner)
                          : capture_event_set_new_for_thread (self->stats, pv_lane_get_thread (lane));
}

static bool
changes_depth (PvStep step)
{
  return step == PV_STEP_PARENT || step == PV_STEP_FIRST_CHILD || step == PV_STEP_LONGEST_CHILD;
}

static void
take_step (StepWork *self)
{
  const CaptureSpan *from = self->from.span;

  self->events = collect_lane_events (self, changes_depth (self->step) && from != nullptr
                                                ? pv_lane_for_nested_event (from->site->event, from->thread)
                                                : self->lane);

  if (self->step == PV_STEP_NEXT || self->step == PV_STEP_PREVIOUS)
    go_to_sibling (self, self->step == PV_STEP_NEXT ? CAPTURE_SEEK_FORWARD : CAPTURE_SEEK_BACKWARD);
  else if (self->step == PV_STEP_PARENT && self->from.span != nullptr)
    go_to_parent (self);
  else if (changes_depth (self->step) && self->from.span != nullptr)
    go_to_child (self);
  else if (self->step == PV_STEP_FIRST_CHILD)
    go_to_sibling (self, CAPTURE_SEEK_FORWARD);
  else if (self->step != PV_STEP_PARENT)
    go_to_longest (self);
}

/* A state lane is drawn as a single row, in which a stall covers its state. So a step goes to the next start
 * of either, and prefers the stall. */
static void
take_state_step (StepWork *self)
{
  CaptureRow row = { self->lane, CAPTURE_STATE_ROW_ALL };
  const CaptureSpan *from = self->from.span;
  bool is_forward = self->step != PV_STEP_PREVIOUS;
  CaptureSeekDirection direction = is_forward ? CAPTURE_SEEK_FORWARD : CAPTURE_SEEK_BACKWARD;

  if (from != nullptr && changes_depth (self->step))
    return;

  self->events = collect_lane_events (self, self->lane);
  if (from != nullptr && self->step != PV_STEP_LONGEST)
    seek_span (self, capture_span_key_at (from->start_ns + direction, direction),
               is_forward ? CAPTURE_TIME_MAX : CAPTURE_TIME_MIN, direction, ANY_DEPTH);
  else if (self->step == PV_STEP_LONGEST ||
           !seek_span (self, capture_span_key_at (is_forward ? self->from_ns : self->to_ns, direction),
                       is_forward ? self->to_ns : self->from_ns, direction, ANY_DEPTH))
    self->to.span = pick_span (self, row, self->from_ns, self->to_ns);

  if (self->to.span != nullptr && self->to.span->site->event->kind == CAPTURE_EVENT_THREAD_STATE)
    pv_lanes_resolve_observed_span (self->lanes, &row, &self->to.span, self->to.span->start_ns,
                                    self->cancellable);
}

static void
step_work_run (gpointer data, GCancellable *cancellable)
{
  StepWork *self = data;
  SpanPosition *to = &self->to;

  self->cancellable = cancellable;
  if (self->step == PV_STEP_OWNER)
    to->span = self->from.span != nullptr
                   ? pv_lanes_find_owner_state (self->lanes, self->from.span, cancellable)
                   : nullptr;
  else if (pv_lane_is_states (self->lane))
    take_state_step (self);
  else
    take_step (self);

  /* The longest span of a sample lane's row may be a sample or a zone. */
  if (to->span != nullptr && pv_lane_is_samples (self->lane) && !to->has_key &&
      self->step != PV_STEP_PARENT && self->step != PV_STEP_OWNER &&
      to->span->site->event->kind != CAPTURE_EVENT_STACK_FRAME)
    {
      clear_position (to);
      seek_span (self, capture_span_key_at (self->from_ns, CAPTURE_SEEK_FORWARD), self->to_ns,
                 CAPTURE_SEEK_FORWARD, ANY_DEPTH);
    }

  if (to->span != nullptr)
    to->stack_details =
        pv_describe_observed_stack (capture_stats_get_trace (self->stats), to->span, cancellable);
}

static void
take_next_step (PvSpanNavigator *self)
{
  PvSelection *selection = pv_session_get_selection (self->session);
  const PvRange *view = pv_viewport_get_range (pv_session_get_viewport (self->session));
  const CaptureSpan *span = pv_selection_get_span (selection);

  if (g_queue_is_empty (&self->pending_steps) || pv_job_is_busy (self->job))
    return;

  StepWork *work = g_new (StepWork, 1);
  *work = (StepWork){ GPOINTER_TO_UINT (g_queue_pop_head (&self->pending_steps)),
                      self->lane,
                      capture_stats_ref (pv_session_get_stats (self->session)),
                      pv_lanes_ref (pv_session_get_all_lanes (self->session)),
                      view->from_ns,
                      pv_range_get_to_ns (view) };

  if (work->step == PV_STEP_LONGEST)
    pv_selection_get_range (selection, &work->from_ns, &work->to_ns);

  if (span != nullptr &&
      (work->step > PV_STEP_PREVIOUS || (span->start_ns <= work->to_ns && span->end_ns >= work->from_ns)))
    work->from = (SpanPosition){ pv_span_copy (span), self->last.key, self->last.has_key };

  pv_job_submit (self->job, work);
}

static guint
choose_lane (PvSpanNavigator *self, const StepWork *work, const CaptureSpan *zone)
{
  PvLaneOrder *lane_order = pv_session_get_lane_order (self->session);
  guint process_lane = PV_NO_LANE;

  if (pv_lane_order_is_by_thread (lane_order) || pv_event_is_observed (zone->site->event))
    return pv_lane_for_nested_event (zone->site->event, zone->thread);
  if (pv_lane_order_is_per_process (lane_order))
    process_lane = pv_lanes_find_process_lane (
        work->lanes, pv_process_get_for_thread (work->stats, zone->thread), zone->site->event);

  return process_lane != PV_NO_LANE ? process_lane : zone->site->event->id;
}

static void
apply_result (PvSpanNavigator *self, StepWork *work)
{
  const CaptureSpan *from = work->from.span;
  const CaptureSpan *to = work->to.span;

  self->gap_ns = from != nullptr && work->step <= PV_STEP_PREVIOUS
                     ? MAX (MAX (to->start_ns - from->end_ns, from->start_ns - to->end_ns), 0)
                     : 0;

  if ((changes_depth (work->step) || work->step == PV_STEP_OWNER) && from != nullptr)
    self->lane = choose_lane (self, work, to);

  clear_position (&self->last);
  self->last = work->to;
  work->to = (SpanPosition){ 0 };

  self->is_revealing = true;
  pv_session_reveal_span (self->session, to);
  self->is_revealing = false;
}

static void
step_work_done (gpointer owner, gpointer data)
{
  PvSpanNavigator *self = owner;
  StepWork *work = data;
  bool is_found = work->to.span != nullptr;

  if (is_found)
    apply_result (self, work);

  g_signal_emit (self, stepped_signal, 0, work->step, is_found);
  step_work_free (work);
  take_next_step (self);
}

static void
cancel_steps (PvSpanNavigator *self)
{
  const CaptureSpan *span = pv_selection_get_span (pv_session_get_selection (self->session));

  /* An open span is selected again whenever it grows. */
  if (self->is_revealing || pv_span_is_same (span, self->last.span))
    return;

  pv_job_cancel (self->job);
  g_queue_clear (&self->pending_steps);
  clear_position (&self->last);
  self->gap_ns = 0;
}

static void
clear_last_position (PvSpanNavigator *self)
{
  if (!self->is_revealing)
    clear_position (&self->last);
}

static void
pv_span_navigator_finalize (GObject *object)
{
  PvSpanNavigator *self = PV_SPAN_NAVIGATOR (object);

  pv_job_free (self->job);
  g_queue_clear (&self->pending_steps);
  clear_position (&self->last);
  g_clear_object (&self->session);

  G_OBJECT_CLASS (pv_span_navigator_parent_class)->finalize (object);
}

static void
pv_span_navigator_class_init (PvSpanNavigatorClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_span_navigator_finalize;

  stepped_signal = g_signal_new ("stepped", PV_TYPE_SPAN_NAVIGATOR, G_SIGNAL_RUN_LAST, 0, nullptr, nullptr,
                                 nullptr, G_TYPE_NONE, 2, G_TYPE_UINT, G_TYPE_BOOLEAN);
}

static void
pv_span_navigator_init (PvSpanNavigator *self)
{
  self->job = pv_job_new (step_work_run, step_work_done, step_work_free, self);
}

PvSpanNavigator *
pv_span_navigator_new (PvSession *session)
{
  PvSpanNavigator *self = g_object_new (PV_TYPE_SPAN_NAVIGATOR, nullptr);
  PvSelection *selection = pv_session_get_selection (session);

  self->session = g_object_ref (session);
  pv_signal_connect (selection, "notify::span", G_CALLBACK (cancel_steps), self);
  pv_signal_connect (selection, "notify::event", G_CALLBACK (cancel_steps), self);
  pv_signal_connect (pv_session_get_lane_order (session), "notify::view", G_CALLBACK (clear_last_position),
                     self);
  pv_signal_connect (pv_session_get_lane_order (session), "notify::per-process",
                     G_CALLBACK (clear_last_position), self);

  return self;
}

void
pv_span_navigator_step (PvSpanNavigator *self, guint lane, PvStep step)
{
  g_return_if_fail (step < PV_N_STEPS);

  if (pv_session_get_stats (self->session) == nullptr || self->pending_steps.length >= MAX_PENDING_STEPS)
    return;

  /* A sequence of steps stays in its lane, although a span of a pinned lane is selected in its other lane. */
  if (self->last.span == nullptr && !pv_span_navigator_is_busy (self))
    self->lane = lane;

  g_queue_push_tail (&self->pending_steps, GUINT_TO_POINTER (step));
  take_next_step (self);
}

bool
pv_span_navigator_is_busy (PvSpanNavigator *self)
{
  return !g_queue_is_empty (&self->pending_steps) || pv_job_is_busy (self->job);
}

int64_t
pv_span_navigator_get_gap_ns (PvSpanNavigator *self)
{
  return self->gap_ns;
}

const char *
pv_span_navigator_get_stack_details (PvSpanNavigator *self)
{
  return self->last.stack_details;
}
