/* Implements capture-critical-path.h: divides the parts of a path by zone and state, and follows lock owners
 * and wakers. */
#include "capture-critical-path-private.h"

/* The time of a zone that is shorter than this fraction of the span counts for its parent. */
constexpr int64_t MIN_ZONE_DIVISOR = 1000;

constexpr guint MAX_CHAIN_LENGTH = 8;

/* Each costs a few queries. Later stalls have no source. */
constexpr guint MAX_FOLLOWED_STALLS = 4096;

static const CapturePathStep no_step = { .thread = CAPTURE_NO_THREAD };

typedef struct
{
  CaptureTrace *trace;
  GCancellable *cancellable;
  int64_t min_zone_ns;
  guint chain[MAX_CHAIN_LENGTH]; /* the threads that wait for the current one */
  guint chain_length;
  guint n_followed_stalls;
} Builder;

/* Finds the innermost of some nested spans at increasing times. */
typedef struct
{
  const GArray *spans; /* CapturePathSpan, by start */
  guint next_index;
  GPtrArray *stack;
} Sweep;

static void add_part_segments (Builder *self, const CapturePathPart *part, GArray *segments);

/* Returns the innermost span at @time_ns, or nullptr. Lowers @until_ns to the time at which that changes. */
static const CapturePathSpan *
advance_sweep (Sweep *self, int64_t time_ns, int64_t *until_ns)
{
  for (; self->next_index < self->spans->len; self->next_index++)
    {
      CapturePathSpan *next = &g_array_index (self->spans, CapturePathSpan, self->next_index);

      if (next->start_ns > time_ns)
        {
          *until_ns = MIN (*until_ns, next->start_ns);
          break;
        }
      g_ptr_array_add (self->stack, next);
    }

  for (; self->stack->len > 0; g_ptr_array_remove_index (self->stack, self->stack->len - 1))
    {
      const CapturePathSpan *innermost = self->stack->pdata[self->stack->len - 1];

      if (innermost->end_ns > time_ns)
        {
          *until_ns = MIN (*until_ns, innermost->end_ns);
          return innermost;
        }
    }

  return nullptr;
}

static bool
is_same_step (const CapturePathStep *a, const CapturePathStep *b)
{
  return a->kind == b->kind && a->thread == b->thread && a->zone == b->zone &&
         a->zone_start_ns == b->zone_start_ns && a->stall == b->stall;
}

static void
append_segment (GArray *segments, const CapturePathSegment *segment)
{
  CapturePathSegment *last =
      segments->len > 0 ? &g_array_index (segments, CapturePathSegment, segments->len - 1) : nullptr;

  if (last != nullptr && is_same_step (&last->step, &segment->step) &&
      is_same_step (&last->source, &segment->source) && last->task_id == segment->task_id)
    last->to_ns = segment->to_ns;
  else
    g_array_append_vals (segments, segment, 1);
}

/* Returns the thread that @segment waited for, or CAPTURE_NO_THREAD. The waker of I/O or of a timer is only
 * the thread that the interrupt found running. */
static guint
find_blocker (const Builder *self, const CapturePathSegment *segment)
{
  const CapturePathStep *step = &segment->step;

  if ((step->kind != CAPTURE_SEGMENT_LOCK && step->kind != CAPTURE_SEGMENT_WAIT) ||
      self->chain_length == MAX_CHAIN_LENGTH || self->n_followed_stalls == MAX_FOLLOWED_STALLS)
    return CAPTURE_NO_THREAD;

  const CaptureThreadRef *ref =
      step->kind == CAPTURE_SEGMENT_LOCK ? &step->stall->owner : &step->stall->waker;
  guint thread = ref->tid != 0
                     ? capture_trace_find_thread (self->trace, ref, step->thread,
                                                  segment->from_ns + (segment->to_ns - segment->from_ns) / 2)
                     : CAPTURE_NO_THREAD;

  for (guint i = 0; i < self->chain_length; i++)
    if (self->chain[i] == thread)
      return CAPTURE_NO_THREAD;

  return thread != step->thread ? thread : CAPTURE_NO_THREAD;
}

/* Appends @segment, divided by what the thread that it waited for was doing. */
static void
add_segment (Builder *self, CapturePathSegment segment, GArray *segments)
{
  guint blocker = find_blocker (self, &segment);

  if (blocker == CAPTURE_NO_THREAD)
    {
      append_segment (segments, &segment);
      return;
    }

  g_autoptr (GArray) work = g_array_new (false, false, sizeof (CapturePathSegment));
  self->n_followed_stalls++;
  self->chain[self->chain_length++] = segment.step.thread;
  add_part_segments (
      self, &(CapturePathPart){ segment.from_ns, segment.to_ns, CAPTURE_SEGMENT_ACTIVE, { blocker } }, work);
  self->chain_length--;

  for (guint i = 0; i < work->len; i++)
    {
      const CapturePathSegment *other = &g_array_index (work, CapturePathSegment, i);

      segment.from_ns = other->from_ns;
      segment.to_ns = other->to_ns;
      segment.source = other->source.thread != CAPTURE_NO_THREAD ? other->source : other->step;
      append_segment (segments, &segment);
    }
}

static CapturePathStep
make_flow_step (const CaptureFlowEnd *end)
{
  return (CapturePathStep){ CAPTURE_SEGMENT_QUEUEING, end->thread,
                            end->site != nullptr ? end->site->event : nullptr, end->span_start_ns };
}

static void
add_part_segments (Builder *self, const CapturePathPart *part, GArray *segments)
{
  CapturePathSegment segment = { part->from_ns,       part->to_ns,         no_step,
                                 part->owner.is_task, part->owner.task_id, no_step };

  if (part->kind == CAPTURE_SEGMENT_QUEUEING)
    {
      segment.step = make_flow_step (&part->flow.in);
      segment.source = make_flow_step (&part->flow.out);
    }
  if (part->kind == CAPTURE_SEGMENT_QUEUEING || part->kind == CAPTURE_SEGMENT_UNKNOWN)
    {
      g_array_append_val (segments, segment);
      return;
    }

  bool is_suspended = part->kind == CAPTURE_SEGMENT_SUSPENDED;
  CaptureSpanBounds bounds = capture_span_bounds_overlapping (part->from_ns + 1, part->to_ns - 1);
  bounds.duration.min_ns = MIN (self->min_zone_ns, part->to_ns - part->from_ns);

  g_autoptr (GArray) zones =
      capture_trace_list_path_zones (self->trace, part->owner, bounds, self->cancellable);
  g_autoptr (GArray) states =
      is_suspended ? g_array_new (false, false, sizeof (CapturePathSpan))
                   : capture_trace_list_path_states (self->trace, part->owner.thread, part->from_ns,
                                                     part->to_ns, self->cancellable);
  g_autoptr (GPtrArray) zone_stack = g_ptr_array_new ();
  g_autoptr (GPtrArray) state_stack = g_ptr_array_new ();
  Sweep zone_sweep = { zones, .stack = zone_stack };
  Sweep state_sweep = { states, .stack = state_stack };

  for (; segment.from_ns < part->to_ns; segment.from_ns = segment.to_ns)
    {
      segment.to_ns = part->to_ns;

      const CapturePathSpan *zone = advance_sweep (&zone_sweep, segment.from_ns, &segment.to_ns);
      const CapturePathSpan *state = advance_sweep (&state_sweep, segment.from_ns, &segment.to_ns);

      segment.step = is_suspended
                         ? (CapturePathStep){ CAPTURE_SEGMENT_SUSPENDED, part->owner.thread }
                         : capture_trace_classify_path_state (self->trace, part->owner.thread,
                                                              state != nullptr ? state->event : nullptr);
      segment.step.zone = zone != nullptr ? zone->event : nullptr;
      segment.step.zone_start_ns = zone != nullptr ? zone->start_ns : 0;
      add_segment (self, segment, segments);
    }
}

static bool
has_blocker (const GArray *causes)
{
  for (guint i = 0; causes != nullptr && i < causes->len; i++)
    {
      const CaptureCause *cause = &g_array_index (causes, CaptureCause, i);

      if (cause->owner_thread != CAPTURE_NO_THREAD ||
          (cause->kind == CAPTURE_CAUSE_WAIT && cause->stall.waker.tid != 0))
        return true;
    }

  return false;
}

GArray *
capture_trace_find_critical_path (CaptureTrace *self,
                                  const CaptureSpan *span,
                                  const GArray *causes,
                                  GCancellable *cancellable)
{
  g_autoptr (GArray) parts = capture_trace_list_path_parts (self, span, cancellable);
  Builder builder = { self, cancellable, (span->end_ns - span->start_ns) / MIN_ZONE_DIVISOR };

  if (parts == nullptr)
    return nullptr;

  bool is_followed =
      parts->len > 1 || g_array_index (parts, CapturePathPart, 0).kind == CAPTURE_SEGMENT_QUEUEING;
  if (!is_followed && !has_blocker (causes))
    return nullptr;

  g_autoptr (GArray) segments = g_array_new (false, false, sizeof (CapturePathSegment));
  for (guint i = 0; i < parts->len; i++)
    add_part_segments (&builder, &g_array_index (parts, CapturePathPart, i), segments);
  for (guint i = 0; i < segments->len; i++)
    is_followed |= g_array_index (segments, CapturePathSegment, i).source.thread != CAPTURE_NO_THREAD;

  return is_followed && !g_cancellable_is_cancelled (cancellable) ? g_steal_pointer (&segments) : nullptr;
}

/* Orders segments so that those with the same description are adjacent. */
static int
compare_descriptions (gconstpointer a, gconstpointer b)
{
  const CapturePathSegment *segments[] = { *(CapturePathSegment *const *) a,
                                           *(CapturePathSegment *const *) b };
  int64_t keys[2][5];

  for (guint i = 0; i < 2; i++)
    {
      const CapturePathStep *step = &segments[i]->step;
      const CapturePathStep *source = &segments[i]->source;

      keys[i][0] = step->kind;
      keys[i][1] = step->zone != nullptr ? (int64_t) step->zone->id : -1 - (int64_t) step->thread;
      keys[i][2] = source->zone != nullptr ? (int64_t) source->zone->id : -1 - (int64_t) source->thread;
      keys[i][3] = step->kind != CAPTURE_SEGMENT_QUEUEING ? source->thread : 0;
      keys[i][4] = source->kind;
    }

  for (guint i = 0; i < G_N_ELEMENTS (keys[0]); i++)
    if (keys[0][i] != keys[1][i])
      return CAPTURE_COMPARE (keys[0][i], keys[1][i]);

  return 0;
}

const CapturePathSegment *
capture_critical_path_find_main (const GArray *path, int64_t *time_ns)
{
  g_autoptr (GPtrArray) sorted = g_ptr_array_sized_new (path->len);
  const CapturePathSegment *best = nullptr;
  int64_t total_ns = 0;

  for (guint i = 0; i < path->len; i++)
    g_ptr_array_add (sorted, &g_array_index (path, CapturePathSegment, i));
  g_ptr_array_sort (sorted, compare_descriptions);

  *time_ns = 0;
  for (guint i = 0; i < sorted->len; i++)
    {
      const CapturePathSegment *segment = sorted->pdata[i];

      if (i > 0 && compare_descriptions (&sorted->pdata[i - 1], &sorted->pdata[i]) != 0)
        total_ns = 0;
      total_ns += segment->to_ns - segment->from_ns;
      if (total_ns > *time_ns)
        {
          *time_ns = total_ns;
          best = segment;
        }
    }

  return best;
}

static int
compare_row_keys (gconstpointer a, gconstpointer b)
{
  const CapturePathSegment *x = *(CapturePathSegment *const *) a;
  const CapturePathSegment *y = *(CapturePathSegment *const *) b;
  int order = compare_descriptions (a, b);

  if (order != 0)
    return order;
  if (x->task_id != y->task_id)
    return CAPTURE_COMPARE (x->task_id, y->task_id);

  return x->step.kind == CAPTURE_SEGMENT_SUSPENDED || x->step.kind == CAPTURE_SEGMENT_QUEUEING
             ? 0
             : CAPTURE_COMPARE (x->step.thread, y->step.thread);
}

/* Appends the rows of @segments, and empties that array. */
static void
append_rows (GArray *rows, GPtrArray *segments)
{
  g_ptr_array_sort (segments, compare_row_keys);
  for (guint i = 0; i < segments->len; i++)
    {
      const CapturePathSegment *segment = segments->pdata[i];

      if (i == 0 || compare_row_keys (&segments->pdata[i - 1], &segments->pdata[i]) != 0)
        g_array_append_vals (rows, &(CapturePathRow){ segment, segment->from_ns }, 1);

      CapturePathRow *row = &g_array_index (rows, CapturePathRow, rows->len - 1);
      row->time_ns += segment->to_ns - segment->from_ns;
      if (segment->to_ns - segment->from_ns > row->longest->to_ns - row->longest->from_ns)
        row->longest = segment;
    }

  g_ptr_array_set_size (segments, 0);
}

GArray *
capture_critical_path_group_segments (const GArray *path, bool splits_at_flows)
{
  GArray *rows = g_array_new (false, false, sizeof (CapturePathRow));
  g_autoptr (GPtrArray) segments = g_ptr_array_new ();

  for (guint i = 0; i < path->len; i++)
    {
      CapturePathSegment *segment = &g_array_index (path, CapturePathSegment, i);

      g_ptr_array_add (segments, segment);
      if (splits_at_flows && segment->step.kind == CAPTURE_SEGMENT_QUEUEING)
        append_rows (rows, segments);
    }

  append_rows (rows, segments);
  return rows;
}

CaptureSpan *
capture_trace_find_step_span (CaptureTrace *self,
                              const CapturePathSegment *segment,
                              const CapturePathStep *step,
                              GCancellable *cancellable)
{
  /* The zone of a flow's outgoing end may have ended before the path begins. */
  int64_t time_ns = step->kind == CAPTURE_SEGMENT_QUEUEING ? step->zone_start_ns : segment->to_ns;

  return step->zone != nullptr ? capture_trace_find_span_at (self, step->thread, step->zone,
                                                             step->zone_start_ns, time_ns, cancellable)
                               : nullptr;
}

const char *
capture_segment_kind_get_name (CaptureSegmentKind kind)
{
  static const char *const names[] = { "unknown", "active", "running", "preempted", "queueing",
                                       "lock",    "wait",   "io",      "sleep",     "suspended" };

  static_assert (G_N_ELEMENTS (names) == CAPTURE_N_SEGMENT_KINDS);
  return names[kind];
}
