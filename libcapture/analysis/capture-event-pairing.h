/* Decides which events of different traces are the same, for a comparison. */
#pragma once

#include "capture-trace.h"

/* Maps each CaptureEvent of @traces to the event that represents its counterparts. Counterparts have the same
 * kind and group, and are:
 *
 * - functions of the same name. Where a trace has several, their files and their order there decide;
 * - other events of the same name;
 * - an event that is not a function, as in a trace of release 1.0, and the functions that it names by a short
 *   name. Several functions of one trace may thus share a representative, which is that event.
 *
 * An event that a growing trace gains afterwards is not in the table. */
GHashTable *capture_pair_events (CaptureTrace *const *traces, guint n_traces);
