/* A search for spans by duration and attributes, such as `request > 5ms and user = "ana"`, and its SQL.
 *
 * It is a list of terms, joined by "and". A term is NAME, [NAME] OPERATOR TIME, or KEY OPERATOR VALUE. */
#pragma once

#include "capture-trace.h"

/* The columns of the SQL's result. Its rows are sorted by descending duration. */
typedef enum
{
  PV_MATCH_COLUMN_NAME,
  PV_MATCH_COLUMN_DURATION,
  PV_MATCH_COLUMN_START,
  PV_MATCH_COLUMN_THREAD, /* a CaptureThread.id */
  PV_MATCH_COLUMN_ATTRIBUTES,
  PV_N_MATCH_COLUMNS, /* followed by the span's id */
} PvMatchColumn;

typedef struct
{
  char *name; /* of the event, or "" */
  char *sql;
} PvSpanCondition;

/* Returns nullptr unless @text has a comparison and every term is valid. Also returns nullptr if @text is
 * part of an event's name in @stats, as "array<3" may be. */
PvSpanCondition *pv_span_condition_parse (const char *text, const CaptureStats *stats);
void pv_span_condition_free (PvSpanCondition *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PvSpanCondition, pv_span_condition_free)
