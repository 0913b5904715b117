/* Implements capture-platform.h for Linux. */
#include "capture-platform.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/xattr.h>
#include <unistd.h>

static constexpr rlim_t N_RESERVED_DESCRIPTORS = 16;

char *
capture_platform_get_executable_path (void)
{
  return g_file_read_link ("/proc/self/exe", nullptr);
}

char *
capture_platform_get_descriptor_path (int fd)
{
  g_autofree char *link = g_strdup_printf ("/proc/self/fd/%d", fd);

  return g_file_read_link (link, nullptr);
}

int
capture_platform_create_memory_file (const char *name)
{
  return memfd_create (name, MFD_CLOEXEC);
}

bool
capture_platform_ensure_descriptor_capacity (void)
{
  /* open() returns the lowest free number, so the highest numbers are the last to be used. */
  int lowest = open ("/", O_PATH | O_CLOEXEC);
  struct rlimit limit;

  if (lowest >= 0)
    close (lowest);
  if (getrlimit (RLIMIT_NOFILE, &limit) != 0)
    return lowest >= 0;

  if ((lowest < 0 || (rlim_t) lowest + N_RESERVED_DESCRIPTORS >= limit.rlim_cur / 2) &&
      limit.rlim_cur < limit.rlim_max &&
      setrlimit (RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }) == 0)
    return true;

  return lowest >= 0 && (rlim_t) lowest + N_RESERVED_DESCRIPTORS < limit.rlim_cur;
}

char *
capture_platform_get_attribute (int fd, const char *name, size_t *size)
{
  ssize_t n = fgetxattr (fd, name, nullptr, 0);
  g_autofree char *value = n > 0 ? g_malloc ((size_t) n) : nullptr;

  if (value == nullptr || (n = fgetxattr (fd, name, value, (size_t) n)) < 0)
    return nullptr;

  *size = (size_t) n;
  return g_steal_pointer (&value);
}

bool
capture_platform_set_attribute (int fd, const char *name, const void *value, size_t size)
{
  if (fsetxattr (fd, name, value, size, 0) == 0)
    return true;

  fremovexattr (fd, name);
  return false;
}

CaptureLockResult
capture_platform_lock_file (int fd, CaptureLockMode mode)
{
  if (flock (fd, (mode == CAPTURE_LOCK_MODE_SHARED ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0)
    return CAPTURE_LOCK_RESULT_ACQUIRED;

  return errno == EWOULDBLOCK ? CAPTURE_LOCK_RESULT_BUSY : CAPTURE_LOCK_RESULT_FAILED;
}

void
capture_platform_unlock_file (int fd)
{
  flock (fd, LOCK_UN);
}

CaptureLockResult
capture_platform_lock_byte (int fd, off_t offset)
{
  if (fcntl (fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK, .l_start = offset, .l_len = 1 }) == 0)
    return CAPTURE_LOCK_RESULT_ACQUIRED;

  return errno == EAGAIN || errno == EACCES ? CAPTURE_LOCK_RESULT_BUSY : CAPTURE_LOCK_RESULT_FAILED;
}

void
capture_platform_unlock_byte (int fd, off_t offset)
{
  fcntl (fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK, .l_start = offset, .l_len = 1 });
}

bool
capture_platform_is_byte_locked (int fd, off_t offset)
{
  struct flock lock = { .l_type = F_WRLCK, .l_start = offset, .l_len = 1 };

  return fcntl (fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
