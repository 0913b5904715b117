/* Tests the macros that carry values, from probe to query: the program launches and records itself. */
#define CAPTURE_GROUP "test"

#include <capture.h>
#include <errno.h>

#include "record/capture-recorder.h"
#include "support.h"
#include "query/capture-span-iterator.h"

#define N_REQUESTS 1000

static gpointer
finish_requests (gpointer unused)
{
  for (uint64_t id = 0; id < N_REQUESTS; id++)
    {
      CAPTURE_DATA_ID ("request", id << 40, -(int64_t) id);
      CAPTURE_STOP_ID ("request", id << 40);
    }

  return nullptr;
}

static void
use_names (long n_names)
{
  for (long i = 0; i < 2 * n_names; i++)
    {
      char name[32];

      g_snprintf (name, sizeof name, "shard %ld", i % n_names);
      {
        CAPTURE_SCOPE_DYNAMIC (name);

        name[0] = '\0';
      }
    }
}

static void
use_macros (void)
{
  g_autofree char *long_line = g_strnfill (70000, 'x');

  for (uint64_t id = 0; id < N_REQUESTS; id++)
    CAPTURE_START_ID ("request", id << 40);
  g_thread_join (g_thread_new ("finisher", finish_requests, nullptr));

  for (int i = 0; i < 5; i++)
    {
      CAPTURE_SCOPE_AT (3, "kernel");
      CAPTURE_WORK (2e9, 8 * i);
      CAPTURE_COUNTER ("depth", i * 0.5);
      CAPTURE_MARK ("flushed");
      CAPTURE_FRAME ("tick");
      CAPTURE_FRAME_WITHIN ("render", 16000000);
    }

  /* An é straddles the offset at which the line is truncated. */
  long_line[65532] = '\xc3';
  long_line[65533] = '\xa9';
  errno = EDOM;
  CAPTURE_LOG ("pipeline", "plain");
  CAPTURE_LOG ("pipeline", "%d%% of %s", 50, "12345678");
  CAPTURE_LOG ("pipeline", "%s", long_line);
  use_names (3);
  g_assert_cmpint (errno, ==, EDOM);
}

static void
use_attributes (void)
{
  for (int i = 0; i < N_REQUESTS; i++)
    {
      CAPTURE_START_ID ("request", (uint64_t) i);
      CAPTURE_ATTRIBUTE_ID ("request", (uint64_t) i, "user", "ana");
      CAPTURE_ATTRIBUTE_ID ("request", (uint64_t) i, "mask", UINT64_MAX);
      CAPTURE_DATA_ID ("request", (uint64_t) i, 0.25);
      CAPTURE_STOP_ID ("request", (uint64_t) i);
    }

  for (int i = 0; i < N_REQUESTS; i++)
    {
      CAPTURE_SCOPE ("lookup");
      CAPTURE_ATTRIBUTE ("row", "unknown");
      CAPTURE_DATA ("lookup", 0.75);
      CAPTURE_ATTRIBUTE ("ratio", 0.5);
      CAPTURE_ATTRIBUTE ("row", -i);
      CAPTURE_ATTRIBUTE ("user", i % 100 == 0 ? nullptr : "bo");
    }

  CAPTURE_ATTRIBUTE ("outside", 1);
}

static CaptureStats *
record_self (const char *scenario)
{
  g_autoptr (GSubprocessLauncher) launcher = g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_NONE);
  g_autofree char *program = g_file_read_link ("/proc/self/exe", nullptr);
  g_autoptr (CaptureRecorder) recorder =
      capture_recorder_launch (launcher, (const char *[]){ program, "scenario", scenario, nullptr },
                               &(CaptureRecorderOptions){ 0 }, nullptr);

  g_assert_true (capture_recorder_wait (recorder, nullptr));
  g_assert_true (g_subprocess_wait_check (capture_recorder_get_subprocess (recorder), nullptr, nullptr));

  return support_query_all (capture_recorder_get_trace (recorder));
}

static GPtrArray *
list_texts (CaptureStats *stats, CaptureEventKind kind)
{
  GPtrArray *texts = g_ptr_array_new_with_free_func (g_free);
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (0, CAPTURE_TIME_MAX),
                               CAPTURE_KIND_BIT (kind) };
  g_auto (CaptureSpanIterator) iterator =
      capture_span_iterator_start (capture_stats_get_trace (stats), &filter, CAPTURE_ORDER_BY_END, nullptr);

  while (capture_span_iterator_next (&iterator))
    if (iterator.span->text != nullptr)
      g_ptr_array_add (texts, g_strdup (iterator.span->text));
    else if (iterator.span->data->len == 1)
      g_ptr_array_add (
          texts,
          g_strdup_printf ("%d", (int) g_array_index (iterator.span->data, CaptureDatum, 0).value.integer));

  return texts;
}

static void
test_values (void)
{
  g_autoptr (CaptureStats) stats = record_self ("macros");
  g_autoptr (GPtrArray) lines = list_texts (stats, CAPTURE_EVENT_LOG);
  g_autoptr (GPtrArray) data = list_texts (stats, CAPTURE_EVENT_FREE);

  assert_no_warning (stats);
  assert_tree (stats->threads[0], "kernel×5 shard 0×2 shard 1×2 shard 2×2");
  g_assert_cmpstr (support_get_event (stats, "shard 1")->event->group, ==, "test");
  g_assert_cmpuint (support_get_metrics (stats, "kernel")->flops, ==, 10000000000);
  g_assert_cmpuint (support_get_metrics (stats, "kernel")->bytes, ==, 80);
  g_assert_cmpfloat (support_get_metrics (stats, "depth")->last_value, ==, 2);
  g_assert_cmpuint (support_get_count (stats, "flushed"), ==, 5);
  g_assert_cmpuint (support_get_count (stats, "tick"), ==, 4);
  g_assert_cmpint (support_get_metrics (stats, "render")->budget_ns, ==, 16000000);

  g_assert_cmpuint (data->len, ==, N_REQUESTS);
  g_assert_cmpstr (g_ptr_array_index (data, N_REQUESTS - 1), ==, "-999");

  g_assert_cmpuint (lines->len, ==, 3);
  g_assert_cmpstr (g_ptr_array_index (lines, 0), ==, "plain");
  g_assert_cmpstr (g_ptr_array_index (lines, 1), ==, "50% of 12345678");
  g_assert_cmpstr ((const char *) g_ptr_array_index (lines, 2) + 65531, ==, "x…");
}

static void
test_attributes (void)
{
  g_autoptr (CaptureStats) stats = record_self ("attributes");
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (0, CAPTURE_TIME_MAX) };
  g_auto (CaptureSpanIterator) iterator =
      capture_span_iterator_start (capture_stats_get_trace (stats), &filter, CAPTURE_ORDER_BY_END, nullptr);
  int n_lookups = 0;

  while (capture_span_iterator_next (&iterator))
    {
      const CaptureSpan *span = iterator.span;
      bool is_lookup = g_str_equal (span->site->event->name, "lookup");
      g_autofree char *expected = is_lookup
                                      ? g_strdup_printf ("{\"row\":%d,\"ratio\":0.5,\"user\":%s}", -n_lookups,
                                                         n_lookups % 100 == 0 ? "null" : "\"bo\"")
                                      : g_strdup ("{\"user\":\"ana\",\"mask\":18446744073709551615}");

      assert_owned_string (capture_attributes_to_json (span->attributes), expected);
      g_assert_cmpuint (span->data->len, ==, 1);
      g_assert_cmpfloat (g_array_index (span->data, CaptureDatum, 0).value.real, ==, is_lookup ? 0.75 : 0.25);
      n_lookups += is_lookup;
    }

  g_assert_cmpint (n_lookups, ==, N_REQUESTS);
  g_assert_cmpuint (support_get_count (stats, "request"), ==, N_REQUESTS);
  g_assert_true (support_has_warning (stats, "*“outside” at *test-macros.c:* matches no open span*"));
}

static void
test_too_many_names (void)
{
  g_autoptr (CaptureStats) stats = record_self ("names");

  g_assert_cmpuint (stats->n_spans, ==, 600000);
  g_assert_cmpuint (support_get_count (stats, "shard 100000"), ==, 2);
  g_assert_cmpuint (support_get_count (stats, "(too many names)"), >, 0);
}

int
main (int argc, char **argv)
{
  if (argc == 3 && g_str_equal (argv[1], "scenario"))
    {
      if (g_str_equal (argv[2], "names"))
        use_names (300000);
      else if (g_str_equal (argv[2], "attributes"))
        use_attributes ();
      else
        use_macros ();
      return 0;
    }

  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/macros/values-arrive-whole", test_values);
  g_test_add_func ("/macros/attributes-and-real-data", test_attributes);
  g_test_add_func ("/macros/names-past-the-limit-share-an-event", test_too_many_names);

  return g_test_run ();
}
