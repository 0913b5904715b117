/* See capture-foreign-format-private.h. */
#include "capture-foreign-format-private.h"

#include "base/capture-proto-reader.h"

#define MAGIC(bytes, name) { (bytes), sizeof (bytes) - 1, (name) }

static const struct
{
  const char *bytes;
  size_t size;
  const char *name;
} magics[] = {
  MAGIC ("PERFILE2", "perf.data"),
  MAGIC ("SIMPLEPERF\1\0", "simpleperf"),
  MAGIC ("FLR\0", "Java Flight Recorder"),
  MAGIC ("\x10\0\x04\x46\x78\x54\x16\0", "Fuchsia FXT"),
  MAGIC ("\x17\x08\x44tracing", "trace-cmd"),
  MAGIC ("SQLite format 3\0", "SQLite"),
  MAGIC ("\177ELF", "ELF"),
  MAGIC ("PK\3\4", "ZIP"),
  MAGIC ("\3757zXZ\0", "xz"),
  MAGIC ("\x04\x22\x4d\x18", "LZ4"),
};

/* The fields of a protobuf message, as a bit for each number below 64. */
typedef struct
{
  uint64_t varints;
  uint64_t strings; /* the length-delimited fields */
  bool has_other;
} FieldSet;

#define BIT(number) (UINT64_C (1) << (number))

/* As capture_proto_next(), but a length-delimited field that extends past @message is truncated. */
static bool
read_partial_field (CaptureCursor *message, CaptureProtoField *field)
{
  CaptureCursor start = *message;

  if (capture_proto_next (message, field))
    return true;

  uint64_t tag = capture_get_uint (&start);

  capture_get_uint (&start);
  *field = (CaptureProtoField){ tag >> 3, CAPTURE_PROTO_BYTES, .bytes = start };
  *message = capture_cursor ("", 0);
  return !start.bad && (tag & 7) == CAPTURE_PROTO_BYTES;
}

static FieldSet
list_fields (CaptureCursor message)
{
  FieldSet fields = { 0 };

  for (CaptureProtoField field; read_partial_field (&message, &field);)
    if (field.number < 64 && field.type == CAPTURE_PROTO_VARINT)
      fields.varints |= BIT (field.number);
    else if (field.number < 64 && field.type == CAPTURE_PROTO_BYTES)
      fields.strings |= BIT (field.number);
    else
      fields.has_other = true;

  return fields;
}

static bool
has_only_fields (FieldSet fields, uint64_t varints, uint64_t strings)
{
  return !fields.has_other && (fields.varints & ~varints) == 0 && (fields.strings & ~strings) == 0;
}

/* An XPlane has an id, a name such as “/host:CPU”, and lists in the fields 3 to 6. */
static bool
is_xplane (CaptureCursor message)
{
  static const char *const prefixes[] = { "/host:", "/device:", "Task Environment", "Host Threads" };
  CaptureCursor name = capture_proto_find (message, 2).bytes;

  for (guint i = 0; i < G_N_ELEMENTS (prefixes); i++)
    if (capture_cursor_get_remaining (&name) >= strlen (prefixes[i]) &&
        memcmp (name.at, prefixes[i], strlen (prefixes[i])) == 0)
      return has_only_fields (list_fields (message), BIT (1),
                              BIT (2) | BIT (3) | BIT (4) | BIT (5) | BIT (6));

  return false;
}

/* A pprof ValueType is two indexes into the string table. */
static bool
is_pprof_value_type (CaptureCursor message)
{
  FieldSet fields = list_fields (message);

  return fields.varints == (BIT (1) | BIT (2)) && has_only_fields (fields, fields.varints, 0);
}

/* Each OTLP entry has a resource, which is a list of attributes, and a list of scopes. */
static bool
is_otlp_entry (CaptureCursor message)
{
  FieldSet fields = list_fields (message);
  FieldSet attribute = list_fields (capture_proto_find (capture_proto_find (message, 1).bytes, 1).bytes);

  return (fields.strings & BIT (2)) != 0 && has_only_fields (fields, 0, BIT (1) | BIT (2) | BIT (3)) &&
         attribute.strings == (BIT (1) | BIT (2)) && has_only_fields (attribute, 0, attribute.strings);
}

/* Like a Perfetto trace, these formats are a message with a repeated message in field 1. */
static const char *
identify_protobuf (CaptureCursor file)
{
  CaptureProtoField field;

  while (read_partial_field (&file, &field) && field.number < 16)
    if (field.number == 1)
      return is_xplane (field.bytes)             ? "XPlane (TensorFlow, JAX)"
             : is_pprof_value_type (field.bytes) ? "pprof"
             : is_otlp_entry (field.bytes)       ? "OpenTelemetry (OTLP)"
                                                 : nullptr;

  return nullptr;
}

const char *
capture_identify_foreign_format (const char *head, size_t size)
{
  for (guint i = 0; i < G_N_ELEMENTS (magics); i++)
    if (size >= magics[i].size && memcmp (head, magics[i].bytes, magics[i].size) == 0)
      return magics[i].name;

  if (size >= 10 && memcmp (head, "BZh", 3) == 0 && memcmp (head + 4, "1AY&SY", 6) == 0)
    return "bzip2";

  return identify_protobuf (capture_cursor (head, size));
}
