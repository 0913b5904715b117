/* Reads the files of one thread in /proc. Their descriptors stay open, which makes a read several times
 * cheaper, while all such descriptors together use at most a quarter of the hard limit. */
#pragma once

#include "base/platform/capture-proc-files.h"

typedef enum
{
  CAPTURE_PROC_FILE_SCHEDSTAT,
  CAPTURE_PROC_FILE_STAT,
  CAPTURE_PROC_FILE_SYSCALL,
  CAPTURE_PROC_FILE_WCHAN,
  CAPTURE_N_PROC_FILES,
} CaptureProcFile;

typedef struct
{
  int pid;
  int tid;
  int fds[CAPTURE_N_PROC_FILES];
} CaptureProcThread;

typedef struct
{
  int64_t run_ns;  /* updated at each scheduler tick, and when the thread leaves its CPU */
  int64_t wait_ns; /* updated when the thread leaves a run queue */
  int64_t n_runs;
} CaptureSchedstat;

void capture_proc_thread_init (CaptureProcThread *self, int pid, int tid);
void capture_proc_thread_clear (CaptureProcThread *self);

/* Stores at most @size - 1 bytes and a NUL in @text. These three return false and set errno on failure. */
bool capture_proc_thread_read (CaptureProcThread *self, CaptureProcFile file, char *text, size_t size);
bool capture_proc_thread_read_schedstat (CaptureProcThread *self, CaptureSchedstat *schedstat);
bool capture_proc_thread_read_stat (CaptureProcThread *self, CaptureProcStat *stat);

/* Keeps no descriptor. */
bool capture_proc_read_thread_stat (int pid, int tid, CaptureProcStat *stat);
