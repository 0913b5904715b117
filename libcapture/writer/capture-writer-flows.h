/* Adds the ends of flows to a trace. They are paired when it is read, so they may come in any order. */
#pragma once

#include "capture-writer.h"
#include "format/capture-flow-block.h"

/* Adds an end in the innermost zone of @thread, or outside any zone. */
void capture_writer_add_flow_end (CaptureWriter *self,
                                  guint thread,
                                  int64_t time_ns,
                                  CaptureFlowDirection direction,
                                  uint64_t id);

/* Adds @end in the span of @site that began at end->span_start_ns. @site replaces end->site, and may be
 * CAPTURE_FLOW_NO_SITE. */
void capture_writer_write_flow_end (CaptureWriter *self, CaptureFlowEnd end, guint site);

/* Returns the site of the innermost zone of end->thread, and sets end->span_start_ns. Returns
 * CAPTURE_FLOW_NO_SITE if no zone is open. */
guint capture_writer_bind_flow_end (CaptureWriter *self, CaptureFlowEnd *end);

/* For the writer itself. These write the buffered ends of one thread or of all, and free the buffers. */
void capture_writer_flush_thread_flows (CaptureWriter *self, guint thread);
void capture_writer_flush_flows (CaptureWriter *self);
void capture_writer_free_flows (CaptureWriter *self);
