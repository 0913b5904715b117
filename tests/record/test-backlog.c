/* Tests that a collector that falls behind loses nothing: spilling, and decoding in parallel. The test drives
 * a segment reader on its own process, so it decides when the collector runs. */
#include <capture.h>
#include <sys/resource.h>
#include <unistd.h>

#include "record/capture-chunk-codec-private.h"
#include "record/capture-job-pool-private.h"
#include "record/linux/capture-segment-fd-private.h"
#include "record/sources/capture-segment-reader-private.h"
#include "support.h"

static constexpr guint N_THREADS = 4;
static constexpr guint N_STEPS = 1000;

/* Together the threads write 9.6 MB of records, three times the size of the pool. */
static constexpr guint N_BATCHES = 150;
static const char BUFFER_SIZE[] = "4M";

typedef enum
{
  PACE_POLL,  /* each batch is decoded before the next */
  PACE_SPILL, /* each batch waits for the spiller instead */
} Pace;

typedef struct
{
  CaptureClock *clock;
  CaptureWriter *writer;
  CaptureSpiller *spiller;
  CaptureChunkPool *observed_pool; /* only to measure the load */
  CaptureDataSource *source;
  GMutex poll_mutex;
  Pace pace;
  _Atomic guint n_started;
  _Atomic bool has_finished;
} Recording;

static thread_local uint64_t thread_ticks = 1000;

static uint64_t
read_thread_ticks (void)
{
  return thread_ticks;
}

static CapturePollFlags
poll_source (Recording *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->poll_mutex);

  capture_clock_update (self->clock);
  return self->source->klass->poll (self->source);
}

static void
wait_for_spiller (Recording *self)
{
  while (capture_chunk_pool_measure_load (self->observed_pool).retired_share > 0.25 &&
         capture_spiller_get_error_number (self->spiller) == 0)
    {
      capture_spiller_wake (self->spiller);
      g_usleep (200);
    }
}

static void
run_batch (guint batch, bool has_signals)
{
  CAPTURE_SCOPE ("batch");

  for (guint i = 0; i < N_STEPS; i++)
    {
      CAPTURE_SCOPE ("step");
      thread_ticks += i % 100 == 0 ? 100'000 : 1 + (i * batch) % 500;
    }

  CAPTURE_WORK (batch, 8);
  if (has_signals)
    {
      CAPTURE_COUNTER ("progress", batch + 0.5);
      CAPTURE_LOG ("events", "batch %u", batch);
    }
}

static gpointer
run_producer (gpointer data)
{
  Recording *self = data;
  bool has_signals = self->n_started++ == 0;

  for (guint batch = 0; batch < N_BATCHES; batch++)
    {
      run_batch (batch, has_signals);
      if (self->pace == PACE_POLL)
        poll_source (self);
      else
        wait_for_spiller (self);
    }

  return nullptr;
}

static void
start_recording (Recording *self, Pace pace)
{
  g_autoptr (GArray) fds = capture_segment_fd_try_open_all (getpid (), &(CaptureSegmentHeader){});
  CaptureSegmentView *segment =
      capture_segment_view_new (g_steal_fd (&g_array_index (fds, int, 0)), getpid (), false, nullptr);

  *self = (Recording){ capture_clock_new (), capture_writer_new (nullptr, nullptr), capture_spiller_new (),
                       capture_chunk_pool_new (segment), .pace = pace };
  self->source =
      capture_segment_reader_new (segment, false, nullptr, self->spiller, self->clock, self->writer);
  self->source->klass->start (self->source);
}

static gpointer
run_producers (gpointer data)
{
  Recording *self = data;
  GThread *threads[N_THREADS];

  for (guint i = 0; i < N_THREADS; i++)
    threads[i] = g_thread_new ("producer", run_producer, self);
  for (guint i = 0; i < N_THREADS; i++)
    g_thread_join (threads[i]);

  self->has_finished = true;
  return nullptr;
}

/* Decodes the backlog as the recorder does. Sets @max_jobs to the size of the largest batch of jobs. */
static CaptureStats *
finish_recording (Recording *self, guint *max_jobs)
{
  g_autoptr (CaptureJobPool) job_pool = capture_job_pool_new (N_THREADS);
  g_autoptr (CaptureWriter) writer = self->writer;

  *max_jobs = 0;
  while ((poll_source (self) & CAPTURE_POLL_BACKLOG) != 0)
    {
      g_autoptr (GArray) jobs = g_array_new (false, false, sizeof (CaptureJob));

      self->source->klass->list_jobs (self->source, jobs);
      capture_job_pool_run_jobs (job_pool, jobs, writer);
      *max_jobs = MAX (*max_jobs, jobs->len);
    }

  self->source->klass->stop (self->source);
  self->source->klass->finish (self->source);
  capture_chunk_pool_free (self->observed_pool);
  capture_data_source_free (self->source);
  capture_spiller_free (self->spiller);
  capture_clock_free (self->clock);

  return support_finish_and_query (writer, 0);
}

static CaptureStats *
record_producers (Pace pace, guint *max_jobs)
{
  Recording recording;

  start_recording (&recording, pace);
  run_producers (&recording);
  return finish_recording (&recording, max_jobs);
}

static void
test_spilled_backlog_gives_the_same_trace (void)
{
  if (support_run_in_subprocess (BUFFER_SIZE))
    return;

  guint max_jobs;
  g_assert_true (capture_clock_override (read_thread_ticks, 1'000'000'000));
  g_autoptr (CaptureStats) expected = record_producers (PACE_POLL, &max_jobs);
  g_autoptr (CaptureStats) actual = record_producers (PACE_SPILL, &max_jobs);
  g_autofree char *expected_csv =
      capture_trace_report (capture_stats_get_trace (expected), "csv", nullptr, nullptr);

  g_assert_cmpuint (max_jobs, ==, N_THREADS);
  assert_no_warning (actual);
  g_assert_cmpuint (support_get_count (actual, "step"), ==, N_THREADS * N_BATCHES * N_STEPS);
  g_assert_cmpuint (support_get_metrics (actual, "batch")->bytes, ==, N_THREADS * N_BATCHES * 8);
  g_assert_nonnull (strstr (expected_csv, "progress"));
  assert_owned_string (capture_trace_report (capture_stats_get_trace (actual), "csv", nullptr, nullptr),
                       expected_csv);
}

/* The reader and the spiller then compete for the same chunks. */
static void
test_reading_while_spilling (void)
{
  if (support_run_in_subprocess (BUFFER_SIZE))
    return;

  Recording recording;
  guint max_jobs;

  start_recording (&recording, PACE_SPILL);
  GThread *producers = g_thread_new ("producers", run_producers, &recording);
  for (guint i = 0; !recording.has_finished; i++)
    {
      poll_source (&recording);
      g_usleep (i % 8 * 1000);
    }
  g_thread_join (producers);

  g_autoptr (CaptureStats) stats = finish_recording (&recording, &max_jobs);
  assert_no_warning (stats);
  g_assert_cmpuint (stats->n_spans, ==, N_THREADS * N_BATCHES * (N_STEPS + 1));
}

static void
test_failed_spill_is_counted_as_loss (void)
{
  if (support_run_in_subprocess (BUFFER_SIZE))
    return;

  struct rlimit limit;
  Recording recording;
  guint max_jobs;

  start_recording (&recording, PACE_SPILL);
  g_assert_no_errno (getrlimit (RLIMIT_FSIZE, &limit));
  g_assert_no_errno (setrlimit (RLIMIT_FSIZE, &(struct rlimit){ 100'000, limit.rlim_max }));
  run_producers (&recording);
  g_assert_no_errno (setrlimit (RLIMIT_FSIZE, &limit));

  g_autoptr (CaptureStats) stats = finish_recording (&recording, &max_jobs);
  g_assert_cmpuint (stats->n_lost, >, 0);
  g_assert_cmpuint (stats->n_spans + stats->n_lost, ==, N_THREADS * N_BATCHES * (N_STEPS + 1));
  g_assert_true (support_has_warning (stats, "*backlog in a temporary file (File too large)*"));
}

/* Short deltas, long deltas, new tags, payloads, and words that are no valid records. */
static void
test_codec_preserves_any_words (void)
{
  uint64_t words[2000];
  uint64_t decoded[G_N_ELEMENTS (words)];

  for (guint round = 0; round < 200; round++)
    {
      g_auto (CaptureBuffer) encoded = {};
      size_t n_words = (size_t) g_test_rand_int_range (1, G_N_ELEMENTS (words));
      uint64_t ticks = 0;

      for (size_t i = 0; i < n_words; i++)
        {
          uint64_t random = (uint64_t) g_test_rand_int () << 32 | (uint32_t) g_test_rand_int ();
          bool is_length = i > 0 && words[i - 1] % 4 == CAPTURE_RECORD_PAYLOAD;

          ticks += random >> g_test_rand_int_range (46, 64);
          words[i] = is_length && random % 16 != 0 ? random % 4
                     : random % 64 == 0 ? random >> 6
                                        : ticks << CAPTURE_IMPL_TIME_SHIFT | random % (4 + 4 * round);
        }

      capture_chunk_codec_encode (words, n_words, &encoded);
      g_assert_true (capture_chunk_codec_decode (capture_buffer_read (&encoded), decoded, n_words));
      g_assert_cmpmem (decoded, n_words * sizeof *words, words, n_words * sizeof *words);
      g_assert_false (
          capture_chunk_codec_decode (capture_cursor (encoded.data, encoded.size - 1), decoded, n_words));
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/backlog/spilled-backlog-gives-the-same-trace",
                   test_spilled_backlog_gives_the_same_trace);
  g_test_add_func ("/backlog/reading-while-spilling-loses-nothing", test_reading_while_spilling);
  g_test_add_func ("/backlog/failed-spill-is-counted-as-loss", test_failed_spill_is_counted_as_loss);
  g_test_add_func ("/backlog/codec-preserves-any-words", test_codec_preserves_any_words);

  return g_test_run ();
}
