/* Computes the aggregate and the clusters of a zone block without materialising its spans.
 *
 * That is several times as fast as decoding, but applies only to a tight loop: few call paths, each with many
 * spans, and no attributes that affect their durations. Such threads put the highest load on the collector.
 */
#pragma once

#include "capture-span-cluster.h"
#include "capture-call-tree-aggregate.h"
#include "format/capture-attribute-table.h"

typedef struct
{
  CaptureSpanCluster cluster;
  uint32_t call_path;
} CaptureCallPathCluster;

/* A zeroed digest is empty. */
typedef struct
{
  CaptureSpans *call_paths;    /* call paths only, with no spans */
  GArray *clusters;            /* CaptureCallPathCluster, sorted by end */
  CaptureDurations *durations; /* by call path, up to a fixed limit */
  CaptureWork *work;           /* likewise */
} CaptureZoneDigest;

/* Clusters are split where a pixel of @detail_ns would show it. Returns false if the block is not a tight
 * loop's, or is malformed. */
bool capture_zone_digest_compute (CaptureCursor payload,
                                  CaptureCatalog *catalog,
                                  int64_t detail_ns,
                                  CaptureZoneDigest *self);

void capture_zone_digest_add_to_aggregate (const CaptureZoneDigest *self, CaptureAggregate *aggregate);
void capture_zone_digest_clear (CaptureZoneDigest *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureZoneDigest, capture_zone_digest_clear)
