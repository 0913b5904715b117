/* Encodes and decodes an async block: spans that are already paired and may overlap. Signals use the same
 * encoding.
 *
 * A block holds finished spans, in any order, and the changes to the set of open spans (capture-open-set.h).
 * The spans that share a site and a thread form a series. Their fields are stored series by series, as
 * sequences, so regular durations and values take almost no space however the series interleave. */
#pragma once

#include "capture-attribute-table.h"
#include "capture-stream-class.h"

constexpr size_t CAPTURE_ASYNC_SPANS_PER_BLOCK = 16384;

typedef struct
{
  guint site;
  guint slot; /* unique among the open spans of its event */
  guint thread;
  int64_t start_ns;
  CaptureBuffer attributes;
} CaptureAsyncSpan;

/* What a signal has in addition. The value and the text decode to attributes. */
typedef struct
{
  bool is_contiguous; /* it normally starts where the previous span of @event ended */
  bool has_value;
  guint event;
  double value;
  const char *text; /* or nullptr */
} CaptureSignalFields;

/* How the values of a series are stored. */
enum
{
  CAPTURE_SERIES_PLAIN,
  CAPTURE_SERIES_TEXT,
  CAPTURE_SERIES_REAL,    /* the bits of a double */
  CAPTURE_SERIES_DECIMAL, /* plus n: the value times 10^n, which is an integer */
  CAPTURE_SERIES_MAX_TYPE = CAPTURE_SERIES_DECIMAL + 6,
};

/* Spans to be listed as opened or closed. A zeroed list is empty. */
typedef struct
{
  CaptureBuffer entries;
  CaptureBuffer attributes;
} CaptureSpanList;

/* A zeroed encoder is empty. */
typedef struct
{
  CaptureExtent extent;
  CaptureSpanList closed;
  CaptureSpanList opened;
  CaptureBuffer spans;
  CaptureBuffer series;
  CaptureMap series_numbers; /* from a site and a type, and a thread, to the series' index plus 1 */
  CaptureMap event_series;   /* from an event to the number of its first contiguous series */
  uint64_t last_key;         /* these cache the last lookup in series_numbers, unless last_series is null */
  struct _CaptureSeries *last_series;
  CaptureBuffer texts;
  CaptureAttributeEncoder attributes;
} CaptureAsyncEncoder;

void capture_async_encoder_add (CaptureAsyncEncoder *self,
                                const CaptureAsyncSpan *span,
                                int64_t end_ns,
                                guint end_thread);

/* If @span has attributes, @fields must have no value and no text. */
void capture_async_encoder_add_signal (CaptureAsyncEncoder *self,
                                       const CaptureAsyncSpan *span,
                                       int64_t end_ns,
                                       guint end_thread,
                                       const CaptureSignalFields *fields);

/* Listing a span as open again replaces its attributes. */
void capture_async_encoder_add_opened (CaptureAsyncEncoder *self, const CaptureAsyncSpan *span);
void capture_async_encoder_add_closed (CaptureAsyncEncoder *self, const CaptureAsyncSpan *span);
bool capture_async_encoder_is_empty (const CaptureAsyncEncoder *self);

static inline bool
capture_async_encoder_is_full (const CaptureAsyncEncoder *self)
{
  return self->extent.n_spans >= CAPTURE_ASYNC_SPANS_PER_BLOCK ||
         self->attributes.size + self->texts.size >= (size_t) 1024 * 1024;
}

/* Replaces @block with the finished block, and resets the encoder. */
void capture_async_encoder_finish (CaptureAsyncEncoder *self,
                                   CaptureStreamId stream,
                                   int64_t now_ns,
                                   CaptureBuffer *block);
void capture_async_encoder_clear (CaptureAsyncEncoder *self);

/* Returns the power of ten by which the values of a series of a decimal @type are multiplied. */
static inline double
capture_series_get_scale (uint64_t type)
{
  static const double scales[] = { 1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6 };

  return scales[type - CAPTURE_SERIES_DECIMAL];
}

/* These decode the finished spans. They return null if @payload is malformed. */
CaptureSpans *capture_async_block_decode (const CaptureStreamClass *stream_class,
                                          CaptureCursor payload,
                                          CaptureCatalog *catalog);
CaptureSpans *capture_async_block_decode_v1 (const CaptureStreamClass *stream_class,
                                             CaptureCursor payload,
                                             CaptureCatalog *catalog);

/* Appends @span to @spans, which has capacity for it. @call_paths is a cache that starts empty. Returns false
 * if the span's site is undefined. */
bool capture_spans_add_async_span (CaptureSpans *spans,
                                   CaptureMap *call_paths,
                                   CaptureCatalog *catalog,
                                   const CaptureAsyncSpan *span,
                                   int64_t end_ns,
                                   guint flags);
