#include "config.h"

#include "capture-appender.h"
#include "capture-append-history-private.h"
#include "capture-io.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n-lib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/capture-platform.h"

#define MAX_PENDING_BYTES (4 << 20)
#define LOCK_RETRY_US 10000

/* A symbolic link could point outside the directory, and opening a FIFO could block indefinitely. */
#define OPEN_FLAGS (O_RDWR | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK)

typedef struct
{
  char *name;
  GString *pending; /* nullptr if empty */
  CaptureAppendHistory *history;
  bool is_new;
  off_t initial_size; /* -1 until it is opened */
} Target;

struct _CaptureAppender
{
  char *directory;
  int directory_fd;
  GHashTable *targets; /* by name */
  size_t n_pending_bytes;
  GError *error;
  bool is_committed;
};

static void
free_target (gpointer data)
{
  Target *target = data;

  if (target->pending != nullptr)
    g_string_free (target->pending, true);
  capture_append_history_free (target->history);
  g_free (target->name);
  g_free (target);
}

CaptureAppender *
capture_appender_new (const char *directory, GCancellable *cancellable, GError **error)
{
  g_autoptr (CaptureAppender) self = g_new0 (CaptureAppender, 1);

  self->directory = g_strdup (directory);
  self->targets = g_hash_table_new_full (g_str_hash, g_str_equal, nullptr, free_target);
  self->directory_fd = open (directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (self->directory_fd < 0)
    {
      capture_set_write_error (directory, error);
      return nullptr;
    }

  /* A file system without lock support is written unlocked. */
  while (capture_platform_lock_file (self->directory_fd, CAPTURE_LOCK_MODE_EXCLUSIVE) ==
         CAPTURE_LOCK_RESULT_BUSY)
    {
      if (g_cancellable_set_error_if_cancelled (cancellable, error))
        return nullptr;
      g_usleep (LOCK_RETRY_US);
    }

  return g_steal_pointer (&self);
}

static void
roll_back_target (gpointer name, gpointer value, gpointer user_data)
{
  const CaptureAppender *self = user_data;
  const Target *target = value;

  if (target->is_new)
    unlinkat (self->directory_fd, name, 0);
  if (target->is_new || target->initial_size < 0)
    return;

  int fd = openat (self->directory_fd, name, OPEN_FLAGS);
  if (fd < 0 || ftruncate (fd, target->initial_size) != 0)
    g_warning ("Cannot remove the lines appended to %s: %s", target->name, g_strerror (errno));
  if (fd >= 0)
    close (fd);
}

void
capture_appender_free (CaptureAppender *self)
{
  if (!self->is_committed)
    g_hash_table_foreach (self->targets, roll_back_target, self);
  if (self->directory_fd >= 0)
    {
      /* A child that was forked since shares the lock, so close() alone would not release it. */
      capture_platform_unlock_file (self->directory_fd);
      close (self->directory_fd);
    }

  g_hash_table_unref (self->targets);
  g_clear_error (&self->error);
  g_free (self->directory);
  g_free (self);
}

/* Records the file's size, and terminates an unterminated last line. Sets errno on failure. */
static bool
record_initial_state (Target *target, int fd)
{
  struct stat status;
  char last;

  if (fstat (fd, &status) != 0)
    return false;
  if (!S_ISREG (status.st_mode))
    {
      errno = ELOOP;
      return false;
    }

  target->initial_size = status.st_size;
  if (status.st_size > 0 && pread (fd, &last, 1, status.st_size - 1) == 1 && last != '\n')
    g_string_prepend_c (target->pending, '\n');

  return true;
}

static void
set_error (CaptureAppender *self, const char *name, int error_number)
{
  g_autofree char *path = g_build_filename (self->directory, name, nullptr);
  g_autofree char *display_name = g_filename_display_name (path);

  errno = error_number;
  if (error_number == ELOOP)
    g_set_error (&self->error, G_IO_ERROR, G_IO_ERROR_NOT_REGULAR_FILE,
                 _ ("Cannot write “%s”: it is a symbolic link, or not a regular file"), display_name);
  else
    capture_set_write_error (path, &self->error);
}

static void
flush_target (gpointer name, gpointer value, gpointer user_data)
{
  CaptureAppender *self = user_data;
  Target *target = value;

  if (target->pending == nullptr || self->error != nullptr)
    return;

  int fd = openat (self->directory_fd, name, OPEN_FLAGS | O_CREAT | O_EXCL, 0666);
  if (fd >= 0)
    target->is_new = true;
  else if (errno == EEXIST)
    fd = openat (self->directory_fd, name, OPEN_FLAGS);

  if (fd < 0 || (target->initial_size < 0 && !record_initial_state (target, fd)) ||
      !capture_write_all (fd, target->pending->str, target->pending->len))
    set_error (self, name, errno);
  if (fd >= 0 && close (fd) != 0 && self->error == nullptr)
    set_error (self, name, errno);

  g_string_free (g_steal_pointer (&target->pending), true);
}

static void
flush_targets (CaptureAppender *self)
{
  g_hash_table_foreach (self->targets, flush_target, self);
  self->n_pending_bytes = 0;
}

void
capture_appender_add_line (CaptureAppender *self,
                           const char *name,
                           const char *line,
                           uint64_t source,
                           int64_t time_ns)
{
  Target *target = g_hash_table_lookup (self->targets, name);

  if (self->error != nullptr)
    return;

  if (target == nullptr)
    {
      target = g_new (Target, 1);
      *target = (Target){ .name = g_strdup (name),
                          .history = capture_append_history_load (self->directory, name),
                          .initial_size = -1 };
      g_hash_table_insert (self->targets, target->name, target);
    }
  if (!capture_append_history_add (target->history, source, time_ns))
    return;

  if (target->pending == nullptr)
    target->pending = g_string_new (nullptr);

  g_string_append (target->pending, line);
  g_string_append_c (target->pending, '\n');
  self->n_pending_bytes += strlen (line) + 1;
  if (self->n_pending_bytes > MAX_PENDING_BYTES)
    flush_targets (self);
}

static void
save_history (gpointer name, gpointer value, gpointer user_data)
{
  const Target *target = value;

  if (target->initial_size >= 0)
    capture_append_history_save (target->history);
}

bool
capture_appender_commit (CaptureAppender *self, GError **error)
{
  flush_targets (self);
  self->is_committed = self->error == nullptr;
  if (self->is_committed)
    g_hash_table_foreach (self->targets, save_history, nullptr);
  else
    g_propagate_error (error, g_error_copy (self->error));

  return self->is_committed;
}
