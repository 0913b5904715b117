/* The representation of CaptureSamples, and their join with the call trees of zones. */
#pragma once

#include "capture-stats.h"

typedef struct
{
  CaptureNode *nodes; /* parents come before children, and node 0 is the root */
  uint32_t n_nodes;
  const CaptureNode **children;
} CaptureSampleTree;

typedef struct
{
  CaptureSamples public;
  const CaptureStats *stats;
  CaptureSampleTree *trees; /* by thread id */
  GArray *functions;
} CaptureSamplesPrivate;

void capture_samples_free (CaptureSamples *self);

/* Returns the root of a copy of @zones that has the functions of @samples, as CaptureTreeShape.with_samples
 * describes. The copy borrows the durations of @zones, and @memory receives its allocations. */
const CaptureNode *capture_sample_tree_join (const CaptureSampleTree *samples,
                                             const CaptureStreamTree *zones,
                                             const CaptureStats *stats,
                                             GPtrArray *memory);
