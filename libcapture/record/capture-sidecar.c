#include "capture-sidecar-private.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/capture-io.h"
#include "base/platform/capture-platform.h"

struct _CaptureSidecar
{
  int fd; /* -1 if it was not found */
  char name[CAPTURE_RAW_SIDECAR_NAME_SIZE];
  char *directory; /* either may be nullptr */
  char *original_directory;
};

CaptureSidecar *
capture_sidecar_new (int raw_fd, uint64_t token)
{
  CaptureSidecar *self = g_new0 (CaptureSidecar, 1);
  g_autofree char *raw_path = capture_platform_get_descriptor_path (raw_fd);

  self->fd = -1;
  self->directory = raw_path != nullptr ? g_path_get_dirname (raw_path) : nullptr;
  capture_raw_format_sidecar_name (self->name, token);

  return self;
}

void
capture_sidecar_free (CaptureSidecar *self)
{
  if (self->fd >= 0)
    close (self->fd);
  g_free (self->directory);
  g_free (self->original_directory);
  g_free (self);
}

const char *
capture_sidecar_get_name (const CaptureSidecar *self)
{
  return self->name;
}

void
capture_sidecar_set_original_directory (CaptureSidecar *self, char *directory)
{
  g_free (self->original_directory);
  self->original_directory = directory;
}

static int
open_in_directory (const CaptureSidecar *self, const char *directory)
{
  g_autofree char *path = directory != nullptr ? g_build_filename (directory, self->name, nullptr) : nullptr;

  return path != nullptr && g_file_test (path, G_FILE_TEST_IS_REGULAR)
             ? open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
             : -1;
}

/* A program removes its sidecar before it calls exec(), and creates another if that fails. */
void
capture_sidecar_refresh (CaptureSidecar *self)
{
  struct stat status;
  int fd;

  if (self->fd >= 0 && fstat (self->fd, &status) == 0 && status.st_nlink > 0)
    return;

  fd = open_in_directory (self, self->directory);
  if (fd < 0 && (fd = open_in_directory (self, self->original_directory)) < 0)
    return;

  if (self->fd >= 0)
    close (self->fd);
  self->fd = fd;
}

static bool
slot_holds_chunk (const CaptureSidecar *self, uint64_t slot_offset, uint64_t chunk_offset)
{
  CaptureRawSlot slot;

  return capture_read_at (self->fd, &slot, sizeof slot, slot_offset) && slot.chunk_offset == chunk_offset;
}

bool
capture_sidecar_read_chunk (CaptureSidecar *self,
                            uint32_t slot_number,
                            uint64_t chunk_offset,
                            void *data,
                            size_t size,
                            uint64_t position)
{
  uint64_t slot_offset = ((uint64_t) slot_number - 1) * CAPTURE_RAW_SLOT_ALIGN;

  return self->fd >= 0 && slot_number != 0 && slot_holds_chunk (self, slot_offset, chunk_offset) &&
         capture_read_at (self->fd, data, size, slot_offset + sizeof (CaptureRawSlot) + position) &&
         slot_holds_chunk (self, slot_offset, chunk_offset);
}

bool
capture_sidecar_is_found (const CaptureSidecar *self)
{
  return self->fd >= 0;
}

typedef struct
{
  CaptureRawSlot slot;
  CaptureChunk chunk;
} SlotHead;

/* Returns nullptr if the slot was reused meanwhile. The header is complete only once it counts a record. */
static CaptureChunk *
copy_marked_chunk (const CaptureSidecar *self, uint64_t offset, const SlotHead *before)
{
  size_t size = before->chunk.n_records * sizeof (uint64_t);
  g_autofree CaptureChunk *copy = g_malloc (sizeof *copy + size);
  SlotHead after;

  if (!capture_read_at (self->fd, copy + 1, size, offset + sizeof after) ||
      !capture_read_at (self->fd, &after, sizeof after, offset) ||
      after.slot.chunk_offset != before->slot.chunk_offset || after.chunk.thread != before->chunk.thread ||
      after.chunk.sequence != before->chunk.sequence || after.chunk.n_records < before->chunk.n_records)
    return nullptr;

  *copy = after.chunk;
  copy->end_ticks = after.chunk.n_records == before->chunk.n_records ? before->chunk.end_ticks : 0;
  copy->n_records = before->chunk.n_records;
  return g_steal_pointer (&copy);
}

GPtrArray *
capture_sidecar_list_marked_chunks (CaptureSidecar *self, uint64_t token)
{
  GPtrArray *chunks = g_ptr_array_new_with_free_func (g_free);
  SlotHead head;

  for (uint64_t offset = 0; self->fd >= 0 && capture_read_at (self->fd, &head, sizeof head, offset);)
    {
      uint64_t size = head.slot.chunk_offset ^ capture_raw_make_slot_mark (token, 0);
      bool is_marked = size > 0 && size < 1 << 20 && size % CAPTURE_RAW_SLOT_ALIGN == 0;
      CaptureChunk *chunk = is_marked && head.chunk.n_records > 0 &&
                                    head.chunk.n_records <= (size - sizeof head) / sizeof (uint64_t)
                                ? copy_marked_chunk (self, offset, &head)
                                : nullptr;

      if (chunk != nullptr)
        g_ptr_array_add (chunks, chunk);
      offset += is_marked ? size : CAPTURE_RAW_SLOT_ALIGN;
    }

  return chunks;
}
