/* Lets the collector prefetch the open spans that its next records will look up. */
#pragma once

#include "base/capture-id-table.h"
#include "capture-writer.h"

/* Returns the table in which the last _ID record of @site was looked up, or nullptr if there was none. It
 * is valid until the next call of the writer. */
const CaptureIdTable *capture_writer_get_span_id_table (CaptureWriter *self, guint site);
