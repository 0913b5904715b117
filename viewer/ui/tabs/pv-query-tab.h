/* The tab with an SQL editor and the query's result. */
#pragma once

#include <adwaita.h>

#include "session/core/pv-session.h"

#define PV_TYPE_QUERY_TAB (pv_query_tab_get_type ())
G_DECLARE_FINAL_TYPE (PvQueryTab, pv_query_tab, PV, QUERY_TAB, AdwBin)

void pv_query_tab_set_session (PvQueryTab *self, PvSession *session);
