/* Formats a span's attributes as rows of plain text. Thread-safe. */
#pragma once

#include "pv-inspector-rows.h"

/* Returns a PvInspectorRow for each of the first @max_rows of @attributes, which may be nullptr, and then one
 * that counts the others. A member of a JSON object has its own row, with a key such as "a.b". */
GArray *pv_attribute_rows_list (const GArray *attributes, guint max_rows);
