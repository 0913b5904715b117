/* The keyboard cursor of a custom-drawn view: an overlay that is the view's only tab stop.
 *
 * Drawn items have no widgets, and GTK 4.8 cannot announce text. The cursor therefore alternates between two
 * proxy widgets, so that each move is an ordinary focus change. It queries the item only on an update, so
 * changing statistics cost nothing and are not announced repeatedly.
 *
 * The action cursor.show-tooltip announces the item again and shows its tooltip. */
#pragma once

#include <gtk/gtk.h>

/* The strings are plain text. The cursor frees them. */
typedef struct
{
  char *name; /* nullptr if no item is selected */
  char *details;
  GdkRectangle box; /* in the view's coordinates; initially the whole view */
} PvCursorItem;

typedef void (*PvCursorFunc) (gpointer owner, PvCursorItem *item);

#define PV_TYPE_CURSOR (pv_cursor_get_type ())
G_DECLARE_FINAL_TYPE (PvCursor, pv_cursor, PV, CURSOR, GtkWidget)

/* Call once, after the cursor has a parent. @owner must outlive the cursor. */
void pv_cursor_set_func (PvCursor *self, PvCursorFunc describe, gpointer owner);

/* Queue a query of the current item. Calls are coalesced, and ignored without the focus. The second function
 * also shows the item's tooltip until the next update or pointer motion. */
void pv_cursor_queue_update (PvCursor *self);
void pv_cursor_queue_update_with_tooltip (PvCursor *self);

/* Announces @announcement instead of the item, for a key that does not move the cursor. */
void pv_cursor_announce (PvCursor *self, const char *announcement);
