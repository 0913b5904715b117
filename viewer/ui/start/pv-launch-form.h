/* The form for a command, its working directory and its environment. It stores them in the settings and
 * activates "win.launch". */
#pragma once

#include <adwaita.h>

#define PV_TYPE_LAUNCH_FORM (pv_launch_form_get_type ())
G_DECLARE_FINAL_TYPE (PvLaunchForm, pv_launch_form, PV, LAUNCH_FORM, AdwBin)
