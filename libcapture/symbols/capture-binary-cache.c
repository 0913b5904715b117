/* Finds the file behind a mapping, verifies it, and keeps the most recently used ones open. Files are read
 * rather than mapped, so that a build that overwrites one cannot raise SIGBUS. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/platform/capture-proc-files.h"
#include "capture-binary-private.h"
#include "capture-elf-private.h"
#include "capture-unwind-table-private.h"
#include "capture-unwinder.h"

static constexpr guint MAX_OPEN_FILES = 512;
static constexpr guint MAX_OPEN_ROOTS = 32;
static constexpr uint64_t MAX_RECOVERED_SIZE = 256 << 20;
static constexpr int64_t NS_PER_SECOND = 1000000000;

struct _CaptureBinaryCache
{
  GMutex lock;
  GPtrArray *binaries;
  GHashTable *by_status;  /* by the text of format_status() */
  GHashTable *by_mapping; /* the latest binary, by the text of format_mapping() */
  GQueue open_files;      /* the most recently used first */
  guint max_open_files;
  GHashTable *roots; /* prefixes, by the text of format_root() */
  GArray *root_fds;
  GStringChunk *strings;
  CaptureBinary *unknown;
  CaptureBinary *kernel;
  CaptureBinary *vdso;
};

static void
free_binary (gpointer data)
{
  CaptureBinary *self = data;

  if (self->fd >= 0)
    close (self->fd);
  g_clear_pointer (&self->unwind_table, capture_unwind_table_free);
  g_array_unref (self->segments);
  g_free (self->perf_map_path);
  g_free (self->open_path);
  g_free (self->path);
  g_free (self);
}

static CaptureBinary *
add_binary (CaptureBinaryCache *self, CaptureBinaryKind kind, const char *path, const char *root)
{
  CaptureBinary *binary = g_new (CaptureBinary, 1);

  *binary = (CaptureBinary){ .cache = self,
                             .kind = kind,
                             .path = g_strdup (path),
                             .root = root,
                             .segments = g_array_new (false, false, sizeof (CaptureLoadSegment)),
                             .fd = -1,
                             .open_link.data = binary };
  g_ptr_array_add (self->binaries, binary);
  return binary;
}

/* Takes @fd. */
static void
keep_open (CaptureBinaryCache *self, CaptureBinary *binary, int fd)
{
  binary->fd = fd;
  g_queue_push_head_link (&self->open_files, &binary->open_link);

  if (self->open_files.length > self->max_open_files)
    {
      CaptureBinary *oldest = g_queue_pop_tail_link (&self->open_files)->data;

      close (oldest->fd);
      oldest->fd = -1;
    }
}

/* The kind of the result is CAPTURE_BINARY_JIT if @fd is not an ELF file. */
static CaptureBinary *
add_file (CaptureBinaryCache *self, int fd, const char *path, const char *root)
{
  CaptureBinary *binary = add_binary (self, CAPTURE_BINARY_JIT, path, root);
  Elf *elf = capture_elf_begin (fd);
  GElf_Ehdr header;
  GElf_Phdr segment;

  if (elf != nullptr && fstat (fd, &binary->status) == 0 && gelf_getehdr (elf, &header) != nullptr)
    {
      binary->kind = CAPTURE_BINARY_ELF;
      binary->entry_address = header.e_entry;
      binary->is_native = header.e_machine == CAPTURE_ELF_MACHINE && header.e_ident[EI_CLASS] == ELFCLASS64;

      for (int i = 0; gelf_getphdr (elf, i, &segment) != nullptr; i++)
        if (segment.p_type == PT_LOAD)
          {
            CaptureLoadSegment load = { segment.p_vaddr, segment.p_offset, segment.p_filesz, segment.p_memsz,
                                        (segment.p_flags & PF_X) != 0 };

            g_array_append_val (binary->segments, load);
          }
    }

  elf_end (elf);
  return binary;
}

/* Every process of the collector's architecture has the same vDSO as the collector. */
static CaptureBinary *
add_vdso (CaptureBinaryCache *self)
{
  const Elf64_Ehdr *header = sizeof (void *) == 8 ? GSIZE_TO_POINTER (getauxval (AT_SYSINFO_EHDR)) : nullptr;
  size_t size = header != nullptr ? header->e_shoff + (size_t) header->e_shnum * header->e_shentsize : 0;
  int fd = size > 0 ? memfd_create ("vdso", MFD_CLOEXEC) : -1;
  CaptureBinary *binary = fd >= 0 && write (fd, header, size) == (ssize_t) size
                              ? add_file (self, fd, "[vdso]", "")
                              : add_binary (self, CAPTURE_BINARY_MISSING, "[vdso]", "");

  binary->fd = fd;
  return binary;
}

CaptureBinaryCache *
capture_binary_cache_new (void)
{
  CaptureBinaryCache *self = g_new0 (CaptureBinaryCache, 1);
  struct rlimit limit = { 1024, 1024 };

  getrlimit (RLIMIT_NOFILE, &limit);
  g_mutex_init (&self->lock);
  self->max_open_files = (guint) CLAMP (limit.rlim_cur / 8, 4, MAX_OPEN_FILES);
  self->binaries = g_ptr_array_new_with_free_func (free_binary);
  self->by_status = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
  self->by_mapping = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
  self->roots = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
  self->root_fds = g_array_new (false, false, sizeof (int));
  self->strings = g_string_chunk_new (256);
  self->unknown = add_binary (self, CAPTURE_BINARY_UNKNOWN, "[unknown]", "");
  self->kernel = add_binary (self, CAPTURE_BINARY_KERNEL, "[kernel]", "");
  self->vdso = add_vdso (self);
  return self;
}

void
capture_binary_cache_free (CaptureBinaryCache *self)
{
  for (guint i = 0; i < self->root_fds->len; i++)
    close (g_array_index (self->root_fds, int, i));

  g_array_unref (self->root_fds);
  g_hash_table_unref (self->roots);
  g_hash_table_unref (self->by_mapping);
  g_hash_table_unref (self->by_status);
  g_ptr_array_unref (self->binaries);
  g_string_chunk_free (self->strings);
  g_mutex_clear (&self->lock);
  g_free (self);
}

CaptureLocation
capture_binary_cache_locate_kernel (CaptureBinaryCache *self, uint64_t address, bool is_return_address)
{
  return (CaptureLocation){ self->kernel, address - is_return_address };
}

CaptureBinary *
capture_binary_cache_get_unknown (CaptureBinaryCache *self)
{
  return self->unknown;
}

static int64_t
convert_to_ns (struct timespec time)
{
  return CLAMP ((int64_t) time.tv_sec, 0, INT64_MAX / NS_PER_SECOND - 1) * NS_PER_SECOND + time.tv_nsec;
}

static bool
is_same_file (const struct stat *a, const struct stat *b)
{
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
         convert_to_ns (a->st_mtim) == convert_to_ns (b->st_mtim);
}

bool
capture_binary_is_unmodified (const CaptureBinary *self, int fd)
{
  struct stat status;

  return fstat (fd, &status) == 0 && is_same_file (&status, &self->status);
}

/* Makes @binary the most recently used. Returns whether its descriptor is open and its file unmodified. */
static bool
ensure_open (CaptureBinaryCache *self, CaptureBinary *binary)
{
  int fd = binary->fd;

  if (fd >= 0 && binary != self->vdso)
    {
      g_queue_unlink (&self->open_files, &binary->open_link);
      keep_open (self, binary, fd);
    }
  else if (fd < 0 && binary->open_path != nullptr &&
           (fd = capture_open_regular_file (binary->open_path)) >= 0)
    {
      if (capture_binary_is_unmodified (binary, fd))
        keep_open (self, binary, fd);
      else
        close (fd);
    }

  return binary->fd >= 0 && capture_binary_is_unmodified (binary, binary->fd);
}

int
capture_binary_open (CaptureBinary *self)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->cache->lock);

  return ensure_open (self->cache, self) ? fcntl (self->fd, F_DUPFD_CLOEXEC, 0) : -1;
}

/* Identifies the mount namespace and the root directory of @process, a directory in /proc. */
static char *
format_root (const char *process)
{
  g_autofree char *namespace_path = g_strconcat (process, "/ns/mnt", nullptr);
  g_autofree char *root_path = g_strconcat (process, "/root", nullptr);
  struct stat mounts;
  struct stat root;

  if (stat (namespace_path, &mounts) != 0 || stat (root_path, &root) != 0)
    return nullptr;

  return g_strdup_printf ("%jx %jx %jx", (uintmax_t) mounts.st_ino, (uintmax_t) root.st_dev,
                          (uintmax_t) root.st_ino);
}

const char *
capture_binary_cache_find_root (CaptureBinaryCache *self, int pid)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  g_autofree char *process = g_strdup_printf ("/proc/%d", pid);
  g_autofree char *key = format_root (process);
  g_autofree char *own_key = nullptr;
  char path[64];
  char *root;
  int fd;

  if (key == nullptr)
    return nullptr;
  if ((root = g_hash_table_lookup (self->roots, key)) != nullptr)
    return root;

  own_key = format_root ("/proc/self");
  g_snprintf (path, sizeof path, "%s/root", process);
  if (g_strcmp0 (key, own_key) == 0)
    *path = '\0';
  else if (self->root_fds->len < MIN (MAX_OPEN_ROOTS, self->max_open_files) &&
           (fd = open (path, O_PATH | O_DIRECTORY | O_CLOEXEC)) >= 0)
    {
      g_array_append_val (self->root_fds, fd);
      g_snprintf (path, sizeof path, "/proc/self/fd/%d", fd);
    }
  else
    return g_string_chunk_insert_const (self->strings, path);

  root = g_string_chunk_insert_const (self->strings, path);
  g_hash_table_insert (self->roots, g_steal_pointer (&key), root);
  return root;
}

static char *
format_status (const struct stat *status)
{
  return g_strdup_printf ("%jx %jx %jx %" PRIx64, (uintmax_t) status->st_dev, (uintmax_t) status->st_ino,
                          (uintmax_t) status->st_size, (uint64_t) convert_to_ns (status->st_mtim));
}

static char *
format_mapping (const CaptureMapping *mapping, const char *root, const char *path)
{
  return g_strdup_printf ("%x:%x %" PRIx64 " %s%s", mapping->device_major, mapping->device_minor,
                          mapping->inode, root, path);
}

/* A linker's output often gets the inode of the file that it replaces. A time in the future is clock skew. */
static bool
is_modified_since (const struct stat *status, int64_t time_ns)
{
  int64_t now_wall_ns = g_get_real_time () * 1000;
  int64_t age_ns = now_wall_ns - convert_to_ns (status->st_mtim);

  return time_ns != 0 && age_ns >= 0 && age_ns < g_get_monotonic_time () * 1000 - time_ns;
}

/* Returns the binary at @open_path if that is the file of @mapping. On overlayfs and Btrfs, stat() and a
 * mapping give different devices, so @needs_same_device is only for a path outside the process's root. */
static CaptureBinary *
find_file (CaptureBinaryCache *self,
           const char *open_path,
           bool needs_same_device,
           const CaptureMapping *mapping,
           const char *path,
           const char *root)
{
  g_autofree char *key = nullptr;
  CaptureBinary *binary;
  struct stat status;

  if (stat (open_path, &status) != 0 || !S_ISREG (status.st_mode) || status.st_ino != mapping->inode ||
      (needs_same_device && status.st_dev != makedev (mapping->device_major, mapping->device_minor)) ||
      is_modified_since (&status, mapping->time_ns))
    return nullptr;

  key = format_status (&status);
  binary = g_hash_table_lookup (self->by_status, key);
  if (binary == nullptr)
    {
      int fd = capture_open_regular_file (open_path);
      struct stat opened;

      if (fd < 0)
        return nullptr;
      if (fstat (fd, &opened) != 0 || !is_same_file (&status, &opened))
        {
          close (fd);
          return nullptr;
        }

      binary = add_file (self, fd, path, root);
      binary->status = status;
      keep_open (self, binary, fd);
      g_hash_table_insert (self->by_status, g_steal_pointer (&key), binary);
    }

  g_free (binary->open_path);
  binary->open_path = g_strdup (open_path);
  ensure_open (self, binary);
  return binary;
}

static CaptureBinary *
search_file (CaptureBinaryCache *self,
             int pid,
             const char *root,
             const char *path,
             const CaptureMapping *mapping)
{
  g_autofree char *in_root = g_strconcat (root, path, nullptr);
  CaptureBinary *binary = find_file (self, in_root, false, mapping, path, root);
  char link[96];

  /* The maps of a process in a chroot have the collector's paths. */
  if (binary == nullptr && *root != '\0')
    binary = find_file (self, path, true, mapping, path, root);
  if (binary != nullptr)
    return binary;

  /* These reach a deleted file. The first needs privileges. */
  g_snprintf (link, sizeof link, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
              mapping->start + mapping->size);
  if ((binary = find_file (self, link, false, mapping, path, root)) != nullptr)
    return binary;

  g_snprintf (link, sizeof link, "/proc/%d/exe", pid);
  return find_file (self, link, false, mapping, path, root);
}

CaptureBinary *
capture_binary_cache_find_mapped (CaptureBinaryCache *self,
                                  int pid,
                                  const char *root,
                                  const CaptureMapping *mapping)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  g_autofree char *path = g_strdup (mapping->path);
  g_autofree char *key = nullptr;
  CaptureBinary *binary;

  /* A 32-bit process has a different vDSO. */
  if (g_str_equal (path, "[vdso]"))
    return mapping->start > UINT32_MAX ? self->vdso : self->unknown;
  if (*path != '/' || mapping->inode == 0)
    return nullptr;
  if (g_str_has_suffix (path, " (deleted)"))
    path[strlen (path) - strlen (" (deleted)")] = '\0';

  key = format_mapping (mapping, root, path);
  binary = search_file (self, pid, root, path, mapping);

  /* While a descriptor is open, its inode cannot have been reused. */
  if (binary == nullptr && (binary = g_hash_table_lookup (self->by_mapping, key)) != nullptr &&
      binary->kind != CAPTURE_BINARY_MISSING &&
      (!ensure_open (self, binary) ||
       (binary->open_path != nullptr && is_modified_since (&binary->status, mapping->time_ns))))
    binary = nullptr;

  if (binary == nullptr && (g_str_has_prefix (path, "/memfd:") || g_str_has_prefix (path, "/SYSV") ||
                            g_str_equal (path, "/dev/zero") || g_str_equal (path, "/anon_hugepage")))
    return nullptr;
  if (binary == nullptr)
    binary = add_binary (self, CAPTURE_BINARY_MISSING, path, root);

  g_hash_table_insert (self->by_mapping, g_steal_pointer (&key), binary);
  return binary->kind != CAPTURE_BINARY_JIT ? binary : nullptr;
}

static bool
copy_mapping (int fd, int pid, const CaptureMapping *mapping)
{
  g_autofree void *bytes = nullptr;
  size_t size;

  if (mapping->size > MAX_RECOVERED_SIZE || mapping->file_offset > MAX_RECOVERED_SIZE)
    return false;

  bytes = g_malloc ((size_t) mapping->size);
  size = capture_read_process_memory (mapping->start, bytes, (size_t) mapping->size, GINT_TO_POINTER (pid));
  return (size > 0 || !mapping->is_executable) &&
         pwrite (fd, bytes, size, (off_t) mapping->file_offset) == (ssize_t) size;
}

CaptureBinary *
capture_binary_cache_recover_missing (CaptureBinaryCache *self,
                                      CaptureBinary *missing,
                                      int pid,
                                      const CaptureMapping *mapping,
                                      const GArray *mappings)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  int fd = memfd_create ("image", MFD_CLOEXEC);
  bool is_copied = fd >= 0;
  char magic[SELFMAG];
  CaptureBinary *binary;

  /* Backwards, so that a page that is also in a writable segment ends up unrelocated. */
  for (guint i = mappings->len; i-- > 0 && is_copied;)
    {
      const CaptureMapping *part = &g_array_index (mappings, CaptureMapping, i);

      if (part->inode == mapping->inode && g_str_equal (part->path, mapping->path))
        is_copied = copy_mapping (fd, pid, part);
    }

  if (!is_copied || pread (fd, magic, SELFMAG, 0) != SELFMAG || memcmp (magic, ELFMAG, SELFMAG) != 0 ||
      !capture_elf_remove_section_headers (fd))
    {
      if (fd >= 0)
        close (fd);
      return missing;
    }

  binary = add_file (self, fd, missing->path, missing->root);
  keep_open (self, binary, fd);
  g_hash_table_insert (self->by_mapping, format_mapping (mapping, missing->root, missing->path), binary);
  return binary->kind == CAPTURE_BINARY_ELF ? binary : missing;
}

/* Returns the wall-clock time at which @pid started or, if it has exited, a minute ago. */
static int64_t
read_start_wall_s (int pid)
{
  int64_t now_wall_s = g_get_real_time () / G_USEC_PER_SEC;
  struct timespec uptime;
  CaptureProcStat stat;

  if (!capture_proc_read_stat (pid, &stat) || clock_gettime (CLOCK_BOOTTIME, &uptime) != 0)
    return now_wall_s - 60;

  return now_wall_s - uptime.tv_sec + stat.start_ns / 1'000'000'000;
}

CaptureBinary *
capture_binary_cache_add_jit (CaptureBinaryCache *self, int pid, const char *root)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  CaptureBinary *binary = add_binary (self, CAPTURE_BINARY_JIT, "[jit]", root);
  CaptureProcStatus status;

  if (!capture_proc_read_status (pid, &status))
    status = (CaptureProcStatus){ .namespace_pid = pid, .uid = getuid () };

  binary->perf_map_path = g_strdup_printf ("%s/tmp/perf-%d.map", root, status.namespace_pid);
  binary->process_uid = status.uid;
  binary->process_start_wall_s = read_start_wall_s (pid);
  return binary;
}
