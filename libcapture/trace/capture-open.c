/* Opens a trace file through its index if that is valid, or else by reading every block. */
#include "config.h"

#include "capture-trace-internal.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n-lib.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "base/capture-input.h"
#include "base/capture-io.h"
#include "capture-recovery-private.h"

void
capture_input_clear (CaptureInput *source)
{
  if (source->fd >= 0)
    close (source->fd);
  g_free (source->name);
  g_clear_pointer (&source->read_ahead, g_bytes_unref);
}

static bool
fail_to_read (const CaptureInput *source, int error_number, GError **error)
{
  return capture_set_errno_error (error, error_number, _ ("Cannot read “%s”"), source->name);
}

bool
capture_input_has_trace_signature (const void *bytes, size_t size)
{
  return memcmp (bytes, CAPTURE_FILE_MAGIC, MIN (size, CAPTURE_FILE_MAGIC_SIZE)) == 0;
}

bool
capture_input_open (CaptureInput *source, const char *path, GError **error)
{
  bool is_stdin = g_str_equal (path, "-");
  struct stat status;

  source->name = is_stdin ? g_strdup (_ ("standard input")) : g_filename_display_name (path);
  source->fd =
      is_stdin ? fcntl (STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open (path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

  if (source->fd < 0 && (errno == ENOENT || errno == ENOTDIR))
    {
      g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_MISSING, _ ("“%s” does not exist."),
                   source->name);
      return false;
    }
  if (source->fd < 0 || fstat (source->fd, &status) != 0)
    return fail_to_read (source, errno, error);
  if (S_ISDIR (status.st_mode))
    {
      g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_FOREIGN, _ ("“%s” is a directory, not a trace."),
                   source->name);
      return false;
    }

  source->is_stream = !S_ISREG (status.st_mode);
  source->size = source->is_stream ? 0 : (uint64_t) status.st_size;

  return true;
}

/* Returns the format version, or 0 with @error set. */
static guint
read_header (const CaptureInput *source, bool *is_corrupt, GError **error)
{
  uint8_t header[CAPTURE_FILE_HEADER_SIZE] = { 0 };
  size_t size = (size_t) MIN (sizeof header, source->size);

  if (!capture_read_at (source->fd, header, size, 0))
    return (guint) fail_to_read (source, errno, error);

  guint version = capture_file_get_version (header);
  *is_corrupt = (!capture_input_has_trace_signature (header, size) || version == 0) &&
                capture_recovery_detect_blocks (source);
  if (*is_corrupt)
    return CAPTURE_FORMAT_VERSION;

  if (size == 0)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_EMPTY, _ ("“%s” is empty."), source->name);
  else if (size >= CAPTURE_FILE_MAGIC_SIZE && !capture_input_has_trace_signature (header, size) &&
           capture_input_has_trace_signature (header, 6))
    g_set_error (
        error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_DAMAGED,
        _ ("“%s” is a trace whose line endings were converted by a text-mode transfer. Copy it again "
           "in binary mode."),
        source->name);
  else if (!capture_input_has_trace_signature (header, size))
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_FOREIGN,
                 _ ("“%s” is not a prof-viewer trace: it does not start with the .pvtrace signature."),
                 source->name);
  else if (size < sizeof header || version == 0)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_DAMAGED,
                 _ ("“%s” is truncated or corrupt within its %d-byte header."), source->name,
                 CAPTURE_FILE_HEADER_SIZE);
  else if (version > CAPTURE_FORMAT_VERSION)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_TOO_NEW,
                 _ ("“%s” has trace format %u, and this version reads up to format %d. Open it with a newer "
                    "prof-viewer."),
                 source->name, version, CAPTURE_FORMAT_VERSION);
  else
    return version;

  return 0;
}

static CaptureTrace *
new_trace (const CaptureInput *source, guint version, GError **error)
{
  int fd = fcntl (source->fd, F_DUPFD_CLOEXEC, 0);

  if (fd < 0)
    {
      fail_to_read (source, errno, error);
      return nullptr;
    }

  CaptureTrace *self = capture_trace_new (fd, source->name);
  self->format_version = version;

  return self;
}

CaptureTrace *
capture_input_read_trace (const CaptureInput *source, GCancellable *cancellable, GError **error)
{
  g_autoptr (CaptureTrace) self = nullptr;
  bool has_corrupt_header = false;
  guint version = read_header (source, &has_corrupt_header, error);

  if (version == 0 || (self = new_trace (source, version, error)) == nullptr)
    return nullptr;

  if (!capture_trace_read_index (self, source->size))
    {
      capture_trace_unref (self);
      self = new_trace (source, version, error);
      if (self == nullptr || !capture_recover_trace (self, source, cancellable, error))
        return nullptr;
    }

  if (has_corrupt_header)
    capture_store_report_corruption (self->store, 0, CAPTURE_FILE_HEADER_SIZE);

  return g_steal_pointer (&self);
}
