/* The layouts of glibc's locks. Static initializers make those of the mutex part of its ABI, and that of the
 * read-write lock dates from glibc 2.25. */
#include "config.h"

#include "capture-lock-futex-private.h"

#include <linux/futex.h>
#include <string.h>

#ifndef FUTEX_LOCK_PI2
#define FUTEX_LOCK_PI2 13
#endif

/* Indexes of 32-bit words in a pthread_mutex_t and a pthread_rwlock_t. */
enum
{
  MUTEX_OWNER = 2,
  MUTEX_N_USERS = sizeof (long) == 8 ? 3 : 4,
  MUTEX_KIND = sizeof (long) == 8 ? 4 : 3,
  RWLOCK_PHASE_FUTEX = 2,
  RWLOCK_WRITERS_FUTEX = 3,
  RWLOCK_WRITER = sizeof (long) == 8 ? 6 : 7,
  N_WORDS = 6,
};

/* The bits of a mutex's kind. */
enum
{
  KIND_TYPE_MASK = 3,
  KIND_ROBUST = 16,
  KIND_PRIORITY_PROTECT = 64,
  KIND_PROCESS_SHARED = 128,
  KIND_ELISION_MASK = 256 | 512,
};

/* The values on which threads wait. */
enum
{
  LOCK_CONTENDED = 2,
  LOCK_CEILING_SHIFT = 19,
  RWLOCK_READ_PHASE = 2,
  RWLOCK_WRITE_PHASE = 3,
};

static bool
is_mutex (const uint32_t *words, uint32_t expected_value)
{
  uint32_t protocol =
      words[MUTEX_KIND] & ~(uint32_t) (KIND_TYPE_MASK | KIND_PROCESS_SHARED | KIND_ELISION_MASK);

  if (words[MUTEX_OWNER] != 0 && words[MUTEX_N_USERS] == 0)
    return false;

  if (protocol == KIND_ROBUST)
    return (expected_value & FUTEX_WAITERS) != 0;
  if (protocol == KIND_PRIORITY_PROTECT)
    return (expected_value & ((1U << LOCK_CEILING_SHIFT) - 1)) == LOCK_CONTENDED;
  return protocol == 0 && expected_value == LOCK_CONTENDED && words[0] <= LOCK_CONTENDED;
}

/* A descriptor is recognizable on x86-64, where its first and third words point to itself. */
int
capture_read_thread_descriptor_tid ([[maybe_unused]] int tid, [[maybe_unused]] uint64_t address)
{
#if defined(__x86_64__) && defined(__LP64__)
  constexpr size_t tid_index = 0x2d0 / sizeof (uint64_t);
  uint64_t descriptor[tid_index + 1];

  if (address > UINT16_MAX &&
      capture_read_process_memory (address, descriptor, sizeof descriptor, GINT_TO_POINTER (tid)) ==
          sizeof descriptor &&
      descriptor[0] == address && descriptor[2] == address)
    return (int) (descriptor[tid_index] & FUTEX_TID_MASK);
#endif

  return 0;
}

/* The lock of a FILE is followed by a count and its owner's thread descriptor. */
static int
read_stream_owner (int tid, const uint32_t *words)
{
  uint64_t address;

  memcpy (&address, &words[2], sizeof address);
  return capture_read_thread_descriptor_tid (tid, address);
}

/* @words start at the futex, which is word @futex_index of the lock. */
static CaptureFutexLock
describe_rwlock (CaptureLockLayout layout,
                 uint64_t address,
                 const uint32_t *words,
                 guint futex_index,
                 bool is_shared)
{
  return (CaptureFutexLock){ layout, address - futex_index * sizeof *words,
                             (int) (words[RWLOCK_WRITER - futex_index] & FUTEX_TID_MASK), is_shared };
}

guint
capture_futex_list_locks (int tid,
                          const uint64_t *arguments,
                          CaptureFutexLock locks[CAPTURE_MAX_LOCK_CANDIDATES])
{
  uint64_t address = arguments[0];
  int command = (int) arguments[1] & FUTEX_CMD_MASK;
  bool is_shared = (arguments[1] & FUTEX_PRIVATE_FLAG) == 0;
  uint32_t value = (uint32_t) arguments[2];
  bool is_pi = command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
  uint32_t words[N_WORDS] = {};
  guint n_locks = 0;

  /* Most waits are on condition variables and semaphores, with the value 0. */
  if (!is_pi && ((command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) || value < LOCK_CONTENDED))
    return 0;

  size_t size = capture_read_process_memory (address, words, sizeof words, GINT_TO_POINTER (tid));

  if (is_pi)
    {
      locks[0] = (CaptureFutexLock){ CAPTURE_LOCK_LAYOUT_PI_FUTEX, address, (int) (words[0] & FUTEX_TID_MASK),
                                     is_shared };
      return 1;
    }

  if (size == sizeof words && is_mutex (words, value))
    {
      uint32_t owner = (words[MUTEX_KIND] & KIND_ROBUST) != 0 ? words[0] : words[MUTEX_OWNER];

      locks[n_locks++] = (CaptureFutexLock){ command == FUTEX_WAIT ? CAPTURE_LOCK_LAYOUT_MUTEX
                                                                   : CAPTURE_LOCK_LAYOUT_TIMED_MUTEX,
                                             address, (int) (owner & FUTEX_TID_MASK), is_shared };
    }

  if (command == FUTEX_WAIT && value == LOCK_CONTENDED && !is_shared)
    locks[n_locks++] =
        (CaptureFutexLock){ CAPTURE_LOCK_LAYOUT_INTERNAL, address, read_stream_owner (tid, words), false };

  /* A writer that waits for readers has no single owner to wait for. */
  if (value == RWLOCK_READ_PHASE)
    locks[n_locks++] = (CaptureFutexLock){ CAPTURE_LOCK_LAYOUT_RWLOCK_WRITER,
                                           address - RWLOCK_PHASE_FUTEX * sizeof *words, 0, is_shared };

  if (value == RWLOCK_WRITE_PHASE)
    {
      locks[n_locks++] =
          describe_rwlock (CAPTURE_LOCK_LAYOUT_RWLOCK_READER, address, words, RWLOCK_PHASE_FUTEX, is_shared);
      locks[n_locks++] = describe_rwlock (CAPTURE_LOCK_LAYOUT_RWLOCK_WRITER, address, words,
                                          RWLOCK_WRITERS_FUTEX, is_shared);
    }

  return n_locks;
}
