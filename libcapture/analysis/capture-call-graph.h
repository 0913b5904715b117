/* Folds call trees into a graph with a vertex for each event, and an edge for each caller and callee.
 * O(nodes). Not thread-safe. */
#pragma once

#include "capture-trace.h"

/* The calls of a vertex or an edge. The metrics are defined as in CaptureFigures. */
typedef struct
{
  const CaptureEvent *caller; /* nullptr in a vertex */
  const CaptureEvent *event;
  uint64_t count;
  uint64_t n_unfinished;
  int64_t total_ns;
  int64_t time_ns; /* of the calls that are not recursive */
  int64_t self_ns;
  uint64_t n_samples; /* those that contain it, counted once each */
  double squared_deviations;
  bool is_recursive; /* one of these calls was made while the event was already open */
  bool is_shown;
} CaptureCalls;

typedef struct
{
  GPtrArray *vertices; /* CaptureCalls, in order of first occurrence */
  GPtrArray *edges;

  GHashTable *index; /* private */
} CaptureCallGraph;

CaptureCallGraph *capture_call_graph_new (void);
void capture_call_graph_free (CaptureCallGraph *self);

/* Every node contributes to the metrics. The nodes in the set @shown, or all if it is null, mark their calls
 * as shown. */
void capture_call_graph_add_tree (CaptureCallGraph *self, const CaptureNode *root, GHashTable *shown);

/* NAN when there are too few calls. */
double capture_calls_get_mean_ns (const CaptureCalls *self);
double capture_calls_get_stddev_ns (const CaptureCalls *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureCallGraph, capture_call_graph_free)
