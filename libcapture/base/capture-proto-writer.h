/* Appends the fields of a protocol buffer to a GString. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Appends a varint without a tag, for a packed repeated field. */
void capture_proto_put_varint (GString *out, uint64_t value);

void capture_proto_put_uint (GString *out, guint field, uint64_t value);
void capture_proto_put_fixed64 (GString *out, guint field, uint64_t value);
void capture_proto_put_double (GString *out, guint field, double value);
void capture_proto_put_string (GString *out, guint field, const char *text);

/* The bytes appended between these two calls are the field's content. The calls may nest. */
size_t capture_proto_open (GString *out, guint field);
void capture_proto_close (GString *out, size_t opened);
