/* Tests critical paths on traces with fixed times. */
#include "observed.h"

#include <inttypes.h>

#include "analysis/capture-explain.h"
#include "format/capture-observed-event.h"
#include "report/capture-critical-path-description.h"
#include "writer/capture-writer-flows.h"
#include "writer/capture-writer-tasks.h"

/* Thread i has tid 100 + i. */
enum
{
  MAIN,
  FIRST,
  SECOND,
};

static CaptureWriter *
create_writer (void)
{
  CaptureWriter *writer = capture_writer_new (nullptr, nullptr);
  static const char *const names[] = { "main", "first", "second" };

  capture_writer_add_process (writer, 100, "app", "host");
  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    capture_writer_add_thread (writer, 0, 100 + i, names[i], 0);

  return writer;
}

/* @script has words TIME:ACTION. "+name" and "-name" begin and end a zone, "[" and "]" start and stop the
 * async span "async", "(" and ")" enter and leave task 5, and ">id" and "<id" are the outgoing and the
 * incoming end of a flow. */
static void
write_thread (CaptureWriter *writer, guint thread, const char *script)
{
  g_auto (GStrv) words = g_strsplit (script, " ", -1);

  for (char **word = words; *word != nullptr; word++)
    {
      char *colon;
      int64_t time_ns = g_ascii_strtoll (*word, &colon, 10);
      char action = colon[1];

      if (action == '+')
        capture_writer_begin_zone (writer, thread, support_add_site (writer, CAPTURE_EVENT_ZONE, colon + 2),
                                   time_ns);
      else if (action == '-')
        capture_writer_end_zone (writer, thread, support_add_site (writer, CAPTURE_EVENT_ZONE, colon + 2),
                                 time_ns);
      else if (action == '(')
        capture_writer_enter_task (writer, thread, CAPTURE_UNNAMED_TASK, time_ns, 5);
      else if (action == ')')
        capture_writer_leave_task (writer, thread, time_ns);
      else if (action == '[')
        capture_writer_start_span_id (writer, thread, support_add_site (writer, CAPTURE_EVENT_FREE, "async"),
                                      time_ns, 1);
      else if (action == ']')
        capture_writer_stop_span_id (writer, thread, support_add_site (writer, CAPTURE_EVENT_FREE, "async"),
                                     time_ns, 1);
      else
        capture_writer_add_flow_end (writer, thread, time_ns,
                                     action == '>' ? CAPTURE_FLOW_OUT : CAPTURE_FLOW_IN,
                                     g_ascii_strtoull (colon + 2, nullptr, 10));
    }
}

static CaptureExplanation *
explain_span (CaptureWriter *writer, const char *name)
{
  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 1000);
  g_autoptr (CaptureSpan) span = support_pick_span (stats, name, 0, 1000);
  g_autoptr (CaptureBaseline) baseline = capture_baseline_new (stats, span->site->event, nullptr, nullptr);

  return capture_baseline_explain (baseline, span, nullptr, nullptr);
}

/* @expected has a line "FROM-TO DESCRIPTION" for each segment, or is null if there must be no path. */
static void
assert_segments (CaptureWriter *writer, const GArray *path, const char *expected)
{
  g_autoptr (GString) text = g_string_new (nullptr);

  for (guint i = 0; path != nullptr && i < path->len; i++)
    {
      const CapturePathSegment *segment = &g_array_index (path, CapturePathSegment, i);
      g_autofree char *description = capture_describe_segment (capture_writer_get_trace (writer), segment);

      g_string_append_printf (text, "%" PRId64 "-%" PRId64 " %s\n", segment->from_ns, segment->to_ns,
                              description);
    }

  g_assert_cmpstr (path != nullptr ? text->str : nullptr, ==, expected);
}

static void
assert_path (CaptureWriter *writer, const char *name, const char *expected)
{
  g_autoptr (CaptureExplanation) explanation = explain_span (writer, name);

  assert_segments (writer, explanation->critical_path, expected);
}

/* The worker is busy with another request until 70. */
static void
write_queueing (CaptureWriter *writer)
{
  write_thread (writer, MAIN, "0:+accept 2:>9 5:-accept 10:+accept 10:[ 18:>1 20:-accept");
  write_thread (writer, FIRST,
                "4:+worker 5:<9 70:-worker 78:+worker 80:<1 85:+parse 100:-parse 110:] 120:-worker");
}

static void
test_queueing (void)
{
  g_autoptr (CaptureWriter) writer = create_writer ();

  write_queueing (writer);
  g_autoptr (CaptureExplanation) explanation = explain_span (writer, "async");

  assert_segments (writer, explanation->critical_path,
                   "10-18 active in accept\n"
                   "18-80 queueing between accept and worker\n"
                   "80-85 active in worker\n"
                   "85-100 active in parse\n"
                   "100-110 active in worker\n");
  assert_owned_string (
      capture_describe_critical_path (capture_writer_get_trace (writer), explanation->critical_path),
      "62 % queueing between accept and worker");
}

static void
test_rows (void)
{
  g_autoptr (CaptureWriter) writer = create_writer ();
  int64_t remainder_ns;

  write_queueing (writer);
  g_autoptr (CaptureExplanation) explanation = explain_span (writer, "async");
  g_autoptr (GArray) rows = capture_critical_path_select_rows (explanation->critical_path, 4, &remainder_ns);
  const CapturePathRow *worker = &g_array_index (rows, CapturePathRow, 2);

  g_assert_cmpuint (rows->len, ==, 4);
  g_assert_cmpint (remainder_ns, ==, 0);
  g_assert_cmpint (worker->time_ns, ==, 15);
  g_assert_cmpint (worker->longest->from_ns, ==, 100);
}

static void
test_async_causes (void)
{
  g_autoptr (CaptureWriter) writer = create_writer ();
  g_autoptr (GString) text = g_string_new (nullptr);

  write_queueing (writer);
  support_set_state (writer, MAIN, 0, CAPTURE_THREAD_RUNNING);
  support_set_state (writer, FIRST, 0, CAPTURE_THREAD_RUNNING);
  support_add_stall (writer, FIRST, 88, 98, &(CaptureStall){ CAPTURE_CAUSE_IO, "read" }, nullptr);
  g_autoptr (CaptureExplanation) explanation = explain_span (writer, "async");

  for (guint i = 0; i < explanation->causes->len; i++)
    {
      const CaptureCause *cause = &g_array_index (explanation->causes, CaptureCause, i);

      g_string_append_printf (text, "%s %" PRId64 ", ", capture_cause_kind_get_name (cause->kind),
                              cause->time_ns);
    }
  g_assert_cmpstr (text->str, ==, "queueing 62, cpu 28, io 10, ");
}

static void
test_unrelated_flow (void)
{
  g_autoptr (CaptureWriter) writer = create_writer ();

  write_thread (writer, MAIN, "10:[");
  write_thread (writer, SECOND, "0:+other 20:>1 25:-other");
  write_thread (writer, FIRST, "30:+worker 30:<1 40:-worker 50:]");
  assert_path (writer, "async", nullptr);
}

static void
test_event_loop (void)
{
  g_autoptr (CaptureWriter) writer = create_writer ();
  guint site = support_add_site (writer, CAPTURE_EVENT_FREE, "async");

  write_thread (writer, MAIN, "0:[ 5:>1");
  capture_writer_start_span_id (writer, MAIN, site, 1500, 2);
  write_thread (writer, MAIN, "1505:>2");
  write_thread (writer, FIRST, "10:+open 10:<1 20:-open 1510:+open 1510:<2 1520:-open 1600:]");
  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 2000);
  g_autoptr (CaptureSpan) span = support_pick_span (stats, "async", 0, 1000);
  g_autoptr (GArray) path =
      capture_trace_find_critical_path (capture_writer_get_trace (writer), span, nullptr, nullptr);

  assert_segments (writer, path,
                   "0-5 active in main\n"
                   "5-10 queueing between main and open\n"
                   "10-20 active in open\n"
                   "20-1510 active in first\n"
                   "1510-1520 active in open\n"
                   "1520-1600 active in first\n");
}

static void
test_missing_end (void)
{
  g_autoptr (CaptureWriter) writer = create_writer ();

  write_thread (writer, MAIN, "10:[");
  write_thread (writer, FIRST, "20:<1 30:>2");
  write_thread (writer, SECOND, "40:<2 50:]");
  assert_path (writer, "async",
               "10-20 unknown\n"
               "20-30 active in first\n"
               "30-40 queueing between first and second\n"
               "40-50 active in second\n");
}

/* The slower shard is received first. */
static void
test_fan_in (void)
{
  g_autoptr (CaptureWriter) writer = create_writer ();

  write_thread (writer, MAIN, "0:+request 5:>1 10:+gather 90:<2 91:<3 92:-gather 100:-request");
  write_thread (writer, FIRST, "20:+slow 20:<1 85:>2 86:-slow");
  write_thread (writer, SECOND, "8:+fast 8:<1 30:>3 31:-fast");
  assert_path (writer, "request",
               "0-5 active in request\n"
               "5-20 queueing between request and slow\n"
               "20-85 active in slow\n"
               "85-90 queueing between slow and gather\n"
               "90-92 active in gather\n"
               "92-100 active in request\n");
}

static void
test_result_was_ready (void)
{
  g_autoptr (CaptureWriter) writer = create_writer ();

  write_thread (writer, MAIN,
                "0:+request 5:>1 10:+compute 80:-compute 81:+gather 82:<2 83:-gather 100:-request");
  write_thread (writer, FIRST, "8:+shard 8:<1 30:>2 31:-shard");
  assert_path (writer, "request", nullptr);
}

static void
test_running_thread (void)
{
  g_autoptr (CaptureWriter) writer = create_writer ();

  write_thread (writer, MAIN, "0:+request 5:>1 82:<2 100:-request");
  write_thread (writer, FIRST, "8:+shard 8:<1 30:>2 31:-shard");
  support_set_state (writer, MAIN, 0, CAPTURE_THREAD_RUNNING);
  assert_path (writer, "request", nullptr);
}

static void
test_independent_producer (void)
{
  g_autoptr (CaptureWriter) writer = create_writer ();

  write_thread (writer, MAIN, "0:+request 10:+compute 40:-compute 40:+wait 74:-wait 75:<1 100:-request");
  write_thread (writer, FIRST, "0:+produce 72:>1 73:-produce");
  assert_path (writer, "request",
               "0-10 active in request\n"
               "10-40 active in compute\n"
               "40-72 active in produce\n"
               "72-75 queueing between produce and request\n"
               "75-100 active in request\n");
}

static void
test_join_on_worker (void)
{
  g_autoptr (CaptureWriter) writer = create_writer ();

  write_thread (writer, MAIN, "0:[ 5:>1");
  write_thread (writer, FIRST, "10:+job 10:<1 12:>2 15:+compute 80:-compute 85:<3 90:] 95:-job");
  write_thread (writer, SECOND, "14:+prefetch 14:<2 30:>3 31:-prefetch");
  assert_path (writer, "async",
               "0-5 active in main\n"
               "5-10 queueing between main and job\n"
               "10-15 active in job\n"
               "15-80 active in compute\n"
               "80-90 active in job\n");
}

static void
test_lock_and_waker (void)
{
  g_autoptr (CaptureWriter) writer = create_writer ();
  const CaptureStall lock = { CAPTURE_CAUSE_LOCK, "futex", .lock_address = 64,
                              .owner = { 100, 101, "first" } };
  const CaptureStall wait = { CAPTURE_CAUSE_WAIT, "futex", .waker = { 100, 102, "second" } };

  write_thread (writer, MAIN, "0:+request 20:+store 70:-store 100:-request");
  write_thread (writer, FIRST, "0:+encode 40:-encode 40:+flush 90:-flush");
  write_thread (writer, SECOND, "0:+render 100:-render");
  for (guint thread = MAIN; thread <= SECOND; thread++)
    support_set_state (writer, thread, 0, CAPTURE_THREAD_RUNNING);
  support_add_stall (writer, MAIN, 20, 70, &lock, nullptr);
  support_add_stall (writer, MAIN, 80, 90, &wait, nullptr);
  support_add_stall (writer, FIRST, 40, 90, &(CaptureStall){ CAPTURE_CAUSE_IO, "fsync" }, nullptr);
  assert_path (writer, "request",
               "0-20 running in request\n"
               "20-40 waiting for a lock in store, while first was running in encode\n"
               "40-70 waiting for a lock in store, while first was waiting for I/O in flush\n"
               "70-80 running in request\n"
               "80-90 waiting in request, while second was running in render\n"
               "90-100 running in request\n");
}

static void
test_task (void)
{
  g_autoptr (CaptureWriter) writer = create_writer ();

  write_thread (writer, MAIN, "0:( 0:+fetch 8:>1 10:)");
  write_thread (writer, SECOND, "20:+query 20:<1 50:>2 51:-query");
  write_thread (writer, FIRST, "60:( 62:<2 70:)");
  write_thread (writer, MAIN, "90:( 92:+reply 98:-reply 100:-fetch 101:)");
  assert_path (writer, "fetch",
               "0-8 active in fetch\n"
               "8-20 queueing between fetch and query\n"
               "20-50 active in query\n"
               "50-62 queueing between query and fetch\n"
               "62-70 active in fetch\n"
               "70-90 suspended in fetch\n"
               "90-92 active in fetch\n"
               "92-98 active in reply\n"
               "98-100 active in fetch\n");
}

static void
test_flow_cycle (void)
{
  g_autoptr (CaptureWriter) writer = create_writer ();

  write_thread (writer, MAIN, "0:+request 50:>1 50:<2 100:-request");
  write_thread (writer, FIRST, "50:<1 50:>2");
  assert_path (writer, "request", "0-100 active in request\n");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/critical-path/queueing-excludes-other-requests", test_queueing);
  g_test_add_func ("/critical-path/rows-add-up-equal-segments", test_rows);
  g_test_add_func ("/critical-path/gives-causes-to-an-async-span", test_async_causes);
  g_test_add_func ("/critical-path/ignores-a-flow-of-another-request", test_unrelated_flow);
  g_test_add_func ("/critical-path/skips-a-later-request-on-an-event-loop", test_event_loop);
  g_test_add_func ("/critical-path/is-unknown-before-an-unmatched-end", test_missing_end);
  g_test_add_func ("/critical-path/fan-in-follows-the-last-result", test_fan_in);
  g_test_add_func ("/critical-path/omits-a-result-that-was-ready", test_result_was_ready);
  g_test_add_func ("/critical-path/running-thread-is-not-waiting", test_running_thread);
  g_test_add_func ("/critical-path/has-a-producer-only-during-the-wait", test_independent_producer);
  g_test_add_func ("/critical-path/omits-a-result-that-was-ready-on-a-worker", test_join_on_worker);
  g_test_add_func ("/critical-path/shows-the-work-of-lock-owners-and-wakers", test_lock_and_waker);
  g_test_add_func ("/critical-path/follows-flows-out-of-and-into-a-task", test_task);
  g_test_add_func ("/critical-path/ends-on-a-cycle-of-simultaneous-flows", test_flow_cycle);

  return g_test_run ();
}
