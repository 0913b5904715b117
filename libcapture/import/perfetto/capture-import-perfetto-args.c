/* Converts Perfetto's debug annotations to JSON. */
#include "capture-import-perfetto-private.h"

#include <inttypes.h>

#include "base/capture-text.h"
#include "format/capture-value.h"

#define MAX_NESTING 64

/* With interning, a small input can expand to many copies of a long string. */
#define MAX_ARGS_SIZE ((size_t) 8 * 1024 * 1024)

enum
{
  ARG_NAME_IID = 1,
  ARG_BOOL = 2,
  ARG_UINT = 3,
  ARG_INT = 4,
  ARG_DOUBLE = 5,
  ARG_STRING = 6,
  ARG_POINTER = 7,
  ARG_NESTED = 8,
  ARG_JSON = 9,
  ARG_NAME = 10,
  ARG_MEMBER = 11,
  ARG_ELEMENT = 12,
  ARG_STRING_IID = 17,

  NESTED_TYPE = 1,
  NESTED_KEY = 2,
  NESTED_MEMBER = 3,
  NESTED_ELEMENT = 4,
  NESTED_INT = 5,
  NESTED_DOUBLE = 6,
  NESTED_BOOL = 7,
  NESTED_STRING = 8,

  INTERNED_TEXT = 2,
};

typedef struct
{
  CaptureJsonWriter json;
  CapturePerfettoSequence *sequence;
  bool is_complete;
} Writer;

static void append_value (Writer *self, CaptureCursor annotation, guint depth);

static void
append_string (Writer *self, CaptureCursor text)
{
  capture_json_add_string_len (&self->json, nullptr, (const char *) text.at, (size_t) (text.end - text.at));
}

static void
append_key (Writer *self, CaptureCursor name)
{
  capture_json_add_key (&self->json, (const char *) name.at, (size_t) (name.end - name.at));
}

static CaptureCursor
get_interned_text (Writer *self, CaptureInternedKind kind, uint64_t iid)
{
  CaptureCursor entry = capture_perfetto_sequence_look_up (self->sequence, kind, iid);

  self->is_complete &= !entry.bad;
  return capture_proto_find (entry, INTERNED_TEXT).bytes;
}

/* JSON has no literal for infinity or NaN. The writer reads one as an attribute's own value; within an object
 * or an array it becomes a string. */
static void
append_double (Writer *self, double value, guint depth)
{
  CaptureValue real = capture_value_from_real (value);
  char text[G_ASCII_DTOSTR_BUF_SIZE];

  if (depth == 1 && !isfinite (value))
    capture_json_add_raw (&self->json, nullptr, capture_value_format (&real, text), -1);
  else
    capture_json_add_value (&self->json, nullptr, &real);
}

/* @source becomes a string unless it is valid JSON. */
static void
append_json (Writer *self, CaptureCursor source)
{
  g_autofree char *text = g_utf8_make_valid ((const char *) source.at, source.end - source.at);
  CaptureValue value = capture_value_from_json (text);

  capture_json_add_value (&self->json, nullptr, &value);
}

static void
append_pointer (Writer *self, uint64_t address)
{
  char text[sizeof "0xffffffffffffffff"];

  g_snprintf (text, sizeof text, "0x%" PRIx64, address);
  capture_json_add_string (&self->json, nullptr, text);
}

/* Returns false if @kind is not a scalar type. */
static bool
append_scalar (Writer *self, uint64_t kind, const CaptureProtoField *field, guint depth)
{
  if (kind == ARG_BOOL)
    capture_json_add_bool (&self->json, nullptr, field->value != 0);
  else if (kind == ARG_UINT)
    capture_json_add_uint (&self->json, nullptr, field->value);
  else if (kind == ARG_INT)
    capture_json_add_int (&self->json, nullptr, (int64_t) field->value);
  else if (kind == ARG_POINTER)
    append_pointer (self, field->value);
  else if (kind == ARG_DOUBLE)
    append_double (self, capture_proto_to_double (field->value), depth);
  else if (kind == ARG_JSON && capture_cursor_get_remaining (&field->bytes) > 0)
    append_json (self, field->bytes);
  else if (kind == ARG_STRING || kind == ARG_JSON)
    append_string (self, field->bytes);
  else if (kind == ARG_STRING_IID)
    append_string (self, get_interned_text (self, CAPTURE_INTERNED_ARG_STRING, field->value));
  else
    return false;

  return true;
}

/* Returns whether another entry at @depth is within the nesting and size limits. */
static bool
check_limits (Writer *self, guint depth)
{
  bool fits = depth <= MAX_NESTING && self->json.text->len <= MAX_ARGS_SIZE;

  self->is_complete &= fits;
  return fits;
}

static CaptureCursor
read_key (CaptureCursor *keys)
{
  for (CaptureProtoField field; capture_proto_next (keys, &field);)
    if (field.number == NESTED_KEY)
      return field.bytes;

  return capture_cursor ("", 0);
}

/* The legacy encoding of a dictionary or an array, with separate lists of keys and values. */
static void
append_nested (Writer *self, CaptureCursor value, guint depth)
{
  static const uint64_t kinds[] = { ARG_INT, ARG_DOUBLE, ARG_BOOL, ARG_STRING };
  bool is_array = capture_proto_find (value, NESTED_TYPE).value == 2;
  CaptureCursor keys = value;
  CaptureProtoField field;

  for (CaptureCursor rest = value; capture_proto_next (&rest, &field);)
    if (field.number >= NESTED_INT && field.number <= NESTED_STRING &&
        append_scalar (self, kinds[field.number - NESTED_INT], &field, depth))
      return;

  (is_array ? capture_json_begin_array : capture_json_begin_object) (&self->json, nullptr);
  while (capture_proto_next (&value, &field))
    if (field.number == (is_array ? NESTED_ELEMENT : NESTED_MEMBER) && check_limits (self, depth))
      {
        if (!is_array)
          append_key (self, read_key (&keys));
        append_nested (self, field.bytes, depth + 1);
      }
  (is_array ? capture_json_end_array : capture_json_end_object) (&self->json);
}

static void
append_member (Writer *self, CaptureCursor annotation, guint depth)
{
  CaptureProtoField iid = capture_proto_find (annotation, ARG_NAME_IID);

  if (!check_limits (self, depth))
    return;

  if (iid.number != 0)
    append_key (self, get_interned_text (self, CAPTURE_INTERNED_ARG_NAME, iid.value));
  else
    append_key (self, capture_proto_find (annotation, ARG_NAME).bytes);
  append_value (self, annotation, depth + 1);
}

static void
append_entries (Writer *self, CaptureCursor annotation, uint64_t kind, guint depth)
{
  (kind == ARG_MEMBER ? capture_json_begin_object : capture_json_begin_array) (&self->json, nullptr);
  for (CaptureProtoField field; capture_proto_next (&annotation, &field);)
    if (field.number == kind && kind == ARG_MEMBER)
      append_member (self, field.bytes, depth);
    else if (field.number == kind && check_limits (self, depth))
      append_value (self, field.bytes, depth + 1);
  (kind == ARG_MEMBER ? capture_json_end_object : capture_json_end_array) (&self->json);
}

static void
append_value (Writer *self, CaptureCursor annotation, guint depth)
{
  CaptureCursor rest = annotation;

  for (CaptureProtoField field; capture_proto_next (&rest, &field);)
    {
      if (field.number == ARG_NESTED)
        append_nested (self, field.bytes, depth);
      else if (field.number == ARG_MEMBER || field.number == ARG_ELEMENT)
        append_entries (self, annotation, field.number, depth);
      else if (!append_scalar (self, field.number, &field, depth))
        {
          self->is_complete &= field.number == ARG_NAME || field.number == ARG_NAME_IID;
          continue;
        }

      return;
    }

  self->is_complete &= !rest.bad;
  capture_json_add_null (&self->json, nullptr);
}

bool
capture_perfetto_append_arg (GString *out, CapturePerfettoSequence *sequence, CaptureCursor annotation)
{
  Writer self = { capture_json_writer_for_string (out, CAPTURE_JSON_COMPACT), sequence, true };

  append_member (&self, annotation, 0);
  return self.is_complete;
}
