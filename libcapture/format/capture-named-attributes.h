/* Encodes and decodes the attributes of a span that have a key and a typed value.
 *
 * The fields of one are a CaptureStoredType, the key and a NUL, and then either 8 bytes of a number, or text
 * and at least one NUL. So readers return pointers into the fields, and copy nothing. */
#pragma once

#include "capture-span-attributes.h"

/* The limit on the distinct keys that capture_attributes_set_named() adds to one span. */
constexpr guint CAPTURE_MAX_KEYS_PER_SPAN = 256;

/* The first four equal the CaptureValueType. */
typedef enum : uint8_t
{
  CAPTURE_STORED_INTEGER,
  CAPTURE_STORED_REAL,
  CAPTURE_STORED_STRING,
  CAPTURE_STORED_JSON,
  CAPTURE_STORED_REAL_SOURCE, /* a real, as text */
  CAPTURE_N_STORED_TYPES,
} CaptureStoredType;

/* Appends @attribute, even if its key is present. Invalid UTF-8 in its text is read as Latin-1. Its key must
 * be valid. */
void capture_attributes_put_named (CaptureBuffer *attributes, const CaptureAttribute *attribute);

/* The same, but replaces the value of its key, if present. Returns false, with no effect, if that would
 * exceed CAPTURE_MAX_KEYS_PER_SPAN. Amortized O(keys), however many other attributes the span has. */
bool capture_attributes_set_named (CaptureBuffer *attributes, const CaptureAttribute *attribute);

/* Appends each member of the JSON object @json, which need not be NUL-terminated. If it is malformed, appends
 * its text under the key "args". */
void capture_attributes_put_json_members (CaptureBuffer *attributes, const char *json, size_t size);

/* Returns false if @fields are malformed. @attribute points into them. */
bool capture_named_attribute_decode (CaptureCursor fields, CaptureAttribute *attribute);

/* Sets @value to that of @key in the span at @index, or returns false. If an import repeated the key, the
 * last value applies. Allocates nothing: the text belongs to @self. */
bool
capture_spans_find_attribute (const CaptureSpans *self, uint32_t index, const char *key, CaptureValue *value);

/* Iterates over a span's named attributes in the same way. _next() returns false after the last. */
typedef CaptureCursor CaptureAttributeIterator;
CaptureAttributeIterator capture_spans_iterate_attributes (const CaptureSpans *self, uint32_t index);
bool capture_attribute_iterator_next (CaptureAttributeIterator *self, CaptureAttribute *attribute);

/* Replaces the attributes of @span with copies of the named ones among the encoded @attributes. */
void capture_span_decode_attributes (CaptureSpan *span, CaptureCursor attributes);

/* Gives @copy, a shallow copy of a span, attributes of its own. */
void capture_span_unshare_attributes (CaptureSpan *copy);
