/* Tests that a stream owned by a track survives every operation that handles streams through their class. */
#include "observed.h"

#include <inttypes.h>

#include "edit/capture-merge.h"
#include "edit/capture-slice.h"
#include "edit/capture-trigger-filter.h"
#include "trace/capture-trace-internal.h"
#include "writer/capture-writer-flows.h"

#define QUEUE_TRACK "queue (kind 2, pid 7, number 3) 10..900: "
#define CPU_TRACK "cpu (kind 1, pid -1, number 0) 0..1000: "
#define ALL_TRACKS                                                                                           \
  QUEUE_TRACK "1 copy 120..150, 0 kernel 100..400, 0 kernel 600..700, " CPU_TRACK "0 idle 500..open, "

static void
add_track_zone (CaptureWriter *writer, guint track, const char *name, int64_t start_ns, int64_t end_ns)
{
  capture_writer_begin_track_zone (writer, track, support_add_site (writer, CAPTURE_EVENT_ZONE, name),
                                   start_ns);
  capture_writer_end_track_zone (writer, track, end_ns);
}

/* Defines the process, its thread, and the two tracks. */
static CaptureWriter *
create_writer (const char *path)
{
  CaptureWriter *writer = capture_writer_new (path, nullptr);
  guint process = capture_writer_add_process (writer, 7, "app", "host");

  capture_writer_add_thread (writer, process, 70, "main", 0);
  capture_writer_add_track (writer, (CaptureTrack){ .kind = CAPTURE_TRACK_DEVICE_QUEUE,
                                                    .process = process,
                                                    .number = 3,
                                                    .name = "queue",
                                                    .start_ns = 10 });
  capture_writer_add_track (
      writer, (CaptureTrack){ .kind = CAPTURE_TRACK_CPU, .process = CAPTURE_NO_PROCESS, .name = "cpu" });

  return writer;
}

/* Writes a stream of every kind. A zone on track 0 is open at the flush. */
static void
write_streams (CaptureWriter *writer)
{
  guint step = support_add_site (writer, CAPTURE_EVENT_ZONE, "step");
  guint job = support_add_site (writer, CAPTURE_EVENT_FREE, "job");

  capture_writer_begin_track_zone (writer, 0, support_add_site (writer, CAPTURE_EVENT_ZONE, "kernel"), 100);
  add_track_zone (writer, 0, "copy", 120, 150);
  g_assert_true (capture_writer_flush (writer, 200, nullptr));

  capture_writer_begin_zone (writer, 0, step, 300);
  capture_writer_start_span (writer, 0, job, 300);
  capture_writer_add_mark (writer, 0, support_add_site (writer, CAPTURE_EVENT_MARK, "mark"), 310);
  capture_writer_add_flow_end (writer, 0, 310, CAPTURE_FLOW_OUT, 1);
  capture_writer_stop_span (writer, 0, job, 320);
  capture_writer_end_zone (writer, 0, step, 320);
  support_add_stall (writer, 0, 300, 310, nullptr, nullptr);
  capture_writer_add_sample (writer, 0, 320, 10, &(CaptureStack){});

  capture_writer_end_track_zone (writer, 0, 400);
  capture_writer_begin_track_zone (writer, 1, support_add_site (writer, CAPTURE_EVENT_ZONE, "idle"), 500);
  add_track_zone (writer, 0, "kernel", 600, 700);
  capture_writer_end_track (writer, 0, 900);
}

static CaptureTrace *
create_trace (const char *path)
{
  g_autoptr (CaptureWriter) writer = create_writer (path);

  write_streams (writer);
  g_assert_true (capture_writer_finish (writer, 1000, nullptr));

  return capture_trace_ref (capture_writer_get_trace (writer));
}

static void
format_spans (const CaptureSpans *spans, uint32_t n_spans, GString *out)
{
  for (uint32_t i = 0; i < n_spans; i++)
    {
      const CaptureDecodedSpan *span = &spans->spans[i];
      const CaptureCallPath *call_path = &spans->call_paths[span->call_path];

      g_assert_cmpuint (span->thread, ==, CAPTURE_NO_THREAD);
      g_string_append_printf (out, "%u %s %" PRId64 "..", call_path->depth, call_path->site->event->name,
                              span->start_ns);
      if (span->flags & CAPTURE_SPAN_OPEN)
        g_string_append (out, "open, ");
      else
        g_string_append_printf (out, "%" PRId64 "%s, ", span->end_ns,
                                span->flags & CAPTURE_SPAN_END_LOST ? " untimed" : "");
    }
}

static void
format_nodes (CaptureTrace *trace, const GArray *nodes, GString *out)
{
  for (guint i = 0; i < nodes->len; i++)
    {
      g_auto (CaptureNodeContent) content = capture_store_load (
          trace->store, CAPTURE_STREAM_TRACK_ZONES, &g_array_index (nodes, CaptureIndexNode, i), false);

      if (content.summary != nullptr)
        format_nodes (trace, content.summary->index_nodes, out);
      else
        format_spans (content.spans, content.spans->n_finished, out);
    }
}

/* Compares each track's definition and zones, as "depth name start..end", with @expected. */
static void
assert_tracks (CaptureTrace *trace, const char *expected)
{
  g_autoptr (GString) actual = g_string_new (nullptr);
  CaptureTrack track;

  for (guint id = 0; capture_catalog_get_track (trace->catalog, id, &track); id++)
    {
      g_auto (CaptureStreamView) stream =
          capture_index_get_view (trace->index, (CaptureStreamId){ CAPTURE_STREAM_TRACK_ZONES, id });
      CaptureProcess process = { .pid = -1 };

      capture_catalog_get_process (trace->catalog, track.process, &process);
      g_string_append_printf (
          actual, "%s (kind %u, pid %" PRId64 ", number %" PRId64 ") %" PRId64 "..%" PRId64 ": ", track.name,
          track.kind, process.pid, track.number, track.start_ns, track.end_ns);
      format_nodes (trace, stream.index_nodes, actual);
      if (stream.open != nullptr)
        format_spans (stream.open, stream.open->n_spans, actual);
    }

  g_assert_cmpstr (actual->str, ==, expected);
}

/* A new stream kind fails here until write_streams() writes it. */
static void
assert_has_every_stream_kind (CaptureTrace *trace)
{
  for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    {
      g_auto (CaptureStreamView) stream = capture_index_get_view (trace->index, (CaptureStreamId){ kind, 0 });

      g_assert_cmpuint (stream.index_nodes->len, >, 0);
    }
}

static void
test_save (void)
{
  g_autofree char *path = support_make_path ("saved.pvtrace");
  g_autoptr (CaptureTrace) live = create_trace (nullptr);
  g_autoptr (CaptureTrace) saved = nullptr;
  g_autoptr (CaptureStats) stats = nullptr;

  assert_tracks (live, ALL_TRACKS);
  g_assert_true (capture_trace_save (live, path, nullptr, nullptr));
  saved = support_open_trace (path);
  stats = support_query_all (saved);

  g_assert_false (capture_trace_get_info (saved).index_rebuilt);
  assert_tracks (saved, ALL_TRACKS);
  assert_has_every_stream_kind (saved);
  assert_no_warning (stats);

  /* The class is not counted. */
  g_assert_cmpuint (stats->n_spans, ==, 2);
  g_assert_cmpuint (capture_trace_get_info (saved).n_spans, ==, 2);
}

/* Opens a copy of the test trace without its index, and without its first block of @dropped_kind. */
static CaptureTrace *
open_without_block (guint dropped_kind)
{
  g_autofree char *path = support_make_path ("source.pvtrace");
  g_autofree char *copy_path = support_make_path ("copy.pvtrace");
  g_autoptr (CaptureTrace) trace = create_trace (path);
  g_auto (CaptureBuffer) copy = { 0 };
  g_autofree char *bytes = nullptr;
  CaptureBlockHeader header;
  bool is_dropped = false;

  g_assert_true (g_file_get_contents (path, &bytes, nullptr, nullptr));
  capture_put_raw (&copy, bytes, CAPTURE_FILE_HEADER_SIZE);
  for (uint64_t offset = CAPTURE_FILE_HEADER_SIZE; offset < trace->data_size;
       offset += CAPTURE_BLOCK_HEADER_SIZE + header.size)
    {
      g_assert_true (capture_block_parse_header ((const uint8_t *) bytes + offset, &header));
      if (is_dropped || header.kind != dropped_kind)
        capture_put_raw (&copy, bytes + offset, CAPTURE_BLOCK_HEADER_SIZE + header.size);
      is_dropped |= header.kind == dropped_kind;
    }

  g_assert_true (g_file_set_contents (copy_path, (const char *) copy.data, (gssize) copy.size, nullptr));
  return support_open_trace (copy_path);
}

static void
test_rebuilt_index (void)
{
  g_autoptr (CaptureTrace) trace = open_without_block (CAPTURE_BLOCK_DIRECTORY);
  g_autoptr (CaptureStats) stats = support_query_all (trace);

  g_assert_true (capture_trace_get_info (trace).index_rebuilt);
  assert_tracks (trace, ALL_TRACKS);
  assert_no_warning (stats);
}

static void
test_missing_block (void)
{
  g_autoptr (CaptureTrace) trace = open_without_block (CAPTURE_BLOCK_TRACK_ZONES);
  g_autoptr (CaptureStats) stats = support_query_all (trace);

  g_assert_true (support_has_warning (stats, "*copy.pvtrace*missing*"));
  assert_tracks (trace, QUEUE_TRACK "0 kernel 100..400, 0 kernel 600..700, " CPU_TRACK "0 idle 500..open, ");
}

static void
test_missing_definitions (void)
{
  g_autoptr (CaptureTrace) trace = open_without_block (CAPTURE_BLOCK_DEFINITIONS);
  g_auto (CaptureStreamView) stream =
      capture_index_get_view (trace->index, (CaptureStreamId){ CAPTURE_STREAM_TRACK_ZONES, 1 });
  CaptureTrack track;

  g_assert_true (capture_catalog_get_track (trace->catalog, 1, &track));
  g_assert_cmpstr (track.name, ==, "");
  g_assert_cmpuint (stream.open->n_spans, ==, 1);
  g_assert_cmpint (stream.open->spans[0].start_ns, ==, 500);
}

static void
test_range (void)
{
  g_autofree char *path = support_make_path ("range.pvtrace");
  g_autoptr (CaptureTrace) trace = create_trace (nullptr);
  g_autoptr (CaptureTrace) range = nullptr;

  g_assert_true (capture_trace_save_range (trace, 110, 650, path, nullptr, nullptr));
  range = support_open_trace (path);

  assert_has_every_stream_kind (range);
  assert_tracks (
      range,
      "queue (kind 2, pid 7, number 3) 0..540: 1 copy 10..40, 0 kernel 0..290 untimed, 0 kernel 490..open, "
      "cpu (kind 1, pid -1, number 0) 0..540: 0 idle 390..open, ");
}

static void
test_merge (void)
{
  g_autoptr (CaptureTrace) trace = create_trace (nullptr);
  g_autoptr (CaptureMerger) merger = capture_merger_new (nullptr, 0, 0, nullptr);
  g_autoptr (CaptureTrace) merged = nullptr;
  CaptureTrack track;

  CaptureMergeSelection whole = { { -1, CAPTURE_TIME_MAX }, .has_metadata = true };
  g_assert_true (
      capture_merger_add (merger, trace, &whole, "first", (CaptureTimeMap){ 0 }, nullptr, nullptr));
  g_assert_true (
      capture_merger_add (merger, trace, &whole, "second", (CaptureTimeMap){ 2000 }, nullptr, nullptr));
  merged = capture_merger_finish (merger, nullptr);

  assert_has_every_stream_kind (merged);
  assert_tracks (merged, ALL_TRACKS "queue (kind 2, pid 7, number 3) 2010..2900: 1 copy 2120..2150, 0 kernel "
                                    "2100..2400, 0 kernel 2600..2700, "
                                    "cpu (kind 1, pid -1, number 0) 2000..3000: 0 idle 2500..open, ");
  g_assert_true (capture_catalog_get_track (merged->catalog, 2, &track));
  g_assert_cmpuint (track.process, ==, 1);
}

static void
test_trigger (void)
{
  const CaptureTrigger trigger = { "kernel", 200 };
  g_autoptr (CaptureWriter) scratch = create_writer (nullptr);
  CaptureTriggerFilter *filter =
      capture_trigger_filter_new (scratch, nullptr, &(CaptureTriggerOptions){ &trigger, 1, 150 }, nullptr);

  write_streams (scratch);

  /* Small steps, so that the range is copied in several, with a zone open between them. */
  for (int64_t now_ns = 350; now_ns <= 1000; now_ns += 50)
    {
      g_assert_true (capture_writer_flush (scratch, now_ns, nullptr));
      g_assert_true (capture_trigger_filter_advance (filter, now_ns));
    }
  g_assert_true (capture_writer_finish (scratch, 1000, nullptr));
  g_assert_true (capture_trigger_filter_finish (filter, nullptr));

  /* Only the first kernel zone is slow, so the range ends at 550. */
  assert_has_every_stream_kind (capture_trigger_filter_get_trace (filter));
  assert_tracks (capture_trigger_filter_get_trace (filter),
                 QUEUE_TRACK "1 copy 120..150, 0 kernel 100..400, " CPU_TRACK "0 idle 500..550 untimed, ");
  capture_trigger_filter_free (filter);
}

static void
test_summary (void)
{
  constexpr int64_t N_ZONES = 40000;
  g_autoptr (CaptureWriter) writer = create_writer (nullptr);
  CaptureTrace *trace = capture_writer_get_trace (writer);
  g_auto (CaptureStreamView) stream = { 0 };
  g_auto (CaptureNodeContent) root = { 0 };
  g_auto (CaptureAggregate) aggregate = { 0 };

  for (int64_t i = 0; i < N_ZONES; i++)
    add_track_zone (writer, 1, "idle", 10 * i, 10 * i + 7);
  g_assert_true (capture_writer_finish (writer, 0, nullptr));

  stream = capture_index_get_view (trace->index, (CaptureStreamId){ CAPTURE_STREAM_TRACK_ZONES, 1 });
  g_assert_cmpuint (stream.index_nodes->len, ==, 1);
  root = capture_store_load (trace->store, stream.id.kind,
                             &g_array_index (stream.index_nodes, CaptureIndexNode, 0), false);
  capture_aggregate_init (&aggregate);
  capture_store_add_to_aggregate (trace->store, stream.id.kind, root.summary, &aggregate);

  g_assert_cmpuint (aggregate.nodes[1].durations.count, ==, N_ZONES);
  g_assert_cmpuint (aggregate.nodes[1].durations.total_ns, ==, 7 * N_ZONES);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/stream-classes/save-keeps-track-stream", test_save);
  g_test_add_func ("/stream-classes/rebuilt-index-has-track-stream", test_rebuilt_index);
  g_test_add_func ("/stream-classes/extension-chain-detects-missing-block", test_missing_block);
  g_test_add_func ("/stream-classes/missing-track-gets-placeholder", test_missing_definitions);
  g_test_add_func ("/stream-classes/range-save-clips-track-stream", test_range);
  g_test_add_func ("/stream-classes/merge-renumbers-tracks", test_merge);
  g_test_add_func ("/stream-classes/trigger-copies-track-stream", test_trigger);
  g_test_add_func ("/stream-classes/track-stream-is-summarised", test_summary);

  return g_test_run ();
}
