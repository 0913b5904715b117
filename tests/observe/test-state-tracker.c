/* States derived from events and readings at fixed times, through the thread table and its queue. Times are
 * in microseconds. */
#include "observe/capture-fault-budget-private.h"
#include "observe/capture-observation-queue-private.h"
#include "observe/capture-state-tracker-private.h"
#include "support.h"

#include <inttypes.h>

constexpr int64_t US = 1000;
/* Greater than any real tid. */
constexpr int TID = 5'000'000;

typedef struct
{
  CaptureBinaryCache *binaries;
  CaptureObservationQueue *queue;
  CaptureThreadTable *table;
  CaptureStateTracker *tracker;
} Fixture;

static void
set_up (Fixture *self, gconstpointer max_queue_size)
{
  self->binaries = capture_binary_cache_new ();
  self->queue = capture_observation_queue_new (GPOINTER_TO_SIZE (max_queue_size));
  self->table = capture_thread_table_new (self->queue, self->binaries);
  self->tracker = capture_state_tracker_new (self->table, TID, 0);
  capture_thread_table_add_thread (self->table, 1, TID, TID, "main");
}

static void
tear_down (Fixture *self, gconstpointer unused)
{
  capture_state_tracker_free (self->tracker);
  capture_observation_queue_free (self->queue);
  capture_thread_table_free (self->table);
  capture_binary_cache_free (self->binaries);
}

static void
format_observation (const CaptureObservation *observation, gpointer text)
{
  static const char *const states[] = { "unknown", "running", "runnable", "blocked" };
  const CaptureStall *stall = observation->state.stall;

  if (observation->kind == CAPTURE_OBSERVATION_DIAGNOSTIC)
    g_string_append_printf (text, "diagnostic %u; ", capture_diagnostic_get_code (observation->diagnostic));
  if (observation->kind != CAPTURE_OBSERVATION_STATE)
    return;

  g_string_append_printf (text, "%" PRId64 " %s", observation->time_ns / US,
                          states[observation->state.state]);
  if (stall != nullptr && stall->kind == CAPTURE_CAUSE_PAGE_FAULTS)
    g_string_append_printf (text, " faults×%" PRIu64, observation->state.n_page_faults);
  if (stall != nullptr && stall->syscall != nullptr)
    g_string_append_printf (text, " %s", stall->syscall);
  if (stall != nullptr && stall->owner.tid != 0)
    g_string_append_printf (text, " owner %" PRId64, stall->owner.tid);
  if (stall != nullptr && stall->waker.tid != 0)
    g_string_append_printf (text, " waker %" PRId64, stall->waker.tid);
  g_string_append (text, "; ");
}

static char *
read_states (Fixture *self, int64_t until_ns)
{
  GString *text = g_string_new ("");

  capture_observation_queue_read (self->queue, until_ns, format_observation, text);
  return g_string_free (text, false);
}

static void
finish_tracking (Fixture *self, int64_t end_us)
{
  capture_state_tracker_set_state (self->tracker, end_us * US, CAPTURE_THREAD_UNKNOWN);
  capture_state_tracker_flush (self->tracker);
  capture_thread_table_finish (self->table, end_us * US);
}

#define assert_states(self, end_us, expected)                                                                \
  G_STMT_START                                                                                               \
  {                                                                                                          \
    finish_tracking (self, end_us);                                                                          \
    assert_owned_string (read_states (self, INT64_MAX), expected);                                           \
  }                                                                                                          \
  G_STMT_END

static void
set_state (Fixture *self, int64_t time_us, CaptureThreadState state)
{
  capture_state_tracker_set_state (self->tracker, time_us * US, state);
}

/* A file lock if it has an owner, and otherwise I/O. */
static void
add_inspection (Fixture *self, int64_t time_us, const char *syscall, int owner_tid)
{
  CaptureStallReading reading = {
    .stall = { .kind = owner_tid != 0 ? CAPTURE_CAUSE_LOCK : CAPTURE_CAUSE_IO,
               .syscall = syscall,
               .owner.tid = owner_tid },
  };

  capture_state_tracker_add_inspection (self->tracker, time_us * US, (time_us + 10) * US,
                                        CAPTURE_INSPECTION_BLOCKED, &reading);
}

static void
add_fault (Fixture *self, int64_t start_us, int64_t end_us)
{
  capture_state_tracker_begin_fault (self->tracker, start_us * US);
  capture_state_tracker_end_fault (self->tracker, end_us * US, 0);
}

static void
test_wakeup_latency (Fixture *self, gconstpointer unused)
{
  set_state (self, 1000, CAPTURE_THREAD_BLOCKED);
  g_assert_cmpint (capture_state_tracker_get_inspection_time (self->tracker, 1000 * US), ==, 2000 * US);
  add_inspection (self, 2000, "read", 0);
  set_state (self, 31000, CAPTURE_THREAD_RUNNING);
  set_state (self, 32000, CAPTURE_THREAD_RUNNABLE);
  set_state (self, 35000, CAPTURE_THREAD_RUNNING);
  g_assert_cmpint (capture_state_tracker_get_run_delay_time (self->tracker), ==, 31000 * US);
  capture_state_tracker_add_run_delay (self->tracker, 36000 * US, (20000 + 3000) * US);

  assert_states (
      self, 40000,
      "1000 blocked read; 11000 runnable; 31000 running; 32000 runnable; 35000 running; 40000 unknown; ");
}

static void
test_wakeup_seen_by_inspection (Fixture *self, gconstpointer unused)
{
  set_state (self, 1000, CAPTURE_THREAD_BLOCKED);
  capture_state_tracker_add_inspection (self->tracker, 2000 * US, 2010 * US, CAPTURE_INSPECTION_NOT_BLOCKED,
                                        nullptr);
  set_state (self, 9000, CAPTURE_THREAD_RUNNING);

  assert_states (self, 9500, "1000 blocked; 2010 runnable; 9000 running; 9500 unknown; ");
}

static void
test_late_inspection (Fixture *self, gconstpointer unused)
{
  set_state (self, 1000, CAPTURE_THREAD_BLOCKED);
  add_inspection (self, 3000, "read", 0);
  set_state (self, 2500, CAPTURE_THREAD_RUNNING);
  set_state (self, 2600, CAPTURE_THREAD_BLOCKED);

  assert_states (self, 4000, "1000 blocked; 2500 running; 2600 blocked; 4000 unknown; ");
}

static void
test_owner_change (Fixture *self, gconstpointer unused)
{
  set_state (self, 1000, CAPTURE_THREAD_BLOCKED);
  add_inspection (self, 2000, "flock", 7);
  add_inspection (self, 4000, "flock", 7);
  add_inspection (self, 8990, "flock", 8);
  g_assert_cmpint (capture_state_tracker_get_inspection_time (self->tracker, 1000 * US), ==, 13000 * US);
  add_inspection (self, 13000, "flock", 9);
  set_state (self, 12000, CAPTURE_THREAD_RUNNING);

  assert_states (self, 14000,
                 "1000 blocked flock owner 7; 8990 blocked flock owner 8; 12000 running; 14000 unknown; ");
}

static void
test_waker (Fixture *self, gconstpointer unused)
{
  set_state (self, 1000, CAPTURE_THREAD_BLOCKED);
  add_inspection (self, 2000, "read", 0);
  capture_state_tracker_wake (self->tracker, 5000 * US, &(CaptureThreadRef){ .pid = 7, .tid = 7 });
  set_state (self, 6000, CAPTURE_THREAD_RUNNING);

  assert_states (self, 7000, "1000 blocked read waker 7; 5000 runnable; 6000 running; 7000 unknown; ");
}

static void
test_late_waker (Fixture *self, gconstpointer unused)
{
  set_state (self, 1000, CAPTURE_THREAD_BLOCKED);
  add_inspection (self, 2000, "read", 0);
  capture_state_tracker_add_run_delay (self->tracker, 3000 * US, 0);
  g_assert_false (capture_state_tracker_advance (self->tracker, 200'000 * US));
  capture_state_tracker_wake (self->tracker, 300'000 * US, &(CaptureThreadRef){ .pid = 7, .tid = 7 });
  set_state (self, 301'000, CAPTURE_THREAD_RUNNING);

  assert_states (self, 302'000, "1000 blocked read; 300000 runnable; 301000 running; 302000 unknown; ");
}

static void
test_fault_bursts (Fixture *self, gconstpointer unused)
{
  set_state (self, 1000, CAPTURE_THREAD_RUNNING);
  add_fault (self, 1100, 1103);
  add_fault (self, 1110, 1114);
  add_fault (self, 5000, 5002);
  capture_state_tracker_add_faults (self->tracker, 8000 * US, 32, 100 * US);

  assert_states (self, 9000,
                 "1000 running; 1100 running faults×2; 1107 running; 5000 running faults×1; 5002 running; "
                 "7900 running faults×32; 8000 running; 9000 unknown; ");
}

static void
test_trap_time (Fixture *self, gconstpointer unused)
{
  set_state (self, 1000, CAPTURE_THREAD_RUNNING);
  add_fault (self, 1100, 1103);
  g_assert_cmpint (capture_state_tracker_begin_fault (self->tracker, 1110 * US), ==, 7 * US);
  g_assert_cmpint (capture_state_tracker_end_fault (self->tracker, 1114 * US, 2 * US), ==, 4 * US);

  assert_states (self, 2000, "1000 running; 1100 running faults×2; 1109 running; 2000 unknown; ");
}

static void
test_major_fault (Fixture *self, gconstpointer unused)
{
  set_state (self, 1000, CAPTURE_THREAD_RUNNING);
  capture_state_tracker_begin_fault (self->tracker, 1100 * US);
  set_state (self, 1120, CAPTURE_THREAD_BLOCKED);
  set_state (self, 6000, CAPTURE_THREAD_RUNNING);
  g_assert_cmpint (capture_state_tracker_end_fault (self->tracker, 6010 * US, 0), ==, 30 * US);

  assert_states (
      self, 7000,
      "1000 running; 1100 running faults×0; 1120 blocked faults×0; 6000 running faults×1; 6010 running; "
      "7000 unknown; ");
}

static void
test_initial_state (Fixture *self, gconstpointer unused)
{
  capture_state_tracker_set_initial_state (self->tracker, 1000 * US, false);
  set_state (self, 2000, CAPTURE_THREAD_RUNNING);
  set_state (self, 2001, CAPTURE_THREAD_RUNNING);
  set_state (self, 3000, CAPTURE_THREAD_UNKNOWN);
  capture_state_tracker_set_initial_state (self->tracker, 4000 * US, false);
  set_state (self, 5000, CAPTURE_THREAD_BLOCKED);

  assert_states (self, 6000,
                 "1000 runnable; 2000 running; 3000 unknown; 4000 running; 5000 blocked; 6000 unknown; ");
}

static void
test_read_until (Fixture *self, gconstpointer unused)
{
  set_state (self, 1000, CAPTURE_THREAD_RUNNING);
  set_state (self, 2000, CAPTURE_THREAD_BLOCKED);
  finish_tracking (self, 3000);

  assert_owned_string (read_states (self, 2000 * US), "1000 running; 2000 blocked; ");
  assert_owned_string (read_states (self, INT64_MAX), "3000 unknown; ");
}

static void
test_full_queue (Fixture *self, gconstpointer unused)
{
  g_autofree char *text = nullptr;

  for (int64_t i = 1; i <= 1000; i++)
    set_state (self, i * 1000, i % 2 == 0 ? CAPTURE_THREAD_RUNNING : CAPTURE_THREAD_RUNNABLE);
  finish_tracking (self, 2'000'000);

  text = read_states (self, INT64_MAX);
  g_assert_true (
      g_regex_match_simple ("^(\\d+ runn\\w+; ){2,50}\\d{4,5} unknown; diagnostic 588; $", text, 0, 0));
}

static void
test_fault_budget (void)
{
  constexpr int64_t start_ns = 1'000'000'000;
  CaptureFaultBudget budget = {};

  g_assert_false (capture_fault_budget_update (&budget, start_ns));
  for (int i = 0; i < 21000; i++)
    capture_fault_budget_add_timed_fault (&budget, 2 * US);

  g_assert_true (capture_fault_budget_update (&budget, start_ns + 1));
  g_assert_cmpint (capture_fault_budget_estimate_duration (&budget, start_ns), ==, 0);
  g_assert_cmpint (capture_fault_budget_estimate_duration (&budget, start_ns + 2), ==, 2 * US);

  g_assert_false (capture_fault_budget_update (&budget, start_ns + 100'000 * US));
  g_assert_true (capture_fault_budget_update (&budget, 2 * start_ns));
  g_assert_cmpint (capture_fault_budget_estimate_duration (&budget, 2 * start_ns), ==, 0);
}

static void
add_case (const char *path, void (*test) (Fixture *, gconstpointer), size_t max_queue_size)
{
  g_test_add (path, Fixture, GSIZE_TO_POINTER (max_queue_size), set_up, test, tear_down);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  add_case ("/tracker/unexplained-run-delay-ends-the-stall", test_wakeup_latency, SIZE_MAX);
  add_case ("/tracker/inspection-bounds-the-wakeup-time", test_wakeup_seen_by_inspection, SIZE_MAX);
  add_case ("/tracker/reading-is-discarded-if-the-thread-ran", test_late_inspection, SIZE_MAX);
  add_case ("/tracker/new-lock-owner-splits-the-stall", test_owner_change, SIZE_MAX);
  add_case ("/tracker/waker-gives-the-exact-wakeup-time", test_waker, SIZE_MAX);
  add_case ("/tracker/waker-does-not-split-a-reported-stall", test_late_waker, SIZE_MAX);
  add_case ("/tracker/faults-are-coalesced", test_fault_bursts, SIZE_MAX);
  add_case ("/tracker/fault-includes-its-trap", test_trap_time, SIZE_MAX);
  add_case ("/tracker/major-fault-blocks", test_major_fault, SIZE_MAX);
  add_case ("/tracker/next-event-resolves-the-initial-state", test_initial_state, SIZE_MAX);
  add_case ("/queue/read-keeps-later-observations", test_read_until, SIZE_MAX);
  add_case ("/queue/dropped-states-are-unknown-and-counted", test_full_queue, 1000);
  g_test_add_func ("/fault-budget/stops-and-resumes-timing", test_fault_budget);

  return g_test_run ();
}
