/* The writer's internal state. capture-writer.c handles definitions and the file, and each stream kind has
 * its own source file. */
#pragma once

#include "capture-writer.h"

#include "format/capture-async-block.h"
#include "trace/capture-trace-internal.h"
#include "format/capture-zone-block.h"

/* A query decodes whole blocks, and zstd needs several kilobytes to compress well. */
#define CAPTURE_RECORDS_PER_BLOCK 32768

/* The limit on a span's attributes: a million DATA values of the largest size. */
#define CAPTURE_MAX_ATTRIBUTES_SIZE ((size_t) 22 * 1000 * 1000)

typedef struct
{
  guint event;
  CaptureEventKind kind;
  bool is_manual;
  bool may_miss_end; /* its end is not recorded while the recording is paused */
  const char *function;

  /* These cache the state of its event in the process that used it last. Each is null until then. */
  guint async_process;
  guint signal_process;
  struct _CaptureAsyncEvent *async_event;
  struct _CaptureSignalEvent *signal_event;
} CaptureWriterSite;

/* A link of a circular list, or its head. A head of zeros is an empty list. */
typedef struct _CaptureLink CaptureLink;
struct _CaptureLink
{
  CaptureLink *previous;
  CaptureLink *next;
};

typedef struct _CaptureZoneAttributes CaptureZoneAttributes;
struct _CaptureZoneAttributes
{
  CaptureBuffer data;
  uint64_t flops;
  uint64_t bytes;
  CaptureLink detached; /* the detached zones that began after this zone, and before the next on the stack */
  bool is_uncertain;    /* see capture_writer_mark_scope_uncertain() */
  int64_t jump_ns;      /* valid if @is_uncertain */
  CaptureZoneAttributes *next_free;
};

typedef struct
{
  int64_t start_ns;
  guint site;
  guint event;
  uint64_t start_ticks; /* identifies a scope */
  bool saw_unmatched_end;
  bool has_ended; /* it is closed as soon as it is innermost; an async span has its duration */
  CaptureZoneAttributes *attributes; /* or nullptr */
} CaptureOpenZone;

typedef struct _CaptureTaskTable CaptureTaskTable;
typedef struct _CaptureThreadTasks CaptureThreadTasks;

/* The state of one stream of zone blocks. */
typedef struct
{
  CaptureStreamId stream;
  CaptureThread
      thread; /* the owner's definition, for CAPTURE_STREAM_ZONES; otherwise its id is CAPTURE_NO_THREAD */
  int64_t last_ns;
  CaptureOpenZone *stack;
  guint depth;
  guint stack_capacity;
  uint64_t n_too_deep;      /* open zones past CAPTURE_MAX_DEPTH */
  guint n_inherited;        /* the outermost zones, which the parent process began and counts */
  guint n_forked;           /* the initial n_inherited, if they were inherited by fork() */
  int64_t forked_ns;        /* their start; an observation may move the thread's further back */
  bool has_unknown_parents; /* it was forked inside zones whose stack was not saved */
  bool is_listed;           /* in the writer's dirty_zone_writers */
  bool has_unflushed_work;  /* or attributes, on an open zone, since the last block */
  bool expects_values;      /* recent batches of the fast path had DATA, WORK or attributes */
  bool has_scope_ids;       /* see capture_writer_enable_scope_ids() */
  guint n_ended;            /* zones on the stack that have has_ended */
  CaptureLink detached;     /* the detached zones that began before any zone on the stack */
  GHashTable *detached_ids; /* all detached zones; nullptr until there is one */
  uint64_t n_blocks;        /* written so far */
  uint32_t generation;      /* the number of earlier threads that had this id */
  uint32_t number;          /* the program's, if it has scope ids */
  guint n_task_zones; /* the top of the stack that belongs to a running task, and is not in the stream */
  CaptureThreadTasks *tasks; /* nullptr until it has a task record */
  CaptureZoneEncoder encoder;
} CaptureZoneWriter;

typedef struct _CaptureFunctionTable CaptureFunctionTable;
typedef struct _CaptureObservedSites CaptureObservedSites;
typedef struct _CaptureObservedThread CaptureObservedThread;
typedef struct _CaptureAsyncWriter CaptureAsyncWriter;
typedef struct _CaptureSignalWriter CaptureSignalWriter;

typedef struct
{
  CaptureProcess definition;
  int64_t stop_ns;                  /* see capture_writer_stop_process(); 0 until then */
  CaptureAsyncWriter *async_writer; /* each is created on first use */
  CaptureSignalWriter *signals;
  GHashTable *threads_by_number; /* the CaptureZoneWriter of each thread that has scope ids */
  CaptureTaskTable *tasks;       /* nullptr until it has a task */
} CaptureWriterProcess;

struct _CaptureWriter
{
  CaptureTraceFile *output;
  CaptureTrace *trace;
  GError *error; /* the first error; nothing is written after it */
  CaptureBuffer block;
  CaptureBuffer definitions; /* not yet written */
  CaptureProgress progress;
  CaptureOrigin origin;
  bool defers_publish; /* the caller publishes the file, so that it appears atomically */
  bool is_shared;      /* see capture-writer-lock.h */
  GMutex mutex;

  GStringChunk *texts;
  GHashTable *event_ids; /* from a DefinitionKey to the id plus 1 */
  GArray *events;        /* CaptureEvent, each with its first name */
  CaptureFunctionTable *functions;
  GHashTable *site_ids;
  GArray *sites;                                   /* CaptureWriterSite */
  GPtrArray *zone_writers[CAPTURE_N_STREAM_KINDS]; /* CaptureZoneWriter or null, by owner */
  GPtrArray *dirty_zone_writers;                   /* those that may have records to flush */
  GPtrArray *processes;                            /* CaptureWriterProcess */
  GArray *tracks;                                  /* CaptureTrack */
  guint lost_site;         /* the placeholder for zones whose begins were dropped; G_MAXUINT until needed */
  CaptureMap task_sites;   /* by parent and base site */
  GHashTable *fork_stacks; /* a set that owns them, by token */
  GQueue fork_stacks_by_age;
  size_t fork_stacks_size;
  CaptureZoneAttributes *attribute_pool; /* a free list, since most imported zones have attributes */

  guint last_process_order; /* the highest probe_order so far */
  guint last_thread_order;
  CaptureObservedSites *observed_sites;
  bool expects_thread_states;
  GPtrArray *observed_threads;        /* CaptureObservedThread or nullptr, by thread */
  GPtrArray *active_observed_threads; /* those that may hold buffers */
  GArray *sample_sites;               /* a buffer, reused for each sample */

  GPtrArray *flow_encoders; /* CaptureFlowEncoder or nullptr, by thread; nullptr until there is one */

  GHashTable *warnings; /* a set of CaptureWarning, equal if they differ only in count, time and thread */
  GHashTable *dirty_warnings; /* those that have changed since the last flush */
  CaptureLoss loss;           /* spans that the writer itself has dropped since the last flush */

  /* See capture-writer-statistics.h. The two tables exist only with a sink. */
  struct _CaptureWriterSink *sink;
  GArray *free_threads;
  GHashTable *thread_names;
  bool is_statistics_only;
  CaptureLoss lost_totals;
};

/* capture-writer-statistics.c */
void capture_writer_pass_block (CaptureWriter *self, const CaptureBuffer *block);
void capture_writer_write_statistics_file (CaptureWriter *self, bool is_last);
guint capture_writer_allocate_thread_id (CaptureWriter *self);

/* Returns @name, or a placeholder if a writer with a sink has had too many. */
const char *capture_writer_limit_thread_name (CaptureWriter *self, const char *name);

/* Returns the buffer to which to append a catalog entry. */
CaptureBuffer *capture_writer_get_definitions (CaptureWriter *self);

static inline int64_t
capture_writer_clamp_time (int64_t time_ns)
{
  return CLAMP (time_ns, 0, CAPTURE_MAX_TIME_NS);
}

/* Returns a valid UTF-8 copy of @text, which may be null. Equal texts have the same address. */
const char *capture_writer_intern_text (CaptureWriter *self, const char *text);

/* These set the id of @event, whose strings must be interned. The first always defines a new event, and the
 * second only if there is none of that kind, group and name. */
void capture_writer_define_event (CaptureWriter *self, CaptureEvent *event);
void capture_writer_intern_event (CaptureWriter *self, CaptureEvent *event);
void
capture_writer_rename_function (CaptureWriter *self, const CaptureEvent *event, const CaptureFunctionId *id);
guint capture_writer_add_event_site (CaptureWriter *self,
                                     const CaptureEvent *event,
                                     const char *file,
                                     guint line,
                                     const char *function);

/* These do nothing if @probe_order is 0, or if the process or thread has one already. */
void capture_writer_set_process_order (CaptureWriter *self, guint process, guint probe_order);
void capture_writer_set_thread_order (CaptureWriter *self, guint thread, guint probe_order);

/* capture-writer-observed.c. Releasing a thread closes its sampled frames, and frees its buffers until they
 * are needed again. A flush releases the threads that were idle since the previous one. */
void capture_writer_release_observed_thread (CaptureWriter *self, guint thread);
void capture_writer_release_observed_process (CaptureWriter *self, guint process);
void capture_writer_flush_observed_threads (CaptureWriter *self, bool is_last);

/* Call it when no zone writer is dirty. A server may start a thread for each request. */
void capture_writer_free_ended_observed_threads (CaptureWriter *self);
void capture_observed_thread_free (gpointer data);

/* capture-writer-functions.c */
guint capture_writer_add_function_site_of_kind (CaptureWriter *self,
                                                CaptureEventKind kind,
                                                const char *group,
                                                const char *name,
                                                const CaptureFunctionId *id,
                                                const char *function);
CaptureFunctionTable *capture_function_table_new (void);
void capture_function_table_free (CaptureFunctionTable *self);
void capture_writer_name_functions (CaptureWriter *self);

/* Whether the name of @site is a short name of @function_event, and that is a function of the same group. */
bool capture_writer_is_short_name_of (CaptureWriter *self, guint site, guint function_event);

void capture_writer_write_definitions (CaptureWriter *self);

/* Writes the pending definitions, then self->block. */
void capture_writer_write_block (CaptureWriter *self);

/* Writes the content of @encoder, if any, as a block of @stream. */
void
capture_writer_write_async_block (CaptureWriter *self, CaptureAsyncEncoder *encoder, CaptureStreamId stream);

void capture_writer_warn (CaptureWriter *self,
                          CaptureWarningKind kind,
                          guint thread,
                          guint site,
                          guint other_site,
                          int64_t time_ns);

/* Appends a datum to @attributes, or adds a diagnostic if they are at their size limit. */
void capture_writer_put_datum (CaptureWriter *self,
                               CaptureBuffer *attributes,
                               guint thread,
                               guint site,
                               int64_t start_ns,
                               int64_t time_ns,
                               CaptureValue value);

/* The same for setting a named attribute. @attributes is nullptr if its span is not open. */
void capture_writer_put_attribute (CaptureWriter *self,
                                   CaptureBuffer *attributes,
                                   guint thread,
                                   guint site,
                                   int64_t time_ns,
                                   const CaptureAttribute *attribute);

/* The same for args and attributes. */
void capture_writer_put_annotation (CaptureWriter *self,
                                    CaptureBuffer *attributes,
                                    int64_t start_ns,
                                    const CaptureAnnotation *annotation);

/* Redefines a thread whose lifetime does not include @time_ns. */
void
capture_writer_extend_thread_definition (CaptureWriter *self, CaptureThread *definition, int64_t time_ns);

/* Extends the lifetimes of the thread and the trace to include @time_ns. Returns the clamped time. */
static inline int64_t
capture_writer_extend_lifetime (CaptureWriter *self, CaptureZoneWriter *zones, int64_t time_ns)
{
  CaptureThread *definition = &zones->thread;

  time_ns = capture_writer_clamp_time (time_ns);
  self->progress.end_ns = MAX (self->progress.end_ns, time_ns);
  if (G_UNLIKELY (time_ns < definition->start_ns ||
                  (definition->end_ns != CAPTURE_NO_END && time_ns > definition->end_ns)))
    capture_writer_extend_thread_definition (self, definition, time_ns);

  return time_ns;
}

/* capture-writer-zones.c. With @is_last, also writes the DATA values of open zones. */
void capture_writer_flush_zones (CaptureWriter *self, CaptureZoneWriter *zones, bool is_last);
/* Flushes @zones in the same way, and frees its buffers. */
void capture_writer_release_zones (CaptureWriter *self, CaptureZoneWriter *zones, bool is_last);
void capture_writer_add_zone_data (CaptureWriter *self,
                                   guint thread,
                                   guint site,
                                   int64_t time_ns,
                                   CaptureValue value);
/* Writes a full block. A shared writer is unlocked while the block is compressed. */
void capture_writer_flush_full_block (CaptureWriter *self, CaptureZoneWriter *zones);
void capture_zone_writer_grow_stack (CaptureZoneWriter *zones);

/* Returns the writer of any stream of zone blocks, creating it on first use. */
CaptureZoneWriter *capture_writer_ensure_zones (CaptureWriter *self, CaptureStreamId stream);

/* For zones that are already paired. A pop closes the innermost zone, if any, and adds no diagnostic. */
void capture_writer_push_zone (CaptureWriter *self, CaptureZoneWriter *zones, guint site, int64_t time_ns);
void capture_writer_pop_zone (CaptureWriter *self,
                              CaptureZoneWriter *zones,
                              CaptureZoneOpcode opcode,
                              int64_t time_ns);

/* Returns the innermost zone with its attributes allocated, or null if none is open or it is too deep. */
CaptureOpenZone *capture_writer_prepare_attributes (CaptureWriter *self, CaptureZoneWriter *zones);

/* Returns the part of an open span's @attributes that a growing trace has: the first named ones. */
CaptureCursor capture_attributes_get_live_prefix (const CaptureBuffer *attributes);

/* Makes the next flush write a block even if it has no records, to update the open zones. */
void capture_writer_mark_open_zones_changed (CaptureWriter *self, CaptureZoneWriter *zones);

/* Returns the attributes of @zone, allocating them if it has none. */
CaptureZoneAttributes *capture_writer_ensure_attributes (CaptureWriter *self, CaptureOpenZone *zone);

/* Closes the innermost zone, which must exist, and then any that have has_ended. */
void capture_writer_close_innermost (CaptureWriter *self,
                                     CaptureZoneWriter *zones,
                                     CaptureZoneOpcode opcode,
                                     int64_t time_ns);

/* Makes the zone at @depth, counting from 1, the innermost, for the end @site. Detaches the scopes within it,
 * and cuts other zones. */
void capture_writer_unwind_to_depth (CaptureWriter *self,
                                     CaptureZoneWriter *zones,
                                     guint depth,
                                     guint site,
                                     int64_t time_ns);

/* The first returns @attributes to the pool. */
void capture_writer_release_attributes (CaptureWriter *self, CaptureZoneAttributes *attributes);
void capture_zone_attributes_free (CaptureZoneAttributes *attributes);

void capture_zone_writer_clear (CaptureZoneWriter *zones);
void capture_zone_writer_free (gpointer zones);
void capture_writer_free_attribute_pool (CaptureWriter *self);

/* capture-writer-scopes.c */

/* Whether @zone can outlive the zones around it. */
bool
capture_writer_is_scope (CaptureWriter *self, const CaptureZoneWriter *zones, const CaptureOpenZone *zone);

/* Takes the innermost zone off the stack, without ending it. */
void capture_writer_detach_innermost (CaptureWriter *self, CaptureZoneWriter *zones, int64_t time_ns);

/* Ends the uncertain scopes within the zone at @depth, which the end @site is about to close at @time_ns. */
void capture_writer_end_uncertain_scopes (CaptureWriter *self,
                                          CaptureZoneWriter *zones,
                                          guint depth,
                                          guint site,
                                          int64_t time_ns);

/* Passes the detached zones of @attributes, which belong to a zone that has just been closed, to its parent.
 */
void capture_writer_adopt_detached (CaptureWriter *self,
                                    CaptureZoneWriter *zones,
                                    CaptureZoneAttributes *attributes);

/* Ends the latest detached zone of @event that began after the first @depth zones of the stack. Returns false
 * if there is none. */
bool capture_writer_end_detached (CaptureWriter *self,
                                  CaptureZoneWriter *zones,
                                  guint event,
                                  guint depth,
                                  int64_t time_ns);

/* Counts the zone that began last as lost, if it is detached. Otherwise returns false. */
bool capture_writer_lose_detached (CaptureWriter *self, CaptureZoneWriter *zones, int64_t time_ns);

/* Detaches zones until none on the stack has has_ended. */
void capture_writer_close_ended_zones (CaptureWriter *self, CaptureZoneWriter *zones);
void capture_zone_writer_free_detached (CaptureZoneWriter *zones);

/* A span that has not ended. Blocks hold neither its pauses so far, nor an open frame. */
typedef struct
{
  guint thread;
  int64_t start_ns;
  int64_t paused_ns; /* in pauses that have ended */
  int64_t pause_ns;  /* the start of its current pause, or CAPTURE_TIME_MAX */
} CaptureOpenSpan;

/* Appends the CaptureOpenSpan entries of @event to @spans, for a stream that is not nested. */
void capture_writer_list_open_spans (CaptureWriter *self, CaptureStreamId stream, guint event, GArray *spans);

/* capture-writer-async.c */
void capture_writer_flush_async_spans (CaptureWriter *self, CaptureWriterProcess *process, bool is_last);
void capture_writer_add_async_data (CaptureWriter *self,
                                    guint thread,
                                    guint site,
                                    int64_t time_ns,
                                    CaptureValue value);
void capture_writer_list_open_async_spans (const CaptureWriterProcess *process, guint event, GArray *spans);

/* Opens an async span for a zone that began at @start_ns, and takes the content of @attributes unless that is
 * null. Returns its id for the _span_id() functions, or 0 if it is counted as lost. */
uint64_t capture_writer_start_detached_span (CaptureWriter *self,
                                             guint thread,
                                             guint site,
                                             int64_t start_ns,
                                             CaptureBuffer *attributes);

/* Add work to the open async span with @id, and to any zone on the stack. */
void capture_writer_add_span_work (CaptureWriter *self,
                                   guint thread,
                                   guint site,
                                   int64_t time_ns,
                                   uint64_t id,
                                   uint64_t flops,
                                   uint64_t bytes);
void capture_writer_add_zone_work (CaptureWriter *self,
                                   CaptureZoneWriter *zones,
                                   CaptureOpenZone *zone,
                                   uint64_t flops,
                                   uint64_t bytes);

/* Returns the encoded attributes of the open async span with @id, or nullptr. */
CaptureBuffer *capture_writer_find_span_attributes (CaptureWriter *self,
                                                    guint thread,
                                                    guint site,
                                                    int64_t time_ns,
                                                    uint64_t id);
void capture_async_writer_free (CaptureAsyncWriter *self);

/* capture-writer-tasks.c. The first three replace their namesakes while the thread has n_task_zones. Closing
 * the task's own span leaves all tasks. */
void
capture_writer_push_task_zone (CaptureWriter *self, CaptureZoneWriter *zones, guint site, int64_t time_ns);
void
capture_writer_end_task_zone (CaptureWriter *self, CaptureZoneWriter *zones, guint site, int64_t time_ns);
void capture_writer_close_task_zone (CaptureWriter *self,
                                     CaptureZoneWriter *zones,
                                     CaptureZoneOpcode opcode,
                                     int64_t time_ns);

/* Makes the next flush list the open spans of the task that is running on the thread. */
void capture_writer_mark_task_changed (CaptureWriter *self, const CaptureZoneWriter *zones);

/* Whether, after an overflow, the program may be in a zone that is not on the stack, inside the innermost. */
bool capture_zone_writer_may_lack_innermost (const CaptureZoneWriter *zones);

/* Returns the open zone of @event that began at @start_ticks in the task that is running on @zones, or in a
 * task that has been suspended inside it; otherwise nullptr. The next flush lists that task again. */
CaptureOpenZone *capture_writer_find_task_scope (CaptureWriter *self,
                                                 const CaptureZoneWriter *zones,
                                                 guint event,
                                                 uint64_t start_ticks);

/* capture-task-table.c. The first returns the site of the zones of @site that are directly in @parent_site.
 */
guint capture_writer_add_task_site (CaptureWriter *self, guint site, guint parent_site);
void capture_task_table_flush (CaptureTaskTable *self, bool is_last);
void capture_task_table_list_open_spans (const CaptureTaskTable *self, guint event, GArray *spans);
void capture_task_table_free (CaptureTaskTable *self);

/* capture-writer-signals.c */
void capture_writer_flush_signals (CaptureWriter *self, CaptureWriterProcess *process);
void capture_writer_list_open_frame (const CaptureWriterProcess *process, guint event, GArray *spans);
void capture_signal_writer_free (CaptureSignalWriter *self);

static inline CaptureZoneWriter *
capture_writer_get_thread_zones (CaptureWriter *self, guint thread)
{
  return g_ptr_array_index (self->zone_writers[CAPTURE_STREAM_ZONES], thread);
}

static inline CaptureWriterSite *
capture_writer_get_site (CaptureWriter *self, guint site)
{
  return &g_array_index (self->sites, CaptureWriterSite, site);
}
