/* Saves a window's trace, and asks for confirmation before an unsaved recording is closed. */
#include "config.h"

#include "pv-window-private.h"

#include <glib/gi18n.h>

#include "session/core/pv-settings.h"
#include "base/capture-progress-monitor.h"

#include "ui/widgets/pv-file-dialog.h"
#include "ui/start/pv-unsaved-list.h"

typedef struct
{
  PvWindow *window;
  char *path;
} SaveContext;

static void
on_saved (GObject *source, GAsyncResult *result, gpointer data)
{
  g_autofree SaveContext *context = data;
  g_autoptr (PvWindow) self = context->window;
  g_autofree char *path = context->path;
  g_autoptr (GError) error = nullptr;
  PvWindowContinuation continuation = self->continuation;

  g_clear_object (&self->save_cancellable);
  g_application_release (g_application_get_default ());
  self->continuation = nullptr;
  pv_source_save_finish (PV_SOURCE (source), result, &error);

  /* The window was destroyed during the save. */
  if (self->source == nullptr)
    return;

  pv_progress_row_stop (self->save_progress);
  pv_window_refresh (self);

  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    return;

  if (error != nullptr)
    {
      pv_window_show_error (self, error);
      return;
    }

  pv_settings_add_recent_file (path);
  pv_window_notify_file_written (self, path, false);

  if (continuation != nullptr)
    pv_window_confirm (self, continuation);
}

static void
on_path_chosen (gpointer window, const char *path)
{
  PvWindow *self = window;

  if (path == nullptr || self->source == nullptr)
    {
      self->continuation = nullptr;
      return;
    }

  if (self->continuation != nullptr)
    pv_source_stop (self->source);

  SaveContext *context = g_new (SaveContext, 1);
  *context = (SaveContext){ g_object_ref (self), g_strdup (path) };
  self->save_cancellable = capture_progress_monitor_new ();
  pv_progress_row_start (self->save_progress, self->save_cancellable, _ ("Saving the trace"),
                         "win.cancel-save");

  /* A termination signal destroys the window immediately, which must not leave a partial file. */
  g_application_hold (g_application_get_default ());
  pv_source_save_async (self->source, path, self->save_cancellable, on_saved, context);
  pv_window_refresh (self);
}

void
pv_window_save (PvWindow *self)
{
  g_autofree char *name = pv_source_suggest_file_name (self->source, ".pvtrace");

  pv_file_dialog_show (GTK_WIDGET (self), PV_FILE_SAVE_TRACE, name, on_path_chosen);
}

static void
on_confirm_response (PvWindow *self, const char *response)
{
  PvWindowContinuation continuation = self->continuation;

  if (continuation == nullptr)
    return;

  if (g_str_equal (response, "save"))
    {
      pv_window_save (self);
      return;
    }

  self->continuation = nullptr;
  if (g_str_equal (response, "discard"))
    continuation (self);
}

static bool
can_close_without_confirmation (PvWindow *self)
{
  return self->save_cancellable == nullptr &&
         (self->source == nullptr || !pv_source_is_unsaved (self->source));
}

void
pv_window_confirm (PvWindow *self, PvWindowContinuation continuation)
{
  bool is_confirming = self->continuation != nullptr;

  if (can_close_without_confirmation (self))
    {
      continuation (self);
      return;
    }

  self->continuation = continuation;
  if (self->save_cancellable != nullptr || is_confirming)
    return;

  g_autofree char *title = pv_source_describe_title (self->source);
  AdwMessageDialog *dialog =
      ADW_MESSAGE_DIALOG (adw_message_dialog_new (GTK_WINDOW (self), _ ("Save the Recording?"), nullptr));
  adw_message_dialog_format_body (dialog, _ ("The recording of %s will be lost unless you save it."), title);
  adw_message_dialog_add_responses (dialog, "cancel", _ ("_Cancel"), "discard", _ ("_Discard"), "save",
                                    _ ("_Save…"), nullptr);
  adw_message_dialog_set_response_appearance (dialog, "discard", ADW_RESPONSE_DESTRUCTIVE);
  adw_message_dialog_set_response_appearance (dialog, "save", ADW_RESPONSE_SUGGESTED);
  adw_message_dialog_set_default_response (dialog, "save");
  adw_message_dialog_set_close_response (dialog, "cancel");

  /* The dialog uses its parent until it is finalized, which is after a response that destroys the parent. */
  g_object_set_data_full (G_OBJECT (dialog), "pv-parent", g_object_ref (self), g_object_unref);
  pv_signal_connect (dialog, "response", G_CALLBACK (on_confirm_response), self);
  gtk_window_present (GTK_WINDOW (dialog));
}

static void
close_and_continue (PvWindow *self)
{
  GtkApplication *application = gtk_window_get_application (GTK_WINDOW (self));

  gtk_window_destroy (GTK_WINDOW (self));
  pv_window_close_all (application);
}

void
pv_window_close_all (GtkApplication *application)
{
  for (GList *link = gtk_application_get_windows (application); link != nullptr; link = link->next)
    if (PV_IS_WINDOW (link->data) && !can_close_without_confirmation (link->data))
      {
        PvWindow *window = link->data;

        gtk_window_present (GTK_WINDOW (window));
        pv_window_confirm (window, close_and_continue);
        return;
      }

  pv_window_destroy_all (application);
}

void
pv_window_destroy_all (GtkApplication *application)
{
  /* Destroy the most recently used window last, so that its size is the one that is stored. */
  while (gtk_application_get_windows (application) != nullptr)
    {
      GtkWindow *window = g_list_last (gtk_application_get_windows (application))->data;

      if (PV_IS_WINDOW (window) && PV_WINDOW (window)->source != nullptr)
        pv_source_keep_unsaved (PV_WINDOW (window)->source);

      gtk_window_destroy (window);
    }
}

void
pv_window_notify_unsaved (PvWindow *self)
{
  AdwToast *toast = pv_unsaved_list_new_toast ();

  if (toast != nullptr)
    adw_toast_overlay_add_toast (self->toasts, toast);
}
