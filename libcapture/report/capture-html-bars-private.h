/* Encodes the bars of the HTML report's lanes, at the highest resolution that fits a byte budget. */
#pragma once

#include "query/capture-lanes.h"
#include "base/capture-json.h"

/* The worst-case size of a row at the lowest resolution. The budget must allow this much per row. */
#define CAPTURE_HTML_MIN_ROW_BYTES 1200

typedef struct
{
  CaptureRow row;
  bool has_values; /* see CaptureEventClass.has_value */
} CaptureHtmlRow;

/* Adds the member "rows", with an object for each CaptureHtmlRow in @rows. Returns the largest distance in
 * nanoseconds at which spans may have been merged, or 0 if none were. Stops early if cancelled. */
double capture_html_add_rows (CaptureJsonWriter *json,
                              const CaptureStats *stats,
                              CaptureLanes *lanes,
                              GArray *rows,
                              gsize max_bytes,
                              GCancellable *cancellable);

/* Adds @value with 9 significant digits, or null if it is not finite. */
void capture_html_add_number (CaptureJsonWriter *json, const char *key, double value);
