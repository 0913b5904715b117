/* Defines, renames and ends the owners of streams: processes, threads and tracks. */
#include "capture-writer-internal.h"
#include "capture-writer-flows.h"
#include "capture-writer-statistics.h"

static guint
add_process (CaptureWriter *self, int64_t pid, const char *name, const char *host, guint probe_order)
{
  CaptureWriterProcess *process = g_new0 (CaptureWriterProcess, 1);

  process->definition = (CaptureProcess){ self->processes->len,
                                          pid,
                                          capture_writer_intern_text (self, name),
                                          capture_writer_intern_text (self, host),
                                          -1,
                                          -1,
                                          CAPTURE_NO_END,
                                          false,
                                          probe_order };
  g_ptr_array_add (self->processes, process);
  capture_catalog_encode_process (capture_writer_get_definitions (self), &process->definition);

  return process->definition.id;
}

guint
capture_writer_add_process (CaptureWriter *self, int64_t pid, const char *name, const char *host)
{
  return add_process (self, pid, name, host, ++self->last_process_order);
}

guint
capture_writer_add_observed_process (CaptureWriter *self, int64_t pid, const char *name, const char *host)
{
  return add_process (self, pid, name, host, 0);
}

void
capture_writer_set_process_order (CaptureWriter *self, guint process_id, guint probe_order)
{
  CaptureWriterProcess *process = g_ptr_array_index (self->processes, process_id);

  if (probe_order == 0 || process->definition.probe_order != 0)
    return;

  process->definition.probe_order = probe_order;
  self->last_process_order = MAX (self->last_process_order, probe_order);
  capture_catalog_encode_process (capture_writer_get_definitions (self), &process->definition);
}

void
capture_writer_mark_process_probed (CaptureWriter *self, guint process)
{
  capture_writer_set_process_order (self, process, self->last_process_order + 1);
}

static guint
add_thread (CaptureWriter *self,
            guint process,
            int64_t tid,
            const char *name,
            int64_t start_ns,
            guint probe_order)
{
  CaptureThread thread = { capture_writer_allocate_thread_id (self),
                           process,
                           tid,
                           capture_writer_intern_text (self, name),
                           capture_writer_clamp_time (start_ns),
                           CAPTURE_NO_END,
                           probe_order };

  g_return_val_if_fail (process < self->processes->len, 0);

  capture_writer_ensure_zones (self, (CaptureStreamId){ CAPTURE_STREAM_ZONES, thread.id })->thread = thread;
  capture_catalog_encode_thread (capture_writer_get_definitions (self), &thread);
  if (self->sink != nullptr)
    self->sink->add_thread (self->sink, &thread);

  return thread.id;
}

guint
capture_writer_add_thread (CaptureWriter *self,
                           guint process,
                           int64_t tid,
                           const char *name,
                           int64_t start_ns)
{
  return add_thread (self, process, tid, name, start_ns, ++self->last_thread_order);
}

guint
capture_writer_add_observed_thread (CaptureWriter *self,
                                    guint process,
                                    int64_t tid,
                                    const char *name,
                                    int64_t start_ns)
{
  return add_thread (self, process, tid, name, start_ns, 0);
}

void
capture_writer_set_thread_order (CaptureWriter *self, guint thread, guint probe_order)
{
  CaptureThread *definition = &capture_writer_get_thread_zones (self, thread)->thread;

  if (probe_order == 0 || definition->probe_order != 0)
    return;

  definition->probe_order = probe_order;
  self->last_thread_order = MAX (self->last_thread_order, probe_order);
  capture_catalog_encode_thread (capture_writer_get_definitions (self), definition);
}

void
capture_writer_mark_thread_probed (CaptureWriter *self, guint thread)
{
  capture_writer_set_thread_order (self, thread, self->last_thread_order + 1);
}

guint
capture_writer_add_track (CaptureWriter *self, CaptureTrack track)
{
  g_return_val_if_fail (track.process == CAPTURE_NO_PROCESS || track.process < self->processes->len, 0);

  track.id = self->tracks->len;
  track.name = capture_writer_intern_text (self, track.name);
  track.start_ns = capture_writer_clamp_time (track.start_ns);
  track.end_ns = CAPTURE_NO_END;
  g_array_append_val (self->tracks, track);
  capture_catalog_encode_track (capture_writer_get_definitions (self), &track);

  return track.id;
}

void
capture_writer_label_process (CaptureWriter *self, guint process_id, int64_t rank, int64_t device)
{
  CaptureWriterProcess *process = g_ptr_array_index (self->processes, process_id);

  process->definition.rank = rank;
  process->definition.device = device;
  capture_catalog_encode_process (capture_writer_get_definitions (self), &process->definition);
}

void
capture_writer_mark_process_pseudo (CaptureWriter *self, guint process_id)
{
  CaptureWriterProcess *process = g_ptr_array_index (self->processes, process_id);

  process->definition.is_pseudo = true;
  capture_catalog_encode_process (capture_writer_get_definitions (self), &process->definition);
}

void
capture_writer_stop_process (CaptureWriter *self, guint process, int64_t time_ns)
{
  ((CaptureWriterProcess *) g_ptr_array_index (self->processes, process))->stop_ns = MAX (time_ns, 1);
}

void
capture_writer_rename_thread (CaptureWriter *self, guint thread, const char *name)
{
  CaptureThread *definition = &capture_writer_get_thread_zones (self, thread)->thread;
  const char *interned = capture_writer_intern_text (self, capture_writer_limit_thread_name (self, name));

  if (definition->name == interned)
    return;

  definition->name = interned;
  capture_catalog_encode_thread (capture_writer_get_definitions (self), definition);
}

void
capture_writer_rename_process (CaptureWriter *self, guint process_id, const char *name)
{
  CaptureWriterProcess *process = g_ptr_array_index (self->processes, process_id);
  const char *interned = capture_writer_intern_text (self, name);

  if (process->definition.name == interned)
    return;

  process->definition.name = interned;
  capture_catalog_encode_process (capture_writer_get_definitions (self), &process->definition);
}

void
capture_writer_rename_thread_process (CaptureWriter *self, guint thread, const char *name)
{
  capture_writer_rename_process (self, capture_writer_get_thread_zones (self, thread)->thread.process, name);
}

void
capture_writer_extend_thread (CaptureWriter *self, guint thread_id, int64_t time_ns)
{
  CaptureThread *thread = &capture_writer_get_thread_zones (self, thread_id)->thread;
  CaptureWriterProcess *process = g_ptr_array_index (self->processes, thread->process);

  time_ns = capture_writer_clamp_time (time_ns);
  self->progress.end_ns = MAX (self->progress.end_ns, time_ns);

  if (time_ns < thread->start_ns || (thread->end_ns != CAPTURE_NO_END && time_ns > thread->end_ns))
    {
      *(time_ns < thread->start_ns ? &thread->start_ns : &thread->end_ns) = time_ns;
      capture_catalog_encode_thread (capture_writer_get_definitions (self), thread);
    }
  if (process->definition.end_ns != CAPTURE_NO_END && time_ns > process->definition.end_ns)
    {
      process->definition.end_ns = time_ns;
      capture_catalog_encode_process (capture_writer_get_definitions (self), &process->definition);
    }
}

void
capture_writer_extend_thread_definition (CaptureWriter *self, CaptureThread *definition, int64_t time_ns)
{
  definition->start_ns = MIN (definition->start_ns, time_ns);
  definition->end_ns = time_ns > definition->end_ns ? CAPTURE_NO_END : definition->end_ns;
  capture_catalog_encode_thread (capture_writer_get_definitions (self), definition);
}

/* Returns the owner's zone writer for @kind, or null if it has none. */
static CaptureZoneWriter *
find_zones (CaptureWriter *self, CaptureStreamKind kind, CaptureOwnerKind owner_kind, guint owner)
{
  return capture_stream_get_class (kind)->owner_kind == owner_kind && owner < self->zone_writers[kind]->len
             ? g_ptr_array_index (self->zone_writers[kind], owner)
             : nullptr;
}

/* Returns @time_ns, or the time of the owner's last zone record if that is later, and extends the trace to
 * it. */
static int64_t
compute_owner_end (CaptureWriter *self, CaptureOwnerKind owner_kind, guint owner, int64_t time_ns)
{
  time_ns = capture_writer_clamp_time (time_ns);
  for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    {
      const CaptureZoneWriter *zones = find_zones (self, kind, owner_kind, owner);

      if (zones != nullptr)
        time_ns = MAX (time_ns, zones->last_ns);
    }

  self->progress.end_ns = MAX (self->progress.end_ns, time_ns);
  return time_ns;
}

/* Writes the last zone blocks of an owner that has ended, and frees their buffers. */
static void
finish_zones (CaptureWriter *self, CaptureOwnerKind owner_kind, guint owner)
{
  for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    {
      CaptureZoneWriter *zones = find_zones (self, kind, owner_kind, owner);

      if (zones != nullptr)
        capture_writer_release_zones (self, zones, true);
    }
}

void
capture_writer_end_thread (CaptureWriter *self, guint thread_id, int64_t time_ns)
{
  CaptureThread *thread = &capture_writer_get_thread_zones (self, thread_id)->thread;

  thread->end_ns = compute_owner_end (self, CAPTURE_OWNER_THREAD, thread_id, MAX (time_ns, thread->start_ns));
  capture_catalog_encode_thread (capture_writer_get_definitions (self), thread);
  capture_writer_release_observed_thread (self, thread_id);
  finish_zones (self, CAPTURE_OWNER_THREAD, thread_id);
  capture_writer_flush_thread_flows (self, thread_id);
}

void
capture_writer_end_track (CaptureWriter *self, guint track_id, int64_t time_ns)
{
  CaptureTrack *track = &g_array_index (self->tracks, CaptureTrack, track_id);

  track->end_ns = compute_owner_end (self, CAPTURE_OWNER_TRACK, track_id, MAX (time_ns, track->start_ns));
  capture_catalog_encode_track (capture_writer_get_definitions (self), track);
  finish_zones (self, CAPTURE_OWNER_TRACK, track_id);
}

void
capture_writer_end_process (CaptureWriter *self, guint process_id, int64_t time_ns)
{
  CaptureWriterProcess *process = g_ptr_array_index (self->processes, process_id);

  process->definition.end_ns = capture_writer_clamp_time (time_ns);
  self->progress.end_ns = MAX (self->progress.end_ns, process->definition.end_ns);
  capture_catalog_encode_process (capture_writer_get_definitions (self), &process->definition);
  capture_writer_release_observed_process (self, process_id);
}
