/* Read a prof-viewer trace and ask for its statistics. Link with `pkg-config --libs capture-trace`.
 *
 * Times are nanoseconds from the trace's start. Every function may be called from any thread, even while
 * the trace grows. Text is valid UTF-8 but is otherwise the profiled program's own: escape it for its
 * destination. The structs are read-only and may gain fields at their end, so never allocate one. */
#pragma once

#include <gio/gio.h>
#include <stdint.h>

G_BEGIN_DECLS

#define CAPTURE_TRACE_API __attribute__ ((visibility ("default")))

#define CAPTURE_ERROR (capture_error_quark ())

typedef enum
{
  CAPTURE_ERROR_FAILED,
  CAPTURE_ERROR_FILE_MISSING,
  CAPTURE_ERROR_FILE_EMPTY,
  CAPTURE_ERROR_FILE_FOREIGN,
  CAPTURE_ERROR_FILE_DAMAGED,
  CAPTURE_ERROR_TOO_NEW, /* a file or a process that uses a later format than this build knows */
  CAPTURE_ERROR_PROCESS_MISSING,
  CAPTURE_ERROR_PROCESS_AMBIGUOUS,
  CAPTURE_ERROR_PROCESS_NOT_INSTRUMENTED,
  CAPTURE_ERROR_PROCESS_FORBIDDEN,
  CAPTURE_ERROR_PROCESS_BUSY,
  CAPTURE_ERROR_COMMAND_MISSING,
  CAPTURE_ERROR_COMMAND_FAILED, /* it exists but could not be started */
  CAPTURE_ERROR_QUERY_INVALID,
} CaptureError;

CAPTURE_TRACE_API GQuark capture_error_quark (void);

/* The ends of "the whole trace", for a range. */
#define CAPTURE_TIME_MIN INT64_MIN
#define CAPTURE_TIME_MAX INT64_MAX

typedef enum
{
  CAPTURE_EVENT_ZONE,
  CAPTURE_EVENT_FREE,

  /* Signals: events that have a lane, but are not spans of work, and take no part in the tree. */
  CAPTURE_EVENT_COUNTER,
  CAPTURE_EVENT_MARK,
  CAPTURE_EVENT_FRAME,
  CAPTURE_EVENT_LOG, /* a channel */

  /* Observed from outside the program. They are neither spans nor signals. */
  CAPTURE_EVENT_STACK_FRAME,  /* a function in a sampled or blocked stack; its group is its module's name */
  CAPTURE_EVENT_SAMPLE,       /* one stack sample, below its innermost frame */
  CAPTURE_EVENT_THREAD_STATE, /* running, runnable or blocked */
  CAPTURE_EVENT_STALL,        /* what a thread was waiting for */

  CAPTURE_EVENT_TASK,     /* the tasks of one name; a span is one task, from its start to its end */
  CAPTURE_EVENT_TASK_RUN, /* in a thread's tree: an interval in which it ran such a task. It is not a span */
} CaptureEventKind;

/* Lives as long as its trace, as do its strings. It never changes, except that a function's name gains a
 * suffix such as " [sort.c]" when a growing trace gets another function of that name. */
typedef struct
{
  guint id; /* dense, from 0, and stable while the trace grows */
  CaptureEventKind kind;
  const char *group; /* "" when there is none */
  const char *name;
} CaptureEvent;

/* Lives as long as its trace and never changes. */
typedef struct _CaptureSite CaptureSite;
struct _CaptureSite
{
  const CaptureEvent *event;
  const char *file;
  const char *function;
  guint line;

  /* A zone in a task has a site for each call path. This is then the site of the zone around it, or of the
   * task, and @depth counts those ancestors. Otherwise they are NULL and 0. */
  const CaptureSite *parent;
  guint depth;
};

typedef struct
{
  guint id; /* its index among the trace's processes */
  int64_t pid;
  const char *name;
  const char *host;
  int64_t rank;       /* -1 when there is none */
  int64_t device;     /* -1 when there is none */
  int64_t end_ns;     /* the trace's end, if it ran until then */
  gboolean is_pseudo; /* not an operating system process, but an imported GPU or group of tracks */

  /* 0 if it was only observed from outside. Otherwise it rises in the order of the processes' first probes.
   */
  guint probe_order;
} CaptureProcess;

typedef struct
{
  guint id; /* dense, from 0, and stable while the trace grows; the kernel reuses a tid, but not this */
  guint process;
  int64_t tid;
  const char *name;
  int64_t start_ns;
  int64_t end_ns;    /* its process's end, if it ran until then */
  guint probe_order; /* as for a process */
} CaptureThread;

typedef struct
{
  /* How long does it take? These are over the finished spans that end in the range, each with its whole
   * duration. All but count and total_ns are undefined when count is 0, and stddev_ns when it is 1. */
  uint64_t count;
  int64_t total_ns;
  int64_t min_ns;
  int64_t max_ns;
  double mean_ns;
  double stddev_ns;
  int64_t p50_ns; /* the percentiles are within 1 % of the nearest-rank value */
  int64_t p90_ns;
  int64_t p99_ns;

  /* Where did the time go? These are clipped to the range, include open spans and count recursion once. */
  int64_t time_ns;
  int64_t self_ns;

  /* Work declared in the zone itself, apart from its children, so a rate is this over self_ns. A span that
   * the range cuts gives its share by time. */
  uint64_t flops;
  uint64_t bytes;

  uint64_t n_unfinished; /* spans that reach into the range and have no end */
  int64_t first_ns;      /* when the earliest span that counts here began */

  /* A counter's count is how many values held at some time in the range, and these describe them. The mean is
   * by time. A mark's or a channel's count is how many it has in the range. */
  double min_value;
  double max_value;
  double mean_value;
  double last_value; /* NaN if a later value was lost */

  int64_t budget_ns; /* of a frame: the highest that was given, or else 1.5 times the median */

  /* The part of time_ns, outside its children, during which the thread dropped spans. It is not in self_ns.
   */
  int64_t lost_ns;

  /* The parts of a zone's time_ns in which its thread was observed in each state. The rest is unknown. */
  int64_t running_ns;
  int64_t runnable_ns;
  int64_t blocked_ns;

  /* Stack samples taken in it, with and without its children. */
  uint64_t n_samples;
  uint64_t n_self_samples;

  /* The part of time_ns in which its task was suspended; 0 outside tasks. In a task, the rest is running
   * time. */
  int64_t suspended_ns;
} CaptureFigures;

/* A node of a thread's call tree. */
typedef struct _CaptureNode CaptureNode;
struct _CaptureNode
{
  const CaptureEvent *event; /* NULL at the root, where time_ns is the thread's life within the range and
                                self_ns is its time outside any zone */
  const CaptureNode *parent;
  const CaptureNode *const *children; /* by falling time_ns */
  guint n_children;
  CaptureFigures figures;
};

typedef struct
{
  const CaptureThread *thread;
  const CaptureNode *root;
  const CaptureEvent *const *open; /* its unfinished zones, the outermost first */
  guint n_open;
} CaptureThreadStats;

typedef struct
{
  const CaptureEvent *event;
  CaptureFigures figures;
} CaptureEventStats;

/* The statistics of one range, at one moment. It never changes, and owns all that it points to. */
typedef struct
{
  int64_t from_ns; /* the range, narrowed to the trace */
  int64_t to_ns;
  int64_t duration_ns; /* of the whole trace */
  uint64_t n_spans;
  uint64_t n_unfinished;
  uint64_t n_lost;           /* in the whole trace */
  uint64_t n_unmatched_ends; /* in the whole trace */

  const CaptureProcess *const *processes; /* all of them, by id */
  guint n_processes;
  const CaptureThreadStats *const *threads; /* all of them, by id */
  guint n_threads;
  const CaptureEventStats *const *events; /* the zones and async spans in the range, by first_ns */
  guint n_events;
  const char *const *warnings;             /* whole sentences in the user's language; ends with NULL */
  const CaptureEventStats *const *signals; /* the other kinds of event, by first_ns */
  guint n_signals;
  uint64_t n_lost_records; /* counter values, marks, log lines and all else but spans, in the whole trace */
  int64_t lost_ns;         /* the sum of the lost_ns of all nodes */

  /* By process id, the root of the trees of its tasks, whose children are of kind CAPTURE_EVENT_TASK. */
  const CaptureNode *const *task_roots;
} CaptureStats;

typedef struct _CaptureTrace CaptureTrace;

/* Opens the file at @path, or standard input for "-". Quick for a file that was closed properly; any other
 * is read from end to end, up to its last whole block. The error names the file and the cause. */
CAPTURE_TRACE_API CaptureTrace *
capture_trace_open (const char *path, GCancellable *cancellable, GError **error);

/* The same for the NULL-terminated @paths, which are merged into one trace. A directory stands for the traces
 * of the latest run in it. @align_mark names a mark that all record at once, or is NULL to use their clocks.
 */
CAPTURE_TRACE_API CaptureTrace *capture_trace_open_all (const char *const *paths,
                                                        const char *align_mark,
                                                        GCancellable *cancellable,
                                                        GError **error);
CAPTURE_TRACE_API CaptureTrace *capture_trace_ref (CaptureTrace *self);
CAPTURE_TRACE_API void capture_trace_unref (CaptureTrace *self);

/* Writes all that the trace holds now, with its index. An existing file is replaced only on success. */
CAPTURE_TRACE_API gboolean capture_trace_save (CaptureTrace *self,
                                               const char *path,
                                               GCancellable *cancellable,
                                               GError **error);

CAPTURE_TRACE_API int64_t capture_trace_get_duration_ns (CaptureTrace *self);

/* The statistics of the range from < time <= to. A @from_ns below 0 takes in time 0 as well.
 * May read the disk, so a window calls it from a GTask. Returns NULL and sets @error if cancelled;
 * a corrupt block is skipped, and named in the result's warnings. */
CAPTURE_TRACE_API CaptureStats *capture_trace_query_stats (CaptureTrace *self,
                                                           int64_t from_ns,
                                                           int64_t to_ns,
                                                           GCancellable *cancellable,
                                                           GError **error);
CAPTURE_TRACE_API CaptureStats *capture_stats_ref (CaptureStats *self);
CAPTURE_TRACE_API void capture_stats_unref (CaptureStats *self);

/* An event or a signal. Returns NULL if it has nothing in the range. */
CAPTURE_TRACE_API const CaptureEventStats *capture_stats_find_event (const CaptureStats *self,
                                                                     guint event_id);

/* The event or signal in the range whose name or "GROUP/NAME" is @name or, failing that, the one that @name
 * abbreviates: "query" or "Index::query" for "db::Index::query(Key) const". Returns NULL and sets @error if
 * there is none, or if there are several, which the error lists. */
CAPTURE_TRACE_API const CaptureEventStats *
capture_stats_find_event_by_name (const CaptureStats *self, const char *name, GError **error);

/* The first site that was seen to emit the event. */
CAPTURE_TRACE_API const CaptureSite *capture_stats_get_site (const CaptureStats *self,
                                                             const CaptureEvent *event);

/* Reports, of all that the trace holds now. A @format is one of prof-trace's:
 *
 *   text      "tree", "table", "timers", "csv", "json", "dot", "dot-threads", "html", "data-log", "imbalance"
 *   pictures  "png", "svg", "pdf": the timeline, drawn by a program that is installed with the viewer;
 *             "graph-png", "graph-svg", "graph-pdf", which run $CAPTURE_DOT, or else Graphviz's dot
 *   a trace   "pvtrace"
 *   directories "logs", "all"
 *   exports   "chrome", "speedscope", "folded" and "spans-csv", which are text; "perfetto", "pprof", "otf2"
 */

/* A text format, as UTF-8. Free it with g_free(). Returns NULL and sets @error on failure. */
CAPTURE_TRACE_API char *
capture_trace_report (CaptureTrace *self, const char *format, GCancellable *cancellable, GError **error);

/* The same with @options, an a{sv} dictionary whose keys are those of `prof-trace report`: "thread",
 * "process", "match", "sort" and "focus" (s); "reverse", "per_process", "merge_threads", "bottom_up",
 * "hot_path", "percentiles" and "samples" (b); "depth", "from_ns" and "to_ns" (x); and "min_share" (d). */
CAPTURE_TRACE_API char *capture_trace_report_with_options (CaptureTrace *self,
                                                           const char *format,
                                                           GVariant *options,
                                                           GCancellable *cancellable,
                                                           GError **error);

/* Writes the file or directory @path. With a NULL @format, the suffix of @path selects it. A call that fails
 * or is cancelled leaves no partial file, and an existing one as it was. */
CAPTURE_TRACE_API gboolean capture_trace_export (CaptureTrace *self,
                                                 const char *format,
                                                 const char *path,
                                                 GCancellable *cancellable,
                                                 GError **error);

/* Writes every text report into @directory, which is made if need be, as NAME.txt, NAME.csv and so on, with
 * NAME.svg if Graphviz is installed. Log channels are appended to their files, in full at each call.
 * With a NULL @name, the first process's is used. */
CAPTURE_TRACE_API gboolean capture_trace_export_all (CaptureTrace *self,
                                                     const char *directory,
                                                     const char *name,
                                                     GCancellable *cancellable,
                                                     GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureTrace, capture_trace_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureStats, capture_stats_unref)

/* An SQL query of a trace, and a cursor over its result; docs/queries.md has the tables. Rows are computed on
 * demand. Use a query from one thread at a time; any number of queries may run at once. */
typedef struct _CaptureQuery CaptureQuery;

typedef enum
{
  CAPTURE_QUERY_NULL,
  CAPTURE_QUERY_INTEGER,
  CAPTURE_QUERY_REAL,
  CAPTURE_QUERY_TEXT,
  CAPTURE_QUERY_BLOB,
} CaptureQueryType;

/* Compiles @sql, which is one read-only SQLite statement. On failure, returns NULL, sets @error to
 * CAPTURE_ERROR_QUERY_INVALID with the line and column in its message, and sets @error_offset, unless that is
 * NULL, to the byte offset of the error in @sql, or to -1 if it has no position. */
CAPTURE_TRACE_API CaptureQuery *
capture_query_new (CaptureTrace *trace, const char *sql, gssize *error_offset, GError **error);
CAPTURE_TRACE_API void capture_query_free (CaptureQuery *self);

/* Returns the line of @sql that contains the byte @error_offset, a newline, and a caret under that byte. The
 * text is safe for a terminal. Free it with g_free(). */
CAPTURE_TRACE_API char *capture_query_format_excerpt (const char *sql, gsize error_offset);

CAPTURE_TRACE_API guint capture_query_get_column_count (CaptureQuery *self);
CAPTURE_TRACE_API const char *capture_query_get_column_name (CaptureQuery *self, guint column);

/* Advances to the next row. Returns FALSE at the end of the result, and also sets @error if the query failed
 * or was cancelled; every later call returns FALSE. May read the disk. A corrupt block is skipped, and named
 * in the trace's warnings. */
CAPTURE_TRACE_API gboolean capture_query_step (CaptureQuery *self, GCancellable *cancellable, GError **error);

/* The values of the current row. A value of another type is converted, so get its type first. */
CAPTURE_TRACE_API CaptureQueryType capture_query_get_type (CaptureQuery *self, guint column);
CAPTURE_TRACE_API int64_t capture_query_get_integer (CaptureQuery *self, guint column);
CAPTURE_TRACE_API double capture_query_get_real (CaptureQuery *self, guint column);

/* Returns the bytes of a text or a blob, followed by a NUL, or NULL for a null. They are valid until the next
 * step, and are not UTF-8 if the query made them from a blob. @size may be NULL. */
CAPTURE_TRACE_API const char *capture_query_get_text (CaptureQuery *self, guint column, gsize *size);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureQuery, capture_query_free)

/* Records this process from inside, on a thread of its own, into a temporary file. */
typedef struct _CaptureProfiler CaptureProfiler;

/* Records the probes that run from now on. It also works while prof-trace or the viewer records the process,
 * or CAPTURE_OUTPUT does, for as long as that lasts. Fails with one of the CAPTURE_ERROR_PROCESS codes.
 * A profiler does not carry over into a forked child, which may start its own. */
CAPTURE_TRACE_API CaptureProfiler *capture_profiler_start (GError **error);

/* A new reference to the trace, which holds every record that any thread made before this call.
 * It goes on growing until the profiler is stopped, and may outlive it. */
CAPTURE_TRACE_API CaptureTrace *capture_profiler_snapshot (CaptureProfiler *self, GError **error);

/* Ends the recording; snapshots can still be taken. Returns FALSE if the trace could not all be written. */
CAPTURE_TRACE_API gboolean capture_profiler_stop (CaptureProfiler *self, GError **error);

/* Stops it first, if need be. */
CAPTURE_TRACE_API void capture_profiler_free (CaptureProfiler *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureProfiler, capture_profiler_free)

G_END_DECLS
