/* Opens a trace in a real window, and prints each shortcut that the viewer has given to a widget there:
 * its action, its argument and its keys, with tabs between. Then it prints what the shortcuts window lists.
 */
#include "config.h"

#include "session/source/pv-request.h"
#include "ui/app/pv-application.h"
#include "ui/app/pv-shortcuts.h"

static void
print_shortcuts (GListModel *shortcuts)
{
  for (guint i = 0; i < g_list_model_get_n_items (shortcuts); i++)
    {
      g_autoptr (GtkShortcut) shortcut = g_list_model_get_item (shortcuts, i);
      GtkShortcutAction *action = gtk_shortcut_get_action (shortcut);
      GVariant *value = gtk_shortcut_get_arguments (shortcut);
      g_autofree char *argument = value != nullptr ? g_variant_print (value, false) : g_strdup ("");
      g_autofree char *keys = gtk_shortcut_trigger_to_string (gtk_shortcut_get_trigger (shortcut));

      if (GTK_IS_NAMED_ACTION (action))
        g_print ("%s\t%s\t%s\n", gtk_named_action_get_action_name (GTK_NAMED_ACTION (action)), argument,
                 keys);
    }
}

/* Returns whether a timeline is there. */
static bool
visit_widget (GtkWidget *widget, bool prints)
{
  g_autoptr (GListModel) controllers = gtk_widget_observe_controllers (widget);
  bool is_ours = g_str_has_prefix (G_OBJECT_TYPE_NAME (widget), "Pv");
  bool has_timeline = g_str_equal (G_OBJECT_TYPE_NAME (widget), "PvTimeline");

  for (guint i = 0; prints && i < g_list_model_get_n_items (controllers); i++)
    {
      g_autoptr (GtkEventController) controller = g_list_model_get_item (controllers, i);

      /* GTK gives a name to the controllers of its own keys. */
      if (GTK_IS_SHORTCUT_CONTROLLER (controller) &&
          (is_ours || gtk_event_controller_get_name (controller) == nullptr))
        print_shortcuts (G_LIST_MODEL (controller));
    }

  if (prints && GTK_IS_SHORTCUT_LABEL (widget))
    g_print ("listed\t%s\n", gtk_shortcut_label_get_accelerator (GTK_SHORTCUT_LABEL (widget)));

  for (GtkWidget *child = gtk_widget_get_first_child (widget); child != nullptr;
       child = gtk_widget_get_next_sibling (child))
    has_timeline |= visit_widget (child, prints);

  return has_timeline;
}

static gboolean
print_when_open (gpointer application)
{
  GtkWidget *window = GTK_WIDGET (gtk_application_get_active_window (application));

  if (window == nullptr || !visit_widget (window, false))
    return G_SOURCE_CONTINUE;

  visit_widget (window, true);
  visit_widget (GTK_WIDGET (pv_shortcuts_new (GTK_WINDOW (window))), true);
  g_action_group_activate_action (application, "quit", nullptr);

  return G_SOURCE_REMOVE;
}

int
main (int argc, char **argv)
{
  g_autoptr (GPtrArray) requests = g_ptr_array_new_with_free_func ((GDestroyNotify) pv_request_unref);
  g_autoptr (PvApplication) application = nullptr;

  g_ptr_array_add (requests, pv_request_new_open (argv[1]));
  application = pv_application_new (requests);
  g_timeout_add (20, print_when_open, application);

  return g_application_run (G_APPLICATION (application), 0, nullptr);
}
