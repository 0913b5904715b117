/* A GListModel that stores only its length. Items are placeholders: cells look up their content by position,
 * so new content needs no new widgets, and memory use is O(1) in the number of rows. */
#pragma once

#include <gio/gio.h>

#define PV_TYPE_INDEX_LIST_MODEL (pv_index_list_model_get_type ())
G_DECLARE_FINAL_TYPE (PvIndexListModel, pv_index_list_model, PV, INDEX_LIST_MODEL, GObject)

/* Adds or removes items at the end. */
void pv_index_list_model_resize (PvIndexListModel *self, guint n_items);
