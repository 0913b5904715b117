/* Implements capture-causes.h. The aggregate of a thread's state stream has a node for each state and each
 * stall, whose times are those of the causes. */
#include "capture-causes-private.h"

#include "capture-critical-path-private.h"
#include "capture-task-analysis-private.h"
#include "format/capture-observed-event.h"

#include <math.h>

/* Each stack and each owner costs a few queries, so only the largest causes get them. */
constexpr guint N_DETAILED_CAUSES = 32;
constexpr guint N_DETAILED_OWNER_CAUSES = 3;
constexpr guint MAX_OWNER_INTERVALS = 32;
constexpr guint MAX_CHAIN_LENGTH = 16;

/* A cause while it is summed. */
typedef struct
{
  CaptureCause cause;
  GArray *events; /* the ids of its stalls, or of its state if it is runnable */
  uint32_t leaf;  /* the stack with the most time, and that time */
  int64_t leaf_ns;
  int64_t zone_ns;
  int64_t waker_ns;
} Sum;

/* A thread in a chain of lock waits. */
typedef struct _Request Request;
struct _Request
{
  CaptureTrace *trace;
  GCancellable *cancellable;
  guint thread;
  const CaptureInterval *intervals;
  guint n_intervals;
  const CaptureTypicalCauses *typical;
  guint n_detailed;

  const Request *waiter; /* the thread that waits for this one, or nullptr */
  uint64_t lock_address; /* on which it waits */
  guint chain_length;
  const CaptureEvent *own_event; /* of the span that is explained, or nullptr */
  int64_t unknown_ns;            /* that span's time outside the intervals */
};

static GArray *list_causes (const Request *request);

static guint
hash_cause (gconstpointer key)
{
  const CaptureCause *cause = key;

  return cause->kind + (guint) cause->stall.lock_address * 31 + (guint) cause->stall.owner.tid * 127 +
         (cause->stall.path != nullptr ? g_str_hash (cause->stall.path) : 0);
}

static bool
has_same_call (const CaptureCause *a, const CaptureCause *b)
{
  return a->kind == b->kind && a->stall.generation == b->stall.generation &&
         (a->kind != CAPTURE_CAUSE_UNKNOWN || a->state == b->state) &&
         g_strcmp0 (a->stall.syscall, b->stall.syscall) == 0;
}

static bool
has_same_object (const CaptureCause *a, const CaptureCause *b)
{
  return has_same_call (a, b) && a->stall.lock_address == b->stall.lock_address &&
         g_strcmp0 (a->stall.path, b->stall.path) == 0;
}

static gboolean
is_same_cause (gconstpointer a, gconstpointer b)
{
  const CaptureCause *x = a;
  const CaptureCause *y = b;

  return has_same_object (x, y) && x->stall.owner.pid == y->stall.owner.pid &&
         x->stall.owner.tid == y->stall.owner.tid;
}

static void
clear_cause (gpointer data)
{
  CaptureCause *cause = data;

  g_clear_pointer (&cause->stack, g_array_unref);
  g_clear_pointer (&cause->hot_stack, g_array_unref);
  g_clear_pointer (&cause->owner_causes, g_array_unref);
}

static void
free_sum (gpointer data)
{
  g_array_unref (((Sum *) data)->events);
  g_free (data);
}

/* @stall may be nullptr. */
static CaptureCause
classify_interval (CaptureThreadState state, const CaptureStall *stall)
{
  CaptureCause cause = { .state = state, .owner_thread = CAPTURE_NO_THREAD };
  bool is_collecting = stall != nullptr && stall->kind == CAPTURE_CAUSE_GC;

  if (state == CAPTURE_THREAD_RUNNABLE)
    cause.kind = CAPTURE_CAUSE_PREEMPTED;
  else if (state != CAPTURE_THREAD_UNKNOWN && stall != nullptr && stall->kind == CAPTURE_CAUSE_PAGE_FAULTS)
    cause.kind = CAPTURE_CAUSE_PAGE_FAULTS;
  else if (state == CAPTURE_THREAD_RUNNING && !is_collecting)
    cause.kind = CAPTURE_CAUSE_CPU;
  else if (is_collecting || (state == CAPTURE_THREAD_BLOCKED && stall != nullptr))
    cause = (CaptureCause){ .kind = stall->kind < CAPTURE_N_CAUSE_KINDS ? stall->kind : CAPTURE_CAUSE_UNKNOWN,
                            .state = state,
                            .stall = *stall,
                            .owner_thread = CAPTURE_NO_THREAD };

  return cause;
}

static Sum *
ensure_sum (GHashTable *index, GPtrArray *sums, CaptureCause cause)
{
  Sum *sum = g_hash_table_lookup (index, &cause);

  if (sum == nullptr)
    {
      sum = g_memdup2 (&(Sum){ cause, g_array_new (false, false, sizeof (guint)) }, sizeof (Sum));
      g_hash_table_add (index, sum);
      g_ptr_array_add (sums, sum);
    }

  return sum;
}

/* Returns the time of each node outside the zones and stalls directly below it. */
static int64_t *
compute_self_times (const CaptureObservedTree *tree)
{
  int64_t *self_ns = g_new0 (int64_t, tree->aggregate.n_nodes);

  for (uint32_t i = 1; i < tree->aggregate.n_nodes; i++)
    {
      const CaptureAggregateNode *node = &tree->aggregate.nodes[i];
      CaptureEventKind kind = capture_observed_tree_get_event (tree, i)->kind;

      self_ns[i] = capture_aggregate_node_get_time (node);
      if (kind == CAPTURE_EVENT_ZONE || kind == CAPTURE_EVENT_STALL)
        self_ns[node->parent] = MAX (self_ns[node->parent] - self_ns[i], 0);
    }

  return self_ns;
}

/* Moves the time of a stall's @node from its state's @parent to @sum. */
static void
add_stall (Sum *sum, Sum *parent, const CaptureAggregateNode *node, const CaptureStall *stall)
{
  int64_t time_ns = MIN (capture_aggregate_node_get_time (node), parent->cause.time_ns);
  uint64_t count = node->durations.count + node->n_unfinished;

  if (sum == parent)
    return;

  parent->cause.time_ns -= time_ns;
  if (parent->cause.state == CAPTURE_THREAD_BLOCKED)
    parent->cause.count -= MIN (count, parent->cause.count);

  sum->cause.time_ns += time_ns;
  sum->cause.count += sum->cause.kind == CAPTURE_CAUSE_PAGE_FAULTS ? node->flops : count;
  g_array_append_val (sum->events, node->event);
  if (time_ns > sum->waker_ns && stall->waker.tid != 0)
    {
      sum->waker_ns = time_ns;
      sum->cause.stall.waker = stall->waker;
    }
}

static int
compare_sums (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE ((*(Sum *const *) b)->cause.time_ns, (*(Sum *const *) a)->cause.time_ns);
}

/* Returns the Sum entries that have time, by descending time. They add up to @length_ns, the time of @tree,
 * plus @unknown_ns. */
static GPtrArray *
sum_causes (const CaptureObservedTree *tree, CaptureCatalog *catalog, int64_t length_ns, int64_t unknown_ns)
{
  g_autoptr (GHashTable) index = g_hash_table_new (hash_cause, is_same_cause);
  GPtrArray *sums = g_ptr_array_new_with_free_func (free_sum);
  g_autofree Sum **node_sums = g_new0 (Sum *, tree->aggregate.n_nodes);
  g_autofree int64_t *self_ns = compute_self_times (tree);
  Sum *unobserved = ensure_sum (index, sums, classify_interval (CAPTURE_THREAD_UNKNOWN, nullptr));

  unobserved->cause.time_ns = length_ns;
  for (uint32_t i = 1; i < tree->aggregate.n_nodes; i++)
    {
      const CaptureAggregateNode *node = &tree->aggregate.nodes[i];
      const CaptureEvent *event = capture_observed_tree_get_event (tree, i);
      const CaptureStall *stall = capture_catalog_get_stall (catalog, event->id);
      int64_t time_ns = capture_aggregate_node_get_time (node);
      Sum *parent = node_sums[node->parent];
      Sum *sum = parent;

      if (node->parent == 0)
        {
          sum = ensure_sum (index, sums, classify_interval (capture_event_get_thread_state (event), nullptr));
          time_ns = MIN (time_ns, unobserved->cause.time_ns);
          unobserved->cause.time_ns -= time_ns;
          sum->cause.time_ns += time_ns;
          sum->cause.count += node->durations.count + node->n_unfinished;
          if (sum->cause.kind == CAPTURE_CAUSE_PREEMPTED)
            g_array_append_val (sum->events, node->event);
        }
      else if (stall != nullptr && time_ns > 0)
        {
          sum = ensure_sum (index, sums, classify_interval (parent->cause.state, stall));
          add_stall (sum, parent, node, stall);
        }

      node_sums[i] = sum;
      if (event->kind == CAPTURE_EVENT_SAMPLE && time_ns > sum->leaf_ns)
        {
          sum->leaf = i;
          sum->leaf_ns = time_ns;
        }
      else if (event->kind != CAPTURE_EVENT_SAMPLE && event->kind != CAPTURE_EVENT_STACK_FRAME &&
               self_ns[i] > sum->zone_ns && sum->cause.kind != CAPTURE_CAUSE_CPU)
        {
          sum->cause.zone = event->kind == CAPTURE_EVENT_ZONE ? event : nullptr;
          sum->zone_ns = self_ns[i];
        }
    }

  unobserved->cause.time_ns += unknown_ns;
  g_ptr_array_sort (sums, compare_sums);
  while (sums->len > 0 && ((Sum *) sums->pdata[sums->len - 1])->cause.time_ns == 0)
    g_ptr_array_set_size (sums, (int) sums->len - 1);

  return sums;
}

/* Distributes the time of a typical span over @sums: first by the object waited for, and the rest by the
 * system call, since another span may use another socket or lock. */
static void
set_typical_times (GPtrArray *sums, const CaptureTypicalCauses *typical)
{
  g_autofree double *remaining_ns = g_new0 (double, typical->causes->len);
  guint n_sums = MIN (sums->len, N_DETAILED_CAUSES);
  double typical_ns[N_DETAILED_CAUSES] = {};

  for (guint pass = 0; pass < 2; pass++)
    for (guint i = 0; i < typical->causes->len; i++)
      {
        const CaptureCause *other = &g_array_index (typical->causes, CaptureCause, i);

        if (pass == 0)
          remaining_ns[i] = (double) other->time_ns / typical->n_spans;
        for (guint j = 0; j < n_sums && remaining_ns[i] > 0; j++)
          {
            const CaptureCause *cause = sums->pdata[j];

            if (pass == 0 ? has_same_object (cause, other) : has_same_call (cause, other))
              {
                typical_ns[j] += remaining_ns[i];
                remaining_ns[i] = 0;
              }
          }
      }

  for (guint i = 0; i < n_sums; i++)
    ((Sum *) sums->pdata[i])->cause.typical_ns = llround (typical_ns[i]);
}

static CaptureObservedTree
make_tree (const Request *request, CaptureStreamKind kind)
{
  return capture_observed_tree_make (request->trace, (CaptureStreamId){ kind, request->thread },
                                     request->intervals, request->n_intervals, request->cancellable);
}

static int64_t
sum_lengths (const CaptureInterval *intervals, guint n_intervals)
{
  int64_t length_ns = 0;

  for (guint i = 0; i < n_intervals; i++)
    length_ns = capture_add_saturated (length_ns, intervals[i].max_ns - intervals[i].min_ns);

  return length_ns;
}

/* Returns the zone in which more than half of the request's time was spent, or nullptr. */
static const CaptureEvent *
find_main_zone (const Request *request)
{
  g_auto (CaptureObservedTree) zones = make_tree (request, CAPTURE_STREAM_ZONES);
  int64_t min_ns = sum_lengths (request->intervals, request->n_intervals) / 2;
  uint32_t innermost = 0;

  for (uint32_t i = 1; i < zones.aggregate.n_nodes; i++)
    if (capture_aggregate_node_get_time (&zones.aggregate.nodes[i]) > min_ns)
      innermost = i;

  return innermost != 0 ? capture_observed_tree_get_event (&zones, innermost) : nullptr;
}

static void
add_samples (const Request *request, CaptureCause *cause)
{
  g_auto (CaptureObservedTree) samples = make_tree (request, CAPTURE_STREAM_SAMPLES);

  capture_cause_set_samples (cause, &samples, request->typical);
  if (cause->n_samples == 0 && cause->time_ns > sum_lengths (request->intervals, request->n_intervals) / 2)
    cause->zone = find_main_zone (request);
}

/* The owner of a lock is read once in a wait, and may have released it since. So a cycle counts only if each
 * of its threads waits for another lock, and all of them do so for most of the first wait. */
static bool
is_deadlock (const Request *request, const CaptureCause *cause, const Request *owner)
{
  for (const Request *link = request; link != owner; link = link->waiter)
    if ((link->lock_address == cause->stall.lock_address && link->lock_address != 0) ||
        cause->time_ns < sum_lengths (link->intervals, link->n_intervals) / 2)
      return false;

  return true;
}

static void
follow_owner (const Request *request, CaptureCause *cause, const GArray *waits)
{
  const CaptureInterval *longest = &cause->longest;

  cause->owner_thread = capture_trace_find_thread (request->trace, &cause->stall.owner, request->thread,
                                                   longest->min_ns + (longest->max_ns - longest->min_ns) / 2);
  if (cause->owner_thread == CAPTURE_NO_THREAD || request->chain_length >= MAX_CHAIN_LENGTH)
    return;

  /* The kernel has only the interpreter's name for a Python thread. */
  CaptureThread owner;
  if (cause->kind == CAPTURE_CAUSE_GIL &&
      capture_catalog_get_thread (request->trace->catalog, cause->owner_thread, &owner) &&
      *owner.name != '\0')
    cause->stall.owner.name = owner.name;

  for (const Request *link = request; link != nullptr; link = link->waiter)
    if (link->thread == cause->owner_thread)
      {
        cause->is_deadlock = is_deadlock (request, cause, link);
        return;
      }

  cause->owner_causes = list_causes (&(Request){ request->trace, request->cancellable, cause->owner_thread,
                                                 (const CaptureInterval *) (void *) waits->data, waits->len,
                                                 nullptr, N_DETAILED_OWNER_CAUSES, request,
                                                 cause->stall.lock_address, request->chain_length + 1 });
}

/* Returns the longest CaptureInterval entries of the stalls of @sum, and sets the longest of all. */
static GArray *
list_waits (const Request *request, Sum *sum)
{
  GArray *waits = g_array_new (false, false, sizeof (CaptureInterval));
  CaptureInterval *longest = &sum->cause.longest;

  for (guint i = 0; i < request->n_intervals; i++)
    {
      g_autoptr (GArray) part = capture_trace_list_longest_stalls (
          request->trace, request->thread, sum->events, request->intervals[i],
          MAX (MAX_OWNER_INTERVALS / request->n_intervals, 1), request->cancellable);
      const CaptureInterval *first = (const CaptureInterval *) (void *) part->data;

      if (part->len > 0 && sum_lengths (first, 1) > sum_lengths (longest, 1))
        *longest = *first;
      g_array_append_vals (waits, part->data, part->len);
    }

  return waits;
}

GArray *
capture_causes_new (void)
{
  GArray *causes = g_array_new (false, false, sizeof (CaptureCause));

  g_array_set_clear_func (causes, clear_cause);
  return causes;
}

static GArray *
list_causes (const Request *request)
{
  g_auto (CaptureObservedTree) states = make_tree (request, CAPTURE_STREAM_THREAD_STATES);
  g_autoptr (GPtrArray) sums =
      sum_causes (&states, request->trace->catalog, sum_lengths (request->intervals, request->n_intervals),
                  request->unknown_ns);
  GArray *causes = capture_causes_new ();

  if (request->typical != nullptr)
    set_typical_times (sums, request->typical);

  for (guint i = 0; i < sums->len; i++)
    {
      Sum *sum = sums->pdata[i];
      CaptureCause *cause = &sum->cause;
      bool is_detailed = i < request->n_detailed;

      cause->stack = g_array_new (false, false, sizeof (CaptureStackFrame));
      cause->hot_stack = g_array_new (false, false, sizeof (CaptureStackFrame));

      /* A trace may have samples but no states. */
      if (is_detailed &&
          (cause->kind == CAPTURE_CAUSE_CPU || (cause->state == CAPTURE_THREAD_UNKNOWN && sums->len == 1)))
        add_samples (request, cause);
      if (is_detailed && cause->stack->len == 0)
        capture_observed_tree_read_stack (&states, sum->leaf, cause->stack);

      /* Only an owner's largest cause is followed, so that a chain costs time linear in its length. */
      g_autoptr (GArray) waits = is_detailed ? list_waits (request, sum) : nullptr;
      if (is_detailed && waits->len > 0 && capture_cause_kind_is_lock (cause->kind) &&
          (request->waiter == nullptr || i == 0))
        follow_owner (request, cause, waits);

      if (cause->zone == request->own_event)
        cause->zone = nullptr;
      g_array_append_vals (causes, cause, 1);
    }

  return causes;
}

GArray *
capture_trace_list_causes (CaptureTrace *self,
                           guint thread,
                           int64_t from_ns,
                           int64_t to_ns,
                           GCancellable *cancellable,
                           GError **error)
{
  int64_t duration_ns = capture_trace_get_duration_ns (self);
  CaptureInterval range = { .min_ns = CLAMP (from_ns, 0, duration_ns) };

  range.max_ns = CLAMP (to_ns, range.min_ns, duration_ns);
  g_autoptr (GArray) causes =
      list_causes (&(Request){ self, cancellable, thread, &range, 1, nullptr, N_DETAILED_CAUSES });

  return g_cancellable_set_error_if_cancelled (cancellable, error) ? nullptr : g_steal_pointer (&causes);
}

GArray *
capture_trace_list_interval_causes (CaptureTrace *self,
                                    guint thread,
                                    const CaptureInterval *intervals,
                                    guint n_intervals,
                                    const CaptureTypicalCauses *typical,
                                    GCancellable *cancellable)
{
  return list_causes (
      &(Request){ self, cancellable, thread, intervals, n_intervals, typical, N_DETAILED_CAUSES });
}

static int
compare_causes (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const CaptureCause *) b)->time_ns, ((const CaptureCause *) a)->time_ns);
}

void
capture_causes_take_cause (GArray *causes, CaptureCause *cause)
{
  CaptureCause taken = *cause;
  guint index = 0;

  if (taken.time_ns <= 0)
    return;

  *cause = (CaptureCause){};
  if (taken.stack == nullptr)
    {
      taken.stack = g_array_new (false, false, sizeof (CaptureStackFrame));
      taken.hot_stack = g_array_ref (taken.stack);
    }

  while (index < causes->len && !is_same_cause (&g_array_index (causes, CaptureCause, index), &taken))
    index++;
  if (index == causes->len)
    g_array_append_vals (causes, &(CaptureCause){}, 1);

  /* The larger part keeps its stack and its other details. */
  CaptureCause *sum = &g_array_index (causes, CaptureCause, index);
  CaptureCause smaller = sum->time_ns < taken.time_ns ? *sum : taken;
  if (sum->time_ns < taken.time_ns)
    *sum = taken;

  sum->time_ns += smaller.time_ns;
  sum->count += smaller.count;
  sum->n_samples += smaller.n_samples;
  clear_cause (&smaller);
  g_array_sort (causes, compare_causes);
}

bool
capture_causes_are_observed (const GArray *causes)
{
  const CaptureCause *first =
      causes != nullptr && causes->len > 0 ? &g_array_index (causes, CaptureCause, 0) : nullptr;

  return first != nullptr &&
         (causes->len > 1 || first->state != CAPTURE_THREAD_UNKNOWN || first->n_samples > 0);
}

const CaptureCause *
capture_causes_find_main (const GArray *causes)
{
  const CaptureCause *best = nullptr;

  for (guint i = 0; i < causes->len; i++)
    {
      const CaptureCause *cause = &g_array_index (causes, CaptureCause, i);

      if (best == nullptr || cause->time_ns - cause->typical_ns > best->time_ns - best->typical_ns)
        best = cause;
    }

  /* A span that is no slower than a typical one is described by its largest cause. */
  return best != nullptr &&
                 best->time_ns - best->typical_ns < g_array_index (causes, CaptureCause, 0).time_ns / 20
             ? &g_array_index (causes, CaptureCause, 0)
             : best;
}

GArray *
capture_trace_list_span_causes (CaptureTrace *self,
                                const CaptureSpan *span,
                                const CaptureTypicalCauses *typical,
                                GCancellable *cancellable)
{
  CaptureInterval interval;

  if (capture_span_is_in_task (span))
    return capture_trace_list_task_causes (self, span, typical, cancellable);

  if (capture_trace_find_thread_interval (self, span, &interval, cancellable))
    return list_causes (
        &(Request){ self, cancellable, span->thread, &interval, 1, typical, N_DETAILED_CAUSES,
                    .own_event = span->site->event,
                    .unknown_ns = span->end_ns - span->start_ns - sum_lengths (&interval, 1) });

  GArray *causes = capture_trace_list_path_causes (self, span, typical, cancellable);
  if (causes != nullptr)
    return causes;

  CaptureCause cause = classify_interval (CAPTURE_THREAD_UNKNOWN, nullptr);
  cause.time_ns = span->end_ns - span->start_ns - span->paused_ns;
  cause.stack = g_array_new (false, false, sizeof (CaptureStackFrame));
  cause.hot_stack = g_array_ref (cause.stack);

  return g_array_append_vals (capture_causes_new (), &cause, 1);
}

CaptureTypicalCauses *
capture_typical_causes_new (void)
{
  CaptureTypicalCauses *self = g_new0 (CaptureTypicalCauses, 1);

  self->causes = g_array_new (false, false, sizeof (CaptureCause));
  capture_aggregate_init (&self->samples);
  return self;
}

void
capture_typical_causes_free (CaptureTypicalCauses *self)
{
  g_array_unref (self->causes);
  capture_aggregate_clear (&self->samples);
  g_free (self);
}

void
capture_typical_causes_add_intervals (CaptureTypicalCauses *self,
                                      CaptureTrace *trace,
                                      guint thread,
                                      const CaptureInterval *intervals,
                                      guint n_intervals,
                                      int64_t unknown_ns,
                                      GCancellable *cancellable)
{
  Request request = { trace, cancellable, thread, intervals, n_intervals };
  g_auto (CaptureObservedTree) states = make_tree (&request, CAPTURE_STREAM_THREAD_STATES);
  g_autoptr (GPtrArray) sums =
      sum_causes (&states, trace->catalog, sum_lengths (intervals, n_intervals), unknown_ns);
  g_auto (CaptureStreamView) samples =
      capture_index_get_view (trace->index, (CaptureStreamId){ CAPTURE_STREAM_SAMPLES, thread });

  for (guint i = 0; i < MIN (sums->len, N_DETAILED_CAUSES); i++)
    g_array_append_vals (self->causes, sums->pdata[i], 1);
  for (guint i = 0; i < n_intervals; i++)
    capture_range_query_aggregate (
        &(CaptureRangeQuery){ trace, cancellable, intervals[i].min_ns, intervals[i].max_ns }, &samples,
        samples.end_ns, &self->samples);
}

void
capture_typical_causes_add_span (CaptureTypicalCauses *self,
                                 CaptureTrace *trace,
                                 const CaptureSpan *span,
                                 GCancellable *cancellable)
{
  CaptureInterval interval;

  if (capture_span_is_in_task (span))
    {
      capture_typical_causes_add_task_span (self, trace, span, cancellable);
    }
  else if (capture_trace_find_thread_interval (trace, span, &interval, cancellable))
    {
      capture_typical_causes_add_intervals (self, trace, span->thread, &interval, 1,
                                            span->end_ns - span->start_ns - sum_lengths (&interval, 1),
                                            cancellable);
      self->n_spans++;
    }
  else
    {
      capture_typical_causes_add_path (self, trace, span, cancellable);
    }
}
