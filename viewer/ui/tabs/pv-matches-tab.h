/* The tab that lists the spans that match a search by duration or attribute. It must be a page of a GtkStack,
 * which it shows and selects only during such a search. */
#pragma once

#include <adwaita.h>

#include "session/core/pv-session.h"

#define PV_TYPE_MATCHES_TAB (pv_matches_tab_get_type ())
G_DECLARE_FINAL_TYPE (PvMatchesTab, pv_matches_tab, PV, MATCHES_TAB, AdwBin)

void pv_matches_tab_set_session (PvMatchesTab *self, PvSession *session);
