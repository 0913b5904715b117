/* The Log tab: log lines, marks and warnings. Selecting a row reveals its time in the timeline, and selecting
 * a span scrolls to its time here. A live log that is scrolled to its end follows new entries. */
#pragma once

#include <adwaita.h>

#include "session/core/pv-session.h"

#define PV_TYPE_LOG_VIEW (pv_log_view_get_type ())
G_DECLARE_FINAL_TYPE (PvLogView, pv_log_view, PV, LOG_VIEW, AdwBin)

/* Call once, before the widget is mapped. */
void pv_log_view_set_session (PvLogView *self, PvSession *session);

void pv_log_view_show_warnings (PvLogView *self);
