/* Every shape is built by one operation: partition a set of calls by event, and create a child for each
 * part. */
#include "capture-tree.h"

#include <stdlib.h>

#include "capture-samples-private.h"
#include "capture-thread-states.h"

/* The limits of capture_tree_expand(): calls partitioned per original node, a base amount that lets any small
 * tree expand completely, and branches created. */
#define EXPAND_STEPS_PER_CALL 3
#define EXPAND_BASE_STEPS 1000000
#define EXPAND_MAX_BRANCHES 200000

/* A node of the original, as part of a branch. */
typedef struct
{
  const CaptureNodePrivate *node;
  const CaptureNode *step; /* its event selects the branch: the node, or one of its callers */

  /* For bottom-up trees only. Calls are numbered depth first, so a subtree is an interval. */
  guint n_callers; /* above step */
  guint number;
  guint end_number;
} Call;

typedef struct
{
  CaptureNodePrivate node;
  bool owns_durations; /* a branch of one call borrows that call's */
  guint n_calls;
  Call *calls; /* those not yet partitioned into children, or nullptr */
} Branch;

typedef struct
{
  CaptureTree public;
  GPtrArray *memory;
  GPtrArray *branches;
  GArray *child_numbers; /* scratch, by event id: its index among the children being created, plus 1 */
  gint64 n_steps_left;
  gint64 n_branches_left;
} Tree;

static gpointer
allocate_array (Tree *self, gsize n, gsize size)
{
  gpointer memory = g_malloc0_n (MAX (n, 1), size);

  g_ptr_array_add (self->memory, memory);
  return memory;
}

static guint *
get_child_number (Tree *self, const CaptureEvent *event)
{
  if (event->id >= self->child_numbers->len)
    g_array_set_size (self->child_numbers, event->id + 1);

  return &g_array_index (self->child_numbers, guint, event->id);
}

static void
sum_calls (Branch *branch)
{
  CaptureFigures *sum = &branch->node.public.figures;
  guint counted_until = 0;

  if (branch->n_calls == 1)
    {
      *sum = branch->calls->node->public.figures;
      branch->node.durations = branch->calls->node->durations;
      return;
    }

  branch->owns_durations = true;
  sum->first_ns = INT64_MAX;
  for (const Call *call = branch->calls; call < branch->calls + branch->n_calls; call++)
    {
      const CaptureFigures *part = &call->node->public.figures;

      capture_durations_merge (&branch->node.durations, &call->node->durations);
      sum->self_ns = capture_add_saturated (sum->self_ns, part->self_ns);
      sum->lost_ns = capture_add_saturated (sum->lost_ns, part->lost_ns);
      sum->flops += part->flops;
      sum->bytes += part->bytes;
      sum->n_unfinished += part->n_unfinished;
      sum->n_self_samples += part->n_self_samples;
      sum->first_ns = MIN (sum->first_ns, part->first_ns);

      /* A call within one that has been counted is recursion, and adds no time. */
      if (call->number >= counted_until)
        {
          sum->time_ns = capture_add_saturated (sum->time_ns, part->time_ns);
          sum->n_samples += part->n_samples;
          capture_figures_add_states (sum, part);
          counted_until = call->end_number;
        }
    }

  capture_durations_compute_metrics (&branch->node.durations, sum);
}

/* Advances each call to its caller, and drops those that have none. */
static void
step_to_callers (Branch *branch)
{
  guint n_kept = 0;

  for (guint i = 0; i < branch->n_calls; i++)
    if (branch->calls[i].n_callers > 0)
      {
        Call *call = &branch->calls[n_kept++];

        *call = branch->calls[i];
        call->step = call->step->parent;
        call->n_callers--;
      }

  branch->n_calls = n_kept;
}

static void
step_to_callees (Branch *branch)
{
  g_autofree Call *parents = branch->calls;
  guint n_parents = branch->n_calls;
  guint n_callees = 0;

  for (guint i = 0; i < n_parents; i++)
    n_callees += parents[i].step->n_children;

  branch->calls = g_new (Call, n_callees);
  branch->n_calls = 0;
  for (guint i = 0; i < n_parents; i++)
    for (guint j = 0; j < parents[i].step->n_children; j++)
      {
        const CaptureNode *callee = parents[i].step->children[j];

        branch->calls[branch->n_calls++] = (Call){ (const CaptureNodePrivate *) callee, callee };
      }
}

static int
compare_weights (gconstpointer a, gconstpointer b, gpointer tree)
{
  const CaptureNode *x = *(const CaptureNode *const *) a;
  const CaptureNode *y = *(const CaptureNode *const *) b;
  int64_t x_ns = capture_tree_get_weight (tree, x);
  int64_t y_ns = capture_tree_get_weight (tree, y);

  if (x_ns != y_ns)
    return x_ns > y_ns ? -1 : 1;

  return (x->event->id > y->event->id) - (x->event->id < y->event->id);
}

/* Distributes the parent's calls to a new branch for each event, preserving their order. */
static Branch *
partition_calls (Tree *self, Branch *parent, guint *n_children)
{
  g_autofree Call *calls = g_steal_pointer (&parent->calls);
  g_autofree guint *sizes = g_new0 (guint, parent->n_calls);

  *n_children = 0;
  for (guint i = 0; i < parent->n_calls; i++)
    {
      guint *child_number = get_child_number (self, calls[i].step->event);

      if (*child_number == 0)
        *child_number = ++*n_children;
      sizes[*child_number - 1]++;
    }

  Branch *children = allocate_array (self, *n_children, sizeof (Branch));
  for (guint i = 0; i < parent->n_calls; i++)
    {
      guint index = *get_child_number (self, calls[i].step->event) - 1;
      Branch *child = &children[index];

      if (child->calls == nullptr)
        child->calls = g_new (Call, sizes[index]);
      child->node.public.event = calls[i].step->event;
      child->calls[child->n_calls++] = calls[i];
    }

  for (guint i = 0; i < *n_children; i++)
    *get_child_number (self, children[i].node.public.event) = 0;

  return children;
}

static void
expand_branch (Tree *self, Branch *parent)
{
  guint n_children;

  if (parent->calls == nullptr)
    return;

  Branch *children = partition_calls (self, parent, &n_children);
  const CaptureNode **sorted = allocate_array (self, n_children, sizeof (const CaptureNode *));
  for (guint i = 0; i < n_children; i++)
    {
      Branch *child = &children[i];

      sum_calls (child);
      (self->public.is_bottom_up ? step_to_callers : step_to_callees) (child);
      if (child->n_calls == 0)
        g_clear_pointer (&child->calls, g_free);

      child->node.public.parent = &parent->node.public;
      sorted[i] = &child->node.public;
      g_ptr_array_add (self->branches, child);
    }

  qsort_r (sorted, n_children, sizeof (const CaptureNode *), compare_weights, self);
  parent->node.public.children = sorted;
  parent->node.public.n_children = n_children;
}

static void
push_children (GPtrArray *pending, const CaptureNode *node)
{
  for (guint i = 0; i < node->n_children; i++)
    g_ptr_array_add (pending, (gpointer) node->children[i]);
}

/* Adds the calls of one thread at which the new tree starts. */
static void
find_start_nodes (const CaptureNode *root, const CaptureTreeShape *shape, GPtrArray *start_nodes)
{
  g_autoptr (GPtrArray) pending = g_ptr_array_new ();

  if (shape->n_focus > 0 && shape->focus_is_path)
    {
      for (guint i = 0; i < shape->n_focus && root != nullptr; i++)
        root = capture_node_find_child (root, shape->focus[i]);
      if (root != nullptr)
        g_ptr_array_add (start_nodes, (gpointer) root);
      return;
    }

  push_children (pending, root);
  while (pending->len > 0)
    {
      const CaptureNode *node = g_ptr_array_steal_index (pending, pending->len - 1);
      bool is_start = shape->n_focus == 0;

      for (guint i = 0; i < shape->n_focus; i++)
        is_start |= node->event == shape->focus[i];

      if (is_start)
        g_ptr_array_add (start_nodes, (gpointer) node);
      else
        push_children (pending, node);
    }
}

/* Appends @top and its descendants, depth first. Until a call is left, its end_number counts its visited
 * children. */
static void
list_subtree (const CaptureNode *top, GArray *calls)
{
  g_autoptr (GArray) path = g_array_new (false, false, sizeof (guint));

  for (const CaptureNode *next = top; next != nullptr || path->len > 0;)
    {
      if (next != nullptr)
        {
          Call call = { (const CaptureNodePrivate *) next, next, path->len, calls->len };

          g_array_append_val (path, call.number);
          g_array_append_val (calls, call);
        }

      Call *last = &g_array_index (calls, Call, g_array_index (path, guint, path->len - 1));
      next = last->end_number < last->step->n_children ? last->step->children[last->end_number++] : nullptr;
      if (next == nullptr)
        {
          last->end_number = calls->len;
          g_array_set_size (path, path->len - 1);
        }
    }
}

static const CaptureNode *
make_root (Tree *self, const CaptureThreadStats *const *threads, guint n, const CaptureTreeShape *shape)
{
  g_autoptr (GPtrArray) start_nodes = g_ptr_array_new ();
  GArray *calls = g_array_new (false, false, sizeof (Call));
  Branch *root = allocate_array (self, 1, sizeof (Branch));
  CaptureFigures *figures = &root->node.public.figures;

  for (guint i = 0; i < n; i++)
    {
      const CaptureNode *original = threads[i]->root;

      find_start_nodes (original, shape, start_nodes);
      if (shape->n_focus == 0 && original->n_children > 0)
        {
          figures->time_ns = capture_add_saturated (figures->time_ns, original->figures.time_ns);
          figures->self_ns = capture_add_saturated (figures->self_ns, original->figures.self_ns);
          figures->lost_ns = capture_add_saturated (figures->lost_ns, original->figures.lost_ns);
          capture_figures_add_states (figures, &original->figures);
          root->node.n_page_faults += ((const CaptureNodePrivate *) original)->n_page_faults;
          figures->n_samples += original->figures.n_samples;
          figures->n_self_samples += original->figures.n_self_samples;
        }
    }

  for (guint i = 0; i < start_nodes->len; i++)
    {
      Call top = { start_nodes->pdata[i], start_nodes->pdata[i] };

      if (shape->n_focus > 0)
        {
          figures->time_ns = capture_add_saturated (figures->time_ns, top.step->figures.time_ns);
          capture_figures_add_states (figures, &top.step->figures);
        }

      figures->n_samples += shape->n_focus > 0 ? top.step->figures.n_samples : 0;

      if (shape->bottom_up)
        list_subtree (top.step, calls);
      else
        g_array_append_val (calls, top);
    }

  /* The root's children divide the self time, so the root has all the lost time. */
  for (guint i = 0; shape->bottom_up && i < calls->len; i++)
    figures->lost_ns =
        capture_add_saturated (figures->lost_ns, g_array_index (calls, Call, i).step->figures.lost_ns);

  self->n_steps_left += (gint64) calls->len * EXPAND_STEPS_PER_CALL;
  root->n_calls = calls->len;
  root->calls = (Call *) (gpointer) g_array_free (calls, calls->len == 0);
  expand_branch (self, root);

  return &root->node.public;
}

/* Replaces the tree's threads, which are still those of its statistics, by copies that have their samples. */
static void
join_samples (Tree *self, const CaptureSamples *samples)
{
  const CaptureStats *stats = self->public.stats;
  const CaptureThreadStats **threads =
      allocate_array (self, stats->n_threads, sizeof (const CaptureThreadStats *));
  CaptureThreadStats *copies = allocate_array (self, stats->n_threads, sizeof (CaptureThreadStats));

  for (guint i = 0; i < stats->n_threads; i++)
    {
      copies[i] = *stats->threads[i];
      threads[i] = &copies[i];
      if (samples->roots[i]->n_children > 0)
        copies[i].root = capture_sample_tree_join (
            &((const CaptureSamplesPrivate *) samples)->trees[i],
            &g_array_index (((const CaptureStatsPrivate *) stats)->trees, CaptureStreamTree, i), stats,
            self->memory);
    }

  self->public.threads = threads;
  self->public.has_samples = true;
}

/* @originals are by thread id. */
static const CaptureNode *
make_process_root (Tree *self,
                   const CaptureThreadStats *const *originals,
                   guint process,
                   const CaptureTreeShape *shape)
{
  const CaptureProcessStats *part = &capture_stats_get_per_process (self->public.stats)[process];
  g_autofree const CaptureThreadStats **threads = g_new (const CaptureThreadStats *, part->n_threads);

  for (guint i = 0; i < part->n_threads; i++)
    threads[i] = originals[part->threads[i]->thread->id];

  return make_root (self, threads, part->n_threads, shape);
}

static void
add_tasks (Tree *self, const CaptureTreeShape *shape)
{
  const CaptureStats *stats = self->public.stats;
  guint n_tasks = shape->per_process ? stats->n_processes : 1;
  const CaptureThreadStats **tasks = allocate_array (self, n_tasks, sizeof (const CaptureThreadStats *));
  CaptureThreadStats *roots = allocate_array (self, n_tasks, sizeof (CaptureThreadStats));
  g_autofree CaptureThreadStats *originals = g_new0 (CaptureThreadStats, stats->n_processes + 1);
  g_autofree const CaptureThreadStats **sources = g_new (const CaptureThreadStats *, stats->n_processes + 1);

  for (guint i = 0; i < stats->n_processes; i++)
    {
      originals[i].root = stats->task_roots[i];
      sources[i] = &originals[i];
    }

  for (guint i = 0; i < n_tasks; i++)
    {
      roots[i].root = make_root (self, sources + i, shape->per_process ? 1 : stats->n_processes, shape);
      tasks[i] = &roots[i];
    }

  for (guint i = 0; !shape->bottom_up && i < self->branches->len; i++)
    expand_branch (self, self->branches->pdata[i]);

  self->public.tasks = tasks;
  self->public.n_tasks = n_tasks;
}

CaptureTree *
capture_tree_new (CaptureStats *stats, const CaptureTreeShape *shape, GCancellable *cancellable)
{
  Tree *self = g_atomic_rc_box_new0 (Tree);
  g_autoptr (CaptureTree) tree = &self->public;
  const CaptureThreadStats **threads;

  *tree = (CaptureTree){ capture_stats_ref (stats), stats->threads, stats->n_threads,
                         .is_bottom_up = shape->bottom_up };
  self->memory = g_ptr_array_new_with_free_func (g_free);
  self->branches = g_ptr_array_new ();
  self->child_numbers = g_array_new (false, true, sizeof (guint));
  self->n_steps_left = EXPAND_BASE_STEPS;
  self->n_branches_left = EXPAND_MAX_BRANCHES;

  const CaptureSamples *samples =
      shape->with_samples ? capture_stats_get_samples (stats, cancellable) : nullptr;
  if (shape->with_samples && samples == nullptr)
    return nullptr;
  if (samples != nullptr && samples->n_samples > 0)
    join_samples (self, samples);

  add_tasks (self, shape);
  if (!shape->merge_threads && !shape->bottom_up && shape->n_focus == 0)
    return g_steal_pointer (&tree);

  const CaptureThreadStats *const *originals = tree->threads;
  tree->is_per_process = shape->merge_threads && shape->per_process;
  tree->n_threads = tree->is_per_process ? stats->n_processes : shape->merge_threads ? 1 : stats->n_threads;
  tree->threads = threads = allocate_array (self, tree->n_threads, sizeof (const CaptureThreadStats *));
  for (guint i = 0; i < tree->n_threads && !g_cancellable_is_cancelled (cancellable); i++)
    {
      CaptureThreadStats *thread = allocate_array (self, 1, sizeof (CaptureThreadStats));

      if (!shape->merge_threads)
        *thread = *stats->threads[i];
      if (tree->is_per_process)
        thread->root = make_process_root (self, originals, i, shape);
      else
        thread->root = make_root (self, originals + i, shape->merge_threads ? stats->n_threads : 1, shape);
      threads[i] = thread;
    }

  for (guint i = 0; !shape->bottom_up && i < self->branches->len; i++)
    if (!g_cancellable_is_cancelled (cancellable))
      expand_branch (self, self->branches->pdata[i]);

  return g_cancellable_is_cancelled (cancellable) ? nullptr : g_steal_pointer (&tree);
}

CaptureTree *
capture_tree_ref (CaptureTree *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_tree (gpointer data)
{
  Tree *self = data;

  for (guint i = 0; i < self->branches->len; i++)
    {
      Branch *branch = self->branches->pdata[i];

      if (branch->owns_durations)
        capture_durations_clear (&branch->node.durations);
      g_free (branch->calls);
    }

  g_ptr_array_unref (self->branches);
  g_ptr_array_unref (self->memory);
  g_array_unref (self->child_numbers);
  capture_stats_unref (self->public.stats);
}

void
capture_tree_unref (CaptureTree *self)
{
  g_atomic_rc_box_release_full (self, clear_tree);
}

bool
capture_tree_can_expand_node (const CaptureTree *self, const CaptureNode *node)
{
  return self->is_bottom_up && ((const Branch *) node)->calls != nullptr;
}

void
capture_tree_expand_node (CaptureTree *self, const CaptureNode *node)
{
  if (self->is_bottom_up)
    expand_branch ((Tree *) self, (Branch *) node);
}

static int
compare_queued (gconstpointer a, gconstpointer b, gpointer tree)
{
  return compare_weights (&a, &b, tree);
}

void
capture_tree_expand (CaptureTree *self, GCancellable *cancellable)
{
  Tree *tree = (Tree *) self;
  g_autoptr (GSequence) queue = g_sequence_new (nullptr);
  guint n_seen = 0;

  while (self->is_bottom_up && tree->n_steps_left > 0 && tree->n_branches_left > 0 &&
         !g_cancellable_is_cancelled (cancellable))
    {
      for (; n_seen < tree->branches->len; n_seen++)
        if (capture_tree_can_expand_node (self, tree->branches->pdata[n_seen]))
          g_sequence_insert_sorted (queue, tree->branches->pdata[n_seen], compare_queued, self);

      if (g_sequence_is_empty (queue))
        return;

      Branch *heaviest = g_sequence_get (g_sequence_get_begin_iter (queue));
      g_sequence_remove (g_sequence_get_begin_iter (queue));
      expand_branch (tree, heaviest);
      tree->n_steps_left -= heaviest->n_calls;
      tree->n_branches_left -= heaviest->node.public.n_children;
    }
}

const CaptureNode *
capture_node_find_child (const CaptureNode *self, const CaptureEvent *event)
{
  for (guint i = 0; self != nullptr && i < self->n_children; i++)
    if (self->children[i]->event == event)
      return self->children[i];

  return nullptr;
}

int64_t
capture_tree_get_weight (const CaptureTree *self, const CaptureNode *node)
{
  return self->is_bottom_up && node->event != nullptr ? node->figures.self_ns : node->figures.time_ns;
}

const CaptureNode *
capture_tree_follow_hot_path (CaptureTree *self, const CaptureNode *node)
{
  Tree *tree = (Tree *) self;

  /* Each step up a deep recursion partitions nearly all of its calls again, so the same limit applies. */
  if (capture_tree_can_expand_node (self, node) && tree->n_steps_left > 0)
    {
      tree->n_steps_left -= ((const Branch *) node)->n_calls;
      capture_tree_expand_node (self, node);
    }

  if (node->n_children == 0)
    return nullptr;
  if (self->is_bottom_up || node->event == nullptr)
    return node->children[0];

  /* The self time of a zone includes its sampled functions. */
  int64_t self_ns = node->figures.self_ns;
  for (guint i = 0; i < node->n_children && !capture_node_is_estimate (node); i++)
    if (capture_node_is_estimate (node->children[i]))
      self_ns -= MIN (self_ns, node->children[i]->figures.time_ns);

  return node->children[0]->figures.time_ns >= self_ns ? node->children[0] : nullptr;
}
