/* A list row for one bookmark: its location, its note, and buttons to reveal and to remove it. */
#pragma once

#include <adwaita.h>

#include "session/timeline/pv-bookmarks.h"

#define PV_TYPE_BOOKMARK_ROW (pv_bookmark_row_get_type ())
G_DECLARE_FINAL_TYPE (PvBookmarkRow, pv_bookmark_row, PV, BOOKMARK_ROW, GtkListBoxRow)

/* @location_sizes aligns the notes of all rows. */
PvBookmarkRow *pv_bookmark_row_new (PvBookmarks *bookmarks, uint64_t id, GtkSizeGroup *location_sizes);

/* Reloads the bookmark, but does not overwrite a note that is being edited. */
void pv_bookmark_row_refresh (PvBookmarkRow *self);

void pv_bookmark_row_edit (PvBookmarkRow *self);
