#include "config.h"

#include "pv-accessible-names.h"
#include "pv-accessible-label.h"

#define FIXED_KEY "pv-name-fixed"

/* The focus goes to an inner button, whose default name is its type name, not the selected item. */
static void
name_drop_down (GtkDropDown *drop_down)
{
  gpointer item = gtk_drop_down_get_selected_item (drop_down);
  const char *choice = GTK_IS_STRING_OBJECT (item) ? gtk_string_object_get_string (item) : "";

  pv_accessible_set_name (gtk_widget_get_first_child (GTK_WIDGET (drop_down)), choice);
  pv_accessible_set_description (drop_down, choice);
}

/* The default name is "_Save Save": the label with and without its mnemonic. */
static void
reset_duplicate_name (GtkButton *button)
{
  if (gtk_button_get_use_underline (button) && gtk_button_get_label (button) != nullptr)
    gtk_accessible_reset_property (GTK_ACCESSIBLE (button), GTK_ACCESSIBLE_PROPERTY_LABEL);
}

/* The default name of a row in a drop-down's list is its type name. */
static void
name_drop_down_row (GtkLabel *label)
{
  GtkWidget *row = gtk_widget_get_parent (GTK_WIDGET (label));

  while (row != nullptr && !GTK_IS_LIST_VIEW (gtk_widget_get_parent (row)))
    row = gtk_widget_get_parent (row);
  if (row == nullptr)
    return;

  pv_accessible_set_name (row, gtk_label_get_text (label));
  pv_accessible_set_name (gtk_widget_get_parent (row), "");
}

/* On a page without a button, the scrolled window is a tab stop. From GTK 4.12 it cannot be named, and need
 * not be focusable, because a screen reader can review the text. */
static void
name_status_page (AdwStatusPage *page)
{
  GtkWidget *scroller = gtk_widget_get_first_child (GTK_WIDGET (page));
  const char *title = adw_status_page_get_title (page);
  const char *text = title != nullptr && *title != '\0' ? title : adw_status_page_get_description (page);

  if (gtk_get_minor_version () < 12)
    pv_accessible_set_name (scroller, text != nullptr ? text : "");
  else
    gtk_widget_set_can_focus (scroller, adw_status_page_get_child (page) != nullptr);
}

/* GTK 4.22 names it after a label that it hides from assistive technology, which leaves the name empty. */
static void
name_menu_item (GtkAccessible *item)
{
  g_autofree char *text = nullptr;

  g_object_get (item, "text", &text, nullptr);
  gtk_accessible_reset_relation (item, GTK_ACCESSIBLE_RELATION_LABELLED_BY);
  pv_accessible_set_name (item, text);
}

static void
apply_and_connect_fix (GObject *widget, const char *signal, void (*fix) (void))
{
  if (g_object_get_data (widget, FIXED_KEY) == nullptr)
    g_signal_connect (widget, signal, fix, nullptr);

  g_object_set_data (widget, FIXED_KEY, widget);
  ((void (*) (GObject *)) fix) (widget);
}

static gboolean
on_any_mapped (GSignalInvocationHint *hint, guint n_values, const GValue *values, gpointer unused)
{
  gpointer widget = g_value_get_object (values);

  /* The type is private to GTK. */
  if (g_str_equal (G_OBJECT_TYPE_NAME (widget), "GtkModelButton"))
    name_menu_item (widget);
  else if (ADW_IS_STATUS_PAGE (widget))
    apply_and_connect_fix (widget, "notify::title", G_CALLBACK (name_status_page));

  /* From 4.12, GTK derives a name from the widget's content. */
  if (gtk_get_minor_version () >= 12)
    return true;

  if (GTK_IS_DROP_DOWN (widget))
    apply_and_connect_fix (widget, "notify::selected-item", G_CALLBACK (name_drop_down));
  else if (GTK_IS_BUTTON (widget))
    apply_and_connect_fix (widget, "notify::label", G_CALLBACK (reset_duplicate_name));
  else if (GTK_IS_LABEL (widget) && gtk_widget_get_ancestor (widget, GTK_TYPE_DROP_DOWN) != nullptr)
    apply_and_connect_fix (widget, "notify::label", G_CALLBACK (name_drop_down_row));
  else if (GTK_IS_STACK_SWITCHER (widget) || GTK_IS_OVERLAY (widget) ||
           (GTK_IS_MENU_BUTTON (widget) && gtk_menu_button_get_label (widget) != nullptr))
    pv_accessible_set_name (widget, "");

  return true;
}

void
pv_accessible_names_install_fixes (void)
{
  g_autoptr (GTypeClass) widgets = g_type_class_ref (GTK_TYPE_WIDGET);

  g_signal_add_emission_hook (g_signal_lookup ("map", GTK_TYPE_WIDGET), 0, on_any_mapped, nullptr, nullptr);
}
