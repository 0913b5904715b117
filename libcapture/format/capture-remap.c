/* Implements capture-remap.h. */
#include "capture-remap.h"

CaptureRemap *
capture_remap_new (int64_t shift_ns)
{
  CaptureRemap *self = g_new (CaptureRemap, 1);

  *self = (CaptureRemap){ shift_ns, g_array_new (false, false, sizeof (guint)),
                          g_array_new (false, false, sizeof (guint)), g_hash_table_new (nullptr, nullptr) };
  return self;
}

void
capture_remap_free (CaptureRemap *self)
{
  g_array_unref (self->events);
  g_array_unref (self->threads);
  g_hash_table_unref (self->sites);
  g_free (self);
}

bool
capture_remap_apply_to_spans (const CaptureRemap *self, CaptureSpans *spans)
{
  for (uint32_t i = 1; i < spans->n_call_paths; i++)
    {
      CaptureCallPath *call_path = &spans->call_paths[i];

      call_path->site = g_hash_table_lookup (self->sites, call_path->site);
      if (call_path->site == nullptr)
        return false;
      call_path->event = call_path->site->event->id;
    }

  for (uint32_t i = 0; i < spans->n_spans; i++)
    {
      CaptureDecodedSpan *span = &spans->spans[i];

      if (spans->end_thread_masks != nullptr && i < spans->n_finished)
        spans->end_thread_masks[i] = capture_remap_get_thread (self, span->thread) ^
                                     capture_remap_get_thread (self, capture_spans_get_end_thread (spans, i));
      span->start_ns = capture_remap_get_time (self, span->start_ns);
      span->end_ns = capture_remap_get_time (self, span->end_ns);
      span->thread = capture_remap_get_thread (self, span->thread);
    }

  spans->remap = self;
  return true;
}

void
capture_remap_apply_to_attributes (const CaptureRemap *self, CaptureSpan *span)
{
  for (guint i = 0; i < span->flows->len; i++)
    {
      CaptureSpanFlow *flow = &g_array_index (span->flows, CaptureSpanFlow, i);

      flow->other_thread = capture_remap_get_thread (self, flow->other_thread);
    }

  for (guint i = 0; span->suspensions != nullptr && i < span->suspensions->len; i++)
    {
      CaptureSuspension *suspension = &g_array_index (span->suspensions, CaptureSuspension, i);

      suspension->thread = capture_remap_get_thread (self, suspension->thread);
    }
}
