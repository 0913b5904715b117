/* Describes the descriptors, paths and descriptor sets in the arguments of a system call. */
#include "config.h"

#include "capture-stall-operands-private.h"

#include "base/platform/capture-proc-files.h"
#include "symbols/capture-unwinder.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The results of find_polled_descriptor() and find_selected_descriptor(), apart from a descriptor. */
static constexpr int NO_DESCRIPTORS = -1;
static constexpr int SEVERAL_DESCRIPTORS = -2;

static bool
read_memory (int tid, uint64_t address, void *buffer, size_t size)
{
  return capture_read_process_memory (address, buffer, size, GINT_TO_POINTER (tid)) == size;
}

static char *
describe_descriptor (int tid, int fd, CaptureSocketCache *sockets)
{
  g_autofree char *target = fd >= 0 ? capture_proc_read_descriptor_path (tid, fd) : nullptr;

  if (target == nullptr || !g_str_has_prefix (target, "socket:["))
    return g_steal_pointer (&target);

  return g_strdup (capture_socket_cache_describe (
      sockets, tid, fd, g_ascii_strtoull (target + strlen ("socket:["), nullptr, 10)));
}

static char *
describe_path (int tid, int directory_fd, uint64_t address)
{
  /* No block crosses a page, since the page after the string may be unmapped. */
  constexpr size_t block_size = 1024;
  char path[PATH_MAX + block_size] = "";

  for (size_t length = 0; address != 0 && memchr (path, '\0', length) == nullptr;)
    {
      size_t size = block_size - (address + length) % block_size;

      if (length >= PATH_MAX || !read_memory (tid, address + length, path + length, size))
        return nullptr;
      length += size;
    }

  g_autofree char *directory =
      path[0] != '/' ? capture_proc_read_descriptor_path (tid, directory_fd) : nullptr;

  return directory != nullptr ? g_build_filename (directory, path, nullptr)
         : path[0] != '\0'    ? g_strdup (path)
                              : nullptr;
}

/* A Unix socket has no peer until it is connected. */
static char *
describe_connection (int tid, const uint64_t *arguments, CaptureSocketCache *sockets)
{
  struct sockaddr_un address = {};
  size_t size = MIN ((socklen_t) arguments[2], sizeof address);

  if (size > sizeof address.sun_family && read_memory (tid, arguments[1], &address, size) &&
      address.sun_family == AF_UNIX)
    return capture_format_unix_address (address.sun_path, size - sizeof address.sun_family);

  return describe_descriptor (tid, (int) arguments[0], sockets);
}

static int
find_polled_descriptor (int tid, const uint64_t *arguments)
{
  struct pollfd entries[16];
  guint n_entries = (guint) arguments[1];
  int fd = NO_DESCRIPTORS;

  if (n_entries > G_N_ELEMENTS (entries) ||
      (n_entries > 0 && !read_memory (tid, arguments[0], entries, n_entries * sizeof *entries)))
    return SEVERAL_DESCRIPTORS;

  for (guint i = 0; i < n_entries; i++)
    if (entries[i].fd >= 0)
      fd = fd == NO_DESCRIPTORS || fd == entries[i].fd ? entries[i].fd : SEVERAL_DESCRIPTORS;

  return fd;
}

static int
find_selected_descriptor (int tid, const uint64_t *arguments)
{
  guint n_fds = (guint) arguments[0];
  size_t size = (n_fds + NFDBITS - 1) / NFDBITS * sizeof (long);
  int fd = NO_DESCRIPTORS;

  if (n_fds > FD_SETSIZE)
    return SEVERAL_DESCRIPTORS;

  for (guint argument = 1; argument <= 3 && n_fds > 0; argument++)
    {
      fd_set set = {};

      if (arguments[argument] != 0 && !read_memory (tid, arguments[argument], &set, size))
        return SEVERAL_DESCRIPTORS;

      for (int i = 0; i < (int) n_fds; i++)
        if (FD_ISSET (i, &set))
          fd = fd == NO_DESCRIPTORS || fd == i ? i : SEVERAL_DESCRIPTORS;
    }

  return fd;
}

static char *
describe_poll (int tid, int fd, bool has_timeout, CaptureSocketCache *sockets, CaptureCauseKind *kind)
{
  if (fd == NO_DESCRIPTORS && has_timeout)
    *kind = CAPTURE_CAUSE_SLEEP;

  return describe_descriptor (tid, fd, sockets);
}

static char *
describe_io (int tid, int fd, CaptureSocketCache *sockets, CaptureCauseKind *kind)
{
  char *path = describe_descriptor (tid, fd, sockets);

  if (g_strcmp0 (path, "anon_inode:[timerfd]") == 0)
    *kind = CAPTURE_CAUSE_SLEEP;
  else if (g_strcmp0 (path, "anon_inode:[eventfd]") == 0 || g_strcmp0 (path, "anon_inode:[signalfd]") == 0)
    *kind = CAPTURE_CAUSE_WAIT;

  return path;
}

char *
capture_syscall_describe_operand (CaptureSyscallOperand operand,
                                  int tid,
                                  const uint64_t *arguments,
                                  CaptureSocketCache *sockets,
                                  CaptureCauseKind *kind)
{
  switch (operand)
    {
    case CAPTURE_SYSCALL_OPERAND_FCNTL:
      if ((int) arguments[1] == F_SETLKW || (int) arguments[1] == F_OFD_SETLKW)
        *kind = CAPTURE_CAUSE_LOCK;
      [[fallthrough]];
    case CAPTURE_SYSCALL_OPERAND_FLOCK:
      return describe_descriptor (tid, (int) arguments[0], sockets);
    case CAPTURE_SYSCALL_OPERAND_FD:
      return describe_io (tid, (int) arguments[0], sockets, kind);
    case CAPTURE_SYSCALL_OPERAND_PATH:
      return describe_path (tid, AT_FDCWD, arguments[0]);
    case CAPTURE_SYSCALL_OPERAND_AT_PATH:
      return describe_path (tid, (int) arguments[0], arguments[1]);
    case CAPTURE_SYSCALL_OPERAND_CONNECT:
      return describe_connection (tid, arguments, sockets);
    case CAPTURE_SYSCALL_OPERAND_POLL:
      return describe_poll (tid, find_polled_descriptor (tid, arguments), (int) arguments[2] >= 0, sockets,
                            kind);
    case CAPTURE_SYSCALL_OPERAND_PPOLL:
      return describe_poll (tid, find_polled_descriptor (tid, arguments), arguments[2] != 0, sockets, kind);
    case CAPTURE_SYSCALL_OPERAND_SELECT:
      return describe_poll (tid, find_selected_descriptor (tid, arguments), arguments[4] != 0, sockets, kind);
    case CAPTURE_SYSCALL_OPERAND_NONE:
    case CAPTURE_SYSCALL_OPERAND_FUTEX:
    case CAPTURE_SYSCALL_OPERAND_RESTART:
    default:
      return nullptr;
    }
}
