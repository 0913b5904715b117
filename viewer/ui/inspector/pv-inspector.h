/* The pane beside the timeline that shows the details of the selected event or span. */
#pragma once

#include <adwaita.h>

#include "session/source/pv-source.h"

#define PV_TYPE_INSPECTOR (pv_inspector_get_type ())
G_DECLARE_FINAL_TYPE (PvInspector, pv_inspector, PV, INSPECTOR, AdwBin)

/* Call once. Adds "inspector", "slowest", "slower", "faster", "follow-flow-in", "follow-flow-out",
 * "follow-next-flow" and "open-editor" to @actions. */
void pv_inspector_set_source (PvInspector *self, PvSource *source, GActionMap *actions);
