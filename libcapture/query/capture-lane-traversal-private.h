/* Traverses the spans of some lane rows within a time range. It is an index walk that passes on a
 * summary's clusters in place of their spans wherever the caller accepts them, and descends only for the
 * other rows. */
#pragma once

#include "capture-observed-lanes.h"
#include "capture-stats.h"

/* One cluster row of one stream, and the lane row in which it is drawn. */
typedef struct
{
  CaptureStreamId stream;
  uint32_t row_key;
  guint row; /* within its lane or, during a traversal, an index into the requested rows */
} CaptureLaneSource;

struct _CaptureLanes
{
  CaptureTrace *trace;
  GArray
      *sources;  /* CaptureLaneSource, by event; nullptr in lanes by thread, whose rows each have just one */
  GArray *lanes; /* CaptureLane, by id */
  GArray *budgets_ns; /* int64_t, by event id: a frame's, and otherwise 0. nullptr in lanes by thread */
  CaptureStreamKind stream_kind; /* of lanes by thread */
  GArray *uses;                  /* CaptureEventUse, by stream; nullptr unless these are observed lanes */
};

typedef struct
{
  guint first_source;
  guint n_sources;
  guint n_rows;
  CaptureLaneActivity activity;
} CaptureLane;

/* The callbacks receive only what overlaps the range. To carry state, embed this at the start of a struct. */
typedef struct _CaptureLaneTraversal CaptureLaneTraversal;
struct _CaptureLaneTraversal
{
  int64_t from_ns;
  int64_t to_ns;

  /* Whether @cluster can replace its spans. If one cannot, its whole row is read from the summary's children
   * instead. @height is the summary's. */
  bool (*accepts_cluster) (CaptureLaneTraversal *traversal, const CaptureSpanCluster *cluster, guint height);
  void (*add_cluster) (CaptureLaneTraversal *traversal, guint row, const CaptureSpanCluster *cluster);

  /* @bar is the span at @index, with an end even if it is open. */
  void (*add_single_span) (CaptureLaneTraversal *traversal,
                           guint row,
                           const CaptureBar *bar,
                           const CaptureSpans *spans,
                           uint32_t index);

  /* Optional. Called before descending into @summary; if it returns false, the clusters are used anyway. */
  bool (*should_descend) (CaptureLaneTraversal *traversal,
                          const CaptureIndexNode *index_node,
                          const CaptureSummary *summary);

  /* Optional. Receives the blocks, which are then not decoded. The sources are of one stream. */
  void (*defer_block) (CaptureLaneTraversal *traversal,
                       const CaptureIndexNode *index_node,
                       const CaptureLaneSource *sources,
                       guint n_sources);

  guint n_streams; /* set by the traversal */
};

bool capture_lanes_traverse (CaptureLanes *self,
                             const CaptureRow *rows,
                             guint n_rows,
                             CaptureLaneTraversal *traversal,
                             GCancellable *cancellable,
                             GError **error);

/* Maps each call path of @spans to its row plus 1, or to 0 if it has no source. Returns null if none has. */
guint *
capture_lane_sources_map_rows (const CaptureLaneSource *sources, guint n_sources, const CaptureSpans *spans);

static inline bool
capture_lane_traversal_overlaps (const CaptureLaneTraversal *traversal, int64_t start_ns, int64_t end_ns)
{
  return start_ns <= traversal->to_ns && end_ns >= traversal->from_ns;
}
