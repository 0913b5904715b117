/* Emulates mlockall (MCL_CURRENT), which the kernel refuses if the size of all mappings, the segment's
 * included, exceeds RLIMIT_MEMLOCK. */
#include "probe-linux-private.h"

#if PROBE_HAS_WRAPPERS
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Returns the size of the mapping that @line of /proc/self/maps describes, or 0 if it is not the program's.
 */
static size_t
parse_mapping (const char *line, uintptr_t *start)
{
  char *separator;

  if (strstr (line, "/memfd:" CAPTURE_SEGMENT_NAME " ") != NULL || strstr (line, "[vsyscall]") != NULL)
    return 0;

  *start = strtoul (line, &separator, 16);
  return *separator == '-' ? strtoul (separator + 1, NULL, 16) - *start : 0;
}

/* Returns the total size of the program's mappings, or SIZE_MAX. Locks them if @flags is not 0. */
static size_t
visit_mappings (int flags)
{
  int fd = open ("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
  size_t total_size = 0;
  size_t line_length = 0;
  char buffer[512];
  char line[128]; /* a longer line is truncated, and is not the segment's */
  ssize_t n_read;

  if (fd < 0)
    return SIZE_MAX;

  while ((n_read = read (fd, buffer, sizeof buffer)) > 0)
    for (ssize_t i = 0; i < n_read; i++)
      if (buffer[i] == '\n')
        {
          uintptr_t start = 0;
          size_t size;

          line[line_length] = '\0';
          line_length = 0;
          size = parse_mapping (line, &start);
          total_size += size;

          /* mlockall() also ignores the mappings that cannot be locked. */
          if (size > 0 && flags != 0)
            syscall (SYS_mlock2, start, size, (flags & MCL_ONFAULT) != 0 ? MLOCK_ONFAULT : 0);
        }
      else if (line_length < sizeof line - 1)
        line[line_length++] = buffer[i];

  close (fd);
  return n_read == 0 ? total_size : SIZE_MAX;
}

bool
capture_linux_lock_all_but_segment (int flags)
{
  struct rlimit limit;

  return getrlimit (RLIMIT_MEMLOCK, &limit) == 0 && visit_mappings (0) <= limit.rlim_cur &&
         ((flags & MCL_FUTURE) == 0 || syscall (SYS_mlockall, flags & ~MCL_CURRENT) == 0) &&
         visit_mappings (flags) != SIZE_MAX;
}
#endif
