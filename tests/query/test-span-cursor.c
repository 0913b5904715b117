/* Compares the span cursor and the span iterator with a brute-force list of all spans. */
#include "model.h"
#include "query/capture-span-cursor.h"
#include "query/capture-span-iterator.h"

typedef struct
{
  int64_t start_ns;
  int64_t end_ns;
  int64_t event;
  int64_t thread;
} Row;

static bool
is_in_mask (const CaptureEvent *event, gpointer mask)
{
  return (GPOINTER_TO_UINT (mask) >> event->id & 1) != 0;
}

static int
compare_rows (gconstpointer a, gconstpointer b)
{
  return memcmp (a, b, sizeof (Row));
}

static Row
make_row (const CaptureSpan *span)
{
  return (Row){ span->start_ns, span->end_ns, span->site->event->id, span->thread };
}

/* Lists the matches of @filter and, if @has_ancestors, the zones that enclose them. */
static GArray *
list_expected (const Model *model, const CaptureSpanFilter *filter, guint mask, bool has_ancestors)
{
  GArray *rows = g_array_new (false, false, sizeof (Row));
  g_autofree bool *is_ancestor = g_new0 (bool, model->spans->len);

  for (guint i = model->spans->len; i-- > 0;)
    {
      const ModelSpan *span = &g_array_index (model->spans, ModelSpan, i);
      Row row = { span->start_ns, span->end_ns, span->event, span->thread };
      bool matches = (mask >> span->event & 1) &&
                     capture_interval_contains (filter->bounds.start, row.start_ns) &&
                     capture_interval_contains (filter->bounds.end, row.end_ns) &&
                     capture_interval_contains (filter->bounds.duration, row.end_ns - row.start_ns) &&
                     (filter->stream == nullptr ||
                      (span->event < MODEL_N_ZONE_EVENTS && span->thread == filter->stream->owner));

      if (!matches && !is_ancestor[i])
        continue;

      g_array_append_val (rows, row);
      if (has_ancestors && span->parent >= 0)
        is_ancestor[span->parent] = true;
    }

  return rows;
}

static void
assert_same_rows (const GArray *found, GArray *expected)
{
  g_autoptr (GArray) actual = g_array_copy ((GArray *) found);

  g_array_sort (actual, compare_rows);
  g_array_sort (expected, compare_rows);
  g_assert_cmpmem (actual->data, actual->len * sizeof (Row), expected->data, expected->len * sizeof (Row));
}

/* @expected is the index of the span that must be found, or out of range if there must be none. */
static void
assert_finds (CaptureEventSet *events,
              CaptureSpanKey key,
              CaptureSeekDirection direction,
              const GArray *keys,
              gint64 expected)
{
  g_autoptr (CaptureSpan) span = capture_event_set_find (events, &key, direction, nullptr);

  g_assert_cmpint (span != nullptr, ==, expected >= 0 && expected < keys->len);
  if (span != nullptr)
    g_assert_cmpint (capture_span_key_compare (&key, &g_array_index (keys, CaptureSpanKey, expected)), ==, 0);
}

static void
check_events (CaptureStats *whole, const Model *model, guint mask, GRand *random)
{
  g_autoptr (CaptureEventSet) events = capture_event_set_new (whole, is_in_mask, GUINT_TO_POINTER (mask));
  CaptureSpanKey first = capture_span_key_at (CAPTURE_TIME_MIN, CAPTURE_SEEK_FORWARD);
  CaptureSpanKey last = capture_span_key_at (CAPTURE_TIME_MAX, CAPTURE_SEEK_BACKWARD);
  g_autoptr (CaptureSpanCursor) forward =
      capture_span_cursor_new (events, &first, CAPTURE_TIME_MAX, CAPTURE_SEEK_FORWARD, nullptr);
  g_autoptr (CaptureSpanCursor) backward =
      capture_span_cursor_new (events, &last, CAPTURE_TIME_MIN, CAPTURE_SEEK_BACKWARD, nullptr);
  g_autoptr (GArray) rows = g_array_new (false, false, sizeof (Row));
  g_autoptr (GArray) keys = g_array_new (false, false, sizeof (CaptureSpanKey));
  g_autoptr (GArray) expected =
      list_expected (model, &(CaptureSpanFilter){ CAPTURE_SPAN_BOUNDS_ALL }, mask, false);
  CaptureSpanKey key;

  for (const CaptureSpan *span; (span = capture_span_cursor_next (forward, &key)) != nullptr; first = key)
    {
      Row row = make_row (span);

      g_assert_cmpint (key.start_ns, ==, span->start_ns);
      g_assert_cmpint (capture_span_key_compare (&first, &key), <, 0);
      g_array_append_val (rows, row);
      g_array_append_val (keys, key);
    }
  g_assert_cmpuint (expected->len, >, 0);
  assert_same_rows (rows, expected);

  for (guint i = rows->len; i-- > 0;)
    {
      Row row = make_row (capture_span_cursor_next (backward, &key));

      g_assert_cmpint (compare_rows (&row, &g_array_index (rows, Row, i)), ==, 0);
    }
  g_assert_null (capture_span_cursor_next (backward, &key));

  for (guint n = 0; n < 60; n++)
    {
      gint64 i = n == 0 ? 0 : n == 1 ? (int) keys->len - 1 : g_rand_int_range (random, 0, (int) keys->len);
      int64_t time_ns = g_array_index (rows, Row, i).start_ns + g_rand_int_range (random, -1, 2);
      gint64 n_before = 0;
      gint64 n_until = 0;

      for (guint j = 0; j < rows->len; j++)
        {
          n_before += g_array_index (rows, Row, j).start_ns < time_ns;
          n_until += g_array_index (rows, Row, j).start_ns <= time_ns;
        }

      for (int direction = CAPTURE_SEEK_BACKWARD; direction <= CAPTURE_SEEK_FORWARD; direction += 2)
        {
          assert_finds (events, capture_span_key_past (&g_array_index (keys, CaptureSpanKey, i), direction),
                        direction, keys, i + direction);
          assert_finds (events, capture_span_key_at (time_ns, direction), direction, keys,
                        direction > 0 ? n_before : n_until - 1);
        }
    }
}

/* Returns a random interval within [0, @limit], or half of the time an unbounded one. */
static CaptureInterval
choose_interval (GRand *random, int64_t limit)
{
  int64_t a = (int64_t) (g_rand_double (random) * (double) limit);
  int64_t b = (int64_t) (g_rand_double (random) * (double) limit);

  return g_rand_boolean (random) ? (CaptureInterval){ MIN (a, b), MAX (a, b) } : CAPTURE_INTERVAL_ALL;
}

static void
check_iterator (CaptureTrace *trace,
                const Model *model,
                const CaptureSpanFilter *filter,
                guint mask,
                CaptureSpanOrder order)
{
  g_auto (CaptureSpanIterator) iterator = capture_span_iterator_start (trace, filter, order, nullptr);
  g_autoptr (GArray) expected = list_expected (model, filter, mask, order == CAPTURE_ORDER_NESTED);
  g_autoptr (GArray) actual = g_array_new (false, false, sizeof (Row));
  g_autoptr (GArray) stack = g_array_new (false, false, sizeof (Row));

  while (capture_span_iterator_next (&iterator))
    {
      Row row = make_row (iterator.span);

      if (iterator.is_end && order == CAPTURE_ORDER_NESTED && row.event < MODEL_N_ZONE_EVENTS)
        {
          g_assert_cmpuint (iterator.depth + 1, ==, stack->len);
          g_assert_cmpint (compare_rows (&row, &g_array_index (stack, Row, iterator.depth)), ==, 0);
          g_array_set_size (stack, iterator.depth);
        }
      g_array_append_val (iterator.is_end ? actual : stack, row);
    }

  g_assert_cmpuint (stack->len, ==, 0);
  assert_same_rows (actual, expected);
}

static void
test_iterator_matches_model (void)
{
  for (guint seed = 1; seed <= 4; seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (CaptureWriter) writer = capture_writer_new (nullptr, nullptr);
      g_autoptr (Model) model = model_generate (writer, random, 20000, 20);
      CaptureTrace *trace = capture_writer_get_trace (writer);
      g_autoptr (CaptureStats) whole = nullptr;

      g_assert_true (seed % 2 == 1 || capture_writer_finish (writer, model->duration_ns, nullptr));
      whole = support_query_all (trace);
      for (guint i = 0; i < 12; i++)
        {
          guint mask = (guint) g_rand_int_range (random, 1, 1 << MODEL_N_EVENTS);
          g_autoptr (CaptureEventSet) events =
              capture_event_set_new (whole, is_in_mask, GUINT_TO_POINTER (mask));
          CaptureStreamId thread = { CAPTURE_STREAM_ZONES, i % model->n_threads };
          CaptureSpanFilter filter = { .events = events, .stream = i % 3 == 0 ? &thread : nullptr };

          filter.bounds.start = choose_interval (random, model->duration_ns);
          filter.bounds.end = choose_interval (random, model->duration_ns);
          filter.bounds.duration = choose_interval (random, model->duration_ns / 1000);
          check_iterator (trace, model, &filter, mask, CAPTURE_ORDER_BY_END);
          check_iterator (trace, model, &filter, mask, CAPTURE_ORDER_NESTED);
        }
    }
}

static void
test_order_matches_model (void)
{
  for (guint seed = 1; seed <= 6; seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (CaptureWriter) writer = capture_writer_new (nullptr, nullptr);
      g_autoptr (Model) model = model_generate (writer, random, 30000, seed % 3 == 0 ? 10000 : 20);
      g_autoptr (CaptureStats) whole = nullptr;

      /* With an odd seed the trace is still growing, and its summaries are incomplete. */
      if (seed % 2 == 0)
        g_assert_true (capture_writer_finish (writer, model->duration_ns, nullptr));

      whole = support_query_writer (writer);
      check_events (whole, model, (1U << MODEL_N_EVENTS) - 1, random);
      check_events (whole, model, 1U << seed, random);
      check_events (whole, model, (guint) g_rand_int_range (random, 1, 1 << MODEL_N_EVENTS), random);
    }
}

/* Reading a corrupt block adds a warning, which shows whether it was read. */
static void
test_blocks_without_the_event_are_not_read (void)
{
  const int64_t n_common = 2000000;
  g_autofree char *path = support_make_path ("rare.pvtrace");
  g_autoptr (CaptureWriter) writer = support_new_writer (path);
  guint rare = support_add_site (writer, CAPTURE_EVENT_ZONE, "rare");
  guint common = support_add_site (writer, CAPTURE_EVENT_ZONE, "common");
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (CaptureTrace) trace = nullptr;
  g_autofree char *bytes = nullptr;
  CaptureInfo info;
  gsize size;

  for (int64_t i = 0; i <= n_common; i++)
    {
      guint site = i == 0 || i == n_common ? rare : common;

      support_add_zone (writer, 0, site, 100 * i, 100 * i + g_rand_int_range (random, 1, 90));
    }
  g_assert_true (capture_writer_finish (writer, 100 * n_common + 100, nullptr));

  info = capture_trace_get_info (capture_writer_get_trace (writer));
  g_assert_true (g_file_get_contents (path, &bytes, &size, nullptr));
  memset (bytes + (info.file_bytes - info.index_bytes) / 2, 0xff, 64);
  g_assert_true (g_file_set_contents (path, bytes, (gssize) size, nullptr));
  trace = support_open_trace (path);

  for (guint event = 0; event < 2; event++)
    {
      g_autoptr (CaptureStats) whole = support_query_all (trace);
      g_autoptr (CaptureEventSet) events =
          capture_event_set_new (whole, is_in_mask, GUINT_TO_POINTER (1U << event));
      CaptureSpanKey key = capture_span_key_at (1, CAPTURE_SEEK_FORWARD);
      g_autoptr (CaptureSpanCursor) cursor =
          capture_span_cursor_new (events, &key, CAPTURE_TIME_MAX, CAPTURE_SEEK_FORWARD, nullptr);
      g_autoptr (CaptureStats) after = nullptr;

      while (capture_span_cursor_next (cursor, &key) != nullptr)
        continue;

      after = support_query_all (trace);
      g_assert_cmpint (key.start_ns, ==, 100 * (n_common - event));
      g_assert_cmpint (support_has_warning (after, "*corrupt*"), ==, event == 1);
    }
}

/* The outer zones end long after the inner ones, and so are in other summaries. */
static void
test_deep_recursion_is_found (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  guint deep = support_add_site (writer, CAPTURE_EVENT_ZONE, "deep");
  guint filler = support_add_site (writer, CAPTURE_EVENT_ZONE, "filler");
  CaptureSpanKey key = capture_span_key_at (0, CAPTURE_SEEK_FORWARD);
  g_autoptr (CaptureStats) whole = nullptr;
  g_autoptr (CaptureEventSet) events = nullptr;
  int64_t time_ns = 0;

  for (guint i = 0; i < 40; i++)
    capture_writer_begin_zone (writer, 0, deep, time_ns++);
  for (guint i = 0; i < 40 * 30000; i++)
    {
      capture_writer_begin_zone (writer, 0, filler, time_ns++);
      capture_writer_end_zone (writer, 0, filler, time_ns++);
      if (i % 30000 == 0)
        capture_writer_end_zone (writer, 0, deep, time_ns++);
    }
  whole = support_finish_and_query (writer, time_ns);
  events = capture_event_set_new (whole, is_in_mask, GUINT_TO_POINTER (1));
  for (int64_t i = 0; i <= 40; i++)
    {
      g_autoptr (CaptureSpan) span = capture_event_set_find (events, &key, CAPTURE_SEEK_FORWARD, nullptr);

      g_assert_cmpint (span != nullptr ? span->start_ns : 40, ==, i);
      key = capture_span_key_past (&key, CAPTURE_SEEK_FORWARD);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/span-cursor/order-matches-model", test_order_matches_model);
  g_test_add_func ("/span-iterator/filters-match-model-in-both-orders", test_iterator_matches_model);
  g_test_add_func ("/span-cursor/blocks-without-the-event-are-not-read",
                   test_blocks_without_the_event_are_not_read);
  g_test_add_func ("/span-cursor/deep-recursion-is-found", test_deep_recursion_is_found);

  return g_test_run ();
}
