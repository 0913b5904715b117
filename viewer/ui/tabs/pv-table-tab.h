/* The Call Tree, Statistics or Imbalance tab: a table of the session's scope, with its controls, its menu and
 * the "table." actions. */
#pragma once

#include <adwaita.h>

#include "session/core/pv-session.h"

#define PV_TYPE_TABLE_TAB (pv_table_tab_get_type ())
G_DECLARE_FINAL_TYPE (PvTableTab, pv_table_tab, PV, TABLE_TAB, AdwBin)

/* Call one of these three functions once, before the widget is mapped. */
void pv_table_tab_show_call_tree (PvTableTab *self, PvSession *session);
void pv_table_tab_show_statistics (PvTableTab *self, PvSession *session);

/* For a trace of several processes. */
void pv_table_tab_show_imbalance (PvTableTab *self, PvSession *session);
