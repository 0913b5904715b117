/* Formats a table's rows for the clipboard. @columns is a mask of PV_COLUMN_BIT() values. Thread-safe. */
#pragma once

#include "pv-rows.h"

/* Formats values as displayed, aligned for a fixed-width font. */
char *pv_rows_to_text (const PvRows *rows, guint columns);

/* Writes exact values, independent of the locale. In a tree, the first field is the depth. */
char *pv_rows_to_csv (const PvRows *rows, guint columns);
