#include "capture-call-paths.h"

/* Up to this many children, a linear search is faster than a hash lookup. */
#define MAX_LINEAR_CHILDREN 8

/* Limits first_paths, since the site ids of a corrupt block are arbitrary. */
#define MAX_FIRST_PATHS (1U << 20)

struct _CaptureCallPathNode
{
  uint32_t parent;
  uint32_t n_children;
  uint32_t last_child; /* 0 for none, as is the next field */
  uint32_t previous_sibling;
};

static uint32_t
add_call_path (CaptureCallPaths *self, uint32_t parent, uint32_t site_id)
{
  if (self->n_call_paths == self->n_allocated)
    {
      self->n_allocated = MAX (2 * self->n_allocated, 256);
      self->nodes = g_renew (CaptureCallPathNode, self->nodes, self->n_allocated);
      self->site_ids = g_renew (guint, self->site_ids, self->n_allocated);
    }

  self->nodes[self->n_call_paths] = (CaptureCallPathNode){ .parent = parent };
  self->site_ids[self->n_call_paths] = site_id;

  return self->n_call_paths++;
}

void
capture_call_paths_reset (CaptureCallPaths *self)
{
  self->n_call_paths = 0;
  capture_map_clear (&self->children);
  add_call_path (self, 0, 0);
}

/* Returns 0 if the entry of @site_id is unused or stale. Validating it saves clearing the array. */
static inline uint32_t
get_first_path (const CaptureCallPaths *self, uint32_t site_id)
{
  uint32_t call_path = site_id < self->n_first_paths ? self->first_paths[site_id] : 0;

  return call_path < self->n_call_paths && self->site_ids[call_path] == site_id ? call_path : 0;
}

/* Most sites have one caller. With 100,000 dynamic names, the map would be rebuilt for each block. */
static inline uint32_t
find_indexed_child (const CaptureCallPaths *self, uint32_t parent, uint32_t site_id)
{
  uint32_t first = get_first_path (self, site_id);

  if (site_id < MAX_FIRST_PATHS && (first == 0 || self->nodes[first].parent == parent))
    return first;

  return capture_map_find (&self->children, parent, site_id);
}

static void
index_child (CaptureCallPaths *self, uint32_t parent, uint32_t call_path)
{
  uint32_t site_id = self->site_ids[call_path];
  uint32_t first = get_first_path (self, site_id);

  if (first == call_path)
    return;
  if (first != 0 || site_id >= MAX_FIRST_PATHS)
    {
      capture_map_add (&self->children, parent, site_id, call_path);
      return;
    }

  if (site_id >= self->n_first_paths)
    {
      uint32_t n_paths = MIN (2 * site_id + 1, MAX_FIRST_PATHS);

      self->first_paths = g_renew (uint32_t, self->first_paths, n_paths);
      memset (self->first_paths + self->n_first_paths, 0,
              (n_paths - self->n_first_paths) * sizeof *self->first_paths);
      self->n_first_paths = n_paths;
    }
  self->first_paths[site_id] = call_path;
}

uint32_t
capture_call_paths_enter (CaptureCallPaths *self, uint32_t parent, uint32_t site_id)
{
  CaptureCallPathNode *node = &self->nodes[parent];
  uint32_t call_path = node->last_child;

  if (node->n_children > MAX_LINEAR_CHILDREN)
    call_path = find_indexed_child (self, parent, site_id);
  else
    while (call_path != 0 && self->site_ids[call_path] != site_id)
      call_path = self->nodes[call_path].previous_sibling;

  if (call_path != 0)
    return call_path;

  call_path = add_call_path (self, parent, site_id);
  node = &self->nodes[parent];
  self->nodes[call_path].previous_sibling = node->last_child;
  node->last_child = call_path;

  if (++node->n_children > MAX_LINEAR_CHILDREN + 1)
    index_child (self, parent, call_path);
  else if (node->n_children > MAX_LINEAR_CHILDREN)
    for (uint32_t child = call_path; child != 0; child = self->nodes[child].previous_sibling)
      index_child (self, parent, child);

  return call_path;
}

/* Sets each call path's level to the number of its ancestors with the same event. The traversal is iterative,
 * since the tree's depth could overflow the stack. */
static void
compute_recursion_levels (const CaptureCallPathNode *nodes, CaptureCallPath *call_paths, guint32 *n_open)
{
  for (uint32_t current = nodes->last_child; current != 0;)
    {
      call_paths[current].level = n_open[call_paths[current].event]++;
      if (nodes[current].last_child != 0)
        {
          current = nodes[current].last_child;
          continue;
        }

      for (; current != 0; current = nodes[current].parent)
        {
          n_open[call_paths[current].event]--;
          if (nodes[current].previous_sibling != 0)
            {
              current = nodes[current].previous_sibling;
              break;
            }
        }
    }
}

bool
capture_call_paths_finish (CaptureCallPaths *self, CaptureCatalog *catalog, CaptureSpans *spans)
{
  g_autofree const CaptureSite **sites = g_new (const CaptureSite *, self->n_call_paths);
  CaptureCallPath *call_paths = spans->call_paths =
      g_renew (CaptureCallPath, spans->call_paths, self->n_call_paths);
  guint n_events = 0;

  capture_catalog_get_sites (catalog, self->site_ids + 1, self->n_call_paths - 1, sites + 1);
  for (uint32_t i = 1; i < self->n_call_paths; i++)
    {
      uint32_t parent = self->nodes[i].parent;

      if (sites[i] == nullptr)
        return false;

      call_paths[i] = (CaptureCallPath){ .parent = parent,
                                         .event = sites[i]->event->id,
                                         .depth = parent != 0 ? call_paths[parent].depth + 1 : 0,
                                         .site = sites[i] };
      n_events = MAX (n_events, call_paths[i].event + 1);
    }

  if (self->n_open == nullptr)
    self->n_open = g_array_new (false, true, sizeof (guint32));
  g_array_set_size (self->n_open, MAX (self->n_open->len, n_events));
  compute_recursion_levels (self->nodes, call_paths, (guint32 *) (void *) self->n_open->data);
  spans->n_call_paths = self->n_call_paths;

  return true;
}

void
capture_call_paths_clear (CaptureCallPaths *self)
{
  g_free (self->nodes);
  g_free (self->site_ids);
  g_free (self->first_paths);
  capture_map_clear (&self->children);
  g_clear_pointer (&self->n_open, g_array_unref);
  *self = (CaptureCallPaths){ 0 };
}
