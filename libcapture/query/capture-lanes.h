/* What to draw in an event's lane, at a cost proportional to the pixels rather than the spans.
 *
 * A lane has one or more rows, so that overlapping spans stack. A zone's row depends on its thread and its
 * recursion depth, and an async span's on how many were open when it started, so a span keeps its row at
 * every zoom. Beyond CAPTURE_LANE_MAX_ROWS, rows are shared.
 *
 * A signal has one row for each process. A mark or a log line is a span of zero length, a frame is a span,
 * and each value of a counter is a span that lasts until the next; the last is open.
 *
 * CaptureLanes is that assignment of rows. It is immutable: create a new one when a growing trace has new
 * statistics. Its queries see the trace's current spans in the rows that it has. They are thread-safe, may
 * block on disk I/O, and fail only if cancelled. */
#pragma once

#include "format/capture-span.h"

typedef struct _CaptureLanes CaptureLanes;

typedef struct
{
  guint lane; /* CaptureEvent.id or, in lanes by thread, CaptureThread.id */
  guint row;
} CaptureRow;

typedef enum
{
  CAPTURE_DETAIL_QUICK, /* within a frame's time: where the exact result is expensive, bars may cover gaps */
  CAPTURE_DETAIL_EXACT,
} CaptureDetail;

typedef struct
{
  bool exact; /* false if CAPTURE_DETAIL_EXACT would give a finer result */
  guint n_rows;
  GArray **rows;   /* for each requested row, its CaptureBar entries by start_ns: at most two per column */
  GArray **pauses; /* and its CapturePause entries that are at least a pixel wide, unordered */
} CaptureBars;

/* @whole must be the statistics of the whole trace. */
CaptureLanes *capture_lanes_new (CaptureStats *whole);

/* The lanes of a flame chart: one for each thread, with a row for each depth of its zones, however many. */
CaptureLanes *capture_lanes_new_by_thread (CaptureStats *whole);
void capture_lanes_unref (CaptureLanes *self);

/* Gives each row of a task event's lane a row below it for each depth of the zones in its tasks. Call it
 * before lanes by event are shared. */
void capture_lanes_add_task_tracks (CaptureLanes *self, const CaptureStats *whole);

/* 0 for a lane that has no span. */
guint capture_lanes_get_n_rows (CaptureLanes *self, guint lane);

/* Returns the bars of @rows that overlap [@from_ns, @to_ns], when that range is @width_px columns wide. */
CaptureBars *capture_lanes_query_bars (CaptureLanes *self,
                                       const CaptureRow *rows,
                                       guint n_rows,
                                       int64_t from_ns,
                                       int64_t to_ns,
                                       guint width_px,
                                       CaptureDetail detail,
                                       GCancellable *cancellable,
                                       GError **error);
void capture_bars_free (CaptureBars *self);

/* Hit test: returns the longest span of @row that overlaps [@from_ns, @to_ns]. Returns null without setting
 * @error if there is none. */
CaptureSpan *capture_lanes_pick (CaptureLanes *self,
                                 CaptureRow row,
                                 int64_t from_ns,
                                 int64_t to_ns,
                                 GCancellable *cancellable,
                                 GError **error);

/* Finds the idle range of @row around @at_ns: from the last end at or before it (or CAPTURE_TIME_MIN) to the
 * first start after it (or CAPTURE_TIME_MAX). Intended for a time at which capture_lanes_pick() found
 * nothing. */
bool capture_lanes_find_idle (CaptureLanes *self,
                              CaptureRow row,
                              int64_t at_ns,
                              int64_t *from_ns,
                              int64_t *to_ns,
                              GCancellable *cancellable,
                              GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureLanes, capture_lanes_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureBars, capture_bars_free)
