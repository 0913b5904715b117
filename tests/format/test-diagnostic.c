/* Tests the table of diagnostics, their encoding, and reading those of other versions. */
#include "format/capture-diagnostic.h"

#include <errno.h>
#include <glib-unix.h>

#include "format/capture-catalog.h"
#include "trace/capture-pipe-reader.h"
#include "trace/capture-trace-internal.h"
#include "writer/capture-writer.h"

#define UNKNOWN_CODE 999999

typedef struct
{
  guint code;
  const char *argument_types;
  const char *messages[2];
} Row;

#define N_(message) message
#define NN_(singular, plural) singular, plural

static const Row rows[] = {
#define ROW(code, name, class, argument_types, ...) { code, argument_types, { __VA_ARGS__ } },
#include "format/capture-diagnostic-table.h"
#undef ROW
};

static void
assert_message (const CaptureDiagnostic *diagnostic, const char *expected)
{
  g_autofree char *message = capture_diagnostic_format (diagnostic);

  g_assert_cmpstr (message, ==, expected);
}

static void
assert_encoding (const CaptureDiagnostic *diagnostic, const void *expected, size_t size)
{
  g_auto (CaptureBuffer) encoded = {};

  capture_diagnostic_encode (diagnostic, &encoded);
  g_assert_cmpmem (encoded.data, encoded.size, expected, size);
}

/* Decodes what another version could have written, and checks that it is encoded again unchanged. */
static CaptureDiagnostic *
decode_fields (const char *text, guint code, const char *arguments)
{
  g_auto (CaptureBuffer) encoded = {};
  CaptureDiagnostic *diagnostic;
  CaptureCursor cursor;

  capture_put_string (&encoded, text);
  if (code != CAPTURE_DIAGNOSTIC_TEXT)
    {
      capture_put_uint (&encoded, code);
      capture_put_string (&encoded, arguments);
    }

  cursor = capture_buffer_read (&encoded);
  diagnostic = capture_diagnostic_decode (&cursor);
  g_assert_false (cursor.bad);
  assert_encoding (diagnostic, encoded.data, encoded.size);
  return diagnostic;
}

static void
test_table (void)
{
  for (const Row *row = rows; row < rows + G_N_ELEMENTS (rows); row++)
    {
      g_assert_cmpuint (row->code, >, row > rows ? row[-1].code : 0);
      g_assert_true (g_regex_match_simple ("^[intesdw]{0,4}$", row->argument_types, 0, 0));
      g_assert_cmpint (row->messages[1] != nullptr, ==, strchr (row->argument_types, 'n') != nullptr);

      for (guint i = 0; i < G_N_ELEMENTS (row->messages) && row->messages[i] != nullptr; i++)
        {
          size_t n_conversions = 0;

          for (const char *at = row->messages[i]; (at = strchr (at, '%')) != nullptr; n_conversions++)
            g_assert_true (*++at == 's');
          g_assert_cmpuint (n_conversions, ==, strlen (row->argument_types));
        }
    }
}

static void
test_encoding (void)
{
  static const char expected[] = "\x11"
                                 "line 1, column 70"
                                 "\xce\x01"
                                 "\x05"
                                 "i\x02"
                                 "i\x8c\x01";
  g_autoptr (CaptureDiagnostic) location = capture_diagnostic_new (CAPTURE_DIAGNOSTIC_LINE_AND_COLUMN, 1, 70);

  assert_encoding (location, expected, strlen (expected));
}

static void
test_argument_types (void)
{
  g_autoptr (CaptureDiagnostic) failure =
      capture_diagnostic_new (CAPTURE_DIAGNOSTIC_RAW_WRITE_FAILED, -7, "%n\xff", ENOSPC);
  g_autoptr (CaptureDiagnostic) summary =
      capture_diagnostic_new (CAPTURE_DIAGNOSTIC_TRIGGER_SUMMARY, 1, 1500, 2000000000);
  g_autoptr (CaptureDiagnostic) repeated =
      capture_diagnostic_new (CAPTURE_DIAGNOSTIC_REPEATED, summary, UINT64_MAX);

  assert_message (
      failure,
      "Process -7 continued unrecorded, because it could not write to “%n\uFFFD”: No space left on device.");
  assert_message (
      repeated,
      "Only the range around 1 slow span was kept: 1.50 µs of 2.00 s. (18446744073709551615 times)");
  g_assert_cmpuint (capture_diagnostic_get_code (repeated), ==, CAPTURE_DIAGNOSTIC_TRIGGER_SUMMARY);
  g_assert_cmpuint (capture_diagnostic_get_class (repeated), ==, CAPTURE_DIAGNOSTIC_CLASS_INFO);
}

static void
test_fallback (void)
{
  static const struct
  {
    guint code;
    const char *arguments;
    const char *expected;
  } cases[] = {
    { CAPTURE_DIAGNOSTIC_BYTE_OFFSET, "i\x06", "byte 3" },
    { CAPTURE_DIAGNOSTIC_BYTE_OFFSET,
      "i\x06"
      "appended by a later version",
      "byte 3" },
    { CAPTURE_DIAGNOSTIC_TEXT, nullptr, "stored" },
    { UNKNOWN_CODE, "i\x06", "stored" },
    { CAPTURE_DIAGNOSTIC_BYTE_OFFSET, "s\x01x", "stored" },
    { CAPTURE_DIAGNOSTIC_BYTE_OFFSET, "i", "stored" },
    { CAPTURE_DIAGNOSTIC_QUOTED_NAME, "s\x7fshort", "stored" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (CaptureDiagnostic) diagnostic = decode_fields ("stored", cases[i].code, cases[i].arguments);
      g_autoptr (CaptureDiagnostic) wrapped =
          capture_diagnostic_new (CAPTURE_DIAGNOSTIC_REPEATED, diagnostic, 2);
      g_autofree char *expected = g_strconcat (cases[i].expected, " (2 times)", nullptr);

      assert_message (diagnostic, cases[i].expected);
      assert_message (wrapped, expected);
      g_assert_cmpuint (capture_diagnostic_get_code (wrapped), ==, cases[i].code);
    }
}

static void
test_deep_nesting (void)
{
  g_autoptr (CaptureDiagnostic) source = capture_diagnostic_new_text ("f");
  g_autoptr (CaptureDiagnostic) diagnostic = capture_diagnostic_new (CAPTURE_DIAGNOSTIC_BYTE_OFFSET, 3);
  g_autoptr (GString) expected = g_string_new ("byte 3");

  for (guint i = 0; i < 100; i++)
    {
      g_autoptr (CaptureDiagnostic) inner = diagnostic;

      diagnostic = capture_diagnostic_new (CAPTURE_DIAGNOSTIC_FROM_SOURCE, source, inner);
      g_string_prepend (expected, "f: ");
    }

  assert_message (diagnostic, expected->str);
  g_assert_cmpuint (capture_diagnostic_get_code (diagnostic), ==, CAPTURE_DIAGNOSTIC_BYTE_OFFSET);
}

static void
test_error (void)
{
  g_autoptr (CaptureDiagnostic) expected = capture_diagnostic_new (CAPTURE_DIAGNOSTIC_PROCESS_BUSY, 12);
  g_autoptr (GError) plain = g_error_new_literal (CAPTURE_ERROR, CAPTURE_ERROR_FAILED, "No code.");
  g_autoptr (CaptureDiagnostic) from_plain = capture_diagnostic_new_from_error (plain);
  g_autoptr (CaptureDiagnostic) from_copy = nullptr;
  g_autoptr (GError) copy = nullptr;
  GError *error = nullptr;

  capture_set_diagnostic_error (&error, CAPTURE_ERROR_PROCESS_BUSY, CAPTURE_DIAGNOSTIC_PROCESS_BUSY, 12);
  copy = g_error_copy (error);
  g_error_free (error);
  from_copy = capture_diagnostic_new_from_error (copy);

  g_assert_error (copy, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_BUSY);
  assert_message (expected, copy->message);
  g_assert_true (capture_diagnostic_equal (from_copy, expected));
  assert_message (from_plain, "No code.");
}

static void
test_abridging (void)
{
  static const struct
  {
    const char *text;
    guint code;
  } stored[] = {
    { "from 1.0: a", CAPTURE_DIAGNOSTIC_TEXT },
    { "from 1.0: b", CAPTURE_DIAGNOSTIC_TEXT },
    { "later", UNKNOWN_CODE },
    { "the same code in other words", UNKNOWN_CODE },
    { "later", UNKNOWN_CODE + 1 },
  };
  const char *const expected[] = {
    "byte 1", "byte 2", "from 1.0: a", "from 1.0: b", "later", "later", nullptr
  };
  g_autoptr (CaptureCatalog) catalog = capture_catalog_new ();
  g_auto (CaptureBuffer) entries = {};
  g_auto (GStrv) messages = nullptr;
  guint n_omitted;

  for (guint id = 0; id < G_N_ELEMENTS (stored); id++)
    {
      g_autoptr (CaptureDiagnostic) diagnostic = decode_fields (stored[id].text, stored[id].code, "");

      capture_catalog_encode_warning (&entries,
                                      &(CaptureWarning){ .id = id, .count = 1, .diagnostic = diagnostic });
    }
  g_assert_true (capture_catalog_apply (catalog, capture_buffer_read (&entries)));
  for (guint i = 0; i < 4; i++)
    capture_catalog_add_warning (catalog, CAPTURE_DIAGNOSTIC_BYTE_OFFSET, 1 + i % 2);

  messages = capture_catalog_abridge_warnings (catalog, 1, &n_omitted);
  g_assert_cmpstrv (messages, expected);
  g_assert_cmpuint (n_omitted, ==, 1);
}

static void
test_pipe (void)
{
  g_autoptr (CaptureDiagnostic) expected = decode_fields ("later", UNKNOWN_CODE, "i\x06");
  g_autoptr (CapturePipeReader) reader = capture_pipe_reader_new ();
  g_auto (CaptureInput) input = { .name = g_strdup ("pipe"), .is_stream = true };
  g_autoptr (GPtrArray) received = nullptr;
  g_autofree char *path = nullptr;
  CaptureWriter *writer;
  int fds[2];

  g_assert_true (g_unix_open_pipe (fds, FD_CLOEXEC, nullptr));
  input.fd = fds[0];
  path = g_strdup_printf ("/dev/fd/%d", fds[1]);
  writer = capture_writer_new (path, nullptr);
  capture_writer_take_warning (writer, capture_diagnostic_ref (expected));
  g_assert_true (capture_writer_finish (writer, 0, nullptr));
  capture_writer_free (writer);
  close (fds[1]);

  g_assert_cmpint (capture_pipe_reader_read_header (reader, &input, nullptr, nullptr), ==,
                   CAPTURE_PIPE_HEADER_FOUND);
  g_assert_true (capture_pipe_reader_open_output (reader, nullptr, nullptr));
  g_assert_true (capture_pipe_reader_run (reader, nullptr, nullptr));

  received = capture_catalog_list_diagnostics (capture_pipe_reader_get_trace (reader)->catalog);
  g_assert_cmpuint (received->len, ==, 1);
  g_assert_true (capture_diagnostic_equal (g_ptr_array_index (received, 0), expected));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/diagnostic/each-message-matches-its-argument-types", test_table);
  g_test_add_func ("/diagnostic/encoding-is-text-code-and-arguments", test_encoding);
  g_test_add_func ("/diagnostic/arguments-are-formatted-by-type", test_argument_types);
  g_test_add_func ("/diagnostic/stored-text-is-shown-unless-code-and-arguments-are-known", test_fallback);
  g_test_add_func ("/diagnostic/deep-nesting-keeps-the-message-and-the-code", test_deep_nesting);
  g_test_add_func ("/diagnostic/an-error-carries-its-diagnostic", test_error);
  g_test_add_func ("/diagnostic/abridging-goes-by-code", test_abridging);
  g_test_add_func ("/diagnostic/an-unknown-code-crosses-a-pipe-unchanged", test_pipe);

  return g_test_run ();
}
