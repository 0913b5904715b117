/* Implements capture-marshal-private.h, after CPython's Python/marshal.c. */
#include "capture-marshal-private.h"

#include <math.h>

#include "base/capture-json-reader.h"

static constexpr guint MAX_DEPTH = 8;
static constexpr guint MAX_VALUE_COUNT = 16 * 1024 * 1024;
static constexpr int DIGIT_BITS = 15;
static constexpr int MAX_DIGIT_COUNT = 8;

typedef struct
{
  const char *at;
  const char *end;
  CaptureMarshalStatus status;
  GPtrArray *allocations;
  GArray *references; /* CaptureMarshalValue; a container is a constant until it is complete */
  GArray *stack;      /* the items of the open containers */
  guint value_count;
} Parser;

static bool read_value (Parser *self, guint depth, CaptureMarshalValue *value);

static bool
set_failure (Parser *self, CaptureMarshalStatus status)
{
  if (self->status == CAPTURE_MARSHAL_OK)
    self->status = status;
  return false;
}

/* Returns nullptr at the end of the input. */
static const char *
read_bytes (Parser *self, uint64_t size)
{
  if (size > (uint64_t) (self->end - self->at))
    {
      set_failure (self, CAPTURE_MARSHAL_TRUNCATED);
      return nullptr;
    }

  self->at += size;
  return self->at - size;
}

static uint64_t
read_little_endian (Parser *self, guint size)
{
  const char *bytes = read_bytes (self, size);
  uint64_t number = 0;

  for (guint i = 0; bytes != nullptr && i < size; i++)
    number |= (uint64_t) (uint8_t) bytes[i] << (8 * i);

  return number;
}

static CaptureMarshalValue
create_number (double number)
{
  return (CaptureMarshalValue){ .type = CAPTURE_MARSHAL_NUMBER, .number = number };
}

static CaptureMarshalValue
read_long (Parser *self)
{
  int64_t size = (int32_t) read_little_endian (self, 4);
  double number = 0;

  if (ABS (size) > MAX_DIGIT_COUNT)
    set_failure (self, CAPTURE_MARSHAL_INVALID);
  for (int i = 0; self->status == CAPTURE_MARSHAL_OK && i < ABS (size); i++)
    number += ldexp ((double) read_little_endian (self, 2), i * DIGIT_BITS);

  return create_number (size < 0 ? -number : number);
}

static CaptureMarshalValue
read_binary_float (Parser *self)
{
  uint64_t bits = read_little_endian (self, sizeof bits);
  double number;

  memcpy (&number, &bits, sizeof number);
  return create_number (number);
}

static CaptureMarshalValue
read_string (Parser *self, guint length_size)
{
  uint32_t size = (uint32_t) read_little_endian (self, length_size);

  return (
      CaptureMarshalValue){ .type = CAPTURE_MARSHAL_STRING, .size = size, .text = read_bytes (self, size) };
}

static CaptureMarshalValue
read_text_float (Parser *self)
{
  CaptureMarshalValue string = read_string (self, 1);
  double number = 0;

  if (string.text != nullptr &&
      (string.size == 0 || !capture_json_parse_double (string.text, string.size, &number)))
    set_failure (self, CAPTURE_MARSHAL_INVALID);

  return create_number (number);
}

static CaptureMarshalValue
read_reference (Parser *self)
{
  uint64_t index = read_little_endian (self, 4);

  if (index < self->references->len)
    return g_array_index (self->references, CaptureMarshalValue, index);

  set_failure (self, CAPTURE_MARSHAL_INVALID);
  return (CaptureMarshalValue){};
}

static bool
read_dict_end (Parser *self)
{
  return self->at < self->end && *self->at == '0' && read_bytes (self, 1) != nullptr;
}

/* @item_count applies to a tuple. */
static CaptureMarshalValue
read_container (Parser *self, guint depth, CaptureMarshalType type, uint64_t item_count)
{
  guint first = self->stack->len;
  CaptureMarshalValue container = { .type = type };
  CaptureMarshalValue item;

  while ((type == CAPTURE_MARSHAL_DICT ? container.size % 2 == 1 || !read_dict_end (self)
                                       : container.size < item_count) &&
         read_value (self, depth + 1, &item))
    {
      g_array_append_val (self->stack, item);
      container.size++;
    }

  if (container.size > 0)
    {
      void *items =
          g_memdup2 (&g_array_index (self->stack, CaptureMarshalValue, first), container.size * sizeof item);

      g_ptr_array_add (self->allocations, items);
      container.items = items;
    }

  g_array_set_size (self->stack, first);
  return container;
}

static CaptureMarshalValue
read_payload (Parser *self, guint depth, int code)
{
  switch (code)
    {
    case 'N':
    case 'T':
    case 'F':
      return (CaptureMarshalValue){ .type = CAPTURE_MARSHAL_CONSTANT };
    case 'i':
      return create_number ((int32_t) read_little_endian (self, 4));
    case 'I':
      return create_number ((double) (int64_t) read_little_endian (self, 8));
    case 'l':
      return read_long (self);
    case 'g':
      return read_binary_float (self);
    case 'f':
      return read_text_float (self);
    case 'z':
    case 'Z':
      return read_string (self, 1);
    case 'a':
    case 'A':
    case 's':
    case 't':
    case 'u':
      return read_string (self, 4);
    case ')':
      return read_container (self, depth, CAPTURE_MARSHAL_TUPLE, read_little_endian (self, 1));
    case '(':
      return read_container (self, depth, CAPTURE_MARSHAL_TUPLE, read_little_endian (self, 4));
    case '{':
      return read_container (self, depth, CAPTURE_MARSHAL_DICT, 0);
    case 'r':
      return read_reference (self);
    default:
      self->at--;
      set_failure (self, CAPTURE_MARSHAL_INVALID);
      return (CaptureMarshalValue){};
    }
}

static bool
read_value (Parser *self, guint depth, CaptureMarshalValue *value)
{
  guint reference = self->references->len;

  if (depth > MAX_DEPTH)
    return set_failure (self, CAPTURE_MARSHAL_INVALID);
  if (++self->value_count > MAX_VALUE_COUNT)
    return set_failure (self, CAPTURE_MARSHAL_TOO_LARGE);

  int code = (int) read_little_endian (self, 1);
  if (self->status != CAPTURE_MARSHAL_OK)
    return false;

  if (code & CAPTURE_MARSHAL_FLAG_REF)
    g_array_set_size (self->references, reference + 1);
  *value = read_payload (self, depth, code & ~CAPTURE_MARSHAL_FLAG_REF);
  if (code & CAPTURE_MARSHAL_FLAG_REF)
    g_array_index (self->references, CaptureMarshalValue, reference) = *value;

  return self->status == CAPTURE_MARSHAL_OK;
}

CaptureMarshalStatus
capture_marshal_parse (const char **at, const char *end, GPtrArray *allocations, CaptureMarshalValue *value)
{
  g_autoptr (GArray) references = g_array_new (false, true, sizeof (CaptureMarshalValue));
  g_autoptr (GArray) stack = g_array_new (false, false, sizeof (CaptureMarshalValue));
  Parser self = {
    .at = *at, .end = end, .allocations = allocations, .references = references, .stack = stack
  };

  read_value (&self, 0, value);
  *at = self.at;
  return self.status;
}
