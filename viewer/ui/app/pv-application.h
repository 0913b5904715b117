/* The GtkApplication: windows, accelerators and the "app." actions. Each process is a separate instance. */
#pragma once

#include <adwaita.h>

#define PV_TYPE_APPLICATION (pv_application_get_type ())
G_DECLARE_FINAL_TYPE (PvApplication, pv_application, PV, APPLICATION, AdwApplication)

/* Opens a window for each PvRequest in @requests, or one on the start page if there is none. */
PvApplication *pv_application_new (GPtrArray *requests);
