/* Joins one thread's samples to its call tree of zones. Both are merged into a list of rows, in which parents
 * come before children, so that each step is one pass over that list. */
#include "capture-samples-private.h"

#include "format/capture-event-name.h"
#include "format/capture-observed-event.h"

typedef struct
{
  const CaptureEvent *event;
  uint32_t parent;
  uint32_t zone;      /* the row of the zone that it is, or that it hangs under */
  uint32_t n_callees; /* its child frames, other than the one that marks truncated stacks */
  uint32_t last_callee;
  bool is_omitted;
  uint32_t node; /* its index in the result; for an omitted row, that of its zone */
  uint64_t n_self_samples;
  int64_t self_ns;    /* estimated */
  int64_t sampled_ns; /* of a zone: the sum of the self_ns of its frames */
  int64_t first_ns;
} Row;

typedef struct
{
  const CaptureStats *stats;
  Row *rows; /* the zones, at the indices of their nodes, and then the frames */
  uint32_t n_zones;
  uint32_t n_rows;
  CaptureMap children;
} Join;

static void
add_zones (Join *self, const CaptureStreamTree *zones)
{
  for (uint32_t i = 1; i < zones->n_nodes; i++)
    {
      const CaptureNode *node = &zones->nodes[i].public;

      self->rows[i] =
          (Row){ node->event, (uint32_t) ((const CaptureNodePrivate *) node->parent - zones->nodes), i };
      capture_map_add (&self->children, self->rows[i].parent, node->event->id, i);
    }

  self->n_rows = self->n_zones = zones->n_nodes;
}

static uint32_t
add_frame (Join *self, uint32_t parent, const CaptureEvent *event)
{
  uint32_t index = self->n_rows++;

  self->rows[index] = (Row){ event, parent, self->rows[parent].zone, .first_ns = INT64_MAX };
  capture_map_add (&self->children, parent, event->id, index);
  if (!g_str_equal (event->name, CAPTURE_TRUNCATED_FRAME_NAME))
    {
      self->rows[parent].n_callees++;
      self->rows[parent].last_callee = index;
    }

  return index;
}

/* The samples of a zone that is not in the tree, such as a detached one, go to the zone around it. */
static void
add_samples (Join *self, const CaptureSampleTree *samples)
{
  g_autofree uint32_t *targets = g_new0 (uint32_t, samples->n_nodes);

  for (uint32_t i = 1; i < samples->n_nodes; i++)
    {
      const CaptureNode *node = &samples->nodes[i];
      uint32_t parent = targets[node->parent - samples->nodes];
      uint32_t child = capture_map_find (&self->children, parent, node->event->id);

      if (child == 0 && capture_node_is_estimate (node))
        child = add_frame (self, parent, node->event);
      targets[i] = child != 0 ? child : parent;

      Row *row = &self->rows[targets[i]];
      row->first_ns = MIN (row->first_ns, node->figures.first_ns);
      if (node->event->kind == CAPTURE_EVENT_SAMPLE)
        {
          row->n_self_samples += node->figures.n_self_samples;
          row->self_ns = capture_add_saturated (row->self_ns, node->figures.self_ns);
        }
    }
}

/* Returns the identifier of the function that begins the zone, or nullptr if that is unknown. */
static char *
dup_zone_function (const Join *self, const CaptureEvent *zone)
{
  const CaptureSite *site = capture_stats_get_site (self->stats, zone);

  return site != nullptr && *site->function != '\0' ? capture_name_dup_identifier (site->function) : nullptr;
}

/* Returns the innermost of the frames that all samples of @zone share and that add nothing to it, or @zone.
 * Frames inside the function that begins the zone are kept, even if shared: they are what the zone calls. */
static uint32_t
find_last_shared_frame (const Join *self, uint32_t zone)
{
  g_autofree char *function = dup_zone_function (self, self->rows[zone].event);
  uint32_t own_frame = 0;
  uint32_t last = zone;

  for (uint32_t i = zone; self->rows[i].n_callees == 1 && (i == zone || self->rows[i].n_self_samples == 0);)
    {
      i = self->rows[i].last_callee;
      if (self->rows[i].n_self_samples == 0)
        last = i;

      g_autofree char *identifier =
          function != nullptr ? capture_name_dup_identifier (self->rows[i].event->name) : nullptr;
      if (function != nullptr && g_str_equal (identifier, function))
        own_frame = i;
    }

  return own_frame != 0 ? own_frame : last;
}

static void
omit_shared_frames (Join *self)
{
  for (uint32_t zone = 1; zone < self->n_zones; zone++)
    if (self->rows[zone].n_callees == 1)
      for (uint32_t i = find_last_shared_frame (self, zone); i != zone; i = self->rows[i].parent)
        {
          self->rows[i].is_omitted = true;
          self->rows[zone].n_self_samples += self->rows[i].n_self_samples;
        }
}

/* A short zone can be hit by samples that stand for more than its self time. */
static void
limit_estimates (Join *self, const CaptureStreamTree *zones)
{
  for (const Row *row = self->rows + self->n_zones; row < self->rows + self->n_rows; row++)
    self->rows[row->zone].sampled_ns = capture_add_saturated (self->rows[row->zone].sampled_ns, row->self_ns);

  for (Row *row = self->rows + self->n_zones; row < self->rows + self->n_rows; row++)
    {
      int64_t limit_ns = zones->nodes[row->zone].public.figures.self_ns;
      int64_t sampled_ns = self->rows[row->zone].sampled_ns;

      if (sampled_ns > limit_ns)
        row->self_ns = (int64_t) ((long double) row->self_ns * limit_ns / sampled_ns);
    }
}

static uint32_t
create_nodes (Join *self, const CaptureStreamTree *zones, CaptureNodePrivate *nodes)
{
  uint32_t n_nodes = 0;

  for (uint32_t i = 0; i < self->n_rows; i++)
    {
      Row *row = &self->rows[i];

      row->node = row->is_omitted ? row->zone : n_nodes++;
      if (row->is_omitted)
        {
          nodes[row->zone].n_omitted_frames++;
          continue;
        }

      CaptureNode *node = &nodes[row->node].public;
      if (i < self->n_zones)
        nodes[row->node] = zones->nodes[i];
      else
        *node = (CaptureNode){ row->event, .figures = { .time_ns = row->self_ns,
                                                        .self_ns = row->self_ns,
                                                        .first_ns = row->first_ns } };
      node->parent = i > 0 ? &nodes[self->rows[row->parent].node].public : nullptr;
      node->figures.n_samples = node->figures.n_self_samples = row->n_self_samples;
    }

  return n_nodes;
}

guint
capture_node_count_omitted_frames (const CaptureNode *zone)
{
  return ((const CaptureNodePrivate *) zone)->n_omitted_frames;
}

const CaptureNode *
capture_sample_tree_join (const CaptureSampleTree *samples,
                          const CaptureStreamTree *zones,
                          const CaptureStats *stats,
                          GPtrArray *memory)
{
  g_autofree Row *rows = g_new0 (Row, (gsize) zones->n_nodes + samples->n_nodes);
  Join self = { stats, rows };

  add_zones (&self, zones);
  add_samples (&self, samples);
  capture_map_clear (&self.children);
  omit_shared_frames (&self);
  limit_estimates (&self, zones);

  CaptureNodePrivate *nodes = g_new0 (CaptureNodePrivate, self.n_rows);
  uint32_t n_nodes = create_nodes (&self, zones, nodes);
  for (uint32_t i = n_nodes; i-- > 1;)
    {
      const CaptureNode *node = &nodes[i].public;
      CaptureFigures *parent = &((CaptureNode *) node->parent)->figures;

      parent->n_samples += node->figures.n_samples;
      if (capture_node_is_estimate (node->parent))
        parent->time_ns = capture_add_saturated (parent->time_ns, node->figures.time_ns);
    }

  g_ptr_array_add (memory, nodes);
  g_ptr_array_add (memory, capture_nodes_link_children (&nodes->public, n_nodes, sizeof *nodes));
  return &nodes->public;
}
