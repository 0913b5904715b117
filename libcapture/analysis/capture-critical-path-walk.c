/* Walks back from the end of a span along flows and task runs.
 *
 * An actor is a thread or a task. An incoming flow either hands work to an actor, and is always followed, or
 * is a join: it delivers a result to an actor that was already working on the request. A join is followed
 * only if the actor was waiting for it. If the walk then never returns to that actor, the other work is on
 * the path only from the start of the wait. */
#include "capture-critical-path-private.h"

/* Each costs a search by id. The time before the last is unknown. */
constexpr guint MAX_SEARCHES = 4096;

/* The number of an actor's ends that are examined for a fan-in or a join. */
constexpr guint MAX_NEARBY_ENDS = 256;

/* A wake-up may lag its flow by this fraction of the wait. */
constexpr int64_t WAKE_UP_DIVISOR = 10;

typedef struct
{
  CaptureZoneOwner owner;
  GArray *runs; /* CaptureRun; a thread has one */
} Actor;

/* An actor that waits at a join which the walk has followed. */
typedef struct
{
  const Actor *actor;
  int64_t wait_from_ns;
} Waiter;

typedef struct
{
  CaptureTrace *trace;
  const CaptureSpan *span;
  GCancellable *cancellable;
  GPtrArray *actors;
  const Actor *origin; /* the actor that contains the span; nullptr for an async span */
  GArray *waiters;
  GArray *parts;    /* the latest first */
  GArray *examined; /* the incoming ends at the earliest time that has been examined */
  guint n_searches;

  const Actor *actor;
  int64_t time_ns;   /* the parts cover the span from here on */
  int64_t search_ns; /* the actor's later incoming ends have been examined */

  /* For an async span: the last time at which the walk was on the thread that started it, or -1. */
  int64_t linked_ns;
  int64_t successor_ns; /* from capture_trace_find_successor_start(), or -1 until it is needed */
  bool is_broken;       /* it met an incoming end without a flow */
} Walk;

static void
free_actor (gpointer data)
{
  g_array_unref (((Actor *) data)->runs);
  g_free (data);
}

static const Actor *
add_task_actor (Walk *self, const CaptureSpan *span)
{
  Actor actor = { { span->thread, true, span->task_id }, capture_span_list_runs (span) };

  g_ptr_array_add (self->actors, g_memdup2 (&actor, sizeof actor));
  return self->actors->pdata[self->actors->len - 1];
}

static const Actor *
add_thread_actor (Walk *self, guint thread)
{
  Actor actor = { { thread }, g_array_new (false, false, sizeof (CaptureRun)) };

  g_array_append_vals (actor.runs, &(CaptureRun){ 0, CAPTURE_MAX_TIME_NS, thread }, 1);
  g_ptr_array_add (self->actors, g_memdup2 (&actor, sizeof actor));
  return self->actors->pdata[self->actors->len - 1];
}

static const CaptureRun *
get_run (const Actor *actor, guint index)
{
  return &g_array_index (actor->runs, CaptureRun, index);
}

/* Returns the number of runs that start at or before @time_ns. */
static guint
count_runs (const Actor *actor, int64_t time_ns)
{
  guint low = 0;

  for (guint high = actor->runs->len; low < high;)
    {
      guint middle = low + (high - low) / 2;

      if (get_run (actor, middle)->from_ns <= time_ns)
        low = middle + 1;
      else
        high = middle;
    }

  return low;
}

static bool
has_end (const Actor *actor, const CaptureFlowEnd *end)
{
  guint n_runs = count_runs (actor, end->time_ns);

  return n_runs > 0 && get_run (actor, n_runs - 1)->thread == end->thread &&
         get_run (actor, n_runs - 1)->to_ns >= end->time_ns;
}

static const Actor *
find_actor (Walk *self, guint thread, int64_t time_ns)
{
  g_autoptr (CaptureSpan) span =
      capture_trace_find_task_span (self->trace, thread, time_ns, self->cancellable);

  if (span == nullptr)
    return add_thread_actor (self, thread);

  g_autoptr (GPtrArray) parents = capture_trace_list_task_parents (self->trace, span, self->cancellable);
  return add_task_actor (self, parents->len > 0 ? parents->pdata[parents->len - 1] : span);
}

/* Extends the path back to @from_ns. */
static void
add_part (Walk *self, int64_t from_ns, CapturePathPart part)
{
  part.from_ns = MAX (from_ns, self->span->start_ns);
  part.to_ns = self->time_ns;
  if (part.from_ns >= part.to_ns)
    return;

  g_array_append_val (self->parts, part);
  self->time_ns = part.from_ns;
}

static void
add_unknown_part (Walk *self)
{
  add_part (self, 0, (CapturePathPart){ .kind = CAPTURE_SEGMENT_UNKNOWN, .owner = { CAPTURE_NO_THREAD } });
}

/* Extends the path back to @from_ns with the runs and suspensions of the actor. */
static void
add_actor_parts (Walk *self, int64_t from_ns)
{
  CaptureZoneOwner owner = self->actor->owner;

  for (guint i = count_runs (self->actor, self->time_ns); i-- > 0 && self->time_ns > from_ns;)
    {
      const CaptureRun *run = get_run (self->actor, i);

      owner.thread = run->thread;
      add_part (self, MAX (run->to_ns, from_ns),
                (CapturePathPart){ .kind = CAPTURE_SEGMENT_SUSPENDED, .owner = owner });
      add_part (self, MAX (run->from_ns, from_ns),
                (CapturePathPart){ .kind = CAPTURE_SEGMENT_ACTIVE, .owner = owner });
    }
}

/* Removes the path before @time_ns. */
static void
truncate_parts (Walk *self, int64_t time_ns)
{
  while (self->parts->len > 0 &&
         g_array_index (self->parts, CapturePathPart, self->parts->len - 1).to_ns <= time_ns)
    g_array_set_size (self->parts, self->parts->len - 1);
  if (self->parts->len > 0)
    g_array_index (self->parts, CapturePathPart, self->parts->len - 1).from_ns = time_ns;

  self->time_ns = time_ns;
}

/* Returns the actor's last ends in the span up to @to_ns, by time. */
static GArray *
list_actor_ends (const Walk *self, int64_t to_ns)
{
  GArray *ends = g_array_new (false, false, sizeof (CaptureFlowEnd));
  int64_t from_ns = self->span->start_ns;

  for (guint i = count_runs (self->actor, to_ns);
       i-- > 0 && ends->len < MAX_NEARBY_ENDS && get_run (self->actor, i)->to_ns >= from_ns;)
    {
      const CaptureRun *run = get_run (self->actor, i);
      g_autoptr (GArray) earlier = capture_trace_list_last_flow_ends (
          self->trace, run->thread, (CaptureInterval){ MAX (run->from_ns, from_ns), MIN (run->to_ns, to_ns) },
          MAX_NEARBY_ENDS - ends->len, self->cancellable);

      g_array_prepend_vals (ends, earlier->data, earlier->len);
    }

  return ends;
}

static const CaptureFlowEnd *
get_end (const GArray *ends, guint index)
{
  return &g_array_index (ends, CaptureFlowEnd, index);
}

/* Sets @flow to the last one that leads to @in. Returns false if there is none. */
static bool
find_last_flow (Walk *self, const CaptureFlowEnd *in, CaptureFlow *flow)
{
  g_autoptr (GArray) sources = capture_trace_list_other_flow_ends (self->trace, in, self->cancellable);

  self->n_searches++;
  if (sources->len > 0)
    *flow = (CaptureFlow){ *get_end (sources, sources->len - 1), *in };

  return sources->len > 0;
}

/* An actor other than the origin is at a join if one zone of the request has all of: an earlier incoming end,
 * an outgoing end before @flow began, the end at @index, and the work that follows it. */
static bool
is_join (const Walk *self, const GArray *ends, guint index, const CaptureFlow *flow)
{
  if (self->actor == self->origin)
    return true;

  g_autoptr (GArray) zones = capture_trace_list_path_zones (
      self->trace, self->actor->owner, capture_span_bounds_overlapping (self->time_ns, flow->in.time_ns),
      self->cancellable);
  int64_t zone_start_ns =
      zones->len > 0 ? g_array_index (zones, CapturePathSpan, zones->len - 1).start_ns : -1;
  bool has_sent = false;

  while (zone_start_ns >= self->span->start_ns && index-- > 0 &&
         get_end (ends, index)->time_ns >= zone_start_ns)
    {
      const CaptureFlowEnd *end = get_end (ends, index);

      if (end->direction == CAPTURE_FLOW_IN && has_sent)
        return true;
      has_sent |= end->direction == CAPTURE_FLOW_OUT && end->time_ns <= flow->out.time_ns;
    }

  return false;
}

/* Among consecutive incoming ends up to @index, the one whose flow began last decides when the actor can
 * continue. Replaces @flow with that. */
static void
select_last_input (Walk *self, const GArray *ends, guint index, bool is_at_join, CaptureFlow *flow)
{
  const CaptureFlowEnd *last = get_end (ends, index);

  while (index-- > 0)
    {
      const CaptureFlowEnd *end = get_end (ends, index);
      CaptureFlow earlier;

      if (end->direction != CAPTURE_FLOW_IN || end->time_ns < flow->out.time_ns ||
          (!is_at_join &&
           (end->site == nullptr || end->site != last->site || end->span_start_ns != last->span_start_ns)))
        return;

      if (find_last_flow (self, end, &earlier) && earlier.out.time_ns > flow->out.time_ns)
        *flow = earlier;
    }
}

/* Whether the thread began a zone after @after_ns that ended before the incoming end of @flow. */
static bool
has_other_work (const Walk *self, const CaptureFlow *flow, int64_t after_ns)
{
  CaptureSpanBounds bounds = { { after_ns + 1, flow->in.time_ns },
                               { after_ns + 1, flow->in.time_ns - 1 },
                               CAPTURE_INTERVAL_ALL };
  g_autoptr (GArray) zones =
      capture_trace_list_path_zones (self->trace, self->actor->owner, bounds, self->cancellable);

  return zones->len > 0;
}

/* Without thread states. The thread waited if the zone that it was in when @flow began lasted until the
 * incoming end, or ended almost at once. Returns the start of the wait, or -1. */
static int64_t
find_wait_in_zones (const Walk *self, const GArray *ends, const CaptureFlow *flow)
{
  int64_t out_ns = flow->out.time_ns;
  int64_t from_ns = self->span->start_ns;
  g_autoptr (GArray) open =
      capture_trace_list_path_zones (self->trace, self->actor->owner,
                                     capture_span_bounds_overlapping (out_ns + 1, out_ns), self->cancellable);

  for (guint i = 0; i < open->len; i++)
    {
      const CapturePathSpan *zone = &g_array_index (open, CapturePathSpan, i);

      if (zone->end_ns < flow->in.time_ns &&
          zone->end_ns - out_ns > (zone->end_ns - zone->start_ns) / WAKE_UP_DIVISOR)
        return -1;
      from_ns = MAX (from_ns, zone->start_ns);
    }
  if (has_other_work (self, flow, out_ns))
    return -1;

  for (guint i = 0; i < ends->len && get_end (ends, i)->time_ns < out_ns; i++)
    from_ns = MAX (from_ns, get_end (ends, i)->time_ns);

  /* A list that reaches its limit omits the last zones, so it is read until it is empty. */
  for (bool has_more = true; has_more;)
    {
      g_autoptr (GArray) ended = capture_trace_list_path_zones (
          self->trace, self->actor->owner, capture_span_bounds_ending_in (from_ns + 1, out_ns),
          self->cancellable);

      for (guint i = 0; i < ended->len; i++)
        from_ns = MAX (from_ns, g_array_index (ended, CapturePathSpan, i).end_ns);
      has_more = ended->len > 0;
    }

  return from_ns;
}

/* Returns the time from which the thread waited for @flow, or -1 if it did not. */
static int64_t
find_thread_wait (const Walk *self, const GArray *ends, const CaptureFlow *flow)
{
  int64_t out_ns = flow->out.time_ns;
  g_autoptr (GArray) states = capture_trace_list_path_states (self->trace, flow->in.thread, out_ns,
                                                              flow->in.time_ns, self->cancellable);

  if (states->len == 0)
    return find_wait_in_zones (self, ends, flow);

  for (guint i = 0; i < states->len; i++)
    {
      const CapturePathSpan *state = &g_array_index (states, CapturePathSpan, i);
      bool has_stall = i + 1 < states->len && state[1].depth > state->depth;

      if (has_stall || state->start_ns - out_ns > (state->end_ns - state->start_ns) / WAKE_UP_DIVISOR)
        continue;

      CaptureSegmentKind kind =
          capture_trace_classify_path_state (self->trace, flow->in.thread, state->event).kind;
      if (kind == CAPTURE_SEGMENT_WAIT && !has_other_work (self, flow, state->end_ns))
        return CLAMP (state->start_ns, self->span->start_ns, out_ns);

      /* A read from a pipe or a polling loop may wait for the flow, or for something else. */
      if (kind == CAPTURE_SEGMENT_IO || kind == CAPTURE_SEGMENT_SLEEP || kind == CAPTURE_SEGMENT_UNKNOWN)
        return find_wait_in_zones (self, ends, flow);
    }

  return -1;
}

/* Returns the time from which the actor waited for @flow, or -1 if it did not. A task waits if it is
 * suspended. */
static int64_t
find_wait (const Walk *self, const GArray *ends, const CaptureFlow *flow)
{
  if (flow->out.time_ns <= self->span->start_ns || has_end (self->actor, &flow->out))
    return -1;
  if (!self->actor->owner.is_task)
    return find_thread_wait (self, ends, flow);

  guint n_runs = count_runs (self->actor, flow->in.time_ns);
  if (n_runs < 2 || flow->out.time_ns > get_run (self->actor, n_runs - 1)->from_ns)
    return -1;

  int64_t suspended_ns = get_run (self->actor, n_runs - 2)->to_ns;
  return flow->out.time_ns >= suspended_ns ? MAX (suspended_ns, self->span->start_ns) : -1;
}

static void
follow_flow (Walk *self, const CaptureFlow *flow)
{
  add_actor_parts (self, flow->in.time_ns);
  add_part (
      self, flow->out.time_ns,
      (CapturePathPart){ .kind = CAPTURE_SEGMENT_QUEUEING, .owner = self->actor->owner, .flow = *flow });

  self->search_ns = flow->out.time_ns;
  if (self->origin == nullptr && flow->out.thread == self->span->thread)
    self->linked_ns = self->time_ns;

  for (guint i = 0; i < self->waiters->len; i++)
    if (has_end (g_array_index (self->waiters, Waiter, i).actor, &flow->out))
      {
        self->actor = g_array_index (self->waiters, Waiter, i).actor;
        g_array_set_size (self->waiters, i);
        return;
      }

  self->actor = find_actor (self, flow->out.thread, flow->out.time_ns);
}

/* An event loop serves several requests at once, so the last incoming end before an async span's stop may be
 * that of a later one. Returns whether @flow is that. */
static bool
is_of_later_span (Walk *self, const CaptureFlow *flow)
{
  if (self->origin != nullptr || self->actor->owner.is_task || flow->out.thread != self->span->thread)
    return false;

  if (self->successor_ns < 0)
    self->successor_ns = capture_trace_find_successor_start (self->trace, self->span, self->cancellable);
  if (flow->out.time_ns < self->successor_ns)
    return false;

  /* The zone that has received the flow does the span's work. */
  g_autoptr (CaptureSpan) zone =
      flow->in.site != nullptr && flow->in.span_start_ns > self->span->start_ns
          ? capture_trace_find_span_at (self->trace, flow->in.thread, flow->in.site->event,
                                        flow->in.span_start_ns, self->time_ns, self->cancellable)
          : nullptr;
  if (zone != nullptr)
    return false;

  /* The span may have returned to its thread, which has passed it on again. */
  g_autoptr (GArray) ends = capture_trace_list_last_flow_ends (
      self->trace, flow->out.thread, (CaptureInterval){ self->span->start_ns, flow->out.time_ns }, 2,
      self->cancellable);
  return ends->len == 0 || get_end (ends, 0)->direction != CAPTURE_FLOW_IN;
}

/* Time alone does not order simultaneous flows, which may even form a cycle. */
static bool
is_new_input (const Walk *self, const CaptureFlowEnd *end)
{
  for (guint i = 0; i < self->examined->len; i++)
    if (get_end (self->examined, i)->id == end->id &&
        capture_flow_end_compare (get_end (self->examined, i), end) == 0)
      return false;

  return end->direction == CAPTURE_FLOW_IN;
}

/* Examines the actor's previous incoming end. Returns false if the walk cannot continue from the actor. */
static bool
step_back (Walk *self)
{
  if (self->time_ns == self->span->start_ns || self->search_ns < self->span->start_ns)
    return false;

  g_autoptr (GArray) ends = list_actor_ends (self, self->search_ns);
  guint index = ends->len;
  CaptureFlow flow;

  while (index > 0 && !is_new_input (self, get_end (ends, index - 1)))
    index--;
  if (index == 0)
    {
      self->search_ns = ends->len == MAX_NEARBY_ENDS ? get_end (ends, 0)->time_ns - 1 : -1;
      return true;
    }

  const CaptureFlowEnd *in = get_end (ends, --index);
  bool is_exhausted = self->n_searches >= MAX_SEARCHES;

  if (self->examined->len > 0 && get_end (self->examined, 0)->time_ns != in->time_ns)
    g_array_set_size (self->examined, 0);
  g_array_append_vals (self->examined, in, 1);
  self->search_ns = in->time_ns;
  if (is_exhausted || !find_last_flow (self, in, &flow))
    {
      if (self->actor == self->origin && !is_exhausted)
        return true;

      add_actor_parts (self, in->time_ns);
      add_unknown_part (self);
      self->is_broken = true;
      return false;
    }

  bool is_at_join = is_join (self, ends, index, &flow);
  if (!is_at_join && is_of_later_span (self, &flow))
    return true;

  select_last_input (self, ends, index, is_at_join, &flow);
  if (is_at_join)
    {
      Waiter waiter = { self->actor, find_wait (self, ends, &flow) };

      if (waiter.wait_from_ns < 0)
        return true;
      g_array_append_val (self->waiters, waiter);
    }

  follow_flow (self, &flow);
  return true;
}

static void
walk_back (Walk *self)
{
  while (!g_cancellable_is_cancelled (self->cancellable))
    {
      if (step_back (self))
        continue;

      add_actor_parts (self, self->span->start_ns);
      add_unknown_part (self);
      if (self->waiters->len == 0)
        return;

      Waiter waiter = g_array_index (self->waiters, Waiter, self->waiters->len - 1);
      g_array_set_size (self->waiters, self->waiters->len - 1);
      truncate_parts (self, waiter.wait_from_ns);
      self->actor = waiter.actor;
      self->search_ns = waiter.wait_from_ns;
      self->is_broken = false;
    }
}

/* The last incoming end on a thread may belong to another request. So the flows of an async span count only
 * as far as they lead to the thread that started it, or to a missing end. Returns whether any count. */
static bool
verify_async_parts (Walk *self)
{
  const CapturePathPart *first = &g_array_index (self->parts, CapturePathPart, self->parts->len - 1);

  if (self->linked_ns > self->span->start_ns &&
      (first->kind != CAPTURE_SEGMENT_ACTIVE || first->owner.thread != self->span->thread))
    {
      truncate_parts (self, self->linked_ns);
      add_unknown_part (self);
    }

  for (guint i = 0; i < self->parts->len && (self->linked_ns >= 0 || self->is_broken); i++)
    if (g_array_index (self->parts, CapturePathPart, i).kind == CAPTURE_SEGMENT_QUEUEING)
      return true;

  return false;
}

GArray *
capture_trace_list_path_parts (CaptureTrace *trace, const CaptureSpan *span, GCancellable *cancellable)
{
  g_autoptr (GPtrArray) actors = g_ptr_array_new_with_free_func (free_actor);
  g_autoptr (GArray) waiters = g_array_new (false, false, sizeof (Waiter));
  g_autoptr (GArray) parts = g_array_new (false, false, sizeof (CapturePathPart));
  g_autoptr (GArray) examined = g_array_new (false, false, sizeof (CaptureFlowEnd));
  Walk self = { trace,
                span,
                cancellable,
                actors,
                .waiters = waiters,
                .parts = parts,
                .examined = examined,
                .time_ns = span->end_ns,
                .search_ns = span->end_ns,
                .linked_ns = -1,
                .successor_ns = -1 };

  if (span->thread == CAPTURE_NO_THREAD || span->end_ns <= span->start_ns || span->paused_ns != 0)
    return nullptr;

  if (capture_span_is_in_task (span))
    self.actor = self.origin = add_task_actor (&self, span);
  else if (!capture_event_get_class (span->site->event)->is_async && !(span->flags & CAPTURE_SPAN_DETACHED))
    self.actor = self.origin = add_thread_actor (&self, span->thread);
  else if (span->end_thread != CAPTURE_NO_THREAD && capture_trace_may_have_flows (trace))
    self.actor = find_actor (&self, span->end_thread, span->end_ns);
  else
    return nullptr;

  walk_back (&self);
  if (g_cancellable_is_cancelled (cancellable) || (self.origin == nullptr && !verify_async_parts (&self)))
    return nullptr;

  GArray *ordered = g_array_sized_new (false, false, sizeof (CapturePathPart), parts->len);
  for (guint i = parts->len; i-- > 0;)
    g_array_append_val (ordered, g_array_index (parts, CapturePathPart, i));

  return ordered;
}
