/* Keeps only the time ranges around slow spans. It scans a scratch trace as that is recorded, copies those
 * ranges to a file, and discards the rest of the scratch trace.
 *
 * Call _advance() after each flush, then _finish(). Use it from the thread that writes the scratch trace. */
#pragma once

#include "query/capture-lanes.h"
#include "writer/capture-writer.h"

typedef struct
{
  const char *name; /* of a zone, an async span or a frame, in any group */
  int64_t above_ns;
} CaptureTrigger;

typedef struct
{
  const CaptureTrigger *triggers;
  guint n_triggers;
  int64_t keep_ns; /* before each slow span's start, and after its end */

  /* May be null. Called for each slow span that has ended, on the filter's thread. */
  void (*on_slow) (const CaptureEvent *event, int64_t start_ns, int64_t duration_ns);
} CaptureTriggerOptions;

typedef struct _CaptureTriggerFilter CaptureTriggerFilter;

/* @scratch must be empty, and nothing else may read its trace. @options is copied, but not its strings. */
CaptureTriggerFilter *capture_trigger_filter_new (CaptureWriter *scratch,
                                                  const char *path,
                                                  const CaptureTriggerOptions *options,
                                                  GError **error);
void capture_trigger_filter_free (CaptureTriggerFilter *self);

CaptureTrace *capture_trigger_filter_get_trace (CaptureTriggerFilter *self);

/* Call this after each flush of the scratch trace. Returns false on a write error. */
bool capture_trigger_filter_advance (CaptureTriggerFilter *self, int64_t complete_ns);

/* Call this after the scratch trace is finished. */
bool capture_trigger_filter_finish (CaptureTriggerFilter *self, GError **error);
