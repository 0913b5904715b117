/* Shows the stage and fraction of a progress monitor (base/capture-progress-monitor.h), with a Cancel button.
 * It stays hidden until its first poll, so that short operations do not make it flash. */
#pragma once

#include <adwaita.h>

#define PV_TYPE_PROGRESS_ROW (pv_progress_row_get_type ())
G_DECLARE_FINAL_TYPE (PvProgressRow, pv_progress_row, PV, PROGRESS_ROW, GtkBox)

/* Shows @title until @monitor reports a stage. The button activates @cancel_action. */
void pv_progress_row_start (PvProgressRow *self,
                            GCancellable *monitor,
                            const char *title,
                            const char *cancel_action);
void pv_progress_row_stop (PvProgressRow *self);
