/* Shows a launched program's output, and follows its end until the user scrolls away. */
#pragma once

#include <adwaita.h>

#include "session/source/pv-output.h"

#define PV_TYPE_OUTPUT_VIEW (pv_output_view_get_type ())
G_DECLARE_FINAL_TYPE (PvOutputView, pv_output_view, PV, OUTPUT_VIEW, AdwBin)

/* Call once. */
void pv_output_view_set_output (PvOutputView *self, PvOutput *output);
