/* Implements the file part of probe-platform.h for Linux. */
#include "probe-linux-private.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Above the numbers that a program expects from open(), but within the initial descriptor table. */
#define LOWEST_FD 56

int
capture_linux_open_file (const char *path, int flags)
{
  return capture_probe_may_call (PROBE_CALLS_READ_FILES | PROBE_CALLS_DESCRIPTORS)
             ? open (path, flags | O_CLOEXEC)
             : -1;
}

int
capture_platform_open (const char *path, bool is_writable)
{
  return open (path, (is_writable ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

int
capture_platform_create (const char *path, bool is_readable, mode_t mode)
{
  return open (path, (is_readable ? O_RDWR : O_WRONLY) | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

int
capture_platform_move_fd (int fd)
{
  int moved;

  if (fd < 0)
    return -1;

  moved = fcntl (fd, F_DUPFD_CLOEXEC, LOWEST_FD);
  if (moved < 0)
    moved = fcntl (fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close (fd);

  return moved;
}

bool
capture_platform_is_standard_stream (int fd)
{
  return fd >= 0 && fd <= STDERR_FILENO;
}

bool
capture_platform_close (int fd)
{
  return close (fd) == 0;
}

int
capture_platform_create_shared (const char *name, uint64_t size)
{
  int fd = capture_platform_move_fd (memfd_create (name, MFD_CLOEXEC | MFD_ALLOW_SEALING));

  /* Sealed, so that neither side can make the other's mapping raise SIGBUS. */
  if (fd >= 0 && (ftruncate (fd, (off_t) size) != 0 ||
                  fcntl (fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
                  !capture_platform_lock (fd, CAPTURE_LOCK_PROGRAM)))
    {
      close (fd);
      return -1;
    }

  return fd;
}

int64_t
capture_platform_read_at (int fd, void *data, size_t size, uint64_t offset)
{
  return pread (fd, data, size, (off_t) offset);
}

int64_t
capture_platform_write_at (int fd, const void *data, size_t size, uint64_t offset)
{
  return pwrite (fd, data, size, (off_t) offset);
}

static ProbeFileStatus
convert_status (const struct stat *status)
{
  ProbeFileType other_type = S_ISDIR (status->st_mode) ? PROBE_TYPE_DIRECTORY : PROBE_TYPE_OTHER;

  return (ProbeFileStatus){ .device = status->st_dev,
                            .inode = status->st_ino,
                            .size = (uint64_t) status->st_size,
                            .type = S_ISREG (status->st_mode) ? PROBE_TYPE_REGULAR : other_type,
                            .mode = status->st_mode & (S_IRWXU | S_IRWXG | S_IRWXO),
                            .is_deleted = status->st_nlink == 0 };
}

/* fstat() reads a constant of libc's, for which the kernel maps 64 KB into an idle process. */
bool
capture_platform_stat (int fd, ProbeFileStatus *status)
{
  struct stat native;

  if (!capture_probe_may_call (PROBE_CALLS_DESCRIPTORS) || fstatat (fd, "", &native, AT_EMPTY_PATH) != 0)
    return false;

  *status = convert_status (&native);
  return true;
}

bool
capture_platform_stat_path (const char *path, bool follows_link, ProbeFileStatus *status)
{
  struct stat native;

  if ((follows_link ? stat (path, &native) : lstat (path, &native)) != 0)
    return false;

  *status = convert_status (&native);
  return true;
}

void
capture_platform_set_mode (int fd, mode_t mode)
{
  fchmod (fd, mode);
}

bool
capture_platform_rename (const char *path, const char *new_path)
{
  return rename (path, new_path) == 0;
}

bool
capture_platform_unlink (const char *path)
{
  return unlink (path) == 0;
}

bool
capture_platform_create_hidden_directory (const char *path)
{
  return mkdir (path, S_IRWXU) == 0;
}

void
capture_platform_unlink_with_directory (char *path, size_t directory_length)
{
  unlink (path);
  path[directory_length] = '\0';
  rmdir (path);
  path[directory_length] = '/';
}

bool
capture_platform_is_relative (const char *path)
{
  return *path != '/';
}

bool
capture_platform_get_working_directory (char *path, size_t size)
{
  return getcwd (path, size) != NULL;
}

uint64_t
capture_platform_get_file_size_limit (void)
{
  struct rlimit limit;

  return getrlimit (RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

/* Daemons close every descriptor. This inaccessible mapping keeps the lock alive; in a child it would make
 * the file seem to be growing still. */
void
capture_platform_retain_lock (int fd, size_t size)
{
  void *mapping = mmap (NULL, size, PROT_NONE, MAP_SHARED, fd, 0);

  if (mapping != MAP_FAILED)
    capture_platform_exclude_from_fork (mapping, size);
}

int
capture_linux_reopen (int fd)
{
  char path[48] = "/proc/thread-self/fd/";
  size_t length = strlen (path);

  for (int rest = fd; rest >= 10; rest /= 10)
    length++;
  do
    path[length--] = (char) ('0' + fd % 10);
  while ((fd /= 10) > 0);

  return capture_linux_open_file (path, O_RDWR);
}

static struct flock
describe_lock (uint64_t byte)
{
  return (struct flock){ .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t) byte, .l_len = 1 };
}

bool
capture_platform_lock (int fd, uint64_t byte)
{
  struct flock lock = describe_lock (byte);

  return fcntl (fd, F_OFD_SETLK, &lock) == 0;
}

void
capture_platform_unlock (int fd, uint64_t byte)
{
  struct flock lock = describe_lock (byte);

  lock.l_type = F_UNLCK;
  fcntl (fd, F_OFD_SETLK, &lock);
}

int
capture_platform_is_locked (int fd, uint64_t byte)
{
  struct flock lock = describe_lock (byte);

  return fcntl (fd, F_OFD_GETLK, &lock) == 0 ? lock.l_type != F_UNLCK : -1;
}

bool
capture_platform_allocate (int fd, uint64_t offset, uint64_t size)
{
  if (fallocate (fd, 0, (off_t) offset, (off_t) size) == 0)
    return true;

  if (errno == ENOSYS)
    errno = EOPNOTSUPP;
  return false;
}

bool
capture_linux_get_peer_uid (int fd, uid_t *uid)
{
  struct ucred peer;
  socklen_t size = sizeof peer;

  if (getsockopt (fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
    return false;

  *uid = peer.uid;
  return true;
}
