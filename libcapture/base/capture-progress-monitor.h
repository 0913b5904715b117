/* Reports the progress of a long operation. The monitor is a GCancellable, so operations need no further
 * argument, and the display polls it. All functions are thread-safe. */
#pragma once

#include <gio/gio.h>
#include <stdint.h>

#define CAPTURE_TYPE_PROGRESS_MONITOR (capture_progress_monitor_get_type ())
G_DECLARE_FINAL_TYPE (CaptureProgressMonitor,
                      capture_progress_monitor,
                      CAPTURE,
                      PROGRESS_MONITOR,
                      GCancellable)

GCancellable *capture_progress_monitor_new (void);

/* For the operation. These do nothing unless @cancellable is a progress monitor. Then they take a lock, so
 * call them for each block, not for each span. */

/* Starts a stage with 0 of @total done. The unit is arbitrary, and a @total of 0 means unknown. @stage is
 * translated, has no full stop, as in “Building the index”, and is copied. If it is nullptr, the current
 * stage keeps its name. */
void capture_progress_monitor_begin_stage (GCancellable *cancellable, const char *stage, uint64_t total);
void capture_progress_monitor_set_done (GCancellable *cancellable, uint64_t done);
void capture_progress_monitor_add_done (GCancellable *cancellable, uint64_t increment);

/* For the display. Returns a copy of the stage's name, or nullptr before the first stage. Sets @fraction to a
 * value from 0 to 1, or to -1 if it is unknown. */
char *capture_progress_monitor_get_stage (GCancellable *cancellable, double *fraction);
