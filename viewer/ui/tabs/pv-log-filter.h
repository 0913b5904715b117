/* The Log tab's filter bar: a search text, a channel and a thread. */
#pragma once

#include <adwaita.h>

#include "session/tabs/pv-log.h"

#define PV_TYPE_LOG_FILTER (pv_log_filter_get_type ())
G_DECLARE_FINAL_TYPE (PvLogFilter, pv_log_filter, PV, LOG_FILTER, GtkBox)

/* Call once, before the widget is mapped. */
void pv_log_filter_set_log (PvLogFilter *self, PvLog *log, PvSession *session);

/* Resets the filter to show only warnings. */
void pv_log_filter_choose_warnings (PvLogFilter *self);

/* Returns whether any criterion is active. */
bool pv_log_filter_is_set (PvLogFilter *self);
