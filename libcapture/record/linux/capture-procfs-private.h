/* Inspects other processes through /proc and pidfds. A process may exit at any time, so each function also
 * has a result for one that does not exist. Thread-safe. Each call makes a few system calls. */
#pragma once

#include "base/platform/capture-proc-files.h"

#include <dirent.h>

/* Returns the id of the most recently created process or thread, or 0 if it is unknown. */
int capture_procfs_get_last_pid (void);

/* Returns 0 if there is no such process. */
int capture_procfs_get_parent_pid (int pid);

/* Returns the name that ps shows, which need not be UTF-8, or nullptr. */
char *capture_procfs_read_name (int pid);

/* The same for one of its threads. */
char *capture_procfs_read_thread_name (int pid, int tid);

/* False for a kernel thread, and without permission to inspect the process. */
bool capture_procfs_has_readable_executable (int pid);

/* Sets the process's CPU time, and that as a percentage of its age. Both are 0 if there is no such process.
 */
void capture_procfs_read_cpu_use (int pid, int64_t *cpu_time_ns, double *cpu_percent);

/* Sets the soft RLIMIT_LOCKS of the process, or with a @pid of 0 of this one, to the session marker @marker,
 * unless the user has set a limit. Returns the previous value. */
uint64_t capture_process_set_marker (int pid, uint64_t marker);

/* Whether that limit is @marker. */
bool capture_process_has_marker (int pid, uint64_t marker);

/* Sets that limit to @previous if it is @marker. */
void capture_process_reset_marker (int pid, uint64_t marker, uint64_t previous);

/* Returns the arguments joined by spaces, as valid UTF-8. */
char *capture_procfs_read_command_line (int pid);

/* Whether the path of one of the process's mappings contains @substring. */
bool capture_procfs_has_mapping (int pid, const char *substring);

/* Whether the process's initial environment has @entry, which is "NAME=value". */
bool capture_procfs_has_environment_entry (int pid, const char *entry);

/* Opens the directory of the process's descriptors. Returns nullptr and sets errno on failure. */
DIR *capture_procfs_open_descriptors (int pid, const CaptureProcStatus *status);

/* Returns a path that opens this process's @fd again, even if its file was renamed or deleted. */
char *capture_procfs_get_own_descriptor_link (int fd);
char *capture_procfs_get_descriptor_link (int pid, int fd);

/* Returns the paths at which to look for the module that the process loaded from @path, in order. They reach
 * a deleted executable, and files in a container. With @has_build_id the caller verifies the file's identity.
 */
GStrv capture_procfs_list_module_paths (int pid, const char *path, bool has_build_id);

/* Returns a descriptor that refers to the process even if its pid is reused, or -1. */
int capture_pidfd_open (int pid);

/* Returns false for a @pidfd of -1. */
bool capture_pidfd_has_exited (int pidfd);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DIR, closedir)
