/* Keeps the set of polled threads, and decides when to poll them. Idle threads are polled only if their
 * process's CPU clock has advanced by more than its other threads account for. */
#include "config.h"

#include "capture-polled-thread-private.h"

#include "capture-observer-clock-private.h"

#include <time.h>

static constexpr int64_t MS = 1'000'000;
static constexpr int64_t PERIOD_NS = CAPTURE_MIN_POLL_PERIOD_NS;

/* A thread is idle after this long in one stall. */
static constexpr int64_t IDLE_AFTER_NS = 20 * MS;
static constexpr int64_t MIN_SCAN_INTERVAL_NS = 250 * MS;
/* Scanning /proc may take one part in this many of the time. */
static constexpr int64_t SCAN_TIME_DIVISOR = 400;
/* How far into the past a wait for a CPU can be reported. */
static constexpr int64_t WATERMARK_LAG_NS = 250 * MS;
/* The children of a process that is younger than this when it is attached are observed too. */
static constexpr int64_t LAUNCH_AGE_NS = 200 * MS;

static void
free_thread (gpointer data)
{
  CapturePolledThread *thread = data;

  capture_proc_thread_clear (&thread->files);
  g_free (thread->reading);
  g_free (thread);
}

CaptureProcPoller *
capture_proc_poller_new (CaptureThreadTable *table)
{
  CaptureProcPoller *self = g_new0 (CaptureProcPoller, 1);

  self->table = table;
  self->processes = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  self->tids = g_hash_table_new (nullptr, nullptr);
  self->threads = g_ptr_array_new_with_free_func (free_thread);
  return self;
}

void
capture_proc_poller_free (CaptureProcPoller *self)
{
  g_clear_pointer (&self->discovery, capture_proc_discovery_free);
  g_ptr_array_unref (self->threads);
  g_hash_table_unref (self->tids);
  g_hash_table_unref (self->processes);
  g_free (self);
}

static CapturePolledProcess *
find_process (CaptureProcPoller *self, int pid)
{
  return g_hash_table_lookup (self->processes, GINT_TO_POINTER (pid));
}

/* With @is_new, the thread was created while its process was polled, so all that it has done is counted. */
static void
add_thread (CaptureProcPoller *self, int pid, int tid, bool is_new)
{
  if (g_hash_table_contains (self->tids, GINT_TO_POINTER (tid)))
    return;

  CapturePolledThread *thread = g_new0 (CapturePolledThread, 1);
  int64_t time_ns = capture_observer_get_time_ns ();
  CaptureSchedstat counters = {};
  CaptureProcStat stat;

  capture_proc_thread_init (&thread->files, pid, tid);
  bool has_counters = capture_proc_thread_read_schedstat (&thread->files, &counters);

  if (!capture_proc_read_thread_stat (pid, tid, &stat) || stat.is_exiting)
    {
      free_thread (thread);
      return;
    }

  if (!has_counters && !self->has_reported_schedstat)
    {
      self->has_reported_schedstat = true;
      capture_thread_table_add_diagnostic (
          self->table, capture_diagnostic_new (CAPTURE_DIAGNOSTIC_SCHEDSTAT_UNREADABLE, pid));
    }

  thread->process = find_process (self, pid);
  if (thread->process == nullptr)
    {
      thread->process = g_new0 (CapturePolledProcess, 1);
      *thread->process = (CapturePolledProcess){ .pid = pid, .stack_start = stat.stack_start };
      thread->process->has_cpu_clock = clock_getcpuclockid (pid, &thread->process->cpu_clock) == 0;
      g_hash_table_insert (self->processes, GINT_TO_POINTER (pid), thread->process);
    }

  if (is_new && time_ns - counters.run_ns - counters.wait_ns >= self->watermark_ns)
    {
      time_ns -= counters.run_ns + counters.wait_ns;
      counters = (CaptureSchedstat){};
    }
  else
    thread->n_page_faults = stat.n_page_faults;

  capture_proc_ledger_init (&thread->ledger, &counters, time_ns);
  thread->stat_ns = time_ns;
  g_strlcpy (thread->name, stat.name, sizeof thread->name);
  thread->process->n_threads++;
  g_ptr_array_add (self->threads, thread);
  g_hash_table_add (self->tids, GINT_TO_POINTER (tid));
  capture_thread_table_add_thread (self->table, time_ns, pid, tid, stat.name);
}

static void
add_threads (CaptureProcPoller *self, int pid, bool are_new)
{
  g_autoptr (GArray) tids = capture_proc_list_ids (pid);

  for (guint i = 0; i < tids->len; i++)
    add_thread (self, pid, g_array_index (tids, int, i), are_new);
}

static void
add_discovered_thread (int tid, const CaptureProcStatus *status, gpointer user_data)
{
  CaptureProcPoller *self = user_data;

  if (find_process (self, status->pid) != nullptr ||
      (find_process (self, status->parent_pid) != nullptr &&
       !capture_thread_table_has_process (self->table, status->pid)))
    add_thread (self, status->pid, tid, true);
}

static bool
was_just_launched (int pid)
{
  CaptureProcStat stat;

  return capture_proc_read_thread_stat (pid, pid, &stat) &&
         capture_read_clock_ns (CLOCK_BOOTTIME) - stat.start_ns < LAUNCH_AGE_NS;
}

void
capture_proc_poller_attach (CaptureProcPoller *self, int pid)
{
  if (pid <= 0 || find_process (self, pid) != nullptr)
    return;

  add_threads (self, pid, false);
  if (self->discovery == nullptr && find_process (self, pid) != nullptr)
    {
      self->discovery = capture_proc_discovery_new (self->processes, was_just_launched (pid) ? pid : 0,
                                                    add_discovered_thread, self);
      self->next_poll_ns = self->next_scan_ns = capture_observer_get_time_ns ();
      capture_poll_budget_init (&self->budget, self->next_poll_ns);
    }
}

static void
remove_thread (CaptureProcPoller *self, guint index)
{
  CapturePolledThread *thread = self->threads->pdata[index];
  CapturePolledProcess *process = thread->process;
  int64_t end_ns = capture_proc_poller_end_last_state (self, thread);

  /* A thread that was not discovered yet must keep its process in the table. */
  if (process->n_threads == 1)
    add_threads (self, process->pid, true);

  capture_thread_table_remove_thread (self->table, MAX (end_ns, thread->ledger.read_ns), thread->files.tid);
  g_hash_table_remove (self->tids, GINT_TO_POINTER (thread->files.tid));
  g_ptr_array_remove_index_fast (self->threads, index);
  if (--process->n_threads == 0)
    g_hash_table_remove (self->processes, GINT_TO_POINTER (process->pid));
}

static void
read_process_clock (gpointer, gpointer data, gpointer)
{
  CapturePolledProcess *process = data;
  int64_t previous_ns = process->cpu_ns;

  process->cpu_ns =
      process->has_cpu_clock && process->n_idle_threads > 1 ? capture_read_clock_ns (process->cpu_clock) : 0;
  process->unaccounted_ns =
      process->cpu_ns != 0 && previous_ns != 0 ? process->cpu_ns - previous_ns : INT64_MAX / 2;
  process->n_idle_threads = 0;
}

static bool
poll_idle_thread (CaptureProcPoller *self, CapturePolledThread *thread, int64_t now_ns)
{
  if (thread->process->unaccounted_ns > 0)
    return capture_proc_poller_poll_thread (self, thread);

  thread->ledger.read_ns = now_ns;
  return capture_proc_poller_poll_blocked_thread (self, thread, now_ns);
}

static void
poll_threads (CaptureProcPoller *self, int64_t now_ns)
{
  int64_t watermark_ns = now_ns - WATERMARK_LAG_NS;

  self->n_inspections = 0;
  g_hash_table_foreach (self->processes, read_process_clock, nullptr);
  for (guint i = 0; i < self->threads->len;)
    {
      CapturePolledThread *thread = self->threads->pdata[i];

      thread->is_idle = thread->ledger.is_blocked && now_ns - thread->ledger.change_ns > IDLE_AFTER_NS;
      thread->process->n_idle_threads += thread->is_idle;
      if (thread->is_idle || capture_proc_poller_poll_thread (self, thread))
        i++;
      else
        remove_thread (self, i);
    }

  for (guint i = 0; i < self->threads->len;)
    {
      CapturePolledThread *thread = self->threads->pdata[i];

      if (thread->is_idle && !poll_idle_thread (self, thread, now_ns))
        {
          remove_thread (self, i);
          continue;
        }

      watermark_ns =
          MIN (watermark_ns, thread->ledger.is_blocked ? thread->ledger.read_ns : thread->ledger.cursor_ns);
      i++;
    }

  self->watermark_ns = MAX (self->watermark_ns, watermark_ns);
}

/* Finds what following the new ids has missed. */
static void
scan_processes (CaptureProcPoller *self)
{
  int64_t start_ns = capture_read_clock_ns (CLOCK_THREAD_CPUTIME_ID);

  capture_proc_discovery_scan (self->discovery);

  g_autoptr (GList) pids = g_hash_table_get_keys (self->processes);

  for (const GList *link = pids; link != nullptr; link = link->next)
    add_threads (self, GPOINTER_TO_INT (link->data), true);

  int64_t cost_ns = capture_read_clock_ns (CLOCK_THREAD_CPUTIME_ID) - start_ns;

  self->next_scan_ns =
      capture_observer_get_time_ns () + MAX (MIN_SCAN_INTERVAL_NS, cost_ns * SCAN_TIME_DIVISOR);
}

int64_t
capture_proc_poller_poll (CaptureProcPoller *self)
{
  int64_t now_ns = capture_observer_get_time_ns ();

  if (self->discovery == nullptr)
    return INT64_MAX;
  if (now_ns < self->next_poll_ns)
    return self->next_poll_ns;

  capture_proc_discovery_poll (self->discovery);
  if (now_ns >= self->next_scan_ns)
    scan_processes (self);
  poll_threads (self, now_ns);

  if (self->threads->len == 0)
    {
      g_clear_pointer (&self->discovery, capture_proc_discovery_free);
      return INT64_MAX;
    }

  int64_t end_ns = capture_observer_get_time_ns ();

  capture_poll_budget_charge (&self->budget, now_ns, end_ns);
  self->next_poll_ns = MAX (now_ns + self->budget.period_ns, end_ns + PERIOD_NS / 2);
  return self->next_poll_ns;
}

int64_t
capture_proc_poller_get_watermark (CaptureProcPoller *self)
{
  if (self->threads->len == 0)
    self->watermark_ns = capture_observer_get_time_ns ();

  return self->watermark_ns;
}

void
capture_proc_poller_finish (CaptureProcPoller *self)
{
  poll_threads (self, capture_observer_get_time_ns ());
  for (guint i = 0; i < self->threads->len; i++)
    capture_proc_poller_end_last_state (self, self->threads->pdata[i]);
}
