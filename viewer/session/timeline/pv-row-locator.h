/* Finds, on a worker, the rows in which the selected span is drawn: at most one for each kind of lane. Main
 * thread only. Signal "changed": the rows were found or invalidated. */
#pragma once

#include "session/core/pv-session.h"

#define PV_TYPE_ROW_LOCATOR (pv_row_locator_get_type ())
G_DECLARE_FINAL_TYPE (PvRowLocator, pv_row_locator, PV, ROW_LOCATOR, GObject)

PvRowLocator *pv_row_locator_new (PvSession *session);

/* Selects @span, which is known to be in @row. */
void pv_row_locator_select (PvRowLocator *self, const CaptureSpan *span, CaptureRow row);

/* Valid until "changed". */
const CaptureRow *pv_row_locator_get_rows (PvRowLocator *self, guint *n_rows);

/* The PvFlowEnd entries of the selected span, likewise; or nullptr. */
const GArray *pv_row_locator_get_flow_ends (PvRowLocator *self);

/* The PvPathMark entries of its critical path, likewise; or nullptr. */
const GArray *pv_row_locator_get_path_marks (PvRowLocator *self);

/* Whether a search is running. */
bool pv_row_locator_is_busy (PvRowLocator *self);
