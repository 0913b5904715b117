/* Decodes the fields of a protobuf message in memory, without copying. The functions are inline, because they
 * run for every field. */
#pragma once

#include "capture-bytes.h"

typedef enum
{
  CAPTURE_PROTO_VARINT = 0,
  CAPTURE_PROTO_FIXED64 = 1,
  CAPTURE_PROTO_BYTES = 2,
  CAPTURE_PROTO_FIXED32 = 5,
} CaptureProtoType;

/* Either @value or @bytes is set, depending on @type. The other is 0 or empty. */
typedef struct
{
  uint64_t number;
  CaptureProtoType type;
  uint64_t value;
  CaptureCursor bytes;
} CaptureProtoField;

static inline uint64_t
capture_proto_get_fixed (CaptureCursor *message, size_t size)
{
  uint64_t value = 0;

  if (capture_cursor_get_remaining (message) < size)
    return capture_cursor_fail (message);

  memcpy (&value, message->at, size);
  message->at += size;
  return GUINT64_FROM_LE (value);
}

/* Returns false at the end of @message, and also sets its bad flag if it is malformed. */
G_ALWAYS_INLINE static inline bool
capture_proto_next (CaptureCursor *message, CaptureProtoField *field)
{
  uint64_t tag;

  if (capture_cursor_get_remaining (message) == 0)
    return false;

  tag = capture_get_uint (message);
  *field = (CaptureProtoField) { tag >> 3, (CaptureProtoType) (tag & 7), 0, capture_cursor ("", 0) };
  if (field->type == CAPTURE_PROTO_VARINT)
    field->value = capture_get_uint (message);
  else if (field->type == CAPTURE_PROTO_BYTES)
    field->bytes = capture_get_bytes (message);
  else if (field->type == CAPTURE_PROTO_FIXED64 || field->type == CAPTURE_PROTO_FIXED32)
    field->value = capture_proto_get_fixed (message, field->type == CAPTURE_PROTO_FIXED64 ? 8 : 4);
  else
    capture_cursor_fail (message);

  if (field->number == 0)
    capture_cursor_fail (message);
  return !message->bad;
}

/* Returns the last field with @number, in O(size of @message). If there is none, the result's number is 0. */
static inline CaptureProtoField
capture_proto_find (CaptureCursor message, uint64_t number)
{
  CaptureProtoField found = { .bytes = capture_cursor ("", 0) };

  for (CaptureProtoField field; capture_proto_next (&message, &field);)
    if (field.number == number)
      found = field;

  return found;
}

/* Appends a repeated field's numbers, which are of @type and may be packed, to an array of uint64_t. */
static inline void
capture_proto_collect (CaptureProtoField field, CaptureProtoType type, GArray *values)
{
  if (field.type != CAPTURE_PROTO_BYTES)
    g_array_append_val (values, field.value);

  while (capture_cursor_get_remaining (&field.bytes) > 0)
    {
      uint64_t value = type == CAPTURE_PROTO_VARINT ? capture_get_uint (&field.bytes)
                                                    : capture_proto_get_fixed (&field.bytes, 8);

      if (!field.bytes.bad)
        g_array_append_val (values, value);
    }
}

static inline double
capture_proto_to_double (uint64_t bits)
{
  double value;

  memcpy (&value, &bits, sizeof value);
  return value;
}
