/* The page that a window shows without a trace: attach, launch, open and the demo. */
#pragma once

#include <adwaita.h>

#define PV_TYPE_START_PAGE (pv_start_page_get_type ())
G_DECLARE_FINAL_TYPE (PvStartPage, pv_start_page, PV, START_PAGE, AdwBin)
