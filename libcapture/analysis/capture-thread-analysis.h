/* The busiest threads and the longest stalls of a range: the result of `prof-trace explain` without an event.
 * The query may block on disk I/O, and its result is immutable. */
#pragma once

#include "capture-causes.h"
#include "query/capture-report-options.h"

#include <stdio.h>

/* A range of one thread's time. */
typedef struct
{
  const CaptureThreadStats *thread;
  CaptureInterval range;
  GArray *causes; /* CaptureCause */

  /* For a stall: the sum of the thread's stalls with the same cause, this one included. */
  int64_t total_ns;
  uint64_t count;
} CaptureThreadRange;

typedef struct
{
  CaptureStats *stats;
  GArray *busiest; /* CaptureThreadRange, by descending running time */

  /* CaptureThreadRange, by descending length: the longest stall of each cause of each thread, except those in
   * which it was idle. */
  GArray *stalls;
} CaptureThreadAnalysis;

/* Lists up to @max_count threads and as many stalls. Fails if cancelled, or if @options select no thread. */
CaptureThreadAnalysis *capture_thread_analysis_query (CaptureTrace *trace,
                                                      const CaptureReportOptions *options,
                                                      guint max_count,
                                                      GCancellable *cancellable,
                                                      GError **error);
void capture_thread_analysis_free (CaptureThreadAnalysis *self);

void capture_thread_analysis_write_text (const CaptureThreadAnalysis *self, FILE *out);
void capture_thread_analysis_write_json (const CaptureThreadAnalysis *self, FILE *out);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureThreadAnalysis, capture_thread_analysis_free)
