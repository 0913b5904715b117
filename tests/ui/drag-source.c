/* A window from which the files that are its arguments can be dragged. Prints a line when a drag begins,
 * and when a target accepts it. */
#include <gtk/gtk.h>

static void
print_line (const char *line)
{
  g_print ("%s\n", line);
}

static void
on_drag_begin (GtkDragSource *source, GdkDrag *drag)
{
  print_line ("dragging");
  g_signal_connect_swapped (drag, "notify::selected-action", G_CALLBACK (print_line), (gpointer) "accepted");
}

int
main (int argc, char **argv)
{
  g_autoslist (GFile) files = nullptr;
  g_autoptr (GdkContentProvider) content = nullptr;
  GtkDragSource *source;
  GtkWidget *window;

  gtk_init ();

  for (int i = 1; i < argc; i++)
    files = g_slist_append (files, g_file_new_for_path (argv[i]));

  content = gdk_content_provider_new_typed (GDK_TYPE_FILE_LIST, files);
  source = gtk_drag_source_new ();
  gtk_drag_source_set_content (source, content);
  g_signal_connect (source, "drag-begin", G_CALLBACK (on_drag_begin), nullptr);

  window = g_object_new (GTK_TYPE_WINDOW, "title", "Drag", "decorated", false, "default-width", 150,
                         "default-height", 150, nullptr);
  gtk_widget_add_controller (window, GTK_EVENT_CONTROLLER (source));
  gtk_window_present (GTK_WINDOW (window));

  for (;;)
    g_main_context_iteration (nullptr, true);
}
