#include "config.h"

#include "capture-staging-directory.h"
#include "capture-trace.h"
#include "capture-io.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glib/gi18n-lib.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_OPEN_DIRECTORIES 4

/* @relative_path is "" or ends with a slash. Fails with errno ENOTEMPTY if @is_replaceable rejects an
 * entry. */
static bool
has_only_replaceable_entries (const char *root,
                              const char *relative_path,
                              bool (*is_replaceable) (const char *entry))
{
  g_autofree char *path = g_build_filename (root, relative_path, nullptr);
  g_autoptr (GDir) directory = g_access (path, R_OK | W_OK) == 0 ? g_dir_open (path, 0, nullptr) : nullptr;

  for (const char *name; directory != nullptr && (name = g_dir_read_name (directory)) != nullptr;)
    {
      g_autofree char *full = g_build_filename (path, name, nullptr);
      bool is_directory = g_file_test (full, G_FILE_TEST_IS_DIR);
      g_autofree char *entry = g_strconcat (relative_path, name, is_directory ? "/" : "", nullptr);

      errno = ENOTEMPTY;
      if (!is_replaceable (entry) ||
          (is_directory && !has_only_replaceable_entries (root, entry, is_replaceable)))
        return false;
    }

  return directory != nullptr;
}

bool
capture_staging_directory_open (CaptureStagingDirectory *self,
                                const char *path,
                                bool (*is_replaceable) (const char *entry),
                                GError **error)
{
  g_autofree char *resolved = realpath (path, nullptr);
  g_autofree char *parent = nullptr;
  g_autofree char *staging_path = nullptr;
  g_autofree char *display_name = g_filename_display_name (path);
  GStatBuf existing;

  self->name = g_strdup (path);
  self->final_path = g_canonicalize_filename (resolved != nullptr ? resolved : path, nullptr);
  if (*path == '\0')
    return capture_set_write_error (path, error);

  if (g_stat (self->final_path, &existing) == 0 &&
      (!S_ISDIR (existing.st_mode) || !has_only_replaceable_entries (self->final_path, "", is_replaceable)))
    {
      if (S_ISDIR (existing.st_mode) && errno != ENOTEMPTY)
        return capture_set_write_error (path, error);

      return capture_set_failed_error (
          error,
          _ ("Cannot replace “%s”: this format writes a directory, and replaces only one that contains"
             " no other files. Choose another name."),
          display_name);
    }

  parent = g_path_get_dirname (self->final_path);
  staging_path = g_build_filename (parent, ".pvtrace-XXXXXX", nullptr);
  if (g_mkdtemp_full (staging_path, 0777) == nullptr)
    return capture_set_write_error (path, error);
  if (resolved != nullptr)
    g_chmod (staging_path, (int) (existing.st_mode & 07777));

  self->path = g_steal_pointer (&staging_path);
  return true;
}

constexpr guint MAX_ENTRIES_TO_FSYNC = 512;

/* nftw() passes no user data. */
static thread_local guint n_entries_left;

static int
sync_entry (const char *path, const struct stat *status, int type, struct FTW *position)
{
  int fd = open (path, O_RDONLY | O_CLOEXEC);
  bool has_failed = fd < 0 || (fsync (fd) != 0 && errno != EINVAL);

  if (fd >= 0)
    close (fd);

  return has_failed ? -1 : 0;
}

static int
stop_at_many_entries (const char *path, const struct stat *status, int type, struct FTW *position)
{
  return --n_entries_left == 0;
}

/* Each fsync() waits for the device, so a large tree is written with one syncfs(). */
static bool
sync_tree (const char *path)
{
  n_entries_left = MAX_ENTRIES_TO_FSYNC;
  if (nftw (path, stop_at_many_entries, MAX_OPEN_DIRECTORIES, FTW_PHYS) <= 0)
    return nftw (path, sync_entry, MAX_OPEN_DIRECTORIES, FTW_PHYS) == 0;

  int fd = open (path, O_RDONLY | O_CLOEXEC);
  bool is_synced = fd >= 0 && syncfs (fd) == 0;

  if (fd >= 0)
    close (fd);

  return is_synced;
}

/* For file systems without RENAME_EXCHANGE, such as NFS and most cluster file systems. */
static bool
exchange_with_renames (CaptureStagingDirectory *self)
{
  g_autofree char *backup_path = g_strconcat (self->path, "-old", nullptr);

  if (g_rename (self->final_path, backup_path) != 0)
    return false;

  if (g_rename (self->path, self->final_path) == 0)
    {
      g_free (self->path);
      self->path = g_steal_pointer (&backup_path);
      return true;
    }

  int error_number = errno;
  g_rename (backup_path, self->final_path);
  errno = error_number;
  return false;
}

bool
capture_staging_directory_publish (CaptureStagingDirectory *self, GError **error)
{
  if (!sync_tree (self->path))
    return capture_set_write_error (self->name, error);

  if (g_rename (self->path, self->final_path) == 0)
    {
      g_clear_pointer (&self->path, g_free);
      return true;
    }

  return ((errno == ENOTEMPTY || errno == EEXIST) &&
          (renameat2 (AT_FDCWD, self->path, AT_FDCWD, self->final_path, RENAME_EXCHANGE) == 0 ||
           exchange_with_renames (self))) ||
         capture_set_write_error (self->name, error);
}

static int
remove_entry (const char *path, const struct stat *status, int type, struct FTW *position)
{
  g_remove (path);
  return 0;
}

void
capture_staging_directory_clear (CaptureStagingDirectory *self)
{
  if (self->path != nullptr)
    nftw (self->path, remove_entry, MAX_OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);

  g_free (self->path);
  g_free (self->final_path);
  g_free (self->name);
}
