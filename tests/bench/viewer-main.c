/* bench-viewer, as bench-viewer.h describes it. */
#include "viewer-script.h"

#include <stdio.h>

#define ZOOM_FACTOR 1.25
#define PAN_WIDTHS 0.6
#define NARROWEST_NS 2000

bool
script_step (Script *self, PvSession *session)
{
  PvViewport *viewport = pv_session_get_viewport (session);
  double span_ns = pv_viewport_get_range (viewport)->span_ns;
  double duration_ns = (double) capture_trace_get_duration_ns (pv_session_get_trace (session));
  double factor = pow (ZOOM_FACTOR, self->pace);

  if (self->is_leaving && span_ns >= duration_ns)
    return false;

  if (!self->is_leaving && span_ns <= NARROWEST_NS)
    {
      self->is_leaving = true;
      pv_viewport_pan (viewport, duration_ns / span_ns / 4);
    }
  else if (++self->n_steps % 3 == 0 && span_ns < duration_ns / 16)
    {
      pv_viewport_pan (viewport, self->n_steps % 2 == 0 ? PAN_WIDTHS : -PAN_WIDTHS);
    }
  else
    {
      pv_viewport_zoom (viewport, self->is_leaving ? 1 / factor : factor, 0.4);
    }

  return true;
}

void
choose_view (PvSession *session, BenchView view)
{
  g_object_set (pv_session_get_lane_order (session), "view",
                view == BENCH_VIEW_THREADS ? "threads" : "events", nullptr);
  pv_viewport_show_all (pv_session_get_viewport (session));
}

GArray *
times_new (void)
{
  return g_array_new (false, false, sizeof (double));
}

void
times_add (GArray *times, double ms)
{
  g_array_append_val (times, ms);
}

static int
compare_times (gconstpointer a, gconstpointer b)
{
  double difference = *(const double *) a - *(const double *) b;

  return (difference > 0) - (difference < 0);
}

BenchTimes
times_summarize (GArray *times)
{
  BenchTimes sum = { NAN, NAN };

  g_array_sort (times, compare_times);
  if (times->len > 0)
    sum = (BenchTimes){ g_array_index (times, double, times->len / 2),
                        g_array_index (times, double, (times->len * 99 - 1) / 100) };

  g_array_set_size (times, 0);
  return sum;
}

int
main (int argc, char **argv)
{
  BenchViewerResult result = { 0 };
  double pace = argc >= 4 ? g_ascii_strtod (argv[2], nullptr) : 0;

  if (pace < 1)
    return 2;

  if (g_str_equal (argv[1], "paint") && argc == 5
          ? !measure_painter (argv[4], pace, &result)
          : !measure_window (argv[1], pace, g_ascii_strtoll (argv[3], nullptr, 10), argv + 4, &result))
    return 2;

  return fwrite (&result, sizeof result, 1, stdout) == 1 ? 0 : 1;
}
