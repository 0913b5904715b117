/* The state of the call tree or the statistics table: shape, filter, sort order, expanded rows and selected
 * row. Each change asynchronously produces new PvRows on a worker. Main thread only.
 *
 * Signal "changed" (bool scroll): the rows or the selected row changed. If @scroll is set, the view should
 * scroll to the selected row. Signal "span-found" (const CaptureSpan *): see pv_table_activate(). */
#pragma once

#include "session/core/pv-selection.h"
#include "pv-rows.h"

#define PV_TYPE_TABLE (pv_table_get_type ())
G_DECLARE_FINAL_TYPE (PvTable, pv_table, PV, TABLE, GObject)

/* A flat table has a row for each event. Selecting a row selects its event in @selection. */
PvTable *pv_table_new (bool is_flat, PvSelection *selection);

/* A flat table of each event's time over the ranks. A row selects its event in its straggler. */
PvTable *pv_table_new_imbalance (PvSelection *selection);

/* While @is_live, rows whose values differ by at most 5% keep their order. */
void pv_table_set_stats (PvTable *self, CaptureStats *stats, bool is_live);

/* Returns nullptr until the first rows arrive. Valid until "changed". */
PvRows *pv_table_get_rows (PvTable *self);
bool pv_table_is_busy (PvTable *self);

/* Keeps the events whose name or group contains @filter, with their ancestors. */
void pv_table_set_filter (PvTable *self, const char *filter);
const char *pv_table_get_filter (PvTable *self);

void pv_table_sort (PvTable *self, PvColumn column, bool is_descending);
PvColumn pv_table_get_sort_column (PvTable *self);

/* A position, or PV_NO_ROW. */
guint pv_table_get_selected (PvTable *self);
void pv_table_select (PvTable *self, guint position);

/* Selects a row of the selected event and expands its ancestors, unless such a row is already selected. */
void pv_table_follow_selection (PvTable *self);

/* Gives each process its own rows. In a tree, this applies only if threads are merged. */
void pv_table_set_per_process (PvTable *self, bool is_per_process);

/* Adds the sampled functions: in a tree below the zones, and in a flat table beside them. */
void pv_table_set_with_samples (PvTable *self, bool with_samples);

/* Gives each event of a flat table a row for each value of the attribute @key. nullptr removes them. */
void pv_table_set_group_key (PvTable *self, const char *key);

/* Finds the slowest span of a value's row, and emits "span-found". Expands or collapses any other row. */
void pv_table_activate (PvTable *self, guint position);

/* The remaining functions are for trees. */
void pv_table_set_shape (PvTable *self, bool merge_threads, bool bottom_up);
void pv_table_set_open (PvTable *self, guint position, bool is_open);
void pv_table_set_all_open (PvTable *self, bool is_open);

/* Expands the hot path from the selected row, or else in the busiest thread, and selects its last row. */
void pv_table_open_hot_path (PvTable *self);

/* Keeps only the subtree of the selected zone or, with @everywhere, the subtrees of all calls of its event. A
 * row that merges several call paths implies @everywhere. Returns false if no zone is selected. */
bool pv_table_focus (PvTable *self, bool everywhere);
void pv_table_unfocus (PvTable *self);

/* Printable, as in “Focused on frame › parse”. nullptr without a focus. */
char *pv_table_describe_focus (PvTable *self);
