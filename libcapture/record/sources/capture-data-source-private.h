/* The interface of everything that supplies data to the recorder. A source writes to the CaptureWriter that
 * it was created with, in the time base of the recorder's CaptureClock. The recorder schedules the sources
 * and flushes the writer, and does not know their kinds.
 *
 * Call order:  start, then poll and get_watermark_ns repeatedly, then finish and free. If the recording ends
 *              before poll has returned CAPTURE_POLL_FINISHED, stop precedes finish.
 * Errors:      the constructor acquires whatever may be refused, so that its caller can fail or choose
 * another source. After that, a source reports problems as warnings to the writer. Threads:     one at a
 * time. start may run on the thread that creates the recorder. The rest runs on the collector thread, which
 * all sources share, so poll must not block.
 *
 * To add a source, embed a CaptureDataSource as its first member, and implement the class. A source for a
 * single process, such as its perf events or a poller of its /proc entries, is added next to the process's
 * segment reader in capture-process-monitor.c. A source for the whole recording is added in
 * capture-recorder-start.c. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum : guint
{
  CAPTURE_POLL_IDLE = 0,
  CAPTURE_POLL_BUSY = 1 << 0,     /* data arrives quickly for the buffer's size: poll again soon */
  CAPTURE_POLL_BACKLOG = 1 << 1,  /* available data was left unread: poll again immediately */
  CAPTURE_POLL_OVERFLOW = 1 << 2, /* data has been dropped, and the writer has not counted it yet */
  CAPTURE_POLL_FINISHED = 1 << 3, /* no more data will be produced: finish reads the rest */
} CapturePollFlags;

typedef struct _CaptureDataSource CaptureDataSource;

/* Decodes part of a source's backlog, concurrently with other jobs. See capture-job-pool-private.h. */
typedef struct
{
  void (*run) (CaptureDataSource *source, gpointer data);
  CaptureDataSource *source;
  gpointer data;
} CaptureJob;

typedef struct
{
  /* Makes the producer begin. */
  void (*start) (CaptureDataSource *self);

  /* Passes a bounded amount of the available data to the writer. The clock must have been updated. */
  CapturePollFlags (*poll) (CaptureDataSource *self);

  /* Returns a time before which all of the source's data has been passed to the writer, as of the last poll.
   */
  int64_t (*get_watermark_ns) (CaptureDataSource *self);

  /* Makes the producer stop. It is separate from finish so that no producer runs on while another is read. */
  void (*stop) (CaptureDataSource *self);

  /* Passes the remaining data to the writer. Returns the time at which the source's recording ended. */
  int64_t (*finish) (CaptureDataSource *self);

  /* Also valid without the other calls. */
  void (*free) (CaptureDataSource *self);

  /* Optional. Appends a CaptureJob to @jobs for each independent part of the backlog that the last poll left.
   * They run before any other call. Repeating that without a poll eventually appends none. */
  void (*list_jobs) (CaptureDataSource *self, GArray *jobs);

  /* Optional. If the source needs no poll until a descriptor is readable or a timeout expires, appends a
   * GPollFD for each descriptor to @poll_fds and returns the timeout in nanoseconds. Otherwise returns 0. */
  int64_t (*prepare_wait) (CaptureDataSource *self, GArray *poll_fds);
} CaptureDataSourceClass;

struct _CaptureDataSource
{
  const CaptureDataSourceClass *klass;
};

static inline void
capture_data_source_free (CaptureDataSource *self)
{
  self->klass->free (self);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureDataSource, capture_data_source_free)
