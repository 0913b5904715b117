/* The view of one source: the timeline above the tabs, with the inspector beside both. It owns the "view."
 * actions. */
#pragma once

#include <adwaita.h>

#include "session/source/pv-source.h"

#define PV_TYPE_TRACE_VIEW (pv_trace_view_get_type ())
G_DECLARE_FINAL_TYPE (PvTraceView, pv_trace_view, PV, TRACE_VIEW, AdwBin)

PvTraceView *pv_trace_view_new (PvSource *source);

/* The window inserts this group with the prefix "view", so that the header bar can also use it. */
GActionGroup *pv_trace_view_get_actions (PvTraceView *self);
