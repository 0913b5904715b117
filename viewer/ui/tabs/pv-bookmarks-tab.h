/* The Bookmarks tab: a list of the bookmarks, with editable notes. */
#pragma once

#include <adwaita.h>

#include "session/core/pv-session.h"

#define PV_TYPE_BOOKMARKS_TAB (pv_bookmarks_tab_get_type ())
G_DECLARE_FINAL_TYPE (PvBookmarksTab, pv_bookmarks_tab, PV, BOOKMARKS_TAB, AdwBin)

/* Call once, after adding the tab to a GtkStack. The page is visible only while there are bookmarks. */
void pv_bookmarks_tab_set_session (PvBookmarksTab *self, PvSession *session, GActionMap *actions);
