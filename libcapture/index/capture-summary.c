#include "capture-summary.h"

void
capture_put_index_nodes (CaptureBuffer *out, const CaptureIndexNode *index_nodes, guint n_index_nodes)
{
  capture_put_uint (out, n_index_nodes);
  for (guint i = 0; i < n_index_nodes; i++)
    {
      capture_put_extent (out, &index_nodes[i].extent);
      capture_put_uint (out, index_nodes[i].offset);
      capture_put_uint (out, index_nodes[i].size);
      capture_put_uint (out, index_nodes[i].height);
      capture_put_uint (out, index_nodes[i].n_blocks - 1);
    }
}

void
capture_get_index_nodes (CaptureCursor *in, GArray *index_nodes, uint32_t height)
{
  /* Each node takes at least one byte, which bounds the allocation. */
  for (uint32_t n = capture_get_at_most (in, capture_cursor_get_remaining (in)); n > 0 && !in->bad; n--)
    {
      CaptureIndexNode index_node = { .extent = capture_get_extent (in) };

      index_node.offset = capture_get_uint (in);
      index_node.size = capture_get_at_most (in, CAPTURE_MAX_BLOCK_SIZE);
      index_node.height = capture_get_at_most (in, height - 1);
      index_node.n_blocks = 1 + capture_get_at_most (in, UINT32_MAX - 1);
      if (index_node.offset > INT64_MAX / 2)
        capture_cursor_fail (in);
      g_array_append_val (index_nodes, index_node);
    }
}

void
capture_summary_encode (const CaptureIndexNode *index_nodes,
                        guint n_index_nodes,
                        CaptureIndexRange aggregate,
                        CaptureIndexRange cluster_table,
                        CaptureBuffer *block)
{
  capture_block_begin (block);
  capture_put_index_nodes (block, index_nodes, n_index_nodes);
  capture_put_uint (block, aggregate.offset);
  capture_put_uint (block, aggregate.size);
  capture_put_uint (block, cluster_table.offset);
  capture_put_uint (block, cluster_table.size);
  capture_block_end (block, CAPTURE_BLOCK_SUMMARY);
}

static CaptureIndexRange
get_range (CaptureCursor *in)
{
  CaptureIndexRange range = { .offset = capture_get_uint (in) };

  range.size = capture_get_at_most (in, CAPTURE_MAX_BLOCK_SIZE);
  return range;
}

CaptureSummary *
capture_summary_decode (CaptureCursor payload, uint32_t height)
{
  g_autoptr (CaptureSummary) self = g_atomic_rc_box_new0 (CaptureSummary);

  self->height = height;
  self->index_nodes = g_array_new (false, false, sizeof (CaptureIndexNode));
  capture_get_index_nodes (&payload, self->index_nodes, height);
  for (guint i = 0; i < self->index_nodes->len; i++)
    self->n_blocks += g_array_index (self->index_nodes, CaptureIndexNode, i).n_blocks;
  self->aggregate = get_range (&payload);
  self->cluster_table = get_range (&payload);

  return !payload.bad ? g_steal_pointer (&self) : nullptr;
}

static void
clear_summary (gpointer data)
{
  g_array_unref (((CaptureSummary *) data)->index_nodes);
}

void
capture_summary_unref (gpointer self)
{
  g_atomic_rc_box_release_full (self, clear_summary);
}
