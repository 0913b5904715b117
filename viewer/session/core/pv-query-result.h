/* The rows of an SQL query as text, up to a limit, or its error. Reference counted and immutable. */
#pragma once

#include "format/capture-span.h"

typedef struct
{
  char *error;         /* nullptr if the query succeeded */
  gssize error_offset; /* in bytes of the SQL, or -1 */
  guint row_count;
  guint column_count;
  bool is_truncated;
  int64_t elapsed_us;

  /*< private >*/
  CaptureQuery *query;
  GStringChunk *texts;
  GArray *cells;
  int id_column; /* these two are -1 if there is none */
  int time_column;
} PvQueryResult;

/* Runs the query. Blocks, so call it on a worker. */
PvQueryResult *pv_query_result_new (CaptureTrace *trace, const char *sql, GCancellable *cancellable);
PvQueryResult *pv_query_result_ref (PvQueryResult *self);
void pv_query_result_unref (PvQueryResult *self);

const char *pv_query_result_get_column_name (const PvQueryResult *self, guint column);

/* Whether the column has a number and no text. O(rows). */
bool pv_query_result_is_column_numeric (const PvQueryResult *self, guint column);

/* Returns nullptr for NULL, or if @row or @column is out of range. */
const char *pv_query_result_get_text (const PvQueryResult *self, guint row, guint column);

/* The same as printable text of limited length, which is never nullptr. */
char *pv_query_result_format (const PvQueryResult *self, guint row, guint column);

/* Returns false unless the cell is an integer. */
bool pv_query_result_get_integer (const PvQueryResult *self, guint row, guint column, int64_t *value);

/* Returns the span whose id is in @row, or nullptr. May block on disk I/O. Only one thread at a time may call
 * it. */
CaptureSpan *pv_query_result_find_span (PvQueryResult *self, guint row);

/* Returns false unless @row has a column start_ns or time_ns. */
bool pv_query_result_get_time (const PvQueryResult *self, guint row, int64_t *time_ns);

char *pv_query_result_to_csv (const PvQueryResult *self);
