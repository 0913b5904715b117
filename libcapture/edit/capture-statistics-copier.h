/* Copies successive versions of one statistics-only recording to a writer, each replacing the previous one.
 * Not thread-safe. */
#pragma once

#include "writer/capture-writer.h"

typedef struct _CaptureStatisticsCopier CaptureStatisticsCopier;

/* Makes the empty @writer statistics-only, and borrows it. */
CaptureStatisticsCopier *capture_statistics_copier_new (CaptureWriter *writer);
void capture_statistics_copier_free (CaptureStatisticsCopier *self);

/* With @is_followed, omits the warning that the recording had not finished. */
void
capture_statistics_copier_copy_trace (CaptureStatisticsCopier *self, CaptureTrace *trace, bool is_followed);
