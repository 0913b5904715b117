/* Writes packed traces with every kind of entry and attribute to the current directory, for make.py and
 * test_files.py. */
#include "format/capture-named-attributes.h"
#include "trace/capture-bookmarks.h"
#include "writer/capture-writer-flows.h"
#include "writer/capture-writer-internal.h"
#include "writer/capture-writer-observed.h"
#include "writer/capture-writer-tasks.h"

#include <math.h>

#define US INT64_C (1000)
#define SITE(kind, name)                                                                                     \
  capture_writer_add_site (writer, CAPTURE_EVENT_##kind, "golden", name, "app.c", __LINE__, "main")
#define ARGS(json) (&(CaptureAnnotation){ json, strlen (json) })

enum
{
  MAIN,
  WORKER,
  OTHER_RANK,
};

static void
write_zones (CaptureWriter *writer)
{
  capture_writer_begin_zone (writer, MAIN, SITE (ZONE, "main"), 10 * US);
  capture_writer_add_data (writer, MAIN, SITE (ZONE, "main"), 11 * US, INT64_MIN);
  capture_writer_begin_zone (writer, MAIN, SITE (ZONE, "send"), 20 * US);
  capture_writer_annotate_zone (writer, MAIN, ARGS ("{\"to\":\"worker\"}"));
  capture_writer_annotate_zone (writer, MAIN, ARGS ("{\"sizes\":[1,2.5,null]}"));
  capture_writer_add_work (writer, MAIN, 0, 21 * US, 3000, 4096);
  capture_writer_end_zone (writer, MAIN, SITE (ZONE, "send"), 28 * US);

  capture_writer_begin_zone (writer, WORKER, SITE (ZONE, "größe 名前"), 30 * US);
  capture_writer_end_zone (writer, WORKER, SITE (ZONE, "größe 名前"), 40 * US);

  /* Enough for the columns to be compressed, with steps on both sides of 7 bits. */
  for (int64_t i = 0; i < 60; i++)
    {
      capture_writer_begin_zone (writer, OTHER_RANK, SITE (ZONE, "step"), (10 + i) * US);
      capture_writer_end_zone (writer, OTHER_RANK, SITE (ZONE, "step"), (10 + i) * US + 100 + i);
    }
}

static void
write_signals (CaptureWriter *writer, int64_t ns)
{
  capture_writer_add_counter (writer, MAIN, SITE (COUNTER, "depth"), ns, (double) ns / -7);
  capture_writer_add_annotated_mark (writer, MAIN, SITE (MARK, "checkpoint"), ns + 1, ARGS ("{\"n\":1}"));
  capture_writer_add_frame (writer, MAIN, SITE (FRAME, "frame"), ns + 2, 16000 * US);
  capture_writer_add_log (writer, WORKER, SITE (LOG, "disk"), ns + 3, "not UTF-8: \xff");
}

/* Spaces fill a span's attributes to their size limit, and compress to almost nothing. */
static void
write_full_span (CaptureWriter *writer)
{
  g_autofree char *padded = g_strnfill (CAPTURE_MAX_ATTRIBUTES_SIZE - 16, ' ');
  guint site = SITE (FREE, "full");

  padded[0] = '{';
  padded[1] = '}';
  capture_writer_start_span_id (writer, MAIN, site, 300 * US, 1);
  capture_writer_annotate_span_id (writer, MAIN, site, 300 * US, 1, ARGS (padded));
  for (int64_t ns = 301 * US; ns < 310 * US; ns += 2 * US)
    {
      capture_writer_pause_span_id (writer, MAIN, site, ns, 1);
      capture_writer_resume_span_id (writer, MAIN, site, ns + US, 1);
    }
  capture_writer_add_data_id (writer, MAIN, site, 311 * US, 1, 5);
  capture_writer_stop_span_id (writer, MAIN, site, 320 * US, 1);
}

static void
write_faults (CaptureWriter *writer)
{
  capture_writer_take_warning (writer, capture_diagnostic_new_text ("A warning that names “itself”."));
  capture_writer_end_zone (writer, WORKER, SITE (ZONE, "never begun"), 400 * US);
  capture_writer_add_work (writer, WORKER, SITE (ZONE, "no zone"), 401 * US, 1, 1);
  capture_writer_begin_zone (writer, WORKER, SITE (ZONE, "outer"), 410 * US);
  capture_writer_begin_zone (writer, WORKER, SITE (ZONE, "never ended"), 411 * US);
  capture_writer_end_zone (writer, WORKER, SITE (ZONE, "misspelt"), 412 * US);
  capture_writer_end_zone (writer, WORKER, SITE (ZONE, "outer"), 413 * US);
  capture_writer_stop_span (writer, WORKER, SITE (FREE, "never started"), 420 * US);
  capture_writer_add_data (writer, WORKER, SITE (FREE, "never started"), 421 * US, 1);
  capture_writer_add_counter (writer, WORKER, SITE (COUNTER, "depth"), 422 * US, NAN);

  /* Reaching these limits would make the file large. */
  capture_writer_warn (writer, CAPTURE_WARNING_TOO_DEEP, WORKER, SITE (ZONE, "deep"), 0, 430 * US);
  capture_writer_warn (writer, CAPTURE_WARNING_TOO_MANY_OPEN, WORKER, SITE (FREE, "many"), 0, 431 * US);
  capture_writer_warn (writer, CAPTURE_WARNING_TOO_MANY_WARNINGS, WORKER, 0, 0, 432 * US);
  capture_writer_count_lost (writer, 431 * US, 2);

  capture_writer_begin_zone (writer, WORKER, SITE (ZONE, "end lost"), 440 * US);
  capture_writer_add_loss (writer, WORKER, 441 * US, 450 * US, 7);
  capture_writer_add_lost_end (writer, WORKER, 441 * US);
  capture_writer_add_lost_begin (writer, WORKER, 450 * US);
  capture_writer_add_lost_end (writer, WORKER, 451 * US);
}

static void
add_bookmarks (const char *path)
{
  g_autoptr (CaptureTrace) trace = capture_trace_open (path, nullptr, nullptr);
  g_autoptr (CaptureStats) stats = capture_trace_query_stats (trace, 19 * US, 29 * US, nullptr, nullptr);
  CaptureBookmark bookmarks[] = {
    { 0, 5 * US, 5 * US, "removed" },
    { 0, 50 * US, 60 * US, "first thoughts" },
    { 0, 20 * US, 28 * US, "on a span", stats->threads[MAIN]->root->children[0]->children[0]->event, MAIN },
  };

  for (guint i = 0; i < G_N_ELEMENTS (bookmarks); i++)
    g_assert_true (capture_trace_put_bookmark (trace, &bookmarks[i], nullptr));
  bookmarks[1].text = "second thoughts";
  g_assert_true (capture_trace_put_bookmark (trace, &bookmarks[1], nullptr));
  g_assert_true (capture_trace_remove_bookmark (trace, bookmarks[0].id, nullptr));
}

static void
write_timeline (const char *path)
{
  g_autoptr (CaptureWriter) writer = capture_writer_new (path, nullptr);

  capture_writer_set_origin (writer, INT64_C (1700000000123456789), 5000000 * US);
  capture_writer_label_process (writer, capture_writer_add_process (writer, 100, "app", "golden"), 0, -1);
  capture_writer_label_process (writer, capture_writer_add_process (writer, 200, "app", "golden-2"), 1, 3);
  capture_writer_add_thread (writer, 0, 100, "main", 0);
  capture_writer_add_thread (writer, 0, 101, "unnamed", 5 * US);
  capture_writer_add_thread (writer, 1, 200, "main", 0);

  write_zones (writer);
  capture_writer_start_span (writer, MAIN, SITE (FREE, "copy"), 50 * US);
  capture_writer_start_span (writer, MAIN, SITE (FREE, "copy"), 51 * US);
  capture_writer_start_span_id (writer, MAIN, SITE (FREE, "cancelled"), 52 * US, 9);
  write_signals (writer, 60 * US);
  g_assert_true (capture_writer_flush (writer, 100 * US, nullptr));

  capture_writer_rename_thread (writer, WORKER, "worker");
  capture_writer_cancel_span_id (writer, MAIN, SITE (FREE, "cancelled"), 110 * US, 9);
  capture_writer_add_data (writer, WORKER, SITE (FREE, "copy"), 120 * US, 42);
  capture_writer_stop_span (writer, WORKER, SITE (FREE, "copy"), 130 * US);
  capture_writer_add_data (writer, MAIN, SITE (FREE, "copy"), 140 * US, 43);
  write_signals (writer, 200 * US);
  write_full_span (writer);
  write_faults (writer);
  capture_writer_end_thread (writer, WORKER, 500 * US);
  capture_writer_end_process (writer, 1, 600 * US);

  /* An hour later, so that times exceed 32 bits. */
  capture_writer_begin_zone (writer, MAIN, SITE (ZONE, "late"), 3600000000 * US);
  capture_writer_end_zone (writer, MAIN, SITE (ZONE, "late"), 3600000001 * US);
  g_assert_true (capture_writer_finish (writer, 3600000002 * US, nullptr));
}

static void
write_weights (const char *path, CaptureWeight weight, int64_t unit_ns)
{
  g_autoptr (CaptureWriter) writer = capture_writer_new (path, nullptr);

  capture_writer_set_weight (writer, weight, unit_ns);
  capture_writer_add_thread (writer, capture_writer_add_process (writer, 1, "stacks", "golden"), 1, "all", 0);
  capture_writer_begin_zone (writer, MAIN, SITE (ZONE, "main"), 0);
  capture_writer_begin_zone (writer, MAIN, SITE (ZONE, "parse"), 0);
  capture_writer_end_zone (writer, MAIN, SITE (ZONE, "parse"), 3 * unit_ns);
  capture_writer_end_zone (writer, MAIN, SITE (ZONE, "main"), 10 * unit_ns);
  g_assert_true (capture_writer_finish (writer, 10 * unit_ns, nullptr));
}

/* Enough for each sequence to have columns, and both warnings about attributes. */
static void
write_attributes (CaptureWriter *writer, int64_t time_ns)
{
  guint site = SITE (ZONE, "lookup");

  for (int64_t i = 0; i < 40; i++)
    {
      const CaptureAttribute attributes[] = { { "row", capture_value_from_integer (-i) },
                                              { "ratio", capture_value_from_real ((double) i * 0.1) },
                                              { "user",
                                                capture_value_from_string (i % 2 == 0 ? "ana" : "bo") } };

      capture_writer_begin_zone (writer, MAIN, site, time_ns + 2 * i);
      for (guint j = 0; j < G_N_ELEMENTS (attributes); j++)
        capture_writer_set_zone_attribute (writer, MAIN, site, time_ns + 2 * i, &attributes[j]);
      capture_writer_annotate_zone (writer, MAIN, ARGS ("{\"size\":1e3,\"tags\":[null]}"));
      capture_writer_add_data (writer, MAIN, site, time_ns + 2 * i, i);
      capture_writer_add_datum (writer, MAIN, site, time_ns + 2 * i,
                                capture_value_from_real ((double) i / 3));
      capture_writer_end_zone (writer, MAIN, site, time_ns + 2 * i + 1);
    }

  time_ns += 100;
  capture_writer_set_zone_attribute (writer, MAIN, site, time_ns, &(CaptureAttribute){ "outside" });
  capture_writer_begin_zone (writer, MAIN, SITE (ZONE, "many keys"), time_ns);
  for (guint i = 0; i <= CAPTURE_MAX_KEYS_PER_SPAN; i++)
    {
      g_autofree char *key = g_strdup_printf ("%u", i);

      capture_writer_set_zone_attribute (writer, MAIN, site, time_ns, &(CaptureAttribute){ key });
    }
  capture_writer_end_zone (writer, MAIN, SITE (ZONE, "many keys"), time_ns);
}

static void
write_tracks (const char *path)
{
  g_autoptr (CaptureWriter) writer = capture_writer_new (path, nullptr);
  guint process = capture_writer_add_process (writer, 1, "app", "golden");
  guint queue = capture_writer_add_track (writer, (CaptureTrack){ .kind = CAPTURE_TRACK_DEVICE_QUEUE,
                                                                  .process = process,
                                                                  .number = 3,
                                                                  .name = "queue",
                                                                  .start_ns = US });
  guint cpu = capture_writer_add_track (
      writer, (CaptureTrack){ .kind = CAPTURE_TRACK_CPU, .process = CAPTURE_NO_PROCESS, .name = "cpu" });

  capture_writer_add_thread (writer, process, 1, "main", 0);
  guint launch = capture_writer_add_function_site (writer, "", "launch",
                                                   &(CaptureFunctionId){ "launch", "app.c", 1 }, "launch");
  capture_writer_enable_scope_ids (writer, MAIN, 1);
  capture_writer_begin_zone (writer, MAIN, launch, US);
  capture_writer_begin_scope (writer, MAIN, SITE (ZONE, "coroutine"), US, 1);
  capture_writer_add_flow_end (writer, MAIN, US, CAPTURE_FLOW_OUT, 7);
  capture_writer_end_zone (writer, MAIN, launch, 2 * US);
  capture_writer_add_flow_end (writer, MAIN, 2 * US, CAPTURE_FLOW_IN, 7);
  capture_writer_end_scope (writer, MAIN, SITE (ZONE, "coroutine"), 3 * US, (CaptureScopeId){ 1, 1 });
  write_attributes (writer, 3 * US);
  capture_writer_begin_track_zone (writer, queue, SITE (ZONE, "kernel"), 3 * US);
  capture_writer_begin_track_zone (writer, cpu, SITE (ZONE, "idle"), 4 * US);
  g_assert_true (capture_writer_flush (writer, 5 * US, nullptr));
  capture_writer_end_track_zone (writer, queue, 6 * US);
  capture_writer_end_track (writer, queue, 7 * US);
  g_assert_true (capture_writer_finish (writer, 8 * US, nullptr));
}

static void
write_tasks (const char *path)
{
  g_autoptr (CaptureWriter) writer = capture_writer_new (path, nullptr);
  guint process = capture_writer_add_process (writer, 1, "app", "golden");
  guint first = capture_writer_add_thread (writer, process, 1, "main", 0);
  guint second = capture_writer_add_thread (writer, process, 2, "worker", 0);

  capture_writer_enter_task (writer, first, SITE (TASK, "job"), US, 7);
  capture_writer_begin_zone (writer, first, SITE (ZONE, "step"), 2 * US);
  capture_writer_leave_task (writer, first, 3 * US);
  g_assert_true (capture_writer_flush (writer, 4 * US, nullptr));
  capture_writer_enter_task (writer, second, CAPTURE_UNNAMED_TASK, 5 * US, 7);
  capture_writer_end_zone (writer, second, SITE (ZONE, "step"), 6 * US);
  capture_writer_end_task (writer, second, 7 * US, 7);
  g_assert_true (capture_writer_finish (writer, 8 * US, nullptr));
}

static void
write_observations (const char *path)
{
  static const CaptureStackFrame outer = { "main", "/bin/app", "", "app.c", 7, "app.c", 5 };
  static const CaptureStackFrame inner = { "lock", "/lib/libc.so.6", "ab12", "", 0, "", 0, 0x900 };
  const CaptureStack stack = { (const CaptureStackFrame *[]){ &inner, &outer }, 2 };
  const CaptureStall stall = { CAPTURE_CAUSE_LOCK, "futex", nullptr, 0x4040, "mutex", "guard",
                               { 1, 2, "owner" } };
  g_autoptr (CaptureWriter) writer = capture_writer_new (path, nullptr);
  guint process = capture_writer_add_process (writer, 1, "app", "golden");
  guint idle = capture_writer_add_observed_thread (writer, process, 2, "owner", 0);
  guint thread = capture_writer_add_thread (writer, process, 1, "main", 0);

  capture_writer_begin_zone (writer, thread, SITE (ZONE, "step"), US);
  capture_writer_end_zone (writer, thread, SITE (ZONE, "step"), 7 * US);
  capture_writer_add_sample (writer, thread, 3 * US, US, &stack);
  capture_writer_set_thread_state (writer, thread, 4 * US,
                                   &(CaptureStateChange){ CAPTURE_THREAD_BLOCKED, &stall, stack });
  capture_writer_set_thread_state (writer, thread, 6 * US, &(CaptureStateChange){ CAPTURE_THREAD_UNKNOWN });
  capture_writer_set_thread_state (writer, idle, 0, &(CaptureStateChange){ CAPTURE_THREAD_RUNNING });
  g_assert_true (capture_writer_finish (writer, 8 * US, nullptr));
}

int
main (void)
{
  write_timeline ("timeline.pvtrace");
  add_bookmarks ("timeline.pvtrace");
  write_tracks ("tracks.pvtrace");
  write_tasks ("tasks.pvtrace");
  write_observations ("observed.pvtrace");
  write_weights ("weighs-time.pvtrace", CAPTURE_WEIGHT_TIME, 1);
  write_weights ("weighs-count.pvtrace", CAPTURE_WEIGHT_COUNT, 1000000);
  write_weights ("weighs-bytes.pvtrace", CAPTURE_WEIGHT_BYTES, 1000);

  return 0;
}
