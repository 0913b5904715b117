#include "sample.h"

#include "observed.h"

CaptureWriter *
sample_new_writer (const char *path)
{
  g_autoptr (GError) error = nullptr;
  CaptureWriter *writer = capture_writer_new (path, &error);

  g_assert_no_error (error);
  capture_writer_add_thread (writer, capture_writer_add_process (writer, 42, "sample", "host"), 42, "main",
                             0);

  return writer;
}

guint
sample_add_site_of_kind (CaptureWriter *writer, CaptureEventKind kind, const char *name)
{
  return capture_writer_add_site (writer, kind, "app", name, "src/sample.c", 7, "run");
}

guint
sample_add_site (CaptureWriter *writer, const char *name)
{
  return sample_add_site_of_kind (writer, CAPTURE_EVENT_ZONE, name);
}

void
sample_add_zone (CaptureWriter *writer, guint thread, const char *name, int64_t from_ns, int64_t to_ns)
{
  support_add_zone (writer, thread, sample_add_site (writer, name), from_ns, to_ns);
}

void
sample_write_plain (CaptureWriter *writer)
{
  static const int64_t frames[][2] = { { 0, 10 * MS }, { 20 * MS, 30 * MS }, { 40 * MS, 70 * MS } };
  guint worker = capture_writer_add_thread (writer, 0, 43, "<b>worker</b>", 0);
  guint client = capture_writer_add_thread (writer, 0, 44, "client", 0);
  guint request = capture_writer_add_site (writer, CAPTURE_EVENT_FREE, "net", "request", "net.c", 3, "serve");
  guint parse = sample_add_site (writer, "parse");

  for (guint i = 0; i < G_N_ELEMENTS (frames); i++)
    {
      capture_writer_begin_zone (writer, 0, sample_add_site (writer, "frame"), frames[i][0]);
      capture_writer_begin_zone (writer, 0, parse, frames[i][0] + MS);
      capture_writer_add_data (writer, 0, parse, frames[i][0] + 2 * MS, 4096);
      capture_writer_end_zone (writer, 0, parse, frames[i][0] + 4 * MS);
      capture_writer_end_zone (writer, 0, sample_add_site (writer, "frame"), frames[i][1]);
    }

  sample_add_zone (writer, 0, "blink", 80 * MS, 80 * MS + 5);
  sample_add_zone (writer, worker, "compress", 5 * MS, 35 * MS);

  capture_writer_start_span (writer, client, request, 10 * MS);
  capture_writer_start_span (writer, client, request, 30 * MS);
  capture_writer_stop_span (writer, worker, request, 40 * MS);
  sample_add_zone (writer, worker, "<i>a&b</i>", 50 * MS, 51 * MS);
  capture_writer_stop_span (writer, worker, request, 60 * MS);

  g_assert_true (capture_writer_finish (writer, 100 * MS, nullptr));
}

void
sample_write_anomalies (CaptureWriter *writer)
{
  capture_writer_begin_zone (writer, 0, sample_add_site (writer, "outer"), 0);
  capture_writer_begin_zone (writer, 0, sample_add_site (writer, "inner"), 10 * MS);
  capture_writer_end_zone (
      writer, 0, capture_writer_add_site (writer, CAPTURE_EVENT_ZONE, "app", "outer", "end.c", 9, "run"),
      30 * MS);
  capture_writer_end_zone (writer, 0, sample_add_site (writer, "stray"), 40 * MS);
  capture_writer_add_loss (writer, 0, 50 * MS, 60 * MS, 7);
  capture_writer_begin_zone (writer, 0, sample_add_site (writer, "endless"), 70 * MS);

  g_assert_true (capture_writer_finish (writer, 100 * MS, nullptr));
}

void
sample_write_signals (CaptureWriter *writer)
{
  guint depth = sample_add_site_of_kind (writer, CAPTURE_EVENT_COUNTER, "depth");
  guint tick = sample_add_site_of_kind (writer, CAPTURE_EVENT_FRAME, "tick");
  guint flush = sample_add_site_of_kind (writer, CAPTURE_EVENT_MARK, "flush");
  guint notes = sample_add_site_of_kind (writer, CAPTURE_EVENT_LOG, "notes");

  capture_writer_add_counter (writer, 0, depth, 0, 2);
  capture_writer_add_frame (writer, 0, tick, MS, 16 * MS);
  capture_writer_add_frame (writer, 0, tick, 11 * MS, 16 * MS);
  capture_writer_add_counter (writer, 0, depth, 20 * MS, 8);
  capture_writer_add_frame (writer, 0, tick, 21 * MS, 16 * MS);
  capture_writer_add_mark (writer, 0, flush, 25550000);
  capture_writer_add_log (writer, 0, notes, 45550000, "<b>slow</b>\npath");
  capture_writer_add_frame (writer, 0, tick, 51 * MS, 16 * MS);
  capture_writer_add_counter (writer, 0, depth, 55550000, 14);
  capture_writer_add_counter (writer, 0, depth, 55550001, 8);
  capture_writer_add_frame (writer, 0, tick, 61 * MS, 16 * MS);
  capture_writer_add_mark (writer, 0, flush, 65550000);
  capture_writer_add_mark (writer, 0, flush, 65550001);
  capture_writer_add_counter (writer, 0, depth, 75550000, 0);
  capture_writer_add_counter (writer, 0, depth, 75550001, 8);
  capture_writer_add_counter (writer, 0, depth, 90 * MS, 3);

  g_assert_true (capture_writer_finish (writer, 100 * MS, nullptr));
}

void
sample_write_work (CaptureWriter *writer)
{
  guint multiply = sample_add_site (writer, "multiply");
  guint load = sample_add_site (writer, "load");
  guint watch = sample_add_site_of_kind (writer, CAPTURE_EVENT_FREE, "watch");

  capture_writer_label_process (writer, 0, 2, 0);
  capture_writer_begin_zone (writer, 0, multiply, 0);
  capture_writer_add_work (writer, 0, multiply, MS, 200000000, 4000000);
  capture_writer_begin_zone (writer, 0, load, 10 * MS);
  capture_writer_add_work (writer, 0, load, 11 * MS, 0, 30000000);
  capture_writer_start_span_id (writer, 0, watch, 15 * MS, 1);
  capture_writer_end_zone (writer, 0, load, 30 * MS);
  capture_writer_pause_span_id (writer, 0, watch, 30 * MS, 1);
  capture_writer_end_zone (writer, 0, multiply, 40 * MS);
  capture_writer_resume_span_id (writer, 0, watch, 60 * MS, 1);
  capture_writer_stop_span_id (writer, 0, watch, 90 * MS, 1);

  g_assert_true (capture_writer_finish (writer, 100 * MS, nullptr));
}

void
sample_write_spiky (CaptureWriter *writer, int n_spans)
{
  guint step = sample_add_site (writer, "step");
  int64_t pitch_ns = 1000 * MS / n_spans;

  for (int64_t at_ns = 0; at_ns < 1000 * MS; at_ns += pitch_ns)
    {
      bool is_slow = at_ns == SAMPLE_SLOW_NS;

      support_add_zone (writer, 0, step, at_ns,
                        at_ns + (is_slow ? SAMPLE_SLOW_LENGTH_NS : pitch_ns / 2 + at_ns / pitch_ns % 37));
      at_ns += is_slow ? SAMPLE_SLOW_LENGTH_NS : 0;
    }

  g_assert_true (capture_writer_finish (writer, 1000 * MS, nullptr));
}

void
sample_write_deep (CaptureWriter *writer)
{
  const guint sites[] = { sample_add_site (writer, "even"), sample_add_site (writer, "odd") };
  const int64_t last = 9999;

  for (int64_t depth = 0; depth < last; depth++)
    capture_writer_begin_zone (writer, 0, sites[depth % 2], depth * 1000);

  sample_add_zone (writer, 0, "core", last * 1000, 30 * MS - last * 1000);

  for (int64_t depth = last - 1; depth >= 0; depth--)
    capture_writer_end_zone (writer, 0, sites[depth % 2], 30 * MS - depth * 1000);

  g_assert_true (capture_writer_finish (writer, 30 * MS, nullptr));
}

void
sample_write_threads (CaptureWriter *writer)
{
  guint other = capture_writer_add_process (writer, 43, "other", "host");

  for (int i = 0; i < 1000; i++)
    {
      g_autofree char *name = g_strdup_printf ("worker %d", i);

      sample_add_zone (writer, capture_writer_add_thread (writer, i % 2 ? other : 0, 100 + i, name, 0), "job",
                       i * MS, 1000 * MS);
    }

  g_assert_true (capture_writer_finish (writer, 1000 * MS, nullptr));
}

static void
write_blocked_threads (CaptureWriter *writer)
{
  guint idle = capture_writer_add_observed_thread (writer, 0, 43, "idle", 0);
  guint journal = capture_writer_add_observed_thread (writer, 0, 44, "journal", 0);

  support_add_stall (writer, idle, 0, 100 * MS, &(CaptureStall){ CAPTURE_CAUSE_WAIT, "futex" }, nullptr);
  support_set_state (writer, journal, 0, CAPTURE_THREAD_RUNNING);
  support_add_stall (writer, journal, 30 * MS, 70 * MS,
                     &(CaptureStall){ CAPTURE_CAUSE_IO, "fsync", "/data/journal" },
                     "journal_main libc.so.6!fsync");
  support_add_stall (writer, journal, 71 * MS, 100 * MS, &(CaptureStall){ CAPTURE_CAUSE_SLEEP, "nanosleep" },
                     nullptr);
}

void
sample_write_observed (CaptureWriter *writer)
{
  const CaptureStall lock = { CAPTURE_CAUSE_LOCK,          "futex",
                              .lock_address = 0x1000,      .lock_type = "mutex",
                              .lock_name = "journal_lock", .owner = { 42, 44, "journal" } };

  sample_add_zone (writer, 0, "request", 10 * MS, 90 * MS);
  support_set_state (writer, 0, 0, CAPTURE_THREAD_RUNNING);
  capture_writer_set_thread_state (
      writer, 0, 30 * MS,
      &(CaptureStateChange){ CAPTURE_THREAD_BLOCKED, &lock,
                             support_parse_stack ("main handle:31 libc.so.6!pthread_mutex_lock:7") });
  support_set_state (writer, 0, 70 * MS, CAPTURE_THREAD_RUNNABLE);
  support_set_state (writer, 0, 80 * MS, CAPTURE_THREAD_RUNNING);
  support_set_state (writer, 0, 90 * MS, CAPTURE_THREAD_UNKNOWN);
  support_add_samples (writer, 0, 0, 10, "main setup");
  support_add_samples (writer, 0, 10 * MS, 15, "main handle:20 libz.so!inflate");
  support_add_samples (writer, 0, 25 * MS, 5, "main handle:25");
  support_add_samples (writer, 0, 80 * MS, 10, "main handle:40 reply");
  write_blocked_threads (writer);

  guint shell = capture_writer_add_observed_process (writer, 41, "sh", "host");
  support_set_state (writer, capture_writer_add_observed_thread (writer, shell, 41, "sh", 0), 0,
                     CAPTURE_THREAD_RUNNING);
  g_assert_true (capture_writer_finish (writer, 100 * MS, nullptr));
}

void
sample_write_stock_program (CaptureWriter *writer)
{
  guint busy = capture_writer_add_observed_thread (writer, 0, 43, "busy", 0);
  g_autoptr (GString) stack = g_string_new ("main");

  support_set_state (writer, 0, 0, CAPTURE_THREAD_RUNNING);
  support_add_samples (writer, 0, 0, 1, "main");
  support_add_stall (writer, 0, MS, 100 * MS, &(CaptureStall){ CAPTURE_CAUSE_WAIT, "futex" }, nullptr);

  support_set_state (writer, busy, 0, CAPTURE_THREAD_RUNNING);
  for (int64_t at_ns = 0; at_ns < 50 * MS; at_ns += MS / 10)
    support_add_stall (writer, busy, at_ns + MS / 40, at_ns + MS / 10,
                       &(CaptureStall){ CAPTURE_CAUSE_IO, "read" }, nullptr);

  for (int i = 0; i < 200; i++)
    g_string_append (stack, " descend");
  support_add_samples (writer, busy, 50 * MS, 50, stack->str);
  g_assert_true (capture_writer_finish (writer, 100 * MS, nullptr));
}

PvSession *
sample_open_session (void (*write) (CaptureWriter *writer))
{
  g_autoptr (CaptureWriter) writer = sample_new_writer (nullptr);
  PvSession *session;

  write (writer);
  session = pv_session_new (capture_writer_get_trace (writer), false);
  WAIT_UNTIL (pv_session_get_stats (session) != nullptr);

  return session;
}

const CaptureEvent *
sample_find_event (const CaptureStats *stats, const char *name)
{
  return support_get_event (stats, name)->event;
}
