/* Passes random workloads through the writer, the file and the queries, and compares the results with a
 * brute-force list of spans. */
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "model.h"

#define WIDTH_PX 256

typedef struct
{
  guint n_seeds;
  guint n_steps;
  guint steps_per_flush;
  guint n_ranges;
  bool has_summaries;
  bool is_tight;
} Shape;

typedef struct
{
  int64_t from_ns;
  int64_t to_ns;
} Range;

/* The model's metrics for one event or one tree node. */
typedef struct
{
  GArray *durations;
  int64_t time_ns;
  int64_t self_ns;
  uint64_t n_unfinished;
} Expected;

static Expected *
new_expected (void)
{
  Expected *self = g_new0 (Expected, 1);

  self->durations = g_array_new (false, false, sizeof (int64_t));
  return self;
}

static void
free_expected (gpointer data)
{
  g_array_unref (((Expected *) data)->durations);
  g_free (data);
}

/* The key of an event is one more than its id. A node's has its thread, then a decimal digit for each level.
 */
static Expected *
get_expected (GHashTable *all, uint64_t key)
{
  if (!g_hash_table_contains (all, &key))
    g_hash_table_insert (all, g_memdup2 (&key, sizeof key), new_expected ());

  return g_hash_table_lookup (all, &key);
}

static uint64_t
get_root_key (guint thread)
{
  return 10 + thread;
}

static uint64_t
get_node_key (const Model *model, guint thread, int index)
{
  if (index < 0)
    return get_root_key (thread);

  return get_node_key (model, thread, MODEL_SPAN (model, index)->parent) * 10 +
         MODEL_SPAN (model, index)->event;
}

static int64_t
get_clipped_length (Range range, int64_t start_ns, int64_t end_ns)
{
  return MAX (MIN (end_ns, range.to_ns) - MAX (start_ns, range.from_ns), 0);
}

static void
add_to_expected (Expected *expected, const ModelSpan *span, Range range, bool counts_time)
{
  int64_t duration_ns = span->end_ns - span->start_ns;

  if (!span->is_open && span->end_ns > range.from_ns && span->end_ns <= range.to_ns)
    g_array_append_val (expected->durations, duration_ns);
  expected->n_unfinished += span->is_open && span->start_ns <= range.to_ns && span->end_ns > range.from_ns;
  expected->time_ns += counts_time ? get_clipped_length (range, span->start_ns, span->end_ns) : 0;
  expected->self_ns += get_clipped_length (range, span->start_ns, span->end_ns);
}

static GHashTable *
compute_expected_metrics (const Model *model, Range range)
{
  GHashTable *all = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, free_expected);

  for (guint thread = 0; thread < model->n_threads; thread++)
    {
      Expected *root = get_expected (all, get_root_key (thread));

      root->time_ns = root->self_ns =
          get_clipped_length (range, model->thread_start_ns[thread], model->thread_end_ns[thread]);
    }

  for (guint i = 0; i < model->spans->len; i++)
    {
      const ModelSpan *span = MODEL_SPAN (model, i);
      int64_t time_ns = get_clipped_length (range, span->start_ns, span->end_ns);

      if (span->start_ns > range.to_ns || span->end_ns <= range.from_ns)
        continue;

      add_to_expected (get_expected (all, span->event + 1), span, range, !span->is_nested);
      if (span->event >= MODEL_N_ZONE_EVENTS)
        continue;

      add_to_expected (get_expected (all, get_node_key (model, span->thread, (int) i)), span, range, true);
      get_expected (all, get_node_key (model, span->thread, span->parent))->self_ns -= time_ns;
      if (span->parent >= 0)
        get_expected (all, MODEL_SPAN (model, span->parent)->event + 1)->self_ns -= time_ns;
    }

  return all;
}

static int
compare_durations (gconstpointer a, gconstpointer b)
{
  return *(const int64_t *) a < *(const int64_t *) b ? -1 : *(const int64_t *) a > *(const int64_t *) b;
}

static void
check_percentile (const GArray *sorted, guint percent, int64_t found_ns)
{
  uint64_t rank = ((uint64_t) sorted->len * percent + 99) / 100;
  double true_ns = (double) g_array_index (sorted, int64_t, rank - 1);

  g_assert_cmpfloat (fabs ((double) found_ns - true_ns), <=, true_ns / 100);
}

/* Removes the entry from @all, so that any entry left at the end was not reported. */
static void
check_metrics (GHashTable *all, uint64_t key, const CaptureFigures *figures)
{
  const Expected *expected = get_expected (all, key);
  GArray *durations = expected->durations;
  long double squares = 0;
  int64_t total_ns = 0;

  g_array_sort (durations, compare_durations);
  for (guint i = 0; i < durations->len; i++)
    total_ns += g_array_index (durations, int64_t, i);
  for (guint i = 0; i < durations->len; i++)
    squares += powl (
        (long double) g_array_index (durations, int64_t, i) - (long double) total_ns / durations->len, 2);

  g_assert_cmpuint (figures->count, ==, durations->len);
  g_assert_cmpint (figures->total_ns, ==, total_ns);
  g_assert_cmpint (figures->time_ns, ==, expected->time_ns);
  g_assert_cmpint (figures->self_ns, ==, expected->self_ns);
  g_assert_cmpuint (figures->n_unfinished, ==, expected->n_unfinished);

  if (durations->len > 0)
    {
      g_assert_cmpint (figures->min_ns, ==, g_array_index (durations, int64_t, 0));
      g_assert_cmpint (figures->max_ns, ==, g_array_index (durations, int64_t, durations->len - 1));
      g_assert_cmpfloat (figures->mean_ns, ==, (double) total_ns / durations->len);
      check_percentile (durations, 50, figures->p50_ns);
      check_percentile (durations, 90, figures->p90_ns);
      check_percentile (durations, 99, figures->p99_ns);
    }

  if (durations->len > 1)
    g_assert_cmpfloat_with_epsilon (figures->stddev_ns, (double) sqrtl (squares / (durations->len - 1)),
                                    1e-6 * (1 + figures->stddev_ns));

  g_hash_table_remove (all, &key);
}

static void
check_tree (GHashTable *all, uint64_t key, const CaptureNode *node)
{
  check_metrics (all, key, &node->figures);
  for (guint i = 0; i < node->n_children; i++)
    {
      g_assert_true (node->children[i]->parent == node);
      g_assert_true (i == 0 || node->children[i - 1]->figures.time_ns >= node->children[i]->figures.time_ns);
      check_tree (all, key * 10 + node->children[i]->event->id, node->children[i]);
    }
}

static void
check_stats (const Model *model, CaptureTrace *trace, Range range)
{
  g_autoptr (CaptureStats) stats = support_query_range (trace, range.from_ns, range.to_ns);
  g_autoptr (GHashTable) all = compute_expected_metrics (model, range);
  const CaptureFigures empty = { 0 };
  g_autoptr (GList) unreported_keys = nullptr;

  g_assert_cmpint (stats->duration_ns, ==, model->duration_ns);
  g_assert_cmpuint (stats->n_unmatched_ends, ==, model->n_unmatched_ends);
  g_assert_cmpuint (stats->n_threads, ==, model->n_threads);
  g_assert_false (support_has_warning (stats, "*corrupt*"));

  for (guint i = 0; i < stats->n_events; i++)
    check_metrics (all, stats->events[i]->event->id + 1, &stats->events[i]->figures);
  for (guint i = 0; i < stats->n_threads; i++)
    check_tree (all, get_root_key (i), stats->threads[i]->root);

  unreported_keys = g_hash_table_get_keys (all);
  for (const GList *link = unreported_keys; link != nullptr; link = link->next)
    check_metrics (all, *(const uint64_t *) link->data, &empty);
}

static bool
overlaps_range (const ModelSpan *span, Range range)
{
  return span->start_ns <= range.to_ns && span->end_ns >= range.from_ns;
}

/* The range is a whole number of nanoseconds a column, so that the test has no rounding of its own. */
static void
mark_columns (bool columns[WIDTH_PX + 1], Range range, int64_t start_ns, int64_t end_ns)
{
  int64_t pixel_ns = (range.to_ns - range.from_ns) / WIDTH_PX;

  for (int64_t x = (MAX (start_ns, range.from_ns) - range.from_ns) / pixel_ns;
       x <= (MIN (end_ns, range.to_ns) - range.from_ns) / pixel_ns; x++)
    columns[x] = true;
}

static void
check_bars (const Model *model, CaptureLanes *lanes, guint event, Range range, CaptureDetail detail)
{
  CaptureRow rows[CAPTURE_LANE_MAX_ROWS];
  guint n_rows = capture_lanes_get_n_rows (lanes, event);
  g_autoptr (CaptureBars) bars = nullptr;
  bool expected[WIDTH_PX + 1] = { 0 };
  bool found[WIDTH_PX + 1] = { 0 };
  int64_t expected_longest_ns = -1;
  int64_t found_longest_ns = -1;

  for (guint i = 0; i < n_rows; i++)
    rows[i] = (CaptureRow){ event, i };
  bars = capture_lanes_query_bars (lanes, rows, n_rows, range.from_ns, range.to_ns, WIDTH_PX, detail, nullptr,
                                   nullptr);
  g_assert_true (bars->exact || detail == CAPTURE_DETAIL_QUICK);

  for (guint i = 0; i < model->spans->len; i++)
    if (MODEL_SPAN (model, i)->event == event && overlaps_range (MODEL_SPAN (model, i), range))
      {
        mark_columns (expected, range, MODEL_SPAN (model, i)->start_ns, MODEL_SPAN (model, i)->end_ns);
        expected_longest_ns =
            MAX (expected_longest_ns, MODEL_SPAN (model, i)->end_ns - MODEL_SPAN (model, i)->start_ns);
      }

  for (guint i = 0; i < n_rows; i++)
    {
      g_assert_cmpuint (bars->rows[i]->len, <=, 2 * (WIDTH_PX + 2));
      for (guint j = 0; j < bars->rows[i]->len; j++)
        {
          const CaptureBar *bar = &g_array_index (bars->rows[i], CaptureBar, j);

          g_assert_true (j == 0 || bar[-1].start_ns <= bar->start_ns);

          /* Until a lane runs out of rows, spans that overlap are in different ones. */
          if (j > 0 && n_rows < CAPTURE_LANE_MAX_ROWS && bar[-1].n_spans == 1 && bar->n_spans == 1 &&
              bar->longest_ns > 0)
            g_assert_cmpint (bar[-1].end_ns, <=, bar->start_ns);

          mark_columns (found, range, bar->start_ns, bar->end_ns);
          found_longest_ns = MAX (found_longest_ns, bar->longest_ns);
        }
    }

  /* The last column holds only the end of the range, and has no guarantees. */
  for (guint x = 0; x < WIDTH_PX; x++)
    g_assert_true (found[x] == expected[x] || (found[x] && !bars->exact));
  g_assert_cmpint (found_longest_ns, >=, expected_longest_ns);
}

static guint
get_depth (const Model *model, const ModelSpan *span)
{
  return span->parent < 0 ? 0 : 1 + get_depth (model, MODEL_SPAN (model, span->parent));
}

/* A bar's longest span must be a real one of its row. The spans are by start. */
static void
check_longest (const GPtrArray *spans, const CaptureBar *bar)
{
  guint low = 0;

  for (guint high = spans->len; low < high;)
    if (((const ModelSpan *) spans->pdata[(low + high) / 2])->start_ns < bar->longest_start_ns)
      low = (low + high) / 2 + 1;
    else
      high = (low + high) / 2;

  for (; low < spans->len; low++)
    {
      const ModelSpan *span = spans->pdata[low];

      g_assert_cmpint (span->start_ns, ==, bar->longest_start_ns);
      if (span->end_ns - span->start_ns == bar->longest_ns && span->event == bar->event)
        return;
    }

  g_assert_not_reached ();
}

static void
check_depth (const GPtrArray *spans, CaptureLanes *lanes, CaptureRow row, Range range, CaptureDetail detail)
{
  g_autoptr (CaptureBars) bars = capture_lanes_query_bars (lanes, &row, 1, range.from_ns, range.to_ns,
                                                           WIDTH_PX, detail, nullptr, nullptr);
  g_autoptr (CaptureSpan) picked =
      capture_lanes_pick (lanes, row, range.from_ns, range.to_ns, nullptr, nullptr);
  bool expected[WIDTH_PX + 1] = { 0 };
  bool found[WIDTH_PX + 1] = { 0 };
  int64_t longest_ns = -1;

  for (guint i = 0; i < spans->len; i++)
    {
      const ModelSpan *span = spans->pdata[i];

      if (!overlaps_range (span, range))
        continue;
      mark_columns (expected, range, span->start_ns, span->end_ns);
      longest_ns = MAX (longest_ns, span->end_ns - span->start_ns);
    }

  for (guint i = 0; i < bars->rows[0]->len; i++)
    {
      const CaptureBar *bar = &g_array_index (bars->rows[0], CaptureBar, i);

      mark_columns (found, range, bar->start_ns, bar->end_ns);
      check_longest (spans, bar);
    }

  g_assert_true (bars->exact || detail == CAPTURE_DETAIL_QUICK);
  for (guint x = 0; x < WIDTH_PX; x++)
    g_assert_true (found[x] == expected[x] || (found[x] && !bars->exact));
  g_assert_cmpint (picked != nullptr ? picked->end_ns - picked->start_ns : -1, ==, longest_ns);
}

static void
check_thread (const Model *model, CaptureLanes *lanes, guint thread, Range range)
{
  g_autoptr (GPtrArray) by_depth = g_ptr_array_new_with_free_func ((GDestroyNotify) g_ptr_array_unref);

  for (guint i = 0; i < model->spans->len; i++)
    if (MODEL_SPAN (model, i)->thread == thread && MODEL_SPAN (model, i)->event < MODEL_N_ZONE_EVENTS)
      {
        guint depth = get_depth (model, MODEL_SPAN (model, i));

        if (depth == by_depth->len)
          g_ptr_array_add (by_depth, g_ptr_array_new ());
        g_ptr_array_add (by_depth->pdata[depth], MODEL_SPAN (model, i));
      }

  g_assert_cmpuint (capture_lanes_get_n_rows (lanes, thread), ==, by_depth->len);
  for (guint depth = 0; depth < by_depth->len; depth++)
    {
      check_depth (by_depth->pdata[depth], lanes, (CaptureRow){ thread, depth }, range, CAPTURE_DETAIL_EXACT);
      check_depth (by_depth->pdata[depth], lanes, (CaptureRow){ thread, depth }, range, CAPTURE_DETAIL_QUICK);
    }
}

static void
check_pick (const Model *model,
            CaptureStats *whole,
            const CaptureEvent *event,
            Range range,
            bool has_all_data)
{
  g_autoptr (CaptureSpan) picked = support_pick_span (whole, event->name, range.from_ns, range.to_ns);
  int64_t longest_ns = -1;
  bool is_in_model = false;

  for (guint i = 0; i < model->spans->len; i++)
    {
      const ModelSpan *span = MODEL_SPAN (model, i);

      if (span->event != event->id || !overlaps_range (span, range))
        continue;

      longest_ns = MAX (longest_ns, span->end_ns - span->start_ns);
      if (picked == nullptr || picked->start_ns != span->start_ns || picked->end_ns != span->end_ns ||
          picked->thread != span->thread || ((picked->flags & CAPTURE_SPAN_OPEN) != 0) != span->is_open)
        continue;

      is_in_model |=
          (span->is_open && !has_all_data) ||
          (picked->data->len == span->n_data &&
           (span->n_data == 0 ||
            g_array_index (picked->data, CaptureDatum, span->n_data - 1).value.integer == span->last_datum));
    }

  g_assert_cmpint (picked != nullptr ? picked->end_ns - picked->start_ns : -1, ==, longest_ns);
  g_assert_true (picked == nullptr || is_in_model);
}

static void
check_idle (const Model *model, CaptureLanes *lanes, guint event, int64_t at_ns)
{
  Range expected = { CAPTURE_TIME_MIN, CAPTURE_TIME_MAX };
  Range found = expected;

  for (guint i = 0; i < model->spans->len; i++)
    {
      const ModelSpan *span = MODEL_SPAN (model, i);

      if (span->event == event && span->end_ns <= at_ns)
        expected.from_ns = MAX (expected.from_ns, span->end_ns);
      else if (span->event == event && span->start_ns > at_ns)
        expected.to_ns = MIN (expected.to_ns, span->start_ns);
    }

  for (guint row = 0; row < capture_lanes_get_n_rows (lanes, event); row++)
    {
      Range idle;

      g_assert_true (capture_lanes_find_idle (lanes, (CaptureRow){ event, row }, at_ns, &idle.from_ns,
                                              &idle.to_ns, nullptr, nullptr));
      found = (Range){ MAX (found.from_ns, idle.from_ns), MIN (found.to_ns, idle.to_ns) };
    }

  g_assert_cmpint (found.from_ns, ==, expected.from_ns);
  g_assert_cmpint (found.to_ns, ==, expected.to_ns);
}

/* Returns a range of any length from 1 ns to the whole run, often with a boundary at a span's start or end.
 */
static Range
choose_range (const Model *model, GRand *random)
{
  const ModelSpan *span = MODEL_SPAN (model, g_rand_int_range (random, 0, (int) model->spans->len));
  double whole_ns = (double) (model->duration_ns - model->thread_start_ns[0]);
  int64_t length_ns = 1 + (int64_t) (g_rand_boolean (random) ? pow (whole_ns, g_rand_double (random))
                                                             : whole_ns * g_rand_double (random));
  int64_t edge_ns =
      (g_rand_boolean (random) ? span->start_ns : span->end_ns) + g_rand_int_range (random, -1, 2);
  Range range = g_rand_boolean (random) ? (Range){ edge_ns, edge_ns + length_ns }
                                        : (Range){ edge_ns - length_ns, edge_ns };

  range.from_ns = CLAMP (range.from_ns, -1, model->duration_ns - 1);
  range.to_ns = CLAMP (range.to_ns, range.from_ns + 1, model->duration_ns);

  return range;
}

static void
check_trace (const Model *model, CaptureTrace *trace, GRand *random, guint n_ranges, bool is_finished)
{
  g_autoptr (CaptureStats) whole = support_query_all (trace);
  g_autoptr (CaptureLanes) lanes = capture_lanes_new (whole);
  g_autoptr (CaptureLanes) by_thread = capture_lanes_new_by_thread (whole);

  g_assert_cmpuint (capture_trace_get_info (trace).n_spans, ==, whole->n_spans);
  check_stats (model, trace, (Range){ -1, model->duration_ns });

  for (guint i = 0; i < n_ranges; i++)
    {
      Range range = choose_range (model, random);
      Range view = { range.from_ns,
                     range.from_ns + ((range.to_ns - range.from_ns) / WIDTH_PX + 1) * WIDTH_PX };

      check_stats (model, trace, range);
      check_thread (model, by_thread, i % model->n_threads, view);
      for (guint j = i % 3; j < whole->n_events; j += 3)
        {
          const CaptureEvent *event = whole->events[j]->event;

          check_bars (model, lanes, event->id, view, CAPTURE_DETAIL_EXACT);
          check_bars (model, lanes, event->id, view, CAPTURE_DETAIL_QUICK);
          check_pick (model, whole, event, range, is_finished);
          check_idle (model, lanes, event->id, range.to_ns);
        }
    }
}

static void
check_file (const Model *model,
            const char *path,
            GRand *random,
            guint n_ranges,
            bool is_finished,
            bool has_index)
{
  g_autoptr (CaptureTrace) trace = support_open_trace (path);

  g_assert_cmpint (capture_trace_get_info (trace).index_rebuilt, ==, !has_index);
  check_trace (model, trace, random, n_ranges, is_finished);
}

/* Corrupts one byte in every few thousand in the first half of the index, which holds only the summaries'
 * details. */
static void
corrupt_index_details (const char *path, const CaptureInfo *info)
{
  int fd = open (path, O_WRONLY | O_CLOEXEC);

  for (uint64_t at = 0; at < info->index_bytes / 2; at += 3001)
    g_assert_cmpint (pwrite (fd, "??", 2, (off_t) (info->file_bytes - info->index_bytes + at)), ==, 2);
  g_assert_no_errno (close (fd));
}

static void
check_seed (const Shape *shape, guint32 seed)
{
  g_autofree char *path = support_make_path ("model.pvtrace");
  g_autofree char *copy_path = support_make_path ("copy.pvtrace");
  g_autoptr (CaptureWriter) writer = capture_writer_new (path, nullptr);
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);
  g_autoptr (Model) model = (shape->is_tight ? model_generate_tight_loop : model_generate) (
      writer, random, shape->n_steps, shape->steps_per_flush);
  CaptureTrace *live = capture_writer_get_trace (writer);
  CaptureInfo info;

  g_test_message ("seed %u", seed);

  /* The states: growing; saved while growing; opened by another reader while growing; finished; reopened;
   * with a corrupt index; without an index. */
  check_trace (model, live, random, shape->n_ranges, false);
  g_assert_true (capture_trace_save (live, copy_path, nullptr, nullptr));
  check_file (model, copy_path, random, shape->n_ranges, false, true);
  check_file (model, path, random, shape->n_ranges, false, false);

  g_assert_true (capture_writer_finish (writer, model->duration_ns, nullptr));
  check_trace (model, live, random, shape->n_ranges, true);
  check_file (model, path, random, shape->n_ranges, true, true);

  info = capture_trace_get_info (live);
  if (shape->has_summaries)
    {
      corrupt_index_details (path, &info);
      check_file (model, path, random, shape->n_ranges, true, true);
    }

  g_assert_no_errno (truncate (path, (off_t) (info.file_bytes - info.index_bytes)));
  check_file (model, path, random, shape->n_ranges, true, false);
}

static void
test_shape (gconstpointer data)
{
  const Shape *shape = data;
  guint n_seeds = support_get_repeat_count ((shape->n_seeds + 1) / 2, shape->n_seeds);

  for (guint seed = 1; seed <= n_seeds * (g_test_thorough () ? 20 : 1); seed++)
    check_seed (shape, seed);
}

int
main (int argc, char **argv)
{
  static const Shape tiny = { 150, 60, 10, 6 };
  static const Shape many_blocks = { 8, 40000, 12, 6, true };
  static const Shape full_blocks = { 2, 1500000, 500000, 2, true };
  static const Shape tight = { 2, 700000, 200000, 3, true, true };

  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add_data_func ("/model/tiny-traces-agree", &tiny, test_shape);
  g_test_add_data_func ("/model/tall-indexes-agree", &many_blocks, test_shape);
  g_test_add_data_func ("/model/full-blocks-agree", &full_blocks, test_shape);
  g_test_add_data_func ("/model/tight-loops-agree", &tight, test_shape);

  return g_test_run ();
}
