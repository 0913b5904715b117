#include "capture-spans.h"

void
capture_put_extent (CaptureBuffer *out, const CaptureExtent *extent)
{
  capture_put_uint (out, (uint64_t) extent->from_ns);
  capture_put_int (out, extent->to_ns - extent->from_ns);
  capture_put_int (out, extent->first_ns - extent->from_ns);
  capture_put_uint (out, extent->n_spans);
}

CaptureExtent
capture_get_extent (CaptureCursor *in)
{
  CaptureExtent extent = { .from_ns = capture_get_time (in) };

  extent.to_ns = capture_get_time_from (in, extent.from_ns);
  extent.first_ns = capture_get_time_from (in, extent.from_ns);
  extent.n_spans = capture_get_uint (in);
  if (extent.to_ns < extent.from_ns)
    capture_cursor_fail (in);

  return extent;
}

CaptureSpans *
capture_spans_new (uint32_t max_spans)
{
  CaptureSpans *self = g_atomic_rc_box_new0 (CaptureSpans);

  self->spans = g_new (CaptureDecodedSpan, MAX (max_spans, 1));
  self->n_allocated = max_spans;
  self->call_paths = g_new0 (CaptureCallPath, 1);
  self->n_call_paths = 1;

  return self;
}

static void
clear_spans (gpointer data)
{
  CaptureSpans *self = data;

  g_free (self->spans);
  g_free (self->call_paths);
  g_free (self->span_metrics);
  g_free (self->end_thread_masks);
  capture_buffer_clear (&self->attributes);
  capture_buffer_clear (&self->flow_ends);
}

void
capture_spans_unref (gpointer self)
{
  g_atomic_rc_box_release_full (self, clear_spans);
}

size_t
capture_spans_get_size (const CaptureSpans *self)
{
  return sizeof *self + self->flow_ends.capacity + self->n_allocated * sizeof *self->spans +
         self->n_call_paths * sizeof *self->call_paths + self->attributes.size +
         (self->end_thread_masks != nullptr ? self->n_allocated * sizeof *self->end_thread_masks : 0) +
         (self->span_metrics != nullptr ? self->n_spans * sizeof *self->span_metrics : 0);
}

const CaptureDecodedSpan *
capture_spans_seek_end (const CaptureSpans *self, int64_t time_ns)
{
  uint32_t low = 0;

  for (uint32_t high = self->n_finished; low < high;)
    {
      uint32_t middle = low + (high - low) / 2;

      if (self->spans[middle].end_ns <= time_ns)
        low = middle + 1;
      else
        high = middle;
    }

  return self->spans + low;
}

uint32_t *
capture_spans_find_parents (const CaptureSpans *self)
{
  g_autofree uint32_t *latest = g_new0 (uint32_t, self->n_call_paths + 1);
  uint32_t *parents = g_new0 (uint32_t, self->n_spans);

  /* First the open zones from the outermost, then the finished ones in reverse. */
  for (uint32_t n = 0; n < self->n_spans; n++)
    {
      uint32_t i = n < self->n_spans - self->n_finished ? self->n_finished + n : self->n_spans - 1 - n;
      guint depth = capture_spans_get_call_path (self, i)->depth;

      parents[i] = latest[depth];
      latest[depth + 1] = i;
    }

  return parents;
}
