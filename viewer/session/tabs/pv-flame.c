#include "config.h"

#include "pv-flame.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"
#include "query/capture-samples.h"
#include "trace/capture-weight.h"

#include "session/core/pv-describe.h"
#include "session/core/pv-selection.h"
#include "session/core/pv-table-columns.h"

static guint
count_frames (const CaptureTree *tree)
{
  g_autoptr (GPtrArray) nodes = g_ptr_array_new ();
  guint n_lost_time_frames = 0;

  for (guint i = 0; i < tree->n_threads; i++)
    g_ptr_array_add (nodes, (gpointer) tree->threads[i]->root);
  for (guint i = 0; i < tree->n_tasks; i++)
    g_ptr_array_add (nodes, (gpointer) tree->tasks[i]->root);

  for (guint i = 0; i < nodes->len; i++)
    {
      const CaptureNode *node = nodes->pdata[i];

      n_lost_time_frames += capture_tree_get_lost_ns (tree, node) > 0;
      for (guint j = 0; j < node->n_children; j++)
        g_ptr_array_add (nodes, (gpointer) node->children[j]);
    }

  return nodes->len + n_lost_time_frames;
}

static guint
get_id (const PvFrame *frame)
{
  if (frame->is_lost_time)
    return G_MAXUINT;
  if (frame->is_task_root)
    return G_MAXUINT - 1;

  return frame->event != nullptr ? frame->event->id : frame->thread;
}

static int
compare_ids (const void *a, const void *b)
{
  return (get_id (a) > get_id (b)) - (get_id (a) < get_id (b));
}

/* The frame is as wide as the thread's zones. Including idle time would leave the graph of a mostly idle
 * program empty. */
static PvFrame
make_root_frame (const CaptureTree *tree, const CaptureThreadStats *thread)
{
  PvFrame frame = { thread->root, .thread = thread->thread != nullptr ? thread->thread->id : PV_ANY_THREAD };

  frame.width_ns = (double) capture_tree_get_lost_ns (tree, thread->root);
  for (guint i = 0; i < thread->root->n_children; i++)
    frame.width_ns += (double) capture_tree_get_weight (tree, thread->root->children[i]);

  return frame;
}

static bool
has_tasks (const CaptureTree *tree)
{
  for (guint i = 0; i < tree->n_tasks; i++)
    if (tree->tasks[i]->root->n_children > 0)
      return true;

  return false;
}

/* Returns the number of children. */
static guint
list_children (const CaptureTree *tree, PvFrame *parent, PvFrame *children)
{
  guint n = 0;

  for (guint i = 0; parent->node == nullptr && !parent->is_lost_time && i < tree->n_threads + tree->n_tasks;
       i++)
    {
      bool is_thread = i < tree->n_threads;

      children[n] = make_root_frame (tree, is_thread ? tree->threads[i] : tree->tasks[i - tree->n_threads]);
      children[n].is_task_root = !is_thread;
      parent->width_ns += children[n].width_ns;
      n += children[n].width_ns > 0;
    }

  for (guint i = 0; parent->node != nullptr && i < parent->node->n_children; i++)
    {
      const CaptureNode *node = parent->node->children[i];

      children[n] = (PvFrame){ node, node->event, parent->thread };
      children[n].is_estimate = tree->is_bottom_up && parent->event != nullptr
                                    ? parent->is_estimate
                                    : capture_node_is_estimate (node);
      children[n].width_ns = (double) capture_tree_get_weight (tree, node);
      n += children[n].width_ns > 0;
    }

  if (parent->node != nullptr && capture_tree_get_lost_ns (tree, parent->node) > 0)
    children[n++] = (PvFrame){ .thread = parent->thread,
                               .width_ns = (double) capture_tree_get_lost_ns (tree, parent->node),
                               .is_lost_time = true };

  return n;
}

PvFlame *
pv_flame_new (CaptureTree *tree, GCancellable *cancellable)
{
  PvFlame *self = g_atomic_rc_box_new0 (PvFlame);
  PvFrame *frames;

  capture_tree_expand (tree, cancellable);
  self->tree = capture_tree_ref (tree);
  self->frames = frames = g_new0 (PvFrame, count_frames (tree) + 1);
  self->n_frames = 1;

  frames->thread = PV_ANY_THREAD;
  if (tree->n_threads == 1 && tree->threads[0]->thread == nullptr && !has_tasks (tree))
    *frames = make_root_frame (tree, tree->threads[0]);
  frames->key = pv_hash_child_key (frames->node != nullptr, tree->is_bottom_up);

  for (PvFrame *parent = frames; parent < frames + self->n_frames; parent++)
    {
      PvFrame *children = frames + self->n_frames;
      double at_ns = parent->start_ns;

      parent->children = children;
      parent->n_children = list_children (tree, parent, children);
      qsort (children, parent->n_children, sizeof (PvFrame), compare_ids);
      self->n_frames += parent->n_children;
      self->n_levels = parent->depth + 1;

      for (PvFrame *child = children; child < children + parent->n_children; child++)
        {
          child->parent = parent;
          child->depth = parent->depth + 1;
          child->key = pv_hash_child_key (parent->key, get_id (child));
          child->start_ns = at_ns;

          /* If a block is missing, the children's time can exceed their parent's. */
          child->width_ns = CLAMP (parent->start_ns + parent->width_ns - at_ns, 0, child->width_ns);
          at_ns += child->width_ns;
        }
    }

  return self;
}

PvFlame *
pv_flame_ref (PvFlame *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_flame (gpointer data)
{
  PvFlame *self = data;

  g_free ((gpointer) self->frames);
  capture_tree_unref (self->tree);
}

void
pv_flame_unref (PvFlame *self)
{
  g_atomic_rc_box_release_full (self, clear_flame);
}

static int
compare_with_time (const void *time, const void *element)
{
  const PvFrame *frame = element;
  double at_ns = *(const double *) time;

  return at_ns < frame->start_ns ? -1 : at_ns >= frame->start_ns + frame->width_ns;
}

const PvFrame *
pv_flame_find_at (const PvFlame *self, guint depth, double at_ns)
{
  const PvFrame *frame = compare_with_time (&at_ns, self->frames) == 0 ? self->frames : nullptr;

  while (frame != nullptr && frame->depth < depth)
    frame = bsearch (&at_ns, frame->children, frame->n_children, sizeof (PvFrame), compare_with_time);

  return frame;
}

const PvFrame *
pv_flame_find_same (const PvFlame *self, const PvFrame *other_frame)
{
  g_autoptr (GPtrArray) path = g_ptr_array_new ();
  const PvFrame *frame = self->frames;

  for (const PvFrame *step = other_frame; step->parent != nullptr; step = step->parent)
    g_ptr_array_add (path, (gpointer) step);

  for (guint i = path->len; i-- > 0 && frame != nullptr;)
    frame = bsearch (path->pdata[i], frame->children, frame->n_children, sizeof (PvFrame), compare_ids);

  return frame != nullptr && frame->key == other_frame->key ? frame : nullptr;
}

char *
pv_flame_dup_frame_name (const PvFlame *self, const PvFrame *frame)
{
  if (frame->is_lost_time)
    return g_strdup (_ ("Lost time"));
  if (frame->event != nullptr)
    return capture_text_make_printable (frame->event->name);
  if (frame->thread != PV_ANY_THREAD)
    return pv_describe_thread (self->tree->stats, frame->thread);
  if (frame->is_task_root)
    return g_strdup (_ ("Tasks"));
  if (frame->node == nullptr && has_tasks (self->tree))
    return g_strdup (_ ("Threads and tasks"));

  return g_strdup (_ ("All threads"));
}

static char *
describe_weights (CaptureTrace *trace, const CaptureFigures *metrics, double share)
{
  g_autofree char *percent = pv_column_format (PV_COLUMN_SHARE, share);
  g_autofree char *total = capture_trace_format_weight (trace, (double) metrics->time_ns);
  g_autofree char *self = capture_trace_format_weight (trace, (double) metrics->self_ns);

  return g_strdup_printf (_ ("%s · %s · self %s"), percent, total, self);
}

char *
pv_flame_describe_frame (const PvFlame *self, const PvFrame *frame)
{
  CaptureTrace *trace = capture_stats_get_trace (self->tree->stats);
  double share = frame->width_ns / self->frames->width_ns;
  g_autofree char *width = capture_trace_format_weight (trace, frame->width_ns);
  const PvFrame *top = frame;

  if (frame->event == nullptr && self->tree->has_samples)
    return g_strdup_printf (_ ("%s in zones and sampled functions"), width);
  if (frame->event == nullptr)
    return capture_trace_has_counts (trace) && !frame->is_lost_time
               ? g_strdup_printf (_ ("%s in zones"), width)
               : g_steal_pointer (&width);

  g_autofree char *calls = frame->is_estimate ? pv_describe_estimate (&frame->node->figures, share)
                           : capture_trace_has_counts (trace)
                               ? pv_describe_calls (&frame->node->figures, share)
                               : describe_weights (trace, &frame->node->figures, share);
  while (self->tree->is_bottom_up && top->parent->event != nullptr)
    top = top->parent;
  if (top == frame && frame->is_estimate && *frame->event->group != '\0')
    {
      g_autofree char *module = capture_text_make_printable (frame->event->group);

      return g_strconcat (module, "\n", calls, nullptr);
    }
  if (top == frame)
    return g_steal_pointer (&calls);

  g_autofree char *callee = pv_flame_dup_frame_name (self, top);
  return g_strdup_printf (_ ("“%s”, when called from here:\n%s"), callee, calls);
}
