/* Transforms the call trees of some statistics: merged across threads, focused on a subtree, or inverted
 * (bottom-up). A node represents several original nodes, and has the metrics and the histogram of all
 * their spans.
 *
 * A top-down tree is complete on creation. A bottom-up tree can have as many nodes as the sum of the
 * original's depths, so it starts with one level and is expanded on demand. Expansion changes only
 * `children` and `n_children`: one thread at a time may expand a tree while others read its metrics. */
#pragma once

#include "capture-trace.h"

/* When zeroed, leaves the trees unchanged, at no cost. */
typedef struct
{
  bool merge_threads;

  /* The root's children are the events, and a node's children are its callers, by descending self_ns. Every
   * node has the metrics of the event at the top of its branch, for the calls made through those callers. */
  bool bottom_up;

  /* Keeps only the outermost calls of these events, with their descendants. With @focus_is_path, keeps the
   * one call that they reach as a path from the root. */
  const CaptureEvent *const *focus;
  guint n_focus;
  bool focus_is_path;

  bool per_process; /* @merge_threads merges only those of the same process */

  /* Adds the sampled functions below the zones that were open, without the outer frames that all of a zone's
   * samples share, and sets n_samples. See capture_node_is_estimate(). A zone keeps its other metrics, so its
   * self_ns includes the time of those children. */
  bool with_samples;
} CaptureTreeShape;

typedef struct
{
  CaptureStats *stats;

  /* By thread id. If merged there is one, whose `thread` is nullptr and which has no open zones; if merged
   * per process, one such for each process, by its id. A root's time is that of the focused calls, or else
   * the total lifetime of its threads that have zones. */
  const CaptureThreadStats *const *threads;
  guint n_threads;

  /* The trees of the tasks, in the same form as merged threads: one for all processes or, if the shape is
   * per_process, one for each by its id. Their times are wall times. A root without tasks has no children. */
  const CaptureThreadStats *const *tasks;
  guint n_tasks;

  bool is_bottom_up;
  bool is_per_process;
  bool has_samples; /* the shape is with_samples, and the range has some */
} CaptureTree;

/* O(nodes). Returns nullptr if cancelled. */
CaptureTree *capture_tree_new (CaptureStats *stats, const CaptureTreeShape *shape, GCancellable *cancellable);
CaptureTree *capture_tree_ref (CaptureTree *self);
void capture_tree_unref (CaptureTree *self);

/* Whether @node has callers that are not yet among its children; _expand_node() adds them. */
bool capture_tree_can_expand_node (const CaptureTree *self, const CaptureNode *node);
void capture_tree_expand_node (CaptureTree *self, const CaptureNode *node);

/* Expands the heaviest branches first, until the tree is complete or a limit proportional to the original's
 * size is reached. */
void capture_tree_expand (CaptureTree *self, GCancellable *cancellable);

/* Returns the basis of a node's share: its time, or in a bottom-up tree its self time. */
int64_t capture_tree_get_weight (const CaptureTree *self, const CaptureNode *node);

/* Returns the lost time to show under @node. The root of a bottom-up tree has that of all its nodes. */
static inline int64_t
capture_tree_get_lost_ns (const CaptureTree *self, const CaptureNode *node)
{
  return !self->is_bottom_up || node->event == nullptr ? node->figures.lost_ns : 0;
}

/* Returns the next node of the hot path: the heaviest child, or null if more time was spent in @node itself.
 */
const CaptureNode *capture_tree_follow_hot_path (CaptureTree *self, const CaptureNode *node);

/* Returns null if there is no such child, or if @self is null. */
const CaptureNode *capture_node_find_child (const CaptureNode *self, const CaptureEvent *event);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureTree, capture_tree_unref)
