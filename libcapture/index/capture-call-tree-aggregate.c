#include "capture-call-tree-aggregate.h"

#include "format/capture-remap.h"

#include "format/capture-task-attributes.h"

/* The optional fields of a stored node. */
enum
{
  HAS_SPANS = 1 << 0,
  HAS_WORK = 1 << 1,
  HAS_VALUES = 1 << 2,
  HAS_SUSPENSIONS = 1 << 3,
  N_FIELD_BITS = 4,
};

void
capture_values_merge (CaptureValues *self, const CaptureValues *other)
{
  if (other->count == 0)
    return;

  if (self->count == 0 || other->last_ns >= self->last_ns)
    {
      self->last = other->last;
      self->last_ns = other->last_ns;
    }

  self->min = self->count == 0 ? other->min : MIN (self->min, other->min);
  self->max = self->count == 0 ? other->max : MAX (self->max, other->max);
  self->area += other->area;
  self->count += other->count;
}

static void
add_values (CaptureAggregateNode *self, const CaptureValues *values)
{
  if (self->values == nullptr)
    self->values = g_new0 (CaptureValues, 1);

  capture_values_merge (self->values, values);
}

void
capture_aggregate_node_add_value (CaptureAggregateNode *self,
                                  double value,
                                  int64_t start_ns,
                                  int64_t length_ns)
{
  add_values (self, &(CaptureValues){ 1, value, value, value * (double) length_ns, value, start_ns });
}

void
capture_aggregate_init (CaptureAggregate *self)
{
  *self = (CaptureAggregate){ .nodes = g_new0 (CaptureAggregateNode, 1), .n_nodes = 1 };
}

void
capture_aggregate_clear (CaptureAggregate *self)
{
  for (uint32_t i = 0; i < self->n_nodes; i++)
    {
      capture_durations_clear (&self->nodes[i].durations);
      g_free (self->nodes[i].values);
    }

  g_free (self->nodes);
  capture_map_clear (&self->children);
  *self = (CaptureAggregate){ 0 };
}

static uint32_t
get_child (CaptureAggregate *self, uint32_t parent, uint32_t event, uint32_t n_levels)
{
  uint32_t child = capture_map_find (&self->children, parent, event);

  if (child == 0)
    {
      child = self->n_nodes++;

      /* The array is full whenever its length is a power of two. */
      if ((child & (child - 1)) == 0)
        self->nodes = g_renew (CaptureAggregateNode, self->nodes, 2 * (gsize) child);

      self->nodes[child] = (CaptureAggregateNode){ .first_ns = INT64_MAX, .parent = parent, .event = event };
      capture_map_add (&self->children, parent, event, child);
    }

  self->nodes[child].n_levels = MAX (self->nodes[child].n_levels, n_levels);
  return child;
}

/* Like get_child(), but tries the node after @previous first. Loops repeat their call paths in order, so this
 * saves a cache miss in the map of a large tree. */
static inline uint32_t
get_child_after (CaptureAggregate *self,
                 uint32_t previous,
                 uint32_t parent,
                 uint32_t event,
                 uint32_t n_levels)
{
  const CaptureAggregateNode *next = &self->nodes[previous + 1];

  if (previous + 1 < self->n_nodes && next->event == event && next->parent == parent &&
      next->n_levels >= n_levels)
    return previous + 1;

  return get_child (self, parent, event, n_levels);
}

uint32_t *
capture_aggregate_map_call_paths (CaptureAggregate *self, const CaptureSpans *spans)
{
  uint32_t *nodes = g_new0 (uint32_t, spans->n_call_paths);

  for (uint32_t i = 1; i < spans->n_call_paths; i++)
    {
      const CaptureCallPath *call_path = &spans->call_paths[i];

      nodes[i] = get_child_after (self, nodes[i - 1], nodes[call_path->parent], call_path->event,
                                  call_path->level + 1);
    }

  return nodes;
}

G_GNUC_NO_INLINE static void
add_span (const CaptureAggregate *self,
          CaptureAggregateNode *node,
          const CaptureSpans *spans,
          const CaptureDecodedSpan *span)
{
  const CaptureSpanMetrics *span_metrics =
      capture_spans_get_metrics (spans, (uint32_t) (span - spans->spans));
  int64_t duration_ns = span->end_ns - span->start_ns - span_metrics->paused_ns;

  if (span->flags & CAPTURE_SPAN_PLACEHOLDER)
    return;

  node->first_ns = MIN (node->first_ns, span->start_ns);
  node->flops += span_metrics->flops;
  node->bytes += span_metrics->bytes;
  if (span->flags & CAPTURE_SPAN_PAUSED)
    node->suspended_ns += (uint64_t) capture_spans_get_suspended_before (
        spans, (uint32_t) (span - spans->spans), span->end_ns, span->end_ns);
  if (span_metrics->has_value)
    capture_aggregate_node_add_value (node, span_metrics->value, span->start_ns, duration_ns);

  if (span->flags & CAPTURE_SPAN_END_LOST)
    node->extra_ns += (uint64_t) duration_ns;
  else if (self->has_only_totals)
    capture_durations_add_to_totals (&node->durations, duration_ns);
  else if (!capture_durations_try_add (&node->durations, duration_ns))
    capture_durations_add (&node->durations, duration_ns);
}

/* The fast path of add_span(). Returns false, with no effect, where it does not apply. */
static inline bool
try_add_span (CaptureAggregateNode *node, const CaptureDecodedSpan *span, const CaptureSpanMetrics *metrics)
{
  int64_t duration_ns = span->end_ns - span->start_ns;
  CaptureValues *values = node->values;

  if ((span->flags & ~CAPTURE_SPAN_DETACHED) != 0 || span->start_ns < node->first_ns ||
      (metrics->has_value && (values == nullptr || values->count == 0 || span->start_ns < values->last_ns)) ||
      !capture_durations_try_add (&node->durations, duration_ns))
    return false;

  node->flops += metrics->flops;
  node->bytes += metrics->bytes;
  if (metrics->has_value)
    {
      double value = metrics->value;

      values->count++;
      values->min = MIN (values->min, value);
      values->max = MAX (values->max, value);
      values->area += value * (double) duration_ns;
      values->last = value;
      values->last_ns = span->start_ns;
    }

  return true;
}

void
capture_aggregate_add_finished_spans (CaptureAggregate *self,
                                      const CaptureSpans *spans,
                                      int64_t from_ns,
                                      int64_t to_ns)
{
  g_autofree uint32_t *node_ids = capture_aggregate_map_call_paths (self, spans);
  g_autofree CaptureAggregateNode **nodes = g_new (CaptureAggregateNode *, spans->n_call_paths);

  for (uint32_t i = 0; i < spans->n_call_paths; i++)
    nodes[i] = &self->nodes[node_ids[i]];

  if (!spans->is_plain)
    {
      for (const CaptureDecodedSpan *span = spans->spans; span < spans->spans + spans->n_finished; span++)
        if (span->end_ns > from_ns && span->end_ns <= to_ns)
          if (G_UNLIKELY (
                  !try_add_span (nodes[span->call_path], span,
                                 capture_spans_get_metrics (spans, (uint32_t) (span - spans->spans)))))
            add_span (self, nodes[span->call_path], spans, span);
      return;
    }

  for (const CaptureDecodedSpan *span = capture_spans_seek_end (spans, from_ns),
                                *end = capture_spans_seek_end (spans, to_ns);
       span < end; span++)
    {
      CaptureAggregateNode *node = nodes[span->call_path];

      if (G_UNLIKELY (span->start_ns < node->first_ns ||
                      !capture_durations_try_add (&node->durations, span->end_ns - span->start_ns)))
        add_span (self, node, spans, span);
    }
}

static uint64_t
get_time_ns (const CaptureAggregateNode *node)
{
  return (uint64_t) capture_aggregate_node_get_time (node);
}

/* Returns the first node with @event on the path from @index up to its ancestor @last, or 0. */
static uint32_t
find_ancestor (const CaptureAggregate *self, uint32_t index, uint32_t last, uint32_t event)
{
  while (index != last && self->nodes[index].event != event)
    index = self->nodes[index].parent;

  return self->nodes[index].event == event ? index : 0;
}

static void
merge_node (CaptureAggregateNode *self, const CaptureAggregateNode *other)
{
  capture_durations_merge (&self->durations, &other->durations);
  self->flops += other->flops;
  self->bytes += other->bytes;
  self->extra_ns += other->extra_ns;
  self->excess_ns += other->excess_ns;
  self->first_ns = MIN (self->first_ns, other->first_ns);
  self->n_unfinished += other->n_unfinished;
}

uint32_t
capture_aggregate_add_node (CaptureAggregate *self, uint32_t parent, const CaptureAggregateNode *node)
{
  uint32_t index = get_child (self, parent, node->event, node->n_levels);
  CaptureAggregateNode *child = &self->nodes[index];

  merge_node (child, node);
  child->suspended_ns += node->suspended_ns;
  child->lost_ns = capture_add_saturated (child->lost_ns, node->lost_ns);
  if (node->values != nullptr)
    add_values (child, node->values);

  return index;
}

void
capture_aggregate_add_aggregate (CaptureAggregate *self,
                                 const CaptureAggregate *other,
                                 const guint *events,
                                 int64_t shift_ns)
{
  g_autofree uint32_t *indexes = g_new0 (uint32_t, other->n_nodes);

  self->nodes[0].lost_ns = capture_add_saturated (self->nodes[0].lost_ns, other->nodes[0].lost_ns);
  for (uint32_t i = 1; i < other->n_nodes; i++)
    {
      CaptureAggregateNode node = other->nodes[i];
      CaptureValues values;

      node.event = events != nullptr ? events[node.event] : node.event;
      if (node.first_ns != INT64_MAX)
        node.first_ns = CLAMP (node.first_ns + shift_ns, 0, CAPTURE_MAX_TIME_NS);
      if (node.values != nullptr)
        {
          values = *node.values;
          values.last_ns = CLAMP (values.last_ns + shift_ns, 0, CAPTURE_MAX_TIME_NS);
          node.values = &values;
        }
      indexes[i] = capture_aggregate_add_node (self, indexes[node.parent], &node);
    }
}

/* Sets @is_used for the nodes that have spans, and their ancestors. Returns whether any of those has none. */
static bool
mark_used_nodes (const CaptureAggregate *self, bool *is_used)
{
  bool has_placeholders = false;

  for (uint32_t i = self->n_nodes - 1; i > 0; i--)
    {
      has_placeholders |= is_used[i] && self->nodes[i].first_ns == INT64_MAX;
      is_used[i] |= self->nodes[i].first_ns != INT64_MAX;
      is_used[self->nodes[i].parent] |= is_used[i];
    }

  return has_placeholders;
}

static void
fold_placeholders (CaptureAggregate *self)
{
  g_autofree bool *is_used = g_new0 (bool, self->n_nodes);
  g_autofree uint32_t *targets = nullptr;
  g_autofree uint32_t *timed_targets =
      nullptr; /* of the nearest node with spans, which its descendants cannot leave */
  CaptureAggregate folded;

  if (!mark_used_nodes (self, is_used))
    return;

  targets = g_new0 (uint32_t, self->n_nodes);
  timed_targets = g_new0 (uint32_t, self->n_nodes);
  capture_aggregate_init (&folded);
  folded.nodes[0].lost_ns = self->nodes[0].lost_ns;
  for (uint32_t i = 1; i < self->n_nodes; i++)
    {
      const CaptureAggregateNode *node = &self->nodes[i];

      if (!is_used[i])
        continue;

      if (node->first_ns == INT64_MAX)
        targets[i] = find_ancestor (&folded, targets[node->parent], timed_targets[node->parent], node->event);
      if (targets[i] == 0)
        {
          targets[i] = get_child (&folded, targets[node->parent], node->event, node->n_levels);
          folded.nodes[targets[i]].lost_ns += node->lost_ns;
        }
      timed_targets[i] = node->first_ns == INT64_MAX ? timed_targets[node->parent] : targets[i];
      merge_node (&folded.nodes[targets[i]], node);
    }

  capture_aggregate_clear (self);
  *self = folded;
}

void
capture_aggregate_resolve_placeholders (CaptureAggregate *self)
{
  g_autofree uint64_t *children_ns = nullptr;

  /* A zone within a zone of the same event adds no time to it. */
  for (uint32_t i = 1; i < self->n_nodes; i++)
    self->nodes[i].excess_ns = self->nodes[i].n_levels > 1 ? get_time_ns (&self->nodes[i]) : 0;

  fold_placeholders (self);

  children_ns = g_new0 (uint64_t, self->n_nodes);
  for (uint32_t i = self->n_nodes - 1; i > 0; i--)
    {
      CaptureAggregateNode *node = &self->nodes[i];
      uint64_t missing_ns = children_ns[i] - MIN (children_ns[i], get_time_ns (node));

      node->extra_ns += missing_ns;
      node->excess_ns += missing_ns;
      children_ns[node->parent] = MIN (children_ns[node->parent] + get_time_ns (node), INT64_MAX);
    }
}

static void
put_values (CaptureBuffer *out, const CaptureValues *values)
{
  capture_put_uint (out, values->count);
  capture_put_double (out, values->min);
  capture_put_double (out, values->max);
  capture_put_double (out, values->area);
  capture_put_double (out, values->last);
  capture_put_uint (out, (uint64_t) values->last_ns);
}

static void
get_values (CaptureCursor *in, int64_t shift_ns, CaptureAggregateNode *node)
{
  CaptureValues values = { .count = capture_get_uint (in) };

  values.min = capture_get_double (in);
  values.max = capture_get_double (in);
  values.area = capture_get_double (in);
  values.last = capture_get_double (in);
  values.last_ns = capture_get_time (in) + shift_ns;
  add_values (node, &values);
}

static void
put_nodes (CaptureBuffer *out, CaptureBuffer *histograms, CaptureAggregate *self)
{
  int64_t last_first_ns = 0;

  for (uint32_t i = 1; i < self->n_nodes; i++)
    {
      CaptureAggregateNode *node = &self->nodes[i];
      guint field_mask =
          (node->first_ns != INT64_MAX ? HAS_SPANS : 0) | ((node->flops | node->bytes) != 0 ? HAS_WORK : 0) |
          (node->values != nullptr ? HAS_VALUES : 0) | (node->suspended_ns != 0 ? HAS_SUSPENSIONS : 0);

      capture_put_uint (out, i - 1 - node->parent);
      capture_put_uint (out, node->event);
      capture_put_uint (out, (uint64_t) node->n_levels << N_FIELD_BITS | field_mask);

      if (field_mask & HAS_SPANS)
        {
          capture_put_int (out, node->first_ns - last_first_ns);
          capture_put_uint (out, node->extra_ns);
          if (self->has_only_totals)
            capture_put_duration_totals (out, &node->durations);
          else
            capture_put_durations (out, histograms, &node->durations);
          last_first_ns = node->first_ns;
        }
      if (field_mask & HAS_WORK)
        {
          capture_put_uint (out, node->flops);
          capture_put_uint (out, node->bytes);
        }
      if (node->values != nullptr)
        put_values (out, node->values);
      if (field_mask & HAS_SUSPENSIONS)
        capture_put_uint (out, node->suspended_ns);
    }
}

void
capture_aggregate_encode (CaptureAggregate *self, CaptureBuffer *block)
{
  g_auto (CaptureBuffer) nodes = { 0 };
  g_auto (CaptureBuffer) histograms = { 0 };

  put_nodes (&nodes, &histograms, self);
  capture_block_begin (block);
  capture_put_column (block, &nodes);
  capture_put_column (block, &histograms);
  capture_block_end (block, CAPTURE_BLOCK_AGGREGATE);
}

static bool
merge_nodes (CaptureAggregate *self,
             CaptureCursor in,
             CaptureCursor histograms,
             guint n_events,
             const CaptureRemap *remap)
{
  /* A stored node takes three bytes at least. */
  g_autofree uint32_t *nodes = g_new (uint32_t, capture_cursor_get_remaining (&in) / 3 + 1);
  int64_t shift_ns = remap != nullptr ? remap->shift_ns : 0;
  int64_t first_ns = shift_ns;

  nodes[0] = 0;
  for (uint32_t i = 1; capture_cursor_get_remaining (&in) > 0; i++)
    {
      uint32_t parent = i - 1 - capture_get_at_most (&in, i - 1);
      uint32_t event = capture_get_at_most (&in, G_MAXUINT);
      uint32_t field_mask = capture_get_at_most (&in, G_MAXUINT);

      if (remap != nullptr)
        event = capture_remap_get_event (remap, event);
      if (in.bad || event >= n_events)
        return false;

      nodes[i] = get_child_after (self, nodes[i - 1], nodes[parent], event, field_mask >> N_FIELD_BITS);
      CaptureAggregateNode *node = &self->nodes[nodes[i]];

      if (field_mask & HAS_SPANS)
        {
          first_ns = capture_get_time_from (&in, first_ns);
          node->first_ns = MIN (node->first_ns, first_ns);
          node->extra_ns += capture_get_uint (&in);
          if (self->has_only_totals)
            capture_get_duration_totals (&in, &node->durations);
          else
            capture_get_durations (&in, &histograms, &node->durations);
        }
      if (field_mask & HAS_WORK)
        {
          node->flops += capture_get_uint (&in);
          node->bytes += capture_get_uint (&in);
        }
      if (field_mask & HAS_VALUES)
        get_values (&in, shift_ns, node);
      if (field_mask & HAS_SUSPENSIONS)
        node->suspended_ns += capture_get_uint (&in);
    }

  return !in.bad && !histograms.bad;
}

bool
capture_aggregate_merge (CaptureAggregate *self,
                         CaptureCursor payload,
                         guint n_events,
                         const CaptureRemap *remap)
{
  g_auto (CaptureBuffer) nodes = { 0 };
  g_auto (CaptureBuffer) histograms = { 0 };

  capture_get_column (&payload, &nodes);
  capture_get_column (&payload, &histograms);

  return !payload.bad &&
         merge_nodes (self, capture_buffer_read (&nodes), capture_buffer_read (&histograms), n_events, remap);
}
