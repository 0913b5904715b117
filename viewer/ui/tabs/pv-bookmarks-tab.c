#include "config.h"

#include "pv-bookmarks-tab.h"

#include "pv-bookmark-row.h"
#include "ui/widgets/pv-tab.h"
#include "ui/widgets/pv-notification.h"

struct _PvBookmarksTab
{
  AdwBin parent_instance;

  GtkListBox *list;
  GtkWidget *controls;
  GtkSizeGroup *location_sizes;

  PvSession *session;
  PvBookmarks *bookmarks; /* owned by the session */
  GHashTable *rows;  /* by bookmark ID, so that a row that is being edited survives changes to the list */
  bool prefers_span; /* a span was selected more recently than the range */
};

G_DEFINE_FINAL_TYPE (PvBookmarksTab, pv_bookmarks_tab, ADW_TYPE_BIN)

static GtkStack *
get_stack (PvBookmarksTab *self)
{
  return GTK_STACK (gtk_widget_get_parent (GTK_WIDGET (self)));
}

static gboolean
remove_stale_row (gpointer id, gpointer row, gpointer tab)
{
  PvBookmarksTab *self = tab;

  if (pv_bookmarks_find (self->bookmarks, *(const uint64_t *) id) != nullptr)
    return false;

  gtk_list_box_remove (self->list, row);
  return true;
}

static void
on_changed (PvBookmarksTab *self)
{
  const GArray *bookmarks = pv_bookmarks_list (self->bookmarks);

  if (get_stack (self) == nullptr)
    return;

  g_hash_table_foreach_remove (self->rows, remove_stale_row, self);
  for (guint i = 0; i < bookmarks->len; i++)
    {
      uint64_t id = g_array_index (bookmarks, CaptureBookmark, i).id;
      PvBookmarkRow *row = g_hash_table_lookup (self->rows, &id);

      if (row == nullptr)
        {
          row = pv_bookmark_row_new (self->bookmarks, id, self->location_sizes);
          g_hash_table_insert (self->rows, g_memdup2 (&id, sizeof id), row);
          gtk_list_box_insert (self->list, GTK_WIDGET (row), (int) i);
        }
      pv_bookmark_row_refresh (row);
    }

  gtk_stack_page_set_visible (gtk_stack_get_page (get_stack (self), GTK_WIDGET (self)), bookmarks->len > 0);
}

static void
on_added (PvBookmarksTab *self, guint64 id)
{
  PvBookmarkRow *row = g_hash_table_lookup (self->rows, &id);

  if (row == nullptr || get_stack (self) == nullptr)
    return;

  gtk_stack_set_visible_child (get_stack (self), GTK_WIDGET (self));
  pv_bookmark_row_edit (row);
}

static void
on_span_selected (PvBookmarksTab *self)
{
  self->prefers_span = true;
}

static void
on_range_selected (PvBookmarksTab *self)
{
  self->prefers_span = false;
}

static void
add_bookmark (PvBookmarksTab *self)
{
  PvSelection *selection = pv_session_get_selection (self->session);
  const CaptureSpan *span = pv_selection_get_span (selection);
  CaptureBookmark bookmark = { .text = "" };
  bool has_range = pv_selection_get_range (selection, &bookmark.from_ns, &bookmark.to_ns);

  if (span != nullptr && (self->prefers_span || !has_range))
    bookmark = (CaptureBookmark){ 0, span->start_ns, span->end_ns, "", span->site->event, span->thread };
  else if (!has_range)
    bookmark.from_ns = bookmark.to_ns =
        pv_range_fraction_to_time (pv_viewport_get_range (pv_session_get_viewport (self->session)), 0.5);

  pv_bookmarks_put (self->bookmarks, &bookmark);
}

static void
step_bookmark (PvBookmarksTab *self, GVariant *direction)
{
  pv_bookmarks_step (self->bookmarks, g_variant_get_int32 (direction));
}

static void
pv_bookmarks_tab_finalize (GObject *object)
{
  PvBookmarksTab *self = PV_BOOKMARKS_TAB (object);

  g_hash_table_unref (self->rows);
  g_object_unref (self->location_sizes);
  g_clear_object (&self->session);

  G_OBJECT_CLASS (pv_bookmarks_tab_parent_class)->finalize (object);
}

static void
pv_bookmarks_tab_class_init (PvBookmarksTabClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = pv_bookmarks_tab_finalize;

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-bookmarks-tab.ui");
  gtk_widget_class_bind_template_child (widget_class, PvBookmarksTab, list);
  gtk_widget_class_bind_template_child (widget_class, PvBookmarksTab, controls);
}

static void
pv_bookmarks_tab_init (PvBookmarksTab *self)
{
  self->rows = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, nullptr);
  self->location_sizes = gtk_size_group_new (GTK_SIZE_GROUP_HORIZONTAL);
  gtk_widget_init_template (GTK_WIDGET (self));
  pv_tab_set_controls (GTK_WIDGET (self), self->controls);
}

void
pv_bookmarks_tab_set_session (PvBookmarksTab *self, PvSession *session, GActionMap *actions)
{
  PvSelection *selection = pv_session_get_selection (session);

  self->session = g_object_ref (session);
  self->bookmarks = pv_bookmarks_get_for_session (session);
  pv_signal_connect (self->bookmarks, "changed", G_CALLBACK (on_changed), self);
  pv_signal_connect (self->bookmarks, "added", G_CALLBACK (on_added), self);
  pv_signal_connect (self->bookmarks, "failed", G_CALLBACK (pv_notification_show_error), self);
  pv_signal_connect (selection, "notify::span", G_CALLBACK (on_span_selected), self);
  pv_signal_connect (selection, "notify::has-range", G_CALLBACK (on_range_selected), self);
  pv_action_add (actions, "add-bookmark", nullptr, G_CALLBACK (add_bookmark), self);
  pv_action_add (actions, "step-bookmark", "i", G_CALLBACK (step_bookmark), self);
  on_changed (self);
}
