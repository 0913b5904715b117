/* Tests that the index alone resolves one slow span and one gap among millions of spans. */
#include "support.h"
#include "query/capture-overview.h"

#define N_SPANS 5000000
#define WIDTH_PX 1000
#define SLOW_NS 30000

/* Ten days after the start of the trace. */
#define ORIGIN_NS INT64_C (864000000000000)

typedef struct
{
  CaptureWriter *writer;
  CaptureStats *whole;
  int64_t slow_start_ns;
  int64_t gap_from_ns;
  int64_t gap_to_ns;
  int64_t end_ns;
} Fixture;

/* Spans of 100 to 199 ns, except for one slow one, and with one long gap. Each is far narrower than a pixel.
 */
static void
set_up (Fixture *self, gconstpointer origin_ns)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (5);
  CaptureWriter *writer = self->writer = support_new_writer (nullptr);
  guint site = support_add_site (writer, CAPTURE_EVENT_ZONE, "step");
  int64_t now_ns = *(const int64_t *) origin_ns;

  for (guint i = 0; i < N_SPANS; i++)
    {
      if (i == 1234567)
        self->slow_start_ns = now_ns;
      capture_writer_begin_zone (writer, 0, site, now_ns);
      now_ns += i == 1234567 ? SLOW_NS : g_rand_int_range (random, 100, 200);
      capture_writer_end_zone (writer, 0, site, now_ns);

      if (i == 4000000)
        {
          self->gap_from_ns = now_ns;
          self->gap_to_ns = now_ns + 100000000;
        }
      now_ns = i == 4000000 ? self->gap_to_ns : now_ns + 10;
    }

  self->end_ns = now_ns;
  self->whole = support_finish_and_query (writer, now_ns);
}

static void
tear_down (Fixture *self, gconstpointer unused)
{
  capture_stats_unref (self->whole);
  capture_writer_free (self->writer);
}

static void
check_slow_span (const Fixture *self, CaptureLanes *lanes, int64_t from_ns, CaptureDetail detail)
{
  g_autoptr (CaptureBars) bars = capture_lanes_query_bars (lanes, &(CaptureRow){ 0, 0 }, 1, from_ns,
                                                           self->end_ns, WIDTH_PX, detail, nullptr, nullptr);
  int64_t pixel_ns = (self->end_ns - from_ns) / WIDTH_PX;
  g_autoptr (CaptureSpan) picked =
      capture_lanes_pick (lanes, (CaptureRow){ 0, 0 }, self->slow_start_ns - 2 * pixel_ns,
                          self->slow_start_ns + 2 * pixel_ns, nullptr, nullptr);
  uint64_t n_spans = 0;
  guint n_slow = 0;

  g_assert_cmpint (pixel_ns, >, 10 * SLOW_NS);
  for (guint i = 0; i < bars->rows[0]->len; i++)
    {
      const CaptureBar *bar = &g_array_index (bars->rows[0], CaptureBar, i);

      n_spans += bar->n_spans;
      n_slow += bar->longest_ns == SLOW_NS && bar->longest_start_ns == self->slow_start_ns;
      g_assert_true (bar->end_ns <= self->gap_from_ns || bar->start_ns >= self->gap_to_ns);
    }

  g_assert_cmpuint (n_spans, ==, N_SPANS);
  g_assert_true (bars->exact);
  g_assert_cmpuint (n_slow, ==, 1);
  g_assert_cmpint (picked->start_ns, ==, self->slow_start_ns);
  g_assert_cmpint (picked->end_ns, ==, self->slow_start_ns + SLOW_NS);
}

static void
test_slow_span (Fixture *self, gconstpointer origin_ns)
{
  g_autoptr (CaptureLanes) by_event = capture_lanes_new (self->whole);
  g_autoptr (CaptureLanes) by_thread = capture_lanes_new_by_thread (self->whole);

  for (CaptureDetail detail = CAPTURE_DETAIL_QUICK; detail <= CAPTURE_DETAIL_EXACT; detail++)
    {
      check_slow_span (self, by_event, *(const int64_t *) origin_ns, detail);
      check_slow_span (self, by_thread, *(const int64_t *) origin_ns, detail);
    }
}

static void
test_overview (Fixture *self, gconstpointer unused)
{
  g_autoptr (GArray) columns = capture_stats_query_overview (self->whole, WIDTH_PX, nullptr, nullptr);
  double column_ns = (double) self->end_ns / WIDTH_PX;
  guint slow = (guint) ((double) (self->slow_start_ns + SLOW_NS) / column_ns);
  double n_spans = 0;

  g_assert_cmpuint (columns->len, ==, WIDTH_PX);
  for (guint i = 0; i < WIDTH_PX; i++)
    {
      const CaptureColumn *column = &g_array_index (columns, CaptureColumn, i);

      n_spans += column->n_spans;
      if (i * column_ns > (double) self->gap_from_ns && (i + 1) * column_ns < (double) self->gap_to_ns)
        g_assert_cmpfloat (column->n_spans, ==, 0);
      if (i != slow)
        g_assert_cmpfloat (column->slowness, <, 1.1);
    }

  /* A span and its gap take 159.5 ns on average, and the 99th percentile is 198 ns. */
  g_assert_cmpfloat_with_epsilon (n_spans, N_SPANS, 1);
  g_assert_cmpfloat_with_epsilon (g_array_index (columns, CaptureColumn, 10).n_spans, column_ns / 159.5, 100);
  g_assert_cmpfloat_with_epsilon (g_array_index (columns, CaptureColumn, slow).slowness, SLOW_NS / 198.0, 2);
  g_assert_cmpint (g_array_index (columns, CaptureColumn, slow).start_ns, ==, self->slow_start_ns);
  g_assert_cmpint (g_array_index (columns, CaptureColumn, slow).end_ns, ==, self->slow_start_ns + SLOW_NS);
}

int
main (int argc, char **argv)
{
  static const int64_t zero_ns = 0;
  static const int64_t late_ns = ORIGIN_NS;

  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add ("/zoomed-out/slow-span-is-located-and-picked", Fixture, &late_ns, set_up, test_slow_span,
              tear_down);
  g_test_add ("/zoomed-out/overview-has-load-and-slow-span", Fixture, &zero_ns, set_up, test_overview,
              tear_down);

  return g_test_run ();
}
