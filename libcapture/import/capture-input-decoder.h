/* Reads a file sequentially, once. It decompresses gzip and zstd, and converts UTF-16 and UTF-32 with a byte
 * order mark to UTF-8. Reading reports progress and checks for cancellation. One thread at a time may use a
 * decoder. */
#pragma once

#include "base/capture-input.h"

typedef struct _CaptureInputDecoder CaptureInputDecoder;

/* @input may be a pipe, and must outlive the decoder. Reads the first @head_size decoded bytes. */
CaptureInputDecoder *capture_input_decoder_new (const CaptureInput *input,
                                                size_t head_size,
                                                GCancellable *cancellable,
                                                GError **error);
void capture_input_decoder_free (CaptureInputDecoder *self);

/* Returns those bytes, or all if there are fewer, NUL-terminated. They are valid until the first read. */
const char *capture_input_decoder_get_head (CaptureInputDecoder *self, size_t *size);

/* Returns how many bytes it has read, which is 0 only at the end, or -1 on failure. */
gssize capture_input_decoder_read (CaptureInputDecoder *self, char *out, size_t size, GError **error);

/* Whether the file is compressed or needs a character set conversion. */
bool capture_input_decoder_is_encoded (CaptureInputDecoder *self);

/* Whether the file ended within compressed data. */
bool capture_input_decoder_is_truncated (CaptureInputDecoder *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureInputDecoder, capture_input_decoder_free)
