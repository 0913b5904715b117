/* Compares the session's trace, within its scope, with another trace or range. The diff is computed on a
 * worker and only on request, so a hidden view costs nothing. Main thread only.
 *
 * Signals: "changed"; "failed" (GError *), if the other trace cannot be opened. */
#pragma once

#include "analysis/capture-diff.h"

#include "session/core/pv-session.h"
#include "pv-flame.h"

#define PV_TYPE_COMPARISON (pv_comparison_get_type ())
G_DECLARE_FINAL_TYPE (PvComparison, pv_comparison, PV, COMPARISON, GObject)

PvComparison *pv_comparison_new (PvSession *session);

/* Makes the trace of @previous, which @session replaced in its window, available for comparison. */
void pv_comparison_set_previous (PvSession *session, PvSession *previous, const char *name);
bool pv_comparison_has_previous (PvComparison *self);

/* Each sets the "before" side. The last uses the part of this trace outside the selected range. */
void pv_comparison_use_file (PvComparison *self, const char *path);
void pv_comparison_use_previous (PvComparison *self);
void pv_comparison_use_outside_range (PvComparison *self);

void pv_comparison_swap (PvComparison *self);

/* Recomputes the diff. While the session is live, updates are throttled to leave CPU time to the recorder. */
void pv_comparison_update (PvComparison *self);

bool pv_comparison_is_busy (PvComparison *self);

/* These return nullptr while there is no result, and are valid until "changed". The flame graph is of the
 * "after" side. */
CaptureDiff *pv_comparison_get_diff (PvComparison *self);
PvFlame *pv_comparison_get_flame (PvComparison *self);
const char *pv_comparison_get_name (PvComparison *self, CaptureSide side);

/* Returns the side of the result that is the session's trace. */
CaptureSide pv_comparison_get_own_side (PvComparison *self);

/* Returns the diff row for @frame of the flame graph, or nullptr. */
const CaptureDiffRow *pv_comparison_find_frame (PvComparison *self, const PvFrame *frame);
