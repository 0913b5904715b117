/* Compares the searches by duration with a sorted list of the model's spans. */
#include "model.h"
#include "query/capture-bins.h"
#include "query/capture-span-search.h"
#include "trace/capture-info.h"

#define LENGTH(span) ((span)->end_ns - (span)->start_ns)
#define MAX_STEPS 25

typedef struct
{
  guint n_seeds;
  guint n_steps;
  guint steps_per_flush;
} Shape;

typedef struct
{
  const Model *model;
  GRand *random;
  CaptureStats *scope;
  const CaptureEvent *event;
  GPtrArray *sorted; /* ModelSpan, the slowest first */
} Case;

static int
compare_spans (gconstpointer a, gconstpointer b)
{
  const ModelSpan *x = *(const ModelSpan *const *) a;
  const ModelSpan *y = *(const ModelSpan *const *) b;

  if (LENGTH (x) != LENGTH (y))
    return LENGTH (x) > LENGTH (y) ? -1 : 1;

  return x->end_ns < y->end_ns ? -1 : x->end_ns > y->end_ns;
}

static void
assert_same_times (const CaptureSpan *found, const ModelSpan *expected)
{
  g_assert_cmpuint (found->site->event->id, ==, expected->event);
  g_assert_cmpint (found->start_ns, ==, expected->start_ns);
  g_assert_cmpint (found->end_ns, ==, expected->end_ns);
}

static guint
choose_index (const Case *self, guint n)
{
  return (guint) g_rand_int_range (self->random, 0, (int) n);
}

static GPtrArray *
list_spans (const Case *self, const CaptureSpan *after, CaptureDirection direction, guint n_spans)
{
  return capture_stats_list_spans (self->scope, self->event, after, direction, n_spans, nullptr, nullptr);
}

/* Steps from the span at @index of @all, which holds every span. */
static void
check_stepping (const Case *self, const GPtrArray *all, int index, CaptureDirection direction)
{
  g_autoptr (CaptureSpan) last = nullptr;
  int step = direction == CAPTURE_TOWARDS_FASTER ? 1 : -1;

  for (guint i = 0; i < MAX_STEPS; i++)
    {
      bool is_outside = index < 0 || index >= (int) all->len;
      g_autoptr (GPtrArray) next = list_spans (self,
                                               last != nullptr ? last
                                               : is_outside    ? nullptr
                                                               : all->pdata[index],
                                               direction, 1);

      index += step;
      g_assert_cmpuint (next->len, ==, index >= 0 && index < (int) all->len);
      if (next->len == 0)
        return;

      g_clear_pointer (&last, capture_span_free);
      last = g_ptr_array_steal_index (next, 0);
      g_assert_cmpuint (last->serial, ==, ((const CaptureSpan *) all->pdata[index])->serial);
    }
}

static void
check_duration_range (const Case *self, int64_t min_ns, int64_t max_ns)
{
  g_autoptr (CaptureSpan) span =
      capture_stats_find_span (self->scope, self->event, min_ns, max_ns, nullptr, nullptr);
  bool has_any = false;
  bool has_this = false;

  for (guint i = 0; i < self->sorted->len; i++)
    {
      const ModelSpan *expected = self->sorted->pdata[i];
      bool is_in_range = LENGTH (expected) >= min_ns && LENGTH (expected) <= max_ns;

      has_any |= is_in_range;
      has_this |= is_in_range && span != nullptr && span->start_ns == expected->start_ns &&
                  span->end_ns == expected->end_ns;
    }

  g_assert_cmpint (span != nullptr, ==, has_any);
  g_assert_cmpint (has_this, ==, has_any);
}

static void
check_bins (const Case *self)
{
  g_autoptr (GArray) bins =
      capture_event_stats_list_bins (capture_stats_find_event (self->scope, self->event->id), 12);
  guint n_left = self->sorted->len;

  g_assert_cmpuint (bins->len, <=, 12);
  for (guint i = 0; i < bins->len; i++)
    {
      const CaptureBucket *bin = &g_array_index (bins, CaptureBucket, i);
      uint64_t count = 0;

      for (; n_left > 0 && LENGTH ((ModelSpan *) self->sorted->pdata[n_left - 1]) <= bin->to_ns; n_left--)
        count += LENGTH ((ModelSpan *) self->sorted->pdata[n_left - 1]) >= bin->from_ns;

      g_assert_cmpuint (bin->count, ==, count);
      g_assert_true (i == 0 || bin[-1].to_ns + 1 == bin->from_ns);
      check_duration_range (self, bin->from_ns, bin->to_ns);
    }
  g_assert_cmpuint (n_left, ==, 0);
}

/* The model cannot distinguish spans with equal times, so any one of them may have these parents. */
static void
check_parents (const Case *self, const CaptureSpan *span)
{
  g_autoptr (GPtrArray) parents =
      capture_trace_list_parents (capture_stats_get_trace (self->scope), span, nullptr, nullptr);
  bool has_match = false;

  for (guint i = 0; i < self->sorted->len && !has_match; i++)
    {
      const ModelSpan *ancestor = self->sorted->pdata[i];

      has_match = ancestor->start_ns == span->start_ns && ancestor->end_ns == span->end_ns &&
                  ancestor->thread == span->thread;
      for (guint j = 0; j < parents->len && has_match; j++)
        {
          const CaptureSpan *parent = parents->pdata[j];

          ancestor = ancestor->parent >= 0 ? MODEL_SPAN (self->model, ancestor->parent) : nullptr;
          has_match = ancestor != nullptr && ancestor->event == parent->site->event->id &&
                      ancestor->start_ns == parent->start_ns && ancestor->end_ns == parent->end_ns &&
                      ancestor->is_open == ((parent->flags & CAPTURE_SPAN_OPEN) != 0);
        }
      has_match = has_match && ancestor->parent < 0;
    }

  g_assert_true (has_match);
}

static void
check_sample (const Case *self, const GPtrArray *all, GHashTable *serials)
{
  g_autoptr (GPtrArray) sample =
      capture_stats_sample_spans (self->scope, self->event, 300, 5, nullptr, nullptr);
  guint n_slowest = 0;

  g_assert_cmpuint (sample->len, <=, MIN (all->len, 305));
  g_assert_cmpuint (sample->len, >=, all->len <= 300 ? all->len : 30);
  for (guint i = 0; i < sample->len; i++)
    {
      const CaptureSpan *span = sample->pdata[i];
      const CaptureSpan *last = i > 0 ? sample->pdata[i - 1] : nullptr;

      g_assert_true (g_hash_table_contains (serials, &span->serial));
      g_assert_true (last == nullptr || (last->end_ns <= span->end_ns && last->serial != span->serial));
      n_slowest += GPOINTER_TO_UINT (g_hash_table_lookup (serials, &span->serial)) < 5;
    }
  g_assert_cmpuint (n_slowest, ==, MIN (all->len, 5));
}

static void
check_case (const Case *self)
{
  g_autoptr (GPtrArray) all = list_spans (self, nullptr, CAPTURE_TOWARDS_FASTER, G_MAXINT);
  g_autoptr (GPtrArray) slowest = list_spans (self, nullptr, CAPTURE_TOWARDS_FASTER, 7);
  g_autoptr (GHashTable) serials = g_hash_table_new (g_int64_hash, g_int64_equal);

  g_assert_cmpuint (all->len, ==, self->sorted->len);
  g_assert_cmpuint (slowest->len, ==, MIN (all->len, 7));
  for (guint i = 0; i < all->len; i++)
    {
      CaptureSpan *span = all->pdata[i];

      assert_same_times (span, self->sorted->pdata[i]);
      g_assert_true (g_hash_table_insert (serials, &span->serial, GUINT_TO_POINTER (i)));
      if (i < slowest->len)
        assert_same_times (slowest->pdata[i], self->sorted->pdata[i]);
    }

  check_stepping (self, all, -1, CAPTURE_TOWARDS_FASTER);
  check_stepping (self, all, (int) all->len, CAPTURE_TOWARDS_SLOWER);
  check_sample (self, all, serials);
  check_bins (self);
  if (all->len == 0)
    return;

  check_stepping (self, all, (int) choose_index (self, all->len), CAPTURE_TOWARDS_FASTER);
  check_stepping (self, all, (int) choose_index (self, all->len), CAPTURE_TOWARDS_SLOWER);
  for (guint i = 0; i < 5; i++)
    {
      CaptureSpan picked = *(const CaptureSpan *) all->pdata[i == 0 ? 0 : choose_index (self, all->len)];

      check_duration_range (self, LENGTH (&picked) + i % 2, LENGTH (&picked) + 1);
      check_parents (self, &picked);

      /* A span picked in the timeline has no serial. */
      picked.serial = 0;
      check_parents (self, &picked);
    }
}

static void
check_range (const Model *model, CaptureTrace *trace, GRand *random, int64_t from_ns, int64_t to_ns)
{
  g_autoptr (CaptureStats) scope = support_query_range (trace, from_ns, to_ns);

  for (guint i = (guint) g_rand_int_range (random, 0, 3); i < scope->n_events; i += 3)
    {
      g_autoptr (GPtrArray) sorted = g_ptr_array_new ();
      Case test_case = { model, random, scope, scope->events[i]->event, sorted };

      for (const ModelSpan *span = MODEL_SPAN (model, 0); span < MODEL_SPAN (model, model->spans->len);
           span++)
        if (span->event == test_case.event->id && !span->is_open && span->end_ns > from_ns &&
            span->end_ns <= to_ns)
          g_ptr_array_add (sorted, (gpointer) span);

      g_ptr_array_sort (sorted, compare_spans);
      check_case (&test_case);
    }
}

static void
test_shape (gconstpointer data)
{
  const Shape *shape = data;

  for (guint seed = 1; seed <= shape->n_seeds * (g_test_thorough () ? 20 : 1); seed++)
    {
      g_autoptr (CaptureWriter) writer = capture_writer_new (nullptr, nullptr);
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (Model) model = model_generate (writer, random, shape->n_steps, shape->steps_per_flush);
      CaptureTrace *trace = capture_writer_get_trace (writer);
      guint n_spans = model->spans->len;

      g_test_message ("seed %u", seed);

      /* While it grows, and then with its index complete. */
      for (guint round = 0; round < 2 && n_spans > 1; round++)
        {
          int64_t from_ns = MODEL_SPAN (model, g_rand_int_range (random, 0, (int) n_spans / 2))->start_ns;
          int64_t to_ns =
              MODEL_SPAN (model, g_rand_int_range (random, (int) n_spans / 2, (int) n_spans))->end_ns;

          check_range (model, trace, random, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX);
          check_range (model, trace, random, MAX (from_ns, 1), to_ns);
          g_assert_true (round > 0 || capture_writer_finish (writer, model->duration_ns, nullptr));
        }
    }
}

static CaptureWriter *
start_trace (CaptureEventKind kind)
{
  CaptureWriter *writer = support_new_writer (nullptr);

  g_assert_cmpuint (support_add_site (writer, kind, "a"), ==, 0);

  return writer;
}

static void
test_deep_recursion (void)
{
  g_autoptr (CaptureWriter) writer = start_trace (CAPTURE_EVENT_ZONE);
  g_autoptr (CaptureStats) stats = nullptr;
  g_autoptr (GPtrArray) spans = nullptr;
  g_autoptr (GPtrArray) parents = nullptr;

  /* These 40 never end, so no cluster covers their descendants. */
  for (int i = 0; i < 40; i++)
    capture_writer_begin_zone (writer, 0, 0, i);
  for (int64_t i = 1; i <= 5000; i++)
    support_add_zone (writer, 0, 0, i * 1000, i * 1000 + (i == 4321 ? 900 : 10));

  stats = support_finish_and_query (writer, 6000000);
  spans = capture_stats_list_spans (stats, stats->events[0]->event, nullptr, CAPTURE_TOWARDS_FASTER, 1,
                                    nullptr, nullptr);
  g_assert_cmpint (((CaptureSpan *) spans->pdata[0])->start_ns, ==, 4321000);

  parents = capture_trace_list_parents (capture_stats_get_trace (stats), spans->pdata[0], nullptr, nullptr);
  g_assert_cmpuint (parents->len, ==, 40);
  g_assert_cmpint (((CaptureSpan *) parents->pdata[0])->start_ns, ==, 39);
}

static void
test_pauses (void)
{
  g_autoptr (CaptureWriter) writer = start_trace (CAPTURE_EVENT_FREE);
  g_autoptr (CaptureStats) stats = nullptr;
  g_autoptr (GPtrArray) spans = nullptr;

  for (int64_t i = 0; i < 5000; i++)
    {
      capture_writer_start_span_id (writer, 0, 0, i * 1000, 1);
      if (i == 77)
        capture_writer_pause_span_id (writer, 0, 0, i * 1000 + 5, 1);
      capture_writer_stop_span_id (writer, 0, 0, i * 1000 + (i == 77 ? 900 : i == 3000 ? 50 : 10), 1);
    }

  stats = support_finish_and_query (writer, 6000000);
  spans = capture_stats_list_spans (stats, stats->events[0]->event, nullptr, CAPTURE_TOWARDS_FASTER, 1,
                                    nullptr, nullptr);
  g_assert_cmpint (((CaptureSpan *) spans->pdata[0])->start_ns, ==, 3000000);
  g_ptr_array_unref (spans);
  spans = capture_stats_list_spans (stats, stats->events[0]->event, nullptr, CAPTURE_TOWARDS_SLOWER, 1,
                                    nullptr, nullptr);
  g_assert_cmpint (capture_span_get_duration_ns (spans->pdata[0]), ==, 5);
}

/* A quarter of the spans are in the first half of the time, and every other one is long. */
static void
test_sample_is_uniform (void)
{
  g_autoptr (CaptureWriter) writer = start_trace (CAPTURE_EVENT_ZONE);
  g_autoptr (CaptureStats) stats = nullptr;
  g_autoptr (GPtrArray) sample = nullptr;
  guint n_by_tenth[10] = { 0 };
  guint n_long = 0;

  for (int64_t i = 0, time_ns = 0; i < 1200000; time_ns += i++ < 300000 ? 300 : 100)
    support_add_zone (writer, 0, 0, time_ns, time_ns + (i % 2 == 0 ? 50 : 10));

  stats = support_finish_and_query (writer, 180000000);
  sample = capture_stats_sample_spans (stats, stats->events[0]->event, 1000, 0, nullptr, nullptr);
  g_assert_cmpuint (sample->len, ==, 1000);
  for (guint i = 0; i < sample->len; i++)
    {
      n_by_tenth[((CaptureSpan *) sample->pdata[i])->start_ns / 18000000]++;
      n_long += capture_span_get_duration_ns (sample->pdata[i]) == 50;
    }

  for (guint i = 0; i < 10; i++)
    g_assert_cmpfloat_with_epsilon (n_by_tenth[i], i < 5 ? 50 : 150, 30);
  g_assert_cmpfloat_with_epsilon (n_long, 500, 60);
}

int
main (int argc, char **argv)
{
  static const Shape tiny = { 100, 80, 10 };
  static const Shape many_blocks = { 4, 30000, 12 };
  static const Shape full_blocks = { 1, 500000, 200000 };

  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add_data_func ("/span-search/tiny-traces-agree", &tiny, test_shape);
  g_test_add_data_func ("/span-search/tall-indexes-agree", &many_blocks, test_shape);
  g_test_add_data_func ("/span-search/full-blocks-agree", &full_blocks, test_shape);
  g_test_add_func ("/span-search/recursion-deeper-than-a-lane-is-searched", test_deep_recursion);
  g_test_add_func ("/span-search/duration-excludes-pauses", test_pauses);
  g_test_add_func ("/span-search/sample-is-uniform-and-does-not-alias", test_sample_is_uniform);

  return g_test_run ();
}
