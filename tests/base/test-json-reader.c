/* Tests the JSON reader on strings and streams, and the strict validation. */
#include "base/capture-json-reader.h"

/* Returns a letter and the text for each token. */
static char *
list_tokens (CaptureJsonReader *reader)
{
  static const char letters[] = {
    [CAPTURE_JSON_FAILED] = '!', [CAPTURE_JSON_DONE] = '.',   [CAPTURE_JSON_OBJECT] = '{',
    [CAPTURE_JSON_ARRAY] = '[',  [CAPTURE_JSON_CLOSE] = ')',  [CAPTURE_JSON_KEY] = 'K',
    [CAPTURE_JSON_STRING] = 'S', [CAPTURE_JSON_NUMBER] = 'N', [CAPTURE_JSON_LITERAL] = 'L',
  };
  GString *tokens = g_string_new (nullptr);

  for (;;)
    {
      CaptureJsonToken token = capture_json_reader_next (reader, nullptr);
      g_autofree char *text = nullptr;

      g_string_append_c (tokens, letters[token]);
      if (token == CAPTURE_JSON_FAILED || token == CAPTURE_JSON_DONE)
        return g_string_free (tokens, false);

      text = capture_json_reader_dup_text (reader);
      g_string_append_printf (tokens, "%s ", text);
    }
}

typedef struct
{
  const char *unread;
  CaptureInputBuffer input;
  char bytes[256];
} Stream;

static bool
read_one_byte (gpointer user_data, GError **error)
{
  Stream *self = user_data;

  self->input.is_last = *self->unread == '\0';
  if (!self->input.is_last)
    self->bytes[self->input.end++ - self->bytes] = *self->unread++;

  return true;
}

static void
assert_tokens (const char *json, const char *expected)
{
  Stream stream = { json, { stream.bytes, stream.bytes } };
  g_auto (CaptureJsonReader) text_reader = {};
  g_auto (CaptureJsonReader) stream_reader = {};
  g_autofree char *from_text = nullptr;
  g_autofree char *from_stream = nullptr;

  capture_json_reader_init_text (&text_reader, json);
  capture_json_reader_init (&stream_reader,
                            (CaptureJsonSource){ &stream.input, read_one_byte, nullptr, &stream });
  from_text = list_tokens (&text_reader);
  from_stream = list_tokens (&stream_reader);

  g_assert_cmpstr (from_text, ==, expected);
  g_assert_cmpstr (from_stream, ==, expected);
}

static void
test_tokens (void)
{
  assert_tokens ("{\"a\" : [1.5e3, true, \"x\"], \"b\": {}}", "{ Ka [ N1.5e3 Ltrue Sx ) Kb { ) ) .");
  assert_tokens ("\"\\u00e9\\ud83d\\ude00\\n\\ud83d\\u0000\"", "Sé😀\n\uFFFD\uFFFD .");
  assert_tokens ("[01,, NaN, \"\\q\t\",]", "[ N01 LNaN S\\q\t ) .");
  assert_tokens ("{\"a\": \"truncated\\", "{ Ka !");
  assert_tokens ("[1 2]", "[ N1 !");
}

static void
assert_next_source (CaptureJsonReader *reader, bool is_complete, const char *expected)
{
  capture_json_reader_next (reader, nullptr);
  g_assert_cmpint (capture_json_reader_read_source (reader), ==, is_complete);
  g_assert_cmpmem (reader->text, reader->size, expected, strlen (expected));
}

static void
test_source (void)
{
  g_auto (CaptureJsonReader) reader = {};

  capture_json_reader_init_text (&reader, "[ [1, \"]\"] , \"a\\n\", -2 , {\"b\": [3");
  capture_json_reader_next (&reader, nullptr);
  assert_next_source (&reader, true, "[1, \"]\"]");
  assert_next_source (&reader, true, "\"a\\n\"");
  assert_next_source (&reader, true, "-2");
  assert_next_source (&reader, false, "{\"b\": [3");
}

static bool
is_valid_at_depth (size_t depth)
{
  g_autofree char *json = g_strnfill (2 * depth, ']');

  memset (json, '[', depth);
  return capture_json_is_valid (json);
}

static void
test_validation (void)
{
  static const char *const valid[] = { " {} ", "0", "-0.5E+3", "null", "{\"é\": [\"\\u00e9\\/\", false]}" };
  static const char *const invalid[] = {
    "",      "{} x",   "[1,]",    "[,1]",    "{\"a\":1,}", "{\"a\"}", "01",  "-01",
    "1.",    ".5",     "1e",      "+1",      "-",          "-true",   "NaN", "[-Infinity]",
    "truex", "\"\t\"", "\"é\t\"", "\"\\q\"", "\"\\u12\"",  "\"a",     "[}",
  };

  for (guint i = 0; i < G_N_ELEMENTS (valid); i++)
    if (!capture_json_is_valid (valid[i]))
      g_test_fail_printf ("rejected %s", valid[i]);
  for (guint i = 0; i < G_N_ELEMENTS (invalid); i++)
    if (capture_json_is_valid (invalid[i]))
      g_test_fail_printf ("accepted %s", invalid[i]);

  g_assert_true (is_valid_at_depth (CAPTURE_JSON_MAX_DEPTH));
  g_assert_false (is_valid_at_depth (CAPTURE_JSON_MAX_DEPTH + 1));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/json-reader/text-and-stream-give-the-same-tokens", test_tokens);
  g_test_add_func ("/json-reader/returns-the-source-of-a-value", test_source);
  g_test_add_func ("/json-reader/validation-rejects-every-extension", test_validation);

  return g_test_run ();
}
