/* A data source that reads a raw file, which may be growing. It finishes when it has read everything and the
 * file's program has exited or finished the file. */
#pragma once

#include "capture-data-source-private.h"
#include "capture-raw-file-reader.h"
#include "record/capture-record-decoder-private.h"

/* If @live_clock is nullptr, reads the whole file, and sets the trace's origin to the file's; stopping the
 * source then discards any backlog, which may be gigabytes. Otherwise the file is this process's own, and
 * only records from now on are read. */
CaptureDataSource *capture_raw_file_reader_new (const CaptureInput *input,
                                                CaptureClock *live_clock,
                                                CaptureWriter *writer,
                                                GError **error);
