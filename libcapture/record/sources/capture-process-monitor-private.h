/* A data source that records a set of processes and all their descendants. It finds each new process, through
 * the listener or by scanning the process tree, and creates and polls that process's own sources. It finishes
 * when the launched command and all instrumented processes have exited, and no descendant is likely to become
 * one. */
#pragma once

#include "capture-data-source-private.h"
#include "capture-observation-reader-private.h"
#include "record/capture-process-tree-private.h"
#include "record/capture-record-decoder-private.h"
#include "record/capture-spiller-private.h"
#include "record/linux/capture-listener-private.h"

/* Takes ownership of @tree, @listener, @observations (or nullptr) and @segments, an array of
 * CaptureSegmentView that frees its elements.
 * @command is the launched command, or nullptr after an attach. Without a command, @listener may be nullptr,
 * and forked children are then found by scanning. */
CaptureDataSource *capture_process_monitor_new (CaptureProcessTree *tree,
                                                CaptureListener *listener,
                                                GSubprocess *command,
                                                GPtrArray *segments,
                                                CaptureObservationReader *observations,
                                                CaptureSpiller *spiller,
                                                CaptureClock *clock,
                                                CaptureWriter *writer);
