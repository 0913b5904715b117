/* Iterates over a call tree, depth first. It does not recurse, since a tree is as deep as its program's
 * stack was. */
#pragma once

#include "capture-trace.h"

typedef struct
{
  const CaptureNode *node;
  guint depth;  /* 1 for a child of the root */
  bool leaving; /* false before the node's children, true after them */

  GHashTable *only;
  GArray *path;
} CaptureTreeWalk;

/* The root is not visited. @only, if not null, is a set of nodes: any other is skipped with its descendants.
 */
CaptureTreeWalk capture_tree_walk_start (const CaptureNode *root, GHashTable *only);

/* Visits each node twice: on entering and on leaving. Returns false at the end. */
bool capture_tree_walk_next (CaptureTreeWalk *self);
void capture_tree_walk_clear (CaptureTreeWalk *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureTreeWalk, capture_tree_walk_clear)
