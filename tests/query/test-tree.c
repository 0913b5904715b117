/* Tests merged, focused and bottom-up call trees. */
#include "support.h"
#include "query/capture-histogram.h"
#include "query/capture-tree.h"

static guint
add_site (CaptureWriter *writer, const char *name)
{
  return support_add_site (writer, CAPTURE_EVENT_ZONE, name);
}

/* Each script is a thread, in which every character takes 1 ns. A lowercase letter begins a zone, and its
 * uppercase ends it. The trace lasts 100 ns. */
static CaptureStats *
run_scripts (const char *const *scripts)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);

  for (guint thread = 1; scripts[thread] != nullptr; thread++)
    capture_writer_add_thread (writer, 0, thread + 1, "thread", 0);
  for (guint thread = 0; scripts[thread] != nullptr; thread++)
    for (int64_t i = 0; scripts[thread][i] != '\0'; i++)
      {
        char name[] = { g_ascii_tolower (scripts[thread][i]), '\0' };

        if (g_ascii_islower (scripts[thread][i]))
          capture_writer_begin_zone (writer, thread, add_site (writer, name), i);
        else if (g_ascii_isupper (scripts[thread][i]))
          capture_writer_end_zone (writer, thread, add_site (writer, name), i);
      }

  return support_finish_and_query (writer, 100);
}

#define RUN_SCRIPTS(...) run_scripts ((const char *[]){ __VA_ARGS__, nullptr })

static void
assert_node (const CaptureTree *tree, const char *path, uint64_t count, int64_t time_ns, int64_t self_ns)
{
  const CaptureFigures *figures = &support_get_node (tree->threads[0], path)->figures;

  g_assert_cmpuint (figures->count, ==, count);
  g_assert_cmpint (figures->time_ns, ==, time_ns);
  g_assert_cmpint (figures->self_ns, ==, self_ns);
}

static void
test_merging_keeps_percentiles (void)
{
  g_autoptr (CaptureStats) stats = RUN_SCRIPTS ("abBbBbBA", "ab........BA c.C", "");
  g_autoptr (CaptureTree) tree =
      capture_tree_new (stats, &(CaptureTreeShape){ .merge_threads = true }, nullptr);
  const CaptureNode *b = support_get_node (tree->threads[0], "a/b");
  g_autoptr (GArray) buckets = capture_node_list_buckets (b);

  g_assert_cmpuint (tree->n_threads, ==, 1);
  g_assert_null (tree->threads[0]->thread);
  assert_tree (tree->threads[0], "a×2(b×4) c×1");
  assert_node (tree, "a", 2, 18, 6);
  assert_node (tree, "a/b", 4, 12, 12);

  /* 1, 1, 1 and 9 ns: the threads' own medians are 1 and 9. */
  g_assert_cmpint (b->figures.p50_ns, ==, 1);
  g_assert_cmpint (b->figures.p99_ns, ==, 9);
  g_assert_cmpfloat_with_epsilon (b->figures.stddev_ns, 4, 1e-9);
  g_assert_cmpuint (buckets->len, ==, 2);

  /* The thread without zones does not dilute the shares. */
  g_assert_cmpint (tree->threads[0]->root->figures.time_ns, ==, 200);
}

static void
test_bottom_up_lists_callers (void)
{
  g_autoptr (CaptureStats) stats = RUN_SCRIPTS ("ac.CA bc....Cc.CB");
  g_autoptr (CaptureTree) tree = capture_tree_new (stats, &(CaptureTreeShape){ .bottom_up = true }, nullptr);
  const CaptureNode *c = tree->threads[0]->root->children[0];

  assert_tree (tree->threads[0], "a×1 b×1 c×3");
  g_assert_true (capture_tree_can_expand_node (tree, c));
  g_assert_false (capture_tree_can_expand_node (tree, support_get_node (tree->threads[0], "a")));

  capture_tree_expand_node (tree, c);
  assert_tree (tree->threads[0], "a×1 b×1 c×3(a×1 b×2)");
  assert_node (tree, "c", 3, 9, 9);
  assert_node (tree, "c/b", 2, 7, 7);
  g_assert_cmpstr (c->children[0]->event->name, ==, "b");
}

static void
test_bottom_up_counts_recursion_once (void)
{
  g_autoptr (CaptureStats) stats = RUN_SCRIPTS ("mrrr.RRRM", "r..R");
  g_autoptr (CaptureTree) tree =
      capture_tree_new (stats, &(CaptureTreeShape){ .merge_threads = true, .bottom_up = true }, nullptr);

  capture_tree_expand (tree, nullptr);
  assert_tree (tree->threads[0], "m×1 r×4(m×1 r×2(m×1 r×1(m×1)))");
  assert_node (tree, "r", 4, 9, 9);
  assert_node (tree, "r/r", 2, 4, 4);
  assert_node (tree, "r/m", 1, 6, 2);
}

static void
test_focus_on_an_event_or_a_path (void)
{
  g_autoptr (CaptureStats) stats = RUN_SCRIPTS ("afxXFA bffyYFFB");
  const CaptureEvent *path[] = { support_get_event (stats, "a")->event,
                                 support_get_event (stats, "f")->event };
  g_autoptr (CaptureTree) all =
      capture_tree_new (stats, &(CaptureTreeShape){ .focus = path + 1, .n_focus = 1 }, nullptr);
  g_autoptr (CaptureTree) one = capture_tree_new (
      stats, &(CaptureTreeShape){ .focus = path, .n_focus = 2, .focus_is_path = true }, nullptr);
  g_autoptr (CaptureTree) inverted = capture_tree_new (
      stats, &(CaptureTreeShape){ .bottom_up = true, .focus = path + 1, .n_focus = 1 }, nullptr);

  assert_tree (all->threads[0], "f×2(f×1(y×1) x×1)");
  g_assert_cmpint (all->threads[0]->root->figures.time_ns, ==, 8);
  assert_tree (one->threads[0], "f×1(x×1)");
  g_assert_cmpint (one->threads[0]->root->figures.time_ns, ==, 3);

  capture_tree_expand (inverted, nullptr);
  assert_tree (inverted->threads[0], "f×3(f×1) x×1(f×1) y×1(f×1(f×1))");
}

static void
test_hot_path_ends_at_dominant_self_time (void)
{
  g_autoptr (CaptureStats) stats = RUN_SCRIPTS ("acCb.......dDBA");
  g_autoptr (CaptureTree) tree = capture_tree_new (stats, &(CaptureTreeShape){ 0 }, nullptr);
  const CaptureNode *a = capture_tree_follow_hot_path (tree, tree->threads[0]->root);
  const CaptureNode *b = capture_tree_follow_hot_path (tree, a);

  g_assert_true (b == support_get_node (stats->threads[0], "a/b"));
  g_assert_null (capture_tree_follow_hot_path (tree, b));
}

/* 20 stacks of 10,000 levels. Expanding the bottom-up tree completely would take 10^9 steps. */
static void
test_deep_trees_stay_in_bounds (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  guint again = add_site (writer, "again");
  g_autoptr (CaptureStats) stats = nullptr;
  g_autoptr (CaptureTree) merged = nullptr;
  g_autoptr (CaptureTree) inverted = nullptr;
  const CaptureNode *node;
  int64_t now_ns = 0;
  guint depth = 0;

  for (char name[] = "A"; *name < 'A' + 20; (*name)++)
    {
      for (guint i = 0; i < 10000; i++)
        capture_writer_begin_zone (writer, 0, i == 0 ? add_site (writer, name) : again, now_ns++);
      for (guint i = 10000; i-- > 0;)
        capture_writer_end_zone (writer, 0, i == 0 ? add_site (writer, name) : again, now_ns++);
    }

  stats = support_finish_and_query (writer, now_ns);
  merged = capture_tree_new (stats, &(CaptureTreeShape){ .merge_threads = true }, nullptr);
  for (node = merged->threads[0]->root; node->n_children > 0; node = node->children[0])
    depth++;
  g_assert_cmpuint (depth, ==, 10000);

  inverted = capture_tree_new (stats, &(CaptureTreeShape){ .bottom_up = true }, nullptr);
  capture_tree_expand (inverted, nullptr);
  assert_node (inverted, "again", (uint64_t) 20 * 9999, (int64_t) 20 * 19997, (int64_t) 20 * 19997);
  for (node = inverted->threads[0]->root; node->n_children > 0;)
    node = node->children[0];
  g_assert_true (capture_tree_can_expand_node (inverted, node));
  g_assert_null (capture_tree_follow_hot_path (inverted, node));

  capture_tree_expand_node (inverted, node);
  g_assert_cmpuint (node->n_children, ==, 21);
}

static void
test_cancelling_gives_no_tree (void)
{
  g_autoptr (CaptureStats) stats = RUN_SCRIPTS ("abBA");
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();

  g_cancellable_cancel (cancellable);
  g_assert_null (capture_tree_new (stats, &(CaptureTreeShape){ .merge_threads = true }, cancellable));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  g_test_add_func ("/tree/merging-keeps-percentiles", test_merging_keeps_percentiles);
  g_test_add_func ("/tree/bottom-up-lists-callers", test_bottom_up_lists_callers);
  g_test_add_func ("/tree/bottom-up-counts-recursion-once", test_bottom_up_counts_recursion_once);
  g_test_add_func ("/tree/focus-on-an-event-or-a-path", test_focus_on_an_event_or_a_path);
  g_test_add_func ("/tree/hot-path-ends-at-dominant-self-time", test_hot_path_ends_at_dominant_self_time);
  g_test_add_func ("/tree/deep-trees-stay-in-bounds", test_deep_trees_stay_in_bounds);
  g_test_add_func ("/tree/cancelling-gives-no-tree", test_cancelling_gives_no_tree);

  return g_test_run ();
}
