/* The instance struct of PvWindow, shared by pv-window.c (sources and actions), pv-window-save.c (saving and
 * confirmation), pv-window-export.c (exports) and pv-window-size.c (size and header layout). */
#pragma once

#include "session/source/pv-export.h"
#include "session/source/pv-source.h"

#include "pv-final-stacks-bar.h"
#include "ui/widgets/pv-progress-row.h"
#include "pv-search-entry.h"
#include "pv-window.h"

typedef void (*PvWindowContinuation) (PvWindow *self);

struct _PvWindow
{
  AdwApplicationWindow parent_instance;

  GtkWidget *header;
  AdwWindowTitle *title;
  AdwBin *open_bin; /* these three contain the buttons that a narrow window hides */
  AdwBin *record_bin;
  AdwBin *save_bin;
  GtkWidget *source_buttons;
  PvSearchEntry *search;
  GtkMenuButton *export_button;
  GtkWidget *stop_button;
  GtkWidget *follow_button;
  GtkButton *repeat_button;
  GtkRevealer *error_bar;
  GtkLabel *error_label;
  AdwToastOverlay *toasts;
  GtkWidget *start_page;
  GtkWidget *busy_page;
  AdwBin *trace_page;
  PvFinalStacksBar *final_stacks;
  PvProgressRow *open_progress;
  PvProgressRow *save_progress;
  PvProgressRow *export_progress;

  guint fit_id;
  int max_title_width; /* the maximum width that this source's title has needed, in pixels */

  PvSource *source;  /* nullptr on the start page */
  GtkWindow *dialog; /* weak */

  PvRequest *request;        /* the latest request; it may be awaiting confirmation or running */
  GCancellable *cancellable; /* set while the request runs */
  bool from_command_line;

  GCancellable *save_cancellable;    /* set while a save runs */
  PvWindowContinuation continuation; /* the operation to resume after the confirmation or the save */

  const CaptureExporter *export_format; /* the last format chosen */
  bool has_shown_python_hint;
  bool exports_counts;
  bool exports_timeline;            /* the menu includes the formats that need a timeline */
  GCancellable *export_cancellable; /* set while an export runs */
};

void pv_window_show_error (PvWindow *self, const GError *error);
void pv_window_refresh (PvWindow *self);

void pv_window_restore_state (PvWindow *self);
void pv_window_save_state (PvWindow *self);

/* Shows those optional header buttons that apply and that leave enough width for the title. */
void pv_window_fit_header (PvWindow *self);

/* Shows a toast that @path was saved or exported. */
void pv_window_notify_file_written (PvWindow *self, const char *path, bool is_export);

/* Returns a menu with an item per format, which activates win.export with the format's name. It omits
 * those that do not support @trace, unless that is nullptr. */
GMenuModel *pv_window_new_export_menu (CaptureTrace *trace);

/* Shows a file chooser, then exports. */
void pv_window_export (PvWindow *self, const char *format_name);

/* Shows a file chooser, then saves. */
void pv_window_save (PvWindow *self);

/* Calls @continuation, which closes the source, after the user has saved or discarded an unsaved
 * recording. */
void pv_window_confirm (PvWindow *self, PvWindowContinuation continuation);
