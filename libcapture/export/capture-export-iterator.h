/* Passes the spans of some filtered statistics to an exporter. It adds to CaptureSpanIterator what every
 * export needs: the report's filters, clipping to its range, progress, and stopping on cancellation or a
 * write error. Borrows its arguments, and belongs to one thread. */
#pragma once

#include "query/capture-filtered-stats.h"
#include "trace/capture-info.h"
#include "query/capture-processes.h"

#include <stdio.h>

/* The part of a span that lies in the range. */
typedef struct
{
  const CaptureSpan *span;
  const CaptureEvent *event;
  guint depth;
  int64_t start_ns;
  int64_t end_ns;
  bool is_open_ended; /* it is open, and not clipped by the end of the range */
} CaptureClippedSpan;

/* A task's zones come before the spans around them, and readers nest equal starts in file order. So a start
 * that was clipped, like those around it, is a nanosecond later for each depth. */
int64_t capture_clipped_span_get_track_start (const CaptureClippedSpan *self);

typedef void (*CaptureClippedSpanFunc) (const CaptureClippedSpan *clipped, gpointer user_data);

/* A stack sample. Its @sites are those of the open zones, of the frames from the outermost inwards, and of
 * the sample itself. The site after a frame's has the file and line that the frame was executing. */
typedef struct
{
  const CaptureSite *const *sites;
  guint n_sites;
  int64_t time_ns;
  int64_t period_ns;
} CaptureExportedSample;

typedef void (*CaptureExportedSampleFunc) (const CaptureExportedSample *sample, gpointer user_data);

typedef struct
{
  const CaptureFilteredStats *filtered;
  const CaptureStats *stats;
  FILE *out; /* may be nullptr */
  GCancellable *cancellable;
  uint64_t n_expected; /* the number of spans and signals, excluding a few at the end of the range */
  GPtrArray *threads;  /* every CaptureThread, by probe_order, so those that were only observed are last */
  guint n_probed_threads;
  guint n_probed_processes; /* the first ones in the order of capture_stats_get_process_at() */
  bool has_failed;          /* set by the exporter to stop the iteration */

  /*< private >*/
  uint64_t n_done;
  GString *args;
  GHashTable *losses_by_thread; /* of capture-lost-zones.c, or nullptr */
} CaptureExportIterator;

CaptureExportIterator
capture_export_iterator_start (const CaptureFilteredStats *filtered, FILE *out, GCancellable *cancellable);
void capture_export_iterator_clear (CaptureExportIterator *self);
bool capture_export_iterator_is_stopped (const CaptureExportIterator *self);

/* These return the thread or process at @position, in the order of their first probes. */
static inline const CaptureThread *
capture_export_iterator_get_thread (const CaptureExportIterator *self, guint position)
{
  return self->threads->pdata[position];
}

static inline const CaptureProcess *
capture_export_iterator_get_process (const CaptureExportIterator *self, guint position)
{
  return capture_stats_get_process_at (self->stats, position);
}

/* Whether @thread passes the filter and was alive in the range. */
bool capture_export_iterator_has_thread (const CaptureExportIterator *self, guint thread);

/* The calls are properly nested, and their times never decrease. @end may be null. */
void capture_export_iterator_foreach_zone (CaptureExportIterator *self,
                                           guint thread,
                                           CaptureClippedSpanFunc begin,
                                           CaptureClippedSpanFunc end,
                                           gpointer user_data);

/* The same for the spans in the state stream of @thread, which capture-thread-state.h describes. */
void capture_export_iterator_foreach_state (CaptureExportIterator *self,
                                            guint thread,
                                            CaptureClippedSpanFunc begin,
                                            CaptureClippedSpanFunc end,
                                            gpointer user_data);

/* Passes the samples of @thread in the range, in time order, whether or not their events match the filter. */
void capture_export_iterator_foreach_sample (CaptureExportIterator *self,
                                             guint thread,
                                             CaptureExportedSampleFunc func,
                                             gpointer user_data);

/* Passes the async spans in order of end, and then the signals. */
void capture_export_iterator_foreach_process_span (CaptureExportIterator *self,
                                                   guint process,
                                                   CaptureClippedSpanFunc func,
                                                   gpointer user_data);

/* Returns the selected threads' CaptureLoss entries that count spans, clipped to the range. */
GArray *capture_export_iterator_list_losses (const CaptureExportIterator *self);

/* Returns the attributes of @clipped as a strict JSON object, or null if it has none. The text is valid until
 * the next call. */
const char *capture_export_iterator_get_args (CaptureExportIterator *self, const CaptureClippedSpan *clipped);

/* The same without the span's named attributes, for a format that has their types. */
const char *capture_export_iterator_get_builtin_args (CaptureExportIterator *self,
                                                      const CaptureClippedSpan *clipped);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureExportIterator, capture_export_iterator_clear)
