/* Tests the formatting of numbers and names for display. */
#include "base/capture-text.h"

static void
assert_text (char *text, const char *expected)
{
  g_assert_cmpstr (text, ==, expected);
  g_free (text);
}

static void
test_durations (void)
{
  assert_text (capture_text_format_duration (0), "0 ns");
  assert_text (capture_text_format_duration (999), "999 ns");
  assert_text (capture_text_format_duration (999.6), "1.00 µs");
  assert_text (capture_text_format_duration (9996), "10.0 µs");
  assert_text (capture_text_format_duration (999600), "1.00 ms");
  assert_text (capture_text_format_duration (-31.4e6), "-31.4 ms");
  assert_text (capture_text_format_duration (42.7e9), "42.7 s");
  assert_text (capture_text_format_duration (150e9), "2.50 min");
  assert_text (capture_text_format_duration (864000e9), "240 h");
}

static void
test_counts (void)
{
  assert_text (capture_text_format_count (999999), "999999");
  assert_text (capture_text_format_count (3270000), "3.27 M");
  assert_text (capture_text_format_count (999600000), "1.00 G");
}

static void
test_printable (void)
{
  assert_text (capture_text_make_printable ("größe <&>"), "größe <&>");
  assert_text (capture_text_make_printable ("a\nb\033[2J\177"), "a\\nb\\x1b[2J\\x7f");
  assert_text (capture_text_make_printable ("\xc2\x9b \xe2\x80\xa8 \xe9"), "\\u009b \\u2028 \\xe9");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/text/durations-have-three-digits", test_durations);
  g_test_add_func ("/text/counts-shorten-from-a-million", test_counts);
  g_test_add_func ("/text/control-characters-are-escaped", test_printable);

  return g_test_run ();
}
