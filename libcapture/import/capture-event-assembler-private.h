/* The event assembler's internals. capture-event-assembler.c queues the events; capture-async-pairing.c,
 * capture-zone-pairing.c and capture-flow-pairing.c pair them; and capture-event-nesting.c nests and writes
 * them. */
#pragma once

#include "capture-event-assembler.h"

#include "capture-import-internal.h"
#include "base/capture-external-sort.h"
#include "base/capture-string-interner.h"
#include "format/capture-event-class.h"

#define CAPTURE_IMPORT_MAX_DEPTH 65536

/* The limit on open spans, over all threads. */
#define CAPTURE_IMPORT_MAX_OPEN (1U << 20)

typedef enum
{
  /* In time order: major is the time. */
  CAPTURE_RECORD_SPAN,     /* minor is the end, negated, so that the longer comes first */
  CAPTURE_RECORD_CUT_SPAN, /* the same, for a span cut by its parent's end */
  CAPTURE_RECORD_FREE,     /* value is the end */
  CAPTURE_RECORD_BEGIN,
  CAPTURE_RECORD_END,
  CAPTURE_RECORD_PAIRED_BEGIN, /* these three replace the begins and ends of a misnested thread */
  CAPTURE_RECORD_CUT_BEGIN,
  CAPTURE_RECORD_PAIRED_END,
  CAPTURE_RECORD_MARK,
  CAPTURE_RECORD_COUNTER, /* value has the bits of a double */
  CAPTURE_RECORD_LOG,
  CAPTURE_RECORD_ARROW_OUT, /* value is the other end's time */
  CAPTURE_RECORD_ARROW_IN,
  CAPTURE_RECORD_UNBOUND_POINT, /* a point that binds to the next span: value is its id, and name its role */

  /* By id: major is the id, and minor the time. */
  CAPTURE_RECORD_START,
  CAPTURE_RECORD_STOP,
  CAPTURE_RECORD_POINT, /* name is its role, and value the minor that its arrows are to have */
} CaptureRecordKind;

/* Values of minor for records other than spans. An event's order is even, and its arrows have the next odd
 * one. */
#define CAPTURE_MINOR_FIRST INT64_MIN
#define CAPTURE_MINOR_EDGE (INT64_MAX - 2)
#define CAPTURE_MINOR_OTHER (INT64_MAX - 1)
#define CAPTURE_MINOR_LAST INT64_MAX

typedef enum
{
  CAPTURE_QUEUE_EVENTS,
  CAPTURE_QUEUE_EDGES, /* begins and ends */
  CAPTURE_QUEUE_ASYNC, /* starts and stops */
  CAPTURE_QUEUE_UNBOUND_POINTS,
  CAPTURE_QUEUE_POINTS,
  CAPTURE_QUEUE_ARROWS,
  CAPTURE_N_QUEUES,
} CaptureSortQueue;

/* Checks that each end of a thread closes the innermost zone or nothing, in the order in which it is given
 * them. Such a thread needs no pairing stage. */
typedef struct
{
  guint *names; /* the stack of open zones */
  guint depth;
  guint capacity;
  int64_t last_ns;
  bool is_last_unmatched; /* a named end at @last_ns closed nothing */
  bool is_misnested;      /* or not in time order */
} CaptureNestingCheck;

/* A process or a thread. */
typedef struct
{
  int64_t number;
  int64_t sort_index;
  char *name; /* or nullptr */
  guint process;
  int64_t first_ns; /* greater than last_ns if it has no event */
  int64_t last_ns;
  bool has_spans;
  bool has_edges;
  CaptureNestingCheck nesting;     /* a thread's */
  CaptureImportProcessLabel label; /* a process's */
} CaptureImportTask;

typedef struct
{
  guint ungrouped_id;                 /* the same for the same name in any group */
  guint sites[CAPTURE_N_EVENT_KINDS]; /* by kind: one more than the writer's id, or 0 */
  const char *file;                   /* or nullptr */
  const char *function;
  guint line;
} CaptureImportName;

struct _CaptureEventAssembler
{
  CaptureImport *import;
  GError *error; /* the first exceeded limit or write error */
  GArray *processes;
  GArray *threads;
  GArray *names;
  CaptureStringInterner *name_ids;
  CaptureStringInterner *ungrouped_ids;
  GStringChunk *locations;
  size_t text_size; /* of all names */

  CaptureExternalSort *sort_queues[CAPTURE_N_QUEUES];
  uint64_t order;
  int64_t last_minor; /* these two are of the last span, begin or start */
  uint64_t last_order;
  int64_t first_ns; /* of the trace's time range */
  int64_t last_ns;
  int64_t base_ns; /* the Unix time of the file's time 0, or 0 */
  guint n_checked; /* the zones on the stacks of all nesting checks */

  uint64_t n_read; /* records, in this stage */
};

/* Merges several sort queues. */
typedef struct
{
  CaptureEventAssembler *assembler;
  CaptureExternalSort *sort_queues[CAPTURE_N_QUEUES];
  const CaptureSortRecord *heads[CAPTURE_N_QUEUES];
  guint n_queues;
  guint last; /* the queue whose head was returned last, or G_MAXUINT */
} CaptureQueueMerge;

/* @sort_queues has a bit for each CaptureSortQueue. Begins the progress stage @stage, unless they are all
 * empty. */
void capture_queue_merge_init (CaptureQueueMerge *self,
                               CaptureEventAssembler *assembler,
                               guint sort_queues,
                               const char *stage);

/* Returns nullptr at the end, and early if capture_event_assembler_check_error() would fail. */
const CaptureSortRecord *capture_queue_merge_next (CaptureQueueMerge *self);

/* Makes capture_event_assembler_check_error() fail, with @format as the cause. */
void capture_event_assembler_reject (CaptureEventAssembler *self, const char *format, ...)
    G_GNUC_PRINTF (2, 3);

/* Returns whether a span may begin at @depth while @n_open spans are open. If not, it rejects the file. */
bool
capture_event_assembler_check_limits (CaptureEventAssembler *self, guint name, guint depth, guint n_open);

void capture_event_assembler_warn (CaptureEventAssembler *self, CaptureDiagnosticCode code, guint name);
void capture_event_assembler_warn_unmatched_end (CaptureEventAssembler *self, guint name);

/* Returns the writer's id for a new site. */
guint capture_event_assembler_define_site (CaptureEventAssembler *self, guint id, CaptureEventKind kind);

/* Converts a CAPTURE_RECORD_UNBOUND_POINT to a flow point. Its arrows sort directly after @span. */
void capture_event_assembler_add_point (CaptureEventAssembler *self,
                                        const CaptureSortRecord *unbound,
                                        const CaptureSortRecord *span);

/* Passes the begin or end @edge to its thread's CaptureNestingCheck. */
void capture_event_assembler_check_nesting (CaptureEventAssembler *self, const CaptureSortRecord *edge);

/* Each stage of capture_event_assembler_finish(), in order. */
void capture_event_assembler_pair_async (CaptureEventAssembler *assembler);
void capture_event_assembler_pair_edges (CaptureEventAssembler *assembler);
void capture_event_assembler_bind_flows (CaptureEventAssembler *self);
void capture_event_assembler_pair_flows (CaptureEventAssembler *self);
void capture_event_assembler_write_events (CaptureEventAssembler *assembler);

static inline CaptureImportTask *
capture_event_assembler_get_thread (CaptureEventAssembler *self, guint thread)
{
  return &g_array_index (self->threads, CaptureImportTask, thread);
}

static inline CaptureImportName *
capture_event_assembler_get_name (CaptureEventAssembler *self, guint name)
{
  return &g_array_index (self->names, CaptureImportName, name);
}

/* Whether @thread has both complete spans and begin/end pairs. The pairs are then converted to complete
 * spans, because nesting can be checked only when the ends are known. */
static inline bool
capture_event_assembler_is_mixed (CaptureEventAssembler *self, guint thread)
{
  return capture_event_assembler_get_thread (self, thread)->has_spans &&
         capture_event_assembler_get_thread (self, thread)->has_edges;
}

/* Whether the pairing stage replaces the begins and ends of @thread, so that later stages must ignore them.
 */
static inline bool
capture_event_assembler_needs_pairing (CaptureEventAssembler *self, guint thread)
{
  return capture_event_assembler_is_mixed (self, thread) ||
         capture_event_assembler_get_thread (self, thread)->nesting.is_misnested;
}

/* Whether an end named @end_name can close a begin named @name. */
static inline bool
capture_event_assembler_can_close (CaptureEventAssembler *self, guint end_name, guint name)
{
  return end_name == name || end_name == CAPTURE_IMPORT_NO_NAME ||
         capture_event_assembler_get_name (self, end_name)->ungrouped_id ==
             capture_event_assembler_get_name (self, name)->ungrouped_id;
}
