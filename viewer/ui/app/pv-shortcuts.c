#include "config.h"

#include "pv-shortcuts.h"

#include <glib/gi18n.h>

#include "ui/widgets/pv-style.h"
#include "ui/accessibility/pv-accessible-label.h"

/* A line without keys starts a group. tests/ui/test_desktop.py checks this table against the real
 * shortcuts. */
/* clang-format off */
static const struct
{
  const char *title;
  const char *keys;
} lines[] = {
  { N_ ("Timeline") },
  { N_ ("Zoom in (or Ctrl+wheel)"), "w plus" },
  { N_ ("Zoom out"), "s minus" },
  { N_ ("Pan left (or Shift+drag, Shift+wheel)"), "a Left" },
  { N_ ("Pan right"), "d Right" },
  { N_ ("Zoom to the selection (or double click)"), "f" },
  { N_ ("Show the whole trace"), "0" },
  { N_ ("Go to the start"), "Home" },
  { N_ ("Go to the end, and follow"), "End" },
  { N_ ("Jump backward or forward"), "<Shift>Page_Up <Shift>Page_Down" },
  { N_ ("Previous view"), "<Alt>Left" },
  { N_ ("Next view"), "<Alt>Right" },
  { N_ ("Next or previous spike of the minimap"), "n <Shift>n" },
  { N_ ("Move eight lanes up or down"), "Page_Up Page_Down" },

  { N_ ("Lanes and Selection") },
  { N_ ("Events or Threads"), "t" },
  { N_ ("Select the lane above or below"), "Up Down" },
  { N_ ("Scroll (or the wheel)"), "<Shift>Up <Shift>Down" },
  { N_ ("Collapse or expand"), "c" },
  { N_ ("Collapse the lane’s heading"), "<Shift>c" },
  { N_ ("Pin or unpin"), "p" },
  { N_ ("Hide"), "h" },
  { N_ ("Filter"), "slash" },
  { N_ ("Menu (or right click)"), "<Shift>F10" },
  { N_ ("Select the span or view as a range (or drag)"), "r" },
  { N_ ("Clear the selection"), "Escape" },
  { N_ ("Bookmark the selection"), "b" },
  { N_ ("Previous or next bookmark"), "bracketleft bracketright" },

  { N_ ("Spans and Ranges") },
  { N_ ("Previous or next span"), "<Control>Left <Control>Right" },
  { N_ ("Parent zone"), "<Control>Up" },
  { N_ ("First child zone"), "<Control>Down" },
  { N_ ("Longest child zone"), "<Control><Shift>Down" },
  { N_ ("The lane’s longest span in view"), "l" },
  { N_ ("Go to the lock’s owner"), "g" },
  { N_ ("Move the range’s end"), "<Shift>Left <Shift>Right" },
  { N_ ("Move its start earlier"), "<Control><Shift>Left" },
  { N_ ("Move its start later"), "<Control><Shift>Right" },
  { N_ ("Widen the range to the span"), "<Shift>r" },

  { N_ ("Inspector") },
  { N_ ("Show or hide the inspector"), "F9" },
  { N_ ("Go to the event’s slowest span"), "m" },
  { N_ ("Go to the next slower span"), "comma" },
  { N_ ("Go to the next faster span"), "period" },
  { N_ ("Follow a flow backward or forward"), "i o" },
  { N_ ("Follow the next flow instead"), "<Shift>o" },
  { N_ ("Open the source in an editor"), "e" },
  { N_ ("Step through a chart’s bars"), "Left Right" },
  { N_ ("Step by fifty"), "Page_Up Page_Down" },
  { N_ ("Go to the bar’s span"), "Return" },

  { N_ ("Flame Graph and Call Graph") },
  { N_ ("Move between calls"), "Left Right Up Down" },
  { N_ ("Go through the call graph by time"), "Page_Up Page_Down" },
  { N_ ("Pan sideways"), "<Shift>Left <Shift>Right" },
  { N_ ("Pan up or down"), "<Shift>Up <Shift>Down" },
  { N_ ("Zoom in or out"), "plus minus" },
  { N_ ("Zoom to the call"), "Return" },
  { N_ ("Show the whole graph"), "0" },

  { N_ ("Traces") },
  { N_ ("Open"), "<Control>o" },
  { N_ ("Attach"), "<Control>t" },
  { N_ ("Launch"), "<Control>l" },
  { N_ ("Stop recording"), "<Control>e" },
  { N_ ("Attach or run again"), "<Control>r" },
  { N_ ("Save"), "<Control>s" },
  { N_ ("Close the trace"), "<Control>w" },

  { N_ ("Search") },
  { N_ ("Find an event"), "<Control>f" },
  { N_ ("Next match"), "Return <Control>g" },
  { N_ ("Previous match"), "<Shift>Return <Shift><Control>g" },

  { N_ ("General") },
  { N_ ("Show the tooltip"), "<Control>F1" },
  { N_ ("Move a divider, with the arrows"), "F8" },
  { N_ ("New window"), "<Control>n" },
  { N_ ("Preferences"), "<Control>comma" },
  { N_ ("Keyboard shortcuts"), "question" },
  { N_ ("Quit"), "<Control>q" },

  { N_ ("Call Tree and Statistics") },
  { N_ ("Expand the hot path"), "h" },
  { N_ ("Expand or collapse all"), "e c" },
  { N_ ("Focus on the subtree, or on all calls"), "z <Shift>z" },
  { N_ ("Show the whole tree"), "BackSpace" },
  { N_ ("Filter"), "slash" },
  { N_ ("Widen or narrow the names"), "x" },
  { N_ ("Copy as text or CSV"), "<Control>c <Control><Shift>c" },

  { N_ ("Log") },
  { N_ ("Copy the selected entry"), "<Control>c" },

  { N_ ("Query") },
  { N_ ("Run the query"), "<Control>Return" },
  { N_ ("Cancel the query"), "Escape" },

  { N_ ("Compare") },
  { N_ ("Sort the changes"), "<Shift>F10" },
};
/* clang-format on */

static char *
format_accelerators (const char *keys)
{
  g_auto (GStrv) parts = g_strsplit (keys, " ", -1);

  for (char **part = parts; *part != nullptr; part++)
    {
      g_autofree char *accelerator = *part;
      GdkModifierType modifiers;
      guint key;

      gtk_accelerator_parse (accelerator, &key, &modifiers);
      *part = gtk_accelerator_get_label (key, modifiers);
    }

  return g_strjoinv (", ", parts);
}

static GtkWidget *
create_row (const char *title, const char *keys)
{
  GtkWidget *row = g_object_new (ADW_TYPE_ACTION_ROW, "use-markup", false, "title", title, nullptr);
  GtkWidget *label = gtk_shortcut_label_new (keys);
  g_autofree char *description = format_accelerators (keys);

  gtk_accessible_reset_relation (GTK_ACCESSIBLE (row), GTK_ACCESSIBLE_RELATION_DESCRIBED_BY);
  pv_accessible_set_description (row, description);
  gtk_widget_set_valign (label, GTK_ALIGN_CENTER);
  adw_action_row_add_suffix (ADW_ACTION_ROW (row), label);

  return row;
}

GtkWindow *
pv_shortcuts_new (GtkWindow *parent)
{
  const char *title = _ ("Keyboard Shortcuts");
  GtkWindow *window = g_object_new (ADW_TYPE_PREFERENCES_WINDOW, "title", title, "transient-for", parent,
                                    "destroy-with-parent", true, nullptr);
  AdwPreferencesPage *page = g_object_new (ADW_TYPE_PREFERENCES_PAGE, "title", title, nullptr);
  AdwPreferencesGroup *group = nullptr;

  for (guint i = 0; i < G_N_ELEMENTS (lines); i++)
    if (lines[i].keys != nullptr)
      {
        adw_preferences_group_add (group, create_row (_ (lines[i].title), lines[i].keys));
      }
    else
      {
        group = g_object_new (ADW_TYPE_PREFERENCES_GROUP, "title", _ (lines[i].title), nullptr);
        adw_preferences_page_add (page, group);
      }

  adw_preferences_window_add (ADW_PREFERENCES_WINDOW (window), page);
  gtk_widget_add_css_class (GTK_WIDGET (page), "shortcuts-page");
  gtk_window_set_default_size (window, 680, 760);
  pv_style_scale_dialog (window);

  return window;
}
