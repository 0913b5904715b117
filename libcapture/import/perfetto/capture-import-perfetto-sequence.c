/* Keeps the state of one of Perfetto's packet sequences: interned data, defaults and clocks. */
#include "capture-import-perfetto-private.h"

enum
{
  ENTRY_IID = 1,
  DEFAULTS_EVENT = 11,
  DEFAULTS_CLOCK = 58,
  EVENT_DEFAULTS_TRACK = 11,
  SNAPSHOT_CLOCK = 1,
  CLOCK_ID = 1,
  CLOCK_TIMESTAMP = 2,
  CLOCK_IS_INCREMENTAL = 3,
  CLOCK_UNIT = 4,
};

#define BOOT_TIME 6

typedef struct
{
  uint64_t iid;
  uint64_t kind;
  size_t size;
  uint8_t message[];
} Entry;

/* Unsigned, so that invalid values wrap instead of causing undefined behaviour. */
typedef struct
{
  uint64_t unit_ns;
  uint64_t offset_ns; /* to the trace's clock */
  uint64_t last;      /* in its own unit */
  bool is_incremental;
} Clock;

static guint
hash_entry (gconstpointer data)
{
  const Entry *entry = data;

  return (guint) ((entry->iid ^ entry->iid >> 32) * 31 + entry->kind);
}

static gboolean
is_same_entry (gconstpointer a, gconstpointer b)
{
  return ((const Entry *) a)->iid == ((const Entry *) b)->iid &&
         ((const Entry *) a)->kind == ((const Entry *) b)->kind;
}

CapturePerfettoSequence *
capture_perfetto_sequence_new (uint64_t id, CapturePerfettoTracks *tracks)
{
  CapturePerfettoSequence *self = g_new0 (CapturePerfettoSequence, 1);

  self->id = id;
  self->tracks = tracks;
  self->interned = g_hash_table_new_full (hash_entry, is_same_entry, g_free, nullptr);
  self->clocks = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  self->sums = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);

  return self;
}

void
capture_perfetto_sequence_clear (CapturePerfettoSequence *self)
{
  g_hash_table_remove_all (self->interned);
  g_hash_table_remove_all (self->sums);
  g_clear_pointer (&self->event_defaults, g_bytes_unref);
  capture_map_clear (&self->names);
  self->default_clock = 0;
  self->has_default_track = false;
  self->default_track = 0;
  self->is_valid = true;
}

void
capture_perfetto_sequence_free (gpointer data)
{
  CapturePerfettoSequence *self = data;

  g_hash_table_unref (self->interned);
  g_hash_table_unref (self->clocks);
  g_hash_table_unref (self->sums);
  capture_map_clear (&self->names);
  g_clear_pointer (&self->event_defaults, g_bytes_unref);
  g_free (self);
}

void
capture_perfetto_sequence_set_defaults (CapturePerfettoSequence *self, CaptureCursor defaults)
{
  CaptureCursor event = capture_proto_find (defaults, DEFAULTS_EVENT).bytes;
  CaptureProtoField track = capture_proto_find (event, EVENT_DEFAULTS_TRACK);

  self->has_default_track = track.number != 0;
  self->default_track = track.value;
  g_clear_pointer (&self->event_defaults, g_bytes_unref);
  if (capture_cursor_get_remaining (&event) > 0)
    self->event_defaults = g_bytes_new (event.at, capture_cursor_get_remaining (&event));
  self->default_clock = capture_proto_find (defaults, DEFAULTS_CLOCK).value;
}

void
capture_perfetto_sequence_intern (CapturePerfettoSequence *self, CaptureCursor data)
{
  for (CaptureProtoField field; capture_proto_next (&data, &field);)
    {
      size_t size = capture_cursor_get_remaining (&field.bytes);
      Entry *entry;

      if (field.number > CAPTURE_INTERNED_LOCATION && field.number != CAPTURE_INTERNED_LOG_BODY &&
          field.number != CAPTURE_INTERNED_ARG_STRING)
        continue;

      entry = g_malloc (sizeof *entry + size);
      *entry = (Entry){ capture_proto_find (field.bytes, ENTRY_IID).value, field.number, size };
      memcpy (entry->message, field.bytes.at, size);
      if (!g_hash_table_add (self->interned, entry))
        capture_map_clear (&self->names);
    }
}

CaptureCursor
capture_perfetto_sequence_look_up (CapturePerfettoSequence *self, CaptureInternedKind kind, uint64_t iid)
{
  const Entry *entry = g_hash_table_lookup (self->interned, &(Entry){ iid, kind });

  return entry != nullptr ? capture_cursor (entry->message, entry->size) : (CaptureCursor){ .bad = true };
}

static bool
is_sequence_clock (uint64_t clock)
{
  return clock >= 64 && clock < 128;
}

static guint
read_clock (CaptureCursor message, Clock *clock)
{
  *clock = (Clock){
    .unit_ns = MAX (capture_proto_find (message, CLOCK_UNIT).value, 1),
    .last = capture_proto_find (message, CLOCK_TIMESTAMP).value,
    .is_incremental = capture_proto_find (message, CLOCK_IS_INCREMENTAL).value != 0,
  };

  return (guint) capture_proto_find (message, CLOCK_ID).value;
}

/* Returns the snapshot's time on the trace's clock. Only differences matter, so any clock can be the trace's;
 * boot time is preferred because it is the default for packets. */
static uint64_t
find_snapshot_time (GHashTable *global_clocks, CaptureCursor snapshot)
{
  uint64_t snapshot_ns = 0;
  int best = 0;

  for (CaptureProtoField field; capture_proto_next (&snapshot, &field);)
    {
      Clock clock;
      guint id = read_clock (field.bytes, &clock);
      const Clock *known = g_hash_table_lookup (global_clocks, GUINT_TO_POINTER (id));
      int rank = known != nullptr ? 4 : id == BOOT_TIME ? 3 : !is_sequence_clock (id) ? 2 : 1;

      if (field.number == SNAPSHOT_CLOCK && rank > best)
        {
          snapshot_ns = clock.last * clock.unit_ns + (known != nullptr ? known->offset_ns : 0);
          best = rank;
        }
    }

  return snapshot_ns;
}

/* A global clock keeps its first offset. Later ones differ by jitter, which would put ends before begins. */
void
capture_perfetto_sequence_set_clocks (CapturePerfettoSequence *self,
                                      GHashTable *global_clocks,
                                      CaptureCursor snapshot)
{
  uint64_t snapshot_ns = find_snapshot_time (global_clocks, snapshot);

  if (self != nullptr)
    self->last_clock_id = 0;

  for (CaptureProtoField field; capture_proto_next (&snapshot, &field);)
    {
      Clock clock;
      guint id = read_clock (field.bytes, &clock);

      if (field.number != SNAPSHOT_CLOCK || is_sequence_clock (id) != (self != nullptr) ||
          g_hash_table_contains (global_clocks, GUINT_TO_POINTER (id)))
        continue;

      clock.offset_ns = snapshot_ns - clock.last * clock.unit_ns;
      g_hash_table_insert (self != nullptr ? self->clocks : global_clocks, GUINT_TO_POINTER (id),
                           g_memdup2 (&clock, sizeof clock));
    }
}

/* Returns 0 if @snapshot has no boot clock. */
static uint64_t
find_boot_time (CaptureCursor snapshot)
{
  Clock clock;

  for (CaptureProtoField field; capture_proto_next (&snapshot, &field);)
    if (field.number == SNAPSHOT_CLOCK && read_clock (field.bytes, &clock) == BOOT_TIME)
      return clock.last * clock.unit_ns;

  return 0;
}

/* Each exchange has a snapshot of the remote machine, and then one of the host. The host's first snapshot is
 * assumed to be halfway between the remote machine's first two. */
int64_t
capture_perfetto_estimate_clock_offset (CaptureCursor exchanges)
{
  uint64_t times_ns[3];
  guint n_times = 0;

  for (CaptureProtoField exchange; capture_proto_next (&exchanges, &exchange);)
    for (CaptureProtoField snapshot;
         n_times < G_N_ELEMENTS (times_ns) && capture_proto_next (&exchange.bytes, &snapshot);)
      if ((times_ns[n_times++] = find_boot_time (snapshot.bytes)) == 0)
        return 0;

  if (n_times < 2)
    return 0;

  return (int64_t) (times_ns[0] + (n_times == 3 ? (times_ns[2] - times_ns[0]) / 2 : 0) - times_ns[1]);
}

bool
capture_perfetto_sequence_get_time (CapturePerfettoSequence *self,
                                    GHashTable *global_clocks,
                                    uint64_t clock,
                                    uint64_t timestamp,
                                    int64_t *time_ns)
{
  guint id = (guint) (clock != 0 ? clock : self->default_clock != 0 ? self->default_clock : BOOT_TIME);

  if (id != self->last_clock_id || id == 0)
    {
      self->last_clock_id = id;
      self->last_clock =
          g_hash_table_lookup (is_sequence_clock (id) ? self->clocks : global_clocks, GUINT_TO_POINTER (id));
    }

  Clock *known = self->last_clock;
  if (known == nullptr)
    {
      *time_ns = (int64_t) timestamp;
      return !is_sequence_clock (id);
    }

  known->last = known->is_incremental ? known->last + timestamp : timestamp;
  *time_ns = (int64_t) (known->last * known->unit_ns + known->offset_ns);
  return true;
}
