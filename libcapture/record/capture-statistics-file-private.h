/* Reads a consistent state of a statistics-only raw file and its sidecar, while the program may be rewriting
 * both. It never maps them. */
#pragma once

#include "base/capture-input.h"
#include "probe/capture-raw.h"
#include "probe/capture-reducer.h"

typedef struct
{
  CaptureRawHeader header;
  CaptureReducer reducer; /* has every record that was read; its sites are @sites */
  GByteArray *sites;
  bool has_writer;
  uint64_t corrupt_offset; /* where the log was found corrupt or truncated, or 0 */
  char *missing_sidecar;   /* its name, if it may have had records; or nullptr */
} CaptureStatisticsFile;

/* Clear @self also after a failure. */
bool capture_statistics_file_read (CaptureStatisticsFile *self, const CaptureInput *input, GError **error);
void capture_statistics_file_clear (CaptureStatisticsFile *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureStatisticsFile, capture_statistics_file_clear)
