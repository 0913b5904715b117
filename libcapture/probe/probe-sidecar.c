/* The sidecar: a hidden file beside the output file, whose mapped slots hold the active chunks. Stored
 * records are thus in the page cache, and survive any termination of the program.
 *
 * Truncating a mapped file raises SIGBUS in the program. The file is therefore read-only, and is in its own
 * directory, where a pattern for the output directory's files does not match it even for root.
 *
 * Slots are reused, so the size depends only on the number of threads. The caller holds the output's lock. */
#include "probe-private.h"

#include <errno.h>
#include <string.h>

/* A slot's header while it is free. Its chunk offset is 0, so a reader ignores the rest. */
typedef struct FreeSlot
{
  uint64_t chunk_offset;
  struct FreeSlot *next;
  uint32_t number;
} FreeSlot;

_Static_assert (sizeof (FreeSlot) <= sizeof (CaptureRawSlot), "a slot's header");

static const uint32_t slot_sizes[PROBE_N_SLOT_CLASSES] = {
  [PROBE_SLOT_SMALL] = PROBE_SMALL_CHUNK_SIZE,
  [PROBE_SLOT_LARGE] = 128 * 1024,
  [PROBE_SLOT_HUGE] = 512 * 1024,
};

static struct
{
  bool exists;
  ProbeFile file;
  mode_t mode;
  uint64_t size;
  FreeSlot *free_slots[PROBE_N_SLOT_CLASSES];
} sidecar;

static char path[PROBE_PATH_MAX];

/* chmod() follows a link, and is one more system call for a sandbox to permit. */
static void
set_mode (const char *file_path, mode_t mode)
{
  int fd = capture_platform_open (file_path, false);

  if (fd >= 0)
    {
      capture_platform_set_mode (fd, mode);
      capture_platform_close (fd);
    }
}

/* Whoever may read the output file may read the sidecar. */
static mode_t
get_file_mode (void)
{
  return 0400 | (sidecar.mode & 0044);
}

static bool
create_directory (void)
{
  char *end = path + capture_probe_get_directory_length (path) - 1;
  char separator = *end;
  bool is_created;

  *end = '\0';
  is_created = capture_platform_create_hidden_directory (path);
  if (is_created)
    set_mode (path, 0755);
  *end = separator;

  return is_created;
}

void
capture_probe_sidecar_unlink (char *sidecar_path)
{
  int saved_errno = errno;

  capture_platform_unlink_with_directory (sidecar_path,
                                          capture_probe_get_directory_length (sidecar_path) - 1);
  errno = saved_errno;
}

static bool
create_file (void)
{
  ProbeFileStatus status;
  int fd;

  if (!capture_probe_may_call (PROBE_CALLS_CREATE_OUTPUT) || !create_directory ())
    return false;

  fd = capture_platform_move_fd (capture_platform_create (path, true, 0400));
  if (fd < 0 || !capture_platform_stat (fd, &status))
    {
      capture_probe_sidecar_unlink (path);
      if (fd >= 0)
        capture_platform_close (fd);
      return false;
    }

  capture_platform_set_mode (fd, get_file_mode ());
  sidecar.file = (ProbeFile){ fd, status.device, status.inode };
  sidecar.size = 0;
  sidecar.exists = true;

  return true;
}

/* Opens the file again if the program has closed its descriptor. */
static bool
recover_file (void)
{
  ProbeFileStatus status;
  bool is_open = capture_probe_file_recover (&sidecar.file, path, &status);

  if (is_open || !capture_probe_may_call (PROBE_CALLS_CREATE_OUTPUT))
    return is_open;

  set_mode (path, get_file_mode () | 0200);
  is_open = capture_probe_file_recover (&sidecar.file, path, &status);
  set_mode (path, get_file_mode ());

  errno = EBADF;
  return is_open;
}

bool
capture_probe_sidecar_format_path (char *out, const char *output_path, uint64_t token)
{
  size_t length = capture_probe_get_directory_length (output_path);

  if (length + CAPTURE_RAW_SIDECAR_NAME_SIZE > PROBE_PATH_MAX)
    {
      errno = ENAMETOOLONG;
      return false;
    }

  memcpy (out, output_path, length);
  capture_raw_format_sidecar_name (out + length, token);
  return true;
}

bool
capture_probe_sidecar_create (const char *output_path, uint64_t token, mode_t mode)
{
  sidecar.mode = mode;
  return capture_probe_sidecar_format_path (path, output_path, token) && create_file ();
}

/* A store to a mapped page without disk space raises SIGBUS, and some file systems guarantee the space only
 * through fallocate(). */
static bool
allocate_range (uint64_t offset, uint32_t size)
{
  /* Not const, and never written, so it occupies neither file space in the library nor memory. */
  static char zeros[CAPTURE_RAW_SLOT_ALIGN];

  if (capture_platform_allocate (sidecar.file.fd, offset, size))
    return true;
  if (errno != EOPNOTSUPP)
    return false;

  for (uint32_t done = 0; done < size; done += sizeof zeros)
    if (!capture_probe_write_at (sidecar.file.fd, zeros, sizeof zeros, offset + done))
      return false;

  return true;
}

static size_t
get_page_offset (uint64_t offset)
{
  return (size_t) (offset % capture_platform_get_page_size ());
}

static void
unmap_slot (void *memory, uint32_t size)
{
  size_t page_offset = get_page_offset ((uintptr_t) memory);

  capture_platform_unmap ((char *) memory - page_offset, page_offset + size);
}

static FreeSlot *
append_slot (uint32_t size)
{
  size_t page_offset;
  char *memory;
  FreeSlot *slot;

  if (!(sidecar.exists ? recover_file () : create_file ()) ||
      !capture_probe_may_grow_to (sidecar.size + size) || !allocate_range (sidecar.size, size))
    return NULL;

  page_offset = get_page_offset (sidecar.size);
  memory = capture_platform_map_file (sidecar.file.fd, sidecar.size - page_offset, page_offset + size);
  if (memory == NULL)
    return NULL;

  /* Cheaper than a fault for each page, and it gives an error where a fault would give SIGBUS. */
  capture_platform_exclude_from_fork (memory, page_offset + size);
  if (!capture_platform_populate (memory, page_offset + size) && errno == EFAULT)
    {
      capture_platform_unmap (memory, page_offset + size);
      errno = ENOSPC;
      return NULL;
    }

  slot = (FreeSlot *) (memory + page_offset);
  slot->number = (uint32_t) (sidecar.size / CAPTURE_RAW_SLOT_ALIGN + 1);
  sidecar.size += size;

  return slot;
}

uint32_t
capture_probe_sidecar_get_slot_size (ProbeSlotClass slot_class)
{
  return slot_sizes[slot_class];
}

bool
capture_probe_sidecar_claim_slot (ProbeSlot *slot,
                                  ProbeSlotClass slot_class,
                                  uint64_t chunk_offset,
                                  bool is_detached)
{
  uint32_t size = slot_sizes[slot_class];
  FreeSlot *memory = sidecar.free_slots[slot_class];

  if (is_detached)
    memory = capture_probe_allocate (size);
  else if (memory != NULL)
    sidecar.free_slots[slot_class] = memory->next;
  else
    memory = append_slot (size);

  if (memory == NULL)
    return false;

  *slot = (ProbeSlot){ .chunk = (CaptureChunk *) ((CaptureRawSlot *) memory + 1),
                       .chunk_offset = chunk_offset,
                       .chunk_size = size - (uint32_t) sizeof (CaptureRawSlot),
                       .number = memory->number,
                       .slot_class = slot_class,
                       .is_detached = is_detached };

  /* Release: the header of the slot's previous chunk must not be taken for this chunk's. */
  memset (slot->chunk, 0, sizeof *slot->chunk);
  memory->next = NULL;
  __atomic_store_n (&memory->chunk_offset, chunk_offset, __ATOMIC_RELEASE);

  return true;
}

void
capture_probe_sidecar_release_slot (const ProbeSlot *slot)
{
  FreeSlot *memory = (FreeSlot *) ((CaptureRawSlot *) slot->chunk - 1);

  /* A reader checks the offset again after each read, so it is cleared before any other store. */
  __atomic_store_n (&memory->chunk_offset, 0, __ATOMIC_RELAXED);
  __atomic_thread_fence (__ATOMIC_RELEASE);

  if (slot->is_detached)
    {
      unmap_slot (memory, slot_sizes[slot->slot_class]);
      return;
    }

  memory->next = sidecar.free_slots[slot->slot_class];
  sidecar.free_slots[slot->slot_class] = memory;
}

void
capture_probe_sidecar_remove (void)
{
  if (!sidecar.exists)
    return;

  for (int slot_class = 0; slot_class < PROBE_N_SLOT_CLASSES; slot_class++)
    while (sidecar.free_slots[slot_class] != NULL)
      {
        FreeSlot *slot = sidecar.free_slots[slot_class];

        sidecar.free_slots[slot_class] = slot->next;
        unmap_slot (slot, slot_sizes[slot_class]);
      }

  capture_probe_file_close (&sidecar.file);
  if (capture_probe_may_call (PROBE_CALLS_NAME_FILES))
    capture_probe_sidecar_unlink (path);
  sidecar.exists = false;
}

void
capture_probe_sidecar_reset (void)
{
  if (sidecar.exists)
    capture_probe_file_close (&sidecar.file);
  memset (&sidecar, 0, sizeof sidecar);
}
