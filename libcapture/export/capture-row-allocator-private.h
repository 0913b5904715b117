/* Assigns overlapping spans to the minimum number of rows. Input must be sorted by end_ns.
 *
 * Each assignment is O(log n) in the number of rows. Not thread-safe. */
#pragma once

#include "capture-export-iterator.h"

/* The rows, sorted by end time. Free it with g_sequence_free(). */
typedef GSequence CaptureRowAllocator;

CaptureRowAllocator *capture_row_allocator_new (void);

/* Returns a pointer to the row's caller-defined id, which is 0 for a new row and stays valid until @self
 * is freed. */
guint *capture_row_allocator_assign_row (CaptureRowAllocator *self, const CaptureClippedSpan *clipped);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureRowAllocator, g_sequence_free)
