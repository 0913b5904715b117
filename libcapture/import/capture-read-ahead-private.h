/* Reads and decodes a file on a worker thread, up to 2 MB ahead of the one thread that parses it. */
#pragma once

#include "capture-input-decoder.h"

typedef struct _CaptureReadAhead CaptureReadAhead;

/* Nothing else may use @decoder until this has returned its last byte or is freed. Returns nullptr if no
 * thread can be created. */
CaptureReadAhead *capture_read_ahead_new (CaptureInputDecoder *decoder);
void capture_read_ahead_free (CaptureReadAhead *self);

/* As capture_input_decoder_read(). */
gssize capture_read_ahead_read (CaptureReadAhead *self, char *out, size_t size, GError **error);
