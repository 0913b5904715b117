/* Properties of a trace that need no query. The accessors are thread-safe, and cheap enough to call in every
 * frame. */
#pragma once

#include "format/capture-span.h"

typedef struct
{
  guint format_version;
  uint64_t revision; /* increases whenever a growing trace changes, if only in duration */
  int64_t duration_ns;
  int64_t wall_start_ns; /* time 0, in nanoseconds since 1970 */
  uint64_t n_spans;      /* finished spans only */
  uint64_t n_lost;
  uint64_t file_bytes;
  uint64_t index_bytes; /* the part of file_bytes that is the index */
  bool index_rebuilt;   /* the file had no usable index, so one was built when it was opened */
  CaptureWeight weight;
  int64_t unit_ns; /* the length that represents one count or one byte; otherwise 1 */
  bool has_samples;
  bool has_thread_states;
  bool has_causes;         /* it has samples, thread states or garbage collections */
  bool is_statistics_only; /* it has the statistics of its spans, but not the spans */
} CaptureInfo;

CaptureInfo capture_trace_get_info (CaptureTrace *self);

/* Makes the last unref free the trace on another thread, since closing a large unlinked file takes seconds.
 * Call this before the trace is shared. */
void capture_trace_free_in_background (CaptureTrace *self);

/* Whether the process exited at its end_ns, as opposed to outliving the recording. */
bool capture_trace_process_has_ended (CaptureTrace *self, guint process);

/* Duplicates the descriptor of the trace's file, for another process to read. Returns -1 and sets errno on
 * failure. */
int capture_trace_dup_fd (CaptureTrace *self);

/* Returns the current warnings. Those of a CaptureStats omit corruption that later queries detected. */
GStrv capture_trace_list_warnings (CaptureTrace *self);

/* The same in English, for output that a program reads. */
GStrv capture_trace_list_plain_warnings (CaptureTrace *self);

/* The warnings, with only the first @max_per_code of each diagnostic code.
 * All corruption warnings are kept, since another command may not read the same blocks. */
GStrv capture_trace_abridge_warnings (CaptureTrace *self, guint max_per_code, guint *n_omitted);

/* Whether overwriting @path could lose data: it is the file that the trace was read from, and it has another
 * format or was read with diagnostics. */
bool capture_trace_would_lose_source (CaptureTrace *self, const char *path);

/* Returns the CaptureLoss entries that overlap the range. */
GArray *capture_trace_list_losses (CaptureTrace *self, int64_t from_ns, int64_t to_ns);

/* Returns n_lost_records by kind. */
const CaptureLostRecords *capture_stats_get_lost_records (const CaptureStats *self);

/* Returns the trace of the statistics, which lives at least as long as they do. */
CaptureTrace *capture_stats_get_trace (const CaptureStats *self);

/* Like capture_trace_query_stats(), with event metrics from the zones of @thread_ids only. The other threads
 * are listed with empty trees. Async spans and signals are excluded. */
CaptureStats *capture_trace_query_threads (CaptureTrace *self,
                                           const guint *thread_ids,
                                           guint n_threads,
                                           int64_t from_ns,
                                           int64_t to_ns,
                                           GCancellable *cancellable,
                                           GError **error);
