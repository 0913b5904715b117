/* Implements CaptureProfiler: a recorder that is attached to its own process. */
#include "config.h"

#include "capture-recorder.h"

#include <dlfcn.h>
#include <glib/gi18n-lib.h>
#include <signal.h>
#include <unistd.h>

struct _CaptureProfiler
{
  CaptureRecorder *recorder;
  pid_t pid;
};

/* Weak, because this library does not need the other. */
extern int capture_impl_v1_is_recording (void) __attribute__ ((weak));

/* A forked child has no segment until it reaches a probe. */
static void
initialize_probes (void)
{
  /* Python loads extension modules with RTLD_LOCAL, so the weak reference does not resolve to them. */
  void *library = dlopen ("libcapture.so.1", RTLD_LAZY | RTLD_NOLOAD);
  int (*is_recording) (void) = capture_impl_v1_is_recording;

  if (library != nullptr)
    is_recording = (int (*) (void)) dlsym (library, "capture_impl_v1_is_recording");
  if (is_recording != nullptr)
    is_recording ();
  if (library != nullptr)
    dlclose (library);
}

CaptureProfiler *
capture_profiler_start (GError **error)
{
  const CaptureRecorderOptions options = { 0 };
  CaptureProfiler profiler = { .pid = getpid () };
  sigset_t before;
  sigset_t all;

  initialize_probes ();

  /* The recorder's threads inherit the mask, and so never take a signal that is meant for the program. */
  sigfillset (&all);
  pthread_sigmask (SIG_BLOCK, &all, &before);
  profiler.recorder = capture_recorder_attach (profiler.pid, &options, error);
  pthread_sigmask (SIG_SETMASK, &before, nullptr);

  return profiler.recorder != nullptr ? g_memdup2 (&profiler, sizeof profiler) : nullptr;
}

static bool
check_process (CaptureProfiler *self, GError **error)
{
  if (self->pid == getpid ())
    return true;

  g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
               _ ("This profiler belongs to process %d. A forked child must start its own."), self->pid);
  return false;
}

CaptureTrace *
capture_profiler_snapshot (CaptureProfiler *self, GError **error)
{
  g_return_val_if_fail (self != nullptr, nullptr);

  if (!check_process (self, error) || !capture_recorder_sync (self->recorder, error))
    return nullptr;

  return capture_trace_ref (capture_recorder_get_trace (self->recorder));
}

gboolean
capture_profiler_stop (CaptureProfiler *self, GError **error)
{
  g_return_val_if_fail (self != nullptr, false);

  if (!check_process (self, error))
    return false;

  capture_recorder_stop (self->recorder);
  return capture_recorder_wait (self->recorder, error);
}

void
capture_profiler_free (CaptureProfiler *self)
{
  /* A forked child has the recorder's memory, but not the thread to wait for. */
  if (self != nullptr && self->pid == getpid ())
    capture_recorder_unref (self->recorder);
  g_free (self);
}
