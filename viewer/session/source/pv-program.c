#include "config.h"

#include "pv-program.h"

#include <glib/gi18n.h>
#include <signal.h>
#include <sys/prctl.h>

#include "session/core/pv-object.h"

struct _PvProgram
{
  GObject parent_instance;

  PvRequest *request;
  PvOutput *output;
  GSubprocess *subprocess;
  CaptureSsh *ssh; /* set if the subprocess is ssh */
  GCancellable *cancellable;
  int pid;
  bool running;
};

G_DEFINE_FINAL_TYPE (PvProgram, pv_program, G_TYPE_OBJECT)

static guint exited_signal;

static void
pv_program_finalize (GObject *object)
{
  PvProgram *self = PV_PROGRAM (object);

  g_cancellable_cancel (self->cancellable);
  g_clear_object (&self->cancellable);
  g_clear_object (&self->subprocess);
  g_clear_pointer (&self->ssh, capture_ssh_unref);
  g_clear_object (&self->output);
  g_clear_pointer (&self->request, pv_request_unref);

  G_OBJECT_CLASS (pv_program_parent_class)->finalize (object);
}

static void
pv_program_class_init (PvProgramClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_program_finalize;
  exited_signal = pv_signal_new (klass, "exited");
}

static void
pv_program_init (PvProgram *self)
{
  self->cancellable = g_cancellable_new ();
}

static void
on_exited (GObject *subprocess, GAsyncResult *result, gpointer data)
{
  PvProgram *self = data;

  /* This fails only if cancelled, and then @data has been finalized. */
  if (!g_subprocess_wait_finish (G_SUBPROCESS (subprocess), result, nullptr))
    return;

  /* Another thread may still be forwarding the last output. */
  if (self->ssh != nullptr)
    capture_ssh_wait (self->ssh, nullptr);

  self->running = false;
  pv_output_read (self->output);
  g_signal_emit (self, exited_signal, 0);
}

static void
set_parent_death_signal (gpointer unused)
{
  prctl (PR_SET_PDEATHSIG, SIGKILL);
}

static GSubprocessLauncher *
make_launcher (const PvRequest *request)
{
  /* Without STDIN_INHERIT the program reads from /dev/null. */
  GSubprocessLauncher *launcher = g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_NONE);

  if (request->directory != nullptr)
    g_subprocess_launcher_set_cwd (launcher, request->directory);
  if (request->kind == PV_REQUEST_DEMO)
    g_subprocess_launcher_set_child_setup (launcher, set_parent_death_signal, nullptr, nullptr);

  for (guint i = 0; request->environment != nullptr && request->environment[i] != nullptr; i++)
    {
      g_auto (GStrv) pair = g_strsplit (request->environment[i], "=", 2);

      g_subprocess_launcher_setenv (launcher, pair[0], pair[1], true);
    }

  return launcher;
}

PvProgram *
pv_program_launch (PvRequest *request,
                   const CaptureRecorderOptions *options,
                   CaptureRecorder **recorder,
                   GError **error)
{
  g_autoptr (PvProgram) self = g_object_new (PV_TYPE_PROGRAM, nullptr);
  g_autoptr (GSubprocessLauncher) launcher = make_launcher (request);

  self->request = pv_request_ref (request);
  self->output = pv_output_new (error);
  if (self->output == nullptr)
    return nullptr;

  pv_output_redirect (self->output, launcher);
  *recorder = capture_recorder_launch (launcher, (const char *const *) request->argv, options, error);
  if (*recorder == nullptr)
    return nullptr;

  self->subprocess = g_object_ref (capture_recorder_get_subprocess (*recorder));
  const char *identifier = g_subprocess_get_identifier (self->subprocess);
  self->pid = identifier != nullptr ? (int) g_ascii_strtoll (identifier, nullptr, 10) : 0;
  self->running = true;
  g_subprocess_wait_async (self->subprocess, self->cancellable, on_exited, self);

  return g_steal_pointer (&self);
}

PvProgram *
pv_program_new_remote (PvRequest *request, CaptureSsh *ssh, GError **error)
{
  g_autoptr (PvProgram) self = g_object_new (PV_TYPE_PROGRAM, nullptr);

  self->request = pv_request_ref (request);
  self->output = pv_output_new (error);
  if (self->output == nullptr)
    return nullptr;

  capture_ssh_forward_stderr (ssh, pv_output_get_fd (self->output));
  self->ssh = capture_ssh_ref (ssh);
  self->subprocess = g_object_ref (capture_ssh_get_subprocess (ssh));
  self->running = true;
  g_subprocess_wait_async (self->subprocess, self->cancellable, on_exited, self);

  return g_steal_pointer (&self);
}

bool
pv_program_is_disconnected (PvProgram *self)
{
  return self->ssh != nullptr && !self->running && capture_ssh_is_remote_status_unknown (self->ssh);
}

PvRequest *
pv_program_get_request (PvProgram *self)
{
  return self->request;
}

PvOutput *
pv_program_get_output (PvProgram *self)
{
  return self->output;
}

int
pv_program_get_pid (PvProgram *self)
{
  return self->pid;
}

bool
pv_program_is_running (PvProgram *self)
{
  return self->running;
}

bool
pv_program_has_failed (PvProgram *self)
{
  return !pv_program_is_running (self) && !pv_program_is_disconnected (self) &&
         !g_subprocess_get_successful (self->subprocess);
}

char *
pv_program_describe_status (PvProgram *self)
{
  if (pv_program_is_running (self))
    return g_strdup (_ ("The program is running"));
  if (pv_program_is_disconnected (self))
    return g_strdup (_ ("The connection was lost; the program may still be running"));
  if (g_subprocess_get_if_exited (self->subprocess))
    return g_strdup_printf (_ ("Exited with status %d"), g_subprocess_get_exit_status (self->subprocess));

  int signal_number = g_subprocess_get_term_sig (self->subprocess);

  return g_strdup_printf (_ ("Killed by signal %d (%s)"), signal_number, g_strsignal (signal_number));
}

void
pv_program_release (PvProgram *self)
{
  if (self->request->kind == PV_REQUEST_DEMO)
    g_subprocess_force_exit (self->subprocess);
}
