/* Tests the time by thread state, the causes of spans, the ranking of locks, and the comparison of CPU time.
 */
#include "observed.h"

#include "analysis/capture-diff.h"
#include "analysis/capture-explain.h"
#include "analysis/capture-imbalance.h"
#include "analysis/capture-thread-analysis.h"
#include "format/capture-observed-event.h"
#include "report/capture-cause-description.h"
#include "report/capture-diff-description.h"

#include <math.h>

constexpr int64_t MS = 1'000'000;

static CaptureStall
make_lock_stall (uint64_t address, int64_t owner_tid, const char *owner_name)
{
  return (CaptureStall){ .kind = CAPTURE_CAUSE_LOCK,
                         .syscall = "futex",
                         .lock_address = address,
                         .lock_type = "mutex",
                         .owner = { 100, owner_tid, owner_name } };
}

/* Returns a writer whose threads 0, 1 and 2 are "main", "second" and "third", with tids from 100. */
static CaptureWriter *
new_writer (void)
{
  CaptureWriter *writer = capture_writer_new (nullptr, nullptr);
  guint process = capture_writer_add_process (writer, 100, "app", "host");

  capture_writer_add_thread (writer, process, 100, "main", 0);
  capture_writer_add_observed_thread (writer, process, 101, "second", 0);
  capture_writer_add_observed_thread (writer, process, 102, "third", 0);
  return writer;
}

static CaptureExplanation *
explain_span (CaptureStats *stats, const char *name, int64_t time_ns)
{
  g_autoptr (CaptureSpan) span = support_pick_span (stats, name, time_ns, time_ns + 1);
  g_autoptr (CaptureBaseline) baseline = capture_baseline_new (stats, span->site->event, nullptr, nullptr);

  return capture_baseline_explain (baseline, span, nullptr, nullptr);
}

/* Returns "lock 40, cpu 30", in milliseconds. */
static char *
format_causes (const GArray *causes)
{
  GString *text = g_string_new (nullptr);

  for (guint i = 0; i < causes->len; i++)
    {
      const CaptureCause *cause = &g_array_index (causes, CaptureCause, i);

      g_string_append_printf (text, "%s%s %g", i > 0 ? ", " : "", capture_cause_kind_get_name (cause->kind),
                              (double) cause->time_ns / (double) MS);
    }

  return g_string_free (text, false);
}

/* Returns the running, runnable and blocked time, in milliseconds. */
static char *
format_states (const CaptureFigures *figures)
{
  return g_strdup_printf ("%g %g %g", (double) figures->running_ns / (double) MS,
                          (double) figures->runnable_ns / (double) MS,
                          (double) figures->blocked_ns / (double) MS);
}

/* Returns the sentence about @causes, with ordinary spaces. */
static char *
describe_causes (const GArray *causes)
{
  g_autofree char *sentence = capture_describe_causes (causes);

  return sentence != nullptr ? g_utf8_normalize (sentence, -1, G_NORMALIZE_NFKC) : nullptr;
}

static void
test_states_divide_threads_and_zones (void)
{
  g_autoptr (CaptureTrace) trace = support_create_observed_trace (nullptr);
  g_autoptr (CaptureStats) whole = support_query_all (trace);
  g_autoptr (CaptureStats) part = support_query_range (trace, 20 * MS, 75 * MS);

  assert_owned_string (format_states (&whole->threads[0]->root->figures), "40 10 50");
  assert_owned_string (format_states (&whole->threads[1]->root->figures), "5 0 95");
  assert_owned_string (format_states (support_get_metrics (whole, "request")), "30 10 40");
  assert_owned_string (format_states (support_get_metrics (whole, "parse")), "20 0 0");
  assert_owned_string (format_states (support_get_metrics (part, "request")), "10 5 40");
}

static void
test_unobserved_time_is_not_running (void)
{
  /* Enough states for the index to have summaries, of which one hides a gap. */
  constexpr int64_t N_PERIODS = 300'000;
  constexpr int64_t PERIOD_NS = 4096;
  constexpr int64_t GAP_PERIOD = 170'001;
  g_autoptr (CaptureWriter) writer = new_writer ();
  guint work = support_add_site (writer, CAPTURE_EVENT_ZONE, "work");
  guint hidden = support_add_site (writer, CAPTURE_EVENT_ZONE, "hidden");

  for (int64_t i = 0; i < N_PERIODS; i++)
    {
      bool is_observed = i > 0 && i != GAP_PERIOD && i < N_PERIODS - 1;

      support_add_zone (writer, 0, is_observed ? work : hidden, i * PERIOD_NS, (i + 1) * PERIOD_NS);
      support_set_state (writer, 0, i * PERIOD_NS,
                         is_observed ? CAPTURE_THREAD_RUNNING : CAPTURE_THREAD_UNKNOWN);
      if (is_observed)
        support_set_state (writer, 0, i * PERIOD_NS + PERIOD_NS / 4, CAPTURE_THREAD_BLOCKED);
    }

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, N_PERIODS * PERIOD_NS);
  g_assert_false (capture_figures_has_states (support_get_metrics (stats, "hidden")));
  g_assert_cmpint (support_get_metrics (stats, "work")->running_ns, ==, (N_PERIODS - 3) * PERIOD_NS / 4);
  g_assert_cmpint (support_get_metrics (stats, "work")->blocked_ns, ==, (N_PERIODS - 3) * PERIOD_NS * 3 / 4);
  g_assert_cmpint (capture_node_get_state_totals (stats->threads[0]->root).time_ns[CAPTURE_THREAD_UNKNOWN],
                   ==, 3 * PERIOD_NS);
}

static void
test_stall_is_found_in_summaries (void)
{
  constexpr int64_t N_PERIODS = 200'000;
  constexpr int64_t PERIOD_NS = 4096;
  constexpr int64_t LOCK_PERIOD = 150'000;
  g_autoptr (CaptureWriter) writer = new_writer ();
  const CaptureStall lock = make_lock_stall (0x10, 101, "second");

  for (int64_t i = 0; i < N_PERIODS; i++)
    support_add_stall (writer, 0, i * PERIOD_NS, i * PERIOD_NS + PERIOD_NS / 2,
                       i == LOCK_PERIOD ? &lock : nullptr, i == LOCK_PERIOD ? "main:3 put:6" : nullptr);

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, N_PERIODS * PERIOD_NS);
  g_autoptr (GArray) locks = capture_stats_list_locks (stats, nullptr, nullptr);
  const CaptureLock *first = &g_array_index (locks, CaptureLock, 0);

  g_assert_cmpint (first->longest_start_ns, ==, LOCK_PERIOD * PERIOD_NS);
  g_assert_cmpuint (first->stack->len, ==, 2);
  g_assert_cmpuint (g_array_index (first->stack, CaptureStackFrame, 1).line, ==, 3);
}

static void
test_preemption_names_the_extra_work (void)
{
  g_autoptr (CaptureWriter) writer = new_writer ();

  support_add_samples (writer, 0, 0, 10, "main pack:88 libz.so!deflate");
  support_set_state (writer, 0, 0, CAPTURE_THREAD_RUNNING);
  support_set_state (writer, 0, 10 * MS, CAPTURE_THREAD_RUNNABLE);
  g_assert_true (capture_writer_finish (writer, 40 * MS, nullptr));

  g_autoptr (GArray) causes =
      capture_trace_list_causes (capture_writer_get_trace (writer), 0, 0, 40 * MS, nullptr, nullptr);
  assert_owned_string (describe_causes (causes),
                       "30.0 ms runnable but waiting for a CPU, and 10.0 ms on the CPU, mostly in "
                       "deflate (libz.so), called from pack (pack.c:88)");
}

static void
test_unsampled_cpu_time_is_in_the_kernel (void)
{
  g_autoptr (CaptureWriter) writer = new_writer ();

  support_add_samples (writer, 0, 0, 10, "main flush:7 libc.so.6!write");
  support_set_state (writer, 0, 0, CAPTURE_THREAD_RUNNING);
  g_assert_true (capture_writer_finish (writer, 40 * MS, nullptr));

  g_autoptr (GArray) causes =
      capture_trace_list_causes (capture_writer_get_trace (writer), 0, 0, 40 * MS, nullptr, nullptr);
  assert_owned_string (describe_causes (causes),
                       "40.0 ms on the CPU, about 75 % of it in the kernel and the rest mostly in "
                       "write (libc.so.6), called from flush (flush.c:7)");
}

static void
test_unnamed_callback_is_not_its_caller (void)
{
  static const char *const cases[][2] = {
    { "libc.so.6!start_thread libz.so!libz.so+0x10 libz.so!libz.so+0x20", "libz.so+0x20" },
    { "libz.so!deflate libz.so!libz.so+0x20 libc.so.6!libc.so.6+0x30", "deflate" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (CaptureWriter) writer = new_writer ();

      support_add_samples (writer, 0, 0, 10, cases[i][0]);
      support_set_state (writer, 0, 0, CAPTURE_THREAD_RUNNING);
      g_assert_true (capture_writer_finish (writer, 10 * MS, nullptr));

      g_autoptr (GArray) causes =
          capture_trace_list_causes (capture_writer_get_trace (writer), 0, 0, 10 * MS, nullptr, nullptr);
      const GArray *stack = g_array_index (causes, CaptureCause, 0).hot_stack;
      g_assert_cmpstr (g_array_index (stack, CaptureStackFrame, 0).function, ==, cases[i][1]);
    }
}

static void
test_recursion_counts_once (void)
{
  g_autoptr (CaptureWriter) writer = new_writer ();
  guint site = support_add_site (writer, CAPTURE_EVENT_ZONE, "walk");

  capture_writer_begin_zone (writer, 0, site, 0);
  support_add_zone (writer, 0, site, 1 * MS, 9 * MS);
  capture_writer_end_zone (writer, 0, site, 10 * MS);
  support_set_state (writer, 0, 0, CAPTURE_THREAD_RUNNING);
  support_add_stall (writer, 0, 2 * MS, 5 * MS, nullptr, nullptr);

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 10 * MS);
  assert_owned_string (format_states (support_get_metrics (stats, "walk")), "7 0 3");
}

static void
test_lock_leads_to_its_owner (void)
{
  g_autoptr (CaptureTrace) trace = support_create_observed_trace (nullptr);
  g_autoptr (CaptureStats) stats = support_query_all (trace);
  g_autoptr (CaptureExplanation) explanation = explain_span (stats, "request", 50 * MS);
  const CaptureCause *lock = &g_array_index (explanation->causes, CaptureCause, 0);
  const CaptureCause *cpu = &g_array_index (explanation->causes, CaptureCause, 1);

  assert_owned_string (format_causes (explanation->causes), "lock 40, cpu 30, preempted 10");
  assert_owned_string (format_causes (lock->owner_causes), "io 40");
  assert_owned_string (
      describe_causes (explanation->causes),
      "40.0 ms in handle (handle.c:10), waiting for the mutex journal_lock held by journal (tid "
      "101), which was in fsync on /data/journal, called from journal_main (journal_main.c:10)");
  assert_owned_string (capture_describe_activity (cpu),
                       "on the CPU, mostly in inflate (libz.so), called from parse_json (parse_json.c:10)");
  g_assert_cmpuint (cpu->stack->len, ==, 4);
  g_assert_cmpstr (g_array_index (cpu->stack, CaptureStackFrame, 0).file, ==, "inflate.c");
  g_assert_cmpuint (g_array_index (cpu->stack, CaptureStackFrame, 0).line, ==, 120);
  g_assert_cmpuint (explanation->meanwhile->len, ==, 0);
}

static void
test_range_is_clipped_and_gaps_are_unknown (void)
{
  g_autoptr (CaptureWriter) writer = new_writer ();

  support_add_stall (writer, 0, 10 * MS, 30 * MS, &(CaptureStall){ CAPTURE_CAUSE_SLEEP, "nanosleep" },
                     "main");
  capture_writer_set_thread_state (writer, 0, 31 * MS,
                                   &(CaptureStateChange){ CAPTURE_THREAD_RUNNING, .n_page_faults = 700 });
  support_add_stall (writer, 0, 38 * MS, 40 * MS, nullptr, nullptr);

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 50 * MS);
  CaptureTrace *trace = capture_writer_get_trace (writer);
  g_autoptr (GArray) causes = capture_trace_list_causes (trace, 0, 5 * MS, 42 * MS, nullptr, nullptr);
  g_autoptr (GArray) inside = capture_trace_list_causes (trace, 0, 15 * MS, 16 * MS, nullptr, nullptr);

  assert_owned_string (format_causes (causes), "sleep 20, page_faults 7, unknown 5, cpu 3, unknown 2");
  g_assert_cmpuint (g_array_index (causes, CaptureCause, 1).count, ==, 700);
  g_assert_cmpuint (capture_node_get_state_totals (stats->threads[0]->root).n_page_faults, ==, 700);
  g_assert_cmpuint (g_array_index (inside, CaptureCause, 0).count, ==, 1);
  assert_owned_string (describe_causes (inside),
                       "1.00 ms sleeping in nanosleep, called from main (main.c:10)");
}

static void
test_sentence_is_about_the_excess (void)
{
  g_autoptr (CaptureWriter) writer = new_writer ();
  guint site = support_add_site (writer, CAPTURE_EVENT_ZONE, "request");

  /* Every span parses for 20 ms. Span 3 also syncs a file for 8 ms, and span 6 also compresses for 9 ms. */
  support_set_state (writer, 0, 0, CAPTURE_THREAD_RUNNING);
  for (int64_t i = 0; i < 10; i++)
    {
      int64_t start_ns = i * 100 * MS;

      support_add_zone (writer, 0, site, start_ns, start_ns + (i == 3 ? 28 : i == 6 ? 29 : 20) * MS);
      support_add_samples (writer, 0, start_ns, 20, "main parse");
      if (i == 3)
        support_add_stall (writer, 0, start_ns + 20 * MS, start_ns + 28 * MS,
                           &(CaptureStall){ CAPTURE_CAUSE_IO, "fsync", "/log" },
                           "main flush:7 libc.so.6!fsync");
      if (i == 6)
        support_add_samples (writer, 0, start_ns + 20 * MS, 9,
                             "main pack:88 libz.so!deflate libz.so!libz.so+0x40");
    }

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 1000 * MS);
  g_autoptr (CaptureExplanation) synced = explain_span (stats, "request", 301 * MS);
  g_autoptr (CaptureExplanation) compressed = explain_span (stats, "request", 601 * MS);

  assert_owned_string (format_causes (synced->causes), "cpu 20, io 8");
  assert_owned_string (describe_causes (synced->causes),
                       "8.00 ms in fsync on /log, called from flush (flush.c:7)");
  assert_owned_string (
      describe_causes (compressed->causes),
      "29.0 ms on the CPU, with the extra time mostly in deflate (libz.so), called from pack "
      "(pack.c:88)");
}

/* Makes thread 0 wait for thread 1, thread 1 for thread 2, and thread 2 for thread 0 at @last_address. */
static char *
describe_cycle (uint64_t last_address)
{
  g_autoptr (CaptureWriter) writer = new_writer ();
  const CaptureStall stalls[] = { make_lock_stall (0x10, 101, "second"), make_lock_stall (0x20, 102, "third"),
                                  make_lock_stall (last_address, 100, "main") };

  for (guint i = 0; i < G_N_ELEMENTS (stalls); i++)
    capture_writer_set_thread_state (writer, i, i * MS,
                                     &(CaptureStateChange){ CAPTURE_THREAD_BLOCKED, &stalls[i] });
  g_assert_true (capture_writer_finish (writer, 50 * MS, nullptr));

  g_autoptr (GArray) causes =
      capture_trace_list_causes (capture_writer_get_trace (writer), 0, 0, 50 * MS, nullptr, nullptr);
  return describe_causes (causes);
}

static void
test_cycle_is_a_deadlock (void)
{
  g_autofree char *handed_over = describe_cycle (0x10);

  assert_owned_string (
      describe_cycle (0x30),
      "50.0 ms waiting for a mutex held by second (tid 101), which was waiting for a mutex held "
      "by third (tid 102), which was waiting for a mutex held by main (tid 100): a deadlock");
  g_assert_null (strstr (handed_over, "deadlock"));
}

static void
test_async_span_has_no_thread (void)
{
  g_autoptr (CaptureWriter) writer = new_writer ();
  guint site = support_add_site (writer, CAPTURE_EVENT_FREE, "download");

  capture_writer_start_span (writer, 0, site, 0);
  support_add_zone (writer, 0, support_add_site (writer, CAPTURE_EVENT_ZONE, "draw"), 10 * MS, 20 * MS);
  capture_writer_stop_span (writer, 0, site, 30 * MS);
  support_add_stall (writer, 0, 10 * MS, 20 * MS, &(CaptureStall){ CAPTURE_CAUSE_SLEEP, "nanosleep" },
                     nullptr);

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 40 * MS);
  g_autoptr (CaptureExplanation) explanation = explain_span (stats, "download", 1 * MS);
  assert_owned_string (format_causes (explanation->causes), "unknown 30");
  g_assert_null (describe_causes (explanation->causes));
  g_assert_false (capture_figures_has_states (support_get_metrics (stats, "download")));
}

static void
test_sole_async_span_has_causes (void)
{
  for (guint n_probed_threads = 1; n_probed_threads <= 2; n_probed_threads++)
    {
      g_autoptr (CaptureWriter) writer = new_writer ();
      guint site = support_add_site (writer, CAPTURE_EVENT_FREE, "download");
      guint end_thread = n_probed_threads == 2 ? capture_writer_add_thread (writer, 0, 103, "worker", 0) : 0;

      capture_writer_start_span (writer, 0, site, 0);
      capture_writer_stop_span (writer, end_thread, site, 30 * MS);
      support_add_stall (writer, 0, 0, 20 * MS, &(CaptureStall){ CAPTURE_CAUSE_SLEEP, "nanosleep" }, nullptr);

      g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 40 * MS);
      g_autoptr (CaptureExplanation) explanation = explain_span (stats, "download", 1 * MS);
      assert_owned_string (format_causes (explanation->causes),
                           end_thread == 0 ? "sleep 20, cpu 10" : "unknown 30");
    }
}

static void
test_stall_beside_span_is_not_its_cause (void)
{
  const CaptureStall sleep = { CAPTURE_CAUSE_SLEEP, "nanosleep" };
  g_autoptr (CaptureWriter) writer = new_writer ();
  guint site = support_add_site (writer, CAPTURE_EVENT_ZONE, "work");

  support_add_zone (writer, 0, site, 18 * MS, 19 * MS);
  support_add_zone (writer, 0, site, 19 * MS, 32 * MS);
  support_add_zone (writer, 0, site, 61 * MS, 79 * MS);
  support_add_stall (writer, 0, 0, 20 * MS, &sleep, nullptr);
  support_add_stall (writer, 0, 30 * MS, 50 * MS, &sleep, nullptr);
  support_add_stall (writer, 0, 60 * MS, 80 * MS, &sleep, nullptr);

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 90 * MS);
  g_autoptr (CaptureExplanation) covered = explain_span (stats, "work", 18 * MS + MS / 2);
  g_autoptr (CaptureExplanation) between = explain_span (stats, "work", 25 * MS);
  g_autoptr (CaptureExplanation) sleeping = explain_span (stats, "work", 70 * MS);

  assert_owned_string (format_causes (covered->causes), "unknown 1");
  assert_owned_string (format_causes (between->causes), "cpu 10, unknown 3");
  assert_owned_string (format_causes (sleeping->causes), "sleep 18");
}

static void
test_locks_are_ranked_by_total_wait (void)
{
  g_autoptr (CaptureWriter) writer = new_writer ();
  const CaptureStall frequent = make_lock_stall (0x10, 102, "third");
  const CaptureStall rare = make_lock_stall (0x20, 101, "second");

  support_add_stall (writer, 0, 0, 9 * MS, &frequent, "main get:5");
  support_add_stall (writer, 0, 10 * MS, 16 * MS, &frequent, "main put:6");
  support_add_stall (writer, 0, 20 * MS, 40 * MS, &rare, nullptr);
  support_add_stall (writer, 1, 50 * MS, 60 * MS, &frequent, "main put:6");
  support_set_state (writer, 2, 0, CAPTURE_THREAD_RUNNING);

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 100 * MS);
  g_autoptr (GArray) locks = capture_stats_list_locks (stats, nullptr, nullptr);
  const CaptureLock *first = &g_array_index (locks, CaptureLock, 0);

  g_assert_cmpuint (locks->len, ==, 2);
  assert_owned_string (capture_describe_lock (first), "0x10");
  g_assert_cmpint (first->total_ns, ==, 25 * MS);
  g_assert_cmpuint (first->count, ==, 3);
  g_assert_cmpint (first->max_ns, ==, 10 * MS);
  g_assert_cmpuint (first->longest_thread, ==, 1);
  g_assert_cmpint (first->longest_start_ns, ==, 50 * MS);
  assert_owned_string (capture_describe_lock_threads (first->waiters), "main (tid 100), second (tid 101)");
  g_assert_cmpuint (g_array_index (first->owners, CaptureLockThread, 0).thread, ==, 2);
  assert_owned_string (capture_describe_stack_frame (&g_array_index (first->stack, CaptureStackFrame, 0)),
                       "put (put.c:6)");

  g_autoptr (CaptureStats) part = support_query_range (capture_writer_get_trace (writer), 25 * MS, 30 * MS);
  g_autoptr (GArray) clipped = capture_stats_list_locks (part, nullptr, nullptr);
  g_assert_cmpuint (clipped->len, ==, 1);
  g_assert_cmpuint (g_array_index (clipped, CaptureLock, 0).count, ==, 1);
  g_assert_cmpint (g_array_index (clipped, CaptureLock, 0).max_ns, ==, 5 * MS);
}

static void
test_idle_waits_are_not_stalls (void)
{
  g_autoptr (CaptureWriter) writer = new_writer ();

  support_add_stall (writer, 0, 0, 60 * MS, &(CaptureStall){ CAPTURE_CAUSE_WAIT, "epoll_wait" }, nullptr);
  support_add_stall (writer, 0, 70 * MS, 80 * MS, &(CaptureStall){ CAPTURE_CAUSE_SLEEP, "nanosleep" },
                     nullptr);
  support_add_stall (writer, 1, 0, 95 * MS, &(CaptureStall){ CAPTURE_CAUSE_IO, "read", "pipe" }, nullptr);
  g_assert_true (capture_writer_finish (writer, 100 * MS, nullptr));

  g_autoptr (CaptureThreadAnalysis) analysis = capture_thread_analysis_query (
      capture_writer_get_trace (writer), &(CaptureReportOptions) CAPTURE_REPORT_OPTIONS_INIT, 5, nullptr,
      nullptr);
  g_assert_cmpuint (analysis->stalls->len, ==, 1);
  assert_owned_string (format_causes (g_array_index (analysis->stalls, CaptureThreadRange, 0).causes),
                       "sleep 10");
  g_assert_cmpstr (g_array_index (analysis->busiest, CaptureThreadRange, 0).thread->thread->name, ==, "main");
}

/* Returns a trace of 200 spans of 10 ms, each running for @running_ns; without states if that is 0. */
static CaptureTrace *
write_run (int64_t running_ns)
{
  g_autoptr (CaptureWriter) writer = new_writer ();
  guint site = support_add_site (writer, CAPTURE_EVENT_ZONE, "frame");

  for (int64_t i = 0; i < 200; i++)
    {
      support_add_zone (writer, 0, site, i * 10 * MS, (i + 1) * 10 * MS);
      if (running_ns == 0)
        continue;

      support_set_state (writer, 0, i * 10 * MS, CAPTURE_THREAD_RUNNING);
      support_set_state (writer, 0, i * 10 * MS + running_ns + i % 7 * 1000, CAPTURE_THREAD_BLOCKED);
    }

  g_assert_true (capture_writer_finish (writer, 2000 * MS, nullptr));
  return capture_trace_ref (capture_writer_get_trace (writer));
}

static CaptureDiff *
compare_runs (int64_t before_ns, int64_t after_ns, bool is_by_cpu_time, GError **error)
{
  g_autoptr (CaptureTrace) before = write_run (before_ns);
  g_autoptr (CaptureTrace) after = write_run (after_ns);

  return capture_diff_new (
      &(CaptureDiffInput){ before, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, false, is_by_cpu_time }, 1,
      &(CaptureDiffInput){ after, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, false, is_by_cpu_time }, 1, nullptr,
      error);
}

static void
test_diff_compares_cpu_time (void)
{
  g_autoptr (GError) error = nullptr;
  g_autoptr (CaptureDiff) by_cpu = compare_runs (2 * MS, 3 * MS, true, nullptr);
  g_autoptr (CaptureDiff) by_duration = compare_runs (2 * MS, 3 * MS, false, nullptr);
  g_autoptr (CaptureDiff) mixed = compare_runs (2 * MS, 0, false, nullptr);
  const CaptureDiffRow *row = by_cpu->events->pdata[0];

  g_assert_cmpint (row->verdict, ==, CAPTURE_VERDICT_SLOWER);
  g_assert_cmpfloat_with_epsilon (row->changes[CAPTURE_MEASURE_CPU].change, 0.5, 0.01);
  g_assert_cmpint (((const CaptureDiffRow *) by_duration->events->pdata[0])->verdict, ==,
                   CAPTURE_VERDICT_NOISE);
  g_assert_true (
      isnan (((const CaptureDiffRow *) mixed->events->pdata[0])->changes[CAPTURE_MEASURE_CPU].change));

  g_autofree char *summary = capture_diff_describe (by_duration);
  g_assert_nonnull (strstr (summary, "The largest change in CPU time is in"));

  g_assert_null (compare_runs (2 * MS, 0, true, &error));
  g_assert_nonnull (strstr (error->message, "“after” trace has no thread states"));
}

static void
test_imbalance_omits_observed_processes (void)
{
  g_autoptr (CaptureWriter) writer = new_writer ();
  guint launcher = capture_writer_add_observed_process (writer, 99, "sh", "host");

  support_set_state (writer, capture_writer_add_observed_thread (writer, launcher, 99, "sh", 0), 0,
                     CAPTURE_THREAD_BLOCKED);
  support_add_zone (writer, 0, support_add_site (writer, CAPTURE_EVENT_ZONE, "solve"), 0, 10 * MS);

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 10 * MS);
  g_autoptr (CaptureImbalance) imbalance = capture_imbalance_new (stats, nullptr, nullptr, nullptr);
  g_assert_cmpuint (imbalance->n_ranks, ==, 1);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add_func ("/states/divide-threads-and-zones", test_states_divide_threads_and_zones);
  g_test_add_func ("/states/unobserved-time-is-not-running", test_unobserved_time_is_not_running);
  g_test_add_func ("/states/recursion-counts-once", test_recursion_counts_once);
  g_test_add_func ("/causes/lock-leads-to-its-owner", test_lock_leads_to_its_owner);
  g_test_add_func ("/causes/range-is-clipped-and-gaps-are-unknown",
                   test_range_is_clipped_and_gaps_are_unknown);
  g_test_add_func ("/causes/sentence-is-about-the-excess", test_sentence_is_about_the_excess);
  g_test_add_func ("/causes/preemption-names-the-extra-work", test_preemption_names_the_extra_work);
  g_test_add_func ("/locks/stall-is-found-in-summaries", test_stall_is_found_in_summaries);
  g_test_add_func ("/causes/cycle-is-a-deadlock", test_cycle_is_a_deadlock);
  g_test_add_func ("/causes/async-span-has-no-thread", test_async_span_has_no_thread);
  g_test_add_func ("/causes/unnamed-callback-is-not-its-caller", test_unnamed_callback_is_not_its_caller);
  g_test_add_func ("/causes/sole-async-span-has-causes", test_sole_async_span_has_causes);
  g_test_add_func ("/causes/stall-beside-span-is-not-its-cause", test_stall_beside_span_is_not_its_cause);
  g_test_add_func ("/causes/unsampled-cpu-time-is-in-the-kernel", test_unsampled_cpu_time_is_in_the_kernel);
  g_test_add_func ("/causes/idle-waits-are-not-stalls", test_idle_waits_are_not_stalls);
  g_test_add_func ("/locks/ranked-by-total-wait", test_locks_are_ranked_by_total_wait);
  g_test_add_func ("/diff/compares-cpu-time", test_diff_compares_cpu_time);
  g_test_add_func ("/imbalance/omits-observed-processes", test_imbalance_omits_observed_processes);

  return g_test_run ();
}
