/* Formats the inspector's table of statistics as rows of plain text. Main thread only. */
#pragma once

#include "pv-inspector-model.h"

typedef struct
{
  char *label;
  char *value;
} PvInspectorRow;

/* Returns an empty array of PvInspectorRow that frees its entries. */
GArray *pv_inspector_rows_new (void);

/* Returns the rows of the selected span, if any, followed by those of its event in the scope. */
GArray *pv_inspector_rows_list (PvInspectorModel *model);
