/* Self-recording (CAPTURE_OUTPUT): writes the raw file.
 *
 * The file is never accessed through a mapping, which would raise SIGBUS once another process truncates it.
 * A thread reserves a block for each chunk, fills the chunk in a slot of the sidecar (probe-sidecar.c), and
 * copies it to the block when it retires it. If the program is killed, a reader takes the active chunks from
 * the sidecar. At exit they are copied too and the sidecar is removed, so later records are written through.
 *
 * The segment still holds the active epoch and the site table. The file is written under a spin lock; a
 * thread that needs a chunk may wait for another thread's few system calls. */
#include "probe-private.h"

#include <errno.h>
#include <string.h>

/* No recording can precede this one, and any later one has a higher epoch. */
#define OUTPUT_EPOCH 1

static struct
{
  CaptureSegmentHeader *segment; /* NULL unless there is a file */
  CaptureRawHeader header;
  CaptureRawHeader written_header; /* what the file starts with, unless another process has changed it */
  ProbeFile file;
  pid_t pid;
  uint32_t lock;
  ProbeThread *threads;  /* those that have a slot */
  uint32_t n_exit_calls; /* of capture_probe_output_begin_exit(), less the cancelled ones */
  bool is_abandoned;     /* the file was truncated, overwritten, deleted or closed: nothing more is written */
  bool is_finished;      /* by capture_probe_output_finish() */
  bool needs_sidecar;    /* it holds records that could not be copied */
} output;

/* A forked child inherits these three. */
static bool is_statistics_only;
static bool is_unavailable;
static int32_t n_inits;

static void update_header (void);

/* For a lock whose holder was terminated. Each step under the lock can be repeated, so only the list's back
 * pointers and the file's header may be out of date. */
static void
repair_output (void)
{
  for (ProbeThread **link = &output.threads; *link != NULL; link = &(*link)->slot.next)
    (*link)->slot.link = link;
  update_header ();
}

static void
lock_output (ProbeGuard *guard)
{
  capture_probe_guard_enter (guard);

  /* Sleeping, unlike yielding, lets the other thread run even if this one has real-time priority. */
  while (__atomic_exchange_n (&output.lock, 1, __ATOMIC_ACQUIRE) != 0)
    {
      if (capture_platform_are_other_threads_terminated ())
        {
          repair_output ();
          return;
        }
      capture_platform_sleep_us (10);
    }
}

static void
unlock_output (const ProbeGuard *guard)
{
  __atomic_store_n (&output.lock, 0, __ATOMIC_RELEASE);
  capture_probe_guard_leave (guard);
}

static CaptureRawState
get_state (void)
{
  return __atomic_load_n (&output.header.state, __ATOMIC_RELAXED);
}

static void
set_state (CaptureRawState state)
{
  __atomic_store_n (&output.header.state, state, __ATOMIC_SEQ_CST);
  if (state == CAPTURE_RAW_RUNNING)
    return;

  /* A custom clock is not called here: the objects that it reads may have been destroyed. */
  output.header.end = capture_probe_clock_take_sample ();
  output.header.checksums[CAPTURE_RAW_PART_END] =
      capture_raw_checksum_header (&output.header, CAPTURE_RAW_PART_END);
}

static void
copy_counts (void)
{
  output.header.n_lost = __atomic_load_n (&output.segment->n_lost, __ATOMIC_RELAXED);
  output.header.n_unnamed = __atomic_load_n (&output.segment->n_unnamed, __ATOMIC_RELAXED);
  for (int kind = 0; kind < CAPTURE_N_DROPPED_KINDS; kind++)
    output.header.n_dropped[kind] = __atomic_load_n (&output.segment->n_dropped[kind], __ATOMIC_RELAXED);
}

/* Omits the signature, so that check_file() also detects a truncation that raced with this write. */
static void
update_header (void)
{
  const size_t offset = CAPTURE_RAW_SIGNATURE_SIZE;

  copy_counts ();
  output.header.header_checksum = capture_raw_checksum_whole_header (&output.header);
  if (!output.is_abandoned && capture_probe_write_at (output.file.fd, (const char *) &output.header + offset,
                                                      sizeof output.header - offset, offset))
    output.written_header = output.header;
}

/* Ends the recording, after which a collector may attach. @reason replaces the text of @error_number unless
 * it is empty. */
static void
stop_output (int error_number, const char *reason)
{
  uint32_t epoch = OUTPUT_EPOCH;

  if (output.header.failure != 0)
    return;

  __atomic_compare_exchange_n (&output.segment->active_epoch, &epoch, 0, false, __ATOMIC_SEQ_CST,
                               __ATOMIC_RELAXED);
  __atomic_store_n (&output.segment->output_fd, 0, __ATOMIC_RELEASE);
  error_number = error_number != 0 ? error_number : EIO;
  output.header.failure = capture_platform_encode_error (error_number);
  set_state (CAPTURE_RAW_FINISHED);
  update_header ();
  capture_probe_print_warning ("stopped recording to ", capture_probe_path_get (), reason,
                               *reason == '\0' ? error_number : 0);
}

static bool
abandon_file (int error_number, const char *reason, bool needs_sidecar)
{
  output.is_abandoned = true;
  output.needs_sidecar = needs_sidecar;
  stop_output (error_number, reason);

  return false;
}

/* Returns whether the file is as this process left it. Call it after locking, before writing. */
static bool
check_file (void)
{
  static CaptureRawHeader found;
  ProbeFileStatus status;

  if (output.is_abandoned)
    return false;
  if (!capture_probe_file_recover (&output.file, capture_probe_path_get (), &status))
    return abandon_file (EBADF, "", true);
  if (status.is_deleted)
    return abandon_file (ENOENT, ": The file was deleted or replaced", false);

  /* Log rotation copies a file before truncating it, and the copy refers to the sidecar. */
  if (status.size < output.header.size ||
      capture_platform_read_at (output.file.fd, &found, sizeof found, 0) != (int64_t) sizeof found ||
      memcmp (&found, &output.written_header, sizeof found) != 0)
    return abandon_file (ESTALE, ": The file was truncated or overwritten", true);

  if (output.header.failure == 0)
    __atomic_store_n (&output.segment->output_fd, (uint32_t) output.file.fd, __ATOMIC_RELAXED);
  return true;
}

static uint64_t
get_next_payload_offset (void)
{
  return capture_raw_align (output.header.size) + sizeof (CaptureRawBlock);
}

/* Allocating the space now means that a full disk cannot reject a chunk that is already filled. */
static bool
reserve_payload (uint64_t offset, uint32_t size)
{
  return capture_platform_allocate (output.file.fd, offset, size) ||
         (errno == EOPNOTSUPP && capture_probe_write_at (output.file.fd, "", 1, offset + size - 1));
}

/* Appends @block with @payload, or with space for one if that is NULL. Stops the recording on failure. */
static bool
append_block (CaptureRawBlock block, const void *payload)
{
  uint64_t offset = get_next_payload_offset ();

  block.checksum = capture_raw_checksum_block (block, block.kind == CAPTURE_RAW_BLOCK_SITES ? payload : NULL);
  if (!capture_probe_may_grow_to (offset + block.size) ||
      !(payload != NULL ? capture_probe_write_at (output.file.fd, payload, block.size, offset)
                        : reserve_payload (offset, block.size)) ||
      !capture_probe_write_at (output.file.fd, &block, sizeof block, offset - sizeof block))
    {
      stop_output (errno, "");
      return false;
    }

  output.header.size = offset + block.size;
  update_header ();
  return true;
}

static ProbeOutputState
get_output_state (void)
{
  return (ProbeOutputState){ output.file.fd, &output.header, output.segment, output.threads };
}

/* Adds the chunk of @slot to the statistics, or with NULL writes a checkpoint. Stops the recording on
 * failure. */
static bool
update_statistics (ProbeSlot *slot, bool is_retired)
{
  ProbeOutputState state = get_output_state ();

  if (!(slot != NULL ? capture_probe_statistics_add_chunk (&state, slot, is_retired)
                     : capture_probe_statistics_flush (&state)))
    {
      output.needs_sidecar = true;
      stop_output (errno, "");
      return false;
    }

  update_header ();
  return true;
}

/* Copies the new records of a thread's chunk to its block. Unless @with_header, updates only the count in the
 * chunk's header, which a kill cannot leave half written. The thread may be appending records meanwhile. */
static bool
copy_chunk (ProbeSlot *slot, bool with_header)
{
  const CaptureChunk *chunk = slot->chunk;
  CaptureChunk header = capture_probe_copy_chunk_header (chunk);
  const uint64_t *records = probe_chunk_get_records (chunk);
  uint32_t first = slot->n_copied;

  if (is_statistics_only)
    return update_statistics (slot, false);

  header.n_records = __atomic_load_n (&chunk->n_records, __ATOMIC_ACQUIRE);
  if (header.n_records < first || header.n_records > (slot->chunk_size - sizeof header) / sizeof *records)
    return true;

  if (with_header)
    {
      header.flags |= slot->is_detached && header.end_ticks == 0 ? CAPTURE_CHUNK_WRITTEN_THROUGH : 0;
      capture_raw_seal_chunk (&header, chunk);
    }

  if (!capture_probe_may_grow_to (slot->chunk_offset + slot->chunk_size) ||
      !capture_probe_write_at (output.file.fd, records + first, (header.n_records - first) * sizeof *records,
                               slot->chunk_offset + sizeof header + first * sizeof *records) ||
      !capture_probe_write_at (output.file.fd, &header, with_header ? sizeof header : sizeof header.n_records,
                               slot->chunk_offset))
    {
      output.needs_sidecar = true;
      stop_output (errno, "");
      return false;
    }

  slot->n_copied = header.n_records;
  return true;
}

/* Copies every active chunk, and sends each thread's next record to capture_probe_output_commit_record(). */
PROBE_NO_THREAD_SANITIZER static void
flush_chunks (bool detach)
{
  for (ProbeThread *thread = output.threads; thread != NULL; thread = thread->slot.next)
    {
      ProbeSlot *slot = &thread->slot;

      if (detach)
        __atomic_store_n (&slot->is_detached, true, __ATOMIC_SEQ_CST);
      __atomic_store_n (&thread->fast.limit, 0, __ATOMIC_SEQ_CST);

      /* Until there is a record, the thread may be initialising the chunk's header. */
      if (__atomic_load_n (&slot->chunk->n_records, __ATOMIC_ACQUIRE) > (detach ? 0 : slot->n_copied))
        copy_chunk (slot, true);
    }

  if (is_statistics_only)
    update_statistics (NULL, false);
}

bool
capture_probe_output_owns_epoch (uint32_t epoch)
{
  return epoch == OUTPUT_EPOCH && output.segment != NULL;
}

bool
capture_probe_output_add_sites (const ProbeSegment *segment, uint32_t offset, uint32_t size)
{
  CaptureRawBlock block = { .kind = CAPTURE_RAW_BLOCK_SITES, .size = size, .sites_offset = offset };
  ProbeGuard guard;
  bool is_written;

  if (!capture_probe_output_owns_epoch (__atomic_load_n (&segment->header->last_epoch, __ATOMIC_RELAXED)))
    return true;

  lock_output (&guard);
  is_written =
      output.header.failure == 0 && check_file () &&
      append_block (block, probe_region_get_address (&segment->sites, offset, (size_t) offset + size - 1));
  unlock_output (&guard);

  return is_written;
}

static bool
add_chunk (ProbeSlot *slot, ProbeSlotClass slot_class, uint64_t custom_ticks)
{
  CaptureRawHeader *header = &output.header;
  CaptureRawBlock block = { .kind = CAPTURE_RAW_BLOCK_CHUNK };

  if (header->failure != 0 || !check_file ())
    return false;

  /* Before the block is appended, so that a reader that finds the block also finds the slot. */
  if (!capture_probe_sidecar_claim_slot (
          slot, slot_class,
          is_statistics_only ? capture_raw_make_slot_mark (header->sidecar_token,
                                                           capture_probe_sidecar_get_slot_size (slot_class))
                             : get_next_payload_offset (),
          output.n_exit_calls > 0))
    {
      stop_output (errno, "");
      return false;
    }

  header->clock = capture_probe_clock_get_kind ();
  header->custom_frequency = capture_probe_clock_get_custom_frequency ();
  header->checksums[CAPTURE_RAW_PART_CLOCK] = capture_raw_checksum_header (header, CAPTURE_RAW_PART_CLOCK);

  block.size = slot->chunk_size;
  block.slot_number = slot->number;
  block.clock_sample = capture_probe_clock_take_sample ();
  capture_probe_clock_guard_against_reset (block.clock_sample);
  if (header->clock == CAPTURE_CLOCK_PROGRAM)
    block.clock_sample.ticks = custom_ticks;

  if (is_statistics_only)
    update_header ();
  if (is_statistics_only || append_block (block, NULL))
    return true;

  capture_probe_sidecar_release_slot (slot);
  return false;
}

bool
capture_probe_output_claim_chunk (ProbeThread *thread, ProbeSlotClass slot_class)
{
  uint64_t ticks = capture_probe_clock_read ();
  ProbeGuard guard;
  bool is_claimed;

  lock_output (&guard);
  is_claimed = add_chunk (&thread->slot, slot_class, ticks);
  if (is_claimed)
    {
      thread->slot.next = output.threads;
      thread->slot.link = &output.threads;
      if (output.threads != NULL)
        output.threads->slot.link = &thread->slot.next;
      output.threads = thread;
    }
  unlock_output (&guard);

  return is_claimed;
}

void
capture_probe_output_retire_chunk (ProbeThread *thread)
{
  ProbeSlot *slot = &thread->slot;
  ProbeGuard guard;
  bool is_copied;

  lock_output (&guard);
  is_copied =
      check_file () && (is_statistics_only ? update_statistics (slot, true) : copy_chunk (slot, true));
  *slot->link = slot->next;
  if (slot->next != NULL)
    slot->next->slot.link = slot->link;

  /* A chunk that cannot be copied stays in its slot, for the reader. */
  if (is_copied)
    capture_probe_sidecar_release_slot (slot);
  unlock_output (&guard);
}

bool
capture_probe_output_needs_commit (const ProbeThread *thread)
{
  return get_state () != CAPTURE_RAW_RUNNING || __atomic_load_n (&thread->slot.is_detached, __ATOMIC_RELAXED);
}

bool
capture_probe_output_needs_new_chunk (const ProbeThread *thread)
{
  return __atomic_load_n (&thread->slot.is_detached, __ATOMIC_RELAXED) && get_state () == CAPTURE_RAW_RUNNING;
}

void
capture_probe_output_commit_record (ProbeThread *thread)
{
  ProbeGuard guard;

  lock_output (&guard);
  if (check_file ())
    {
      if (thread->slot.is_detached)
        copy_chunk (&thread->slot, thread->slot.n_copied == 0);
      if (output.header.state == CAPTURE_RAW_FINISHED && output.header.failure == 0)
        {
          set_state (CAPTURE_RAW_RUNNING);
          update_header ();
        }
    }
  unlock_output (&guard);
}

static bool
initialize_file (mode_t *mode)
{
  CaptureRawHeader *header = &output.header;
  ProbeFileStatus status;

  header->checksums[CAPTURE_RAW_PART_START] = capture_raw_checksum_header (header, CAPTURE_RAW_PART_START);
  header->sidecar_token = (uint64_t) header->checksums[CAPTURE_RAW_PART_START] << 32 |
                          (uint32_t) (header->wall_ns ^ header->origin.ticks);
  header->header_checksum = capture_raw_checksum_whole_header (header);
  output.written_header = *header;

  if (!capture_platform_stat (output.file.fd, &status) || !capture_probe_may_grow_to (sizeof *header) ||
      !capture_probe_write_at (output.file.fd, header, sizeof *header, 0))
    return false;

  output.file.device = status.device;
  output.file.inode = status.inode;
  *mode = status.mode;
  capture_platform_retain_lock (output.file.fd, sizeof *header);

  return true;
}

void
capture_probe_output_start (ProbeSegment *segment, const char *pattern)
{
  CaptureRawBlock directory = { .kind = CAPTURE_RAW_BLOCK_SIDECAR_DIRECTORY };
  const char *path = capture_probe_path_get ();
  mode_t mode;

  if (is_unavailable)
    return;
  if (!capture_probe_may_call (PROBE_CALLS_CREATE_OUTPUT))
    {
      capture_probe_print_warning ("cannot record to ", pattern, "", errno);
      return;
    }

  capture_probe_describe_process (&output.header, segment->header);
  is_statistics_only |= capture_probe_settings_requests_statistics_only ();
  if (is_statistics_only)
    output.header.version = CAPTURE_RAW_STATISTICS_VERSION;
  output.header.run_id = capture_probe_path_get_run_id ();
  output.file.fd = capture_probe_path_create (pattern, &output.header, segment->generation > 1);
  if (output.file.fd < 0 || !initialize_file (&mode) ||
      !capture_probe_sidecar_create (path, output.header.sidecar_token, mode))
    {
      bool is_special = output.file.fd < 0 && errno == ENODEV;

      capture_probe_print_warning ("cannot record to ", path,
                                   is_special ? ": It is a link, a device or a pipe" : "",
                                   is_special ? 0 : errno);
      if (output.file.fd >= 0)
        {
          capture_platform_unlink (path);
          capture_platform_close (output.file.fd);
        }
      is_unavailable = true;
      return;
    }

  output.segment = segment->header;
  output.pid = segment->pid;
  capture_probe_clock_guard_against_reset (output.header.origin);
  output.segment->output_fd = (uint32_t) output.file.fd;
  output.segment->last_epoch = OUTPUT_EPOCH;
  __atomic_store_n (&output.segment->active_epoch, OUTPUT_EPOCH, __ATOMIC_RELEASE);

  if (is_statistics_only)
    {
      ProbeOutputState state = get_output_state ();

      if (!capture_probe_statistics_start (&state))
        stop_output (errno, "");
      update_header ();
    }

  directory.size = (uint32_t) capture_probe_get_directory_length (path);
  if (!is_statistics_only)
    append_block (directory, path);
  if (output.segment->sites_used > CAPTURE_SITE_ALIGN)
    capture_probe_output_add_sites (segment, 0, output.segment->sites_used);
}

void
capture_probe_output_reset (void)
{
  if (output.segment == NULL)
    return;

  capture_probe_file_close (&output.file);
  capture_probe_sidecar_reset ();
  memset (&output, 0, sizeof output);
}

bool
capture_probe_output_is_started (void)
{
  return output.segment != NULL;
}

/* Fails in a child that has its parent's state still, after vfork() or because no fork handler ran. Also
 * fails in a libc function that the program has replaced, since the thread may hold the lock already. */
static bool
try_lock_own_output (ProbeGuard *guard)
{
  if (output.segment == NULL || output.pid != capture_platform_get_pid () || capture_probe_is_guarded ())
    return false;

  lock_output (guard);
  return true;
}

bool
capture_probe_output_begin_exit (void)
{
  int saved_errno = errno;
  ProbeGuard guard;

  if (!try_lock_own_output (&guard))
    return false;

  output.n_exit_calls++;
  if (output.header.failure == 0)
    set_state (CAPTURE_RAW_EXITING);
  if (check_file ())
    {
      flush_chunks (true);
      update_header ();
    }
  if (!output.needs_sidecar)
    capture_probe_sidecar_remove ();
  unlock_output (&guard);

  errno = saved_errno;
  return true;
}

void
capture_probe_output_stop_for_sandbox (void)
{
  ProbeGuard guard;

  if (!capture_probe_output_begin_exit ())
    return;

  lock_output (&guard);
  stop_output (EPERM, ": The program's seccomp filter forbids writing to it");
  output.is_abandoned = true;
  unlock_output (&guard);
}

bool
capture_probe_output_finish (void)
{
  uint32_t epoch = OUTPUT_EPOCH;
  ProbeGuard guard;
  bool was_finished;

  if (!try_lock_own_output (&guard))
    return false;

  was_finished = output.is_finished;
  __atomic_compare_exchange_n (&output.segment->active_epoch, &epoch, 0, false, __ATOMIC_SEQ_CST,
                               __ATOMIC_RELAXED);
  if (check_file ())
    capture_platform_unlock (output.file.fd, CAPTURE_LOCK_PROGRAM);
  output.is_abandoned = true;
  output.is_finished = true;
  unlock_output (&guard);

  return !was_finished;
}

void
capture_probe_output_cancel_exit (void)
{
  int saved_errno = errno;
  ProbeGuard guard;

  lock_output (&guard);
  if (--output.n_exit_calls == 0 && output.header.failure == 0 && check_file ())
    {
      set_state (CAPTURE_RAW_RUNNING);
      update_header ();
    }
  unlock_output (&guard);

  errno = saved_errno;
}

void
capture_init (void)
{
  /* Starts the library, in a forked child or an early constructor. */
  capture_impl_v1_is_recording ();
  __atomic_fetch_add (&n_inits, 1, __ATOMIC_RELAXED);
}

/* Recording continues, because other parts of the program may never have called capture_init(). */
void
capture_shutdown (void)
{
  int32_t n = __atomic_load_n (&n_inits, __ATOMIC_RELAXED);
  int saved_errno = errno;
  ProbeGuard guard;

  while (n > 0 &&
         !__atomic_compare_exchange_n (&n_inits, &n, n - 1, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
    continue;

  if (n != 1 || !try_lock_own_output (&guard))
    return;

  if (output.header.state == CAPTURE_RAW_RUNNING && check_file ())
    {
      set_state (CAPTURE_RAW_FINISHED);
      flush_chunks (false);
      update_header ();
    }
  unlock_output (&guard);

  errno = saved_errno;
}
