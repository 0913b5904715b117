#include "capture-chunk-reader-private.h"

#include "capture.h"
#include "linux/capture-procfs-private.h"
#include "writer/capture-writer-observed.h"
#include "writer/capture-writer-tasks.h"

/* More than the writer's maximum depth. It bounds the work that a corrupt count can cause. */
#define MAX_DROPPED_ZONES 65536

/* Far more than the error in a converted time. */
#define STOP_MARGIN_NS 20000

/* The limit for an overflow that began before a flight recorder's history, and so has an unknown duration. */
#define MAX_LOST (UINT64_C (1) << 48)

static constexpr int64_t THREAD_NAME_INTERVAL_US = 250'000;

#define READ(field) __atomic_load_n (&(field), __ATOMIC_RELAXED)

CaptureChunkReader *
capture_chunk_reader_new (const CaptureSegmentView *segment,
                          const char *host,
                          CaptureClock *clock,
                          int64_t start_ns,
                          CaptureThreadRegistry *registry,
                          CaptureWriter *writer)
{
  CaptureChunkReader *self = g_new0 (CaptureChunkReader, 1);
  int64_t rank = (int64_t) READ (segment->header->rank_plus_1) - 1;
  int64_t device = (int64_t) READ (segment->header->device_plus_1) - 1;

  self->segment = segment;
  self->writer = writer;
  self->decoder = capture_record_decoder_new (segment, clock, writer);
  self->registry = registry;
  self->process = registry != nullptr
                      ? capture_thread_registry_add_probed_process (registry, segment->pid, segment->name)
                      : capture_writer_add_process (writer, segment->pid, segment->name, host);
  self->latest_ns = self->n_lost_ns = start_ns;
  self->forked_thread = CAPTURE_NO_THREAD;

  if (rank >= 0 || device >= 0)
    capture_writer_label_process (writer, self->process, rank, device);

  return self;
}

void
capture_chunk_reader_free (CaptureChunkReader *self)
{
  capture_record_decoder_free (self->decoder);
  g_clear_pointer (&self->custom_clock, capture_clock_free);
  g_free (self);
}

bool
capture_chunk_reader_select_clock (CaptureChunkReader *self, uint64_t earliest_ticks)
{
  uint64_t frequency = READ (self->segment->header->custom_frequency);

  if (!self->has_clock && frequency != 0)
    {
      self->custom_clock = capture_clock_new_fixed (MAX (earliest_ticks, self->segment->oldest_ticks),
                                                    self->latest_ns, frequency);
      capture_record_decoder_set_clock (self->decoder, self->custom_clock);
    }
  self->has_clock = true;

  return capture_record_decoder_supports_clock (self->decoder);
}

/* For a sandboxed program, which cannot ask the kernel. Returns false if @name is not to be used. */
static bool
read_system_name (CaptureChunkReader *self, CaptureChunkThread *thread, uint32_t tid, char *name)
{
  int64_t now_us = g_get_monotonic_time ();
  g_autofree char *system_name = nullptr;

  /* In another pid namespace, the tid is not the one in /proc. */
  if (now_us >= thread->next_name_check_us &&
      READ (self->segment->header->pid) == (uint32_t) self->segment->pid)
    {
      thread->next_name_check_us = now_us + THREAD_NAME_INTERVAL_US;
      system_name = capture_procfs_read_thread_name (self->segment->pid, (int) tid);
    }

  if (system_name != nullptr)
    g_strlcpy (name, system_name, CAPTURE_NAME_SIZE);
  return system_name != nullptr || thread->name_hash == 0;
}

static void
update_name (CaptureChunkReader *self, CaptureChunkThread *thread, const CaptureChunk *chunk)
{
  bool is_custom = (READ (chunk->flags) & CAPTURE_CHUNK_SYSTEM_NAME) == 0;
  char name[CAPTURE_NAME_SIZE + 1] = "";

  memcpy (name, chunk->name, CAPTURE_NAME_SIZE);
  if (!is_custom && READ (self->segment->header->lacks_thread_names) != 0 &&
      !read_system_name (self, thread, READ (chunk->tid), name))
    return;
  if ((thread->has_custom_name && !is_custom) || g_str_hash (name) == thread->name_hash)
    return;

  thread->has_custom_name = is_custom;
  thread->name_hash = g_str_hash (name);
  capture_writer_rename_thread (self->writer, thread->context.thread, name);
}

static void
add_thread (CaptureChunkReader *self, CaptureChunkThread *thread, const CaptureChunk *chunk, int64_t start_ns)
{
  CaptureThreadContext *context = &thread->context;

  context->thread =
      self->registry != nullptr && self->custom_clock == nullptr
          ? capture_thread_registry_add_probed_thread (self->registry, self->segment->pid, self->process,
                                                       (int) READ (chunk->tid), start_ns)
          : capture_writer_add_thread (self->writer, self->process, READ (chunk->tid), "", start_ns);
  context->number = READ (chunk->thread);
  if ((READ (chunk->flags) & CAPTURE_CHUNK_SCOPE_IDS) != 0)
    capture_writer_enable_scope_ids (self->writer, context->thread, context->number);
}

static void
resume_thread (CaptureWriter *writer, const CaptureOrderedCall *call)
{
  capture_writer_leave_all_tasks (writer, call->thread, 0);
  if (capture_writer_resume_thread (writer, call->thread))
    capture_writer_add_warning (writer, CAPTURE_DIAGNOSTIC_OPEN_AT_SHUTDOWN);
}

static void
end_thread (CaptureWriter *writer, const CaptureOrderedCall *call)
{
  capture_writer_leave_all_tasks (writer, call->thread, call->to_ns);
  capture_writer_end_inherited (writer, call->thread, call->to_ns);
  capture_writer_end_thread (writer, call->thread, call->to_ns);
}

static void
begin_task_loss (CaptureWriter *writer, const CaptureOrderedCall *call)
{
  capture_writer_begin_task_loss (writer, call->thread, call->from_ns, call->to_ns);

  /* The stop of a garbage collection may be among the dropped records. */
  capture_writer_set_collection (writer, call->thread, call->from_ns, CAPTURE_NO_COLLECTION);
}

static void
end_task_loss (CaptureWriter *writer, const CaptureOrderedCall *call)
{
  capture_writer_end_task_loss (writer, call->thread, call->to_ns);
}

static void
add_dropped_zones (CaptureWriter *writer, const CaptureOrderedCall *call)
{
  for (uint32_t i = 0; i < MIN (call->n_ends, MAX_DROPPED_ZONES); i++)
    capture_writer_add_lost_end (writer, call->thread, call->from_ns);
  for (uint32_t i = 0; i < MIN (call->n_begins, MAX_DROPPED_ZONES); i++)
    capture_writer_add_lost_begin (writer, call->thread, call->to_ns);
}

/* A thread's lifetime starts at its first record. */
static void
enter_chunk (CaptureChunkReader *self,
             CaptureChunkThread *thread,
             const CaptureChunk *chunk,
             uint64_t start_ticks)
{
  uint32_t epoch = READ (chunk->epoch);

  if (thread->context.thread == CAPTURE_NO_THREAD)
    {
      add_thread (self, thread, chunk, capture_record_decoder_convert_ticks (self->decoder, start_ticks));
      if ((READ (chunk->flags) & CAPTURE_CHUNK_FORKED) != 0)
        {
          self->forked_thread = thread->context.thread;
          capture_writer_inherit_zones (self->writer, self->forked_thread,
                                        READ (self->segment->header->fork_token));
        }
    }
  else if (epoch != thread->epoch)
    capture_record_decoder_call_in_order (self->decoder,
                                          &(CaptureOrderedCall){ resume_thread, thread->context.thread });

  thread->epoch = epoch;
}

/* Returns how many words the chunk's list of open zones takes, if it has one. */
static uint32_t
read_open_zones (const uint64_t *records, uint32_t n_records, CaptureOpenZones *open)
{
  const uint32_t n_head_words = 3;
  uint32_t length = n_records > n_head_words ? (uint32_t) READ (records[1]) : 0;

  if (length < 2 || length > n_records - 2 || READ (records[0]) != CAPTURE_RECORD_PAYLOAD ||
      READ (records[2]) != CAPTURE_CONTROL_OPEN_ZONES)
    return 0;

  memcpy (open, records + n_head_words, MIN ((length - 1) * sizeof *records, sizeof *open));
  open->depth = MIN (open->depth, MIN ((length - 2) / 2, CAPTURE_MAX_OPEN_ZONES));
  open->n_too_deep = MIN (open->n_too_deep, MAX_DROPPED_ZONES);
  return 2 + length;
}

/* Starts a flight recorder's thread inside the zones that it had open at oldest_ticks. Returns the number of
 * words before that time. */
static uint32_t
restore_open_zones (CaptureChunkReader *self,
                    CaptureChunkThread *thread,
                    const CaptureChunk *chunk,
                    uint32_t n_records)
{
  const CaptureSegmentView *segment = self->segment;
  const uint64_t *records = (const uint64_t *) (chunk + 1);
  CaptureSiteTable sites = { segment->memory + segment->layout.sites_offset,
                             (size_t) segment->layout.sites_size };
  g_autofree CaptureOpenZones *open = g_new0 (CaptureOpenZones, 1);
  uint64_t start_ticks = MAX (thread->context.base_ticks, segment->oldest_ticks);
  uint32_t n = read_open_zones (records, n_records, open);

  n = capture_open_zones_apply_records (
      open, sites, (CaptureRecordSlice){ records, n_records, thread->context.base_ticks }, n, n_records,
      segment->oldest_ticks);
  if (open->depth == 0)
    return n;

  thread->epoch = READ (chunk->epoch);
  thread->context.last_ns = capture_record_decoder_convert_ticks (self->decoder, start_ticks);
  add_thread (self, thread, chunk, thread->context.last_ns);
  capture_record_decoder_inherit_zones (self->decoder, &thread->context, open, start_ticks);

  if ((READ (chunk->flags) & CAPTURE_CHUNK_FORKED) != 0 && segment->oldest_ticks < thread->context.base_ticks)
    {
      self->forked_thread = thread->context.thread;
      capture_writer_mark_forked (self->writer, self->forked_thread);
    }
  else if (!self->has_reported_inherited_zones)
    {
      capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_BEGAN_BEFORE_OLDEST_RECORD);
      self->has_reported_inherited_zones = true;
    }

  return n;
}

static CaptureLostRecords
read_dropped_counts (const CaptureChunk *chunk)
{
  CaptureLostRecords records;

  for (guint kind = 0; kind < CAPTURE_N_DROPPED_KINDS; kind++)
    records.by_kind[kind] =
        (uint64_t) READ (chunk->n_dropped_high[kind]) << 32 | READ (chunk->n_dropped_low[kind]);

  /* The library of release 1.0 has only the sum. */
  if (capture_lost_records_sum (&records) == 0)
    records.by_kind[CAPTURE_LOST_OTHER] = READ (chunk->n_values_dropped);

  return records;
}

static void
read_overflow (CaptureChunkReader *self,
               CaptureChunkThread *thread,
               const CaptureChunk *chunk,
               const uint64_t *held,
               uint32_t max_held)
{
  CaptureThreadContext *context = &thread->context;
  int64_t from_ns = capture_record_decoder_convert_ticks (self->decoder, READ (chunk->overflow_ticks));
  int64_t to_ns = capture_record_decoder_convert_ticks (self->decoder, READ (chunk->end_ticks));
  uint32_t n_held = __atomic_load_n (&chunk->n_held, __ATOMIC_ACQUIRE);
  uint32_t n_ends = READ (chunk->n_ends_dropped);
  uint32_t n_begins = READ (chunk->n_begins_dropped);
  uint64_t n_lost = READ (chunk->n_lost);
  uint64_t n_lost_in_header = READ (chunk->n_lost_in_header);
  uint64_t oldest_ticks = self->segment->oldest_ticks;

  /* No thread can run a probe in less than a nanosecond, and every dropped begin is a lost one. */
  if (n_lost > (READ (chunk->overflow_ticks) < oldest_ticks ? MAX_LOST : (uint64_t) to_ns) ||
      n_begins > n_lost || n_held > max_held)
    {
      capture_record_decoder_report_corruption (self->decoder);
      return;
    }

  context->last_ns = MAX (context->last_ns, from_ns);
  context->overflow_from_ns = context->last_ns;
  context->overflow_to_ns = MAX (context->last_ns, to_ns);
  bool may_lack_task_records = read_dropped_counts (chunk).by_kind[CAPTURE_LOST_OTHER] > 0;
  if (may_lack_task_records)
    capture_record_decoder_call_in_order (
        self->decoder, &(CaptureOrderedCall){ begin_task_loss, context->thread, context->overflow_from_ns,
                                              context->overflow_to_ns });
  capture_record_decoder_add_records (self->decoder, context, held, n_held);
  if ((READ (chunk->flags) & CAPTURE_CHUNK_UNLISTED_SIGNALS) != 0)
    capture_record_decoder_interrupt_signals (self->decoder, context);
  if ((READ (chunk->flags) & CAPTURE_CHUNK_UNLISTED_SIGNALS) != 0 &&
      read_dropped_counts (chunk).by_kind[CAPTURE_LOST_OTHER] > 0)
    capture_record_decoder_interrupt_id_spans (self->decoder, context);

  CaptureOrderedCall call = {
    add_dropped_zones, context->thread, context->last_ns, MAX (context->last_ns, to_ns), n_ends, n_begins
  };
  capture_record_decoder_call_in_order (self->decoder, &call);
  call.func = end_task_loss;
  if (may_lack_task_records)
    capture_record_decoder_call_in_order (self->decoder, &call);

  if (oldest_ticks != 0 && READ (chunk->end_ticks) <= oldest_ticks)
    return;

  CaptureLoss loss = { context->thread, from_ns, to_ns, n_lost - MIN (n_lost, n_lost_in_header),
                       read_dropped_counts (chunk) };

  /* The time is lost even if the segment's header counts the spans. */
  if (n_lost > 0 && loss.n_lost == 0)
    capture_writer_add_loss (self->writer, context->thread, from_ns, to_ns, 0);
  if (loss.n_lost > 0 || capture_lost_records_sum (&loss.records) > 0)
    capture_writer_write_loss (self->writer, loss);
}

/* An overflowed chunk is kept: if its thread has been idle since, no later chunk lists its open zones. */
static bool
is_superseded (const CaptureChunkReader *self, const CaptureChunk *chunk)
{
  uint64_t end_ticks = READ (chunk->end_ticks);

  return end_ticks != 0 && end_ticks <= self->segment->oldest_ticks &&
         (READ (chunk->overflow_ticks) == 0 || (READ (chunk->flags) & CAPTURE_CHUNK_THREAD_EXITED) != 0);
}

uint32_t
capture_chunk_reader_add_chunk (CaptureChunkReader *self,
                                CaptureChunkThread *thread,
                                const CaptureChunk *chunk,
                                uint32_t capacity,
                                uint32_t *n_read,
                                bool is_final)
{
  const uint64_t *records = (const uint64_t *) (chunk + 1);

  /* Acquire, paired with the release in capture_impl_append_record(). */
  uint32_t n_records = __atomic_load_n (&chunk->n_records, __ATOMIC_ACQUIRE);
  uint32_t n_new = n_records - *n_read;

  if (n_records > capacity || n_records < *n_read)
    {
      capture_record_decoder_report_corruption (self->decoder);
      return 0;
    }

  thread->context.base_ticks = READ (chunk->base_ticks);
  if (self->segment->reads_history && thread->context.thread == CAPTURE_NO_THREAD && *n_read == 0)
    {
      if (is_final && is_superseded (self, chunk))
        return 0;

      *n_read = restore_open_zones (self, thread, chunk, n_records);
      n_new = n_records - *n_read;
    }

  if (n_new > 0)
    {
      enter_chunk (self, thread, chunk,
                   thread->context.base_ticks + (READ (records[*n_read]) >> CAPTURE_IMPL_TIME_SHIFT));
      capture_record_decoder_add_records (self->decoder, &thread->context, records + *n_read, n_new);
      *n_read = n_records;
    }

  if (is_final && READ (chunk->overflow_ticks) != 0)
    {
      enter_chunk (self, thread, chunk, READ (chunk->overflow_ticks));
      read_overflow (self, thread, chunk, records + n_records, capacity - n_records);
    }

  if (thread->context.thread == CAPTURE_NO_THREAD)
    return 0;

  if ((READ (chunk->flags) & CAPTURE_CHUNK_CLOCK_STEPPED_BACK) != 0 && !self->has_reported_clock_step)
    {
      capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_CLOCK_STEPPED_BACK, self->segment->pid);
      self->has_reported_clock_step = true;
    }

  update_name (self, thread, chunk);
  self->latest_ns = MAX (self->latest_ns, thread->context.last_ns);
  if (is_final && (READ (chunk->flags) & CAPTURE_CHUNK_THREAD_EXITED) != 0 && READ (chunk->end_ticks) != 0)
    {
      int64_t end_ns = MAX (capture_record_decoder_convert_ticks (self->decoder, READ (chunk->end_ticks)),
                            thread->context.last_ns);

      capture_record_decoder_call_in_order (
          self->decoder, &(CaptureOrderedCall){ end_thread, thread->context.thread, .to_ns = end_ns });
      thread->has_exited = true;
    }

  return n_new;
}

void
capture_chunk_reader_update_dropped_counts (CaptureChunkReader *self,
                                            CaptureLostRecords *counts,
                                            int64_t now_ns)
{
  for (CaptureLostKind kind = 0; kind < CAPTURE_N_LOST_KINDS; kind++)
    {
      uint64_t n_new = READ (self->segment->header->n_dropped[kind]) - counts->by_kind[kind];

      if ((int64_t) n_new <= 0)
        continue;

      capture_writer_count_lost_records (
          self->writer, self->custom_clock != nullptr ? self->latest_ns : now_ns, kind, n_new);
      capture_writer_count_lost (self->writer, self->n_lost_ns, 0);
      counts->by_kind[kind] += n_new;
    }
}

void
capture_chunk_reader_update_lost_count (CaptureChunkReader *self, uint64_t n_lost, int64_t now_ns)
{
  if (self->custom_clock != nullptr)
    now_ns = self->latest_ns;

  if ((int64_t) (n_lost - self->n_lost) > 0)
    {
      capture_writer_count_lost (self->writer, now_ns, n_lost - self->n_lost);
      capture_writer_count_lost (self->writer, self->n_lost_ns, 0);
      self->n_lost = n_lost;
    }

  self->n_lost_ns = now_ns;
}

/* On the inline path a scope records its end even after the epoch has ended, and other kinds of zone do not.
 * A custom clock disables the inline path. */
void
capture_chunk_reader_stop (CaptureChunkReader *self, int64_t now_ns)
{
  if (READ (self->segment->header->custom_frequency) == 0)
    capture_writer_stop_process (self->writer, self->process, now_ns - STOP_MARGIN_NS);
}

int64_t
capture_chunk_reader_finish (CaptureChunkReader *self, int64_t end_ns, bool has_ended)
{
  end_ns = self->custom_clock != nullptr ? self->latest_ns : MAX (end_ns, self->latest_ns);
  capture_record_decoder_flush_until (self->decoder, CAPTURE_TIME_MAX);

  if (has_ended && self->forked_thread != CAPTURE_NO_THREAD)
    capture_writer_end_inherited (self->writer, self->forked_thread, end_ns);

  /* Real time gives no information about how far a custom clock has advanced. */
  if (has_ended || self->custom_clock != nullptr)
    capture_writer_end_process (self->writer, self->process, end_ns);

  return end_ns;
}
