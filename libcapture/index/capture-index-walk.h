/* The depth-first traversal of one stream's index. It visits the nodes in write order, and prunes those whose
 * extent cannot satisfy its bounds.
 *
 * To read spans, call _next_block() in a loop. To use summaries in place of their children, call _next_node()
 * instead: it descends only into a summary that was passed to _load() and not then to _skip_children().
 * Corrupt nodes load as empty. Memory is O(height). A walk belongs to one thread; any number may run at once.
 */
#pragma once

#include "capture-store.h"

/* Both limits are inclusive. It is empty if min_ns > max_ns. */
typedef struct
{
  int64_t min_ns;
  int64_t max_ns;
} CaptureInterval;

#define CAPTURE_INTERVAL_ALL ((CaptureInterval) { INT64_MIN, INT64_MAX })
#define CAPTURE_INTERVAL_EMPTY ((CaptureInterval) { INT64_MAX, INT64_MIN })

static inline bool
capture_interval_contains (CaptureInterval self, int64_t time_ns)
{
  return time_ns >= self.min_ns && time_ns <= self.max_ns;
}

/* Constraints on the times of a span. A zeroed struct matches almost nothing: use a constructor below. */
typedef struct
{
  CaptureInterval start;
  CaptureInterval end;
  CaptureInterval duration; /* excludes pauses */
} CaptureSpanBounds;

/* Matches the spans with start <= @to_ns and end >= @from_ns. */
static inline CaptureSpanBounds
capture_span_bounds_overlapping (int64_t from_ns, int64_t to_ns)
{
  return (CaptureSpanBounds) { { INT64_MIN, to_ns }, { from_ns, INT64_MAX }, CAPTURE_INTERVAL_ALL };
}

/* Matches the spans with @from_ns <= end <= @to_ns. */
static inline CaptureSpanBounds
capture_span_bounds_ending_in (int64_t from_ns, int64_t to_ns)
{
  return (CaptureSpanBounds) { CAPTURE_INTERVAL_ALL, { from_ns, to_ns }, CAPTURE_INTERVAL_ALL };
}

#define CAPTURE_SPAN_BOUNDS_ALL capture_span_bounds_ending_in (INT64_MIN, INT64_MAX)

/* Returns false if no finished span within @extent can satisfy @self. */
static inline bool
capture_span_bounds_may_match (const CaptureSpanBounds *self, const CaptureExtent *extent)
{
  return extent->first_ns <= self->start.max_ns && extent->to_ns >= self->start.min_ns &&
         extent->from_ns <= self->end.max_ns && extent->to_ns >= self->end.min_ns &&
         extent->to_ns - extent->first_ns >= self->duration.min_ns;
}

/* A position in a list of sibling nodes. */
typedef struct
{
  const GArray *nodes;
  guint next_index;
  CaptureSummary *parent; /* owns @nodes; null at the top level */
} CaptureIndexWalkLevel;

typedef struct
{
  /* The caller may change these between steps. */
  CaptureSpanBounds bounds;
  bool caches_blocks; /* initially true; clear it for a scan, which would only evict other queries' blocks */

  /* Valid until the next step. */
  const CaptureIndexNode *node;
  CaptureNodeContent content; /* empty until the node is loaded */
  guint depth;                /* 0 at the top level */

  /*< private >*/
  CaptureStore *store;
  CaptureStreamKind kind;
  GCancellable *cancellable;
  CaptureIndexWalkLevel level;
  GArray *ancestors; /* CaptureIndexWalkLevel; allocated at the first descent */
} CaptureIndexWalk;

/* Borrows @nodes, the CaptureIndexNode entries of a stream view or a summary. */
CaptureIndexWalk capture_index_walk_start (CaptureStore *store,
                                           CaptureStreamKind kind,
                                           const GArray *nodes,
                                           CaptureSpanBounds bounds,
                                           GCancellable *cancellable);

/* Returns an independent walk over the nodes that follow the current node of @self and its descendants. */
CaptureIndexWalk capture_index_walk_fork (const CaptureIndexWalk *self);
void capture_index_walk_clear (CaptureIndexWalk *self);

/* Advances to the next node, without loading it. Returns false at the end, or if cancelled. */
bool capture_index_walk_next_node (CaptureIndexWalk *self);
void capture_index_walk_load (CaptureIndexWalk *self);
void capture_index_walk_skip_children (CaptureIndexWalk *self);

/* Advances to the next intact block, and loads it into content.spans. Returns false as _next_node() does. */
bool capture_index_walk_next_block (CaptureIndexWalk *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureIndexWalk, capture_index_walk_clear)
