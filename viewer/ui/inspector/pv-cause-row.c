#include "config.h"

#include "pv-cause-row.h"

#include "paint/pv-paint-chart.h"
#include "base/capture-text.h"
#include "ui/accessibility/pv-accessible-label.h"

struct _PvCauseRow
{
  GtkButton parent_instance;

  GtkLabel *name;
  GtkDrawingArea *bar;
  GtkLabel *value;
  GtkLabel *details;

  const CaptureEvent *event;
  double length;
};

G_DEFINE_FINAL_TYPE (PvCauseRow, pv_cause_row, GTK_TYPE_BUTTON)

static void
draw_bar (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  PvCauseRow *self = data;

  pv_paint_share (cr, self->event, self->length, width, height);
}

static void
pv_cause_row_class_init (PvCauseRowClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-cause-row.ui");
  gtk_widget_class_bind_template_child (widget_class, PvCauseRow, name);
  gtk_widget_class_bind_template_child (widget_class, PvCauseRow, bar);
  gtk_widget_class_bind_template_child (widget_class, PvCauseRow, value);
  gtk_widget_class_bind_template_child (widget_class, PvCauseRow, details);
}

static void
pv_cause_row_init (PvCauseRow *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  gtk_drawing_area_set_draw_func (self->bar, draw_bar, self, nullptr);
}

PvCauseRow *
pv_cause_row_append (GtkBox *box, const char *action, guint index)
{
  PvCauseRow *row = g_object_new (PV_TYPE_CAUSE_ROW, "visible", false, "action-target",
                                  g_variant_new_uint32 (index), "action-name", action, nullptr);

  gtk_box_append (box, GTK_WIDGET (row));
  return row;
}

void
pv_cause_row_widen_name (PvCauseRow *self)
{
  g_object_set (self->name, "hexpand", true, "ellipsize", PANGO_ELLIPSIZE_MIDDLE, nullptr);
  g_object_set (self->bar, "hexpand", false, "content-width", 48, nullptr);
  gtk_label_set_width_chars (self->value, 6);
}

void
pv_cause_row_show (PvCauseRow *self, const PvCause *cause)
{
  g_autofree char *name = capture_text_make_printable (cause->name);
  g_autofree char *details = capture_text_make_printable (cause->details != nullptr ? cause->details : "");
  g_autofree char *full_text =
      g_strdup_printf ("%s, %s%s%s", name, cause->value, *details != '\0' ? ", " : "", details);

  gtk_label_set_text (self->name, name);
  gtk_label_set_text (self->value, cause->value);
  gtk_label_set_text (self->details, details);
  gtk_widget_set_visible (GTK_WIDGET (self->details), *details != '\0');
  gtk_widget_set_tooltip_text (GTK_WIDGET (self), full_text);
  pv_accessible_set_name (self, full_text);

  self->event = cause->event;
  self->length = cause->length;
  gtk_widget_queue_draw (GTK_WIDGET (self->bar));
}
