#include "capture-pipe-reader.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "capture-trace-internal.h"

#define READ_SIZE ((size_t) 256 * 1024)
#define MAX_PREAMBLE_SIZE ((size_t) 64 * 1024)
#define POLL_MS 50

/* The sender may keep the pipe open long after the trailer, while the recorded command still runs. */
#define TRAILER_TIMEOUT_MS 200

struct _CapturePipeReader
{
  CaptureTraceFile *output;
  CaptureTrace *trace;
  int fd;
  char *name;
  GCancellable *cancellable;
  guint timeout_ms; /* 0 for no timeout */
  CapturePipeLivenessFunc liveness_func;
  gpointer liveness_data;

  uint8_t header[CAPTURE_FILE_HEADER_SIZE];
  CaptureBuffer bytes;
  size_t start;            /* the index of the first unconsumed byte */
  uint64_t offset;         /* the input offset of that byte */
  uint64_t last_block_end; /* the input offset after the last intact block */

  CaptureChain chain;
  bool has_skipped; /* a corrupt range, since the chain was last verified */
  CaptureBuffer bookmarks;
};

CapturePipeReader *
capture_pipe_reader_new (void)
{
  return g_new0 (CapturePipeReader, 1);
}

void
capture_pipe_reader_free (CapturePipeReader *self)
{
  g_clear_pointer (&self->trace, capture_trace_unref);
  g_clear_pointer (&self->output, capture_trace_file_free);
  capture_buffer_clear (&self->bytes);
  capture_buffer_clear (&self->bookmarks);
  g_free (self->name);
  g_free (self);
}

bool
capture_pipe_reader_open_output (CapturePipeReader *self, const char *path, GError **error)
{
  self->output = capture_trace_file_new (path, true, error);

  if (self->output == nullptr ||
      (self->trace = capture_trace_new_for_output (self->output, error)) == nullptr)
    return false;

  if (memcmp (self->header, CAPTURE_FILE_MAGIC, CAPTURE_FILE_MAGIC_SIZE) == 0)
    self->trace->format_version = capture_file_get_version (self->header);
  return true;
}

void
capture_pipe_reader_set_liveness_func (CapturePipeReader *self,
                                       CapturePipeLivenessFunc liveness_func,
                                       gpointer user_data)
{
  self->liveness_func = liveness_func;
  self->liveness_data = user_data;
}

CaptureTrace *
capture_pipe_reader_get_trace (CapturePipeReader *self)
{
  return self->trace;
}

/* Returns false at the end of the input, on an error or a timeout, or if cancelled. */
static bool
read_more (CapturePipeReader *self)
{
  guint idle_ms = 0;

  if (self->start > 0)
    {
      self->bytes.size -= self->start;
      memmove (self->bytes.data, self->bytes.data + self->start, self->bytes.size);
      self->start = 0;
    }

  while (!g_cancellable_is_cancelled (self->cancellable) &&
         (self->timeout_ms == 0 || idle_ms < self->timeout_ms))
    {
      bool is_disconnected =
          self->liveness_func != nullptr && !self->liveness_func (self->liveness_data, idle_ms == 0);

      if (poll (&(struct pollfd){ .fd = self->fd, .events = POLLIN }, 1, POLL_MS) <= 0)
        {
          if (is_disconnected)
            break;
          idle_ms += POLL_MS;
          continue;
        }

      gssize n = read (self->fd, capture_buffer_reserve (&self->bytes, READ_SIZE), READ_SIZE);
      if (n > 0)
        self->bytes.size += (size_t) n;
      if (n >= 0 || (errno != EINTR && errno != EAGAIN))
        return n > 0;
    }

  return false;
}

static bool
wait_for_bytes (CapturePipeReader *self, size_t size)
{
  while (self->bytes.size - self->start < size)
    if (!read_more (self))
      return false;

  return true;
}

static void
consume_bytes (CapturePipeReader *self, size_t size)
{
  self->start += size;
  self->offset += size;
}

/* An archive or compressed data may contain a trace header verbatim, and is not a text preamble. */
static bool
may_be_preamble (const uint8_t *bytes, size_t size)
{
  return size <= MAX_PREAMBLE_SIZE && memchr (bytes, '\0', size) == nullptr &&
         (size < 2 || (memcmp (bytes, "\x1f\x8b", 2) != 0 && memcmp (bytes, "\x28\xb5", 2) != 0));
}

static bool
find_header (CapturePipeReader *self, size_t *at)
{
  while (read_more (self))
    {
      const uint8_t *found =
          memmem (self->bytes.data, self->bytes.size, CAPTURE_FILE_MAGIC, CAPTURE_FILE_MAGIC_SIZE);

      *at = found != nullptr ? (size_t) (found - self->bytes.data) : self->bytes.size;
      if (!may_be_preamble (self->bytes.data, *at))
        return false;
      if (found != nullptr)
        return wait_for_bytes (self, *at + CAPTURE_FILE_HEADER_SIZE);
    }

  return false;
}

/* Whether @header starts a packed trace of this version or an earlier one. */
static bool
is_supported_header (const uint8_t *header)
{
  constexpr size_t layout_offset = CAPTURE_FILE_MAGIC_SIZE + sizeof (uint32_t);
  guint version = capture_file_get_version (header);

  return version >= 1 && version <= CAPTURE_FORMAT_VERSION &&
         memcmp (header + layout_offset, capture_file_header.data + layout_offset,
                 CAPTURE_FILE_HEADER_SIZE - layout_offset) == 0;
}

CapturePipeHeaderResult
capture_pipe_reader_read_header (CapturePipeReader *self,
                                 CaptureInput *input,
                                 GCancellable *cancellable,
                                 GError **error)
{
  size_t at = 0;

  self->fd = input->fd;
  self->name = g_strdup (input->name);
  self->cancellable = cancellable;
  bool is_found = find_header (self, &at);
  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return CAPTURE_PIPE_HEADER_FAILED;

  if (is_found && is_supported_header (self->bytes.data + at))
    {
      memcpy (self->header, self->bytes.data + at, sizeof self->header);
      consume_bytes (self, at + CAPTURE_FILE_HEADER_SIZE);
      self->last_block_end = self->offset;
      return CAPTURE_PIPE_HEADER_FOUND;
    }

  /* The file readers handle another layout or version. */
  at = is_found ? at : 0;
  input->read_ahead =
      g_bytes_new (self->bytes.size > 0 ? self->bytes.data + at : nullptr, self->bytes.size - at);
  return CAPTURE_PIPE_HEADER_UNRECOGNIZED;
}

static void
report_corruption (CapturePipeReader *self, uint64_t from_offset, uint64_t to_offset)
{
  capture_catalog_add_warning (self->trace->catalog, CAPTURE_DIAGNOSTIC_PIPE_CORRUPT, self->name, from_offset,
                               to_offset);
  self->has_skipped = true;
}

/* Reads the next intact block. @block is valid until the next read. */
static bool
read_block (CapturePipeReader *self, CaptureBlockHeader *header, CaptureBuffer *block)
{
  for (; wait_for_bytes (self, CAPTURE_BLOCK_HEADER_SIZE); consume_bytes (self, 1))
    {
      if (!capture_block_parse_header (self->bytes.data + self->start, header))
        continue;
      if (!wait_for_bytes (self, CAPTURE_BLOCK_HEADER_SIZE + header->size))
        return false;

      *block = (CaptureBuffer){ self->bytes.data + self->start, CAPTURE_BLOCK_HEADER_SIZE + header->size };
      if (!capture_block_is_intact (block, header))
        continue;

      if (self->offset > self->last_block_end)
        report_corruption (self, self->last_block_end, self->offset);
      consume_bytes (self, block->size);
      self->last_block_end = self->offset;
      return true;
    }

  return false;
}

static CaptureTotals
get_totals (CapturePipeReader *self)
{
  return capture_catalog_get_totals (self->trace->catalog);
}

/* Detects blocks that are missing entirely, which their own checksums cannot. */
static void
check_chain (CapturePipeReader *self)
{
  if (!capture_chain_verify (&self->chain, get_totals (self).progress.chain) && !self->has_skipped)
    capture_catalog_add_warning (self->trace->catalog, CAPTURE_DIAGNOSTIC_PIPE_CHAIN_BROKEN, self->name);

  self->has_skipped = false;
}

static bool
append_block (CapturePipeReader *self,
              const CaptureBlockHeader *header,
              const CaptureBuffer *block,
              GError **error)
{
  uint64_t n_flushes = get_totals (self).n_flushes;
  uint64_t offset = capture_trace_file_get_size (self->output);

  if (!capture_trace_file_write (self->output, block, error))
    return false;

  if (!capture_trace_add_block (self->trace, header->kind, block, offset))
    report_corruption (self, self->offset - block->size, self->offset);
  if (get_totals (self).n_flushes > n_flushes)
    check_chain (self);
  capture_chain_add_block (&self->chain, header);

  return capture_trace_file_publish (self->output, false, error);
}

static bool
read_blocks (CapturePipeReader *self, GError **error)
{
  CaptureBlockHeader header;
  CaptureBuffer block;

  /* The sender's index is read only so that its last writes succeed: this trace builds its own. */
  while (read_block (self, &header, &block))
    {
      bool is_data = capture_block_kind_is_data (header.kind);

      if (is_data && get_totals (self).progress.is_finished)
        {
          capture_catalog_add_warning (self->trace->catalog, CAPTURE_DIAGNOSTIC_PIPE_TRAILING_DATA,
                                       self->name);
          break;
        }

      if (is_data && !append_block (self, &header, &block, error))
        return false;
      if (header.kind == CAPTURE_BLOCK_TRAILER)
        self->timeout_ms = TRAILER_TIMEOUT_MS;
      if (header.kind == CAPTURE_BLOCK_BOOKMARK &&
          self->bookmarks.size + block.size <= CAPTURE_MAX_JOURNAL_SIZE)
        capture_put_raw (&self->bookmarks, block.data, block.size);
    }

  return true;
}

bool
capture_pipe_reader_run (CapturePipeReader *self, GCancellable *stop, GError **error)
{
  g_autoptr (GError) failure = nullptr;

  self->cancellable = stop;

  bool is_written = capture_trace_file_write (
                        self->output, &(CaptureBuffer){ self->header, sizeof self->header }, &failure) &&
                    read_blocks (self, &failure);

  if (!get_totals (self).progress.is_finished)
    capture_trace_end_at_last_block (self->trace);

  if (!is_written)
    {
      capture_catalog_add_warning (self->trace->catalog, CAPTURE_DIAGNOSTIC_WRITE_FAILED, failure->message);
    }
  else if (!get_totals (self).progress.is_finished && !g_cancellable_is_cancelled (stop))
    {
      CaptureDiagnostic *diagnostic =
          capture_diagnostic_new (CAPTURE_DIAGNOSTIC_FILE_TRUNCATED, self->name, self->last_block_end);
      g_autofree char *message = capture_diagnostic_format (diagnostic);

      g_set_error_literal (&failure, G_IO_ERROR, G_IO_ERROR_PARTIAL_INPUT, message);
      capture_catalog_take_warning (self->trace->catalog, diagnostic);
    }

  if (is_written && (!capture_trace_write_index (self->trace, self->output, error) ||
                     !capture_trace_file_write (self->output, &self->bookmarks, error)))
    return false;
  if (failure == nullptr)
    return true;

  g_propagate_error (error, g_steal_pointer (&failure));
  return false;
}
