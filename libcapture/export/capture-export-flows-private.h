/* Passes the flows of some filtered statistics to an exporter. */
#pragma once

#include "capture-export-iterator.h"
#include "query/capture-flow.h"

/* @id is unique in the export, and not 0. */
typedef void (*CaptureExportedFlowFunc) (const CaptureFlow *flow, uint64_t id, gpointer user_data);

/* Passes the flows whose ends both pass the filters. Fails as capture_trace_foreach_flow() does. */
bool capture_export_foreach_flow (CaptureExportIterator *iterator,
                                  CaptureExportedFlowFunc func,
                                  gpointer user_data,
                                  GError **error);
