/* Implements the thread part of probe-platform.h for Windows. It has no asynchronous signals and no
 * cancellation, but an exception handler can interrupt a probe, on the same stack. */
#include "probe-windows-private.h"

#define THREAD_NAME_INFORMATION 38
#define MAX_THREAD_NAME_LENGTH 512

/* Under Wine, querying a thread's name costs as much as thousands of zones. After its first chunks, and until
 * it exits, a thread therefore reuses the result for this long. */
#define N_UNCACHED_NAME_QUERIES 3
#define NAME_LIFETIME_MS 250

/* No header declares it. */
__declspec (dllimport) BOOLEAN NTAPI
RtlDllShutdownInProgress (void); /* NOLINT(readability-identifier-naming) */

static void (*exit_destructor) (void *value);
static PROBE_TLS void *exit_value;

/* Saved, because the system's limits are those of the current fiber. */
static PROBE_TLS ProbeAddressRange own_stack;

typedef struct
{
  char text[CAPTURE_NAME_SIZE];
  uint64_t n_queries;
  uint64_t expiry_ms;
} CachedName;

static PROBE_TLS CachedName own_name;

void
capture_windows_on_thread_start (void)
{
  ULONG_PTR start;
  ULONG_PTR end;

  GetCurrentThreadStackLimits (&start, &end);
  PROBE_THREAD_LOCAL (own_stack) = (ProbeAddressRange){ start, end };
}

void
capture_windows_on_thread_exit (void)
{
  void (*destructor) (void *value) = __atomic_load_n (&exit_destructor, __ATOMIC_ACQUIRE);
  void *value = PROBE_THREAD_LOCAL (exit_value);

  PROBE_THREAD_LOCAL (own_name).expiry_ms = 0;
  PROBE_THREAD_LOCAL (exit_value) = NULL;
  if (destructor != NULL && value != NULL)
    destructor (value);
}

/* A thread that is older than the module got no notification. */
ProbeAddressRange
capture_platform_get_thread_stack (uint32_t tid)
{
  if (PROBE_THREAD_LOCAL (own_stack).end == 0)
    capture_windows_on_thread_start ();

  return PROBE_THREAD_LOCAL (own_stack);
}

bool
capture_platform_create_exit_key (void (*destructor) (void *value))
{
  __atomic_store_n (&exit_destructor, destructor, __ATOMIC_RELEASE);
  return true;
}

void
capture_platform_delete_exit_key (void)
{
  __atomic_store_n (&exit_destructor, NULL, __ATOMIC_RELEASE);
}

void *
capture_platform_get_exit_value (void)
{
  return PROBE_THREAD_LOCAL (exit_value);
}

bool
capture_platform_set_exit_value (void *value)
{
  PROBE_THREAD_LOCAL (exit_value) = value;
  return true;
}

uint32_t
capture_platform_get_tid (void)
{
  return GetCurrentThreadId ();
}

/* GetThreadDescription() allocates from the heap, and older systems lack it. A thread without a description
 * has the program's name, as on Linux. */
static void
query_thread_name (char *name)
{
  struct
  {
    UNICODE_STRING string;
    wchar_t buffer[MAX_THREAD_NAME_LENGTH];
  } info;
  char text[3 * MAX_THREAD_NAME_LENGTH + 1];
  bool has_name =
      NT_SUCCESS (NtQueryInformationThread (GetCurrentThread (), (THREADINFOCLASS) THREAD_NAME_INFORMATION,
                                            &info, sizeof info, NULL)) &&
      info.string.Length > 0 &&
      capture_windows_encode_text (info.string.Buffer, (int) (info.string.Length / sizeof (wchar_t)), text,
                                   sizeof text);

  capture_probe_copy_text (name, has_name ? text : capture_platform_get_program_name (),
                           CAPTURE_NAME_SIZE - 1);
}

bool
capture_platform_get_thread_name (char *name)
{
  CachedName *cached = &PROBE_THREAD_LOCAL (own_name);
  uint64_t now_ms = GetTickCount64 ();

  if (cached->n_queries < N_UNCACHED_NAME_QUERIES || now_ms >= cached->expiry_ms)
    {
      *cached = (CachedName){ .n_queries = cached->n_queries + 1, .expiry_ms = now_ms + NAME_LIFETIME_MS };
      query_thread_name (cached->text);
    }

  memcpy (name, cached->text, sizeof cached->text);
  return true;
}

bool
capture_platform_thread_has_exited (pid_t pid, uint32_t tid)
{
  HANDLE thread = OpenThread (SYNCHRONIZE, FALSE, tid);
  bool has_exited;

  if (thread == NULL)
    return GetLastError () == ERROR_INVALID_PARAMETER;

  has_exited = WaitForSingleObject (thread, 0) == WAIT_OBJECT_0;
  CloseHandle (thread);
  return has_exited;
}

bool
capture_platform_are_other_threads_terminated (void)
{
  return RtlDllShutdownInProgress ();
}

/* Sleep() lasts for up to 16 ms. Unlike sched_yield(), this also yields to threads of lower priority. */
void
capture_platform_sleep_us (unsigned duration_us)
{
  uint64_t end_ns = capture_platform_read_monotonic_ns () + duration_us * UINT64_C (1000);

  do
    SwitchToThread ();
  while (capture_platform_read_monotonic_ns () < end_ns);
}

void
capture_platform_sleep_unchecked_us (unsigned duration_us)
{
  capture_platform_sleep_us (duration_us);
}

void
capture_platform_block_interrupts (ProbeInterruptState *state)
{
  state->last_error = GetLastError ();
}

void
capture_platform_restore_interrupts (const ProbeInterruptState *state)
{
  SetLastError (state->last_error);
}

int
capture_platform_disable_cancellation (void)
{
  return 0;
}

void
capture_platform_restore_cancellation (int state)
{
}

bool
capture_platform_blocks_no_signal (void)
{
  return true;
}

int
capture_platform_get_signal_stack (ProbeAddressRange *stack)
{
  return 0;
}
