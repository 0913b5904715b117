/* A table cell that is drawn by a single widget, because a list view keeps 200 rows and measures each of
 * their widgets at every layout. The text is shaped only when it is drawn.
 *
 * A name cell has the action cell.toggle-open, which a click on its arrow activates. */
#pragma once

#include <gtk/gtk.h>

#include "session/tabs/pv-table.h"

#define PV_TYPE_TABLE_CELL (pv_table_cell_get_type ())
G_DECLARE_FINAL_TYPE (PvTableCell, pv_table_cell, PV, TABLE_CELL, GtkWidget)

GtkWidget *pv_table_cell_new (PvTable *table, PvColumn column);

/* Shows the row that is at @position now. Call it again when the rows change. */
void pv_table_cell_show (PvTableCell *self, guint position);
guint pv_table_cell_get_position (PvTableCell *self);

/* Returns the default width of @column in the font of @widget, without padding. */
int pv_table_cell_measure_column (GtkWidget *widget, PvColumn column);
