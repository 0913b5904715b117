/* Reads and parses the files that /proc has for each process and thread. A process may exit at any time, so
 * each function also has a result for one that does not exist. Thread-safe. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

/* The fields of "stat". */
typedef struct
{
  char name[64];
  char state; /* as ps shows it */
  bool is_exiting;
  int parent_pid;
  int n_threads;
  uint64_t n_page_faults;
  int64_t cpu_ns;       /* in whole clock ticks */
  int64_t start_ns;     /* on CLOCK_BOOTTIME, in whole clock ticks */
  uint64_t stack_start; /* changes at exec(); 0 without access to the process */
} CaptureProcStat;

/* The fields of "status". */
typedef struct
{
  int pid; /* of the process, also in the file of one of its threads */
  int parent_pid;
  int namespace_pid; /* these two are in the process's innermost pid namespace */
  int namespace_tid;
  bool is_in_child_namespace;
  int n_seccomp_filters; /* before Linux 5.9, 1 for any number */
  uid_t uid;
  uid_t effective_uid;
  bool main_thread_has_exited;
  bool has_exited;
} CaptureProcStatus;

/* Returns the contents of /proc/@pid/@name, or nullptr. @size may be nullptr. */
char *capture_proc_read_file (int pid, const char *name, gsize *size);

/* Returns false and sets errno if @text is malformed. */
bool capture_proc_parse_stat (const char *text, CaptureProcStat *stat);

/* These return false if there is no such process. @pid may be a tid. */
bool capture_proc_read_stat (int pid, CaptureProcStat *stat);
bool capture_proc_read_status (int pid, CaptureProcStatus *status);

/* Returns the tids of @pid, or with a @pid of 0 all pids, as an array of int. */
GArray *capture_proc_list_ids (int pid);

/* Returns the path of the file that the process has open as @fd, which may be AT_FDCWD, or nullptr. */
char *capture_proc_read_descriptor_path (int pid, int fd);

/* False in a new pid namespace without its own /proc, where the same numbers would name other processes. The
 * functions above then find no process. */
bool capture_proc_is_of_own_namespace (void);
