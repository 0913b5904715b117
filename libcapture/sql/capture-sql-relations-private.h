/* The ids of spans, their parents and their self time, across the blocks of a stream.
 *
 * An id is the serial of the span's entry in the first block that lists it. A zone is listed, as open, by the
 * block in which it begins, so its id does not change when it ends. An open async span is in no block, and
 * has a negative id. Functions borrow their CaptureSqlSpan arguments, and return new references. */
#pragma once

#include "capture-sql-snapshot-private.h"
#include "format/capture-task-attributes.h"

int64_t capture_sql_span_get_id (CaptureSqlSpan self);

/* Returns 0 if the span has no parent. */
int64_t capture_sql_span_get_parent_id (CaptureSqlSpan self);

/* Returns the id of the zone at @depth around @self, or 0 if there is none. */
int64_t capture_sql_span_get_ancestor_id (CaptureSqlSpan self, guint depth);

/* Returns the latest state of the span with @id. */
CaptureSqlSpan capture_sql_snapshot_find_span (CaptureSqlSnapshot *self, int64_t id);

/* Returns the placeholder of a detached zone, or the detached zone of a placeholder. */
CaptureSqlSpan capture_sql_span_find_counterpart (CaptureSqlSpan self);

/* Returns the entry of a zone in the block in which it begins. */
CaptureSqlSpan capture_sql_span_find_begin (CaptureSqlSpan self);

/* For a block of a nested stream. The first is as capture_spans_find_parents(). The second returns nullptr if
 * the block has no zone at @depth or a greater one. */
const uint32_t *capture_sql_block_get_parents (CaptureSqlBlock *self);
CaptureSqlDepth *capture_sql_block_get_depth (CaptureSqlBlock *self, guint depth);

/* Whether a zone may have begun in an earlier block. */
bool capture_sql_span_may_be_inherited (CaptureSqlSpan self);

/* capture-sql-self-time.c: the span's share of the self time of its node in the call tree. */
int64_t capture_sql_span_get_self_ns (CaptureSqlSpan self);

static inline bool
capture_sql_span_is_in_task (CaptureSqlSpan self)
{
  return capture_site_is_in_task (capture_sql_span_get_call_path (self)->site);
}

/* capture-sql-tasks.c: the parent's id and the children's total time, for a span that is in a task. */
int64_t capture_sql_task_span_get_parent_id (CaptureSqlSpan self);
int64_t capture_sql_task_span_sum_children (CaptureSqlSpan self);
