/* Finds the running processes that can be attached to. These functions scan /proc and block, so a GUI calls
 * them from a GTask. Thread-safe. */
#pragma once

#include "capture-trace.h"

typedef struct
{
  int pid;
  char *name; /* valid UTF-8, as is the command */
  char *command;
  bool is_recorded; /* by a collector, or by itself */
  bool is_instrumented;
  int64_t cpu_time_ns;
  double cpu_percent; /* of one processor, over its whole life */
} CaptureProcessInfo;

void capture_process_info_free (gpointer data);

/* The CaptureProcessInfo of each instrumented process that this user may attach to, by pid. With
 * @includes_uninstrumented, the others follow, except this process and kernel threads. */
GPtrArray *capture_discovery_list_processes (bool includes_uninstrumented);

/* Returns a message, with the cause and its remedy, for each process that is not listed as instrumented
 * because of an inherited seccomp filter. */
GStrv capture_discovery_describe_sandboxed_processes (void);

/* Returns @pid_or_name if it is a number, or else the pid of the only process with that name, of the
 * instrumented ones if any has it. Descendants of such a process are ignored, since attaching includes them.
 * Returns 0 and sets @error if there is no match, or more than one. */
int capture_discovery_resolve_pid (const char *pid_or_name, GError **error);

/* Resolves each of @pids_or_names, and returns the distinct pids as an array of int. With @waits, blocks
 * until a process of each name exists, and first calls @on_wait, if it is not nullptr, with each name that is
 * missing. */
GArray *capture_discovery_resolve_pids (const char *const *pids_or_names,
                                        bool waits,
                                        void (*on_wait) (const char *name),
                                        GCancellable *cancellable,
                                        GError **error);

/* Returns the name that ps shows for @pid, which need not be UTF-8, or nullptr if there is no such process.
 */
char *capture_discovery_get_process_name (int pid);
