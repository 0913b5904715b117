#include "config.h"

#include "pv-recording-file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "capture-trace.h"

#include "base/platform/capture-platform.h"
#include "session/core/pv-paths.h"

#define MAX_NAME_CHARS 48

/* A directory is briefly unlocked after its creation. */
#define MIN_AGE_TO_CLEAR_S 60

/* Another viewer that lists recordings holds the lock for microseconds. */
#define MAX_LOCK_ATTEMPTS 20
#define LOCK_RETRY_DELAY_US 5000

struct _PvRecordingFile
{
  char *directory;
  char *path;
  int directory_fd; /* holds the lock */
};

/* Returns the descriptor that holds the lock, or -1. */
static int
lock_directory (const char *directory, CaptureLockMode kind, guint n_attempts)
{
  int fd = open (directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  CaptureLockResult result;

  for (guint i = 1;
       fd >= 0 && (result = capture_platform_lock_file (fd, kind)) != CAPTURE_LOCK_RESULT_ACQUIRED; i++)
    {
      /* On a file system without locks, recording still works, but unsaved recordings cannot be detected. */
      if (result == CAPTURE_LOCK_RESULT_FAILED && kind == CAPTURE_LOCK_MODE_EXCLUSIVE)
        break;

      if (i < n_attempts)
        g_usleep (LOCK_RETRY_DELAY_US);
      else
        close (g_steal_fd (&fd));
    }

  return fd;
}

static void
remove_directory (const char *directory)
{
  g_autoptr (GDir) entries = g_dir_open (directory, 0, nullptr);
  const char *name;

  while (entries != nullptr && (name = g_dir_read_name (entries)) != nullptr)
    {
      g_autofree char *path = g_build_filename (directory, name, nullptr);

      g_unlink (path);
    }

  g_rmdir (directory);
}

PvRecordingFile *
pv_recording_file_new (const char *program, GError **error)
{
  g_autoptr (PvRecordingFile) self = g_new0 (PvRecordingFile, 1);
  g_autofree char *full_name = g_filename_display_basename (*program != '\0' ? program : "recording");
  g_autofree char *name =
      g_utf8_substring (full_name, 0, MIN (g_utf8_strlen (full_name, -1), MAX_NAME_CHARS));

  self->directory_fd = -1;
  self->directory = pv_paths_new_cache_path ("", error);
  if (self->directory == nullptr)
    return nullptr;

  self->path = g_strconcat (self->directory, G_DIR_SEPARATOR_S, g_strdelimit (name, "/", '-'),
                            PV_TRACE_SUFFIX, nullptr);
  if (g_mkdir (self->directory, 0700) != 0 ||
      (self->directory_fd =
           lock_directory (self->directory, CAPTURE_LOCK_MODE_EXCLUSIVE, MAX_LOCK_ATTEMPTS)) < 0)
    {
      pv_paths_set_mkdir_error (self->directory, errno, error);
      return nullptr;
    }

  return g_steal_pointer (&self);
}

PvRecordingFile *
pv_recording_file_claim (const char *path, GError **error)
{
  g_autoptr (PvRecordingFile) self = g_new0 (PvRecordingFile, 1);

  self->path = g_canonicalize_filename (path, nullptr);
  self->directory = g_path_get_dirname (self->path);
  self->directory_fd = pv_paths_is_unsaved_recording (path)
                           ? lock_directory (self->directory, CAPTURE_LOCK_MODE_EXCLUSIVE, MAX_LOCK_ATTEMPTS)
                           : -1;

  if (!g_file_test (self->path, G_FILE_TEST_IS_REGULAR))
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_NOT_FOUND,
                         _ ("That recording has already been saved or discarded."));
  else if (self->directory_fd < 0)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_BUSY, _ ("That recording is open in another window."));
  else
    return g_steal_pointer (&self);

  return nullptr;
}

const char *
pv_recording_file_get_path (PvRecordingFile *self)
{
  return self->path;
}

void
pv_recording_file_discard (PvRecordingFile *self)
{
  remove_directory (self->directory);
}

void
pv_recording_file_free (PvRecordingFile *self)
{
  if (self->directory_fd >= 0)
    close (self->directory_fd);

  g_free (self->directory);
  g_free (self->path);
  g_free (self);
}

static void
save_in_thread (GTask *task, gpointer unused, gpointer data, GCancellable *cancellable)
{
  const char *const *paths = data;
  GError *error = nullptr;
  g_autoptr (PvRecordingFile) self = pv_recording_file_claim (paths[0], &error);
  g_autoptr (CaptureTrace) trace =
      self != nullptr ? capture_trace_open (self->path, nullptr, &error) : nullptr;

  if (trace != nullptr && pv_recording_file_check_save_path (paths[1], &error) &&
      capture_trace_save (trace, paths[1], nullptr, &error))
    pv_recording_file_discard (self);

  g_clear_pointer (&self, pv_recording_file_free);
  if (error != nullptr)
    g_task_return_error (task, error);
  else
    g_task_return_boolean (task, true);
}

bool
pv_recording_file_check_save_path (const char *path, GError **error)
{
  g_autofree char *directory = g_path_get_dirname (path);
  g_autofree char *sibling = g_build_filename (directory, PV_TRACE_SUFFIX, nullptr);

  if (!pv_paths_is_unsaved_recording (sibling))
    return true;

  g_set_error_literal (
      error, G_IO_ERROR, G_IO_ERROR_INVALID_FILENAME,
      _ ("That folder contains an unsaved recording, and will be deleted with it. Choose another folder."));
  return false;
}

void
pv_recording_file_save_async (const char *path,
                              const char *to_path,
                              GAsyncReadyCallback callback,
                              gpointer user_data)
{
  g_autoptr (GTask) task = g_task_new (nullptr, nullptr, callback, user_data);

  g_task_set_task_data (task, g_strdupv ((char *[]){ (char *) path, (char *) to_path, nullptr }),
                        (GDestroyNotify) g_strfreev);
  g_task_run_in_thread (task, save_in_thread);
}

bool
pv_recording_file_save_finish (GAsyncResult *result, GError **error)
{
  return g_task_propagate_boolean (G_TASK (result), error);
}

static void
free_unsaved_recording (gpointer data)
{
  PvUnsavedRecording *recording = data;

  g_free (recording->path);
  g_free (recording->program);
  g_free (recording);
}

static PvUnsavedRecording *
find_recording (const char *directory)
{
  g_autoptr (GDir) entries = g_dir_open (directory, 0, nullptr);
  const char *name;

  while (entries != nullptr && (name = g_dir_read_name (entries)) != nullptr)
    {
      g_autofree char *path = g_build_filename (directory, name, nullptr);
      GStatBuf status;

      if (!g_str_has_suffix (name, PV_TRACE_SUFFIX) || g_stat (path, &status) != 0)
        continue;

      PvUnsavedRecording *recording = g_new (PvUnsavedRecording, 1);
      *recording =
          (PvUnsavedRecording){ g_steal_pointer (&path),
                                g_utf8_make_valid (name, (gssize) (strlen (name) - strlen (PV_TRACE_SUFFIX))),
                                status.st_mtime, (uint64_t) status.st_size };
      return recording;
    }

  return nullptr;
}

static int
compare_by_age (gconstpointer a, gconstpointer b)
{
  const PvUnsavedRecording *x = *(PvUnsavedRecording *const *) a;
  const PvUnsavedRecording *y = *(PvUnsavedRecording *const *) b;

  return x->written_s != y->written_s ? (x->written_s < y->written_s ? 1 : -1) : strcmp (x->path, y->path);
}

GPtrArray *
pv_recording_file_list_unsaved (void)
{
  GPtrArray *list = g_ptr_array_new_with_free_func (free_unsaved_recording);
  g_autofree char *cache = pv_paths_get_cache_directory ();
  g_autoptr (GDir) entries = g_dir_open (cache, 0, nullptr);
  const char *id;

  while (entries != nullptr && (id = g_dir_read_name (entries)) != nullptr)
    {
      g_autofree char *directory = g_build_filename (cache, id, nullptr);
      int fd = g_uuid_string_is_valid (id) ? lock_directory (directory, CAPTURE_LOCK_MODE_SHARED, 1) : -1;
      PvUnsavedRecording *recording = fd >= 0 ? find_recording (directory) : nullptr;
      GStatBuf status;

      if (recording != nullptr)
        g_ptr_array_add (list, recording);
      else if (fd >= 0 && fstat (fd, &status) == 0 &&
               g_get_real_time () / G_USEC_PER_SEC - status.st_mtime >= MIN_AGE_TO_CLEAR_S)
        remove_directory (directory);

      if (fd >= 0)
        close (fd);
    }

  g_ptr_array_sort (list, compare_by_age);
  return list;
}
