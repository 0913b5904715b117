#include "config.h"

#include "capture-trace-file.h"

#include <errno.h>
#include <fcntl.h>
#include <gio/gio.h>
#include <glib/gi18n-lib.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/platform/capture-platform.h"
#include "base/capture-io.h"
#include "base/capture-pipe-writer.h"
#include "capture-backup.h"

/* The writer of a trace file holds a lock on this byte: libcapture's CAPTURE_LOCK_PROGRAM. */
#define WRITER_LOCK_OFFSET 1

#define MAX_RENAME_ATTEMPTS 8

struct _CaptureTraceFile
{
  char *name;
  char *path;      /* the final path */
  char *temp_path; /* null once published */
  int fd;
  int published_fd; /* the file that this one is to replace after a restart, or -1 */
  int stream_fd;
  CapturePipeWriter *sender; /* copies from fd to stream_fd, if that is a pipe or a socket */
  uint64_t size;
  bool is_path_locked; /* by another writer */
};

static bool
set_write_error (CaptureTraceFile *self, GError **error)
{
  int error_number = errno;

  if (self->is_path_locked)
    {
      g_set_error (
          error, G_IO_ERROR, G_IO_ERROR_BUSY,
          _ ("Another process is still recording to “%s”. Choose another path, or wait until it finishes."),
          self->name);
      return false;
    }

  return capture_set_errno_error (error, error_number, _ ("Cannot write “%s”"), self->name);
}

bool
capture_trace_file_is_in_use (int fd)
{
  return capture_platform_is_byte_locked (fd, WRITER_LOCK_OFFSET);
}

bool
capture_trace_file_is_path_in_use (const char *path)
{
  int fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  bool is_in_use = fd >= 0 && capture_trace_file_is_in_use (fd);

  if (fd >= 0)
    close (fd);

  return is_in_use;
}

static void
copy_permissions (int fd, const GStatBuf *existing)
{
  /* The group's permission bits refer to that group. Only a member may assign it. */
  if (fchown (fd, (uid_t) -1, existing->st_gid) != 0)
    g_debug ("Cannot keep the group of the replaced file: %s", g_strerror (errno));

  fchmod (fd, existing->st_mode & 0777);
}

static int
create_temp_file (CaptureTraceFile *self, const GStatBuf *existing)
{
  g_autofree char *directory = g_path_get_dirname (self->path);

  self->temp_path = g_build_filename (directory, ".pvtrace-XXXXXX", nullptr);
  int fd = g_mkstemp_full (self->temp_path, O_RDWR | O_CLOEXEC, 0666);
  if (fd < 0)
    {
      g_clear_pointer (&self->temp_path, g_free);
      return -1;
    }

  capture_platform_lock_byte (fd, WRITER_LOCK_OFFSET);
  if (existing != nullptr)
    copy_permissions (fd, existing);

  return fd;
}

static int
open_temp_file (CaptureTraceFile *self, const char *path, const GStatBuf *existing)
{
  /* Replace the target of a symbolic link, not the link. */
  char *resolved = realpath (path, nullptr);

  self->path = g_canonicalize_filename (resolved != nullptr ? resolved : path, nullptr);
  free (resolved);

  /* A rename would bypass the file's read-only mode. */
  if (existing != nullptr && g_access (self->path, W_OK) != 0)
    return -1;

  self->is_path_locked = existing != nullptr && capture_trace_file_is_path_in_use (self->path);
  return self->is_path_locked ? -1 : create_temp_file (self, existing);
}

static bool
open_files (CaptureTraceFile *self, const char *path, bool readable)
{
  GStatBuf status;

  if (path == nullptr)
    return (self->fd = capture_open_temp_file ()) >= 0;

  if (g_str_equal (path, "-"))
    self->stream_fd = fcntl (STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  else if (g_stat (path, &status) != 0)
    return errno == ENOENT && *path != '\0' && !g_str_has_suffix (path, "/") &&
           (self->fd = open_temp_file (self, path, nullptr)) >= 0;
  else if (S_ISREG (status.st_mode))
    return (self->fd = open_temp_file (self, path, &status)) >= 0;
  else
    self->stream_fd = open (path, O_WRONLY | O_CLOEXEC | O_NOCTTY);

  return self->stream_fd >= 0 && (!readable || (self->fd = capture_open_temp_file ()) >= 0);
}

CaptureTraceFile *
capture_trace_file_new (const char *path, bool readable, GError **error)
{
  g_autoptr (CaptureTraceFile) self = g_new0 (CaptureTraceFile, 1);

  self->fd = self->published_fd = -1;
  self->stream_fd = -1;
  if (path == nullptr)
    self->name = g_strdup (_ ("a temporary file"));
  else
    self->name = g_str_equal (path, "-") ? g_strdup (_ ("standard output")) : g_filename_display_name (path);

  if (!open_files (self, path, readable))
    {
      set_write_error (self, error);
      return nullptr;
    }

  return g_steal_pointer (&self);
}

/* Closing alone would not release the lock, since the trace holds a duplicate of the descriptor. */
static void
close_locked_file (int *fd)
{
  if (*fd >= 0)
    {
      capture_platform_unlock_byte (*fd, WRITER_LOCK_OFFSET);
      close (*fd);
    }
  *fd = -1;
}

void
capture_trace_file_free (CaptureTraceFile *self)
{
  g_clear_pointer (&self->sender, capture_pipe_writer_free);
  if (self->temp_path != nullptr)
    g_unlink (self->temp_path);

  close_locked_file (&self->fd);
  close_locked_file (&self->published_fd);
  if (self->stream_fd >= 0)
    close (self->stream_fd);

  g_free (self->name);
  g_free (self->path);
  g_free (self->temp_path);
  g_free (self);
}

int
capture_trace_file_get_fd (CaptureTraceFile *self)
{
  return self->fd;
}

uint64_t
capture_trace_file_get_size (CaptureTraceFile *self)
{
  return self->size;
}

const char *
capture_trace_file_get_name (CaptureTraceFile *self)
{
  return self->name;
}

static bool
write_to_stream (CaptureTraceFile *self, const CaptureBuffer *bytes)
{
  struct stat status;

  if (self->sender == nullptr && self->fd >= 0 && fstat (self->stream_fd, &status) == 0 &&
      (S_ISFIFO (status.st_mode) || S_ISSOCK (status.st_mode)))
    self->sender = capture_pipe_writer_new (self->fd, self->stream_fd);

  return self->sender != nullptr
             ? capture_pipe_writer_set_size (self->sender, self->size + bytes->size, false)
             : capture_write_all (self->stream_fd, bytes->data, bytes->size);
}

bool
capture_trace_file_drain (CaptureTraceFile *self, GError **error)
{
  return self->sender == nullptr || capture_pipe_writer_set_size (self->sender, self->size, true) ||
         set_write_error (self, error);
}

bool
capture_trace_file_write (CaptureTraceFile *self, const CaptureBuffer *bytes, GError **error)
{
  if (self->fd >= 0 && !capture_write_all (self->fd, bytes->data, bytes->size))
    return self->path != nullptr ? set_write_error (self, error)
                                 : capture_set_temp_file_error (error, errno, self->fd);
  if (self->stream_fd >= 0 && !write_to_stream (self, bytes))
    return set_write_error (self, error);

  self->size += bytes->size;
  return true;
}

static bool
is_file_at_path (int fd, const char *path)
{
  GStatBuf opened;
  GStatBuf named;

  return fstat (fd, &opened) == 0 && g_stat (path, &named) == 0 && opened.st_dev == named.st_dev &&
         opened.st_ino == named.st_ino;
}

/* Two recorders may start at once. If a file exists at the path, the one that locks it replaces it. */
static bool
rename_to_path (CaptureTraceFile *self)
{
  if (self->published_fd >= 0 && is_file_at_path (self->published_fd, self->path))
    return g_rename (self->temp_path, self->path) == 0;

  for (guint i = 0; i < MAX_RENAME_ATTEMPTS && !self->is_path_locked; i++)
    {
      int result = 0;

      if (renameat2 (AT_FDCWD, self->temp_path, AT_FDCWD, self->path, RENAME_NOREPLACE) == 0)
        return true;

      int old = open (self->path, O_WRONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
      if (old < 0)
        return capture_backup_replace_file (self->path, self->temp_path);

      self->is_path_locked = capture_platform_lock_byte (old, WRITER_LOCK_OFFSET) == CAPTURE_LOCK_RESULT_BUSY;
      bool is_locked = !self->is_path_locked && is_file_at_path (old, self->path);
      if (is_locked && !capture_backup_replace_file (self->path, self->temp_path))
        result = errno;

      close (old);
      errno = result;
      if (is_locked)
        return result == 0;
    }

  self->is_path_locked = true;
  return false;
}

bool
capture_trace_file_publish (CaptureTraceFile *self, bool durable, GError **error)
{
  if (self->temp_path == nullptr)
    return true;

  if ((durable && fsync (self->fd) != 0 && errno != EINVAL) || !rename_to_path (self))
    return set_write_error (self, error);

  close_locked_file (&self->published_fd);
  g_clear_pointer (&self->temp_path, g_free);
  return true;
}

bool
capture_trace_file_has_path (CaptureTraceFile *self)
{
  return self->path != nullptr;
}

bool
capture_trace_file_restart (CaptureTraceFile *self, GError **error)
{
  GStatBuf existing;
  int fd;

  if (self->path == nullptr || self->temp_path != nullptr)
    return true;
  if (fstat (self->fd, &existing) != 0 || (fd = create_temp_file (self, &existing)) < 0)
    return set_write_error (self, error);

  self->published_fd = self->fd;
  self->fd = fd;
  self->size = 0;
  return true;
}
