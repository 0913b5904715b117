/* Tests named attributes and real DATA values, from the writer to a query. */
#include "support.h"
#include "edit/capture-slice.h"
#include "format/capture-named-attributes.h"

static void
set_attribute (CaptureWriter *writer, const char *key, CaptureValue value)
{
  guint site = capture_writer_add_site (writer, CAPTURE_EVENT_ZONE, "", "", "app.c", 7, key);

  capture_writer_set_zone_attribute (writer, 0, site, 15, &(CaptureAttribute){ key, value });
}

static void
assert_attributes (CaptureStats *stats, const char *name, const char *expected)
{
  g_autoptr (CaptureSpan) span = support_pick_span (stats, name, 0, stats->duration_ns);

  assert_owned_string (capture_attributes_to_json (span->attributes), expected);
}

static void
assert_request (CaptureStats *stats)
{
  g_autoptr (CaptureSpan) span = support_pick_span (stats, "request", 0, stats->duration_ns);

  assert_attributes (
      stats, "request",
      "{\"user\":\"bo\",\"rows\":-9223372036854775808,\"ratio\":2.0,\"latin\":\"é\",\"limit\":\"Infinity\"}");
  assert_attributes (stats, "job", "{\"done\":true}");
  g_assert_cmpuint (span->data->len, ==, 2);
  g_assert_cmpfloat (g_array_index (span->data, CaptureDatum, 0).value.real, ==, 0.75);
  g_assert_true (isnan (g_array_index (span->data, CaptureDatum, 1).value.real));
}

static void
test_last_value (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  g_autofree char *long_text = g_strnfill (500, 'x');
  g_autofree char *path = support_make_path ("range.pvtrace");
  guint request = support_add_site (writer, CAPTURE_EVENT_ZONE, "request");
  guint job = support_add_site (writer, CAPTURE_EVENT_FREE, "job");

  capture_writer_begin_zone (writer, 0, request, 10);
  capture_writer_add_datum (writer, 0, request, 11, capture_value_from_real (0.75));
  set_attribute (writer, "user", capture_value_from_integer (1));
  set_attribute (writer, "rows", capture_value_from_string ("unknown number"));
  set_attribute (writer, "user", capture_value_from_string (long_text));
  capture_writer_add_datum (writer, 0, request, 16, capture_value_from_real (NAN));
  set_attribute (writer, "ratio", capture_value_from_real (2));
  set_attribute (writer, "user", capture_value_from_string ("bo"));
  set_attribute (writer, "rows", capture_value_from_integer (INT64_MIN));
  set_attribute (writer, "latin", capture_value_from_string ("\xe9"));
  set_attribute (writer, "limit", capture_value_from_real (INFINITY));
  capture_writer_end_zone (writer, 0, request, 20);
  capture_writer_start_span_id (writer, 0, job, 20, 4);
  capture_writer_set_span_id_attribute (writer, 0, job, 21, 4,
                                        &(CaptureAttribute){ "done", capture_value_from_json ("false") });
  capture_writer_set_span_id_attribute (writer, 0, job, 22, 4,
                                        &(CaptureAttribute){ "done", capture_value_from_json ("true") });
  capture_writer_stop_span_id (writer, 0, job, 30, 4);

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 40);
  assert_request (stats);

  g_assert_true (capture_trace_save_range (capture_writer_get_trace (writer), 5, 35, path, nullptr, nullptr));
  g_autoptr (CaptureTrace) range = support_open_trace (path);
  g_autoptr (CaptureStats) range_stats = support_query_all (range);
  assert_request (range_stats);
}

static void
test_open_zone (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);

  capture_writer_begin_zone (writer, 0, support_add_site (writer, CAPTURE_EVENT_ZONE, "request"), 10);
  g_assert_true (capture_writer_flush (writer, 12, nullptr));
  set_attribute (writer, "user", capture_value_from_string ("ana"));
  g_assert_true (capture_writer_flush (writer, 20, nullptr));

  g_autoptr (CaptureStats) live = support_query_writer (writer);
  assert_attributes (live, "request", "{\"user\":\"ana\"}");

  g_autoptr (CaptureStats) finished = support_finish_and_query (writer, 30);
  assert_attributes (finished, "request", "{\"user\":\"ana\"}");
}

static void
test_diagnostics (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  guint request = support_add_site (writer, CAPTURE_EVENT_ZONE, "request");

  set_attribute (writer, "outside", capture_value_from_integer (1));
  capture_writer_begin_zone (writer, 0, request, 10);
  for (guint i = 0; i <= CAPTURE_MAX_KEYS_PER_SPAN; i++)
    {
      g_autofree char *key = g_strdup_printf ("key%u", i);

      set_attribute (writer, key, capture_value_from_integer (i));
    }
  set_attribute (writer, "key0", capture_value_from_integer (-1));
  capture_writer_end_zone (writer, 0, request, 20);

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 40);
  g_autoptr (CaptureSpan) span = support_pick_span (stats, "request", 0, 40);
  g_assert_cmpuint (span->attributes->len, ==, CAPTURE_MAX_KEYS_PER_SPAN);
  g_assert_cmpint (capture_attributes_find (span->attributes, "key0")->integer, ==, -1);
  g_assert_true (support_has_warning (stats, "*“outside” at app.c:7 matches no open span*"));
  g_assert_true (support_has_warning (stats, "*“key256” at app.c:7 was dropped*"));
}

static void
test_detached_scope (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  guint worker = capture_writer_add_thread (writer, 0, 2, "worker", 0);
  guint fiber = support_add_site (writer, CAPTURE_EVENT_ZONE, "fiber");
  guint other = support_add_site (writer, CAPTURE_EVENT_ZONE, "other");
  const CaptureScopeId id = { 1, 100 };

  capture_writer_enable_scope_ids (writer, 0, 1);
  capture_writer_enable_scope_ids (writer, worker, 2);
  capture_writer_begin_scope (writer, 0, fiber, 10, id.start_ticks);
  set_attribute (writer, "step", capture_value_from_integer (1));
  capture_writer_suspend_scope (writer, 0, fiber, 20, id.start_ticks);
  capture_writer_begin_scope (writer, worker, other, 25, 250);
  capture_writer_set_scope_attribute (writer, worker, fiber, 30, fiber, id,
                                      &(CaptureAttribute){ "step", capture_value_from_integer (2) });
  capture_writer_end_scope (writer, worker, fiber, 35, id);
  capture_writer_end_zone (writer, worker, other, 38);

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 40);
  assert_attributes (stats, "fiber", "{\"step\":2}");
  assert_attributes (stats, "other", nullptr);
}

static CaptureSpan *
import_args (const char *args)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  guint site = support_add_site (writer, CAPTURE_EVENT_ZONE, "event");

  capture_writer_begin_zone (writer, 0, site, 10);
  capture_writer_annotate_zone (writer, 0, &(CaptureAnnotation){ args, strlen (args) });
  capture_writer_end_zone (writer, 0, site, 20);

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 40);
  CaptureSpan *span = support_pick_span (stats, "event", 0, 40);
  span->site = nullptr;
  return span;
}

static void
test_imported_values (void)
{
  const char *const sources[][12] = {
    [CAPTURE_VALUE_INTEGER] = { "0", "-5", "9223372036854775807", "-9223372036854775808" },
    [CAPTURE_VALUE_REAL] = { "0.75", "2.0", "-0.0", "1.50", "1e3", "0.00001", "0.0001", "100000000000000.0",
                             "12345678901234.0", "0.12345678901234567890123" },
    [CAPTURE_VALUE_STRING] = { "\"\"", "\"größe\"", "\"a\\\"b\\\\\\u000a\"", "\"12\"" },
    [CAPTURE_VALUE_JSON] = { "true", "null", "[]", "{\"a\":[1,{\"b\":\"}\"}]}", "9223372036854775808",
                             "-9223372036854775809", "18446744073709551617", "-0", "1e999", "\"a\\u0000b\"" },
  };

  for (CaptureValueType type = 0; type < G_N_ELEMENTS (sources); type++)
    for (const char *const *source = sources[type]; *source != nullptr; source++)
      {
        g_autofree char *args = g_strdup_printf ("{\"a\\\"\":1,\"\":2,\"a\\\"\":%s}", *source);
        g_autoptr (CaptureSpan) span = import_args (args);

        assert_owned_string (capture_attributes_to_json (span->attributes), args);
        g_assert_cmpint (capture_attributes_find (span->attributes, "a\"")->type, ==, type);
      }
}

static void
test_malformed_args (void)
{
  g_autoptr (CaptureSpan) span = import_args ("{\"a\":1,\"b\":[");

  g_assert_cmpuint (span->attributes->len, ==, 1);
  g_assert_cmpstr (capture_attributes_find (span->attributes, "args")->text, ==, "{\"a\":1,\"b\":[");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add_func ("/attributes/key-keeps-its-position-and-last-value", test_last_value);
  g_test_add_func ("/attributes/open-zone-shows-them-in-growing-trace", test_open_zone);
  g_test_add_func ("/attributes/unmatched-and-excess-are-reported", test_diagnostics);
  g_test_add_func ("/attributes/detached-scope-is-set-from-another-thread", test_detached_scope);
  g_test_add_func ("/attributes/imported-values-are-typed-and-lossless", test_imported_values);
  g_test_add_func ("/attributes/malformed-args-become-one-string", test_malformed_args);

  return g_test_run ();
}
