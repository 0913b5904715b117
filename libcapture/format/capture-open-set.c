#include "capture-open-set.h"

#include "base/capture-id-table.h"
#include "capture-sequence.h"
#include "capture-span-attributes.h"

/* A list is padded to this density, so that a small file cannot exhaust a reader's memory. */
static constexpr size_t MAX_SPANS_PER_BYTE = 4;

/* A list of closed spans has only the fields before FIELD_THREAD. */
enum
{
  FIELD_SITE,
  FIELD_SLOT,
  FIELD_THREAD,
  FIELD_START,
  FIELD_ATTRIBUTES_SIZE,
  N_FIELDS,
};

typedef struct
{
  CaptureIdLink link;
  GList by_age;
  CaptureAsyncSpan span;
} OpenSpan;

struct _CaptureOpenSet
{
  CaptureIdTable by_key;
  GQueue by_age;
};

void
capture_span_list_add (CaptureSpanList *self, const CaptureAsyncSpan *span)
{
  const uint64_t fields[N_FIELDS] = { span->site, span->slot, span->thread, (uint64_t) span->start_ns,
                                      span->attributes.size };

  capture_put_raw (&self->entries, fields, sizeof fields);
  capture_put_raw (&self->attributes, span->attributes.data, span->attributes.size);
}

void
capture_span_list_clear (CaptureSpanList *self)
{
  capture_buffer_clear (&self->entries);
  capture_buffer_clear (&self->attributes);
}

void
capture_put_span_list (CaptureBuffer *out, const CaptureSpanList *list, bool is_opened)
{
  const uint64_t *entries = (const uint64_t *) (void *) list->entries.data;
  size_t n_spans = list->entries.size / (N_FIELDS * sizeof *entries);
  g_autofree uint64_t *numbers = g_new (uint64_t, n_spans);
  g_auto (CaptureBuffer) bytes = {};

  if (n_spans == 0)
    {
      capture_put_uint (out, 0);
      return;
    }

  capture_put_uint (&bytes, n_spans);
  for (size_t field = 0; field < (is_opened ? N_FIELDS : FIELD_THREAD); field++)
    {
      for (size_t i = 0; i < n_spans; i++)
        numbers[i] = entries[i * N_FIELDS + field];
      capture_put_sequence (&bytes, numbers, n_spans);
    }

  if (is_opened)
    capture_put_column (&bytes, &list->attributes);
  while (is_opened && bytes.size * MAX_SPANS_PER_BYTE < n_spans)
    capture_put_uint (&bytes, 0);
  capture_put_bytes (out, bytes.data, bytes.size);
}

static uint64_t
get_key (guint site, guint slot)
{
  return (uint64_t) site << 32 | slot;
}

static void
free_span (CaptureOpenSet *self, OpenSpan *open)
{
  if (open == nullptr)
    return;

  g_queue_unlink (&self->by_age, &open->by_age);
  capture_buffer_clear (&open->span.attributes);
  g_free (open);
}

static void
add_span (CaptureOpenSet *self, CaptureAsyncSpan span, CaptureCursor attributes)
{
  OpenSpan *open = g_new (OpenSpan, 1);

  *open = (OpenSpan){ { get_key (span.site, span.slot) }, { open }, span };
  capture_put_raw (&open->span.attributes, attributes.at, capture_cursor_get_remaining (&attributes));
  g_queue_push_tail_link (&self->by_age, &open->by_age);
  free_span (self, (OpenSpan *) capture_id_table_insert (&self->by_key, &open->link));
}

static void
remove_span (CaptureOpenSet *self, guint site, guint slot)
{
  free_span (self, (OpenSpan *) capture_id_table_remove (&self->by_key, get_key (site, slot)));
}

CaptureOpenSet *
capture_open_set_new (void)
{
  return g_new0 (CaptureOpenSet, 1);
}

void
capture_open_set_free (CaptureOpenSet *self)
{
  while (self->by_age.head != nullptr)
    free_span (self, self->by_age.head->data);
  capture_id_table_clear (&self->by_key);
  g_free (self);
}

guint
capture_open_set_get_size (const CaptureOpenSet *self)
{
  return self->by_age.length;
}

/* Returns @n_fields arrays of @n_spans numbers, in one allocation. */
static uint64_t *
read_fields (CaptureCursor *list, size_t n_spans, size_t n_fields)
{
  uint64_t *fields = g_new (uint64_t, n_fields *n_spans);

  for (size_t field = 0; field < n_fields; field++)
    capture_get_sequence (list, fields + field * n_spans, n_spans);

  return fields;
}

bool
capture_open_set_add (CaptureOpenSet *self, CaptureCursor opened)
{
  size_t size = capture_cursor_get_remaining (&opened);
  size_t n_spans = size > 0 ? capture_get_at_most (&opened, size * MAX_SPANS_PER_BYTE) : 0;
  g_auto (CaptureBuffer) column = {};

  if (n_spans == 0)
    return !opened.bad;

  g_autofree uint64_t *fields = read_fields (&opened, n_spans, N_FIELDS);
  capture_get_column (&opened, &column);
  CaptureCursor attributes = capture_buffer_read (&column);

  for (const uint64_t *entry = fields; entry < fields + n_spans; entry++)
    {
      uint64_t attributes_size = entry[FIELD_ATTRIBUTES_SIZE * n_spans];
      CaptureAsyncSpan span = { (guint) entry[FIELD_SITE * n_spans], (guint) entry[FIELD_SLOT * n_spans],
                                (guint) entry[FIELD_THREAD * n_spans],
                                capture_check_time (&opened, entry[FIELD_START * n_spans]) };

      if (opened.bad || attributes_size > capture_cursor_get_remaining (&attributes))
        return false;

      CaptureCursor own = capture_cursor (attributes.at, (size_t) attributes_size);
      add_span (self, span, own);
      attributes.at = own.end;
    }

  return true;
}

/* A writer closes only spans that it has listed, but their blocks may be missing from a corrupt file. */
static bool
remove_spans (CaptureOpenSet *self, CaptureCursor closed)
{
  size_t max_spans = (size_t) self->by_age.length + 2 * (size_t) CAPTURE_MAX_BLOCK_RECORDS;
  size_t n_spans = capture_cursor_get_remaining (&closed) > 0 ? capture_get_at_most (&closed, max_spans) : 0;

  if (n_spans == 0)
    return !closed.bad;

  g_autofree uint64_t *fields = read_fields (&closed, n_spans, FIELD_THREAD);
  for (size_t i = 0; i < n_spans && !closed.bad; i++)
    remove_span (self, (guint) fields[FIELD_SITE * n_spans + i], (guint) fields[FIELD_SLOT * n_spans + i]);

  return !closed.bad;
}

static bool
apply_v1_columns (CaptureOpenSet *self, CaptureCursor payload)
{
  g_auto (CaptureBuffer) closed_column = {};
  g_auto (CaptureBuffer) opened_column = {};

  capture_get_column (&payload, &closed_column);
  capture_get_column (&payload, &opened_column);
  if (payload.bad)
    return false;

  CaptureCursor closed = capture_buffer_read (&closed_column);
  while (capture_cursor_get_remaining (&closed) > 0)
    {
      guint site = capture_get_at_most (&closed, G_MAXUINT);

      remove_span (self, site, capture_get_at_most (&closed, G_MAXUINT));
    }

  CaptureCursor opened = capture_buffer_read (&opened_column);
  while (!closed.bad && capture_cursor_get_remaining (&opened) > 0)
    {
      CaptureAsyncSpan span = { .site = capture_get_at_most (&opened, G_MAXUINT) };

      span.slot = capture_get_at_most (&opened, G_MAXUINT);
      span.thread = capture_get_at_most (&opened, G_MAXUINT);
      span.start_ns = capture_get_time (&opened);
      CaptureCursor attributes = capture_get_bytes (&opened);
      if (!opened.bad)
        add_span (self, span, attributes);
    }

  return !closed.bad && !opened.bad;
}

bool
capture_open_set_apply_block (CaptureOpenSet *self, CaptureCursor payload, bool is_v1)
{
  capture_get_uint (&payload);
  capture_get_extent (&payload);
  if (is_v1)
    return apply_v1_columns (self, payload);

  CaptureCursor closed = capture_get_bytes (&payload);
  CaptureCursor opened = capture_get_bytes (&payload);

  return !payload.bad && remove_spans (self, closed) && capture_open_set_add (self, opened);
}

void
capture_open_set_dump (const CaptureOpenSet *self, CaptureBuffer *out)
{
  CaptureSpanList list = {};

  for (const GList *link = self->by_age.head; link != nullptr; link = link->next)
    capture_span_list_add (&list, &((const OpenSpan *) link->data)->span);
  capture_put_span_list (out, &list, true);
  capture_span_list_clear (&list);
}

CaptureSpans *
capture_open_set_to_spans (const CaptureOpenSet *self, CaptureCatalog *catalog)
{
  CaptureSpans *spans = capture_spans_new (self->by_age.length);
  g_auto (CaptureMap) call_paths = {};

  for (const GList *link = self->by_age.head; link != nullptr; link = link->next)
    {
      const CaptureAsyncSpan *span = &((const OpenSpan *) link->data)->span;

      if (!capture_spans_add_async_span (spans, &call_paths, catalog, span, 0, CAPTURE_SPAN_OPEN) ||
          span->attributes.size == 0)
        continue;

      capture_put_uint (&spans->attributes, spans->n_spans - 1);
      capture_put_bytes (&spans->attributes, span->attributes.data, span->attributes.size);
    }
  capture_spans_compute_metrics (spans);

  return spans;
}
