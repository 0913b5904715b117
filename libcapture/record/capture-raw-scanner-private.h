/* Iterates over the blocks of a raw file, which may be growing, and resynchronises after corrupt data. */
#pragma once

#include "capture-raw-file-private.h"

/* Initialise @fd and @offset, and zero the rest. */
typedef struct
{
  int fd;
  uint64_t offset; /* of the next block */
  bool has_ended;  /* the file is truncated, so no more blocks can follow */
} CaptureRawScanner;

typedef enum
{
  CAPTURE_RAW_SCAN_END,
  CAPTURE_RAW_SCAN_BLOCK,     /* its payload may be truncated, which the next call reports */
  CAPTURE_RAW_SCAN_CORRUPT,   /* the result is the range that was skipped */
  CAPTURE_RAW_SCAN_TRUNCATED, /* the result is an empty range at the end of the file */
} CaptureRawScanStatus;

typedef struct
{
  uint64_t from; /* a block's payload, or else as above */
  uint64_t to;
  CaptureRawBlock block;
} CaptureRawScanResult;

/* @declared_size is the size in the header. A file that is not growing is read to its actual end. */
CaptureRawScanStatus capture_raw_scanner_find_next (CaptureRawScanner *self,
                                                    uint64_t declared_size,
                                                    bool is_growing,
                                                    CaptureRawScanResult *result);
