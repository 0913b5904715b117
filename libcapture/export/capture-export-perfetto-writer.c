/* Writes the packets and track descriptors of a Perfetto trace. */
#include "capture-export-perfetto-private.h"

void
capture_perfetto_writer_open_packet (CapturePerfettoWriter *self, guint flags)
{
  if (!self->is_sequence_started)
    flags |= FLAG_STATE_CLEARED;
  self->is_sequence_started = true;

  self->packet = capture_proto_open (self->bytes, TRACE_PACKET);
  capture_proto_put_uint (self->bytes, PACKET_SEQUENCE, self->sequence);
  if (flags != 0)
    capture_proto_put_uint (self->bytes, PACKET_FLAGS, flags);
}

void
capture_perfetto_writer_write_packet (CapturePerfettoWriter *self)
{
  capture_proto_close (self->bytes, self->message);
  capture_proto_close (self->bytes, self->packet);
  fwrite (self->bytes->str, 1, self->bytes->len, self->iterator->out);
  g_string_truncate (self->bytes, 0);
}

guint
capture_perfetto_writer_open_track (CapturePerfettoWriter *self)
{
  capture_perfetto_writer_open_packet (self, 0);
  self->message = capture_proto_open (self->bytes, PACKET_TRACK);
  capture_proto_put_uint (self->bytes, TRACK_UUID, ++self->n_tracks);
  return self->n_tracks;
}

guint
capture_perfetto_writer_ensure_process_track (CapturePerfettoWriter *self, guint process_id)
{
  const CaptureMappedId *process = &self->ids->processes[process_id];

  if (self->process_tracks[process_id] != 0)
    return self->process_tracks[process_id];

  self->process_tracks[process_id] = capture_perfetto_writer_open_track (self);
  size_t descriptor = capture_proto_open (self->bytes, TRACK_PROCESS);
  capture_proto_put_uint (self->bytes, PROCESS_PID, process->number);
  capture_proto_put_string (self->bytes, PROCESS_NAME, process->name);
  capture_proto_close (self->bytes, descriptor);
  capture_perfetto_writer_write_packet (self);
  return self->process_tracks[process_id];
}

guint
capture_perfetto_writer_ensure_thread_track (CapturePerfettoWriter *self, guint thread_id)
{
  if (self->thread_tracks[thread_id] != 0)
    return self->thread_tracks[thread_id];

  guint process_id = self->iterator->stats->threads[thread_id]->thread->process;
  capture_perfetto_writer_ensure_process_track (self, process_id);

  self->thread_tracks[thread_id] = capture_perfetto_writer_open_track (self);
  size_t descriptor = capture_proto_open (self->bytes, TRACK_THREAD);
  capture_proto_put_uint (self->bytes, THREAD_PID, self->ids->processes[process_id].number);
  capture_proto_put_uint (self->bytes, THREAD_TID, self->ids->threads[thread_id].number);
  capture_proto_put_string (self->bytes, THREAD_NAME, self->ids->threads[thread_id].name);
  capture_proto_close (self->bytes, descriptor);
  capture_perfetto_writer_write_packet (self);
  return self->thread_tracks[thread_id];
}

size_t
capture_perfetto_open_entry (GString *bytes, guint field, guint id, const char *text)
{
  size_t entry = capture_proto_open (bytes, field);

  capture_proto_put_uint (bytes, ENTRY_IID, id);
  capture_proto_put_string (bytes, ENTRY_TEXT, text);
  return entry;
}
