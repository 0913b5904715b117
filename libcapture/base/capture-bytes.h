/* Encodes and decodes the trace file's numbers and strings. The functions are inline, because they run for
 * every record.
 *
 * A number is LEB128, zigzag-encoded first if it is signed. A cursor that reaches its end or reads an invalid
 * value sets its bad flag and returns zeros from then on, so a parser checks the flag once, at the end. */
#pragma once

#include <glib.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#define CAPTURE_MAX_VARINT_SIZE 10

/* 36 years. Keeps sums and differences of times from overflowing. */
#define CAPTURE_MAX_TIME_NS (INT64_C (1) << 60)

typedef struct
{
  uint8_t *data;
  size_t size;
  size_t capacity;
} CaptureBuffer;

typedef struct
{
  const uint8_t *at;
  const uint8_t *end;
  bool bad;
} CaptureCursor;

static inline void
capture_buffer_clear (CaptureBuffer *self)
{
  g_free (self->data);
  *self = (CaptureBuffer) { 0 };
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureBuffer, capture_buffer_clear)

/* Returns the end of the data, with capacity for @size more bytes. */
static inline uint8_t *
capture_buffer_reserve (CaptureBuffer *self, size_t size)
{
  if (G_UNLIKELY (self->capacity - self->size <= size))
    {
      self->capacity = MAX (2 * self->capacity, self->size + size + 16);
      self->data = g_realloc (self->data, self->capacity);
    }

  return self->data + self->size;
}

static inline void
capture_put_raw (CaptureBuffer *self, const void *data, size_t size)
{
  if (size > 0)
    memcpy (capture_buffer_reserve (self, size), data, size);
  self->size += size;
}

/* Returns the end of the encoded bytes. */
static inline uint8_t *
capture_encode_uint (uint8_t *out, uint64_t value)
{
  for (; value >= 0x80; value >>= 7)
    *out++ = (uint8_t) (value | 0x80);
  *out++ = (uint8_t) value;

  return out;
}

static inline void
capture_put_uint (CaptureBuffer *self, uint64_t value)
{
  const uint8_t *end = capture_encode_uint (capture_buffer_reserve (self, CAPTURE_MAX_VARINT_SIZE), value);

  self->size = (size_t) (end - self->data);
}

static inline void
capture_put_int (CaptureBuffer *self, int64_t value)
{
  capture_put_uint (self, (uint64_t) value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

/* The low bytes of a round number are mostly zero, so swapping the bytes gives a short varint. */
static inline void
capture_put_double (CaptureBuffer *self, double value)
{
  uint64_t bits;

  memcpy (&bits, &value, sizeof bits);
  capture_put_uint (self, GUINT64_SWAP_LE_BE (bits));
}

static inline void
capture_put_bytes (CaptureBuffer *self, const void *data, size_t size)
{
  capture_put_uint (self, size);
  capture_put_raw (self, data, size);
}

static inline void
capture_put_string (CaptureBuffer *self, const char *text)
{
  capture_put_bytes (self, text, strlen (text));
}

static inline CaptureCursor
capture_cursor (const void *data, size_t size)
{
  return (CaptureCursor) { data, size > 0 ? (const uint8_t *) data + size : data, false };
}

static inline CaptureCursor
capture_buffer_read (const CaptureBuffer *self)
{
  return capture_cursor (self->data, self->size);
}

static inline size_t
capture_cursor_get_remaining (const CaptureCursor *self)
{
  return (size_t) (self->end - self->at);
}

static inline uint64_t
capture_cursor_fail (CaptureCursor *self)
{
  self->bad = true;
  self->at = self->end;
  return 0;
}

static inline uint64_t
capture_get_uint (CaptureCursor *self)
{
  uint64_t value = 0;

  if (G_LIKELY (self->at < self->end && *self->at < 0x80))
    return *self->at++;

  for (int shift = 0; self->at < self->end && shift < 64; shift += 7)
    {
      uint8_t byte = *self->at++;

      value |= (uint64_t) (byte & 0x7f) << shift;
      if (byte < 0x80)
        return value;
    }

  return capture_cursor_fail (self);
}

static inline int64_t
capture_get_int (CaptureCursor *self)
{
  uint64_t value = capture_get_uint (self);

  return (int64_t) (value >> 1 ^ (0 - (value & 1)));
}

/* Never a NaN. */
static inline double
capture_get_double (CaptureCursor *self)
{
  uint64_t bits = capture_get_uint (self);
  double value;

  bits = GUINT64_SWAP_LE_BE (bits);
  memcpy (&value, &bits, sizeof value);

  return isnan (value) ? 0 : value;
}

static inline uint32_t
capture_get_at_most (CaptureCursor *self, uint64_t max)
{
  uint64_t value = capture_get_uint (self);

  return (uint32_t) (value <= MIN (max, UINT32_MAX) ? value : capture_cursor_fail (self));
}

static inline int64_t
capture_check_time (CaptureCursor *self, uint64_t time_ns)
{
  return (int64_t) (time_ns <= CAPTURE_MAX_TIME_NS ? time_ns : capture_cursor_fail (self));
}

/* A time or a duration. */
static inline int64_t
capture_get_time (CaptureCursor *self)
{
  return capture_check_time (self, capture_get_uint (self));
}

/* Reads a time that was encoded as a signed delta from @base_ns. */
static inline int64_t
capture_get_time_from (CaptureCursor *self, int64_t base_ns)
{
  return capture_check_time (self, (uint64_t) base_ns + (uint64_t) capture_get_int (self));
}

static inline CaptureCursor
capture_get_bytes (CaptureCursor *self)
{
  uint64_t size = capture_get_uint (self);
  CaptureCursor bytes;

  if (size > capture_cursor_get_remaining (self))
    size = capture_cursor_fail (self);

  bytes = capture_cursor (self->at, (size_t) size);
  bytes.bad = self->bad;
  self->at = bytes.end;

  return bytes;
}

/* Returns a copy of @bytes in which invalid UTF-8 is replaced. */
static inline char *
capture_cursor_dup_utf8 (CaptureCursor bytes)
{
  gssize size = (gssize) capture_cursor_get_remaining (&bytes);

  return g_utf8_make_valid (size > 0 ? (const char *) bytes.at : "", size);
}
