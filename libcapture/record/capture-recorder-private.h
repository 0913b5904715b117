/* The recorder's state, shared by its loop (capture-recorder.c) and its constructors
 * (capture-recorder-start.c). A constructor calls capture_recorder_new(), adds the data sources, and then
 * calls capture_recorder_start(). */
#pragma once

#include "capture-clock-private.h"
#include "capture-job-pool-private.h"
#include "capture-recorder.h"
#include "capture-spiller-private.h"
#include "edit/capture-statistics-filter.h"
#include "sources/capture-source-group-private.h"

struct _CaptureRecorder
{
  CaptureTrace *trace;
  GSubprocess *subprocess;
  GThread *thread;

  /* Accessed only by the collector thread, once it runs. */
  CaptureWriter *writer;
  CaptureClock *clock;
  CaptureSourceGroup *sources;
  CaptureSpiller *spiller;
  CaptureJobPool *job_pool;
  CaptureTriggerFilter *trigger_filter;       /* or nullptr; with one, the writer's trace is temporary */
  CaptureStatisticsFilter *statistics_filter; /* or nullptr; with one, it has only definitions */
  int64_t flush_interval_ns;
  int64_t deadline_ns;
  uint64_t sync_accepted; /* the latest sync request that the thread has seen */
  int64_t sync_accepted_ns;
  guint n_sync_polls;
  bool was_woken; /* the last wait ended because a descriptor was readable */

  int request_fd; /* an eventfd that each request writes to, or -1 */
  GMutex mutex;
  GCond changed;
  bool must_stop;
  bool has_ended;
  uint64_t sync_requested; /* requests of capture_recorder_sync() are numbered from 1 */
  uint64_t sync_completed;
  GError *error;
  GList *waiting_tasks;
};

/* Time 0 is now, or the start of the oldest flight recorder history among @segments, which may be nullptr. */
CaptureRecorder *
capture_recorder_new (const CaptureRecorderOptions *options, GPtrArray *segments, GError **error);

void capture_recorder_start (CaptureRecorder *self);
