/* The lower pane: a stack of tabs that show the same session.
 *
 * A tab is a named page in pv-tabs.ui. See ui/widgets/pv-tab.h for its helpers. */
#pragma once

#include <adwaita.h>

#include "session/source/pv-source.h"

#define PV_TYPE_TABS (pv_tabs_get_type ())
G_DECLARE_FINAL_TYPE (PvTabs, pv_tabs, PV, TABS, AdwBin)

/* Call once, before the widget is mapped. Adds the tabs' window-wide actions to @actions. */
void pv_tabs_set_source (PvTabs *self, PvSource *source, GActionMap *actions);
