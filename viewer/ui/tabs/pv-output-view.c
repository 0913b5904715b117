#include "config.h"

#include "pv-output-view.h"
#include "session/core/pv-object.h"

struct _PvOutputView
{
  AdwBin parent_instance;

  GtkTextView *text;
  GtkWidget *placeholder;
  GtkAdjustment *scroll;

  PvOutput *output;
  bool is_stale; /* the program wrote output while the view was unmapped */
  bool follows_end;
  bool is_scrolling; /* the scroll is programmatic, not the user's */
};

G_DEFINE_FINAL_TYPE (PvOutputView, pv_output_view, ADW_TYPE_BIN)

static double
get_end (GtkAdjustment *scroll)
{
  return gtk_adjustment_get_upper (scroll) - gtk_adjustment_get_page_size (scroll);
}

static gboolean
scroll_to_end (gpointer data)
{
  PvOutputView *self = data;

  gtk_adjustment_set_value (self->scroll, get_end (self->scroll));
  self->is_scrolling = false;

  return G_SOURCE_REMOVE;
}

/* GtkTextView computes its height incrementally, and restores its scroll position each time, so defer
 * this. */
static void
on_height_changed (PvOutputView *self)
{
  if (!self->follows_end || self->is_scrolling)
    return;

  self->is_scrolling = true;
  g_idle_add_full (G_PRIORITY_HIGH_IDLE, scroll_to_end, g_object_ref (self), g_object_unref);
}

static void
on_scrolled (PvOutputView *self)
{
  if (!self->is_scrolling)
    self->follows_end = gtk_adjustment_get_value (self->scroll) >= get_end (self->scroll) - 1;
}

static void
append_text (PvOutputView *self, const char *text)
{
  GtkTextBuffer *buffer = gtk_text_view_get_buffer (self->text);
  GtkTextIter from;
  GtkTextIter to;

  if (!gtk_widget_get_mapped (GTK_WIDGET (self)))
    {
      self->is_stale = true;
      return;
    }

  gtk_text_buffer_get_end_iter (buffer, &to);
  gtk_text_buffer_insert (buffer, &to, text, -1);

  on_height_changed (self);

  gtk_text_buffer_get_iter_at_line (
      buffer, &to, MAX (gtk_text_buffer_get_line_count (buffer) - 1 - PV_OUTPUT_MAX_LINES, 0));
  int excess = gtk_text_buffer_get_char_count (buffer) - PV_OUTPUT_MAX_BYTES;
  if (excess > gtk_text_iter_get_offset (&to))
    {
      gtk_text_iter_set_offset (&to, excess);
      gtk_text_iter_forward_line (&to);
    }

  gtk_text_buffer_get_start_iter (buffer, &from);
  gtk_text_buffer_delete (buffer, &from, &to);

  gtk_widget_set_visible (self->placeholder, gtk_text_buffer_get_char_count (buffer) == 0);
}

static void
pv_output_view_map (GtkWidget *widget)
{
  PvOutputView *self = PV_OUTPUT_VIEW (widget);

  GTK_WIDGET_CLASS (pv_output_view_parent_class)->map (widget);

  if (!self->is_stale)
    return;

  self->is_stale = false;
  self->follows_end = true;
  gtk_text_buffer_set_text (gtk_text_view_get_buffer (self->text), "", 0);
  append_text (self, pv_output_get_text (self->output));
}

static void
pv_output_view_finalize (GObject *object)
{
  g_clear_object (&PV_OUTPUT_VIEW (object)->output);

  G_OBJECT_CLASS (pv_output_view_parent_class)->finalize (object);
}

static void
pv_output_view_class_init (PvOutputViewClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = pv_output_view_finalize;
  widget_class->map = pv_output_view_map;

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-output-view.ui");
  gtk_widget_class_bind_template_child (widget_class, PvOutputView, text);
  gtk_widget_class_bind_template_child (widget_class, PvOutputView, placeholder);
}

static void
pv_output_view_init (PvOutputView *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  gtk_text_buffer_set_enable_undo (gtk_text_view_get_buffer (self->text), false);

  self->follows_end = true;
  self->scroll = gtk_scrollable_get_vadjustment (GTK_SCROLLABLE (self->text));
  pv_signal_connect (self->scroll, "changed", G_CALLBACK (on_height_changed), self);
  pv_signal_connect (self->scroll, "value-changed", G_CALLBACK (on_scrolled), self);
}

void
pv_output_view_set_output (PvOutputView *self, PvOutput *output)
{
  self->output = g_object_ref (output);
  pv_signal_connect (output, "appended", G_CALLBACK (append_text), self);
  append_text (self, pv_output_get_text (output));
}
