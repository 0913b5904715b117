/* Predicts which of the library's system calls a seccomp filter permits, since the kernel has no query
 * for that. It interprets a filter that is about to be installed, and tests any other in a child process. */
#include "probe-linux-private.h"

#if PROBE_HAS_WRAPPERS
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Classic BPF and seccomp, as in the kernel's headers, which a musl toolchain need not have. */
enum
{
  CLASS_MASK = 0x07,
  CLASS_JUMP = 0x05,
  LOAD_CONSTANT = 0x00,
  LOAD_DATA = 0x20,
  AND_CONSTANT = 0x54,
  JUMP = 0x05,
  JUMP_IF_EQUAL = 0x15,
  JUMP_IF_GREATER = 0x25,
  JUMP_IF_NOT_LESS = 0x35,
  JUMP_IF_ANY_SET = 0x45,
  RETURN_CONSTANT = 0x06,
  RETURN_ACCUMULATOR = 0x16,

  NUMBER_OFFSET = 0,
  ARCHITECTURE_OFFSET = 4,
  ARGUMENTS_OFFSET = 16,

  ACTION_ERRNO = 0x0005,
  ACTION_LOG = 0x7ffc,
  ACTION_ALLOW = 0x7fff,
};

#ifdef __x86_64__
#define ARCHITECTURE 0xc000003eU
#else
#define ARCHITECTURE 0xc00000b7U
#endif

/* A filter that needs more than this is assumed to be fatal. */
#define MAX_STEPS 100000
#define MAX_BRANCH_DEPTH 128

/* In order of severity. */
typedef enum
{
  VERDICT_ALLOWED,
  VERDICT_FAILS,
  VERDICT_FATAL,
} Verdict;

typedef struct
{
  uint16_t number;
  uint16_t class;
  uint16_t argument_plus_1; /* the index of an argument that the library always sets to @value, or 0 */
  uint16_t value;
} SystemCall;

static const SystemCall system_calls[] = {
  { SYS_rt_sigprocmask, PROBE_CALLS_SIGNAL_MASK },
  { SYS_mmap, PROBE_CALLS_MAP, 2 + 1, PROT_READ | PROT_WRITE },
  { SYS_munmap, PROBE_CALLS_MAP },
  { SYS_madvise, PROBE_CALLS_ADVISE },
  { SYS_mremap, PROBE_CALLS_REMAP },
  { SYS_munlock, PROBE_CALLS_REMAP },
  { SYS_prlimit64, PROBE_CALLS_GET_LIMITS },
  { SYS_prctl, PROBE_CALLS_THREAD_NAME, 0 + 1, PR_GET_NAME },
  { SYS_getpid, PROBE_CALLS_PROCESS },
  { SYS_gettid, PROBE_CALLS_PROCESS },
  { SYS_tgkill, PROBE_CALLS_PROCESS, 2 + 1, 0 },
  { SYS_sigaltstack, PROBE_CALLS_PROCESS },
  { SYS_nanosleep, PROBE_CALLS_PROCESS },
  { SYS_clock_nanosleep, PROBE_CALLS_PROCESS },
  { SYS_kill, PROBE_CALLS_SIGNAL_PROCESS, 1 + 1, 0 },
  { SYS_newfstatat, PROBE_CALLS_DESCRIPTORS },
  { SYS_fstat, PROBE_CALLS_DESCRIPTORS },
  { SYS_fcntl, PROBE_CALLS_DESCRIPTORS },
  { SYS_close, PROBE_CALLS_DESCRIPTORS },
  { SYS_openat, PROBE_CALLS_READ_FILES },
#if defined(SYS_open) && !defined(__GLIBC__)
  { SYS_open, PROBE_CALLS_READ_FILES },
  { SYS_lstat, PROBE_CALLS_NAME_FILES },
  { SYS_stat, PROBE_CALLS_NAME_FILES },
#endif
  { SYS_read, PROBE_CALLS_READ_FILES },
  { SYS_write, PROBE_CALLS_WARN },
  { SYS_rt_sigpending, PROBE_CALLS_WARN },
  { SYS_rt_sigtimedwait, PROBE_CALLS_WARN },
  { SYS_memfd_create, PROBE_CALLS_CREATE_SEGMENT },
  { SYS_ftruncate, PROBE_CALLS_CREATE_SEGMENT | PROBE_CALLS_NAME_FILES },
  { SYS_socket, PROBE_CALLS_REGISTER, 0 + 1, AF_UNIX },
  { SYS_connect, PROBE_CALLS_REGISTER },
  { SYS_getsockopt, PROBE_CALLS_REGISTER },
  { SYS_geteuid, PROBE_CALLS_REGISTER },
  { SYS_sendmsg, PROBE_CALLS_REGISTER },
  { SYS_pread64, PROBE_CALLS_WRITE_FILES },
  { SYS_pwrite64, PROBE_CALLS_WRITE_FILES },
  { SYS_fallocate, PROBE_CALLS_WRITE_FILES },
  { SYS_fchmod, PROBE_CALLS_NAME_FILES },
  { SYS_getcwd, PROBE_CALLS_NAME_FILES },
  { SYS_uname, PROBE_CALLS_NAME_FILES },
#ifdef SYS_rename
  { SYS_rename, PROBE_CALLS_NAME_FILES },
  { SYS_unlink, PROBE_CALLS_NAME_FILES },
  { SYS_mkdir, PROBE_CALLS_NAME_FILES },
  { SYS_rmdir, PROBE_CALLS_NAME_FILES },
#else
  { SYS_renameat, PROBE_CALLS_NAME_FILES },
  { SYS_unlinkat, PROBE_CALLS_NAME_FILES },
  { SYS_mkdirat, PROBE_CALLS_NAME_FILES },
#endif
};

typedef struct
{
  const ProbeFilter *filter;
  const SystemCall *call;
  uint32_t n_steps;
} Interpreter;

typedef struct
{
  bool is_known;
  uint32_t value;
} Accumulator;

static Accumulator
load_data (const SystemCall *call, uint32_t offset)
{
  if (offset == NUMBER_OFFSET)
    return (Accumulator){ true, call->number };
  if (offset == ARCHITECTURE_OFFSET)
    return (Accumulator){ true, ARCHITECTURE };
  if (offset >= ARGUMENTS_OFFSET && (offset - ARGUMENTS_OFFSET) / 8 + 1 == call->argument_plus_1)
    return (Accumulator){ true, offset % 8 == 0 ? call->value : 0 };

  return (Accumulator){ false };
}

/* Returns the outcome of a conditional jump, 1 or 0, or -1 if it is unknown. */
static int
evaluate_condition (const ProbeFilterInstruction *jump, Accumulator accumulator)
{
  switch (accumulator.is_known ? jump->code : 0)
    {
    case JUMP_IF_EQUAL:
      return accumulator.value == jump->operand;
    case JUMP_IF_GREATER:
      return accumulator.value > jump->operand;
    case JUMP_IF_NOT_LESS:
      return accumulator.value >= jump->operand;
    case JUMP_IF_ANY_SET:
      return (accumulator.value & jump->operand) != 0;
    default:
      return -1;
    }
}

/* A trap, a tracer or a supervisor would show the call to the program, and errno 0 would fake a success. */
static Verdict
classify_action (uint32_t result)
{
  if (result >> 16 == ACTION_ALLOW || result >> 16 == ACTION_LOG)
    return VERDICT_ALLOWED;

  return result >> 16 == ACTION_ERRNO && (uint16_t) result != 0 ? VERDICT_FAILS : VERDICT_FATAL;
}

/* Returns the worst verdict that is reachable from instruction @index. */
static Verdict
interpret (Interpreter *self,
           uint64_t index,
           Accumulator accumulator, /* NOLINT(misc-no-recursion) */
           int depth)
{
  Verdict worst = VERDICT_ALLOWED;

  while (index < self->filter->length && ++self->n_steps < MAX_STEPS && depth < MAX_BRANCH_DEPTH)
    {
      const ProbeFilterInstruction *instruction = &self->filter->instructions[index++];
      Verdict verdict = VERDICT_ALLOWED;

      if (instruction->code == RETURN_CONSTANT)
        verdict = classify_action (instruction->operand);
      else if (instruction->code == RETURN_ACCUMULATOR)
        verdict = accumulator.is_known ? classify_action (accumulator.value) : VERDICT_FATAL;
      else if (instruction->code == LOAD_DATA)
        accumulator = load_data (self->call, instruction->operand);
      else if (instruction->code == LOAD_CONSTANT)
        accumulator = (Accumulator){ true, instruction->operand };
      else if (instruction->code == AND_CONSTANT)
        accumulator.value &= instruction->operand;
      else if (instruction->code == JUMP)
        index += instruction->operand;
      else if ((instruction->code & CLASS_MASK) == CLASS_JUMP)
        {
          int outcome = evaluate_condition (instruction, accumulator);

          if (outcome < 0)
            verdict = interpret (self, index + instruction->offset_if_true, accumulator, depth + 1);
          index += outcome > 0 ? instruction->offset_if_true : instruction->offset_if_false;
        }
      else
        accumulator.is_known = false;

      worst = verdict > worst ? verdict : worst;
      if (instruction->code == RETURN_CONSTANT || instruction->code == RETURN_ACCUMULATOR)
        return worst;
    }

  return VERDICT_FATAL;
}

ProbeRestrictions
capture_linux_evaluate_filter (const ProbeFilter *filter)
{
  ProbeRestrictions restrictions = { 0 };

  for (size_t i = 0; i < sizeof system_calls / sizeof *system_calls; i++)
    {
      Interpreter interpreter = { filter, &system_calls[i] };
      Verdict verdict = interpret (&interpreter, 0, (Accumulator){ true }, 0);

      if (verdict == VERDICT_FATAL)
        restrictions.fatal_calls |= system_calls[i].class;
      else if (verdict == VERDICT_FAILS)
        restrictions.failing_calls |= system_calls[i].class;
    }

  return restrictions;
}

/* Not an address, a descriptor or a pid, so that a call with it as the first argument has no effect. */
#define INVALID_ARGUMENT ((long) UINT64_C (0xffffffff7fffffff))

#define CALL_KERNEL(number, ...)                                                                             \
  capture_linux_call_kernel (number, (const long[PROBE_N_SYSCALL_ARGUMENTS]){ __VA_ARGS__ })

/* Runs in the child, which has a copy of the program's memory, and must run none of its code. */
static void
make_calls_and_exit (uint32_t classes)
{
  /* A blocked SIGSYS kills instead of running a handler. A limit of 1 also stops a core dump to a pipe. */
  const uint64_t all_signals = UINT64_MAX;
  const uint64_t core_limit[2] = { 1, 1 };

  CALL_KERNEL (SYS_rt_sigprocmask, SIG_BLOCK, (long) &all_signals, 0, sizeof all_signals);
  CALL_KERNEL (SYS_prlimit64, 0, RLIMIT_CORE, (long) core_limit);

  for (size_t i = 0; i < sizeof system_calls / sizeof *system_calls; i++)
    if ((system_calls[i].class & classes) != 0)
      {
        long arguments[PROBE_N_SYSCALL_ARGUMENTS] = { INVALID_ARGUMENT };

        if (system_calls[i].argument_plus_1 != 0)
          arguments[system_calls[i].argument_plus_1 - 1] = system_calls[i].value;
        capture_linux_call_kernel (system_calls[i].number, arguments);
      }

  for (;;)
    CALL_KERNEL (SYS_exit_group, 0);
}

/* The child has no exit signal, which hides it from the program's SIGCHLD handler and from its wait(). A
 * filter that refuses to create it, with an error, is assumed to refuse other calls in the same way. */
static bool
are_calls_fatal (uint32_t classes)
{
  long pid = CALL_KERNEL (SYS_clone, CLONE_UNTRACED);
  int status = 0;

  if (pid == 0)
    make_calls_and_exit (classes);
  if (pid > 0)
    CALL_KERNEL (SYS_wait4, pid, (long) &status, __WALL);

  return WIFSIGNALED (status);
}

uint32_t
capture_platform_test_calls (void)
{
  uint32_t fatal_calls = 0;

  if (!are_calls_fatal (UINT32_MAX))
    return 0;

  for (uint32_t class = 1; class < PROBE_CALLS_OPTIONAL; class <<= 1)
    if (are_calls_fatal (class))
      fatal_calls |= class;

  return fatal_calls;
}
#else
uint32_t
capture_platform_test_calls (void)
{
  return 0;
}
#endif
