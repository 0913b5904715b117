/* The inspector's list of the segments of the selected span's critical path. */
#pragma once

#include <gtk/gtk.h>

#include "session/inspector/pv-inspector-model.h"

#define PV_TYPE_CRITICAL_PATH_VIEW (pv_critical_path_view_get_type ())
G_DECLARE_FINAL_TYPE (PvCriticalPathView, pv_critical_path_view, PV, CRITICAL_PATH_VIEW, GtkBox)

/* Returns whether there is a path to show. */
bool pv_critical_path_view_show (PvCriticalPathView *self, PvInspectorModel *model);
