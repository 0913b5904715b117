/* Measures the latency from a viewport change to painted pixels, with no toolkit: the lanes fill the
 * frame. */
#include "viewer-script.h"

#include "paint/pv-paint-lanes.h"
#include "paint/pv-ruler.h"
#include "session/timeline/pv-bar-cache.h"
#include "session/timeline/pv-search.h"

#define N_SEARCHES 100
#define FONT "Sans 11"

/* As in the window, the labels are not painted again while only time moves. */
static void
paint_frame (PvPainter *painter, cairo_t *cr, const PvScene *scene)
{
  cairo_save (cr);
  pv_paint_corner (painter, cr, scene);
  cairo_translate (cr, painter->metrics.labels_width, 0);
  pv_paint_scene_ruler (painter, cr, scene);
  cairo_translate (cr, 0, painter->metrics.ruler_height);
  cairo_rectangle (cr, 0, 0, scene->width, scene->height);
  cairo_clip (cr);
  pv_paint_plot (painter, cr, scene);
  cairo_restore (cr);
}

static BenchFrames
measure_view (PvSession *session, PvPainter *painter, cairo_t *cr, double pace)
{
  PvViewport *viewport = pv_session_get_viewport (session);
  g_autoptr (PvBarCache) bars = pv_bar_cache_new (session);
  g_autoptr (PvLaneLayout) layout =
      pv_lane_layout_new (pv_session_get_stats (session), pv_session_get_all_lanes (session),
                          pv_session_get_lane_order (session), nullptr, &painter->metrics);
  PvScene scene = { layout, pv_viewport_get_range (viewport), BENCH_WIDTH_PX - painter->metrics.labels_width,
                    BENCH_HEIGHT_PX - painter->metrics.ruler_height, .scale = 1 };
  g_autoptr (GArray) rows = pv_lane_layout_list_rows (layout, 0, scene.height);
  g_autoptr (GArray) frames = times_new ();
  g_autoptr (GArray) exact = times_new ();
  Script script = { pace };

  do
    {
      int64_t began_us = g_get_monotonic_time ();
      bool is_exact;

      pv_bar_cache_request (bars, rows, scene.range, (guint) scene.width);
      WAIT_UNTIL (pv_bar_cache_is_ready (bars, CAPTURE_DETAIL_QUICK));
      is_exact = pv_bar_cache_is_ready (bars, CAPTURE_DETAIL_EXACT);
      scene.bars = pv_bar_cache_get_bars (bars);
      scene.slow_spans = pv_bars_get_slow_spans (scene.bars);
      paint_frame (painter, cr, &scene);
      times_add (frames, get_elapsed_ms (began_us));

      WAIT_UNTIL (pv_bar_cache_is_ready (bars, CAPTURE_DETAIL_EXACT));
      scene.bars = pv_bar_cache_get_bars (bars);
      scene.slow_spans = pv_bars_get_slow_spans (scene.bars);
      if (!is_exact)
        paint_frame (painter, cr, &scene);
      times_add (exact, get_elapsed_ms (began_us));
    }
  while (script_step (&script, session));

  return (BenchFrames){ .frames = times_summarize (frames), .exact = times_summarize (exact) };
}

/* Uses another event and start time for each search, so that little is cached. */
static BenchTimes
measure_search (PvSession *session)
{
  const CaptureStats *stats = pv_session_get_stats (session);
  g_autoptr (PvSearch) search = pv_search_new (session);
  g_autoptr (GArray) times = times_new ();

  for (guint i = 0; i < N_SEARCHES && stats->n_events > 0; i++)
    {
      int64_t from_ns = stats->duration_ns / N_SEARCHES * i;
      int64_t began_us = g_get_monotonic_time ();

      pv_viewport_fit (pv_session_get_viewport (session), from_ns, from_ns + 1000);
      pv_selection_set_span (pv_session_get_selection (session), nullptr);
      pv_session_set_search (session, stats->events[i % stats->n_events]->event->name);
      pv_search_step (search, i % 2 == 0 ? CAPTURE_SEEK_FORWARD : CAPTURE_SEEK_BACKWARD);
      WAIT_UNTIL (!pv_search_is_stepping (search));
      times_add (times, get_elapsed_ms (began_us));
    }

  return times_summarize (times);
}

bool
measure_painter (const char *path, double pace, BenchViewerResult *result)
{
  g_autoptr (CaptureTrace) trace = capture_trace_open (path, nullptr, nullptr);
  g_autoptr (PvSession) session = nullptr;
  PangoContext *context;
  g_autoptr (PangoFontDescription) font = pango_font_description_from_string (FONT);
  g_autoptr (PvPainter) painter = nullptr;
  cairo_surface_t *surface;
  cairo_t *cr;

  if (trace == nullptr)
    return false;

  context = pango_font_map_create_context (pango_cairo_font_map_get_default ());
  pango_context_set_font_description (context, font);
  painter = pv_painter_new (context, pv_theme_get (false));
  surface = cairo_image_surface_create (CAIRO_FORMAT_RGB24, BENCH_WIDTH_PX, BENCH_HEIGHT_PX);
  cr = cairo_create (surface);
  session = pv_session_new (trace, false);
  WAIT_UNTIL (pv_session_get_stats (session) != nullptr);

  for (BenchView view = 0; view < BENCH_N_VIEWS; view++)
    {
      choose_view (session, view);
      result->views[view] = measure_view (session, painter, cr, pace);
    }

  result->search = measure_search (session);

  g_object_unref (context);
  cairo_destroy (cr);
  cairo_surface_destroy (surface);

  return true;
}
