/* Tests the inspector's model, the geometry of its charts, and the lookup and loading of source files. */
#include <glib/gstdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paint/pv-paint-chart.h"
#include "session/inspector/pv-inspector-rows.h"
#include "session/inspector/pv-source-file.h"
#include "sample.h"

static PvInspectorModel *
create_model (PvSession *session, const char *name)
{
  PvInspectorModel *model = pv_inspector_model_new (session);

  WAIT_UNTIL (pv_session_get_scoped_stats (session) != nullptr);
  pv_inspector_model_set_active (model, true);
  pv_selection_set (pv_session_get_selection (session),
                    sample_find_event (pv_session_get_stats (session), name), PV_ANY_THREAD);

  return model;
}

/* Steps @n_times, waits until another span is selected and explained, and returns its start. */
static int64_t
take_step (PvInspectorModel *model, CaptureDirection direction, guint n_times)
{
  PvSelection *selection = pv_session_get_selection (pv_inspector_model_get_session (model));
  const CaptureSpan *span = pv_selection_get_span (selection);
  uint64_t serial = span != nullptr ? span->serial : 0;

  for (guint i = 0; i < n_times; i++)
    pv_inspector_model_step (model, direction);
  WAIT_UNTIL (pv_inspector_model_get_explanation (model) != nullptr &&
              pv_selection_get_span (selection)->serial != serial);

  return pv_selection_get_span (selection)->start_ns;
}

static void
write_identical_spans (CaptureWriter *writer)
{
  sample_add_zone (writer, 0, "step", 0, 3 * MS);
  for (guint i = 0; i < 3; i++)
    sample_add_zone (writer, 0, "step", 5 * MS, 5 * MS);
  g_assert_true (capture_writer_flush (writer, 10 * MS, nullptr));
}

static void
test_steps_visit_identical_spans (void)
{
  g_autoptr (PvSession) session = sample_open_session (write_identical_spans);
  g_autoptr (PvInspectorModel) model = create_model (session, "step");

  for (guint rank = 1; rank <= 4; rank++)
    {
      g_assert_true (pv_inspector_model_can_step (model, CAPTURE_TOWARDS_FASTER));
      g_assert_cmpint (take_step (model, CAPTURE_TOWARDS_FASTER, 1), ==, rank == 1 ? 0 : 5 * MS);
      g_assert_cmpuint (pv_inspector_model_get_rank (model), ==, rank);
      g_assert_cmpint (pv_inspector_model_can_step (model, CAPTURE_TOWARDS_SLOWER), ==, rank > 1);
    }
  g_assert_false (pv_inspector_model_can_step (model, CAPTURE_TOWARDS_FASTER));

  /* Steps that are requested while one is running are accumulated. */
  take_step (model, CAPTURE_TOWARDS_SLOWER, 3);
  WAIT_UNTIL (pv_inspector_model_get_rank (model) == 1);
}

static void
test_range (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_plain);
  g_autoptr (PvInspectorModel) model = create_model (session, "frame");
  g_autoptr (GString) text = g_string_new (nullptr);
  g_autoptr (GArray) rows = nullptr;

  g_assert_cmpint (take_step (model, CAPTURE_TOWARDS_SLOWER, 1), ==, 40 * MS);
  g_assert_cmpint (pv_inspector_model_get_explanation (model)->extra_ns, ==, 20 * MS);

  pv_selection_set_range (pv_session_get_selection (session), 15 * MS, 35 * MS);
  WAIT_UNTIL (pv_inspector_model_get_sample (model)->len == 1);
  g_assert_cmpint (take_step (model, CAPTURE_TOWARDS_FASTER, 1), ==, 20 * MS);

  rows = pv_inspector_rows_list (model);
  for (guint i = 0; i < rows->len; i++)
    g_string_append_printf (text, "%s: %s; ", g_array_index (rows, PvInspectorRow, i).label,
                            g_array_index (rows, PvInspectorRow, i).value);
  g_assert_cmpstr (
      text->str, ==,
      "This span: 10.0 ms; At: 0.020000 s · main; In the range: 15.0 – 35.0 ms; Median: 10.0 ms; ");
}

static void
test_live (void)
{
  g_autoptr (CaptureWriter) writer = sample_new_writer (nullptr);
  g_autoptr (PvSession) session = nullptr;
  g_autoptr (PvInspectorModel) model = nullptr;

  write_identical_spans (writer);
  session = pv_session_new (capture_writer_get_trace (writer), true);
  model = create_model (session, "step");
  take_step (model, CAPTURE_TOWARDS_SLOWER, 1);
  g_assert_cmpuint (pv_inspector_model_get_rank (model), ==, 1);

  sample_add_zone (writer, 0, "step", 10 * MS, 19 * MS);
  g_assert_true (capture_writer_flush (writer, 20 * MS, nullptr));
  WAIT_UNTIL (pv_inspector_model_get_rank (model) == 2);
  g_assert_cmpuint (pv_inspector_model_get_sample (model)->len, ==, 5);
  g_assert_cmpint (take_step (model, CAPTURE_TOWARDS_SLOWER, 1), ==, 10 * MS);
}

static void
test_open_span (void)
{
  g_autoptr (CaptureWriter) writer = sample_new_writer (nullptr);
  g_autoptr (PvSession) session = nullptr;
  g_autoptr (PvInspectorModel) model = nullptr;
  g_autoptr (CaptureSpan) span = nullptr;
  PvSelection *selection;

  write_identical_spans (writer);
  capture_writer_begin_zone (writer, 0, sample_add_site (writer, "step"), 10 * MS);
  g_assert_true (capture_writer_flush (writer, 20 * MS, nullptr));
  session = pv_session_new (capture_writer_get_trace (writer), true);
  model = create_model (session, "step");
  selection = pv_session_get_selection (session);
  span = capture_lanes_pick (pv_session_get_lanes (session), (CaptureRow){ 0, 0 }, 15 * MS, 15 * MS, nullptr,
                             nullptr);
  pv_selection_set_span (selection, span);
  WAIT_UNTIL (pv_inspector_model_get_explanation (model) != nullptr);
  g_assert_cmpint (pv_inspector_model_get_explanation (model)->duration_ns, ==, 10 * MS);

  capture_writer_end_zone (writer, 0, sample_add_site (writer, "step"), 25 * MS);
  g_assert_true (capture_writer_flush (writer, 30 * MS, nullptr));
  WAIT_UNTIL (pv_selection_get_span (selection)->flags == 0);
  g_assert_cmpint (pv_inspector_model_get_explanation (model)->duration_ns, ==, 15 * MS);
}

static void
test_charts (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_plain);
  g_autoptr (PvInspectorModel) model = create_model (session, "frame");
  PangoContext *context = pango_font_map_create_context (pango_cairo_font_map_get_default ());
  g_autoptr (PvPainter) painter = pv_painter_new (context, pv_theme_get (false));
  g_autoptr (GArray) bins = capture_event_stats_list_bins (pv_inspector_model_get_event_stats (model), 20);
  PvChart chart = { PV_CHART_HISTOGRAM, .bins = bins, .hovered = -1, .width = 300, .height = 100 };

  g_object_unref (context);
  g_assert_cmpint (pv_chart_pick (&chart, painter, 3, 50), ==, 0);
  g_assert_cmpint (pv_chart_pick (&chart, painter, 150, 50), ==, -1);
  g_assert_cmpint (pv_chart_pick (&chart, painter, 297, 50), ==, 19);
  chart.hovered = pv_chart_step (&chart, 1);
  g_assert_cmpint (chart.hovered, ==, 0);
  g_assert_cmpint (pv_chart_step (&chart, 1), ==, 19);
  g_assert_cmpint (pv_chart_step (&chart, -1), ==, 0);

  WAIT_UNTIL (pv_inspector_model_get_sample (model) != nullptr);
  chart = (PvChart){ PV_CHART_OVER_TIME, .spans = pv_inspector_model_get_sample (model), .hovered = -1,
                     .width = 300, .height = 100 };
  g_assert_cmpint (pv_chart_pick (&chart, painter, 293, 7), ==, 2);
  g_assert_cmpint (pv_chart_pick (&chart, painter, 293, 60), ==, -1);
  chart.kind = PV_CHART_AGAINST_DATA;
  g_assert_cmpint (pv_chart_step (&chart, 1), ==, -1);
}

static void
assert_first_path (const char *file, GVariant *path_mappings, const char *expected)
{
  g_auto (GStrv) paths = pv_source_file_list_paths (file, path_mappings, "/traces");

  g_assert_cmpstr (paths[0], ==, expected);
}

static void
test_path_mappings (void)
{
  static const char *const located[][4] = {
    { "/build/app/src/a.c", "/home/me/src/a.c", "/build/app/lib/b.c", "/home/me/lib/b.c" },
    { "../src/a.c", "/home/me/src/a.c", "../lib/b.c", "/home/me/lib/b.c" },
    { "src/a.c", "/home/me/src/a.c", "lib/b.c", "/home/me/lib/b.c" },
    { "/src/a.c", "/home/me/src/a.c", "/srcs/b.c", "/srcs/b.c" },
    { "gen/a.c", "/home/me/other.c", "gen/b.c", "/traces/gen/b.c" },
  };
  g_autoptr (GVariant) none = g_variant_ref_sink (g_variant_new_parsed ("@a(ss) []"));
  g_auto (GStrv) paths = pv_source_file_list_paths ("../src/a.c", none, "/app/build/bin");

  g_assert_cmpstr (paths[g_strv_length (paths) - 1], ==, "/app/src/a.c");

  for (guint i = 0; i < G_N_ELEMENTS (located); i++)
    {
      g_autoptr (GVariant) path_mappings =
          g_variant_ref_sink (pv_source_file_add_path_mapping (none, located[i][0], located[i][1]));

      assert_first_path (located[i][0], path_mappings, located[i][1]);
      assert_first_path (located[i][2], path_mappings, located[i][3]);
    }
}

static void
assert_load_fails (const char *path, const char *phrase)
{
  g_autoptr (GError) error = nullptr;

  g_assert_null (pv_source_file_load ("a.c", (const char *[]){ path, nullptr }, &error));
  g_assert_nonnull (strstr (error->message, phrase));
}

static void
test_reading (void)
{
  g_autofree char *path = g_build_filename (g_get_home_dir (), "a.c", nullptr);
  g_autofree char *long_line = g_strnfill (50000, 'x');
  g_autofree char *text = g_strconcat ("\xff\xe2\x80\xa9\n", long_line, "\nend", nullptr);
  g_autoptr (PvSourceFile) code = nullptr;

  g_assert_no_errno (g_mkdir_with_parents (g_get_home_dir (), 0700));
  assert_load_fails (path, "Cannot find “a.c”");
  assert_load_fails (g_get_home_dir (), "not a regular file");
  g_assert_no_errno (mkfifo (path, 0600));
  assert_load_fails (path, "not a regular file");
  g_assert_no_errno (g_unlink (path));

  g_assert_true (g_file_set_contents (path, text, -1, nullptr));
  code = pv_source_file_load ("a.c", (const char *[]){ "", path, nullptr }, nullptr);
  g_assert_true (g_str_has_prefix (code->text, "\xef\xbf\xbd¶\nxxx"));
  g_assert_true (g_str_has_suffix (code->text, "xxx…\nend"));
  g_assert_cmpint (g_utf8_strlen (code->text, -1), ==, 3 + 1000 + 4);

  g_assert_no_errno (truncate (path, PV_SOURCE_FILE_MAX_BYTES));
  assert_load_fails (path, "not text");
  g_assert_no_errno (truncate (path, PV_SOURCE_FILE_MAX_BYTES + 1));
  assert_load_fails (path, "too large");
}

static void
test_editor (void)
{
  g_auto (GStrv) filled =
      pv_source_file_build_editor_argv ("'my editor' --goto %f:%l 5%", "/a b/'%l;.c", 7, nullptr);
  g_auto (GStrv) added = pv_source_file_build_editor_argv ("edit", "/a.c", 7, nullptr);
  const char *const words[] = { "my editor", "--goto", "/a b/'%l;.c:7", "5%", nullptr };

  g_assert_cmpstrv (filled, words);
  g_assert_cmpstrv (added, ((const char *[]){ "edit", "/a.c", nullptr }));
  g_assert_null (pv_source_file_build_editor_argv ("edit 'open", "/a.c", 7, nullptr));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add_func ("/inspector/steps-visit-identical-spans", test_steps_visit_identical_spans);
  g_test_add_func ("/inspector/follows-the-selected-range", test_range);
  g_test_add_func ("/inspector/follows-a-growing-trace", test_live);
  g_test_add_func ("/inspector/open-span-is-followed-to-its-end", test_open_span);
  g_test_add_func ("/inspector/charts-pick-what-is-near", test_charts);
  g_test_add_func ("/inspector/path-mapping-applies-to-sibling-files", test_path_mappings);
  g_test_add_func ("/inspector/only-small-regular-text-files-are-read", test_reading);
  g_test_add_func ("/inspector/path-stays-one-argument-for-the-editor", test_editor);

  return g_test_run ();
}
