/* The collector: records running processes into a trace, on its own thread.
 *
 * Create one by attaching, launching or following. It ends when its processes have exited, when the file
 * cannot be written, or on request; the processes are unaffected. Thread-safe. */
#pragma once

#include "edit/capture-trigger-filter.h"
#include "observe/capture-observer.h"

typedef struct _CaptureRecorder CaptureRecorder;

typedef struct
{
  const char *path;    /* as for capture_writer_new(); an existing file is untouched if starting fails */
  guint flush_ms;      /* how far the file and the trace may lag behind; 0 for half a second */
  int64_t duration_ns; /* stop after this long; 0 for never */
  bool is_snapshot;    /* when attaching: read the flight recorders' history, and stop */
  CaptureTriggerOptions keeping;    /* with any trigger, the trace has only the surroundings of slow spans */
  CaptureObserverOptions observing; /* ignored for a snapshot, for this process, and when following a file */
  bool is_statistics_only;          /* needs options without triggers or observations */
} CaptureRecorderOptions;

#define CAPTURE_DEFAULT_OBSERVER_OPTIONS { .sample_rate_hz = 1000, .has_thread_states = true }

/* Records the process and its present and future descendants. If nothing is observed, the process or
 * a descendant must be instrumented. Fails with a CAPTURE_ERROR_PROCESS code, or if the file cannot be
 * created. */
CaptureRecorder *capture_recorder_attach (int pid, const CaptureRecorderOptions *options, GError **error);

/* Records @pid on its own behalf, preferably through descriptors of its segments that this process inherited.
 * Like a CaptureProfiler, it skips a flight recorder's history and joins a recording that is in progress. If
 * there is none, it records the descendants too. */
CaptureRecorder *capture_recorder_attach_for_profiler (int pid, GError **error);

/* Like capture_recorder_attach(), for several distinct pids: attaches to all of them, or to none. */
CaptureRecorder *capture_recorder_attach_pids (const int *pids,
                                               guint n_pids,
                                               const CaptureRecorderOptions *options,
                                               GError **error);

/* The same for pids or process names. With @wait_for_names, blocks until there is a process for each name. */
CaptureRecorder *capture_recorder_attach_all (const char *const *pids_or_names,
                                              bool wait_for_names,
                                              const CaptureRecorderOptions *options,
                                              GCancellable *cancellable,
                                              GError **error);

/* Starts @argv through @launcher, whose working directory, environment and descriptors the caller has set,
 * and records every instrumented descendant from its first zone. Ends when the command and those processes
 * have exited; uninstrumented descendants that remain get one second to start another. Fails with a
 * CAPTURE_ERROR_COMMAND code, or if the file cannot be created. */
CaptureRecorder *capture_recorder_launch (GSubprocessLauncher *launcher,
                                          const char *const *argv,
                                          const CaptureRecorderOptions *options,
                                          GError **error);

/* Reads the file at @path, which a program is recording itself to, from its start and then as it grows. Ends
 * when the program does. Fails as capture_trace_open() does, or if it is another kind of file. */
CaptureRecorder *
capture_recorder_follow (const char *path, const CaptureRecorderOptions *options, GError **error);

/* Whether @path is a self-recorded file that its program is still writing. */
bool capture_file_is_growing (const char *path);

CaptureRecorder *capture_recorder_ref (CaptureRecorder *self);

/* Dropping the last reference stops the recording and waits for it. */
void capture_recorder_unref (CaptureRecorder *self);

/* The growing trace. Take a reference to keep it beyond the recorder. */
CaptureTrace *capture_recorder_get_trace (CaptureRecorder *self);

/* The launched command, or nullptr after an attach. */
GSubprocess *capture_recorder_get_subprocess (CaptureRecorder *self);

/* Waits until the trace holds every record that was made before this call. Fails as _wait() does. */
bool capture_recorder_sync (CaptureRecorder *self, GError **error);

/* Requests that it detach and close the file. Does not block. */
void capture_recorder_stop (CaptureRecorder *self);

/* Waits until the recording has ended, for whatever reason, and the file is closed. Returns false if the
 * file could not be written; the trace then holds what was written until that moment. */
bool capture_recorder_wait (CaptureRecorder *self, GError **error);
void capture_recorder_wait_async (CaptureRecorder *self, GAsyncReadyCallback callback, gpointer user_data);
bool capture_recorder_wait_finish (CaptureRecorder *self, GAsyncResult *result, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureRecorder, capture_recorder_unref)
