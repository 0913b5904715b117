#include "config.h"

#include "pv-keyboard-tooltip.h"

#include "pv-accessible-label.h"
#include "pv-table-accessibility.h"

#define WIDTH_CHARS 70

static char *
find_tooltip_text (GtkWidget *focus)
{
  char *text = pv_table_accessibility_describe_row (focus);

  if (text == nullptr)
    text = pv_accessible_label_describe_group (focus);

  /* The focused widget is often a descendant of the one that has the tooltip. */
  for (GtkWidget *widget = focus; text == nullptr && widget != nullptr;
       widget = gtk_widget_get_parent (widget))
    text = g_strdup (gtk_widget_get_tooltip_text (widget));

  return text;
}

static gboolean
remove_popover (gpointer popover)
{
  gtk_widget_unparent (popover);

  return G_SOURCE_REMOVE;
}

static void
on_closed (GtkWidget *popover, GtkWidget *focus)
{
  gtk_widget_grab_focus (focus);
}

/* GTK still uses the popover during "unmap", so it is removed in an idle. */
static void
on_unmapped (GtkWidget *popover)
{
  g_idle_add_full (G_PRIORITY_HIGH_IDLE, remove_popover, g_object_ref (popover), g_object_unref);
}

void
pv_keyboard_tooltip_show (GtkWidget *focus, const char *text)
{
  GtkWidget *parent =
      adw_application_window_get_content (ADW_APPLICATION_WINDOW (gtk_widget_get_root (focus)));
  GtkWidget *label;
  graphene_rect_t box;

  if (!gtk_widget_compute_bounds (focus, parent, &box))
    return;

  label = g_object_new (GTK_TYPE_LABEL, "label", text, "wrap", true, "wrap-mode", PANGO_WRAP_WORD_CHAR,
                        "max-width-chars", WIDTH_CHARS, "xalign", 0.0, nullptr);

  /* A plain label cannot receive the focus, which a screen reader needs to announce the text. */
  GtkWidget *focusable_bin = g_object_new (ADW_TYPE_BIN, "accessible-role", GTK_ACCESSIBLE_ROLE_LABEL,
                                           "focusable", true, "child", label, nullptr);
  pv_accessible_set_name (focusable_bin, text);

  GtkWidget *popover = g_object_new (GTK_TYPE_POPOVER, "child", focusable_bin, nullptr);
  gtk_popover_set_pointing_to (
      GTK_POPOVER (popover),
      &(GdkRectangle){ (int) box.origin.x, (int) box.origin.y, (int) box.size.width, (int) box.size.height });

  g_signal_connect_object (popover, "closed", G_CALLBACK (on_closed), focus, 0);
  g_signal_connect (popover, "unmap", G_CALLBACK (on_unmapped), nullptr);
  gtk_widget_set_parent (popover, parent);
  gtk_popover_popup (GTK_POPOVER (popover));
  gtk_widget_grab_focus (focusable_bin);
}

void
pv_keyboard_tooltip_show_for_focus (GtkWindow *window)
{
  GtkWidget *focus = gtk_window_get_focus (window);
  g_autofree char *text = focus != nullptr ? find_tooltip_text (focus) : nullptr;

  if (focus != nullptr && gtk_widget_activate_action (focus, "cursor.show-tooltip", nullptr))
    return;

  if (text != nullptr)
    pv_keyboard_tooltip_show (focus, text);
  else
    gtk_widget_error_bell (GTK_WIDGET (window));
}
