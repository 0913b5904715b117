#include "config.h"

#include "pv-window-private.h"

#include <glib/gi18n.h>

#include "session/tabs/pv-comparison.h"
#include "session/core/pv-settings.h"
#include "base/capture-progress-monitor.h"
#include "base/capture-text.h"
#include "report/capture-python-hint.h"
#include "trace/capture-weight.h"

#include "ui/widgets/pv-dialog.h"
#include "ui/widgets/pv-file-dialog.h"
#include "ui/widgets/pv-notification.h"
#include "ui/start/pv-launch-form.h"
#include "ui/start/pv-process-chooser.h"
#include "ui/accessibility/pv-accessible-label.h"
#include "ui/start/pv-start-page.h"
#include "pv-trace-view.h"
#include "ui/timeline/pv-view-actions.h"

static constexpr int64_t PYTHON_HINT_DELAY_NS = 1000000000;
static constexpr guint PYTHON_HINT_TIMEOUT_S = 15;

G_DEFINE_FINAL_TYPE (PvWindow, pv_window, ADW_TYPE_APPLICATION_WINDOW)

static void
show_error_message (PvWindow *self, const char *message)
{
  g_autofree char *text = capture_text_make_printable (message);

  gtk_label_set_label (self->error_label, text);
  gtk_revealer_set_reveal_child (self->error_bar, true);
}

void
pv_window_show_error (PvWindow *self, const GError *error)
{
  show_error_message (self, error->message);
}

void
pv_window_notify_file_written (PvWindow *self, const char *path, bool is_export)
{
  g_autofree char *base = g_path_get_basename (path);
  g_autofree char *name = capture_text_make_printable (base);
  g_autofree char *text = g_strdup_printf (is_export ? _ ("Exported to “%s”") : _ ("Saved “%s”"), name);
  g_autofree char *markup = g_markup_escape_text (text, -1);

  adw_toast_overlay_add_toast (self->toasts, adw_toast_new (markup));
}

static void
show_export_menu (PvWindow *self, CaptureTrace *trace)
{
  bool has_timeline = trace == nullptr || capture_trace_has_timeline (trace);
  bool has_counts = trace == nullptr || capture_trace_has_counts (trace);

  if (has_timeline == self->exports_timeline && has_counts == self->exports_counts)
    return;

  self->exports_timeline = has_timeline;
  self->exports_counts = has_counts;
  g_autoptr (GMenuModel) menu = pv_window_new_export_menu (trace);
  gtk_menu_button_set_menu_model (self->export_button, menu);
}

/* Waits for the program's first second, in which an instrumented one normally reaches a probe. */
static void
show_python_hint (PvWindow *self, PvSource *source)
{
  PvSession *session = pv_source_get_session (source);
  const CaptureStats *stats = pv_session_get_stats (session);

  if (self->has_shown_python_hint || stats == nullptr ||
      pv_source_get_state (source) == PV_SOURCE_STATE_FILE ||
      (pv_session_is_live (session) && stats->duration_ns < PYTHON_HINT_DELAY_NS))
    return;

  const char *hint = capture_stats_get_python_hint (stats);
  if (hint == nullptr)
    return;

  AdwToast *toast = adw_toast_new (hint);
  adw_toast_set_timeout (toast, PYTHON_HINT_TIMEOUT_S);
  adw_toast_overlay_add_toast (self->toasts, toast);
  self->has_shown_python_hint = true;
}

void
pv_window_refresh (PvWindow *self)
{
  PvSource *source = self->cancellable == nullptr ? self->source : nullptr;
  bool recording = source != nullptr && pv_source_get_state (source) == PV_SOURCE_STATE_RECORDING;
  g_autoptr (PvRequest) repeat = source != nullptr ? pv_source_create_repeat_request (source) : nullptr;
  g_autofree char *title =
      source != nullptr ? pv_source_describe_title (source) : g_strdup (g_get_application_name ());
  g_autofree char *subtitle = source != nullptr ? pv_source_describe_subtitle (source) : g_strdup ("");

  if (g_strcmp0 (title, gtk_window_get_title (GTK_WINDOW (self))) != 0)
    gtk_window_set_title (GTK_WINDOW (self), title);

  adw_window_title_set_subtitle (self->title, subtitle);
  gtk_widget_set_focusable (GTK_WIDGET (self->title), source != nullptr);

  /* Not a GtkStack, which shows all of its pages to a screen reader. */
  gtk_widget_set_visible (self->start_page, self->cancellable == nullptr && source == nullptr);
  gtk_widget_set_visible (self->busy_page, self->cancellable != nullptr);
  gtk_widget_set_visible (GTK_WIDGET (self->trace_page), source != nullptr);

  gtk_widget_set_visible (self->source_buttons, source != nullptr);
  gtk_widget_set_visible (GTK_WIDGET (self->search), source != nullptr);
  gtk_widget_set_visible (GTK_WIDGET (self->export_button), source != nullptr);
  show_export_menu (self,
                    source != nullptr ? pv_session_get_trace (pv_source_get_session (source)) : nullptr);
  gtk_widget_set_visible (self->stop_button, recording);
  gtk_widget_set_visible (self->follow_button, recording);
  gtk_widget_set_visible (GTK_WIDGET (self->repeat_button), repeat != nullptr);
  if (repeat != nullptr)
    gtk_button_set_label (self->repeat_button, repeat->kind == PV_REQUEST_ATTACH ? _ ("Attach Again")
                                               : repeat->kind == PV_REQUEST_OPEN ? _ ("Open Again")
                                                                                 : _ ("Run Again"));
  pv_window_fit_header (self);
  if (source != nullptr)
    show_python_hint (self, source);

  pv_action_set_enabled (self, "stop", recording);
  pv_action_set_enabled (self, "repeat", repeat != nullptr);
  pv_action_set_enabled (self, "save", source != nullptr && self->save_cancellable == nullptr);
  pv_action_set_enabled (self, "export", source != nullptr && self->export_cancellable == nullptr);
  pv_action_set_enabled (self, "find", source != nullptr);
  pv_action_set_enabled (self, "find-next", source != nullptr);
  pv_action_set_enabled (self, "find-previous", source != nullptr);
  pv_action_set_enabled (self, "close-trace", source != nullptr);
}

static void
close_source (PvWindow *self)
{
  if (self->source == nullptr)
    return;

  g_signal_handlers_disconnect_by_data (self->source, self);
  pv_search_entry_set_session (self->search, nullptr);
  pv_source_close (self->source);
  g_clear_object (&self->source);
}

static void
set_source (PvWindow *self, PvSource *source)
{
  PvTraceView *view = nullptr;

  if (source != nullptr && self->source != nullptr)
    {
      g_autofree char *title = pv_source_describe_title (self->source);

      pv_comparison_set_previous (pv_source_get_session (source), pv_source_get_session (self->source),
                                  title);
      pv_source_adopt_program (source, self->source);
    }

  close_source (self);
  self->max_title_width = 0;

  if (source != nullptr)
    {
      self->source = g_object_ref (source);
      g_signal_connect_swapped (source, "changed", G_CALLBACK (pv_window_refresh), self);
      g_signal_connect_swapped (source, "failed", G_CALLBACK (pv_window_show_error), self);
      pv_search_entry_set_session (self->search, pv_source_get_session (source));
      view = pv_trace_view_new (source);
    }

  gtk_window_set_focus (GTK_WINDOW (self), nullptr);
  gtk_widget_insert_action_group (GTK_WIDGET (self), "view",
                                  view != nullptr ? pv_trace_view_get_actions (view) : nullptr);
  adw_bin_set_child (self->trace_page, GTK_WIDGET (view));
  pv_final_stacks_bar_set_source (self->final_stacks, source);
  pv_window_refresh (self);
}

static void
on_started (GObject *unused, GAsyncResult *result, gpointer data)
{
  g_autoptr (PvWindow) self = data;
  g_autoptr (GError) error = nullptr;
  g_autoptr (PvSource) source = pv_source_new_finish (result, &error);
  const char *path = pv_request_get_persistent_path (self->request);

  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    return;

  g_clear_object (&self->cancellable);
  pv_progress_row_stop (self->open_progress);

  if (path != nullptr && source != nullptr)
    pv_settings_add_recent_file (path);
  else if (path != nullptr && g_error_matches (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_MISSING))
    pv_settings_remove_recent_file (path);

  if (source != nullptr)
    {
      set_source (self, source);
      return;
    }

  if (self->from_command_line)
    pv_notification_print_error (error);

  pv_window_show_error (self, error);
  pv_window_refresh (self);
}

static void
cancel_request (PvWindow *self)
{
  g_cancellable_cancel (self->cancellable);
  g_clear_object (&self->cancellable);
  pv_progress_row_stop (self->open_progress);
}

/* The old source stays open until the new one has started, so a failure loses nothing. */
static void
execute_request (PvWindow *self)
{
  g_autofree char *stage = pv_request_describe_start (self->request);

  self->cancellable = capture_progress_monitor_new ();
  pv_progress_row_start (self->open_progress, self->cancellable, stage, "win.cancel");
  gtk_revealer_set_reveal_child (self->error_bar, false);
  pv_source_new_async (self->request, self->cancellable, on_started, g_object_ref (self));
  pv_window_refresh (self);
}

/* Takes ownership of @request. */
static void
submit_request (PvWindow *self, PvRequest *request)
{
  if (self->dialog != nullptr)
    gtk_window_destroy (self->dialog);

  g_clear_weak_pointer (&self->dialog);
  cancel_request (self);
  g_clear_pointer (&self->request, pv_request_unref);
  self->request = request;
  self->from_command_line = false;

  pv_window_refresh (self);
  pv_window_confirm (self, execute_request);
}

static void
open_path (gpointer window, const char *path)
{
  if (path != nullptr)
    submit_request (window, pv_request_new_open (path));
}

static void
open_paths (gpointer window, const char *const *paths)
{
  submit_request (window, pv_request_new_open_all (paths, nullptr));
}

static void
show_dialog (PvWindow *self, const char *title, GType content)
{
  g_set_weak_pointer (&self->dialog,
                      pv_dialog_new (GTK_APPLICATION_WINDOW (self), title, g_object_new (content, nullptr)));
  gtk_window_present (self->dialog);
}

static void
choose_file_action (PvWindow *self)
{
  pv_file_dialog_show_for_traces (GTK_WIDGET (self), open_paths);
}

static void
choose_directory_action (PvWindow *self)
{
  pv_file_dialog_show (GTK_WIDGET (self), PV_FILE_DIRECTORY, nullptr, open_path);
}

static void
choose_process_action (PvWindow *self)
{
  show_dialog (self, _ ("Attach to a Running Program"), PV_TYPE_PROCESS_CHOOSER);
}

static void
choose_command_action (PvWindow *self)
{
  show_dialog (self, _ ("Launch a Program"), PV_TYPE_LAUNCH_FORM);
}

static void
open_action (PvWindow *self, GVariant *path)
{
  open_path (self, g_variant_get_bytestring (path));
}

static void
attach_action (PvWindow *self, GVariant *target)
{
  g_autofree const char **pids = nullptr;
  const char *host;
  const char *prof_trace;

  g_variant_get (target, "(^a&s&s&s)", &pids, &host, &prof_trace);
  if (pids[0] != nullptr)
    submit_request (self, pv_request_set_host (pv_request_new_attach_all (pids, false), host, prof_trace));
}

static void
launch_action (PvWindow *self, GVariant *texts)
{
  g_autoptr (GError) error = nullptr;
  const char *command;
  const char *directory;
  const char *environment;

  g_variant_get (texts, "(&s&s&s)", &command, &directory, &environment);
  PvRequest *request = pv_request_parse_launch (command, directory, environment, &error);

  if (request != nullptr)
    submit_request (self, request);
  else
    pv_window_show_error (self, error);
}

static void
demo_action (PvWindow *self)
{
  submit_request (self, pv_request_new_demo ());
}

static void
repeat_action (PvWindow *self)
{
  submit_request (self, pv_source_create_repeat_request (self->source));
}

static void
cancel_action (PvWindow *self)
{
  cancel_request (self);
  pv_window_refresh (self);
}

static void
stop_action (PvWindow *self)
{
  pv_source_stop (self->source);
}

static void
cancel_save_action (PvWindow *self)
{
  g_cancellable_cancel (self->save_cancellable);
}

static void
export_action (PvWindow *self, GVariant *format)
{
  pv_window_export (self, g_variant_get_string (format, nullptr));
}

static void
cancel_export_action (PvWindow *self)
{
  g_cancellable_cancel (self->export_cancellable);
}

static void
find_next_action (PvWindow *self)
{
  pv_search_entry_step (self->search, CAPTURE_SEEK_FORWARD);
}

static void
find_previous_action (PvWindow *self)
{
  pv_search_entry_step (self->search, CAPTURE_SEEK_BACKWARD);
}

static void
show_start_page (PvWindow *self)
{
  set_source (self, nullptr);
}

static void
close_trace_action (PvWindow *self)
{
  pv_window_confirm (self, show_start_page);
}

static void
notify_saved_action (PvWindow *self, GVariant *path)
{
  pv_window_notify_file_written (self, g_variant_get_bytestring (path), false);
}

static void
show_error_action (PvWindow *self, GVariant *message)
{
  show_error_message (self, g_variant_get_bytestring (message));
}

static void
dismiss_error_action (PvWindow *self)
{
  gtk_revealer_set_reveal_child (self->error_bar, false);
}

static gboolean
on_drop (PvWindow *self, const GValue *value)
{
  const GSList *files = g_value_get_boxed (value);
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();

  for (const GSList *link = files; link != nullptr; link = link->next)
    {
      g_autofree char *uri = g_file_get_uri (link->data);
      const char *path = g_file_peek_path (link->data);

      g_strv_builder_add (builder, path != nullptr ? path : uri);
    }

  g_auto (GStrv) paths = g_strv_builder_end (builder);
  gtk_window_present (GTK_WINDOW (self));
  if (files != nullptr)
    open_paths (self, (const char *const *) paths);

  return files != nullptr;
}

static void
destroy_window (PvWindow *self)
{
  gtk_window_destroy (GTK_WINDOW (self));
}

static gboolean
pv_window_close_request (GtkWindow *window)
{
  pv_window_confirm (PV_WINDOW (window), destroy_window);

  return GDK_EVENT_STOP;
}

static void
on_fit_idle (gpointer window)
{
  PV_WINDOW (window)->fit_id = 0;
  pv_window_fit_header (window);
}

static void
pv_window_size_allocate (GtkWidget *widget, int width, int height, int baseline)
{
  GTK_WIDGET_CLASS (pv_window_parent_class)->size_allocate (widget, width, height, baseline);

  /* Deferred, because visibility must not change during layout. */
  if (PV_WINDOW (widget)->fit_id == 0)
    PV_WINDOW (widget)->fit_id = g_idle_add_once (on_fit_idle, widget);
}

static void
pv_window_unmap (GtkWidget *widget)
{
  g_clear_handle_id (&PV_WINDOW (widget)->fit_id, g_source_remove);
  pv_window_save_state (PV_WINDOW (widget));

  GTK_WIDGET_CLASS (pv_window_parent_class)->unmap (widget);
}

/* Unlike dispose(), this runs when the window is destroyed even if a task holds a reference. */
static void
pv_window_unrealize (GtkWidget *widget)
{
  close_source (PV_WINDOW (widget));
  cancel_request (PV_WINDOW (widget));

  GTK_WIDGET_CLASS (pv_window_parent_class)->unrealize (widget);
}

static void
pv_window_finalize (GObject *object)
{
  g_clear_weak_pointer (&PV_WINDOW (object)->dialog);
  g_clear_pointer (&PV_WINDOW (object)->request, pv_request_unref);

  G_OBJECT_CLASS (pv_window_parent_class)->finalize (object);
}

static void
pv_window_class_init (PvWindowClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = pv_window_finalize;
  GTK_WINDOW_CLASS (klass)->close_request = pv_window_close_request;
  widget_class->size_allocate = pv_window_size_allocate;
  widget_class->unmap = pv_window_unmap;
  widget_class->unrealize = pv_window_unrealize;

  g_type_ensure (PV_TYPE_PROGRESS_ROW);
  g_type_ensure (PV_TYPE_SEARCH_ENTRY);
  g_type_ensure (PV_TYPE_FINAL_STACKS_BAR);
  g_type_ensure (PV_TYPE_START_PAGE);

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-window.ui");
  gtk_widget_class_bind_template_child (widget_class, PvWindow, title);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, source_buttons);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, search);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, header);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, open_bin);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, record_bin);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, save_bin);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, export_button);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, stop_button);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, follow_button);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, repeat_button);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, error_bar);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, error_label);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, toasts);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, start_page);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, busy_page);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, trace_page);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, final_stacks);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, open_progress);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, save_progress);
  gtk_widget_class_bind_template_child (widget_class, PvWindow, export_progress);
}

static void
pv_window_init (PvWindow *self)
{
  GtkDropTarget *drop = gtk_drop_target_new (GDK_TYPE_FILE_LIST, GDK_ACTION_COPY);
  g_autoptr (GtkWindowGroup) group = gtk_window_group_new ();

  /* A modal dialog blocks all windows of its group, so each window has its own group. */
  gtk_window_group_add_window (group, GTK_WINDOW (self));

  pv_action_add (self, "choose-file", nullptr, G_CALLBACK (choose_file_action), self);
  pv_action_add (self, "choose-directory", nullptr, G_CALLBACK (choose_directory_action), self);
  pv_action_add (self, "choose-process", nullptr, G_CALLBACK (choose_process_action), self);
  pv_action_add (self, "choose-command", nullptr, G_CALLBACK (choose_command_action), self);
  pv_action_add (self, "open", "ay", G_CALLBACK (open_action), self);
  pv_action_add (self, "attach", "(asss)", G_CALLBACK (attach_action), self);
  pv_action_add (self, "launch", "(sss)", G_CALLBACK (launch_action), self);
  pv_action_add (self, "demo", nullptr, G_CALLBACK (demo_action), self);
  pv_action_add (self, "repeat", nullptr, G_CALLBACK (repeat_action), self);
  pv_action_add (self, "cancel", nullptr, G_CALLBACK (cancel_action), self);
  pv_action_add (self, "stop", nullptr, G_CALLBACK (stop_action), self);
  pv_action_add (self, "save", nullptr, G_CALLBACK (pv_window_save), self);
  pv_action_add (self, "cancel-save", nullptr, G_CALLBACK (cancel_save_action), self);
  pv_action_add (self, "export", "s", G_CALLBACK (export_action), self);
  pv_action_add (self, "cancel-export", nullptr, G_CALLBACK (cancel_export_action), self);
  pv_action_add (self, "find-next", nullptr, G_CALLBACK (find_next_action), self);
  pv_action_add (self, "find-previous", nullptr, G_CALLBACK (find_previous_action), self);
  pv_action_add (self, "close-trace", nullptr, G_CALLBACK (close_trace_action), self);
  pv_action_add (self, "notify-saved", "ay", G_CALLBACK (notify_saved_action), self);
  pv_action_add (self, "show-error", "ay", G_CALLBACK (show_error_action), self);
  pv_action_add (self, "dismiss-error", nullptr, G_CALLBACK (dismiss_error_action), self);
  gtk_widget_init_template (GTK_WIDGET (self));
  pv_action_add (self, "find", nullptr, G_CALLBACK (pv_search_entry_start), self->search);

  show_export_menu (self, nullptr);
  pv_accessible_label_set_up_group (GTK_WIDGET (self->title));
  pv_accessible_label_set_up_alert (self->error_bar, self->error_label);
  pv_view_actions_add_shortcuts (GTK_WIDGET (self));

  /* The capture phase, because a text entry would insert a dropped file's name. */
  gtk_event_controller_set_propagation_phase (GTK_EVENT_CONTROLLER (drop), GTK_PHASE_CAPTURE);
  g_signal_connect_swapped (drop, "drop", G_CALLBACK (on_drop), self);
  gtk_widget_add_controller (GTK_WIDGET (self->toasts), GTK_EVENT_CONTROLLER (drop));

  pv_window_refresh (self);
}

PvWindow *
pv_window_new (GtkApplication *application, PvRequest *request)
{
  PvWindow *self = g_object_new (PV_TYPE_WINDOW, "application", application, nullptr);

  /* Not during construction, which ends by setting "maximized" to its default. */
  pv_window_restore_state (self);

  if (request != nullptr)
    {
      submit_request (self, pv_request_ref (request));
      self->from_command_line = true;
    }

  return self;
}
