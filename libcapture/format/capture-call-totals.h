/* The measured totals of each function, in a trace whose spans are only an estimate of its call paths. They
 * are the last field of the weight entry. */
#pragma once

#include "capture-catalog.h"

typedef struct
{
  uint64_t count;  /* 0 if it is unknown */
  int64_t time_ns; /* including callees, with recursion counted once; 0 if it is unknown */
} CaptureCallTotal;

/* Appends one function to @totals. */
void capture_call_totals_put (CaptureBuffer *totals, guint site, CaptureCallTotal total);

/* Appends a weight entry for times, with the @size bytes of @totals, which may be none. */
void capture_catalog_encode_call_totals (CaptureBuffer *out, const void *totals, size_t size);

/* Returns a new reference, or nullptr if the trace's call paths are not estimates. */
GBytes *capture_catalog_get_call_totals (CaptureCatalog *self);

/* The same as an array of CaptureCallTotal, by event id. It may be shorter than the list of events. */
GArray *capture_catalog_list_call_totals (CaptureCatalog *self);
