/* Reduces a recording to its statistics. It accumulates the blocks of a writer that has no file, and writes a
 * statistics-only trace. Memory depends on the call trees and the live threads, not on the duration.
 *
 * Call _advance() after each flush, then _finish(). Use it from the thread that writes the source. */
#pragma once

#include "writer/capture-writer.h"

typedef struct _CaptureStatisticsFilter CaptureStatisticsFilter;

/* @source must be empty, and must outlive the filter. @path is as for capture_writer_new(). */
CaptureStatisticsFilter *
capture_statistics_filter_new (CaptureWriter *source, const char *path, GError **error);
void capture_statistics_filter_free (CaptureStatisticsFilter *self);

CaptureTrace *capture_statistics_filter_get_trace (CaptureStatisticsFilter *self);

/* Updates the trace and its file, unless the previous update was too recent for its cost. Returns false on a
 * write error. */
bool capture_statistics_filter_advance (CaptureStatisticsFilter *self);

/* Call this after the source is finished. */
bool capture_statistics_filter_finish (CaptureStatisticsFilter *self, GError **error);
