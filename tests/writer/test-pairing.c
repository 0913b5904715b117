/* Tests pairing and metrics on small traces with known results. */
#include "support.h"

typedef struct
{
  CaptureWriter *writer;
  CaptureStats *stats;
} Fixture;

static void
set_up (Fixture *self, gconstpointer unused)
{
  self->writer = capture_writer_new (nullptr, nullptr);
  capture_writer_add_process (self->writer, 7, "app", "host");
  capture_writer_add_thread (self->writer, 0, 70, "a", 0);
  capture_writer_add_thread (self->writer, 0, 71, "b", 0);
}

static void
tear_down (Fixture *self, gconstpointer unused)
{
  g_clear_pointer (&self->stats, capture_stats_unref);
  capture_writer_free (self->writer);
}

static guint
get_site (Fixture *self, CaptureEventKind kind, const char *name, guint line)
{
  return capture_writer_add_site (self->writer, kind, "", name, "app.c", line, "f");
}

/* Runs steps such as "a+load@10": on thread a, at 10 ns, begin "load". The operators are + begin, - end, >
 * start and < stop. A site's line is 1 for a begin or a start, and 2 otherwise. */
static void
run_script (Fixture *self, const char *script)
{
  g_auto (GStrv) steps = g_strsplit (script, " ", -1);

  for (char **step = steps; *step != nullptr; step++)
    {
      void (*const calls[]) (CaptureWriter *, guint, guint,
                             int64_t) = { capture_writer_begin_zone, capture_writer_end_zone,
                                          capture_writer_start_span, capture_writer_stop_span };
      static const char signs[] = "+-><";
      guint call = (guint) (strchr (signs, (*step)[1]) - signs);
      g_auto (GStrv) parts = g_strsplit (*step + 2, "@", 2);
      guint site =
          get_site (self, call < 2 ? CAPTURE_EVENT_ZONE : CAPTURE_EVENT_FREE, parts[0], 1 + call % 2);

      calls[call](self->writer, (guint) (**step - 'a'), site, g_ascii_strtoll (parts[1], nullptr, 10));
    }
}

static const CaptureStats *
finish_and_query (Fixture *self, int64_t end_ns)
{
  self->stats = support_finish_and_query (self->writer, end_ns);

  return self->stats;
}

static void
test_small_spread_of_long_spans (Fixture *self, gconstpointer unused)
{
  run_script (self, "a+x@0 a-x@1000000000000001 b+x@0 b-x@1000000000000003");
  g_assert_cmpfloat_with_epsilon (support_get_metrics (finish_and_query (self, 0), "x")->stddev_ns, G_SQRT2,
                                  1e-9);
}

static void
test_open_zones (Fixture *self, gconstpointer unused)
{
  const CaptureThreadStats *thread;

  run_script (self, "a+main@0 a+parse@10 a+token@20 a-token@25 b+other@5");
  capture_writer_end_thread (self->writer, 1, 30);
  thread = support_get_thread (finish_and_query (self, 100), "a");

  assert_tree (thread, "main×0(parse×0(token×1))");
  g_assert_cmpuint (thread->n_open, ==, 2);
  g_assert_cmpstr (thread->open[1]->name, ==, "parse");
  g_assert_cmpuint (self->stats->n_unfinished, ==, 3);
  g_assert_cmpint (support_get_metrics (self->stats, "parse")->self_ns, ==, 85);
  g_assert_cmpint (support_get_metrics (self->stats, "other")->time_ns, ==, 25);
}

static void
test_outer_end_truncates (Fixture *self, gconstpointer unused)
{
  g_autoptr (CaptureSpan) truncated = nullptr;

  run_script (self, "a+x@0 a+y@1 a+z@2 a-y@3 a-x@4 a+y@5 a-y@6");
  assert_tree (support_get_thread (finish_and_query (self, 6), "a"), "x×1(y×1(z×1)) y×1");
  truncated = support_pick_span (self->stats, "z", 0, 6);

  g_assert_cmpint (truncated->end_ns, ==, 3);
  g_assert_cmpint (truncated->flags, ==, CAPTURE_SPAN_CUT);
  g_assert_true (support_has_warning (self->stats, "*“y” at app.c:2*“z”, begun at app.c:1*"));
}

static void
test_unmatched_end (Fixture *self, gconstpointer unused)
{
  run_script (self, "a-early@1 a+main@2 a-stray@3 a-stray@4 a-main@10");
  finish_and_query (self, 10);

  g_assert_cmpint (support_get_metrics (self->stats, "main")->total_ns, ==, 8);
  g_assert_cmpuint (self->stats->n_unmatched_ends, ==, 3);
  g_assert_cmpuint (self->stats->n_events, ==, 1);
  g_assert_true (support_has_warning (self->stats, "*“early” at app.c:2 has no recorded begin*"));
  g_assert_true (support_has_warning (self->stats, "*“stray” at app.c:2*“main”, begun at app.c:1*(2 times)"));
}

static void
test_misspelt_end_in_loop (Fixture *self, gconstpointer unused)
{
  capture_writer_mark_site_manual (self->writer, get_site (self, CAPTURE_EVENT_ZONE, "load", 1));
  run_script (self, "a+main@0 a+load@1 a-lod@2 a+load@3 a-lod@4 a+load@5 a-lod@6 a-main@7");
  assert_tree (support_get_thread (finish_and_query (self, 7), "a"), "main×1(load×3)");
}

static void
test_non_monotonic_time (Fixture *self, gconstpointer unused)
{
  run_script (self, "a+x@-5 a-x@3 a+x@50 a-x@40");
  finish_and_query (self, 0);

  g_assert_cmpint (support_get_metrics (self->stats, "x")->min_ns, ==, 0);
  g_assert_cmpint (support_get_metrics (self->stats, "x")->total_ns, ==, 3);
}

static void
test_stop_order (Fixture *self, gconstpointer unused)
{
  const CaptureFigures *job;

  /* a ends its own latest, from 20; b has none of its own, and ends the oldest, from 0. */
  run_script (self, "a>job@0 a>job@10 a>job@20 a<job@21 b<job@100");
  job = support_get_metrics (finish_and_query (self, 200), "job");

  g_assert_cmpint (job->min_ns, ==, 1);
  g_assert_cmpint (job->max_ns, ==, 100);
  g_assert_cmpuint (job->n_unfinished, ==, 1);
  g_assert_cmpint (job->time_ns, ==, 291);
}

static void
test_data (Fixture *self, gconstpointer unused)
{
  guint site = get_site (self, CAPTURE_EVENT_FREE, "copy", 3);
  g_autoptr (CaptureSpan) span = nullptr;

  run_script (self, "a>copy@10");
  capture_writer_add_data (self->writer, 0, site, 11, INT64_MIN);
  g_assert_true (capture_writer_flush (self->writer, 12, nullptr));
  capture_writer_add_data (self->writer, 1, site, 13, INT64_MAX);
  run_script (self, "b<copy@20");
  capture_writer_add_data (self->writer, 0, site, 21, 5);
  finish_and_query (self, 30);
  span = support_pick_span (self->stats, "copy", 15, 15);

  g_assert_cmpuint (span->data->len, ==, 2);
  g_assert_cmpint (g_array_index (span->data, CaptureDatum, 0).value.integer, ==, INT64_MIN);
  g_assert_cmpint (g_array_index (span->data, CaptureDatum, 1).value.integer, ==, INT64_MAX);
  g_assert_cmpint (g_array_index (span->data, CaptureDatum, 1).time_ns, ==, 13);
  g_assert_true (support_has_warning (self->stats, "*data for “copy” at app.c:3*"));
}

static void
test_lost_zone_records (Fixture *self, gconstpointer unused)
{
  run_script (self, "a+x@0 a+y@1");
  capture_writer_add_lost_end (self->writer, 0, 10);
  capture_writer_add_lost_begin (self->writer, 0, 20);
  run_script (self, "a+z@21 a-z@22 a-x@30 a-x@40");

  /* The first end of x is that of the dropped begin, and must not close the outer x. */
  assert_tree (support_get_thread (finish_and_query (self, 40), "a"), "x×1((lost zone)×0(z×1) y×0)");
  g_assert_cmpint (support_get_metrics (self->stats, "x")->total_ns, ==, 40);
  g_assert_cmpuint (self->stats->n_lost, ==, 1);
  g_assert_cmpuint (self->stats->n_unmatched_ends, ==, 1);
}

static void
test_lost_starts (Fixture *self, gconstpointer unused)
{
  capture_writer_add_lost_starts (self->writer, 0, get_site (self, CAPTURE_EVENT_FREE, "job", 1), 0, 2);
  run_script (self, "a>job@10 b<job@11 b<job@12 b<job@17");
  finish_and_query (self, 20);

  g_assert_cmpuint (support_get_metrics (self->stats, "job")->count, ==, 1);
  g_assert_cmpint (support_get_metrics (self->stats, "job")->total_ns, ==, 7);
  g_assert_cmpuint (self->stats->n_unmatched_ends, ==, 2);
}

static void
test_late_start (Fixture *self, gconstpointer unused)
{
  run_script (self, "b<job@11 a>job@10 a>job@20 b<job@23");
  g_assert_cmpint (support_get_metrics (finish_and_query (self, 30), "job")->total_ns, ==, 3);
  g_assert_cmpuint (self->stats->n_unfinished, ==, 0);
}

static void
test_depth_limit (Fixture *self, gconstpointer unused)
{
  guint site = get_site (self, CAPTURE_EVENT_ZONE, "deep", 1);

  for (int64_t i = 0; i < 70000; i++)
    capture_writer_begin_zone (self->writer, 0, site, i);
  for (int64_t i = 0; i < 70000; i++)
    capture_writer_end_zone (self->writer, 0, site, 100000 + i);
  finish_and_query (self, 0);

  g_assert_cmpuint (self->stats->n_spans, ==, 65536);
  g_assert_cmpuint (self->stats->n_lost, ==, 70000 - 65536);
  g_assert_cmpint (support_get_metrics (self->stats, "deep")->time_ns, ==, 169999);
  g_assert_true (support_has_warning (self->stats, "*nested too deeply*"));
}

static void
test_open_limit (Fixture *self, gconstpointer unused)
{
  guint site = get_site (self, CAPTURE_EVENT_FREE, "leak", 1);

  for (int64_t i = 0; i < (1 << 20) + 5; i++)
    capture_writer_start_span (self->writer, 0, site, i);
  finish_and_query (self, 0);

  g_assert_cmpuint (self->stats->n_unfinished, ==, 1 << 20);
  g_assert_cmpuint (self->stats->n_lost, ==, 5);
  g_assert_true (support_has_warning (self->stats, "*Is a stop missing?*"));
}

static void
test_rows (Fixture *self, gconstpointer unused)
{
  g_autoptr (CaptureLanes) lanes = nullptr;

  run_script (self, "a+both@0 b+both@1 a-both@5 b-both@6 a+turns@7 a-turns@8");
  capture_writer_end_thread (self->writer, 0, 9);
  run_script (
      self, "b+turns@10 b-turns@11 b>job@12 b>job@13 b>job@14 b<job@15 b<job@16 b<job@17 b>job@18 b<job@19");
  finish_and_query (self, 20);
  lanes = capture_lanes_new (self->stats);

  g_assert_cmpuint (capture_lanes_get_n_rows (lanes, support_get_event (self->stats, "both")->event->id), ==,
                    2);
  g_assert_cmpuint (capture_lanes_get_n_rows (lanes, support_get_event (self->stats, "turns")->event->id), ==,
                    1);
  g_assert_cmpuint (capture_lanes_get_n_rows (lanes, support_get_event (self->stats, "job")->event->id), ==,
                    3);
}

static void
test_sparse_beside_dense (Fixture *self, gconstpointer unused)
{
  guint sites[] = { get_site (self, CAPTURE_EVENT_ZONE, "busy", 1),
                    get_site (self, CAPTURE_EVENT_ZONE, "quiet", 1) };
  g_autoptr (CaptureLanes) lanes = nullptr;
  g_autoptr (CaptureBars) bars = nullptr;

  /* 3,000 bursts, each of 300 spans on one thread and of one on the other. */
  for (int64_t i = 0; i < 900000; i++)
    for (guint thread = 0; thread < (i % 300 == 0 ? 2 : 1); thread++)
      support_add_zone (self->writer, thread, sites[thread], i / 300 * 10000 + i % 300,
                        i / 300 * 10000 + i % 300);
  finish_and_query (self, 0);
  lanes = capture_lanes_new (self->stats);
  bars = capture_lanes_query_bars (lanes, (CaptureRow[]){ { 0, 0 }, { 1, 0 } }, 2, 0, 30000000, 10000,
                                   CAPTURE_DETAIL_QUICK, nullptr, nullptr);

  g_assert_false (bars->exact);
  g_assert_cmpuint (bars->rows[1]->len, ==, 3000);
}

static void
test_cancelled (Fixture *self, gconstpointer unused)
{
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = nullptr;

  run_script (self, "a+x@0 a-x@1");
  finish_and_query (self, 1);
  g_cancellable_cancel (cancellable);

  g_assert_null (
      capture_trace_query_stats (capture_writer_get_trace (self->writer), 0, 1, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

int
main (int argc, char **argv)
{
  static const struct
  {
    const char *path;
    void (*run) (Fixture *, gconstpointer);
  } tests[] = {
    { "/metrics/keep-a-small-spread-of-long-spans", test_small_spread_of_long_spans },
    { "/metrics/include-open-zones", test_open_zones },
    { "/metrics/can-be-cancelled", test_cancelled },
    { "/writer/outer-end-truncates-inner-zones", test_outer_end_truncates },
    { "/writer/unmatched-end-closes-nothing", test_unmatched_end },
    { "/writer/misspelt-end-in-a-loop-does-not-nest", test_misspelt_end_in_loop },
    { "/writer/time-is-monotonic", test_non_monotonic_time },
    { "/writer/stop-ends-own-latest-or-else-oldest", test_stop_order },
    { "/writer/every-datum-is-kept", test_data },
    { "/writer/lost-zone-records-mispair-nothing", test_lost_zone_records },
    { "/writer/lost-starts-mispair-nothing", test_lost_starts },
    { "/writer/late-start-mispairs-nothing", test_late_start },
    { "/writer/too-deep-counts-as-lost", test_depth_limit },
    { "/writer/too-many-open-counts-as-lost", test_open_limit },
    { "/lanes/overlapping-spans-stack", test_rows },
    { "/lanes/sparse-lane-is-exact-beside-a-dense-one", test_sparse_beside_dense },
  };

  g_test_init (&argc, &argv, nullptr);
  for (guint i = 0; i < G_N_ELEMENTS (tests); i++)
    g_test_add (tests[i].path, Fixture, nullptr, set_up, tests[i].run, tear_down);

  return g_test_run ();
}
