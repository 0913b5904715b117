/* Decodes a zone block into CaptureSpans. */
#include "capture-span-attributes.h"
#include "capture-zone-scan.h"

/* Extra capacity for the zones that are open at the block's end, which rarely exceed it. */
#define RESERVED_OPEN_SPANS 64

typedef struct
{
  CaptureSpans *out;
  CaptureDecodedSpan *next;
  uint32_t thread;
} SpanCollector;

G_ALWAYS_INLINE static inline bool
collect_zone (gpointer state, const CaptureZoneFrame *zone, int64_t end_ns, uint32_t opcode)
{
  SpanCollector *self = state;
  CaptureDecodedSpan *span = self->next++;

  *span = (CaptureDecodedSpan){ zone->start_ns, end_ns, zone->call_path, 0, self->thread };
  if (G_UNLIKELY (opcode != CAPTURE_OPCODE_END))
    {
      span->flags = opcode == CAPTURE_OPCODE_END_CUT    ? CAPTURE_SPAN_CUT
                    : opcode == CAPTURE_OPCODE_END_LOST ? CAPTURE_SPAN_END_LOST
                                                        : 0;
      self->out->is_plain = false;
    }

  return true;
}

G_GNUC_NO_INLINE static bool
add_finished_spans (CaptureZoneScan *scan, CaptureSpans *out)
{
  SpanCollector collector = { out, out->spans, scan->thread };
  bool is_valid = capture_zone_scan_run (scan, collect_zone, &collector);

  out->n_finished = (uint32_t) (collector.next - out->spans);
  return is_valid;
}

static void
add_open_spans (const CaptureZoneScan *self, CaptureSpans *out)
{
  out->n_spans = out->n_finished;
  if (out->n_spans + self->depth > out->n_allocated)
    {
      out->n_allocated = out->n_spans + self->depth;
      out->spans = g_renew (CaptureDecodedSpan, out->spans, out->n_allocated);
    }

  for (const CaptureZoneFrame *frame = self->stack + 1; frame <= self->stack + self->depth; frame++)
    out->spans[out->n_spans++] =
        (CaptureDecodedSpan){ frame->start_ns, 0, frame->call_path, CAPTURE_SPAN_OPEN, self->thread };
}

CaptureSpans *
capture_zone_block_decode (const CaptureStreamClass *stream_class,
                           CaptureCursor payload,
                           CaptureCatalog *catalog)
{
  CaptureZoneScan scan;

  if (!capture_zone_scan_start (&scan, payload))
    return nullptr;

  /* The block names only its owner, and the zones of a track may run on any thread. */
  if (stream_class->owner_kind != CAPTURE_OWNER_THREAD)
    scan.thread = CAPTURE_NO_THREAD;

  /* Each end needs a begin or an open zone. */
  g_autoptr (CaptureSpans) spans =
      capture_spans_new ((scan.depth + scan.n_records) / 2 + RESERVED_OPEN_SPANS);
  spans->is_plain = true;
  capture_get_attribute_table (&scan.attributes, &spans->attributes);
  if (scan.attributes.bad || !add_finished_spans (&scan, spans) ||
      !capture_call_paths_finish (scan.call_paths, catalog, spans))
    return nullptr;

  add_open_spans (&scan, spans);
  capture_spans_compute_metrics (spans);
  spans->is_plain &= spans->span_metrics == nullptr;

  return g_steal_pointer (&spans);
}

CaptureSpans *
capture_zone_block_copy_open (const CaptureSpans *spans)
{
  uint32_t n_open = spans->n_spans - spans->n_finished;
  CaptureSpans *copy = capture_spans_new (n_open);
  CaptureCursor all_attributes = capture_buffer_read (&spans->attributes);

  copy->remap = spans->remap;
  copy->n_spans = n_open;
  copy->n_call_paths = n_open + 1;
  copy->call_paths = g_renew (CaptureCallPath, copy->call_paths, copy->n_call_paths);
  for (uint32_t i = 0; i < n_open; i++)
    {
      copy->spans[i] = spans->spans[spans->n_finished + i];
      copy->call_paths[i + 1] = spans->call_paths[copy->spans[i].call_path];
      copy->call_paths[i + 1].parent = i;
      copy->spans[i].call_path = i + 1;
    }

  while (capture_cursor_get_remaining (&all_attributes) > 0)
    {
      uint64_t index = capture_get_uint (&all_attributes);
      CaptureCursor attributes = capture_get_bytes (&all_attributes);

      if (index < spans->n_finished)
        continue;
      capture_put_uint (&copy->attributes, index - spans->n_finished);
      capture_put_bytes (&copy->attributes, attributes.at, capture_cursor_get_remaining (&attributes));
    }

  capture_spans_compute_metrics (copy);
  return copy;
}
