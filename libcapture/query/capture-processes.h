/* Per-process statistics, and the order and display names of processes. Thread-safe. */
#pragma once

#include "capture-lanes.h"

/* One process's part of some statistics, which own it. */
typedef struct
{
  const CaptureProcess *process;
  const CaptureThreadStats *const *threads; /* by ascending id */
  guint n_threads;
  const CaptureEventStats *const *events; /* as in a CaptureStats */
  guint n_events;
  const CaptureEventStats *const *signals;
  guint n_signals;

  const CaptureEventStats *const *by_id; /* the events and the signals, by ascending event id */
} CaptureProcessStats;

/* As capture_trace_query_stats(), restricted to some processes. Every process and thread is still listed, the
 * others with empty trees. */
CaptureStats *capture_trace_query_processes (CaptureTrace *self,
                                             const guint *process_ids,
                                             guint n_processes,
                                             int64_t from_ns,
                                             int64_t to_ns,
                                             GCancellable *cancellable,
                                             GError **error);

/* Returns an array indexed by process id. The first call is O(tree nodes). */
const CaptureProcessStats *capture_stats_get_per_process (const CaptureStats *self);

/* Finds an event or a signal. Returns null if it does not occur in the process within the range. */
const CaptureEventStats *capture_process_stats_find_event (const CaptureProcessStats *self, guint event_id);

/* Returns the index of a process's lane for an event. Indexes should be dense. */
typedef guint CaptureLaneIndexFunc (guint process, guint event, gpointer user_data);

/* As capture_lanes_new(), with a lane for each event of each process. */
CaptureLanes *
capture_lanes_new_by_process (CaptureStats *whole, CaptureLaneIndexFunc *get_lane_index, gpointer user_data);

/* Returns the ids of all processes, as guint, in display order: by rank, and then by probe_order. */
GArray *capture_stats_order_processes (const CaptureStats *self);

/* Compares two values of probe_order, of which 0 sorts last. */
static inline int
capture_compare_probe_orders (guint a, guint b)
{
  return (a - 1 > b - 1) - (a - 1 < b - 1);
}

/* The primary processes are the instrumented ones, or all if there are none. A shell that starts an
 * instrumented program is not primary, so it neither names the trace nor makes it one of several processes.
 */
bool capture_stats_is_primary_process (const CaptureStats *self, const CaptureProcess *process);
guint capture_stats_count_primary_processes (const CaptureStats *self);

/* These map between a process and its position among all, when they are sorted by probe_order. */
const CaptureProcess *capture_stats_get_process_at (const CaptureStats *self, guint position);
guint capture_stats_get_process_position (const CaptureStats *self, const CaptureProcess *process);

/* Returns the first primary process, or nullptr if there is no process. */
const CaptureProcess *capture_stats_get_first_process (const CaptureStats *self);

/* Whether not all processes ran on the same host. */
bool capture_stats_has_several_hosts (const CaptureStats *self);

/* Returns "rank 3 on node2, solver, pid 100" or "solver on node2, pid 100", with the host only if there are
 * several. Control characters are not escaped. */
char *capture_stats_format_process_name (const CaptureStats *self, const CaptureProcess *process);
