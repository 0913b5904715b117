/* Shows a PvTable in columns, and preserves the scroll position and the selection when its rows change.
 *
 * Signal "menu" (double x, double y): a context menu for the selected row is requested at that position.
 * Signal "fitted": the set of overflow columns has changed. */
#pragma once

#include <adwaita.h>

#include "session/tabs/pv-table.h"

#define PV_TYPE_TABLE_VIEW (pv_table_view_get_type ())
G_DECLARE_FINAL_TYPE (PvTableView, pv_table_view, PV, TABLE_VIEW, AdwBin)

/* Call once. @name is the accessible name. */
void pv_table_view_set_table (PvTableView *self, PvTable *table, const char *name);

/* @columns and @pinned are bit sets. Empty columns are omitted. Low-priority columns overflow (are hidden) if
 * they do not fit, unless any call has included them in @pinned. */
void pv_table_view_request_columns (PvTableView *self, guint columns, guint pinned);

/* A wide name column makes more columns overflow. */
void pv_table_view_widen_names (PvTableView *self, bool are_wide);

/* Returns the visible columns and the overflow columns. */
guint pv_table_view_get_columns (PvTableView *self);
guint pv_table_view_get_overflow_columns (PvTableView *self);

/* Has the effect of a click on the column's title. */
void pv_table_view_sort (PvTableView *self, PvColumn column);

/* Focuses the selected row, after selecting the first if there is none. */
void pv_table_view_focus_rows (PvTableView *self);

/* Sets the context menu of the column titles. */
void pv_table_view_set_header_menu (PvTableView *self, GMenuModel *menu);
