/* Orders the rows of a scan by columns that have few distinct values, for GROUP BY and DISTINCT.
 *
 * SQLite would sort every row. This appends the columns that the query reads to a bucket for each key, which
 * takes O(1) and a few bytes a row, and sorts only the keys. Buckets spill to a temporary file. */
#pragma once

#include "capture-sql-scan-private.h"

constexpr guint CAPTURE_SQL_MAX_KEYS = 8;

typedef struct
{
  guint n_keys;
  guint8 key_columns[CAPTURE_SQL_MAX_KEYS]; /* their fields must be path constants */
  bool is_descending[CAPTURE_SQL_MAX_KEYS];
  uint64_t used_columns; /* a bit for each */
} CaptureSqlGrouping;

typedef struct _CaptureSqlGroups CaptureSqlGroups;

/* Reads all rows of @scan. Returns nullptr and sets @error if the temporary file cannot be written. */
CaptureSqlGroups *capture_sql_groups_new (CaptureSqlScan *scan,
                                          const CaptureSqlTable *table,
                                          const CaptureSqlGrouping *grouping,
                                          GError **error);
void capture_sql_groups_free (CaptureSqlGroups *self);

/* Returns the cells of the next row by column, which are valid until the next call. Returns nullptr at the
 * end, and also sets @error if the temporary file cannot be read. */
const CaptureSqlCell *capture_sql_groups_read_row (CaptureSqlGroups *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureSqlGroups, capture_sql_groups_free)
