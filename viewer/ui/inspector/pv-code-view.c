#include "config.h"

#include "pv-code-view.h"

#include <adwaita.h>
#include <glib/gi18n.h>
#include <gtksourceview/gtksource.h>

#include "paint/pv-color.h"
#include "pv-sample-gutter.h"
#include "ui/widgets/pv-source-style.h"
#include "ui/widgets/pv-file-dialog.h"
#include "ui/widgets/pv-preferences.h"
#include "session/inspector/pv-source-file.h"
#include "session/core/pv-job.h"
#include "session/core/pv-settings.h"
#include "trace/capture-info.h"
#include "base/capture-text.h"
#include "ui/accessibility/pv-accessible-label.h"
#include "session/core/pv-object.h"

/* The vertical position of the site's line, as a fraction of the view's height. */
#define LINE_Y_FRACTION 0.35

typedef struct
{
  char *file;
  GStrv paths;
  PvSourceFile *code;
  GError *error;
} ReadJob;

struct _PvCodeView
{
  GtkBox parent_instance;

  GtkLabel *notice;
  GtkWidget *frame;
  GtkTextView *view;
  GtkSourceBuffer *buffer;
  GtkWidget *locate_button;
  GtkTextTag *line_tag;
  PvSampleGutter *gutter;

  CaptureTrace *trace;
  char *directory;
  char *file; /* as the trace names it, or nullptr */
  guint line;
  const CaptureEvent *event; /* determines the colour of the line; may be nullptr */
  PvJob *job;
  PvSourceFile *code; /* the file in the buffer */
  bool follows_line;
  guint scroll_id;
};

G_DEFINE_FINAL_TYPE (PvCodeView, pv_code_view, GTK_TYPE_BOX)

static void
show_notice (PvCodeView *self, const char *text, bool is_warning)
{
  g_autofree char *printable = capture_text_make_printable (text != nullptr ? text : "");

  gtk_label_set_text (self->notice, printable);
  gtk_widget_set_css_classes (GTK_WIDGET (self->notice),
                              (const char *[]){ "caption", is_warning ? "warning" : "dim-label", nullptr });
  gtk_widget_set_visible (GTK_WIDGET (self->notice), text != nullptr);
}

static gboolean
scroll_now (gpointer data)
{
  PvCodeView *self = data;
  GtkAdjustment *adjustment = gtk_scrollable_get_vadjustment (GTK_SCROLLABLE (self->view));
  GtkTextBuffer *buffer = GTK_TEXT_BUFFER (self->buffer);
  GtkTextIter line;
  int y;

  self->scroll_id = 0;
  gtk_text_buffer_get_iter_at_mark (buffer, &line, gtk_text_buffer_get_insert (buffer));
  gtk_text_view_get_line_yrange (self->view, &line, &y, nullptr);
  gtk_adjustment_set_value (adjustment, y - LINE_Y_FRACTION * gtk_adjustment_get_page_size (adjustment));

  return G_SOURCE_REMOVE;
}

/* GtkTextView measures lines incrementally, and its own scrolling uses the line's initial position. So this
 * is repeated whenever the text's height changes, until the user scrolls. */
static void
scroll_to_line (PvCodeView *self)
{
  if (self->scroll_id == 0 && self->follows_line)
    self->scroll_id = g_idle_add_full (G_PRIORITY_HIGH_IDLE, scroll_now, self, nullptr);
}

/* Until the text has the focus, the wheel scrolls the enclosing pane, so that the marked line stays
 * visible. */
static gboolean
on_scrolled (PvCodeView *self, double dx, double dy, GtkEventControllerScroll *wheel)
{
  GtkWidget *pane = gtk_widget_get_ancestor (GTK_WIDGET (self), GTK_TYPE_SCROLLED_WINDOW);
  GtkAdjustment *adjustment = gtk_scrolled_window_get_vadjustment (GTK_SCROLLED_WINDOW (pane));
  double page = gtk_adjustment_get_page_size (adjustment);

  if (dy == 0 || gtk_widget_is_focus (GTK_WIDGET (self->view)) ||
      gtk_adjustment_get_upper (adjustment) <= page)
    {
      self->follows_line = false;
      return GDK_EVENT_PROPAGATE;
    }

  /* The step size of GtkScrolledWindow. */
  if (gtk_event_controller_scroll_get_unit (wheel) == GDK_SCROLL_UNIT_WHEEL)
    dy *= pow (page, 2.0 / 3);
  gtk_adjustment_set_value (adjustment, gtk_adjustment_get_value (adjustment) + dy);

  return GDK_EVENT_STOP;
}

/* Returns false if the file is too short. */
static bool
mark_line (PvCodeView *self)
{
  GtkTextBuffer *buffer = GTK_TEXT_BUFFER (self->buffer);
  PvColor color = self->event != nullptr ? pv_event_get_color (self->event) : pv_theme_get (false)->accent;
  g_autofree char *description = nullptr;
  GtkTextIter start;
  GtkTextIter end;

  gtk_text_buffer_get_bounds (buffer, &start, &end);
  gtk_text_buffer_remove_tag (buffer, self->line_tag, &start, &end);

  bool has_line =
      gtk_text_buffer_get_iter_at_line (buffer, &start, (int) CLAMP (self->line, 1, G_MAXINT) - 1);
  end = start;
  gtk_text_iter_forward_line (&end);
  g_object_set (self->line_tag, "paragraph-background-rgba",
                &(GdkRGBA){ (float) (color >> 16) / 255, (float) (color >> 8 & 0xff) / 255,
                            (float) (color & 0xff) / 255, 0.28F },
                nullptr);
  if (self->line > 0)
    gtk_text_buffer_apply_tag (buffer, self->line_tag, &start, &end);
  gtk_text_buffer_place_cursor (buffer, &start);
  self->follows_line = true;
  scroll_to_line (self);
  gtk_adjustment_set_value (gtk_scrollable_get_hadjustment (GTK_SCROLLABLE (self->view)), 0);

  g_autofree char *text = g_strstrip (gtk_text_iter_get_text (&start, &end));
  description = g_strdup_printf (_ ("Line %u: %s"), self->line, text);
  pv_accessible_set_description (self->view, description);

  return has_line;
}

static void
free_read_job (gpointer work)
{
  ReadJob *read_job = work;

  g_free (read_job->file);
  g_strfreev (read_job->paths);
  g_clear_pointer (&read_job->code, pv_source_file_free);
  g_clear_error (&read_job->error);
  g_free (read_job);
}

static void
run_read_job (gpointer work, GCancellable *cancellable)
{
  ReadJob *read_job = work;

  read_job->code =
      pv_source_file_load (read_job->file, (const char *const *) read_job->paths, &read_job->error);
}

static void
show_code (PvCodeView *self, const PvSourceFile *previous)
{
  int64_t recorded_ns = capture_trace_get_info (self->trace).wall_start_ns;

  if (previous == nullptr || !g_str_equal (previous->path, self->code->path) ||
      !g_str_equal (previous->text, self->code->text))
    {
      gtk_source_buffer_set_language (
          self->buffer, gtk_source_language_manager_guess_language (
                            gtk_source_language_manager_get_default (), self->code->path, nullptr));
      gtk_text_buffer_set_text (GTK_TEXT_BUFFER (self->buffer), self->code->text, -1);
    }

  if (!mark_line (self))
    show_notice (self, _ ("The file has too few lines: it is not the version that was compiled."), true);
  else if (recorded_ns > 0 && self->code->modified_ns > recorded_ns)
    show_notice (self, _ ("The file is newer than the trace, so its lines may have moved."), true);
  else
    show_notice (self, nullptr, false);
}

static void
on_read (gpointer owner, gpointer work)
{
  PvCodeView *self = owner;
  ReadJob *read_job = work;
  g_autoptr (PvSourceFile) previous = g_steal_pointer (&self->code);
  bool has_focus = gtk_widget_is_focus (GTK_WIDGET (self->view)) || gtk_widget_is_focus (self->locate_button);

  self->code = g_steal_pointer (&read_job->code);
  gtk_widget_set_visible (self->frame, self->code != nullptr);
  gtk_widget_set_visible (self->locate_button, self->code == nullptr);
  gtk_widget_action_set_enabled (GTK_WIDGET (self), "code.edit", self->code != nullptr);
  if (has_focus)
    gtk_widget_grab_focus (self->code != nullptr ? GTK_WIDGET (self->view) : self->locate_button);
  if (self->code != nullptr)
    show_code (self, previous);
  else
    show_notice (self, read_job->error->message, false);

  free_read_job (read_job);
}

static void
read_file (PvCodeView *self)
{
  g_autoptr (GVariant) directories = g_settings_get_value (pv_settings_get (), "source-folders");

  pv_job_cancel (self->job);
  if (self->file == nullptr)
    return;

  ReadJob *read_job = g_new0 (ReadJob, 1);
  read_job->file = g_strdup (self->file);
  read_job->paths = pv_source_file_list_paths (self->file, directories, self->directory);
  pv_job_submit (self->job, read_job);
}

static void
on_located (gpointer widget, const char *path)
{
  PvCodeView *self = widget;
  g_autoptr (GVariant) directories = g_settings_get_value (pv_settings_get (), "source-folders");

  if (path != nullptr && self->file != nullptr)
    g_settings_set_value (pv_settings_get (), "source-folders",
                          pv_source_file_add_path_mapping (directories, self->file, path));
}

static void
locate_action (GtkWidget *widget, const char *name, GVariant *unused)
{
  pv_file_dialog_show (widget, PV_FILE_SOURCE, nullptr, on_located);
}

static void
edit_action (GtkWidget *widget, const char *name, GVariant *unused)
{
  pv_code_view_open_editor (PV_CODE_VIEW (widget));
}

static void
settings_action (GtkWidget *widget, const char *name, GVariant *unused)
{
  pv_preferences_show (GTK_WINDOW (gtk_widget_get_root (widget)), "source");
}

static void
pv_code_view_dispose (GObject *object)
{
  PvCodeView *self = PV_CODE_VIEW (object);

  g_signal_handlers_disconnect_by_data (pv_settings_get (), self);
  g_clear_pointer (&self->file, g_free);
  self->follows_line = false;
  g_clear_handle_id (&self->scroll_id, g_source_remove);
  g_clear_pointer (&self->job, pv_job_free);
  g_clear_pointer (&self->code, pv_source_file_free);
  g_clear_pointer (&self->trace, capture_trace_unref);
  g_clear_pointer (&self->directory, g_free);

  G_OBJECT_CLASS (pv_code_view_parent_class)->dispose (object);
}

static void
pv_code_view_class_init (PvCodeViewClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_code_view_dispose;

  gtk_source_init ();
  gtk_widget_class_install_action (widget_class, "code.locate", nullptr, locate_action);
  gtk_widget_class_install_action (widget_class, "code.edit", nullptr, edit_action);
  gtk_widget_class_install_action (widget_class, "code.settings", nullptr, settings_action);

  g_type_ensure (GTK_SOURCE_TYPE_BUFFER);
  g_type_ensure (GTK_SOURCE_TYPE_VIEW);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-code-view.ui");
  gtk_widget_class_bind_template_child (widget_class, PvCodeView, notice);
  gtk_widget_class_bind_template_child (widget_class, PvCodeView, frame);
  gtk_widget_class_bind_template_child (widget_class, PvCodeView, view);
  gtk_widget_class_bind_template_child (widget_class, PvCodeView, buffer);
  gtk_widget_class_bind_template_child (widget_class, PvCodeView, locate_button);
}

static void
pv_code_view_init (PvCodeView *self)
{
  GtkEventController *wheel = gtk_event_controller_scroll_new (GTK_EVENT_CONTROLLER_SCROLL_VERTICAL);

  gtk_widget_init_template (GTK_WIDGET (self));
  self->job = pv_job_new (run_read_job, on_read, free_read_job, self);
  self->line_tag = gtk_text_buffer_create_tag (GTK_TEXT_BUFFER (self->buffer), nullptr, nullptr);
  self->gutter = g_object_new (PV_TYPE_SAMPLE_GUTTER, "xalign", 1.0, nullptr);
  gtk_source_gutter_insert (gtk_source_view_get_gutter (GTK_SOURCE_VIEW (self->view), GTK_TEXT_WINDOW_LEFT),
                            GTK_SOURCE_GUTTER_RENDERER (self->gutter), 0);

  gtk_event_controller_set_propagation_phase (wheel, GTK_PHASE_CAPTURE);
  g_signal_connect_swapped (wheel, "scroll", G_CALLBACK (on_scrolled), self);
  gtk_widget_add_controller (GTK_WIDGET (self), wheel);
  pv_signal_connect (gtk_scrollable_get_vadjustment (GTK_SCROLLABLE (self->view)), "changed",
                     G_CALLBACK (scroll_to_line), self);
  g_signal_connect_swapped (pv_settings_get (), "changed::source-folders", G_CALLBACK (read_file), self);
  pv_source_style_follow_theme (self->buffer);
}

void
pv_code_view_set_trace (PvCodeView *self, CaptureTrace *trace, const char *directory)
{
  self->trace = capture_trace_ref (trace);
  self->directory = g_strdup (directory);
}

bool
pv_code_view_show (PvCodeView *self, const CaptureSite *site)
{
  bool has_file = site != nullptr && site->file != nullptr && *site->file != '\0';
  bool has_changed = pv_set_string (&self->file, has_file ? site->file : nullptr);

  if (has_file)
    {
      has_changed |= site->line != self->line || site->event != self->event;
      self->line = site->line;
      self->event = site->event;
    }
  if (has_changed)
    read_file (self);

  return has_file;
}

void
pv_code_view_show_samples (PvCodeView *self, CaptureStats *scope)
{
  pv_sample_gutter_show (self->gutter, scope, self->file);
}

void
pv_code_view_focus (PvCodeView *self)
{
  gtk_widget_grab_focus (self->code != nullptr ? GTK_WIDGET (self->view) : self->locate_button);
  read_file (self);
}

void
pv_code_view_open_editor (PvCodeView *self)
{
  g_autofree char *command = g_settings_get_string (pv_settings_get (), "editor");
  g_autofree char *message = nullptr;
  g_autoptr (GError) error = nullptr;

  if (self->file == nullptr || self->code == nullptr || pv_job_is_busy (self->job) ||
      pv_source_file_open_editor (command, self->code->path, self->line, &error))
    return;

  message = g_strdup_printf (_ ("Cannot open an editor: %s"), error->message);
  show_notice (self, message, true);
}
