/* Pairs async spans, and accumulates counters, marks, frames and log lines, for the reducer. Its records must
 * be in time order across threads. */
#include "capture-reducer-private.h"

#include <string.h>

#define MAX_OPEN_SPANS (1U << 20)

#define EXPONENT_MASK (UINT64_C (0x7ff) << 52)

static ReducerList *
get_list (const CaptureReducer *self, const ReducerSpanState *span)
{
  return &reducer_get_links (self, span->node)->open_spans[(span->flags & REDUCER_SPAN_HAS_ID) != 0];
}

bool
capture_reducer_open_async_span (CaptureReducer *self, const ReducerSpanState *state)
{
  uint32_t span = capture_reducer_add_span (self, get_list (self, state), state);

  if (span != 0 && !capture_reducer_index_span (self, span))
    {
      capture_reducer_remove_span (self, get_list (self, state), span);
      return false;
    }

  self->n_async_spans += span != 0;
  return span != 0;
}

static void
remove_span (CaptureReducer *self, uint32_t span)
{
  capture_reducer_remove_span (self, get_list (self, &reducer_get_span (self, span)->state), span);
  self->n_async_spans--;
}

static void
end_pause (ReducerSpanState *span, int64_t time_ns)
{
  if (span->pause_ns != CAPTURE_REDUCER_NO_TIME)
    span->paused_ns += reducer_get_later (time_ns - span->pause_ns, 0);
  span->pause_ns = CAPTURE_REDUCER_NO_TIME;
}

static void
start_span (CaptureReducer *self, const ReducerHit *hit, const ReducerSpanState *span)
{
  if (self->n_async_spans >= MAX_OPEN_SPANS)
    capture_reducer_warn (self, REDUCER_WARNING_TOO_MANY_OPEN, hit, hit->site);
  if (self->n_async_spans >= MAX_OPEN_SPANS || span->node == 0 ||
      !capture_reducer_open_async_span (self, span))
    self->totals.n_lost++;
}

static void
stop_span (CaptureReducer *self, const ReducerHit *hit, uint32_t span)
{
  ReducerSpanState *state = &reducer_get_span (self, span)->state;

  if (span == 0)
    {
      self->totals.n_unmatched_ends++;
      capture_reducer_warn (self, REDUCER_WARNING_STOP_UNMATCHED, hit, hit->site);
      return;
    }

  end_pause (state, hit->time_ns);
  capture_reducer_add_duration (self, state->node, state->start_ns,
                                hit->time_ns - state->start_ns - state->paused_ns);
  remove_span (self, span);
}

void
capture_reducer_add_async_record (CaptureReducer *self, const ReducerHit *hit, uint64_t id)
{
  bool has_id = hit->kind >= CAPTURE_IMPL_SITE_START_ID;
  uint32_t node = capture_reducer_ensure_child (self, CAPTURE_REDUCER_ASYNC_ROOT, hit->event);
  uint64_t key = has_id ? id : reducer_get_context (self, hit->thread)->state.id;
  ReducerSpanState *state;
  uint32_t span;

  if (hit->kind == CAPTURE_IMPL_SITE_START || hit->kind == CAPTURE_IMPL_SITE_START_ID)
    {
      start_span (self, hit,
                  &(ReducerSpanState){ node, hit->site, hit->event, has_id ? REDUCER_SPAN_HAS_ID : 0U, key,
                                       hit->time_ns, CAPTURE_REDUCER_NO_TIME, 0, 0, 0 });
      return;
    }

  span = (uint32_t) capture_reducer_find (
      &self->ids, key, reducer_make_domain (has_id ? REDUCER_KEY_START_ID : REDUCER_KEY_START_THREAD, node));
  if (span == 0 && !has_id)
    span = reducer_get_links (self, node)->open_spans[REDUCER_KEY_START_THREAD].oldest;

  state = &reducer_get_span (self, span)->state;
  if (hit->kind == CAPTURE_IMPL_SITE_STOP || hit->kind == CAPTURE_IMPL_SITE_STOP_ID)
    stop_span (self, hit, span);
  else if (span != 0 && hit->kind == CAPTURE_IMPL_SITE_CANCEL_ID)
    remove_span (self, span);
  else if (span != 0 && hit->kind == CAPTURE_IMPL_SITE_RESUME_ID)
    end_pause (state, hit->time_ns);
  else if (span != 0 && state->pause_ns == CAPTURE_REDUCER_NO_TIME)
    state->pause_ns = reducer_get_later (hit->time_ns, state->start_ns);
}

static void
add_value (CaptureReducerNode *node, double value)
{
  if (node->n_values++ == 0)
    node->min_value = node->max_value = value;

  node->min_value = value < node->min_value ? value : node->min_value;
  node->max_value = value > node->max_value ? value : node->max_value;
  node->last_value = value;
}

/* Ends the current value or frame, if any, and starts the next. Returns the duration, or -1. */
static int64_t
restart_current (CaptureReducer *self, uint32_t index, int64_t time_ns)
{
  CaptureReducerNode *node = reducer_get_node (self, index);
  int64_t start_ns = node->current_ns;

  node->current_ns = reducer_get_later (time_ns, start_ns);
  if (start_ns == CAPTURE_REDUCER_NO_TIME)
    return -1;

  capture_reducer_add_duration (self, index, start_ns, node->current_ns - start_ns);
  return node->current_ns - start_ns;
}

void
capture_reducer_add_signal (CaptureReducer *self, const ReducerHit *hit, uint64_t word)
{
  uint32_t index = capture_reducer_ensure_child (self, CAPTURE_REDUCER_SIGNALS_ROOT, hit->event);
  CaptureReducerNode *node = reducer_get_node (self, index);
  double value;

  if (index == 0)
    return;

  memcpy (&value, &word, sizeof value);
  if (hit->kind == CAPTURE_IMPL_SITE_COUNTER && (word & EXPONENT_MASK) == EXPONENT_MASK)
    {
      capture_reducer_warn (self, REDUCER_WARNING_NOT_FINITE, hit, hit->site);
    }
  else if (hit->kind == CAPTURE_IMPL_SITE_COUNTER)
    {
      node->value_area +=
          node->last_value * (double) reducer_get_later (restart_current (self, index, hit->time_ns), 0);
      add_value (node, value);
    }
  else if (hit->kind != CAPTURE_IMPL_SITE_FRAME)
    {
      capture_reducer_add_duration (self, index, hit->time_ns, 0);
    }
  else if (restart_current (self, index, hit->time_ns) >= 0 && (int64_t) word > 0)
    {
      add_value (node, (double) (int64_t) word);
    }
}

/* The time after the last call of a frame is not a frame, but a counter's last value lasts until the end. */
static void
finish_signal (CaptureReducer *self, uint32_t index, int64_t end_ns)
{
  CaptureReducerNode *node = reducer_get_node (self, index);

  if (node->current_ns == CAPTURE_REDUCER_NO_TIME ||
      reducer_get_site (self, node->site & CAPTURE_REDUCER_SITE_MASK).kind != CAPTURE_IMPL_SITE_COUNTER)
    return;

  capture_reducer_add_untimed (self, index, node->current_ns, end_ns - node->current_ns);
  node->value_area += node->last_value * (double) reducer_get_later (end_ns - node->current_ns, 0);
}

void
capture_reducer_finish_async_spans (CaptureReducer *self, int64_t end_ns)
{
  for (uint32_t node = CAPTURE_REDUCER_N_FIXED_NODES; node < self->nodes.length; node++)
    {
      finish_signal (self, node, end_ns);
      for (int kind = REDUCER_KEY_START_THREAD; kind <= REDUCER_KEY_START_ID; kind++)
        for (uint32_t span; (span = reducer_get_links (self, node)->open_spans[kind].oldest) != 0;)
          {
            ReducerSpanState *state = &reducer_get_span (self, span)->state;

            end_pause (state, end_ns);
            capture_reducer_add_untimed (self, node, state->start_ns,
                                         end_ns - state->start_ns - state->paused_ns);
            reducer_get_node (self, node)->n_unfinished++;
            remove_span (self, span);
          }
    }
}
