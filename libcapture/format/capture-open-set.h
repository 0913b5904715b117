/* The open spans of a stream of async blocks, and the lists in which blocks store the changes to that set.
 *
 * A block lists spans that have opened, and those listed earlier that have closed. So a truncated file has
 * its open spans, and each span is written at most twice. Not thread-safe. */
#pragma once

#include "capture-async-block.h"

void capture_span_list_add (CaptureSpanList *self, const CaptureAsyncSpan *span);
void capture_span_list_clear (CaptureSpanList *self);

/* Appends the list as a byte string. Unless @is_opened, it stores only the sites and the slots. */
void capture_put_span_list (CaptureBuffer *out, const CaptureSpanList *list, bool is_opened);

typedef struct _CaptureOpenSet CaptureOpenSet;

CaptureOpenSet *capture_open_set_new (void);
void capture_open_set_free (CaptureOpenSet *self);
guint capture_open_set_get_size (const CaptureOpenSet *self);

/* Returns false if the block is malformed. @is_v1 selects the encoding of file version 1. */
bool capture_open_set_apply_block (CaptureOpenSet *self, CaptureCursor payload, bool is_v1);

/* The first appends the set as a list of opened spans. The second adds the content of that byte string. */
void capture_open_set_dump (const CaptureOpenSet *self, CaptureBuffer *out);
bool capture_open_set_add (CaptureOpenSet *self, CaptureCursor opened);

/* The spans are in the order in which they were listed. */
CaptureSpans *capture_open_set_to_spans (const CaptureOpenSet *self, CaptureCatalog *catalog);
