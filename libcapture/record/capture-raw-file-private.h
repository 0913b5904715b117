/* Reads and validates the header and blocks of a raw file. It never maps the file, because another process
 * may truncate it. Thread-safe. */
#pragma once

#include "probe/capture-raw.h"
#include "base/capture-input.h"

bool capture_raw_file_has_signature (int fd);

/* Fails if the header is truncated, corrupt or of a later version. */
bool capture_raw_file_read_header (int fd, const char *name, CaptureRawHeader *header, GError **error);

/* Whether the program may still append to the file. */
bool capture_raw_file_is_growing (int fd);

/* Whether this part of the header matches its checksum, if it has one. */
bool capture_raw_file_verify_header_part (const CaptureRawHeader *header, CaptureRawPart part);

/* The same for all of its checksums. */
bool capture_raw_file_verify_header (const CaptureRawHeader *header);

/* Returns false unless there is a valid block at @offset. A chunk's payload may still be truncated. */
bool capture_raw_file_read_block (int fd, uint64_t offset, CaptureRawBlock *block);
