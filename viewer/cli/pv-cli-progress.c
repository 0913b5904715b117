#include "config.h"

#include "pv-cli-progress.h"

#include <glib/gi18n.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/capture-progress-monitor.h"
#include "base/capture-text.h"

#include "pv-cli.h"
#include "pv-signals.h"

/* A task that finishes sooner than this shows no progress line. */
#define REDRAW_MS 250
#define BAR_COLUMNS 20
#define DEFAULT_COLUMNS 80
#define ERASE_LINE "\r\033[K"

typedef struct
{
  PvTaskFunc func;
  gpointer user_data;
  GCancellable *progress;
  GError *error;
  int signal_number; /* that cancelled it, or 0 */
  int is_done;       /* atomic */
  int64_t start_us;
  bool has_drawn;
} Task;

/* A line that wraps cannot be erased. */
static void
truncate_to_terminal_width (GString *line)
{
  struct winsize size;
  int n_remaining =
      (ioctl (STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : DEFAULT_COLUMNS) - 1;

  for (const char *at = line->str; *at != '\0'; at = g_utf8_next_char (at))
    {
      n_remaining -= g_unichar_iswide (g_utf8_get_char (at)) ? 2 : 1;
      if (n_remaining < 0)
        {
          g_string_truncate (line, (gsize) (at - line->str));
          return;
        }
    }
}

/* A background job must not draw on the terminal. */
static bool
is_in_background (void)
{
  pid_t foreground = tcgetpgrp (STDERR_FILENO);

  return foreground > 0 && foreground != getpgrp ();
}

static gboolean
draw_progress (gpointer user_data)
{
  Task *self = user_data;
  double fraction;
  g_autofree char *stage = capture_progress_monitor_get_stage (self->progress, &fraction);
  g_autofree char *printable = nullptr;
  g_autoptr (GString) line = g_string_new (nullptr);

  if (stage == nullptr || is_in_background ())
    return G_SOURCE_CONTINUE;

  if (fraction >= 0)
    {
      g_string_append_printf (line, "%3d %% [", (int) (fraction * 100));
      for (int i = 0; i < BAR_COLUMNS; i++)
        g_string_append_c (line, i < (int) (fraction * BAR_COLUMNS) ? '#' : '.');
      g_string_append_c (line, ']');
    }
  else
    {
      /* Translators: the elapsed time of a task, in seconds. */
      g_string_append_printf (line, _ ("%3d s"),
                              (int) ((g_get_monotonic_time () - self->start_us) / G_USEC_PER_SEC));
    }

  printable = capture_text_make_printable (stage);
  g_string_append_printf (line, " %s", printable);
  truncate_to_terminal_width (line);
  fprintf (stderr, ERASE_LINE "%s", line->str);
  self->has_drawn = true;

  return G_SOURCE_CONTINUE;
}

static bool
can_draw (bool writes_stdout)
{
  struct stat status;

  /* Results written to a terminal, directly or through a pipe, would interleave with the progress line. */
  if (writes_stdout && (fstat (STDOUT_FILENO, &status) != 0 || !S_ISREG (status.st_mode)))
    return false;

  return isatty (STDERR_FILENO) && g_strcmp0 (g_getenv ("TERM"), "dumb") != 0;
}

static gpointer
run_in_thread (gpointer user_data)
{
  Task *self = user_data;
  sigset_t termination_signals;

  /* Threads that the task starts inherit this mask, and may outlive it. One that received a signal during
   * a later task would terminate the process before that task cleaned up. */
  sigemptyset (&termination_signals);
  sigaddset (&termination_signals, SIGINT);
  sigaddset (&termination_signals, SIGTERM);
  sigaddset (&termination_signals, SIGHUP);
  pthread_sigmask (SIG_BLOCK, &termination_signals, nullptr);

  self->func (self->user_data, self->progress, &self->error);
  g_atomic_int_set (&self->is_done, true);
  g_main_context_wakeup (nullptr);

  return nullptr;
}

static void
on_signal (int number, bool is_group_signal, gpointer user_data)
{
  Task *self = user_data;

  /* A write to a pipe that nobody reads cannot be cancelled. */
  if (self->signal_number != 0)
    _exit (128 + number);

  self->signal_number = number;
  g_cancellable_cancel (self->progress);
}

static int
run_task (PvTaskFunc func, gpointer user_data, bool handles_signals, bool writes_stdout)
{
  g_autoptr (GCancellable) progress = capture_progress_monitor_new ();
  g_autoptr (GError) error = nullptr;
  Task task = { func, user_data, progress, .start_us = g_get_monotonic_time () };
  g_autoptr (PvSignals) signals =
      handles_signals ? pv_signals_new (PV_SIGNAL_SET_TERMINATION, on_signal, &task, &error) : nullptr;

  if (error != nullptr)
    return pv_cli_report_error (error);

  guint draw_id = can_draw (writes_stdout) ? g_timeout_add (REDRAW_MS, draw_progress, &task) : 0;
  GThread *thread = g_thread_new ("work", run_in_thread, &task);
  while (!g_atomic_int_get (&task.is_done))
    g_main_context_iteration (nullptr, true);
  g_thread_join (thread);

  g_clear_handle_id (&draw_id, g_source_remove);
  if (task.has_drawn && !is_in_background ())
    fputs (ERASE_LINE, stderr);

  error = task.error;
  if (error == nullptr)
    return PV_EXIT_SUCCESS;

  return task.signal_number != 0 ? 128 + task.signal_number : pv_cli_report_error (error);
}

int
pv_cli_run_task (PvTaskFunc func, gpointer user_data, const char *output)
{
  return run_task (func, user_data, output != nullptr, g_strcmp0 (output, "-") == 0);
}

int
pv_cli_run_printing_task (PvTaskFunc func, gpointer user_data)
{
  return run_task (func, user_data, false, true);
}
