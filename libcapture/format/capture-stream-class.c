#include "capture-stream-class.h"

#include "capture-async-block.h"
#include "capture-flow-block.h"
#include "capture-zone-block.h"

static const CaptureStreamClass classes[] = {
  [CAPTURE_STREAM_ZONES] = {
    .block_kind = CAPTURE_BLOCK_ZONES,
    .owner_kind = CAPTURE_OWNER_THREAD,
    .encoding = CAPTURE_ENCODING_ZONE_BLOCK,
    .decode = capture_zone_block_decode,
    .is_nested = true,
    .is_counted = true,
  },
  [CAPTURE_STREAM_ASYNC_SPANS] = {
    .block_kind = CAPTURE_BLOCK_ASYNC_SPANS,
    .v1_block_kind = CAPTURE_BLOCK_ASYNC_SPANS_V1,
    .owner_kind = CAPTURE_OWNER_PROCESS,
    .encoding = CAPTURE_ENCODING_ASYNC_BLOCK,
    .decode = capture_async_block_decode,
    .decode_v1 = capture_async_block_decode_v1,
    .is_counted = true,
  },
  [CAPTURE_STREAM_SIGNALS] = {
    .block_kind = CAPTURE_BLOCK_SIGNALS,
    .v1_block_kind = CAPTURE_BLOCK_SIGNALS_V1,
    .owner_kind = CAPTURE_OWNER_PROCESS,
    .encoding = CAPTURE_ENCODING_ASYNC_BLOCK,
    .decode = capture_async_block_decode,
    .decode_v1 = capture_async_block_decode_v1,
    .has_values = true,
  },
  [CAPTURE_STREAM_TRACK_ZONES] = {
    .block_kind = CAPTURE_BLOCK_TRACK_ZONES,
    .owner_kind = CAPTURE_OWNER_TRACK,
    .encoding = CAPTURE_ENCODING_ZONE_BLOCK,
    .decode = capture_zone_block_decode,
    .is_nested = true,
  },
  [CAPTURE_STREAM_THREAD_STATES] = {
    .block_kind = CAPTURE_BLOCK_THREAD_STATES,
    .owner_kind = CAPTURE_OWNER_THREAD,
    .encoding = CAPTURE_ENCODING_ZONE_BLOCK,
    .decode = capture_zone_block_decode,
    .is_nested = true,
    .is_observed = true,
  },
  [CAPTURE_STREAM_SAMPLES] = {
    .block_kind = CAPTURE_BLOCK_SAMPLES,
    .owner_kind = CAPTURE_OWNER_THREAD,
    .encoding = CAPTURE_ENCODING_ZONE_BLOCK,
    .decode = capture_zone_block_decode,
    .is_nested = true,
    .is_observed = true,
  },
  [CAPTURE_STREAM_FLOWS] = {
    .block_kind = CAPTURE_BLOCK_FLOWS,
    .owner_kind = CAPTURE_OWNER_THREAD,
    .encoding = CAPTURE_ENCODING_FLOW_BLOCK,
    .decode = capture_flow_block_decode,
  },
};

static_assert (G_N_ELEMENTS (classes) == CAPTURE_N_STREAM_KINDS);

const CaptureStreamClass *
capture_stream_get_class (CaptureStreamKind kind)
{
  return &classes[kind];
}

bool
capture_stream_find_by_block (guint block_kind, CaptureStreamKind *kind)
{
  for (*kind = 0; *kind < CAPTURE_N_STREAM_KINDS; (*kind)++)
    if (classes[*kind].block_kind == block_kind ||
        (block_kind != 0 && classes[*kind].v1_block_kind == block_kind))
      return true;

  return false;
}

CaptureSpans *
capture_stream_read_block (CaptureStreamKind kind,
                           int fd,
                           uint64_t offset,
                           uint32_t size,
                           CaptureCatalog *catalog)
{
  const CaptureStreamClass *self = &classes[kind];
  g_auto (CaptureBuffer) block = {};
  guint block_kind = capture_block_read_any (fd, offset, size, &block);

  if (block_kind == self->block_kind)
    return self->decode (self, capture_block_get_payload (&block), catalog);
  if (block_kind == self->v1_block_kind && self->decode_v1 != nullptr)
    return self->decode_v1 (self, capture_block_get_payload (&block), catalog);

  return nullptr;
}
