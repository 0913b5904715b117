#include "capture-spill-file-private.h"

#include <errno.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/capture-io.h"
#include "base/platform/capture-platform.h"
#include "capture-chunk-codec-private.h"

static constexpr uint32_t FILE_SIZE = 32 << 20;

/* About a billion zones. It also bounds the time from a stop request to the end of the recording. */
static constexpr uint64_t MAX_TOTAL_SIZE = UINT64_C (4) << 30;

struct _CaptureSpillFile
{
  _Atomic guint n_references;
  CaptureSpillUsage *usage;
  int fd;
  uint32_t size; /* as counted in @usage */
};

static void
unref_file (CaptureSpillFile *file)
{
  if (--file->n_references > 0)
    return;

  close (file->fd);
  file->usage->n_bytes -= file->size;
  g_free (file);
}

static bool
report_error (CaptureSpillWriter *self, int error_number)
{
  self->usage->error_number = error_number;
  return false;
}

/* Sets the file and the offset for the next chunk. */
static bool
select_file (CaptureSpillWriter *self)
{
  int fd;

  /* If all its chunks have been read, overwriting them reuses their pages in the page cache. */
  if (self->file != nullptr && self->file->n_references == 1)
    self->offset = 0;
  if (self->file != nullptr && self->offset < FILE_SIZE)
    return true;

  if (!capture_platform_ensure_descriptor_capacity ())
    return report_error (self, EMFILE);
  if ((fd = capture_open_temp_file ()) < 0)
    return report_error (self, errno);

  g_clear_pointer (&self->file, unref_file);
  self->file = g_new (CaptureSpillFile, 1);
  *self->file = (CaptureSpillFile){ 1, self->usage, fd };
  self->offset = 0;
  return true;
}

/* The trace may be on the same file system, and the chunks take no more space there than here. */
static bool
reserve_space (CaptureSpillWriter *self, uint32_t file_size)
{
  uint32_t growth = file_size - MIN (file_size, self->file->size);
  uint64_t total_size = self->usage->n_bytes + growth;
  struct statvfs status;

  if (growth == 0)
    return true;
  if (total_size > MAX_TOTAL_SIZE)
    return false;
  if (fstatvfs (self->file->fd, &status) != 0)
    return report_error (self, errno);
  if ((uint64_t) status.f_bavail * status.f_frsize < total_size + growth)
    return report_error (self, ENOSPC);

  self->usage->n_bytes += growth;
  self->file->size = file_size;
  return true;
}

static size_t
count_words (const CaptureChunk *header, uint32_t capacity)
{
  return (size_t) MIN ((uint64_t) header->n_records + header->n_held, capacity);
}

bool
capture_spill_writer_add_chunk (CaptureSpillWriter *self,
                                const CaptureChunk *chunk,
                                uint32_t capacity,
                                CaptureSpillLocation *location)
{
  CaptureChunk header = *chunk;
  uint32_t size;

  self->encoded.size = 0;
  capture_put_raw (&self->encoded, &header, sizeof header);
  capture_chunk_codec_encode ((const uint64_t *) (chunk + 1), count_words (&header, capacity),
                              &self->encoded);
  size = (uint32_t) self->encoded.size;

  if (!select_file (self) || !reserve_space (self, self->offset + size))
    return false;
  if (lseek (self->file->fd, self->offset, SEEK_SET) < 0 ||
      !capture_write_all (self->file->fd, self->encoded.data, size))
    return report_error (self, errno);

  self->file->n_references++;
  *location = (CaptureSpillLocation){ self->file, self->offset, size };
  self->offset += size;
  return true;
}

void
capture_spill_writer_clear (CaptureSpillWriter *self)
{
  g_clear_pointer (&self->file, unref_file);
  capture_buffer_clear (&self->encoded);
}

const CaptureChunk *
capture_spill_location_read_chunk (const CaptureSpillLocation *self, uint32_t capacity, CaptureBuffer *buffer)
{
  size_t chunk_size = sizeof (CaptureChunk) + capacity * sizeof (uint64_t);
  CaptureChunk *chunk;
  uint8_t *encoded;

  buffer->size = 0;
  chunk = (CaptureChunk *) (void *) capture_buffer_reserve (buffer, chunk_size + self->size);
  encoded = buffer->data + chunk_size;
  if (!capture_read_at (self->file->fd, encoded, self->size, self->offset))
    return nullptr;

  memcpy (chunk, encoded, sizeof *chunk);
  return capture_chunk_codec_decode (capture_cursor (encoded + sizeof *chunk, self->size - sizeof *chunk),
                                     (uint64_t *) (chunk + 1), count_words (chunk, capacity))
             ? chunk
             : nullptr;
}

void
capture_spill_location_clear (CaptureSpillLocation *self)
{
  g_clear_pointer (&self->file, unref_file);
}
