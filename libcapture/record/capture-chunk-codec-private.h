/* A lossless encoding of record words for spilled chunks. It takes a few cycles for each word, and stores a
 * typical begin or end in two bytes. No file keeps it beyond a recording. Thread-safe. */
#pragma once

#include "base/capture-bytes.h"

/* Appends @words to @out. They may have any content, and may be modified concurrently. */
void capture_chunk_codec_encode (const uint64_t *words, size_t n_words, CaptureBuffer *out);

/* Returns false unless @in holds exactly @n_words. */
bool capture_chunk_codec_decode (CaptureCursor in, uint64_t *words, size_t n_words);
