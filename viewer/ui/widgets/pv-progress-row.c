#include "config.h"

#include "pv-progress-row.h"

#include <glib/gi18n.h>

#include "base/capture-progress-monitor.h"
#include "base/capture-text.h"

#define POLL_MS 150

struct _PvProgressRow
{
  GtkBox parent_instance;

  GtkLabel *stage;
  GtkProgressBar *bar;
  GtkLabel *percent;
  GtkActionable *button;

  GCancellable *monitor;
  guint poll_id;
};

G_DEFINE_FINAL_TYPE (PvProgressRow, pv_progress_row, GTK_TYPE_BOX)

static gboolean
poll_monitor (gpointer data)
{
  PvProgressRow *self = data;
  double fraction;
  g_autofree char *stage = capture_progress_monitor_get_stage (self->monitor, &fraction);
  g_autofree char *printable = stage != nullptr ? capture_text_make_printable (stage) : nullptr;
  g_autofree char *percent = g_strdup_printf (_ ("%d %%"), (int) (fraction * 100));

  if (g_cancellable_is_cancelled (self->monitor))
    gtk_label_set_label (self->stage, _ ("Cancelling"));
  else if (printable != nullptr)
    gtk_label_set_label (self->stage, printable);

  if (fraction >= 0)
    gtk_progress_bar_set_fraction (self->bar, fraction);
  else
    gtk_progress_bar_pulse (self->bar);

  gtk_label_set_label (self->percent, fraction >= 0 ? percent : "");
  gtk_widget_set_visible (GTK_WIDGET (self), true);

  return G_SOURCE_CONTINUE;
}

static void
pv_progress_row_dispose (GObject *object)
{
  PvProgressRow *self = PV_PROGRESS_ROW (object);

  g_clear_handle_id (&self->poll_id, g_source_remove);
  g_clear_object (&self->monitor);

  G_OBJECT_CLASS (pv_progress_row_parent_class)->dispose (object);
}

static void
pv_progress_row_class_init (PvProgressRowClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_progress_row_dispose;

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-progress-row.ui");
  gtk_widget_class_bind_template_child (widget_class, PvProgressRow, stage);
  gtk_widget_class_bind_template_child (widget_class, PvProgressRow, bar);
  gtk_widget_class_bind_template_child (widget_class, PvProgressRow, percent);
  gtk_widget_class_bind_template_child (widget_class, PvProgressRow, button);
}

static void
pv_progress_row_init (PvProgressRow *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}

void
pv_progress_row_start (PvProgressRow *self,
                       GCancellable *monitor,
                       const char *title,
                       const char *cancel_action)
{
  pv_progress_row_stop (self);

  self->monitor = g_object_ref (monitor);
  self->poll_id = g_timeout_add (POLL_MS, poll_monitor, self);
  gtk_label_set_label (self->stage, title);
  gtk_actionable_set_action_name (self->button, cancel_action);
}

void
pv_progress_row_stop (PvProgressRow *self)
{
  g_clear_handle_id (&self->poll_id, g_source_remove);
  g_clear_object (&self->monitor);

  /* After a pulse, the bar is animated until it is given a fraction. */
  gtk_progress_bar_set_fraction (self->bar, 0);
  gtk_widget_set_visible (GTK_WIDGET (self), false);
}
