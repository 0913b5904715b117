#include "capture-observed-lanes.h"

#include "capture-lane-traversal-private.h"
#include "format/capture-observed-event.h"

/* The share of a thread's samples whose stacks fit in CaptureLaneActivity.n_common_rows. */
constexpr double COMMON_SHARE = 0.95;

CaptureStateRow
capture_trace_get_state_row (CaptureTrace *self, const CaptureEvent *event)
{
  static const CaptureStateRow state_rows[CAPTURE_N_THREAD_STATES] = {
    [CAPTURE_THREAD_RUNNING] = CAPTURE_STATE_ROW_RUNNING,
    [CAPTURE_THREAD_RUNNABLE] = CAPTURE_STATE_ROW_RUNNABLE,
    [CAPTURE_THREAD_BLOCKED] = CAPTURE_STATE_ROW_BLOCKED,
  };
  static const CaptureStateRow cause_rows[CAPTURE_N_CAUSE_KINDS] = {
    [CAPTURE_CAUSE_PAGE_FAULTS] = CAPTURE_STATE_ROW_PAGE_FAULTS,
    [CAPTURE_CAUSE_LOCK] = CAPTURE_STATE_ROW_LOCK,
    [CAPTURE_CAUSE_WAIT] = CAPTURE_STATE_ROW_WAIT,
    [CAPTURE_CAUSE_IO] = CAPTURE_STATE_ROW_IO,
    [CAPTURE_CAUSE_SLEEP] = CAPTURE_STATE_ROW_SLEEP,
    [CAPTURE_CAUSE_GIL] = CAPTURE_STATE_ROW_GIL,
    [CAPTURE_CAUSE_GC] = CAPTURE_STATE_ROW_GC,
  };

  if (event->kind == CAPTURE_EVENT_THREAD_STATE)
    return state_rows[capture_event_get_thread_state (event)];

  const CaptureStall *stall =
      event->kind == CAPTURE_EVENT_STALL ? capture_catalog_get_stall (self->catalog, event->id) : nullptr;

  return stall != nullptr && stall->kind < CAPTURE_N_CAUSE_KINDS ? cause_rows[stall->kind]
                                                                 : CAPTURE_STATE_ROW_ALL;
}

bool
capture_trace_uses_state_row (CaptureTrace *self, CaptureStateRow row)
{
  return (row != CAPTURE_STATE_ROW_GIL && row != CAPTURE_STATE_ROW_GC) ||
         capture_catalog_has_stall_kind (self->catalog,
                                         row == CAPTURE_STATE_ROW_GIL ? CAPTURE_CAUSE_GIL : CAPTURE_CAUSE_GC);
}

/* Returns false, leaving @aggregate empty, if the stream has no span. */
static bool
aggregate_stream (const CaptureRangeQuery *range, CaptureStreamId id, CaptureAggregate *aggregate)
{
  g_auto (CaptureStreamView) stream = capture_index_get_view (range->trace->index, id);

  if (stream.index_nodes->len == 0 && stream.open == nullptr)
    return false;

  capture_aggregate_init (aggregate);
  capture_range_query_aggregate (range, &stream, stream.end_ns, aggregate);
  return aggregate->n_nodes > 1;
}

static int64_t
get_node_time_ns (const CaptureAggregateNode *node)
{
  return MAX ((int64_t) (node->durations.total_ns + node->extra_ns), 0);
}

/* @use_indexes maps an event's id to its last index in the uses, plus 1. Returns whether the event is new in
 * @stream. */
static bool
add_use (CaptureLanes *self,
         GHashTable *use_indexes,
         CaptureStreamId stream,
         const CaptureAggregateNode *node)
{
  guint number = GPOINTER_TO_UINT (g_hash_table_lookup (use_indexes, GUINT_TO_POINTER (node->event)));
  const CaptureEventUse *last =
      number > 0 ? &g_array_index (self->uses, CaptureEventUse, number - 1) : nullptr;

  if (last != nullptr && last->stream.owner == stream.owner)
    return false;

  g_array_append_vals (self->uses, &(CaptureEventUse){ node->event, stream }, 1);
  g_hash_table_insert (use_indexes, GUINT_TO_POINTER (node->event), GUINT_TO_POINTER (self->uses->len));
  return true;
}

static void
add_source (CaptureLanes *self, CaptureStreamId stream, uint32_t row_key, CaptureStateRow row)
{
  if (row_key != CAPTURE_NO_ROW_KEY)
    g_array_append_vals (self->sources, &(CaptureLaneSource){ stream, row_key, row }, 1);
}

static CaptureLane
create_state_lane (CaptureLanes *self,
                   CaptureStreamId stream,
                   const CaptureAggregate *aggregate,
                   GHashTable *use_indexes)
{
  CaptureLane lane = { .first_source = self->sources->len, .n_rows = CAPTURE_STATE_ROW_CHILDREN + 1 };

  add_source (self, stream, capture_get_depth_row_key (0), CAPTURE_STATE_ROW_ALL);
  add_source (self, stream, capture_get_depth_row_key (1), CAPTURE_STATE_ROW_CHILDREN);

  for (const CaptureAggregateNode *node = aggregate->nodes + 1; node < aggregate->nodes + aggregate->n_nodes;
       node++)
    {
      if (aggregate->nodes[node->parent].parent != 0)
        continue;

      const CaptureEvent *event = capture_catalog_get_event (self->trace->catalog, node->event);
      CaptureStateRow row = capture_trace_get_state_row (self->trace, event);
      bool is_new = capture_event_get_class (event)->stream_kind == stream.kind &&
                    add_use (self, use_indexes, stream, node);

      if (is_new && row != CAPTURE_STATE_ROW_ALL)
        add_source (self, stream, capture_get_event_row_key (node->event, 0), row);
      if (row == CAPTURE_STATE_ROW_RUNNING)
        lane.activity.running_ns = capture_add_saturated (lane.activity.running_ns, get_node_time_ns (node));
    }

  lane.n_sources = self->sources->len - lane.first_source;
  return lane;
}

static CaptureLane
create_sample_lane (CaptureLanes *self,
                    CaptureStreamId stream,
                    const CaptureAggregate *aggregate,
                    GHashTable *use_indexes)
{
  g_autofree uint32_t *depths = g_new0 (uint32_t, aggregate->n_nodes);
  g_autofree uint64_t *counts =
      g_new0 (uint64_t, (gsize) aggregate->n_nodes + 1); /* of samples, by stack depth */
  CaptureLane lane = {};
  CaptureLaneActivity *activity = &lane.activity;

  for (uint32_t i = 1; i < aggregate->n_nodes; i++)
    {
      const CaptureAggregateNode *node = &aggregate->nodes[i];
      CaptureEventKind kind = capture_catalog_get_event (self->trace->catalog, node->event)->kind;

      depths[i] = depths[node->parent] + 1;
      lane.n_rows = MAX (lane.n_rows, depths[i]);
      if (kind == CAPTURE_EVENT_STACK_FRAME)
        add_use (self, use_indexes, stream, node);
      if (kind != CAPTURE_EVENT_SAMPLE)
        continue;

      counts[depths[i] - 1] += node->durations.count;
      activity->n_samples += node->durations.count;
      activity->running_ns = capture_add_saturated (activity->running_ns, get_node_time_ns (node));
    }

  for (uint64_t n_covered = counts[0]; activity->n_common_rows < lane.n_rows &&
                                       (double) n_covered < COMMON_SHARE * (double) activity->n_samples;)
    n_covered += counts[++activity->n_common_rows];

  return lane;
}

static CaptureLanes *
create_lanes (CaptureStats *whole, CaptureStreamKind kind)
{
  CaptureLanes *self = g_atomic_rc_box_new0 (CaptureLanes);
  CaptureRangeQuery range = { capture_stats_get_trace (whole), nullptr, -1, whole->duration_ns };
  g_autoptr (GHashTable) use_indexes = g_hash_table_new (nullptr, nullptr);

  self->trace = capture_trace_ref (range.trace);
  self->stream_kind = kind;
  self->lanes = g_array_new (false, true, sizeof (CaptureLane));
  self->uses = g_array_new (false, false, sizeof (CaptureEventUse));
  if (kind == CAPTURE_STREAM_THREAD_STATES)
    self->sources = g_array_new (false, false, sizeof (CaptureLaneSource));

  for (CaptureStreamId stream = { kind, 0 }; stream.owner < whole->n_threads; stream.owner++)
    {
      g_auto (CaptureAggregate) aggregate = {};
      CaptureLane lane = {};

      if (aggregate_stream (&range, stream, &aggregate))
        lane = kind == CAPTURE_STREAM_THREAD_STATES
                   ? create_state_lane (self, stream, &aggregate, use_indexes)
                   : create_sample_lane (self, stream, &aggregate, use_indexes);
      g_array_append_val (self->lanes, lane);
    }

  return self;
}

CaptureLanes *
capture_lanes_new_for_states (CaptureStats *whole)
{
  return create_lanes (whole, CAPTURE_STREAM_THREAD_STATES);
}

CaptureLanes *
capture_lanes_new_for_samples (CaptureStats *whole)
{
  return create_lanes (whole, CAPTURE_STREAM_SAMPLES);
}

CaptureLaneActivity
capture_lanes_get_activity (CaptureLanes *self, guint lane)
{
  return lane < self->lanes->len ? g_array_index (self->lanes, CaptureLane, lane).activity
                                 : (CaptureLaneActivity){};
}

CaptureEventSet *
capture_lanes_collect_events (CaptureLanes *self, guint lane, CaptureEventFunc predicate, gpointer user_data)
{
  guint n_events = capture_catalog_get_totals (self->trace->catalog).n_events;
  CaptureEventSet *events = capture_event_set_new_empty (self->trace, n_events);
  g_autofree bool *is_rejected = g_new0 (bool, (gsize) n_events + 1);

  for (guint i = 0; i < self->uses->len; i++)
    {
      const CaptureEventUse *use = &g_array_index (self->uses, CaptureEventUse, i);

      if ((lane != CAPTURE_NO_THREAD && use->stream.owner != lane) || is_rejected[use->event])
        continue;

      if (predicate == nullptr || capture_event_set_contains (events, use->event) ||
          predicate (capture_catalog_get_event (self->trace->catalog, use->event), user_data))
        capture_event_set_add (events, use->event, use->stream,
                               self->stream_kind == CAPTURE_STREAM_THREAD_STATES);
      else
        is_rejected[use->event] = true;
    }

  return events;
}

/* Appends the stack of the last sample in @spans that overlaps @state, if there is one. */
static void
append_blocked_stack (const CaptureSpans *spans, uint32_t n_spans, const CaptureSpan *state, GPtrArray *sites)
{
  const CaptureCallPath *innermost = nullptr;

  for (uint32_t i = 0; i < n_spans; i++)
    {
      const CaptureCallPath *call_path = capture_spans_get_call_path (spans, i);

      if (call_path->site->event->kind == CAPTURE_EVENT_SAMPLE && spans->spans[i].start_ns < state->end_ns &&
          capture_spans_get_end (spans, i, state->end_ns) > state->start_ns)
        innermost = call_path;
    }

  for (; innermost != nullptr && innermost != spans->call_paths &&
         capture_event_get_class (innermost->site->event)->stream_kind == CAPTURE_STREAM_SAMPLES;
       innermost = &spans->call_paths[innermost->parent])
    g_ptr_array_add (sites, (gpointer) innermost->site);
}

GPtrArray *
capture_trace_list_blocked_sites (CaptureTrace *self, const CaptureSpan *state, GCancellable *cancellable)
{
  g_auto (CaptureStreamView) stream =
      capture_index_get_view (self->index, (CaptureStreamId){ CAPTURE_STREAM_THREAD_STATES, state->thread });
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      &stream, capture_span_bounds_ending_in (state->end_ns, state->end_ns), cancellable);
  GPtrArray *sites = g_ptr_array_new ();

  while (sites->len == 0 && capture_index_walk_next_block (&walk))
    append_blocked_stack (walk.content.spans, walk.content.spans->n_finished, state, sites);
  if (sites->len == 0 && stream.open != nullptr)
    append_blocked_stack (stream.open, stream.open->n_spans, state, sites);

  return sites;
}

uint64_t
capture_trace_count_frame_samples (CaptureTrace *self, const CaptureSpan *frame, GCancellable *cancellable)
{
  CaptureRangeQuery range = { self, cancellable, frame->start_ns, frame->end_ns };
  g_auto (CaptureAggregate) aggregate = {};
  uint64_t n_samples = 0;

  aggregate_stream (&range, (CaptureStreamId){ CAPTURE_STREAM_SAMPLES, frame->thread }, &aggregate);
  for (uint32_t i = 1; i < aggregate.n_nodes; i++)
    if (capture_catalog_get_event (self->catalog, aggregate.nodes[i].event)->kind == CAPTURE_EVENT_SAMPLE)
      n_samples += aggregate.nodes[i].durations.count;

  return n_samples;
}
