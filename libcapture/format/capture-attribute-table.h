/* Encodes and decodes the attributes of all spans of a block by columns. docs/formats.md specifies the
 * layout.
 *
 * A column holds the attributes of one kind and key at one site, so its numbers tend to step regularly. A
 * list of selectors says which columns each span draws from. Strings are stored once for each block, which
 * bounds the memory for any number of distinct strings. */
#pragma once

#include "capture-named-attributes.h"

/* How the fields of an attribute divide into a column's prefix and its values. */
typedef enum : uint8_t
{
  CAPTURE_LAYOUT_BYTES,
  CAPTURE_LAYOUT_UINT,
  CAPTURE_LAYOUT_UINT_UINT,
  CAPTURE_LAYOUT_UINT_INT,
  CAPTURE_LAYOUT_UINT_REAL,
  CAPTURE_LAYOUT_FIXED_INT, /* 8 bytes */
  CAPTURE_LAYOUT_FIXED_REAL,
  CAPTURE_LAYOUT_TEXT, /* the bytes and a NUL */
  CAPTURE_N_LAYOUTS,
} CaptureAttributeLayout;

/* The decoder expands at most this many bytes of keys and repeated strings for a block. */
constexpr size_t CAPTURE_MAX_SHARED_ATTRIBUTES_SIZE = (size_t) 32 << 20;

/* The number of decimal scales for reals, from 1 to 10^9. */
constexpr guint CAPTURE_N_REAL_SCALES = 10;

typedef struct
{
  uint32_t selector; /* its index plus 1 */
  uint64_t kind;
  CaptureAttributeLayout layout;
  CaptureBuffer prefix;    /* of a named attribute: its type, key and NUL */
  CaptureBuffer firsts;    /* uint64_t, for a layout of two numbers */
  CaptureBuffer values;    /* uint64_t: the only or second number, or a reference to a string */
  const char *key_address; /* see capture_attribute_encoder_get_column() */
} CaptureAttributeColumn;

/* A zeroed encoder is empty. Not thread-safe. */
typedef struct
{
  size_t size;         /* of the attributes, approximately, once they are decoded */
  uint32_t span_index; /* to which the next selector applies */
  CaptureBuffer selectors;
  GPtrArray *columns;        /* CaptureAttributeColumn; or nullptr */
  CaptureMap column_numbers; /* by site and a hash of the rest of the header */
  CaptureMap column_cache;   /* by site, layout and the address of the key */
  CaptureBuffer strings;
  CaptureBuffer string_offsets; /* size_t */
  CaptureMap string_numbers;
  size_t column_size_hint; /* from the previous block; avoids growing each column again */
} CaptureAttributeEncoder;

/* Adds the encoded @attributes to the span at @index, which must not be below that of the last call. */
void capture_attribute_encoder_add (CaptureAttributeEncoder *self,
                                    uint32_t index,
                                    guint site,
                                    CaptureCursor attributes);

/* Appends the table to @block, and resets the encoder. */
void capture_attribute_encoder_finish (CaptureAttributeEncoder *self, CaptureBuffer *block);
void capture_attribute_encoder_clear (CaptureAttributeEncoder *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureAttributeEncoder, capture_attribute_encoder_clear)

/* Replaces @attributes with the content of a table, or of the plain column of file version 1, in the form of
 * CaptureSpans.attributes. Marks @payload as bad if it is malformed. */
void capture_get_attribute_table (CaptureCursor *payload, CaptureBuffer *attributes);

typedef struct
{
  uint64_t flops;
  uint64_t bytes;
} CaptureWork;

/* Reads only the work from the table at @payload. Sets @work to an array for the first @n_spans spans, to be
 * freed with g_free(), or to nullptr if there is none. Returns false if the table is malformed, or if a span
 * may have other metrics or flags. */
bool capture_attribute_table_read_work (CaptureCursor payload, uint32_t n_spans, CaptureWork **work);

CaptureAttributeColumn *capture_attribute_encoder_handle_cache_miss (CaptureAttributeEncoder *self,
                                                                     guint site,
                                                                     CaptureAttributeLayout layout,
                                                                     const char *key);

/* Starts the fast path for numbers, which bypasses their encoded form. A fixed @layout means a named
 * attribute, whose @key must not change while the encoder exists. A pair means DATA or WORK, with a null
 * @key. The caller must keep the encoder's size below CAPTURE_MAX_SHARED_ATTRIBUTES_SIZE. */
static inline CaptureAttributeColumn *
capture_attribute_encoder_get_column (CaptureAttributeEncoder *self,
                                      guint site,
                                      CaptureAttributeLayout layout,
                                      const char *key)
{
  uint32_t number =
      capture_map_find (&self->column_cache, site * CAPTURE_N_LAYOUTS + layout, (uint32_t) (uintptr_t) key);
  CaptureAttributeColumn *column = number != 0 ? self->columns->pdata[number - 1] : nullptr;

  return G_LIKELY (column != nullptr && column->key_address == key)
             ? column
             : capture_attribute_encoder_handle_cache_miss (self, site, layout, key);
}

static inline bool
capture_attribute_layout_is_pair (CaptureAttributeLayout layout)
{
  return layout >= CAPTURE_LAYOUT_UINT_UINT && layout <= CAPTURE_LAYOUT_UINT_REAL;
}

static inline bool
capture_attribute_layout_is_real (CaptureAttributeLayout layout)
{
  return layout == CAPTURE_LAYOUT_UINT_REAL || layout == CAPTURE_LAYOUT_FIXED_REAL;
}

/* Returns the bits of the double nearest to @scaled / @scale. */
static inline uint64_t
capture_unscale_real (uint64_t scaled, double scale)
{
  double real = (double) (int64_t) scaled / scale;
  uint64_t bits;

  memcpy (&bits, &real, sizeof bits);
  return bits;
}

static inline double
capture_get_real_scale (guint n_decimals)
{
  static constexpr double scales[CAPTURE_N_REAL_SCALES] = { 1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9 };

  return scales[n_decimals];
}

static inline void
capture_put_word (CaptureBuffer *words, uint64_t word)
{
  *(uint64_t *) (void *) capture_buffer_reserve (words, sizeof word) = word;
  words->size += sizeof word;
}

/* @first is ignored unless the column's layout is a pair. A real is passed as its bits. */
G_ALWAYS_INLINE static inline void
capture_attribute_encoder_add_numbers (CaptureAttributeEncoder *self,
                                       uint32_t index,
                                       CaptureAttributeColumn *column,
                                       uint64_t first,
                                       uint64_t value)
{
  size_t n_ended = index - self->span_index;
  uint8_t *at = capture_buffer_reserve (&self->selectors, n_ended + CAPTURE_MAX_VARINT_SIZE);

  *at = 0;
  if (n_ended > 1)
    memset (at, 0, n_ended);
  self->selectors.size =
      (size_t) (capture_encode_uint (at + n_ended, column->selector) - self->selectors.data);
  self->span_index = index;
  self->size += column->prefix.size + 2 * sizeof value;

  if (capture_attribute_layout_is_pair (column->layout))
    capture_put_word (&column->firsts, first);
  capture_put_word (&column->values, value);
}
