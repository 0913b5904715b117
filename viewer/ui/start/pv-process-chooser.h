/* Lists the processes that can be attached to, and refreshes them while mapped. A row activates
 * "win.attach". */
#pragma once

#include <adwaita.h>

#define PV_TYPE_PROCESS_CHOOSER (pv_process_chooser_get_type ())
G_DECLARE_FINAL_TYPE (PvProcessChooser, pv_process_chooser, PV, PROCESS_CHOOSER, AdwBin)
