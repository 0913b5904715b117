/* The window's Export menu: chooses a path, runs the export and reports the result. */
#include "config.h"

#include "pv-window-private.h"

#include <glib/gi18n.h>

#include "paint/pv-picture.h"
#include "base/capture-progress-monitor.h"

#include "trace/capture-weight.h"
#include "ui/widgets/pv-file-dialog.h"
#include "ui/widgets/pv-notification.h"

GMenuModel *
pv_window_new_export_menu (CaptureTrace *trace)
{
  guint n_formats;
  const CaptureExporter *formats = capture_exporter_list_all (&n_formats);
  GMenu *menu = g_menu_new ();
  g_autoptr (GMenu) views = g_menu_new ();
  g_autoptr (GMenu) files = g_menu_new ();
  g_autoptr (GMenu) directories = g_menu_new ();
  g_autoptr (GMenu) third_party = g_menu_new ();

  for (const CaptureExporter *format = formats; format < formats + n_formats; format++)
    {
      g_autofree char *label = g_strdup_printf (_ ("%s…"), capture_exporter_get_title (format));
      g_autofree char *action = g_strconcat ("win.export::", format->name, nullptr);
      bool is_of_view = (format->flags & CAPTURE_EXPORTER_TIMELINE_IMAGE) || format->write_file != nullptr;

      if (trace != nullptr && (!capture_exporter_supports_trace (format, trace) ||
                               (is_of_view && !capture_trace_has_timeline (trace))))
        continue;

      g_menu_append (format->flags & CAPTURE_EXPORTER_THIRD_PARTY ? third_party
                     : is_of_view                                 ? views
                     : format->write_directory != nullptr         ? directories
                                                                  : files,
                     label, action);
    }

  g_menu_append_submenu (menu, _ ("For Other _Tools"), G_MENU_MODEL (third_party));
  g_menu_append_section (menu, nullptr, G_MENU_MODEL (views));
  g_menu_append_section (menu, nullptr, G_MENU_MODEL (files));
  g_menu_append_section (menu, nullptr, G_MENU_MODEL (directories));

  return G_MENU_MODEL (menu);
}

static void
on_exported (GObject *unused, GAsyncResult *result, gpointer data)
{
  g_autoptr (PvWindow) self = data;
  g_autoptr (GError) error = nullptr;
  g_autofree char *path = pv_export_finish (result, &error);
  bool has_failed = error != nullptr && !g_cancellable_is_cancelled (self->export_cancellable);

  g_clear_object (&self->export_cancellable);
  g_application_release (g_application_get_default ());

  /* The window was closed during the export. */
  if (!gtk_widget_get_realized (GTK_WIDGET (self)))
    {
      if (has_failed)
        pv_notification_print_error (error);
      return;
    }

  pv_progress_row_stop (self->export_progress);
  pv_window_refresh (self);

  if (has_failed)
    pv_window_show_error (self, error);
  else if (path != nullptr)
    pv_window_notify_file_written (self, path, true);
}

/* Captures the current lane order and viewport, with all lanes. */
static PvPicture *
create_picture (PvWindow *self, PvSession *session)
{
  PvPictureOptions options = {
    .type = self->export_format->name,
    .stats = pv_session_get_stats (session),
    .lanes = pv_session_get_all_lanes (session),
    .scoped = pv_session_get_scoped_stats (session),
    .lane_order = pv_session_get_lane_order (session),
    .range = *pv_viewport_get_range (pv_session_get_viewport (session)),
    .width = gtk_widget_get_width (GTK_WIDGET (self)),
    .is_dark = adw_style_manager_get_dark (adw_style_manager_get_default ()),
    .font = pango_context_get_font_description (gtk_widget_get_pango_context (GTK_WIDGET (self))),
  };

  pv_selection_get_range (pv_session_get_selection (session), &options.selected_from_ns,
                          &options.selected_to_ns);
  return pv_picture_new (&options);
}

static void
start_export (PvWindow *self, PvSession *session, const char *path)
{
  const CaptureExporter *format = self->export_format;
  const PvRange *visible = pv_viewport_get_range (pv_session_get_viewport (session));
  CaptureReportOptions options = CAPTURE_REPORT_OPTIONS_INIT;

  if (format->flags & CAPTURE_EXPORTER_THIRD_PARTY)
    pv_selection_get_range (pv_session_get_selection (session), &options.from_ns, &options.to_ns);
  else if (format->write_file != nullptr &&
           !pv_selection_get_range (pv_session_get_selection (session), &options.from_ns, &options.to_ns))
    {
      options.from_ns = visible->from_ns > 0 ? visible->from_ns : CAPTURE_TIME_MIN;
      options.to_ns = pv_range_get_to_ns (visible);
    }

  if (format->flags & CAPTURE_EXPORTER_TIMELINE_IMAGE)
    pv_export_print_async (pv_picture_print, create_picture (self, session), (GDestroyNotify) pv_picture_free,
                           path, self->export_cancellable, on_exported, g_object_ref (self));
  else
    pv_export_async (pv_session_get_trace (session), format, &options, path, self->export_cancellable,
                     on_exported, g_object_ref (self));
}

static void
on_path_chosen (gpointer window, const char *path)
{
  PvWindow *self = window;

  if (path == nullptr || self->source == nullptr || self->export_cancellable != nullptr)
    return;

  if ((self->export_format->flags & CAPTURE_EXPORTER_TIMELINE_IMAGE) &&
      pv_session_get_scoped_stats (pv_source_get_session (self->source)) == nullptr)
    {
      g_autoptr (GError) error =
          g_error_new_literal (CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
                               _ ("The timeline is not loaded yet. Export it once it is visible."));

      pv_window_show_error (self, error);
      return;
    }

  self->export_cancellable = capture_progress_monitor_new ();
  pv_progress_row_start (self->export_progress, self->export_cancellable, _ ("Exporting"),
                         "win.cancel-export");
  gtk_revealer_set_reveal_child (self->error_bar, false);

  /* Keep the application running until the export finishes, even if the last window is closed. */
  g_application_hold (g_application_get_default ());
  start_export (self, pv_source_get_session (self->source), path);
  pv_window_refresh (self);
}

void
pv_window_export (PvWindow *self, const char *format_name)
{
  g_autoptr (GError) error = nullptr;
  g_autofree char *name = nullptr;

  self->export_format = capture_exporter_find_by_name (format_name, false, &error);

  if (self->export_format == nullptr)
    {
      pv_window_show_error (self, error);
    }
  else if (self->export_format->write_directory != nullptr)
    {
      pv_file_dialog_show (GTK_WIDGET (self), PV_FILE_DIRECTORY, nullptr, on_path_chosen);
    }
  else
    {
      name = pv_source_suggest_file_name (self->source, self->export_format->suffix);
      pv_file_dialog_show (GTK_WIDGET (self), PV_FILE_EXPORT, name, on_path_chosen);
    }
}
