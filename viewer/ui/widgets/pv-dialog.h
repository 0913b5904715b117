/* A modal window that shows one form of the start page while a trace is open. */
#pragma once

#include <adwaita.h>

#define PV_TYPE_DIALOG (pv_dialog_get_type ())
G_DECLARE_FINAL_TYPE (PvDialog, pv_dialog, PV, DIALOG, AdwWindow)

/* @content can reach the "win." actions of @parent. */
GtkWindow *pv_dialog_new (GtkApplicationWindow *parent, const char *title, GtkWidget *content);
