/* The inspector's sections for a sampled function: its callers, its callees and its hottest lines. Activating
 * a function selects it, and activating a line activates inspector.show-source. */
#pragma once

#include <gtk/gtk.h>

#include "session/inspector/pv-inspector-model.h"

#define PV_TYPE_FUNCTION_VIEW (pv_function_view_get_type ())
G_DECLARE_FINAL_TYPE (PvFunctionView, pv_function_view, PV, FUNCTION_VIEW, GtkBox)

/* Updates the widget from the current state of the model. Returns whether it has any content. */
bool pv_function_view_show (PvFunctionView *self, PvInspectorModel *model);
