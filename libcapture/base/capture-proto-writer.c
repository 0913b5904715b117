#include "capture-proto-writer.h"

#include <string.h>

enum
{
  WIRE_VARINT,
  WIRE_FIXED64,
  WIRE_BYTES,
};

void
capture_proto_put_varint (GString *out, uint64_t value)
{
  for (; value >= 0x80; value >>= 7)
    g_string_append_c (out, (char) (value | 0x80));
  g_string_append_c (out, (char) value);
}

void
capture_proto_put_uint (GString *out, guint field, uint64_t value)
{
  capture_proto_put_varint (out, field << 3 | WIRE_VARINT);
  capture_proto_put_varint (out, value);
}

void
capture_proto_put_fixed64 (GString *out, guint field, uint64_t value)
{
  uint64_t bytes = GUINT64_TO_LE (value);

  capture_proto_put_varint (out, field << 3 | WIRE_FIXED64);
  g_string_append_len (out, (const char *) &bytes, sizeof bytes);
}

void
capture_proto_put_double (GString *out, guint field, double value)
{
  uint64_t bits;

  memcpy (&bits, &value, sizeof bits);
  capture_proto_put_fixed64 (out, field, bits);
}

void
capture_proto_put_string (GString *out, guint field, const char *text)
{
  size_t opened = capture_proto_open (out, field);

  g_string_append (out, text);
  capture_proto_close (out, opened);
}

size_t
capture_proto_open (GString *out, guint field)
{
  capture_proto_put_varint (out, field << 3 | WIRE_BYTES);
  g_string_append_c (out, '\0');
  return out->len - 1;
}

/* One byte was reserved for the size, which is nearly always enough. */
void
capture_proto_close (GString *out, size_t opened)
{
  size_t size = out->len - opened - 1;

  for (; size >= 0x80; size >>= 7)
    g_string_insert_c (out, (gssize) opened++, (char) (size | 0x80));
  out->str[opened] = (char) size;
}
