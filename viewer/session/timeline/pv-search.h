/* Counts and steps through the spans of the events that match a session's "search", or through
 * the matches of its condition. Main thread only.
 *
 * Signal "changed": the result of pv_search_describe() changed. */
#pragma once

#include "query/capture-span-cursor.h"

#include "session/core/pv-session.h"

#define PV_TYPE_SEARCH (pv_search_get_type ())
G_DECLARE_FINAL_TYPE (PvSearch, pv_search, PV, SEARCH, GObject)

PvSearch *pv_search_new (PvSession *session);

/* These count over the whole trace, and return 0 if there is no search. They include open spans, marks and
 * log lines. */
guint pv_search_get_n_events (PvSearch *self);
uint64_t pv_search_get_n_spans (PvSearch *self);

/* Whether the search is complete, and nothing matches. */
bool pv_search_has_failed (PvSearch *self);

/* "2 events, 7,683 spans", "No match", or "" if there is no search. */
char *pv_search_describe (PvSearch *self);

/* Asynchronously reveals the next or previous match by start time, and wraps around. It starts from the last
 * match if that is selected and visible, or else from the selected span if that is visible, or else from the
 * view's edge. Steps that are requested meanwhile are queued. */
void pv_search_step (PvSearch *self, CaptureSeekDirection direction);
bool pv_search_is_stepping (PvSearch *self);
