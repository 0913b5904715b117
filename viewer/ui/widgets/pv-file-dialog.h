/* The desktop's file chooser, for local files. */
#pragma once

#include <gtk/gtk.h>

typedef enum
{
  PV_FILE_OPEN_TRACE,
  PV_FILE_SAVE_TRACE,
  PV_FILE_EXPORT,
  PV_FILE_PROGRAM,
  PV_FILE_DIRECTORY,
  PV_FILE_SOURCE,
} PvFilePurpose;

/* @path is nullptr if the user chose nothing. */
typedef void (*PvFileChosen) (gpointer widget, const char *path);

/* Shows the chooser over @widget's window. @name is the initial name of a file to save, or nullptr.
 * @on_chosen is not called if @widget has been destroyed or unmapped. */
void pv_file_dialog_show (GtkWidget *widget, PvFilePurpose purpose, const char *name, PvFileChosen on_chosen);

/* Chooses one or more traces. @on_chosen is called only if at least one was chosen. */
typedef void (*PvFilesChosen) (gpointer widget, const char *const *paths);
void pv_file_dialog_show_for_traces (GtkWidget *widget, PvFilesChosen on_chosen);
