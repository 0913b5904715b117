/* A gap is a time range of which a trigger stored nothing. It is no part of any thread's time. The catalog
 * stores it as a loss without a thread or counts, which capture_trace_list_losses() omits. Thread-safe. */
#pragma once

#include "capture-info.h"

static inline bool
capture_loss_is_gap (const CaptureLoss *loss)
{
  return loss->thread == CAPTURE_NO_THREAD && loss->n_lost == 0 &&
         capture_lost_records_sum (&loss->records) == 0;
}

/* If not, the thread dropped only other records, and its zones are complete. */
static inline bool
capture_loss_has_spans (const CaptureLoss *loss)
{
  return loss->n_lost > 0 || capture_lost_records_sum (&loss->records) == 0;
}

/* Returns the gaps that overlap the range, as CaptureLoss entries that are sorted and disjoint. */
GArray *capture_trace_list_gaps (CaptureTrace *self, int64_t from_ns, int64_t to_ns);

/* Returns how much of the range @gaps cover. They are as capture_trace_list_gaps() returns them. */
int64_t capture_gaps_measure_overlap (const GArray *gaps, int64_t from_ns, int64_t to_ns);
