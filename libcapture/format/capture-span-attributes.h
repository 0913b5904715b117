/* Encodes and decodes the attributes of a span: data values, work, pauses, text and so on.
 *
 * An attribute is a kind and a byte string, and readers skip unknown kinds. Times are offsets from the span's
 * start. */
#pragma once

#include "capture-spans.h"

typedef enum
{
  CAPTURE_SPAN_ATTRIBUTE_DATUM = 1,
  CAPTURE_SPAN_ATTRIBUTE_WORK = 2,
  CAPTURE_SPAN_ATTRIBUTE_PAUSE = 3,
  CAPTURE_SPAN_ATTRIBUTE_UNLISTED_PAUSES = 4, /* the total of the pauses that exceeded the size limit */
  CAPTURE_SPAN_ATTRIBUTE_VALUE = 5,
  CAPTURE_SPAN_ATTRIBUTE_TEXT = 6,
  CAPTURE_SPAN_ATTRIBUTE_PARTIAL = 7, /* only part of the span is in the trace, so it has no duration */
  CAPTURE_SPAN_ATTRIBUTE_ARGS = 8,    /* JSON in version 1, which is decoded to NAMED */
  CAPTURE_SPAN_ATTRIBUTE_FLOW = 9,
  CAPTURE_SPAN_ATTRIBUTE_PLACEHOLDER = 10,
  CAPTURE_SPAN_ATTRIBUTE_NAMED = 11, /* see capture-named-attributes.h */
  CAPTURE_SPAN_ATTRIBUTE_REAL_DATUM = 12,
  CAPTURE_SPAN_ATTRIBUTE_TASK = 16,
  CAPTURE_SPAN_ATTRIBUTE_SUSPENSIONS = 17,
} CaptureSpanAttributeKind;

void capture_attributes_put_datum (CaptureBuffer *attributes, int64_t offset_ns, CaptureValue value);
void capture_attributes_put_work (CaptureBuffer *attributes, uint64_t flops, uint64_t bytes);
void capture_attributes_put_pause (CaptureBuffer *attributes, int64_t offset_ns, int64_t length_ns);
void capture_attributes_put_unlisted_pauses (CaptureBuffer *attributes, int64_t length_ns);
void capture_attributes_put_partial (CaptureBuffer *attributes);
void capture_attributes_put_placeholder (CaptureBuffer *attributes);
void capture_attributes_put_value (CaptureBuffer *attributes, double value);
void capture_attributes_put_text (CaptureBuffer *attributes, const char *text);

/* Derives each span's metrics and flags from its attributes. The last step in building a CaptureSpans. */
void capture_spans_compute_metrics (CaptureSpans *self);

/* Appends the CapturePause entries of the span at @index that are at least @min_ns long. */
void capture_spans_list_pauses (const CaptureSpans *self, uint32_t index, int64_t min_ns, GArray *pauses);

/* Returns the total length of the listed pauses before @time_ns. */
int64_t capture_spans_get_paused_before (const CaptureSpans *self, uint32_t index, int64_t time_ns);

CaptureSpan *capture_span_new (void);

/* Overwrites @span with the span at @index. @end_ns is used if that span is open. */
void capture_spans_get_span (const CaptureSpans *self, uint32_t index, int64_t end_ns, CaptureSpan *span);
