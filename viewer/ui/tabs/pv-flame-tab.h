/* The Flame Graph tab: the session's scope as a flame graph, which is built off the main thread. */
#pragma once

#include <adwaita.h>

#include "session/core/pv-session.h"

#define PV_TYPE_FLAME_TAB (pv_flame_tab_get_type ())
G_DECLARE_FINAL_TYPE (PvFlameTab, pv_flame_tab, PV, FLAME_TAB, AdwBin)

/* Call once, before the widget is mapped. */
void pv_flame_tab_set_session (PvFlameTab *self, PvSession *session);
