/* Temporary files that hold chunks until the collector decodes them.
 *
 * Each spill worker has its own CaptureSpillWriter, because the kernel serializes writes to one file. A file
 * is deleted once it is full and its chunks have been cleared. Together, the files of a recording take at
 * most 4 GiB, and never more space than they leave free on their file system. */
#pragma once

#include "base/capture-bytes.h"
#include "probe/capture-segment.h"

typedef struct _CaptureSpillFile CaptureSpillFile;

/* Shared by the files of one recording, which it must outlive. Initialize it to zeros. */
typedef struct
{
  _Atomic uint64_t n_bytes;
  _Atomic int error_number; /* of the latest failed write, or 0 */
} CaptureSpillUsage;

typedef struct
{
  CaptureSpillFile *file; /* a reference, or nullptr */
  uint32_t offset;
  uint32_t size;
} CaptureSpillLocation;

/* Initialize all but @usage to zeros. Not thread-safe. */
typedef struct
{
  CaptureSpillUsage *usage;
  CaptureSpillFile *file;
  uint32_t offset;
  CaptureBuffer encoded;
} CaptureSpillWriter;

/* Stores a copy of @chunk, which has room for @capacity records. Returns false if the size limit is reached
 * or the write fails. */
bool capture_spill_writer_add_chunk (CaptureSpillWriter *self,
                                     const CaptureChunk *chunk,
                                     uint32_t capacity,
                                     CaptureSpillLocation *location);
void capture_spill_writer_clear (CaptureSpillWriter *self);

/* Returns the chunk, which @buffer owns, or nullptr if it cannot be read. Any thread. */
const CaptureChunk *capture_spill_location_read_chunk (const CaptureSpillLocation *self,
                                                       uint32_t capacity,
                                                       CaptureBuffer *buffer);
void capture_spill_location_clear (CaptureSpillLocation *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureSpillWriter, capture_spill_writer_clear)
