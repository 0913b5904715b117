/* Recognizes a process that is in more than one source of a merge, such as a raw file and its packed copy, or
 * two snapshots. The merged trace then has that process once, with each of its spans once.
 *
 * Sources that share a process must be added in the order of their starts. Not thread-safe. */
#pragma once

#include "capture-slice-private.h"

typedef struct _CaptureProcessJoiner CaptureProcessJoiner;

CaptureProcessJoiner *capture_process_joiner_new (void);
void capture_process_joiner_free (CaptureProcessJoiner *self);

/* Maps the processes in @selection of @slice's source, which has the name @source_name, before they are
 * copied. Returns false if the merged trace already has all of the selection. */
bool capture_process_joiner_map_processes (CaptureProcessJoiner *self,
                                           CaptureSlice *slice,
                                           const CaptureMergeSelection *selection,
                                           const char *source_name);
