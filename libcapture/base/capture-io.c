#include "config.h"

#include "capture-io.h"

#include "capture-trace.h"
#include <errno.h>
#include <fcntl.h>
#include <gio/gio.h>
#include <glib/gi18n-lib.h>
#include <glib/gstdio.h>
#include <poll.h>
#include <unistd.h>

#include "platform/capture-platform.h"

size_t
capture_read_available_at (int fd, void *data, size_t size, uint64_t offset)
{
  size_t done = 0;

  while (done < size)
    {
      ssize_t n = pread (fd, (char *) data + done, size - done, (off_t) (offset + done));

      if (n == 0)
        errno = 0;
      if (n > 0)
        done += (size_t) n;
      else if (errno != EINTR)
        break;
    }

  return done;
}

bool
capture_read_at (int fd, void *data, size_t size, uint64_t offset)
{
  return capture_read_available_at (fd, data, size, offset) == size;
}

bool
capture_write_all (int fd, const void *data, size_t size)
{
  for (size_t done = 0; done < size;)
    {
      ssize_t n = write (fd, (const char *) data + done, size - done);

      if (n >= 0)
        done += (size_t) n;
      else if (errno == EAGAIN)
        poll (&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
      else if (errno != EINTR)
        return false;
    }

  return true;
}

int
capture_open_temp_file (void)
{
  const char *configured_directory = g_getenv ("TMPDIR");

  /* /tmp is often a tmpfs, and the file can be as large as a trace. A container may have no writable
   * directory. */
  const char *directories[] = { configured_directory != nullptr && *configured_directory != '\0'
                                    ? configured_directory
                                    : "/var/tmp",
                                "/tmp" };

  for (guint i = 0; i < G_N_ELEMENTS (directories); i++)
    {
      g_autofree char *path = g_build_filename (directories[i], "capture-XXXXXX", nullptr);
      int fd = g_mkstemp_full (path, O_RDWR | O_CLOEXEC, 0600);

      if (fd >= 0)
        {
          g_unlink (path);
          return fd;
        }
    }

  return capture_platform_create_memory_file ("capture-scratch");
}

bool
capture_set_failed_error (GError **error, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_propagate_error (error, g_error_new_valist (CAPTURE_ERROR, CAPTURE_ERROR_FAILED, format, arguments));
  va_end (arguments);

  return false;
}

bool
capture_set_errno_error (GError **error, int error_number, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *prefix = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  /* An unexpected end of file has no errno. */
  if (error_number == 0)
    error_number = EIO;

  g_set_error (error, G_IO_ERROR, g_io_error_from_errno (error_number), "%s: %s", prefix,
               g_strerror (error_number));
  return false;
}

bool
capture_set_temp_file_error (GError **error, int error_number, int fd)
{
  g_autofree char *path = capture_platform_get_descriptor_path (fd);
  g_autofree char *directory = g_path_get_dirname (path != nullptr ? path : "");
  g_autofree char *name = g_filename_display_name (directory);

  if (path == nullptr)
    return capture_set_errno_error (error, error_number, _ ("Cannot write a temporary file"));

  return capture_set_errno_error (
      error, error_number, _ ("Cannot write a temporary file in “%s” (set TMPDIR to another directory)"),
      name);
}

bool
capture_set_write_error (const char *path, GError **error)
{
  int error_number = errno;
  g_autofree char *name = g_filename_display_name (path);

  return capture_set_errno_error (error, error_number, _ ("Cannot write “%s”"), name);
}
