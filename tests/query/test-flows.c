/* Tests the pairing of flow ends by id, and that flows survive copies. */
#include "support.h"

#include <inttypes.h>

#include "edit/capture-merge.h"
#include "edit/capture-slice.h"
#include "query/capture-flow.h"
#include "writer/capture-writer-flows.h"

/* Threads a and b are in the first process, c and d in the second, and e in the third. */
static CaptureWriter *
create_writer (int64_t first_pid)
{
  CaptureWriter *writer = capture_writer_new (nullptr, nullptr);

  for (guint thread = 0; thread < 5; thread++)
    {
      if (thread % 2 == 0)
        capture_writer_add_process (writer, first_pid + thread, "app", "host");
      capture_writer_add_thread (writer, thread / 2, first_pid + thread, "thread", 0);
    }

  return writer;
}

/* Each letter of @ends is an end of id 7, at 10 ns times its position: an upper-case letter is outgoing on
 * that thread, and a lower-case one incoming. At a "-", records were dropped. */
static CaptureTrace *
create_trace (const char *ends, int64_t first_pid)
{
  g_autoptr (CaptureWriter) writer = create_writer (first_pid);

  for (int64_t i = 0; ends[i] != '\0'; i++)
    if (ends[i] == '-')
      capture_writer_write_loss (
          writer, (CaptureLoss){ 0, 10 * i - 1, 10 * i, .records.by_kind[CAPTURE_LOST_OTHER] = 1 });
    else if (ends[i] != ' ')
      capture_writer_add_flow_end (writer, (guint) (g_ascii_tolower (ends[i]) - 'a'), 10 * i,
                                   g_ascii_isupper (ends[i]) ? CAPTURE_FLOW_OUT : CAPTURE_FLOW_IN, 7);

  g_assert_true (capture_writer_finish (writer, 1000, nullptr));
  return capture_trace_ref (capture_writer_get_trace (writer));
}

static bool
format_flow (const CaptureFlow *flow, gpointer texts)
{
  g_ptr_array_add (texts,
                   g_strdup_printf ("%" PRId64 ">%" PRId64, flow->out.time_ns / 10, flow->in.time_ns / 10));
  return true;
}

static int
compare_texts (gconstpointer a, gconstpointer b)
{
  return strcmp (*(char *const *) a, *(char *const *) b);
}

/* @expected has the positions of the two ends of each flow, sorted. */
static void
assert_flows (CaptureTrace *trace, const char *expected)
{
  g_autoptr (GPtrArray) texts = g_ptr_array_new_with_free_func (g_free);

  g_assert_true (
      capture_trace_foreach_flow (trace, 0, CAPTURE_TIME_MAX, format_flow, texts, nullptr, nullptr));
  g_ptr_array_sort (texts, compare_texts);
  g_ptr_array_add (texts, nullptr);
  assert_owned_string (g_strjoinv (" ", (char **) texts->pdata), expected);
}

static void
test_pairing_rules (void)
{
  static const char *const cases[][3] = {
    { "reuse", "AbAb", "0>1 2>3" },
    { "chain through processes", "AcCe", "0>1 2>3" },
    { "reply with the request's id", "AcCaAcCa", "0>1 2>3 4>5 6>7" },
    { "unmatched ends", "bA", "" },
    { "fan-out", "Abab", "0>1 0>2 0>3" },
    { "fan-out to processes", "Ace", "0>1 0>2" },
    { "fan-in", "ABa", "0>2 1>2" },
    { "fan-in from processes", "ACe", "0>2 1>2" },
    { "id of a discarded item", "AAb", "1>2" },
    { "two items with one id", "AAbb", "" },
    { "two senders with one id", "ACee", "" },
    { "counters of processes", "ACbEde", "0>2 1>4 3>5" },
    { "fan-out beside another process's counter", "AbCbd", "0>1 0>3 2>4" },
    { "incoming end whose source was not recorded", "Cbd", "0>2" },
    { "dropped records", "Ab-bAb", "0>1 4>5" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (CaptureTrace) trace = create_trace (cases[i][1], 100);

      g_test_message ("%s", cases[i][0]);
      assert_flows (trace, cases[i][2]);
    }
}

static void
test_equal_times (void)
{
  g_autoptr (CaptureWriter) writer = create_writer (100);

  capture_writer_add_flow_end (writer, 0, 10, CAPTURE_FLOW_OUT, 7);
  capture_writer_add_flow_end (writer, 2, 10, CAPTURE_FLOW_IN, 7);
  capture_writer_add_flow_end (writer, 2, 10, CAPTURE_FLOW_OUT, 7);
  capture_writer_add_flow_end (writer, 4, 20, CAPTURE_FLOW_IN, 7);
  g_assert_true (capture_writer_finish (writer, 30, nullptr));
  assert_flows (capture_writer_get_trace (writer), "1>1 1>2");
}

static void
test_growing_trace (void)
{
  g_autoptr (CaptureWriter) writer = create_writer (100);
  CaptureTrace *trace = capture_writer_get_trace (writer);
  guint send = support_add_site (writer, CAPTURE_EVENT_ZONE, "send");

  capture_writer_begin_zone (writer, 0, send, 5);
  capture_writer_add_flow_end (writer, 0, 10, CAPTURE_FLOW_OUT, UINT64_MAX);
  capture_writer_end_zone (writer, 0, send, 15);
  g_assert_true (capture_writer_flush (writer, 20, nullptr));
  assert_flows (trace, "");

  capture_writer_begin_zone (writer, 2, support_add_site (writer, CAPTURE_EVENT_ZONE, "receive"), 25);
  capture_writer_add_flow_end (writer, 2, 30, CAPTURE_FLOW_IN, UINT64_MAX);
  g_assert_true (capture_writer_flush (writer, 40, nullptr));

  g_autoptr (CaptureStats) stats = support_query_all (trace);
  g_autoptr (CaptureSpan) span = support_pick_span (stats, "send", 0, 40);
  g_autoptr (GArray) links = capture_trace_list_flow_links (trace, span, 8, nullptr, nullptr);

  g_assert_cmpuint (links->len, ==, 1);
  g_assert_cmpstr (g_array_index (links, CaptureFlowLink, 0).other_span->site->event->name, ==, "receive");
  g_assert_true (g_array_index (links, CaptureFlowLink, 0).other_span->flags & CAPTURE_SPAN_OPEN);
}

static void
test_range_and_merge (void)
{
  g_autofree char *path = support_make_path ("range.pvtrace");
  g_autoptr (CaptureTrace) sender = create_trace ("A  Ab", 100);
  g_autoptr (CaptureTrace) receiver = create_trace (" c", 200);
  g_autoptr (CaptureMerger) merger = capture_merger_new (nullptr, 0, 0, nullptr);
  CaptureMergeSelection whole = { { -1, CAPTURE_TIME_MAX }, .has_metadata = true };

  g_assert_true (capture_merger_add (merger, sender, &whole, "sender", (CaptureTimeMap){}, nullptr, nullptr));
  g_assert_true (
      capture_merger_add (merger, receiver, &whole, "receiver", (CaptureTimeMap){}, nullptr, nullptr));
  g_autoptr (CaptureTrace) merged = capture_merger_finish (merger, nullptr);
  assert_flows (merged, "0>1 3>4");

  g_assert_true (capture_trace_save_range (merged, 10, 500, path, nullptr, nullptr));
  g_autoptr (CaptureTrace) range = support_open_trace (path);
  assert_flows (range, "2>3");
}

constexpr int64_t N_FLOWS = 40000;
constexpr int64_t LATENCY_NS = 35;

static bool
count_flow (const CaptureFlow *flow, gpointer n_flows)
{
  g_assert_cmpint (flow->in.time_ns - flow->out.time_ns, ==, LATENCY_NS);
  (*(int64_t *) n_flows)++;
  return true;
}

/* Counters use only the id range of a block, hashes its filter, and 8 addresses exceed the matcher's window.
 */
static void
test_many_flows (void)
{
  for (guint kind = 0; kind < 3; kind++)
    {
      g_autoptr (CaptureWriter) writer = create_writer (100);
      CaptureTrace *trace = capture_writer_get_trace (writer);
      int64_t n_flows = 0;

      for (int64_t i = 0; i < N_FLOWS; i++)
        {
          const uint64_t ids[] = { (uint64_t) i, (uint64_t) i * UINT64_C (0x9e3779b97f4a7c15),
                                   (uint64_t) i % 8 << 32 };

          capture_writer_add_flow_end (writer, 0, 10 * i, CAPTURE_FLOW_OUT, ids[kind]);
          capture_writer_add_flow_end (writer, 2, 10 * i + LATENCY_NS, CAPTURE_FLOW_IN, ids[kind]);
        }
      g_assert_true (capture_writer_finish (writer, 0, nullptr));

      g_assert_true (
          capture_trace_foreach_flow (trace, 0, CAPTURE_TIME_MAX, count_flow, &n_flows, nullptr, nullptr));
      g_assert_cmpint (n_flows, ==, N_FLOWS);

      /* A range with few ends searches for each. This one crosses a block boundary. */
      n_flows = 0;
      g_assert_true (capture_trace_foreach_flow (trace, 81870, 81960 + LATENCY_NS, count_flow, &n_flows,
                                                 nullptr, nullptr));
      g_assert_cmpint (n_flows, ==, 10);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/flows/ends-pair-by-the-documented-rules", test_pairing_rules);
  g_test_add_func ("/flows/id-is-passed-on-within-one-clock-tick", test_equal_times);
  g_test_add_func ("/flows/written-zone-gains-an-arrow-as-the-trace-grows", test_growing_trace);
  g_test_add_func ("/flows/pair-across-merged-files-and-survive-a-range-save", test_range_and_merge);
  g_test_add_func ("/flows/sort-and-search-agree-across-blocks", test_many_flows);

  return g_test_run ();
}
