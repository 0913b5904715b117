#include "capture-sql-tables-private.h"

#include "query/capture-span-filter.h"

#define INTEGER(name, field) { name, "INTEGER", CAPTURE_FIELD_##field }
#define TEXT(name, field) { name, "TEXT", CAPTURE_FIELD_##field }
#define THREAD_COLUMNS INTEGER ("pid", PID), INTEGER ("tid", TID), INTEGER ("thread_id", THREAD_ID)
#define TIME_COLUMNS INTEGER ("start_ns", START), INTEGER ("end_ns", END), INTEGER ("duration_ns", DURATION)
#define STREAM(kind) (1U << CAPTURE_STREAM_##kind)
#define EVENT(kind) CAPTURE_KIND_BIT (CAPTURE_EVENT_##kind)

/* clang-format off */
static const CaptureSqlColumn span_columns[] = {
  INTEGER ("id", ID), INTEGER ("parent_id", PARENT_ID),
  TEXT ("name", NAME), TEXT ("group_name", GROUP), TEXT ("kind", KIND),
  INTEGER ("pid", PID), INTEGER ("tid", TID), INTEGER ("depth", DEPTH),
  TIME_COLUMNS, INTEGER ("self_ns", SELF), TEXT ("attributes", ATTRIBUTES),
  INTEGER ("thread_id", THREAD_ID), TEXT ("state", SPAN_STATE), INTEGER ("paused_ns", PAUSED),
  INTEGER ("flops", FLOPS), INTEGER ("bytes", BYTES), TEXT ("file", FILE), INTEGER ("line", LINE),
  INTEGER ("task_id", TASK_ID), INTEGER ("suspended_ns", SUSPENDED),
  {},
};

static const CaptureSqlColumn task_run_columns[] = {
  INTEGER ("id", ID), INTEGER ("task_id", TASK_ID), TEXT ("name", NAME), THREAD_COLUMNS, TIME_COLUMNS,
  {},
};

static const CaptureSqlColumn data_columns[] = {
  INTEGER ("span_id", ID), TEXT ("name", NAME), TEXT ("group_name", GROUP), THREAD_COLUMNS,
  INTEGER ("position", PART_INDEX), INTEGER ("time_ns", DATUM_TIME), { "value", "NUMERIC", CAPTURE_FIELD_DATUM_VALUE },
  {},
};

static const CaptureSqlColumn counter_columns[] = {
  INTEGER ("id", ID), TEXT ("name", NAME), TEXT ("group_name", GROUP), THREAD_COLUMNS,
  INTEGER ("time_ns", START), INTEGER ("end_ns", END), { "value", "REAL", CAPTURE_FIELD_VALUE },
  {},
};

static const CaptureSqlColumn mark_columns[] = {
  INTEGER ("id", ID), TEXT ("name", NAME), TEXT ("group_name", GROUP), THREAD_COLUMNS,
  INTEGER ("time_ns", START), TEXT ("attributes", ATTRIBUTES),
  {},
};

static const CaptureSqlColumn frame_span_columns[] = {
  INTEGER ("id", ID), TEXT ("name", NAME), TEXT ("group_name", GROUP), THREAD_COLUMNS,
  TIME_COLUMNS, INTEGER ("budget_ns", BUDGET),
  {},
};

static const CaptureSqlColumn log_columns[] = {
  INTEGER ("id", ID), TEXT ("channel", NAME), THREAD_COLUMNS, INTEGER ("time_ns", START), TEXT ("text", TEXT),
  TEXT ("file", FILE), INTEGER ("line", LINE),
  {},
};

static const CaptureSqlColumn thread_state_columns[] = {
  INTEGER ("id", ID), TEXT ("state", THREAD_STATE), THREAD_COLUMNS, TIME_COLUMNS,
  {},
};

static const CaptureSqlColumn stall_columns[] = {
  INTEGER ("id", ID), INTEGER ("state_id", PARENT_ID), TEXT ("cause", CAUSE), THREAD_COLUMNS, TIME_COLUMNS,
  TEXT ("syscall", SYSCALL), TEXT ("path", PATH), TEXT ("lock_name", LOCK_NAME),
  INTEGER ("lock_address", LOCK_ADDRESS), INTEGER ("owner_tid", OWNER_TID),
  {},
};

static const CaptureSqlColumn sample_columns[] = {
  INTEGER ("id", ID), THREAD_COLUMNS, INTEGER ("time_ns", END), INTEGER ("cpu_ns", DURATION),
  TEXT ("zone", ZONE_NAME), TEXT ("function", SAMPLED_FUNCTION), TEXT ("module", SAMPLED_MODULE),
  TEXT ("file", FILE), INTEGER ("line", LINE),
  {},
};

static const CaptureSqlColumn frame_columns[] = {
  INTEGER ("sample_id", SAMPLE_ID), INTEGER ("stall_id", STALL_ID), INTEGER ("depth", PART_INDEX),
  TEXT ("function", FRAME_FUNCTION), TEXT ("module", FRAME_MODULE),
  TEXT ("file", FRAME_FILE), INTEGER ("line", FRAME_LINE), INTEGER ("stack_id", ID),
  {},
};

const CaptureSqlTable capture_sql_tables[] = {
  { "spans", span_columns, "id", STREAM (ZONES) | STREAM (ASYNC_SPANS) },
  { "span_data", data_columns, "span_id, position", STREAM (ZONES) | STREAM (ASYNC_SPANS),
    .parts = CAPTURE_PARTS_DATA },
  { "task_runs", task_run_columns, "id", STREAM (ZONES), EVENT (TASK_RUN) },
  { "counters", counter_columns, "id", STREAM (SIGNALS), EVENT (COUNTER) },
  { "marks", mark_columns, "id", STREAM (SIGNALS), EVENT (MARK) },
  { "frame_spans", frame_span_columns, "id", STREAM (SIGNALS), EVENT (FRAME) },
  { "logs", log_columns, "id", STREAM (SIGNALS), EVENT (LOG) },
  { "thread_states", thread_state_columns, "id", STREAM (THREAD_STATES), EVENT (THREAD_STATE) },
  { "stalls", stall_columns, "id", STREAM (THREAD_STATES), EVENT (STALL) },
  { "samples", sample_columns, "id", STREAM (SAMPLES), EVENT (SAMPLE) },
  { "frames", frame_columns, "stack_id, depth", STREAM (SAMPLES) | STREAM (THREAD_STATES), EVENT (SAMPLE),
    CAPTURE_PARTS_FRAMES },
  {},
};
/* clang-format on */

guint
capture_sql_table_get_event_kinds (const CaptureSqlTable *self)
{
  return self->event_kinds != 0 ? self->event_kinds : CAPTURE_KINDS_WITH (is_span);
}
