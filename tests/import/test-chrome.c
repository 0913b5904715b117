/* Tests the data of a Chrome import that reports do not show: args, flows and signals. */
#include "support.h"

#include "base/capture-json-reader.h"
#include "base/capture-progress-monitor.h"
#include "query/capture-flow.h"

/* @events has ' for ". */
static char *
write_events (const char *events)
{
  g_autofree char *text = g_strdelimit (g_strconcat ("[", events, "]", nullptr), "'", '"');
  char *path = support_make_path ("in.json");

  g_assert_true (g_file_set_contents (path, text, -1, nullptr));
  return path;
}

static CaptureStats *
import_events (const char *events)
{
  g_autofree char *path = write_events (events);
  g_autoptr (CaptureTrace) trace = support_open_trace (path);

  return support_query_all (trace);
}

static void
assert_args (CaptureStats *stats, const char *name, const char *expected)
{
  g_autoptr (CaptureSpan) span = support_pick_span (stats, name, 0, stats->duration_ns);
  g_autofree char *text = g_strdelimit (g_strdup (expected), "'", '"');

  g_autofree char *args = capture_attributes_to_json (span->attributes);

  g_assert_cmpstr (args, ==, text);
}

/* Each as its time, > or <, and the other end's thread and time, in microseconds. */
static void
assert_flows (CaptureStats *stats, const char *name, const char *expected)
{
  g_autoptr (CaptureSpan) span = support_pick_span (stats, name, 0, stats->duration_ns);
  g_autoptr (GString) text = g_string_new (nullptr);
  g_autoptr (GArray) links =
      capture_trace_list_flow_links (capture_stats_get_trace (stats), span, 9, nullptr, nullptr);

  for (guint i = 0; i < links->len; i++)
    {
      const CaptureFlowLink *flow = &g_array_index (links, CaptureFlowLink, i);

      g_string_append_printf (text, "%s%d%c%u@%d", i > 0 ? " " : "", (int) (flow->own.time_ns / 1000),
                              flow->own.direction == CAPTURE_FLOW_OUT ? '>' : '<', flow->other.thread,
                              (int) (flow->other.time_ns / 1000));
    }

  g_assert_cmpstr (text->str, ==, expected);
}

static void
test_args (void)
{
  g_autoptr (CaptureStats) stats = import_events (
      "{'ph':'X','name':'x','ts':0,'dur':9,'args':{ 'a' : [1, NaN,], 'p':'C:\\x\t\xe9 \\u00e9', }},"
      "{'ph':'B','name':'mixed','ts':1,'args':{'a':1}},{'ph':'E','ts':2,'args':{'b':2}},"
      "{'ph':'B','name':'pure','ts':1,'tid':2,'args':{'a':1}},{'ph':'E','ts':2,'tid':2,'args':{'b':2}},"
      "{'ph':'b','name':'free','ts':1,'id':1,'args':{}},{'ph':'e','ts':2,'id':1,'args':{'b':2}}");

  assert_no_warning (stats);
  assert_args (stats, "x", "{'a':[1,'NaN'],'p':'C:\\\\x\\u0009é é'}");
  assert_args (stats, "mixed", "{'a':1,'b':2}");
  assert_args (stats, "pure", "{'a':1,'b':2}");
  assert_args (stats, "free", "{'b':2}");
}

static void
test_flows (void)
{
  g_autoptr (CaptureStats) stats = import_events (
      "{'ph':'f','id':7,'ts':20,'tid':3},{'ph':'t','id':7,'ts':12,'tid':2},{'ph':'s','id':7,'ts':5,'tid':1},"
      "{'ph':'X','name':'post','ts':0,'dur':5,'tid':1},"
      "{'ph':'B','name':'pass','ts':10,'tid':2},{'ph':'E','ts':15,'tid':2},"
      "{'ph':'X','name':'busy','ts':18,'dur':4,'tid':3,'bind_id':1,'flow_out':true},"
      "{'ph':'X','name':'child','ts':18,'dur':1,'tid':3},{'ph':'X','name':'run','ts':30,'dur':5,'tid':3},"
      "{'ph':'X','name':'reply','ts':40,'dur':5,'tid':1,'bind_id':1,'flow_in':true},"
      "{'ph':'s','id':8,'ts':31,'tid':3},{'ph':'f','bp':'e','id':8,'ts':42,'tid':1},"
      "{'ph':'s','id':9,'ts':1,'tid':1}");

  assert_flows (stats, "post", "5>1@12");
  assert_flows (stats, "pass", "12<0@5 12>2@30");
  assert_flows (stats, "busy", "18>0@40");
  assert_flows (stats, "child", "");
  assert_flows (stats, "run", "30<1@12 31>0@42");
  assert_flows (stats, "reply", "40<2@18 42<2@31");
  g_assert_true (support_has_warning (stats, "A flow has only one end*arrow."));
}

static void
test_counters (void)
{
  g_autoptr (CaptureStats) stats =
      import_events ("{'ph':'C','name':'pets','ts':0,'args':{'cats':1.5,'dogs':'4'}},"
                     "{'ph':'C','name':'pets','ts':10,'args':{'cats':2.5}},"
                     "{'ph':'C','name':'pets','ts':20,'args':{'cats':9,'dogs':6}}");

  assert_no_warning (stats);
  g_assert_cmpuint (stats->n_signals, ==, 2);
  g_assert_cmpfloat (support_get_metrics (stats, "pets: cats")->min_value, ==, 1.5);
  g_assert_cmpfloat (support_get_metrics (stats, "pets: cats")->last_value, ==, 9);
  g_assert_cmpfloat (support_get_metrics (stats, "pets: dogs")->min_value, ==, 4);
  g_assert_cmpuint (support_get_metrics (stats, "pets: dogs")->count, ==, 2);
}

static void
test_instants (void)
{
  g_autoptr (CaptureStats) stats =
      import_events ("{'ph':'i','name':'a','ts':1,'tid':1},{'ph':'I','name':'a','ts':2,'tid':2},"
                     "{'ph':'R','name':'a','ts':3,'tid':3}");

  g_assert_cmpuint (stats->n_threads, ==, 3);
  g_assert_cmpuint (support_get_metrics (stats, "a")->count, ==, 3);
}

static void
test_cancelling (void)
{
  g_autofree char *path = write_events ("{'ph':'i','name':'a','ts':1}");
  g_autoptr (GCancellable) monitor = capture_progress_monitor_new ();
  g_autoptr (GError) error = nullptr;

  g_cancellable_cancel (monitor);
  g_assert_null (capture_trace_open (path, monitor, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

static void
test_numbers (void)
{
  static const struct
  {
    const char *text;
    int64_t thousandths;
  } numbers[] = { { "0.0005", 1 },  { "-0.00049", 0 }, { "1712195495519695.81250001", 1712195495519695813 },
                  { "12e-2", 120 }, { " 7 ", 7000 },   { "0e999999", 0 } };
  static const char *const others[] = { "", "-", ".", "1,5", "1e", "0x10", "5e15", "1e999999" };
  int64_t value;

  for (guint i = 0; i < G_N_ELEMENTS (numbers); i++)
    {
      g_assert_true (capture_json_parse_fixed (numbers[i].text, strlen (numbers[i].text), 3, &value));
      g_assert_cmpint (value, ==, numbers[i].thousandths);
    }
  for (guint i = 0; i < G_N_ELEMENTS (others); i++)
    g_assert_false (capture_json_parse_fixed (others[i], strlen (others[i]), 3, &value));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add_func ("/chrome/args-are-joined-and-made-strict", test_args);
  g_test_add_func ("/chrome/flows-bind-to-the-right-spans", test_flows);
  g_test_add_func ("/chrome/each-series-has-a-lane", test_counters);
  g_test_add_func ("/chrome/instants-alone-make-a-trace", test_instants);
  g_test_add_func ("/chrome/an-import-can-be-cancelled", test_cancelling);
  g_test_add_func ("/chrome/numbers-round-to-the-nearest", test_numbers);

  return g_test_run ();
}
