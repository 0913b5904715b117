/* Interprets the memory around a futex as each of glibc's locks that could wait on it in that way. */
#pragma once

#include "capture-stall-reading-private.h"

typedef struct
{
  CaptureLockLayout layout;
  uint64_t address;
  int owner_tid; /* in the waiter's pid namespace; 0 if the lock does not record one. Not verified */
  bool is_process_shared;
} CaptureFutexLock;

/* Thread @tid, which has the collector's ABI, is blocked in futex() with @arguments. Returns the number of
 * @locks that it stores. */
guint capture_futex_list_locks (int tid,
                                const uint64_t *arguments,
                                CaptureFutexLock locks[CAPTURE_MAX_LOCK_CANDIDATES]);

/* Returns the tid in the pthread_t at @address in the process of thread @tid, or 0 if it is not recognized.
 */
int capture_read_thread_descriptor_tid (int tid, uint64_t address);
