/* Recovery makes two passes. The first lists the blocks and applies the definitions, so that the second knows
 * which definitions are missing before it adds any span. */
#include "config.h"

#include "capture-recovery-private.h"

#include <glib/gi18n-lib.h>

#include "base/capture-io.h"
#include "base/capture-progress-monitor.h"
#include "capture-trace-internal.h"

#define WINDOW_SIZE 65536

typedef struct
{
  uint64_t offset;
  uint32_t size; /* with its header */
  CaptureBlockKind kind;
} Block;

typedef struct
{
  CaptureTrace *trace;
  const CaptureInput *input;
  GCancellable *cancellable;
  CaptureBuffer bytes;
  GArray *span_blocks;
  uint64_t data_size;

  CaptureChain chain;      /* of the blocks so far */
  uint64_t checked_offset; /* where the chain was last verified */
  bool has_skipped;        /* a corrupt range was skipped since then */
  bool has_gaps;           /* blocks are missing anywhere in the file */
} Recovery;

static bool
read_block_header (const CaptureInput *input, uint64_t offset, CaptureBlockHeader *header)
{
  uint8_t bytes[CAPTURE_BLOCK_HEADER_SIZE];

  return capture_read_at (input->fd, bytes, sizeof bytes, offset) &&
         capture_block_parse_header (bytes, header);
}

/* Returns the offset of the first valid block header from @offset to @end, or else @end. */
static uint64_t
find_block (const CaptureInput *input, uint64_t offset, uint64_t end, GCancellable *cancellable)
{
  g_autofree uint8_t *window = g_malloc (WINDOW_SIZE);

  while (offset + CAPTURE_BLOCK_HEADER_SIZE <= end && !g_cancellable_is_cancelled (cancellable))
    {
      size_t size = (size_t) MIN (WINDOW_SIZE, end - offset);
      size_t n_offsets = size - CAPTURE_BLOCK_HEADER_SIZE + 1;
      CaptureBlockHeader header;

      if (!capture_read_at (input->fd, window, size, offset))
        break;

      for (size_t i = 0; i < n_offsets; i++)
        if (window[i] == (uint8_t) CAPTURE_BLOCK_MAGIC[0] && capture_block_parse_header (window + i, &header))
          return offset + i;
      offset += n_offsets;
    }

  return end;
}

bool
capture_input_has_corrupt_trace_signature (const void *bytes, size_t size)
{
  static const uint8_t zeros[8];
  CaptureBlockHeader header;

  for (size_t at = CAPTURE_FILE_HEADER_SIZE; at + CAPTURE_BLOCK_HEADER_SIZE <= size; at++)
    {
      if (capture_block_parse_header ((const uint8_t *) bytes + at, &header))
        return true;

      /* A lost sector reads as zeros. Any other prefix may be an archive that contains a trace. */
      if (memcmp (bytes, zeros, sizeof zeros) != 0)
        break;
    }

  return false;
}

bool
capture_recovery_detect_blocks (const CaptureInput *input)
{
  size_t size = (size_t) MIN (input->size, 4 * WINDOW_SIZE);
  g_autofree uint8_t *head = g_malloc (size);

  return capture_read_at (input->fd, head, size, 0) && capture_input_has_corrupt_trace_signature (head, size);
}

static CaptureProgress
get_progress (const Recovery *self)
{
  return capture_catalog_get_totals (self->trace->catalog).progress;
}

static bool
read_block (Recovery *self, Block block)
{
  return capture_block_read (self->input->fd, block.offset, block.size, block.kind, &self->bytes);
}

static void
skip_corrupt_range (Recovery *self, uint64_t offset, uint64_t end)
{
  /* At the end of the file this is truncation, which is reported separately. */
  if (end >= self->input->size)
    return;

  capture_store_report_corruption (self->trace->store, offset, end - offset);
  self->has_skipped = self->has_gaps = true;
}

/* Detects blocks that are missing entirely, which their own checksums cannot. */
static void
check_chain (Recovery *self, CaptureChain stored, uint64_t offset)
{
  if (!capture_chain_verify (&self->chain, stored) && !self->has_skipped)
    {
      capture_catalog_add_warning (self->trace->catalog, CAPTURE_DIAGNOSTIC_BLOCK_CHAIN_BROKEN,
                                   self->input->name, self->checked_offset, offset);
      self->has_gaps = true;
    }

  self->checked_offset = offset;
  self->has_skipped = false;
}

static bool
add_definitions (Recovery *self, Block block)
{
  uint64_t n_flushes = capture_catalog_get_totals (self->trace->catalog).n_flushes;

  if (!read_block (self, block) ||
      !capture_trace_add_block (self->trace, block.kind, &self->bytes, block.offset))
    return false;

  if (capture_catalog_get_totals (self->trace->catalog).n_flushes > n_flushes)
    check_chain (self, get_progress (self).chain, block.offset);

  return true;
}

/* Returns the expected offset of the next block. */
static uint64_t
scan_block (Recovery *self, uint64_t offset)
{
  CaptureBlockHeader header;
  CaptureBlockHeader next_header;
  bool has_header = read_block_header (self->input, offset, &header);
  Block block = { offset, has_header ? CAPTURE_BLOCK_HEADER_SIZE + header.size : 0,
                  has_header ? header.kind : 0 };
  uint64_t next = offset + block.size;
  CaptureStreamKind stream_kind;

  /* If bytes are missing from this block, the next one starts before its declared end. */
  if (!has_header || next > self->input->size ||
      (!read_block_header (self->input, next, &next_header) && !read_block (self, block)))
    {
      next = find_block (self->input, offset + 1, self->input->size, self->cancellable);
      skip_corrupt_range (self, offset, next);
      return next;
    }

  if (block.kind == CAPTURE_BLOCK_DEFINITIONS && !add_definitions (self, block))
    {
      skip_corrupt_range (self, offset, next);
      return next;
    }

  if (capture_stream_find_by_block (block.kind, &stream_kind))
    g_array_append_val (self->span_blocks, block);
  capture_chain_add_block (&self->chain, &header);
  if (capture_block_kind_is_data (block.kind))
    self->data_size = next;

  return next;
}

/* Only the index may follow the final progress entry. Concatenated traces have unrelated ids, so a second one
 * is not read. */
static void
check_trailing_data (Recovery *self, uint64_t offset)
{
  CaptureBlockHeader header;
  CaptureStreamKind stream_kind;

  while ((offset = find_block (self->input, offset, self->input->size, self->cancellable)) <
             self->input->size &&
         read_block_header (self->input, offset, &header))
    {
      if (header.kind == CAPTURE_BLOCK_DEFINITIONS ||
          capture_stream_find_by_block (header.kind, &stream_kind))
        {
          capture_catalog_add_warning (self->trace->catalog, CAPTURE_DIAGNOSTIC_TRAILING_DATA,
                                       self->input->name, offset);
          return;
        }

      offset += CAPTURE_BLOCK_HEADER_SIZE + header.size;
    }
}

/* Zones are useful even without their names. Decoding a block creates the placeholder sites that it needs. */
static void
add_placeholders (Recovery *self)
{
  capture_catalog_set_creates_placeholder_sites (self->trace->catalog, true);

  for (guint i = 0; i < self->span_blocks->len && !g_cancellable_is_cancelled (self->cancellable); i++)
    {
      Block block = g_array_index (self->span_blocks, Block, i);
      CaptureIndexNode index_node = { .offset = block.offset, .size = block.size };
      CaptureStreamKind kind;

      capture_progress_monitor_set_done (self->cancellable, block.offset);
      if (!capture_stream_find_by_block (block.kind, &kind) || !capture_stream_get_class (kind)->is_nested ||
          !read_block (self, block))
        continue;

      CaptureCursor head = capture_block_get_payload (&self->bytes);
      capture_catalog_add_placeholder_owner (self->trace->catalog,
                                             capture_stream_get_class (kind)->owner_kind,
                                             capture_get_at_most (&head, G_MAXUINT));
      index_node.extent = capture_get_extent (&head);
      CaptureNodeContent content = capture_store_load (self->trace->store, kind, &index_node, false);
      capture_node_content_clear (&content);
    }

  capture_catalog_set_creates_placeholder_sites (self->trace->catalog, false);
}

static void
add_spans (Recovery *self)
{
  for (guint i = 0; i < self->span_blocks->len && !g_cancellable_is_cancelled (self->cancellable); i++)
    {
      Block block = g_array_index (self->span_blocks, Block, i);

      capture_progress_monitor_set_done (self->cancellable, block.offset);
      if (!read_block (self, block) ||
          !capture_trace_add_block (self->trace, block.kind, &self->bytes, block.offset))
        capture_store_report_corruption (self->trace->store, block.offset, block.size);
    }

  self->trace->data_size = self->data_size;
}

static void
report_truncation (Recovery *self)
{
  if (capture_trace_get_info (self->trace).is_statistics_only)
    {
      capture_catalog_add_warning (self->trace->catalog, CAPTURE_DIAGNOSTIC_STATISTICS_UNFINISHED,
                                   self->input->name, get_progress (self).end_ns);
      return;
    }

  capture_trace_end_at_last_block (self->trace);
  capture_catalog_add_warning (self->trace->catalog,
                               capture_trace_file_is_in_use (self->input->fd)
                                   ? CAPTURE_DIAGNOSTIC_FILE_GROWING
                                   : CAPTURE_DIAGNOSTIC_FILE_TRUNCATED,
                               self->input->name, self->data_size);
}

bool
capture_recover_trace (CaptureTrace *trace,
                       const CaptureInput *input,
                       GCancellable *cancellable,
                       GError **error)
{
  g_autoptr (GArray) span_blocks = g_array_new (false, false, sizeof (Block));
  uint64_t offset = CAPTURE_FILE_HEADER_SIZE;
  Recovery self = {
    trace, input, cancellable, .span_blocks = span_blocks, .data_size = offset, .checked_offset = offset
  };

  capture_progress_monitor_begin_stage (cancellable, _ ("Scanning the file"), input->size);
  while (offset < input->size && !get_progress (&self).is_finished &&
         !g_cancellable_is_cancelled (cancellable))
    {
      offset = scan_block (&self, offset);
      capture_progress_monitor_set_done (cancellable, offset);
    }
  check_trailing_data (&self, offset);

  if (self.has_gaps)
    {
      capture_progress_monitor_begin_stage (cancellable, _ ("Checking the blocks"), input->size);
      add_placeholders (&self);
    }

  capture_progress_monitor_begin_stage (cancellable, _ ("Reading the blocks"), input->size);
  add_spans (&self);
  capture_buffer_clear (&self.bytes);
  if (!get_progress (&self).is_finished)
    report_truncation (&self);

  trace->index_rebuilt = true;
  return !g_cancellable_set_error_if_cancelled (cancellable, error) &&
         capture_index_finalize (trace->index, cancellable, error);
}
