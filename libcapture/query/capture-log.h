/* A trace's log lines, marks and warnings, merged in time order. Thread-safe. Reading may block on disk
 * I/O, and its memory does not depend on the number of lines. */
#pragma once

#include "trace/capture-info.h"
#include "capture-span-cursor.h"

/* The time of a warning about the trace as a whole. These come first, and are in every range. */
#define CAPTURE_LOG_NO_TIME CAPTURE_TIME_MIN

typedef enum
{
  CAPTURE_LOG_LINE = 1 << 0,
  CAPTURE_LOG_MARK = 1 << 1,
  CAPTURE_LOG_WARNING = 1 << 2,
  CAPTURE_LOG_ALL = CAPTURE_LOG_LINE | CAPTURE_LOG_MARK | CAPTURE_LOG_WARNING,
} CaptureLogKind;

typedef struct
{
  CaptureLogKind kinds;
  int64_t from_ns; /* exclusive, as for statistics */
  int64_t to_ns;
  const char *channel;  /* only the log lines of this channel; or nullptr */
  const char *text;     /* only entries whose text or channel contains this, ignoring case; or nullptr */
  const guint *threads; /* only the entries of these CaptureThread.id; or nullptr */
  guint n_threads;
} CaptureLogFilter;

typedef struct
{
  CaptureLogKind kind;
  CaptureSpanKey key;      /* its start_ns is the entry's time; for a warning, that of the first occurrence */
  guint thread;            /* or CAPTURE_NO_THREAD */
  const CaptureSite *site; /* owned by the trace; a warning may have none */
  const char *channel;     /* a log line's, owned by the trace; or nullptr */
  const char *text;        /* the line, the mark's name, or the warning with its count; not escaped */
  uint64_t count;          /* the number of occurrences of a warning; otherwise 1 */
} CaptureLogEntry;

/* Immutable; copies @filter. It ends where @whole does, so create a new one when a growing trace has new
 * statistics. Keys remain valid in the new one. */
typedef struct _CaptureLog CaptureLog;

CaptureLog *capture_log_new (CaptureStats *whole, const CaptureLogFilter *filter);
CaptureLog *capture_log_ref (CaptureLog *self);
void capture_log_unref (CaptureLog *self);

/* @entry's text is valid only during the call. Return false to stop after it. */
typedef bool (*CaptureLogFunc) (const CaptureLogEntry *entry, gpointer user_data);

CaptureSpanKey capture_log_get_start (void);

/* Reads the entries from @position on, and advances it past all that were examined. Stops at the monotonic
 * time @deadline_us, which may be G_MAXINT64, or if cancelled. Returns whether it reached the end. */
bool capture_log_read (CaptureLog *self,
                       CaptureSpanKey *position,
                       int64_t deadline_us,
                       CaptureLogFunc func,
                       gpointer user_data,
                       GCancellable *cancellable);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureLog, capture_log_unref)
