/* Adds the keyboard navigation and accessible names that GtkColumnView lacks in GTK 4.8. */
#pragma once

#include <gtk/gtk.h>

/* Makes the table a single tab stop, instead of one per row. Call it after setting the view's final model,
 * and after connecting to that model's "selection-changed". */
void pv_table_accessibility_enable (GtkColumnView *view);

/* Call whenever the text of @cell, a factory's widget, changes. A row's accessible name is its first cell, or
 * while it has the focus, all cells with their column titles. */
void pv_table_accessibility_set_text (GtkWidget *cell, const char *text);

/* Sets the expanded state of the row whose first cell is @cell. */
void pv_table_accessibility_set_expander (GtkWidget *cell, bool has_children, bool is_open);

/* Returns one line per cell, with the tooltip of the cell or its column, or nullptr if @widget is not a
 * row. */
char *pv_table_accessibility_describe_row (GtkWidget *widget);
