/* Reads and appends to the sequence of bookmark blocks at the end of a file. */
#include "config.h"

#include "capture-trace-internal.h"

#include <errno.h>
#include <glib/gi18n-lib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/platform/capture-platform.h"
#include "base/capture-io.h"

/* Another writer holds the lock for one small write, unless its process is stopped. */
#define MAX_LOCK_ATTEMPTS 500
#define LOCK_RETRY_INTERVAL_US 10000

static uint64_t
get_size (int fd)
{
  struct stat status;

  return fstat (fd, &status) == 0 && S_ISREG (status.st_mode) ? (uint64_t) status.st_size : 0;
}

void
capture_journal_read (int fd, CaptureJournalFunc func, gpointer user_data)
{
  g_auto (CaptureBuffer) block = { 0 };
  uint64_t file_size = get_size (fd);
  uint64_t start = capture_file_find_trailer_end (fd, file_size);
  size_t size = (size_t) MIN (file_size - start, CAPTURE_MAX_JOURNAL_SIZE);
  g_autofree uint8_t *tail = g_malloc (size);

  start = file_size - size;
  if (!capture_read_at (fd, tail, size, start))
    return;

  for (size_t position = 0; position + CAPTURE_BLOCK_HEADER_SIZE <= size; position++)
    {
      CaptureBlockHeader header;

      if (tail[position] == (uint8_t) CAPTURE_BLOCK_MAGIC[0] &&
          capture_block_parse_header (tail + position, &header) && header.kind == CAPTURE_BLOCK_BOOKMARK &&
          header.size <= size - position - CAPTURE_BLOCK_HEADER_SIZE &&
          capture_block_read (fd, start + position, CAPTURE_BLOCK_HEADER_SIZE + header.size, header.kind,
                              &block))
        {
          func (capture_block_get_payload (&block), user_data);
          position += block.size - 1;
        }
    }
}

/* Closing the descriptor releases the lock. On a file system without locks, an append is still atomic. */
static bool
lock_file (int fd)
{
  for (guint i = 0; i < MAX_LOCK_ATTEMPTS; i++)
    {
      if (capture_platform_lock_file (fd, CAPTURE_LOCK_MODE_EXCLUSIVE) != CAPTURE_LOCK_RESULT_BUSY)
        return true;
      g_usleep (LOCK_RETRY_INTERVAL_US);
    }

  errno = EBUSY;
  return false;
}

bool
capture_journal_append (int fd,
                        const char *path,
                        bool follows_trace,
                        const CaptureBuffer *block,
                        GError **error)
{
  g_autofree char *name = g_filename_display_name (path);

  if (!lock_file (fd))
    return capture_set_write_error (path, error);

  uint64_t size = get_size (fd);
  uint64_t start = follows_trace ? capture_file_find_trailer_end (fd, size) : 0;
  if (follows_trace && start == 0)
    {
      errno = EOPNOTSUPP;
      return capture_set_write_error (path, error);
    }

  if (size - start + block->size > CAPTURE_MAX_JOURNAL_SIZE)
    return capture_set_failed_error (
        error, _ ("The bookmark journal of “%s” is full. Save the trace again to compact it."), name);

  if (capture_write_all (fd, block->data, block->size) && fdatasync (fd) == 0)
    return true;

  /* If the truncation fails too, readers skip the partly written block. */
  capture_set_write_error (path, error);
  if (ftruncate (fd, (off_t) size) != 0)
    g_debug ("Cannot roll back a bookmark from %s", name);

  return false;
}
