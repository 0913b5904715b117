#include "capture-index-walk.h"

CaptureIndexWalk
capture_index_walk_start (CaptureStore *store,
                          CaptureStreamKind kind,
                          const GArray *nodes,
                          CaptureSpanBounds bounds,
                          GCancellable *cancellable)
{
  return (CaptureIndexWalk){
    bounds, true, .store = store, .kind = kind, .cancellable = cancellable, .level.nodes = nodes
  };
}

CaptureIndexWalk
capture_index_walk_fork (const CaptureIndexWalk *self)
{
  CaptureIndexWalk copy = *self;

  copy.content = (CaptureNodeContent){};
  copy.ancestors = self->depth > 0 ? g_array_copy (self->ancestors) : nullptr;
  if (self->depth > 0)
    g_atomic_rc_box_acquire (self->level.parent);
  for (guint i = 1; i < self->depth; i++)
    g_atomic_rc_box_acquire (g_array_index (self->ancestors, CaptureIndexWalkLevel, i).parent);

  return copy;
}

static void
push_level (CaptureIndexWalk *self, CaptureSummary *summary)
{
  if (self->ancestors == nullptr)
    self->ancestors = g_array_new (false, false, sizeof (CaptureIndexWalkLevel));

  g_array_append_val (self->ancestors, self->level);
  self->level = (CaptureIndexWalkLevel){ summary->index_nodes, 0, summary };
  self->depth++;
}

static void
pop_level (CaptureIndexWalk *self)
{
  capture_summary_unref (self->level.parent);
  self->level = g_array_index (self->ancestors, CaptureIndexWalkLevel, --self->depth);
  g_array_set_size (self->ancestors, self->depth);
}

void
capture_index_walk_clear (CaptureIndexWalk *self)
{
  capture_node_content_clear (&self->content);
  while (self->depth > 0)
    pop_level (self);
  g_clear_pointer (&self->ancestors, g_array_unref);
}

bool
capture_index_walk_next_node (CaptureIndexWalk *self)
{
  CaptureIndexWalkLevel *level = &self->level;

  if (self->content.summary != nullptr)
    push_level (self, g_steal_pointer (&self->content.summary));
  g_clear_pointer (&self->content.spans, capture_spans_unref);

  for (;; pop_level (self))
    {
      while (level->next_index < level->nodes->len)
        {
          self->node = &g_array_index (level->nodes, CaptureIndexNode, level->next_index++);
          if (capture_span_bounds_may_match (&self->bounds, &self->node->extent))
            return !g_cancellable_is_cancelled (self->cancellable);
        }

      if (self->depth == 0)
        return false;
    }
}

void
capture_index_walk_load (CaptureIndexWalk *self)
{
  self->content =
      capture_store_load (self->store, self->kind, self->node, self->caches_blocks || self->node->height > 0);
}

void
capture_index_walk_skip_children (CaptureIndexWalk *self)
{
  g_clear_pointer (&self->content.summary, capture_summary_unref);
}

bool
capture_index_walk_next_block (CaptureIndexWalk *self)
{
  while (capture_index_walk_next_node (self))
    {
      capture_index_walk_load (self);
      if (self->content.spans != nullptr)
        return true;
    }

  return false;
}
