/* Tests ids, pauses, work and signals: against known values on small traces, and against direct sums through
 * a multi-level index. */
#include <math.h>

#include "support.h"
#include "query/capture-span-iterator.h"

#define N_RANDOM_STEPS 30000

typedef struct
{
  CaptureWriter *writer;
  CaptureTrace *trace;
  CaptureStats *stats;
} Fixture;

static void
set_up (Fixture *self, gconstpointer unused)
{
  self->writer = support_new_writer (nullptr);
  self->trace = capture_writer_get_trace (self->writer);
  capture_writer_add_thread (self->writer, 0, 2, "other", 0);
}

static void
tear_down (Fixture *self, gconstpointer unused)
{
  g_clear_pointer (&self->stats, capture_stats_unref);
  capture_writer_free (self->writer);
}

/* Returns the named event's metrics in the range, valid until the next call. */
static const CaptureFigures *
query_metrics (Fixture *self, const char *name, int64_t from_ns, int64_t to_ns)
{
  g_clear_pointer (&self->stats, capture_stats_unref);
  self->stats = support_query_range (self->trace, from_ns, to_ns);

  return support_get_metrics (self->stats, name);
}

static const CaptureFigures *
finish_and_query (Fixture *self, const char *name, int64_t end_ns)
{
  g_assert_true (capture_writer_finish (self->writer, end_ns, nullptr));
  return query_metrics (self, name, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX);
}

static CaptureBars *
get_bars (Fixture *self, const char *name, int64_t from_ns, int64_t to_ns, guint width_px)
{
  g_autoptr (CaptureStats) whole = support_query_all (self->trace);
  g_autoptr (CaptureLanes) lanes = capture_lanes_new (whole);
  CaptureRow row = { support_get_event (whole, name)->event->id, 0 };

  return capture_lanes_query_bars (lanes, &row, 1, from_ns, to_ns, width_px, CAPTURE_DETAIL_EXACT, nullptr,
                                   nullptr);
}

static void
test_ids (Fixture *self, gconstpointer unused)
{
  guint site = support_add_site (self->writer, CAPTURE_EVENT_FREE, "request");
  g_autoptr (CaptureSpan) span = nullptr;
  const CaptureFigures *metrics;

  capture_writer_start_span_id (self->writer, 0, site, 0, 1);
  capture_writer_start_span_id (self->writer, 0, site, 10, UINT64_MAX);
  capture_writer_start_span_id (self->writer, 1, site, 20, 1);
  capture_writer_stop_span (self->writer, 0, site, 21);
  capture_writer_stop_span_id (self->writer, 0, site, 22, 1);
  capture_writer_add_data_id (self->writer, 1, site, 23, 1, -5);
  capture_writer_stop_span_id (self->writer, 1, site, 100, 1);
  capture_writer_stop_span_id (self->writer, 1, site, 101, 1);
  metrics = finish_and_query (self, "request", 110);
  span = support_pick_span (self->stats, "request", 0, 0);

  g_assert_cmpuint (metrics->count, ==, 2);
  g_assert_cmpint (metrics->min_ns, ==, 2);
  g_assert_cmpint (metrics->max_ns, ==, 100);
  g_assert_cmpuint (metrics->n_unfinished, ==, 1);
  g_assert_cmpuint (self->stats->n_unmatched_ends, ==, 2);
  g_assert_cmpint (g_array_index (span->data, CaptureDatum, 0).value.integer, ==, -5);
}

static void
test_pauses (Fixture *self, gconstpointer unused)
{
  guint site = support_add_site (self->writer, CAPTURE_EVENT_FREE, "timer");
  g_autoptr (CaptureSpan) span = nullptr;
  g_autoptr (CaptureBars) bars = nullptr;

  capture_writer_start_span_id (self->writer, 0, site, 0, 1);
  capture_writer_pause_span_id (self->writer, 0, site, 10, 1);
  capture_writer_pause_span_id (self->writer, 0, site, 15, 1);
  capture_writer_resume_span_id (self->writer, 0, site, 40, 1);
  capture_writer_pause_span_id (self->writer, 0, site, 95, 1);
  capture_writer_stop_span_id (self->writer, 0, site, 100, 1);
  capture_writer_start_span_id (self->writer, 0, site, 110, 1);
  g_assert_true (capture_writer_flush (self->writer, 115, nullptr));
  capture_writer_cancel_span_id (self->writer, 0, site, 120, 1);

  g_assert_cmpint (finish_and_query (self, "timer", 200)->max_ns, ==, 65);
  g_assert_cmpuint (self->stats->n_spans + self->stats->n_unfinished, ==, 1);
  span = support_pick_span (self->stats, "timer", 20, 20);
  g_assert_cmpint (span->paused_ns, ==, 35);
  g_assert_cmpuint (span->pauses->len, ==, 2);
  g_assert_cmpint (query_metrics (self, "timer", 5, 50)->time_ns, ==, 15);

  bars = get_bars (self, "timer", 0, 200, 20);
  g_assert_cmpint (g_array_index (bars->rows[0], CaptureBar, 0).busy_ns, ==, 65);
  g_assert_cmpuint (bars->pauses[0]->len, ==, 1);
  g_assert_cmpint (g_array_index (bars->pauses[0], CapturePause, 0).to_ns, ==, 40);
}

static void
test_work (Fixture *self, gconstpointer unused)
{
  guint outer = support_add_site (self->writer, CAPTURE_EVENT_ZONE, "outer");
  guint inner = support_add_site (self->writer, CAPTURE_EVENT_ZONE, "inner");

  capture_writer_add_work (self->writer, 0, inner, 0, 999, 999);
  capture_writer_begin_zone (self->writer, 0, outer, 0);
  capture_writer_begin_zone (self->writer, 0, inner, 100);
  capture_writer_add_work (self->writer, 0, inner, 110, 600, 40);
  capture_writer_add_work (self->writer, 0, inner, 120, 400, 0);
  capture_writer_end_zone (self->writer, 0, inner, 200);
  g_assert_true (capture_writer_flush (self->writer, 300, nullptr));

  /* A zone that is still open shows its work at the next flush. */
  capture_writer_add_work (self->writer, 0, outer, 350, 7, 8);
  g_assert_true (capture_writer_flush (self->writer, 400, nullptr));
  g_assert_cmpuint (query_metrics (self, "outer", CAPTURE_TIME_MIN, CAPTURE_TIME_MAX)->flops, ==, 7);

  capture_writer_end_zone (self->writer, 0, outer, 500);
  g_assert_cmpuint (finish_and_query (self, "outer", 500)->bytes, ==, 8);
  g_assert_cmpuint (support_get_node (self->stats->threads[0], "outer/inner")->figures.flops, ==, 1000);
  g_assert_true (support_has_warning (self->stats, "The work at app.c:1 was done outside*"));
  g_assert_cmpuint (query_metrics (self, "inner", 0, 125)->flops, ==, 250);
  g_assert_cmpuint (query_metrics (self, "inner", 125, 500)->bytes, ==, 30);
}

static void
test_counter (Fixture *self, gconstpointer unused)
{
  guint site = support_add_site (self->writer, CAPTURE_EVENT_COUNTER, "depth");
  const CaptureFigures *metrics;

  capture_writer_add_counter (self->writer, 0, site, 0, 2);
  capture_writer_add_counter (self->writer, 1, site, 10, -1.5);
  capture_writer_add_counter (self->writer, 1, site, 15, NAN);
  g_assert_true (capture_writer_flush (self->writer, 20, nullptr));
  g_assert_cmpfloat (query_metrics (self, "depth", CAPTURE_TIME_MIN, CAPTURE_TIME_MAX)->last_value, ==, -1.5);
  capture_writer_add_counter (self->writer, 0, site, 30, 9);
  metrics = finish_and_query (self, "depth", 40);

  g_assert_cmpuint (metrics->count, ==, 3);
  g_assert_cmpfloat (metrics->min_value, ==, -1.5);
  g_assert_cmpfloat (metrics->max_value, ==, 9);
  g_assert_cmpfloat (metrics->mean_value, ==, 2);
  g_assert_cmpfloat (metrics->last_value, ==, 9);
  g_assert_cmpuint (self->stats->n_events + self->stats->n_spans + self->stats->n_unfinished, ==, 0);
  g_assert_cmpuint (capture_trace_get_info (self->trace).n_spans, ==, 0);
  g_assert_true (support_has_warning (self->stats, "*“depth” at app.c:1 was not a finite number*"));
  g_assert_cmpfloat (query_metrics (self, "depth", 12, 18)->max_value, ==, -1.5);
}

static void
test_frames (Fixture *self, gconstpointer unused)
{
  static const int64_t times_ns[] = { 0, 10, 20, 30, 70 };
  guint plain = support_add_site (self->writer, CAPTURE_EVENT_FRAME, "plain");
  guint strict = support_add_site (self->writer, CAPTURE_EVENT_FRAME, "strict");
  const CaptureFigures *metrics;

  for (guint i = 0; i < G_N_ELEMENTS (times_ns); i++)
    {
      capture_writer_add_frame (self->writer, i % 2, plain, times_ns[i], 0);
      capture_writer_add_frame (self->writer, 0, strict, times_ns[i], 12);
    }
  metrics = finish_and_query (self, "plain", 100);

  g_assert_cmpuint (metrics->count, ==, 4);
  g_assert_cmpint (metrics->max_ns, ==, 40);
  g_assert_cmpint (metrics->time_ns, ==, 70);
  g_assert_cmpint (metrics->budget_ns, ==, 15);
  g_assert_cmpint (query_metrics (self, "strict", 0, 100)->budget_ns, ==, 12);
}

static void
assert_iterated_spans (Fixture *self, guint kinds, int64_t from_ns, int64_t to_ns, const char *expected)
{
  g_autoptr (GString) list = g_string_new (nullptr);
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (from_ns, to_ns), kinds };
  g_auto (CaptureSpanIterator) iterator =
      capture_span_iterator_start (self->trace, &filter, CAPTURE_ORDER_BY_END, nullptr);

  while (capture_span_iterator_next (&iterator))
    g_string_append_printf (list, "%s@%d/%u%s%s ", iterator.span->site->event->name,
                            (int) iterator.span->start_ns, iterator.depth,
                            iterator.span->text != nullptr ? ":" : "",
                            iterator.span->text != nullptr ? iterator.span->text : "");
  g_assert_cmpstr (list->str, ==, expected);
}

static void
test_iterator (Fixture *self, gconstpointer unused)
{
  guint zone = support_add_site (self->writer, CAPTURE_EVENT_ZONE, "zone");
  guint log = support_add_site (self->writer, CAPTURE_EVENT_LOG, "log");

  capture_writer_begin_zone (self->writer, 0, zone, 0);
  capture_writer_begin_zone (self->writer, 0, zone, 1);
  capture_writer_add_log (self->writer, 0, log, 2, "caf\xe9");
  capture_writer_add_mark (self->writer, 1, support_add_site (self->writer, CAPTURE_EVENT_MARK, "mark"), 2);
  capture_writer_add_log (self->writer, 1, log, 2, "");
  capture_writer_end_zone (self->writer, 0, zone, 3);
  g_assert_cmpuint (finish_and_query (self, "log", 10)->count, ==, 2);

  assert_iterated_spans (self, G_MAXUINT, 0, 10,
                         "zone@1/1 zone@0/0 log@2/0:caf\xef\xbf\xbd mark@2/0 log@2/0: ");
  assert_iterated_spans (self, CAPTURE_KIND_BIT (CAPTURE_EVENT_MARK), 0, 10, "mark@2/0 ");
  assert_iterated_spans (self, G_MAXUINT, 4, 10, "zone@0/0 ");
}

static void
test_thread_subset (Fixture *self, gconstpointer unused)
{
  guint zone = support_add_site (self->writer, CAPTURE_EVENT_ZONE, "zone");
  g_autoptr (CaptureStats) stats = nullptr;

  for (guint thread = 0; thread < 2; thread++)
    support_add_zone (self->writer, thread, zone, 0, 10 + thread);
  finish_and_query (self, "zone", 20);
  stats = capture_trace_query_threads (self->trace, (guint[]){ 1 }, 1, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX,
                                       nullptr, nullptr);

  g_assert_cmpint (support_get_metrics (stats, "zone")->total_ns, ==, 11);
  g_assert_cmpuint (stats->threads[0]->root->n_children, ==, 0);
}

/* Step N lasts from 100 N to 100 N + 100. It sets the counter to values[N], has a zone of 50 ns that does 50
 * N flops, and has a timer of 80 ns that is paused from 20 to 30. */
static void
write_steps (Fixture *self, GRand *random, double *values)
{
  guint counter = support_add_site (self->writer, CAPTURE_EVENT_COUNTER, "counter");
  guint timer = support_add_site (self->writer, CAPTURE_EVENT_FREE, "timer");
  guint zone = support_add_site (self->writer, CAPTURE_EVENT_ZONE, "zone");

  for (int64_t i = 0; i < N_RANDOM_STEPS; i++)
    {
      values[i] = i == 12345 ? 1e6 : g_rand_double_range (random, -10, 10);
      capture_writer_add_counter (self->writer, 0, counter, 100 * i, values[i]);
      capture_writer_begin_zone (self->writer, 0, zone, 100 * i);
      capture_writer_start_span_id (self->writer, 0, timer, 100 * i, 1);
      capture_writer_add_work (self->writer, 0, zone, 100 * i, (uint64_t) (50 * i), 50);
      capture_writer_pause_span_id (self->writer, 0, timer, 100 * i + 20, 1);
      if (g_rand_int_range (random, 0, 20) == 0)
        g_assert_true (capture_writer_flush (self->writer, 100 * i + 25, nullptr));
      capture_writer_resume_span_id (self->writer, 0, timer, 100 * i + 30, 1);
      capture_writer_end_zone (self->writer, 0, zone, 100 * i + 50);
      capture_writer_stop_span_id (self->writer, 0, timer, 100 * i + 80, 1);
    }
}

/* Sums the range a nanosecond at a time. */
static void
check_range (Fixture *self, const double *values, int64_t from_ns, int64_t to_ns)
{
  const CaptureFigures *counter;
  double max = values[from_ns / 100];
  double area = 0;
  int64_t timer_ns = 0;
  int64_t flops = 0;

  for (int64_t t = from_ns; t < to_ns; t++)
    {
      area += values[t / 100];
      max = MAX (max, values[t / 100]);
      timer_ns += t % 100 < 20 || (t % 100 >= 30 && t % 100 < 80);
      flops += t % 100 < 50 ? t / 100 : 0;
    }

  g_assert_cmpint (query_metrics (self, "timer", from_ns, to_ns)->time_ns, ==, timer_ns);
  g_assert_cmpint (ABS ((int64_t) query_metrics (self, "zone", from_ns, to_ns)->flops - flops), <=, 1);

  counter = query_metrics (self, "counter", from_ns, to_ns);
  g_assert_cmpuint (counter->count, ==, (uint64_t) ((to_ns - 1) / 100 - from_ns / 100 + 1));
  g_assert_cmpfloat (counter->max_value, ==, max);
  g_assert_cmpfloat (counter->last_value, ==, values[(to_ns - 1) / 100]);
  g_assert_cmpfloat_with_epsilon (counter->mean_value, area / (double) (to_ns - from_ns), 1e-6);
}

static void
test_through_index (Fixture *self, gconstpointer unused)
{
  g_autofree double *values = g_new (double, N_RANDOM_STEPS);
  g_autoptr (GRand) random = g_rand_new_with_seed (3);
  g_autoptr (CaptureBars) bars = nullptr;
  guint n_spikes = 0;

  write_steps (self, random, values);
  g_assert_cmpint (finish_and_query (self, "timer", 100 * N_RANDOM_STEPS)->max_ns, ==, 70);

  for (guint i = 0; i < 30; i++)
    {
      int from_ns = g_rand_int_range (random, 0, 100 * N_RANDOM_STEPS - 200);

      check_range (self, values, from_ns, g_rand_int_range (random, from_ns + 200, 100 * N_RANDOM_STEPS));
    }

  /* The one spike is drawn at its time, and no wider than a few pixels. */
  bars = get_bars (self, "counter", 0, 100 * N_RANDOM_STEPS, 300);
  for (guint i = 0; i < bars->rows[0]->len; i++)
    {
      const CaptureBar *bar = &g_array_index (bars->rows[0], CaptureBar, i);

      n_spikes += bar->max_value == 1e6;
      g_assert_true (bar->max_value < 1e6 ||
                     (bar->start_ns > 1234500 - 30000 && bar->end_ns < 1234600 + 30000));
    }
  g_assert_cmpuint (n_spikes, ==, 1);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  g_test_add ("/ids/pair-with-the-latest-across-threads", Fixture, nullptr, set_up, test_ids, tear_down);
  g_test_add ("/pauses/are-listed-and-not-counted", Fixture, nullptr, set_up, test_pauses, tear_down);
  g_test_add ("/work/goes-to-the-innermost-zone", Fixture, nullptr, set_up, test_work, tear_down);
  g_test_add ("/signals/a-counter-holds-its-value", Fixture, nullptr, set_up, test_counter, tear_down);
  g_test_add ("/signals/frames-have-a-budget", Fixture, nullptr, set_up, test_frames, tear_down);
  g_test_add ("/signals/match-direct-sums-through-the-index", Fixture, nullptr, set_up, test_through_index,
              tear_down);
  g_test_add ("/span-iterator/gives-each-span-of-the-kinds-and-range", Fixture, nullptr, set_up,
              test_iterator, tear_down);
  g_test_add ("/metrics/can-be-filtered-by-thread", Fixture, nullptr, set_up, test_thread_subset, tear_down);

  return g_test_run ();
}
