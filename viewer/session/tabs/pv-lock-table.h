/* The contended locks of some statistics, by descending total wait. Queries run on worker threads. Main
 * thread only.
 *
 * Signal "changed": the rows changed. */
#pragma once

#include "session/core/pv-session.h"

typedef enum
{
  PV_LOCK_COLUMN_NAME,
  PV_LOCK_COLUMN_TOTAL,
  PV_LOCK_COLUMN_COUNT,
  PV_LOCK_COLUMN_MAX,
  PV_LOCK_COLUMN_OWNERS,
  PV_LOCK_COLUMN_FUNCTION,
  PV_N_LOCK_COLUMNS,
} PvLockColumn;

#define PV_TYPE_LOCK_TABLE (pv_lock_table_get_type ())
G_DECLARE_FINAL_TYPE (PvLockTable, pv_lock_table, PV, LOCK_TABLE, GObject)

PvLockTable *pv_lock_table_new (PvSession *session);

/* Whether the whole trace has a lock wait. O(events added since the last call). */
bool pv_lock_table_has_waits (PvLockTable *self);

/* Requests the rows of the session's scope. */
void pv_lock_table_update (PvLockTable *self);

guint pv_lock_table_get_row_count (PvLockTable *self);

/* Returns printable text, which is empty if @position is out of range. */
char *pv_lock_table_format (PvLockTable *self, guint position, PvLockColumn column);

/* Selects and reveals the longest wait for the lock at @position. */
void pv_lock_table_reveal_longest_wait (PvLockTable *self, guint position);
