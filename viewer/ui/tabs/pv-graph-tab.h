/* The Call Graph tab. It lays out the session's scope on a worker thread, and reports pruning and errors. */
#pragma once

#include <adwaita.h>

#include "session/core/pv-session.h"

#define PV_TYPE_GRAPH_TAB (pv_graph_tab_get_type ())
G_DECLARE_FINAL_TYPE (PvGraphTab, pv_graph_tab, PV, GRAPH_TAB, AdwBin)

/* Call once, before the widget is mapped. */
void pv_graph_tab_set_session (PvGraphTab *self, PvSession *session);
