/* Translates the constraints of a WHERE clause into a filter on spans.
 *
 * A filter admits every row that satisfies its constraints, and may admit others: SQLite tests each row
 * again, so the result has exactly its semantics of affinity, collation and NULL. */
#pragma once

#include "capture-sql-tables-private.h"
#include "query/capture-span-filter.h"

typedef struct
{
  CaptureSqlSnapshot *snapshot;
  CaptureSpanFilter spans;
  CaptureEventSet *events; /* owns spans.events; nullptr if there is no constraint on them */
  CaptureInterval pid;
  CaptureInterval tid;
  CaptureInterval thread_id;
  CaptureInterval depth;
  CaptureInterval id;
  CaptureInterval ancestor_id;
  bool has_thread_constraint;
} CaptureSqlFilter;

/* Returns a filter that admits all rows of @table. */
CaptureSqlFilter capture_sql_filter_for_table (CaptureSqlSnapshot *snapshot, const CaptureSqlTable *table);
void capture_sql_filter_clear (CaptureSqlFilter *self);

/* Returns the fraction of a table that is read under the constraint, or 1 if a filter cannot use it.
 * @operator is an SQLITE_INDEX_CONSTRAINT code. */
double capture_sql_filter_estimate_selectivity (CaptureSqlField field, int operator);

/* Whether one scan should serve all values of an IN operator on @field. */
bool capture_sql_filter_accepts_list (CaptureSqlField field);

/* With @is_list, @operand is for sqlite3_vtab_in_first(). */
void capture_sql_filter_add_constraint (CaptureSqlFilter *self,
                                        CaptureSqlField field,
                                        int operator,
                                        sqlite3_value * operand,
                                        bool is_list);

/* Returns the set of the events of the table's kinds that satisfy the constraints so far. */
CaptureEventSet *capture_sql_filter_get_events (CaptureSqlFilter *self);

bool capture_sql_filter_admits_thread (const CaptureSqlFilter *self, guint thread_id);

static inline void
capture_interval_intersect (CaptureInterval *self, CaptureInterval other)
{
  *self = (CaptureInterval) { MAX (self->min_ns, other.min_ns), MIN (self->max_ns, other.max_ns) };
}
