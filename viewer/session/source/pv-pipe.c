#include "config.h"

#include "pv-pipe.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <sys/stat.h>
#include <unistd.h>

#include "load/capture-detect.h"

/* Shells assign a low descriptor to <(COMMAND). */
#define MAX_INHERITED_FD 255

#define MAX_QUOTED_SIZE 200

bool
pv_path_is_pipe (const char *path)
{
  struct stat status;

  return (g_str_equal (path, "-") ? fstat (STDIN_FILENO, &status) : stat (path, &status)) == 0 &&
         (S_ISFIFO (status.st_mode) || S_ISSOCK (status.st_mode));
}

/* All descriptors that the viewer opens have FD_CLOEXEC. */
static bool
is_inherited_pipe_fd (int fd, const struct stat *pipe)
{
  struct stat status;

  return fd != STDOUT_FILENO && fd != STDERR_FILENO && fcntl (fd, F_GETFD) == 0 && fstat (fd, &status) == 0 &&
         status.st_dev == pipe->st_dev && status.st_ino == pipe->st_ino;
}

bool
pv_pipe_open (CaptureInput *input, const char *path, GError **error)
{
  struct stat status;
  int null_fd;

  if (!capture_input_open (input, path, error))
    return false;
  if (fstat (input->fd, &status) != 0 || (null_fd = open ("/dev/null", O_RDONLY | O_CLOEXEC)) < 0)
    return true;

  for (int fd = 0; fd <= MAX_INHERITED_FD; fd++)
    if (is_inherited_pipe_fd (fd, &status))
      dup2 (null_fd, fd);

  close (null_fd);
  return true;
}

CaptureTrace *
pv_pipe_import (const CaptureInput *input, GCancellable *cancellable, GError **error)
{
  gsize size;
  const char *start = g_bytes_get_data (input->read_ahead, &size);
  g_autofree char *text = g_strndup (size > 0 ? start : "", MIN (size, MAX_QUOTED_SIZE));
  g_autoptr (GError) cause = nullptr;
  CaptureTrace *trace = capture_detect_and_read (input, cancellable, &cause);

  /* The text is probably an error message from the command that should have sent a trace. */
  text[strcspn (g_strchug (text), "\r\n")] = '\0';
  if (g_error_matches (cause, CAPTURE_ERROR, CAPTURE_ERROR_FILE_FOREIGN) && *text != '\0' &&
      g_utf8_validate (text, -1, nullptr))
    g_set_error (error, cause->domain, cause->code, _ ("%s It begins: %s"), cause->message, text);
  else if (cause != nullptr)
    g_propagate_error (error, g_steal_pointer (&cause));

  return trace;
}
