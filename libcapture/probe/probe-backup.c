/* Protects the file that an output path already names: classifies it, and keeps an earlier trace as
 * FILE.old. Thread-safe. */
#include "probe-private.h"

#include <errno.h>
#include <string.h>

#include "capture-path-buffer.h"

#define MAGIC_SIZE 8
#define MAX_BACKUP_NUMBER 100
#define BOOKMARKS_SUFFIX ".bookmarks"

/* Mapped, because a signal handler has little stack. */
typedef struct
{
  char backup[PROBE_PATH_MAX + sizeof BOOKMARKS_SUFFIX];
  char other[PROBE_PATH_MAX + sizeof BOOKMARKS_SUFFIX];
} Paths;

ProbeExistingFile
capture_probe_inspect_file (const char *path)
{
  ProbeExistingFile file = { .kind = PROBE_FILE_FOREIGN };
  CaptureRawHeader header;
  ProbeFileStatus status;
  int64_t size;
  int fd;

  if (!capture_platform_stat_path (path, false, &status))
    return (ProbeExistingFile){ .kind = PROBE_FILE_ABSENT };
  if (status.type != PROBE_TYPE_REGULAR)
    return (ProbeExistingFile){ .kind = PROBE_FILE_SPECIAL };

  file.mode = status.mode;
  fd = capture_platform_open (path, false);
  if (fd < 0)
    return errno == ENOENT ? (ProbeExistingFile){ .kind = PROBE_FILE_ABSENT } : file;

  size = capture_platform_read_at (fd, &header, sizeof header, 0);
  file.is_locked = capture_platform_is_locked (fd, CAPTURE_LOCK_PROGRAM) > 0;
  capture_platform_close (fd);

  if (size == 0)
    file.kind = PROBE_FILE_EMPTY;
  else if (size >= MAGIC_SIZE && memcmp (header.signature, CAPTURE_RAW_SIGNATURE, MAGIC_SIZE) == 0)
    file.kind = PROBE_FILE_TRACE;

  if (size == (int64_t) sizeof header &&
      memcmp (header.signature, CAPTURE_RAW_SIGNATURE, sizeof header.signature) == 0)
    {
      file.run_id = header.run_id;
      file.sidecar_token = header.sidecar_token;
    }

  return file;
}

/* Tries FILE.old, FILE.old.2 and so on, until one may be replaced. */
static bool
choose_backup_path (char *backup, const char *path, ProbeExistingFile *replaced)
{
  for (uint32_t number = 1; number <= MAX_BACKUP_NUMBER; number++)
    {
      CapturePathBuffer buffer = { backup, PROBE_PATH_MAX };

      capture_path_buffer_append (&buffer, path);
      capture_path_buffer_append (&buffer, number > 1 ? ".old." : ".old");
      if (number > 1)
        capture_path_buffer_append_number (&buffer, number);

      errno = ENAMETOOLONG;
      if (buffer.length >= PROBE_PATH_MAX)
        return false;

      *replaced = capture_probe_inspect_file (backup);
      if (replaced->kind != PROBE_FILE_FOREIGN && replaced->kind != PROBE_FILE_SPECIAL &&
          !replaced->is_locked)
        return true;
    }

  errno = EEXIST;
  return false;
}

static bool
move_to_backup (Paths *paths, const char *path)
{
  uint64_t sidecar_token = capture_probe_inspect_file (path).sidecar_token;
  ProbeExistingFile replaced;

  if (!choose_backup_path (paths->backup, path, &replaced))
    return false;
  if (!capture_platform_rename (path, paths->backup))
    return errno == ENOENT;

  if (replaced.sidecar_token != 0 && replaced.sidecar_token != sidecar_token &&
      capture_probe_sidecar_format_path (paths->other, path, replaced.sidecar_token))
    capture_probe_sidecar_unlink (paths->other);

  stpcpy (stpcpy (paths->other, path), BOOKMARKS_SUFFIX);
  stpcpy (paths->backup + strlen (paths->backup), BOOKMARKS_SUFFIX);
  capture_platform_rename (paths->other, paths->backup);

  return true;
}

bool
capture_probe_back_up_trace (const char *path)
{
  Paths *paths = capture_probe_allocate (sizeof *paths);
  bool is_moved;

  if (paths == NULL)
    return false;

  is_moved = move_to_backup (paths, path);
  capture_probe_free (paths, sizeof *paths);

  return is_moved;
}
