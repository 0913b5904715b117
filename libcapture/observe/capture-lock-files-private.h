/* Finds the owners of flock() and fcntl() locks. Reading /proc/locks waits for an RCU grace period, some
 * 15 ms, so a worker thread does it, and a later call gets the result. One calling thread at a time. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct _CaptureFileLocks CaptureFileLocks;

CaptureFileLocks *capture_file_locks_new (void);
void capture_file_locks_free (CaptureFileLocks *self);

/* Returns the pid that holds the lock for which @pid has been waiting since g_get_monotonic_time() was
 * @since_us. Returns 0 if that is not known yet, is ambiguous, or if the lock belongs to an open file
 * description. Does not block. */
int capture_file_locks_find_owner (CaptureFileLocks *self, int pid, int64_t since_us);
