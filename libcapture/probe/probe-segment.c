/* Creates and maps the program's segment: a sealed, sparse memfd that occupies one page until it is
 * recorded. */
#include "probe-private.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_SIZE (UINT64_C (256) * 1024 * 1024)

/* Holds more than 10,000 records, which keeps the change of chunk out of a probe's 99.99th percentile. */
#define LARGE_CHUNK_SIZE (UINT64_C (128) * 1024)

/* Whether a view could be mapped only through the descriptor, as under qemu-user. */
static bool is_duplication_unsupported;

static uint64_t
choose_size (ProbeSegment *self, uint64_t flight_size)
{
  uint64_t size = capture_probe_settings_get_buffer_size ();
  uint64_t limit;

  self->has_explicit_size = size != 0 || flight_size != 0;
  if (size == 0 && (size = capture_probe_get_address_space_budget ()) > DEFAULT_SIZE)
    size = DEFAULT_SIZE;

  /* The flight recorder's size is additional, and large chunks are three quarters of a segment. */
  size += flight_size + flight_size / 3;

  /* Growing a file past this limit raises SIGXFSZ. */
  limit = capture_platform_get_file_size_limit ();
  return limit < size ? limit : size;
}

static uint64_t
round_down (uint64_t value, uint64_t unit)
{
  return value - value % unit;
}

/* An eighth for sites, an eighth for small chunks, and the rest for large ones. */
static CaptureSegmentLayout
compute_layout (uint64_t size)
{
  const uint64_t max_sites_size = (uint64_t) CAPTURE_SITE_ALIGN << CAPTURE_SITE_ID_BITS;
  const uint64_t page = CAPTURE_SEGMENT_HEADER_SIZE;
  uint64_t eighth = round_down (size / 8, page);
  uint64_t states_size = round_down (eighth / PROBE_SMALL_CHUNK_SIZE + size / LARGE_CHUNK_SIZE, 64) + 64;
  CaptureSegmentLayout layout = { .small_size = PROBE_SMALL_CHUNK_SIZE, .large_size = LARGE_CHUNK_SIZE };

  layout.n_small = (uint32_t) (eighth / PROBE_SMALL_CHUNK_SIZE);
  layout.states_offset = page;
  layout.secondary_states_offset = page + states_size;
  layout.sites_offset = page + round_down (2 * states_size, page) + page;
  layout.sites_size = eighth < max_sites_size ? eighth : max_sites_size;
  layout.chunks_offset = layout.sites_offset + layout.sites_size;
  layout.n_large = (uint32_t) ((size - layout.chunks_offset - eighth) / LARGE_CHUNK_SIZE);
  layout.size = capture_layout_get_chunk_offset (&layout, layout.n_small + layout.n_large);

  return layout;
}

static bool
init_regions (ProbeSegment *self)
{
  const CaptureSegmentLayout *layout = &self->layout;
  uint64_t large_offset = capture_layout_get_chunk_offset (layout, layout->n_small);

  return capture_probe_region_init (&self->sites, self->fd, layout->sites_offset, layout->sites_size, true) &&
         capture_probe_region_init (&self->small_chunks, self->fd, layout->chunks_offset,
                                    large_offset - layout->chunks_offset, false) &&
         capture_probe_region_init (&self->large_chunks, self->fd, large_offset, layout->size - large_offset,
                                    false);
}

bool
capture_probe_segment_create (ProbeSegment *self)
{
  const char *name = capture_platform_get_program_name ();
  size_t flight_size = self->flight.size != 0 ? self->flight.size : capture_probe_settings_get_flight_size ();
  uint64_t size = choose_size (self, flight_size);
  CaptureSegmentHeader *header;
  ProbeFileStatus status;

  if (size < PROBE_MIN_BUFFER_SIZE)
    {
      errno = EFBIG;
      return false;
    }

  self->flight.size = flight_size;
  self->layout = compute_layout (size);
  self->fd = capture_platform_create_shared (CAPTURE_SEGMENT_NAME, self->layout.size);
  if (self->fd < 0)
    return false;

  if (!capture_platform_stat (self->fd, &status) || !init_regions (self) ||
      (header = capture_platform_map_file (self->fd, 0, CAPTURE_SEGMENT_HEADER_SIZE)) == NULL)
    {
      capture_probe_segment_unmap (self);
      capture_platform_close (self->fd);
      return false;
    }

  self->device = status.device;
  self->inode = status.inode;
  self->header = header;

  header->version = CAPTURE_SEGMENT_VERSION;
  header->pid = (uint32_t) self->pid;
  header->layout = self->layout;
  capture_probe_settings_read_labels (header);
  header->sites_used = CAPTURE_SITE_ALIGN;
  memcpy (header->name, name, strnlen (name, sizeof header->name - 1));

  return true;
}

void
capture_probe_segment_publish (ProbeSegment *self)
{
  /* A collector that sees the magic must see the other fields. */
  __atomic_thread_fence (__ATOMIC_RELEASE);
  memcpy (self->header->magic, CAPTURE_SEGMENT_MAGIC, sizeof self->header->magic);
}

bool
capture_probe_fd_matches_file (int fd, uint64_t device, uint64_t inode)
{
  ProbeFileStatus status;

  return fd >= 0 && capture_platform_stat (fd, &status) && status.device == device && status.inode == inode;
}

bool
capture_probe_segment_has_fd (const ProbeSegment *self)
{
  return capture_probe_fd_matches_file (self->fd, self->device, self->inode);
}

static void *
map_descriptor (const ProbeSegment *self, uint64_t offset, size_t size)
{
  if (capture_probe_may_call (PROBE_CALLS_MAP) &&
      (capture_probe_may_call (PROBE_CALLS_DESCRIPTORS | PROBE_CALLS_OPTIONAL)
           ? capture_probe_segment_has_fd (self)
           : capture_platform_file_starts_with (self->fd, self->header,
                                                offsetof (CaptureSegmentHeader, name))))
    return capture_platform_map_file (self->fd, offset, size);

  return NULL;
}

void *
capture_probe_segment_map_range (const ProbeSegment *self, void *address, uint64_t offset, size_t size)
{
  /* An unknown filter is likelier to permit mmap() than mremap(). */
  bool prefers_descriptor = !capture_probe_may_call (PROBE_CALLS_OPTIONAL);
  void *memory = prefers_descriptor ? map_descriptor (self, offset, size) : NULL;

  if (memory == NULL)
    memory = capture_platform_duplicate_mapping (address, size);
  if (memory == NULL && !prefers_descriptor && (memory = map_descriptor (self, offset, size)) != NULL)
    __atomic_store_n (&is_duplication_unsupported, true, __ATOMIC_RELAXED);
  if (memory != NULL)
    capture_platform_exclude_from_core_dump (memory, size);

  return memory;
}

void
capture_probe_segment_test_duplication (const ProbeSegment *self)
{
  void *copy;

  if (self->header == NULL)
    return;

  copy = capture_platform_duplicate_mapping (self->header, CAPTURE_SEGMENT_HEADER_SIZE);
  if (copy != NULL)
    capture_probe_free (copy, CAPTURE_SEGMENT_HEADER_SIZE);
  else
    __atomic_store_n (&is_duplication_unsupported, true, __ATOMIC_RELAXED);
}

bool
capture_probe_segment_map (ProbeSegment *self)
{
  /* Committing preserves errno. */
  errno = ENOMEM;
  if (!capture_probe_region_commit (&self->sites, self, 1) ||
      !capture_probe_region_commit (&self->small_chunks, self, 1))
    return false;

  self->header->clock = capture_probe_clock_get_built_in ();
  self->memory = capture_probe_segment_map_range (self, self->header, 0, (size_t) self->layout.sites_offset);

  /* The program may close the descriptor, without which the views could then not grow. */
  if (self->memory != NULL && __atomic_load_n (&is_duplication_unsupported, __ATOMIC_RELAXED))
    capture_probe_segment_commit_all (self);

  return self->memory != NULL;
}

void
capture_probe_segment_commit_all (ProbeSegment *self)
{
  capture_probe_region_commit (&self->sites, self, self->sites.size);
  capture_probe_region_commit (&self->small_chunks, self, self->small_chunks.size);
  capture_probe_region_commit (&self->large_chunks, self, self->large_chunks.size);
}

void
capture_probe_segment_unmap (const ProbeSegment *self)
{
  if (self->memory != NULL)
    capture_platform_unmap (self->memory, (size_t) self->layout.sites_offset);
  capture_probe_region_unmap (&self->sites);
  capture_probe_region_unmap (&self->small_chunks);
  capture_probe_region_unmap (&self->large_chunks);
}

/* Where an unknown filter may forbid the check for the collector's lock, it waits for a long stall. */
static bool
has_heartbeat_stalled (ProbeSegment *self)
{
  uint32_t heartbeat = __atomic_load_n (&self->header->heartbeat, __ATOMIC_RELAXED);
  bool is_unchanged = __atomic_exchange_n (&self->seen_heartbeat, heartbeat, __ATOMIC_RELAXED) == heartbeat;
  uint32_t now_s;

  if (heartbeat == 0 && self->awaits_collector_lock)
    return false;
  if (capture_probe_may_call (PROBE_CALLS_OPTIONAL))
    return is_unchanged;

  now_s = (uint32_t) (capture_platform_read_monotonic_ns () / 1000000000);
  if (!is_unchanged || __atomic_load_n (&self->seen_heartbeat_s, __ATOMIC_RELAXED) == 0)
    __atomic_store_n (&self->seen_heartbeat_s, now_s, __ATOMIC_RELAXED);

  return now_s > __atomic_load_n (&self->seen_heartbeat_s, __ATOMIC_RELAXED) + 1;
}

static bool
collector_has_exited (const ProbeSegment *self)
{
  int is_locked = capture_probe_segment_has_fd (self)
                      ? capture_platform_is_locked (self->fd, CAPTURE_LOCK_COLLECTOR)
                      : -1;
  pid_t pid = (pid_t) __atomic_load_n (&self->header->collector_pid, __ATOMIC_RELAXED);

  if (is_locked >= 0)
    return !is_locked;

  return pid > 0 && capture_platform_process_has_exited (pid);
}

void
capture_probe_segment_check_collector (ProbeSegment *self, uint32_t epoch)
{
  /* A flight recorder continues, and only unpins its chunks. */
  uint32_t *word =
      self->flight.chunk_infos != NULL ? &self->header->flight_reader : &self->header->active_epoch;

  if (self->flight.chunk_infos != NULL)
    epoch = __atomic_load_n (word, __ATOMIC_RELAXED);
  if (epoch == 0 || capture_probe_output_owns_epoch (epoch) || !has_heartbeat_stalled (self))
    return;

  /* Compare-and-swap, because a new collector may have started a new epoch. */
  if (collector_has_exited (self) &&
      __atomic_compare_exchange_n (word, &epoch, 0, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
    capture_probe_pool_notify_release ();
}
