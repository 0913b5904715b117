/* Finds the zones that were open on a thread at a past time, by replaying the records of its zone stream.
 *
 * It reads the open block in the encoder, and earlier blocks from the file, so adding zones costs nothing
 * extra. A seek forwards continues from the last position, and skips whole blocks through the index: it reads
 * at most one block. A zeroed replay is valid. */
#pragma once

#include "capture-writer-internal.h"

typedef enum
{
  CAPTURE_REPLAY_NO_BLOCK,
  CAPTURE_REPLAY_OPEN_BLOCK,
  CAPTURE_REPLAY_SEALED_BLOCK,
} CaptureReplaySource;

typedef struct
{
  guint *sites; /* of the open zones, outermost first */
  guint depth;

  /*< private >*/
  guint capacity;
  CaptureReplaySource source;
  uint64_t block_number;     /* of the open block: CaptureZoneWriter.n_blocks */
  CaptureZoneEncoder sealed; /* the columns of the sealed block */
  int64_t seek_ns;
  int64_t record_ns; /* the time of the last record that was applied */
  size_t n_records;  /* applied from this block */
  size_t opcode_offset;
  size_t high_delta_offset;
} CaptureZoneReplay;

/* Sets `sites` to the zones that are open after all of the records of @zones up to and including @time_ns.
 * Returns the time of the next record, or CAPTURE_TIME_MAX if there is none yet. */
int64_t capture_zone_replay_seek (CaptureZoneReplay *self,
                                  CaptureWriter *writer,
                                  const CaptureZoneWriter *zones,
                                  int64_t time_ns);

/* Frees the buffers, and leaves a zeroed replay. */
void capture_zone_replay_clear (CaptureZoneReplay *self);
