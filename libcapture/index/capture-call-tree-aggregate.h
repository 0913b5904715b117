/* The call tree of one stream with metrics at each node, accumulated from spans and from stored aggregates.
 *
 * For async spans and signals the tree is one level deep. Not thread-safe. */
#pragma once

#include "capture-durations.h"
#include "format/capture-stream-class.h"

/* The values of a counter's spans, or the budgets of frames. A zeroed set is empty. */
typedef struct
{
  uint64_t count;
  double min;
  double max;
  double area; /* the sum of each value times its duration in nanoseconds */
  double last;
  int64_t last_ns;
} CaptureValues;

/* If both have the same last_ns, the last value is that of @other. */
void capture_values_merge (CaptureValues *self, const CaptureValues *other);

typedef struct
{
  CaptureDurations durations;
  CaptureValues *values; /* or nullptr */
  uint64_t flops;
  uint64_t bytes;
  uint64_t extra_ns; /* elapsed time that is not in the durations; wraps around if negative */
  int64_t first_ns;  /* INT64_MAX until a span is added */
  uint64_t n_unfinished;
  uint64_t suspended_ns; /* of its time; wraps around like extra_ns */
  uint64_t excess_ns;    /* see capture_aggregate_resolve_placeholders(): the part of its time that is not its
                            event's */
  uint32_t parent;
  uint32_t event;
  uint32_t n_levels; /* one more than the highest CaptureCallPath.level of its spans */

  /* These depend on a query's range, and are not in the index. */
  bool has_final_value; /* a value lasts until the end of the range or of its process */
  int64_t lost_ns;      /* including its descendants' */
} CaptureAggregateNode;

/* Parents come before children, and node 0 is the root. */
typedef struct
{
  CaptureAggregateNode *nodes;
  uint32_t n_nodes;
  CaptureMap children;
  bool has_only_totals; /* its durations have no histograms; see capture_aggregate_set_stream_kind() */
} CaptureAggregate;

void capture_aggregate_init (CaptureAggregate *self);
void capture_aggregate_clear (CaptureAggregate *self);

/* Call this before adding the spans or the stored aggregates of a stream. Samples are only counted and
 * summed, and have many call paths, so their aggregates omit the histograms. */
static inline void
capture_aggregate_set_stream_kind (CaptureAggregate *self, CaptureStreamKind kind)
{
  self->has_only_totals = kind == CAPTURE_STREAM_SAMPLES;
}

/* Returns the node index for each call path of @spans. Free the result with g_free(). */
uint32_t *capture_aggregate_map_call_paths (CaptureAggregate *self, const CaptureSpans *spans);

/* Adds the spans with @from_ns < end <= @to_ns. */
void capture_aggregate_add_finished_spans (CaptureAggregate *self,
                                           const CaptureSpans *spans,
                                           int64_t from_ns,
                                           int64_t to_ns);

/* Returns the index of the child of @parent that has the event of @node, after adding @node's metrics to it.
 */
uint32_t
capture_aggregate_add_node (CaptureAggregate *self, uint32_t parent, const CaptureAggregateNode *node);

/* Adds @other, whose placeholders must not be resolved, with its times shifted. @events maps its event ids
 * unless it is nullptr. */
void capture_aggregate_add_aggregate (CaptureAggregate *self,
                                      const CaptureAggregate *other,
                                      const guint *events,
                                      int64_t shift_ns);

/* Returns the node's time in the range of its query. */
static inline int64_t
capture_aggregate_node_get_time (const CaptureAggregateNode *self)
{
  return MAX ((int64_t) (self->durations.total_ns + self->extra_ns), 0);
}

/* Adds a span's @value, which was in effect for @length_ns of the range. */
void capture_aggregate_node_add_value (CaptureAggregateNode *self,
                                       double value,
                                       int64_t start_ns,
                                       int64_t length_ns);

/* Completes the aggregate of a range of a nested stream, in which placeholders of detached zones have added
 * nodes but no time. Such a node is merged into an ancestor of the same event if it has one, so that a
 * thousand suspended coroutines do not make a tree a thousand deep. Each node is then given at least the time
 * of its children. */
void capture_aggregate_resolve_placeholders (CaptureAggregate *self);

/* Replaces @block. */
void capture_aggregate_encode (CaptureAggregate *self, CaptureBuffer *block);

/* Merges a stored aggregate into @self. Returns false if it is malformed or has an event id >= @n_events.
 * @remap is null unless @payload is from a source of a merged trace. */
bool capture_aggregate_merge (CaptureAggregate *self,
                              CaptureCursor payload,
                              guint n_events,
                              const CaptureRemap *remap);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureAggregate, capture_aggregate_clear)
