/* The buffered temporary file of a two-pass importer. It is a sequence of batches, each of which has its size
 * and then whole records, so that reading a record copies nothing. */
#include "config.h"

#include "capture-import.h"

#include <errno.h>
#include <glib/gi18n-lib.h>
#include <unistd.h>

#include "base/capture-io.h"

constexpr size_t BATCH_SIZE = (size_t) 128 * 1024;

typedef struct _CaptureTempFile
{
  int fd;
  uint64_t size;
  uint64_t read_offset;
  CaptureBuffer batch;
  CaptureCursor unread; /* the rest of the batch */
} CaptureTempFile;

static void
write_batch (CaptureImport *self)
{
  CaptureTempFile *file = self->temp_file;
  uint64_t size = file->batch.size;

  file->batch.size = 0;
  if (size == 0 || self->temp_file_error != nullptr)
    return;

  if (file->fd < 0)
    file->fd = capture_open_temp_file ();
  if (file->fd < 0 || !capture_write_all (file->fd, &size, sizeof size) ||
      !capture_write_all (file->fd, file->batch.data, size))
    capture_set_temp_file_error (&self->temp_file_error, errno, file->fd);
  file->size += sizeof size + size;
}

void
capture_import_write_temp_file (CaptureImport *self, const void *data, size_t size)
{
  if (G_UNLIKELY (self->temp_file == nullptr))
    self->temp_file = g_memdup2 (&(CaptureTempFile){ .fd = -1 }, sizeof (CaptureTempFile));

  capture_put_bytes (&self->temp_file->batch, data, size);
  if (G_UNLIKELY (self->temp_file->batch.size >= BATCH_SIZE))
    write_batch (self);
}

void
capture_import_rewind_temp_file (CaptureImport *self)
{
  if (self->temp_file != nullptr)
    write_batch (self);
}

static bool
read_batch (CaptureImport *self)
{
  CaptureTempFile *file = self->temp_file;
  uint64_t size;

  if (self->temp_file_error != nullptr || file->read_offset == file->size ||
      g_cancellable_set_error_if_cancelled (self->cancellable, &self->temp_file_error))
    return false;
  if (!capture_read_at (file->fd, &size, sizeof size, file->read_offset) ||
      !capture_read_at (file->fd, capture_buffer_reserve (&file->batch, size), size,
                        file->read_offset + sizeof size))
    return capture_set_errno_error (&self->temp_file_error, errno, _ ("Cannot read a temporary file"));

  file->read_offset += sizeof size + size;
  file->unread = capture_cursor (file->batch.data, size);
  return true;
}

bool
capture_import_read_temp_file (CaptureImport *self, CaptureCursor *record)
{
  CaptureTempFile *file = self->temp_file;

  if (file == nullptr || (capture_cursor_get_remaining (&file->unread) == 0 && !read_batch (self)))
    return false;

  *record = capture_get_bytes (&file->unread);
  return true;
}

void
capture_import_close_temp_file (CaptureImport *self)
{
  g_autofree CaptureTempFile *file = g_steal_pointer (&self->temp_file);

  if (file == nullptr)
    return;

  if (file->fd >= 0)
    close (file->fd);
  capture_buffer_clear (&file->batch);
}
