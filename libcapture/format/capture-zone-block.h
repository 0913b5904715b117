/* Encodes and decodes a zone block: the zones that are open at its start, so that it decodes independently,
 * then an opcode and a time delta for each begin and end. */
#pragma once

#include "capture-attribute-table.h"
#include "capture-stream-class.h"

typedef enum
{
  CAPTURE_OPCODE_END = 0,
  CAPTURE_OPCODE_END_CUT = 1,
  CAPTURE_OPCODE_END_LOST = 2,
  CAPTURE_OPCODE_BEGIN = 8, /* plus the site id. The opcodes in between are reserved for kinds of end */
} CaptureZoneOpcode;

/* A zeroed encoder is empty. Call _start(), then _add_open() for each open zone from the outermost, then add
 * records. */
typedef struct
{
  CaptureExtent extent;
  uint32_t n_open;
  uint32_t n_records;
  uint32_t n_ends;
  int64_t last_open_ns;
  CaptureBuffer open;
  CaptureBuffer opcodes;
  CaptureBuffer low_deltas;  /* each delta's first byte, which has high entropy */
  CaptureBuffer high_deltas; /* its other bytes, which compress well */

  /* A span's index counts the spans that end in this block, followed by those still open at its end. Null
   * until there is an attribute, since every thread has an encoder. */
  CaptureAttributeEncoder *attributes;
} CaptureZoneEncoder;

static inline CaptureAttributeEncoder *
capture_zone_encoder_ensure_attributes (CaptureZoneEncoder *self)
{
  if (G_UNLIKELY (self->attributes == nullptr))
    self->attributes = g_new0 (CaptureAttributeEncoder, 1);

  return self->attributes;
}

static inline size_t
capture_zone_encoder_get_attributes_size (const CaptureZoneEncoder *self)
{
  return self->attributes != nullptr ? self->attributes->size : 0;
}

void capture_zone_encoder_start (CaptureZoneEncoder *self, int64_t time_ns);
void capture_zone_encoder_add_open (CaptureZoneEncoder *self, guint site, int64_t start_ns);

/* Replaces @block with the finished block, and resets the encoder. */
void capture_zone_encoder_finish (CaptureZoneEncoder *self, CaptureStreamId stream, CaptureBuffer *block);
void capture_zone_encoder_clear (CaptureZoneEncoder *self);

/* A copy of the encoder's write positions that the compiler can keep in registers. Acquire it, write records,
 * and commit it; do not use the encoder in between. */
typedef struct
{
  uint8_t *opcodes;
  uint8_t *low_deltas;
  uint8_t *high_deltas;
  int64_t first_ns;
  int64_t last_ns;
  uint32_t n_ends;
} CaptureZoneWriteCursor;

static inline CaptureZoneWriteCursor
capture_zone_encoder_acquire_cursor (CaptureZoneEncoder *self, size_t max_records)
{
  return (CaptureZoneWriteCursor) {
    .opcodes = capture_buffer_reserve (&self->opcodes, max_records * CAPTURE_MAX_VARINT_SIZE),
    .low_deltas = capture_buffer_reserve (&self->low_deltas, max_records),
    .high_deltas = capture_buffer_reserve (&self->high_deltas, max_records * CAPTURE_MAX_VARINT_SIZE),
    .first_ns = self->extent.first_ns,
    .last_ns = self->extent.to_ns,
  };
}

static inline void
capture_zone_cursor_write_delta (CaptureZoneWriteCursor *cursor, uint64_t delta)
{
  guint is_long = delta >= 0x80;

  *cursor->low_deltas++ = (uint8_t) (delta | is_long << 7);

  /* Jitter makes deltas fall on either side of 128 ns at random, so a branch would be mispredicted half the
   * time. */
  if (G_LIKELY (delta < 0x4000))
    {
      *cursor->high_deltas = (uint8_t) (delta >> 7);
      cursor->high_deltas += is_long;
    }
  else
    cursor->high_deltas = capture_encode_uint (cursor->high_deltas, delta >> 7);
}

/* @time_ns must not precede the previous record's. */
static inline void
capture_zone_cursor_write_record (CaptureZoneWriteCursor *cursor, guint opcode, int64_t time_ns)
{
  cursor->opcodes = capture_encode_uint (cursor->opcodes, opcode);
  capture_zone_cursor_write_delta (cursor, (uint64_t) (time_ns - cursor->last_ns));
  cursor->last_ns = time_ns;
}

static inline void
capture_zone_cursor_write_end (CaptureZoneWriteCursor *cursor,
                               CaptureZoneOpcode opcode,
                               int64_t start_ns,
                               int64_t end_ns)
{
  capture_zone_cursor_write_record (cursor, opcode, end_ns);
  cursor->first_ns = MIN (cursor->first_ns, start_ns);
  cursor->n_ends++;
}

/* @n_lost of the ends written were CAPTURE_OPCODE_END_LOST. */
static inline void
capture_zone_encoder_commit_cursor (CaptureZoneEncoder *self,
                                    const CaptureZoneWriteCursor *cursor,
                                    uint32_t n_lost)
{
  self->opcodes.size = (size_t) (cursor->opcodes - self->opcodes.data);
  self->low_deltas.size = (size_t) (cursor->low_deltas - self->low_deltas.data);
  self->high_deltas.size = (size_t) (cursor->high_deltas - self->high_deltas.data);
  self->n_records = (uint32_t) self->low_deltas.size;
  self->n_ends += cursor->n_ends;
  self->extent.first_ns = cursor->first_ns;
  self->extent.to_ns = cursor->last_ns;
  self->extent.n_spans += cursor->n_ends - n_lost;
}

/* Returns nullptr if the payload is malformed. */
CaptureSpans *capture_zone_block_decode (const CaptureStreamClass *stream_class,
                                         CaptureCursor payload,
                                         CaptureCatalog *catalog);

/* Sets the extent of @columns, and all its columns but the attributes, to those that encoded @payload.
 * Returns false if it is malformed. */
bool capture_zone_block_read_columns (CaptureCursor payload, CaptureZoneEncoder *columns);

/* Returns a copy of only the open zones of a decoded block. */
CaptureSpans *capture_zone_block_copy_open (const CaptureSpans *spans);
