#include "config.h"

#include "pv-bookmark-row.h"

#include <glib/gi18n.h>

#include "session/core/pv-describe.h"
#include "base/capture-text.h"
#include "ui/accessibility/pv-accessible-label.h"

/* A note is written this long after the last key press, so that closing the window cannot lose it. */
#define WRITE_DELAY_MS 700

struct _PvBookmarkRow
{
  GtkListBoxRow parent_instance;

  GtkLabel *location;
  GtkEntry *note;

  PvBookmarks *bookmarks;
  uint64_t id;
  guint write_id;    /* set while the note is not yet written */
  char *stored_note; /* the bookmark's note at the last refresh */
};

G_DEFINE_FINAL_TYPE (PvBookmarkRow, pv_bookmark_row, GTK_TYPE_LIST_BOX_ROW)

static void
write_note (PvBookmarkRow *self)
{
  const CaptureBookmark *bookmark = pv_bookmarks_find (self->bookmarks, self->id);

  if (self->write_id == 0)
    return;

  g_clear_handle_id (&self->write_id, g_source_remove);
  if (bookmark == nullptr)
    return;

  CaptureBookmark edited = *bookmark;
  edited.text = gtk_editable_get_text (GTK_EDITABLE (self->note));
  pv_bookmarks_put (self->bookmarks, &edited);
}

static void
on_note_changed (PvBookmarkRow *self)
{
  g_clear_handle_id (&self->write_id, g_source_remove);
  self->write_id = g_timeout_add_once (WRITE_DELAY_MS, (GSourceOnceFunc) write_note, self);
}

/* Leave the entry, so that the single-key shortcuts work again. */
static void
on_note_activated (PvBookmarkRow *self)
{
  write_note (self);
  gtk_widget_grab_focus (GTK_WIDGET (self));
}

static void
go_to_bookmark (GtkWidget *row, const char *action, GVariant *unused)
{
  pv_bookmarks_go_to (PV_BOOKMARK_ROW (row)->bookmarks, PV_BOOKMARK_ROW (row)->id);
}

static void
remove_bookmark (GtkWidget *row, const char *action, GVariant *unused)
{
  PvBookmarkRow *self = PV_BOOKMARK_ROW (row);

  g_clear_handle_id (&self->write_id, g_source_remove);
  pv_bookmarks_remove (self->bookmarks, self->id);
}

static void
pv_bookmark_row_dispose (GObject *object)
{
  PvBookmarkRow *self = PV_BOOKMARK_ROW (object);

  if (self->bookmarks != nullptr)
    write_note (self);
  g_clear_object (&self->bookmarks);
  g_clear_pointer (&self->stored_note, g_free);

  G_OBJECT_CLASS (pv_bookmark_row_parent_class)->dispose (object);
}

static void
pv_bookmark_row_class_init (PvBookmarkRowClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_bookmark_row_dispose;

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-bookmark-row.ui");
  gtk_widget_class_bind_template_child (widget_class, PvBookmarkRow, location);
  gtk_widget_class_bind_template_child (widget_class, PvBookmarkRow, note);
  gtk_widget_class_bind_template_callback (widget_class, on_note_changed);
  gtk_widget_class_bind_template_callback (widget_class, on_note_activated);
  gtk_widget_class_install_action (widget_class, "bookmark.go", nullptr, go_to_bookmark);
  gtk_widget_class_install_action (widget_class, "bookmark.remove", nullptr, remove_bookmark);
}

static void
pv_bookmark_row_init (PvBookmarkRow *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}

PvBookmarkRow *
pv_bookmark_row_new (PvBookmarks *bookmarks, uint64_t id, GtkSizeGroup *location_sizes)
{
  PvBookmarkRow *self = g_object_new (PV_TYPE_BOOKMARK_ROW, nullptr);

  self->bookmarks = g_object_ref (bookmarks);
  self->id = id;
  gtk_size_group_add_widget (location_sizes, GTK_WIDGET (self->location));

  return self;
}

static char *
describe_location (const CaptureBookmark *bookmark)
{
  int64_t length_ns = bookmark->to_ns - bookmark->from_ns;
  g_autofree char *start = pv_describe_time (bookmark->from_ns, 1000);
  g_autofree char *length = capture_text_format_duration ((double) length_ns);
  g_autofree char *subject = bookmark->event != nullptr ? capture_text_make_printable (bookmark->event->name)
                                                        : g_strdup (_ ("range"));

  if (length_ns == 0 && bookmark->event == nullptr)
    return g_steal_pointer (&start);

  /* Translators: a time, an event's name or the word “range”, and a duration. */
  return g_strdup_printf (_ ("%s · %s, %s"), start, subject, length);
}

void
pv_bookmark_row_refresh (PvBookmarkRow *self)
{
  const CaptureBookmark *bookmark = pv_bookmarks_find (self->bookmarks, self->id);
  g_autofree char *location = describe_location (bookmark);
  bool is_typing = self->write_id != 0 ||
                   (gtk_widget_get_state_flags (GTK_WIDGET (self->note)) & GTK_STATE_FLAG_FOCUS_WITHIN);

  gtk_label_set_label (self->location, location);
  pv_accessible_set_name (self, location);
  if (is_typing || !pv_set_string (&self->stored_note, bookmark->text))
    return;

  g_signal_handlers_block_by_func (self->note, on_note_changed, self);
  gtk_editable_set_text (GTK_EDITABLE (self->note), bookmark->text);
  g_signal_handlers_unblock_by_func (self->note, on_note_changed, self);
}

void
pv_bookmark_row_edit (PvBookmarkRow *self)
{
  gtk_widget_grab_focus (GTK_WIDGET (self->note));
}
