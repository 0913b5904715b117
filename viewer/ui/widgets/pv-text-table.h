/* A flat table of text, whose cells are formatted when they become visible.
 *
 * Signals, with the row's position as a guint: "row-selected", when the user moves the selection;
 * "row-activated", on Enter or a double click. */
#pragma once

#include <adwaita.h>

#define PV_TYPE_TEXT_TABLE (pv_text_table_get_type ())
G_DECLARE_FINAL_TYPE (PvTextTable, pv_text_table, PV, TEXT_TABLE, AdwBin)

/* Returns printable text, which is empty if @position or @column is out of range. */
typedef char *(*PvTextTableFormatFunc) (gpointer data, guint position, guint column);

/* Call it once, first. @name is the table's accessible name, and @data must outlive the table's cells. */
void pv_text_table_set_up (PvTextTable *self, const char *name, PvTextTableFormatFunc format, gpointer data);

void pv_text_table_clear_columns (PvTextTable *self);
void pv_text_table_append_column (PvTextTable *self, const char *title, bool is_numeric);

/* Formats the cells again. @placeholder is shown if there are no rows. */
void pv_text_table_update (PvTextTable *self, guint row_count, const char *placeholder);

/* The position is GTK_INVALID_LIST_POSITION for none. Selecting a row scrolls to it, and emits no signal. */
guint pv_text_table_get_selected (PvTextTable *self);
void pv_text_table_select (PvTextTable *self, guint position);
