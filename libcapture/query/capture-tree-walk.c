#include "capture-tree-walk.h"

typedef struct
{
  const CaptureNode *node;
  guint next_child;
} Frame;

CaptureTreeWalk
capture_tree_walk_start (const CaptureNode *root, GHashTable *only)
{
  CaptureTreeWalk self = { .only = only, .path = g_array_new (false, false, sizeof (Frame)) };
  Frame frame = { root, 0 };

  g_array_append_val (self.path, frame);
  return self;
}

bool
capture_tree_walk_next (CaptureTreeWalk *self)
{
  Frame *last = &g_array_index (self->path, Frame, self->path->len - 1);

  while (last->next_child < last->node->n_children)
    {
      Frame frame = { last->node->children[last->next_child++], 0 };

      if (self->only != nullptr && !g_hash_table_contains (self->only, frame.node))
        continue;

      self->node = frame.node;
      self->depth = self->path->len;
      self->leaving = false;
      g_array_append_val (self->path, frame);
      return true;
    }

  if (self->path->len == 1)
    return false;

  self->node = last->node;
  self->depth = self->path->len - 1;
  self->leaving = true;
  g_array_set_size (self->path, self->depth);
  return true;
}

void
capture_tree_walk_clear (CaptureTreeWalk *self)
{
  g_clear_pointer (&self->path, g_array_unref);
}
