/* Tests the invariants that every row of the event class table must satisfy. */
#include "format/capture-event-class.h"

static void
test_rows_are_consistent (void)
{
  g_autoptr (GHashTable) names = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint kind = 0; kind < CAPTURE_N_EVENT_KINDS; kind++)
    {
      const CaptureEventClass *event_class = capture_event_kind_get_class (kind);
      bool is_observed = event_class->stream_kind == CAPTURE_STREAM_THREAD_STATES ||
                         event_class->stream_kind == CAPTURE_STREAM_SAMPLES;

      g_assert_nonnull (event_class->name);
      g_assert_nonnull (event_class->label);
      g_assert_nonnull (event_class->title);
      g_assert_true (g_hash_table_add (names, (gpointer) event_class->name));
      g_assert_cmpint (event_class->is_span + event_class->is_signal + is_observed +
                           (kind == CAPTURE_EVENT_TASK_RUN),
                       ==, 1);
      g_assert_true (event_class->is_signal == (event_class->json_key != nullptr));
      g_assert_true (event_class->is_nested ==
                     capture_stream_get_class (event_class->stream_kind)->is_nested);

      /* The exporters write each occurrence in exactly one of these forms. */
      g_assert_cmpint (event_class->has_duration + event_class->has_value + event_class->is_instant, ==,
                       !is_observed);
    }
}

static void
test_unknown_kinds (void)
{
  const CaptureEventClass *event_class = capture_event_kind_get_class (CAPTURE_N_EVENT_KINDS);

  g_assert_true (capture_event_kind_get_class (G_MAXINT) == event_class);
  g_assert_cmpstr (event_class->name, ==, "unknown");
  g_assert_false (event_class->is_span || event_class->is_signal);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/event-class/every-row-is-complete-and-consistent", test_rows_are_consistent);
  g_test_add_func ("/event-class/unknown-kinds-are-neither-spans-nor-signals", test_unknown_kinds);

  return g_test_run ();
}
