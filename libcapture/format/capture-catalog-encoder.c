/* Encodes the entries of a definition block. Each entry has a kind and a size, so a reader can skip unknown
 * entries, and unknown fields at the end of an entry. */
#include "capture-call-totals.h"
#include "capture-observed-event.h"

static void
put_entry (CaptureBuffer *out, CaptureEntryKind kind, const CaptureBuffer *fields)
{
  capture_put_uint (out, kind);
  capture_put_bytes (out, fields->data, fields->size);
}

void
capture_catalog_encode_event (CaptureBuffer *out, const CaptureEvent *event)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_uint (&fields, event->id);
  capture_put_uint (&fields, event->kind);
  capture_put_string (&fields, event->group);
  capture_put_string (&fields, event->name);
  put_entry (out, CAPTURE_ENTRY_EVENT, &fields);
}

void
capture_catalog_encode_function (CaptureBuffer *out, const CaptureEvent *event, const CaptureFunctionId *id)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_uint (&fields, event->id);
  capture_put_string (&fields, event->name);
  capture_put_string (&fields, id->name);
  capture_put_string (&fields, id->file);
  capture_put_uint (&fields, id->line);
  capture_put_uint (&fields, id->column);
  capture_put_string (&fields, id->module);
  capture_put_string (&fields, id->build_id);
  capture_put_uint (&fields, id->address);
  put_entry (out, CAPTURE_ENTRY_FUNCTION, &fields);
}

static void
put_optional_text (CaptureBuffer *fields, const char *text)
{
  capture_put_string (fields, text != nullptr ? text : "");
}

static void
put_thread_ref (CaptureBuffer *fields, const CaptureThreadRef *thread)
{
  capture_put_int (fields, thread->pid);
  capture_put_int (fields, thread->tid);
  put_optional_text (fields, thread->name);
}

void
capture_catalog_encode_stall (CaptureBuffer *out, guint event_id, const CaptureStall *stall)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_uint (&fields, event_id);
  capture_put_uint (&fields, stall->kind);
  put_optional_text (&fields, stall->syscall);
  put_optional_text (&fields, stall->path);
  capture_put_uint (&fields, stall->lock_address);
  put_optional_text (&fields, stall->lock_type);
  put_optional_text (&fields, stall->lock_name);
  put_thread_ref (&fields, &stall->owner);
  put_thread_ref (&fields, &stall->waker);
  if (stall->kind == CAPTURE_CAUSE_GC)
    capture_put_uint (&fields, stall->generation);
  put_entry (out, CAPTURE_ENTRY_STALL, &fields);
}

void
capture_catalog_encode_site (CaptureBuffer *out, guint id, const CaptureSite *site)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_uint (&fields, id);
  capture_put_uint (&fields, site->event->id);
  capture_put_string (&fields, site->file);
  capture_put_uint (&fields, site->line);
  capture_put_string (&fields, site->function);
  put_entry (out, CAPTURE_ENTRY_SITE, &fields);
}

void
capture_catalog_encode_task_site (CaptureBuffer *out, guint id, guint base_site, guint parent_site)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_uint (&fields, id);
  capture_put_uint (&fields, base_site);
  capture_put_uint (&fields, parent_site);
  put_entry (out, CAPTURE_ENTRY_TASK_SITE, &fields);
}

void
capture_catalog_encode_process (CaptureBuffer *out, const CaptureProcess *process)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_uint (&fields, process->id);
  capture_put_int (&fields, process->pid);
  capture_put_string (&fields, process->name);
  capture_put_string (&fields, process->host);
  capture_put_int (&fields, process->rank);
  capture_put_int (&fields, process->device);
  capture_put_int (&fields, process->end_ns);
  if (process->is_pseudo || process->probe_order != process->id + 1)
    capture_put_uint (&fields, process->is_pseudo ? 1 : 0);
  if (process->probe_order != process->id + 1)
    capture_put_uint (&fields, process->probe_order);
  put_entry (out, CAPTURE_ENTRY_PROCESS, &fields);
}

void
capture_catalog_encode_thread (CaptureBuffer *out, const CaptureThread *thread)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_uint (&fields, thread->id);
  capture_put_uint (&fields, thread->process);
  capture_put_int (&fields, thread->tid);
  capture_put_string (&fields, thread->name);
  capture_put_uint (&fields, (uint64_t) thread->start_ns);
  capture_put_int (&fields, thread->end_ns);
  if (thread->probe_order != thread->id + 1)
    capture_put_uint (&fields, thread->probe_order);
  put_entry (out, CAPTURE_ENTRY_THREAD, &fields);
}

void
capture_catalog_encode_track (CaptureBuffer *out, const CaptureTrack *track)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_uint (&fields, track->id);
  capture_put_uint (&fields, track->kind);
  capture_put_int (&fields, track->process == CAPTURE_NO_PROCESS ? -1 : (int64_t) track->process);
  capture_put_int (&fields, track->number);
  capture_put_string (&fields, track->name);
  capture_put_uint (&fields, (uint64_t) track->start_ns);
  capture_put_int (&fields, track->end_ns);
  put_entry (out, CAPTURE_ENTRY_TRACK, &fields);
}

void
capture_catalog_encode_loss (CaptureBuffer *out, const CaptureLoss *loss)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_int (&fields, loss->thread == CAPTURE_NO_THREAD ? -1 : (int64_t) loss->thread);
  capture_put_uint (&fields, (uint64_t) loss->from_ns);
  capture_put_uint (&fields, (uint64_t) loss->to_ns);
  capture_put_uint (&fields, loss->n_lost);
  if (capture_lost_records_sum (&loss->records) > 0)
    for (CaptureLostKind kind = 0; kind < CAPTURE_N_LOST_KINDS; kind++)
      capture_put_uint (&fields, loss->records.by_kind[kind]);
  put_entry (out, CAPTURE_ENTRY_LOSS, &fields);
}

void
capture_catalog_encode_warning (CaptureBuffer *out, const CaptureWarning *warning)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_uint (&fields, warning->id);
  capture_put_uint (&fields, warning->kind);
  capture_put_uint (&fields, warning->count);
  capture_put_uint (&fields, (uint64_t) warning->time_ns);
  capture_put_uint (&fields, warning->thread);
  capture_put_uint (&fields, warning->site);
  capture_put_uint (&fields, warning->other_site);
  capture_diagnostic_encode (warning->diagnostic, &fields);
  put_entry (out, CAPTURE_ENTRY_WARNING, &fields);
}

void
capture_catalog_encode_progress (CaptureBuffer *out, const CaptureProgress *progress)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_uint (&fields, (uint64_t) progress->end_ns);
  capture_put_uint (&fields, progress->n_unmatched_ends);
  capture_put_uint (&fields, progress->is_finished ? 1 : 0);
  capture_put_uint (&fields, progress->chain.base);
  if (progress->chain.extension != 0)
    capture_put_uint (&fields, progress->chain.extension);
  put_entry (out, CAPTURE_ENTRY_PROGRESS, &fields);
}

void
capture_catalog_encode_origin (CaptureBuffer *out, const CaptureOrigin *origin)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_int (&fields, origin->wall_ns);
  capture_put_int (&fields, origin->monotonic_ns);
  if (origin->run_id != 0)
    capture_put_uint (&fields, origin->run_id);
  put_entry (out, CAPTURE_ENTRY_ORIGIN, &fields);
}

void
capture_catalog_encode_weight (CaptureBuffer *out, CaptureWeight weight, int64_t unit_ns)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_uint (&fields, weight);
  capture_put_uint (&fields, (uint64_t) unit_ns);
  put_entry (out, CAPTURE_ENTRY_WEIGHT, &fields);
}

void
capture_catalog_encode_call_totals (CaptureBuffer *out, const void *totals, size_t size)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_uint (&fields, CAPTURE_WEIGHT_TIME);
  capture_put_uint (&fields, 1);
  capture_put_bytes (&fields, size > 0 ? totals : "", size);
  put_entry (out, CAPTURE_ENTRY_WEIGHT, &fields);
}

void
capture_catalog_encode_statistics_only (CaptureBuffer *out,
                                        uint64_t n_lost,
                                        const CaptureLostRecords *records)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_uint (&fields, n_lost);
  for (CaptureLostKind kind = 0; kind < CAPTURE_N_LOST_KINDS; kind++)
    capture_put_uint (&fields, records->by_kind[kind]);
  put_entry (out, CAPTURE_ENTRY_STATISTICS_ONLY, &fields);
}

void
capture_catalog_encode_statistics (CaptureBuffer *out,
                                   const CaptureStoredStatistics *head,
                                   CaptureCursor tree)
{
  g_auto (CaptureBuffer) fields = { 0 };

  capture_put_uint (&fields, head->block_kind);
  capture_put_uint (&fields, head->owner);
  capture_put_uint (&fields, head->n_spans);
  capture_put_uint (&fields, head->n_unfinished);
  capture_put_bytes (&fields, tree.at, capture_cursor_get_remaining (&tree));
  put_entry (out, CAPTURE_ENTRY_STATISTICS, &fields);
}
