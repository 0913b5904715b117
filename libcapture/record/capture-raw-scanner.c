#include "capture-raw-scanner-private.h"

#include <sys/stat.h>

#include "base/capture-io.h"

#define WINDOW_SIZE 65536

/* Verifying a sites block requires reading it, and corrupt data may resemble one at every offset. */
#define MAX_SITES_TO_TRY 16384

/* Returns the offset of the first valid block of a known kind from @offset on, or @end. */
static uint64_t
find_block (int fd, uint64_t offset, uint64_t end)
{
  g_autofree uint8_t *window = g_malloc (WINDOW_SIZE);
  size_t size;

  for (; offset < end && (size = capture_read_available_at (fd, window, WINDOW_SIZE, offset)) > 0;
       offset += WINDOW_SIZE)
    for (size_t position = 0; position + sizeof (CaptureRawBlock) <= size && offset + position < end;
         position += CAPTURE_RAW_ALIGN)
      {
        CaptureRawBlock block;

        memcpy (&block, window + position, sizeof block);
        if (((block.kind == CAPTURE_RAW_BLOCK_SITES && block.size <= MAX_SITES_TO_TRY) ||
             block.kind == CAPTURE_RAW_BLOCK_CHUNK) &&
            block.checksum != 0 && capture_raw_file_read_block (fd, offset + position, &block))
          return offset + position;
      }

  return end;
}

CaptureRawScanStatus
capture_raw_scanner_find_next (CaptureRawScanner *self,
                               uint64_t declared_size,
                               bool is_growing,
                               CaptureRawScanResult *result)
{
  struct stat status;
  uint64_t file_size;
  uint64_t end;

  if (self->has_ended || (is_growing && self->offset >= declared_size) || fstat (self->fd, &status) != 0)
    return CAPTURE_RAW_SCAN_END;

  file_size = (uint64_t) status.st_size;
  end = MIN (declared_size, file_size);

  if (capture_raw_file_read_block (self->fd, self->offset, &result->block))
    {
      result->from = self->offset + sizeof result->block;
      result->to = result->from + result->block.size;

      /* Past the declared size there may be a block that the program was killed in the middle of adding. */
      if (result->to <= MAX (declared_size, file_size))
        {
          self->offset = capture_raw_align (result->to);
          return CAPTURE_RAW_SCAN_BLOCK;
        }
    }

  if (self->offset < end && self->offset + sizeof result->block <= file_size)
    {
      result->from = self->offset;
      result->to = find_block (self->fd, self->offset + CAPTURE_RAW_ALIGN, end);
      self->offset = capture_raw_align (result->to);
      return CAPTURE_RAW_SCAN_CORRUPT;
    }

  self->has_ended = file_size < declared_size;
  result->from = result->to = file_size;
  return self->has_ended ? CAPTURE_RAW_SCAN_TRUNCATED : CAPTURE_RAW_SCAN_END;
}
