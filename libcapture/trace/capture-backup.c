#include "capture-backup.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "base/capture-io.h"
#include "capture-trace-file.h"
#include "format/capture-block.h"

static CaptureBackupPolicy current_policy;

CaptureFileContent
capture_backup_classify_file (const char *path)
{
  char magic[CAPTURE_FILE_MAGIC_SIZE];
  struct stat status;

  if (stat (path, &status) != 0 || !S_ISREG (status.st_mode) || status.st_size == 0)
    return CAPTURE_FILE_CONTENT_NONE;

  int fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0)
    return CAPTURE_FILE_CONTENT_OTHER;

  bool is_trace =
      capture_read_at (fd, magic, sizeof magic, 0) && memcmp (magic, CAPTURE_FILE_MAGIC, sizeof magic) == 0;
  close (fd);
  return is_trace ? CAPTURE_FILE_CONTENT_TRACE : CAPTURE_FILE_CONTENT_OTHER;
}

void
capture_backup_set_policy (CaptureBackupPolicy policy)
{
  current_policy = policy;
}

static bool
is_replaceable (const char *backup_path)
{
  struct stat status;

  if (lstat (backup_path, &status) != 0)
    return true;

  return !(current_policy & CAPTURE_BACKUP_KEEP_EARLIER) && S_ISREG (status.st_mode) &&
         (status.st_mode & 0222) != 0 &&
         capture_backup_classify_file (backup_path) != CAPTURE_FILE_CONTENT_OTHER &&
         !capture_trace_file_is_path_in_use (backup_path);
}

static char *
choose_backup_path (const char *path)
{
  char *backup_path = g_strconcat (path, ".old", nullptr);

  for (guint number = 2; !is_replaceable (backup_path); number++)
    {
      g_free (backup_path);
      backup_path = g_strdup_printf ("%s.old.%u", path, number);
    }

  return backup_path;
}

static void
move_bookmarks (const char *path, const char *backup_path)
{
  g_autofree char *from = g_strconcat (path, ".bookmarks", nullptr);
  g_autofree char *to = g_strconcat (backup_path, ".bookmarks", nullptr);

  g_rename (from, to);
}

bool
capture_backup_replace_file (const char *path, const char *new_path)
{
  CaptureFileContent content = capture_backup_classify_file (path);

  if (content == CAPTURE_FILE_CONTENT_NONE ||
      !(current_policy &
        (content == CAPTURE_FILE_CONTENT_TRACE ? CAPTURE_BACKUP_TRACES : CAPTURE_BACKUP_OTHER_FILES)))
    return g_rename (new_path, path) == 0;

  g_autofree char *backup_path = choose_backup_path (path);

  /* With a hard link, @path exists throughout, so a concurrent writer cannot claim it. */
  g_unlink (backup_path);
  bool is_linked = link (path, backup_path) == 0;
  if (!is_linked && g_rename (path, backup_path) != 0)
    return false;

  if (g_rename (new_path, path) == 0)
    {
      move_bookmarks (path, backup_path);
      return true;
    }

  int error_number = errno;
  if (is_linked)
    g_unlink (backup_path);
  else
    g_rename (backup_path, path);

  errno = error_number;
  return false;
}
