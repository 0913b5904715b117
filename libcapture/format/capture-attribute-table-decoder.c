/* Reads an attribute table. Its memory is linear in the size of its columns, whose compression is limited. */
#include "capture-attribute-table.h"

#include "capture-sequence.h"

/* The most bytes of an attribute besides its prefix and string, with the index and size of its span. */
static constexpr size_t MAX_OVERHEAD = 6 * (size_t) CAPTURE_MAX_VARINT_SIZE;

typedef struct
{
  uint64_t kind;
  CaptureAttributeLayout layout;
  CaptureCursor prefix;
  uint32_t n_values;
  uint32_t position;
  uint64_t *values; /* followed by the first numbers of a pair */
} Column;

typedef struct
{
  CaptureBuffer headers;
  CaptureBuffer selectors;
  CaptureBuffer strings;
  CaptureBuffer columns;    /* Column */
  CaptureBuffer dictionary; /* CaptureCursor, for the strings read so far */
  CaptureCursor new_strings;
  size_t shared_size;
} Table;

static Column *
get_columns (const Table *self)
{
  return (Column *) (void *) self->columns.data;
}

static size_t
count_columns (const Table *self)
{
  return self->columns.size / sizeof (Column);
}

static void
clear_table (Table *self)
{
  for (size_t i = 0; i < count_columns (self); i++)
    g_free (get_columns (self)[i].values);

  capture_buffer_clear (&self->headers);
  capture_buffer_clear (&self->selectors);
  capture_buffer_clear (&self->strings);
  capture_buffer_clear (&self->columns);
  capture_buffer_clear (&self->dictionary);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Table, clear_table)

static bool
read_headers (Table *self, CaptureCursor *in)
{
  capture_get_column (in, &self->headers);

  CaptureCursor headers = capture_buffer_read (&self->headers);
  while (capture_cursor_get_remaining (&headers) > 0)
    {
      Column column = { .kind = capture_get_uint (&headers) };

      column.layout = (CaptureAttributeLayout) capture_get_at_most (&headers, CAPTURE_N_LAYOUTS - 1);
      column.n_values = capture_get_at_most (&headers, CAPTURE_MAX_BLOCK_SIZE);
      column.prefix = capture_get_bytes (&headers);

      /* The values of each column take at least a byte. */
      if (column.n_values == 0 || count_columns (self) >= capture_cursor_get_remaining (in))
        return false;
      capture_put_raw (&self->columns, &column, sizeof column);
    }

  return !in->bad && !headers.bad;
}

/* With null @reals, skips them. */
static void
read_reals (CaptureCursor *in, uint64_t *reals, size_t n_reals)
{
  double scale = capture_get_real_scale (capture_get_at_most (in, CAPTURE_N_REAL_SCALES - 1));
  g_autofree uint64_t *corrections = reals != nullptr ? g_new (uint64_t, n_reals) : nullptr;

  capture_get_sequence (in, reals, n_reals);
  capture_get_sequence (in, corrections, n_reals);
  for (size_t i = 0; reals != nullptr && i < n_reals; i++)
    reals[i] = capture_unscale_real (reals[i], scale) + (corrections[i] >> 1 ^ (0 - (corrections[i] & 1)));
}

static bool
is_work (const Column *column)
{
  return column->kind == CAPTURE_SPAN_ATTRIBUTE_WORK && column->layout == CAPTURE_LAYOUT_UINT_UINT &&
         column->prefix.at == column->prefix.end;
}

static bool
read_values (Table *self, CaptureCursor *in, bool is_only_work)
{
  size_t n_values = 0;

  capture_get_column (in, &self->selectors);
  capture_get_column (in, is_only_work ? nullptr : &self->strings);
  self->new_strings = capture_buffer_read (&self->strings);

  for (size_t i = 0; i < count_columns (self) && !in->bad; i++)
    {
      Column *column = &get_columns (self)[i];
      bool is_pair = capture_attribute_layout_is_pair (column->layout);

      /* Each value needs a selector. */
      n_values += column->n_values;
      if (n_values > self->selectors.size)
        return false;

      if (!is_only_work || is_work (column))
        column->values = g_new (uint64_t, (size_t) column->n_values *(is_pair ? 2 : 1));
      if (is_pair)
        capture_get_sequence (in, column->values != nullptr ? column->values + column->n_values : nullptr,
                              column->n_values);
      if (capture_attribute_layout_is_real (column->layout))
        read_reals (in, column->values, column->n_values);
      else
        capture_get_sequence (in, column->values, column->n_values);
    }

  return !in->bad;
}

/* Returns the column of @selector, which is not 0, or nullptr if it has no more values. */
static inline Column *
select_column (const Table *self, uint64_t selector)
{
  Column *column = selector <= count_columns (self) ? &get_columns (self)[selector - 1] : nullptr;

  return column != nullptr && column->position < column->n_values ? column : nullptr;
}

static inline CaptureCursor
read_string (Table *self, uint64_t number)
{
  CaptureCursor string = { .bad = true };

  if (number == 0)
    {
      string = capture_get_bytes (&self->new_strings);
      capture_put_raw (&self->dictionary, &string, sizeof string);
    }
  else if (number <= self->dictionary.size / sizeof string)
    {
      string = ((const CaptureCursor *) (void *) self->dictionary.data)[number - 1];
      self->shared_size += capture_cursor_get_remaining (&string);
    }

  return string;
}

/* Writes the size of the bytes from @start to @end in the byte before them, and moves them if it needs more.
 * Returns their new end. */
static inline uint8_t *
complete_bytes (uint8_t *start, uint8_t *end)
{
  size_t size = (size_t) (end - start);
  uint8_t digits[CAPTURE_MAX_VARINT_SIZE];

  if (G_LIKELY (size < 0x80))
    {
      start[-1] = (uint8_t) size;
      return end;
    }

  size_t n_digits = (size_t) (capture_encode_uint (digits, size) - digits);
  memmove (start + n_digits - 1, start, size);
  memcpy (start - 1, digits, n_digits);
  return end + n_digits - 1;
}

static inline uint8_t *
copy_bytes (uint8_t *out, CaptureCursor bytes)
{
  size_t size = capture_cursor_get_remaining (&bytes);

  if (size > 0)
    memcpy (out, bytes.at, size);
  return out + size;
}

/* Appends the next attribute of @column, and leaves capacity for the size of its span. */
static inline bool
put_attribute (Table *self, Column *column, CaptureBuffer *out)
{
  uint64_t value = column->values[column->position];
  size_t prefix_size = capture_cursor_get_remaining (&column->prefix);
  CaptureCursor string = {};

  if (column->layout == CAPTURE_LAYOUT_BYTES || column->layout == CAPTURE_LAYOUT_TEXT)
    string = read_string (self, value);
  self->shared_size += prefix_size;
  if (string.bad || self->shared_size > CAPTURE_MAX_SHARED_ATTRIBUTES_SIZE)
    return false;

  uint8_t *start =
      capture_buffer_reserve (out, prefix_size + capture_cursor_get_remaining (&string) + MAX_OVERHEAD);
  start = capture_encode_uint (start, column->kind) + 1;
  uint8_t *at = copy_bytes (start, column->prefix);
  if (capture_attribute_layout_is_pair (column->layout))
    at = capture_encode_uint (at, column->values[column->n_values + column->position]);

  switch (column->layout)
    {
    case CAPTURE_LAYOUT_UINT:
    case CAPTURE_LAYOUT_UINT_UINT:
      at = capture_encode_uint (at, value);
      break;
    case CAPTURE_LAYOUT_UINT_INT:
      at = capture_encode_uint (at, value << 1 ^ (0 - (value >> 63)));
      break;
    case CAPTURE_LAYOUT_UINT_REAL:
      at = capture_encode_uint (at, GUINT64_SWAP_LE_BE (value));
      break;
    case CAPTURE_LAYOUT_FIXED_INT:
    case CAPTURE_LAYOUT_FIXED_REAL:
      value = GUINT64_TO_LE (value);
      memcpy (at, &value, sizeof value);
      at += sizeof value;
      break;
    default:
      at = copy_bytes (at, string);
      *at = 0;
      at += column->layout == CAPTURE_LAYOUT_TEXT;
    }

  column->position++;
  out->size = (size_t) (complete_bytes (start, at) - out->data);
  return true;
}

static bool
put_spans (Table *self, CaptureBuffer *out)
{
  CaptureCursor selectors = capture_buffer_read (&self->selectors);

  for (uint64_t index = 0; capture_cursor_get_remaining (&selectors) > 0; index++)
    {
      uint64_t selector = capture_get_uint (&selectors);

      if (selector == 0)
        continue;

      uint8_t *size_byte = capture_encode_uint (capture_buffer_reserve (out, MAX_OVERHEAD), index);
      size_t start = out->size = (size_t) (size_byte + 1 - out->data);
      for (; selector != 0;
           selector = capture_cursor_get_remaining (&selectors) > 0 ? capture_get_uint (&selectors) : 0)
        {
          Column *column = select_column (self, selector);

          if (column == nullptr || !put_attribute (self, column, out))
            return false;
        }

      out->size = (size_t) (complete_bytes (out->data + start, out->data + out->size) - out->data);
    }

  return !selectors.bad;
}

void
capture_get_attribute_table (CaptureCursor *payload, CaptureBuffer *attributes)
{
  CaptureCursor rest = *payload;
  g_auto (Table) table = {};

  if (capture_get_uint (&rest) != 0)
    {
      capture_get_column (payload, attributes);
      return;
    }

  CaptureCursor in = capture_get_bytes (&rest);
  *payload = rest;
  attributes->size = 0;
  if (capture_cursor_get_remaining (&in) > 0 &&
      !(read_headers (&table, &in) && read_values (&table, &in, false) && put_spans (&table, attributes)))
    {
      attributes->size = 0;
      capture_cursor_fail (payload);
    }
}

static bool
affects_metrics (const Column *column)
{
  return column->kind != CAPTURE_SPAN_ATTRIBUTE_NAMED && column->kind != CAPTURE_SPAN_ATTRIBUTE_DATUM &&
         column->kind != CAPTURE_SPAN_ATTRIBUTE_REAL_DATUM && column->kind != CAPTURE_SPAN_ATTRIBUTE_TASK;
}

static bool
sum_work (const Table *self, CaptureWork *work, uint32_t n_spans)
{
  CaptureCursor selectors = capture_buffer_read (&self->selectors);

  for (uint32_t index = 0; index < n_spans && capture_cursor_get_remaining (&selectors) > 0;)
    {
      uint64_t selector = capture_get_uint (&selectors);

      if (selector == 0)
        {
          index++;
          continue;
        }

      Column *column = select_column (self, selector);
      if (column == nullptr)
        return false;
      if (column->values != nullptr)
        {
          work[index].flops += column->values[column->n_values + column->position];
          work[index].bytes += column->values[column->position++];
        }
    }

  return !selectors.bad;
}

bool
capture_attribute_table_read_work (CaptureCursor payload, uint32_t n_spans, CaptureWork **work)
{
  g_auto (Table) table = {};
  bool has_work = false;

  *work = nullptr;
  if (capture_get_uint (&payload) != 0)
    return false;

  CaptureCursor in = capture_get_bytes (&payload);
  if (capture_cursor_get_remaining (&in) == 0)
    return !in.bad;
  if (!read_headers (&table, &in))
    return false;

  for (size_t i = 0; i < count_columns (&table); i++)
    if (is_work (&get_columns (&table)[i]))
      has_work = true;
    else if (affects_metrics (&get_columns (&table)[i]))
      return false;
  if (!has_work)
    return true;

  g_autofree CaptureWork *sums = g_new0 (CaptureWork, n_spans + 1);
  if (!read_values (&table, &in, true) || !sum_work (&table, sums, n_spans))
    return false;

  *work = g_steal_pointer (&sums);
  return true;
}
