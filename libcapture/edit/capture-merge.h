/* Merges traces into one. Sources are added one at a time, so only one need be open. Not thread-safe. */
#pragma once

#include <math.h>

#include "capture-trace.h"

#include "format/capture-diagnostic.h"

/* A linear map from one trace's times to another's. */
typedef struct
{
  int64_t shift_ns; /* at time 0 */
  double drift;     /* added for each nanosecond after that; far less than 1 */
} CaptureTimeMap;

static inline int64_t
capture_time_map_apply (const CaptureTimeMap *self, int64_t time_ns)
{
  return time_ns + self->shift_ns + (self->drift != 0 ? llround ((double) time_ns * self->drift) : 0);
}

/* The times of a mark, subsampled to a few hundred. */
typedef struct
{
  GArray *times;   /* int64_t: the first, and every stride-th after it */
  uint64_t stride; /* a power of 2 */
  uint64_t count;
} CaptureMarkTimes;

/* Lists the marks that @name resolves to, in the first process that has any. Fails if @name is ambiguous. The
 * caller frees the array in either case. */
bool capture_trace_list_mark_times (CaptureTrace *self,
                                    const char *name,
                                    CaptureMarkTimes *marks,
                                    GCancellable *cancellable,
                                    GError **error);

/* Returns time 0 on CLOCK_MONOTONIC, or 0 if it is unknown. */
int64_t capture_trace_get_monotonic_start (CaptureTrace *self);

/* Returns false if @id is undefined. */
bool capture_trace_get_process (CaptureTrace *self, guint id, CaptureProcess *process);

/* Returns a string that is equal for a process in all traces that contain it. */
char *capture_process_format_key (const CaptureProcess *process);

/* A collector and a self-recording process see a thread start at times that differ by at most this. */
constexpr int64_t CAPTURE_MERGE_MAX_START_DIFFERENCE_NS = 1'000'000;

typedef struct
{
  int64_t from_ns; /* exclusive; -1 includes time 0 */
  int64_t to_ns;
} CaptureMergeRange;

/* The part of a trace to copy. The selections of one trace must not overlap. */
typedef struct
{
  CaptureMergeRange range;
  const bool *processes; /* by id; nullptr for all */
  bool has_metadata;     /* the trace's warnings and bookmarks; set in exactly one of its selections */

  /* The merged trace may keep the trace open and read its blocks in place. Set it only for a whole trace
   * that shares no process with another. */
  bool may_link;
} CaptureMergeSelection;

typedef struct _CaptureMerger CaptureMerger;

/* @path is as for capture_writer_new(), and is replaced only by a successful finish. @wall_ns and
 * @monotonic_ns are the origin, or 0 if it is unknown. */
CaptureMerger *capture_merger_new (const char *path, int64_t wall_ns, int64_t monotonic_ns, GError **error);
void capture_merger_free (CaptureMerger *self);

/* Call it before the first source. The merged trace is then statistics-only, and its sources are added whole
 * by the second function. A process that an earlier source has is skipped. */
void capture_merger_set_statistics_only (CaptureMerger *self);
bool capture_merger_add_statistics (CaptureMerger *self,
                                    CaptureTrace *trace,
                                    const char *name,
                                    CaptureTimeMap map,
                                    GCancellable *cancellable,
                                    GError **error);

/* Copies what the merged trace lacks of @selection. The diagnostics of @trace are prefixed with @name.
 * Selections that share a process must be added in the order of their starts. */
bool capture_merger_add (CaptureMerger *self,
                         CaptureTrace *trace,
                         const CaptureMergeSelection *selection,
                         const char *name,
                         CaptureTimeMap map,
                         GCancellable *cancellable,
                         GError **error);
/* As capture_writer_take_warning() and capture_writer_add_warning(). */
void capture_merger_take_warning (CaptureMerger *self, CaptureDiagnostic *diagnostic);
#define capture_merger_add_warning(self, ...)                                                                \
  capture_merger_take_warning ((self), capture_diagnostic_new (__VA_ARGS__))

/* Returns a reference to the merged trace. */
CaptureTrace *capture_merger_finish (CaptureMerger *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureMerger, capture_merger_free)
