/* Decodes the value in the payload of an attribute or DATA record. */
#pragma once

#include "base/capture-bytes.h"
#include "format/capture-value.h"

/* Added to a site kind if the record has CAPTURE_IMPL_PAYLOAD_IS_UNSIGNED or CAPTURE_IMPL_PAYLOAD_IS_JSON. */
constexpr uint8_t CAPTURE_RECORD_VALUE_IS_JSON = 0x80;

/* @words follow the record's id or scope, and may be in shared memory. A number needs at least one. The text
 * of the result is stored in @text. */
CaptureValue
capture_record_decode_value (uint8_t site_kind, const uint64_t *words, uint32_t n_words, CaptureBuffer *text);
