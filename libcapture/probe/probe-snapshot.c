/* capture_snapshot(): writes the flight recorder's chunks as a raw file, while the other threads run on. */
#include "probe-private.h"

#include <errno.h>
#include <string.h>

#define MAX_WAITS 1000

typedef struct
{
  uint64_t serial;
  uint64_t earliest_ticks; /* of any record in this chunk or a later one */
  uint32_t index;
  uint32_t n_records;
  bool is_full; /* retired or overflowed, so @n_records is final */
} Entry;

/* Mapped, because a crash handler has little stack and no malloc(). */
typedef struct
{
  int fd;
  CaptureRawHeader header;
  char temporary_path[PROBE_PATH_MAX + 32];
  uint32_t n_entries;
  Entry entries[];
} Snapshot;

static uint8_t
wait_for_stable_state (uint32_t index, int *n_waits)
{
  uint8_t state;

  while ((state = __atomic_load_n (&probe_get_states ()[index], __ATOMIC_SEQ_CST)) == CAPTURE_CHUNK_CLAIMED &&
         ++*n_waits < MAX_WAITS)
    capture_platform_sleep_us (100);

  return state;
}

/* Lists the chunks that have been claimed so far, in the order of their claims. */
static void
list_chunks (Snapshot *self, uint32_t n_chunks)
{
  const ProbeFlight *flight = &capture_probe_segment.flight;
  uint64_t last_serial = __atomic_load_n (&flight->serial, __ATOMIC_SEQ_CST);
  Entry *entries = self->entries;
  int n_waits = 0;

  for (uint32_t i = 0; i < n_chunks; i++)
    if (wait_for_stable_state (i, &n_waits) >= CAPTURE_CHUNK_ACTIVE)
      {
        uint64_t serial = __atomic_load_n (&flight->chunk_infos[i].serial, __ATOMIC_RELAXED);

        if (serial <= last_serial)
          entries[self->n_entries++] = (Entry){ .serial = serial, .index = i };
      }

  /* Shell sort, because qsort() may allocate. */
  for (uint32_t step = self->n_entries; step > 1;)
    {
      step = step < 5 ? 1 : step * 5 / 11;
      for (uint32_t i = step; i < self->n_entries; i++)
        {
          Entry entry = entries[i];
          uint32_t j = i;

          for (; j >= step && entries[j - step].serial > entry.serial; j -= step)
            entries[j] = entries[j - step];
          entries[j] = entry;
        }
    }
}

/* The latest first, so that a chunk whose successor has any records is seen to be complete. */
static void
count_records (Snapshot *self)
{
  uint64_t earliest_ticks = UINT64_MAX;

  for (uint32_t i = self->n_entries; i-- > 0;)
    {
      Entry *entry = &self->entries[i];
      const CaptureChunk *chunk = probe_get_chunk (entry->index);

      entry->is_full =
          __atomic_load_n (&probe_get_states ()[entry->index], __ATOMIC_ACQUIRE) != CAPTURE_CHUNK_ACTIVE ||
          __atomic_load_n (&chunk->overflow_ticks, __ATOMIC_ACQUIRE) != 0;
      entry->n_records = __atomic_load_n (&chunk->n_records, __ATOMIC_ACQUIRE);
      if (chunk->base_ticks < earliest_ticks)
        earliest_ticks = chunk->base_ticks;
      entry->earliest_ticks = earliest_ticks;
    }
}

/* The payload is in two parts, of which the second may be empty. */
static bool
write_block (Snapshot *self, CaptureRawBlock block, const void *head, size_t head_size, const void *rest)
{
  uint64_t offset = capture_raw_align (self->header.size);

  block.checksum = capture_raw_checksum_block (block, block.kind == CAPTURE_RAW_BLOCK_SITES ? head : NULL);
  self->header.size = offset + sizeof block + block.size;

  return capture_probe_may_grow_to (self->header.size) &&
         capture_probe_write_at (self->fd, &block, sizeof block, offset) &&
         capture_probe_write_at (self->fd, head, head_size, offset + sizeof block) &&
         capture_probe_write_at (self->fd, rest, block.size - head_size, offset + sizeof block + head_size);
}

/* From a copy, since another thread may be adding to the table's end. */
static bool
write_sites (Snapshot *self)
{
  CaptureSiteTable sites = probe_get_sites ();
  size_t size = __atomic_load_n (&capture_probe_segment.header->sites_used, __ATOMIC_ACQUIRE);
  char *copy;
  bool is_written;

  size = size < sites.size ? size : sites.size;
  if (size == 0)
    return true;
  if ((copy = capture_probe_allocate (size)) == NULL)
    return false;

  memcpy (copy, sites.entries, size);
  is_written = write_block (
      self, (CaptureRawBlock){ .kind = CAPTURE_RAW_BLOCK_SITES, .size = (uint32_t) size }, copy, size, NULL);
  capture_probe_free (copy, size);

  return is_written;
}

static bool
write_chunk (Snapshot *self, const Entry *entry)
{
  const CaptureChunk *live = probe_get_chunk (entry->index);
  uint32_t capacity = capture_layout_get_capacity (&capture_probe_segment.layout, entry->index);
  CaptureRawBlock block = { .kind = CAPTURE_RAW_BLOCK_CHUNK, .clock_sample.ticks = entry->earliest_ticks };
  CaptureChunk chunk = capture_probe_copy_chunk_header (live);
  const uint64_t padding = 0;
  uint32_t n_words;

  chunk.n_records = entry->n_records;
  if (!entry->is_full)
    {
      chunk.n_held = 0;
      chunk.overflow_ticks = chunk.end_ticks = 0;
    }

  /* The counts lie in memory that a collector can write. */
  if ((uint64_t) chunk.n_records + chunk.n_held > capacity)
    return true;

  capture_raw_seal_chunk (&chunk, live);
  n_words = chunk.n_records + chunk.n_held;
  block.size = (uint32_t) (sizeof chunk + (n_words > 0 ? n_words : 1) * sizeof (uint64_t));
  return write_block (self, block, &chunk, sizeof chunk, n_words > 0 ? (const void *) (live + 1) : &padding);
}

/* Time 0 is oldest_ticks, or the start of the flight recorder if no chunk has been reused. */
static void
fill_header (CaptureRawHeader *header)
{
  const CaptureSegmentHeader *segment = capture_probe_segment.header;
  CaptureClockSample now;

  capture_probe_describe_process (header, segment);
  now = header->end = header->origin;
  header->state = CAPTURE_RAW_FINISHED;
  header->clock = capture_probe_clock_get_kind ();
  header->custom_frequency = capture_probe_clock_get_custom_frequency ();
  header->n_lost = __atomic_load_n (&segment->n_lost, __ATOMIC_RELAXED);
  header->n_unnamed = __atomic_load_n (&segment->n_unnamed, __ATOMIC_RELAXED);
  for (int kind = 0; kind < CAPTURE_N_DROPPED_KINDS; kind++)
    header->n_dropped[kind] = __atomic_load_n (&segment->n_dropped[kind], __ATOMIC_RELAXED);
  header->is_snapshot = 1;
  header->oldest_ticks = __atomic_load_n (&segment->oldest_ticks, __ATOMIC_SEQ_CST);

  header->frequency = (uint64_t) (1e9 / capture_flight_refine_rate (segment, now.ticks, now.monotonic_ns,
                                                                    1e9 / (double) header->frequency));
  header->origin.ticks = capture_flight_get_start (segment, header->oldest_ticks);
  if (header->origin.ticks < now.ticks)
    {
      uint64_t age_ns =
          (uint64_t) ((double) (now.ticks - header->origin.ticks) * 1e9 / (double) header->frequency);

      header->origin.monotonic_ns -= age_ns < now.monotonic_ns ? age_ns : now.monotonic_ns;
      header->wall_ns -= age_ns;
    }

  for (int part = CAPTURE_RAW_PART_START; part <= CAPTURE_RAW_PART_END; part++)
    header->checksums[part] = capture_raw_checksum_header (header, (CaptureRawPart) part);
}

static bool
write_all (Snapshot *self, uint32_t n_chunks)
{
  ProbeFlight *flight = &capture_probe_segment.flight;
  bool is_written;

  /* The measurement may take 1 ms, so it is done before the chunks are pinned. */
  capture_probe_clock_get_built_in_frequency ();

  __atomic_fetch_add (&flight->n_snapshots, 1, __ATOMIC_SEQ_CST);
  list_chunks (self, n_chunks);
  count_records (self);
  fill_header (&self->header);

  is_written = write_sites (self);
  for (uint32_t i = 0; i < self->n_entries && is_written; i++)
    is_written = write_chunk (self, &self->entries[i]);
  __atomic_fetch_sub (&flight->n_snapshots, 1, __ATOMIC_SEQ_CST);
  capture_probe_pool_notify_release ();

  self->header.header_checksum = capture_raw_checksum_whole_header (&self->header);
  return is_written && capture_probe_may_grow_to (sizeof self->header) &&
         capture_probe_write_at (self->fd, &self->header, sizeof self->header, 0);
}

static bool
create_temporary_file (Snapshot *self, const char *path)
{
  ProbeExistingFile existing = capture_probe_inspect_file (path);
  bool keeps_mode = existing.kind != PROBE_FILE_ABSENT;
  uint32_t tid = capture_platform_get_tid ();
  ProbeFileStatus status;
  char *out;

  errno = *path == '\0' ? ENOENT : ENAMETOOLONG;
  if (*path == '\0' || strlen (path) >= PROBE_PATH_MAX)
    return false;

  /* The rename would replace /dev/null, or a link such as /dev/stdout. */
  if (capture_platform_stat_path (path, false, &status) && status.type != PROBE_TYPE_REGULAR)
    {
      errno = status.type == PROBE_TYPE_DIRECTORY ? EISDIR : ENODEV;
      return false;
    }

  out = stpcpy (stpcpy (self->temporary_path, path), ".part");
  for (; tid > 0; tid /= 10)
    *out++ = (char) ('0' + tid % 10);

  capture_platform_unlink (self->temporary_path);
  self->fd = capture_platform_create (self->temporary_path, false, keeps_mode ? existing.mode : 0666);
  if (self->fd >= 0 && keeps_mode)
    capture_platform_set_mode (self->fd, existing.mode);

  /* A daemon that has closed its standard streams may write to them still, on another thread. */
  if (capture_platform_is_standard_stream (self->fd) && (self->fd = capture_platform_move_fd (self->fd)) < 0)
    {
      capture_platform_unlink (self->temporary_path);
      errno = EMFILE;
    }

  return self->fd >= 0;
}

static bool
publish_file (const Snapshot *self, const char *path)
{
  ProbeFileKind kind = capture_probe_inspect_file (path).kind;

  errno = EEXIST;
  return kind != PROBE_FILE_FOREIGN && (kind != PROBE_FILE_TRACE || capture_probe_back_up_trace (path)) &&
         capture_platform_rename (self->temporary_path, path);
}

/* Returns 0 or an errno. */
static int
save_snapshot (const char *path)
{
  const CaptureSegmentLayout *layout = &capture_probe_segment.layout;
  uint32_t n_chunks = layout->n_small + layout->n_large;
  size_t size = sizeof (Snapshot) + n_chunks * sizeof (Entry);
  Snapshot *self = capture_probe_allocate (size);
  int failure = 0;

  if (self == NULL)
    return errno;

  if (!create_temporary_file (self, path))
    failure = errno;
  else
    {
      if (!write_all (self, n_chunks))
        failure = errno;
      if ((!capture_platform_close (self->fd) || (failure == 0 && !publish_file (self, path))) &&
          failure == 0)
        failure = errno;
      if (failure != 0)
        capture_platform_unlink (self->temporary_path);
    }

  capture_probe_free (self, size);
  return failure;
}

int
capture_snapshot (const char *path)
{
  int saved_errno = errno;
  ProbeGuard guard;
  int failure;

  if (path == NULL)
    failure = EINVAL;
  else if (capture_probe_get_epoch () == 0 || !probe_has_flight_recorder ())
    failure = ENOTSUP;
  else if (!capture_probe_may_call (PROBE_CALLS_CREATE_OUTPUT))
    failure = EPERM;
  else
    {
      capture_probe_guard_enter (&guard);
      failure = save_snapshot (path);
      capture_probe_guard_leave (&guard);
    }

  errno = failure != 0 ? failure : saved_errno;
  return failure != 0 ? -1 : 0;
}
