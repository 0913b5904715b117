/* Implements capture-task-attributes.h. */
#include "capture-task-attributes.h"

#include "capture-span-attributes.h"

void
capture_attributes_put_task (CaptureBuffer *attributes, uint64_t task_id)
{
  uint8_t fields[10];

  capture_put_uint (attributes, CAPTURE_SPAN_ATTRIBUTE_TASK);
  capture_put_bytes (attributes, fields, (size_t) (capture_encode_uint (fields, task_id) - fields));
}

void
capture_attributes_put_suspensions (CaptureBuffer *attributes,
                                    int64_t start_ns,
                                    int64_t unlisted_ns,
                                    const CaptureSuspension *suspensions,
                                    guint n_suspensions)
{
  constexpr size_t MAX_UINT_SIZE = 10;
  uint8_t small[32 * MAX_UINT_SIZE];
  size_t max_size = (1 + 3 * (size_t) n_suspensions) * MAX_UINT_SIZE;
  g_autofree uint8_t *large = max_size > sizeof small ? g_malloc (max_size) : nullptr;
  uint8_t *fields = large != nullptr ? large : small;
  uint8_t *out = capture_encode_uint (fields, (uint64_t) unlisted_ns);
  int64_t last_ns = start_ns;

  if (unlisted_ns == 0 && n_suspensions == 0)
    return;

  for (guint i = 0; i < n_suspensions && last_ns != CAPTURE_TIME_MAX; i++)
    {
      int64_t from_ns = MAX (suspensions[i].from_ns, last_ns);

      out = capture_encode_uint (out, (uint64_t) (from_ns - last_ns));
      last_ns = MAX (suspensions[i].to_ns, from_ns);
      out = capture_encode_uint (out, last_ns != CAPTURE_TIME_MAX ? (uint64_t) (last_ns - from_ns) + 1 : 0);
      out = capture_encode_uint (out, suspensions[i].thread + 1U);
    }

  capture_put_uint (attributes, CAPTURE_SPAN_ATTRIBUTE_SUSPENSIONS);
  capture_put_bytes (attributes, fields, (size_t) (out - fields));
}

/* Returns an empty cursor if the span has no attribute of @kind. */
static CaptureCursor
find_fields (const CaptureSpans *self, uint32_t index, CaptureSpanAttributeKind kind)
{
  const CaptureSpanMetrics *metrics = capture_spans_get_metrics (self, index);
  CaptureCursor rest = capture_cursor (metrics->attributes, metrics->attributes_size);

  while (capture_cursor_get_remaining (&rest) > 0)
    {
      uint64_t found_kind = capture_get_uint (&rest);
      CaptureCursor fields = capture_get_bytes (&rest);

      if (found_kind == kind && !fields.bad)
        return fields;
    }

  return capture_cursor (nullptr, 0);
}

uint64_t
capture_spans_get_task_id (const CaptureSpans *self, uint32_t index)
{
  CaptureCursor fields = find_fields (self, index, CAPTURE_SPAN_ATTRIBUTE_TASK);

  return capture_get_uint (&fields);
}

typedef struct
{
  CaptureCursor fields;
  int64_t end_ns;
  int64_t unlisted_ns;
  CaptureSuspension suspension; /* the current one, within the span whatever the file says */
} SuspensionReader;

static SuspensionReader
start_reader (CaptureCursor fields, int64_t start_ns, int64_t end_ns)
{
  int64_t unlisted_ns = capture_get_time (&fields);

  return (SuspensionReader){ fields, end_ns, MIN (unlisted_ns, end_ns - start_ns), { start_ns, start_ns } };
}

static bool
read_next_suspension (SuspensionReader *self)
{
  if (capture_cursor_get_remaining (&self->fields) == 0)
    return false;

  int64_t from_ns = self->suspension.to_ns + capture_get_time (&self->fields);
  int64_t length_ns = capture_get_time (&self->fields) - 1;
  guint thread = capture_get_at_most (&self->fields, G_MAXUINT) - 1U;

  from_ns = MIN (from_ns, self->end_ns);
  self->suspension =
      (CaptureSuspension){ from_ns, length_ns < 0 ? self->end_ns : MIN (from_ns + length_ns, self->end_ns),
                           thread };
  return !self->fields.bad;
}

static SuspensionReader
start_span_reader (const CaptureSpans *self, uint32_t index, int64_t end_ns)
{
  return start_reader (find_fields (self, index, CAPTURE_SPAN_ATTRIBUTE_SUSPENSIONS),
                       self->spans[index].start_ns, end_ns);
}

int64_t
capture_spans_get_suspended_before (const CaptureSpans *self, uint32_t index, int64_t end_ns, int64_t time_ns)
{
  SuspensionReader reader = start_span_reader (self, index, end_ns);
  int64_t start_ns = self->spans[index].start_ns;
  int64_t listed_from_ns = end_ns;
  int64_t suspended_ns = 0;

  while (read_next_suspension (&reader))
    {
      listed_from_ns = MIN (listed_from_ns, reader.suspension.from_ns);
      suspended_ns += MAX (MIN (reader.suspension.to_ns, time_ns) - reader.suspension.from_ns, 0);
    }

  reader.unlisted_ns = MIN (reader.unlisted_ns, listed_from_ns - start_ns);
  if (time_ns >= listed_from_ns)
    return suspended_ns + reader.unlisted_ns;
  if (time_ns <= start_ns)
    return 0;

  return (int64_t) ((double) reader.unlisted_ns * (double) (time_ns - start_ns) /
                    (double) (listed_from_ns - start_ns));
}

void
capture_spans_list_suspensions (const CaptureSpans *self,
                                uint32_t index,
                                int64_t end_ns,
                                int64_t min_ns,
                                GArray *pauses)
{
  for (SuspensionReader reader = start_span_reader (self, index, end_ns); read_next_suspension (&reader);)
    {
      CapturePause pause = { reader.suspension.from_ns, reader.suspension.to_ns };

      if (pause.to_ns - pause.from_ns >= min_ns)
        g_array_append_val (pauses, pause);
    }
}

void
capture_span_decode_suspensions (CaptureSpan *span, CaptureCursor fields)
{
  SuspensionReader reader = start_reader (fields, span->start_ns, span->end_ns);
  int64_t listed_from_ns = span->end_ns;
  int64_t listed_ns = 0;

  if (span->suspensions == nullptr)
    span->suspensions = g_array_new (false, false, sizeof (CaptureSuspension));
  g_array_set_size (span->suspensions, 0);

  while (read_next_suspension (&reader))
    {
      g_array_append_val (span->suspensions, reader.suspension);
      listed_from_ns = MIN (listed_from_ns, reader.suspension.from_ns);
      listed_ns += reader.suspension.to_ns - reader.suspension.from_ns;
    }

  span->suspended_ns = listed_ns + MIN (reader.unlisted_ns, listed_from_ns - span->start_ns);
}
