/* Event lanes, thread lanes and per-process event lanes in one id space, so that a view can mix them.
 * CaptureRow.lane is a CaptureEvent.id, or PV_THREAD_LANE with a CaptureThread.id, or PV_PROCESS_LANE with a
 * number that pv_lanes_find_process_lane() assigns. A thread has two more lanes for what was observed of it:
 * PV_STATE_LANE and PV_SAMPLE_LANE with its id. Reference-counted and thread-safe. */
#pragma once

#include "query/capture-observed-lanes.h"

#include "pv-slow-spans.h"

#define PV_THREAD_LANE (1u << 31)
#define PV_PROCESS_LANE (1u << 30)
#define PV_STATE_LANE (PV_THREAD_LANE | 1u << 29)
#define PV_SAMPLE_LANE (PV_THREAD_LANE | 1u << 28)
#define PV_LANE_KIND_BITS (0xfu << 28)
#define PV_NO_LANE G_MAXUINT

/* A span can be in one lane of each kind. */
#define PV_N_LANE_KINDS 5

typedef struct _PvLanes PvLanes;

/* The result of one query, indexed by row. */
typedef struct _PvBars PvBars;

/* The maximum number of one span's flows that are drawn and listed. */
#define PV_MAX_FLOWS 32

/* A flow of the selected span, and the rows of its other end. */
typedef struct
{
  CaptureFlowDirection direction;
  int64_t time_ns;
  int64_t other_ns;
  CaptureRow rows[PV_N_LANE_KINDS];
  guint n_rows;
} PvFlowEnd;

/* A segment of the selected span's critical path, with the rows of its step and of its source. */
typedef struct
{
  int64_t from_ns;
  int64_t to_ns;
  bool is_queueing;
  CaptureRow rows[PV_N_LANE_KINDS];
  guint n_rows;
  CaptureRow source_rows[PV_N_LANE_KINDS];
  guint n_source_rows;
} PvPathMark;

/* Whether @lane is any of a thread's lanes. */
static inline bool
pv_lane_is_thread (guint lane)
{
  return (lane & PV_THREAD_LANE) != 0;
}

static inline bool
pv_lane_is_states (guint lane)
{
  return (lane & PV_STATE_LANE) == PV_STATE_LANE;
}

static inline bool
pv_lane_is_samples (guint lane)
{
  return (lane & PV_SAMPLE_LANE) == PV_SAMPLE_LANE;
}

static inline bool
pv_lane_is_observed (guint lane)
{
  return pv_lane_is_states (lane) || pv_lane_is_samples (lane);
}

/* Returns the CaptureThread.id of any of a thread's lanes. */
static inline guint
pv_lane_get_thread (guint lane)
{
  return lane & ~PV_LANE_KIND_BITS;
}

/* Returns the lane by which @lane is pinned or hidden: a thread's lanes move together. */
static inline guint
pv_lane_get_primary (guint lane)
{
  return pv_lane_is_thread (lane) ? PV_THREAD_LANE | pv_lane_get_thread (lane) : lane;
}

/* Returns the lane of @thread that has the spans of @event: by default, the lane of its zones. */
static inline guint
pv_lane_for_nested_event (const CaptureEvent *event, guint thread)
{
  CaptureStreamKind kind = capture_event_get_class (event)->stream_kind;

  return thread | (kind == CAPTURE_STREAM_THREAD_STATES ? PV_STATE_LANE
                   : kind == CAPTURE_STREAM_SAMPLES     ? PV_SAMPLE_LANE
                                                        : PV_THREAD_LANE);
}

/* Whether @event is a state, a stall, a sampled function or a sample. */
static inline bool
pv_event_is_observed (const CaptureEvent *event)
{
  return pv_lane_is_observed (pv_lane_for_nested_event (event, 0));
}

static inline guint
pv_stats_count_lanes (const CaptureStats *stats)
{
  return stats->n_events + stats->n_signals;
}

static inline bool
pv_row_equal (CaptureRow a, CaptureRow b)
{
  return a.lane == b.lane && a.row == b.row;
}

/* @whole_stats must be the statistics of the whole trace. */
PvLanes *pv_lanes_new (CaptureStats *whole_stats);

/* The same for a growing trace: lanes keep the ids that they have in @previous, which may be nullptr. */
PvLanes *pv_lanes_new_from_previous (CaptureStats *whole_stats, PvLanes *previous);
PvLanes *pv_lanes_ref (PvLanes *self);
void pv_lanes_unref (PvLanes *self);

CaptureLanes *pv_lanes_get_by_event (PvLanes *self);
CaptureLanes *pv_lanes_get_samples (PvLanes *self);
CaptureStats *pv_lanes_get_stats (PvLanes *self);

/* Whether @thread has states or samples, and whether any thread has. */
bool pv_lanes_is_observed (PvLanes *self, guint thread);
bool pv_lanes_has_observed (PvLanes *self);

/* Whether either view has a lane. */
bool pv_lanes_has_any (PvLanes *self);

/* Whether only the Threads view can show the trace's activity: it has states or samples, but no span. */
bool pv_lanes_needs_threads_view (PvLanes *self);

/* The totals of a thread's sample lane, with the running time of its state lane if it has one. */
CaptureLaneActivity pv_lanes_get_activity (PvLanes *self, guint thread);
int64_t pv_lanes_get_max_running_ns (PvLanes *self);

/* Whether the flame chart of @thread is expanded by default: the trace has no spans, and the thread a
 * significant share of the trace's samples. */
bool pv_lanes_prefers_flame_chart (PvLanes *self, guint thread);

/* Returns the CaptureLanes that contain @row, and converts @row to their numbering. */
CaptureLanes *pv_lanes_resolve (PvLanes *self, CaptureRow *row);

guint pv_lanes_get_n_rows (PvLanes *self, guint lane);

/* Returns the lane with only @process's spans of @event. Returns PV_NO_LANE if @process has none, is the only
 * process, or is nullptr. */
guint pv_lanes_find_process_lane (PvLanes *self, const CaptureProcess *process, const CaptureEvent *event);

/* Returns the whole-trace statistics of an event lane, or nullptr for a thread lane. The optional @process
 * receives the owner of a per-process lane, or nullptr. */
const CaptureEventStats *pv_lanes_get_event (PvLanes *self, guint lane, const CaptureProcess **process);

/* Finds the @row of @lane in which @span is drawn. Returns false if there is none, or if cancelled. May block
 * on disk I/O. */
bool
pv_lanes_locate (PvLanes *self, guint lane, const CaptureSpan *span, guint *row, GCancellable *cancellable);

/* Returns the span of @event whose ends are nearest to @start_ns and @end_ns, or nullptr. May block on disk
 * I/O. */
CaptureSpan *
pv_lanes_find_span (PvLanes *self, guint event, int64_t start_ns, int64_t end_ns, GCancellable *cancellable);

/* The work item of a PvJob that calls pv_lanes_find_span(). It owns @lanes and @span. */
typedef struct
{
  PvLanes *lanes;
  guint event;
  int64_t start_ns;
  int64_t end_ns;
  CaptureSpan *span; /* the result, or nullptr */
} PvSpanLookup;

void pv_span_lookup_run (gpointer lookup, GCancellable *cancellable);
void pv_span_lookup_free (gpointer lookup);

/* As capture_lanes_query_bars(), for an array of CaptureRow. nullptr if cancelled. */
PvBars *pv_lanes_query_bars (PvLanes *self,
                             const GArray *rows,
                             int64_t from_ns,
                             int64_t to_ns,
                             guint width_px,
                             CaptureDetail detail,
                             GCancellable *cancellable);
void pv_bars_free (PvBars *self);

bool pv_bars_are_exact (const PvBars *self);

/* Returns the PvSlowSpan entries of all rows. With exact bars, their positions are accurate to two pixels.
 * Returns nullptr if @self is nullptr. */
const GArray *pv_bars_get_slow_spans (const PvBars *self);

/* Return a row's CaptureBar or CapturePause entries, or nullptr if the row was not requested. */
const GArray *pv_bars_lookup (const PvBars *self, CaptureRow row);
const GArray *pv_bars_lookup_pauses (const PvBars *self, CaptureRow row);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PvLanes, pv_lanes_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (PvBars, pv_bars_free)
