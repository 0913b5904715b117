/* Implements capture-writer-flows.h. A thread has an encoder only while it has buffered ends. */
#include "capture-writer-flows.h"

#include "capture-writer-internal.h"

static void
free_encoder (gpointer data)
{
  if (data != nullptr)
    capture_flow_encoder_clear (data);
  g_free (data);
}

static CaptureFlowEncoder *
ensure_encoder (CaptureWriter *self, guint thread)
{
  if (self->flow_encoders == nullptr)
    self->flow_encoders = g_ptr_array_new_with_free_func (free_encoder);
  if (thread >= self->flow_encoders->len)
    g_ptr_array_set_size (self->flow_encoders, (int) thread + 1);
  if (self->flow_encoders->pdata[thread] == nullptr)
    self->flow_encoders->pdata[thread] = g_new0 (CaptureFlowEncoder, 1);

  return self->flow_encoders->pdata[thread];
}

static void
write_flow_block (CaptureWriter *self, CaptureFlowEncoder *encoder, guint thread)
{
  if (encoder->extent.n_spans == 0)
    return;

  capture_flow_encoder_finish (encoder, thread, &self->block);
  capture_writer_write_block (self);
}

void
capture_writer_write_flow_end (CaptureWriter *self, CaptureFlowEnd end, guint site)
{
  CaptureFlowEncoder *encoder = ensure_encoder (self, end.thread);

  end.time_ns =
      capture_writer_extend_lifetime (self, capture_writer_get_thread_zones (self, end.thread), end.time_ns);
  end.span_start_ns = capture_writer_clamp_time (end.span_start_ns);
  capture_flow_encoder_add (encoder, &end, site);
  if (capture_flow_encoder_is_full (encoder))
    write_flow_block (self, encoder, end.thread);
}

guint
capture_writer_bind_flow_end (CaptureWriter *self, CaptureFlowEnd *end)
{
  const CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, end->thread);

  if (zones->depth == 0 || capture_zone_writer_may_lack_innermost (zones))
    return CAPTURE_FLOW_NO_SITE;

  end->span_start_ns = zones->stack[zones->depth - 1].start_ns;
  return zones->stack[zones->depth - 1].site;
}

void
capture_writer_add_flow_end (CaptureWriter *self,
                             guint thread,
                             int64_t time_ns,
                             CaptureFlowDirection direction,
                             uint64_t id)
{
  CaptureFlowEnd end = { time_ns, id, .thread = thread, .direction = direction };
  guint site = capture_writer_bind_flow_end (self, &end);
  const CaptureFlowEncoder *encoder = ensure_encoder (self, thread);

  /* At equal times an outgoing end sorts first. That is wrong for an id that a thread passes on within one
   * tick of a coarse clock. */
  if (direction == CAPTURE_FLOW_OUT && encoder->extent.n_spans > 0 && encoder->last_ns == time_ns &&
      encoder->last_ids[CAPTURE_FLOW_IN] == id)
    end.time_ns++;

  capture_writer_write_flow_end (self, end, site);
}

void
capture_writer_flush_thread_flows (CaptureWriter *self, guint thread)
{
  if (self->flow_encoders == nullptr || thread >= self->flow_encoders->len ||
      self->flow_encoders->pdata[thread] == nullptr)
    return;

  write_flow_block (self, self->flow_encoders->pdata[thread], thread);
  g_clear_pointer (&self->flow_encoders->pdata[thread], free_encoder);
}

void
capture_writer_flush_flows (CaptureWriter *self)
{
  for (guint thread = 0; self->flow_encoders != nullptr && thread < self->flow_encoders->len; thread++)
    capture_writer_flush_thread_flows (self, thread);
}

void
capture_writer_free_flows (CaptureWriter *self)
{
  g_clear_pointer (&self->flow_encoders, g_ptr_array_unref);
}
