/* One cause of a thread's time: its state, time and details, an expandable stack, and links to its longest
 * interval and to the owner of its lock. A link to a frame activates inspector.show-source. */
#pragma once

#include <gtk/gtk.h>

#include "session/inspector/pv-cause-items.h"
#include "session/inspector/pv-inspector-model.h"

#define PV_TYPE_CAUSE_ITEM_ROW (pv_cause_item_row_get_type ())
G_DECLARE_FINAL_TYPE (PvCauseItemRow, pv_cause_item_row, PV, CAUSE_ITEM_ROW, GtkBox)

/* Keeps no pointer to @item. */
void pv_cause_item_row_show (PvCauseItemRow *self, PvInspectorModel *model, const PvCauseItem *item);
