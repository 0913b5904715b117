#include "config.h"

#include "pv-signals.h"

#include <errno.h>
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "pv-group-monitor.h"
#include "pv-remote-agent.h"

/* The signals whose disposition this file changes, and those that GLib resets in a child. */
static const int changed_signals[] = { SIGHUP, SIGINT, SIGTERM, SIGPIPE, SIGCHLD, SIGXFSZ };

/* With the real-time signals, these form PV_SIGNAL_SET_FATAL. */
static const int fatal_signals[] = { SIGQUIT, SIGABRT,   SIGUSR1, SIGUSR2, SIGALRM,
                                     SIGXCPU, SIGVTALRM, SIGPROF, SIGIO,   SIGPWR };

/* timeout(1) signals its child and then the group. Waiting this long makes the two count as one. */
static constexpr guint GROUP_SIGNAL_DELAY_MS = 50;

/* Bounds the work for one dispatch while signals keep arriving. */
static constexpr guint MAX_MONITOR_RESTARTS = 8;

struct _PvSignals
{
  sigset_t initial_mask;
  sigset_t initially_ignored;
  int fd;
  guint source;
  PvGroupMonitor *monitor; /* only with PV_SIGNAL_SET_JOB */
  PvSignalFunc func;
  gpointer user_data;
};

bool
pv_signal_is_termination (int number)
{
  return number == SIGINT || number == SIGTERM || number == SIGHUP;
}

/* Appends the pending signals to @infos. Returns whether there were any. */
static bool
read_signals (PvSignals *self, GArray *infos)
{
  guint n_before = infos->len;
  struct signalfd_siginfo info;

  while (read (self->fd, &info, sizeof info) == sizeof info)
    g_array_append_val (infos, info);

  return infos->len > n_before;
}

static void
dispatch_signals (PvSignals *self)
{
  g_autoptr (GArray) infos = g_array_new (false, false, sizeof (struct signalfd_siginfo));
  bool has_new_signals = read_signals (self, infos);
  sigset_t group_signals;

  /* A monitor cannot be reset, so it is replaced, until the new one has none of the signals that were read.
   */
  sigemptyset (&group_signals);
  for (guint i = 0; self->monitor != nullptr && has_new_signals && i < MAX_MONITOR_RESTARTS; i++)
    {
      g_autoptr (PvGroupMonitor) previous = self->monitor;

      self->monitor = pv_group_monitor_new ();
      has_new_signals = read_signals (self, infos);
      pv_group_monitor_add_received (previous, &group_signals);
    }

  for (guint i = 0; i < infos->len; i++)
    {
      const struct signalfd_siginfo *info = &g_array_index (infos, struct signalfd_siginfo, i);
      int number = (int) info->ssi_signo;
      bool is_from_kernel = info->ssi_code == SI_KERNEL;

      /* The kernel's SIGHUP may be for a session's leader alone. */
      bool is_from_terminal = is_from_kernel && (number == SIGINT || number == SIGQUIT || number == SIGTSTP);

      /* A script's background job ignores Ctrl+C, but the script can still stop it with kill -INT. The
       * kernel's SIGXCPU concerns only this process's limit. */
      if (!is_from_kernel || (number != SIGXCPU && !sigismember (&self->initially_ignored, number)))
        self->func (number, is_from_terminal || sigismember (&group_signals, number), self->user_data);
    }
}

static bool
has_pending_group_signal (PvSignals *self)
{
  sigset_t pending;
  sigset_t group_signals;

  sigemptyset (&group_signals);
  pv_group_monitor_add_received (self->monitor, &group_signals);
  sigpending (&pending);
  sigandset (&pending, &pending, &group_signals);

  return !sigisemptyset (&pending);
}

static gboolean on_readable (int fd, GIOCondition condition, gpointer user_data);

static void
on_delay_expired (gpointer user_data)
{
  PvSignals *self = user_data;

  self->source = g_unix_fd_add (self->fd, G_IO_IN, on_readable, self);
  dispatch_signals (self);
}

static gboolean
on_readable (int fd, GIOCondition condition, gpointer user_data)
{
  PvSignals *self = user_data;

  if (self->monitor != nullptr && !has_pending_group_signal (self))
    {
      self->source = g_timeout_add_once (GROUP_SIGNAL_DELAY_MS, on_delay_expired, self);
      return G_SOURCE_REMOVE;
    }

  dispatch_signals (self);
  return G_SOURCE_CONTINUE;
}

PvSignals *
pv_signals_new (PvSignalSet set, PvSignalFunc func, gpointer user_data, GError **error)
{
  g_autofree PvSignals *self = g_new0 (PvSignals, 1);
  sigset_t watched;

  sigemptyset (&self->initially_ignored);
  for (guint i = 0; i < G_N_ELEMENTS (changed_signals); i++)
    {
      struct sigaction action;

      if (sigaction (changed_signals[i], nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
        sigaddset (&self->initially_ignored, changed_signals[i]);
    }

  sigemptyset (&watched);
  sigaddset (&watched, SIGINT);
  sigaddset (&watched, SIGTERM);
  /* Under nohup, a recording must outlive its terminal. */
  if (!sigismember (&self->initially_ignored, SIGHUP))
    sigaddset (&watched, SIGHUP);
  if (pv_remote_agent_is_child ())
    sigaddset (&watched, PV_REMOTE_AGENT_STOP_SIGNAL);
  for (guint i = 0; set >= PV_SIGNAL_SET_FATAL && i < G_N_ELEMENTS (fatal_signals); i++)
    sigaddset (&watched, fatal_signals[i]);
  for (int number = SIGRTMIN; set >= PV_SIGNAL_SET_FATAL && number <= SIGRTMAX; number++)
    sigaddset (&watched, number);
  if (set == PV_SIGNAL_SET_JOB)
    sigaddset (&watched, SIGTSTP);

  self->fd = signalfd (-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
  if (self->fd < 0)
    {
      int code = errno;

      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (code), _ ("Cannot watch for signals: %s"),
                   g_strerror (code));
      return nullptr;
    }

  pthread_sigmask (SIG_BLOCK, &watched, &self->initial_mask);
  signal (SIGPIPE, SIG_IGN);
  signal (SIGXFSZ, SIG_IGN);
  /* While SIGCHLD is ignored, the kernel discards a child's exit status. */
  signal (SIGCHLD, SIG_DFL);

  self->monitor = set == PV_SIGNAL_SET_JOB ? pv_group_monitor_new () : nullptr;
  self->func = func;
  self->user_data = user_data;
  self->source = g_unix_fd_add (self->fd, G_IO_IN, on_readable, self);

  return g_steal_pointer (&self);
}

void
pv_signals_free (PvSignals *self)
{
  g_source_remove (self->source);
  g_clear_pointer (&self->monitor, pv_group_monitor_free);
  close (self->fd);
  g_free (self);
}

void
pv_signals_suspend_process (void)
{
  sigset_t signals;

  sigemptyset (&signals);
  sigaddset (&signals, SIGTSTP);
  raise (SIGTSTP);
  pthread_sigmask (SIG_UNBLOCK, &signals, nullptr);
  pthread_sigmask (SIG_BLOCK, &signals, nullptr);
}

/* Runs between fork and exec. */
static void
restore_signals (gpointer user_data)
{
  const PvSignals *self = user_data;

  for (guint i = 0; i < G_N_ELEMENTS (changed_signals); i++)
    signal (changed_signals[i],
            sigismember (&self->initially_ignored, changed_signals[i]) ? SIG_IGN : SIG_DFL);
  sigprocmask (SIG_SETMASK, &self->initial_mask, nullptr);
}

void
pv_signals_restore_in_child (PvSignals *self, GSubprocessLauncher *launcher)
{
  g_subprocess_launcher_set_child_setup (launcher, restore_signals, self, nullptr);
}
