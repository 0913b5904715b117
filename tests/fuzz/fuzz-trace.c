/* Fuzz target: packed trace files, with and without an index. */
#include "fuzz.h"

#include <glib/gstdio.h>
#include <unistd.h>

#include "writer/capture-writer-observed.h"

static guint
add_site (CaptureWriter *writer, CaptureEventKind kind, const char *name)
{
  return capture_writer_add_site (writer, kind, "group", name, "app.c", 1, "main");
}

static void
add_observations (CaptureWriter *writer, guint thread, int64_t at_ns)
{
  static const CaptureStackFrame outer = { "main", "/bin/app", "", "app.c", 7, "app.c", 5 };
  static const CaptureStackFrame inner = { FUZZ_CANARY, "/lib/libc.so.6", "ab12", "", 0, "", 0, 0x900 };
  const CaptureStackFrame *frames[] = { &inner, &outer };
  const CaptureStack stack = { frames, G_N_ELEMENTS (frames) };
  const CaptureStall stall = { CAPTURE_CAUSE_LOCK,  "futex", "/file", 64, "mutex", "guard",
                               { 10, 11, "helper" } };

  capture_writer_add_sample (writer, thread, at_ns + 10, 10, &stack);
  capture_writer_add_sample (writer, thread, at_ns + 20, 10, &(CaptureStack){ frames, 1, true });
  capture_writer_set_thread_state (writer, thread, at_ns + 45,
                                   &(CaptureStateChange){ CAPTURE_THREAD_BLOCKED, &stall, stack, 1 });
  capture_writer_set_thread_state (writer, thread, at_ns + 50,
                                   &(CaptureStateChange){ CAPTURE_THREAD_RUNNING });
}

/* Writes every kind of block, entry and attribute, within 100 ns. */
static void
add_round (CaptureWriter *writer, guint thread, int64_t at_ns, guint n_zones)
{
  guint zone = add_site (writer, CAPTURE_EVENT_ZONE, FUZZ_CANARY);
  guint job = add_site (writer, CAPTURE_EVENT_FREE, "job");
  const char args[] = "{\"n\":1,\"r\":0.5,\"e\":1e3,\"s\":\"a\",\"t\":\"a\",\"j\":[null]}";

  capture_writer_start_span_id (writer, thread, job, at_ns, 7);
  capture_writer_start_span (writer, thread, job, at_ns);
  capture_writer_begin_zone (writer, thread, zone, at_ns + 1);
  for (guint i = 0; i < n_zones; i++)
    {
      capture_writer_begin_zone (writer, thread, zone, at_ns + 2 + 40 * i / n_zones);
      capture_writer_end_zone (writer, thread, zone, at_ns + 2 + 40 * (i + 1) / n_zones);
    }
  capture_writer_add_data (writer, thread, zone, at_ns + 50, -3);
  capture_writer_add_datum (writer, thread, zone, at_ns + 50, capture_value_from_real (0.75));
  capture_writer_annotate_zone (writer, thread, &(CaptureAnnotation){ args, sizeof args - 1 });
  capture_writer_add_work (writer, thread, zone, at_ns + 51, 1000, 64);
  capture_writer_begin_zone (writer, thread, add_site (writer, CAPTURE_EVENT_ZONE, "cut"), at_ns + 52);
  capture_writer_end_zone (writer, thread, zone, at_ns + 55);
  add_observations (writer, thread, at_ns);

  capture_writer_pause_span_id (writer, thread, job, at_ns + 60, 7);
  capture_writer_resume_span_id (writer, thread, job, at_ns + 65, 7);
  capture_writer_add_data_id (writer, thread, job, at_ns + 66, 7, 4096);
  capture_writer_annotate_span_id (writer, thread, job, at_ns + 66, 7,
                                   &(CaptureAnnotation){ args, sizeof args - 1 });
  capture_writer_stop_span_id (writer, thread, job, at_ns + 70, 7);

  capture_writer_add_counter (writer, thread, add_site (writer, CAPTURE_EVENT_COUNTER, "depth"), at_ns + 80,
                              2.5);
  capture_writer_add_mark (writer, thread, add_site (writer, CAPTURE_EVENT_MARK, "mark"), at_ns + 81);
  capture_writer_add_frame (writer, thread, add_site (writer, CAPTURE_EVENT_FRAME, "frame"), at_ns + 82, 90);
  capture_writer_add_log (writer, thread, add_site (writer, CAPTURE_EVENT_LOG, "log"), at_ns + 83, "line");
  capture_writer_add_loss (writer, thread, at_ns + 90, at_ns + 95, 2);
}

static void
add_seeds (GPtrArray *seeds, guint n_rounds, guint n_zones)
{
  g_autofree char *path = nullptr;
  g_autoptr (CaptureWriter) writer = nullptr;
  g_autoptr (CaptureDiagnostic) diagnostic =
      capture_diagnostic_new (CAPTURE_DIAGNOSTIC_RAW_WRITE_FAILED, 10, "file", 28);
  CaptureInfo info;
  char *bytes;
  gsize size;

  close (g_file_open_tmp (nullptr, &path, nullptr));
  writer = capture_writer_new (path, nullptr);
  capture_writer_set_origin (writer, 1700000000000000000, 5000);
  capture_writer_label_process (writer, capture_writer_add_process (writer, 10, "app", "host"), 1, 2);
  capture_writer_add_thread (writer, 0, 10, "main", 0);
  capture_writer_add_thread (writer, 0, 11, "helper", 0);
  capture_writer_begin_zone (writer, 0, add_site (writer, CAPTURE_EVENT_ZONE, "open"), 0);

  for (int64_t round = 0; round < n_rounds; round++)
    {
      add_round (writer, round == 1 ? 1 : 0, 100 * round, n_zones);
      g_assert_true (capture_writer_flush (writer, 100 * round + 99, nullptr));
    }

  capture_writer_add_warning (writer, CAPTURE_DIAGNOSTIC_REPEATED, diagnostic, 2);
  capture_writer_end_thread (writer, 1, 200);
  g_assert_true (capture_writer_finish (writer, 0, nullptr));
  g_assert_true (g_file_get_contents (path, &bytes, &size, nullptr));
  g_unlink (path);

  info = capture_trace_get_info (capture_writer_get_trace (writer));
  g_ptr_array_add (seeds, g_bytes_new (bytes, info.file_bytes - info.index_bytes));
  g_ptr_array_add (seeds, g_bytes_new_take (bytes, size));
}

void
fuzz_make_seeds (GPtrArray *seeds)
{
  add_seeds (seeds, 1, 2);

  /* Enough blocks for summaries, and enough zones for the decoders' bulk paths. */
  add_seeds (seeds, 4, 3);
  add_seeds (seeds, 2, 150);
}

CaptureTrace *
fuzz_read (const uint8_t *data, size_t size)
{
  return fuzz_open (data, size);
}
