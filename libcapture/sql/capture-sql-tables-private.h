/* The virtual tables. Each selects the spans of some event kinds from some streams, and each of its columns
 * shows one field of a span. A new table is a row in capture-sql-tables.c. */
#pragma once

#include "capture-sql-snapshot-private.h"

#include <sqlite3.h>

typedef enum : guint
{
  /* These depend only on the call path and the thread. */
  CAPTURE_FIELD_NAME,
  CAPTURE_FIELD_GROUP,
  CAPTURE_FIELD_KIND,
  CAPTURE_FIELD_FILE,
  CAPTURE_FIELD_LINE,
  CAPTURE_FIELD_PID,
  CAPTURE_FIELD_TID,
  CAPTURE_FIELD_THREAD_ID,
  CAPTURE_FIELD_DEPTH,
  CAPTURE_FIELD_THREAD_STATE,
  CAPTURE_FIELD_CAUSE,
  CAPTURE_FIELD_SYSCALL,
  CAPTURE_FIELD_PATH,
  CAPTURE_FIELD_LOCK_NAME,
  CAPTURE_FIELD_LOCK_ADDRESS,
  CAPTURE_FIELD_OWNER_TID,
  CAPTURE_FIELD_ZONE_NAME,
  CAPTURE_FIELD_SAMPLED_FUNCTION,
  CAPTURE_FIELD_SAMPLED_MODULE,

  CAPTURE_FIELD_ID,
  CAPTURE_FIELD_PARENT_ID,
  CAPTURE_FIELD_START,
  CAPTURE_FIELD_END,
  CAPTURE_FIELD_DURATION,
  CAPTURE_FIELD_SELF,
  CAPTURE_FIELD_PAUSED,
  CAPTURE_FIELD_TASK_ID,
  CAPTURE_FIELD_SUSPENDED,
  CAPTURE_FIELD_SPAN_STATE,
  CAPTURE_FIELD_FLOPS,
  CAPTURE_FIELD_BYTES,
  CAPTURE_FIELD_VALUE,
  CAPTURE_FIELD_BUDGET,
  CAPTURE_FIELD_TEXT,
  CAPTURE_FIELD_ATTRIBUTES,
  CAPTURE_FIELD_SAMPLE_ID,
  CAPTURE_FIELD_STALL_ID,

  /* These are of one part of a span. */
  CAPTURE_FIELD_PART_INDEX,
  CAPTURE_FIELD_FRAME_FUNCTION,
  CAPTURE_FIELD_FRAME_MODULE,
  CAPTURE_FIELD_FRAME_FILE,
  CAPTURE_FIELD_FRAME_LINE,
  CAPTURE_FIELD_DATUM_TIME,
  CAPTURE_FIELD_DATUM_VALUE,
} CaptureSqlField;

static inline bool
capture_sql_field_is_path_constant (CaptureSqlField field)
{
  return field < CAPTURE_FIELD_ID;
}

typedef struct
{
  const char *name;
  const char *type;
  CaptureSqlField field;
} CaptureSqlColumn;

/* What a row of a table is. */
typedef enum
{
  CAPTURE_PARTS_NONE,   /* a span */
  CAPTURE_PARTS_FRAMES, /* a frame of the stack that ends in a span, from the innermost */
  CAPTURE_PARTS_DATA,   /* a CaptureDatum of a span */
} CaptureSqlParts;

typedef struct
{
  const char *name;
  const CaptureSqlColumn *columns; /* ends with a null name */
  const char *primary_key;
  guint stream_kinds; /* a bit for each CaptureStreamKind */
  guint event_kinds;  /* a mask of CAPTURE_KIND_BIT(); 0 for the kinds that are spans */
  CaptureSqlParts parts;
} CaptureSqlTable;

/* Ends with a null name. */
extern const CaptureSqlTable capture_sql_tables[];

guint capture_sql_table_get_event_kinds (const CaptureSqlTable *self);

/* The current row of a cursor. Initialize it to zeros. */
typedef struct
{
  CaptureSqlSpan span; /* borrowed */
  uint32_t part;

  /*< private >*/
  CaptureSpan *details; /* of @span, if @has_details */
  bool has_details;
  GString *text;
} CaptureSqlRow;

typedef struct
{
  int type;       /* SQLITE_NULL, SQLITE_INTEGER, SQLITE_FLOAT or SQLITE_TEXT */
  bool is_static; /* the text lives as long as the trace; otherwise until the row's next field is read */
  union
  {
    int64_t integer;
    double real;
    const char *text;
  };
} CaptureSqlCell;

/* capture-sql-fields.c. A field is computed only when it is read. */
CaptureSqlCell capture_sql_row_get_field (CaptureSqlRow *self, CaptureSqlField field);
uint32_t capture_sql_row_count_parts (CaptureSqlRow *self, CaptureSqlParts parts);
void capture_sql_row_clear (CaptureSqlRow *self);

static inline void
capture_sql_row_set_span (CaptureSqlRow *self, CaptureSqlSpan span)
{
  self->span = span;
  self->part = 0;
  self->has_details = false;
}
