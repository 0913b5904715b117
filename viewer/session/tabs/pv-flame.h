/* A call tree laid out as a flame graph: each frame's width is its time, and it lies within its caller's
 * frame.
 *
 * Siblings are ordered by event id, so a live graph is stable. Immutable, reference-counted and
 * thread-safe. */
#pragma once

#include "query/capture-tree.h"

typedef struct _PvFrame PvFrame;
struct _PvFrame
{
  const CaptureNode *node;   /* nullptr in the root frame above unmerged threads */
  const CaptureEvent *event; /* nullptr there, and in a thread's frame */
  guint thread;              /* or PV_ANY_THREAD */
  guint depth;
  gsize key; /* stable across flame graphs of the same shape */
  double start_ns;
  double width_ns;
  const PvFrame *parent;
  const PvFrame *children; /* contiguous, from left to right */
  guint n_children;
  bool is_estimate;  /* its width and figures are those of a sampled function */
  bool is_lost_time; /* it has no node and no event */
  bool is_task_root;
};

typedef struct
{
  CaptureTree *tree;
  const PvFrame *frames; /* breadth-first; the first is the root */
  guint n_frames;
  guint n_levels;
} PvFlame;

/* O(nodes), and fully expands a bottom-up @tree, so call it on a worker. */
PvFlame *pv_flame_new (CaptureTree *tree, GCancellable *cancellable);
PvFlame *pv_flame_ref (PvFlame *self);
void pv_flame_unref (PvFlame *self);

/* These return nullptr if there is none. */
const PvFrame *pv_flame_find_at (const PvFlame *self, guint depth, double at_ns);
const PvFrame *pv_flame_find_same (const PvFlame *self, const PvFrame *other_frame);

/* Printable. */
char *pv_flame_dup_frame_name (const PvFlame *self, const PvFrame *frame);

/* A tooltip's lines below the name. */
char *pv_flame_describe_frame (const PvFlame *self, const PvFrame *frame);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PvFlame, pv_flame_unref)
