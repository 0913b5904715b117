/* The best-first traversal of the index: returns spans ordered across streams, by start or by duration, from
 * any key and in either direction.
 *
 * It loads an index node only when that node could hold the next span, so a step costs about the same at any
 * trace size. A cursor belongs to one thread at a time, and may block on disk I/O. */
#pragma once

#include "capture-lanes.h"
#include "capture-span-filter.h"

typedef enum
{
  CAPTURE_SEEK_BACKWARD = -1,
  CAPTURE_SEEK_FORWARD = 1,
} CaptureSeekDirection;

typedef enum
{
  /* By start_ns, stream, depth, block and index. So a zone precedes the descendants that start with it, and a
   * process's log lines keep their order. */
  CAPTURE_CURSOR_BY_START,
  CAPTURE_CURSOR_BY_DURATION, /* by descending duration_ns, then end_ns, start_ns, block and index */
  CAPTURE_CURSOR_UNORDERED,   /* whichever spans are cheapest to reach */
} CaptureCursorOrder;

/* A position in an order. No two spans have the same key. */
typedef struct
{
  int64_t start_ns;
  int64_t stream;
  int64_t depth;
  int64_t block;
  int64_t index;
  int64_t duration_ns;
  int64_t end_ns;
} CaptureSpanKey;

/* Compares in CAPTURE_CURSOR_BY_START order. */
int capture_span_key_compare (const CaptureSpanKey *a, const CaptureSpanKey *b);

/* Returns the key from which a cursor in @direction reaches every span that starts at @time_ns. */
CaptureSpanKey capture_span_key_at (int64_t time_ns, CaptureSeekDirection direction);

/* Returns the successor of a span's key. */
CaptureSpanKey capture_span_key_past (const CaptureSpanKey *key, CaptureSeekDirection direction);

/* Returns the first @max_count spans at or after @key that match @filter, and sets @key to that of the last.
 * With a null @key, starts at the beginning. @filter needs events, which select the streams. Spans in order
 * of start have no serial. The array owns its CaptureSpan entries, and is incomplete if cancelled. */
GPtrArray *capture_span_filter_list_first (const CaptureSpanFilter *filter,
                                           CaptureCursorOrder order,
                                           CaptureSeekDirection direction,
                                           CaptureSpanKey *key,
                                           guint max_count,
                                           GCancellable *cancellable);

/* Returns the first span by start at or after @key, and sets @key to its own. Returns null if there is none,
 * or if cancelled. */
CaptureSpan *capture_event_set_find (CaptureEventSet *self,
                                     CaptureSpanKey *key,
                                     CaptureSeekDirection direction,
                                     GCancellable *cancellable);

/* Steps through the spans of @events by start, up to those that start at @last_ns. Borrows @events. */
typedef struct _CaptureSpanCursor CaptureSpanCursor;

CaptureSpanCursor *capture_span_cursor_new (CaptureEventSet *events,
                                            const CaptureSpanKey *from,
                                            int64_t last_ns,
                                            CaptureSeekDirection direction,
                                            GCancellable *cancellable);
void capture_span_cursor_free (CaptureSpanCursor *self);

/* The span is valid until the next call. Returns null at the end, or if cancelled. */
const CaptureSpan *capture_span_cursor_next (CaptureSpanCursor *self, CaptureSpanKey *key);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureSpanCursor, capture_span_cursor_free)
