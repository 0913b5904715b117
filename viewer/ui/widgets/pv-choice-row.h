/* A list row that activates an action when it is clicked. */
#pragma once

#include <gtk/gtk.h>

#define PV_TYPE_CHOICE_ROW (pv_choice_row_get_type ())
G_DECLARE_FINAL_TYPE (PvChoiceRow, pv_choice_row, PV, CHOICE_ROW, GtkListBoxRow)

/* @title and @subtitle are untrusted plain text. Each is shown on one line. @status may have two. */
GtkWidget *pv_choice_row_new (const char *title,
                              const char *subtitle,
                              const char *status,
                              const char *action,
                              GVariant *target);

/* The accessible description keeps the first status, so that a screen reader does not repeat the row. */
void pv_choice_row_set_status (PvChoiceRow *self, const char *status);

/* Appends a button for a secondary action. */
void pv_choice_row_add_button (PvChoiceRow *self, GtkWidget *button);

/* Adds a check button with the accessible @name, for selecting several rows, and returns it. */
GtkCheckButton *pv_choice_row_add_check_button (PvChoiceRow *self, const char *name);
