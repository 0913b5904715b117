/* Decodes the payloads that no fast path handles, and passes them to the writer or the reorder buffer. */

#include "capture-decoder-state-private.h"

#include "capture-log-formatter-private.h"
#include "capture-record-value-private.h"
#include "capture-span-impl.h"
#include "writer/capture-writer-flows.h"
#include "writer/capture-writer-observed.h"
#include "writer/capture-writer-lock.h"
#include "writer/capture-writer-tasks.h"

static bool
is_for_zone (CaptureRecordDecoder *self, const CaptureThreadContext *context, const Site *site)
{
  return (site->flags & SITE_IS_DATA) &&
         !g_hash_table_contains (self->started_keys, GUINT_TO_POINTER (site->key)) &&
         capture_writer_is_in_zone (self->writer, context->thread, site->zone_site);
}

void
capture_decoder_report_unnamed (CaptureRecordDecoder *self)
{
  if (!self->has_reported_unnamed)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_SITE_TABLE_FULL);
  self->has_reported_unnamed = true;
}

/* A control record of an unknown kind is skipped. */
static void
add_control_record (CaptureRecordDecoder *self,
                    const CaptureThreadContext *context,
                    const uint64_t *words,
                    uint32_t n_words)
{
  if (n_words >= 1 && words[0] == CAPTURE_CONTROL_UNNAMED)
    {
      uint64_t kind = n_words >= 2 ? __atomic_load_n (&words[1], __ATOMIC_RELAXED) : CAPTURE_N_LOST_KINDS;

      capture_decoder_report_unnamed (self);
      if (kind < CAPTURE_N_LOST_KINDS)
        capture_writer_count_lost_records (self->writer, context->last_ns, (CaptureLostKind) kind, 1);
    }
  else if (n_words >= 2 && words[0] == CAPTURE_CONTROL_FORK)
    capture_writer_save_fork_stack (self->writer, context->thread, words[1]);
  else if (n_words >= 2 && words[0] == CAPTURE_CONTROL_PAYLOAD_TAIL)
    capture_payload_assembler_add_part (self->assembler, context->thread, words[1], words + 2, n_words - 2);
}

/* A scope that ends on another thread than it began on waits until that thread has been read. */
static void
add_scope_end (CaptureRecordDecoder *self,
               const CaptureThreadContext *context,
               const Site *site,
               const uint64_t *payload,
               uint32_t n_words)
{
  CaptureScopeId id = { (uint32_t) payload[CAPTURE_SCOPE_END_THREAD],
                        payload[CAPTURE_SCOPE_END_START_TICKS] };
  int64_t time_ns = context->last_ns;

  if (n_words > CAPTURE_SCOPE_END_TICKS)
    time_ns = MIN (time_ns, capture_record_decoder_convert_ticks (self, payload[CAPTURE_SCOPE_END_TICKS]));

  if (id.thread_number == 0 && n_words > CAPTURE_SCOPE_END_TICKS)
    capture_writer_mark_scope_uncertain (self->writer, context->thread, site->site, time_ns, id.start_ticks);
  else if (id.thread_number == 0)
    capture_writer_suspend_scope (self->writer, context->thread, site->site, time_ns, id.start_ticks);
  else if (id.thread_number == context->number)
    capture_writer_end_scope (self->writer, context->thread, site->site, time_ns, id);
  else if (!capture_writer_end_task_scope (self->writer, context->thread, site->site, time_ns, id))
    capture_reorder_buffer_add_record (
        self->reorder_buffer, context->thread,
        &(CaptureProbeRecord){ .time_ns = time_ns, .site = site->site, .kind = site->kind, .n_words = 2 },
        (const uint64_t[]){ id.thread_number, id.start_ticks });
}

/* @payload is the flops, the bytes, and a scope's start ticks and site. */
static bool
add_scope_work (CaptureRecordDecoder *self, const CaptureThreadContext *context, const uint64_t *payload)
{
  const Site *scope = capture_decoder_get_site (self, payload[3]);

  return scope->kind == CAPTURE_IMPL_SITE_SCOPE &&
         capture_writer_add_scope_work (self->writer, context->thread, scope->site, payload[2],
                                        (uint64_t) MAX ((int64_t) payload[0], 0),
                                        (uint64_t) MAX ((int64_t) payload[1], 0));
}

static void
add_task_record (CaptureRecordDecoder *self,
                 const CaptureThreadContext *context,
                 const Site *site,
                 const uint64_t *payload,
                 uint32_t n_words)
{
  if (site->kind == CAPTURE_SITE_TASK_LEAVE)
    capture_writer_leave_task (self->writer, context->thread, context->last_ns);
  else if (n_words == 0)
    capture_record_decoder_report_corruption (self);
  else if (site->kind == CAPTURE_SITE_TASK_ENTER)
    capture_writer_enter_task (self->writer, context->thread, site->site, context->last_ns, payload[0]);
  else if (site->kind == CAPTURE_SITE_TASK_BEGIN)
    capture_writer_begin_task (self->writer, context->thread, site->site, context->last_ns, payload[0]);
  else
    capture_writer_end_task (self->writer, context->thread, context->last_ns, payload[0]);
}

/* Whether the writer has the scope @id of another thread, and may change it now. */
static bool
is_foreign_scope_known (CaptureRecordDecoder *self, guint thread, const Site *scope, CaptureScopeId id)
{
  return capture_writer_has_task_scope (self->writer, thread, scope->site, id) ||
         (!capture_writer_is_shared (self->writer) &&
          capture_writer_has_scope (self->writer, thread, scope->site, id));
}

bool
capture_decoder_lacks_attribute_scope (CaptureRecordDecoder *self,
                                       const CaptureThreadContext *context,
                                       const uint64_t *words,
                                       uint32_t n_words)
{
  if (n_words < 3 || (__atomic_load_n (&words[0], __ATOMIC_RELAXED) & CAPTURE_IMPL_PAYLOAD_HAS_SCOPE) == 0)
    return false;

  uint64_t tag = __atomic_load_n (&words[2], __ATOMIC_RELAXED);
  if (tag >> 32 == 0)
    return false;

  const Site *scope = capture_decoder_get_site (self, tag);
  return is_zone (scope) && !is_foreign_scope_known (self, context->thread, scope,
                                                     (CaptureScopeId){ (uint32_t) (tag >> 32), words[1] });
}

/* @payload is the scope's start ticks and tag, and the value. If the scope began on another thread, whose
 * records have yet to be read, the attribute waits for them. */
static void
add_scope_attribute (CaptureRecordDecoder *self,
                     const CaptureThreadContext *context,
                     const CaptureProbeRecord *record,
                     const uint64_t *payload)
{
  uint64_t tag = __atomic_load_n (&payload[1], __ATOMIC_RELAXED);
  const Site *scope = capture_decoder_get_site (self, tag);
  CaptureScopeId id = { tag >> 32 != 0 ? (uint32_t) (tag >> 32) : context->number, payload[0] };

  /* The zone was not recorded either. */
  if (!is_zone (scope))
    return;

  if (id.thread_number == context->number || is_foreign_scope_known (self, context->thread, scope, id))
    {
      CaptureAttribute attribute = { capture_writer_get_site_key (self->writer, record->site),
                                     capture_record_decode_value (record->kind, payload + 2,
                                                                  record->n_words - 2U, &self->value_text) };

      capture_writer_set_scope_attribute (self->writer, context->thread, record->site, record->time_ns,
                                          scope->site, id, &attribute);
      return;
    }

  g_autofree uint64_t *copy = g_memdup2 (payload, record->n_words * sizeof *payload);
  copy[1] = (uint64_t) id.thread_number << 32 | scope->site;
  capture_reorder_buffer_add_record (self->reorder_buffer, context->thread, record, copy);
}

/* @flags is the record's length word. */
static void
add_attribute (CaptureRecordDecoder *self,
               const CaptureThreadContext *context,
               const Site *site,
               const uint64_t *payload,
               uint32_t n_words,
               uint64_t flags)
{
  bool has_scope = (flags & CAPTURE_IMPL_PAYLOAD_HAS_SCOPE) != 0;
  CaptureProbeRecord record = { context->last_ns, site->site, site->kind,
                                .n_words = (uint16_t) MIN (n_words, CAPTURE_MAX_REORDERED_WORDS) };

  if (flags & (CAPTURE_IMPL_PAYLOAD_IS_UNSIGNED | CAPTURE_IMPL_PAYLOAD_IS_JSON))
    record.kind |= CAPTURE_RECORD_VALUE_IS_JSON;

  if (n_words < capture_site_classes[site->kind].n_words + (has_scope ? 2 : 0))
    capture_record_decoder_report_corruption (self);
  else if (site->flags & SITE_IS_ORDERED)
    capture_reorder_buffer_add_record (self->reorder_buffer, context->thread, &record, payload);
  else if (has_scope)
    add_scope_attribute (self, context, &record, payload);
  else
    capture_writer_set_zone_attribute (
        self->writer, context->thread, site->site, context->last_ns,
        &(CaptureAttribute){
            capture_writer_get_site_key (self->writer, site->site),
            capture_record_decode_value (record.kind, payload, record.n_words, &self->value_text) });
}

void
capture_decoder_add_probe_record (CaptureRecordDecoder *self,
                                  const CaptureThreadContext *context,
                                  const Site *site,
                                  const uint64_t *payload,
                                  uint32_t n_words)
{
  if (site->kind == SITE_IGNORED)
    return;
  if (site->kind == CAPTURE_IMPL_SITE_GC_START || site->kind == CAPTURE_IMPL_SITE_GC_STOP)
    {
      capture_writer_set_collection (self->writer, context->thread, context->last_ns,
                                     n_words > 0 ? (uint8_t) payload[0] : CAPTURE_NO_COLLECTION);
      return;
    }
  if (site->kind == CAPTURE_IMPL_SITE_PROCESS_NAME)
    {
      capture_writer_rename_thread_process (self->writer, context->thread, self->process_name);
      return;
    }
  if (site->flags & SITE_IS_TASK)
    {
      add_task_record (self, context, site, payload, n_words);
      return;
    }
  if (site->kind == CAPTURE_IMPL_SITE_SCOPE && n_words >= CAPTURE_SCOPE_END_TICKS)
    {
      add_scope_end (self, context, site, payload, n_words);
      return;
    }
  if ((site->flags & SITE_IS_DATA) && n_words >= 2 &&
      capture_writer_add_scope_data (self->writer, context->thread, site->zone_site, context->last_ns,
                                     payload[1],
                                     capture_record_decode_value (site->kind, payload, 1, nullptr)))
    return;
  if (site->kind == CAPTURE_IMPL_SITE_WORK && n_words >= 4 && add_scope_work (self, context, payload))
    return;
  if (is_zone (site) || (site->flags & SITE_IS_ATTRIBUTE) ||
      n_words < capture_site_classes[site->kind].n_words)
    {
      capture_record_decoder_report_corruption (self);
      return;
    }

  if (site->kind == CAPTURE_IMPL_SITE_WORK)
    capture_writer_add_work (self->writer, context->thread, site->site, context->last_ns,
                             (uint64_t) MAX ((int64_t) payload[0], 0),
                             (uint64_t) MAX ((int64_t) payload[1], 0));
  else if (site->flags & SITE_IS_FLOW)
    capture_writer_add_flow_end (self->writer, context->thread, context->last_ns,
                                 site->kind == CAPTURE_IMPL_SITE_FLOW_IN ? CAPTURE_FLOW_IN : CAPTURE_FLOW_OUT,
                                 payload[0]);
  else if (is_for_zone (self, context, site))
    capture_writer_add_datum (self->writer, context->thread, site->zone_site, context->last_ns,
                              capture_record_decode_value (site->kind, payload, 1, nullptr));
  else
    capture_reorder_buffer_add_record (
        self->reorder_buffer, context->thread,
        &(CaptureProbeRecord){ .time_ns = context->last_ns,
                               .site = site->site,
                               .kind = site->kind,
                               .n_words = (uint16_t) MIN (n_words, CAPTURE_MAX_REORDERED_WORDS) },
        payload);
}

static void
add_log_arguments (CaptureRecordDecoder *self,
                   const CaptureThreadContext *context,
                   const Site *site,
                   const uint64_t *payload,
                   uint32_t n_words)
{
  GString *line = self->log_line;

  if (!capture_log_formatter_format_line (self->log_formatters->pdata[site->formatter], payload, n_words,
                                          line))
    {
      capture_record_decoder_report_corruption (self);
      return;
    }

  capture_reorder_buffer_add_record (
      self->reorder_buffer, context->thread,
      &(CaptureProbeRecord){ context->last_ns, site->site, CAPTURE_IMPL_SITE_LOG,
                             .n_words =
                                 (uint16_t) MIN (line->len / sizeof *payload, CAPTURE_MAX_REORDERED_WORDS) },
      (const uint64_t *) (const void *) line->str);
}

static void
add_whole_payload (CaptureRecordDecoder *self,
                   const CaptureThreadContext *context,
                   const Site *site,
                   const uint64_t *payload,
                   uint32_t n_words,
                   uint64_t length_word)
{
  if (site->kind == CAPTURE_IMPL_SITE_LOG_FORMAT)
    add_log_arguments (self, context, site, payload, n_words);
  else if (site->flags & SITE_IS_ATTRIBUTE)
    add_attribute (self, context, site, payload, n_words, length_word);
  else
    capture_decoder_add_probe_record (self, context, site, payload, n_words);
}

uint32_t
capture_decoder_add_payload (CaptureRecordDecoder *self,
                             const CaptureThreadContext *context,
                             const Site *site,
                             const uint64_t *words,
                             uint32_t n_words)
{
  uint64_t length_word = n_words > 0 ? __atomic_load_n (&words[0], __ATOMIC_RELAXED) : 0;
  uint32_t n_tail_words = (uint32_t) (length_word >> CAPTURE_PAYLOAD_TAIL_SHIFT);
  uint32_t length = (uint32_t) length_word;

  if (length >= n_words)
    {
      capture_record_decoder_report_corruption (self);
      return n_words;
    }

  if (site->kind == SITE_INTERNAL)
    add_control_record (self, context, words + 1, length);
  else if (n_tail_words == 0)
    add_whole_payload (self, context, site, words + 1, length, length_word);
  else
    {
      g_autoptr (GArray) whole = capture_payload_assembler_finish_payload (self->assembler, context->thread,
                                                                           words + 1, length, n_tail_words);

      if (whole != nullptr)
        add_whole_payload (self, context, site, (const uint64_t *) (void *) whole->data, whole->len,
                           length_word);
    }

  return 1 + length;
}
