/* The observer with perf events, on real processes, as an ordinary user. A loaded machine can starve the
 * observer until a ring overflows, so a test of completeness applies only if no overflow is reported. */
#include "observe/capture-observer.h"
#include "observe/capture-proc-thread-private.h"
#include "support.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr uid_t NOBODY = 65534;
constexpr int64_t MS = 1'000'000;

typedef struct
{
  int pid;
  int namespace_tid;
  char name[64];
  guint n_execs;
  bool has_exited;
  CaptureThreadState state;
  int64_t state_ns;
  int64_t sample_ns;
  int64_t totals_ns[CAPTURE_N_THREAD_STATES];
  guint n_gaps;
  guint n_samples;
  guint n_workload_samples; /* complete stacks through burn_cpu() */
  guint n_kernel_samples;
  uint64_t n_page_faults;
} Thread;

typedef struct
{
  CaptureObserver *observer;
  GHashTable *threads; /* by tid; the latest, if a tid is reused */
  GHashTable *diagnostic_codes;
  guint n_process_exits;

  const char *argv[4];
  int pid;
  int stdin_fd;
  FILE *stdout_file;
} Recording;

/* A copy that every user can run. */
static char *workload_directory;
static char *workload_path;
static bool is_root;

static Thread *
get_thread (Recording *self, int tid)
{
  return g_hash_table_lookup (self->threads, GINT_TO_POINTER (tid));
}

static bool
has_diagnostic (Recording *self, CaptureDiagnosticCode code)
{
  return g_hash_table_contains (self->diagnostic_codes, GUINT_TO_POINTER (code));
}

static void
add_sample (Thread *thread, const CaptureObservation *observation)
{
  const CaptureStack *stack = &observation->sample.stack;
  bool is_in_workload = false;

  g_assert_cmpint (observation->time_ns, >=, thread->sample_ns);
  thread->sample_ns = observation->time_ns;

  for (guint i = 0; i < stack->n_frames; i++)
    is_in_workload |= g_str_equal (stack->frames[i]->function, "burn_cpu");

  thread->n_samples++;
  thread->n_workload_samples += is_in_workload && !stack->is_truncated;
  thread->n_kernel_samples += stack->n_frames > 0 && g_str_equal (stack->frames[0]->module, "[kernel]");
}

static void
add_state (Thread *thread, const CaptureObservation *observation)
{
  g_assert_cmpint (observation->time_ns, >=, thread->state_ns);
  if (thread->state_ns != 0)
    {
      thread->totals_ns[thread->state] += observation->time_ns - thread->state_ns;
      thread->n_gaps += thread->state == CAPTURE_THREAD_UNKNOWN;
    }

  thread->state = observation->state.state;
  thread->state_ns = observation->time_ns;
  thread->n_page_faults += observation->state.n_page_faults;
}

static void
add_observation (const CaptureObservation *observation, gpointer user_data)
{
  Recording *self = user_data;
  Thread *thread = get_thread (self, observation->tid);

  switch (observation->kind)
    {
    case CAPTURE_OBSERVATION_THREAD:
      if (thread == nullptr || thread->has_exited)
        g_hash_table_insert (self->threads, GINT_TO_POINTER (observation->tid), thread = g_new0 (Thread, 1));

      thread->pid = observation->pid;
      thread->namespace_tid = observation->thread.namespace_tid;
      thread->n_execs += observation->thread.follows_exec;
      g_strlcpy (thread->name, observation->thread.name, sizeof thread->name);
      return;

    case CAPTURE_OBSERVATION_PROCESS_EXIT:
      self->n_process_exits++;
      return;

    case CAPTURE_OBSERVATION_DIAGNOSTIC:
      g_hash_table_add (self->diagnostic_codes,
                        GUINT_TO_POINTER (capture_diagnostic_get_code (observation->diagnostic)));
      return;

    default:
      g_assert_true (thread != nullptr && !thread->has_exited);
      if (observation->kind == CAPTURE_OBSERVATION_STATE)
        add_state (thread, observation);
      else if (observation->kind == CAPTURE_OBSERVATION_SAMPLE)
        add_sample (thread, observation);
      else
        thread->has_exited = true;
    }
}

static int
spawn_workload (gpointer user_data)
{
  Recording *self = user_data;
  g_autoptr (GError) error = nullptr;
  int stdout_fd;

  g_spawn_async_with_pipes ("/", (char **) self->argv, nullptr, G_SPAWN_DO_NOT_REAP_CHILD, nullptr, nullptr,
                            &self->pid, &self->stdin_fd, &stdout_fd, nullptr, &error);
  g_assert_no_error (error);
  self->stdout_file = fdopen (stdout_fd, "r");
  return self->pid;
}

static Recording *
recording_new (const char *mode, const char *number, guint sample_rate_hz)
{
  Recording *self = g_new0 (Recording, 1);

  *self = (Recording){
    .observer = capture_observer_new (&(CaptureObserverOptions){ sample_rate_hz, true }),
    .threads = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free),
    .diagnostic_codes = g_hash_table_new (nullptr, nullptr),
    .argv = { workload_path, mode, number },
  };
  return self;
}

static void
recording_free (Recording *self)
{
  g_clear_pointer (&self->observer, capture_observer_free);
  g_hash_table_unref (self->threads);
  g_hash_table_unref (self->diagnostic_codes);
  fclose (self->stdout_file);
  g_free (self);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Recording, recording_free)

static int
wait_until_ready (Recording *self)
{
  char line[32];

  g_assert_nonnull (fgets (line, sizeof line, self->stdout_file));
  return (int) g_ascii_strtoll (line, nullptr, 10);
}

static Recording *
launch_workload (const char *mode, const char *number)
{
  Recording *self = recording_new (mode, number, 1000);

  capture_observer_launch (self->observer, spawn_workload, self);
  return self;
}

static Recording *
attach_to_workload (const char *mode, const char *number)
{
  Recording *self = recording_new (mode, number, 1000);

  spawn_workload (self);
  wait_until_ready (self);
  capture_observer_attach (self->observer, self->pid);
  return self;
}

static void
read_observations (Recording *self)
{
  g_usleep (5000);
  capture_observer_read (self->observer, INT64_MAX, add_observation, self);
}

static void
wait_for_state (Recording *self, int tid, CaptureThreadState state)
{
  while (get_thread (self, tid) == nullptr || get_thread (self, tid)->state != state)
    read_observations (self);
}

static void
release_workload (Recording *self)
{
  int status;

  close (self->stdin_fd);
  g_assert_cmpint (waitpid (self->pid, &status, 0), ==, self->pid);
  g_assert_cmpint (status, ==, 0);
}

/* Returns whether nothing was lost. */
static bool
stop_recording (Recording *self)
{
  capture_observer_stop (self->observer);
  g_assert_cmpint (capture_observer_read (self->observer, INT64_MAX, add_observation, self), ==, INT64_MAX);
  return !has_diagnostic (self, CAPTURE_DIAGNOSTIC_PERF_RING_OVERFLOW);
}

static bool
finish_recording (Recording *self)
{
  release_workload (self);
  if (stop_recording (self))
    return true;

  g_test_skip ("the machine is so loaded that a ring overflowed");
  return false;
}

static void
set_user (uid_t uid)
{
  if (!is_root)
    return;

  g_assert_no_errno (setresuid (0, 0, 0));
  g_assert_no_errno (setresgid (uid, uid, 0));
  g_assert_no_errno (setresuid (uid, uid, 0));
  prctl (PR_SET_DUMPABLE, 1);
}

static void
test_launch (void)
{
  g_autoptr (Recording) recording = launch_workload ("spin", "50");
  g_autoptr (Recording) other = recording_new ("spin", "5", 0);
  Thread *thread;

  capture_observer_attach (recording->observer, recording->pid);
  spawn_workload (other);
  release_workload (other);
  if (!finish_recording (recording))
    return;

  thread = get_thread (recording, recording->pid);
  g_assert_cmpuint (g_hash_table_size (recording->threads), ==, 1);
  g_assert_cmpuint (g_hash_table_size (recording->diagnostic_codes), ==, 0);
  g_assert_cmpuint (recording->n_process_exits, ==, 1);
  g_assert_cmpstr (thread->name, ==, "workload");
  g_assert_cmpuint (thread->n_execs, ==, 0);
  g_assert_cmpuint (thread->n_gaps, ==, 0);
  g_assert_cmpint (thread->totals_ns[CAPTURE_THREAD_RUNNING], >=, 40 * MS);
  g_assert_cmpuint (thread->n_workload_samples, >=, 10);
  g_assert_cmpint (thread->n_samples * MS, <=, thread->totals_ns[CAPTURE_THREAD_RUNNING] * 5 / 4);
}

/* More than the budget for timed faults, so that the rest are counted in groups. */
static void
test_page_faults (void)
{
  g_autoptr (Recording) recording = launch_workload ("faults", "50000");

  if (finish_recording (recording))
    g_assert_cmpfloat_with_epsilon (get_thread (recording, recording->pid)->n_page_faults, 50000, 10000);
}

static void
test_runnable_time (void)
{
  g_autoptr (Recording) recording = launch_workload ("delayed-wakeups", "20");
  int tid = wait_until_ready (recording);
  CaptureSchedstat schedstat;
  CaptureProcStat stat = {};
  CaptureProcThread files;
  int64_t time_ns;

  capture_proc_thread_init (&files, recording->pid, tid);
  while (capture_proc_thread_read_stat (&files, &stat) && stat.state != 'S')
    g_usleep (1000);
  g_assert_true (capture_proc_thread_read_schedstat (&files, &schedstat));
  capture_proc_thread_clear (&files);

  time_ns = g_get_monotonic_time () * 1000;
  while (capture_observer_read (recording->observer, time_ns, add_observation, recording) < time_ns)
    g_usleep (5000);

  if (stop_recording (recording))
    g_assert_cmpfloat_with_epsilon (get_thread (recording, tid)->totals_ns[CAPTURE_THREAD_RUNNABLE],
                                    schedstat.wait_ns, 0.25 * (double) schedstat.wait_ns + 5 * MS);
  release_workload (recording);
}

static void
test_attach_during_thread_creation (void)
{
  g_autoptr (Recording) recording = attach_to_workload ("thread-chains", "20");
  GHashTableIter iter;
  guint n_last_threads = 0;
  Thread *thread;

  if (!finish_recording (recording))
    return;

  g_hash_table_iter_init (&iter, recording->threads);
  while (g_hash_table_iter_next (&iter, nullptr, (gpointer *) &thread))
    if (g_str_equal (thread->name, "last"))
      {
        n_last_threads++;
        g_assert_cmpuint (thread->n_samples, >, 0);
        g_assert_cmpint (thread->n_samples * MS, <=, thread->totals_ns[CAPTURE_THREAD_RUNNING] * 3 / 2);
      }

  g_assert_cmpuint (n_last_threads, ==, 4);
}

static void
assert_idle_threads_are_blocked (Recording *recording, guint n_expected)
{
  g_autoptr (GArray) tids = capture_proc_list_ids (recording->pid);

  g_assert_cmpuint (tids->len, ==, n_expected);
  for (guint i = 0; i < tids->len; i++)
    wait_for_state (recording, g_array_index (tids, int, i), CAPTURE_THREAD_BLOCKED);

  release_workload (recording);
  while (recording->n_process_exits == 0)
    read_observations (recording);

  stop_recording (recording);
  g_assert_cmpuint (g_hash_table_size (recording->threads), ==, n_expected);
}

static void
test_many_threads (void)
{
  g_autoptr (Recording) recording = attach_to_workload ("idle-threads", "1000");

  assert_idle_threads_are_blocked (recording, 1001);
}

/* Returns true in a new process, in which the case can lower hard limits or be stopped. */
static bool
enter_subprocess (void)
{
  if (g_test_subprocess ())
    return true;

  set_user (0);
  g_test_trap_subprocess (nullptr, 0, G_TEST_SUBPROCESS_INHERIT_STDERR);
  g_test_trap_assert_passed ();
  return false;
}

static void
test_descriptor_limit (void)
{
  g_autoptr (Recording) recording = nullptr;

  if (!enter_subprocess ())
    return;

  /* Two for each CPU are the rings'. */
  rlim_t limit = 400 + 2 * (rlim_t) sysconf (_SC_NPROCESSORS_ONLN);
  g_autofree char *n_threads = g_strdup_printf ("%u", (guint) limit);

  g_assert_no_errno (setrlimit (RLIMIT_NOFILE, &(struct rlimit){ limit, limit }));
  recording = attach_to_workload ("idle-threads", n_threads);
  assert_idle_threads_are_blocked (recording, (guint) limit + 1);
  g_assert_true (has_diagnostic (recording, CAPTURE_DIAGNOSTIC_PERF_DESCRIPTOR_LIMIT));
}

static void
test_inherited_descriptor_limit (void)
{
  g_autoptr (Recording) recording = nullptr;
  rlim_t soft_limit = 64 + 2 * (rlim_t) sysconf (_SC_NPROCESSORS_ONLN);
  struct rlimit limit;

  if (!enter_subprocess ())
    return;

  g_assert_no_errno (getrlimit (RLIMIT_NOFILE, &limit));
  g_assert_no_errno (setrlimit (RLIMIT_NOFILE, &(struct rlimit){ soft_limit, limit.rlim_max }));
  recording = launch_workload ("print-descriptor-limit", nullptr);
  g_assert_cmpint (wait_until_ready (recording), ==, soft_limit);
  release_workload (recording);
}

static void
test_locked_memory_limit (void)
{
  Recording *recordings[6];

  if (!enter_subprocess ())
    return;

  g_assert_no_errno (setrlimit (RLIMIT_MEMLOCK, &(struct rlimit){}));
  for (guint i = 0; i < G_N_ELEMENTS (recordings); i++)
    recordings[i] = launch_workload ("print-uid", nullptr);

  for (guint i = 0; i < G_N_ELEMENTS (recordings); i++)
    {
      wait_until_ready (recordings[i]);
      wait_for_state (recordings[i], recordings[i]->pid, CAPTURE_THREAD_BLOCKED);
    }

  for (guint i = 0; i < G_N_ELEMENTS (recordings); i++)
    {
      release_workload (recordings[i]);
      recording_free (recordings[i]);
    }
}

static void
test_overflow (void)
{
  g_autoptr (Recording) recording = nullptr;
  Thread *thread;

  if (!enter_subprocess ())
    return;

  recording = recording_new ("parent-stopped", "200", 4000);
  capture_observer_launch (recording->observer, spawn_workload, recording);
  wait_until_ready (recording);
  wait_for_state (recording, recording->pid, CAPTURE_THREAD_BLOCKED);
  close (recording->stdin_fd);

  /* The final state is recovered, although its context switch may be lost. */
  thread = get_thread (recording, recording->pid);
  while (thread->n_gaps == 0 || thread->state != CAPTURE_THREAD_BLOCKED)
    read_observations (recording);

  kill (recording->pid, SIGKILL);
  waitpid (recording->pid, nullptr, 0);
  g_assert_false (stop_recording (recording));
  g_assert_cmpint (thread->totals_ns[CAPTURE_THREAD_UNKNOWN], >, 0);
}

static void
test_exec_from_thread (void)
{
  g_autoptr (Recording) recording = launch_workload ("exec-from-thread", nullptr);

  if (!finish_recording (recording))
    return;

  g_assert_cmpuint (get_thread (recording, recording->pid)->n_execs, ==, 1);
  g_assert_cmpuint (get_thread (recording, recording->pid)->n_samples, >, 0);
  g_assert_cmpuint (recording->n_process_exits, ==, 1);
}

static void
test_main_thread_exit (void)
{
  g_autoptr (Recording) recording = attach_to_workload ("main-thread-exit", "30");
  g_autoptr (GArray) tids = capture_proc_list_ids (recording->pid);
  int tid = g_array_index (tids, int, tids->len - 1);

  if (!finish_recording (recording))
    return;

  g_assert_cmpuint (get_thread (recording, tid)->n_samples, >, 0);
  g_assert_cmpuint (recording->n_process_exits, ==, 1);
}

static void
test_pid_namespace (void)
{
  g_autoptr (Recording) recording = launch_workload ("pid-namespace", nullptr);
  int child_pid = wait_until_ready (recording);

  if (child_pid != 0)
    {
      wait_for_state (recording, child_pid, CAPTURE_THREAD_BLOCKED);
      g_assert_cmpint (get_thread (recording, child_pid)->namespace_tid, ==, 1);
    }
  else
    g_test_skip ("user namespaces are unavailable");

  release_workload (recording);
}

static void
test_parent_death_signal (void)
{
  g_autoptr (Recording) recording = launch_workload ("parent-death-signal", nullptr);

  wait_until_ready (recording);
  g_clear_pointer (&recording->observer, capture_observer_free);
  release_workload (recording);
}

static void
test_set_uid (void)
{
  g_autoptr (Recording) recording = nullptr;
  struct statvfs file_system;

  if (!is_root || statvfs (workload_path, &file_system) != 0 || (file_system.f_flag & ST_NOSUID) != 0 ||
      prctl (PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
    {
      g_test_skip ("cannot create a set-user-ID program");
      return;
    }

  set_user (0);
  g_assert_no_errno (chown (workload_path, NOBODY - 1, NOBODY - 1));
  g_assert_no_errno (chmod (workload_path, 04755));
  set_user (NOBODY);

  recording = launch_workload ("print-uid", nullptr);
  g_assert_cmpint (wait_until_ready (recording), ==, NOBODY - 1);
  wait_for_state (recording, recording->pid, CAPTURE_THREAD_BLOCKED);
  g_assert_true (has_diagnostic (recording, CAPTURE_DIAGNOSTIC_PERF_DENIED_FOR_PROCESS));
  g_assert_cmpuint (recording->n_process_exits, ==, 0);
  release_workload (recording);

  set_user (0);
  g_assert_no_errno (chmod (workload_path, 0755));
}

static void
test_kernel_stacks (void)
{
  g_autoptr (Recording) recording = nullptr;

  if (!is_root)
    {
      g_test_skip ("kernel stacks need privileges");
      return;
    }

  set_user (0);
  recording = launch_workload ("faults", "20000");
  if (finish_recording (recording))
    g_assert_cmpuint (get_thread (recording, recording->pid)->n_kernel_samples, >, 0);
}

static bool
has_perf_events (void)
{
  g_autoptr (Recording) recording = launch_workload ("spin", "0");

  release_workload (recording);
  return !stop_recording (recording) || g_hash_table_size (recording->diagnostic_codes) == 0;
}

static void
run_case (gconstpointer data)
{
  GTestFunc test = *(const GTestFunc *) data;

  set_user (NOBODY);
  if (g_test_subprocess () || has_perf_events ())
    test ();
  else
    g_test_skip ("perf_event_open is refused");

  set_user (0);
}

static void
copy_workload (void)
{
  g_autofree char *contents = nullptr;
  size_t size;

  workload_directory = g_dir_make_tmp ("test-observer-XXXXXX", nullptr);
  workload_path = g_build_filename (workload_directory, "workload", nullptr);
  g_assert_true (g_file_get_contents (OBSERVED_WORKLOAD, &contents, &size, nullptr));
  g_assert_true (g_file_set_contents_full (workload_path, contents, (gssize) size, G_FILE_SET_CONTENTS_NONE,
                                           0755, nullptr));
  g_assert_no_errno (chmod (workload_directory, 0755));
  g_assert_no_errno (chmod (workload_path, 0755));
}

int
main (int argc, char **argv)
{
  static const struct
  {
    const char *path;
    GTestFunc test;
  } cases[] = {
    { "/observer/launch-records-only-its-own-process-once", test_launch },
    { "/observer/page-faults-are-counted", test_page_faults },
    { "/observer/runnable-time-agrees-with-schedstat", test_runnable_time },
    { "/observer/attach-neither-misses-nor-doubles-new-threads", test_attach_during_thread_creation },
    { "/observer/attach-finds-the-states-of-1000-threads", test_many_threads },
    { "/observer/descriptor-limit-falls-back-to-polling", test_descriptor_limit },
    { "/observer/launched-program-keeps-the-descriptor-limit", test_inherited_descriptor_limit },
    { "/observer/recordings-beyond-the-locked-memory-limit-have-states", test_locked_memory_limit },
    { "/observer/overflow-is-reported-and-unknown", test_overflow },
    { "/observer/exec-from-another-thread-keeps-the-process", test_exec_from_thread },
    { "/observer/attach-after-the-main-thread-has-exited", test_main_thread_exit },
    { "/observer/pid-namespace-has-its-own-tids", test_pid_namespace },
    { "/observer/stopping-sends-no-parent-death-signal", test_parent_death_signal },
    { "/observer/set-uid-program-keeps-its-privileges", test_set_uid },
    { "/observer/root-gets-kernel-stacks", test_kernel_stacks },
  };
  int status;

  g_test_init (&argc, &argv, nullptr);
  /* Root in a user namespace may have no other users. */
  is_root = geteuid () == 0 && seteuid (NOBODY) == 0 && seteuid (0) == 0;
  copy_workload ();

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    g_test_add_data_func (cases[i].path, &cases[i].test, run_case);
  status = g_test_run ();

  g_unlink (workload_path);
  g_rmdir (workload_directory);
  return status;
}
