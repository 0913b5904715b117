/* Writes a trace. Recordings, imports and tests all use this interface.
 *
 * Define processes, threads, tracks and sites; add each thread's zones in time order; then finish. The writer
 * pairs begins with ends and starts with stops, and adds a diagnostic for unmatched ones. It buffers one
 * block for each stream, regardless of the trace's length. Not thread-safe.
 *
 * Times are nanoseconds from the trace's start. A time that is negative, or precedes the last on its thread,
 * is clamped. After a write error, added data is discarded, and capture_writer_flush() and
 * capture_writer_finish() return the error. */
#pragma once

#include "format/capture-diagnostic.h"
#include "format/capture-catalog.h"
#include "trace/capture-info.h"

typedef struct _CaptureWriter CaptureWriter;

/* The file is renamed to @path, replacing any other, at the first flush or at the finish; a writer freed
 * before then leaves no file. "-", a pipe or a device is written as a stream. If @path is null, the file is
 * anonymous and lives as long as its trace. */
CaptureWriter *capture_writer_new (const char *path, GError **error);
void capture_writer_free (CaptureWriter *self);

/* The growing trace, which any thread may query. It is complete up to the last flush. */
CaptureTrace *capture_writer_get_trace (CaptureWriter *self);

/* These return the new id. Strings are copied, and invalid UTF-8 is replaced. Sites with the same kind, group
 * and name share an event, and adding an identical site again returns the same id. */
guint capture_writer_add_process (CaptureWriter *self, int64_t pid, const char *name, const char *host);
guint capture_writer_add_thread (CaptureWriter *self,
                                 guint process,
                                 int64_t tid,
                                 const char *name,
                                 int64_t start_ns);
guint capture_writer_add_site (CaptureWriter *self,
                               CaptureEventKind kind,
                               const char *group,
                               const char *name,
                               const char *file,
                               guint line,
                               const char *function);

/* The same for a process or thread that is only observed from outside: its probe_order is 0 until it is
 * marked as probed, which gives it the next one. Marking it again has no effect. */
guint
capture_writer_add_observed_process (CaptureWriter *self, int64_t pid, const char *name, const char *host);
guint capture_writer_add_observed_thread (CaptureWriter *self,
                                          guint process,
                                          int64_t tid,
                                          const char *name,
                                          int64_t start_ns);
void capture_writer_mark_process_probed (CaptureWriter *self, guint process);
void capture_writer_mark_thread_probed (CaptureWriter *self, guint thread);

/* Adds the site of a zone that is named after its function. Sites share an event only if @id shows them to be
 * of the same function. The event is called @name until @group has another function of id->name; from the
 * next flush on, each has a suffix, as in "compare [sort.c]". */
guint capture_writer_add_function_site (CaptureWriter *self,
                                        const char *group,
                                        const char *name,
                                        const CaptureFunctionId *id,
                                        const char *function);

/* Adds the equivalent of a @site of @catalog. */
guint capture_writer_copy_site (CaptureWriter *self, CaptureCatalog *catalog, const CaptureSite *site);

/* The id and end_ns of @track are ignored. A track ends with its process, or else with the trace, unless
 * capture_writer_end_track() is called; after that, no zone may be added to it. */
guint capture_writer_add_track (CaptureWriter *self, CaptureTrack track);
void capture_writer_end_track (CaptureWriter *self, guint track_id, int64_t time_ns);

/* Zones on a track, in time order. An end closes the innermost zone, and does nothing if none is open. */
void capture_writer_begin_track_zone (CaptureWriter *self, guint track, guint site, int64_t time_ns);
void capture_writer_end_track_zone (CaptureWriter *self, guint track, int64_t time_ns);

/* @rank and @device are -1 for none. */
void capture_writer_label_process (CaptureWriter *self, guint process, int64_t rank, int64_t device);

/* Sets CaptureProcess.is_pseudo. */
void capture_writer_mark_process_pseudo (CaptureWriter *self, guint process);

/* Declares that the end for @site is written manually, so its name can be misspelt. After an unmatched end
 * within such a zone, beginning it again cuts it, so that a loop does not nest without limit. */
void capture_writer_mark_site_manual (CaptureWriter *self, guint site);

/* Declares that the end for @site is not recorded while the recording is paused, which is also true of manual
 * sites. */
void capture_writer_mark_site_may_miss_end (CaptureWriter *self, guint site);

/* Sets time 0 on CLOCK_REALTIME and on CLOCK_MONOTONIC. It is unknown by default. */
void capture_writer_set_origin (CaptureWriter *self, int64_t wall_ns, int64_t monotonic_ns);
void capture_writer_set_run_id (CaptureWriter *self, uint64_t run_id);
CaptureOrigin capture_writer_get_origin (CaptureWriter *self);

/* Declares that the trace has no timeline. See CaptureInfo. */
void capture_writer_set_weight (CaptureWriter *self, CaptureWeight weight, int64_t unit_ns);

void capture_writer_rename_thread (CaptureWriter *self, guint thread, const char *name);
void capture_writer_rename_process (CaptureWriter *self, guint process, const char *name);
void capture_writer_rename_thread_process (CaptureWriter *self, guint thread, const char *name);

/* Moves the thread's start back to @time_ns, or its end and its process's end forward to it, if they do not
 * include that time. */
void capture_writer_extend_thread (CaptureWriter *self, guint thread, int64_t time_ns);

/* Open zones stay unfinished. A later record on the thread clears its end. */
void capture_writer_end_thread (CaptureWriter *self, guint thread_id, int64_t time_ns);
void capture_writer_end_process (CaptureWriter *self, guint process, int64_t time_ns);

/* From @time_ns on, some of the process's ends are not recorded, so a mismatched end is ignored without a
 * diagnostic. */
void capture_writer_stop_process (CaptureWriter *self, guint process, int64_t time_ns);

/* Resumes a thread's recording after a pause. Zones that may have ended during it are closed, untimed.
 * Returns whether there were any. */
bool capture_writer_resume_thread (CaptureWriter *self, guint thread);

/* Saves the stack of open zones on @thread under @token. The oldest stacks are evicted beyond a size
 * limit. */
void capture_writer_save_fork_stack (CaptureWriter *self, guint thread, uint64_t token);
bool capture_writer_has_fork_stack (CaptureWriter *self, uint64_t token);

/* Starts a new thread inside the zones saved under @token. They take up its time, but are not timed or
 * counted again. If @token is unknown, ends outside any zone on the thread are assumed to be theirs, and
 * ignored. */
void capture_writer_inherit_zones (CaptureWriter *self, guint thread, uint64_t token);

/* Treats the currently open zones as inherited in the same way. */
void capture_writer_mark_inherited (CaptureWriter *self, guint thread);

/* Call after that, if the zones are copies of a parent process's. */
void capture_writer_mark_forked (CaptureWriter *self, guint thread);

/* Closes the inherited zones, unless the thread has an unfinished zone of its own within them. */
void capture_writer_end_inherited (CaptureWriter *self, guint thread, int64_t time_ns);

/* An end closes the innermost open zone of its site's event, and cuts any open zones within that one. If
 * there is no such zone, it closes nothing. Both cases add a diagnostic that names both sites. */
void capture_writer_begin_zone (CaptureWriter *self, guint thread, guint site, int64_t time_ns);
void capture_writer_end_zone (CaptureWriter *self, guint thread, guint site, int64_t time_ns);

/* Identifies a scope within its process, together with its site's event. */
typedef struct
{
  uint32_t thread_number; /* of the thread on which it began */
  uint64_t start_ticks;
} CaptureScopeId;

/* Declares that the zones of @thread, except manual ones, are scopes, which may end in any order and on any
 * thread. A scope that outlives a zone around it is then not cut, but continues as an async span of its own
 * event. */
void capture_writer_enable_scope_ids (CaptureWriter *self, guint thread, uint32_t thread_number);

/* Like capture_writer_begin_zone(). */
void capture_writer_begin_scope (CaptureWriter *self,
                                 guint thread,
                                 guint site,
                                 int64_t time_ns,
                                 uint64_t start_ticks);

/* Ends one scope, and no zone that began after it. @time_ns may precede the thread's last record. If the
 * scope began on another thread, call this only when that thread's records up to @time_ns have been added. */
void
capture_writer_end_scope (CaptureWriter *self, guint thread, guint site, int64_t time_ns, CaptureScopeId id);

/* Takes an open scope of @thread off its stack, so that later zones are not its children. */
void capture_writer_suspend_scope (CaptureWriter *self,
                                   guint thread,
                                   guint site,
                                   int64_t time_ns,
                                   uint64_t start_ticks);

/* Notes that a jump at @time_ns may have left an open scope of @thread. If a manual zone around the scope
 * ends first, the scope ends at @time_ns instead of being detached, and its own end is then ignored. */
void capture_writer_mark_scope_uncertain (CaptureWriter *self,
                                          guint thread,
                                          guint site,
                                          int64_t time_ns,
                                          uint64_t start_ticks);

/* Adds work to an open scope of @thread. Returns false if there is no such scope, or if the innermost zone is
 * a manual one that began later. */
bool capture_writer_add_scope_work (CaptureWriter *self,
                                    guint thread,
                                    guint site,
                                    uint64_t start_ticks,
                                    uint64_t flops,
                                    uint64_t bytes);

/* Attaches @value to an open scope of @thread. Returns false if there is no such scope. */
bool capture_writer_add_scope_data (CaptureWriter *self,
                                    guint thread,
                                    guint site,
                                    int64_t time_ns,
                                    uint64_t start_ticks,
                                    CaptureValue value);

/* Whether the scope @id of the site's event is open in the process of @thread. The writer must not be shared.
 */
bool capture_writer_has_scope (CaptureWriter *self, guint thread, guint site, CaptureScopeId id);

/* Sets @attribute on the open scope @id of the event of @scope_site. If the scope began on another thread,
 * the writer must not be shared. Otherwise like capture_writer_set_zone_attribute(). */
void capture_writer_set_scope_attribute (CaptureWriter *self,
                                         guint thread,
                                         guint site,
                                         int64_t time_ns,
                                         guint scope_site,
                                         CaptureScopeId id,
                                         const CaptureAttribute *attribute);

/* For a caller that does its own pairing and diagnostics. The first cuts the innermost zone, which must
 * exist. */
void capture_writer_cut_zone (CaptureWriter *self, guint thread, int64_t time_ns);
void capture_writer_count_unmatched_end (CaptureWriter *self);

/* The fast path for begins and ends, in the probe's format: a word whose low bits index a table of keys, and
 * whose other bits count ticks. */
#define CAPTURE_ZONE_KEY_BITS 24

/* A zeroed key is neither a begin nor an end. */
typedef struct
{
  uint32_t code;
  uint32_t event;
} CaptureZoneKey;

/* The code of a key whose word is followed by a length word and a value for the innermost zone. */
typedef enum : uint32_t
{
  CAPTURE_PACKED_DATA = 2, /* the key's event must be the zone's */
  CAPTURE_PACKED_REAL_DATA,
  CAPTURE_PACKED_WORK,
  CAPTURE_PACKED_INTEGER, /* an attribute: the key's event is an index of attribute_keys */
  CAPTURE_PACKED_REAL,
  CAPTURE_PACKED_TEXT,
} CapturePackedValueKind;

/* The flag in an attribute's length word that says that the start ticks and tag of its scope follow. */
constexpr uint64_t CAPTURE_PACKED_HAS_SCOPE = UINT64_C (1) << 34;

/* A word's time is pivot_ns + (offset_ticks + its ticks) * ns_per_tick, truncated to an integer. */
typedef struct
{
  const CaptureZoneKey *keys;
  uint32_t n_keys;
  int64_t offset_ticks;
  double ns_per_tick;
  int64_t pivot_ns;
  uint64_t end_ticks;  /* the formula is valid below this tick count */
  int64_t max_ns;      /* and up to this time */
  uint64_t base_ticks; /* a word's ticks plus this are the start_ticks of a scope that it begins */
  const char *const
      *attribute_keys; /* from capture_writer_get_site_key(); at most CAPTURE_MAX_PACKED_KEY_SIZE */
} CaptureZonePacking;

constexpr size_t CAPTURE_MAX_PACKED_KEY_SIZE = 1024;

CaptureZoneKey capture_writer_get_zone_key (CaptureWriter *self, guint site, bool is_end);

/* Adds up to a few thousand of @words, and returns the number added. Stops at the first word that needs the
 * slow path, which the caller must add another way. Raises @latest_ns to the time of the last one added.
 * @words may be untrusted, and may be modified concurrently. */
guint capture_writer_add_packed_zones (CaptureWriter *self,
                                       guint thread,
                                       const CaptureZonePacking *packing,
                                       const uint64_t *words,
                                       guint n_words,
                                       int64_t *latest_ns);

/* Async spans, in time order across each process's threads. A stop ends its thread's latest open span of the
 * event, or else the oldest in the process. */
void capture_writer_start_span (CaptureWriter *self, guint thread, guint site, int64_t time_ns);
void capture_writer_stop_span (CaptureWriter *self, guint thread, guint site, int64_t time_ns);

/* Attaches @value, a number, to the span that a stop or, for a zone's site, an end would close now. */
void
capture_writer_add_datum (CaptureWriter *self, guint thread, guint site, int64_t time_ns, CaptureValue value);

static inline void
capture_writer_add_data (CaptureWriter *self, guint thread, guint site, int64_t time_ns, int64_t value)
{
  capture_writer_add_datum (self, thread, site, time_ns, capture_value_from_integer (value));
}

/* Async spans paired by id: each call applies to the latest open span of the site's event with @id. A stop
 * also ends a pause. A cancelled span is discarded. */
void
capture_writer_start_span_id (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t id);
void
capture_writer_stop_span_id (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t id);
void
capture_writer_pause_span_id (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t id);
void
capture_writer_resume_span_id (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t id);
void
capture_writer_cancel_span_id (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t id);
void capture_writer_add_datum_id (CaptureWriter *self,
                                  guint thread,
                                  guint site,
                                  int64_t time_ns,
                                  uint64_t id,
                                  CaptureValue value);

static inline void
capture_writer_add_data_id (CaptureWriter *self,
                            guint thread,
                            guint site,
                            int64_t time_ns,
                            uint64_t id,
                            int64_t value)
{
  capture_writer_add_datum_id (self, thread, site, time_ns, id, capture_value_from_integer (value));
}

/* These copy @attribute to the thread's innermost zone, or to the open async span of the site's event with
 * @id. It replaces any earlier value of its key, which must be valid UTF-8. If there is no such span, or it
 * is at a limit, they add a diagnostic that gives the location of @site, and its function as the key. */
void capture_writer_set_zone_attribute (CaptureWriter *self,
                                        guint thread,
                                        guint site,
                                        int64_t time_ns,
                                        const CaptureAttribute *attribute);
void capture_writer_set_span_id_attribute (CaptureWriter *self,
                                           guint thread,
                                           guint site,
                                           int64_t time_ns,
                                           uint64_t id,
                                           const CaptureAttribute *attribute);

/* Returns the function of @site, which is the key if it is an attribute's site. The writer owns it. */
const char *capture_writer_get_site_key (CaptureWriter *self, guint site);

/* Adds to the work of the thread's innermost zone. @site is for the diagnostic if there is none. */
void capture_writer_add_work (CaptureWriter *self,
                              guint thread,
                              guint site,
                              int64_t time_ns,
                              uint64_t flops,
                              uint64_t bytes);

/* Signals, in time order across each process's threads, at sites of the matching kind. A non-finite @value is
 * dropped with a diagnostic. @budget_ns is that of the frame that ends, or 0. */
void
capture_writer_add_counter (CaptureWriter *self, guint thread, guint site, int64_t time_ns, double value);
void capture_writer_add_mark (CaptureWriter *self, guint thread, guint site, int64_t time_ns);
void
capture_writer_add_frame (CaptureWriter *self, guint thread, guint site, int64_t time_ns, int64_t budget_ns);
void
capture_writer_add_log (CaptureWriter *self, guint thread, guint site, int64_t time_ns, const char *text);

/* Declares that a counter value or frame of the site's event was dropped at @time_ns. The counter then has no
 * value until the next, and the current frame is discarded. A @site of CAPTURE_ANY_SITE means all counters
 * and frames of the thread's process. */
#define CAPTURE_ANY_SITE G_MAXUINT
void capture_writer_interrupt_signal (CaptureWriter *self, guint thread, guint site, int64_t time_ns);

typedef enum
{
  CAPTURE_LOST_ID_START,
  CAPTURE_LOST_ID_END,   /* a stop or a cancel */
  CAPTURE_LOST_ID_PAUSE, /* or a resume */
  CAPTURE_N_LOST_ID_RECORDS,
} CaptureLostIdRecord;

/* Declares that a record of the site's event, with an unknown id, was dropped at @time_ns. A span that is
 * open then counts as lost, unless later records show that it was not affected. @site may be
 * CAPTURE_ANY_SITE. */
void capture_writer_add_lost_id_record (CaptureWriter *self,
                                        guint thread,
                                        guint site,
                                        int64_t time_ns,
                                        CaptureLostIdRecord record);

/* The imported args and the attributes of a span. Either may be empty, and both are copied. */
typedef struct
{
  const char *args; /* a JSON object, which is not validated and need not be NUL-terminated */
  size_t args_size;
  const CaptureAttribute *attributes; /* follow the members of @args */
  guint n_attributes;
} CaptureAnnotation;

/* These annotate the thread's innermost zone, or the open async span with @id, and do nothing if there is
 * none. Each member of the args is appended as an attribute, even if its key is present. */
void capture_writer_annotate_zone (CaptureWriter *self, guint thread, const CaptureAnnotation *annotation);
void capture_writer_annotate_span_id (CaptureWriter *self,
                                      guint thread,
                                      guint site,
                                      int64_t time_ns,
                                      uint64_t id,
                                      const CaptureAnnotation *annotation);

/* Like capture_writer_add_mark(), with @annotation. */
void capture_writer_add_annotated_mark (CaptureWriter *self,
                                        guint thread,
                                        guint site,
                                        int64_t time_ns,
                                        const CaptureAnnotation *annotation);

/* Whether a zone of the site's event is open on @thread. */
bool capture_writer_is_in_zone (CaptureWriter *self, guint thread, guint site);

/* Records that @thread, which may be CAPTURE_NO_THREAD, dropped @n_lost begins and starts in this range. */
void
capture_writer_add_loss (CaptureWriter *self, guint thread, int64_t from_ns, int64_t to_ns, uint64_t n_lost);

/* The same, with the other kinds of record. */
void capture_writer_write_loss (CaptureWriter *self, CaptureLoss loss);

/* The same for an unknown thread. All such losses between two flushes are written as one entry. */
void capture_writer_count_lost (CaptureWriter *self, int64_t time_ns, uint64_t n_lost);
void capture_writer_count_lost_records (CaptureWriter *self,
                                        int64_t time_ns,
                                        CaptureLostKind kind,
                                        uint64_t n_lost);

/* Each represents records that were dropped at an unknown time no earlier than @time_ns, so that the
 * following records are paired correctly. */
void capture_writer_add_lost_begin (CaptureWriter *self, guint thread, int64_t time_ns);
void capture_writer_add_lost_end (CaptureWriter *self, guint thread, int64_t time_ns);
void capture_writer_add_lost_starts (CaptureWriter *self,
                                     guint thread,
                                     guint site,
                                     int64_t time_ns,
                                     uint64_t count);
void capture_writer_add_lost_stops (CaptureWriter *self,
                                    guint thread,
                                    guint site,
                                    int64_t time_ns,
                                    uint64_t count);

/* Adds a warning about the whole trace. Equal diagnostics are stored once, with a count. The function takes
 * ownership of @diagnostic; the macro has the arguments of capture_diagnostic_new(). */
void capture_writer_take_warning (CaptureWriter *self, CaptureDiagnostic *diagnostic);
#define capture_writer_add_warning(self, ...)                                                                \
  capture_writer_take_warning ((self), capture_diagnostic_new (__VA_ARGS__))

/* Writes all buffered data, and extends the trace to at least @now_ns. */
bool capture_writer_flush (CaptureWriter *self, int64_t now_ns, GError **error);

/* Flushes, and closes the file with its index. Nothing may be added afterwards. */
bool capture_writer_finish (CaptureWriter *self, int64_t end_ns, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureWriter, capture_writer_free)
