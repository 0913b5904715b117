/* Tests files that are missing, of another format, truncated, corrupt or of a later version. */
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zstd.h>

#include "model.h"
#include "format/capture-block.h"
#include "writer/capture-writer-internal.h"

#define N_ROUNDS 5
#define SPANS_PER_ROUND 11

/* A trace of a few flushes, each of which adds ten zones and an async span. */
typedef struct
{
  char *path;
  char *bytes;
  gsize size;
  uint64_t size_after[N_ROUNDS]; /* each flush */
  uint64_t data_size;
} Fixture;

static void
set_up (Fixture *self, gconstpointer unknown_payload)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (self->path = support_make_path ("file.pvtrace"));
  guint zone = support_add_site (writer, CAPTURE_EVENT_ZONE, "zone");
  guint job = support_add_site (writer, CAPTURE_EVENT_FREE, "job");
  int64_t now_ns = 0;
  CaptureInfo info;

  for (guint round = 0; round < N_ROUNDS; round++)
    {
      capture_writer_start_span (writer, 0, job, now_ns);
      for (guint i = 1; i < SPANS_PER_ROUND; i++, now_ns += 10)
        support_add_zone (writer, 0, zone, now_ns, now_ns + 7);
      capture_writer_stop_span (writer, 0, job, now_ns);
      g_assert_true (capture_writer_flush (writer, now_ns, nullptr));
      self->size_after[round] = capture_trace_get_info (capture_writer_get_trace (writer)).file_bytes;

      if (unknown_payload != nullptr && round == 1)
        {
          capture_block_begin (&writer->block);
          capture_put_string (&writer->block, unknown_payload);
          capture_block_end (&writer->block, 99);
          capture_writer_write_block (writer);
        }
    }

  g_assert_true (capture_writer_finish (writer, now_ns, nullptr));
  g_assert_true (g_file_get_contents (self->path, &self->bytes, &self->size, nullptr));
  info = capture_trace_get_info (capture_writer_get_trace (writer));
  g_assert_cmpuint (info.file_bytes, ==, self->size);
  self->data_size = info.file_bytes - info.index_bytes;
}

static void
tear_down (Fixture *self, gconstpointer unused)
{
  g_free (self->path);
  g_free (self->bytes);
}

static void
write_file (const char *path, const void *bytes, gsize size)
{
  /* With G_FILE_SET_CONTENTS_NONE, an existing file is not truncated. */
  g_unlink (path);
  g_assert_true (
      g_file_set_contents_full (path, bytes, (gssize) size, G_FILE_SET_CONTENTS_NONE, 0600, nullptr));
}

static CaptureStats *
read_stats (const char *path, int64_t from_ns)
{
  g_autoptr (CaptureTrace) trace = support_open_trace (path);

  return support_query_range (trace, from_ns, CAPTURE_TIME_MAX);
}

static void
assert_open_fails (const char *path, CaptureError code, const char *expected_text)
{
  g_autoptr (GError) error = nullptr;

  g_assert_null (capture_trace_open (path, nullptr, &error));
  g_assert_error (error, CAPTURE_ERROR, (int) code);
  g_assert_nonnull (strstr (error->message, path));
  g_assert_nonnull (strstr (error->message, expected_text));
}

static void
test_open_errors (Fixture *self, gconstpointer unused)
{
  self->bytes[CAPTURE_FILE_MAGIC_SIZE] = 3;
  write_file (self->path, self->bytes, self->size);
  assert_open_fails (self->path, CAPTURE_ERROR_TOO_NEW, "format 3");

  write_file (self->path, self->bytes, 5);
  assert_open_fails (self->path, CAPTURE_ERROR_FILE_DAMAGED, "truncated");

  memmove (self->bytes + 6, self->bytes + 7, self->size - 7);
  write_file (self->path, self->bytes, self->size - 1);
  assert_open_fails (self->path, CAPTURE_ERROR_FILE_DAMAGED, "line endings");

  write_file (self->path, "{}", 2);
  assert_open_fails (self->path, CAPTURE_ERROR_FILE_FOREIGN, "not a prof-viewer trace");

  write_file (self->path, "", 0);
  assert_open_fails (self->path, CAPTURE_ERROR_FILE_EMPTY, "empty");

  g_assert_no_errno (g_unlink (self->path));
  assert_open_fails (self->path, CAPTURE_ERROR_FILE_MISSING, "does not exist");
  assert_open_fails (g_get_user_cache_dir (), CAPTURE_ERROR_FILE_FOREIGN, "directory");
  assert_open_fails ("/dev/zero", CAPTURE_ERROR_FILE_FOREIGN, "not a prof-viewer trace");
}

static void
test_truncation (Fixture *self, gconstpointer unused)
{
  for (gsize size = CAPTURE_FILE_HEADER_SIZE; size <= self->size; size++)
    {
      g_autoptr (CaptureStats) stats = nullptr;
      uint64_t n_complete_rounds = 0;

      while (n_complete_rounds < N_ROUNDS && self->size_after[n_complete_rounds] <= size)
        n_complete_rounds++;

      write_file (self->path, self->bytes, size);
      stats = read_stats (self->path, CAPTURE_TIME_MIN);

      g_assert_cmpuint (stats->n_spans, >=, n_complete_rounds * SPANS_PER_ROUND);
      g_assert_cmpuint (stats->n_spans, <=, (n_complete_rounds + 1) * SPANS_PER_ROUND);
      g_assert_cmpint (support_has_warning (stats, "*file.pvtrace*truncated*"), ==, size < self->data_size);
    }
}

static void
test_corruption (Fixture *self, gconstpointer with_index)
{
  gsize size = with_index != nullptr ? self->size : self->data_size;

  for (gsize at = CAPTURE_FILE_HEADER_SIZE; at < size; at++)
    {
      g_autoptr (CaptureStats) stats = nullptr;

      self->bytes[at] ^= 0x55;
      write_file (self->path, self->bytes, size);
      self->bytes[at] ^= 0x55;

      /* From inside the first span, so that blocks are read as well as summaries. */
      stats = read_stats (self->path, 1);

      if (stats->n_spans != N_ROUNDS * SPANS_PER_ROUND)
        g_assert_true (support_has_warning (stats, "*file.pvtrace*corrupt from byte*"));
      if (at >= self->size_after[0])
        g_assert_cmpuint (stats->n_spans, >, (N_ROUNDS - 1) * SPANS_PER_ROUND);
      if (at >= self->data_size)
        assert_no_warning (stats);
      if (support_get_count (stats, "zone") > 0)
        g_assert_cmpfloat (support_get_metrics (stats, "zone")->mean_ns, ==, 7);
    }
}

static void
test_unknown_block (Fixture *self, gconstpointer unused)
{
  g_autoptr (CaptureStats) stats = nullptr;

  write_file (self->path, self->bytes, self->data_size);
  stats = read_stats (self->path, CAPTURE_TIME_MIN);

  g_assert_cmpuint (stats->n_spans, ==, N_ROUNDS * SPANS_PER_ROUND);
  assert_no_warning (stats);
}

/* Changes a payload's byte and recomputes the block's checksums. Returns false if @at is not in a payload. */
static bool
patch_payload (uint8_t *bytes, gsize at, uint8_t value, CaptureBlockKind *kind)
{
  CaptureBlockHeader header = { 0 };
  gsize offset = CAPTURE_FILE_HEADER_SIZE;
  CaptureBuffer block;

  while (capture_block_parse_header (bytes + offset, &header) &&
         offset + CAPTURE_BLOCK_HEADER_SIZE + header.size <= at)
    offset += CAPTURE_BLOCK_HEADER_SIZE + header.size;
  if (at < offset + CAPTURE_BLOCK_HEADER_SIZE)
    return false;

  bytes[at] = value;
  block = (CaptureBuffer){ bytes + offset, CAPTURE_BLOCK_HEADER_SIZE + header.size };
  capture_block_end (&block, *kind = header.kind);

  return true;
}

static void
test_other_index_version (Fixture *self, gconstpointer unused)
{
  g_autoptr (CaptureTrace) trace = nullptr;
  g_autoptr (CaptureStats) stats = nullptr;
  CaptureBlockKind kind;
  uint64_t directory;

  memcpy (&directory, self->bytes + self->size - sizeof directory, sizeof directory);
  g_assert_true (patch_payload ((uint8_t *) self->bytes,
                                GUINT64_FROM_LE (directory) + CAPTURE_BLOCK_HEADER_SIZE, 99, &kind));
  g_assert_cmpint (kind, ==, CAPTURE_BLOCK_DIRECTORY);
  write_file (self->path, self->bytes, self->size);
  trace = support_open_trace (self->path);
  stats = support_query_all (trace);

  g_assert_true (capture_trace_get_info (trace).index_rebuilt);
  g_assert_cmpuint (stats->n_spans, ==, N_ROUNDS * SPANS_PER_ROUND);
  assert_no_warning (stats);
}

static void
query_everything (const char *path)
{
  g_autoptr (CaptureTrace) trace = support_open_trace (path);
  g_autoptr (CaptureStats) whole = support_query_all (trace);
  g_autoptr (CaptureStats) part = support_query_range (trace, whole->duration_ns / 3, whole->duration_ns / 2);
  g_autoptr (CaptureLanes) lanes = capture_lanes_new (whole);

  for (guint i = 0; i < whole->n_events; i++)
    {
      CaptureRow row = { whole->events[i]->event->id, 0 };
      g_autoptr (CaptureBars) bars = capture_lanes_query_bars (lanes, &row, 1, 0, whole->duration_ns, 100,
                                                               CAPTURE_DETAIL_EXACT, nullptr, nullptr);
      g_autoptr (CaptureSpan) span = capture_lanes_pick (lanes, row, 0, whole->duration_ns, nullptr, nullptr);

      g_assert_true (g_utf8_validate (whole->events[i]->event->name, -1, nullptr));
      g_assert_cmpuint (bars->rows[0]->len, <=, 204);
      g_assert_true (span == nullptr || span->end_ns >= span->start_ns);
    }

  g_assert_cmpint (part->to_ns, <=, whole->to_ns);
}

/* Checksums detect only accidental corruption. This simulates a faulty writer. */
static void
test_random_payloads (void)
{
  g_autofree char *path = support_make_path ("random.pvtrace");
  g_autoptr (CaptureWriter) writer = capture_writer_new (path, nullptr);
  g_autoptr (GRand) random = g_rand_new_with_seed (5);
  g_autoptr (Model) model = model_generate (writer, random, 300, 30);
  g_autofree char *good = nullptr;
  gsize size;

  g_assert_true (capture_writer_finish (writer, 0, nullptr));
  g_assert_true (g_file_get_contents (path, &good, &size, nullptr));

  for (guint i = 0; i < (g_test_thorough () ? 50000 : 1500); i++)
    {
      g_autofree uint8_t *bytes = g_memdup2 (good, size);
      CaptureBlockKind kind;

      for (guint j = 0; j <= i % 4; j++)
        patch_payload (bytes, (gsize) g_rand_int_range (random, CAPTURE_FILE_HEADER_SIZE, (int) size),
                       (uint8_t) g_rand_int (random), &kind);
      write_file (path, bytes, size - i % 2);
      query_everything (path);
    }
}

static void
assert_file_unchanged (const Fixture *self)
{
  g_autoptr (GDir) directory = g_dir_open (g_get_user_cache_dir (), 0, nullptr);
  g_autofree char *bytes = nullptr;
  gsize size;

  g_assert_true (g_file_get_contents (self->path, &bytes, &size, nullptr));
  g_assert_cmpmem (bytes, size, self->bytes, self->size);
  g_assert_cmpstr (g_dir_read_name (directory), ==, "file.pvtrace");
  g_assert_null (g_dir_read_name (directory));
}

static void
test_existing_file_survives (Fixture *self, gconstpointer unused)
{
  g_autoptr (CaptureTrace) trace = support_open_trace (self->path);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = nullptr;

  capture_writer_free (capture_writer_new (self->path, nullptr));
  assert_file_unchanged (self);

  g_cancellable_cancel (cancellable);
  g_assert_false (capture_trace_save (trace, self->path, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  assert_file_unchanged (self);

  g_assert_true (capture_trace_save (trace, self->path, nullptr, nullptr));
  assert_file_unchanged (self);
}

static void
test_full_disk (void)
{
  g_autofree char *path = support_make_path ("full.pvtrace");
  g_autoptr (CaptureWriter) writer = support_new_writer (path);
  guint zone = support_add_site (writer, CAPTURE_EVENT_ZONE, "zone");
  g_autoptr (CaptureStats) stats = nullptr;
  g_autoptr (GError) error = nullptr;
  struct rlimit original_limit;
  int64_t n_flushed = -1;

  g_assert_no_errno (getrlimit (RLIMIT_FSIZE, &original_limit));
  signal (SIGXFSZ, SIG_IGN);
  g_assert_no_errno (setrlimit (RLIMIT_FSIZE, &(struct rlimit){ 2000, original_limit.rlim_max }));
  do
    {
      capture_writer_begin_zone (writer, 0, zone, ++n_flushed);
      capture_writer_end_zone (writer, 0, zone, n_flushed);
    }
  while (capture_writer_flush (writer, n_flushed, &error));
  setrlimit (RLIMIT_FSIZE, &original_limit);

  g_assert_nonnull (strstr (error->message, "full.pvtrace"));
  g_assert_false (capture_writer_finish (writer, 0, nullptr));
  stats = read_stats (path, CAPTURE_TIME_MIN);
  g_assert_cmpint (n_flushed, >, 10);
  g_assert_cmpuint (stats->n_spans, >=, (uint64_t) n_flushed);
}

static bool
try_read_column (const CaptureBuffer *payload, CaptureBuffer *column)
{
  CaptureCursor in = capture_buffer_read (payload);

  capture_get_column (&in, column);
  return !in.bad;
}

static void
test_huge_column (void)
{
  const size_t size = (size_t) 48 * 1024 * 1024;
  g_auto (CaptureBuffer) column = { g_malloc0 (size), size, size };
  g_auto (CaptureBuffer) written = { 0 };
  g_auto (CaptureBuffer) forged = { 0 };
  g_auto (CaptureBuffer) decoded = { 0 };
  CaptureCursor in;
  CaptureCursor stored;

  column.data[size - 1] = 7;
  capture_put_column (&written, &column);
  in = capture_buffer_read (&written);
  capture_put_uint (&forged, capture_get_uint (&in));
  stored = capture_get_bytes (&in);
  capture_put_bytes (&forged, stored.at,
                     ZSTD_findFrameCompressedSize (stored.at, capture_cursor_get_remaining (&stored)));

  g_assert_cmpuint (forged.size, <, 10000);
  g_assert_false (try_read_column (&forged, &decoded));
  g_assert_cmpuint (decoded.capacity, ==, 0);

  g_assert_true (try_read_column (&written, &decoded));
  g_assert_cmpmem (decoded.data, decoded.size, column.data, size);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add ("/file/each-open-error-has-its-own-message", Fixture, nullptr, set_up, test_open_errors,
              tear_down);
  g_test_add ("/file/truncated-file-opens-to-last-complete-block", Fixture, nullptr, set_up, test_truncation,
              tear_down);
  g_test_add ("/file/corruption-is-skipped-and-reported/with-index", Fixture, "", set_up, test_corruption,
              tear_down);
  g_test_add ("/file/corruption-is-skipped-and-reported/without-index", Fixture, nullptr, set_up,
              test_corruption, tear_down);
  g_test_add ("/file/unknown-block-is-skipped", Fixture, "from a later version", set_up, test_unknown_block,
              tear_down);
  g_test_add ("/file/index-of-another-version-is-rebuilt", Fixture, nullptr, set_up, test_other_index_version,
              tear_down);
  g_test_add ("/file/existing-file-survives-a-failure", Fixture, nullptr, set_up, test_existing_file_survives,
              tear_down);
  g_test_add_func ("/file/random-payloads-with-valid-checksums-do-not-crash", test_random_payloads);
  g_test_add_func ("/file/column-compression-ratio-is-limited", test_huge_column);
  g_test_add_func ("/file/full-disk-keeps-what-was-written", test_full_disk);

  return g_test_run ();
}
