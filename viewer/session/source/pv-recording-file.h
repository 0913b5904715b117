/* The file that the viewer records into, until the recording is saved or discarded. Usable on any thread.
 *
 * Each file has its own directory in the user's cache, which its viewer locks with flock(). The kernel
 * releases the lock however the viewer exits, so a file in an unlocked directory is an unsaved recording. */
#pragma once

#include <gio/gio.h>
#include <stdint.h>

typedef struct _PvRecordingFile PvRecordingFile;

/* Creates and locks the directory for a recording of @program. The recorder creates the file. */
PvRecordingFile *pv_recording_file_new (const char *program, GError **error);

/* Locks an unsaved recording. Fails if it no longer exists, or if a running viewer has locked it. */
PvRecordingFile *pv_recording_file_claim (const char *path, GError **error);

const char *pv_recording_file_get_path (PvRecordingFile *self);

/* Deletes the file. A trace that has it open stays readable. */
void pv_recording_file_discard (PvRecordingFile *self);

/* Releases the lock. Unless it was discarded, the file remains as an unsaved recording. */
void pv_recording_file_free (PvRecordingFile *self);

/* Fails if @path is in a recording's directory, where it would be deleted with the recording. */
bool pv_recording_file_check_save_path (const char *path, GError **error);

/* Saves the unsaved recording at @path, with an index, as @to_path, and then discards it. */
void pv_recording_file_save_async (const char *path,
                                   const char *to_path,
                                   GAsyncReadyCallback callback,
                                   gpointer user_data);
bool pv_recording_file_save_finish (GAsyncResult *result, GError **error);

typedef struct
{
  char *path;
  char *program;
  int64_t written_s; /* modification time, since the Unix epoch */
  uint64_t size;
} PvUnsavedRecording;

/* Returns PvUnsavedRecording entries, newest first. Also removes old directories that contain no
 * recording. */
GPtrArray *pv_recording_file_list_unsaved (void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PvRecordingFile, pv_recording_file_free)
