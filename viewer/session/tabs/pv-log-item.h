/* A row of a PvLog, which is empty until its entry has been read. Signal "changed": the entry was
 * replaced. */
#pragma once

#include "query/capture-log.h"

#define PV_TYPE_LOG_ITEM (pv_log_item_get_type ())
G_DECLARE_FINAL_TYPE (PvLogItem, pv_log_item, PV, LOG_ITEM, GObject)

PvLogItem *pv_log_item_new (guint position);
guint pv_log_item_get_position (PvLogItem *self);

/* nullptr while it is empty. */
const CaptureLogEntry *pv_log_item_get_entry (PvLogItem *self);

/* Copies @entry. */
void pv_log_item_set_entry (PvLogItem *self, const CaptureLogEntry *entry);
