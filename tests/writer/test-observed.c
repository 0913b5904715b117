/* Tests the stored layout of thread states and stack samples, and their join with zones. */
#include "observed.h"

#include "format/capture-observed-event.h"
#include "trace/capture-trace-internal.h"

#define assert_stream(writer, kind, expected)                                                                \
  assert_owned_string (support_format_stream (capture_writer_get_trace (writer), kind, 0), expected)

static void
add_sample (CaptureWriter *writer, int64_t time_ns, const char *text)
{
  CaptureStack stack = support_parse_stack (text);

  capture_writer_add_sample (writer, 0, time_ns, 10, &stack);
}

static CaptureCatalog *
finish_catalog (CaptureWriter *writer)
{
  g_assert_true (capture_writer_finish (writer, 0, nullptr));
  return capture_writer_get_trace (writer)->catalog;
}

static void
test_samples (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);

  support_add_zone (writer, 0, support_add_site (writer, CAPTURE_EVENT_ZONE, "step"), 20, 42);
  add_sample (writer, 10, "main f:1");
  add_sample (writer, 20, "main f:2");
  add_sample (writer, 30, "main f:1");
  add_sample (writer, 42, "main g:3");
  add_sample (writer, 90, "... g:3");
  g_assert_true (capture_writer_finish (writer, 200, nullptr));

  assert_stream (writer, CAPTURE_STREAM_SAMPLES,
                 "main 0..20(f 0..20(@1 0..10 @2 10..20)) "
                 "step 20..42(main 20..42(f 20..30(@1 20..30) g 30..42(@3 32..42))) "
                 "[truncated] 80..90(g 80..90(@3 80..90))");
}

static void
test_states (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);

  support_add_zone (writer, 0, support_add_site (writer, CAPTURE_EVENT_ZONE, "step"), 20, 60);
  support_set_state (writer, 0, 0, CAPTURE_THREAD_RUNNING);
  support_add_stall (writer, 0, 30, 40, &(CaptureStall){ CAPTURE_CAUSE_IO }, "read:5");
  support_set_state (writer, 0, 50, CAPTURE_THREAD_RUNNABLE);
  support_set_state (writer, 0, 70, CAPTURE_THREAD_UNKNOWN);
  support_set_state (writer, 0, 80, CAPTURE_THREAD_BLOCKED);
  g_assert_true (capture_writer_flush (writer, 100, nullptr));

  assert_stream (
      writer, CAPTURE_STREAM_THREAD_STATES,
      "running 0..30 blocked 30..40(io 30..40(step 30..40(read 30..40(@5 30..40)))) running 40..50 "
      "runnable 50..70(step 50..60) blocked 80..open");
}

static void
test_idle_frames (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);

  add_sample (writer, 10, "main");
  g_assert_true (capture_writer_flush (writer, 100, nullptr));
  g_assert_true (capture_writer_flush (writer, 200, nullptr));

  assert_stream (writer, CAPTURE_STREAM_SAMPLES, "main 0..10(@10 0..10)");
}

static void
test_lifetime (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  guint id = capture_writer_add_observed_thread (writer, 0, 5, "worker", 50);
  CaptureThread thread;

  capture_writer_end_thread (writer, id, 60);
  capture_writer_end_process (writer, 0, 60);
  support_set_state (writer, id, 40, CAPTURE_THREAD_RUNNING);
  support_set_state (writer, id, 70, CAPTURE_THREAD_UNKNOWN);
  g_assert_true (capture_writer_finish (writer, 100, nullptr));

  g_assert_true (capture_catalog_get_thread (capture_writer_get_trace (writer)->catalog, id, &thread));
  g_assert_cmpint (thread.start_ns, ==, 40);
  g_assert_cmpint (thread.end_ns, ==, 70);
}

static void
test_probe_order (void)
{
  static const guint expected_orders[] = { 1, 3, 0, 2 };
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  CaptureThread thread;

  capture_writer_add_observed_thread (writer, 0, 2, "late", 0);
  capture_writer_add_observed_thread (writer, 0, 3, "never", 0);
  capture_writer_add_thread (writer, 0, 4, "early", 0);
  capture_writer_mark_thread_probed (writer, 1);
  capture_writer_mark_thread_probed (writer, 0);

  CaptureCatalog *catalog = finish_catalog (writer);
  for (guint id = 0; capture_catalog_get_thread (catalog, id, &thread); id++)
    g_assert_cmpuint (thread.probe_order, ==, expected_orders[id]);
}

static void
test_homonyms (void)
{
  static const CaptureStackFrame first = { "compare", "/bin/app", "", "a.c", 3, "a.c", 1, 0x100 };
  static const CaptureStackFrame inlined = { "compare", "/bin/app", "", "a.c", 4, "a.c", 1, 0 };
  static const CaptureStackFrame second = { "compare", "/bin/app", "", "b.c", 3, "b.c", 1, 0x200 };
  const CaptureStackFrame *frames[] = { &inlined, &second, &first };
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  const CaptureFunctionId id = { "compare", "a.c", 1, 0, "/bin/app" };

  support_add_zone (writer, 0, capture_writer_add_function_site (writer, "app", "compare", &id, ""), 0, 10);
  capture_writer_add_sample (writer, 0, 10, 10, &(CaptureStack){ frames, G_N_ELEMENTS (frames) });
  finish_catalog (writer);

  assert_stream (writer, CAPTURE_STREAM_SAMPLES,
                 "compare 0..10(compare [a.c] 0..10(compare [b.c] 0..10(compare [a.c] 0..10(@4 0..10))))");
}

static void
test_stall_limit (void)
{
  constexpr int64_t N_STALLS = 17000;
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);

  for (int64_t i = 0; i < N_STALLS; i++)
    {
      g_autofree char *peer = g_strdup_printf ("TCP client %d", (int) i);

      support_add_stall (writer, 0, 2000 * i, 2000 * i + 1000,
                         &(CaptureStall){ CAPTURE_CAUSE_IO, "read", peer }, nullptr);
    }

  CaptureCatalog *catalog = finish_catalog (writer);
  guint n_events = capture_catalog_get_totals (catalog).n_events;
  const CaptureStall *last = capture_catalog_get_stall (catalog, n_events - 1);
  g_assert_cmpuint (n_events, <, N_STALLS);
  g_assert_cmpstr (capture_catalog_get_stall (catalog, n_events - 2)->path, !=, nullptr);
  g_assert_cmpuint (last->kind, ==, CAPTURE_CAUSE_IO);
  g_assert_cmpstr (last->syscall, ==, "read");
  g_assert_null (last->path);
}

typedef struct
{
  int64_t time_ns;
  guint path_hash; /* of the events that are open after this record */
} ZoneRecord;

/* Adds random zones over several blocks, and returns a ZoneRecord for each begin and end. */
static GArray *
add_random_zones (CaptureWriter *writer, GRand *random, guint n_sites, int max_gap_ns)
{
  GArray *records = g_array_new (false, false, sizeof (ZoneRecord));
  guint sites[8];
  guint hashes[1 + G_N_ELEMENTS (sites)] = {};
  guint depth = 0;
  int64_t time_ns = 0;

  for (guint i = 0; i < n_sites; i++)
    {
      g_autofree char *name = g_strdup_printf ("zone %u", i);

      g_assert_cmpuint (support_add_site (writer, CAPTURE_EVENT_ZONE, name), ==, i);
    }

  g_array_append_vals (records, &(ZoneRecord){}, 1);
  while (records->len < 120'000)
    {
      time_ns += g_rand_int_range (random, 0, g_rand_int_range (random, 0, 500) == 0 ? 40'000 : max_gap_ns);
      if (depth == 0 || (depth < G_N_ELEMENTS (sites) && g_rand_boolean (random)))
        {
          sites[depth] = (guint) g_rand_int_range (random, 0, (int) n_sites);
          capture_writer_begin_zone (writer, 0, sites[depth], time_ns);
          hashes[depth + 1] = hashes[depth] * 1009 + sites[depth] + 1;
          depth++;
        }
      else
        capture_writer_end_zone (writer, 0, sites[--depth], time_ns);

      g_array_append_vals (records, &(ZoneRecord){ time_ns, hashes[depth] }, 1);
      if (records->len % 50'000 == 0)
        g_assert_true (capture_writer_flush (writer, time_ns, nullptr));
    }

  return records;
}

static guint
hash_zone_path (const CaptureSpans *spans, uint32_t index)
{
  guint hash = 0;

  for (guint factor = 1; index != 0; index = spans->call_paths[index].parent, factor *= 1009)
    hash += (spans->call_paths[index].event + 1) * factor;

  return hash;
}

static void
check_join (guint n_sites, int max_gap_ns, int max_sample_gap_ns)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (n_sites);
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  g_autoptr (GArray) array = add_random_zones (writer, random, n_sites, max_gap_ns);
  const ZoneRecord *records = &g_array_index (array, ZoneRecord, 0);
  guint n_unchecked = 0;
  guint position = 0;

  for (int64_t time_ns = 1; time_ns < records[array->len - 1].time_ns + 2 * (int64_t) max_sample_gap_ns;
       time_ns += g_rand_int_range (random, 1, max_sample_gap_ns), n_unchecked++)
    add_sample (writer, time_ns, nullptr);
  finish_catalog (writer);

  g_auto (CaptureStreamView) stream = capture_index_get_view (capture_writer_get_trace (writer)->index,
                                                              (CaptureStreamId){ CAPTURE_STREAM_SAMPLES, 0 });
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (&stream, CAPTURE_SPAN_BOUNDS_ALL, nullptr);
  while (capture_index_walk_next_block (&walk))
    for (uint32_t i = 0; i < walk.content.spans->n_finished; i++)
      {
        const CaptureCallPath *call_path = capture_spans_get_call_path (walk.content.spans, i);

        if (call_path->site->event->kind != CAPTURE_EVENT_SAMPLE)
          continue;

        while (position + 1 < array->len &&
               records[position + 1].time_ns < walk.content.spans->spans[i].end_ns)
          position++;
        g_assert_cmpuint (hash_zone_path (walk.content.spans, call_path->parent), ==,
                          records[position].path_hash);
        n_unchecked--;
      }

  g_assert_cmpuint (n_unchecked, ==, 0);
}

static void
test_join (void)
{
  check_join (5, 60, 3000);
  check_join (7, 300, 400'000);
  check_join (300, 300, 400'000);
  check_join (17'000, 100, 20'000);
}

static void
test_rounded_states (void)
{
  constexpr int64_t N_ZONES = 5000;
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  guint site = support_add_site (writer, CAPTURE_EVENT_ZONE, "wait");
  int64_t n_copies = 0;

  for (int64_t i = 0; i < N_ZONES; i++)
    {
      support_add_zone (writer, 0, site, 10'007 * i, 10'007 * i + 5000);
      support_add_stall (writer, 0, 10'007 * i, 10'007 * i + 5000, nullptr, nullptr);
    }
  finish_catalog (writer);

  g_auto (CaptureStreamView) stream = capture_index_get_view (
      capture_writer_get_trace (writer)->index, (CaptureStreamId){ CAPTURE_STREAM_THREAD_STATES, 0 });
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (&stream, CAPTURE_SPAN_BOUNDS_ALL, nullptr);
  while (capture_index_walk_next_block (&walk))
    for (uint32_t i = 0; i < walk.content.spans->n_finished; i++)
      if (capture_spans_get_call_path (walk.content.spans, i)->depth == 1)
        {
          int64_t zone_start_ns = 10'007 * n_copies++;

          g_assert_cmpuint ((uint64_t) (walk.content.spans->spans[i].start_ns - zone_start_ns), <, 256);
          g_assert_cmpuint ((uint64_t) (zone_start_ns + 5000 - walk.content.spans->spans[i].end_ns), <, 256);
        }

  g_assert_cmpint (n_copies, ==, N_ZONES);
}

static void
test_not_spans (void)
{
  g_autofree char *path = support_make_path ("observed.pvtrace");
  g_autoptr (CaptureTrace) written = support_create_observed_trace (path);
  g_autoptr (CaptureTrace) trace = support_open_trace (path);
  g_autoptr (CaptureStats) stats = support_query_all (trace);

  g_assert_cmpuint (stats->n_spans, ==, 2);
  g_assert_cmpuint (stats->n_events, ==, 2);
  g_assert_cmpuint (stats->n_signals, ==, 0);
  g_assert_cmpuint (capture_trace_get_info (trace).n_spans, ==, 2);
  g_assert_true (capture_trace_get_info (trace).has_samples);
  g_assert_true (capture_trace_get_info (trace).has_thread_states);
  assert_no_warning (stats);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/observed/samples-share-frames-below-their-zones", test_samples);
  g_test_add_func ("/observed/states-nest-stall-zones-and-stack", test_states);
  g_test_add_func ("/observed/frames-of-idle-thread-are-closed", test_idle_frames);
  g_test_add_func ("/observed/states-extend-thread-lifetime", test_lifetime);
  g_test_add_func ("/observed/probe-order-follows-first-probes", test_probe_order);
  g_test_add_func ("/observed/homonyms-stay-distinct-and-zone-keeps-name", test_homonyms);
  g_test_add_func ("/observed/excess-stalls-keep-their-cause", test_stall_limit);
  g_test_add_func ("/observed/join-matches-model-across-blocks", test_join);
  g_test_add_func ("/observed/rounded-intervals-stay-inside-zones", test_rounded_states);
  g_test_add_func ("/observed/samples-and-states-are-not-spans", test_not_spans);

  return g_test_run ();
}
