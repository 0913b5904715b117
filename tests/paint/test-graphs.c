/* Tests the flame graph and the call graph: models, layout and pixels. */
#include "paint/pv-paint-flame.h"
#include "paint/pv-paint-graph.h"

#include "picture.h"

#define FLAME_WIDTH 900

static CaptureStats *
query_stats (void (*write) (CaptureWriter *writer))
{
  g_autoptr (CaptureWriter) writer = sample_new_writer (nullptr);

  write (writer);
  return support_query_writer (writer);
}

static PvFlame *
new_flame (CaptureStats *stats, CaptureTreeShape shape)
{
  g_autoptr (CaptureTree) tree = capture_tree_new (stats, &shape, nullptr);

  return pv_flame_new (tree, nullptr);
}

static cairo_t *
create_canvas (void)
{
  cairo_surface_t *surface = cairo_image_surface_create (CAIRO_FORMAT_RGB24, WIDTH, HEIGHT);
  cairo_t *cr = cairo_create (surface);

  cairo_surface_destroy (surface);
  return cr;
}

static PvColor
get_pixel (cairo_t *cr, double x, double y)
{
  cairo_surface_flush (cairo_get_target (cr));
  return ((const guint32 *) cairo_image_surface_get_data (cairo_get_target (cr)))[(int) y * WIDTH + (int) x] &
         0xffffff;
}

static void
assert_frame (const PvFlame *flame, guint depth, int64_t at_ns, const char *expected)
{
  const PvFrame *frame = pv_flame_find_at (flame, depth, (double) at_ns);
  g_autofree char *name = frame != nullptr ? pv_flame_dup_frame_name (flame, frame) : nullptr;

  g_assert_cmpstr (name, ==, expected);
}

static void
test_frames_lie_within_their_callers (void)
{
  g_autoptr (CaptureStats) stats = query_stats (sample_write_plain);
  g_autoptr (PvFlame) per_thread = new_flame (stats, (CaptureTreeShape){ 0 });
  g_autoptr (PvFlame) inverted =
      new_flame (stats, (CaptureTreeShape){ .merge_threads = true, .bottom_up = true });
  g_autofree char *details = pv_flame_describe_frame (per_thread, pv_flame_find_at (per_thread, 3, 0));

  g_assert_cmpfloat (per_thread->frames->width_ns, ==, 81 * MS + 5);
  assert_frame (per_thread, 1, 49 * MS, "main");
  assert_frame (per_thread, 1, 51 * MS, "<b>worker</b>");
  assert_frame (per_thread, 2, 50 * MS + 2, "blink");
  assert_frame (per_thread, 3, 8 * MS, "parse");
  assert_frame (per_thread, 3, 10 * MS, nullptr);
  g_assert_cmpstr (details, ==,
                   "11 % · time 9.00 ms · self 9.00 ms\n3 calls · avg 3.00 ms · p99 3.00 ms · max 3.00 ms");

  g_assert_cmpfloat (inverted->frames->width_ns, ==, 81 * MS + 5);
  assert_frame (inverted, 1, 5 * MS, "parse");
  assert_frame (inverted, 2, 5 * MS, "frame");
}

static void
test_lost_time_has_a_frame (void)
{
  g_autoptr (CaptureStats) stats = query_stats (sample_write_anomalies);

  for (guint is_bottom_up = 0; is_bottom_up < 2; is_bottom_up++)
    {
      g_autoptr (PvFlame) flame =
          new_flame (stats, (CaptureTreeShape){ .merge_threads = true, .bottom_up = is_bottom_up });
      g_autofree char *details = pv_flame_describe_frame (flame, pv_flame_find_at (flame, 1, 65 * MS));

      g_assert_cmpfloat (flame->frames->width_ns, ==, 70 * MS);
      assert_frame (flame, 1, 65 * MS, "Lost time");
      assert_frame (flame, 2, 65 * MS, nullptr);
      g_assert_cmpstr (details, ==, "10.0 ms");
    }
}

static void
test_frame_is_found_in_a_later_flame (void)
{
  g_autoptr (CaptureStats) stats = query_stats (sample_write_plain);
  g_autoptr (CaptureStats) late = support_query_range (capture_stats_get_trace (stats), 40 * MS, 100 * MS);
  g_autoptr (PvFlame) first = new_flame (stats, (CaptureTreeShape){ .merge_threads = true });
  g_autoptr (PvFlame) second = new_flame (late, (CaptureTreeShape){ .merge_threads = true });

  g_assert_cmpfloat (pv_flame_find_same (second, pv_flame_find_at (first, 2, 0))->width_ns, ==, 3 * MS);
  assert_frame (first, 1, 60 * MS, "compress");
  g_assert_null (pv_flame_find_same (second, pv_flame_find_at (first, 1, 60 * MS)));
}

static PvColor
get_green (const PvFrame *frame, gpointer unused)
{
  return 0x00ff00;
}

static void
test_flame_zooms_and_takes_other_colours (void)
{
  g_autoptr (CaptureStats) stats = query_stats (sample_write_plain);
  g_autoptr (PvFlame) flame = new_flame (stats, (CaptureTreeShape){ .merge_threads = true });
  g_autoptr (PvPainter) painter = picture_create_painter ();
  PvFlameScene scene = { flame, &(PvFlameStyle){ 0 }, 0, 90 * MS, .width = FLAME_WIDTH, .height = HEIGHT };
  double parse_y = 2 * pv_flame_get_row_height (painter) + 1;
  const CaptureEvent *parse = sample_find_event (stats, "parse");
  cairo_t *cr = create_canvas ();

  pv_paint_flame (painter, cr, &scene);
  g_assert_cmphex (get_pixel (cr, 84, parse_y), ==, pv_event_get_color (parse));
  g_assert_cmphex (get_pixel (cr, 92, parse_y), ==, painter->theme->background);

  scene.to_ns = 10 * MS;
  scene.style = &(PvFlameStyle){ .get_color = get_green };
  pv_paint_flame (painter, cr, &scene);
  g_assert_cmphex (get_pixel (cr, 800, parse_y), ==, 0x00ff00);
  g_assert_true (pv_flame_scene_pick (&scene, painter, 800, parse_y)->event == parse);
  g_assert_null (pv_flame_scene_pick (&scene, painter, 820, parse_y));
  cairo_destroy (cr);
}

/* "top" calls "leaf N" for N ns, for N from 1 to 20, and then "again", which is recursive. */
static void
write_fan (CaptureWriter *writer)
{
  capture_writer_begin_zone (writer, 0, sample_add_site (writer, "top \"]; x"), 0);
  for (int64_t i = 1; i <= 20; i++)
    {
      g_autofree char *name = g_strdup_printf ("leaf %d", (int) i);

      sample_add_zone (writer, 0, name, 20 * i, 21 * i);
    }

  capture_writer_begin_zone (writer, 0, sample_add_site (writer, "again"), 500);
  sample_add_zone (writer, 0, "again", 600, 700);
  g_assert_true (capture_writer_finish (writer, 1000, nullptr));
}

static bool
lacks_graphviz (void)
{
  g_autofree char *dot = g_find_program_in_path ("dot");

  g_unsetenv ("CAPTURE_DOT");
  if (dot == nullptr)
    g_test_skip ("Graphviz is not installed");

  return dot == nullptr;
}

static void
test_graph_is_pruned_and_laid_out (void)
{
  g_autoptr (CaptureStats) stats = query_stats (write_fan);
  g_autoptr (PvPainter) painter = picture_create_painter ();
  g_autoptr (PvGraph) graph = nullptr;
  g_autofree char *note = nullptr;
  const PvVertex *again;
  const PvEdge *edges;
  cairo_t *cr;

  if (lacks_graphviz ())
    return;

  graph =
      pv_graph_new (&(PvGraphRequest){ stats, 3, sample_find_event (stats, "leaf 1"), 14 }, nullptr, nullptr);
  note = pv_graph_describe_pruning (graph);
  g_assert_cmpstr (note, ==, "Showing only the events with the most time. Events: 4 of 22. Edges: 4 of 22.");
  g_assert_nonnull (pv_graph_find_vertex (graph, sample_find_event (stats, "leaf 20")));

  again = pv_graph_find_vertex (graph, sample_find_event (stats, "again"));
  g_assert_cmpfloat (g_array_index (graph->vertices, PvVertex, 0).center.x + again->width, <,
                     again->center.x);
  g_assert_true (pv_graph_pick_vertex (graph, again->center) == again);

  edges = &g_array_index (graph->edges, PvEdge, 0);
  g_assert_cmpint (edges[1].time_ns, ==, 20);
  g_assert_cmpint (edges[2].time_ns, ==, 500);
  g_assert_true (edges[3].is_recursive && edges[3].time_ns == 0 && edges[3].count == 1);
  g_assert_true (pv_graph_pick_edge (graph, edges[1].label) == &edges[1]);

  cr = create_canvas ();
  pv_paint_graph (painter, cr, &(PvGraphScene){ graph, { 10, 10 }, 1, WIDTH, HEIGHT, again->event });
  g_assert_cmphex (get_pixel (cr, 10 + again->center.x - again->width / 2, 10 + again->center.y), ==,
                   painter->theme->accent);
  cairo_destroy (cr);
}

static void
test_same_graph_needs_no_new_layout (void)
{
  g_autoptr (CaptureStats) stats = query_stats (write_fan);
  g_autoptr (PvGraph) first = nullptr;
  g_autoptr (PvGraph) second = nullptr;
  g_autoptr (GError) error = nullptr;

  if (lacks_graphviz ())
    return;

  first = pv_graph_new (&(PvGraphRequest){ stats, 30, nullptr, 14 }, nullptr, nullptr);
  g_assert_null (pv_graph_describe_pruning (first));

  g_setenv ("CAPTURE_DOT", "no-such-dot", true);
  second = pv_graph_new (&(PvGraphRequest){ stats, 30, nullptr, 14, first }, nullptr, nullptr);
  g_assert_cmpfloat (second->height, ==, first->height);
  g_assert_null (pv_graph_new (&(PvGraphRequest){ stats, 5, nullptr, 14, first }, nullptr, &error));
  g_assert_error (error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_MISSING);
}

static void
test_unreadable_layout_is_an_error (void)
{
  g_autoptr (CaptureStats) stats = query_stats (write_fan);
  g_autoptr (GError) error = nullptr;

  g_setenv ("CAPTURE_DOT", "echo edge 0 1 99 1 2 3 4 5 6", true);
  g_assert_null (pv_graph_new (&(PvGraphRequest){ stats, 5, nullptr, 14 }, nullptr, &error));
  g_assert_error (error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_FAILED);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  g_test_add_func ("/flame/frames-lie-within-their-callers", test_frames_lie_within_their_callers);
  g_test_add_func ("/flame/lost-time-has-a-frame", test_lost_time_has_a_frame);
  g_test_add_func ("/flame/frame-is-found-in-a-later-flame", test_frame_is_found_in_a_later_flame);
  g_test_add_func ("/flame/zooms-and-takes-other-colours", test_flame_zooms_and_takes_other_colours);
  g_test_add_func ("/graph/is-pruned-and-laid-out", test_graph_is_pruned_and_laid_out);
  g_test_add_func ("/graph/same-graph-needs-no-new-layout", test_same_graph_needs_no_new_layout);
  g_test_add_func ("/graph/unreadable-layout-is-an-error", test_unreadable_layout_is_an_error);

  return g_test_run ();
}
