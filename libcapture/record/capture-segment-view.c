#include "capture-segment-view-private.h"
#include "base/platform/capture-platform.h"
#include "format/capture-diagnostic.h"
#include "linux/capture-segment-fd-private.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define CACHE_LINE_SIZE 64
#define MAX_CHUNKS (1U << 22)

/* For a thread that is changing chunks, which may have been stopped there. */
#define MAX_WAITS 1000
#define WAIT_US 100

static bool
is_valid_range (uint64_t offset, uint64_t size, uint64_t total)
{
  return offset % sizeof (uint64_t) == 0 && offset >= sizeof (CaptureSegmentHeader) && offset <= total &&
         size <= total - offset;
}

static bool
is_chunk_size (uint32_t size)
{
  return size % sizeof (uint64_t) == 0 && size > sizeof (CaptureChunk) && size <= CAPTURE_MAX_CHUNK_SIZE;
}

static bool
is_valid_layout (const CaptureSegmentLayout *layout, int fd)
{
  uint64_t n_chunks = (uint64_t) layout->n_small + layout->n_large;
  uint64_t chunks_size =
      (uint64_t) layout->n_small * layout->small_size + (uint64_t) layout->n_large * layout->large_size;
  struct stat status;

  return fstat (fd, &status) == 0 && layout->size <= (uint64_t) status.st_size &&
         layout->size <= G_MAXSSIZE && n_chunks <= MAX_CHUNKS && is_chunk_size (layout->small_size) &&
         is_chunk_size (layout->large_size) && layout->sites_size <= CAPTURE_MAX_SITES_SIZE &&
         is_valid_range (layout->states_offset, n_chunks, layout->size) &&
         is_valid_range (layout->sites_offset, layout->sites_size, layout->size) &&
         is_valid_range (layout->chunks_offset, chunks_size, layout->size);
}

static void
set_self_recording_error (int pid, uint32_t output_fd, GError **error)
{
  g_autofree char *path = capture_proc_read_descriptor_path (pid, (int) output_fd);
  g_autofree char *name = g_filename_display_name (path != nullptr ? path : "CAPTURE_OUTPUT");

  capture_set_diagnostic_error (error, CAPTURE_ERROR_PROCESS_BUSY, CAPTURE_DIAGNOSTIC_PROCESS_SELF_RECORDING,
                                pid, name);
}

static bool
take_lock (CaptureSegmentView *self, const CaptureSegmentHeader *header, bool allow_secondary_reader)
{
  const CaptureSegmentLayout *layout = &header->layout;

  if (capture_platform_lock_byte (self->fd, CAPTURE_LOCK_COLLECTOR) == CAPTURE_LOCK_RESULT_ACQUIRED)
    return true;

  self->is_secondary_reader =
      allow_secondary_reader && header->active_epoch != 0 &&
      is_valid_range (layout->secondary_states_offset, (uint64_t) layout->n_small + layout->n_large,
                      layout->size) &&
      capture_platform_lock_byte (self->fd, CAPTURE_LOCK_SECONDARY_READER) == CAPTURE_LOCK_RESULT_ACQUIRED;

  return self->is_secondary_reader;
}

static void
attach_secondary_reader (CaptureSegmentView *self)
{
  self->layout.states_offset = self->layout.secondary_states_offset;
  __atomic_store_n (&self->header->has_secondary_reader, 1, __ATOMIC_SEQ_CST);

  /* Until now, no reader has freed the secondary states, and the program has ignored them. */
  for (uint32_t i = 0; i < self->layout.n_small + self->layout.n_large; i++)
    {
      uint8_t state = CAPTURE_CHUNK_RETIRED;

      __atomic_compare_exchange_n (&capture_segment_view_get_states (self)[i], &state, CAPTURE_CHUNK_FREE,
                                   false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
    }
}

/* probe-flight.c claims a chunk and then checks flight_reader, so at least one side sees the other. */
static void
pin_history (CaptureSegmentView *self)
{
  uint8_t *states = capture_segment_view_get_states (self);
  guint n_waits = 0;

  self->is_flight = true;
  __atomic_store_n (&self->header->flight_reader, g_random_int () | 1, __ATOMIC_SEQ_CST);

  for (uint32_t i = 0; i < self->layout.n_small + self->layout.n_large; i++)
    for (;;)
      {
        uint8_t state = CAPTURE_CHUNK_RETAINED;

        if (__atomic_compare_exchange_n (&states[i], &state, CAPTURE_CHUNK_RETIRED, false, __ATOMIC_SEQ_CST,
                                         __ATOMIC_SEQ_CST) ||
            state != CAPTURE_CHUNK_CLAIMED || ++n_waits > MAX_WAITS)
          break;
        g_usleep (WAIT_US);
      }

  self->oldest_ticks = __atomic_load_n (&self->header->oldest_ticks, __ATOMIC_SEQ_CST);
}

void
capture_segment_view_unpin_history (CaptureSegmentView *self)
{
  if (!self->is_flight)
    return;

  __atomic_store_n (&self->header->flight_reader, 0, __ATOMIC_SEQ_CST);
  __atomic_fetch_add (&self->header->n_released, 1, __ATOMIC_RELEASE);
}

CaptureSegmentView *
capture_segment_view_new (int fd, int pid, bool allow_secondary_reader, GError **error)
{
  g_autoptr (CaptureSegmentView) self = g_new0 (CaptureSegmentView, 1);
  CaptureSegmentHeader header;
  bool is_segment = capture_segment_fd_read_header (fd, &header);
  void *memory = MAP_FAILED;

  self->fd = fd;
  self->pid = pid;

  if (is_segment && header.version > CAPTURE_SEGMENT_VERSION)
    capture_set_diagnostic_error (error, CAPTURE_ERROR_TOO_NEW, CAPTURE_DIAGNOSTIC_SEGMENT_TOO_NEW, pid);
  else if (!is_segment || !is_valid_layout (&header.layout, fd))
    capture_set_diagnostic_error (error, CAPTURE_ERROR_FAILED, CAPTURE_DIAGNOSTIC_SEGMENT_CORRUPT, pid);
  else if (header.output_fd != 0)
    set_self_recording_error (pid, header.output_fd, error);
  else if (!take_lock (self, &header, allow_secondary_reader))
    capture_set_diagnostic_error (error, CAPTURE_ERROR_PROCESS_BUSY, CAPTURE_DIAGNOSTIC_PROCESS_BUSY, pid);
  else if ((memory = mmap (nullptr, (size_t) header.layout.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                           0)) == MAP_FAILED)
    capture_set_diagnostic_error (error, CAPTURE_ERROR_FAILED, CAPTURE_DIAGNOSTIC_SEGMENT_MAP_FAILED, pid,
                                  errno);

  if (memory == MAP_FAILED)
    return nullptr;

  /* A mapping keeps the lock alive, so the collector's own children must not inherit it. */
  madvise (memory, (size_t) header.layout.size, MADV_DONTFORK);
  self->memory = memory;
  self->header = memory;
  self->layout = header.layout;
  self->epoch = header.last_epoch;
  memcpy (self->name, header.name, sizeof self->name);

  if (self->is_secondary_reader)
    attach_secondary_reader (self);
  else
    __atomic_store_n (&self->header->collector_pid, header.pid == (uint32_t) pid ? (uint32_t) getpid () : 0,
                      __ATOMIC_RELAXED);
  if (!self->is_secondary_reader && header.flight_ticks != 0)
    pin_history (self);
  self->reads_history = self->is_flight && !allow_secondary_reader;

  return g_steal_pointer (&self);
}

bool
capture_segment_view_append_all (GPtrArray *segments, GArray *fds, int pid, GError **error)
{
  for (guint i = 0; i < fds->len; i++)
    {
      CaptureSegmentView *segment =
          capture_segment_view_new (g_steal_fd (&g_array_index (fds, int, i)), pid, pid == getpid (), error);

      if (segment == nullptr)
        return false;
      g_ptr_array_add (segments, segment);
    }

  return true;
}

void
capture_segment_view_free (CaptureSegmentView *self)
{
  if (self->memory != nullptr)
    {
      capture_segment_view_end_epoch (self);
      capture_segment_view_unpin_history (self);
      if (self->is_secondary_reader)
        {
          __atomic_store_n (&self->header->has_secondary_reader, 0, __ATOMIC_SEQ_CST);
          __atomic_fetch_add (&self->header->n_released, 1, __ATOMIC_RELEASE);
        }
      munmap (self->memory, (size_t) self->layout.size);

      /* close() would not release the lock while a child between fork() and exec() shares the descriptor. */
      capture_platform_unlock_byte (self->fd, self->is_secondary_reader ? CAPTURE_LOCK_SECONDARY_READER
                                                                        : CAPTURE_LOCK_COLLECTOR);
    }

  close (self->fd);
  g_free (self);
}

/* Only the collector of a live segment can mute: a view made from a file has no descriptor and no header
 * page. A flight recorder's next collector may use different patterns. */
static bool
can_mute (const CaptureSegmentView *self)
{
  return self->fd >= 0 && !self->is_secondary_reader && !self->is_flight &&
         self->layout.size >= CAPTURE_SEGMENT_HEADER_SIZE;
}

void
capture_segment_view_mute_function (const CaptureSegmentView *self, uint32_t function)
{
  if (can_mute (self) && function < CAPTURE_MAX_MUTED)
    __atomic_fetch_or ((uint8_t *) self->memory + CAPTURE_MUTED_OFFSET + function / 8, 1U << function % 8,
                       __ATOMIC_RELAXED);
}

void
capture_segment_view_report_unrecorded (CaptureSegmentView *self, CaptureWriter *writer)
{
  CaptureSegmentHeader *header = self->header;

  if (self->is_secondary_reader)
    return;

  for (guint i = 0; i < CAPTURE_N_UNRECORDED; i++)
    {
      if (__atomic_load_n (&header->unrecorded[i], __ATOMIC_RELAXED) == 0)
        continue;

      uint64_t entry = __atomic_exchange_n (&header->unrecorded[i], 0, __ATOMIC_RELAXED);
      int pid = (int) (entry >> 32);

      /* A child from before the recording matters only if it is still running. */
      if ((entry & CAPTURE_UNRECORDED_WHILE_RECORDING) != 0 || pid == self->pid ||
          capture_procfs_get_parent_pid (pid) == self->pid)
        capture_writer_add_warning (writer, CAPTURE_DIAGNOSTIC_PROCESS_NOT_REGISTERED, pid,
                                    (const char *) self->name, (uint16_t) entry);
    }

  if (__atomic_load_n (&header->n_unrecorded_replaced, __ATOMIC_RELAXED) != 0)
    capture_writer_add_warning (writer, CAPTURE_DIAGNOSTIC_MORE_CHILDREN_NOT_REGISTERED,
                                __atomic_exchange_n (&header->n_unrecorded_replaced, 0, __ATOMIC_RELAXED),
                                self->pid);
}

void
capture_segment_view_check_secondary_reader (CaptureSegmentView *self)
{
  /* A secondary reader holds its lock for as long as the flag is set. */
  if (self->is_secondary_reader ||
      __atomic_load_n (&self->header->has_secondary_reader, __ATOMIC_SEQ_CST) == 0 ||
      capture_platform_lock_byte (self->fd, CAPTURE_LOCK_SECONDARY_READER) != CAPTURE_LOCK_RESULT_ACQUIRED)
    return;

  __atomic_store_n (&self->header->has_secondary_reader, 0, __ATOMIC_SEQ_CST);
  __atomic_fetch_add (&self->header->n_released, 1, __ATOMIC_RELEASE);
  capture_platform_unlock_byte (self->fd, CAPTURE_LOCK_SECONDARY_READER);
}

void
capture_segment_view_start_epoch (CaptureSegmentView *self)
{
  /* 0 means idle, and UINT32_MAX is the epoch before the library is initialised. */
  self->epoch = self->epoch % (UINT32_MAX - 1) + 1;
  self->header->last_epoch = self->epoch;
  if (can_mute (self))
    memset (self->memory + CAPTURE_MUTED_OFFSET, 0, CAPTURE_MAX_MUTED / 8);
  __atomic_store_n (&self->header->active_epoch, self->epoch, __ATOMIC_RELEASE);
}

void
capture_segment_view_end_epoch (CaptureSegmentView *self)
{
  if (!self->is_secondary_reader && !self->is_flight)
    __atomic_store_n (&self->header->active_epoch, 0, __ATOMIC_SEQ_CST);
}

void
capture_segment_view_release_chunk (CaptureSegmentView *self, uint32_t index)
{
  /* Release, paired with the acquire in the probe's capture_probe_pool_claim_at(). */
  __atomic_store_n (&capture_segment_view_get_states (self)[index],
                    self->is_flight ? CAPTURE_CHUNK_RETAINED : CAPTURE_CHUNK_FREE, __ATOMIC_RELEASE);
  __atomic_fetch_add (&self->header->n_released, 1, __ATOMIC_RELEASE);
}

#ifdef __x86_64__
/* Cached, because CPUID traps in a virtual machine. */
static bool
can_evict (void)
{
  static gsize answer_plus_1;

  if (g_once_init_enter (&answer_plus_1))
    {
      unsigned int registers[4] = { 0 };

      __get_cpuid_count (7, 0, &registers[0], &registers[1], &registers[2], &registers[3]);
      g_once_init_leave (&answer_plus_1, (registers[1] & bit_CLFLUSHOPT) != 0 ? 2 : 1);
    }

  return answer_plus_1 == 2;
}
#endif

void
capture_segment_view_evict_records (CaptureSegmentView *self, uint32_t index, uint32_t n_records)
{
#ifdef __x86_64__
  const char *records = (const char *) (capture_segment_view_get_chunk (self, index) + 1);
  uint32_t capacity = capture_layout_get_capacity (&self->layout, index);
  size_t size = can_evict () ? MIN (n_records, capacity) * sizeof (uint64_t) : 0;

  for (size_t offset = 0; offset < size; offset += CACHE_LINE_SIZE)
    __asm__ __volatile__ ("clflushopt %0" : : "m"(records[offset]));
#endif
}

void
capture_segment_view_discard_chunk (CaptureSegmentView *self, uint32_t index)
{
  uint8_t state = CAPTURE_CHUNK_FREE;

  if (self->is_flight || __atomic_load_n (&self->header->has_secondary_reader, __ATOMIC_SEQ_CST) != 0)
    return;

  /* A thread that has not yet seen the epoch end may be claiming the chunk. If the collector dies here, the
   * next one finds a retired chunk of an old epoch, and frees it. */
  if (!__atomic_compare_exchange_n (&capture_segment_view_get_states (self)[index], &state,
                                    CAPTURE_CHUNK_RETIRED, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
    return;

  capture_segment_fd_discard_range (self->fd, capture_layout_get_chunk_offset (&self->layout, index),
                                    capture_layout_get_chunk_size (&self->layout, index));
  capture_segment_view_release_chunk (self, index);
}
