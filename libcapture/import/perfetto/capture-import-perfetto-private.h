/* The internals of the Perfetto importer. A track's descriptor may follow its events, so there are two
 * passes: the first reads tracks and global clocks, and the second reads sequences and their events from a
 * temporary file. Each machine has its own tracks, processes, sequences, clocks and ids. */
#pragma once

#include "import/capture-event-assembler.h"
#include "base/capture-map.h"
#include "base/capture-proto-reader.h"

/* The fields of TracePacket. */
enum
{
  CAPTURE_PACKET_FTRACE = 1,
  CAPTURE_PACKET_PROCESS_TREE = 2,
  CAPTURE_PACKET_PRODUCER_UID = 3,
  CAPTURE_PACKET_CHROME_EVENTS = 5,
  CAPTURE_PACKET_CLOCK_SNAPSHOT = 6,
  CAPTURE_PACKET_TIMESTAMP = 8,
  CAPTURE_PACKET_SEQUENCE = 10,
  CAPTURE_PACKET_TRACK_EVENT = 11,
  CAPTURE_PACKET_INTERNED = 12,
  CAPTURE_PACKET_FLAGS = 13,
  CAPTURE_PACKET_CONFIG = 33,
  CAPTURE_PACKET_STATS = 35,
  CAPTURE_PACKET_STATE_CLEARED = 41,
  CAPTURE_PACKET_PREVIOUS_DROPPED = 42,
  CAPTURE_PACKET_PROCESS = 43,
  CAPTURE_PACKET_THREAD = 44,
  CAPTURE_PACKET_DEFLATED = 50,
  CAPTURE_PACKET_CLOCK = 58,
  CAPTURE_PACKET_DEFAULTS = 59,
  CAPTURE_PACKET_TRACK = 60,
  CAPTURE_PACKET_PRODUCER_PID = 79,
  CAPTURE_PACKET_IS_FIRST = 87,
  CAPTURE_PACKET_MACHINE = 98,
  CAPTURE_PACKET_REMOTE_CLOCKS = 107,
  CAPTURE_PACKET_ZSTD = 133,
};

/* The fields of InternedData. */
typedef enum
{
  CAPTURE_INTERNED_CATEGORY = 1,
  CAPTURE_INTERNED_EVENT_NAME = 2,
  CAPTURE_INTERNED_ARG_NAME = 3,
  CAPTURE_INTERNED_LOCATION = 4,
  CAPTURE_INTERNED_LOG_BODY = 20,
  CAPTURE_INTERNED_ARG_STRING = 29,
} CaptureInternedKind;

typedef struct _CapturePerfettoProcess CapturePerfettoProcess;

typedef struct
{
  uint64_t uuid;
  uint64_t parent;
  char *name; /* or nullptr */
  bool is_described;
  CapturePerfettoProcess *process; /* from its own descriptor or, once it is resolved, from an ancestor's */

  bool is_thread; /* these four are a thread's */
  int64_t tid;
  int64_t sort_index;
  char *thread_name; /* or nullptr */
  bool is_process;

  bool is_counter;
  bool is_incremental;
  bool is_per_thread; /* CPU time or instructions, given with every event of a thread */
  int64_t multiplier;
  char *category;     /* or nullptr */
  guint counter_name; /* one more than the assembler's id, or 0 */

  bool is_resolved; /* the next two fields are set */
  bool has_zones;   /* otherwise its slices are async spans */
  guint thread;     /* the assembler's id */
} CapturePerfettoTrack;

typedef struct _CapturePerfettoTracks CapturePerfettoTracks;
typedef struct _CapturePerfettoSequence CapturePerfettoSequence;
typedef struct _CapturePerfettoEvents CapturePerfettoEvents;

/* capture-import-perfetto-tracks.c. The tracks of one machine. It increments @n_entries for each track,
 * process and name that it stores. */
CapturePerfettoTracks *
capture_perfetto_tracks_new (CaptureImport *import, uint32_t machine, guint *n_entries);
void capture_perfetto_tracks_free (CapturePerfettoTracks *self);

/* For the first pass. @producer_pid is the packet's trusted_pid, or 0. */
void capture_perfetto_tracks_add_descriptor (CapturePerfettoTracks *self,
                                             CaptureCursor descriptor,
                                             uint32_t producer_pid);
void capture_perfetto_tracks_add_process_descriptor (CapturePerfettoTracks *self,
                                                     CaptureCursor descriptor,
                                                     uint32_t producer_pid);
void capture_perfetto_tracks_add_process_tree (CapturePerfettoTracks *self, CaptureCursor tree);

/* Call this once, between the passes. */
void capture_perfetto_tracks_resolve (CapturePerfettoTracks *self);

/* For the second pass. These return a resolved track, and create it if it is undescribed. The last returns
 * the track that a legacy event's pid_override and tid_override, either of which may be absent, select in
 * place of
 * @track. */
CapturePerfettoTrack *capture_perfetto_tracks_get (CapturePerfettoTracks *self, uint64_t uuid);
CapturePerfettoTrack *capture_perfetto_tracks_add_thread_descriptor (CapturePerfettoTracks *self,
                                                                     CaptureCursor descriptor,
                                                                     uint32_t producer_pid);
CapturePerfettoTrack *capture_perfetto_tracks_apply_overrides (CapturePerfettoTracks *self,
                                                               const CapturePerfettoTrack *track,
                                                               CaptureProtoField pid,
                                                               CaptureProtoField tid);

/* Returns the assembler's id of a name that no other counter track of the process has. */
guint capture_perfetto_tracks_get_counter_name (CapturePerfettoTracks *self, CapturePerfettoTrack *track);

/* Returns the assembler's id for the process of a resolved track. */
guint capture_perfetto_track_get_process_id (const CapturePerfettoTrack *track);

/* capture-import-perfetto-sequence.c. The incremental state of one writer's packets. */
struct _CapturePerfettoSequence
{
  uint64_t id;                   /* the machine in the upper half */
  CapturePerfettoTracks *tracks; /* these two are of its machine */
  int64_t clock_offset_ns;       /* how far its clocks are ahead of the host's */
  bool is_valid;                 /* no packet is missing since its state was last cleared */
  GHashTable *interned;          /* a set of entries, by kind and iid */
  GHashTable *clocks;            /* its own, by id */
  GHashTable *sums;              /* from the track of an incremental counter to its value */
  uint64_t default_clock;
  GBytes *event_defaults; /* a TrackEventDefaults, or nullptr */
  bool has_default_track;
  uint64_t default_track; /* the uuid in the defaults */

  /* Caches for the lookups that every event needs. */
  CaptureMap names; /* from the iids of a name and a category, or 0, to one more than the assembler's id */
  CapturePerfettoTrack *last_track; /* or nullptr */
  guint last_clock_id;              /* or 0 */
  gpointer last_clock;              /* null if that clock is unknown */

  CapturePerfettoTrack
      *thread; /* or nullptr; these two are from a ThreadDescriptor packet of an old writer */
  uint64_t reference_us;
};

CapturePerfettoSequence *capture_perfetto_sequence_new (uint64_t id, CapturePerfettoTracks *tracks);
void capture_perfetto_sequence_free (gpointer data);
void capture_perfetto_sequence_clear (CapturePerfettoSequence *self);
void capture_perfetto_sequence_set_defaults (CapturePerfettoSequence *self, CaptureCursor defaults);
void capture_perfetto_sequence_intern (CapturePerfettoSequence *self, CaptureCursor data);

/* The interned message, or a bad cursor. */
CaptureCursor
capture_perfetto_sequence_look_up (CapturePerfettoSequence *self, CaptureInternedKind kind, uint64_t iid);

/* Applies a ClockSnapshot: its global clocks if @self is nullptr, and otherwise those of the sequence. */
void capture_perfetto_sequence_set_clocks (CapturePerfettoSequence *self,
                                           GHashTable *global_clocks,
                                           CaptureCursor snapshot);

/* Converts a packet's timestamp to nanoseconds on the trace's clock. Fails if its clock is unknown. */
bool capture_perfetto_sequence_get_time (CapturePerfettoSequence *self,
                                         GHashTable *global_clocks,
                                         uint64_t clock,
                                         uint64_t timestamp,
                                         int64_t *time_ns);

/* Returns how far the boot clock of a remote machine is ahead of the host's, from a RemoteClockSync. */
int64_t capture_perfetto_estimate_clock_offset (CaptureCursor exchanges);

/* capture-import-perfetto-args.c. Appends a DebugAnnotation to the JSON object that @out has begun. Returns
 * false if some of it could not be read. */
bool capture_perfetto_append_arg (GString *out, CapturePerfettoSequence *sequence, CaptureCursor annotation);

/* capture-import-perfetto-events.c */
CapturePerfettoEvents *capture_perfetto_events_new (CaptureImport *import);
void capture_perfetto_events_free (CapturePerfettoEvents *self);

/* @time_ns is the packet's, or nullptr if it has none. */
void capture_perfetto_events_add (CapturePerfettoEvents *self,
                                  CapturePerfettoSequence *sequence,
                                  const int64_t *time_ns,
                                  CaptureCursor message);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CapturePerfettoEvents, capture_perfetto_events_free)
