#include "config.h"

#include "capture-raw-file-private.h"

#include <fcntl.h>
#include <glib/gi18n-lib.h>
#include <unistd.h>

#include "capture-recorder.h"
#include "capture-segment-view-private.h"
#include "base/platform/capture-platform.h"
#include "base/capture-io.h"
#include "sources/capture-statistics-follower-private.h"
#include "trace/capture-trace-file.h"

bool
capture_raw_file_has_signature (int fd)
{
  char signature[CAPTURE_RAW_SIGNATURE_SIZE];

  return capture_read_at (fd, signature, sizeof signature, 0) &&
         memcmp (signature, CAPTURE_RAW_SIGNATURE, sizeof signature) == 0;
}

bool
capture_raw_file_read_header (int fd, const char *name, CaptureRawHeader *header, GError **error)
{
  bool is_complete = capture_read_at (fd, header, sizeof *header, 0);

  header->name[sizeof header->name - 1] = '\0';
  header->host[sizeof header->host - 1] = '\0';

  if (is_complete && (header->version == GUINT32_SWAP_LE_BE (CAPTURE_RAW_VERSION) ||
                      header->version == GUINT32_SWAP_LE_BE (CAPTURE_RAW_STATISTICS_VERSION)))
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_FOREIGN,
                 _ ("“%s” was recorded on a machine with a different byte order. Convert it there with "
                    "“prof-trace pack”."),
                 name);
  else if (is_complete && header->version > CAPTURE_RAW_STATISTICS_VERSION)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_TOO_NEW,
                 _ ("“%s” was recorded by a later libcapture than this version can read. Open it with a "
                    "newer prof-viewer."),
                 name);
  else if (!is_complete || header->version == 0 || header->header_size < sizeof *header)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_DAMAGED,
                 _ ("“%s” is truncated or corrupt within its %d-byte header."), name, (int) sizeof *header);
  else
    return true;

  return false;
}

bool
capture_raw_file_is_growing (int fd)
{
  CaptureRawHeader header;

  return capture_raw_file_has_signature (fd) && capture_raw_file_read_header (fd, "", &header, nullptr) &&
         header.failure == 0 && capture_platform_is_byte_locked (fd, CAPTURE_LOCK_PROGRAM);
}

bool
capture_raw_file_verify_header_part (const CaptureRawHeader *header, CaptureRawPart part)
{
  return header->checksums[part] == 0 ||
         header->checksums[part] == capture_raw_checksum_header (header, part);
}

bool
capture_raw_file_verify_header (const CaptureRawHeader *header)
{
  for (CaptureRawPart part = 0; part <= CAPTURE_RAW_PART_END; part++)
    if (!capture_raw_file_verify_header_part (header, part))
      return false;

  return header->header_checksum == 0 ||
         header->header_checksum == capture_raw_checksum_whole_header (header);
}

bool
capture_raw_file_read_block (int fd, uint64_t offset, CaptureRawBlock *block)
{
  g_autofree char *sites = nullptr;

  if (!capture_read_at (fd, block, sizeof *block, offset) || block->kind == 0)
    return false;
  if (block->kind == CAPTURE_RAW_BLOCK_CHUNK &&
      (block->size <= sizeof (CaptureChunk) || block->size > CAPTURE_MAX_CHUNK_SIZE))
    return false;

  if (block->kind == CAPTURE_RAW_BLOCK_SITES)
    {
      if ((uint64_t) block->sites_offset + block->size > CAPTURE_MAX_SITES_SIZE)
        return false;

      sites = g_malloc ((size_t) block->size + 1);
      if (!capture_read_at (fd, sites, block->size, offset + sizeof *block))
        return false;
    }

  return block->checksum == 0 ? block->kind <= CAPTURE_RAW_BLOCK_CHUNK
                              : block->checksum == capture_raw_checksum_block (*block, sites);
}

bool
capture_file_is_growing (const char *path)
{
  /* Opening a FIFO would unblock its writer. */
  int fd = g_file_test (path, G_FILE_TEST_IS_REGULAR) ? open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
  bool is_growing =
      fd >= 0 && (capture_raw_file_is_growing (fd) ||
                  (capture_trace_file_is_in_use (fd) && capture_statistics_follower_detect (fd)));

  if (fd >= 0)
    close (fd);

  return is_growing;
}
