/* A window's view of one trace: its latest statistics, and the viewport, selection and lane order that its
 * views share. The session polls the trace only while it grows. Main thread only.
 *
 * Signals: "grown", when the trace has new data; "revealed", when views should scroll to the selected span.
 * Properties: "stats", notified for new statistics and lanes of the whole trace; "scope", a PvScope stored as
 * a guint so that it binds to a drop-down; "scoped-stats", the statistics of that scope; "search". */
#pragma once

#include "pv-lane-order.h"
#include "pv-query.h"
#include "pv-selection.h"
#include "pv-viewport.h"
#include "pv-object.h"

/* The range that lane labels and tables summarise. Selecting a range switches to PV_SCOPE_SELECTION, and
 * clearing it restores the previous scope. */
typedef enum
{
  PV_SCOPE_WHOLE,
  PV_SCOPE_SELECTION, /* the whole trace while no range is selected */
  PV_SCOPE_VISIBLE,
} PvScope;

#define PV_TYPE_SESSION (pv_session_get_type ())
G_DECLARE_FINAL_TYPE (PvSession, pv_session, PV, SESSION, GObject)

PvSession *pv_session_new (CaptureTrace *trace, bool growing);

/* Call it when the trace has stopped growing. It requests the final statistics. */
void pv_session_finish (PvSession *self);

/* Returns true until the final statistics have arrived. */
bool pv_session_is_live (PvSession *self);

CaptureTrace *pv_session_get_trace (PvSession *self);
PvViewport *pv_session_get_viewport (PvSession *self);
PvSelection *pv_session_get_selection (PvSession *self);
PvLaneOrder *pv_session_get_lane_order (PvSession *self);

/* These are of the whole trace, and nullptr until "stats" is first notified. */
CaptureStats *pv_session_get_stats (PvSession *self);
CaptureLanes *pv_session_get_lanes (PvSession *self); /* by event */
PvLanes *pv_session_get_all_lanes (PvSession *self);

PvScope pv_session_get_scope (PvSession *self);
void pv_session_set_scope (PvSession *self, PvScope scope);

/* Returns the scope's current range: CAPTURE_TIME_MIN and CAPTURE_TIME_MAX for the whole trace. */
void pv_session_get_scope_range (PvSession *self, int64_t *from_ns, int64_t *to_ns);

/* nullptr until "scoped-stats" is first notified. After a change of scope, returns the old statistics until
 * the new ones arrive. For the whole trace, the result is identical to pv_session_get_stats(). */
CaptureStats *pv_session_get_scoped_stats (PvSession *self);

/* Selects a copy of @span, and scrolls to it horizontally and vertically. */
void pv_session_reveal_span (PvSession *self, const CaptureSpan *span);

/* "" means no search. Setting nullptr is the same as "". */
const char *pv_session_get_search (PvSession *self);
void pv_session_set_search (PvSession *self, const char *search);

/* The user's SQL query, and the one that lists the matches of a search for a PvSpanCondition. Selecting a row
 * of either reveals its span. */
PvQuery *pv_session_get_query (PvSession *self);
PvQuery *pv_session_get_matches (PvSession *self);

/* Whether the name or group of @event contains the search text or its condition's name, ignoring case. true
 * if there is no search, or if @self is nullptr. */
bool pv_session_matches_search (PvSession *self, const CaptureEvent *event);
