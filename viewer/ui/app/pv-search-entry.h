/* The search entry: sets a session's search text, shows the match count, and steps through the matches. */
#pragma once

#include <adwaita.h>

#include "session/timeline/pv-search.h"

#define PV_TYPE_SEARCH_ENTRY (pv_search_entry_get_type ())
G_DECLARE_FINAL_TYPE (PvSearchEntry, pv_search_entry, PV, SEARCH_ENTRY, AdwBin)

/* @session may be nullptr. The text is kept, so that the search also applies to a repeated run. */
void pv_search_entry_set_session (PvSearchEntry *self, PvSession *session);

/* Grabs the focus. Escape restores the previous focus. */
void pv_search_entry_start (PvSearchEntry *self);
void pv_search_entry_step (PvSearchEntry *self, CaptureSeekDirection direction);
