/* Accepts a file's events in any order, and passes them to the writer in time order once all have been added.
 * It sorts them externally, in O(n log n) time and a few megabytes of memory. Not thread-safe.
 *
 * Times are nanoseconds on the file's clock, within ±CAPTURE_IMPORT_MAX_NS. The earliest becomes the trace's
 * time 0. Events with equal times keep their input order, except that the longer of two complete spans is the
 * parent. Events that do not pair or nest are counted in warnings. These functions return no errors: a
 * failure or an exceeded limit makes the next capture_import_fill_input() fail. */
#pragma once

#include "capture-import.h"

#define CAPTURE_IMPORT_MAX_NS (INT64_C (1) << 62)
#define CAPTURE_IMPORT_NO_END INT64_MAX
#define CAPTURE_IMPORT_NO_NAME G_MAXUINT

typedef struct
{
  guint thread;
  guint name;
  int64_t time_ns;
  const char *args; /* the text of a JSON object, in valid UTF-8; it is copied */
  size_t args_size; /* 0 for none */
} CaptureImportEvent;

/* These return the assembler's ids, which count from 0. In the trace, processes and their threads are ordered
 * by sort index (0 by default) and then by pid or tid. Those without events are omitted. */
guint capture_event_assembler_add_process (CaptureEventAssembler *self, int64_t pid);
guint capture_event_assembler_add_thread (CaptureEventAssembler *self, guint process, int64_t tid);

/* @name may be any bytes: see capture_text_append_as_utf8(). A later call replaces the name. */
void capture_event_assembler_set_process_name (CaptureEventAssembler *self,
                                               guint process,
                                               const char *name,
                                               size_t size);
void capture_event_assembler_set_thread_name (CaptureEventAssembler *self,
                                              guint thread,
                                              const char *name,
                                              size_t size);
void
capture_event_assembler_set_process_order (CaptureEventAssembler *self, guint process, int64_t sort_index);
void capture_event_assembler_set_thread_order (CaptureEventAssembler *self, guint thread, int64_t sort_index);

/* The fields have the meanings of those in CaptureProcess. */
typedef struct
{
  const char *host; /* or nullptr; it is copied */
  int64_t rank;
  int64_t device;
  bool is_pseudo;
} CaptureImportProcessLabel;

void capture_event_assembler_label_process (CaptureEventAssembler *self,
                                            guint process,
                                            CaptureImportProcessLabel label);

/* Sets the Unix time, in nanoseconds, of time 0 on the file's clock. */
void capture_event_assembler_set_base_time (CaptureEventAssembler *self, int64_t wall_ns);

/* Interns a group and a name, fast enough to call for each event. The id is valid for every kind of event. */
guint capture_event_assembler_add_name (CaptureEventAssembler *self,
                                        const char *group,
                                        size_t group_size,
                                        const char *name,
                                        size_t name_size);

/* Whether further names are replaced by a placeholder, with a warning for each use. */
bool capture_event_assembler_has_max_names (const CaptureEventAssembler *self);

bool capture_event_assembler_has_location (CaptureEventAssembler *self, guint name);

/* Sets the source location of a name's events. Only the first call for a name has an effect. */
void capture_event_assembler_set_location (CaptureEventAssembler *self,
                                           guint name,
                                           const char *file,
                                           guint line,
                                           const char *function);

/* Extends the trace's time range to include @time_ns. */
void capture_event_assembler_extend_range (CaptureEventAssembler *self, int64_t time_ns);

/* Adds a complete span. It becomes a zone if it nests on its thread, and otherwise an async span. */
void capture_event_assembler_add_span (CaptureEventAssembler *self,
                                       const CaptureImportEvent *event,
                                       int64_t end_ns);

/* An end closes its thread's latest begin of that name, in any group; capture-zone-pairing.c has the rules
 * for ends that are misordered or missing. With CAPTURE_IMPORT_NO_NAME it closes the innermost zone. The span
 * gets the args of both events. */
void capture_event_assembler_begin_zone (CaptureEventAssembler *self, const CaptureImportEvent *event);
void capture_event_assembler_end_zone (CaptureEventAssembler *self, const CaptureImportEvent *event);

/* A stop ends the latest open start with the same @id and name, preferring one in its own process.
 * CAPTURE_IMPORT_NO_NAME matches any name. */
void capture_event_assembler_start_async (CaptureEventAssembler *self,
                                          const CaptureImportEvent *event,
                                          uint64_t id);
void capture_event_assembler_stop_async (CaptureEventAssembler *self,
                                         const CaptureImportEvent *event,
                                         uint64_t id);

void capture_event_assembler_add_mark (CaptureEventAssembler *self, const CaptureImportEvent *event);
void capture_event_assembler_add_counter (CaptureEventAssembler *self,
                                          const CaptureImportEvent *event,
                                          double value);

/* A line on the channel that the event names. Its args are the line's text, which need not be JSON. */
void capture_event_assembler_add_log (CaptureEventAssembler *self, const CaptureImportEvent *event);

typedef enum
{
  CAPTURE_FLOW_ROLE_START,  /* an arrow leaves from here */
  CAPTURE_FLOW_ROLE_STEP,   /* one arrives, if the flow has begun, and the next leaves */
  CAPTURE_FLOW_ROLE_FINISH, /* one arrives, and the id can be reused */
} CaptureFlowRole;

/* Which span a point of a flow belongs to. */
typedef enum
{
  CAPTURE_FLOW_BIND_ENCLOSING, /* the thread's innermost zone at that time */
  CAPTURE_FLOW_BIND_NEXT,      /* its first to begin at that time or later */
  CAPTURE_FLOW_BIND_LAST,      /* the span, begin or start that was added last, with this thread and time */
} CaptureFlowBinding;

/* A point of the flow @id. Arrows join each point to the next in time. */
void capture_event_assembler_add_flow (CaptureEventAssembler *self,
                                       guint thread,
                                       int64_t time_ns,
                                       uint64_t id,
                                       CaptureFlowRole role,
                                       CaptureFlowBinding binding);
