/* A main window. It shows the start page or one source, and owns the "win." actions. Main thread only. */
#pragma once

#include <adwaita.h>

#include "session/source/pv-request.h"

#define PV_TYPE_WINDOW (pv_window_get_type ())
G_DECLARE_FINAL_TYPE (PvWindow, pv_window, PV, WINDOW, AdwApplicationWindow)

/* @request is from the command line, or nullptr. If it fails, the error is also printed to stderr. */
PvWindow *pv_window_new (GtkApplication *application, PvRequest *request);

/* Confirms each unsaved recording in turn, then closes the other windows. Cancel stops the sequence. */
void pv_window_close_all (GtkApplication *application);

/* Destroys all windows without confirmation. Unsaved recordings are kept for the next viewer to list. */
void pv_window_destroy_all (GtkApplication *application);

/* Shows a toast if there are unsaved recordings. For a window that does not show the start page. */
void pv_window_notify_unsaved (PvWindow *self);
