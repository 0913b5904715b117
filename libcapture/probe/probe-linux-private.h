/* Interfaces between the files that implement the platform for Linux. */
#pragma once

#include "probe-private.h"

/* The wrappers need the system call instruction, for a static program that has no other syscall(). */
#if (defined(__x86_64__) || defined(__AARCH64EL__)) && defined(__LP64__)
#define PROBE_HAS_WRAPPERS 1
#else
#define PROBE_HAS_WRAPPERS 0
#endif

#define PROBE_N_SYSCALL_ARGUMENTS 6

/* probe-linux-wrappers.c: syscall(), without libc or any interposer. */
long capture_linux_call_kernel (long number, const long *arguments);

/* The kernel's struct sock_filter and struct sock_fprog. */
typedef struct
{
  uint16_t code;
  uint8_t offset_if_true;
  uint8_t offset_if_false;
  uint32_t operand;
} ProbeFilterInstruction;

typedef struct
{
  unsigned short length;
  const ProbeFilterInstruction *instructions;
} ProbeFilter;

/* probe-linux-seccomp.c. Where the verdict depends on an argument that varies, the worse one counts. */
ProbeRestrictions capture_linux_evaluate_filter (const ProbeFilter *filter);

/* probe-linux-ancestors.c: opens /proc/PID@name for reading. A @pid of 0 means this process. */
int capture_linux_open_process_file (uint32_t pid, const char *name);

/* probe-linux.c: makes later private mappings exempt from mlockall (MCL_FUTURE). */
void capture_linux_avoid_locked_memory (void);

/* probe-linux-mlock.c: does what mlockall (@flags) would do if the segment were not mapped. Returns false if
 * that exceeds RLIMIT_MEMLOCK too. Under a guard. */
bool capture_linux_lock_all_but_segment (int flags);

/* probe-linux-redirect.c */

typedef void (*ProbeFunction) (void);

typedef struct
{
  const char *name;

  /* Only calls of this function are redirected, and none whose redirection the program could observe. With
   * NULL, every use of @name is. */
  ProbeFunction original;
  ProbeFunction wrapper;
} ProbeRedirection;

/* Permanently redirects the loaded modules' calls of these libc functions to their wrappers. It may miss
 * calls. Only for a constructor, since it takes the loader's lock, and only if the
 * library cannot be unloaded. */
void capture_linux_redirect_calls (const ProbeRedirection *redirections, size_t n_redirections);

/* probe-linux-files.c */

/* Opens the same file anew, so that the two descriptors do not share locks. */
int capture_linux_reopen (int fd);

/* The user at the other end of a Unix socket. */
bool capture_linux_get_peer_uid (int fd, uid_t *uid);

/* Opens @path if the sandbox permits that. */
int capture_linux_open_file (const char *path, int flags);
