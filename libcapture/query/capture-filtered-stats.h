/* The statistics of a range, with a report's filters applied. Every report is written from one, so that a
 * filter has the same meaning in all formats. Immutable once returned. */
#pragma once

#include "capture-report-options.h"
#include "capture-tree.h"

typedef struct
{
  CaptureReportOptions options;
  CaptureStats *stats;
  CaptureTree *tree;
  GPtrArray *threads;              /* the tree's CaptureThreadStats, by probe_order */
  const CaptureThreadStats *tasks; /* the tree of the tasks, or nullptr if none is selected */
  GArray *events;                  /* CaptureEventStats, by first_ns */
  GArray *signals;                 /* CaptureEventStats, by first_ns */
  GArray *async_events;  /* CaptureEventStats of the events' spans that are in no call tree, by first_ns */
  GHashTable *nodes;     /* the nodes to show, for capture_tree_walk_start() */
  uint64_t n_spans;      /* of these events */
  uint64_t n_unfinished; /* of these events */

  bool *processes;               /* by id, whether the options select it; nullptr for all */
  guint n_processes;             /* the number of primary ones selected */
  const CaptureProcess *process; /* the only one selected, or nullptr */

  /* With `per_process`, a CaptureFilteredStats for each selected process that has events, by rank; otherwise
   * nullptr. */
  GPtrArray *parts;

  /* Private: use the functions below. */
  GHashTable *shown;
  GHashTable *n_over_budget;
  GHashTable *parts_by_process;
} CaptureFilteredStats;

/* Fails if cancelled, or if @options names a process, a thread or a focus that does not exist. May block on
 * disk I/O. */
CaptureFilteredStats *capture_filtered_stats_query (CaptureTrace *trace,
                                                    const CaptureReportOptions *options,
                                                    GCancellable *cancellable,
                                                    GError **error);
void capture_filtered_stats_free (CaptureFilteredStats *self);

/* Whether @event is among the events or the signals, or is a sampled function that the options select. */
bool capture_filtered_stats_has_event (const CaptureFilteredStats *self, const CaptureEvent *event);

/* Whether there is no such event at all. */
bool capture_filtered_stats_is_empty (const CaptureFilteredStats *self);

bool capture_filtered_stats_has_process (const CaptureFilteredStats *self, guint process_id);

/* Whether the thread passes the filters. */
bool capture_filtered_stats_has_thread (const CaptureFilteredStats *self, guint thread_id);

/* Returns 0 unless the options include samples. */
uint64_t capture_filtered_stats_count_samples (const CaptureFilteredStats *self);

/* Returns the number of frames that end in the range and exceed their budget. */
uint64_t capture_filtered_stats_count_over_budget (const CaptureFilteredStats *self,
                                                   const CaptureEvent *frame);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureFilteredStats, capture_filtered_stats_free)
