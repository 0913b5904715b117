/* Tests the inspector's model on threads, stalls and sampled functions. See sample_write_observed(). */
#include "observed.h"
#include "sample.h"
#include "session/inspector/pv-cause-items.h"
#include "session/inspector/pv-inspector-rows.h"

static PvInspectorModel *
create_model (PvSession *session)
{
  PvInspectorModel *model = pv_inspector_model_new (session);

  WAIT_UNTIL (pv_session_get_scoped_stats (session) != nullptr);
  pv_inspector_model_set_active (model, true);
  return model;
}

static const PvObservedDetails *
wait_for_details (PvInspectorModel *model)
{
  WAIT_UNTIL (pv_inspector_model_get_details (model) != nullptr);
  return pv_inspector_model_get_details (model);
}

static const PvObservedDetails *
select_function (PvInspectorModel *model, const char *name)
{
  PvSession *session = pv_inspector_model_get_session (model);
  const CaptureSamples *samples = capture_stats_get_samples (pv_session_get_stats (session), nullptr);

  for (guint i = 0; i < samples->n_functions; i++)
    if (g_str_equal (samples->functions[i].event->name, name))
      pv_selection_set (pv_session_get_selection (session), samples->functions[i].event, PV_ANY_THREAD);

  return wait_for_details (model);
}

static void
assert_rows (PvInspectorModel *model, const char *expected)
{
  g_autoptr (GArray) rows = pv_inspector_rows_list (model);
  g_autoptr (GString) text = g_string_new (nullptr);

  for (guint i = 0; i < rows->len; i++)
    g_string_append_printf (text, "%s: %s; ", g_array_index (rows, PvInspectorRow, i).label,
                            g_array_index (rows, PvInspectorRow, i).value);
  g_assert_cmpstr (text->str, ==, expected);
}

static void
assert_items (const GArray *causes, const char *expected)
{
  g_autoptr (GArray) items = pv_cause_items_list (causes, 0);
  g_autoptr (GString) text = g_string_new (nullptr);

  for (guint i = 0; i < items->len; i++)
    {
      const PvCauseItem *item = &g_array_index (items, PvCauseItem, i);

      g_string_append_printf (text, "%s%s %s; ", item->depth > 0 ? "> " : "", item->title, item->value);
    }
  g_assert_cmpstr (text->str, ==, expected);
}

static void
assert_calls (const GArray *calls, const char *expected)
{
  g_autoptr (GString) text = g_string_new (nullptr);

  for (guint i = 0; i < calls->len; i++)
    g_string_append_printf (text, "%s %u; ", g_array_index (calls, PvCallCount, i).event->name,
                            (guint) g_array_index (calls, PvCallCount, i).count);
  g_assert_cmpstr (text->str, ==, expected);
}

static void
test_span_leads_to_lock_owner (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_observed);
  g_autoptr (PvInspectorModel) model = create_model (session);
  PvSelection *selection = pv_session_get_selection (session);

  pv_selection_set (selection, sample_find_event (pv_session_get_stats (session), "request"), PV_ANY_THREAD);
  pv_inspector_model_go_to_slowest (model);
  WAIT_UNTIL (pv_inspector_model_get_explanation (model) != nullptr);

  const GArray *causes = pv_inspector_model_get_explanation (model)->causes;
  g_autoptr (GArray) items = pv_cause_items_list (causes, 0);
  const PvCauseItem *lock = &g_array_index (items, PvCauseItem, 0);
  assert_items (causes,
                "Lock 40.0 ms · 50 %; > I/O 40.0 ms; On CPU 30.0 ms · 38 %; Runnable 10.0 ms · 12 %; ");
  g_assert_cmpstr (lock->details, ==, "mutex journal_lock · in handle (handle.c:31)");
  g_assert_cmpstr (lock->owner, ==, "journal (tid 44)");

  guint owner = lock->cause->owner_thread;
  pv_inspector_model_go_to_state (model, owner, lock->cause->longest);
  const CaptureCause *cause = &g_array_index (wait_for_details (model)->causes, CaptureCause, 0);
  g_assert_cmpuint (pv_selection_get_thread (selection), ==, owner);
  g_assert_cmpstr (cause->stall.path, ==, "/data/journal");
  assert_rows (model, "This span: 40.0 ms; At: 0.030000 s · journal; ");
}

static void
test_thread_follows_range (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_observed);
  g_autoptr (PvInspectorModel) model = create_model (session);
  PvSelection *selection = pv_session_get_selection (session);

  pv_selection_set (selection, nullptr, 0);
  g_assert_cmpint (pv_causes_sum_time_ns (wait_for_details (model)->causes), ==, 100 * MS);
  assert_rows (model,
               "Time: 100 ms; CPU: 40.0 ms · 40 %; Runnable: 10.0 ms · 10 %; Blocked: 40.0 ms · 40 %; ");

  pv_selection_set_range (selection, 65 * MS, 85 * MS);
  WAIT_UNTIL (pv_causes_sum_time_ns (wait_for_details (model)->causes) == 20 * MS);
  g_assert_cmpint (g_array_index (wait_for_details (model)->causes, CaptureCause, 0).kind, ==,
                   CAPTURE_CAUSE_PREEMPTED);

  /* The longest interval of a cause is reachable without a selected event. */
  pv_inspector_model_go_to_state (model, 0, (CaptureInterval){ 65 * MS, 70 * MS });
  WAIT_UNTIL (pv_selection_get_span (selection) != nullptr);
  g_assert_cmpstr (wait_for_details (model)->source.file, ==, "handle.c");
  g_assert_cmpuint (wait_for_details (model)->source.line, ==, 31);
}

static void
write_recursion (CaptureWriter *writer)
{
  support_add_samples (writer, 0, 0, 6, "main sort:20 compare sort:20 compare");
  support_add_samples (writer, 0, 6 * MS, 3, "main sort:21 sort:30");
  support_add_samples (writer, 0, 9 * MS, 1, "main load sort:31");
  support_add_samples (writer, 0, 10 * MS, 10, "main");
  g_assert_true (capture_writer_finish (writer, 20 * MS, nullptr));
}

static void
test_function_counts_recursion_once (void)
{
  g_autoptr (PvSession) session = sample_open_session (write_recursion);
  g_autoptr (PvInspectorModel) model = create_model (session);
  const PvObservedDetails *details = select_function (model, "sort");

  assert_rows (model, "Self samples: 4 · 20 %; Total samples: 10 · 50 %; CPU time: ~10.0 ms; ");
  assert_calls (details->callers, "main 9; compare 6; load 1; ");
  assert_calls (details->callees, "compare 6; ");
  g_assert_cmpuint (details->lines->len, ==, 2);
  g_assert_cmpuint (details->source.line, ==, 30);

  /* A function without self samples is shown at its definition. */
  g_assert_cmpuint (select_function (model, "load")->source.line, ==, 1);
}

static void
test_thread_without_states_has_no_details (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_plain);
  g_autoptr (PvInspectorModel) model = create_model (session);

  pv_selection_set (pv_session_get_selection (session), nullptr, 0);
  g_assert_false (pv_inspector_model_is_observed (model));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  g_test_add_func ("/observed-details/span-leads-to-lock-owner", test_span_leads_to_lock_owner);
  g_test_add_func ("/observed-details/thread-follows-range", test_thread_follows_range);
  g_test_add_func ("/observed-details/function-counts-recursion-once", test_function_counts_recursion_once);
  g_test_add_func ("/observed-details/thread-without-states-has-no-details",
                   test_thread_without_states_has_no_details);

  return g_test_run ();
}
