/* Splits encoded attributes into columns, and writes them as a table. */
#include "capture-attribute-table.h"

#include "capture-sequence.h"
#include "base/capture-string-interner.h"

/* Later sites share their columns, whose headers would otherwise outweigh their values. */
static constexpr guint MAX_SITE_COLUMNS = 256;
static constexpr guint SHARED_SITE = G_MAXUINT;

static constexpr uint32_t N_PRESIZED_COLUMNS = 4;
static constexpr size_t N_SCALE_SAMPLES = 24;

static bool
has_bytes (CaptureCursor stored, CaptureCursor bytes)
{
  size_t size = capture_cursor_get_remaining (&bytes);

  return capture_cursor_get_remaining (&stored) == size &&
         (size == 0 || memcmp (stored.at, bytes.at, size) == 0);
}

static uint64_t
hash_bytes (uint64_t seed, CaptureCursor bytes)
{
  return capture_string_view_hash (
      seed, (CaptureStringView){ (const char *) bytes.at, capture_cursor_get_remaining (&bytes) });
}

static void
free_column (gpointer data)
{
  CaptureAttributeColumn *column = data;

  capture_buffer_clear (&column->prefix);
  capture_buffer_clear (&column->firsts);
  capture_buffer_clear (&column->values);
  g_free (column);
}

static CaptureAttributeColumn *
ensure_column (CaptureAttributeEncoder *self,
               guint site,
               uint64_t kind,
               CaptureAttributeLayout layout,
               CaptureCursor prefix)
{
  uint64_t seed = kind * CAPTURE_N_LAYOUTS + layout;
  uint32_t hash = (uint32_t) (prefix.at == prefix.end ? seed : hash_bytes (seed, prefix) >> 32);
  CaptureAttributeColumn *column;

  for (uint32_t number; (number = capture_map_find (&self->column_numbers, site, hash)) != 0; hash++)
    {
      column = self->columns->pdata[number - 1];
      if (column->kind == kind && column->layout == layout &&
          has_bytes (capture_buffer_read (&column->prefix), prefix))
        return column;
    }

  if (self->columns == nullptr)
    self->columns = g_ptr_array_new_with_free_func (free_column);
  if (self->columns->len >= MAX_SITE_COLUMNS && site != SHARED_SITE)
    return ensure_column (self, SHARED_SITE, kind, layout, prefix);

  column = g_new (CaptureAttributeColumn, 1);
  *column = (CaptureAttributeColumn){ self->columns->len + 1, kind, layout };
  capture_put_raw (&column->prefix, prefix.at, capture_cursor_get_remaining (&prefix));
  if (column->selector <= N_PRESIZED_COLUMNS)
    {
      capture_buffer_reserve (&column->values, self->column_size_hint);
      if (capture_attribute_layout_is_pair (layout))
        capture_buffer_reserve (&column->firsts, self->column_size_hint);
    }
  g_ptr_array_add (self->columns, column);
  capture_map_add (&self->column_numbers, site, hash, column->selector);

  return column;
}

CaptureAttributeColumn *
capture_attribute_encoder_handle_cache_miss (CaptureAttributeEncoder *self,
                                             guint site,
                                             CaptureAttributeLayout layout,
                                             const char *key)
{
  CaptureSpanAttributeKind kind = layout == CAPTURE_LAYOUT_UINT_INT    ? CAPTURE_SPAN_ATTRIBUTE_DATUM
                                  : layout == CAPTURE_LAYOUT_UINT_REAL ? CAPTURE_SPAN_ATTRIBUTE_REAL_DATUM
                                  : layout == CAPTURE_LAYOUT_UINT_UINT ? CAPTURE_SPAN_ATTRIBUTE_WORK
                                                                       : CAPTURE_SPAN_ATTRIBUTE_NAMED;
  uint32_t cache_key = site * CAPTURE_N_LAYOUTS + layout;
  g_auto (CaptureBuffer) prefix = {};

  if (key != nullptr)
    {
      capture_put_uint (&prefix,
                        layout == CAPTURE_LAYOUT_FIXED_REAL ? CAPTURE_STORED_REAL : CAPTURE_STORED_INTEGER);
      capture_put_raw (&prefix, key, strlen (key) + 1);
    }

  CaptureAttributeColumn *column = ensure_column (self, site, kind, layout, capture_buffer_read (&prefix));
  column->key_address = key;
  if (capture_map_find (&self->column_cache, cache_key, (uint32_t) (uintptr_t) key) == 0)
    capture_map_add (&self->column_cache, cache_key, (uint32_t) (uintptr_t) key, column->selector);

  return column;
}

/* Returns the number of an earlier string that equals @bytes, counting from 1, or else adds one and returns
 * 0. */
static uint32_t
intern_string (CaptureAttributeEncoder *self, CaptureCursor bytes, bool may_share)
{
  uint64_t hash = hash_bytes (0, bytes);
  uint32_t number = capture_map_find (&self->string_numbers, (uint32_t) (hash >> 32), (uint32_t) hash);
  size_t offset;

  if (number != 0 && may_share)
    {
      CaptureCursor strings = capture_buffer_read (&self->strings);

      strings.at += ((const size_t *) (void *) self->string_offsets.data)[number - 1];
      if (has_bytes (capture_get_bytes (&strings), bytes))
        return number;
    }

  offset = self->strings.size;
  capture_put_raw (&self->string_offsets, &offset, sizeof offset);
  capture_put_bytes (&self->strings, bytes.at, capture_cursor_get_remaining (&bytes));
  if (number == 0)
    capture_map_add (&self->string_numbers, (uint32_t) (hash >> 32), (uint32_t) hash,
                     (uint32_t) (self->string_offsets.size / sizeof offset));

  return 0;
}

/* An attribute, divided according to its layout. */
typedef struct
{
  CaptureAttributeLayout layout;
  CaptureCursor prefix;
  CaptureCursor string;
  uint64_t first;
  uint64_t value;
} Parts;

static bool
split_named (CaptureCursor fields, Parts *parts)
{
  size_t size = capture_cursor_get_remaining (&fields);
  const uint8_t *key_end = size > 1 ? memchr (fields.at + 1, 0, size - 1) : nullptr;

  if (key_end == nullptr || *fields.at >= CAPTURE_N_STORED_TYPES)
    return false;

  size = (size_t) (fields.end - key_end - 1);
  parts->prefix = (CaptureCursor){ fields.at, key_end + 1 };
  if (*fields.at > CAPTURE_STORED_REAL)
    {
      parts->layout = CAPTURE_LAYOUT_TEXT;
      parts->string = (CaptureCursor){ key_end + 1, memchr (key_end + 1, 0, size) };
      return parts->string.end != nullptr;
    }
  if (size < sizeof parts->value)
    return false;

  memcpy (&parts->value, key_end + 1, sizeof parts->value);
  parts->value = GUINT64_FROM_LE (parts->value);
  parts->layout = *fields.at == CAPTURE_STORED_REAL ? CAPTURE_LAYOUT_FIXED_REAL : CAPTURE_LAYOUT_FIXED_INT;
  return true;
}

static bool
is_numeric_kind (uint64_t kind)
{
  return kind == CAPTURE_SPAN_ATTRIBUTE_DATUM || kind == CAPTURE_SPAN_ATTRIBUTE_REAL_DATUM ||
         kind == CAPTURE_SPAN_ATTRIBUTE_WORK || kind == CAPTURE_SPAN_ATTRIBUTE_PAUSE ||
         kind == CAPTURE_SPAN_ATTRIBUTE_UNLISTED_PAUSES || kind == CAPTURE_SPAN_ATTRIBUTE_TASK;
}

/* Returns false if only CAPTURE_LAYOUT_BYTES suits the attribute. */
static bool
split_attribute (uint64_t kind, CaptureCursor fields, Parts *parts)
{
  if (kind == CAPTURE_SPAN_ATTRIBUTE_NAMED)
    return split_named (fields, parts);

  parts->value = capture_get_uint (&fields);
  parts->layout = CAPTURE_LAYOUT_UINT;
  if (capture_cursor_get_remaining (&fields) == 0)
    return !fields.bad && is_numeric_kind (kind);

  parts->first = parts->value;
  if (kind == CAPTURE_SPAN_ATTRIBUTE_DATUM)
    {
      parts->layout = CAPTURE_LAYOUT_UINT_INT;
      parts->value = (uint64_t) capture_get_int (&fields);
    }
  else if (kind == CAPTURE_SPAN_ATTRIBUTE_REAL_DATUM)
    {
      uint64_t swapped = capture_get_uint (&fields);

      parts->layout = CAPTURE_LAYOUT_UINT_REAL;
      parts->value = GUINT64_SWAP_LE_BE (swapped);
    }
  else
    {
      parts->layout = CAPTURE_LAYOUT_UINT_UINT;
      parts->value = capture_get_uint (&fields);
    }

  return !fields.bad && capture_cursor_get_remaining (&fields) == 0 && is_numeric_kind (kind);
}

void
capture_attribute_encoder_add (CaptureAttributeEncoder *self,
                               uint32_t index,
                               guint site,
                               CaptureCursor attributes)
{
  while (capture_cursor_get_remaining (&attributes) > 0)
    {
      uint64_t kind = capture_get_uint (&attributes);
      CaptureCursor fields = capture_get_bytes (&attributes);
      bool may_share =
          self->size + capture_cursor_get_remaining (&fields) <= CAPTURE_MAX_SHARED_ATTRIBUTES_SIZE;
      Parts parts = {};

      if (fields.bad)
        return;
      if ((!may_share && kind == CAPTURE_SPAN_ATTRIBUTE_NAMED) || !split_attribute (kind, fields, &parts))
        parts = (Parts){ CAPTURE_LAYOUT_BYTES, .string = fields };
      if (parts.layout == CAPTURE_LAYOUT_BYTES || parts.layout == CAPTURE_LAYOUT_TEXT)
        {
          parts.value = intern_string (self, parts.string, may_share);
          self->size += capture_cursor_get_remaining (&parts.string);
        }

      capture_attribute_encoder_add_numbers (self, index,
                                             ensure_column (self, site, kind, parts.layout, parts.prefix),
                                             parts.first, parts.value);
    }
}

/* Returns the integer nearest to the double with @bits times @scale, or 0 if that is out of range. */
static inline uint64_t
scale_real (uint64_t bits, double scale)
{
  double real;

  memcpy (&real, &bits, sizeof real);
  real *= scale;
  return fabs (real) < 0x1p62 ? (uint64_t) (int64_t) (real + copysign (0.5, real)) : 0;
}

static inline uint64_t
get_correction (uint64_t bits, uint64_t scaled, double scale)
{
  uint64_t difference = bits - capture_unscale_real (scaled, scale);

  return difference << 1 ^ (0 - (difference >> 63));
}

/* Returns the number of decimals that makes a sample of @reals smallest. */
static guint
choose_decimals (const uint64_t *reals, size_t n_reals)
{
  size_t stride = n_reals / N_SCALE_SAMPLES | 1;
  size_t best_cost = SIZE_MAX;
  guint best = 0;

  for (guint n_decimals = 0; n_decimals < CAPTURE_N_REAL_SCALES; n_decimals++)
    {
      double scale = capture_get_real_scale (n_decimals);
      size_t cost = 0;

      /* In bits. A decimal takes about 4, with the loss from byte-wise entropy coding. */
      for (size_t i = 0; i < n_reals; i += stride)
        cost +=
            4 * n_decimals + g_bit_storage (get_correction (reals[i], scale_real (reals[i], scale), scale));
      if (cost < best_cost)
        {
          best_cost = cost;
          best = n_decimals;
        }
    }

  return best;
}

/* A real is a decimal and a correction of its bits, so that i * 0.1 steps as regularly as i. Overwrites
 * @reals. */
static void
put_reals (CaptureBuffer *out, uint64_t *reals, size_t n_reals)
{
  guint n_decimals = choose_decimals (reals, n_reals);
  double scale = capture_get_real_scale (n_decimals);
  g_autofree uint64_t *scaled = g_new (uint64_t, n_reals);

  for (size_t i = 0; i < n_reals; i++)
    {
      scaled[i] = scale_real (reals[i], scale);
      reals[i] = get_correction (reals[i], scaled[i], scale);
    }

  capture_put_uint (out, n_decimals);
  capture_put_sequence (out, scaled, n_reals);
  capture_put_sequence (out, reals, n_reals);
}

static void
put_table (CaptureAttributeEncoder *self, CaptureBuffer *table)
{
  g_auto (CaptureBuffer) headers = {};

  for (guint i = 0; i < self->columns->len; i++)
    {
      const CaptureAttributeColumn *column = self->columns->pdata[i];

      capture_put_uint (&headers, column->kind);
      capture_put_uint (&headers, column->layout);
      capture_put_uint (&headers, column->values.size / sizeof (uint64_t));
      capture_put_bytes (&headers, column->prefix.data, column->prefix.size);
    }

  capture_put_column (table, &headers);
  capture_put_column (table, &self->selectors);
  capture_put_column (table, &self->strings);
  for (guint i = 0; i < self->columns->len; i++)
    {
      const CaptureAttributeColumn *column = self->columns->pdata[i];
      uint64_t *values = (uint64_t *) (void *) column->values.data;
      size_t n_values = column->values.size / sizeof *values;

      if (capture_attribute_layout_is_pair (column->layout))
        capture_put_sequence (table, (const uint64_t *) (void *) column->firsts.data, n_values);
      if (capture_attribute_layout_is_real (column->layout))
        put_reals (table, values, n_values);
      else
        capture_put_sequence (table, values, n_values);
    }
}

void
capture_attribute_encoder_finish (CaptureAttributeEncoder *self, CaptureBuffer *block)
{
  g_auto (CaptureBuffer) table = {};
  size_t n_spans = self->span_index + 1;

  if (self->selectors.size > 0)
    put_table (self, &table);

  /* A column of size 0 whose stored bytes are the table. */
  capture_put_uint (block, 0);
  capture_put_bytes (block, table.data, table.size);
  capture_attribute_encoder_clear (self);
  self->column_size_hint = (n_spans + n_spans / 8) * sizeof (uint64_t);
}

void
capture_attribute_encoder_clear (CaptureAttributeEncoder *self)
{
  g_clear_pointer (&self->columns, g_ptr_array_unref);
  capture_buffer_clear (&self->selectors);
  capture_buffer_clear (&self->strings);
  capture_buffer_clear (&self->string_offsets);
  capture_map_clear (&self->column_numbers);
  capture_map_clear (&self->column_cache);
  capture_map_clear (&self->string_numbers);
  *self = (CaptureAttributeEncoder){};
}
