/* Inspects a blocked thread. Its system call comes from /proc/PID/task/TID/syscall, which needs ptrace
 * access. Without that, or for a thread of another ABI, the kernel function in its wchan file still gives the
 * kind. */
#include "config.h"

#include "capture-stall-inspector-private.h"

#include "capture-lock-files-private.h"
#include "capture-lock-gil-private.h"
#include "capture-lock-owner-private.h"
#include "capture-stall-operands-private.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Beyond this many bytes of distinct paths and names, new ones count as not observed. */
static constexpr size_t MAX_STRING_BYTES = 16 << 20;
static constexpr size_t SYSCALL_TEXT_SIZE = 192;
static constexpr size_t WCHAN_SIZE = 128;

typedef struct
{
  long number; /* negative if the thread is not in a system call */
  uint64_t arguments[6];
  uint64_t sp;
  uint64_t pc;
} Syscall;

typedef struct
{
  CaptureProcThread files;
  CaptureUnwinder *unwinder;
  int64_t stall_run_ns;  /* identifies the latest stall that was inspected */
  int64_t stall_seen_us; /* when it was first inspected */

  /* The last wait or sleep without a path. */
  Syscall wait_call;
  CaptureCauseKind wait_kind;
  const char *wait_syscall; /* or nullptr if there was none */
} Thread;

typedef struct
{
  GHashTable *threads;     /* by tid */
  CaptureOwnerMap *owners; /* created on first use */
} Process;

struct _CaptureStallInspector
{
  GHashTable *processes; /* by pid */
  GHashTable *strings;
  size_t n_string_bytes;
  CaptureSocketCache *sockets;
  CaptureFileLocks *file_locks;
  CaptureDiagnostic *diagnostic;
  bool has_reported_denial;
};

static void
free_thread (gpointer data)
{
  Thread *thread = data;

  capture_proc_thread_clear (&thread->files);
  capture_unwinder_free (thread->unwinder);
  g_free (thread);
}

static void
free_process (gpointer data)
{
  Process *process = data;

  g_hash_table_unref (process->threads);
  g_clear_pointer (&process->owners, capture_owner_map_free);
  g_free (process);
}

CaptureStallInspector *
capture_stall_inspector_new (void)
{
  CaptureStallInspector *self = g_new0 (CaptureStallInspector, 1);

  self->processes = g_hash_table_new_full (nullptr, nullptr, nullptr, free_process);
  self->strings = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
  self->sockets = capture_socket_cache_new ();
  self->file_locks = capture_file_locks_new ();
  return self;
}

void
capture_stall_inspector_free (CaptureStallInspector *self)
{
  g_hash_table_unref (self->processes);
  g_hash_table_unref (self->strings);
  capture_socket_cache_free (self->sockets);
  capture_file_locks_free (self->file_locks);
  g_clear_pointer (&self->diagnostic, capture_diagnostic_unref);
  g_free (self);
}

static Process *
ensure_process (CaptureStallInspector *self, int pid)
{
  Process *process = g_hash_table_lookup (self->processes, GINT_TO_POINTER (pid));

  if (process == nullptr)
    {
      process = g_new0 (Process, 1);
      process->threads = g_hash_table_new_full (nullptr, nullptr, nullptr, free_thread);
      g_hash_table_insert (self->processes, GINT_TO_POINTER (pid), process);
    }

  return process;
}

static Thread *
ensure_thread (CaptureStallInspector *self, int pid, int tid)
{
  Process *process = ensure_process (self, pid);
  Thread *thread = g_hash_table_lookup (process->threads, GINT_TO_POINTER (tid));

  if (thread == nullptr)
    {
      thread = g_new0 (Thread, 1);
      capture_proc_thread_init (&thread->files, pid, tid);
      thread->unwinder = capture_unwinder_new ();
      g_hash_table_insert (process->threads, GINT_TO_POINTER (tid), thread);
    }

  return thread;
}

void
capture_stall_inspector_forget_thread (CaptureStallInspector *self, int pid, int tid)
{
  Process *process = g_hash_table_lookup (self->processes, GINT_TO_POINTER (pid));

  if (process != nullptr)
    g_hash_table_remove (process->threads, GINT_TO_POINTER (tid));
}

void
capture_stall_inspector_forget_process (CaptureStallInspector *self, int pid)
{
  g_hash_table_remove (self->processes, GINT_TO_POINTER (pid));
}

CaptureDiagnostic *
capture_stall_inspector_take_diagnostic (CaptureStallInspector *self)
{
  return g_steal_pointer (&self->diagnostic);
}

/* Returns a copy of @text as valid UTF-8. @text may be nullptr. */
static const char *
intern_string (CaptureStallInspector *self, const char *text)
{
  if (text == nullptr)
    return nullptr;

  g_autofree char *copy = g_utf8_make_valid (text, -1);
  const char *interned = g_hash_table_lookup (self->strings, copy);

  if (interned != nullptr || self->n_string_bytes > MAX_STRING_BYTES)
    return interned;

  self->n_string_bytes += strlen (copy) + 1;
  g_hash_table_add (self->strings, copy);
  return g_steal_pointer (&copy);
}

/* @text is "NUMBER [6 ARGUMENTS] SP PC". */
static Syscall
parse_syscall (const char *text)
{
  char *cursor;
  Syscall call = { .number = strtol (text, &cursor, 10) };

  for (guint i = 0; call.number >= 0 && i < G_N_ELEMENTS (call.arguments); i++)
    call.arguments[i] = strtoull (cursor, &cursor, 16);
  call.sp = strtoull (cursor, &cursor, 16);
  call.pc = strtoull (cursor, &cursor, 16);
  return call;
}

/* Whether the thread has the collector's word size, and therefore its system call numbers. */
static bool
has_native_abi (int tid, const Syscall *call)
{
  if (call->sp > UINT32_MAX || call->pc > UINT32_MAX)
    return sizeof (void *) == 8;

  /* The vector starts with a small type, which in a 32-bit process shares 64 bits with a nonzero value. */
  g_autofree char *path = g_strdup_printf ("/proc/%d/auxv", tid);
  int fd = open (path, O_RDONLY | O_CLOEXEC);
  uint64_t first_word;

  if (fd < 0)
    return false;

  bool is_read = read (fd, &first_word, sizeof first_word) == sizeof first_word;

  close (fd);
  return is_read && (first_word <= UINT8_MAX) == (sizeof (void *) == 8);
}

static void
read_wchan (Thread *thread, char wchan[static WCHAN_SIZE])
{
  if (!capture_proc_thread_read (&thread->files, CAPTURE_PROC_FILE_WCHAN, wchan, WCHAN_SIZE))
    wchan[0] = '\0';
}

static const CaptureSyscallClass *
classify_wchan (Thread *thread, bool is_restarted)
{
  char wchan[WCHAN_SIZE];

  read_wchan (thread, wchan);
  /* wchan skips the scheduler's functions. Of the calls that are restarted, only a sleep is in no others,
   * which leaves the dispatcher of system calls. */
  if (is_restarted && strstr (wchan, "syscall") != nullptr)
    return capture_syscall_class_find_by_wchan ("nanosleep");

  return capture_syscall_class_find_by_wchan (wchan);
}

/* Outside a system call, a thread can also be frozen or throttled by its cgroup. */
static bool
is_blocked_in_page_fault (Thread *thread, char state)
{
  char wchan[WCHAN_SIZE];

  read_wchan (thread, wchan);
  if (strstr (wchan, "fault") != nullptr || strstr (wchan, "folio") != nullptr)
    return true;

  return state == 'D' && strstr (wchan, "refrigerator") == nullptr && strstr (wchan, "over_high") == nullptr;
}

/* Returns zero unless @namespace_tid is a live thread. */
static CaptureThreadRef
find_owner (CaptureStallInspector *self, int waiter_pid, int namespace_tid, bool is_process_shared)
{
  Process *process = ensure_process (self, waiter_pid);
  CaptureProcStat stat;
  int pid, tid;

  if (namespace_tid == 0)
    return (CaptureThreadRef){};
  if (process->owners == nullptr)
    process->owners = capture_owner_map_new (waiter_pid);
  if (!capture_owner_map_find (process->owners, namespace_tid, is_process_shared, &pid, &tid))
    return (CaptureThreadRef){};

  Thread *known = pid == waiter_pid ? g_hash_table_lookup (process->threads, GINT_TO_POINTER (tid)) : nullptr;
  bool is_read = known != nullptr ? capture_proc_thread_read_stat (&known->files, &stat)
                                  : capture_proc_read_thread_stat (pid, tid, &stat);

  if (!is_read || stat.is_exiting)
    return (CaptureThreadRef){};

  return (CaptureThreadRef){ pid, tid, intern_string (self, stat.name) };
}

static void
describe_futex (CaptureStallInspector *self,
                Thread *thread,
                const Syscall *call,
                CaptureAddressSpace *space,
                CaptureStallReading *reading)
{
  CaptureFutexLock gil = capture_futex_describe_gil (thread->files.tid, call->arguments);
  CaptureFutexLock locks[CAPTURE_MAX_LOCK_CANDIDATES];

  if (gil.address != 0)
    reading->gil =
        (CaptureLockCandidate){ .address = gil.address,
                                .variable = capture_address_space_locate_data (space, call->arguments[0]),
                                .owner = find_owner (self, thread->files.pid, gil.owner_tid, false) };

  reading->futex_address = call->arguments[0];
  reading->n_candidates = capture_futex_list_locks (thread->files.tid, call->arguments, locks);
  reading->stall.kind =
      reading->n_candidates > 0 || gil.owner_tid != 0 ? CAPTURE_CAUSE_LOCK : CAPTURE_CAUSE_WAIT;
  for (guint i = 0; i < reading->n_candidates; i++)
    reading->candidates[i] = (CaptureLockCandidate){
      .layout = locks[i].layout,
      .address = locks[i].address,
      .variable = capture_address_space_locate_data (space, locks[i].address),
      .owner = find_owner (self, thread->files.pid, locks[i].owner_tid, locks[i].is_process_shared),
    };
}

/* A file lock belongs to a process, so the thread is known only if there is just one. */
static void
describe_file_lock (CaptureStallInspector *self, Thread *thread, CaptureStall *stall)
{
  int pid = capture_file_locks_find_owner (self->file_locks, thread->files.pid, thread->stall_seen_us);
  CaptureProcStat stat;

  stall->lock_type = "file";
  if (pid != 0 && capture_proc_read_thread_stat (pid, pid, &stat) && !stat.is_exiting)
    stall->owner = (CaptureThreadRef){ pid, stat.n_threads == 1 ? pid : 0, intern_string (self, stat.name) };
}

static void
describe_syscall (CaptureStallInspector *self,
                  Thread *thread,
                  const Syscall *call,
                  CaptureAddressSpace *space,
                  CaptureStallReading *reading)
{
  const CaptureSyscallClass *class = capture_syscall_class_find (call->number);
  CaptureSyscallOperand operand = class != nullptr ? class->operand : CAPTURE_SYSCALL_OPERAND_NONE;
  bool is_restarted = operand == CAPTURE_SYSCALL_OPERAND_RESTART;
  CaptureStall *stall = &reading->stall;

  if (class != nullptr)
    {
      stall->syscall = class->name;
      stall->kind = class->kind;
    }
  else
    {
      g_autofree char *name = g_strdup_printf ("syscall_%ld", call->number);

      stall->syscall = intern_string (self, name);
    }

  if (stall->kind == CAPTURE_CAUSE_UNKNOWN && (class = classify_wchan (thread, is_restarted)) != nullptr)
    {
      stall->kind = class->kind;
      /* The registers still hold the arguments of the interrupted call. */
      if (is_restarted)
        {
          operand = class->operand;
          stall->syscall = class->name != nullptr ? class->name : stall->syscall;
        }
    }

  g_autofree char *path = capture_syscall_describe_operand (operand, thread->files.tid, call->arguments,
                                                            self->sockets, &stall->kind);

  stall->path = intern_string (self, path);
  if (operand == CAPTURE_SYSCALL_OPERAND_FUTEX)
    describe_futex (self, thread, call, space, reading);
  else if (stall->kind == CAPTURE_CAUSE_LOCK && operand != CAPTURE_SYSCALL_OPERAND_NONE)
    describe_file_lock (self, thread, stall);
}

static void
describe_wchan (Thread *thread, CaptureStall *stall)
{
  const CaptureSyscallClass *class = classify_wchan (thread, false);

  if (class == nullptr)
    return;

  stall->kind = class->kind;
  stall->syscall = class->name;
  if (class->kind == CAPTURE_CAUSE_LOCK)
    stall->lock_type = class->name != nullptr ? "mutex" : "file";
}

/* @call is nullptr if it is unreadable, and with @is_native has the collector's ABI. */
static void
describe_stall (CaptureStallInspector *self,
                Thread *thread,
                char state,
                const Syscall *call,
                bool is_native,
                CaptureAddressSpace *space,
                CaptureStallReading *reading)
{
  /* A stopped thread still shows the call that the signal interrupted. */
  if (state == 'T' || state == 't')
    reading->stall = (CaptureStall){ .kind = CAPTURE_CAUSE_WAIT, .path = "[stopped]" };
  else if (call != nullptr && call->number < 0)
    reading->stall.kind =
        is_blocked_in_page_fault (thread, state) ? CAPTURE_CAUSE_PAGE_FAULTS : CAPTURE_CAUSE_UNKNOWN;
  else if (is_native)
    describe_syscall (self, thread, call, space, reading);
  else
    describe_wchan (thread, &reading->stall);
}

static void
report_denial (CaptureStallInspector *self, int pid, const char *name, int error_number)
{
  g_autofree char *scope = nullptr;

  if (self->has_reported_denial)
    return;

  g_file_get_contents ("/proc/sys/kernel/yama/ptrace_scope", &scope, nullptr, nullptr);
  self->has_reported_denial = true;
  /* Yama refuses the read, whereas the file's mode refuses to open it for a process that is not dumpable. */
  self->diagnostic = error_number == EPERM && scope != nullptr && (scope[0] == '1' || scope[0] == '2')
                         ? capture_diagnostic_new (CAPTURE_DIAGNOSTIC_STALLS_DENIED_BY_YAMA, pid, name)
                         : capture_diagnostic_new (CAPTURE_DIAGNOSTIC_STALLS_DENIED, pid, name);
}

static bool
has_run_since (Thread *thread, const CaptureSchedstat *before)
{
  CaptureSchedstat after = {};

  capture_proc_thread_read_schedstat (&thread->files, &after);
  return after.n_runs != before->n_runs || after.run_ns != before->run_ns;
}

/* Loading a module's unwind table can outlast the stall, which then keeps what needs no stack. */
static void
unwind_stack (Thread *thread,
              const Syscall *call,
              const CaptureSchedstat *schedstat,
              CaptureAddressSpace *space,
              CaptureStallReading *reading)
{
  CaptureUnwindInput input = {
    .registers = { .pc = call->pc, .sp = call->sp, .has_only_sp = true },
    .read_memory = capture_read_process_memory,
    .user_data = GINT_TO_POINTER (thread->files.tid),
    .is_stopped = true,
  };

  reading->stack = capture_unwinder_unwind (thread->unwinder, space, &input);
  if (!has_run_since (thread, schedstat))
    return;

  if (reading->futex_address != 0 && reading->stall.kind == CAPTURE_CAUSE_LOCK)
    reading->stall.kind = CAPTURE_CAUSE_UNKNOWN;
  *reading = (CaptureStallReading){ .stall = reading->stall, .run_ns = reading->run_ns };
}

CaptureInspectionResult
capture_stall_inspector_inspect (CaptureStallInspector *self,
                                 int pid,
                                 int tid,
                                 CaptureAddressSpace *space,
                                 CaptureStallReading *reading)
{
  Thread *thread = ensure_thread (self, pid, tid);
  char text[SYSCALL_TEXT_SIZE] = "";
  CaptureSchedstat schedstat = {};
  CaptureProcStat stat;

  *reading = (CaptureStallReading){};
  capture_proc_thread_read_schedstat (&thread->files, &schedstat);

  int syscall_errno =
      capture_proc_thread_read (&thread->files, CAPTURE_PROC_FILE_SYSCALL, text, sizeof text) ? 0 : errno;

  if (g_str_has_prefix (text, "running"))
    return CAPTURE_INSPECTION_NOT_BLOCKED;

  if (!capture_proc_thread_read_stat (&thread->files, &stat) || stat.is_exiting)
    {
      capture_stall_inspector_forget_thread (self, pid, tid);
      return CAPTURE_INSPECTION_FAILED;
    }
  if (stat.state == 'R')
    return CAPTURE_INSPECTION_NOT_BLOCKED;

  if (syscall_errno == EACCES || syscall_errno == EPERM)
    report_denial (self, pid, stat.name, syscall_errno);

  if (thread->stall_seen_us == 0 || thread->stall_run_ns != schedstat.run_ns)
    {
      thread->stall_run_ns = schedstat.run_ns;
      thread->stall_seen_us = g_get_monotonic_time ();
    }

  Syscall call = parse_syscall (text);
  bool has_call = syscall_errno == 0;
  bool is_native = has_call && has_native_abi (tid, &call);

  reading->run_ns = (uint64_t) schedstat.run_ns;
  describe_stall (self, thread, stat.state, has_call ? &call : nullptr, is_native, space, reading);
  if (has_run_since (thread, &schedstat))
    return CAPTURE_INSPECTION_NOT_BLOCKED;

  if (!is_native)
    return CAPTURE_INSPECTION_BLOCKED;

  if ((reading->stall.kind == CAPTURE_CAUSE_WAIT || reading->stall.kind == CAPTURE_CAUSE_SLEEP) &&
      reading->stall.path == nullptr)
    {
      thread->wait_call = call;
      thread->wait_kind = reading->stall.kind;
      thread->wait_syscall = reading->stall.syscall;
    }

  unwind_stack (thread, &call, &schedstat, space, reading);
  return CAPTURE_INSPECTION_BLOCKED;
}

bool
capture_stall_inspector_recognize_wait (CaptureStallInspector *self,
                                        int pid,
                                        int tid,
                                        CaptureStallReading *reading)
{
  Thread *thread = ensure_thread (self, pid, tid);
  const Syscall *expected = &thread->wait_call;
  char text[SYSCALL_TEXT_SIZE];

  if (thread->wait_syscall == nullptr ||
      !capture_proc_thread_read (&thread->files, CAPTURE_PROC_FILE_SYSCALL, text, sizeof text))
    return false;

  Syscall call = parse_syscall (text);

  /* These two arguments tell a condition variable from a lock, and a poll from a sleep. */
  if (call.number != expected->number || call.sp != expected->sp || call.pc != expected->pc ||
      call.arguments[1] != expected->arguments[1] || call.arguments[2] != expected->arguments[2])
    return false;

  *reading = (CaptureStallReading){ .stall = { .kind = thread->wait_kind, .syscall = thread->wait_syscall } };
  return true;
}
