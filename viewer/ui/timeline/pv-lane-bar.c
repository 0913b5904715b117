#include "config.h"

#include "pv-lane-bar.h"

#include <glib/gi18n.h>

#include "session/core/pv-describe.h"
#include "session/core/pv-processes.h"
#include "base/capture-text.h"
#include "session/core/pv-object.h"

/* The menu lists this many of the most recently hidden lanes. */
#define MAX_LISTED 20
#define MAX_NAME_LENGTH 60

struct _PvLaneBar
{
  GtkBox parent_instance;

  GtkWidget *processes_box;
  GtkLabel *n_processes;
  GtkWidget *filter_box;
  GtkWidget *filter;
  GtkLabel *n_filtered;
  GtkWidget *hidden_box;
  GtkMenuButton *hidden;

  PvLaneOrder *lane_order;
  guint n_hidden;
};

G_DEFINE_FINAL_TYPE (PvLaneBar, pv_lane_bar, GTK_TYPE_BOX)

static guint closed_signal;

static void
show_filter (PvLaneBar *self, bool shown)
{
  gtk_widget_set_visible (self->filter_box, shown);
  gtk_widget_set_visible (GTK_WIDGET (self),
                          shown || self->n_hidden > 0 || gtk_widget_get_visible (self->processes_box));
}

static void
on_filter_entered (PvLaneBar *self)
{
  g_signal_emit (self, closed_signal, 0);
}

static void
on_filter_stopped (PvLaneBar *self)
{
  g_object_set (self->lane_order, "filter", "", nullptr);
  on_filter_entered (self);
  show_filter (self, false);
}

static void
pv_lane_bar_finalize (GObject *object)
{
  g_clear_object (&PV_LANE_BAR (object)->lane_order);

  G_OBJECT_CLASS (pv_lane_bar_parent_class)->finalize (object);
}

static void
pv_lane_bar_class_init (PvLaneBarClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = pv_lane_bar_finalize;

  closed_signal = pv_signal_new (klass, "closed");

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-lane-bar.ui");
  gtk_widget_class_bind_template_child (widget_class, PvLaneBar, processes_box);
  gtk_widget_class_bind_template_child (widget_class, PvLaneBar, n_processes);
  gtk_widget_class_bind_template_child (widget_class, PvLaneBar, filter_box);
  gtk_widget_class_bind_template_child (widget_class, PvLaneBar, filter);
  gtk_widget_class_bind_template_child (widget_class, PvLaneBar, n_filtered);
  gtk_widget_class_bind_template_child (widget_class, PvLaneBar, hidden_box);
  gtk_widget_class_bind_template_child (widget_class, PvLaneBar, hidden);
  gtk_widget_class_bind_template_callback (widget_class, on_filter_entered);
  gtk_widget_class_bind_template_callback (widget_class, on_filter_stopped);
}

static void
pv_lane_bar_init (PvLaneBar *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}

void
pv_lane_bar_set_lane_order (PvLaneBar *self, PvLaneOrder *lane_order)
{
  self->lane_order = g_object_ref (lane_order);
  g_object_bind_property (lane_order, "filter", self->filter, "text", G_BINDING_BIDIRECTIONAL);
}

static char *
describe_lane (const PvLaneLayout *layout, guint lane)
{
  const CaptureProcess *owner;
  const CaptureEventStats *event = pv_lanes_get_event (layout->lanes, lane, &owner);
  g_autofree char *name = event != nullptr ? capture_text_make_printable (event->event->name)
                                           : pv_describe_thread (layout->stats, pv_lane_get_thread (lane));
  g_autofree char *process = owner != nullptr ? pv_process_describe_briefly (owner) : nullptr;

  return process != nullptr ? g_strdup_printf ("%s (%s)", name, process) : g_steal_pointer (&name);
}

static void
add_item (GMenu *menu, const PvLaneLayout *layout, guint lane)
{
  g_autofree char *name = describe_lane (layout, lane);
  g_autofree char *start = g_utf8_substring (name, 0, MIN (g_utf8_strlen (name, -1), MAX_NAME_LENGTH));
  g_autoptr (GString) label = g_string_new (nullptr);

  /* A single underscore would be parsed as a mnemonic. */
  g_string_printf (label, _ ("Show “%s”"), start);
  g_string_replace (label, "_", "__", 0);

  g_autoptr (GMenuItem) item = g_menu_item_new (label->str, nullptr);
  g_menu_item_set_action_and_target (item, "view.show-lane", "u", lane);
  g_menu_append_item (menu, item);
}

static void
update_hidden_menu (PvLaneBar *self, const PvLaneLayout *layout, const GArray *lanes)
{
  g_autoptr (GMenu) menu = g_menu_new ();
  g_autofree char *label =
      g_strdup_printf (ngettext ("%u hidden lane", "%u hidden lanes", lanes->len), lanes->len);

  for (guint i = 0; i < MIN (lanes->len, MAX_LISTED); i++)
    add_item (menu, layout, g_array_index (lanes, guint, lanes->len - 1 - i));

  gtk_menu_button_set_label (self->hidden, label);
  gtk_menu_button_set_menu_model (self->hidden, G_MENU_MODEL (menu));
}

void
pv_lane_bar_update (PvLaneBar *self, const PvLaneLayout *layout)
{
  const GArray *hidden = pv_lane_order_list_lanes (self->lane_order, PV_LANE_HIDDEN);
  g_autofree char *count = capture_text_format_count (layout->n_filtered);
  g_autofree char *text =
      g_strdup_printf (ngettext ("%s lane omitted", "%s lanes omitted", layout->n_filtered), count);
  guint n_processes = layout->n_primary_processes;
  g_autofree char *processes =
      g_strdup_printf (ngettext ("%u process", "%u processes", n_processes), n_processes);

  gtk_label_set_label (self->n_processes, processes);
  gtk_widget_set_visible (self->processes_box, n_processes > 1);
  gtk_label_set_label (self->n_filtered, layout->n_filtered > 0 ? text : "");

  if (self->n_hidden != hidden->len)
    update_hidden_menu (self, layout, hidden);

  self->n_hidden = hidden->len;
  gtk_widget_set_visible (self->hidden_box, hidden->len > 0);
  show_filter (self,
               gtk_widget_get_visible (self->filter_box) || pv_lane_order_is_filtered (self->lane_order));
}

void
pv_lane_bar_start_filter (PvLaneBar *self)
{
  show_filter (self, true);
  gtk_widget_grab_focus (self->filter);
}
