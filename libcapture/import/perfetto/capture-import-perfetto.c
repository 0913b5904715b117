/* Reads the packets of a Perfetto trace, one at a time. See capture-import-perfetto-private.h. */
#include "config.h"

#include "capture-import-perfetto-private.h"
#include "format/capture-perfetto-sequence.h"
#include "import/capture-importers.h"

#include <glib/gi18n-lib.h>
#include <zlib.h>
#include <zstd.h>

#define PACKET_TAG 0x0a
#define MAX_TRACKS 2000000
#define MAX_SEQUENCES 200000
#define MAX_MACHINES 10000
#define PACKETS_PER_CHECK 64

/* Perfetto limits a compressed packet to half a megabyte. */
#define MAX_DECOMPRESSED_SIZE ((size_t) 32 * 1024 * 1024)

#define FLAG_CLEARED 1
#define FLAG_NEEDS_STATE 2

enum
{
  THREAD_REFERENCE_US = 6,
  CHROME_METADATA = 2,
  CHROME_STRING_TABLE = 3,
  STATS_BUFFER = 1,
  BUFFER_CHUNKS_OVERWRITTEN = 3,
  BUFFER_CHUNKS_DISCARDED = 18,
};

typedef struct
{
  CapturePerfettoTracks *tracks;
  GHashTable *clocks;
  int64_t clock_offset_ns;
} Machine;

typedef struct
{
  CaptureImport *import;
  CapturePerfettoEvents *events;
  GHashTable *machines; /* by id; the host's is 0 */
  GHashTable *sequences;
  guint n_track_entries; /* these two are of all machines */
  guint n_clocks;
  CaptureBuffer second_pass_fields; /* the fields of one packet that the second pass needs */
  uint8_t *decompressed;            /* nullptr until it is needed */
  const char *packet_start;
  CapturePerfettoSequence *last_sequence; /* these two are of the previous packet of the second pass */
  const Machine *last_machine;
  uint64_t n_events;
  bool has_observations;   /* the samples and thread states of an export, which follow its other packets */
  bool reads_observations; /* there is no other event, so the slices of the states are imported */
} Reader;

/* Whether a TracePacket can have @field. Other formats, too, are a repeated message in field 1. */
static bool
has_valid_type (const CaptureProtoField *field)
{
  static const uint8_t varints[] = { 3, 8, 10, 13, 41, 42, 58, 79, 87, 98 };
  bool is_varint =
      field->number <= UINT8_MAX && memchr (varints, (int) field->number, sizeof varints) != nullptr;

  return field->number > CAPTURE_PACKET_TRACK ||
         field->type == (is_varint ? CAPTURE_PROTO_VARINT : CAPTURE_PROTO_BYTES);
}

/* Whether @field is unlikely in another format. An ftrace bundle starts with the number of its CPU. */
static bool
is_distinctive (const CaptureProtoField *field)
{
  if (field->number == CAPTURE_PACKET_FTRACE)
    return capture_cursor_get_remaining (&field->bytes) > 0 && *field->bytes.at == 0x08;

  return field->number == CAPTURE_PACKET_TIMESTAMP || field->number == CAPTURE_PACKET_SEQUENCE ||
         field->number == CAPTURE_PACKET_TRACK_EVENT || field->number >= CAPTURE_PACKET_CONFIG;
}

/* The format has no magic number, and its first byte is a line feed. So this requires a byte that does not
 * occur in text, three valid packets at the start, and a distinctive field. */
static bool
probe_format (const char *head, size_t size)
{
  CaptureCursor rest = capture_cursor (head, size);
  bool is_text = true;
  bool has_evidence = false;

  for (size_t i = 0; i < MIN (size, 1024); i++)
    is_text &= (guchar) head[i] >= ' ' || g_ascii_isspace (head[i]);
  if (is_text)
    return false;

  for (int n_packets = 0; (n_packets < 3 || !has_evidence) && capture_cursor_get_remaining (&rest) > 0;
       n_packets++)
    {
      CaptureProtoField packet;

      if (*rest.at != PACKET_TAG)
        return false;
      if (!capture_proto_next (&rest, &packet))
        return has_evidence || size >= CAPTURE_IMPORT_HEAD_SIZE;

      for (CaptureProtoField field; capture_proto_next (&packet.bytes, &field);
           has_evidence |= is_distinctive (&field))
        if (!has_valid_type (&field))
          return false;
      if (packet.bytes.bad)
        return false;
    }

  return has_evidence;
}

static void
free_machine (gpointer data)
{
  Machine *machine = data;

  capture_perfetto_tracks_free (machine->tracks);
  g_hash_table_unref (machine->clocks);
  g_free (machine);
}

/* Past the limit, which rejects the file, it creates no more machines. */
static Machine *
get_machine (Reader *self, uint32_t id)
{
  if (g_hash_table_size (self->machines) > MAX_MACHINES)
    id = 0;

  Machine *machine = g_hash_table_lookup (self->machines, GUINT_TO_POINTER (id));

  if (machine == nullptr)
    {
      machine = g_new (Machine, 1);
      *machine = (Machine){ capture_perfetto_tracks_new (self->import, id, &self->n_track_entries),
                            g_hash_table_new_full (nullptr, nullptr, nullptr, g_free) };
      g_hash_table_insert (self->machines, GUINT_TO_POINTER (id), machine);
    }

  return machine;
}

/* Fields that describe the recording or the machine, and contain no events. */
static bool
is_metadata_field (uint64_t number)
{
  static const uint8_t numbers[] = { 3,  33, 34, 36, 45, 47,  48,  51,  67,  69,
                                     72, 78, 82, 89, 90, 124, 126, 128, 130, 138 };

  return number <= UINT8_MAX && memchr (numbers, (int) number, sizeof numbers) != nullptr;
}

static bool
decompress_packets (Reader *self, const CaptureProtoField *field, CaptureCursor *packets)
{
  size_t compressed_size = capture_cursor_get_remaining (&field->bytes);
  uLongf size = MAX_DECOMPRESSED_SIZE;
  bool is_valid;

  if (self->decompressed == nullptr)
    self->decompressed = g_malloc (MAX_DECOMPRESSED_SIZE);

  if (field->number == CAPTURE_PACKET_DEFLATED)
    is_valid = uncompress (self->decompressed, &size, field->bytes.at, compressed_size) == Z_OK;
  else
    is_valid =
        !ZSTD_isError (size = ZSTD_decompress (self->decompressed, size, field->bytes.at, compressed_size));

  *packets = capture_cursor (self->decompressed, is_valid ? size : 0);
  return is_valid;
}

static bool
has_chrome_events (CaptureCursor bundle)
{
  for (CaptureProtoField field; capture_proto_next (&bundle, &field);)
    if (field.number != CHROME_METADATA && field.number != CHROME_STRING_TABLE)
      return true;

  return false;
}

static bool
has_buffer_overflow (CaptureCursor stats)
{
  for (CaptureProtoField field; capture_proto_next (&stats, &field);)
    if (field.number == STATS_BUFFER &&
        (capture_proto_find (field.bytes, BUFFER_CHUNKS_OVERWRITTEN).value > 0 ||
         capture_proto_find (field.bytes, BUFFER_CHUNKS_DISCARDED).value > 0))
      return true;

  return false;
}

/* Returns whether the second pass needs the field. */
static bool
scan_field (Reader *self, const CaptureProtoField *field, Machine *machine, uint32_t producer_pid)
{
  switch (field->number)
    {
    case CAPTURE_PACKET_TRACK:
      capture_perfetto_tracks_add_descriptor (machine->tracks, field->bytes, producer_pid);
      return false;
    case CAPTURE_PACKET_PROCESS:
      capture_perfetto_tracks_add_process_descriptor (machine->tracks, field->bytes, producer_pid);
      return false;
    case CAPTURE_PACKET_PROCESS_TREE:
      capture_perfetto_tracks_add_process_tree (machine->tracks, field->bytes);
      return false;
    case CAPTURE_PACKET_CLOCK_SNAPSHOT:
      self->n_clocks -= g_hash_table_size (machine->clocks);
      capture_perfetto_sequence_set_clocks (nullptr, machine->clocks, field->bytes);
      self->n_clocks += g_hash_table_size (machine->clocks);
      return true;
    case CAPTURE_PACKET_REMOTE_CLOCKS:
      machine->clock_offset_ns = capture_perfetto_estimate_clock_offset (field->bytes);
      return false;
    case CAPTURE_PACKET_CHROME_EVENTS:
      if (has_chrome_events (field->bytes))
        capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_CHROME_EVENTS_SKIPPED,
                                self->packet_start);
      return false;
    case CAPTURE_PACKET_STATS:
      if (has_buffer_overflow (field->bytes))
        capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_BUFFER_OVERFLOW, nullptr);
      return false;
    case CAPTURE_PACKET_TRACK_EVENT:
      self->n_events++;
      return true;
    case CAPTURE_PACKET_TIMESTAMP:
    case CAPTURE_PACKET_SEQUENCE:
    case CAPTURE_PACKET_INTERNED:
    case CAPTURE_PACKET_FLAGS:
    case CAPTURE_PACKET_STATE_CLEARED:
    case CAPTURE_PACKET_PREVIOUS_DROPPED:
    case CAPTURE_PACKET_THREAD:
    case CAPTURE_PACKET_CLOCK:
    case CAPTURE_PACKET_DEFAULTS:
    case CAPTURE_PACKET_PRODUCER_PID:
    case CAPTURE_PACKET_MACHINE:
    case CAPTURE_PACKET_IS_FIRST:
      return true;
    case CAPTURE_PACKET_FTRACE:
      capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_FTRACE_SKIPPED, self->packet_start);
      return false;
    default:
      if (!is_metadata_field (field->number))
        capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_PACKET_SKIPPED, self->packet_start);
      return false;
    }
}

static inline bool store_event_packet (Reader *self, CaptureCursor packet);
static void scan_packet (Reader *self, CaptureCursor packet, bool may_be_compressed);

static void
scan_compressed (Reader *self, const CaptureProtoField *compressed)
{
  CaptureCursor packets;
  bool is_valid = decompress_packets (self, compressed, &packets);

  for (CaptureProtoField field; capture_proto_next (&packets, &field);)
    if (field.number == 1 && !store_event_packet (self, field.bytes))
      scan_packet (self, field.bytes, false);

  if (!is_valid || packets.bad)
    capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_DECOMPRESSION_FAILED,
                            self->packet_start);
}

/* Most packets have an event of the host and nothing for the first pass, and are stored unchanged. Returns
 * false, with no effect, for any other. */
static inline bool
store_event_packet (Reader *self, CaptureCursor packet)
{
  CaptureCursor rest = packet;
  guint n_events = 0;

  for (CaptureProtoField field; capture_proto_next (&rest, &field);)
    switch (field.number)
      {
      case CAPTURE_PACKET_TRACK_EVENT:
        n_events++;
        break;
      case CAPTURE_PACKET_SEQUENCE:
        if (field.value == CAPTURE_PERFETTO_OBSERVED_SEQUENCE)
          return false;
        break;
      case CAPTURE_PACKET_TIMESTAMP:
      case CAPTURE_PACKET_FLAGS:
      case CAPTURE_PACKET_CLOCK:
      case CAPTURE_PACKET_PRODUCER_PID:
      case CAPTURE_PACKET_PRODUCER_UID:
        break;
      default:
        return false;
      }

  if (rest.bad || n_events == 0)
    return false;

  self->n_events += n_events;
  capture_import_write_temp_file (self->import, packet.at, capture_cursor_get_remaining (&packet));
  return true;
}

static void
scan_packet (Reader *self, CaptureCursor packet, bool may_be_compressed)
{
  CaptureProtoField compressed = { 0 };
  const uint8_t *from = packet.at;
  CaptureCursor rest = packet;
  uint32_t machine_id = 0;
  uint64_t sequence_id = 0;
  uint32_t producer_pid = 0;

  for (CaptureProtoField field; capture_proto_next (&rest, &field);)
    if (field.number == CAPTURE_PACKET_MACHINE)
      machine_id = (uint32_t) field.value;
    else if (field.number == CAPTURE_PACKET_PRODUCER_PID)
      producer_pid = (uint32_t) field.value;
    else if (field.number == CAPTURE_PACKET_SEQUENCE)
      sequence_id = field.value;

  if (rest.bad)
    {
      capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_MALFORMED_PACKET, self->packet_start);
      return;
    }

  if (sequence_id == CAPTURE_PERFETTO_OBSERVED_SEQUENCE)
    {
      self->reads_observations |= self->n_events == 0;
      self->has_observations = true;
    }
  if (sequence_id == CAPTURE_PERFETTO_OBSERVED_SEQUENCE && !self->reads_observations)
    {
      capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_PACKET_SKIPPED, self->packet_start);
      return;
    }

  Machine *machine = get_machine (self, machine_id);

  self->second_pass_fields.size = 0;
  for (CaptureProtoField field; capture_proto_next (&packet, &field); from = packet.at)
    if (may_be_compressed && (field.number == CAPTURE_PACKET_DEFLATED || field.number == CAPTURE_PACKET_ZSTD))
      compressed = field;
    else if (scan_field (self, &field, machine, producer_pid))
      capture_put_raw (&self->second_pass_fields, from, (size_t) (packet.at - from));

  if (self->second_pass_fields.size > 0)
    capture_import_write_temp_file (self->import, self->second_pass_fields.data,
                                    self->second_pass_fields.size);

  if (compressed.number != 0)
    scan_compressed (self, &compressed);
}

static bool
check_limits (Reader *self, GError **error)
{
  if (g_hash_table_size (self->machines) > MAX_MACHINES)
    return capture_import_reject (self->import, self->packet_start, error,
                                  _ ("It has more machines than the limit of %d."), MAX_MACHINES);
  if (self->n_track_entries <= MAX_TRACKS && g_hash_table_size (self->sequences) <= MAX_SEQUENCES &&
      self->n_clocks <= MAX_SEQUENCES)
    return true;

  return capture_import_reject (self->import, self->packet_start, error,
                                _ ("The limits are 2 million tracks, and 200,000 sequences or clocks."));
}

/* Packets have no start marker, so reading cannot resume after a framing error. */
static bool
handle_framing_error (Reader *self, CaptureDiagnosticCode code, GError **error)
{
  if (self->n_events == 0)
    {
      g_autoptr (CaptureDiagnostic) diagnostic = capture_diagnostic_new (code);
      g_autofree char *cause = capture_diagnostic_format (diagnostic);

      return capture_import_reject (self->import, self->packet_start, error, "%s", cause);
    }

  capture_import_warn_at (self->import, code, self->packet_start);
  return true;
}

/* Stops at the first packet that is not an event's, or is not entirely in the input buffer. */
static void
store_event_packets (Reader *self)
{
  CaptureInputBuffer *input = &self->import->input;
  CaptureCursor rest = capture_cursor (input->at, (size_t) (input->end - input->at));

  while (capture_get_uint (&rest) == PACKET_TAG)
    {
      CaptureCursor packet = capture_get_bytes (&rest);

      if (rest.bad || !store_event_packet (self, packet))
        return;
      input->at = (const char *) rest.at;
    }
}

static bool
scan_file (Reader *self, GError **error)
{
  CaptureInputBuffer *input = &self->import->input;

  while (check_limits (self, error) &&
         capture_import_fill_input (self->import, 1 + CAPTURE_MAX_VARINT_SIZE, error))
    {
      CaptureCursor header = capture_cursor (input->at, (size_t) (input->end - input->at));
      uint64_t tag = capture_get_uint (&header);
      uint64_t claimed_size = capture_get_uint (&header);
      size_t size = MIN (claimed_size, CAPTURE_IMPORT_MAX_ITEM_SIZE);
      size_t header_size = (size_t) ((const char *) header.at - input->at);

      self->packet_start = input->at;
      if (input->at == input->end)
        return true;
      if (tag != PACKET_TAG || size + header_size > CAPTURE_IMPORT_MAX_ITEM_SIZE)
        return handle_framing_error (self, CAPTURE_DIAGNOSTIC_PERFETTO_INVALID_FRAMING, error);
      if (!capture_import_fill_input (self->import, header_size + size, error))
        return false;

      self->packet_start = input->at;
      if (header.bad || (size_t) (input->end - input->at) < header_size + size)
        return handle_framing_error (self, CAPTURE_DIAGNOSTIC_PERFETTO_TRUNCATED, error);

      scan_packet (self, capture_cursor (input->at + header_size, size), true);
      input->at += header_size + size;
      store_event_packets (self);
    }

  return false;
}

/* The fields for the second pass. The rare ones are found again if the packet has them. */
typedef struct
{
  CaptureCursor event;
  uint64_t timestamp;
  uint32_t sequence;
  uint32_t machine;
  uint32_t producer_pid;
  uint64_t clock;
  uint64_t flags;
  bool follows_loss;
  bool is_first;
  bool has_event;
  bool has_timestamp;
  bool has_defaults;
  bool has_snapshot;
  bool has_thread;
  bool has_interned;
} Packet;

static inline Packet
parse_packet (CaptureCursor message)
{
  Packet packet = { 0 };

  for (CaptureProtoField field; capture_proto_next (&message, &field);)
    if (field.number == CAPTURE_PACKET_TIMESTAMP)
      {
        packet.has_timestamp = true;
        packet.timestamp = field.value;
      }
    else if (field.number == CAPTURE_PACKET_TRACK_EVENT)
      {
        packet.has_event = true;
        packet.event = field.bytes;
      }
    else if (field.number == CAPTURE_PACKET_SEQUENCE)
      packet.sequence = (uint32_t) field.value;
    else if (field.number == CAPTURE_PACKET_MACHINE)
      packet.machine = (uint32_t) field.value;
    else if (field.number == CAPTURE_PACKET_PRODUCER_PID)
      packet.producer_pid = (uint32_t) field.value;
    else if (field.number == CAPTURE_PACKET_FLAGS)
      packet.flags |= field.value;
    else if (field.number == CAPTURE_PACKET_STATE_CLEARED)
      packet.flags |= field.value != 0 ? FLAG_CLEARED : 0;
    else if (field.number == CAPTURE_PACKET_CLOCK)
      packet.clock = field.value;
    else if (field.number == CAPTURE_PACKET_DEFAULTS)
      packet.has_defaults = true;
    else if (field.number == CAPTURE_PACKET_CLOCK_SNAPSHOT)
      packet.has_snapshot = true;
    else if (field.number == CAPTURE_PACKET_THREAD)
      packet.has_thread = true;
    else if (field.number == CAPTURE_PACKET_PREVIOUS_DROPPED)
      packet.follows_loss = field.value != 0;
    else if (field.number == CAPTURE_PACKET_IS_FIRST)
      packet.is_first = field.value != 0;
    else if (field.number == CAPTURE_PACKET_INTERNED)
      packet.has_interned = true;

  return packet;
}

static CapturePerfettoSequence *
update_sequence (Reader *self, const Packet *packet, CaptureCursor message)
{
  uint64_t id = (uint64_t) packet->machine << 32 | packet->sequence;
  CapturePerfettoSequence *sequence = self->last_sequence;

  if (sequence == nullptr || sequence->id >> 32 != packet->machine)
    self->last_machine = get_machine (self, packet->machine);
  if (sequence == nullptr || sequence->id != id)
    sequence = g_hash_table_lookup (self->sequences, &id);

  const Machine *machine = self->last_machine;

  /* The tracing service sets previous_packet_dropped in the first packet of every sequence. */
  if (sequence == nullptr)
    {
      sequence = capture_perfetto_sequence_new (id, machine->tracks);
      sequence->clock_offset_ns = machine->clock_offset_ns;
      g_hash_table_insert (self->sequences, &sequence->id, sequence);
    }
  else if (packet->follows_loss && !packet->is_first)
    {
      capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_PACKETS_LOST, nullptr);
      sequence->is_valid = false;
    }

  if (packet->flags & FLAG_CLEARED)
    capture_perfetto_sequence_clear (sequence);
  if (packet->has_defaults)
    capture_perfetto_sequence_set_defaults (sequence,
                                            capture_proto_find (message, CAPTURE_PACKET_DEFAULTS).bytes);
  if (packet->has_thread)
    {
      CaptureCursor thread = capture_proto_find (message, CAPTURE_PACKET_THREAD).bytes;

      sequence->thread =
          capture_perfetto_tracks_add_thread_descriptor (machine->tracks, thread, packet->producer_pid);
      sequence->reference_us = capture_proto_find (thread, THREAD_REFERENCE_US).value;
    }

  return self->last_sequence = sequence;
}

static void
convert_packet (Reader *self, CaptureCursor message)
{
  Packet packet = parse_packet (message);
  CapturePerfettoSequence *sequence = update_sequence (self, &packet, message);
  const Machine *machine = self->last_machine;
  CaptureCursor rest = message;
  bool has_time = false;
  int64_t time_ns = 0;

  if ((packet.flags & FLAG_NEEDS_STATE) && !sequence->is_valid)
    {
      if (packet.has_event)
        capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_PERFETTO_STATE_LOST, nullptr);
      return;
    }

  for (CaptureProtoField field; packet.has_interned && capture_proto_next (&rest, &field);)
    if (field.number == CAPTURE_PACKET_INTERNED)
      capture_perfetto_sequence_intern (sequence, field.bytes);

  /* Every packet's timestamp advances an incremental clock, except that of the snapshot which defines the
   * clock. */
  if (packet.has_snapshot)
    capture_perfetto_sequence_set_clocks (sequence, machine->clocks,
                                          capture_proto_find (message, CAPTURE_PACKET_CLOCK_SNAPSHOT).bytes);
  else if (packet.has_timestamp)
    has_time = capture_perfetto_sequence_get_time (sequence, machine->clocks, packet.clock, packet.timestamp,
                                                   &time_ns);

  if (packet.has_event)
    capture_perfetto_events_add (self->events, sequence, has_time ? &time_ns : nullptr, packet.event);
}

static void
resolve_tracks (gpointer id, gpointer machine, gpointer user_data)
{
  capture_perfetto_tracks_resolve (((Machine *) machine)->tracks);
}

static bool
convert_packets (Reader *self, GError **error)
{
  CaptureCursor packet;

  self->packet_start = nullptr;
  if (self->n_events == 0 && self->has_observations)
    return capture_import_reject (self->import, nullptr, error,
                                  _ ("It has only exported stack samples, which cannot be "
                                     "imported. Open the trace that it was exported from."));
  if (self->n_events == 0)
    return capture_import_reject (
        self->import, nullptr, error,
        _ ("This Perfetto trace has no track events, which are the only supported data. Convert its "
           "other data with Perfetto's “traceconv json”."));

  g_hash_table_foreach (self->machines, resolve_tracks, nullptr);
  capture_import_rewind_temp_file (self->import);
  for (guint n_packets = 1; capture_import_read_temp_file (self->import, &packet); n_packets++)
    {
      convert_packet (self, packet);
      if (n_packets % PACKETS_PER_CHECK == 0 && !check_limits (self, error))
        return false;
    }

  return check_limits (self, error);
}

static bool
read_perfetto (CaptureImport *import, GError **error)
{
  g_autoptr (CapturePerfettoEvents) events = capture_perfetto_events_new (import);
  g_autoptr (GHashTable) machines = g_hash_table_new_full (nullptr, nullptr, nullptr, free_machine);
  g_autoptr (GHashTable) sequences =
      g_hash_table_new_full (g_int64_hash, g_int64_equal, nullptr, capture_perfetto_sequence_free);
  Reader self = { import, events, machines, sequences };
  bool is_read = scan_file (&self, error) && convert_packets (&self, error);

  capture_buffer_clear (&self.second_pass_fields);
  g_free (self.decompressed);

  return is_read;
}

const CaptureImporter capture_perfetto_importer = { probe_format, read_perfetto, .is_binary = true };
