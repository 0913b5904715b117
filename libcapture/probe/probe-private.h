/* Internal interfaces of the probe library. All of it runs inside the profiled program, possibly in a signal
 * handler or in a replacement for malloc(), so it takes no mutex, allocates only with mmap(), and never waits
 * for a collector. After any failure the program continues unrecorded. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "capture-host.h"
#include "capture-open-zones.h"
#include "capture-frames.h"
#include "capture-raw.h"
#include "capture-sanitizer.h"
#include "capture.h"
#include "probe-platform.h"
#include "probe-scope-mirror.h"

#define PROBE_MIN_BUFFER_SIZE (256 * 1024)
/* For the functions that access another thread's state while it runs probes, and tolerate the race. */
#define PROBE_NO_THREAD_SANITIZER __attribute__ ((no_sanitize ("thread")))

#define PROBE_SMALL_CHUNK_SIZE 4096
#define PROBE_SMALL_N_RESERVED 96
#define PROBE_LARGE_N_RESERVED 512
#define PROBE_NO_CHUNK UINT32_MAX
#define PROBE_N_DEFERRED 1024
#define PROBE_N_INITIAL_SCOPES 256
#define PROBE_N_UNCERTAIN_SCOPES 32

/* Bounds the cost of a probe when thousands of coroutines are in flight. */
#define PROBE_MAX_SEARCH_DEPTH 64

/* Outside a thread's own stack, consecutive frames that are further apart are assumed to be of different
 * fibers. */
#define PROBE_MAX_FRAME_GAP ((uintptr_t) 12 * 1024)

/* A counter that is this far behind an earlier reading was reset: no core lags by tens of milliseconds. */
#define PROBE_COUNTER_RESET_TICKS (UINT64_C (1) << 26)

#define PROBE_MAX_TEXT_LENGTH 8191 /* of a site */

/* The most text in one record. A small chunk holds that, after a flight recorder's open zones. */
#define PROBE_MAX_RECORD_TEXT 2000

/* A large chunk must not straddle two views. */
#define PROBE_FIRST_VIEW_SIZE (128 * 1024)
#define PROBE_MAX_VIEWS 20

/* A part of the segment, which is mapped from its start as it is used. */
typedef struct
{
  uint64_t offset; /* in the segment */
  size_t size;
  size_t n_committed; /* bytes that are mapped */
  bool is_contiguous; /* each view starts at the region's start, instead of at the previous view's end */

  /* For each view, the address that the region's start has or would have in it, or 0. View 0 is one page. */
  uintptr_t views[PROBE_MAX_VIEWS];
} ProbeRegion;

/* A flight recorder's metadata for one chunk. */
typedef struct
{
  _Alignas (8) uint64_t retired_ticks; /* 0 while it is free or active */
  uint64_t serial;                     /* increases with each claim */
} ProbeFlightChunkInfo;

typedef struct
{
  size_t size;                       /* CAPTURE_FLIGHT, or 0 */
  ProbeFlightChunkInfo *chunk_infos; /* by chunk; NULL unless it is running */
  size_t n_bytes;                    /* of the chunks that are not free */
  uint32_t n_snapshots;              /* being written */
  _Alignas (8) uint64_t serial;
} ProbeFlight;

typedef struct
{
  int fd; /* the program may have closed it: see capture_probe_segment_has_fd() */
  pid_t pid;
  uint64_t device;
  uint64_t inode;
  CaptureSegmentLayout layout; /* a private copy, which a collector cannot corrupt */
  CaptureSegmentHeader *header;
  char *memory;               /* the header and the chunk states, mapped when it is first recorded */
  uint32_t generation;        /* differs from that of every ancestor's segment */
  uint32_t fork_epoch;        /* the active epoch when this process was forked, or 0 */
  bool has_explicit_size;     /* the user chose it, so it is not reduced to fit RLIMIT_AS */
  bool awaits_collector_lock; /* the collector takes its lock only before its first heartbeat */
  ProbeRegion sites;
  ProbeRegion small_chunks;
  ProbeRegion large_chunks;
  uint32_t seen_heartbeat;
  uint32_t seen_heartbeat_s;            /* when that changed, by CLOCK_MONOTONIC */
  _Alignas (8) uint64_t populated_mark; /* an epoch, then the highest chunk that was used in it */
  ProbeFlight flight;
} ProbeSegment;

/* One probe hit on the slow path, before it is encoded. */
typedef struct
{
  CaptureImplSite *site;
  uint32_t record_kind;
  uint64_t ticks;
  const uint64_t *words; /* the payload */
  uint32_t n_words;
  uint32_t flags;   /* the high half of the length word */
  const char *text; /* it follows @words in the payload */
  uint32_t text_length;
} ProbeRecord;

/* A site of kind CAPTURE_IMPL_SITE_LOG_FORMAT. */
typedef struct
{
  CaptureImplSite site;
  const char *format;
} ProbeFormatSite;

/* A scope that was open in the stack frame to which a jump went. The jump may or may not have left it. */
typedef struct
{
  uint64_t start_ticks;
  uint64_t jump_ticks; /* of the first such jump, as is @landing */
  uintptr_t landing;   /* the address of the code to which it went */
  uint32_t tag;
  uint32_t n_jumps;
} ProbeUncertainScope;

#define PROBE_N_NESTED_TASKS 16

/* A task that a thread is in, and the scope that was innermost when it was entered. */
typedef struct
{
  uint64_t id;
  uint64_t scope_ticks;
  uint32_t scope_depth;
} ProbeEnteredTask;

/* The part of a thread's scope stack that the inline path does not use. */
typedef struct
{
  CaptureImplOpenScope *entries; /* entry 0 is the sentinel */
  size_t mapped_size;            /* 0 while @entries are the thread's initial_scopes */
  uint64_t thread_id;
  uint32_t epoch; /* of the entries; 0 before the thread's first record */
  bool has_evicted;

  /* Two rings. The second has scopes that a jump to their @landing turned out to have left. */
  uint32_t n_uncertain;
  uint32_t n_unwound;
  ProbeUncertainScope uncertain[PROBE_N_UNCERTAIN_SCOPES];
  ProbeUncertainScope unwound[PROBE_N_UNCERTAIN_SCOPES];
  uint32_t n_tasks;
  ProbeEnteredTask tasks[PROBE_N_NESTED_TASKS]; /* a ring */
} ProbeScopeStack;

/* A file whose descriptor the program may have closed, or reused. */
typedef struct
{
  int fd;
  uint64_t device;
  uint64_t inode;
} ProbeFile;

typedef enum
{
  PROBE_SLOT_SMALL,
  PROBE_SLOT_LARGE,
  PROBE_SLOT_HUGE,
  PROBE_N_SLOT_CLASSES,
} ProbeSlotClass;

/* The memory of a self-recording thread's active chunk. It changes under the output's lock. */
typedef struct
{
  CaptureChunk *chunk;
  uint64_t chunk_offset; /* in the output file */
  uint32_t chunk_size;
  uint32_t number;   /* as in CaptureRawBlock */
  uint32_t n_copied; /* records that the output file has */
  ProbeSlotClass slot_class;
  bool is_detached; /* it is not in the sidecar, so each record is written through to the output file */
  struct ProbeThread *next;
  struct ProbeThread **link; /* the pointer to this slot's thread, in the list of threads that have one */
} ProbeSlot;

typedef struct
{
  CaptureImplSite *site;
  uint64_t start_ticks;
} ProbeDelayedScope;

/* The open scopes whose begins have not been written, outermost first. */
typedef struct
{
  ProbeDelayedScope *scopes;
  uint32_t n_scopes;
  uint32_t epoch;
} ProbeDelay;

/* Lives in a mapping that fork() wipes, so that a child cannot reach its parent's chunk. */
typedef struct ProbeThread
{
  CaptureImplThread fast;
  uint32_t tid;
  uint32_t slot_plus_1; /* in probe-dead-threads.c */
  char name[CAPTURE_NAME_SIZE];

  CaptureChunk *chunk;  /* NULL outside a recording */
  uint32_t chunk_epoch; /* fast.epoch is 0 instead while the drop path is in use */
  uint32_t chunk_index;
  ProbeSlot slot;
  uint32_t capacity;   /* of the chunk, in records */
  uint32_t n_reserved; /* slots at its end that are reserved for an overflow */

  uint32_t seen_released;      /* the segment's n_released, when the pool was last found empty */
  uint32_t n_hits_until_check; /* of the pool and the collector; 0 outside an overflow */
  uint32_t n_zones_held;
  uint32_t n_applied;      /* records of the chunk that have been applied to @open */
  ProbeScopeMirror mirror; /* valid if the inline path has written all the others */

  /* For a custom clock: the latest time, and what is added to each reading. */
  uint64_t custom_ticks;
  uint64_t custom_offset;
  bool has_clock_stepped_back; /* and no chunk has been flagged yet */

  /* For probe-drop-path.h. The held records from @min_held on are begins, and @max_held is its limit. */
  struct
  {
    uint64_t *held_records;
    uint32_t min_held;
    uint32_t max_held;
  } drop;

  ProbeScopeStack scopes;
  ProbeDelay delay;

  /* Hits from signal handlers that interrupted a probe. */
  uint32_t n_deferred;
  uint32_t n_skipped_open; /* begins that did not fit in the queue, and have not ended */
  uint32_t n_deferred_words;
  ProbeRecord deferred[PROBE_N_DEFERRED];
  uint64_t deferred_words[PROBE_N_DEFERRED];

  CaptureImplOpenScope initial_scopes[PROBE_N_INITIAL_SCOPES];

  /* Used as the first chunk if the pool is empty when the thread starts. */
  uint64_t fallback_chunk[PROBE_SMALL_CHUNK_SIZE / sizeof (uint64_t)];

  /* For a flight recorder. Last, so that its pages are otherwise untouched. */
  CaptureOpenZones open;
} ProbeThread;

/* The thread must be in a task. */
static inline const ProbeEnteredTask *
probe_get_entered_task (const ProbeThread *thread)
{
  return &thread->scopes.tasks[(thread->scopes.n_tasks - 1) % PROBE_N_NESTED_TASKS];
}

/* Whether the thread is in a task, and the scope at @entry began before that was entered. Depths only break
 * ties, since the stack may have been compacted. */
static inline bool
probe_scope_precedes_task (const ProbeThread *thread, const CaptureImplOpenScope *entry)
{
  const ProbeEnteredTask *task = thread->scopes.n_tasks > 0 ? probe_get_entered_task (thread) : NULL;

  return task != NULL &&
         (entry->start_ticks != task->scope_ticks ? entry->start_ticks < task->scope_ticks
                                                  : entry <= thread->scopes.entries + task->scope_depth);
}

/* Blocks signals, cancellation, and probes in any libc function that the program has replaced. */
typedef ProbeInterruptState ProbeGuard;

/* probe-process.c */
extern ProbeSegment capture_probe_segment;

/* Starts the library if need be. Returns the epoch, with the segment mapped, or 0 when idle. */
uint32_t capture_probe_get_epoch (void);

/* Starts the library and maps the segment, even when idle. */
bool capture_probe_ensure_mapped (void);

/* Makes every later probe of this process idle, and tells the collector. */
void capture_probe_disable (void);

/* probe-sandbox.c */

/* Whether all of these PROBE_CALLS_ classes are safe. Sets errno to EPERM if not. The answer holds until the
 * end of the caller's guard. */
bool capture_probe_may_call (uint32_t calls);

/* Call it just before the restrictions take effect. If they then do not, pass the result to the second
 * function. */
uint32_t capture_probe_sandbox_enter (ProbeRestrictions restrictions);
void capture_probe_sandbox_cancel (uint32_t calls);

/* Forbids the calls that a sandbox which precedes the library may punish. Call it before any system call. */
void capture_probe_sandbox_check_inherited (void);

/* Forbids PROBE_CALLS_OPTIONAL. */
void capture_probe_sandbox_assume_unknown_filter (void);

/* For guards, with 1 or -1, and for a forked child. */
void capture_probe_sandbox_count_guard (int change);
void capture_probe_sandbox_reset_guards (void);

/* probe-memory.c. These return NULL or false if the system refuses. */

/* Zeroed memory, under a guard. fork() wipes that of the first function. */
void *capture_probe_allocate (size_t size);
void *capture_probe_allocate_inherited (size_t size);
void capture_probe_free (void *memory, size_t size);

/* Maps memory for these functions to use once they cannot map any more. */
void capture_probe_memory_map_reserve (void);

/* Returns the pointer at @location, after initialising it with @map if it is still NULL. */
void *capture_probe_map_once (void **location, size_t size, void *(*map) (size_t size));

/* probe-region.c */

/* Returns how many bytes the library may map under RLIMIT_AS, or UINT64_MAX. */
uint64_t capture_probe_get_address_space_budget (void);

/* Maps one page, so that later views need no descriptor. */
bool
capture_probe_region_init (ProbeRegion *self, int fd, uint64_t offset, uint64_t size, bool is_contiguous);
void capture_probe_region_unmap (const ProbeRegion *self);

/* Makes at least the first @n_bytes usable. Any thread. Preserves errno. */
bool capture_probe_region_commit (ProbeRegion *self, const ProbeSegment *segment, size_t n_bytes);

/* Returns the index of the first view that covers @offset. */
static inline unsigned
probe_get_view_index (size_t offset)
{
  return 64 - (unsigned) __builtin_clzll (offset / PROBE_FIRST_VIEW_SIZE * 2 + 1);
}

/* Returns the address of @offset in the first view that covers the byte at @last_offset, which is committed.
 */
static inline char *
probe_region_get_address (const ProbeRegion *self, size_t offset, size_t last_offset)
{
  uintptr_t base = __atomic_load_n (&self->views[probe_get_view_index (last_offset)], __ATOMIC_ACQUIRE);

  return (char *) (base + offset); /* NOLINT(performance-no-int-to-ptr) */
}

/* probe-dead-threads.c; for the calling thread's state, under a guard */
void capture_probe_dead_threads_register (ProbeThread *thread);
void capture_probe_dead_threads_unregister (const ProbeThread *thread);

/* Calls @visit for each thread but @self until it returns true, and returns whether it did. Under a guard. */
bool capture_probe_threads_visit (const ProbeThread *self,
                                  bool (*visit) (ProbeThread *thread, void *data),
                                  void *data);

/* Excludes visitors from the calling thread's state. The second function takes the result of the first. */
uint64_t capture_probe_threads_lock (const ProbeThread *thread);
void capture_probe_threads_unlock (const ProbeThread *thread, uint64_t owner);

/* For a forked child, where the kernel may not have wiped the list. */
void capture_probe_dead_threads_reset (void);

/* probe-segment.c */

/* Keeps a flight size that @self has already. No collector finds the segment until it is published. */
bool capture_probe_segment_create (ProbeSegment *self);
void capture_probe_segment_publish (ProbeSegment *self);
bool capture_probe_segment_map (ProbeSegment *self);

/* Finds out in advance whether views can be mapped without the descriptor, while that is safe to try. */
void capture_probe_segment_test_duplication (const ProbeSegment *self);

/* Unmaps all but the header. */
void capture_probe_segment_unmap (const ProbeSegment *self);

/* Maps as much of the segment as RLIMIT_AS allows. */
void capture_probe_segment_commit_all (ProbeSegment *self);

/* Maps @size bytes from the page at @offset, which is already mapped at @address. Returns NULL on failure. */
void *capture_probe_segment_map_range (const ProbeSegment *self, void *address, uint64_t offset, size_t size);
bool capture_probe_segment_has_fd (const ProbeSegment *self);

bool capture_probe_fd_matches_file (int fd, uint64_t device, uint64_t inode);

/* Ends the recording if its collector has died. */
void capture_probe_segment_check_collector (ProbeSegment *self, uint32_t epoch);

/* probe-pool.c */

/* Returns a free chunk's index, or PROBE_NO_CHUNK. With @allow_small, falls back to a small chunk. */
uint32_t capture_probe_pool_claim (bool is_large, bool allow_small);

/* The chunk must be mapped. Fails unless it is in @state and no secondary reader has yet to read it. */
bool capture_probe_pool_claim_at (uint32_t index, uint8_t state);
void capture_probe_pool_set_state (uint32_t index, CaptureChunkState state);

/* Makes overflowed threads try to claim a chunk at their next probe. */
void capture_probe_pool_notify_release (void);

static inline uint8_t *
probe_get_states (void)
{
  return (uint8_t *) capture_probe_segment.memory + capture_probe_segment.layout.states_offset;
}

static inline CaptureChunk *
probe_get_chunk (uint32_t index)
{
  const ProbeSegment *segment = &capture_probe_segment;
  const ProbeRegion *region =
      index < segment->layout.n_small ? &segment->small_chunks : &segment->large_chunks;
  size_t offset = (size_t) (capture_layout_get_chunk_offset (&segment->layout, index) - region->offset);

  return (CaptureChunk *) probe_region_get_address (region, offset, offset);
}

/* probe-statistics.c; under the output's lock. They return false and set errno if writing fails. */
typedef struct
{
  int fd;
  CaptureRawHeader *header; /* the caller writes it afterwards */
  const CaptureSegmentHeader *segment;
  ProbeThread *threads; /* those that have a slot */
} ProbeOutputState;

bool capture_probe_statistics_start (const ProbeOutputState *output);
bool capture_probe_statistics_add_chunk (const ProbeOutputState *output, ProbeSlot *slot, bool is_retired);

/* Writes a checkpoint of all records so far. */
bool capture_probe_statistics_flush (const ProbeOutputState *output);

/* probe-flight.c */

/* Makes recording permanently active in @segment, which is not yet in use. */
bool capture_probe_flight_start (ProbeSegment *segment);
void capture_probe_flight_unmap (const ProbeSegment *parent);

/* In place of capture_probe_pool_claim(). */
uint32_t capture_probe_flight_claim (const ProbeThread *thread, bool is_large);
void capture_probe_flight_retire (uint32_t index, uint64_t ticks);

/* Applies the chunk's new records, except held ones, to the thread's open zones. Call it under a guard. */
void capture_probe_flight_update_open_zones (ProbeThread *thread);

/* For the end of the slow path that opened a chunk. It may spare that function the pairing of later records.
 */
void capture_probe_flight_create_mirror (ProbeThread *thread);

/* For a process whose inline path records scopes that are on no scope stack. */
void capture_probe_flight_disable_mirrors (void);

/* Call it before a site of @site_kind gets its tag. */
void capture_probe_flight_add_site_kind (uint32_t site_kind);

/* Omits scopes of the site with @tag from the open zones, because they can end on another thread. */
void capture_probe_flight_mark_migrating (uint32_t tag);

/* Begins the thread's new chunk with the zones that are open. */
void capture_probe_flight_write_open_zones (ProbeThread *thread);

/* Just before fork(), just after it on either side, and at the child's first record. */
void capture_probe_flight_prepare_fork (ProbeThread *thread, uint32_t fork_number);
void capture_probe_flight_complete_fork (uint32_t fork_number, bool is_child);
void capture_probe_flight_inherit_zones (ProbeThread *thread);

static inline bool
probe_has_flight_recorder (void)
{
  return capture_probe_segment.flight.chunk_infos != NULL;
}

/* probe-raw.c */
bool capture_probe_write_at (int fd, const void *data, size_t size, uint64_t offset);

/* Reopens @path if the descriptor no longer refers to the file. Sets errno to EBADF on failure. */
bool capture_probe_file_recover (ProbeFile *file, const char *path, ProbeFileStatus *status);
void capture_probe_file_close (const ProbeFile *file);

/* Returns the length of @path up to and including its last separator. */
size_t capture_probe_get_directory_length (const char *path);

/* The chunk's thread may be counting records in it, or retiring it. */
CaptureChunk capture_probe_copy_chunk_header (const CaptureChunk *live);

/* Growing a file past the limit raises SIGXFSZ. Sets errno either way. */
bool capture_probe_may_grow_to (uint64_t size);

/* Fills in all that is known at a file's start, with time 0 now, but for the checksums. */
void capture_probe_describe_process (CaptureRawHeader *header, const CaptureSegmentHeader *segment);

/* The platform's: probe-linux-session.c */

/* Sends @segment to the collector of this process's ancestors, if there is one, and activates recording.
 * Starts a flight recorder first. With @uses_marker, finds a collector even if no session was inherited. */
bool capture_probe_session_register (ProbeSegment *segment, bool uses_marker);

/* A collector accepts another user's process that lacks the secret only if it is a descendant, which it can
 * verify only while the process exists. The second function delays an exit that would precede that. */
bool capture_probe_session_needs_verification (void);
void capture_probe_session_await_verification (void);

/* Tells such a collector that this process cannot be recorded. */
void capture_probe_session_report_failure (int error_number, bool uses_marker);

/* The same with no system call, through the segment header that the process has mapped, possibly its
 * parent's. */
void capture_probe_session_notify_parent (int error_number);

/* probe-clock.c */

/* Chooses the built-in clock, if that has not been done. */
CaptureClockKind capture_probe_clock_get_built_in (void);

/* Measured on first use, which takes a millisecond. */
uint64_t capture_probe_clock_get_built_in_frequency (void);

/* For a record. From the first call on, the clock can no longer be overridden. */
uint64_t capture_probe_clock_read (void);
CaptureClockKind capture_probe_clock_get_kind (void);
uint64_t capture_probe_clock_get_custom_frequency (void);

/* By the built-in clock. */
CaptureClockSample capture_probe_clock_take_sample (void);

/* For self-recording. If the counter is later found reset, as by a suspend to RAM, the built-in clock
 * continues from @sample by CLOCK_MONOTONIC. A collector follows a reset itself. */
void capture_probe_clock_guard_against_reset (CaptureClockSample sample);

/* Whether the clock is the bare counter, which the inline path reads. */
bool capture_probe_clock_is_counter (void);

/* probe-warning.c: one line on stderr. @path may be NULL, and @error_number 0. One thread at a time,
 * under a guard. */
void capture_probe_print_warning (const char *before, const char *path, const char *after, int error_number);

/* probe-settings.c; under a guard. Each prints a warning if its variable is invalid. */
bool capture_probe_settings_is_disabled (void);
const char *capture_probe_settings_get_reports (void); /* NULL if they are turned off */
bool capture_probe_settings_requests_statistics_only (void);
bool capture_probe_settings_trusts_filter (void);
bool capture_probe_settings_requests_monotonic_clock (void);

/* Returns 0 if there is no valid size. */
uint64_t capture_probe_settings_get_buffer_size (void);

/* Returns 0 if there is to be no flight recorder. */
size_t capture_probe_settings_get_flight_size (void);

/* Copies the rank and the device id to @header. */
void capture_probe_settings_read_labels (CaptureSegmentHeader *header);

/* probe-backup.c */

typedef enum
{
  PROBE_FILE_ABSENT,
  PROBE_FILE_EMPTY,
  PROBE_FILE_TRACE,
  PROBE_FILE_FOREIGN, /* any other regular file, including one that cannot be read */
  PROBE_FILE_SPECIAL, /* a directory, a link, a device or a pipe */
} ProbeFileKind;

typedef struct
{
  ProbeFileKind kind;
  mode_t mode;     /* the permission bits */
  bool is_locked;  /* a process is recording to it */
  uint64_t run_id; /* these two are 0 unless it is a raw file */
  uint64_t sidecar_token;
} ProbeExistingFile;

ProbeExistingFile capture_probe_inspect_file (const char *path);

/* Renames the trace at @path to PATH.old. Sets errno on failure. */
bool capture_probe_back_up_trace (const char *path);

/* probe-path.c */

/* Returns the number that all processes of this run share, which is never 0. */
uint64_t capture_probe_path_get_run_id (void);

/* Creates and locks the file that @pattern names. Returns its descriptor, or -1 and sets errno. */
int capture_probe_path_create (const char *pattern, const CaptureRawHeader *process, bool is_forked);

/* The absolute path that was last tried. */
const char *capture_probe_path_get (void);

/* Whether that path has the pid in it. */
bool capture_probe_path_has_pid (void);

/* probe-sidecar.c. These set errno on failure. */

/* Writes at most PROBE_PATH_MAX bytes to @out. Thread-safe. */
bool capture_probe_sidecar_format_path (char *out, const char *output_path, uint64_t token);

/* Removes such a path, and its directory. The string is modified during the call. */
void capture_probe_sidecar_unlink (char *sidecar_path);

/* @mode is that of the output file. */
bool capture_probe_sidecar_create (const char *output_path, uint64_t token, mode_t mode);

/* With @is_detached, the slot is private memory. Otherwise a sidecar that was removed is created again. */
bool capture_probe_sidecar_claim_slot (ProbeSlot *slot,
                                       ProbeSlotClass slot_class,
                                       uint64_t chunk_offset,
                                       bool is_detached);
uint32_t capture_probe_sidecar_get_slot_size (ProbeSlotClass slot_class);
void capture_probe_sidecar_release_slot (const ProbeSlot *slot);

/* The slots in use stay mapped, and must have been marked as detached. */
void capture_probe_sidecar_remove (void);

/* For a forked child. */
void capture_probe_sidecar_reset (void);

/* The platform's: probe-linux-exit.c */

/* Call it when the process is about to exit. Async-signal-safe, and does nothing after vfork(). */
void capture_probe_exit_prepare (void);

/* For the constructor. Does nothing unless the first function has work to do. */
void capture_probe_exit_redirect_calls (void);

/* probe-output.c */

/* Begins recording @segment, which is not yet in use, to the file that @pattern names. */
void capture_probe_output_start (ProbeSegment *segment, const char *pattern);

/* For a forked child. */
void capture_probe_output_reset (void);
bool capture_probe_output_owns_epoch (uint32_t epoch);

bool capture_probe_output_is_started (void);

/* Completes the file, if there is one, and makes no system call for it afterwards. */
void capture_probe_output_stop_for_sandbox (void);

/* After capture_probe_output_begin_exit(): ends the recording, and unlocks the file, which readers then treat
 * as final. Returns false if this process has no file, or has called this before. */
bool capture_probe_output_finish (void);

/* probe-reports.c */

/* Reads CAPTURE_REPORTS, and returns whether it requests any. Under a guard. */
bool capture_probe_reports_init (void);

/* The pattern that replaces a missing CAPTURE_OUTPUT. */
const char *capture_probe_reports_get_default_output (void);

/* After capture_probe_output_begin_exit(), in a process that is exiting. Blocks until they are written. */
void capture_probe_reports_write (void);

/* Returns false if these sites were needed in the file, and could not be written. */
bool capture_probe_output_add_sites (const ProbeSegment *segment, uint32_t offset, uint32_t size);

/* Sets the slot of @thread, which must have none. Returns false if the recording has stopped. */
bool capture_probe_output_claim_chunk (ProbeThread *thread, ProbeSlotClass slot_class);
void capture_probe_output_retire_chunk (ProbeThread *thread);

/* For a thread that has a slot. After capture_shutdown() or during an exit, each record must be committed,
 * which rules out the inline path. After a cancelled exit, the thread needs a chunk in the new sidecar. */
bool capture_probe_output_needs_commit (const ProbeThread *thread);
bool capture_probe_output_needs_new_chunk (const ProbeThread *thread);
void capture_probe_output_commit_record (ProbeThread *thread);

/* Makes the file independent of the sidecar. If it returns true, and the process continues after all, call
 * the second function. Both preserve errno. */
bool capture_probe_output_begin_exit (void);
void capture_probe_output_cancel_exit (void);

/* probe-site.c */

/* For emitting a CaptureControlKind. */
extern CaptureImplSite capture_probe_control_site;

/* Returns 0 if the site table is full. */
uint32_t capture_probe_site_get_tag (CaptureImplSite *site);
const CaptureSegmentSite *capture_probe_site_find (uint64_t record);

/* Truncates @text at a character boundary and appends an ellipsis, within @length bytes plus a NUL. Returns
 * the address of the NUL. The second function copies @text, and truncates only if it is too long. */
char *capture_probe_truncate_text (char *text, size_t length);
char *capture_probe_copy_text (char *out, const char *text, size_t max_length);

bool capture_probe_sites_inherit (ProbeSegment *self, const ProbeSegment *parent);

static inline CaptureSiteTable
probe_get_sites (void)
{
  const ProbeRegion *sites = &capture_probe_segment.sites;
  size_t size = __atomic_load_n (&sites->n_committed, __ATOMIC_ACQUIRE);

  return (CaptureSiteTable) { size > 0 ? probe_region_get_address (sites, 0, size - 1) : NULL, size };
}

/* Whether dropping this record loses a span. */
static inline bool
probe_opens_span (uint32_t site_kind, uint32_t record_kind)
{
  return capture_record_opens_zone (site_kind, record_kind) || site_kind == CAPTURE_IMPL_SITE_START ||
         site_kind == CAPTURE_IMPL_SITE_START_ID;
}

static inline CaptureDroppedKind
probe_get_dropped_kind (uint32_t site_kind)
{
  switch (site_kind)
    {
    case CAPTURE_IMPL_SITE_COUNTER:
      return CAPTURE_DROPPED_COUNTER_VALUE;
    case CAPTURE_IMPL_SITE_MARK:
      return CAPTURE_DROPPED_MARK;
    case CAPTURE_IMPL_SITE_FRAME:
      return CAPTURE_DROPPED_FRAME;
    case CAPTURE_IMPL_SITE_LOG:
    case CAPTURE_IMPL_SITE_LOG_FORMAT:
      return CAPTURE_DROPPED_LOG_LINE;
    case CAPTURE_IMPL_SITE_DATA:
    case CAPTURE_IMPL_SITE_DATA_ID:
    case CAPTURE_IMPL_SITE_DATA_REAL:
    case CAPTURE_IMPL_SITE_DATA_ID_REAL:
    case CAPTURE_IMPL_SITE_WORK:
    case CAPTURE_IMPL_SITE_ATTRIBUTE_INTEGER:
    case CAPTURE_IMPL_SITE_ATTRIBUTE_REAL:
    case CAPTURE_IMPL_SITE_ATTRIBUTE_TEXT:
    case CAPTURE_IMPL_SITE_ATTRIBUTE_ID_INTEGER:
    case CAPTURE_IMPL_SITE_ATTRIBUTE_ID_REAL:
    case CAPTURE_IMPL_SITE_ATTRIBUTE_ID_TEXT:
      return CAPTURE_DROPPED_DATA;
    default:
      return CAPTURE_DROPPED_OTHER;
    }
}

/* probe-thread.c */

/* Returns NULL without memory, or under a guard. */
ProbeThread *capture_probe_thread_get (void);

/* Returns NULL if the calling thread has no state yet. */
ProbeThread *capture_probe_thread_peek (void);
void capture_probe_thread_create_exit_key (void);
void capture_probe_thread_delete_exit_key (void);

/* For a forked child, where the kernel may not have wiped the state. */
void capture_probe_thread_reset (void);
void capture_probe_guard_enter (ProbeGuard *guard);
void capture_probe_guard_leave (const ProbeGuard *guard);
bool capture_probe_is_guarded (void);

/* Calls the program's @function with the probes in it disabled. */
uint64_t capture_probe_call_unrecorded (uint64_t (*function) (void));

/* probe-emit.c */

/* Called with the thread marked busy, to write @hit or other records in its place. */
typedef void (*ProbeWriteFunc) (ProbeThread *thread, uint32_t epoch, ProbeRecord *hit);

/* Sets the time of @hit, and passes it to @write. In a signal handler that has interrupted a probe, defers
 * @hit instead, or ignores it if it has no site. Returns the epoch, or 0 if nothing is being recorded. */
uint32_t capture_probe_emit (ProbeRecord *hit, ProbeWriteFunc write);

/* For a signal handler that is about to jump out of the probe that it interrupted. Ends the handler's scopes,
 * and marks the thread as not busy. */
void capture_probe_abandon_probe (ProbeThread *thread);

/* probe-delay.c. The caller of the first has marked the thread busy. */
void capture_probe_delay_flush (ProbeThread *thread, uint32_t epoch);
void capture_probe_delay_free (ProbeThread *thread);

/* probe-scope.c */

/* Writes the begin of a scope that has no frame. The caller has marked the thread busy. */
void
capture_probe_scopes_write_begin (ProbeThread *thread, uint32_t epoch, CaptureImplSite *site, uint64_t ticks);

/* Empties the scope stack if it is of another recording than @epoch. @number is the thread's. */
void capture_probe_scopes_join_epoch (ProbeThread *thread, uint32_t epoch, uint32_t number);
void capture_probe_scopes_free (ProbeThread *thread);

/* Writes the end of an entry of the stack at @now_ticks, and removes the entry. @end_ticks is the time at
 * which the scope ended, which may be earlier. The caller has marked the thread busy. */
void capture_probe_scopes_end_entry (ProbeThread *thread,
                                     CaptureImplOpenScope *entry,
                                     uint64_t now_ticks,
                                     uint64_t end_ticks);

/* probe-payload.c. @frame is the stack pointer of the code that has the probe. */
void capture_probe_emit_payload (ProbeRecord *hit, uintptr_t frame);

/* Emits @hit with @text, which ends after @max_length bytes or at a NUL. */
void capture_probe_emit_text (ProbeRecord *hit, const char *text, size_t max_length, uintptr_t frame);

/* Returns a buffer for CAPTURE_IMPL_MAX_TEXT bytes and a NUL, or NULL. Both preserve errno. */
char *capture_probe_allocate_text (void);
void capture_probe_free_text (char *text);

static inline uint32_t
probe_count_text_words (size_t length)
{
  return (uint32_t) ((length + sizeof (uint64_t) - 1) / sizeof (uint64_t));
}

/* Pads @text with NULs. It avoids a call of memcpy(), which ThreadSanitizer intercepts. */
static inline void
probe_store_text (uint64_t *words, const char *text, size_t length)
{
  uint64_t word;

  for (; length >= sizeof word; length -= sizeof word, text += sizeof word)
    {
      __builtin_memcpy (&word, text, sizeof word);
      __atomic_store_n (words++, word, __ATOMIC_RELAXED);
    }

  if (length > 0)
    __atomic_store_n (words, 0, __ATOMIC_RELAXED);
  for (size_t i = 0; i < length; i++)
    __atomic_store_n ((char *) words + i, text[i], __ATOMIC_RELAXED);
}

/* Stores the length word and the payload of @hit. */
static inline void
probe_store_payload (uint64_t *words, const ProbeRecord *hit)
{
  *words++ = (uint64_t) hit->flags << 32 | (hit->n_words + probe_count_text_words (hit->text_length));
  for (uint32_t i = 0; i < hit->n_words; i++)
    __atomic_store_n (&words[i], hit->words[i], __ATOMIC_RELAXED);
  probe_store_text (words + hit->n_words, hit->text, hit->text_length);
}

/* probe-owner.c */

/* Emits @hit, for which probe_needs_owner() holds, on the zone of the code whose stack pointer is @frame. */
void capture_probe_emit_on_owner (const ProbeRecord *hit, uintptr_t frame);

static inline bool
probe_is_data (uint32_t site_kind)
{
  return site_kind == CAPTURE_IMPL_SITE_DATA || site_kind == CAPTURE_IMPL_SITE_DATA_REAL;
}

static inline bool
probe_is_zone_attribute (uint32_t site_kind)
{
  return site_kind >= CAPTURE_IMPL_SITE_ATTRIBUTE_INTEGER && site_kind <= CAPTURE_IMPL_SITE_ATTRIBUTE_TEXT;
}

/* Whether @hit applies to a zone that its payload does not identify. */
static inline bool
probe_needs_owner (const ProbeRecord *hit)
{
  uint32_t kind = hit->site->kind;

  return (probe_is_data (kind) && hit->n_words == 1) ||
         (kind == CAPTURE_IMPL_SITE_WORK && hit->n_words == 2) ||
         (probe_is_zone_attribute (kind) && hit->n_words <= 1);
}

/* probe-unwind.c */

/* Whether @address is certainly in the stack that the system gave to @thread, which is the calling one. */
bool capture_probe_is_on_thread_stack (const ProbeThread *thread, uintptr_t address);

/* Stores that range in the inline path's state. */
void capture_probe_publish_thread_stack (ProbeThread *thread);

/* Call it before ending @outer. Ends the scopes inside it that this proves a jump to have left. */
void capture_probe_end_uncertain_scopes (ProbeThread *thread,
                                         const CaptureImplOpenScope *outer,
                                         uint64_t now_ticks);

/* probe-chunk.c; the caller has marked the thread busy */
void capture_probe_chunk_write (ProbeThread *thread, uint32_t epoch, ProbeRecord *hit);
void capture_probe_chunk_close (ProbeThread *thread);
void capture_probe_chunk_rename (ProbeThread *thread);

/* For the state of another thread, which has died. */
void capture_probe_chunk_close_for_dead_thread (ProbeThread *thread);

/* The limit under which the inline path may write. */
uint32_t capture_probe_chunk_get_limit (const ProbeThread *thread);

/* probe-overflow.c */

/* Holds or drops a record during an overflow. */
void capture_probe_overflow_add_record (ProbeThread *thread, const ProbeRecord *hit, uint32_t tag);
uint32_t capture_probe_overflow_count_open_spans (const ProbeThread *thread);

/* Makes an overflowed thread, which is marked busy, use probe-drop-path.h instead of the inline path. */
void capture_probe_overflow_prepare_drop_path (ProbeThread *thread);

static inline uint64_t *
probe_chunk_get_records (const CaptureChunk *chunk)
{
  return (uint64_t *) (chunk + 1);
}

/* Another core's counter may be behind the chunk's base. */
static inline uint64_t
probe_get_delta (const ProbeThread *thread, uint64_t ticks)
{
  return ticks > thread->fast.base_ticks ? ticks - thread->fast.base_ticks : 0;
}

static inline bool
probe_time_fits (const ProbeThread *thread, uint64_t ticks)
{
  return probe_get_delta (thread, ticks) >> CAPTURE_IMPL_TIME_BITS == 0;
}

static inline uint64_t
probe_make_record (const ProbeThread *thread, const ProbeRecord *hit, uint32_t tag)
{
  return probe_get_delta (thread, hit->ticks) << CAPTURE_IMPL_TIME_SHIFT | (tag + hit->record_kind);
}
