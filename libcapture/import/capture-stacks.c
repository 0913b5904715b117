#include "config.h"

#include "capture-stacks-private.h"

#include <glib/gi18n-lib.h>

#include "base/capture-bytes.h"
#include "base/capture-map.h"

typedef struct _Node Node;

struct _Node
{
  Node *parent;
  Node *first_child;
  Node *last_child;
  Node *next;
  double weight; /* of the samples that end here */
  guint frame;
  guint id;
  guint depth;
  bool has_weight; /* it, or a node below it, has some weight */
};

/* The child of a node that was looked up last. */
typedef struct
{
  guint frame;
  guint id; /* 0 if there is none */
} RecentChild;

struct _CaptureStacks
{
  GPtrArray *nodes;
  GArray *recent_children; /* by node id. Unlike the map, it keeps the nodes of a stack adjacent in memory */
  CaptureMap children;     /* from a parent's id and a frame to the child's id */
};

CaptureStacks *
capture_stacks_new (void)
{
  CaptureStacks *self = g_new0 (CaptureStacks, 1);

  self->nodes = g_ptr_array_new_with_free_func (g_free);
  self->recent_children = g_array_new (false, true, sizeof (RecentChild));

  return self;
}

void
capture_stacks_free (CaptureStacks *self)
{
  capture_map_clear (&self->children);
  g_array_unref (self->recent_children);
  g_ptr_array_unref (self->nodes);
  g_free (self);
}

guint
capture_stacks_add_root (CaptureStacks *self)
{
  Node root = { .id = self->nodes->len };

  if (root.id == CAPTURE_STACKS_MAX_NODES)
    return CAPTURE_STACKS_FULL;

  g_ptr_array_add (self->nodes, g_memdup2 (&root, sizeof root));
  g_array_set_size (self->recent_children, self->nodes->len);
  return root.id;
}

G_GNUC_NO_INLINE static guint
add_child (CaptureStacks *self, guint node, guint frame)
{
  Node *parent = g_ptr_array_index (self->nodes, node);
  Node key = { .parent = parent, .frame = frame, .id = self->nodes->len, .depth = parent->depth + 1 };

  if (key.id == CAPTURE_STACKS_MAX_NODES || key.depth > CAPTURE_STACKS_MAX_DEPTH)
    return CAPTURE_STACKS_FULL;

  Node *child = g_memdup2 (&key, sizeof key);
  *(parent->last_child != nullptr ? &parent->last_child->next : &parent->first_child) = child;
  parent->last_child = child;
  g_ptr_array_add (self->nodes, child);
  g_array_set_size (self->recent_children, self->nodes->len);
  capture_map_add (&self->children, node, frame, child->id);

  return child->id;
}

guint
capture_stacks_get_child (CaptureStacks *self, guint node, guint frame)
{
  RecentChild recent = g_array_index (self->recent_children, RecentChild, node);

  if (recent.id != 0 && recent.frame == frame)
    return recent.id;

  guint child = capture_map_find (&self->children, node, frame);
  if (child == 0)
    child = add_child (self, node, frame);
  g_array_index (self->recent_children, RecentChild, node) = (RecentChild){ frame, child };

  return child;
}

void
capture_stacks_add_weight (CaptureStacks *self, guint node, double weight)
{
  Node *at = g_ptr_array_index (self->nodes, node);

  at->weight += weight;
  for (; weight > 0 && at != nullptr && !at->has_weight; at = at->parent)
    at->has_weight = true;
}

const char *
capture_stacks_describe_limits (void)
{
  return _ ("The limits are 65,536 frames in a stack, and 4 million nodes in the call tree.");
}

int64_t
capture_stacks_choose_unit (double total)
{
  int64_t unit_ns = 1000000;

  while (unit_ns > 0 && !(total * (double) unit_ns < (double) CAPTURE_MAX_TIME_NS))
    unit_ns /= 1000;

  return unit_ns;
}

static const Node *
skip_weightless (const Node *node)
{
  while (node != nullptr && !node->has_weight)
    node = node->next;

  return node;
}

int64_t
capture_stacks_write (CaptureStacks *self,
                      guint root,
                      double unit_ns,
                      CaptureWriter *writer,
                      guint thread,
                      CaptureStacksSiteFunc get_site,
                      gpointer user_data)
{
  const Node *top = g_ptr_array_index (self->nodes, root);
  const Node *open = top;
  const Node *next = skip_weightless (top->first_child);
  int64_t time_ns = 0;

  while (next != nullptr || open != top)
    {
      if (next != nullptr)
        {
          capture_writer_begin_zone (writer, thread, get_site (next->frame, user_data), time_ns);
          open = next;
          next = skip_weightless (open->first_child);
          continue;
        }

      time_ns += llround (open->weight * unit_ns);
      capture_writer_end_zone (writer, thread, get_site (open->frame, user_data), time_ns);
      next = skip_weightless (open->next);
      open = open->parent;
    }

  return time_ns;
}
