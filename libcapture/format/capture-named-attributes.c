#include "capture-named-attributes.h"

#include "base/capture-json-reader.h"
#include "base/capture-text.h"

static inline bool
is_utf8 (const char *text, size_t size)
{
  uint8_t all_bits = 0;

  for (size_t i = 0; i < size; i++)
    all_bits |= (uint8_t) text[i];

  return all_bits < 0x80 || g_utf8_validate_len (text, size, nullptr);
}

/* The bytes that represent a value. */
typedef struct
{
  CaptureStoredType type;
  const void *bytes;
  size_t size;
  uint64_t number;
  GString *repaired; /* or nullptr */
} StoredValue;

static void
init_stored_value (StoredValue *self, const CaptureValue *value)
{
  *self = (StoredValue){ (CaptureStoredType) value->type, &self->number, sizeof self->number,
                         GUINT64_TO_LE ((uint64_t) value->integer) };
  if (value->text == nullptr)
    return;

  self->type = value->type == CAPTURE_VALUE_REAL ? CAPTURE_STORED_REAL_SOURCE : self->type;
  self->bytes = value->text;
  self->size = strlen (value->text) + 1;
  if (is_utf8 (value->text, self->size - 1))
    return;

  self->repaired = g_string_new (nullptr);
  capture_text_append_as_utf8 (self->repaired, value->text, self->size - 1);
  self->bytes = self->repaired->str;
  self->size = self->repaired->len + 1;
}

static void
clear_stored_value (StoredValue *self)
{
  if (self->repaired != nullptr)
    g_string_free (self->repaired, true);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StoredValue, clear_stored_value)

/* Replaces the bytes of @attributes from offset @from to @to with an attribute whose value takes @capacity.
 */
static void
splice_named (CaptureBuffer *attributes,
              size_t from,
              size_t to,
              const char *key,
              const StoredValue *value,
              size_t capacity)
{
  size_t key_size = strlen (key) + 1;
  uint8_t head[2 + CAPTURE_MAX_VARINT_SIZE] = { CAPTURE_SPAN_ATTRIBUTE_NAMED };
  size_t head_size = (size_t) (capture_encode_uint (head + 1, 1 + key_size + capacity) - head);

  head[head_size++] = value->type;
  size_t size = head_size + key_size + capacity;
  capture_buffer_reserve (attributes, size);

  uint8_t *at = attributes->data + from;
  if (to < attributes->size && size != to - from)
    memmove (at + size, attributes->data + to, attributes->size - to);
  attributes->size += size - (to - from);

  memcpy (at, head, head_size);
  memcpy (at + head_size, key, key_size);
  memcpy (at + head_size + key_size, value->bytes, value->size);
  if (capacity > value->size)
    memset (at + head_size + key_size + value->size, 0, capacity - value->size);
}

void
capture_attributes_put_named (CaptureBuffer *attributes, const CaptureAttribute *attribute)
{
  g_auto (StoredValue) value;

  init_stored_value (&value, &attribute->value);
  splice_named (attributes, attributes->size, attributes->size, attribute->key, &value, value.size);
}

/* Named attributes come first, so that the search skips a span's DATA values. A value's capacity never
 * shrinks and grows geometrically, so those are rarely moved. */
bool
capture_attributes_set_named (CaptureBuffer *attributes, const CaptureAttribute *attribute)
{
  CaptureCursor rest = capture_buffer_read (attributes);
  g_auto (StoredValue) value;
  size_t from = 0;
  guint n_keys = 0;

  init_stored_value (&value, &attribute->value);
  for (; from < attributes->size && capture_get_uint (&rest) == CAPTURE_SPAN_ATTRIBUTE_NAMED; n_keys++)
    {
      CaptureCursor fields = capture_get_bytes (&rest);
      size_t to = (size_t) (rest.at - attributes->data);

      if (g_str_equal (fields.at + 1, attribute->key))
        {
          size_t capacity = capture_cursor_get_remaining (&fields) - strlen (attribute->key) - 2;

          splice_named (attributes, from, to, attribute->key, &value,
                        value.size <= capacity ? capacity : MAX (value.size, capacity + capacity / 2));
          return true;
        }

      from = to;
    }

  if (n_keys >= CAPTURE_MAX_KEYS_PER_SPAN)
    return false;

  splice_named (attributes, from, from, attribute->key, &value, value.size);
  return true;
}

/* Returns the text at the start of @fields and skips it, or nullptr if it is unterminated or not UTF-8. */
static inline const char *
read_text (CaptureCursor *fields)
{
  const char *text = (const char *) fields->at;
  size_t size = strnlen (text, capture_cursor_get_remaining (fields));

  if (size == capture_cursor_get_remaining (fields) || !is_utf8 (text, size))
    return nullptr;

  fields->at += size + 1;
  return text;
}

static inline bool
decode_value (uint8_t type, CaptureCursor fields, CaptureValue *value)
{
  uint64_t number;

  if (type <= CAPTURE_STORED_REAL)
    {
      if (capture_cursor_get_remaining (&fields) < sizeof number)
        return false;

      memcpy (&number, fields.at, sizeof number);
      *value = (CaptureValue){ (CaptureValueType) type, .integer = (int64_t) GUINT64_FROM_LE (number) };
      return true;
    }

  const char *text = type < CAPTURE_N_STORED_TYPES ? read_text (&fields) : nullptr;
  CaptureValue decoded = { type == CAPTURE_STORED_REAL_SOURCE ? CAPTURE_VALUE_REAL : (CaptureValueType) type,
                           .text = text };

  if (text == nullptr ||
      (decoded.type == CAPTURE_VALUE_REAL && !capture_json_parse_double (text, strlen (text), &decoded.real)))
    return false;

  *value = decoded;
  return true;
}

bool
capture_named_attribute_decode (CaptureCursor fields, CaptureAttribute *attribute)
{
  if (capture_cursor_get_remaining (&fields) == 0)
    return false;

  uint8_t type = *fields.at++;
  attribute->key = read_text (&fields);

  return attribute->key != nullptr && decode_value (type, fields, &attribute->value);
}

CaptureAttributeIterator
capture_spans_iterate_attributes (const CaptureSpans *self, uint32_t index)
{
  const CaptureSpanMetrics *span_metrics = capture_spans_get_metrics (self, index);

  return capture_cursor (span_metrics->attributes, span_metrics->attributes_size);
}

bool
capture_attribute_iterator_next (CaptureAttributeIterator *self, CaptureAttribute *attribute)
{
  while (capture_cursor_get_remaining (self) > 0)
    {
      uint64_t kind = capture_get_uint (self);
      CaptureCursor fields = capture_get_bytes (self);

      if (kind == CAPTURE_SPAN_ATTRIBUTE_NAMED && capture_named_attribute_decode (fields, attribute))
        return true;
    }

  return false;
}

bool
capture_spans_find_attribute (const CaptureSpans *self, uint32_t index, const char *key, CaptureValue *value)
{
  CaptureCursor rest = capture_spans_iterate_attributes (self, index);
  bool is_found = false;

  while (capture_cursor_get_remaining (&rest) > 0)
    {
      uint64_t kind = capture_get_uint (&rest);
      CaptureCursor fields = capture_get_bytes (&rest);
      const uint8_t *at = fields.at;
      const char *expected = key;

      if (kind != CAPTURE_SPAN_ATTRIBUTE_NAMED || at == fields.end)
        continue;

      for (at++; at < fields.end && *at != 0 && *at == (uint8_t) *expected; at++)
        expected++;
      if (at < fields.end && *at == 0 && *expected == '\0')
        is_found |= decode_value (*fields.at, (CaptureCursor){ at + 1, fields.end }, value);
    }

  return is_found;
}

void
capture_span_decode_attributes (CaptureSpan *span, CaptureCursor attributes)
{
  CaptureBuffer *storage = &span->attribute_storage;
  CaptureAttribute attribute;

  storage->size = 0;
  while (capture_cursor_get_remaining (&attributes) > 0)
    {
      const uint8_t *start = attributes.at;
      uint64_t kind = capture_get_uint (&attributes);

      if (!capture_get_bytes (&attributes).bad && kind == CAPTURE_SPAN_ATTRIBUTE_NAMED)
        capture_put_raw (storage, start, (size_t) (attributes.at - start));
    }

  if (span->attributes->len > 0)
    g_array_set_size (span->attributes, 0);
  for (CaptureCursor rest = capture_buffer_read (storage);
       capture_attribute_iterator_next (&rest, &attribute);)
    g_array_append_val (span->attributes, attribute);
}

void
capture_span_unshare_attributes (CaptureSpan *copy)
{
  CaptureCursor shared = capture_buffer_read (&copy->attribute_storage);

  copy->attributes = g_array_new (false, false, sizeof (CaptureAttribute));
  copy->attribute_storage = (CaptureBuffer){};
  capture_span_decode_attributes (copy, shared);
}
