/* Implements capture-locks.h, from the aggregate of each thread's state stream. */
#include "capture-locks.h"

#include "format/capture-observed-event.h"
#include "query/capture-observed-tree.h"

/* The waits for one lock from one stack, over all threads and zones. */
typedef struct
{
  uint64_t hash; /* of its events */
  int64_t time_ns;
} StackSum;

typedef struct
{
  CaptureLock lock;
  GHashTable *stacks; /* the set of StackSum entries */
  int64_t stack_ns;   /* the time of lock.stack */

  /* Of the current thread. */
  GArray *events;
  int64_t max_bound_ns; /* an upper bound on its longest wait */
  uint32_t leaf;        /* the stack that is to replace lock.stack, or 0 */
} Sum;

typedef struct
{
  const CaptureStats *stats;
  CaptureTrace *trace;
  GCancellable *cancellable;
  GHashTable *index; /* the set of Sum entries */
  GPtrArray *sums;
} Builder;

static guint
hash_lock (gconstpointer key)
{
  const CaptureLock *lock = key;

  return lock->address != 0 ? g_int64_hash (&lock->address)
                            : g_str_hash (lock->path != nullptr ? lock->path : "");
}

/* A file lock is shared by processes. */
static gboolean
is_same_lock (gconstpointer a, gconstpointer b)
{
  const CaptureLock *x = a;
  const CaptureLock *y = b;

  return x->address == y->address && g_strcmp0 (x->path, y->path) == 0 &&
         (x->process == y->process || (x->address == 0 && x->path != nullptr));
}

static void
clear_lock (gpointer data)
{
  CaptureLock *lock = data;

  g_array_unref (lock->waiters);
  g_array_unref (lock->owners);
  g_array_unref (lock->stack);
}

static void
free_sum (gpointer data)
{
  Sum *sum = data;

  g_hash_table_unref (sum->stacks);
  g_array_unref (sum->events);
  g_free (sum);
}

static Sum *
ensure_sum (Builder *self, const CaptureThread *thread, const CaptureStall *stall)
{
  CaptureLock lock = { thread->process, stall->lock_address, stall->lock_type, stall->lock_name,
                       stall->path };
  Sum *sum = g_hash_table_lookup (self->index, &lock);

  if (sum != nullptr)
    return sum;

  sum = g_new0 (Sum, 1);
  sum->lock = lock;
  sum->lock.waiters = g_array_new (false, false, sizeof (CaptureLockThread));
  sum->lock.owners = g_array_new (false, false, sizeof (CaptureLockThread));
  sum->lock.stack = g_array_new (false, false, sizeof (CaptureStackFrame));
  sum->stacks = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, nullptr);
  sum->events = g_array_new (false, false, sizeof (guint));
  g_hash_table_add (self->index, sum);
  g_ptr_array_add (self->sums, sum);

  return sum;
}

/* A new entry has no time, and no thread id. */
static CaptureLockThread *
ensure_thread (GArray *threads, const CaptureThreadRef *ref)
{
  for (guint i = threads->len; i-- > 0;)
    {
      CaptureLockThread *thread = &g_array_index (threads, CaptureLockThread, i);

      if (thread->ref.tid == ref->tid && thread->ref.pid == ref->pid)
        return thread;
    }

  g_array_append_vals (threads, &(CaptureLockThread){ *ref, CAPTURE_NO_THREAD }, 1);
  return &g_array_index (threads, CaptureLockThread, threads->len - 1);
}

static void
add_waits (Builder *self,
           Sum *sum,
           const CaptureThread *thread,
           const CaptureStall *stall,
           const CaptureAggregateNode *node)
{
  CaptureThreadRef ref = { self->stats->processes[thread->process]->pid, thread->tid, thread->name };
  CaptureLockThread *waiter = ensure_thread (sum->lock.waiters, &ref);
  int64_t time_ns = capture_aggregate_node_get_time (node);
  uint64_t count = node->durations.count + node->n_unfinished;

  sum->lock.total_ns = capture_add_saturated (sum->lock.total_ns, time_ns);
  sum->lock.count += count;
  sum->max_bound_ns = MAX (sum->max_bound_ns, node->n_unfinished > 0 ? time_ns : node->durations.max_ns);
  g_array_append_val (sum->events, node->event);

  waiter->thread = thread->id;
  waiter->time_ns = capture_add_saturated (waiter->time_ns, time_ns);
  waiter->count += count;
  if (stall->owner.pid == 0)
    return;

  CaptureLockThread *owner = ensure_thread (sum->lock.owners, &stall->owner);
  if (owner->time_ns == 0)
    owner->thread = capture_trace_find_thread (self->trace, &stall->owner, thread->id, node->first_ns);
  owner->time_ns = capture_add_saturated (owner->time_ns, time_ns);
  owner->count += count;
}

static void
add_stack (Sum *sum, uint32_t leaf, uint64_t hash, int64_t time_ns)
{
  StackSum *stack = g_hash_table_lookup (sum->stacks, &hash);

  if (stack == nullptr)
    g_hash_table_add (sum->stacks, stack = g_memdup2 (&(StackSum){ hash }, sizeof (StackSum)));

  stack->time_ns = capture_add_saturated (stack->time_ns, time_ns);
  if (stack->time_ns > sum->stack_ns)
    {
      sum->stack_ns = stack->time_ns;
      sum->leaf = leaf;
    }
}

/* Reads the stack and the longest wait from the thread of @tree, if they exceed those of the others. */
static void
finish_thread (Builder *self, Sum *sum, const CaptureObservedTree *tree, guint thread, CaptureInterval range)
{
  CaptureLock *lock = &sum->lock;

  if (sum->leaf != 0)
    capture_observed_tree_read_stack (tree, sum->leaf, g_array_set_size (lock->stack, 0));

  if (sum->max_bound_ns > lock->max_ns)
    {
      g_autoptr (GArray) waits =
          capture_trace_list_longest_stalls (self->trace, thread, sum->events, range, 1, self->cancellable);
      const CaptureInterval *wait = (const CaptureInterval *) (void *) waits->data;

      if (waits->len > 0 && wait->max_ns - wait->min_ns > lock->max_ns)
        {
          lock->max_ns = wait->max_ns - wait->min_ns;
          lock->longest_thread = thread;
          lock->longest_start_ns = wait->min_ns;
        }
    }

  g_array_set_size (sum->events, 0);
  sum->max_bound_ns = 0;
  sum->leaf = 0;
}

static void
add_thread (Builder *self, const CaptureThread *thread)
{
  CaptureInterval range = { self->stats->from_ns, self->stats->to_ns };
  g_auto (CaptureObservedTree) tree =
      capture_observed_tree_make (self->trace, (CaptureStreamId){ CAPTURE_STREAM_THREAD_STATES, thread->id },
                                  &range, 1, self->cancellable);
  g_autofree Sum **node_sums = g_new0 (Sum *, tree.aggregate.n_nodes);
  g_autofree uint64_t *hashes = g_new0 (uint64_t, tree.aggregate.n_nodes);
  g_autoptr (GPtrArray) awaited = g_ptr_array_new ();

  for (uint32_t i = 1; i < tree.aggregate.n_nodes; i++)
    {
      const CaptureAggregateNode *node = &tree.aggregate.nodes[i];
      CaptureEventKind kind = capture_observed_tree_get_event (&tree, i)->kind;
      const CaptureStall *stall = capture_catalog_get_stall (self->trace->catalog, node->event);
      int64_t time_ns = capture_aggregate_node_get_time (node);

      node_sums[i] = node_sums[node->parent];
      if (kind == CAPTURE_EVENT_STACK_FRAME || kind == CAPTURE_EVENT_SAMPLE)
        hashes[i] = (hashes[node->parent] ^ (node->event + 1)) * UINT64_C (0x9e3779b97f4a7c15) + 1;

      if (stall != nullptr && capture_cause_kind_is_lock (stall->kind) && time_ns > 0)
        {
          node_sums[i] = ensure_sum (self, thread, stall);
          if (node_sums[i]->events->len == 0)
            g_ptr_array_add (awaited, node_sums[i]);
          add_waits (self, node_sums[i], thread, stall, node);
        }
      else if (kind == CAPTURE_EVENT_SAMPLE && node_sums[i] != nullptr)
        {
          add_stack (node_sums[i], i, hashes[i], time_ns);
        }
    }

  for (guint i = 0; i < awaited->len; i++)
    finish_thread (self, awaited->pdata[i], &tree, thread->id, range);
}

static int
compare_threads (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const CaptureLockThread *) b)->time_ns, ((const CaptureLockThread *) a)->time_ns);
}

static int
compare_locks (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const CaptureLock *) b)->total_ns, ((const CaptureLock *) a)->total_ns);
}

GArray *
capture_stats_list_locks (const CaptureStats *stats, GCancellable *cancellable, GError **error)
{
  g_autoptr (GHashTable) index = g_hash_table_new (hash_lock, is_same_lock);
  g_autoptr (GPtrArray) sums = g_ptr_array_new_with_free_func (free_sum);
  g_autoptr (GArray) locks = g_array_new (false, false, sizeof (CaptureLock));
  Builder builder = { stats, capture_stats_get_trace (stats), cancellable, index, sums };

  for (guint i = 0; i < stats->n_threads && !g_cancellable_is_cancelled (cancellable); i++)
    if (stats->threads[i]->root->figures.blocked_ns > 0)
      add_thread (&builder, stats->threads[i]->thread);

  g_array_set_clear_func (locks, clear_lock);
  for (guint i = 0; i < sums->len; i++)
    {
      CaptureLock *lock = &((Sum *) sums->pdata[i])->lock;

      g_array_sort (lock->waiters, compare_threads);
      g_array_sort (lock->owners, compare_threads);
      g_array_append_vals (locks, lock, 1);
    }

  g_array_sort (locks, compare_locks);
  return g_cancellable_set_error_if_cancelled (cancellable, error) ? nullptr : g_steal_pointer (&locks);
}
