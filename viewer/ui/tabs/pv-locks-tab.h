/* The tab that ranks contended locks. It must be a page of a GtkStack, which it shows only if the trace has a
 * lock wait. */
#pragma once

#include <adwaita.h>

#include "session/core/pv-session.h"

#define PV_TYPE_LOCKS_TAB (pv_locks_tab_get_type ())
G_DECLARE_FINAL_TYPE (PvLocksTab, pv_locks_tab, PV, LOCKS_TAB, AdwBin)

void pv_locks_tab_set_session (PvLocksTab *self, PvSession *session);
