/* Pairs the begins and ends of zones for the reducer.
 *
 * A scope that cannot nest is detached, as in the collector: its node only parents the zones within it, and
 * its duration goes to a child of the async root. */
#include "capture-reducer-private.h"

/* Beyond this many zones that have ended on another thread, those within them are detached. */
#define MAX_ENDED_ZONES 32

/* Bounds the search through detached zones for an end that has only a name. */
#define MAX_SEARCH_LENGTH 256

#define MAX_TASK_DEPTH 1024

static ReducerSpanState *
get_state (const CaptureReducer *self, uint32_t span)
{
  return &reducer_get_span (self, span)->state;
}

/* Returns the task that is running on @thread, or else @thread. */
static uint32_t
get_current_context (const CaptureReducer *self, uint32_t thread)
{
  uint32_t task = reducer_get_context (self, thread)->task;

  return task != 0 && reducer_get_context (self, task)->is_running ? task : thread;
}

static bool
is_task (const ReducerContext *context)
{
  return (context->state.flags & REDUCER_CONTEXT_IS_TASK) != 0;
}

uint32_t
capture_reducer_push_zone (CaptureReducer *self, uint32_t index, const ReducerSpanState *state)
{
  ReducerContext *context = reducer_get_context (self, index);
  uint32_t zone = state->node != 0 ? capture_reducer_add_span (self, &context->zones, state) : 0;

  if (zone == 0)
    return 0;

  reducer_get_span (self, zone)->context = index;
  if (state->flags & REDUCER_SPAN_IS_DETACHED)
    return zone;

  reducer_get_span (self, zone)->parent = context->innermost;
  context->innermost = zone;
  context->depth++;
  context->n_ended += (state->flags & REDUCER_SPAN_HAS_ENDED) != 0;

  return zone;
}

static void
add_to_node (CaptureReducer *self,
             const ReducerContext *context,
             const ReducerSpanState *zone,
             int64_t end_ns)
{
  CaptureReducerNode *node = reducer_get_node (self, zone->node);

  node->flops += zone->flops;
  node->bytes += zone->bytes;
  if (is_task (context))
    node->suspended_ns += (uint64_t) (reducer_get_suspended_ns (context, end_ns) - zone->paused_ns);

  if (zone->flags & REDUCER_SPAN_IS_UNTIMED)
    capture_reducer_add_untimed (self, zone->node, zone->start_ns, end_ns - zone->start_ns);
  else
    capture_reducer_add_duration (self, zone->node, zone->start_ns, end_ns - zone->start_ns);
}

/* Makes the parent of the innermost zone innermost, and removes it too if it has ended. */
static void
unstack_zone (CaptureReducer *self, ReducerContext *context, bool is_kept)
{
  do
    {
      uint32_t zone = context->innermost;

      context->n_ended -= (get_state (self, zone)->flags & REDUCER_SPAN_HAS_ENDED) != 0;
      context->innermost = reducer_get_span (self, zone)->parent;
      context->depth--;
      if (!is_kept)
        capture_reducer_remove_span (self, &context->zones, zone);
      is_kept = false;
    }
  while (context->n_ended > 0 && (get_state (self, context->innermost)->flags & REDUCER_SPAN_HAS_ENDED));
}

void
capture_reducer_pop_zone (CaptureReducer *self, uint32_t index, int64_t time_ns)
{
  ReducerContext *context = reducer_get_context (self, index);

  if (context->innermost == 0)
    return;

  context->state.last_zone_ns = time_ns;
  add_to_node (self, context, get_state (self, context->innermost), time_ns);
  unstack_zone (self, context, false);
}

/* Gives @zone a child of the async root, or node 0 if it has no duration to add. */
static void
move_to_async_root (CaptureReducer *self, ReducerSpanState *zone)
{
  zone->node = zone->flags & REDUCER_SPAN_IS_UNTIMED
                   ? 0
                   : capture_reducer_ensure_child (self, CAPTURE_REDUCER_ASYNC_ROOT, zone->event);
}

static void
detach_innermost (CaptureReducer *self, ReducerContext *context)
{
  ReducerSpanState *zone = get_state (self, context->innermost);

  move_to_async_root (self, zone);
  zone->flags |= REDUCER_SPAN_IS_DETACHED;
  capture_reducer_index_span (self, context->innermost);
  unstack_zone (self, context, true);
}

static void
end_detached (CaptureReducer *self, uint32_t zone, int64_t time_ns)
{
  ReducerContext *context = reducer_get_context (self, reducer_get_span (self, zone)->context);

  if (get_state (self, zone)->node != 0)
    add_to_node (self, context, get_state (self, zone), time_ns);
  capture_reducer_remove_span (self, &context->zones, zone);
}

void
capture_reducer_begin_zone (CaptureReducer *self, const ReducerHit *hit, uint64_t ticks)
{
  uint32_t index = get_current_context (self, hit->thread);
  ReducerContext *context = reducer_get_context (self, index);
  ReducerSpanState zone = { .site = hit->site,
                            .event = hit->event,
                            .flags = (hit->kind == CAPTURE_IMPL_SITE_SCOPE ? REDUCER_SPAN_IS_SCOPE : 0U) |
                                     (hit->site == 0 ? REDUCER_SPAN_IS_UNTIMED : 0U),
                            .key = ticks,
                            .start_ns = hit->time_ns,
                            .pause_ns = CAPTURE_REDUCER_NO_TIME,
                            .paused_ns = context->state.suspended_ns };

  if ((get_state (self, context->innermost)->flags & REDUCER_SPAN_SAW_UNMATCHED_END) &&
      get_state (self, context->innermost)->site == hit->site)
    capture_reducer_pop_zone (self, index, hit->time_ns);

  context->state.flags |= REDUCER_CONTEXT_HAS_BEGUN_ZONE;
  context->state.last_zone_ns = hit->time_ns;
  if (context->depth >= (is_task (context) ? MAX_TASK_DEPTH : REDUCER_MAX_DEPTH))
    capture_reducer_warn (self, REDUCER_WARNING_TOO_DEEP, hit, hit->site);
  else if (context->state.n_too_deep == 0)
    zone.node = capture_reducer_ensure_child (
        self, context->innermost != 0 ? get_state (self, context->innermost)->node : context->state.root,
        hit->event);

  if (capture_reducer_push_zone (self, index, &zone) == 0)
    context->state.n_too_deep++;
  self->totals.n_lost += hit->site == 0 || context->state.n_too_deep > 0;
}

/* Returns the innermost zone of @event that is not detached, and began at *@ticks unless that is NULL. */
static uint32_t
find_attached (const CaptureReducer *self,
               const ReducerContext *context,
               uint32_t event,
               const uint64_t *ticks)
{
  uint32_t zone = context->innermost;

  while (zone != 0 && (get_state (self, zone)->event != event ||
                       (get_state (self, zone)->flags & REDUCER_SPAN_HAS_ENDED) ||
                       (ticks != NULL && get_state (self, zone)->key != *ticks)))
    zone = reducer_get_span (self, zone)->parent;

  return zone;
}

/* Returns the detached scope of @thread, or the scope of any task that has been suspended, with that start.
 */
static uint32_t
find_indexed (const CaptureReducer *self, uint32_t thread, uint32_t event, uint64_t ticks)
{
  uint32_t zone =
      (uint32_t) capture_reducer_find (&self->ids, ticks, reducer_make_domain (REDUCER_KEY_SCOPE, event));

  while (zone != 0 && reducer_get_span (self, zone)->context != thread &&
         !is_task (reducer_get_context (self, reducer_get_span (self, zone)->context)))
    zone = reducer_get_span (self, zone)->earlier;

  return zone;
}

/* Ends @zone, which is not detached, without changing the zones within it. */
static void
mark_ended (CaptureReducer *self, uint32_t zone, int64_t time_ns)
{
  ReducerContext *context = reducer_get_context (self, reducer_get_span (self, zone)->context);
  ReducerSpanState detached = *get_state (self, zone);

  move_to_async_root (self, &detached);
  if (detached.node != 0)
    add_to_node (self, context, &detached, time_ns);

  get_state (self, zone)->flags |= REDUCER_SPAN_HAS_ENDED;
  context->n_ended++;
  if (zone == context->innermost)
    unstack_zone (self, context, false);
  if (context->n_ended > MAX_ENDED_ZONES)
    while (context->n_ended > 0)
      detach_innermost (self, context);
}

/* Ends @zone. Detaches the scopes within it and what is within those, and truncates the other zones. */
static void
unwind_through (CaptureReducer *self, uint32_t zone, const ReducerHit *hit)
{
  uint32_t index = reducer_get_span (self, zone)->context;
  ReducerContext *context = reducer_get_context (self, index);
  uint32_t n_scopes = 0;

  for (uint32_t inner = context->innermost; inner != zone && !is_task (context);
       inner = reducer_get_span (self, inner)->parent)
    n_scopes += (get_state (self, inner)->flags & (REDUCER_SPAN_IS_SCOPE | REDUCER_SPAN_HAS_ENDED)) ==
                REDUCER_SPAN_IS_SCOPE;

  while (n_scopes > 0)
    {
      n_scopes -= (get_state (self, context->innermost)->flags & REDUCER_SPAN_IS_SCOPE) != 0;
      detach_innermost (self, context);
    }

  while (context->innermost != zone)
    {
      capture_reducer_warn (self, REDUCER_WARNING_END_CUTS, hit, get_state (self, context->innermost)->site);
      capture_reducer_pop_zone (self, index, hit->time_ns);
    }

  context->state.n_too_deep = 0;
  capture_reducer_pop_zone (self, index, hit->time_ns);
}

/* A jump may have left scopes within @outer, whose end shows that it did. The probe may still record the end
 * of such a scope, so a detached zone without a node remains to match that. */
static void
end_uncertain_scopes (CaptureReducer *self, uint32_t outer, const ReducerHit *hit)
{
  uint32_t index = reducer_get_span (self, outer)->context;
  ReducerContext *context = reducer_get_context (self, index);

  for (uint32_t zone = context->innermost; zone != outer;)
    {
      ReducerSpanState state = *get_state (self, zone);
      ReducerHit jump = *hit;
      uint32_t remainder;

      if (state.pause_ns == CAPTURE_REDUCER_NO_TIME || (state.flags & REDUCER_SPAN_HAS_ENDED))
        {
          zone = reducer_get_span (self, zone)->parent;
          continue;
        }

      jump.time_ns = state.pause_ns;
      if (jump.time_ns >= context->state.last_zone_ns)
        unwind_through (self, zone, &jump);
      else
        mark_ended (self, zone, jump.time_ns);

      state.flags = REDUCER_SPAN_IS_DETACHED | REDUCER_SPAN_IS_UNTIMED;
      remainder = capture_reducer_push_zone (self, index, &state);
      if (remainder != 0)
        {
          get_state (self, remainder)->node = 0;
          capture_reducer_index_span (self, remainder);
        }

      /* Too many ended zones detach every zone. */
      if (get_state (self, outer)->flags & REDUCER_SPAN_IS_DETACHED)
        return;
      zone = context->innermost;
    }
}

/* Returns the latest zone of @event, if that is detached. */
static uint32_t
find_latest_detached (const CaptureReducer *self, const ReducerContext *context, uint32_t event)
{
  uint32_t zone = context->zones.newest;

  for (uint32_t i = 0; zone != 0 && i < context->depth + MAX_SEARCH_LENGTH; i++)
    {
      const ReducerSpanState *state = get_state (self, zone);

      if (state->event == event && !(state->flags & REDUCER_SPAN_HAS_ENDED))
        return state->flags & REDUCER_SPAN_IS_DETACHED ? zone : 0;
      zone = reducer_get_span (self, zone)->older;
    }

  return 0;
}

static void
end_thread_zone (CaptureReducer *self, const ReducerHit *hit)
{
  ReducerContext *context = reducer_get_context (self, hit->thread);
  uint32_t zone = find_latest_detached (self, context, hit->event);
  ReducerSpanState *innermost = get_state (self, context->innermost);

  if (zone == 0 && (zone = find_attached (self, context, hit->event, NULL)) != 0 &&
      !(get_state (self, zone)->flags & REDUCER_SPAN_IS_SCOPE))
    end_uncertain_scopes (self, zone, hit);

  if (zone != 0 && (get_state (self, zone)->flags & REDUCER_SPAN_IS_DETACHED))
    {
      end_detached (self, zone, hit->time_ns);
    }
  else if (zone != 0)
    {
      unwind_through (self, zone, hit);
    }
  else if (context->innermost != 0 && innermost->site != 0)
    {
      self->totals.n_unmatched_ends++;
      capture_reducer_warn (self, REDUCER_WARNING_END_MISMATCH, hit, innermost->site);
      if (!(innermost->flags & REDUCER_SPAN_IS_SCOPE))
        innermost->flags |= REDUCER_SPAN_SAW_UNMATCHED_END;
    }
  else if (context->innermost != 0 || !(context->state.flags & REDUCER_CONTEXT_IS_FORKED))
    {
      self->totals.n_unmatched_ends++;
      capture_reducer_warn (self, REDUCER_WARNING_END_UNMATCHED, hit, hit->site);
      capture_reducer_pop_zone (self, hit->thread, hit->time_ns);
    }
}

/* Takes the running task off the thread, so that one of the thread's zones can end. If that zone is around
 * the enter and the task has begun a zone since, a leave is missing. */
static void
interrupt_task (CaptureReducer *self, const ReducerHit *hit, const uint64_t *ticks)
{
  const ReducerContext *thread = reducer_get_context (self, hit->thread);

  if ((reducer_get_context (self, thread->task)->state.flags & REDUCER_CONTEXT_HAS_BEGUN_ZONE) &&
      find_attached (self, thread, hit->event, ticks) != 0)
    capture_reducer_leave_task (self, hit->thread, hit->time_ns);
  else
    capture_reducer_suspend_task (self, hit->thread, hit->time_ns);
}

void
capture_reducer_end_zone (CaptureReducer *self, const ReducerHit *hit)
{
  uint32_t index = get_current_context (self, hit->thread);
  ReducerContext *context = reducer_get_context (self, index);
  uint32_t zone = context->innermost;

  if (context->state.n_too_deep > 0)
    {
      context->state.n_too_deep--;
    }
  else if (zone != 0 && zone == context->zones.newest && get_state (self, zone)->event == hit->event)
    {
      capture_reducer_pop_zone (self, index, hit->time_ns);
    }
  else if (index == hit->thread)
    {
      end_thread_zone (self, hit);
    }
  else if ((zone = find_attached (self, context, hit->event, NULL)) != 0)
    {
      unwind_through (self, zone, hit);
    }
  else
    {
      interrupt_task (self, hit, NULL);
      end_thread_zone (self, hit);
      capture_reducer_resume_task (self, hit->thread, hit->time_ns);
    }
}

/* Destroying a suspended coroutine ends its scopes from outside the task. */
static void
end_task_scope (CaptureReducer *self, uint32_t zone, int64_t time_ns)
{
  uint32_t index = reducer_get_span (self, zone)->context;
  ReducerContext *task = reducer_get_context (self, index);
  uint32_t parent = reducer_get_span (self, zone)->parent;

  if (task->is_running)
    return;

  task->state.suspended_ns = reducer_get_suspended_ns (task, time_ns);
  task->state.last_ns = reducer_get_later (task->state.last_ns, time_ns);
  while (task->innermost != parent)
    capture_reducer_pop_zone (self, index, task->state.last_ns);
}

/* The scope stays open: it is suspended, or uncertain if @is_jump. */
static void
mark_scope (CaptureReducer *self, const ReducerHit *hit, uint64_t ticks, bool is_jump, int64_t jump_ns)
{
  ReducerContext *thread = reducer_get_context (self, hit->thread);
  uint32_t zone = thread->task == 0 ? find_attached (self, thread, hit->event, &ticks) : 0;

  if (zone != 0 && is_jump)
    get_state (self, zone)->pause_ns = reducer_get_later (jump_ns, thread->state.last_zone_ns);
  while (zone != 0 && !is_jump && !(get_state (self, zone)->flags & REDUCER_SPAN_IS_DETACHED))
    detach_innermost (self, thread);
}

static void
end_thread_scope (CaptureReducer *self, const ReducerHit *hit, uint32_t owner, uint64_t ticks, int64_t end_ns)
{
  uint32_t zone =
      owner != 0 ? find_attached (self, reducer_get_context (self, owner), hit->event, &ticks) : 0;
  ReducerHit end = *hit;

  end.time_ns = end_ns;
  if (zone == 0)
    self->totals.n_unmatched_ends++;
  else if (owner == hit->thread && end_ns >= reducer_get_context (self, owner)->state.last_zone_ns)
    unwind_through (self, zone, &end);
  else
    mark_ended (self, zone, end_ns);
}

void
capture_reducer_end_scope (CaptureReducer *self,
                           const ReducerHit *hit,
                           const uint64_t *payload,
                           uint32_t n_words,
                           int64_t earlier_ns)
{
  uint32_t current = get_current_context (self, hit->thread);
  uint64_t ticks = payload[CAPTURE_SCOPE_END_START_TICKS];
  uint32_t number = (uint32_t) payload[CAPTURE_SCOPE_END_THREAD];
  uint32_t owner =
      (uint32_t) capture_reducer_find (&self->ids, number, reducer_make_domain (REDUCER_KEY_THREAD, 0));
  uint32_t zone;

  if (number == 0)
    {
      mark_scope (self, hit, ticks, n_words > CAPTURE_SCOPE_END_TICKS, earlier_ns);
    }
  else if (current != hit->thread &&
           (zone = find_attached (self, reducer_get_context (self, current), hit->event, &ticks)) != 0)
    {
      unwind_through (self, zone, hit);
    }
  else if ((zone = find_indexed (self, owner, hit->event, ticks)) != 0)
    {
      (get_state (self, zone)->flags & REDUCER_SPAN_IS_DETACHED ? end_detached : end_task_scope) (self, zone,
                                                                                                  earlier_ns);
    }
  else if (current != hit->thread && reducer_get_context (self, current)->state.n_too_deep > 0)
    {
      reducer_get_context (self, current)->state.n_too_deep--;
    }
  else if (current != hit->thread && owner == hit->thread)
    {
      interrupt_task (self, hit, &ticks);
      end_thread_scope (self, hit, owner, ticks, hit->time_ns);
      capture_reducer_resume_task (self, hit->thread, hit->time_ns);
    }
  else
    {
      end_thread_scope (self, hit, owner, ticks, earlier_ns);
    }
}

/* Returns the scope that @payload names, unless a manual zone that began later is innermost. */
static uint32_t
find_work_scope (CaptureReducer *self, uint32_t index, const uint64_t *payload)
{
  const ReducerContext *context = reducer_get_context (self, index);
  uint32_t event = reducer_get_site (self, capture_record_get_site (payload[3])).event;
  uint32_t detached = is_task (context) ? 0 : find_indexed (self, index, event, payload[2]);
  const ReducerSpanState *innermost = get_state (self, context->innermost);

  if (context->innermost != 0 && !(innermost->flags & REDUCER_SPAN_IS_SCOPE) &&
      (detached == 0 || innermost->start_ns >= get_state (self, detached)->start_ns))
    return 0;

  return detached != 0 ? detached : find_attached (self, context, event, &payload[2]);
}

void
capture_reducer_add_work (CaptureReducer *self,
                          const ReducerHit *hit,
                          const uint64_t *payload,
                          uint32_t n_words)
{
  uint32_t index = get_current_context (self, hit->thread);
  ReducerContext *context = reducer_get_context (self, index);
  uint32_t zone = n_words >= 4 ? find_work_scope (self, index, payload) : 0;
  uint64_t flops = (int64_t) payload[0] > 0 ? payload[0] : 0;
  uint64_t bytes = (int64_t) payload[1] > 0 ? payload[1] : 0;

  if (zone == 0 && context->state.n_too_deep == 0)
    zone = context->innermost;

  if (zone != 0)
    {
      get_state (self, zone)->flops += flops;
      get_state (self, zone)->bytes += bytes;
    }
  else if (is_task (context) && context->state.n_too_deep == 0)
    {
      context->state.flops += flops;
      context->state.bytes += bytes;
    }
  else
    {
      capture_reducer_warn (self, REDUCER_WARNING_WORK_UNMATCHED, hit, hit->site);
    }
}

void
capture_reducer_set_root (CaptureReducer *self, uint32_t index, uint32_t root)
{
  ReducerContext *context = reducer_get_context (self, index);

  context->state.root = root;
  for (uint32_t zone = context->zones.oldest; zone != 0; zone = reducer_get_span (self, zone)->newer)
    {
      ReducerSpanState *state = get_state (self, zone);

      if (state->flags & REDUCER_SPAN_IS_DETACHED)
        continue;

      root = capture_reducer_ensure_child (self, root, reducer_get_node (self, state->node)->site);
      if (root == 0)
        return;
      state->node = root;
    }
}

void
capture_reducer_abandon_zones (CaptureReducer *self, uint32_t index, int64_t end_ns, int64_t process_end_ns)
{
  ReducerContext *context = reducer_get_context (self, index);

  while (context->zones.newest != 0)
    {
      ReducerSpanState *zone = get_state (self, context->zones.newest);

      if (zone->node != 0 && !(zone->flags & REDUCER_SPAN_HAS_ENDED))
        {
          zone->flags |= REDUCER_SPAN_IS_UNTIMED;
          add_to_node (self, context, zone, zone->flags & REDUCER_SPAN_IS_DETACHED ? process_end_ns : end_ns);
          reducer_get_node (self, zone->node)->n_unfinished++;
        }
      capture_reducer_remove_span (self, &context->zones, context->zones.newest);
    }

  context->innermost = context->depth = context->n_ended = 0;
}
