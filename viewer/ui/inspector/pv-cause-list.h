/* A thread's time by cause: a stacked bar in the colours of the state strip, and a row for each large cause.
 */
#pragma once

#include <gtk/gtk.h>

#include "session/inspector/pv-inspector-model.h"

#define PV_TYPE_CAUSE_LIST (pv_cause_list_get_type ())
G_DECLARE_FINAL_TYPE (PvCauseList, pv_cause_list, PV, CAUSE_LIST, GtkBox)

/* @causes are the CaptureCause entries of @thread. */
void pv_cause_list_show (PvCauseList *self, PvInspectorModel *model, const GArray *causes, guint thread);
