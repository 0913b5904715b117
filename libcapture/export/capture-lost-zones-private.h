/* Exports a thread's zones together with its lost time, for formats whose readers compute self time. */
#pragma once

#include "capture-export-iterator.h"

/* The pseudo-event "[lost time]". */
extern const CaptureEvent capture_lost_time_event;

/* As capture_export_iterator_foreach_zone(), but each interval in which @thread dropped spans is a further
 * zone of capture_lost_time_event. It is split at the begins and ends of recorded zones, so it is a leaf. */
void capture_export_foreach_zone_with_lost_time (CaptureExportIterator *iterator,
                                                 guint thread,
                                                 CaptureClippedSpanFunc begin,
                                                 CaptureClippedSpanFunc end,
                                                 gpointer user_data);
