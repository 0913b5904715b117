#include "bench-viewer-launcher.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

/* Results from so few spans are meaningless, so the scripts are shortened. */
#define N_TRIAL_SPANS 1000000
#define TRIAL_PACE "20"

struct _BenchViewerLauncher
{
  GSubprocessLauncher *launcher;
  GSubprocess *server;
  const char *pace;
};

static void
end_with_parent (gpointer unused)
{
  prctl (PR_SET_PDEATHSIG, SIGTERM);
}

static bool
is_set (const char *variable)
{
  return g_getenv (variable) != nullptr && *g_getenv (variable) != '\0';
}

static bool
start_server (BenchViewerLauncher *self, GError **error)
{
  g_autoptr (GDataInputStream) output = nullptr;
  g_autofree char *number = nullptr;
  g_autofree char *display = nullptr;

  /* It prints an error for every display number that is in use. */
  g_subprocess_launcher_set_flags (self->launcher,
                                   G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_SILENCE);
  self->server =
      g_subprocess_launcher_spawn (self->launcher, error, "Xvfb", "-displayfd", "1", "-screen", "0",
                                   G_STRINGIFY (BENCH_WIDTH_PX) "x" G_STRINGIFY (BENCH_HEIGHT_PX) "x24",
                                   "-nolisten", "tcp", "-noreset", nullptr);
  g_subprocess_launcher_set_flags (self->launcher, G_SUBPROCESS_FLAGS_STDOUT_PIPE);
  if (self->server == nullptr)
    return false;

  output = g_data_input_stream_new (g_subprocess_get_stdout_pipe (self->server));
  number = g_data_input_stream_read_line (output, nullptr, nullptr, nullptr);
  if (number == nullptr)
    {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_FAILED, "Xvfb did not start");
      return false;
    }

  display = g_strconcat (":", number, nullptr);
  g_subprocess_launcher_setenv (self->launcher, "DISPLAY", display, true);
  g_subprocess_launcher_setenv (self->launcher, "GDK_BACKEND", "x11", true);

  /* GTK would otherwise start buses for this display, and they would outlive it. */
  g_subprocess_launcher_setenv (self->launcher, "DBUS_SESSION_BUS_ADDRESS", "disabled:", true);
  g_subprocess_launcher_setenv (self->launcher, "GTK_A11Y", "none", true);

  return true;
}

BenchViewerLauncher *
bench_viewer_launcher_new (const BenchOptions *options, bool needs_display, GError **error)
{
  g_autoptr (BenchViewerLauncher) self = g_new0 (BenchViewerLauncher, 1);
  g_autofree char *xvfb = g_find_program_in_path ("Xvfb");
  bool needs_server = needs_display && !is_set ("DISPLAY") && !is_set ("WAYLAND_DISPLAY");

  if (!BENCH_HAS_VIEWER || (needs_server && xvfb == nullptr))
    {
      puts (!BENCH_HAS_VIEWER ? "  not measured: the viewer was not built"
                              : "  not measured: there is no display, and no Xvfb");
      return nullptr;
    }

  self->pace = options->n_spans < N_TRIAL_SPANS ? TRIAL_PACE : "1";
  self->launcher = g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE);
  g_subprocess_launcher_set_child_setup (self->launcher, end_with_parent, nullptr, nullptr);
  g_subprocess_launcher_setenv (self->launcher, "GSETTINGS_BACKEND", "memory", true);
  g_subprocess_launcher_setenv (self->launcher, "GSETTINGS_SCHEMA_DIR", BENCH_BUILD "/data", true);

  return !needs_server || start_server (self, error) ? g_steal_pointer (&self) : nullptr;
}

void
bench_viewer_launcher_free (BenchViewerLauncher *self)
{
  if (self->server != nullptr)
    {
      g_subprocess_send_signal (self->server, SIGTERM);
      g_subprocess_wait (self->server, nullptr, nullptr);
    }

  g_clear_object (&self->server);
  g_clear_object (&self->launcher);
  g_free (self);
}

bool
bench_viewer_launcher_run (BenchViewerLauncher *self,
                           const char *mode,
                           const char *first,
                           const char *second,
                           BenchViewerResult *result,
                           GError **error)
{
  g_autofree char *now_us = g_strdup_printf ("%" G_GINT64_FORMAT, g_get_monotonic_time ());
  g_autoptr (GSubprocess) viewer = nullptr;
  gsize size = 0;

  viewer = g_subprocess_launcher_spawn (self->launcher, error, BENCH_DIRECTORY "/bench-viewer", mode,
                                        self->pace, now_us, first, second, nullptr);

  return viewer != nullptr &&
         g_input_stream_read_all (g_subprocess_get_stdout_pipe (viewer), result, sizeof *result, &size,
                                  nullptr, error) &&
         g_subprocess_wait_check (viewer, nullptr, error);
}
