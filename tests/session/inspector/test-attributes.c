/* Tests attributes and flows in the writer, in a saved range and in the inspector's rows. */
#include "edit/capture-slice.h"
#include "format/capture-named-attributes.h"
#include "query/capture-flow.h"
#include "writer/capture-writer-flows.h"
#include "query/capture-span-iterator.h"
#include "session/inspector/pv-attribute-rows.h"
#include "support.h"

static void
assert_rows (const char *json, guint max_rows, const char *expected)
{
  g_autoptr (CaptureSpan) span = capture_span_new ();
  g_auto (CaptureBuffer) encoded = {};
  g_autoptr (GString) text = g_string_new (nullptr);

  capture_attributes_put_json_members (&encoded, json, strlen (json));
  capture_span_decode_attributes (span, capture_buffer_read (&encoded));

  g_autoptr (GArray) rows = pv_attribute_rows_list (span->attributes, max_rows);
  for (guint i = 0; i < rows->len; i++)
    g_string_append_printf (text, "%s=%s|", g_array_index (rows, PvInspectorRow, i).label,
                            g_array_index (rows, PvInspectorRow, i).value);

  g_assert_cmpstr (text->str, ==, expected);
}

static void
test_rows (void)
{
  assert_rows ("{}", 9, "");
  assert_rows ("{\"a\" : {\"b\": 1.50, \"c\": [1, \"]\"]}, \"d\": {}}", 9, "a.b=1.50|a.c=[1, \"]\"]|d={}|");
  assert_rows ("{\"k\":\"\\\"\\u00e9\\ud83d\\ude00\\n\"}", 9, "k=\"\"é😀\\n\"|");
  assert_rows ("{\"a\":1,\"b\":2,\"a\":3}", 9, "b=2|a=3|");
  assert_rows ("{\"a\":1,\"b\":2,\"c\":3}", 1, "a=1|…=2 more|");
  assert_rows ("{\"a\":1,\"b\":1.0,\"c\":\"1\",\"d\":true}", 9, "a=1|b=1.0|c=\"1\"|d=true|");
  assert_rows ("{\"a\":{\"b\":\"cut", 9, "args=\"{\"a\":{\"b\":\"cut\"|");
}

/* A flow leads from "send" (10-20 ns) on one thread to "receive" (30-40 ns) on another. */
static CaptureWriter *
write_pair (void)
{
  CaptureWriter *writer = support_new_writer (nullptr);
  guint send = capture_writer_add_site (writer, CAPTURE_EVENT_ZONE, "", "send", "", 0, "");
  guint receive = capture_writer_add_site (writer, CAPTURE_EVENT_FREE, "", "receive", "", 0, "");

  capture_writer_add_thread (writer, 0, 2, "two", 0);
  capture_writer_begin_zone (writer, 0, send, 10);
  capture_writer_annotate_zone (writer, 0, &(CaptureAnnotation){ "{\"a\":1}", 7 });
  capture_writer_annotate_zone (writer, 0, &(CaptureAnnotation){ "{\"b\":2}", 7 });
  capture_writer_add_flow_end (writer, 0, 15, CAPTURE_FLOW_OUT, 9);
  capture_writer_end_zone (writer, 0, send, 20);
  capture_writer_start_span_id (writer, 1, receive, 30, 7);
  capture_writer_annotate_span_id (writer, 1, receive, 30, 7, &(CaptureAnnotation){ "{\"c\":3}", 7 });
  capture_writer_write_flow_end (
      writer, (CaptureFlowEnd){ 30, 9, .span_start_ns = 30, .thread = 1, .direction = CAPTURE_FLOW_IN },
      receive);
  capture_writer_stop_span_id (writer, 1, receive, 40, 7);
  g_assert_true (capture_writer_finish (writer, 50, nullptr));

  return writer;
}

static void
list_span (CaptureTrace *trace, const CaptureSpan *span, GString *text)
{
  g_autofree char *args = capture_attributes_to_json (span->attributes);
  g_autoptr (GArray) links = capture_trace_list_flow_links (trace, span, 9, nullptr, nullptr);

  g_string_append (text, args);
  for (guint i = 0; i < links->len; i++)
    {
      const CaptureSpan *other = g_array_index (links, CaptureFlowLink, i).other_span;

      g_string_append_printf (text, " %s@%d ", other->site->event->name, (int) other->start_ns);
    }
}

static void
assert_spans (CaptureTrace *trace, const char *expected)
{
  g_autoptr (GString) text = g_string_new (nullptr);
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (0, 50) };
  g_auto (CaptureSpanIterator) iterator =
      capture_span_iterator_start (trace, &filter, CAPTURE_ORDER_BY_END, nullptr);

  while (capture_span_iterator_next (&iterator))
    list_span (trace, iterator.span, text);
  g_assert_cmpstr (text->str, ==, expected);
}

static void
assert_range (CaptureTrace *trace, int64_t from_ns, int64_t to_ns, const char *expected)
{
  g_autofree char *path = support_make_path ("part.pvtrace");
  g_autoptr (CaptureTrace) part = nullptr;

  g_assert_true (capture_trace_save_range (trace, from_ns, to_ns, path, nullptr, nullptr));
  part = capture_trace_open (path, nullptr, nullptr);
  assert_spans (part, expected);
}

static void
test_saved_range (void)
{
  g_autoptr (CaptureWriter) writer = write_pair ();
  CaptureTrace *trace = capture_writer_get_trace (writer);

  assert_spans (trace, "{\"a\":1,\"b\":2} receive@30 {\"c\":3} send@10 ");
  assert_range (trace, 5, 45, "{\"a\":1,\"b\":2} receive@25 {\"c\":3} send@5 ");
  assert_range (trace, 25, 45, "{\"c\":3}");
}

/* Two slices with a flow between them, as protoc encodes them with tests/import/perfetto-subset.proto. */
static void
test_perfetto (void)
{
  gsize size;
  g_autofree guchar *bytes = g_base64_decode (
      "CkBAAVoqIgUIAYgBASIOUgFsYgkpmpmZmZmZuT9IAboBBGZyb235AgcAAAAAAAAAYhAaBQgBEgFr6gEGCAESAmEiChZABVoS"
      "Ig4g////////////AVIBbkgCCiJAFVoeIgtSAWRaBjj/AVIBcEgBugECdG+BAwcAAAAAAAAACgZAGVoCSAI=",
      &size);
  g_autofree char *path = support_make_path ("in.pftrace");
  g_autoptr (CaptureTrace) trace = nullptr;

  g_assert_true (g_file_set_contents (path, (const char *) bytes, (gssize) size, nullptr));
  trace = capture_trace_open (path, nullptr, nullptr);
  assert_spans (trace, "{\"k\":\"a\\\"\",\"l\":[0.1],\"n\":-1} to@20 {\"d\":{\"p\":\"0xff\"}} from@0 ");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add_func ("/attributes/read-as-keys-and-values", test_rows);
  g_test_add_func ("/attributes/are-kept-with-flows-in-a-saved-range", test_saved_range);
  g_test_add_func ("/attributes/come-with-flows-from-perfetto", test_perfetto);

  return g_test_run ();
}
