/* Implements capture-stream-statistics.h. */
#include "capture-stream-statistics.h"

#include "capture-zone-digest-private.h"

enum
{
  NODE_HAS_SPANS = 1 << 0,
  NODE_HAS_VALUES = 1 << 1,
};

void
capture_stream_statistics_init (CaptureStreamStatistics *self)
{
  *self = (CaptureStreamStatistics){ .open_events = g_array_new (false, false, sizeof (guint)) };
  capture_aggregate_init (&self->aggregate);
}

void
capture_stream_statistics_clear (CaptureStreamStatistics *self)
{
  capture_aggregate_clear (&self->aggregate);
  g_clear_pointer (&self->open_events, g_array_unref);
}

static void
put_node (CaptureBuffer *out, CaptureAggregateNode *node, CaptureBuffer *durations, CaptureBuffer *histogram)
{
  const CaptureValues *values = node->values;
  bool has_spans = node->first_ns != INT64_MAX;

  durations->size = histogram->size = 0;
  capture_put_durations (durations, histogram, &node->durations);

  capture_put_uint (out, node->parent);
  capture_put_uint (out, node->event);
  capture_put_uint (out, node->n_levels);
  capture_put_uint (out, (has_spans ? NODE_HAS_SPANS : 0) | (values != nullptr ? NODE_HAS_VALUES : 0));
  capture_put_uint (out, has_spans ? (uint64_t) node->first_ns : 0);
  capture_put_bytes (out, durations->data, durations->size);
  capture_put_bytes (out, histogram->data, histogram->size);
  capture_put_uint (out, node->extra_ns);
  capture_put_uint (out, node->n_unfinished);
  capture_put_uint (out, node->flops);
  capture_put_uint (out, node->bytes);
  capture_put_uint (out, node->suspended_ns);
  capture_put_uint (out, (uint64_t) node->lost_ns);
  if (values == nullptr)
    return;

  capture_put_uint (out, values->count);
  capture_put_double (out, values->min);
  capture_put_double (out, values->max);
  capture_put_double (out, values->area);
  capture_put_double (out, values->last);
  capture_put_uint (out, (uint64_t) values->last_ns);
}

void
capture_stream_statistics_encode (CaptureStreamStatistics *self, CaptureStreamId id, CaptureBuffer *out)
{
  const CaptureStreamClass *stream_class = capture_stream_get_class (id.kind);
  CaptureStoredStatistics stored = { stream_class->block_kind, id.owner };
  g_auto (CaptureBuffer) tree = {};
  g_auto (CaptureBuffer) fields = {};
  g_auto (CaptureBuffer) durations = {};
  g_auto (CaptureBuffer) histogram = {};

  capture_put_uint (&tree, (uint64_t) self->lifetime_ns);
  capture_put_uint (&tree, (uint64_t) self->aggregate.nodes[0].lost_ns);
  capture_put_uint (&tree, self->open_events->len);
  for (guint i = 0; i < self->open_events->len; i++)
    capture_put_uint (&tree, g_array_index (self->open_events, guint, i));

  for (uint32_t i = 1; i < self->aggregate.n_nodes; i++)
    {
      CaptureAggregateNode *node = &self->aggregate.nodes[i];

      fields.size = 0;
      put_node (&fields, node, &durations, &histogram);
      capture_put_bytes (&tree, fields.data, fields.size);
      stored.n_spans += stream_class->is_counted ? node->durations.count : 0;
      stored.n_unfinished += node->n_unfinished;
    }

  capture_catalog_encode_statistics (out, &stored, capture_buffer_read (&tree));
}

static int64_t
get_sum_ns (CaptureCursor *in)
{
  uint64_t sum_ns = capture_get_uint (in);

  return (int64_t) MIN (sum_ns, INT64_MAX);
}

/* @nodes maps the numbers of the stored nodes so far to indexes in @aggregate. */
static bool
load_node (CaptureAggregate *aggregate, CaptureCursor in, GArray *nodes, guint n_events)
{
  uint32_t parent = capture_get_at_most (&in, nodes->len - 1);
  CaptureAggregateNode node = { .event = capture_get_at_most (&in, G_MAXUINT) };
  CaptureValues values = {};

  node.n_levels = capture_get_at_most (&in, G_MAXUINT);
  uint64_t flags = capture_get_uint (&in);
  int64_t first_ns = capture_get_time (&in);
  CaptureCursor durations = capture_get_bytes (&in);
  CaptureCursor histogram = capture_get_bytes (&in);

  node.first_ns = flags & NODE_HAS_SPANS ? first_ns : INT64_MAX;
  capture_get_durations (&durations, &histogram, &node.durations);
  node.extra_ns = capture_get_uint (&in);
  node.n_unfinished = capture_get_uint (&in);
  node.flops = capture_get_uint (&in);
  node.bytes = capture_get_uint (&in);
  node.suspended_ns = capture_get_uint (&in);
  node.lost_ns = get_sum_ns (&in);
  if (flags & NODE_HAS_VALUES)
    {
      values.count = capture_get_uint (&in);
      values.min = capture_get_double (&in);
      values.max = capture_get_double (&in);
      values.area = capture_get_double (&in);
      values.last = capture_get_double (&in);
      values.last_ns = capture_get_time (&in);
      node.values = &values;
    }

  bool is_valid = !in.bad && !durations.bad && !histogram.bad && node.event < n_events;
  if (is_valid)
    {
      uint32_t index = capture_aggregate_add_node (aggregate, g_array_index (nodes, uint32_t, parent), &node);

      g_array_append_val (nodes, index);
    }

  capture_durations_clear (&node.durations);
  return is_valid;
}

static bool
load_tree (CaptureStreamStatistics *self, CaptureCursor in, guint n_events)
{
  g_autoptr (GArray) nodes = g_array_set_size (g_array_new (false, true, sizeof (uint32_t)), 1);

  self->lifetime_ns = get_sum_ns (&in);
  self->aggregate.nodes[0].lost_ns = get_sum_ns (&in);
  for (uint32_t n_open = capture_get_at_most (&in, CAPTURE_MAX_DEPTH); n_open > 0; n_open--)
    {
      guint event = capture_get_at_most (&in, G_MAXUINT);

      if (in.bad || event >= n_events)
        return false;
      g_array_append_val (self->open_events, event);
    }

  while (capture_cursor_get_remaining (&in) > 0)
    if (!load_node (&self->aggregate, capture_get_bytes (&in), nodes, n_events))
      return false;

  return !in.bad;
}

void
capture_stream_statistics_load (CaptureStreamStatistics *self, CaptureCatalog *catalog, CaptureStreamId id)
{
  g_autoptr (GBytes) tree =
      capture_catalog_ref_statistics (catalog, capture_stream_get_class (id.kind)->block_kind, id.owner);

  if (tree != nullptr &&
      !load_tree (self, capture_cursor (g_bytes_get_data (tree, nullptr), g_bytes_get_size (tree)),
                  capture_catalog_get_totals (catalog).n_events))
    capture_catalog_add_warning (catalog, CAPTURE_DIAGNOSTIC_STATISTICS_CORRUPT);
}

bool
capture_aggregate_try_add_zone_block (CaptureAggregate *aggregate,
                                      CaptureCursor payload,
                                      CaptureCatalog *catalog)
{
  g_auto (CaptureZoneDigest) digest = {};

  /* No clusters are needed, and the coarsest detail gives the fewest. */
  if (!capture_zone_digest_compute (payload, catalog, INT64_C (1) << 40, &digest))
    return false;

  capture_zone_digest_add_to_aggregate (&digest, aggregate);
  return true;
}
