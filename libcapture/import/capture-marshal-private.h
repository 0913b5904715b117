/* Parses the data types of Python's marshal format, versions 0 to 5. Code objects are rejected, and nothing
 * is evaluated. A value's strings point into the input. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define CAPTURE_MARSHAL_FLAG_REF 0x80

typedef enum : uint8_t
{
  CAPTURE_MARSHAL_CONSTANT, /* None, True or False */
  CAPTURE_MARSHAL_NUMBER,
  CAPTURE_MARSHAL_STRING,
  CAPTURE_MARSHAL_TUPLE,
  CAPTURE_MARSHAL_DICT, /* its items are keys and values in turn */
} CaptureMarshalType;

typedef struct _CaptureMarshalValue CaptureMarshalValue;
struct _CaptureMarshalValue
{
  CaptureMarshalType type;
  uint32_t size; /* the number of bytes or items */
  union
  {
    double number;
    const char *text;
    const CaptureMarshalValue *items;
  };
};

typedef enum
{
  CAPTURE_MARSHAL_OK,
  CAPTURE_MARSHAL_TRUNCATED,
  CAPTURE_MARSHAL_INVALID,
  CAPTURE_MARSHAL_TOO_LARGE,
} CaptureMarshalStatus;

/* Reads one value, and advances @at past it, or else to the error. Its items are allocated with g_malloc()
 * and added to @allocations. References are resolved, and never form a cycle. */
CaptureMarshalStatus
capture_marshal_parse (const char **at, const char *end, GPtrArray *allocations, CaptureMarshalValue *value);
