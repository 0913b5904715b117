/* Builds the cluster table of a summary. Each row is split at as many of its widest gaps and longest spans as
 * its quota allows, so that queries can stop at the summary for the narrowest possible pixel. Not
 * thread-safe. */
#pragma once

#include "capture-summary.h"
#include "capture-cluster-table.h"
#include "capture-zone-digest-private.h"

typedef struct _CaptureClusterBuilder CaptureClusterBuilder;

/* For a summary of blocks, @index_node: add each block in order, then finish, which replaces @block. */
CaptureClusterBuilder *capture_cluster_builder_new (CaptureStreamKind kind,
                                                    const CaptureIndexNode *index_node);
void capture_cluster_builder_free (CaptureClusterBuilder *self);
void capture_cluster_builder_add (CaptureClusterBuilder *self, const CaptureSpans *spans);
void capture_cluster_builder_add_digest (CaptureClusterBuilder *self, const CaptureZoneDigest *digest);
void capture_cluster_builder_finish (CaptureClusterBuilder *self, CaptureBuffer *block);

/* Returns the smallest gap that separates clusters. */
int64_t capture_cluster_builder_get_detail_ns (const CaptureClusterBuilder *self);

/* For a summary of summaries: merges the CaptureClusterTable entries of @children. Returns false if one is
 * malformed. */
bool capture_cluster_table_merge (const CaptureIndexNode *index_node,
                                  const GPtrArray *children,
                                  CaptureBuffer *block);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureClusterBuilder, capture_cluster_builder_free)
