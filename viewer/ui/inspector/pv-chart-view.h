/* A chart of the inspector. A click, or the arrow keys and Enter, reveals a span. Property "kind": a
 * PvChartKind, as a guint. */
#pragma once

#include <adwaita.h>

#include "session/inspector/pv-inspector-model.h"

#define PV_TYPE_CHART_VIEW (pv_chart_view_get_type ())
G_DECLARE_FINAL_TYPE (PvChartView, pv_chart_view, PV, CHART_VIEW, AdwBin)

/* Updates the widget from the current state of the model. Returns whether it has any content. */
bool pv_chart_view_show (PvChartView *self, PvInspectorModel *model);
