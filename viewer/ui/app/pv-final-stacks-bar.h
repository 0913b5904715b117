/* A bar above the trace of a program that ended with open zones. It lists each thread's final zone stack, and
 * activating a row reveals the innermost zone. */
#pragma once

#include <adwaita.h>

#include "session/source/pv-source.h"

#define PV_TYPE_FINAL_STACKS_BAR (pv_final_stacks_bar_get_type ())
G_DECLARE_FINAL_TYPE (PvFinalStacksBar, pv_final_stacks_bar, PV, FINAL_STACKS_BAR, AdwBin)

/* @source may be nullptr. */
void pv_final_stacks_bar_set_source (PvFinalStacksBar *self, PvSource *source);
