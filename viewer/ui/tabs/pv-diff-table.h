/* The table of a comparison, sorted by rank until a column title is clicked. Signal "picked": the user
 * selected another row. */
#pragma once

#include <adwaita.h>

#include "analysis/capture-diff.h"

#define PV_TYPE_DIFF_TABLE (pv_diff_table_get_type ())
G_DECLARE_FINAL_TYPE (PvDiffTable, pv_diff_table, PV, DIFF_TABLE, AdwBin)

/* Only this many top-ranked rows are listed. The tree of a large program has many more. */
#define PV_DIFF_TABLE_MAX_ROWS 2000

/* Shows the events or the nodes of @diff, which may be nullptr. Keeps the selected row, or selects the
 * first. */
void pv_diff_table_set (PvDiffTable *self, CaptureDiff *diff, bool shows_nodes);

/* Returns nullptr if no row is selected. */
const CaptureDiffRow *pv_diff_table_get_selected (PvDiffTable *self);

/* Returns each measure of @row with its confidence interval, one per line. */
char *pv_describe_diff_row (const CaptureDiffRow *row);
