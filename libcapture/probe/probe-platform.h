/* The probe library's platform interface: all that it needs from the system. probe-linux*.c and windows/
 * implement it, together with the sections of probe-private.h that are marked as the platform's.
 *
 * Each function may run in a signal handler or in a replacement for malloc(), so none may lock or allocate.
 * On failure they return false, NULL or -1, and set errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Each defines ProbeInterruptState, PROBE_SYSTEM, PROBE_PATH_MAX, PROBE_SEPARATORS (the preferred one first)
 * and PROBE_FORMATS_POINTERS_AS_COLLECTOR. A variable that is defined with PROBE_TLS is thread-local, and is
 * accessed only as PROBE_THREAD_LOCAL (variable). */
#ifdef _WIN32
#include "windows/probe-windows-types.h"
#else
#include "probe-linux-types.h"
#endif

/* Sandboxes */

/* The classes of system calls that the library makes. docs/limits.md lists their members for Linux. The
 * functions in this file make no call of a class that capture_probe_may_call() rejects. */
enum
{
  PROBE_CALLS_SIGNAL_MASK = 1 << 0,
  PROBE_CALLS_MAP = 1 << 1,
  PROBE_CALLS_ADVISE = 1 << 2,
  PROBE_CALLS_REMAP = 1 << 3,
  PROBE_CALLS_GET_LIMITS = 1 << 4,
  PROBE_CALLS_THREAD_NAME = 1 << 5,
  PROBE_CALLS_PROCESS = 1 << 6, /* its ids, its threads, and sleeping */
  PROBE_CALLS_SIGNAL_PROCESS = 1 << 7,
  PROBE_CALLS_DESCRIPTORS = 1 << 8,
  PROBE_CALLS_READ_FILES = 1 << 9,
  PROBE_CALLS_WRITE_FILES = 1 << 10,
  PROBE_CALLS_NAME_FILES = 1 << 11,
  PROBE_CALLS_WARN = 1 << 12,
  PROBE_CALLS_CREATE_SEGMENT = 1 << 13,
  PROBE_CALLS_REGISTER = 1 << 14,

  /* Any call that recording can do without. It is forbidden where a filter could be installed unnoticed. */
  PROBE_CALLS_OPTIONAL = 1 << 15,

  /* Running another program, which may make any call. Every filter that the program installs forbids it. */
  PROBE_CALLS_SPAWN = 1 << 16,

  PROBE_CALLS_COMMON =
      PROBE_CALLS_MAP | PROBE_CALLS_GET_LIMITS | PROBE_CALLS_PROCESS | PROBE_CALLS_DESCRIPTORS,
  PROBE_CALLS_START = PROBE_CALLS_COMMON | PROBE_CALLS_CREATE_SEGMENT,
  PROBE_CALLS_OUTPUT = PROBE_CALLS_COMMON | PROBE_CALLS_WRITE_FILES,
  PROBE_CALLS_CREATE_OUTPUT = PROBE_CALLS_OUTPUT | PROBE_CALLS_READ_FILES | PROBE_CALLS_NAME_FILES,
};

typedef struct
{
  uint32_t fatal_calls;   /* the classes with a member that may kill or signal the process */
  uint32_t failing_calls; /* those with one that may return an error */
  bool forbids_clock;
} ProbeRestrictions;

typedef enum
{
  PROBE_SANDBOX_PERMISSIVE, /* there is none, or it is one that kills for none of the library's calls */
  PROBE_SANDBOX_TESTABLE,   /* it permits capture_platform_test_calls() */
  PROBE_SANDBOX_UNKNOWN,
} ProbeSandboxKind;

/* Classifies the sandbox that the process is already in, by only reading files. */
ProbeSandboxKind capture_platform_inspect_sandbox (void);

/* Returns the classes with a member that is fatal, which it finds in child processes. Under a guard. */
uint32_t capture_platform_test_calls (void);

/* Arranges for capture_probe_sandbox_enter() to be called before the program enters a sandbox. Returns false
 * if that may not happen. Only for a constructor. */
bool capture_platform_init_wrappers (void);

/* The process and its threads */

/* For the constructor. Returns false if another copy of the library serves this module, and this one must not
 * start. */
bool capture_platform_init_module (void);

/* Whether the library is part of a module that can be unloaded. */
bool capture_platform_can_be_unloaded (void);

/* An inherited value that is unaffected by the environment and the user id; see capture-run-marker.h. Returns
 * 0 in a program that ignores its environment. */
uint64_t capture_platform_get_marker (void);

/* Does nothing if that value has been set already. */
void capture_platform_set_marker (uint64_t marker);

/* These two work without a system call if need be. The sleep is then a spin, and the pid is valid only on the
 * main thread. */
void capture_platform_sleep_us (unsigned duration_us);
pid_t capture_platform_get_pid (void);

/* For a caller that knows PROBE_CALLS_PROCESS to be permitted still. */
void capture_platform_sleep_unchecked_us (unsigned duration_us);

/* NULL in a program that has more privileges than whoever set its environment. */
const char *capture_platform_getenv (const char *name);
const char *capture_platform_get_program_name (void);

/* Writes up to @size - 1 bytes to @name, which is zeroed. */
void capture_platform_get_host_name (char *name, size_t size);

uint64_t capture_platform_read_monotonic_ns (void);
uint64_t capture_platform_read_wall_ns (void);

/* Untranslated. */
const char *capture_platform_describe_error (int error_number);

/* Returns Linux's number for @error_number, which is what a file stores. */
uint32_t capture_platform_encode_error (int error_number);

/* The first is for a guard, and raises no signal. The second makes only the system call that writes. */
void capture_platform_print_line (const char *line, size_t length);
void capture_platform_print_line_unguarded (const char *line, size_t length);

/* That of printf(), in the calling thread's locale. */
const char *capture_platform_get_decimal_point (void);

void
capture_platform_set_fork_handlers (void (*before) (void), void (*in_parent) (void), void (*in_child) (void));
bool capture_platform_process_has_exited (pid_t pid);

/* Whether the process is exiting, and the system has terminated the other threads, whatever locks they held.
 */
bool capture_platform_are_other_threads_terminated (void);

/* Keep signal handlers and cancellation from interrupting the calling thread. They preserve errno, and
 * restore any other error code that the system keeps for the thread. */
void capture_platform_block_interrupts (ProbeInterruptState *state);
void capture_platform_restore_interrupts (const ProbeInterruptState *state);

/* Only for cancellation. The second function takes the result of the first. */
int capture_platform_disable_cancellation (void);
void capture_platform_restore_cancellation (int state);

/* Returns false if that is unknown. */
bool capture_platform_blocks_no_signal (void);

typedef struct
{
  uintptr_t start;
  uintptr_t end;
} ProbeAddressRange;

/* Returns 1 and sets @stack if the calling thread is on an alternate signal stack, and otherwise 0 or -1. */
int capture_platform_get_signal_stack (ProbeAddressRange *stack);

/* Returns a range that is certainly part of the stack that the system gave to the calling thread, whose id is
 * @tid. It makes no system call. */
ProbeAddressRange capture_platform_get_thread_stack (uint32_t tid);

/* The exit key is one thread-local pointer. A thread that exits with a value other than NULL passes it to
 * @destructor. */
bool capture_platform_create_exit_key (void (*destructor) (void *value));
void capture_platform_delete_exit_key (void);
void *capture_platform_get_exit_value (void);
bool capture_platform_set_exit_value (void *value);

uint32_t capture_platform_get_tid (void);

/* The calling thread's, into CAPTURE_NAME_SIZE bytes. */
bool capture_platform_get_thread_name (char *name);
bool capture_platform_thread_has_exited (pid_t pid, uint32_t tid);

/* Whether x86's time stamp counter has a constant rate and is synchronised between cores. */
bool capture_platform_is_tsc_reliable (void);

/* Follows this process's chain of parents for as long as each was started with @variable set, and returns a
 * number that identifies the last one, or else this process, also across exec. Returns 0 if it is unknown. */
uint64_t capture_platform_identify_ancestor (const char *variable);

/* Runs @argv[0], which is searched for in PATH unless it has a directory, and waits for it to exit. It gets
 * the environment without @unset_variables, and of the descriptors only standard error. Both arrays end with
 * NULL. Returns false if it did not start, with ENOENT if it was not found, or ENOSYS on a system that
 * prof-trace does not support. Under a guard, as the process exits or the library is unloaded. */
bool capture_platform_run_program (const char *const *argv, const char *const *unset_variables);

/* Memory */

size_t capture_platform_get_page_size (void);

/* Returns UINT64_MAX if there is none. */
uint64_t capture_platform_get_address_space_limit (void);

/* A shared, writable view of a file. @offset is a multiple of the page size. */
void *capture_platform_map_file (int fd, uint64_t offset, size_t size);

/* Takes the whole of one mapping, of any kind. */
void capture_platform_unmap (void *memory, size_t size);

/* Zeroed memory that does not count against RLIMIT_MEMLOCK. */
void *capture_platform_map_private (size_t size);

/* Makes private memory read as zeros again in a forked child. */
void capture_platform_wipe_on_fork (void *memory, size_t size);

/* Another view of a shared mapping's file, from the page at @address on. It needs no descriptor, and
 * mlockall() does not count it. Emulators may not offer it. */
void *capture_platform_duplicate_mapping (void *address, size_t size);

void capture_platform_exclude_from_core_dump (void *memory, size_t size);
void capture_platform_exclude_from_fork (void *memory, size_t size);

/* Releases the pages of shared memory to the system. */
void capture_platform_discard (void *memory, size_t size);

/* Faults the pages in for writing. Fails with EFAULT where a store would raise SIGBUS. */
bool capture_platform_populate (void *memory, size_t size);

/* Files. Paths are UTF-8 where the system has an encoding, and no descriptor is inherited by a new program.
 */

typedef enum
{
  PROBE_TYPE_REGULAR,
  PROBE_TYPE_DIRECTORY,
  PROBE_TYPE_OTHER, /* a link, a device or a pipe */
} ProbeFileType;

typedef struct
{
  uint64_t device;
  uint64_t inode;
  uint64_t size;
  ProbeFileType type;
  mode_t mode; /* the permission bits */
  bool is_deleted;
} ProbeFileStatus;

/* A sparse file in memory, of an immutable size, that a collector can find by @name. The descriptor holds
 * CAPTURE_LOCK_PROGRAM. */
int capture_platform_create_shared (const char *name, uint64_t size);

/* Opens an existing file without following a link or blocking. */
int capture_platform_open (const char *path, bool is_writable);

/* Fails with EEXIST if @path exists. The umask applies to @mode. */
int capture_platform_create (const char *path, bool is_readable, mode_t mode);

/* Takes ownership of @fd, which may be -1. Returns a descriptor that the program is unlikely to use, or -1.
 */
int capture_platform_move_fd (int fd);
bool capture_platform_is_standard_stream (int fd);
bool capture_platform_close (int fd);

/* These return the number of bytes transferred. */
int64_t capture_platform_read_at (int fd, void *data, size_t size, uint64_t offset);
int64_t capture_platform_write_at (int fd, const void *data, size_t size, uint64_t offset);

bool capture_platform_stat (int fd, ProbeFileStatus *status);
bool capture_platform_stat_path (const char *path, bool follows_link, ProbeFileStatus *status);
void capture_platform_set_mode (int fd, mode_t mode);

/* Replaces any file at @new_path. */
bool capture_platform_rename (const char *path, const char *new_path);
bool capture_platform_unlink (const char *path);

/* For a name that starts with a dot. Only its owner may access it. */
bool capture_platform_create_hidden_directory (const char *path);

/* Removes a file, which may be mapped, and then its directory, whose path is the first @directory_length
 * bytes.
 * @path is modified during the call. */
void capture_platform_unlink_with_directory (char *path, size_t directory_length);

bool capture_platform_is_relative (const char *path);
bool capture_platform_get_working_directory (char *path, size_t size);

/* The size beyond which a write raises a signal, or UINT64_MAX. */
uint64_t capture_platform_get_file_size_limit (void);

/* Whether the file starts with @size bytes that equal @bytes, using only the calls that map memory. */
bool capture_platform_file_starts_with (int fd, const void *bytes, size_t size);

/* Locks one byte until the last copy of @fd is closed, in whichever process. Fails with EAGAIN if it is
 * taken. */
bool capture_platform_lock (int fd, uint64_t byte);

/* For a locked raw file whose signature has been written. Makes its lock last as long as this process, and
 * visible to readers. @size is that of its header. */
void capture_platform_retain_lock (int fd, size_t size);

/* Undoes both of those. */
void capture_platform_unlock (int fd, uint64_t byte);

/* Whether someone other than @fd holds that lock: 1, 0, or -1. */
int capture_platform_is_locked (int fd, uint64_t byte);

/* Allocates disk space. Fails with EOPNOTSUPP if the file system does not support that. */
bool capture_platform_allocate (int fd, uint64_t offset, uint64_t size);
