/* Reads the rows of a table that a filter admits, loading only the index nodes that can hold one.
 *
 * Without an order, it reads one stream after another, by end. With an order, it searches best-first for a
 * page of the first rows, and searches again for a larger page if more are read. */
#pragma once

#include "capture-sql-filter-private.h"

typedef enum : guint
{
  CAPTURE_SQL_UNORDERED,
  CAPTURE_SQL_LONGEST_FIRST,
  CAPTURE_SQL_EARLIEST_FIRST,
  CAPTURE_SQL_LATEST_FIRST,
} CaptureSqlOrder;

typedef struct _CaptureSqlScan CaptureSqlScan;

CaptureSqlScan *capture_sql_scan_new (CaptureSqlSnapshot *snapshot, const CaptureSqlTable *table);
void capture_sql_scan_free (CaptureSqlScan *self);

/* To run a scan: reset it, add constraints to the filter that this returns, and start it. @page_size is the
 * number of ordered rows that will probably be read. */
CaptureSqlFilter *capture_sql_scan_reset (CaptureSqlScan *self);
void capture_sql_scan_start (CaptureSqlScan *self, CaptureSqlOrder order, guint page_size);

/* Returns the next row, which is valid until the next call. Returns nullptr at the end, or if cancelled. */
CaptureSqlRow *capture_sql_scan_read_row (CaptureSqlScan *self);
