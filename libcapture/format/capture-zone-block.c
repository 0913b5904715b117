#include "capture-zone-block.h"

void
capture_zone_encoder_start (CaptureZoneEncoder *self, int64_t time_ns)
{
  self->extent = (CaptureExtent){ .first_ns = INT64_MAX, .from_ns = time_ns, .to_ns = time_ns };
}

void
capture_zone_encoder_add_open (CaptureZoneEncoder *self, guint site, int64_t start_ns)
{
  capture_put_uint (&self->open, site);
  capture_put_uint (&self->open, (uint64_t) (start_ns - self->last_open_ns));
  self->last_open_ns = start_ns;
  self->n_open++;
}

void
capture_zone_encoder_finish (CaptureZoneEncoder *self, CaptureStreamId stream, CaptureBuffer *block)
{
  CaptureBuffer *columns[] = { &self->open, &self->opcodes, &self->low_deltas, &self->high_deltas };

  self->extent.first_ns = MIN (self->extent.first_ns, self->extent.to_ns);

  capture_block_begin (block);
  capture_put_uint (block, stream.owner);
  capture_put_extent (block, &self->extent);
  capture_put_uint (block, self->n_open);
  capture_put_uint (block, self->n_records - self->n_ends);
  for (guint i = 0; i < G_N_ELEMENTS (columns); i++)
    {
      CaptureColumnHint hint =
          columns[i] == &self->low_deltas ? CAPTURE_COLUMN_HIGH_ENTROPY : CAPTURE_COLUMN_DEFAULT;

      capture_put_column_with_hint (
          block, columns[i],
          capture_stream_get_class (stream.kind)->is_observed ? CAPTURE_COLUMN_LOW_RATE : hint);
      columns[i]->size = 0;
    }
  g_auto (CaptureAttributeEncoder) empty = {};
  capture_attribute_encoder_finish (self->attributes != nullptr ? self->attributes : &empty, block);
  capture_block_end (block, capture_stream_get_class (stream.kind)->block_kind);

  self->n_open = self->n_records = self->n_ends = 0;
  self->last_open_ns = 0;
}

void
capture_zone_encoder_clear (CaptureZoneEncoder *self)
{
  capture_buffer_clear (&self->open);
  capture_buffer_clear (&self->opcodes);
  capture_buffer_clear (&self->low_deltas);
  capture_buffer_clear (&self->high_deltas);
  if (self->attributes != nullptr)
    capture_attribute_encoder_clear (self->attributes);
  g_clear_pointer (&self->attributes, g_free);
  *self = (CaptureZoneEncoder){ 0 };
}

bool
capture_zone_block_read_columns (CaptureCursor payload, CaptureZoneEncoder *columns)
{
  capture_get_uint (&payload);
  columns->extent = capture_get_extent (&payload);
  capture_get_uint (&payload);
  capture_get_uint (&payload);
  capture_get_column (&payload, &columns->open);
  capture_get_column (&payload, &columns->opcodes);
  capture_get_column (&payload, &columns->low_deltas);
  capture_get_column (&payload, &columns->high_deltas);

  return !payload.bad;
}
