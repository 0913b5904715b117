/* Matches the events and tree nodes of the runs, and collects their metrics: once for the whole of each run
 * and, with one run a side, once for each subrange. */
#pragma once

#include "base/capture-map.h"
#include "capture-diff-private.h"

typedef struct
{
  CaptureDiff public;
  GPtrArray *rows;             /* all of them, by number; the root is first */
  GHashTable *representatives; /* see capture_pair_events() */
  GHashTable *event_rows;      /* by representative CaptureEvent */
  GHashTable *rows_by_address; /* the same rows by the address of any CaptureEvent, which is faster */
  CaptureMap node_rows;        /* from the numbers of a parent and an event's row, to that of the child */
  CaptureDiffSetup setup;
  CaptureTrace *weighted_trace;
  GArray *run_series; /* with several runs a side: the current run's CaptureSeries, by row number */
} CaptureDiffCollector;

/* The setup must have its number of runs. Takes ownership of @representatives. */
void capture_diff_collector_init (CaptureDiffCollector *self, GHashTable *representatives);
void capture_diff_collector_clear (CaptureDiffCollector *self);

/* Call this once the weighted trace is set, and then add the runs, those of CAPTURE_BEFORE first. */
void capture_diff_collector_add_root (CaptureDiffCollector *self);
bool capture_diff_collector_add_run (CaptureDiffCollector *self,
                                     CaptureSide side,
                                     const CaptureDiffInput *input,
                                     GCancellable *cancellable,
                                     GError **error);

/* Returns the row of @event or, unless @parent is null, of its node below @parent. Returns null if there is
 * none. */
CaptureDiffRowPrivate *capture_diff_collector_find_row (const CaptureDiffCollector *self,
                                                        const CaptureDiffRowPrivate *parent,
                                                        const CaptureEvent *event);
