/* Prints the result of an SQL query while it is computed, in constant memory. */
#pragma once

#include "capture-trace.h"

#include <stdio.h>

typedef enum
{
  CAPTURE_QUERY_FORMAT_TABLE,
  CAPTURE_QUERY_FORMAT_CSV,
  CAPTURE_QUERY_FORMAT_JSON,
} CaptureQueryFormat;

/* Stops at the first failed write, which sets the error flag of @out. Returns false and sets @error if the
 * query fails, in which case a JSON array is left unterminated. */
bool capture_query_print (CaptureQuery *query,
                          CaptureQueryFormat format,
                          FILE *out,
                          GCancellable *cancellable,
                          GError **error);

/* Returns a value of the current row as text, which is valid until the next step or use of @text. */
const char *
capture_query_format_value (CaptureQuery *query, guint column, CaptureQueryType type, GString *text);

/* The parts of the CSV format, for rows that have been read already. A cell ends with its separator. */
void capture_query_print_csv_header (CaptureQuery *query, FILE *out);
void capture_query_print_csv_cell (CaptureQueryType type,
                                   const char *text,
                                   guint column,
                                   guint n_columns,
                                   FILE *out);
