/* Lets several threads add the records of different profiled threads to one writer.
 *
 * While the writer is shared, each caller holds its lock, which also protects the callers' own shared state.
 * Only capture_writer_add_packed_zones() releases it, while it encodes a long run of zones or compresses a
 * full block, which is where a busy collector spends its time. A caller must therefore not access the zones
 * of another caller's thread, and must not flush. */
#pragma once

#include "capture-writer.h"

/* Call it while no other thread uses the writer. */
void capture_writer_set_shared (CaptureWriter *self, bool is_shared);
bool capture_writer_is_shared (const CaptureWriter *self);

/* These do nothing unless the writer is shared. */
void capture_writer_lock (CaptureWriter *self);
void capture_writer_unlock (CaptureWriter *self);
