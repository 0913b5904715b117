/* Raw file output that self-recording and snapshots share. */
#include "probe-private.h"

#include <errno.h>
#include <string.h>

bool
capture_probe_write_at (int fd, const void *data, size_t size, uint64_t offset)
{
  for (size_t done = 0; done < size;)
    {
      int64_t n = capture_platform_write_at (fd, (const char *) data + done, size - done, offset + done);

      if (n <= 0)
        return false;
      done += (size_t) n;
    }

  return true;
}

static bool
stat_file (const ProbeFile *file, ProbeFileStatus *status)
{
  return file->fd >= 0 && capture_platform_stat (file->fd, status) && status->device == file->device &&
         status->inode == file->inode;
}

/* Daemons close every descriptor. */
bool
capture_probe_file_recover (ProbeFile *file, const char *path, ProbeFileStatus *status)
{
  if (stat_file (file, status))
    return true;

  file->fd = capture_probe_may_call (PROBE_CALLS_READ_FILES)
                 ? capture_platform_move_fd (capture_platform_open (path, true))
                 : -1;
  if (stat_file (file, status))
    return true;

  if (file->fd >= 0)
    capture_platform_close (file->fd);
  file->fd = -1;
  errno = EBADF;

  return false;
}

void
capture_probe_file_close (const ProbeFile *file)
{
  if (capture_probe_fd_matches_file (file->fd, file->device, file->inode))
    capture_platform_close (file->fd);
}

size_t
capture_probe_get_directory_length (const char *path)
{
  size_t length = strlen (path);

  while (length > 0 && strchr (PROBE_SEPARATORS, path[length - 1]) == NULL)
    length--;

  return length;
}

PROBE_NO_THREAD_SANITIZER CaptureChunk
capture_probe_copy_chunk_header (const CaptureChunk *live)
{
  uint32_t words[sizeof *live / sizeof (uint32_t)];
  CaptureChunk copy;

  for (size_t i = 0; i < sizeof words / sizeof *words; i++)
    words[i] = __atomic_load_n ((const uint32_t *) live + i, __ATOMIC_RELAXED);
  memcpy (&copy, words, sizeof copy);

  return copy;
}

bool
capture_probe_may_grow_to (uint64_t size)
{
  errno = EFBIG;
  return size <= capture_platform_get_file_size_limit ();
}

void
capture_probe_describe_process (CaptureRawHeader *header, const CaptureSegmentHeader *segment)
{
  *header = (CaptureRawHeader){ .version = CAPTURE_RAW_VERSION,
                                .header_size = sizeof *header,
                                .size = sizeof *header,
                                .pid = segment->pid,
                                .system = PROBE_SYSTEM,
                                .clock = capture_probe_clock_get_built_in (),
                                .frequency = capture_probe_clock_get_built_in_frequency (),
                                .rank_plus_1 = segment->rank_plus_1,
                                .device_plus_1 = segment->device_plus_1 };
  memcpy (header->signature, CAPTURE_RAW_SIGNATURE, sizeof header->signature);
  memcpy (header->name, segment->name, sizeof header->name - 1);
  capture_platform_get_host_name (header->host, sizeof header->host);

  header->wall_ns = capture_platform_read_wall_ns ();
  header->origin = capture_probe_clock_take_sample ();
}
