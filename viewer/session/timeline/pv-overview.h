/* The minimap's data, which a worker queries and updates as the trace grows. Main thread only. Signal
 * "changed": there are new columns. */
#pragma once

#include "query/capture-overview.h"

#include "session/core/pv-session.h"

typedef struct
{
  CaptureColumn column;
  double activity; /* from 0 to 1 in the busiest column */
  double spike;    /* 0 if it is no spike; up to 1 for the highest excess time */
} PvOverviewColumn;

#define PV_TYPE_OVERVIEW (pv_overview_get_type ())
G_DECLARE_FINAL_TYPE (PvOverview, pv_overview, PV, OVERVIEW, GObject)

PvOverview *pv_overview_new (PvSession *session);

/* Nothing is fetched until this has been called. */
void pv_overview_set_n_columns (PvOverview *self, guint n_columns);

/* Returns the PvOverviewColumn entries, which divide @duration_ns evenly, or nullptr before the first result.
 * Valid until "changed". */
const GArray *pv_overview_get_columns (PvOverview *self, int64_t *duration_ns);

/* The highest spike that ends in from_ns <= time <= to_ns, or nullptr. Valid until "changed". */
const CaptureColumn *pv_overview_find_spike (PvOverview *self, int64_t from_ns, int64_t to_ns);

/* The first spike that ends after @at_ns or, if @direction is negative, the last that ends before it. */
const CaptureColumn *pv_overview_step_spike (PvOverview *self, int64_t at_ns, int direction);

/* Looks up the spike's span in the background, and then reveals it. */
void pv_overview_reveal (PvOverview *self, const CaptureColumn *spike);
