/* Times the real window, by its frame clock. */
#include "viewer-script.h"

#include <glib/gstdio.h>
#include <stdlib.h>

#include "trace/capture-info.h"
#include "ui/app/pv-application.h"
#include "ui/timeline/pv-timeline-private.h"
#include "ui/app/pv-window-private.h"

#include "bench-workload.h"

#define N_STEADY_FRAMES 200
#define SCROLL_STEP_PX 48
#define SETTLE_MS 1500
#define REST_MS 3000
#define CLOSE_MS 1000
#define LIVE_MS 30000
#define LIVE_WARM_UP_MS 1000

typedef struct
{
  double pace;
  BenchViewerResult *result;
  GtkWindow *window;
  PvTimeline *timeline;
  Script script;
  bool is_over;

  guint n_frames;
  int64_t began_us; /* the frame under way */
  int64_t ended_us; /* the last */
  bool was_full;    /* in the last, every lane in view had its bars */
  GArray *frames;
  GArray *gaps;
  GArray *lags; /* or nullptr */
} Run;

static char *cache_directory;

static void
remove_tree (const char *path)
{
  g_autoptr (GDir) directory =
      g_file_test (path, G_FILE_TEST_IS_SYMLINK) ? nullptr : g_dir_open (path, 0, nullptr);

  for (const char *name; directory != nullptr && (name = g_dir_read_name (directory)) != nullptr;)
    {
      g_autofree char *below = g_build_filename (path, name, nullptr);

      remove_tree (below);
    }

  g_remove (path);
}

static void
remove_cache (void)
{
  remove_tree (cache_directory);
}

/* At exit, since that is also how GDK ends when its display goes. Call it before GTK is started. */
static bool
use_own_cache (const char *parent)
{
  g_autofree char *absolute = g_canonicalize_filename (parent, nullptr);

  cache_directory = g_mkdtemp (g_build_filename (absolute, "prof-viewer-bench-XXXXXX", nullptr));

  return cache_directory != nullptr && g_setenv ("XDG_CACHE_HOME", cache_directory, true) &&
         atexit (remove_cache) == 0;
}

static double
read_memory_mb (const char *field)
{
  g_autofree char *status = nullptr;
  const char *line =
      g_file_get_contents ("/proc/self/status", &status, nullptr, nullptr) ? strstr (status, field) : nullptr;

  return line != nullptr ? g_ascii_strtod (line + strlen (field), nullptr) * 1024 / 1e6 : NAN;
}

static void
set_true (gpointer flag)
{
  *(bool *) flag = true;
}

static void
run_main_loop_for (const Run *self, double ms)
{
  bool has_passed = false;

  g_timeout_add_once ((guint) (ms / self->pace), set_true, &has_passed);
  WAIT_UNTIL (has_passed);
}

static void
on_frame_beginning (Run *self)
{
  self->began_us = g_get_monotonic_time ();
}

/* From the newest moment that was painted to now. */
static double
measure_lag_ms (const Run *self)
{
  CaptureInfo info = capture_trace_get_info (pv_session_get_trace (self->timeline->session));
  int64_t shown_ns = MIN (pv_range_get_to_ns (pv_timeline_get_shown_range (self->timeline)),
                          pv_bar_cache_get_end_ns (self->timeline->bars));

  return (double) (bench_read_clock_ns (CLOCK_REALTIME) - info.wall_start_ns - shown_ns) / 1e6;
}

static void
on_frame_ended (Run *self)
{
  times_add (self->frames, get_elapsed_ms (self->began_us));
  if (self->ended_us != 0)
    times_add (self->gaps, get_elapsed_ms (self->ended_us));
  if (self->lags != nullptr)
    times_add (self->lags, measure_lag_ms (self));

  self->ended_us = g_get_monotonic_time ();
  self->was_full =
      self->timeline != nullptr && pv_bar_cache_is_ready (self->timeline->bars, CAPTURE_DETAIL_QUICK);
  self->n_frames++;
}

/* By the user, or by a signal. */
static void
on_closed (void)
{
  exit (EXIT_FAILURE);
}

static void
show_window (Run *self, gpointer window)
{
  GdkFrameClock *clock;

  self->window = window;
  gtk_window_set_default_size (window, BENCH_WIDTH_PX, BENCH_HEIGHT_PX);
  g_signal_connect_after (window, "unrealize", on_closed, self);
  gtk_window_present (window);

  clock = gtk_widget_get_frame_clock (window);
  g_signal_connect_swapped (clock, "before-paint", G_CALLBACK (on_frame_beginning), self);
  g_signal_connect_data (clock, "after-paint", G_CALLBACK (on_frame_ended), self, nullptr,
                         G_CONNECT_SWAPPED | G_CONNECT_AFTER);
}

static void
reset_frames (Run *self)
{
  g_array_set_size (self->frames, 0);
  g_array_set_size (self->gaps, 0);
  self->ended_us = 0;
}

static BenchFrames
summarize_frames (Run *self)
{
  return (BenchFrames){ times_summarize (self->frames), times_summarize (self->gaps) };
}

static void
end_animation (gpointer run)
{
  ((Run *) run)->is_over = true;
}

/* Calls @step within each frame, as input would come, until it returns false. */
static BenchFrames
run_animation (Run *self, GtkTickCallback step)
{
  reset_frames (self);
  self->script = (Script){ self->pace };
  self->is_over = false;
  gtk_widget_add_tick_callback (GTK_WIDGET (self->window), step, self, end_animation);
  WAIT_UNTIL (self->is_over);

  return summarize_frames (self);
}

static bool
should_continue (Run *self)
{
  return ++self->script.n_steps * self->pace <= N_STEADY_FRAMES;
}

static gboolean
step_empty (GtkWidget *window, GdkFrameClock *clock, gpointer run)
{
  gtk_widget_queue_draw (gtk_window_get_child (GTK_WINDOW (window)));
  return should_continue (run);
}

static gboolean
step_zoom (GtkWidget *window, GdkFrameClock *clock, gpointer run)
{
  Run *self = run;

  return script_step (&self->script, self->timeline->session);
}

/* Down the lanes, as by the wheel, and sideways too. */
static gboolean
step_scroll (GtkWidget *window, GdkFrameClock *clock, gpointer run)
{
  Run *self = run;
  GtkAdjustment *scroll = self->timeline->scroll;

  gtk_adjustment_set_value (scroll, gtk_adjustment_get_value (scroll) + SCROLL_STEP_PX);
  pv_viewport_pan (pv_session_get_viewport (self->timeline->session), 0.01);

  return should_continue (self);
}

static void
fill_background (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer unused)
{
  cairo_set_source_rgb (cr, 1, 1, 1);
  cairo_paint (cr);
}

static void
measure_empty (Run *self, GtkApplication *application)
{
  GtkWidget *area = gtk_drawing_area_new ();

  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (area), fill_background, nullptr, nullptr);
  show_window (self, g_object_new (GTK_TYPE_WINDOW, "application", application, "child", area, nullptr));
  WAIT_UNTIL (self->n_frames > 0);
  self->result->views[0] = run_animation (self, step_empty);
}

static PvTimeline *
find_timeline (GtkWidget *widget)
{
  PvTimeline *found = PV_IS_TIMELINE (widget) ? PV_TIMELINE (widget) : nullptr;

  for (GtkWidget *child = gtk_widget_get_first_child (widget); child != nullptr && found == nullptr;
       child = gtk_widget_get_next_sibling (child))
    found = find_timeline (child);

  return found;
}

/* Takes ownership of @request. */
static void
open_window (Run *self, GtkApplication *application, PvRequest *request)
{
  PvWindow *window = pv_window_new (application, request);

  pv_request_unref (request);
  show_window (self, window);
  WAIT_UNTIL (window->cancellable == nullptr);

  /* The window has reported the error. */
  if (window->source == nullptr)
    exit (EXIT_FAILURE);

  self->timeline = find_timeline (GTK_WIDGET (window));
}

static void
measure_rest (Run *self)
{
  int64_t cpu_ns;
  guint n_frames;

  WAIT_UNTIL (pv_bar_cache_is_ready (self->timeline->bars, CAPTURE_DETAIL_EXACT));
  run_main_loop_for (self, SETTLE_MS);

  cpu_ns = bench_read_clock_ns (CLOCK_PROCESS_CPUTIME_ID);
  n_frames = self->n_frames;
  run_main_loop_for (self, REST_MS);
  self->result->rest_cpu_ms = (double) (bench_read_clock_ns (CLOCK_PROCESS_CPUTIME_ID) - cpu_ns) / 1e6;
  self->result->n_rest_frames = self->n_frames - n_frames;
  self->result->rest_s = REST_MS / self->pace / 1000;
}

static void
measure_closing (Run *self)
{
  int64_t began_us = g_get_monotonic_time ();

  self->timeline = nullptr;
  gtk_widget_activate_action (GTK_WIDGET (self->window), "win.close-trace", nullptr);
  self->result->close_ms = get_elapsed_ms (began_us);

  /* Pending jobs are freed as they complete. */
  while (get_elapsed_ms (began_us) < CLOSE_MS / self->pace)
    {
      int64_t turn_us = g_get_monotonic_time ();

      if (g_main_context_iteration (nullptr, false))
        self->result->close_ms = MAX (self->result->close_ms, get_elapsed_ms (turn_us));
      else
        g_usleep (1000);
    }
}

static void
measure_file (Run *self, bool zooms)
{
  PvSession *session = self->timeline->session;

  for (BenchView view = 0; view < BENCH_N_VIEWS; view++)
    {
      choose_view (session, view);
      if (!zooms)
        pv_viewport_zoom (pv_session_get_viewport (session), 4, 0);

      run_main_loop_for (self, SETTLE_MS / 3.0);
      self->result->views[view] = run_animation (self, zooms ? step_zoom : step_scroll);
    }

  if (zooms)
    measure_rest (self);

  self->result->peak_mb = read_memory_mb ("VmHWM:");
  measure_closing (self);
}

static void
measure_live (Run *self)
{
  CaptureTrace *trace = pv_session_get_trace (self->timeline->session);
  g_autoptr (GArray) lags = times_new ();
  BenchViewerResult *result = self->result;
  CaptureInfo before;
  CaptureInfo after;

  WAIT_UNTIL (pv_bar_cache_get_end_ns (self->timeline->bars) > 0);
  run_main_loop_for (self, LIVE_WARM_UP_MS);
  reset_frames (self);
  self->lags = lags;
  before = capture_trace_get_info (trace);

  for (guint i = 0; i < BENCH_N_MEMORY_SAMPLES; i++)
    {
      run_main_loop_for (self, (double) LIVE_MS / BENCH_N_MEMORY_SAMPLES);
      result->memory_mb[i] = read_memory_mb ("VmRSS:");
    }

  after = capture_trace_get_info (trace);
  self->lags = nullptr;
  result->views[0] = summarize_frames (self);
  result->lag = times_summarize (lags);
  result->live_s = (double) (after.duration_ns - before.duration_ns) / 1e9;
  result->n_spans = after.n_spans - before.n_spans;
  result->n_lost = after.n_lost;
}

bool
measure_window (const char *mode,
                double pace,
                int64_t started_us,
                char **arguments,
                BenchViewerResult *result)
{
  g_autoptr (GPtrArray) no_requests = g_ptr_array_new ();
  GtkApplication *application;
  g_autoptr (GArray) frames = times_new ();
  g_autoptr (GArray) gaps = times_new ();
  Run run = { pace, result, .frames = frames, .gaps = gaps };
  bool is_live = g_str_equal (mode, "live") && g_strv_length (arguments) == 2;
  GdkSurface *surface;

  if (is_live && !use_own_cache (arguments[0]))
    return false;

  application = GTK_APPLICATION (pv_application_new (no_requests));
  if (!g_application_register (G_APPLICATION (application), nullptr, nullptr))
    return false;

  if (g_str_equal (mode, "empty"))
    {
      measure_empty (&run, application);
    }
  else if (is_live)
    {
      open_window (
          &run, application,
          pv_request_new_launch ((const char *[]){ BENCH_DIRECTORY "/bench-stream", arguments[1], nullptr }));
      measure_live (&run);
    }
  else if (arguments[0] != nullptr && (g_str_equal (mode, "zoom") || g_str_equal (mode, "scroll")))
    {
      open_window (&run, application, pv_request_new_open (arguments[0]));
      WAIT_UNTIL (run.was_full);
      result->open_ms = get_elapsed_ms (started_us);
      result->open_peak_mb = read_memory_mb ("VmHWM:");
      measure_file (&run, g_str_equal (mode, "zoom"));
    }
  else
    {
      return false;
    }

  surface = gtk_native_get_surface (GTK_NATIVE (run.window));
  result->width_px = gdk_surface_get_width (surface) * gdk_surface_get_scale_factor (surface);
  result->height_px = gdk_surface_get_height (surface) * gdk_surface_get_scale_factor (surface);
  g_strlcpy (result->renderer, G_OBJECT_TYPE_NAME (gtk_native_get_renderer (GTK_NATIVE (run.window))),
             sizeof result->renderer);

  g_signal_handlers_disconnect_by_data (run.window, &run);
  g_signal_handlers_disconnect_by_data (gdk_surface_get_frame_clock (surface), &run);
  gtk_window_destroy (run.window);

  return true;
}
