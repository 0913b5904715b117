#include "config.h"

#include "pv-accessible-label.h"

typedef struct
{
  GtkLabel *message;
  GtkWidget *previous_focus; /* weak reference */
} Alert;

/* Appends the text of every visible label below @parent. Returns whether any is ellipsized. */
static bool
join_labels (GtkWidget *parent, const char *separator, GString *text)
{
  bool is_ellipsized = false;

  for (GtkWidget *child = gtk_widget_get_first_child (parent); child != nullptr;
       child = gtk_widget_get_next_sibling (child))
    {
      if (!gtk_widget_get_visible (child))
        continue;

      if (GTK_IS_LABEL (child))
        {
          g_string_append_printf (text, "%s%s", text->len > 0 ? separator : "",
                                  gtk_label_get_text (GTK_LABEL (child)));
          is_ellipsized |= pango_layout_is_ellipsized (gtk_label_get_layout (GTK_LABEL (child)));
        }
      else
        {
          is_ellipsized |= join_labels (child, separator, text);
        }
    }

  return is_ellipsized;
}

static void
update_group_name (GtkWidget *group)
{
  g_autoptr (GString) name = g_string_new (nullptr);

  join_labels (group, ", ", name);
  pv_accessible_set_name (group, name->str);
}

static gboolean
on_query_tooltip (GtkWidget *group, int x, int y, gboolean by_keyboard, GtkTooltip *tooltip)
{
  g_autoptr (GString) text = g_string_new (nullptr);
  bool is_ellipsized = join_labels (group, "\n", text);

  gtk_tooltip_set_text (tooltip, text->str);

  return is_ellipsized;
}

char *
pv_accessible_label_describe_group (GtkWidget *widget)
{
  if (!gtk_widget_has_css_class (widget, "label-group"))
    return nullptr;

  GString *text = g_string_new (nullptr);
  join_labels (widget, "\n", text);

  return g_string_free (text, false);
}

void
pv_accessible_label_set_up_group (GtkWidget *group)
{
  GtkEventController *focus = gtk_event_controller_focus_new ();

  gtk_widget_set_focusable (group, true);
  gtk_widget_add_css_class (group, "label-group");
  gtk_widget_set_has_tooltip (group, true);
  g_signal_connect (group, "query-tooltip", G_CALLBACK (on_query_tooltip), nullptr);
  g_signal_connect_swapped (focus, "enter", G_CALLBACK (update_group_name), group);
  gtk_widget_add_controller (group, focus);
}

/* Waits for the end of the transition, because GTK emits no accessibility events for an unmapped widget. */
static void
on_revealed (GtkRevealer *bar, GParamSpec *unused, Alert *alert)
{
  if (!gtk_revealer_get_child_revealed (bar))
    return;

  g_set_weak_pointer (&alert->previous_focus, gtk_root_get_focus (gtk_widget_get_root (GTK_WIDGET (bar))));
  gtk_widget_grab_focus (GTK_WIDGET (alert->message));
  gtk_label_select_region (alert->message, 0, 0);
}

static void
on_dismissed (GtkRevealer *bar, GParamSpec *unused, Alert *alert)
{
  if (!gtk_revealer_get_reveal_child (bar) && alert->previous_focus != nullptr &&
      gtk_widget_get_focus_child (GTK_WIDGET (bar)) != nullptr)
    gtk_widget_grab_focus (alert->previous_focus);
}

static void
free_alert (gpointer data, GClosure *closure)
{
  Alert *alert = data;

  g_clear_weak_pointer (&alert->previous_focus);
  g_free (alert);
}

void
pv_accessible_label_set_up_alert (GtkRevealer *bar, GtkLabel *message)
{
  Alert *alert = g_new0 (Alert, 1);

  alert->message = message;
  g_signal_connect (bar, "notify::reveal-child", G_CALLBACK (on_dismissed), alert);
  g_signal_connect_data (bar, "notify::child-revealed", G_CALLBACK (on_revealed), alert, free_alert, 0);
}

void
pv_accessible_set_name (gpointer widget, const char *name)
{
  gtk_accessible_update_property (widget, GTK_ACCESSIBLE_PROPERTY_LABEL, name, -1);
}

void
pv_accessible_set_description (gpointer widget, const char *description)
{
  gtk_accessible_update_property (widget, GTK_ACCESSIBLE_PROPERTY_DESCRIPTION, description, -1);
}
