/* The inspector's sections for the causes of a span's or a thread's time, and for a span's contributions and
 * concurrent activity. Activating a row of the latter selects the span or event that it names. */
#pragma once

#include <gtk/gtk.h>

#include "session/inspector/pv-inspector-model.h"

#define PV_TYPE_CAUSES (pv_causes_get_type ())
G_DECLARE_FINAL_TYPE (PvCauses, pv_causes, PV, CAUSES, GtkBox)

/* Updates the widget from the current state of the model. Returns whether it has any content. */
bool pv_causes_show (PvCauses *self, PvInspectorModel *model);
