#include "capture-segment-fd-private.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEGMENT_LINK "/memfd:" CAPTURE_SEGMENT_NAME " (deleted)"

bool
capture_segment_fd_read_header (int fd, CaptureSegmentHeader *header)
{
  int seals = fcntl (fd, F_GET_SEALS);

  /* Without the seal, the program could shrink the file, and the collector would get SIGBUS. */
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || pread (fd, header, sizeof *header, 0) != sizeof *header)
    return false;

  header->name[sizeof header->name - 1] = '\0';
  header->session[sizeof header->session - 1] = '\0';
  return memcmp (header->magic, CAPTURE_SEGMENT_MAGIC, sizeof header->magic) == 0;
}

static void
close_fd (gpointer fd)
{
  if (*(int *) fd >= 0)
    close (*(int *) fd);
}

/* Leaves errno 0 unless the link cannot be read. */
static bool
is_segment_link (DIR *directory, const char *name)
{
  char target[sizeof SEGMENT_LINK + 1] = "";

  errno = 0;
  return readlinkat (dirfd (directory), name, target, sizeof target - 1) >= 0 &&
         g_str_equal (target, SEGMENT_LINK);
}

/* A program may have duplicated the descriptor, and a second view of the segment would find it locked. */
static bool
has_file (const GArray *fds, int fd)
{
  struct stat expected;
  struct stat other;

  for (guint i = 0; i < fds->len; i++)
    if (fstat (fd, &expected) == 0 && fstat (g_array_index (fds, int, i), &other) == 0 &&
        other.st_dev == expected.st_dev && other.st_ino == expected.st_ino)
      return true;

  return false;
}

/* @directory holds links to the process's files, and may be nullptr. */
static GArray *
open_linked_segments (DIR *directory, const CaptureProcStatus *status, CaptureSegmentHeader *header)
{
  g_autoptr (GArray) fds = nullptr;
  const struct dirent *entry;

  if (directory == nullptr)
    return nullptr;

  fds = g_array_new (false, false, sizeof (int));
  g_array_set_clear_func (fds, close_fd);

  while ((entry = readdir (directory)) != nullptr)
    {
      CaptureSegmentHeader found;
      int fd;

      if (!is_segment_link (directory, entry->d_name))
        {
          if (errno == EACCES)
            return nullptr;
          continue;
        }

      fd = openat (dirfd (directory), entry->d_name, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

      /* A child has its parent's descriptor too, until it calls exec(). */
      if (fd >= 0 && capture_segment_fd_read_header (fd, &found) &&
          found.pid == (uint32_t) status->namespace_pid && !has_file (fds, fd))
        {
          g_array_append_val (fds, fd);
          *header = found;
        }
      else
        close_fd (&fd);
    }

  return g_steal_pointer (&fds);
}

GArray *
capture_segment_fd_open_all (int pid, const CaptureProcStatus *status, CaptureSegmentHeader *header)
{
  g_autoptr (DIR) directory = capture_procfs_open_descriptors (pid, status);

  return open_linked_segments (directory, status, header);
}

GArray *
capture_segment_fd_open_mapped (int pid, const CaptureProcStatus *status, CaptureSegmentHeader *header)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/map_files", pid);
  g_autoptr (DIR) directory = opendir (path);
  g_autoptr (GArray) fds = open_linked_segments (directory, status, header);

  return fds != nullptr && fds->len > 0 ? g_steal_pointer (&fds) : nullptr;
}

GArray *
capture_segment_fd_try_open_all (int pid, CaptureSegmentHeader *header)
{
  g_autoptr (GArray) fds = nullptr;
  CaptureProcStatus status;

  if (capture_proc_read_status (pid, &status))
    fds = capture_segment_fd_open_all (pid, &status, header);

  return fds != nullptr && fds->len > 0 ? g_steal_pointer (&fds) : nullptr;
}

/* Checks the link first, because stat() on another file may block on an unresponsive network server. */
static bool
refers_to_segment (DIR *directory, const char *name, uint64_t inode)
{
  struct stat file;

  return is_segment_link (directory, name) && fstatat (dirfd (directory), name, &file, 0) == 0 &&
         file.st_ino == inode;
}

bool
capture_segment_fd_is_open_in_process (int pid, uint64_t inode, int *number)
{
  g_autofree char *last_name = g_strdup_printf ("%d", *number);
  g_autoptr (DIR) directory = nullptr;
  const struct dirent *entry;
  CaptureProcStatus status;

  if (!capture_proc_read_status (pid, &status) ||
      (directory = capture_procfs_open_descriptors (pid, &status)) == nullptr)
    return false;
  if (refers_to_segment (directory, last_name, inode))
    return true;

  while ((entry = readdir (directory)) != nullptr)
    if (refers_to_segment (directory, entry->d_name, inode))
      {
        *number = (int) g_ascii_strtoll (entry->d_name, nullptr, 10);
        return true;
      }

  return false;
}

bool
capture_segment_fd_is_mapped_in_process (int pid)
{
  return capture_procfs_has_mapping (pid, SEGMENT_LINK);
}

void
capture_segment_fd_discard_range (int fd, uint64_t offset, uint64_t size)
{
  fallocate (fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t) offset, (off_t) size);
}
