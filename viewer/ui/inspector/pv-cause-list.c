#include "config.h"

#include "pv-cause-list.h"

#include <math.h>

#include "paint/pv-paint-states.h"
#include "pv-cause-item-row.h"
#include "ui/widgets/pv-style.h"

/* Rows are created on first use and then reused, so that a live update does not move the focus. */
struct _PvCauseList
{
  GtkBox parent_instance;

  GtkWidget *bar;
  PvCauseItemRow *rows[PV_MAX_CAUSE_ITEMS];
  double shares[CAPTURE_N_STATE_ROWS];
};

G_DEFINE_FINAL_TYPE (PvCauseList, pv_cause_list, GTK_TYPE_BOX)

static void
draw_bar (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  PvCauseList *self = data;
  double x = 0;

  pv_add_rounded_rectangle (cr, 0, 0, width, height, 4);
  cairo_clip (cr);

  /* The time that was not observed, which is row 0, comes last. */
  for (guint i = 1; i <= CAPTURE_N_STATE_ROWS; i++)
    {
      CaptureStateRow row = i % CAPTURE_N_STATE_ROWS;
      double end_x = x + self->shares[row] * width;

      if (round (end_x) > round (x))
        pv_paint_state_swatch (cr, pv_style_get_theme (), row,
                               &(cairo_rectangle_t){ round (x), 0, round (end_x) - round (x), height });
      x = end_x;
    }
}

static void
pv_cause_list_class_init (PvCauseListClass *klass)
{
}

static void
pv_cause_list_init (PvCauseList *self)
{
  self->bar = g_object_new (GTK_TYPE_DRAWING_AREA, "content-height", 14, "margin-top", 4, "margin-bottom", 5,
                            "accessible-role", GTK_ACCESSIBLE_ROLE_PRESENTATION, nullptr);
  gtk_orientable_set_orientation (GTK_ORIENTABLE (self), GTK_ORIENTATION_VERTICAL);
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->bar), draw_bar, self, nullptr);
  pv_style_watch (self->bar, G_CALLBACK (gtk_widget_queue_draw));
  gtk_box_append (GTK_BOX (self), self->bar);
}

void
pv_cause_list_show (PvCauseList *self, PvInspectorModel *model, const GArray *causes, guint thread)
{
  g_autoptr (GArray) items = pv_cause_items_list (causes, thread);
  double total_ns = (double) MAX (pv_causes_sum_time_ns (causes), 1);

  memset (self->shares, 0, sizeof self->shares);
  for (guint i = 0; i < causes->len; i++)
    {
      const CaptureCause *cause = &g_array_index (causes, CaptureCause, i);

      self->shares[pv_cause_get_state_row (cause)] += (double) cause->time_ns / total_ns;
    }
  gtk_widget_queue_draw (self->bar);

  for (guint i = 0; i < PV_MAX_CAUSE_ITEMS; i++)
    {
      if (i < items->len && self->rows[i] == nullptr)
        {
          self->rows[i] = g_object_new (PV_TYPE_CAUSE_ITEM_ROW, nullptr);
          gtk_box_append (GTK_BOX (self), GTK_WIDGET (self->rows[i]));
        }

      if (i < items->len)
        pv_cause_item_row_show (self->rows[i], model, &g_array_index (items, PvCauseItem, i));
      if (self->rows[i] != nullptr)
        gtk_widget_set_visible (GTK_WIDGET (self->rows[i]), i < items->len);
    }
}
