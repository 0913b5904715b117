/* Tests the JSON writer's separators, escapes and number formats. */
#include "base/capture-json.h"

#include <math.h>
#include <stdlib.h>

static void
add_sample (CaptureJsonWriter *json)
{
  capture_json_begin_object (json, nullptr);
  capture_json_add_bool (json, "a", true);
  capture_json_add_key (json, "b\"", 2);
  capture_json_begin_array (json, nullptr);
  capture_json_add_null (json, nullptr);
  capture_json_add_strv (json, nullptr, (char *[]){ nullptr });
  capture_json_break_line (json, 2);
  capture_json_add_raw (json, nullptr, "{}", -1);
  capture_json_break_line (json, 0);
  capture_json_end_array (json);
  capture_json_end_object (json);
}

static void
test_separators (void)
{
  g_autoptr (GString) spaced = g_string_new (nullptr);
  g_autoptr (GString) compact = g_string_new ("[1");
  CaptureJsonWriter json = capture_json_writer_for_string (spaced, CAPTURE_JSON_DEFAULT);

  add_sample (&json);
  g_assert_cmpstr (spaced->str, ==, "{\"a\": true, \"b\\\"\": [null, [],\n  {}\n]}");

  json = capture_json_writer_for_string (compact, CAPTURE_JSON_COMPACT);
  add_sample (&json);
  g_assert_cmpstr (compact->str, ==, "[1,{\"a\":true,\"b\\\"\":[null,[],\n  {}\n]}");
}

static void
test_escapes (void)
{
  /* Ends with a Latin-1 letter, a C1 control, a NUL and a truncated UTF-8 sequence. */
  /* NOLINTNEXTLINE(misc-misleading-bidirectional): that character is under test */
  static const char input[] = "</\"\\\n\x7f\u202eé😀\xe9\x9b \0\xc3";
  g_autoptr (GString) text = g_string_new (nullptr);
  CaptureJsonWriter json = capture_json_writer_for_string (text, CAPTURE_JSON_COMPACT);

  capture_json_add_string_len (&json, nullptr, input, sizeof input - 1);
  json.flags |= CAPTURE_JSON_IN_HTML;
  capture_json_add_string (&json, nullptr, "</script>");
  capture_json_add_string (&json, nullptr, nullptr);
  g_assert_cmpstr (text->str, ==,
                   "\"</\\\"\\\\\\u000a\\u007f\\u202eé😀é\\u009b \\u0000Ã\",\"\\u003c/script>\",null");
}

static void
test_numbers (void)
{
  g_autoptr (GString) text = g_string_new (nullptr);
  CaptureJsonWriter json = capture_json_writer_for_string (text, CAPTURE_JSON_COMPACT);

  capture_json_add_int (&json, nullptr, INT64_MIN);
  capture_json_add_uint (&json, nullptr, UINT64_MAX);
  capture_json_add_thousandths (&json, nullptr, INT64_MIN);
  capture_json_add_thousandths (&json, nullptr, 7);
  capture_json_add_double (&json, nullptr, 2);
  capture_json_add_number (&json, nullptr, 2);
  capture_json_add_double (&json, nullptr, 0.1 + 0.2);
  capture_json_add_double (&json, nullptr, INFINITY);
  capture_json_add_number (&json, nullptr, NAN);
  capture_json_add_optional_int (&json, nullptr, 1, false);
  g_assert_cmpstr (text->str, ==,
                   "-9223372036854775808,18446744073709551615,-9223372036854775.808,0.007,2.0,2,0."
                   "30000000000000004,null,null,null");
}

static void
test_file (void)
{
  g_autoptr (GString) expected = g_string_new ("{\"n\":[0");
  char *output = nullptr;
  size_t size = 0;
  FILE *out = open_memstream (&output, &size);
  g_auto (CaptureJsonWriter) json = capture_json_writer_for_file (out, CAPTURE_JSON_COMPACT);

  capture_json_begin_object (&json, nullptr);
  capture_json_begin_array (&json, "n");
  capture_json_add_int (&json, nullptr, 0);
  for (int i = 1; i < 1000000; i++)
    {
      capture_json_add_int (&json, nullptr, i);
      g_string_append_printf (expected, ",%d", i);
    }
  g_assert_cmpuint (json.text->allocated_len, <, expected->len / 4);
  capture_json_end_array (&json);
  capture_json_end_document (&json);
  fclose (out);

  g_assert_cmpstr (output, ==, g_string_append (expected, "]}\n")->str);
  free (output);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/json-writer/inserts-separators-and-line-breaks", test_separators);
  g_test_add_func ("/json-writer/escapes-control-characters-and-invalid-utf8", test_escapes);
  g_test_add_func ("/json-writer/formats-numbers-exactly", test_numbers);
  g_test_add_func ("/json-writer/streams-to-a-file-in-constant-memory", test_file);

  return g_test_run ();
}
