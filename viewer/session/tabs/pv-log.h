/* The log of a session's scope, as a GListModel of PvLogItem that holds only the rows in use. Main thread
 * only.
 *
 * A worker counts the entries, and the list grows meanwhile. Only the start key of each page of rows is
 * stored. An item is bound to its position: when the list is rebuilt, the remaining items receive other
 * entries.
 *
 * Signal "counted": counting has progressed or finished. Signal "replaced": the list was rebuilt. Signal
 * "located" (guint position, bool is_exact): the result of pv_log_locate(). */
#pragma once

#include "session/core/pv-session.h"
#include "pv-log-item.h"

/* A list widget measures its height in an int of pixels, which more rows would overflow. */
#define PV_LOG_MAX_ROWS 30000000

#define PV_TYPE_LOG (pv_log_get_type ())
G_DECLARE_FINAL_TYPE (PvLog, pv_log, PV, LOG, GObject)

PvLog *pv_log_new (PvSession *session);

/* A log is initially inactive, and runs no queries while inactive. */
void pv_log_set_active (PvLog *self, bool is_active);

/* As in CaptureLogFilter. @thread may be PV_ANY_THREAD. */
void
pv_log_set_filter (PvLog *self, CaptureLogKind kinds, const char *channel, guint thread, const char *text);

/* Returns false while the list belongs to an earlier filter or scope, or is still being counted. */
bool pv_log_is_complete (PvLog *self);

/* Finds the row of @span, or else the first row at or after its start, or else the last row. */
void pv_log_locate (PvLog *self, const CaptureSpan *span);

/* Scrolls the timeline to @entry, and selects it or, for a warning, its event. */
void pv_log_reveal (PvLog *self, const CaptureLogEntry *entry);
