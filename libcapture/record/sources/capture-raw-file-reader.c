/* The scanner runs ahead for sites and clock samples, because a chunk keeps filling long after later blocks
 * are appended. The chunks that it finds are queued in new_chunks, and after their first read stay in
 * open_chunks for as long as they may grow. */
#include "config.h"

#include "capture-raw-file-reader-private.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n-lib.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/capture-io.h"
#include "base/capture-progress-monitor.h"
#include "base/platform/capture-platform.h"
#include "record/capture-chunk-reader-private.h"
#include "record/capture-raw-scanner-private.h"
#include "record/capture-sidecar-private.h"

/* These bound the duration of a poll, so that flushes and stop requests are timely. */
#define MAX_BLOCKS_PER_POLL 64
#define MAX_RECORDS_PER_POLL (1 << 20)

#define SITES_MARGIN (UINT64_C (1) << 20)

typedef struct
{
  uint64_t offset; /* of its CaptureChunk */
  uint32_t capacity;
  uint32_t n_read;
  uint64_t added_ticks;
  uint32_t slot_number;
} OpenChunk;

typedef struct
{
  CaptureChunkThread state;
  uint32_t epoch;
  uint32_t next_sequence;
} Thread;

typedef struct
{
  CaptureDataSource parent;
  int fd;
  char *name;
  CaptureRawHeader header;           /* as it was last read */
  uint64_t n_lost_before;            /* the header's count when this recording began */
  CaptureLostRecords dropped_counts; /* those of the header that have been counted or skipped */
  CaptureWriter *writer;
  CaptureClock *live_clock;
  CaptureClock *recorded_clock;
  int64_t watermark_ns;

  /* The parts of a segment that the record decoder reads, reconstructed from the file. */
  CaptureSegmentHeader segment_header;
  CaptureSegmentView segment;
  CaptureChunkReader *chunk_reader;

  CaptureRawScanner scanner;
  bool has_writer; /* the file was locked when it was opened */
  bool is_corrupt;
  CaptureSidecar *sidecar;
  bool lacks_active_chunks;
  GArray *new_chunks; /* OpenChunk, in the file's order */
  guint n_taken;      /* of those */
  GArray *open_chunks;
  GHashTable *threads; /* Thread, by their numbers in the file */
  CaptureChunk *chunk; /* a copy of the one that is being read */
  bool is_chunk_in_sidecar;
  uint32_t chunk_capacity;
  bool has_unknown_clock;
  bool is_finishing;
  bool is_stopped;
} CaptureRawFileReader;

/* An empty range means that the file is truncated there. */
static void
report_corruption (CaptureRawFileReader *self, uint64_t from_offset, uint64_t to_offset)
{
  if (from_offset == to_offset)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_RAW_TRUNCATED, self->name, from_offset);
  else
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_FILE_CORRUPT, self->name, from_offset,
                                to_offset);

  /* Chunks may use sites that were there. */
  capture_record_decoder_suppress_corruption_warning (self->chunk_reader->decoder);
  self->is_corrupt = true;
}

static void
add_clock_sample (CaptureRawFileReader *self, CaptureClockSample clock_sample)
{
  if (self->recorded_clock != nullptr && self->header.custom_frequency == 0)
    capture_clock_add_sample (self->recorded_clock, clock_sample.ticks, clock_sample.monotonic_ns);
}

static void
add_block (CaptureRawFileReader *self, const CaptureRawScanResult *scan_result)
{
  const CaptureRawBlock *block = &scan_result->block;

  if (block->kind == CAPTURE_RAW_BLOCK_CHUNK)
    {
      OpenChunk chunk = { .offset = scan_result->from,
                          .capacity = (uint32_t) ((block->size - sizeof (CaptureChunk)) / sizeof (uint64_t)),
                          .added_ticks = block->clock_sample.ticks,
                          .slot_number = block->slot_number };

      add_clock_sample (self, block->clock_sample);
      g_array_append_val (self->new_chunks, chunk);
    }
  else if (block->kind == CAPTURE_RAW_BLOCK_SITES)
    {
      if ((uint64_t) block->sites_offset + block->size <= self->segment.layout.sites_size)
        capture_read_available_at (self->fd, self->segment.memory + block->sites_offset, block->size,
                                   scan_result->from);
      else
        report_corruption (self, scan_result->from - sizeof *block, scan_result->to);
    }
  else if (block->kind == CAPTURE_RAW_BLOCK_SIDECAR_DIRECTORY && block->size < PATH_MAX)
    {
      char *directory = g_malloc0 (block->size + 1);

      capture_read_available_at (self->fd, directory, block->size, scan_result->from);
      capture_sidecar_set_original_directory (self->sidecar, directory);
    }
}

static void
reload_header (CaptureRawFileReader *self)
{
  CaptureRawHeader header;

  if (capture_raw_file_has_signature (self->fd) &&
      capture_raw_file_read_header (self->fd, self->name, &header, nullptr) &&
      header.sidecar_token == self->header.sidecar_token)
    {
      self->header = header;
      return;
    }

  /* Another process has truncated or overwritten the file. */
  report_corruption (self, self->scanner.offset, self->scanner.offset);
  self->scanner.has_ended = true;
}

static void
scan_blocks (CaptureRawFileReader *self)
{
  guint n_chunks = self->new_chunks->len;
  CaptureRawScanStatus scan_status;
  CaptureRawScanResult scan_result;

  if (self->has_writer && !self->scanner.has_ended)
    reload_header (self);

  while ((scan_status = capture_raw_scanner_find_next (&self->scanner, self->header.size, self->has_writer,
                                                       &scan_result)) != CAPTURE_RAW_SCAN_END)
    if (scan_status == CAPTURE_RAW_SCAN_BLOCK)
      add_block (self, &scan_result);
    else
      report_corruption (self, scan_result.from, scan_result.to);

  if (self->new_chunks->len > n_chunks && self->header.sidecar_token != 0)
    capture_sidecar_refresh (self->sidecar);
}

static bool
read_chunk_header (CaptureRawFileReader *self, const OpenChunk *open)
{
  self->is_chunk_in_sidecar = capture_sidecar_read_chunk (self->sidecar, open->slot_number, open->offset,
                                                          self->chunk, sizeof *self->chunk, 0);

  return self->is_chunk_in_sidecar ||
         capture_read_at (self->fd, self->chunk, sizeof *self->chunk, open->offset);
}

/* An overflowed chunk is the last of a recording that failed, and may change until the program exits. */
static bool
is_retired (const CaptureChunk *chunk)
{
  return chunk->end_ticks != 0 && chunk->overflow_ticks == 0;
}

/* An end that follows a missing chunk must not close an earlier zone, so a new thread is started. */
static CaptureChunkThread *
resolve_thread (CaptureRawFileReader *self, const OpenChunk *open)
{
  gpointer number = GUINT_TO_POINTER (self->chunk->thread);
  Thread *thread = g_hash_table_lookup (self->threads, number);
  uint32_t sequence = self->chunk->sequence;

  if (thread == nullptr)
    {
      thread = g_new0 (Thread, 1);
      thread->state.context.thread = CAPTURE_NO_THREAD;
      g_hash_table_insert (self->threads, number, thread);
    }

  /* Sequence numbers restart at 0 in each epoch. */
  if (thread->epoch != self->chunk->epoch && self->live_clock == nullptr)
    thread->next_sequence = 0;
  else if (thread->epoch != self->chunk->epoch)
    thread->next_sequence = sequence;
  thread->epoch = self->chunk->epoch;
  if (self->segment.oldest_ticks != 0 && thread->state.context.thread == CAPTURE_NO_THREAD)
    thread->next_sequence = sequence;

  if (open->n_read == 0 && sequence != thread->next_sequence && sequence + 1 != thread->next_sequence)
    {
      if (!self->is_corrupt)
        capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_RAW_RECORDS_MISSING, self->name,
                                    open->offset - sizeof (CaptureRawBlock));
      if (thread->state.context.thread != CAPTURE_NO_THREAD)
        capture_writer_end_thread (self->writer, thread->state.context.thread, thread->state.context.last_ns);
      thread->state = (CaptureChunkThread){ .context.thread = CAPTURE_NO_THREAD };
    }

  thread->next_sequence = sequence + 1;
  return &thread->state;
}

static bool
verify_chunk_header (const CaptureChunk *chunk)
{
  return chunk->header_checksum == 0 ||
         (chunk->header_checksum == capture_raw_checksum_chunk_header (*chunk) &&
          (!is_retired (chunk) || chunk->n_records == (uint32_t) chunk->checksum_word));
}

/* Whether the chunk that was just read may have had more records in a sidecar that cannot be read. */
static bool
is_chunk_outdated (const CaptureRawFileReader *self, const OpenChunk *open)
{
  return open->slot_number != 0 && !self->is_chunk_in_sidecar && !is_retired (self->chunk) &&
         (self->chunk->flags & CAPTURE_CHUNK_WRITTEN_THROUGH) == 0 &&
         (self->header.state == CAPTURE_RAW_RUNNING || self->header.failure != 0);
}

/* The checksum can be verified only for a chunk that was read all at once. */
static bool
verify_chunk (const CaptureChunk *chunk, const OpenChunk *open, bool is_complete)
{
  uint32_t n_sealed = (uint32_t) chunk->checksum_word;

  if (chunk->n_records > open->capacity)
    return false;

  return chunk->checksum_word == 0 || open->n_read > 0 || !is_complete ||
         (n_sealed <= chunk->n_records &&
          chunk->checksum_word == capture_raw_checksum_chunk (chunk, n_sealed));
}

/* Fetches the records that are new. If the file ends before they do, lowers the counts and returns false. */
static bool
read_records (CaptureRawFileReader *self, const OpenChunk *open)
{
  CaptureChunk *chunk = self->chunk;
  uint64_t *records = (uint64_t *) (chunk + 1);
  uint32_t end = (uint32_t) MIN ((uint64_t) chunk->n_records + chunk->n_held, open->capacity);
  size_t size = end > open->n_read ? (end - open->n_read) * sizeof *records : 0;
  uint64_t position = sizeof *chunk + open->n_read * sizeof *records;
  size_t n_found = size;

  if (size > 0 && !(self->is_chunk_in_sidecar &&
                    capture_sidecar_read_chunk (self->sidecar, open->slot_number, open->offset,
                                                records + open->n_read, size, position)))
    n_found = capture_read_available_at (self->fd, records + open->n_read, size, open->offset + position);

  if (n_found < size)
    {
      chunk->n_records = MIN (chunk->n_records, open->n_read + (uint32_t) (n_found / sizeof *records));
      chunk->n_held = 0;
    }

  /* After the records, so that it finds every site that they use. */
  if (size > 0 && self->has_writer)
    scan_blocks (self);

  return n_found == size;
}

/* Returns false, for read_chunk(). */
static bool
reject_chunk (CaptureRawFileReader *self, const OpenChunk *open)
{
  report_corruption (self, open->offset - sizeof (CaptureRawBlock),
                     open->offset + sizeof (CaptureChunk) + open->capacity * sizeof (uint64_t));
  return false;
}

/* Returns whether the chunk may grow yet. */
static bool
read_chunk (CaptureRawFileReader *self, OpenChunk *open)
{
  bool is_final;

  if (open->capacity > self->chunk_capacity)
    {
      g_free (self->chunk);
      self->chunk = g_malloc0 (sizeof (CaptureChunk) + open->capacity * sizeof (uint64_t));
      self->chunk_capacity = open->capacity;
    }

  if (!read_chunk_header (self, open))
    return false;

  /* The count comes before the end's time in the header, so it may be out of date. */
  is_final = self->is_finishing || is_retired (self->chunk);
  if (is_final && !read_chunk_header (self, open))
    return false;

  /* Until the chunk is final, its checksum may be newer than its count. */
  if (!is_final || (self->has_writer && !is_retired (self->chunk)))
    self->chunk->checksum_word = 0;
  else if (!verify_chunk_header (self->chunk))
    return reject_chunk (self, open);

  self->lacks_active_chunks |= is_final && is_chunk_outdated (self, open);

  /* The thread may still be initialising the header. */
  if (self->chunk->n_records == 0 && self->chunk->overflow_ticks == 0 &&
      (uint32_t) self->chunk->checksum_word == 0)
    {
      if (is_retired (self->chunk))
        resolve_thread (self, open);
      return !is_final;
    }

  if (!verify_chunk (self->chunk, open, read_records (self, open)))
    return reject_chunk (self, open);

  self->segment_header.clock = self->header.clock;
  self->segment_header.custom_frequency = self->header.custom_frequency;
  self->has_unknown_clock = !capture_chunk_reader_select_clock (self->chunk_reader, self->chunk->base_ticks);
  if (!self->has_unknown_clock)
    capture_chunk_reader_add_chunk (self->chunk_reader, resolve_thread (self, open), self->chunk,
                                    open->capacity, &open->n_read, is_final);

  return !is_final;
}

static void
read_open_chunks (CaptureRawFileReader *self)
{
  guint n_kept = 0;

  for (guint i = 0; i < self->open_chunks->len; i++)
    {
      OpenChunk open = g_array_index (self->open_chunks, OpenChunk, i);

      if (read_chunk (self, &open))
        g_array_index (self->open_chunks, OpenChunk, n_kept++) = open;
    }

  g_array_set_size (self->open_chunks, n_kept);
}

/* Reads a bounded number of the first @n_found new chunks. The open chunks must have been read since the
 * scanner found those. */
static bool
read_new_chunks (CaptureRawFileReader *self, guint n_found)
{
  uint64_t n_records = 0;

  for (guint n = 0; n < MAX_BLOCKS_PER_POLL && n_records < MAX_RECORDS_PER_POLL && self->n_taken < n_found;
       n++)
    {
      OpenChunk open = g_array_index (self->new_chunks, OpenChunk, self->n_taken++);

      n_records += open.capacity;
      if (self->chunk_reader->has_clock && !self->has_unknown_clock)
        {
          self->watermark_ns =
              capture_record_decoder_convert_ticks (self->chunk_reader->decoder, open.added_ticks);
          capture_record_decoder_flush_until (self->chunk_reader->decoder, self->watermark_ns);
        }

      if (read_chunk (self, &open))
        g_array_append_val (self->open_chunks, open);
    }

  if (self->n_taken < n_found)
    return true;

  g_array_remove_range (self->new_chunks, 0, self->n_taken);
  self->n_taken = 0;
  return false;
}

static void
skip_history (CaptureRawFileReader *self)
{
  for (guint i = 0; i < self->new_chunks->len; i++)
    {
      OpenChunk open = g_array_index (self->new_chunks, OpenChunk, i);

      if (read_chunk_header (self, &open) && !is_retired (self->chunk))
        {
          open.n_read = MIN (self->chunk->n_records, open.capacity);
          g_array_append_val (self->open_chunks, open);
        }
    }

  g_array_set_size (self->new_chunks, 0);
}

static void
init_segment_view (CaptureRawFileReader *self)
{
  uint64_t sites_size = CAPTURE_MAX_SITES_SIZE;
  struct stat status;

  /* Without a writer, the file contains the whole site table, except entries that a kill interrupted. */
  if (!self->has_writer && fstat (self->fd, &status) == 0)
    sites_size = MIN (sites_size, capture_raw_align ((uint64_t) status.st_size) + SITES_MARGIN);

  self->segment_header.rank_plus_1 = self->header.rank_plus_1;
  self->segment_header.device_plus_1 = self->header.device_plus_1;

  /* The pages that are never touched cost nothing. */
  self->segment = (CaptureSegmentView){ .fd = -1,
                                        .pid = (int) self->header.pid,
                                        .layout.sites_size = sites_size,
                                        .header = &self->segment_header,
                                        .reads_history = self->header.is_snapshot != 0,
                                        .oldest_ticks = self->header.oldest_ticks,
                                        .memory = g_malloc0 ((size_t) sites_size) };
  memcpy (self->segment.name, self->header.name, sizeof self->segment.name);
}

static bool
has_end (CaptureRawFileReader *self)
{
  return self->header.state != CAPTURE_RAW_RUNNING && self->header.end.monotonic_ns != 0 &&
         capture_raw_file_verify_header_part (&self->header, CAPTURE_RAW_PART_END);
}

static bool
is_file_growing (CaptureRawFileReader *self)
{
  if (self->scanner.has_ended || !self->has_writer)
    return false;

  /* For this process's own file, the lock is not needed to know that the writer is alive. */
  return self->live_clock != nullptr ? self->header.failure == 0 : capture_raw_file_is_growing (self->fd);
}

static int64_t
convert_monotonic_ns (CaptureRawFileReader *self, uint64_t monotonic_ns)
{
  uint64_t origin_ns = self->header.origin.monotonic_ns;

  if (self->recorded_clock != nullptr)
    monotonic_ns += (uint64_t) capture_clock_get_suspended_ns (self->recorded_clock);

  return monotonic_ns > origin_ns ? (int64_t) MIN (monotonic_ns - origin_ns, INT64_MAX) : 0;
}

/* Returns the best available estimate of a running program's current time. */
static int64_t
get_now (CaptureRawFileReader *self)
{
  if (self->live_clock != nullptr)
    return capture_clock_get_now (self->live_clock);
  if (self->header.custom_frequency == 0 && self->header.system == CAPTURE_SYSTEM_LINUX &&
      g_str_equal (self->header.host, g_get_host_name ()))
    return convert_monotonic_ns (self, (uint64_t) g_get_monotonic_time () * 1000);

  return self->chunk_reader->latest_ns;
}

static void
count_lost (CaptureRawFileReader *self, int64_t now_ns)
{
  memcpy (self->segment_header.n_dropped, self->header.n_dropped, sizeof self->header.n_dropped);
  capture_chunk_reader_update_dropped_counts (self->chunk_reader, &self->dropped_counts,
                                              MAX (now_ns, self->chunk_reader->latest_ns));
  capture_chunk_reader_update_lost_count (self->chunk_reader,
                                          self->header.n_lost + self->header.n_unnamed - self->n_lost_before,
                                          MAX (now_ns, self->chunk_reader->latest_ns));
}

static void
start_source (CaptureDataSource *source)
{
  CaptureRawFileReader *self = (CaptureRawFileReader *) source;

  scan_blocks (self);
  if (self->live_clock != nullptr)
    skip_history (self);
  else if (has_end (self))
    add_clock_sample (self, self->header.end);
}

static CapturePollFlags
poll_source (CaptureDataSource *source)
{
  CaptureRawFileReader *self = (CaptureRawFileReader *) source;

  /* Read before the scan: a start precedes its stop, so the scan finds both for any stop that has been seen.
   */
  int64_t latest_ns = self->chunk_reader->latest_ns;
  int64_t now_ns = is_file_growing (self) ? get_now (self) : latest_ns;
  guint n_found;

  scan_blocks (self);
  n_found = self->new_chunks->len;
  read_open_chunks (self);
  if (read_new_chunks (self, n_found))
    return CAPTURE_POLL_BACKLOG;

  capture_record_decoder_flush_until (self->chunk_reader->decoder, latest_ns + 1);
  self->watermark_ns = now_ns;
  count_lost (self, now_ns);

  return is_file_growing (self) ? CAPTURE_POLL_IDLE : CAPTURE_POLL_FINISHED;
}

static int64_t
get_watermark_ns (CaptureDataSource *source)
{
  return ((CaptureRawFileReader *) source)->watermark_ns;
}

static void
stop_source (CaptureDataSource *source)
{
  CaptureRawFileReader *self = (CaptureRawFileReader *) source;

  self->is_stopped = self->live_clock == nullptr;
}

static void
report_final_diagnostics (CaptureRawFileReader *self)
{
  int64_t suspended_ns =
      self->recorded_clock != nullptr ? capture_clock_get_suspended_ns (self->recorded_clock) : 0;

  if (!self->has_writer && !capture_raw_file_verify_header (&self->header))
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_RAW_HEADER_CORRUPT, self->name,
                                sizeof self->header);

  if (self->lacks_active_chunks)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_RAW_SIDECAR_MISSING, self->name,
                                capture_sidecar_get_name (self->sidecar));

  if (suspended_ns > 0)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_SUSPEND_INCLUDED, suspended_ns);

  if (self->has_unknown_clock)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_RAW_UNKNOWN_CLOCK, self->name);

  if (self->header.failure != 0)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_RAW_WRITE_FAILED, self->segment.pid,
                                self->name, self->header.failure);
}

/* After capture_shutdown() a growing file is complete, until the program's next record. */
static bool
is_file_incomplete (CaptureRawFileReader *self)
{
  return is_file_growing (self) && self->header.state != CAPTURE_RAW_FINISHED;
}

/* Reads all that the file contains now. Returns the time of its end. */
static int64_t
read_remaining_chunks (CaptureRawFileReader *self, GCancellable *cancellable)
{
  bool is_growing = is_file_incomplete (self);
  bool has_backlog;
  guint n_found;
  int64_t end_ns = 0;

  scan_blocks (self);
  n_found = self->new_chunks->len;
  if (is_growing || self->live_clock != nullptr)
    end_ns = get_now (self);
  else if (has_end (self) && self->header.custom_frequency == 0 && !self->scanner.has_ended)
    end_ns = convert_monotonic_ns (self, self->header.end.monotonic_ns);

  self->is_finishing = true;
  read_open_chunks (self);
  capture_progress_monitor_begin_stage (cancellable, _ ("Reading the records"), n_found);
  do
    {
      capture_progress_monitor_set_done (cancellable, self->n_taken);
      has_backlog = read_new_chunks (self, n_found);
    }
  while (has_backlog && !self->is_stopped && !g_cancellable_is_cancelled (cancellable));

  if (has_backlog)
    {
      capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_FOLLOWING_STOPPED);
      end_ns = 0;
    }

  count_lost (self, end_ns);
  capture_chunk_reader_finish (self->chunk_reader, end_ns, !is_growing);
  report_final_diagnostics (self);

  return end_ns;
}

static int64_t
finish_source (CaptureDataSource *source)
{
  return read_remaining_chunks ((CaptureRawFileReader *) source, nullptr);
}

static void
free_source (CaptureDataSource *source)
{
  CaptureRawFileReader *self = (CaptureRawFileReader *) source;

  capture_chunk_reader_free (self->chunk_reader);
  g_clear_pointer (&self->recorded_clock, capture_clock_free);
  capture_sidecar_free (self->sidecar);
  g_array_unref (self->new_chunks);
  g_array_unref (self->open_chunks);
  g_hash_table_unref (self->threads);
  g_free (self->chunk);
  g_free (self->segment.memory);
  g_free (self->name);
  close (self->fd);
  g_free (self);
}

CaptureDataSource *
capture_raw_file_reader_new (const CaptureInput *input,
                             CaptureClock *live_clock,
                             CaptureWriter *writer,
                             GError **error)
{
  static const CaptureDataSourceClass klass = {
    start_source, poll_source, get_watermark_ns, stop_source, finish_source, free_source,
  };
  CaptureRawHeader header;
  CaptureRawFileReader *self;
  bool has_writer;
  int fd;

  /* Checked before the header is read, because without a writer the header is final. */
  has_writer = live_clock != nullptr || capture_platform_is_byte_locked (input->fd, CAPTURE_LOCK_PROGRAM);
  if (!capture_raw_file_read_header (input->fd, input->name, &header, error))
    return nullptr;

  fd = fcntl (input->fd, F_DUPFD_CLOEXEC, 0);
  if (fd < 0)
    {
      capture_set_errno_error (error, errno, _ ("Cannot read “%s”"), input->name);
      return nullptr;
    }

  self = g_new0 (CaptureRawFileReader, 1);
  self->parent.klass = &klass;
  self->fd = fd;
  self->name = g_strdup (input->name);
  self->header = header;
  self->writer = writer;
  self->live_clock = live_clock;
  self->has_writer = has_writer;
  self->scanner = (CaptureRawScanner){ fd, capture_raw_align (header.header_size) };
  self->sidecar = capture_sidecar_new (fd, header.sidecar_token);
  self->new_chunks = g_array_new (false, false, sizeof (OpenChunk));
  self->open_chunks = g_array_new (false, false, sizeof (OpenChunk));
  self->threads = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  self->chunk = g_new0 (CaptureChunk, 1);

  if (live_clock != nullptr)
    {
      self->n_lost_before = header.n_lost + header.n_unnamed;
      memcpy (self->dropped_counts.by_kind, header.n_dropped, sizeof header.n_dropped);
    }
  else
    {
      self->recorded_clock =
          capture_clock_new_recorded (header.origin.ticks, header.origin.monotonic_ns, header.frequency);
      capture_writer_set_origin (writer, (int64_t) header.wall_ns, (int64_t) header.origin.monotonic_ns);

      /* The snapshots of one process are one run, even if they do not overlap. */
      capture_writer_set_run_id (writer, header.is_snapshot ? header.pid : header.run_id);
    }

  init_segment_view (self);
  self->chunk_reader = capture_chunk_reader_new (&self->segment, header.host,
                                                 live_clock != nullptr ? live_clock : self->recorded_clock, 0,
                                                 nullptr, writer);

  return &self->parent;
}

bool
capture_raw_file_reader_detect (const CaptureInput *input)
{
  return capture_raw_file_has_signature (input->fd);
}

CaptureTrace *
capture_raw_file_reader_read_trace (const CaptureInput *input, GCancellable *cancellable, GError **error)
{
  g_autoptr (CaptureWriter) writer = capture_writer_new (nullptr, error);
  g_autoptr (CaptureDataSource) source =
      writer != nullptr ? capture_raw_file_reader_new (input, nullptr, writer, error) : nullptr;
  CaptureRawFileReader *self = (CaptureRawFileReader *) source;
  int64_t end_ns;

  if (self == nullptr)
    return nullptr;

  start_source (source);
  if (is_file_incomplete (self))
    capture_writer_add_warning (writer, CAPTURE_DIAGNOSTIC_RAW_GROWING, input->name);

  end_ns = read_remaining_chunks (self, cancellable);
  if (g_cancellable_set_error_if_cancelled (cancellable, error) ||
      !capture_writer_finish (writer, end_ns, error))
    return nullptr;

  return capture_trace_ref (capture_writer_get_trace (writer));
}
