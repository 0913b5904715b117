/* The metadata of a trace: events, sites, processes, threads, tracks, losses and diagnostics.
 *
 * The catalog is built only from the entries of definition blocks, whether the file is being written or read,
 * so a live trace and a reopened one cannot differ. All functions are thread-safe. Strings, CaptureEvent and
 * CaptureSite entries live as long as the catalog. */
#pragma once

#include "capture-block.h"
#include "capture-span.h"
#include "capture-diagnostic.h"

typedef struct _CaptureCatalog CaptureCatalog;

/* The end_ns of a process, thread or track that has not ended. */
#define CAPTURE_NO_END (-1)

#define CAPTURE_NO_PROCESS G_MAXUINT

typedef enum : guint
{
  CAPTURE_TRACK_TASK = 0,
  CAPTURE_TRACK_CPU = 1,
  CAPTURE_TRACK_DEVICE_QUEUE = 2,
} CaptureTrackKind;

/* An owner of streams that is neither a thread nor a process. */
typedef struct
{
  guint id;              /* dense, from 0 */
  CaptureTrackKind kind; /* a later version may write other values, which are preserved */
  guint process;         /* or CAPTURE_NO_PROCESS */
  int64_t number;        /* its identifier in the recorded system: a task id, a CPU number, a queue handle */
  const char *name;
  int64_t start_ns;
  int64_t end_ns;
} CaptureTrack;

/* What distinguishes a function from others of its group and name. Unknown strings are null or empty, and
 * unknown numbers 0. */
typedef struct
{
  const char *name; /* without the suffix that distinguishes its event from those of other functions */
  const char *file;
  guint line;
  guint column;
  const char *module; /* the path of its executable or library */
  const char *build_id;
  uint64_t address; /* in its module; given only if it has no file and its name is not unique there */
} CaptureFunctionId;

/* Each kind of owner has its own sequence of ids. */
typedef enum
{
  CAPTURE_OWNER_THREAD,
  CAPTURE_OWNER_PROCESS,
  CAPTURE_OWNER_TRACK,
  CAPTURE_N_OWNER_KINDS,
} CaptureOwnerKind;

/* The properties that all kinds of owner have. */
typedef struct
{
  guint process;    /* a process's own id; CAPTURE_NO_PROCESS for a track that has none */
  int64_t start_ns; /* 0 for a process */
  int64_t end_ns;
} CaptureOwner;

typedef enum
{
  CAPTURE_WARNING_TEXT = 0,          /* not about a site: the diagnostic is the whole warning */
  CAPTURE_WARNING_END_CUTS = 1,      /* an end closed an outer zone, and so cut the one begun at other_site */
  CAPTURE_WARNING_END_MISMATCH = 2,  /* an end matched nothing; other_site began the innermost zone */
  CAPTURE_WARNING_END_UNMATCHED = 3, /* an end came while no zone was open */
  CAPTURE_WARNING_STOP_UNMATCHED = 4,
  CAPTURE_WARNING_DATA_UNMATCHED = 5,
  CAPTURE_WARNING_TOO_DEEP = 6,
  CAPTURE_WARNING_TOO_MANY_OPEN = 7,
  CAPTURE_WARNING_TOO_MUCH_DATA = 8,
  CAPTURE_WARNING_TOO_MANY_WARNINGS = 9,
  CAPTURE_WARNING_WORK_UNMATCHED = 10,
  CAPTURE_WARNING_NOT_FINITE = 11,
  CAPTURE_WARNING_ATTRIBUTE_UNMATCHED = 1320, /* the key is the function of the site */
  CAPTURE_WARNING_TOO_MANY_ATTRIBUTES = 1321,
} CaptureWarningKind;

typedef struct
{
  guint id;
  guint kind; /* a CaptureWarningKind */
  uint64_t count;
  int64_t time_ns; /* of the first time, as is the thread */
  guint thread;
  guint site;
  guint other_site;
  const CaptureDiagnostic *diagnostic; /* for CAPTURE_WARNING_TEXT; otherwise usually nullptr */
  bool is_from_reader;                 /* this reader added it, and the file does not contain it */
} CaptureWarning;

typedef struct
{
  int64_t end_ns; /* all data up to this time has been written */
  uint64_t n_unmatched_ends;
  bool is_finished;
  CaptureChain chain; /* of the blocks before the one that holds this entry */
} CaptureProgress;

typedef struct
{
  int64_t wall_ns;
  int64_t monotonic_ns;
  uint64_t run_id; /* equal in the traces of one run; 0 if unknown */
} CaptureOrigin;

/* The head of the entry that has one stream's statistics; see capture-stream-statistics.h. */
typedef struct
{
  guint block_kind; /* identifies the kind of stream */
  guint owner;
  uint64_t n_spans;
  uint64_t n_unfinished;
} CaptureStoredStatistics;

/* In a statistics-only trace, this many threads of each process are separate. The others are merged by name.
 * Past the second limit, they get the last name. */
#define CAPTURE_MAX_SEPARATE_THREADS 256
#define CAPTURE_MAX_MERGED_NAMES 256
#define CAPTURE_MERGED_THREAD_SUFFIX " (merged)"
#define CAPTURE_OTHER_THREADS_NAME "other threads"

/* Each appends one entry to @out. A later function, process, thread, track or diagnostic replaces the one
 * with the same id. */
void capture_catalog_encode_event (CaptureBuffer *out, const CaptureEvent *event);
void
capture_catalog_encode_function (CaptureBuffer *out, const CaptureEvent *event, const CaptureFunctionId *id);
void capture_catalog_encode_site (CaptureBuffer *out, guint id, const CaptureSite *site);
void capture_catalog_encode_task_site (CaptureBuffer *out, guint id, guint base_site, guint parent_site);
void capture_catalog_encode_process (CaptureBuffer *out, const CaptureProcess *process);
void capture_catalog_encode_thread (CaptureBuffer *out, const CaptureThread *thread);
void capture_catalog_encode_track (CaptureBuffer *out, const CaptureTrack *track);
void capture_catalog_encode_loss (CaptureBuffer *out, const CaptureLoss *loss);
void capture_catalog_encode_warning (CaptureBuffer *out, const CaptureWarning *warning);
void capture_catalog_encode_progress (CaptureBuffer *out, const CaptureProgress *progress);
void capture_catalog_encode_origin (CaptureBuffer *out, const CaptureOrigin *origin);
void capture_catalog_encode_weight (CaptureBuffer *out, CaptureWeight weight, int64_t unit_ns);
void capture_catalog_encode_statistics_only (CaptureBuffer *out,
                                             uint64_t n_lost,
                                             const CaptureLostRecords *records);
void capture_catalog_encode_statistics (CaptureBuffer *out,
                                        const CaptureStoredStatistics *head,
                                        CaptureCursor tree);

typedef enum
{
  CAPTURE_ENTRY_EVENT = 1,
  CAPTURE_ENTRY_SITE = 2,
  CAPTURE_ENTRY_PROCESS = 3,
  CAPTURE_ENTRY_THREAD = 4,
  CAPTURE_ENTRY_LOSS = 5,
  CAPTURE_ENTRY_WARNING = 6,
  CAPTURE_ENTRY_PROGRESS = 7,
  CAPTURE_ENTRY_ORIGIN = 8,
  CAPTURE_ENTRY_WEIGHT = 9,
  CAPTURE_ENTRY_TRACK = 10,
  CAPTURE_ENTRY_FUNCTION = 11,
  CAPTURE_ENTRY_STALL = 12,
  CAPTURE_ENTRY_TASK_SITE = 15,
  CAPTURE_ENTRY_STATISTICS_ONLY = 19,
  CAPTURE_ENTRY_STATISTICS = 20,
} CaptureEntryKind;

CaptureCatalog *capture_catalog_new (void);
void capture_catalog_free (CaptureCatalog *self);

/* Applies a sequence of encoded entries. Returns false at the first malformed one. */
bool capture_catalog_apply (CaptureCatalog *self, CaptureCursor entries);

/* Appends entries that reproduce this catalog. */
void capture_catalog_dump (CaptureCatalog *self, CaptureBuffer *out);

/* Adds a reader's diagnostic about the file, which is listed with the stored warnings. A duplicate is
 * ignored. The function takes ownership of @diagnostic; the macro has the arguments of
 * capture_diagnostic_new(). */
void capture_catalog_take_warning (CaptureCatalog *self, CaptureDiagnostic *diagnostic);
#define capture_catalog_add_warning(self, ...)                                                               \
  capture_catalog_take_warning ((self), capture_diagnostic_new (__VA_ARGS__))

/* Raises the trace's end to @end_ns, for a file that has no final progress entry. */
void capture_catalog_extend_end (CaptureCatalog *self, int64_t end_ns);

/* For recovery of a file with missing definitions. While enabled, looking up an undefined site defines a
 * placeholder zone site. */
void capture_catalog_set_creates_placeholder_sites (CaptureCatalog *self, bool creates_placeholder_sites);
void capture_catalog_add_placeholder_owner (CaptureCatalog *self, CaptureOwnerKind kind, guint id);

/* These return null for an undefined id. */
const CaptureEvent *capture_catalog_get_event (CaptureCatalog *self, guint id);
const CaptureSite *capture_catalog_get_site (CaptureCatalog *self, guint id);
void
capture_catalog_get_sites (CaptureCatalog *self, const guint *ids, guint n_ids, const CaptureSite **sites);
const CaptureSite *capture_catalog_get_first_site (CaptureCatalog *self, guint event_id);

/* These return false for an undefined id. The resulting end_ns is never CAPTURE_NO_END. */
bool capture_catalog_get_process (CaptureCatalog *self, guint id, CaptureProcess *process);
bool capture_catalog_get_thread (CaptureCatalog *self, guint id, CaptureThread *thread);
bool capture_catalog_get_track (CaptureCatalog *self, guint id, CaptureTrack *track);
bool capture_catalog_get_owner (CaptureCatalog *self, CaptureOwnerKind kind, guint id, CaptureOwner *owner);

/* Returns false unless the event is that of a function. */
bool capture_catalog_get_function (CaptureCatalog *self, guint event_id, CaptureFunctionId *id);

bool capture_catalog_process_has_ended (CaptureCatalog *self, guint id);

typedef struct
{
  CaptureOrigin origin;
  CaptureWeight weight;
  int64_t unit_ns;
  CaptureProgress progress;
  uint64_t n_lost;
  CaptureLostRecords lost_records;
  uint64_t revision;
  uint64_t n_flushes; /* the number of progress entries with a checksum chain */
  guint n_events;
  guint n_processes;
  guint n_threads;
  guint n_tracks;
  bool is_statistics_only;
  uint64_t n_aggregated_spans; /* these two are sums over the stored statistics */
  uint64_t n_aggregated_unfinished;
} CaptureTotals;

CaptureTotals capture_catalog_get_totals (CaptureCatalog *self);
guint capture_totals_count_owners (const CaptureTotals *self, CaptureOwnerKind kind);
GArray *capture_catalog_list_losses (CaptureCatalog *self, int64_t from_ns, int64_t to_ns);

/* Removes the losses, which stay in the totals, and returns them; or nullptr if there are none. */
GArray *capture_catalog_steal_losses (CaptureCatalog *self);

/* Returns the encoded tree of a stream in a statistics-only trace, or nullptr. */
GBytes *capture_catalog_ref_statistics (CaptureCatalog *self, guint block_kind, guint owner);

/* Returns copies of the CaptureWarning entries, the reader's first. */
GArray *capture_catalog_list_warnings (CaptureCatalog *self);

/* capture-warnings.c. Returns a CaptureDiagnostic each for the spans and the other records lost to buffer
 * overflow, if any, and then one for each warning. They do not refer to the catalog, so another trace can
 * store them. */
GPtrArray *capture_catalog_list_diagnostics (CaptureCatalog *self);

/* The same list, formatted in the calling thread's locale, with at most @max_per_code stored warnings of each
 * code. Warnings without a code, and the reader's, are never omitted: another reading may not find the same
 * corruption. */
GStrv capture_catalog_abridge_warnings (CaptureCatalog *self, guint max_per_code, guint *n_omitted);

/* These format parts of that list. The first is empty if the buffer never overflowed. */
GStrv capture_catalog_describe_losses (CaptureCatalog *self);
char *capture_catalog_describe_warning (CaptureCatalog *self, const CaptureWarning *warning);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureCatalog, capture_catalog_free)
