/* A session's bookmarks. Changes are written in order on a worker, and changes by other windows or programs
 * are detected. Main thread only.
 *
 * Signals: "changed"; "added" (guint64 id), after "changed"; "failed" (GError *). */
#pragma once

#include "trace/capture-bookmarks.h"

#include "session/core/pv-session.h"

#define PV_TYPE_BOOKMARKS (pv_bookmarks_get_type ())
G_DECLARE_FINAL_TYPE (PvBookmarks, pv_bookmarks, PV, BOOKMARKS, GObject)

/* Creates the object on first use. @session owns it. */
PvBookmarks *pv_bookmarks_get_for_session (PvSession *session);

/* Returns the CaptureBookmark entries, sorted by time. Valid until "changed". */
const GArray *pv_bookmarks_list (PvBookmarks *self);

/* nullptr if there is none. */
const CaptureBookmark *pv_bookmarks_find (PvBookmarks *self, uint64_t id);

/* Adds a copy if its id is 0, or else replaces the one with that id. */
void pv_bookmarks_put (PvBookmarks *self, const CaptureBookmark *bookmark);
void pv_bookmarks_remove (PvBookmarks *self, uint64_t id);

/* Selects and reveals the bookmark's span or range. */
void pv_bookmarks_go_to (PvBookmarks *self, uint64_t id);

/* Goes to the bookmark after the last visited one, or before it if @direction is negative, and wraps
 * around. */
void pv_bookmarks_step (PvBookmarks *self, int direction);
