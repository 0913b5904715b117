/* An SQL query that runs on a worker thread, its result, and the selected row. Main thread only.
 *
 * Signals: "changed", when it starts or ends; "row-selected"; "span-found", with the CaptureSpan of the
 * selected row; "time-found", with an int64_t, for a row that has a time but no span. */
#pragma once

#include "capture-trace.h"
#include "pv-query-result.h"

#define PV_NO_QUERY_ROW G_MAXUINT

#define PV_TYPE_QUERY (pv_query_get_type ())
G_DECLARE_FINAL_TYPE (PvQuery, pv_query, PV, QUERY, GObject)

PvQuery *pv_query_new (CaptureTrace *trace);

/* Cancels any running query, discards the result, and starts @sql unless that is nullptr. */
void pv_query_run (PvQuery *self, const char *sql);

/* Runs the same query again on a trace that has grown, unless a row is selected or the last run is too recent
 * for its cost. The old result stays until the new one arrives. */
void pv_query_refresh (PvQuery *self);

/* Returns nullptr if there is no query. */
const char *pv_query_get_sql (PvQuery *self);
bool pv_query_is_running (PvQuery *self);

/* Valid until "changed". Returns nullptr if there is none yet. */
const PvQueryResult *pv_query_get_result (PvQuery *self);

guint pv_query_get_selected_row (PvQuery *self);
void pv_query_select_row (PvQuery *self, guint row);

/* Selects the row @n_rows after the selected one, and wraps around. It waits for a pending result. */
void pv_query_step (PvQuery *self, int n_rows);

/* Whether a query, or the look-up of a row's span, is outstanding. */
bool pv_query_is_busy (PvQuery *self);
