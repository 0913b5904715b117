/* Shows the source code around a site, with commands to locate the file and to open it in an editor. It reads
 * the file on a worker thread. It must be a descendant of a GtkScrolledWindow. */
#pragma once

#include <gtk/gtk.h>

#include "capture-trace.h"

#define PV_TYPE_CODE_VIEW (pv_code_view_get_type ())
G_DECLARE_FINAL_TYPE (PvCodeView, pv_code_view, PV, CODE_VIEW, GtkBox)

/* @directory is an additional search directory for relative file names, or nullptr. */
void pv_code_view_set_trace (PvCodeView *self, CaptureTrace *trace, const char *directory);

/* @site is copied. It, its file and its event may be nullptr. Returns whether it has a file name. */
bool pv_code_view_show (PvCodeView *self, const CaptureSite *site);

/* Shows each line's share of the samples of @scope, which may be nullptr. Call it after showing a site. */
void pv_code_view_show_samples (PvCodeView *self, CaptureStats *scope);

/* Gives the focus to the site's line, or else to the button that locates its file. */
void pv_code_view_focus (PvCodeView *self);

/* Does nothing unless a file is shown. */
void pv_code_view_open_editor (PvCodeView *self);
