/* Tests that need a recorder in the test's own process: repeated attaches, and snapshots. */
#include <capture.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/capture-recorder.h"
#include "support.h"

#define DEPTH 40

static uint64_t n_ticks;
static int sleep_level; /* it sleeps in a different one each time, which keeps the recordings small */

static uint64_t
read_ticks (void)
{
  return n_ticks;
}

/* Each level has its own name. Every third is begun and ended by hand, and the others are scopes. By the
 * program's own clock a level lasts 2 ns longer than the one within it, and so 2 * (DEPTH - level). */
static void
descend (CaptureImplSite sites[DEPTH][2], int level)
{
  CaptureImplScope scope = { &sites[level][0] };

  if (scope.site->kind == CAPTURE_IMPL_SITE_SCOPE)
    scope = capture_impl_enter (scope.site);
  else
    capture_impl_hit (scope.site);

  n_ticks++;
  if (level + 1 < DEPTH)
    descend (sites, level + 1);
  if (level == sleep_level)
    g_usleep (10);
  n_ticks++;

  if (scope.site->kind == CAPTURE_IMPL_SITE_SCOPE)
    capture_impl_leave (&scope);
  else
    capture_impl_hit (&sites[level][1]);
}

static void
descend_forever (bool has_custom_clock, int ready_fd)
{
  static CaptureImplSite sites[DEPTH][2];
  static char names[DEPTH][4];

  for (int i = 0; i < DEPTH; i++)
    {
      g_snprintf (names[i], sizeof names[i], "%d", i);
      sites[i][0] = (CaptureImplSite){
        0, i % 3 == 2 ? CAPTURE_IMPL_SITE_BEGIN : CAPTURE_IMPL_SITE_SCOPE, 1, "", names[i], "", ""
      };
      sites[i][1] = (CaptureImplSite){ 0, CAPTURE_IMPL_SITE_END, 2, "", names[i], "", "" };
    }

  prctl (PR_SET_PDEATHSIG, SIGKILL);
  if (has_custom_clock)
    capture_clock_override (read_ticks, 1000000000);
  capture_init ();
  close (ready_fd);

  for (;; sleep_level = (sleep_level + 7) % DEPTH)
    descend (sites, 0);
}

static int
get_level (const CaptureEvent *event)
{
  return (int) g_ascii_strtoll (event->name, nullptr, 10);
}

static uint64_t
count_begun (const CaptureNode *node)
{
  return node->figures.count + node->figures.n_unfinished;
}

static void
check_descent (const CaptureStats *stats, const CaptureNode *node, bool has_custom_clock)
{
  for (; node != nullptr; node = node->n_children > 0 ? node->children[0] : nullptr)
    {
      const CaptureFigures *figures = &node->figures;
      int level = get_level (node->event);

      if (has_custom_clock && figures->count > 0)
        {
          g_assert_cmpint (figures->min_ns, ==, 2 * (DEPTH - level));
          g_assert_cmpint (figures->max_ns, ==, 2 * (DEPTH - level));
        }

      g_assert_cmpuint (node->n_children, <=, 1);
      g_assert_cmpuint (figures->n_unfinished, <=, 1);
      if (node->n_children > 0)
        g_assert_cmpint (get_level (node->children[0]->event), ==, level + 1);

      /* Each has one child, but the last may have begun its child just after the detach. */
      if (level < DEPTH - 1 && stats->n_lost == 0)
        g_assert_cmpuint (count_begun (node) - (node->n_children > 0 ? count_begun (node->children[0]) : 0),
                          <=, 1);
    }
}

/* Returns the statistics of a recording that has at least one record. */
static CaptureStats *
record_briefly (pid_t pid)
{
  for (gulong pause_us = 200;; pause_us *= 2)
    {
      g_autoptr (GError) error = nullptr;
      g_autoptr (CaptureRecorder) recorder =
          capture_recorder_attach (pid, &(CaptureRecorderOptions){ 0 }, &error);
      g_autoptr (CaptureStats) stats = nullptr;

      g_assert_no_error (error);
      g_usleep (pause_us);
      capture_recorder_stop (recorder);
      capture_recorder_wait (recorder, &error);
      g_assert_no_error (error);

      stats = support_query_all (capture_recorder_get_trace (recorder));
      if (stats->n_threads > 0)
        return g_steal_pointer (&stats);
    }
}

static void
check_cycles (guint n_cycles, bool has_custom_clock)
{
  guint n_mid_stack_attaches = 0;
  int ready[2];
  char byte;
  pid_t pid;

  g_assert_no_errno (pipe (ready));
  pid = fork ();
  g_assert_cmpint (pid, >=, 0);
  if (pid == 0)
    descend_forever (has_custom_clock, ready[1]);
  close (ready[1]);
  g_assert_cmpint (read (ready[0], &byte, 1), ==, 0);

  for (guint i = 0; i < n_cycles; i++)
    {
      g_autoptr (CaptureStats) stats = record_briefly (pid);
      const CaptureNode *root = stats->threads[0]->root;

      g_assert_cmpuint (stats->n_threads, ==, 1);
      g_assert_cmpuint (stats->n_unmatched_ends, <=, DEPTH);
      n_mid_stack_attaches += stats->n_unmatched_ends > 0 && stats->n_unfinished > 0;

      for (const char *const *warning = stats->warnings; *warning != nullptr; warning++)
        if (strstr (*warning, "has no recorded begin") == nullptr &&
            strstr (*warning, "because the buffer was full") == nullptr)
          g_error ("cycle %u: %s", i, *warning);

      /* A second root is the rest of the descent that the attach came in the middle of. */
      g_assert_cmpuint (root->n_children, <=, 2);
      for (guint j = 0; j < root->n_children; j++)
        check_descent (stats, root->children[j], has_custom_clock);
    }

  g_assert_cmpuint (n_mid_stack_attaches, >, n_cycles / 4);
  kill (pid, SIGKILL);
  waitpid (pid, nullptr, 0);
  close (ready[0]);
}

static void
test_cycles (void)
{
  if (!support_run_in_subprocess ("32M"))
    check_cycles (support_get_repeat_count (200, 1000), false);
}

static void
test_cycles_with_custom_clock (void)
{
  if (!support_run_in_subprocess ("32M"))
    check_cycles (support_get_repeat_count (100, 200), true);
}

static pthread_barrier_t barrier;

static gpointer
hold_chunk (gpointer unused)
{
  CAPTURE_SCOPE ("holder");

  pthread_barrier_wait (&barrier);
  pthread_barrier_wait (&barrier);
  return nullptr;
}

static CaptureStats *
take_snapshot (CaptureProfiler *profiler)
{
  g_autoptr (CaptureTrace) trace = capture_profiler_snapshot (profiler, nullptr);

  return support_query_all (trace);
}

static void
make_zones (int n_zones)
{
  for (int i = 0; i < n_zones; i++)
    {
      CAPTURE_SCOPE ("zone");
    }
}

static void
test_snapshot_with_full_buffer (void)
{
  const char *warning = "The buffer was full when a snapshot was taken, so the snapshot lacks some records.";
  g_autoptr (CaptureProfiler) profiler = nullptr;
  g_autoptr (CaptureStats) before = nullptr;
  g_autoptr (CaptureStats) during = nullptr;
  g_autoptr (CaptureStats) after = nullptr;
  GThread *holders[20];

  if (support_run_in_subprocess ("256K"))
    return;

  profiler = capture_profiler_start (nullptr);
  make_zones (1);
  before = take_snapshot (profiler);
  g_assert_null (before->warnings[0]);

  /* There are more of them than chunks, so this thread can get no other. */
  pthread_barrier_init (&barrier, nullptr, G_N_ELEMENTS (holders) + 1);
  for (guint i = 0; i < G_N_ELEMENTS (holders); i++)
    holders[i] = g_thread_new ("holder", hold_chunk, nullptr);
  pthread_barrier_wait (&barrier);
  make_zones (1000);
  during = take_snapshot (profiler);
  g_assert_true (g_strv_contains (during->warnings, warning));

  pthread_barrier_wait (&barrier);
  for (guint i = 0; i < G_N_ELEMENTS (holders); i++)
    g_thread_join (holders[i]);
  g_assert_true (capture_profiler_stop (profiler, nullptr));
  after = take_snapshot (profiler);
  g_assert_cmpuint (after->n_lost, >, 0);
  g_assert_cmpuint (after->n_spans + after->n_lost, ==, 1001 + G_N_ELEMENTS (holders));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/recorder/repeated-attaches-mispair-nothing", test_cycles);
  g_test_add_func ("/recorder/attaches-give-each-span-its-own-end", test_cycles_with_custom_clock);
  g_test_add_func ("/recorder/a-snapshot-of-a-full-buffer-warns", test_snapshot_with_full_buffer);

  return g_test_run ();
}
