/* Converts the times of records, and dispatches each to a fast path or to capture-decoder-payloads.c. */

#include "capture-decoder-state-private.h"

#include <math.h>

#include "capture-log-formatter-private.h"
#include "capture-span-impl.h"
#include "writer/capture-writer-tasks.h"

static_assert (CAPTURE_PACKED_HAS_SCOPE == CAPTURE_IMPL_PAYLOAD_HAS_SCOPE);
static_assert (CAPTURE_ZONE_KEY_BITS == CAPTURE_IMPL_TIME_SHIFT);
static_assert ((int) CAPTURE_N_DROPPED_KINDS == (int) CAPTURE_N_LOST_KINDS, "they have the same values");

static uint32_t decode_records (CaptureRecordDecoder *self,
                                CaptureThreadContext *context,
                                const uint64_t *records,
                                uint32_t n_records,
                                int64_t until_ns,
                                int64_t *blocked_ns);

CaptureRecordDecoder *
capture_record_decoder_new (const CaptureSegmentView *segment, CaptureClock *clock, CaptureWriter *writer)
{
  CaptureRecordDecoder *self = g_new0 (CaptureRecordDecoder, 1);

  self->segment = segment;
  self->clock = clock;
  self->writer = writer;
  self->n_sites = (uint32_t) (segment->layout.sites_size / CAPTURE_SITE_ALIGN);
  self->sites = g_new0 (Site, self->n_sites);
  self->zone_keys = g_array_new (false, true, sizeof (CaptureZoneKey));
  self->new_zone_sites = g_array_new (false, false, sizeof (uint32_t));
  self->attribute_keys = g_ptr_array_new ();
  self->data_sites = g_array_new (false, false, sizeof (uint32_t));
  self->started_keys = g_hash_table_new (nullptr, nullptr);
  self->reorder_buffer = capture_reorder_buffer_new (writer);
  self->functions = capture_function_sites_new (writer, segment->pid);
  self->sequencer = capture_task_sequencer_new (self, decode_records, writer);
  self->assembler = capture_payload_assembler_new ();
  self->log_formatters = g_ptr_array_new_with_free_func ((GDestroyNotify) capture_log_formatter_free);
  self->log_line = g_string_new (nullptr);

  return self;
}

void
capture_record_decoder_free (CaptureRecordDecoder *self)
{
  g_free (self->sites);
  g_free (self->process_name);
  capture_buffer_clear (&self->value_text);
  g_array_unref (self->zone_keys);
  g_ptr_array_unref (self->attribute_keys);
  g_array_unref (self->data_sites);
  g_array_unref (self->new_zone_sites);
  g_hash_table_unref (self->started_keys);
  capture_reorder_buffer_free (self->reorder_buffer);
  capture_function_sites_free (self->functions);
  capture_task_sequencer_free (self->sequencer);
  capture_payload_assembler_free (self->assembler);
  g_ptr_array_unref (self->log_formatters);
  g_string_free (self->log_line, true);
  g_free (self);
}

bool
capture_record_decoder_supports_clock (CaptureRecordDecoder *self)
{
  if (self->clock_kind == CAPTURE_CLOCK_UNDECIDED)
    self->clock_kind = __atomic_load_n (&self->segment->header->clock, __ATOMIC_RELAXED);

  return capture_clock_can_convert (self->clock, self->clock_kind);
}

void
capture_record_decoder_set_clock (CaptureRecordDecoder *self, CaptureClock *clock)
{
  self->clock = clock;
}

void
capture_record_decoder_suppress_corruption_warning (CaptureRecordDecoder *self)
{
  self->has_reported_corruption = true;
}

int64_t
capture_record_decoder_convert_ticks (CaptureRecordDecoder *self, uint64_t ticks)
{
  CaptureClockLine line = capture_clock_find_line (self->clock, self->clock_kind, ticks);

  return capture_clock_line_convert (&line, ticks, capture_clock_get_now (self->clock));
}

void
capture_record_decoder_report_corruption (CaptureRecordDecoder *self)
{
  if (self->has_reported_corruption)
    return;

  capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_RECORDS_CORRUPT, self->segment->pid);
  self->has_reported_corruption = true;
}

static void
add_unnamed_zone (CaptureRecordDecoder *self, const CaptureThreadContext *context, uint32_t record_kind)
{
  capture_decoder_report_unnamed (self);
  if (record_kind == CAPTURE_IMPL_RECORD_LEAVE)
    {
      capture_writer_add_lost_end (self->writer, context->thread, context->last_ns);
      return;
    }

  capture_writer_add_lost_begin (self->writer, context->thread, context->last_ns);
  capture_writer_count_lost (self->writer, context->last_ns, 1);
}

static void
add_drop_count (CaptureRecordDecoder *self,
                const CaptureThreadContext *context,
                CaptureProbeRecord *record,
                uint64_t n_dropped)
{
  record->is_drop_count = true;
  record->n_words = 1;
  capture_reorder_buffer_add_record (self->reorder_buffer, context->thread, record, &n_dropped);
}

/* The dropped records have unknown times, and another thread may have added some in between. */
static void
interrupt_signal (CaptureRecordDecoder *self, const CaptureThreadContext *context, guint site, uint8_t kind)
{
  add_drop_count (self, context, &(CaptureProbeRecord){ context->overflow_from_ns, site, kind }, 1);
  add_drop_count (self, context, &(CaptureProbeRecord){ context->overflow_to_ns, site, kind }, 1);
}

void
capture_record_decoder_interrupt_signals (CaptureRecordDecoder *self, const CaptureThreadContext *context)
{
  interrupt_signal (self, context, CAPTURE_ANY_SITE, CAPTURE_IMPL_SITE_COUNTER);
}

void
capture_record_decoder_interrupt_id_spans (CaptureRecordDecoder *self, const CaptureThreadContext *context)
{
  interrupt_signal (self, context, CAPTURE_ANY_SITE, CAPTURE_IMPL_SITE_STOP_ID);
  interrupt_signal (self, context, CAPTURE_ANY_SITE, CAPTURE_IMPL_SITE_PAUSE_ID);
}

/* Decodes one record of any kind, with its payload. Returns the number of words consumed. */
static uint32_t
add_record (CaptureRecordDecoder *self,
            CaptureThreadContext *context,
            const uint64_t *words,
            uint32_t n_words)
{
  uint64_t record = __atomic_load_n (&words[0], __ATOMIC_RELAXED);
  uint32_t kind = (uint32_t) record & CAPTURE_RECORD_KIND_MASK;
  uint64_t delta = record >> CAPTURE_IMPL_TIME_SHIFT;
  const Site *site = capture_decoder_get_site (self, record);
  uint64_t ticks = context->base_ticks + delta;
  int64_t time_ns;

  if (kind == CAPTURE_RECORD_DROP_COUNT)
    {
      if ((site->flags & SITE_COUNTS_DROPS) && delta > 0)
        add_drop_count (self, context, &(CaptureProbeRecord){ context->last_ns, site->site, site->kind },
                        delta);
      else if (site->flags & SITE_IS_SERIES)
        interrupt_signal (self, context, site->site, site->kind);
      else if (site->kind == SITE_INTERNAL)
        capture_record_decoder_report_corruption (self);
      return 1;
    }

  if (!capture_clock_line_contains (&context->line, ticks))
    context->line = capture_clock_find_line (self->clock, self->clock_kind, ticks);

  /* The counter can be a little behind on the core that the thread has moved to. */
  time_ns = capture_clock_line_convert (&context->line, ticks, self->now_ns);
  context->last_ns = MAX (context->last_ns, time_ns);

  if (kind == CAPTURE_RECORD_PAYLOAD)
    return 1 + capture_decoder_add_payload (self, context, site, words + 1, n_words - 1);

  if (site->kind == SITE_INTERNAL)
    add_unnamed_zone (self, context, kind);
  else if (!is_zone (site))
    capture_decoder_add_probe_record (self, context, site, nullptr, 0);
  else if (is_end (site, kind))
    capture_writer_end_zone (self->writer, context->thread, site->site, context->last_ns);
  else
    capture_writer_begin_scope (self->writer, context->thread, site->site, context->last_ns, ticks);

  return 1;
}

/* The fast path: decodes begins and ends while their sites and clock line are known, and returns their
 * number. A record before the line's range is also before the previous record, which the writer rejects. */
static uint32_t
add_zones (CaptureRecordDecoder *self,
           CaptureThreadContext *context,
           const uint64_t *records,
           uint32_t n_records)
{
  const CaptureClockLine *line = &context->line;
  const CaptureZonePacking packing = {
    .keys = (const CaptureZoneKey *) (void *) self->zone_keys->data,
    .n_keys = self->zone_keys->len,
    .offset_ticks = (int64_t) (context->base_ticks - line->pivot_ticks),
    .ns_per_tick = line->ns_per_tick,
    .pivot_ns = line->pivot_ns,
    .end_ticks = line->first_ticks + line->n_ticks - context->base_ticks,
    .max_ns = self->now_ns,
    .base_ticks = context->base_ticks,
    .attribute_keys = (const char *const *) self->attribute_keys->pdata,
  };

  if (line->n_ticks == 0)
    return 0;

  return capture_writer_add_packed_zones (self->writer, context->thread, &packing, records, n_records,
                                          &context->last_ns);
}

/* If the fast path can copy the record at @words to the reorder buffer, sets @record and returns the
 * number of words that it takes, which end with its payload. Otherwise returns 0. */
G_ALWAYS_INLINE static inline uint32_t
parse_ordered_record (const CaptureRecordDecoder *self,
                      const CaptureThreadContext *context,
                      const uint64_t *words,
                      uint32_t n_words,
                      CaptureProbeRecord *record)
{
  uint64_t word = __atomic_load_n (&words[0], __ATOMIC_RELAXED);
  uint64_t ticks = context->base_ticks + (word >> CAPTURE_IMPL_TIME_SHIFT);
  uint32_t kind = (uint32_t) word & CAPTURE_RECORD_KIND_MASK;
  uint32_t id = capture_record_get_site (word);
  uint32_t n_head_words = 1;
  uint64_t length = 0; /* a flag in its high half leaves the record to the slow path */

  if (id >= self->n_sites || (self->sites[id].flags & SITE_IS_ORDERED) == 0 ||
      !capture_clock_line_contains (&context->line, ticks))
    return 0;

  if (kind == CAPTURE_RECORD_PAYLOAD && n_words >= 2)
    length = __atomic_load_n (&words[n_head_words++], __ATOMIC_RELAXED);
  else if (kind != CAPTURE_IMPL_RECORD_HIT)
    return 0;

  const Site *site = &self->sites[id];
  if (length > MIN (n_words - n_head_words, CAPTURE_MAX_REORDERED_WORDS) ||
      length < capture_site_classes[site->kind].n_words)
    return 0;

  int64_t time_ns = capture_clock_line_convert (&context->line, ticks, self->now_ns);
  *record = (CaptureProbeRecord){ MAX (context->last_ns, time_ns), site->site, site->kind,
                                  .n_words = (uint16_t) length };
  return n_head_words + record->n_words;
}

/* The fast path for async spans and signals. Returns the number of words consumed. */
static uint32_t
add_ordered_records (CaptureRecordDecoder *self,
                     CaptureThreadContext *context,
                     const uint64_t *words,
                     uint32_t n_words)
{
  CaptureProbeRecord record;
  uint32_t size = parse_ordered_record (self, context, words, n_words, &record);
  uint32_t n_consumed = 0;

  if (size == 0)
    return 0;

  /* Stores to the buffer cannot alias a local copy. */
  CaptureThreadContext local = *context;
  CaptureReorderCursor cursor = capture_reorder_buffer_acquire_cursor (self->reorder_buffer, local.thread,
                                                                       record.time_ns, record.n_words);

  while (size > 0 &&
         capture_reorder_cursor_add_record (&cursor, &record, words + n_consumed + size - record.n_words))
    {
      local.last_ns = record.time_ns;
      n_consumed += size;
      size = n_consumed < n_words
                 ? parse_ordered_record (self, &local, words + n_consumed, n_words - n_consumed, &record)
                 : 0;
    }

  context->last_ns = local.last_ns;
  capture_reorder_buffer_commit_cursor (self->reorder_buffer, &cursor, local.last_ns);
  return n_consumed;
}

/* Returns the time of the record at @words if it needs the earlier records of other threads, and otherwise
 * CAPTURE_TIME_MAX. A scope that ends outside any task, or gets an attribute, may be that of a suspended one.
 */
static int64_t
get_dependency_time (CaptureRecordDecoder *self,
                     CaptureThreadContext *context,
                     const uint64_t *words,
                     uint32_t n_words)
{
  uint64_t record = __atomic_load_n (&words[0], __ATOMIC_RELAXED);

  if ((record & CAPTURE_RECORD_KIND_MASK) != CAPTURE_RECORD_PAYLOAD)
    return CAPTURE_TIME_MAX;

  const Site *site = capture_decoder_get_site (self, record);
  if (!self->has_tasks)
    return CAPTURE_TIME_MAX;

  bool is_dependent = site->flags & SITE_IS_TASK;
  if (site->kind == CAPTURE_IMPL_SITE_SCOPE)
    is_dependent = !capture_writer_is_in_task (self->writer, context->thread);
  else if (site->flags & SITE_IS_ATTRIBUTE)
    is_dependent = capture_decoder_lacks_attribute_scope (self, context, words + 1, n_words - 1);
  if (!is_dependent)
    return CAPTURE_TIME_MAX;

  uint64_t ticks = context->base_ticks + (record >> CAPTURE_IMPL_TIME_SHIFT);
  if (!capture_clock_line_contains (&context->line, ticks))
    context->line = capture_clock_find_line (self->clock, self->clock_kind, ticks);

  return MAX (context->last_ns, capture_clock_line_convert (&context->line, ticks, self->now_ns));
}

/* Whether @record is known to be one that no fast path handles, and that depends on no other thread. */
static inline bool
is_log_or_flow (const CaptureRecordDecoder *self, uint64_t record)
{
  uint32_t id = capture_record_get_site (record);

  return id < self->n_sites &&
         (self->sites[id].kind == CAPTURE_IMPL_SITE_LOG_FORMAT || (self->sites[id].flags & SITE_IS_FLOW));
}

/* A CaptureDecodeFunc. */
static uint32_t
decode_records (CaptureRecordDecoder *self,
                CaptureThreadContext *context,
                const uint64_t *records,
                uint32_t n_records,
                int64_t until_ns,
                int64_t *blocked_ns)
{
  for (uint32_t i = 0; i < n_records;)
    {
      uint32_t n_zones;

      if (is_log_or_flow (self, __atomic_load_n (&records[i], __ATOMIC_RELAXED)))
        {
          i += add_record (self, context, records + i, n_records - i);
          continue;
        }

      i += add_ordered_records (self, context, records + i, n_records - i);
      if (i == n_records)
        break;

      capture_decoder_update_zone_keys (self);
      n_zones = add_zones (self, context, records + i, n_records - i);
      *blocked_ns =
          n_zones == 0 ? get_dependency_time (self, context, records + i, n_records - i) : CAPTURE_TIME_MAX;
      if (*blocked_ns != CAPTURE_TIME_MAX && *blocked_ns >= until_ns)
        return i;

      i += n_zones > 0 ? n_zones : add_record (self, context, records + i, n_records - i);
    }

  return n_records;
}

void
capture_record_decoder_add_records (CaptureRecordDecoder *self,
                                    CaptureThreadContext *context,
                                    const uint64_t *records,
                                    uint32_t n_records)
{
  self->now_ns = capture_clock_get_now (self->clock);
  context->line = (CaptureClockLine){ 0 };
  capture_task_sequencer_add_records (self->sequencer, context, records, n_records);
}

void
capture_record_decoder_call_in_order (CaptureRecordDecoder *self, const CaptureOrderedCall *call)
{
  capture_task_sequencer_add_call (self->sequencer, call);
}

static void
mark_inherited (CaptureRecordDecoder *self, guint thread)
{
  if (capture_writer_is_in_task (self->writer, thread))
    capture_writer_mark_task_inherited (self->writer, thread);
  else
    capture_writer_mark_inherited (self->writer, thread);
}

void
capture_record_decoder_inherit_zones (CaptureRecordDecoder *self,
                                      const CaptureThreadContext *context,
                                      const CaptureOpenZones *open,
                                      uint64_t ticks)
{
  double ns_per_tick = capture_clock_find_line (self->clock, self->clock_kind, ticks).ns_per_tick;

  for (uint32_t i = 0; i < open->depth; i++)
    {
      const Site *site = capture_decoder_get_site (self, (uint64_t) open->zones[i].site << 2);
      double age_ns = (double) (ticks - MIN (open->zones[i].ticks, ticks)) * ns_per_tick;
      CaptureAttribute age = { "began_earlier_ns",
                               capture_value_from_integer (llrint (CLAMP (age_ns, 0, 0x1p62))) };

      if (site->kind == SITE_INTERNAL)
        capture_writer_add_lost_begin (self->writer, context->thread, context->last_ns);
      if (site->kind == CAPTURE_SITE_TASK_ENTER)
        {
          mark_inherited (self, context->thread);
          capture_writer_enter_task (self->writer, context->thread, site->site, context->last_ns,
                                     open->zones[i].ticks);
        }
      if (!is_zone (site))
        continue;

      capture_writer_begin_scope (self->writer, context->thread, site->site, context->last_ns,
                                  open->zones[i].ticks);
      capture_writer_annotate_zone (self->writer, context->thread,
                                    &(CaptureAnnotation){ .attributes = &age, .n_attributes = 1 });
    }

  for (uint32_t i = 0; i < open->n_too_deep; i++)
    capture_writer_add_lost_begin (self->writer, context->thread, context->last_ns);
  mark_inherited (self, context->thread);
}

void
capture_record_decoder_flush_until (CaptureRecordDecoder *self, int64_t time_ns)
{
  capture_task_sequencer_flush_until (self->sequencer, time_ns);
  capture_reorder_buffer_flush_until (self->reorder_buffer, time_ns);
}

size_t
capture_record_decoder_count_unflushed (CaptureRecordDecoder *self)
{
  return capture_reorder_buffer_count_records (self->reorder_buffer) +
         capture_task_sequencer_count_words (self->sequencer) / 4;
}

guint
capture_record_decoder_map_site (CaptureRecordDecoder *self, uint32_t id)
{
  const Site *site = capture_decoder_get_site (self, (uint64_t) id << 2);

  return site->kind >= SITE_INTERNAL || site->kind == CAPTURE_IMPL_SITE_PROCESS_NAME ||
                 (site->flags & SITE_IS_FLOW)
             ? G_MAXUINT
             : site->site;
}

const char *
capture_record_decoder_read_process_name (CaptureRecordDecoder *self, uint32_t id)
{
  capture_decoder_get_site (self, (uint64_t) id << 2);
  return self->process_name;
}
