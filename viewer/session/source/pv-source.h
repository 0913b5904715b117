/* The origin of a window's trace: files, or a local or remote recording. Create it with
 * pv_source_new_async(), and call pv_source_close() before releasing it. Main thread only.
 *
 * A file that is still being written is followed: it has the states of a recording, but needs no saving. A
 * recording is written to a PvRecordingFile, which is deleted once it is saved or closed. Opening an unsaved
 * recording claims it, as a file that needs saving.
 *
 * Signal "changed": a getter's result changed. Signal "failed" (GError *): the recording ended because of a
 * write error or a broken stream. */
#pragma once

#include "session/core/pv-session.h"
#include "pv-program.h"

typedef enum
{
  PV_SOURCE_STATE_FILE,
  PV_SOURCE_STATE_RECORDING,
  PV_SOURCE_STATE_STOPPING,
  PV_SOURCE_STATE_STOPPED, /* by the user; the program may still be running */
  PV_SOURCE_STATE_ENDED,
} PvSourceState;

#define PV_TYPE_SOURCE (pv_source_get_type ())
G_DECLARE_FINAL_TYPE (PvSource, pv_source, PV, SOURCE, GObject)

void pv_source_new_async (PvRequest *request,
                          GCancellable *cancellable,
                          GAsyncReadyCallback callback,
                          gpointer user_data);
PvSource *pv_source_new_finish (GAsyncResult *result, GError **error);

/* If @self is attached to the program that @previous launched, moves that PvProgram, with its output, to
 * @self. */
void pv_source_adopt_program (PvSource *self, PvSource *previous);

/* Stops recording, discards unsaved data, and kills the demo. */
void pv_source_close (PvSource *self);

/* Makes pv_source_close() keep an unsaved recording for the next viewer. Use it when the user cannot be
 * asked. */
void pv_source_keep_unsaved (PvSource *self);

PvSession *pv_source_get_session (PvSource *self);
PvSourceState pv_source_get_state (PvSource *self);

/* nullptr unless the viewer launched it. */
PvProgram *pv_source_get_program (PvSource *self);

/* "pipeline-demo (pid 4182)", and "Recording · 42.7 s · 318 M spans · none lost". */
char *pv_source_describe_title (PvSource *self);
char *pv_source_describe_subtitle (PvSource *self);

/* Detaches, and leaves the program running. */
void pv_source_stop (PvSource *self);

/* Returns a request that repeats this one: it attaches if the program is still running, launches it
 * otherwise, or follows the same file. Returns nullptr if that is impossible, or while recording. */
PvRequest *pv_source_create_repeat_request (PvSource *self);

/* Whether closing the source would lose data. */
bool pv_source_is_unsaved (PvSource *self);

/* Returns the directory of the opened file, the working directory of a launch or else its program's
 * directory, or nullptr. */
char *pv_source_dup_directory (PvSource *self);

/* Returns a base name for a save dialog, ending in @suffix. */
char *pv_source_suggest_file_name (PvSource *self, const char *suffix);

/* A recording that has not been stopped continues, and so remains unsaved. */
void pv_source_save_async (PvSource *self,
                           const char *path,
                           GCancellable *cancellable,
                           GAsyncReadyCallback callback,
                           gpointer user_data);
bool pv_source_save_finish (PvSource *self, GAsyncResult *result, GError **error);
