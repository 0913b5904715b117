#include "capture-summarise-private.h"

#include "capture-cluster-builder-private.h"

/* Below this, a block is cheap enough to decode. */
#define MIN_DIGEST_SPANS 4096

typedef struct
{
  CaptureStore *store;
  CaptureStreamKind kind;
  const CaptureIndexNode *index_nodes;
  guint n_index_nodes;
  CaptureIndexNode *result;
} Group;

static CaptureIndexNode
join_nodes (const CaptureIndexNode *index_nodes, guint n_index_nodes)
{
  CaptureIndexNode parent = { .extent = { .first_ns = INT64_MAX, .from_ns = INT64_MAX } };

  for (const CaptureIndexNode *index_node = index_nodes; index_node < index_nodes + n_index_nodes;
       index_node++)
    {
      parent.extent.first_ns = MIN (parent.extent.first_ns, index_node->extent.first_ns);
      parent.extent.from_ns = MIN (parent.extent.from_ns, index_node->extent.from_ns);
      parent.extent.to_ns = MAX (parent.extent.to_ns, index_node->extent.to_ns);
      parent.extent.n_spans += index_node->extent.n_spans;
      parent.n_blocks += index_node->n_blocks;
      parent.height = MAX (parent.height, index_node->height + 1);
    }

  return parent;
}

/* Returns false, with no effect, unless the block is a tight loop's. */
static bool
add_block_digest (const Group *group,
                  const CaptureIndexNode *index_node,
                  CaptureAggregate *aggregate,
                  CaptureClusterBuilder *builder)
{
  g_auto (CaptureBuffer) block = { 0 };
  g_auto (CaptureZoneDigest) digest = { 0 };

  if (!capture_block_read (group->store->fd, index_node->offset, index_node->size,
                           capture_stream_get_class (group->kind)->block_kind, &block) ||
      !capture_zone_digest_compute (capture_block_get_payload (&block), group->store->catalog,
                                    capture_cluster_builder_get_detail_ns (builder), &digest))
    return false;

  capture_zone_digest_add_to_aggregate (&digest, aggregate);
  capture_cluster_builder_add_digest (builder, &digest);

  return true;
}

static void
summarise_blocks (const Group *group, CaptureAggregate *aggregate, CaptureBuffer *cluster_table)
{
  g_autoptr (CaptureClusterBuilder) builder = capture_cluster_builder_new (group->kind, group->result);
  bool may_digest = capture_stream_get_class (group->kind)->encoding == CAPTURE_ENCODING_ZONE_BLOCK &&
                    !aggregate->has_only_totals;

  for (const CaptureIndexNode *index_node = group->index_nodes;
       index_node < group->index_nodes + group->n_index_nodes; index_node++)
    {
      g_auto (CaptureNodeContent) content = {};
      bool is_attempted = may_digest && index_node->extent.n_spans >= MIN_DIGEST_SPANS;

      if (is_attempted && add_block_digest (group, index_node, aggregate, builder))
        continue;

      /* A failed attempt is wasted work, and the next blocks are likely to be similar. */
      may_digest &= !is_attempted;
      content = capture_store_load (group->store, group->kind, index_node, false);
      if (content.spans == nullptr)
        continue;

      capture_aggregate_add_finished_spans (aggregate, content.spans, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX);
      capture_cluster_builder_add (builder, content.spans);
    }

  capture_cluster_builder_finish (builder, cluster_table);
}

static bool
summarise_summaries (const Group *group, CaptureAggregate *aggregate, CaptureBuffer *cluster_table)
{
  g_autoptr (GPtrArray) child_tables = g_ptr_array_new_with_free_func (capture_cluster_table_unref);

  for (guint i = 0; i < group->n_index_nodes; i++)
    {
      g_auto (CaptureNodeContent) content =
          capture_store_load (group->store, group->kind, &group->index_nodes[i], false);
      CaptureClusterTable *child_table =
          content.summary != nullptr ? capture_store_load_cluster_table (group->store, content.summary, false)
                                     : nullptr;

      if (child_table == nullptr)
        return false;

      g_ptr_array_add (child_tables, child_table);
      capture_store_add_to_aggregate (group->store, group->kind, content.summary, aggregate);
    }

  return capture_cluster_table_merge (group->result, child_tables, cluster_table);
}

bool
capture_summarise_nodes (CaptureStore *store,
                         CaptureStreamKind kind,
                         const CaptureIndexNode *index_nodes,
                         guint n_index_nodes,
                         CaptureIndexNode *result)
{
  Group group = { store, kind, index_nodes, n_index_nodes, result };
  g_auto (CaptureAggregate) aggregate = { 0 };
  g_auto (CaptureBuffer) block = { 0 };
  CaptureIndexRange aggregate_range;
  CaptureIndexRange table_range;
  CaptureIndexRange location;

  *result = join_nodes (index_nodes, n_index_nodes);
  capture_aggregate_init (&aggregate);
  capture_aggregate_set_stream_kind (&aggregate, kind);
  if (result->height == 1)
    summarise_blocks (&group, &aggregate, &block);
  else if (!summarise_summaries (&group, &aggregate, &block))
    return false;

  if (!capture_store_append_block (store, CAPTURE_SECTION_DETAILS, &block, &table_range))
    return false;

  capture_aggregate_encode (&aggregate, &block);
  if (!capture_store_append_block (store, CAPTURE_SECTION_DETAILS, &block, &aggregate_range))
    return false;

  capture_summary_encode (index_nodes, n_index_nodes, aggregate_range, table_range, &block);
  if (!capture_store_append_block (store, CAPTURE_SECTION_SUMMARIES, &block, &location))
    return false;

  result->offset = location.offset;
  result->size = location.size;
  return true;
}
