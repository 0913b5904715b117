/* Tests that a trace read from a pipe equals the same bytes read as a file. */
#include <glib-unix.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "support.h"
#include "trace/capture-bookmarks.h"
#include "trace/capture-pipe-reader.h"
#include "trace/capture-info.h"
#include "base/capture-io.h"

#define HEADER_SIZE 16
#define N_FLUSHES 3
#define ZONES_PER_FLUSH 5

typedef struct
{
  GString *bytes;
  size_t flush_ends[N_FLUSHES];
} Fixture;

static void
set_up (Fixture *fixture, gconstpointer unused)
{
  g_autofree char *path = support_make_path ("sample.pvtrace");
  CaptureWriter *writer = support_new_writer (path);
  guint site = support_add_site (writer, CAPTURE_EVENT_ZONE, "zone");
  g_autoptr (CaptureTrace) trace = nullptr;
  g_autofree char *bytes = nullptr;
  int64_t now_ns = 0;
  gsize size;

  for (guint i = 0; i < N_FLUSHES; i++)
    {
      for (guint j = 0; j < ZONES_PER_FLUSH; j++, now_ns += 20)
        support_add_zone (writer, 0, site, now_ns, now_ns + 10);
      g_assert_true (capture_writer_flush (writer, now_ns, nullptr));
      fixture->flush_ends[i] = (size_t) capture_trace_get_info (capture_writer_get_trace (writer)).file_bytes;
    }
  g_assert_true (capture_writer_finish (writer, now_ns, nullptr));
  capture_writer_free (writer);

  trace = capture_trace_open (path, nullptr, nullptr);
  g_assert_true (capture_trace_put_bookmark (trace, &(CaptureBookmark){ .text = "note" }, nullptr));
  g_assert_true (g_file_get_contents (path, &bytes, &size, nullptr));
  fixture->bytes = g_string_new_len (bytes, (gssize) size);
}

static void
tear_down (Fixture *fixture, gconstpointer unused)
{
  g_string_free (fixture->bytes, true);
}

/* Returns null if the input is not recognised as a trace. */
static CaptureTrace *
receive_trace (const char *bytes, size_t size, GError **error)
{
  g_autoptr (CapturePipeReader) reader = capture_pipe_reader_new ();
  g_auto (CaptureInput) input = { .name = g_strdup ("pipe"), .is_stream = true };
  int fds[2];

  g_assert_true (g_unix_open_pipe (fds, FD_CLOEXEC, nullptr));
  g_assert_true (capture_write_all (fds[1], bytes, size));
  close (fds[1]);
  input.fd = fds[0];

  if (capture_pipe_reader_read_header (reader, &input, nullptr, nullptr) != CAPTURE_PIPE_HEADER_FOUND)
    {
      g_assert_cmpmem (g_bytes_get_data (input.read_ahead, nullptr), g_bytes_get_size (input.read_ahead),
                       bytes, size);
      return nullptr;
    }

  g_assert_true (capture_pipe_reader_open_output (reader, nullptr, nullptr));
  capture_pipe_reader_run (reader, nullptr, error);
  return capture_trace_ref (capture_pipe_reader_get_trace (reader));
}

static void
assert_trace (CaptureTrace *trace, uint64_t n_spans, const char *warning)
{
  g_autoptr (CaptureStats) stats = support_query_all (trace);
  g_auto (GStrv) warnings = capture_trace_list_warnings (trace);

  g_assert_nonnull (stats);
  g_assert_cmpuint (capture_trace_get_info (trace).n_spans, ==, n_spans);
  g_assert_cmpuint (g_strv_length (warnings), ==, warning != nullptr);
  if (warning != nullptr)
    g_assert_nonnull (strstr (warnings[0], warning));
}

static void
test_truncation_at_any_byte (Fixture *fixture, gconstpointer unused)
{
  g_autofree char *path = support_make_path ("truncated.pvtrace");
  guint n_truncated = 0;

  for (size_t size = 0; size <= fixture->bytes->len; size++)
    {
      g_autoptr (GError) error = nullptr;
      g_autoptr (CaptureTrace) trace = receive_trace (fixture->bytes->str, size, &error);
      g_autoptr (CaptureTrace) file = nullptr;
      g_auto (GStrv) warnings = nullptr;

      g_assert_true ((trace == nullptr) == (size < HEADER_SIZE));
      if (trace == nullptr)
        continue;

      g_assert_true (g_file_set_contents_full (path, fixture->bytes->str, (gssize) size, 0, 0600, nullptr));
      file = capture_trace_open (path, nullptr, nullptr);
      warnings = capture_trace_list_warnings (file);

      /* The messages must give the same byte offset. */
      assert_trace (trace, capture_trace_get_info (file).n_spans,
                    warnings[0] != nullptr ? strstr (warnings[0], "is truncated") : nullptr);
      g_assert_true (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_PARTIAL_INPUT) ==
                     (warnings[0] != nullptr));
      n_truncated += error != nullptr;

      for (guint i = 0; i < N_FLUSHES; i++)
        if (size == fixture->flush_ends[i])
          assert_trace (trace, (uint64_t) (i + 1) * ZONES_PER_FLUSH, "is truncated");
    }

  g_assert_cmpuint (n_truncated, >, fixture->flush_ends[N_FLUSHES - 1] - HEADER_SIZE);
}

static void
test_preamble (Fixture *fixture, gconstpointer unused)
{
  g_autoptr (CaptureTrace) trace = nullptr;
  g_autoptr (GArray) bookmarks = nullptr;

  g_string_prepend (fixture->bytes, "Welcome \211PV\n");
  trace = receive_trace (fixture->bytes->str, fixture->bytes->len, nullptr);
  assert_trace (trace, 15, nullptr);

  bookmarks = capture_trace_list_bookmarks (trace);
  g_assert_cmpuint (bookmarks->len, ==, 1);
  g_assert_cmpstr (g_array_index (bookmarks, CaptureBookmark, 0).text, ==, "note");

  /* As in an archive. */
  fixture->bytes->str[3] = '\0';
  g_assert_null (receive_trace (fixture->bytes->str, fixture->bytes->len, nullptr));
}

static void
test_text_between_blocks (Fixture *fixture, gconstpointer unused)
{
  g_autofree char *warning = g_strdup_printf ("corrupt from byte %zu to byte %zu", fixture->flush_ends[0],
                                              fixture->flush_ends[0] + 5);
  g_autoptr (CaptureTrace) trace = nullptr;

  g_string_insert (fixture->bytes, (gssize) fixture->flush_ends[0], "oops\n");
  trace = receive_trace (fixture->bytes->str, fixture->bytes->len, nullptr);
  assert_trace (trace, 15, warning);
}

static void
test_corrupt_block (Fixture *fixture, gconstpointer unused)
{
  g_autoptr (CaptureTrace) trace = nullptr;

  fixture->bytes->str[fixture->flush_ends[0] + 22] ^= 1;
  trace = receive_trace (fixture->bytes->str, fixture->bytes->len, nullptr);
  assert_trace (trace, 10, "corrupt from byte");
}

static void
test_missing_blocks (Fixture *fixture, gconstpointer unused)
{
  g_autoptr (CaptureTrace) trace = nullptr;

  g_string_erase (fixture->bytes, (gssize) fixture->flush_ends[0],
                  (gssize) (fixture->flush_ends[1] - fixture->flush_ends[0]));
  trace = receive_trace (fixture->bytes->str, fixture->bytes->len, nullptr);
  assert_trace (trace, 10, "are missing");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add ("/pipe-reader/truncation-at-any-byte-keeps-complete-blocks", Fixture, nullptr, set_up,
              test_truncation_at_any_byte, tear_down);
  g_test_add ("/pipe-reader/text-preamble-is-skipped", Fixture, nullptr, set_up, test_preamble, tear_down);
  g_test_add ("/pipe-reader/text-between-blocks-loses-no-span", Fixture, nullptr, set_up,
              test_text_between_blocks, tear_down);
  g_test_add ("/pipe-reader/corrupt-block-is-skipped", Fixture, nullptr, set_up, test_corrupt_block,
              tear_down);
  g_test_add ("/pipe-reader/missing-blocks-are-detected", Fixture, nullptr, set_up, test_missing_blocks,
              tear_down);

  return g_test_run ();
}
