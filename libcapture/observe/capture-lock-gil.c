/* Implements capture-lock-gil-private.h. */
#include "config.h"

#include "capture-lock-gil-private.h"

#include <linux/futex.h>
#include <pthread.h>
#include <string.h>

/* pthread_cond_timedwait() is at most this many frames from the system call. */
static constexpr guint MAX_WAIT_DEPTH = 6;

/* A PyThreadState has its thread's ids among this many words. */
static constexpr guint N_THREAD_STATE_WORDS = 28;
static constexpr uint64_t MAX_TID = 1 << 22;

/* The members of struct _gil_runtime_state that precede its first condition variable. */
typedef struct
{
  uint64_t last_holder;
  int32_t is_locked;
  uint64_t n_switches;
} GilHead;

static bool
read_memory (int tid, uint64_t address, void *buffer, size_t size)
{
  return capture_read_process_memory (address, buffer, size, GINT_TO_POINTER (tid)) == size;
}

/* From Python 3.11 on, a PyThreadState has a pthread_t followed by its tid. Their offset depends on the
 * version, so they are identified by the thread's descriptor, which has the same tid. Returns 0 otherwise. */
static int
read_holder_tid (int tid, uint64_t thread_state)
{
  uint64_t words[N_THREAD_STATE_WORDS];

  if (!read_memory (tid, thread_state, words, sizeof words))
    return 0;

  for (guint i = 0; i + 1 < N_THREAD_STATE_WORDS; i++)
    if (words[i + 1] > 0 && words[i + 1] <= MAX_TID &&
        capture_read_thread_descriptor_tid (tid, words[i]) == (int) words[i + 1])
      return (int) words[i + 1];

  return 0;
}

CaptureFutexLock
capture_futex_describe_gil (int tid, const uint64_t *arguments)
{
  /* Of the two futexes in a pthread_cond_t: before glibc 2.41, and since. */
  static const uint64_t futex_offsets[] = { 40, 32 };
  CaptureFutexLock lock = { .address = arguments[0] & ~UINT64_C (7) };
  bool has_timeout = arguments[3] != 0;
  GilHead head;

  if (((int) arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET)
    return (CaptureFutexLock){};

  /* The second condition variable, whose waits end when any thread takes the GIL. */
  if (!has_timeout)
    lock.address -= sizeof (pthread_cond_t) + sizeof (pthread_mutex_t);

  for (guint i = 0; has_timeout && lock.owner_tid == 0 && i < G_N_ELEMENTS (futex_offsets); i++)
    if (read_memory (tid, lock.address - futex_offsets[i] - sizeof head, &head, sizeof head) &&
        head.is_locked == 1)
      lock.owner_tid = read_holder_tid (tid, head.last_holder);

  return lock;
}

bool
capture_stall_reading_is_gil (const CaptureStallReading *reading, CaptureSymbolizer *symbolizer)
{
  const char *variable = reading->gil.address != 0
                             ? capture_symbolizer_find_variable (symbolizer, reading->gil.variable)
                             : nullptr;

  if (variable == nullptr || !g_str_has_prefix (variable, "_PyRuntime+"))
    return false;

  for (guint depth = 0; depth < MIN (reading->stack.n_locations, MAX_WAIT_DEPTH); depth++)
    {
      const char *name = capture_symbolizer_find_function (symbolizer, reading->stack.locations[depth]);

      if (name != nullptr && strstr (name, "pthread_cond_") != nullptr)
        return true;
    }

  return false;
}
