/* Saves a trace, and writes and reads the index at the end of a closed file: the two index sections, a
 * directory, and a trailer with the directory's offset. */
#include "config.h"

#include "capture-trace-internal.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n-lib.h>
#include <unistd.h>

#include "base/capture-io.h"
#include "base/capture-progress-monitor.h"

#define COPY_SIZE ((size_t) 1024 * 1024)
#define TRAILER_SIZE (CAPTURE_BLOCK_HEADER_SIZE + sizeof (uint64_t))

/* A consistent snapshot of the trace. */
typedef struct
{
  uint64_t data_size;
  CaptureIndexSection sections[CAPTURE_N_SECTIONS];
  CaptureBuffer catalog;
  CaptureBuffer streams;
} Directory;

static void
clear_directory (Directory *directory)
{
  capture_buffer_clear (&directory->catalog);
  capture_buffer_clear (&directory->streams);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Directory, clear_directory)

static void
snapshot_directory (CaptureTrace *self, Directory *directory)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  directory->data_size = self->data_size;
  capture_index_dump (self->index, &directory->streams);
  capture_catalog_dump (self->catalog, &directory->catalog);

  /* After the streams, so that the sections contain every summary that those reference. */
  capture_store_get_sections (self->store, directory->sections);
}

static bool
copy_bytes (CaptureTrace *self,
            int fd,
            uint64_t offset,
            uint64_t size,
            CaptureTraceFile *output,
            GCancellable *cancellable,
            GError **error)
{
  g_auto (CaptureBuffer) bytes = { 0 };

  capture_buffer_reserve (&bytes, COPY_SIZE);
  for (uint64_t done = 0; done < size; done += bytes.size)
    {
      bytes.size = (size_t) MIN (COPY_SIZE, size - done);
      if (!capture_read_at (fd, bytes.data, bytes.size, offset + done))
        return capture_set_errno_error (error, errno, _ ("Cannot read “%s”"), self->store->name);
      if (g_cancellable_set_error_if_cancelled (cancellable, error) ||
          !capture_trace_file_write (output, &bytes, error))
        return false;
      capture_progress_monitor_add_done (cancellable, bytes.size);
    }

  return true;
}

static bool
write_directory (CaptureTrace *self,
                 const Directory *directory,
                 CaptureTraceFile *output,
                 GCancellable *cancellable,
                 GError **error)
{
  const CaptureIndexSection *details = &directory->sections[CAPTURE_SECTION_DETAILS];
  const CaptureIndexSection *summaries = &directory->sections[CAPTURE_SECTION_SUMMARIES];
  uint64_t offset = GUINT64_TO_LE (directory->data_size + details->size + summaries->size);
  g_auto (CaptureBuffer) block = { 0 };
  g_auto (CaptureBuffer) trailer = { 0 };

  /* The index will be rebuilt when the file is opened. */
  if (details->is_incomplete || summaries->is_incomplete)
    return true;

  capture_block_begin (&block);
  capture_put_uint (&block, CAPTURE_INDEX_VERSION);
  capture_put_uint (&block, details->size);
  capture_put_uint (&block, summaries->size);
  capture_put_uint (&block, summaries->checksum);
  capture_put_column (&block, &directory->catalog);
  capture_put_column (&block, &directory->streams);
  capture_block_end (&block, CAPTURE_BLOCK_DIRECTORY);

  capture_block_begin (&trailer);
  capture_put_raw (&trailer, &offset, sizeof offset);
  capture_block_end (&trailer, CAPTURE_BLOCK_TRAILER);

  return copy_bytes (self, details->fd, details->offset, details->size, output, cancellable, error) &&
         copy_bytes (self, summaries->fd, summaries->offset, summaries->size, output, cancellable, error) &&
         capture_trace_file_write (output, &block, error) &&
         capture_trace_file_write (output, &trailer, error);
}

bool
capture_trace_write_index (CaptureTrace *self, CaptureTraceFile *output, GError **error)
{
  g_auto (Directory) directory = { 0 };

  capture_index_finalize (self->index, nullptr, nullptr);
  snapshot_directory (self, &directory);
  if (!write_directory (self, &directory, output, nullptr, error) ||
      !capture_trace_file_drain (output, error))
    return false;

  g_mutex_lock (&self->mutex);
  self->index_size = capture_trace_file_get_size (output) - self->data_size;
  g_mutex_unlock (&self->mutex);

  return true;
}

bool
capture_trace_write_statistics (CaptureTrace *self, CaptureTraceFile *output, GError **error)
{
  g_auto (CaptureBuffer) entries = {};
  g_auto (CaptureBuffer) block = {};

  capture_catalog_dump (self->catalog, &entries);
  if (entries.size >= CAPTURE_MAX_BLOCK_SIZE)
    return capture_set_errno_error (error, EFBIG, _ ("Cannot write “%s”"),
                                    capture_trace_file_get_name (output));

  capture_block_begin (&block);
  capture_put_column (&block, &entries);
  capture_block_end (&block, CAPTURE_BLOCK_DEFINITIONS);

  g_mutex_lock (&self->mutex);
  self->data_size = capture_file_header.size + block.size;
  g_mutex_unlock (&self->mutex);

  return capture_trace_file_write (output, &capture_file_header, error) &&
         capture_trace_file_write (output, &block, error) && capture_trace_file_drain (output, error);
}

gboolean
capture_trace_save (CaptureTrace *self, const char *path, GCancellable *cancellable, GError **error)
{
  g_autoptr (CaptureTraceFile) output = nullptr;
  g_auto (Directory) directory = { 0 };

  g_return_val_if_fail (path != nullptr, false);

  output = capture_trace_file_new (path, false, error);
  if (output == nullptr)
    return false;

  if (capture_trace_get_info (self).is_statistics_only)
    return capture_trace_write_statistics (self, output, error) &&
           capture_trace_file_publish (output, true, error);

  if (self->sources != nullptr)
    capture_progress_monitor_begin_stage (cancellable, _ ("Merging the files"),
                                          capture_trace_get_info (self).n_spans);

  g_autoptr (CaptureTrace) complete =
      self->sources != nullptr ? self->copy_to_file (self, cancellable, error) : capture_trace_ref (self);
  if (complete == nullptr)
    return false;

  snapshot_directory (complete, &directory);
  capture_progress_monitor_begin_stage (cancellable, _ ("Saving the trace"),
                                        directory.data_size +
                                            directory.sections[CAPTURE_SECTION_DETAILS].size +
                                            directory.sections[CAPTURE_SECTION_SUMMARIES].size);

  return copy_bytes (complete, complete->store->fd, 0, directory.data_size, output, cancellable, error) &&
         write_directory (complete, &directory, output, cancellable, error) &&
         capture_trace_publish_with_bookmarks (self, output, path, error);
}

uint64_t
capture_file_find_trailer_end (int fd, uint64_t file_size)
{
  g_auto (CaptureBuffer) block = { 0 };
  size_t size = (size_t) MIN (file_size, CAPTURE_MAX_JOURNAL_SIZE + TRAILER_SIZE);

  if (file_size < CAPTURE_FILE_HEADER_SIZE + TRAILER_SIZE)
    return 0;
  if (capture_block_read (fd, file_size - TRAILER_SIZE, TRAILER_SIZE, CAPTURE_BLOCK_TRAILER, &block))
    return file_size;

  /* Bookmarks may follow the trailer, and the last one may be partly written. */
  g_autofree uint8_t *tail = g_malloc (size);
  if (!capture_read_at (fd, tail, size, file_size - size))
    return 0;

  for (size_t end = size; end >= TRAILER_SIZE; end--)
    {
      uint64_t offset = file_size - size + end - TRAILER_SIZE;
      CaptureBlockHeader header;

      if (tail[end - TRAILER_SIZE] == (uint8_t) CAPTURE_BLOCK_MAGIC[0] &&
          capture_block_parse_header (tail + end - TRAILER_SIZE, &header) &&
          header.kind == CAPTURE_BLOCK_TRAILER &&
          capture_block_read (fd, offset, TRAILER_SIZE, CAPTURE_BLOCK_TRAILER, &block))
        return offset + TRAILER_SIZE;
    }

  return 0;
}

/* Returns the directory's offset, or 0. */
static uint64_t
read_directory_block (int fd, uint64_t file_size, CaptureBuffer *block)
{
  uint64_t trailer_offset = file_size - TRAILER_SIZE;
  uint64_t offset;

  if (file_size < CAPTURE_FILE_HEADER_SIZE + TRAILER_SIZE ||
      !capture_block_read (fd, trailer_offset, TRAILER_SIZE, CAPTURE_BLOCK_TRAILER, block))
    return 0;

  memcpy (&offset, capture_block_get_payload (block).at, sizeof offset);
  offset = GUINT64_FROM_LE (offset);
  if (offset < CAPTURE_FILE_HEADER_SIZE || offset > trailer_offset ||
      trailer_offset - offset > CAPTURE_MAX_BLOCK_SIZE)
    return 0;

  return capture_block_read (fd, offset, (uint32_t) (trailer_offset - offset), CAPTURE_BLOCK_DIRECTORY, block)
             ? offset
             : 0;
}

bool
capture_trace_read_index (CaptureTrace *self, uint64_t file_size)
{
  g_auto (Directory) directory = { 0 };
  g_auto (CaptureBuffer) block = { 0 };
  CaptureIndexSection *details = &directory.sections[CAPTURE_SECTION_DETAILS];
  CaptureIndexSection *summaries = &directory.sections[CAPTURE_SECTION_SUMMARIES];
  int fd = self->store->fd;
  uint64_t offset = read_directory_block (fd, capture_file_find_trailer_end (fd, file_size), &block);

  if (offset == 0)
    return false;

  CaptureCursor payload = capture_block_get_payload (&block);
  if (capture_get_uint (&payload) != CAPTURE_INDEX_VERSION)
    return false;

  details->size = capture_get_uint (&payload);
  summaries->size = capture_get_uint (&payload);
  summaries->checksum = capture_get_at_most (&payload, UINT32_MAX);
  capture_get_column (&payload, &directory.catalog);
  capture_get_column (&payload, &directory.streams);
  if (payload.bad || summaries->size > offset - CAPTURE_FILE_HEADER_SIZE ||
      details->size > offset - CAPTURE_FILE_HEADER_SIZE - summaries->size)
    return false;

  details->fd = summaries->fd = fd;
  summaries->offset = offset - summaries->size;
  self->data_size = details->offset = summaries->offset - details->size;
  self->index_size = file_size - self->data_size;

  return capture_store_adopt_sections (self->store, directory.sections) &&
         capture_catalog_apply (self->catalog, capture_buffer_read (&directory.catalog)) &&
         capture_index_restore (self->index, capture_buffer_read (&directory.streams),
                                self->data_size / CAPTURE_BLOCK_HEADER_SIZE);
}

static bool
has_diagnostics (CaptureTrace *self)
{
  g_autoptr (GArray) warnings = capture_catalog_list_warnings (self->catalog);

  for (guint i = 0; i < warnings->len; i++)
    if (g_array_index (warnings, CaptureWarning, i).kind == CAPTURE_WARNING_TEXT)
      return true;

  return false;
}

bool
capture_trace_would_lose_source (CaptureTrace *self, const char *path)
{
  int fd = capture_trace_is_backed_by (self, path) ? open (path, O_RDONLY | O_CLOEXEC) : -1;
  char magic[CAPTURE_FILE_MAGIC_SIZE];

  if (fd < 0)
    return false;

  /* Saving never replaces a file that is still being written. */
  bool would_lose = !capture_trace_file_is_in_use (fd) &&
                    (has_diagnostics (self) || !capture_read_at (fd, magic, sizeof magic, 0) ||
                     memcmp (magic, CAPTURE_FILE_MAGIC, sizeof magic) != 0);
  close (fd);

  return would_lose;
}
