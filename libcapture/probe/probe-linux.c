/* Implements the process and memory parts of probe-platform.h for Linux 4.14 or later. */
#include "probe-linux-private.h"

#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* Parts of the kernel's ABI that not every libc declares. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

/* NOLINTNEXTLINE: the linker defines this, unless the program is static */
extern ElfW (Dyn) _DYNAMIC[] __attribute__ ((weak, visibility ("hidden")));

static bool avoids_locked_memory;

/* The dynamic linker decides which copy a module uses. */
bool
capture_platform_init_module (void)
{
  return true;
}

/* Only an executable has DT_DEBUG. */
bool
capture_platform_can_be_unloaded (void)
{
  for (const ElfW (Dyn) *entry = _DYNAMIC; entry != NULL && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == DT_DEBUG || (entry->d_tag == DT_FLAGS_1 && (entry->d_un.d_val & DF_1_NODELETE) != 0))
      return false;

  return _DYNAMIC != NULL;
}

uint64_t
capture_platform_get_marker (void)
{
  struct rlimit limit;

  return getauxval (AT_SECURE) == 0 && getrlimit (RLIMIT_LOCKS, &limit) == 0 ? limit.rlim_cur : 0;
}

void
capture_platform_set_marker (uint64_t marker)
{
  struct rlimit limit;

  if (getrlimit (RLIMIT_LOCKS, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY)
    setrlimit (RLIMIT_LOCKS, &(struct rlimit){ (rlim_t) marker, limit.rlim_max });
}

static uint64_t
read_clock_ns (clockid_t clock)
{
  struct timespec now;

  clock_gettime (clock, &now);
  return (uint64_t) now.tv_sec * 1000000000 + (uint64_t) now.tv_nsec;
}

uint64_t
capture_platform_read_monotonic_ns (void)
{
  return read_clock_ns (CLOCK_MONOTONIC);
}

uint64_t
capture_platform_read_wall_ns (void)
{
  return read_clock_ns (CLOCK_REALTIME);
}

void
capture_platform_sleep_unchecked_us (unsigned duration_us)
{
  usleep (duration_us);
}

void
capture_platform_sleep_us (unsigned duration_us)
{
  uint64_t end_ns;

  if (capture_probe_may_call (PROBE_CALLS_PROCESS))
    {
      usleep (duration_us);
      return;
    }

  for (end_ns = read_clock_ns (CLOCK_MONOTONIC) + duration_us * UINT64_C (1000);
       read_clock_ns (CLOCK_MONOTONIC) < end_ns;)
    continue;
}

pid_t
capture_platform_get_pid (void)
{
  return capture_probe_may_call (PROBE_CALLS_PROCESS) ? getpid () : (pid_t) capture_platform_get_tid ();
}

const char *
capture_platform_getenv (const char *name)
{
  return secure_getenv (name);
}

const char *
capture_platform_get_program_name (void)
{
  return program_invocation_short_name;
}

const char *
capture_platform_describe_error (int error_number)
{
#ifdef __GLIBC__
  /* strerror() translates, which takes locks. */
  const char *text = strerrordesc_np (error_number);

  return text != NULL ? text : "Unknown error";
#else
  return strerror (error_number);
#endif
}

uint32_t
capture_platform_encode_error (int error_number)
{
  return (uint32_t) error_number;
}

void
capture_platform_get_host_name (char *name, size_t size)
{
  struct utsname system;

  if (uname (&system) == 0)
    memcpy (name, system.nodename, strnlen (system.nodename, size - 1));
}

const char *
capture_platform_get_decimal_point (void)
{
  return nl_langinfo (RADIXCHAR);
}

/* Standard error may be a closed pipe or a file at its size limit. The caller has blocked SIGPIPE and
 * SIGXFSZ, and this consumes the signal that the write raises. */
void
capture_platform_print_line (const char *line, size_t length)
{
  sigset_t pending;
  sigset_t raised;
  int number;

  sigpending (&pending);
  if (write (STDERR_FILENO, line, length) >= 0 || (errno != EPIPE && errno != EFBIG))
    return;

  number = errno == EPIPE ? SIGPIPE : SIGXFSZ;
  sigemptyset (&raised);
  sigaddset (&raised, number);
  if (!sigismember (&pending, number))
    sigtimedwait (&raised, NULL, &(struct timespec){ 0 });
}

void
capture_platform_print_line_unguarded (const char *line, size_t length)
{
  (void) !write (STDERR_FILENO, line, length);
}

void
capture_platform_set_fork_handlers (void (*before) (void), void (*in_parent) (void), void (*in_child) (void))
{
  pthread_atfork (before, in_parent, in_child);
}

bool
capture_platform_process_has_exited (pid_t pid)
{
  return capture_probe_may_call (PROBE_CALLS_SIGNAL_PROCESS) && kill (pid, 0) != 0 && errno == ESRCH;
}

/* The kernel monitors the TSC, and removes it from this list if it drifts or differs between cores. */
bool
capture_platform_is_tsc_reliable (void)
{
  char sources[256] = " ";
  int fd = capture_linux_open_file ("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                                    O_RDONLY);
  ssize_t length;

  if (fd < 0)
    return false;

  length = read (fd, sources + 1, sizeof sources - 2);
  close (fd);

  return length > 0 && strstr (sources, " tsc ") != NULL;
}

static bool
advise_kernel (void *memory, size_t size, int advice)
{
  return capture_probe_may_call (PROBE_CALLS_ADVISE) && madvise (memory, size, advice) == 0;
}

size_t
capture_platform_get_page_size (void)
{
  return (size_t) getpagesize ();
}

uint64_t
capture_platform_get_address_space_limit (void)
{
  struct rlimit limit;

  return capture_probe_may_call (PROBE_CALLS_GET_LIMITS) && getrlimit (RLIMIT_AS, &limit) == 0 &&
                 limit.rlim_cur != RLIM_INFINITY
             ? limit.rlim_cur
             : UINT64_MAX;
}

void *
capture_platform_map_file (int fd, uint64_t offset, size_t size)
{
  void *memory = mmap (NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t) offset);

  return memory != MAP_FAILED ? memory : NULL;
}

void
capture_platform_unmap (void *memory, size_t size)
{
  munmap (memory, size);
}

void
capture_linux_avoid_locked_memory (void)
{
  __atomic_store_n (&avoids_locked_memory, true, __ATOMIC_RELAXED);
}

void *
capture_platform_map_private (size_t size)
{
  bool grows =
      __atomic_load_n (&avoids_locked_memory, __ATOMIC_RELAXED) && capture_probe_may_call (PROBE_CALLS_REMAP);
  size_t initial_size = grows ? (size_t) getpagesize () : size;
  void *initial;
  void *memory;

  if (!capture_probe_may_call (PROBE_CALLS_MAP) ||
      (initial = mmap (NULL, initial_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) ==
          MAP_FAILED)
    return NULL;
  if (!grows)
    return initial;

  /* After mlockall() a new mapping counts against the limit, but one that grows unlocked does not. */
  munlock (initial, initial_size);
  memory = mremap (initial, initial_size, size, MREMAP_MAYMOVE);
  if (memory != MAP_FAILED)
    return memory;

  munmap (initial, initial_size);
  return NULL;
}

void
capture_platform_wipe_on_fork (void *memory, size_t size)
{
  advise_kernel (memory, size, MADV_WIPEONFORK);
}

void *
capture_platform_duplicate_mapping (void *address, size_t size)
{
  void *memory;

  if (!capture_probe_may_call (PROBE_CALLS_REMAP))
    return NULL;

  munlock (address, 1);
  memory = mremap (address, 0, size, MREMAP_MAYMOVE);

  return memory != MAP_FAILED ? memory : NULL;
}

void
capture_platform_exclude_from_core_dump (void *memory, size_t size)
{
  advise_kernel (memory, size, MADV_DONTDUMP);
}

void
capture_platform_exclude_from_fork (void *memory, size_t size)
{
  advise_kernel (memory, size, MADV_DONTFORK);
}

void
capture_platform_discard (void *memory, size_t size)
{
  size_t page = (size_t) getpagesize ();

  /* The kernel would round the size up, into the next chunk. */
  if ((uintptr_t) memory % page == 0)
    advise_kernel (memory, size / page * page, MADV_REMOVE);
}

bool
capture_platform_populate (void *memory, size_t size)
{
  return advise_kernel (memory, size, MADV_POPULATE_WRITE);
}

bool
capture_platform_file_starts_with (int fd, const void *bytes, size_t size)
{
  void *memory = mmap (NULL, size, PROT_READ, MAP_SHARED, fd, 0);
  bool is_equal;

  if (memory == MAP_FAILED)
    return false;

  /* Populating fails where reading would raise SIGBUS. */
  is_equal = advise_kernel (memory, size, MADV_POPULATE_READ) && memcmp (memory, bytes, size) == 0;
  munmap (memory, size);

  return is_equal;
}
