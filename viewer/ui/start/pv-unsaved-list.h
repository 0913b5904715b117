/* Lists the unsaved recordings of earlier viewers, with commands to open, save and discard them. It has no
 * visible content if there are none. */
#pragma once

#include <adwaita.h>

#define PV_TYPE_UNSAVED_LIST (pv_unsaved_list_get_type ())
G_DECLARE_FINAL_TYPE (PvUnsavedList, pv_unsaved_list, PV, UNSAVED_LIST, AdwBin)

/* Returns a toast whose button opens the start page, or nullptr if there are no unsaved recordings. */
AdwToast *pv_unsaved_list_new_toast (void);
