/* The Compare tab: the differences from another trace, as a table with histograms or as a flame graph. */
#pragma once

#include <adwaita.h>

#include "session/core/pv-session.h"

#define PV_TYPE_COMPARE_TAB (pv_compare_tab_get_type ())
G_DECLARE_FINAL_TYPE (PvCompareTab, pv_compare_tab, PV, COMPARE_TAB, AdwBin)

/* Call once, before the widget is mapped. */
void pv_compare_tab_set_session (PvCompareTab *self, PvSession *session, GActionMap *actions);
