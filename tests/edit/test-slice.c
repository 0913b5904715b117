/* Tests saving a time range as a new trace. */
#include "model.h"
#include "trace/capture-bookmarks.h"
#include "edit/capture-slice.h"

static CaptureTrace *
save_range (CaptureTrace *trace, int64_t from_ns, int64_t to_ns)
{
  g_autofree char *path = support_make_path ("part.pvtrace");
  g_autoptr (GError) error = nullptr;

  capture_trace_save_range (trace, from_ns, to_ns, path, nullptr, &error);
  g_assert_no_error (error);
  return support_open_trace (path);
}

static void
assert_same_times (const CaptureNode *whole, const CaptureNode *part)
{
  g_assert_cmpint (part->figures.time_ns, ==, whole->figures.time_ns);
  g_assert_cmpint (part->figures.self_ns, ==, whole->figures.self_ns);

  for (guint i = 0; i < whole->n_children; i++)
    {
      const CaptureNode *counterpart = nullptr;

      for (guint j = 0; j < part->n_children; j++)
        if (g_str_equal (part->children[j]->event->name, whole->children[i]->event->name))
          counterpart = part->children[j];

      g_assert_true (counterpart != nullptr || whole->children[i]->figures.time_ns == 0);
      if (counterpart != nullptr)
        assert_same_times (whole->children[i], counterpart);
    }
}

static void
check_range (CaptureTrace *trace, const Model *model, int64_t from_ns, int64_t to_ns)
{
  g_autoptr (CaptureTrace) part = save_range (trace, from_ns, to_ns);
  g_autoptr (CaptureStats) expected = support_query_range (trace, from_ns, to_ns);
  g_autoptr (CaptureStats) actual = support_query_all (part);

  g_assert_cmpint (actual->duration_ns, ==, expected->to_ns - expected->from_ns);
  for (guint i = 0; i < actual->n_threads; i++)
    for (guint j = 0; j < expected->n_threads; j++)
      if (actual->threads[i]->thread->tid == expected->threads[j]->thread->tid)
        assert_same_times (expected->threads[j]->root, actual->threads[i]->root);

  for (guint i = 0; i < expected->n_events; i++)
    {
      const CaptureEventStats *event = expected->events[i];
      const CaptureFigures *metrics = support_get_metrics (actual, event->event->name);
      uint64_t count = 0;
      int64_t total_ns = 0;

      for (guint j = 0; j < model->spans->len; j++)
        {
          const ModelSpan *span = &g_array_index (model->spans, ModelSpan, j);

          if (span->event == event->event->id && !span->is_open && span->start_ns >= from_ns &&
              span->end_ns > from_ns && span->end_ns <= to_ns)
            {
              count++;
              total_ns += span->end_ns - span->start_ns;
            }
        }

      g_assert_cmpint (metrics->time_ns, ==, event->figures.time_ns);
      g_assert_cmpuint (metrics->count, ==, count);
      g_assert_cmpint (metrics->total_ns, ==, total_ns);
    }
}

static void
test_metrics_match_source_range (void)
{
  for (guint32 seed = 0; seed < 8; seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (CaptureWriter) writer = capture_writer_new (nullptr, nullptr);
      g_autoptr (Model) model =
          model_generate (writer, random, seed < 7 ? 4000 : 300000, seed < 7 ? 100 : 100000);
      CaptureTrace *trace = capture_writer_get_trace (writer);

      check_range (trace, model, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX);
      for (guint i = 0; i < 4; i++)
        {
          /* Exactly at span boundaries, the edge cases. */
          int half = (int) model->spans->len / 2;
          const ModelSpan *a = &g_array_index (model->spans, ModelSpan, g_rand_int_range (random, 0, half));
          const ModelSpan *b =
              &g_array_index (model->spans, ModelSpan, g_rand_int_range (random, half, 2 * half));

          check_range (trace, model, i % 2 == 0 ? a->start_ns : MIN (a->end_ns, b->start_ns),
                       i < 2 ? b->start_ns : b->end_ns);
        }
    }
}

#define SITE(kind, name) capture_writer_add_site (writer, CAPTURE_EVENT_##kind, "", name, "app.c", 7, "main")

static void
write_everything (CaptureWriter *writer)
{
  capture_writer_begin_zone (writer, 0, SITE (ZONE, "main"), 0);
  capture_writer_add_work (writer, 0, 0, 0, 1000, 2000);
  capture_writer_add_counter (writer, 0, SITE (COUNTER, "depth"), 10, 3);
  capture_writer_add_frame (writer, 0, SITE (FRAME, "frame"), 50, 0);
  capture_writer_add_log (writer, 0, SITE (LOG, "log"), 60, "too early");
  capture_writer_start_span_id (writer, 0, SITE (FREE, "early"), 80, 1);
  capture_writer_start_span_id (writer, 0, SITE (FREE, "timer"), 110, 2);
  capture_writer_pause_span_id (writer, 0, SITE (FREE, "timer"), 120, 2);
  capture_writer_add_frame (writer, 0, SITE (FRAME, "frame"), 120, 0);
  capture_writer_stop_span_id (writer, 0, SITE (FREE, "early"), 130, 1);
  capture_writer_resume_span_id (writer, 0, SITE (FREE, "timer"), 140, 2);
  capture_writer_add_data_id (writer, 0, SITE (FREE, "timer"), 145, 2, 42);
  capture_writer_stop_span_id (writer, 0, SITE (FREE, "timer"), 150, 2);
  capture_writer_begin_zone (writer, 0, SITE (ZONE, "step"), 160);
  capture_writer_add_data (writer, 0, SITE (ZONE, "step"), 165, -5);
  capture_writer_end_zone (writer, 0, SITE (ZONE, "step"), 170);
  capture_writer_add_log (writer, 0, SITE (LOG, "log"), 180, "in time");
  capture_writer_add_counter (writer, 0, SITE (COUNTER, "depth"), 200, 7);
  capture_writer_add_frame (writer, 0, SITE (FRAME, "frame"), 220, 90);
  capture_writer_add_loss (writer, 0, 230, 240, 11);
  capture_writer_add_frame (writer, 0, SITE (FRAME, "frame"), 400, 0);
  capture_writer_add_counter (writer, 0, SITE (COUNTER, "depth"), 500, 100);
  capture_writer_add_loss (writer, 0, 600, 700, 99);
  capture_writer_end_zone (writer, 0, SITE (ZONE, "main"), 1000);
  g_assert_true (capture_writer_finish (writer, 1000, nullptr));
}

static void
test_keeps_all_data_in_range (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  CaptureTrace *trace = capture_writer_get_trace (writer);
  g_autoptr (CaptureTrace) part = nullptr;
  g_autoptr (CaptureStats) stats = nullptr;
  g_autoptr (CaptureSpan) timer = nullptr;
  g_autoptr (CaptureSpan) step = nullptr;
  g_autoptr (GArray) bookmarks = nullptr;

  write_everything (writer);
  g_assert_true (capture_trace_put_bookmark (trace, &(CaptureBookmark){ 0, 250, 350, "kept" }, nullptr));
  g_assert_true (capture_trace_put_bookmark (trace, &(CaptureBookmark){ 0, 400, 400, "left" }, nullptr));
  part = save_range (trace, 100, 300);
  stats = support_query_all (part);

  assert_tree (stats->threads[0], "main×0(step×1)");
  g_assert_cmpuint (support_get_metrics (stats, "main")->flops, ==, 200);
  g_assert_cmpuint (support_get_metrics (stats, "main")->bytes, ==, 400);
  g_assert_cmpuint (support_get_count (stats, "early"), ==, 0);
  g_assert_cmpint (support_get_metrics (stats, "early")->time_ns, ==, 30);
  g_assert_cmpint (support_get_metrics (stats, "timer")->total_ns, ==, 20);
  g_assert_cmpuint (stats->n_lost, ==, 11);
  g_assert_true (support_has_warning (stats, "2 spans began before*"));

  g_assert_cmpfloat (support_get_metrics (stats, "depth")->mean_value, ==, 5);
  g_assert_cmpfloat (support_get_metrics (stats, "depth")->last_value, ==, 7);
  g_assert_cmpuint (support_get_metrics (stats, "frame")->count, ==, 1);
  g_assert_cmpint (support_get_metrics (stats, "frame")->budget_ns, ==, 90);
  g_assert_cmpuint (support_get_metrics (stats, "log")->count, ==, 1);

  timer = support_pick_span (stats, "timer", 0, 200);
  g_assert_cmpint (g_array_index (timer->data, CaptureDatum, 0).time_ns, ==, 45);
  g_assert_cmpint (g_array_index (timer->pauses, CapturePause, 0).from_ns, ==, 20);
  step = support_pick_span (stats, "step", 0, 200);
  g_assert_cmpint (g_array_index (step->data, CaptureDatum, 0).value.integer, ==, -5);
  g_assert_cmpuint (step->site->line, ==, 7);

  bookmarks = capture_trace_list_bookmarks (part);
  g_assert_cmpuint (bookmarks->len, ==, 1);
  g_assert_cmpint (g_array_index (bookmarks, CaptureBookmark, 0).from_ns, ==, 150);
  g_assert_cmpint (g_array_index (bookmarks, CaptureBookmark, 0).to_ns, ==, 200);
  g_assert_false (capture_trace_get_info (part).index_rebuilt);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/slice/keeps-all-data-in-range", test_keeps_all_data_in_range);
  g_test_add_func ("/slice/metrics-match-source-range", test_metrics_match_source_range);

  return g_test_run ();
}
