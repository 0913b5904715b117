/* The typed value of an attribute or of a DATA record, and its text forms. All functions are thread-safe. */
#pragma once

#include "base/capture-json.h"

typedef enum
{
  CAPTURE_VALUE_INTEGER,
  CAPTURE_VALUE_REAL, /* may be a NaN or an infinity */
  CAPTURE_VALUE_STRING,
  CAPTURE_VALUE_JSON, /* a boolean, null, array or object, or a number or string that fits no other type */
} CaptureValueType;

typedef struct
{
  CaptureValueType type;
  union
  {
    int64_t integer;
    double real;
  };

  /* A string, or JSON source. For an imported real, its source if formatting might not reproduce it, as in
   * 1.50 or 1e3. Otherwise nullptr. Not owned. A reader returns only valid UTF-8. */
  const char *text;
} CaptureValue;

typedef struct
{
  const char *key;
  CaptureValue value;
} CaptureAttribute;

static inline CaptureValue
capture_value_from_integer (int64_t integer)
{
  return (CaptureValue) { CAPTURE_VALUE_INTEGER, .integer = integer };
}

static inline CaptureValue
capture_value_from_real (double real)
{
  return (CaptureValue) { CAPTURE_VALUE_REAL, .real = real };
}

static inline CaptureValue
capture_value_from_string (const char *text)
{
  return (CaptureValue) { CAPTURE_VALUE_STRING, .text = text };
}

static inline CaptureValue
capture_value_from_json (const char *source)
{
  return (CaptureValue) { CAPTURE_VALUE_JSON, .text = source };
}

static inline bool
capture_value_is_number (const CaptureValue *self)
{
  return self->type == CAPTURE_VALUE_INTEGER || self->type == CAPTURE_VALUE_REAL;
}

/* @self must be a number. */
static inline double
capture_value_to_double (const CaptureValue *self)
{
  return self->type == CAPTURE_VALUE_INTEGER ? (double) self->integer : self->real;
}

/* Returns @self as text for any locale: its own, or a number formatted into @buffer. A real has a point or an
 * exponent, or is NaN, Infinity or -Infinity. A string is not quoted. */
const char *capture_value_format (const CaptureValue *self, char buffer[G_ASCII_DTOSTR_BUF_SIZE]);

/* Like capture_value_format(), but an integer has the locale's grouping. Free the result with g_free(). */
char *capture_value_describe (const CaptureValue *self);

/* A real that is not finite, and JSON source that is not valid, are added as strings. */
void capture_json_add_value (CaptureJsonWriter *json, const char *key, const CaptureValue *value);

/* Adds each CaptureAttribute as a member of the open object. @attributes may be nullptr. */
void capture_json_add_attributes (CaptureJsonWriter *json, const GArray *attributes);

/* Returns @attributes as a compact JSON object, or nullptr if there are none. Free it with g_free(). */
char *capture_attributes_to_json (const GArray *attributes);

/* Returns the value of the last CaptureAttribute with @key, or nullptr. @attributes may be nullptr. */
const CaptureValue *capture_attributes_find (const GArray *attributes, const char *key);
