/* Statistics-only self-recording (CAPTURE_STATISTICS_ONLY): the raw file is a checkpoint of the reducer, and
 * a log of the chunks since. Active chunks are in the sidecar, as in any raw file.
 *
 * A thread reduces each chunk that it retires. It then logs the chunk or, once the log is long, writes a new
 * checkpoint. That never overlaps the current checkpoint and log, and takes effect with the header, so the
 * file is valid whenever the program is killed. The caller holds the output's lock, and writes the header. */
#include "probe-private.h"

#include <errno.h>
#include <string.h>

#include "capture-reducer.h"

/* The log grows to this many times the checkpoint, or to the minimum, which amortises the checkpoint's cost.
 */
#define LOG_SIZE_FACTOR 2
#define MIN_LOG_SIZE (64 * 1024)

/* The rate of the clock is measured over the whole run, unless that is short or includes a suspend. */
#define MIN_RATE_INTERVAL_NS 10000000
#define MAX_RATE_CHANGE 0.001

static struct
{
  CaptureReducer reducer;
  CaptureReducerArray parts;  /* CaptureReducerPart */
  CaptureReducerArray buffer; /* bytes */
  uint64_t checkpoint_size;

  /* It stays set if a thread is terminated meanwhile, or if the reducer cannot start. Chunks are then only
   * logged. */
  bool is_reducing;
} statistics;

/* The program may trap floating-point exceptions, test their flags, or have changed the rounding mode. */
#if defined(__x86_64__)

static uint64_t
reset_float_state (void)
{
  uint64_t state = __builtin_ia32_stmxcsr ();

  __builtin_ia32_ldmxcsr (0x1f80);
  return state;
}

static void
restore_float_state (uint64_t state)
{
  __builtin_ia32_ldmxcsr ((unsigned) state);
}

#elif defined(__aarch64__)

static uint64_t
reset_float_state (void)
{
  uint64_t control;
  uint64_t status;

  __asm__ volatile ("mrs %0, fpcr; mrs %1, fpsr; msr fpcr, xzr" : "=r"(control), "=r"(status) : : "memory");
  return control << 32 | status;
}

static void
restore_float_state (uint64_t state)
{
  __asm__ volatile ("msr fpcr, %0; msr fpsr, %1" : : "r"(state >> 32), "r"(state & UINT32_MAX) : "memory");
}

#else

static uint64_t
reset_float_state (void)
{
  return 0;
}

static void
restore_float_state (uint64_t state)
{
  (void) state;
}

#endif

/* Returns false if the chunk has no records that can be read. Its thread may be appending more. */
static bool
describe_chunk (const ProbeSlot *slot, bool is_retired, CaptureReducerPart *part)
{
  uint32_t n_records = __atomic_load_n (&slot->chunk->n_records, __ATOMIC_ACQUIRE);

  if ((n_records == 0 && !is_retired) ||
      n_records > (slot->chunk_size - sizeof (CaptureChunk)) / sizeof (uint64_t))
    return false;

  *part = (CaptureReducerPart){ capture_probe_copy_chunk_header (slot->chunk),
                                probe_chunk_get_records (slot->chunk), 0, is_retired, NULL };
  part->header.n_records = n_records;
  part->header.end_ticks = is_retired ? part->header.end_ticks : 0;
  return true;
}

/* Reduces all of @retired, which may be NULL, and the other threads' records up to @until_ticks. */
static void
reduce_all_threads (const ProbeOutputState *output, const CaptureReducerPart *retired, uint64_t until_ticks)
{
  CaptureReducerPart *parts;
  uint32_t n_parts = 1;

  for (const ProbeThread *thread = output->threads; thread != NULL; thread = thread->slot.next)
    n_parts++;
  if (!capture_reducer_reserve (&statistics.reducer, &statistics.parts, n_parts * sizeof *parts))
    {
      capture_reducer_add_parts (&statistics.reducer, retired, retired != NULL, retired != NULL, until_ticks);
      return;
    }

  parts = statistics.parts.data;
  n_parts = 0;
  if (retired != NULL)
    parts[n_parts++] = *retired;
  for (const ProbeThread *thread = output->threads; thread != NULL; thread = thread->slot.next)
    if (retired == NULL || probe_chunk_get_records (thread->slot.chunk) != retired->records)
      n_parts += describe_chunk (&thread->slot, false, &parts[n_parts]);

  capture_reducer_add_parts (&statistics.reducer, parts, n_parts, retired != NULL, until_ticks);
}

static void
update_rate (const CaptureRawHeader *header)
{
  CaptureReducer *reducer = &statistics.reducer;
  CaptureClockSample now = capture_probe_clock_take_sample ();
  double ns_per_tick = reducer->totals.ns_per_tick;

  if (header->custom_frequency != 0)
    return;

  if (now.ticks > header->origin.ticks &&
      now.monotonic_ns > header->origin.monotonic_ns + MIN_RATE_INTERVAL_NS)
    {
      double measured = (double) (now.monotonic_ns - header->origin.monotonic_ns) /
                        (double) (now.ticks - header->origin.ticks);

      if (measured > ns_per_tick * (1 - MAX_RATE_CHANGE) && measured < ns_per_tick * (1 + MAX_RATE_CHANGE))
        ns_per_tick = measured;
    }

  capture_reducer_set_rate (reducer, now.ticks, now.monotonic_ns, ns_per_tick);
}

static CaptureRawBlock
make_block (uint32_t kind, size_t size, uint32_t first_record, uint64_t payload_checksum)
{
  CaptureRawBlock block = { .kind = kind, .size = (uint32_t) size, .first_record = first_record };

  block.payload_checksum = payload_checksum;
  block.checksum = capture_raw_checksum_block (block, NULL);
  return block;
}

/* Appends a length and that many bytes, padded to a word. */
static bool
put_padded_bytes (CaptureReducerArray *out, const void *data, size_t size)
{
  uint64_t length = size;
  size_t end = out->length + sizeof length + (size + 7) / 8 * 8;

  if (!capture_reducer_reserve (&statistics.reducer, out, end))
    return false;

  memset ((char *) out->data + end - sizeof length, 0, sizeof length);
  memcpy ((char *) out->data + out->length, &length, sizeof length);
  if (size > 0)
    memcpy ((char *) out->data + out->length + sizeof length, data, size);
  out->length = (uint32_t) end;

  return true;
}

/* Fills the buffer with a block. */
static bool
encode_checkpoint (const ProbeOutputState *output, uint64_t generation)
{
  CaptureReducerArray *out = &statistics.buffer;
  CaptureSiteTable sites = statistics.reducer.sites;
  size_t sites_used = __atomic_load_n (&output->segment->sites_used, __ATOMIC_RELAXED);
  const char *path = capture_probe_path_get ();
  CaptureRawBlock block;

  out->length = sizeof block;
  if (!put_padded_bytes (out, path, capture_probe_get_directory_length (path)) ||
      !put_padded_bytes (out, sites.entries, sites_used < sites.size ? sites_used : sites.size) ||
      !capture_reducer_save (&statistics.reducer, out))
    {
      errno = ENOMEM;
      return false;
    }

  block = make_block (CAPTURE_RAW_BLOCK_CHECKPOINT, out->length - sizeof block, 0,
                      capture_raw_checksum_words (generation, (const uint64_t *) out->data + sizeof block / 8,
                                                  (out->length - sizeof block) / 8));
  memcpy (out->data, &block, sizeof block);
  return true;
}

static bool
write_checkpoint (const ProbeOutputState *output)
{
  CaptureRawHeader *header = output->header;
  uint64_t offset;

  update_rate (header);
  if (!encode_checkpoint (output, header->generation + 1))
    return false;

  offset = sizeof *header + statistics.buffer.length <= header->checkpoint_offset
               ? sizeof *header
               : capture_raw_align (header->size);
  if (!capture_probe_may_grow_to (offset + statistics.buffer.length) ||
      !capture_probe_write_at (output->fd, statistics.buffer.data, statistics.buffer.length, offset))
    return false;

  statistics.checkpoint_size = statistics.buffer.length;
  header->checkpoint_offset = offset;
  header->size = offset + statistics.buffer.length;
  header->generation++;

  /* Records that were logged may not have been reduced yet. */
  for (ProbeThread *thread = output->threads; thread != NULL; thread = thread->slot.next)
    thread->slot.n_copied = 0;
  capture_reducer_remove_exited_threads (&statistics.reducer);

  return true;
}

static bool
log_records (const ProbeOutputState *output, const CaptureReducerPart *part, uint32_t first)
{
  struct
  {
    CaptureRawBlock block;
    CaptureChunk chunk;
  } head = { .chunk = part->header };
  uint64_t offset = capture_raw_align (output->header->size);
  size_t size = (part->header.n_records - first) * sizeof (uint64_t);
  uint64_t checksum =
      capture_raw_checksum_words (output->header->generation, &head.chunk, sizeof head.chunk / 8);

  head.block = make_block (CAPTURE_RAW_BLOCK_RECORDS, sizeof head.chunk + size, first,
                           capture_raw_checksum_words (checksum, part->records + first, size / 8));
  if (!capture_probe_may_grow_to (offset + sizeof head + size) ||
      !capture_probe_write_at (output->fd, &head, sizeof head, offset) ||
      !capture_probe_write_at (output->fd, part->records + first, size, offset + sizeof head))
    return false;

  output->header->size = offset + sizeof head + size;
  return true;
}

static bool
is_log_full (const CaptureRawHeader *header, uint32_t n_words)
{
  uint64_t size =
      header->size - header->checkpoint_offset - statistics.checkpoint_size + n_words * sizeof (uint64_t);

  return size >= MIN_LOG_SIZE && size >= LOG_SIZE_FACTOR * statistics.checkpoint_size;
}

/* @part is NULL for a checkpoint of all records. It is not inlined, so that no arithmetic moves out of the
 * default floating-point state. */
static __attribute__ ((noinline)) bool
reduce_records (const ProbeOutputState *output, const CaptureReducerPart *part, bool needs_checkpoint)
{
  const CaptureReducerPart *retired = part != NULL && part->is_final ? part : NULL;

  /* Once the program exits, the sidecar no longer holds what a checkpoint omits. */
  uint64_t until_ticks = retired != NULL && output->header->state == CAPTURE_RAW_RUNNING
                             ? retired->header.end_ticks
                             : UINT64_MAX;

  statistics.reducer.sites = probe_get_sites ();
  statistics.reducer.custom_frequency = output->header->custom_frequency;
  if (needs_checkpoint || (retired != NULL && !capture_reducer_try_add_part (&statistics.reducer, retired)))
    reduce_all_threads (output, retired, until_ticks);

  return !needs_checkpoint || write_checkpoint (output);
}

static bool
reduce_in_default_float_state (const ProbeOutputState *output,
                               const CaptureReducerPart *part,
                               bool needs_checkpoint)
{
  uint64_t float_state = reset_float_state ();
  bool is_written;

  statistics.is_reducing = true;
  is_written = reduce_records (output, part, needs_checkpoint);
  statistics.is_reducing = false;
  restore_float_state (float_state);

  return is_written;
}

bool
capture_probe_statistics_add_chunk (const ProbeOutputState *output, ProbeSlot *slot, bool is_retired)
{
  uint32_t first = slot->n_copied;
  CaptureReducerPart part;

  if (!describe_chunk (slot, is_retired, &part) || part.header.n_records < first)
    return true;

  if (!statistics.is_reducing && is_log_full (output->header, part.header.n_records - first))
    return reduce_in_default_float_state (output, &part, true);

  if (!statistics.is_reducing && is_retired)
    reduce_in_default_float_state (output, &part, false);

  /* A retired chunk keeps its count of 0, so that its thread's chunks stay small enough to reduce quickly. */
  if (!is_retired)
    slot->n_copied = part.header.n_records;
  return log_records (output, &part, first);
}

bool
capture_probe_statistics_flush (const ProbeOutputState *output)
{
  return statistics.is_reducing || reduce_in_default_float_state (output, NULL, true);
}

bool
capture_probe_statistics_start (const ProbeOutputState *output)
{
  const CaptureRawHeader *header = output->header;

  /* A forked child starts again. Its copy of the parent's memory is wiped, and occupies no pages. */
  memset (&statistics, 0, sizeof statistics);
  statistics.reducer.allocator = (CaptureReducerAllocator){ capture_probe_allocate, capture_probe_free };
  statistics.reducer.totals = (CaptureReducerTotals){ .pivot_ticks = header->origin.ticks,
                                                      .ns_per_tick = 1e9 / (double) header->frequency,
                                                      .pivot_monotonic_ns = header->origin.monotonic_ns };
  errno = ENOMEM;

  statistics.is_reducing = !capture_reducer_init (&statistics.reducer);
  return !statistics.is_reducing && write_checkpoint (output);
}
