/* Tests the stall inspector on the threads of blocked-threads.c. */
#include "config.h"

#include "format/capture-observed-event.h"
#include "observe/capture-proc-thread-private.h"
#include "observe/capture-stall-inspector-private.h"
#include "support.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static constexpr int64_t TIMEOUT_US = 30 * G_USEC_PER_SEC;
static constexpr uid_t NOBODY = 65534;

typedef struct
{
  GSubprocess *process;
  int pid;
  CaptureBinaryCache *binaries;
  CaptureAddressSpace *space;
  CaptureSymbolizer *symbolizer;
  CaptureStallInspector *inspector;
} Target;

/* A thread's name, and a pattern for the result of describe_thread(). */
typedef const char *const Expectation[2];

static Expectation futex_locks[] = {
  { "normal", "lock futex mutex normal_mutex owner=holder in block_in_mutex" },
  { "recursive", "lock futex mutex recursive_mutex owner=holder in block_in_mutex" },
  { "pi", "lock futex mutex pi_mutex owner=holder in block_in_mutex" },
  { "robust", "lock futex mutex robust_mutex owner=holder in block_in_mutex" },
  { "timed", "lock futex mutex normal_mutex owner=holder in block_in_timed_mutex" },
  { "orphaned", "lock futex mutex orphaned_mutex in block_in_mutex" },
  { "reacquire", "lock futex mutex reacquired_mutex owner=holder in block_in_reacquire" },
  { "reader", "lock futex rwlock written_rwlock owner=holder in block_in_rdlock" },
  { "writer", "lock futex rwlock written_rwlock owner=holder in block_in_wrlock" },
  { "after-readers", "lock futex rwlock read_rwlock in block_in_wrlock" },
#ifdef __x86_64__
  { "stdio", "lock futex mutex owner=holder in block_in_stdio" },
#endif
  { "condition", "wait futex in block_in_condition" },
  { "semaphore", "wait futex in block_in_semaphore" },
  { "join", "wait futex in block_in_join" },
  { "raw-futex", "wait futex in block_in_raw_futex" },
  {},
};

/* The kernel restarts the last three with restart_syscall() after a stop. */
static Expectation other_calls[] = {
  { "shared", "lock futex mutex *owner=child in block_in_mutex" },
  { "flock", "lock flock /*/flock.lock file owner=child in block_in_flock" },
  { "fcntl", "lock fcntl* /*/fcntl.lock file owner=child in block_in_fcntl" },
  { "waitpid", "wait wait4 in block_in_waitpid" },
  { "pipe", "io read pipe:[*] in block_in_read" },
  { "open", "io openat /*/named.fifo in block_in_open" },
  { "unix-server", "io accept* unix server.sock in block_in_accept" },
  { "select", "wait *select* pipe:[*] in block_in_select" },
  { "empty-select", "sleep *select* in block_in_empty_select" },
  { "epoll", "wait epoll_*wait in block_in_epoll" },
  { "poll", "wait * pipe:[*] in block_in_poll" },
  { "empty-poll", "sleep * in block_in_empty_poll" },
  { "sleep", "sleep *nanosleep* in block_in_sleep" },
  {},
};

static void
clear_target (Target *self)
{
  if (self->process != nullptr)
    {
      g_output_stream_close (g_subprocess_get_stdin_pipe (self->process), nullptr, nullptr);
      g_subprocess_wait (self->process, nullptr, nullptr);
    }
  g_clear_object (&self->process);
  g_clear_pointer (&self->inspector, capture_stall_inspector_free);
  g_clear_pointer (&self->symbolizer, capture_symbolizer_free);
  g_clear_pointer (&self->space, capture_address_space_free);
  g_clear_pointer (&self->binaries, capture_binary_cache_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Target, clear_target)

static void
init_inspector (Target *self)
{
  self->binaries = capture_binary_cache_new ();
  self->space = capture_address_space_new (self->binaries, self->pid);
  self->symbolizer = capture_symbolizer_new ();
  self->inspector = capture_stall_inspector_new ();
  capture_address_space_load (self->space);
}

/* Returns false if the program exits instead of starting its threads. */
static bool
start_target (Target *self, const char *mode, const char *library_directory)
{
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE);
  g_autofree char *directory = support_make_path ("");

  g_subprocess_launcher_set_cwd (launcher, directory);
  if (library_directory != nullptr)
    g_subprocess_launcher_setenv (launcher, "LD_LIBRARY_PATH", library_directory, true);
  self->process = g_subprocess_launcher_spawn (launcher, nullptr, BLOCKED_THREADS, mode, nullptr);

  g_autoptr (GDataInputStream) output =
      g_data_input_stream_new (g_subprocess_get_stdout_pipe (self->process));
  g_autofree char *line = g_data_input_stream_read_line (output, nullptr, nullptr, nullptr);

  if (line == nullptr)
    return false;

  self->pid = (int) g_ascii_strtoll (line, nullptr, 10);
  init_inspector (self);
  return true;
}

/* Returns 0 if there is no such thread. */
static int
find_thread (Target *self, const char *name)
{
  g_autoptr (GArray) tids = capture_proc_list_ids (self->pid);
  CaptureProcStat stat;

  for (guint i = 0; i < tids->len; i++)
    if (capture_proc_read_thread_stat (self->pid, g_array_index (tids, int, i), &stat) &&
        g_str_equal (stat.name, name))
      return g_array_index (tids, int, i);

  return 0;
}

static char *
describe_thread (Target *self, int tid)
{
  CaptureStallReading reading;

  if (capture_stall_inspector_inspect (self->inspector, self->pid, tid, self->space, &reading) !=
      CAPTURE_INSPECTION_BLOCKED)
    return g_strdup ("not blocked");

  CaptureStall stall = capture_stall_reading_resolve (&reading, self->symbolizer);
  const char *const fields[] = { stall.syscall, stall.path, stall.lock_type, stall.lock_name };
  GString *text = g_string_new (capture_cause_kind_get_name (stall.kind));

  for (size_t i = 0; i < G_N_ELEMENTS (fields); i++)
    if (fields[i] != nullptr)
      g_string_append_printf (text, " %s", fields[i]);

  if (stall.owner.tid != 0)
    {
      CaptureProcStat stat;

      g_assert_true (capture_proc_read_thread_stat ((int) stall.owner.pid, (int) stall.owner.tid, &stat));
      g_assert_cmpstr (stall.owner.name, ==, stat.name);
      g_string_append_printf (text, " owner=%s", stall.owner.name);
    }

  for (guint i = 0; i < reading.stack.n_locations; i++)
    {
      const char *function = capture_symbolizer_find_function (self->symbolizer, reading.stack.locations[i]);

      if (function != nullptr && g_str_has_prefix (function, "block_in_"))
        g_string_append_printf (text, " in %s", function);
    }

  return g_string_free (text, false);
}

static void
wait_for_description (Target *self, int tid, const char *pattern)
{
  for (int64_t end_us = g_get_monotonic_time () + TIMEOUT_US;; g_usleep (2000))
    {
      g_autofree char *actual = describe_thread (self, tid);

      if (g_pattern_match_simple (pattern, actual))
        return;
      if (g_get_monotonic_time () > end_us)
        g_assert_cmpstr (actual, ==, pattern);
    }
}

static void
wait_for_threads (Target *self, Expectation *expectations)
{
  for (; (*expectations)[0] != nullptr; expectations++)
    wait_for_description (self, find_thread (self, (*expectations)[0]), (*expectations)[1]);
}

static void
test_classifies_blocked_threads (void)
{
  g_auto (Target) target = {};

  g_assert_true (start_target (&target, nullptr, nullptr));
  wait_for_threads (&target, futex_locks);
  wait_for_threads (&target, other_calls);
  wait_for_description (&target, find_thread (&target, "unix-client"), "io read unix s* in block_in_read");
  if (find_thread (&target, "page-fault") != 0)
    wait_for_description (&target, find_thread (&target, "page-fault"), "page_faults in block_in_page_fault");
  g_assert_null (capture_stall_inspector_take_diagnostic (target.inspector));
}

static void
test_classifies_stopped_and_restarted_calls (void)
{
  g_auto (Target) target = {};

  g_assert_true (start_target (&target, nullptr, nullptr));
  wait_for_threads (&target, other_calls);
  g_subprocess_send_signal (target.process, SIGSTOP);
  for (Expectation *row = other_calls; (*row)[0] != nullptr; row++)
    wait_for_description (&target, find_thread (&target, (*row)[0]), "wait [stopped] in *");

  g_subprocess_send_signal (target.process, SIGCONT);
  wait_for_threads (&target, other_calls);
  wait_for_threads (&target, futex_locks);
}

static void
test_recognizes_only_inspected_waits (void)
{
  g_auto (Target) target = {};
  CaptureStallReading reading;

  g_assert_true (start_target (&target, nullptr, nullptr));

  int waiter = find_thread (&target, "condition");
  int locker = find_thread (&target, "normal");

  g_assert_false (capture_stall_inspector_recognize_wait (target.inspector, target.pid, waiter, &reading));
  wait_for_threads (&target, futex_locks);
  g_assert_false (capture_stall_inspector_recognize_wait (target.inspector, target.pid, locker, &reading));
  g_assert_true (capture_stall_inspector_recognize_wait (target.inspector, target.pid, waiter, &reading));
  g_assert_cmpint (reading.stall.kind, ==, CAPTURE_CAUSE_WAIT);
}

static void
test_finds_locks_in_stripped_libc (void)
{
  g_autofree char *directory = support_make_path ("");
  g_autofree char *copy = support_make_path ("libc.so.6");
  g_autofree char *maps = nullptr;
  g_auto (Target) target = {};

  g_assert_true (g_file_get_contents ("/proc/self/maps", &maps, nullptr, nullptr));

  g_autoptr (GRegex) regex = g_regex_new ("/\\S*/libc\\.so\\.6$", G_REGEX_MULTILINE, 0, nullptr);
  g_autoptr (GMatchInfo) match = nullptr;

  g_assert_true (g_regex_match (regex, maps, 0, &match));

  /* Without these sections, its debug file cannot be found. */
  g_autofree char *original = g_match_info_fetch (match, 0);
  g_autoptr (GSubprocess) objcopy =
      g_subprocess_new (G_SUBPROCESS_FLAGS_STDERR_SILENCE, nullptr, "objcopy", "--strip-all", "-R",
                        ".note.gnu.build-id", "-R", ".gnu_debuglink", original, copy, nullptr);

  g_assert_true (g_subprocess_wait_check (objcopy, nullptr, nullptr));
  g_assert_true (start_target (&target, nullptr, directory));
  wait_for_threads (&target, futex_locks);
}

static void
test_maps_owners_and_sockets_from_namespaces (void)
{
  g_auto (Target) target = {};

  if (!start_target (&target, "namespaces", nullptr))
    {
      g_test_skip ("Cannot create user, pid and network namespaces");
      return;
    }

  wait_for_threads (&target, futex_locks);
  wait_for_threads (&target, (Expectation[]){
                                 { "unix-server", "io accept* unix server.sock in *" },
                                 { "tcp-server", "io accept* tcp 127.0.0.1:5000 in *" },
                                 { "tcp-client", "io read tcp 127.0.0.1:* -> 127.0.0.1:5000 in *" },
                                 {},
                             });
}

static void
test_reports_missing_access_once (void)
{
  g_auto (Target) target = {};
  bool is_root = geteuid () == 0;

  g_assert_true (start_target (&target, "not-dumpable", nullptr));
  g_assert_true (!is_root || seteuid (NOBODY) == 0);
  wait_for_description (&target, find_thread (&target, "normal"), "unknown*");
  wait_for_description (&target, find_thread (&target, "pipe"), "unknown*");
  g_assert_true (!is_root || seteuid (0) == 0);
  prctl (PR_SET_DUMPABLE, 1);

  g_autoptr (CaptureDiagnostic) diagnostic = capture_stall_inspector_take_diagnostic (target.inspector);

  g_assert_cmpint (capture_diagnostic_get_code (diagnostic), ==, CAPTURE_DIAGNOSTIC_STALLS_DENIED);
  g_assert_null (capture_stall_inspector_take_diagnostic (target.inspector));
}

#ifdef SLEEP_I386
static void
test_classifies_32_bit_thread_by_wchan (void)
{
  g_auto (Target) target = { .process = g_subprocess_new (G_SUBPROCESS_FLAGS_STDIN_PIPE, nullptr, SLEEP_I386,
                                                          nullptr) };

  /* The identifier is nullptr once the shell, which runs a file of unknown format, has failed. */
  g_autofree char *identifier =
      target.process != nullptr ? g_strdup (g_subprocess_get_identifier (target.process)) : nullptr;
  g_autofree char *link = g_strdup_printf ("/proc/%s/exe", identifier != nullptr ? identifier : "0");
  g_autofree char *executable = g_file_read_link (link, nullptr);

  if (executable == nullptr || !g_str_has_suffix (executable, "/sleep-i386"))
    {
      g_test_skip ("The kernel cannot run 32-bit programs");
      return;
    }

  target.pid = (int) g_ascii_strtoll (identifier, nullptr, 10);
  init_inspector (&target);
  wait_for_description (&target, target.pid, "sleep nanosleep");
  g_subprocess_force_exit (target.process);
}
#endif

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add_func ("/stall-inspector/classifies-blocked-threads", test_classifies_blocked_threads);
  g_test_add_func ("/stall-inspector/classifies-stopped-and-restarted-calls",
                   test_classifies_stopped_and_restarted_calls);
  g_test_add_func ("/stall-inspector/recognizes-only-inspected-waits", test_recognizes_only_inspected_waits);
  g_test_add_func ("/stall-inspector/finds-locks-in-stripped-libc", test_finds_locks_in_stripped_libc);
  g_test_add_func ("/stall-inspector/maps-owners-and-sockets-from-namespaces",
                   test_maps_owners_and_sockets_from_namespaces);
  g_test_add_func ("/stall-inspector/reports-missing-access-once", test_reports_missing_access_once);
#ifdef SLEEP_I386
  g_test_add_func ("/stall-inspector/classifies-32-bit-thread-by-wchan",
                   test_classifies_32_bit_thread_by_wchan);
#endif
  return g_test_run ();
}
