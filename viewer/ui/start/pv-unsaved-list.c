#include "config.h"

#include "pv-unsaved-list.h"

#include <glib/gi18n.h>

#include "session/source/pv-recording-file.h"
#include "session/core/pv-settings.h"

#include "ui/widgets/pv-choice-row.h"
#include "ui/widgets/pv-file-dialog.h"
#include "ui/widgets/pv-notification.h"
#include "session/core/pv-object.h"

/* There is no notification when another viewer exits, so the list is polled. */
#define POLL_INTERVAL_S 2

/* More rows would push the rest of the start page off a small screen. */
#define N_INITIAL_ROWS 3

struct _PvUnsavedList
{
  AdwBin parent_instance;

  GtkWidget *content;
  GtkListBox *list;
  GtkWidget *discard_all;
  GtkButton *show_all;

  GPtrArray *recordings; /* PvUnsavedRecording */
  bool shows_all;
  char *path_to_save; /* set while the file chooser is open */
  guint timer;
};

typedef struct
{
  PvUnsavedList *list;
  char *path;
} SaveContext;

G_DEFINE_FINAL_TYPE (PvUnsavedList, pv_unsaved_list, ADW_TYPE_BIN)

static void
add_button (PvChoiceRow *row, const char *label, const char *action, const char *path)
{
  GtkWidget *button =
      g_object_new (GTK_TYPE_BUTTON, "label", label, "action-target", g_variant_new_bytestring (path),
                    "action-name", action, "valign", GTK_ALIGN_CENTER, nullptr);

  pv_choice_row_add_button (row, button);
}

static GtkWidget *
create_row (const PvUnsavedRecording *recording)
{
  g_autoptr (GDateTime) written = g_date_time_new_from_unix_local (recording->written_s);
  /* Translators: a date and time, as for strftime(). */
  g_autofree char *date =
      written != nullptr ? g_date_time_format (written, _ ("%a %-d %b %Y, %H:%M")) : nullptr;
  g_autofree char *size = g_format_size (recording->size);
  g_autofree char *details = g_strjoin (" · ", size, date, nullptr);
  GtkWidget *row = pv_choice_row_new (recording->program, details, "", "win.open",
                                      g_variant_new_bytestring (recording->path));

  add_button (PV_CHOICE_ROW (row), _ ("Discard…"), "unsaved.discard", recording->path);
  add_button (PV_CHOICE_ROW (row), _ ("Save…"), "unsaved.save", recording->path);

  return row;
}

static void
show_rows (PvUnsavedList *self)
{
  guint n_all = self->recordings->len;
  guint n_shown = self->shows_all ? n_all : MIN (n_all, N_INITIAL_ROWS);
  g_autofree char *more =
      g_strdup_printf (ngettext ("Show %u More", "Show %u More", n_all - n_shown), n_all - n_shown);
  GtkListBoxRow *row;

  while ((row = gtk_list_box_get_row_at_index (self->list, 0)) != nullptr)
    gtk_list_box_remove (self->list, GTK_WIDGET (row));
  for (guint i = 0; i < n_shown; i++)
    gtk_list_box_append (self->list, create_row (self->recordings->pdata[i]));

  gtk_button_set_label (self->show_all, more);
  gtk_widget_set_visible (GTK_WIDGET (self->show_all), n_shown < n_all);
  gtk_widget_set_visible (self->discard_all, n_all > 1);
  gtk_widget_set_visible (self->content, n_all > 0);
}

static gboolean
poll_recordings (gpointer data)
{
  PvUnsavedList *self = data;
  g_autoptr (GPtrArray) before = g_steal_pointer (&self->recordings);

  self->recordings = pv_recording_file_list_unsaved ();
  bool is_same = before != nullptr && before->len == self->recordings->len;
  for (guint i = 0; is_same && i < before->len; i++)
    is_same = g_str_equal (((PvUnsavedRecording *) before->pdata[i])->path,
                           ((PvUnsavedRecording *) self->recordings->pdata[i])->path);

  /* Recreating the rows would lose the focus. */
  if (!is_same)
    show_rows (self);

  return G_SOURCE_CONTINUE;
}

static void
on_mapped_changed (PvUnsavedList *self)
{
  g_clear_handle_id (&self->timer, g_source_remove);
  if (!gtk_widget_get_mapped (GTK_WIDGET (self)))
    return;

  self->timer = g_timeout_add_seconds (POLL_INTERVAL_S, poll_recordings, self);
  poll_recordings (self);
}

/* Returns nullptr if the window has been destroyed. */
static GtkWindow *
get_window (PvUnsavedList *self)
{
  GtkRoot *root = gtk_widget_get_root (GTK_WIDGET (self));

  return root != nullptr && gtk_widget_get_realized (GTK_WIDGET (root)) ? GTK_WINDOW (root) : nullptr;
}

static void
on_saved (GObject *unused, GAsyncResult *result, gpointer data)
{
  g_autofree SaveContext *context = data;
  g_autoptr (PvUnsavedList) self = context->list;
  g_autofree char *path = context->path;
  g_autoptr (GError) error = nullptr;

  if (pv_recording_file_save_finish (result, &error))
    pv_settings_add_recent_file (path);
  g_application_release (g_application_get_default ());
  if (get_window (self) == nullptr)
    return;

  if (error != nullptr)
    pv_notification_show_error (GTK_WIDGET (self), error);
  else
    pv_notification_show_saved (GTK_WIDGET (self), path);
  poll_recordings (self);
}

static void
on_path_chosen (gpointer widget, const char *path)
{
  PvUnsavedList *self = widget;

  if (path == nullptr)
    return;

  SaveContext *context = g_new (SaveContext, 1);
  *context = (SaveContext){ g_object_ref (self), g_strdup (path) };
  g_application_hold (g_application_get_default ());
  pv_recording_file_save_async (self->path_to_save, path, on_saved, context);
}

static void
save_action (GtkWidget *widget, const char *action, GVariant *path)
{
  PvUnsavedList *self = PV_UNSAVED_LIST (widget);
  g_autofree char *name = g_filename_display_basename (g_variant_get_bytestring (path));

  pv_set_string (&self->path_to_save, g_variant_get_bytestring (path));
  pv_file_dialog_show (widget, PV_FILE_SAVE_TRACE, name, on_path_chosen);
}

static void
on_discard_confirmed (PvUnsavedList *self, const char *response, GObject *dialog)
{
  for (char **path = g_object_get_data (dialog, "pv-paths"); *path != nullptr; path++)
    {
      g_autoptr (GError) error = nullptr;
      g_autoptr (PvRecordingFile) file = pv_recording_file_claim (*path, &error);

      if (file != nullptr)
        pv_recording_file_discard (file);
      else if (get_window (self) != nullptr)
        pv_notification_show_error (GTK_WIDGET (self), error);
    }

  poll_recordings (self);
}

/* If @path is nullptr, discards all listed recordings. */
static void
discard_action (GtkWidget *widget, const char *action, GVariant *path)
{
  PvUnsavedList *self = PV_UNSAVED_LIST (widget);
  g_autoptr (GStrvBuilder) paths = g_strv_builder_new ();
  guint n_paths = path != nullptr ? 1 : self->recordings->len;
  AdwMessageDialog *dialog =
      ADW_MESSAGE_DIALOG (adw_message_dialog_new (get_window (self), nullptr, nullptr));

  for (guint i = 0; i < n_paths; i++)
    g_strv_builder_add (paths, path != nullptr ? g_variant_get_bytestring (path)
                                               : ((PvUnsavedRecording *) self->recordings->pdata[i])->path);

  adw_message_dialog_format_heading (
      dialog, ngettext ("Discard %u Recording?", "Discard %u Recordings?", n_paths), n_paths);
  adw_message_dialog_set_body (dialog, _ ("This cannot be undone."));
  adw_message_dialog_add_responses (dialog, "cancel", _ ("_Cancel"), "discard", _ ("_Discard"), nullptr);
  adw_message_dialog_set_response_appearance (dialog, "discard", ADW_RESPONSE_DESTRUCTIVE);
  adw_message_dialog_set_close_response (dialog, "cancel");

  g_object_set_data_full (G_OBJECT (dialog), "pv-parent", g_object_ref (get_window (self)), g_object_unref);
  g_object_set_data_full (G_OBJECT (dialog), "pv-paths", g_strv_builder_end (paths),
                          (GDestroyNotify) g_strfreev);
  pv_signal_connect (dialog, "response::discard", G_CALLBACK (on_discard_confirmed), self);
  gtk_window_present (GTK_WINDOW (dialog));
}

static void
show_all_action (GtkWidget *widget, const char *action, GVariant *unused)
{
  PV_UNSAVED_LIST (widget)->shows_all = true;
  show_rows (PV_UNSAVED_LIST (widget));
}

static void
pv_unsaved_list_finalize (GObject *object)
{
  PvUnsavedList *self = PV_UNSAVED_LIST (object);

  g_clear_pointer (&self->recordings, g_ptr_array_unref);
  g_free (self->path_to_save);

  G_OBJECT_CLASS (pv_unsaved_list_parent_class)->finalize (object);
}

static void
pv_unsaved_list_class_init (PvUnsavedListClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = pv_unsaved_list_finalize;

  gtk_widget_class_install_action (widget_class, "unsaved.save", "ay", save_action);
  gtk_widget_class_install_action (widget_class, "unsaved.discard", "ay", discard_action);
  gtk_widget_class_install_action (widget_class, "unsaved.discard-all", nullptr, discard_action);
  gtk_widget_class_install_action (widget_class, "unsaved.show-all", nullptr, show_all_action);

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-unsaved-list.ui");
  gtk_widget_class_bind_template_child (widget_class, PvUnsavedList, content);
  gtk_widget_class_bind_template_child (widget_class, PvUnsavedList, list);
  gtk_widget_class_bind_template_child (widget_class, PvUnsavedList, discard_all);
  gtk_widget_class_bind_template_child (widget_class, PvUnsavedList, show_all);
}

static void
pv_unsaved_list_init (PvUnsavedList *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));

  g_signal_connect_after (self, "map", G_CALLBACK (on_mapped_changed), nullptr);
  g_signal_connect_after (self, "unmap", G_CALLBACK (on_mapped_changed), nullptr);
}

/* Twice the default, since the toast appears while the window is still opening. */
#define TOAST_TIMEOUT_S 10

AdwToast *
pv_unsaved_list_new_toast (void)
{
  g_autoptr (GPtrArray) recordings = pv_recording_file_list_unsaved ();
  g_autofree char *title = g_strdup_printf (
      ngettext ("%u recording was left unsaved", "%u recordings were left unsaved", recordings->len),
      recordings->len);

  if (recordings->len == 0)
    return nullptr;

  return g_object_new (ADW_TYPE_TOAST, "title", title, "button-label", _ ("Show"), "action-name",
                       "app.new-window", "timeout", TOAST_TIMEOUT_S, nullptr);
}
