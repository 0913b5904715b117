#include "config.h"

#include "pv-file-dialog.h"

#include <glib/gi18n.h>

/* The conventional file names. The format itself is detected from the content. */
#define OPENED_PATTERNS                                                                                      \
  "*.pvtrace *.json *.gz *.zst *.pftrace *.perfetto-trace *.perfetto *.pb *.trace *.profile *.speedscope "   \
  "*.folded *.collapsed *.stacks *.prof *.pstats *-data.log"

typedef struct
{
  GtkWidget *widget; /* weak */
  PvFileChosen on_chosen;
  PvFilesChosen on_multiple_chosen; /* set instead of on_chosen */
} DialogCallbacks;

static GStrv
list_paths (GtkFileChooser *chooser)
{
  g_autoptr (GListModel) files = gtk_file_chooser_get_files (chooser);
  g_autoptr (GStrvBuilder) paths = g_strv_builder_new ();

  for (guint i = 0; i < g_list_model_get_n_items (files); i++)
    {
      g_autoptr (GFile) file = g_list_model_get_item (files, i);

      if (g_file_peek_path (file) != nullptr)
        g_strv_builder_add (paths, g_file_peek_path (file));
    }

  return g_strv_builder_end (paths);
}

static void
on_response (GtkFileChooserNative *dialog, int response, gpointer data)
{
  g_autofree DialogCallbacks *callbacks = data;
  g_auto (GStrv) paths =
      response == GTK_RESPONSE_ACCEPT ? list_paths (GTK_FILE_CHOOSER (dialog)) : g_new0 (char *, 1);
  GtkWidget *widget = callbacks->widget;

  g_clear_weak_pointer (&callbacks->widget);
  g_object_unref (dialog);

  if (widget == nullptr || !gtk_widget_get_mapped (widget))
    return;

  if (callbacks->on_chosen != nullptr)
    callbacks->on_chosen (widget, paths[0]);
  else if (paths[0] != nullptr)
    callbacks->on_multiple_chosen (widget, (const char *const *) paths);
}

static void
add_filter (GtkFileChooserNative *dialog, const char *name, const char *patterns)
{
  g_autoptr (GtkFileFilter) filter = gtk_file_filter_new ();
  g_auto (GStrv) pattern_list = g_strsplit (patterns, " ", -1);

  gtk_file_filter_set_name (filter, name);
  for (char **pattern = pattern_list; *pattern != nullptr; pattern++)
    gtk_file_filter_add_pattern (filter, *pattern);
  gtk_file_chooser_add_filter (GTK_FILE_CHOOSER (dialog), filter);
}

static void
show_dialog (GtkWidget *widget, PvFilePurpose purpose, const char *name, DialogCallbacks initial_callbacks)
{
  /* clang-format off */
  static const struct
  {
    const char *title;
    GtkFileChooserAction action;
  } kinds[] = {
    [PV_FILE_OPEN_TRACE] = { N_ ("Open a Trace"), GTK_FILE_CHOOSER_ACTION_OPEN },
    [PV_FILE_SAVE_TRACE] = { N_ ("Save the Trace"), GTK_FILE_CHOOSER_ACTION_SAVE },
    [PV_FILE_EXPORT] = { N_ ("Save the Export"), GTK_FILE_CHOOSER_ACTION_SAVE },
    [PV_FILE_PROGRAM] = { N_ ("Choose a Program"), GTK_FILE_CHOOSER_ACTION_OPEN },
    [PV_FILE_SOURCE] = { N_ ("Locate the Source File"), GTK_FILE_CHOOSER_ACTION_OPEN },
    [PV_FILE_DIRECTORY] = { N_ ("Choose a Folder"), GTK_FILE_CHOOSER_ACTION_SELECT_FOLDER },
  };
  /* clang-format on */
  GtkFileChooserNative *dialog =
      gtk_file_chooser_native_new (_ (kinds[purpose].title), GTK_WINDOW (gtk_widget_get_root (widget)),
                                   kinds[purpose].action, nullptr, nullptr);
  DialogCallbacks *callbacks = g_memdup2 (&initial_callbacks, sizeof initial_callbacks);

  if (purpose == PV_FILE_OPEN_TRACE || purpose == PV_FILE_SAVE_TRACE)
    {
      add_filter (dialog, _ ("Traces"), purpose == PV_FILE_OPEN_TRACE ? OPENED_PATTERNS : "*.pvtrace");
      add_filter (dialog, _ ("All Files"), "*");
    }

  if (name != nullptr)
    gtk_file_chooser_set_current_name (GTK_FILE_CHOOSER (dialog), name);

  g_set_weak_pointer (&callbacks->widget, widget);
  gtk_file_chooser_set_select_multiple (GTK_FILE_CHOOSER (dialog), callbacks->on_multiple_chosen != nullptr);
  g_signal_connect (dialog, "response", G_CALLBACK (on_response), callbacks);

  gtk_native_dialog_set_modal (GTK_NATIVE_DIALOG (dialog), true);
  gtk_native_dialog_show (GTK_NATIVE_DIALOG (dialog));
}

void
pv_file_dialog_show (GtkWidget *widget, PvFilePurpose purpose, const char *name, PvFileChosen on_chosen)
{
  show_dialog (widget, purpose, name, (DialogCallbacks){ .on_chosen = on_chosen });
}

void
pv_file_dialog_show_for_traces (GtkWidget *widget, PvFilesChosen on_chosen)
{
  show_dialog (widget, PV_FILE_OPEN_TRACE, nullptr, (DialogCallbacks){ .on_multiple_chosen = on_chosen });
}
