/* The predicate on spans that the span iterator, the span cursor and sampling share. Its bounds prune index
 * nodes, and its kinds, events and stream select the streams that are read at all. */
#pragma once

#include "format/capture-event-class.h"
#include "index/capture-index-walk.h"

/* A stream that has spans of an event set. */
typedef struct
{
  CaptureStreamId id;

  /* The cluster rows that hold those spans. The last is CAPTURE_NO_ROW_KEY if some of them have no row. */
  uint32_t first_row_key;
  uint32_t last_row_key;
} CaptureEventSetStream;

/* Some events, and the streams in which they occur according to some statistics. Reference counted and
 * immutable: create a new one when a growing trace has new statistics. */
typedef struct
{
  CaptureTrace *trace;
  GArray *streams; /* CaptureEventSetStream */
  bool *is_member; /* by event id */
  guint n_event_ids;
} CaptureEventSet;

typedef bool (*CaptureEventFunc) (const CaptureEvent *event, gpointer user_data);

/* Calls @predicate once for each event in @stats. */
CaptureEventSet *capture_event_set_new (CaptureStats *stats, CaptureEventFunc predicate, gpointer user_data);

/* All zones of one thread. */
CaptureEventSet *capture_event_set_new_for_thread (CaptureStats *stats, guint thread);

/* One event, restricted to @process unless that is null. */
CaptureEventSet *
capture_event_set_new_for_event (CaptureStats *stats, guint event, const CaptureProcess *process);

/* For events that no statistics list. Add them before the set is shared, and those of one stream
 * consecutively. @has_cluster_row is whether summaries have a row for the event, which must then not be
 * recursive. */
CaptureEventSet *capture_event_set_new_empty (CaptureTrace *trace, guint n_event_ids);
void capture_event_set_add (CaptureEventSet *self, guint event, CaptureStreamId stream, bool has_cluster_row);

/* The events of a nested @stream whose ids are in @events, a non-empty array of guint. They must not recurse.
 */
CaptureEventSet *
capture_event_set_new_for_stream (CaptureTrace *trace, CaptureStreamId stream, const GArray *events);

CaptureEventSet *capture_event_set_ref (CaptureEventSet *self);
void capture_event_set_unref (CaptureEventSet *self);

static inline bool
capture_event_set_contains (const CaptureEventSet *self, guint event)
{
  return event < self->n_event_ids && self->is_member[event];
}

/* Returns the CaptureSpanCluster entries of the set's events in @summary. Returns null if @summary is null,
 * or if the clusters are corrupt or would not cover every span. */
GArray *capture_event_set_load_clusters (const CaptureEventSet *self,
                                         const CaptureEventSetStream *stream,
                                         const CaptureSummary *summary);

/* Kinds from 31 up share a bit. */
#define CAPTURE_KIND_BIT(kind) (1U << MIN ((guint) (kind), 31))

/* The mask of the event kinds whose CaptureEventClass has @flag, as in CAPTURE_KINDS_WITH (has_text). */
#define CAPTURE_KINDS_WITH(flag) capture_event_kinds_find (offsetof (CaptureEventClass, flag))
guint capture_event_kinds_find (size_t flag_offset);

/* A span matches if it satisfies every field. All but @bounds match any span when zero. The pointers are
 * borrowed for as long as the filter is in use. */
typedef struct
{
  CaptureSpanBounds bounds;
  guint kinds; /* a mask of CAPTURE_KIND_BIT() */
  const CaptureEventSet *events;
  const CaptureStreamId *stream;
  CaptureSpanFlags excluded_flags;
  bool is_max_start_exclusive; /* a span that starts at bounds.start.max_ns matches only if it ends there */
} CaptureSpanFilter;

/* Matches the spans that @stats counts for @events: those that end in its range and have a duration. */
CaptureSpanFilter capture_span_filter_for_stats (const CaptureStats *stats, const CaptureEventSet *events);

/* Tests all but self->stream. An open span ends at @open_end_ns. */
static inline bool
capture_span_filter_matches (const CaptureSpanFilter *self,
                             const CaptureSpans *spans,
                             uint32_t index,
                             int64_t open_end_ns)
{
  const CaptureDecodedSpan *span = &spans->spans[index];
  const CaptureCallPath *call_path = &spans->call_paths[span->call_path];
  int64_t end_ns;

  if ((self->events != nullptr && !capture_event_set_contains (self->events, call_path->event)) ||
      !capture_interval_contains (self->bounds.start, span->start_ns))
    return false;

  end_ns = capture_spans_get_end (spans, index, open_end_ns);
  return capture_interval_contains (self->bounds.end, end_ns) && (span->flags & self->excluded_flags) == 0 &&
         capture_interval_contains (self->bounds.duration,
                                    end_ns - span->start_ns -
                                        capture_spans_get_metrics (spans, index)->paused_ns) &&
         (self->kinds == 0 || (self->kinds & CAPTURE_KIND_BIT (call_path->site->event->kind)) != 0) &&
         !(self->is_max_start_exclusive && span->start_ns == self->bounds.start.max_ns &&
           end_ns > span->start_ns);
}

/* What is known about the matching spans of an index node without loading it. */
typedef struct
{
  int64_t longest_ns; /* an upper bound; -1 if none matches */
  double n_spans;     /* an estimate, which is positive wherever one may match */
} CaptureNodeBounds;

/* @clusters are those of the node with @extent, or of its parent. If null, uses @extent alone. */
CaptureNodeBounds capture_span_filter_estimate_bounds (const CaptureSpanFilter *self,
                                                       const GArray *clusters,
                                                       const CaptureExtent *extent);

/* A serial is a block's offset followed by this many bits of a span's index. So it increases along a stream,
 * and is never 0, since a file starts with its header. */
constexpr guint CAPTURE_SERIAL_INDEX_BITS = 21;
static_assert (CAPTURE_MAX_BLOCK_RECORDS + CAPTURE_MAX_DEPTH <= 1U << CAPTURE_SERIAL_INDEX_BITS);

static inline uint64_t
capture_block_get_span_serial (const CaptureIndexNode *block, uint32_t index)
{
  return block->offset << CAPTURE_SERIAL_INDEX_BITS | index;
}

/* Returns an array that owns its CaptureSpan entries. */
GPtrArray *capture_span_array_new (void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureEventSet, capture_event_set_unref)
