/* A list row with a titled entry. It replaces AdwEntryRow, which in libadwaita 1.2 emits no accessible focus
 * event.
 *
 * Implements GtkEditable. Properties: "title", and "suffix" (a widget). Signal: "entry-activated". */
#pragma once

#include <gtk/gtk.h>

#define PV_TYPE_ENTRY_ROW (pv_entry_row_get_type ())
G_DECLARE_FINAL_TYPE (PvEntryRow, pv_entry_row, PV, ENTRY_ROW, GtkListBoxRow)
