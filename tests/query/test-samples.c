/* Tests the queries of stack samples, and their join with the call tree. */
#include "observed.h"

#include <inttypes.h>

#include "query/capture-samples.h"
#include "query/capture-tree.h"

constexpr int64_t MS = 1'000'000;

/* Formats the children as "name SAMPLES/SELF(children)". */
static void
append_children (GString *text, const CaptureNode *parent)
{
  for (guint i = 0; i < parent->n_children; i++)
    {
      const CaptureNode *node = parent->children[i];

      g_string_append_printf (text, "%s%s%s %" PRIu64 "/%" PRIu64, i > 0 ? " " : "",
                              capture_node_is_estimate (node) ? "~" : "", node->event->name,
                              node->figures.n_samples, node->figures.n_self_samples);
      g_string_append (text, node->n_children > 0 ? "(" : "");
      append_children (text, node);
      g_string_append (text, node->n_children > 0 ? ")" : "");
    }
}

static char *
format_tree (CaptureStats *stats, CaptureTreeShape shape)
{
  shape.with_samples = true;

  g_autoptr (CaptureTree) tree = capture_tree_new (stats, &shape, nullptr);
  GString *text = g_string_new (nullptr);
  append_children (text, tree->threads[0]->root);
  return g_string_free (text, false);
}

static char *
format_functions (const CaptureStats *stats)
{
  const CaptureSamples *samples = capture_stats_get_samples (stats, nullptr);
  GString *text = g_string_new (nullptr);

  for (guint i = 0; i < samples->n_functions; i++)
    g_string_append_printf (text, "%s %" PRIu64 "/%" PRIu64 " ", samples->functions[i].event->name,
                            samples->functions[i].total_count, samples->functions[i].self_count);

  return g_string_free (text, false);
}

static void
test_functions (void)
{
  g_autoptr (CaptureTrace) trace = support_create_observed_trace (nullptr);
  g_autoptr (CaptureStats) all = support_query_all (trace);
  g_autoptr (CaptureStats) range = support_query_range (trace, 20 * MS, 27 * MS);
  g_autoptr (CaptureStats) journal =
      capture_trace_query_threads (trace, &(guint){ 1 }, 1, -1, CAPTURE_TIME_MAX, nullptr, nullptr);

  assert_owned_string (format_functions (all), "inflate 15/15 setup 10/10 reply 10/10 parse_json 20/5 "
                                               "journal_main 5/5 main 40/0 handle 30/0 ");
  assert_owned_string (format_functions (range),
                       "inflate 5/5 parse_json 7/2 journal_main 2/2 main 7/0 handle 7/0 ");
  assert_owned_string (format_functions (journal), "journal_main 5/5 ");
  g_assert_cmpuint (capture_stats_get_samples (all, nullptr)->n_samples, ==, 45);
  g_assert_cmpint (capture_stats_get_samples (all, nullptr)->time_ns, ==, 45 * MS);
  g_assert_cmpstr (capture_stats_get_samples (all, nullptr)->functions[0].module, ==, "/usr/lib/libz.so");
}

static void
test_recursion (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);

  support_add_samples (writer, 0, 0, 3, "walk:5 walk:5 walk:7");
  support_add_samples (writer, 0, 3 * MS, 2, "walk:5 walk:6 visit");

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 5 * MS);
  assert_owned_string (format_functions (stats), "walk 5/3 visit 2/2 ");
  assert_owned_string (format_tree (stats, (CaptureTreeShape){ .bottom_up = true }), "~walk 5/3 ~visit 2/2");
}

/* Enough samples for summaries, so that a range has both those and blocks. */
static void
test_indexed_range (void)
{
  constexpr int64_t N_ROUNDS = 200;
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);

  for (int64_t i = 0; i < N_ROUNDS; i++)
    {
      support_add_samples (writer, 0, 10 * i * MS, 7, "main read");
      support_add_samples (writer, 0, (10 * i + 7) * MS, 3, "main write");
      g_assert_true (capture_writer_flush (writer, 0, nullptr));
    }
  g_assert_true (capture_writer_finish (writer, 0, nullptr));

  g_autoptr (CaptureStats) stats =
      support_query_range (capture_writer_get_trace (writer), 105 * MS, 1908 * MS);
  assert_owned_string (format_functions (stats), "read 1262/1262 write 541/541 main 1803/0 ");
  g_assert_cmpint (capture_stats_get_samples (stats, nullptr)->time_ns, ==, 1803 * MS);
}

static void
test_joined_tree (void)
{
  g_autoptr (CaptureTrace) trace = support_create_observed_trace (nullptr);
  g_autoptr (CaptureStats) stats = support_query_all (trace);
  g_autoptr (CaptureTree) tree =
      capture_tree_new (stats, &(CaptureTreeShape){ .with_samples = true }, nullptr);
  const CaptureEvent *parse = support_get_event (stats, "parse")->event;
  const CaptureFigures *request = &support_get_node (tree->threads[0], "request")->figures;

  assert_owned_string (format_tree (stats, (CaptureTreeShape){}),
                       "request 30/0(parse 20/0(~parse_json 20/5(~inflate 15/15)) ~reply 10/10) "
                       "~main 10/0(~setup 10/10)");
  assert_owned_string (format_tree (stats, (CaptureTreeShape){ .focus = &parse, .n_focus = 1 }),
                       "parse 20/0(~parse_json 20/5(~inflate 15/15))");
  assert_owned_string (format_tree (stats, (CaptureTreeShape){ .merge_threads = true }),
                       "request 30/0(parse 20/0(~parse_json 20/5(~inflate 15/15)) ~reply 10/10) "
                       "~main 10/0(~setup 10/10) ~journal_main 5/5");
  g_assert_cmpuint (request->count, ==, 1);
  g_assert_cmpint (request->time_ns, ==, 80 * MS);
  g_assert_cmpint (request->self_ns, ==, 60 * MS);
  g_assert_cmpint (support_get_node (tree->threads[0], "request/parse/parse_json")->figures.time_ns, ==,
                   20 * MS);
  assert_tree (stats->threads[0], "request×1(parse×1)");
}

static void
test_zone_function (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  guint site = capture_writer_add_site (writer, CAPTURE_EVENT_ZONE, "", "store", "app.c", 1, "Db::save(int)");

  support_add_zone (writer, 0, site, 0, 5 * MS);
  support_add_samples (writer, 0, 0, 4, "main save compress deflate");
  support_add_samples (writer, 0, 4 * MS, 1, "... memcpy");

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 5 * MS);
  assert_owned_string (format_tree (stats, (CaptureTreeShape){}),
                       "store 5/0(~compress 4/0(~deflate 4/4) ~[truncated] 1/0(~memcpy 1/1))");
}

static void
test_short_zone (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);

  support_add_zone (writer, 0, support_add_site (writer, CAPTURE_EVENT_ZONE, "short"), MS - 50, MS + 50);
  support_add_samples (writer, 0, 0, 1, "main hash");

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 2 * MS);
  g_autoptr (CaptureTree) tree =
      capture_tree_new (stats, &(CaptureTreeShape){ .with_samples = true }, nullptr);
  g_assert_cmpint (support_get_node (tree->threads[0], "short/hash")->figures.time_ns, ==, 100);
}

static void
test_lines (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);

  support_add_samples (writer, 0, 0, 3, "main sort:20");
  support_add_samples (writer, 0, 3 * MS, 2, "main load sort:20");
  support_add_samples (writer, 0, 5 * MS, 4, "main sort:9");
  support_add_samples (writer, 0, 9 * MS, 1, "main:3");

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 10 * MS);
  const CaptureSamples *samples = capture_stats_get_samples (stats, nullptr);
  g_autoptr (GArray) sort = capture_samples_count_lines (samples, samples->functions[0].event, nullptr);
  g_autoptr (GArray) main_file = capture_samples_count_lines (samples, nullptr, "main.c");

  g_assert_cmpuint (sort->len, ==, 2);
  g_assert_cmpuint (g_array_index (sort, CaptureLineCount, 0).line, ==, 9);
  g_assert_cmpuint (g_array_index (sort, CaptureLineCount, 0).count, ==, 4);
  g_assert_cmpuint (g_array_index (sort, CaptureLineCount, 1).count, ==, 5);
  g_assert_cmpuint (main_file->len, ==, 1);
  g_assert_cmpuint (g_array_index (main_file, CaptureLineCount, 0).line, ==, 3);
}

static char *
format_frequent_stack (CaptureTrace *trace, int64_t from_ns, int64_t to_ns)
{
  uint64_t n_samples;
  g_autoptr (GArray) frames =
      capture_trace_find_frequent_stack (trace, 0, from_ns, to_ns, &n_samples, nullptr);
  GString *text = g_string_new (nullptr);

  g_string_append_printf (text, "%" PRIu64, n_samples);
  for (guint i = 0; i < frames->len; i++)
    {
      const CaptureStackFrame *frame = &g_array_index (frames, CaptureStackFrame, i);

      g_string_append_printf (text, " %s@%s:%u", frame->function, frame->file, frame->line);
    }

  return g_string_free (text, false);
}

static void
test_frequent_stack (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  CaptureTrace *trace = capture_writer_get_trace (writer);

  support_add_zone (writer, 0, support_add_site (writer, CAPTURE_EVENT_ZONE, "step"), 7 * MS, 20 * MS);
  support_add_samples (writer, 0, 0, 5, "main:2 load:8");
  support_add_samples (writer, 0, 5 * MS, 2, "main:3 sort:20");
  support_add_samples (writer, 0, 7 * MS, 1, "main:3 sort:21");
  support_add_samples (writer, 0, 8 * MS, 3, "main:4 sort:21");
  g_assert_true (capture_writer_finish (writer, 30 * MS, nullptr));

  assert_owned_string (format_frequent_stack (trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX),
                       "6 sort@sort.c:21 main@main.c:4");
  assert_owned_string (format_frequent_stack (trace, MS, 7 * MS), "4 load@load.c:8 main@main.c:2");
  assert_owned_string (format_frequent_stack (trace, 11 * MS, 30 * MS), "0");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/samples/functions-follow-range-and-threads", test_functions);
  g_test_add_func ("/samples/recursion-counts-once", test_recursion);
  g_test_add_func ("/samples/range-over-summaries-is-exact", test_indexed_range);
  g_test_add_func ("/samples/join-keeps-zone-metrics-in-every-shape", test_joined_tree);
  g_test_add_func ("/samples/join-keeps-what-the-zone-calls", test_zone_function);
  g_test_add_func ("/samples/estimate-fits-in-short-zone", test_short_zone);
  g_test_add_func ("/samples/lines-of-function-and-file", test_lines);
  g_test_add_func ("/samples/most-frequent-stack-has-call-lines", test_frequent_stack);

  return g_test_run ();
}
