/* Encodes and decodes a sequence: an array of 64-bit numbers whose length the reader knows.
 *
 * Each group of 128 numbers is stored as they are, as differences, or as one constant difference, whichever
 * is smallest. The first byte of each number goes to one column and its other bytes to another, since the two
 * have different distributions. docs/formats.md specifies the layout. */
#pragma once

#include "base/capture-bytes.h"

void capture_put_sequence (CaptureBuffer *out, const uint64_t *numbers, size_t n_numbers);

/* Sets all of @numbers, even if it marks @in as bad. Skips the sequence if @numbers is null. */
void capture_get_sequence (CaptureCursor *in, uint64_t *numbers, size_t n_numbers);
