/* Computes the fields of a row. */
#include "capture-sql-relations-private.h"
#include "capture-sql-tables-private.h"

#include "format/capture-event-class.h"
#include "format/capture-named-attributes.h"
#include "format/capture-observed-event.h"
#include "format/capture-span-attributes.h"

static const CaptureSqlCell null_cell = { SQLITE_NULL };

static CaptureSqlCell
make_integer (int64_t value)
{
  return (CaptureSqlCell){ SQLITE_INTEGER, .integer = value };
}

/* For a value that is 0 if it is unknown. */
static CaptureSqlCell
make_nonzero (int64_t value)
{
  return value != 0 ? make_integer (value) : null_cell;
}

static CaptureSqlCell
make_real (double value)
{
  return (CaptureSqlCell){ SQLITE_FLOAT, .real = value };
}

static CaptureSqlCell
make_unsigned (uint64_t value)
{
  return value <= INT64_MAX ? make_integer ((int64_t) value) : make_real ((double) value);
}

static CaptureSqlCell
make_static_text (const char *text)
{
  return text != nullptr ? (CaptureSqlCell){ SQLITE_TEXT, true, .text = text } : null_cell;
}

/* For a text that is empty if it is unknown. */
static CaptureSqlCell
make_nonempty (const char *text)
{
  return text != nullptr && *text != '\0' ? make_static_text (text) : null_cell;
}

static CaptureSqlCell
make_temporary_text (const char *text)
{
  return text != nullptr ? (CaptureSqlCell){ SQLITE_TEXT, .text = text } : null_cell;
}

static CaptureSqlSnapshot *
get_snapshot (const CaptureSqlRow *self)
{
  return self->span.block->location.stream->snapshot;
}

static const CaptureSpan *
get_details (CaptureSqlRow *self)
{
  if (self->details == nullptr)
    self->details = capture_span_new ();
  if (!self->has_details)
    capture_spans_get_span (self->span.block->spans, self->span.index, capture_sql_span_get_end (self->span),
                            self->details);

  self->has_details = true;
  return self->details;
}

void
capture_sql_row_clear (CaptureSqlRow *self)
{
  g_clear_pointer (&self->details, capture_span_free);
  if (self->text != nullptr)
    g_string_free (g_steal_pointer (&self->text), true);
}

/* Returns the call path of the frame around @path, or nullptr if there is none. */
static const CaptureCallPath *
get_calling_frame (const CaptureSqlRow *self, const CaptureCallPath *path)
{
  const CaptureCallPath *parent = &self->span.block->spans->call_paths[path->parent];

  return path->parent != 0 && parent->site->event->kind == CAPTURE_EVENT_STACK_FRAME ? parent : nullptr;
}

uint32_t
capture_sql_row_count_parts (CaptureSqlRow *self, CaptureSqlParts parts)
{
  uint32_t n_frames = 0;

  if (parts == CAPTURE_PARTS_DATA)
    return self->span.block->spans->is_plain ? 0 : get_details (self)->data->len;

  for (const CaptureCallPath *path = capture_sql_span_get_call_path (self->span);
       (path = get_calling_frame (self, path)) != nullptr;)
    n_frames++;

  return n_frames;
}

static CaptureSqlCell
get_frame_field (const CaptureSqlRow *self, CaptureSqlField field, uint32_t frame_index)
{
  const CaptureCallPath *callee = capture_sql_span_get_call_path (self->span);

  for (; frame_index > 0; frame_index--)
    callee = get_calling_frame (self, callee);

  const CaptureCallPath *path = get_calling_frame (self, callee);
  if (path == nullptr)
    return null_cell;

  CaptureStackFrame frame =
      capture_catalog_get_stack_frame (get_snapshot (self)->catalog, path->site->event, callee->site);
  if (field == CAPTURE_FIELD_FRAME_LINE)
    return make_nonzero (frame.line);

  return make_nonempty (field == CAPTURE_FIELD_FRAME_FUNCTION ? frame.function
                        : field == CAPTURE_FIELD_FRAME_MODULE ? frame.module
                                                              : frame.file);
}

static CaptureSqlCell
get_zone_name (const CaptureSqlRow *self)
{
  const CaptureCallPath *paths = self->span.block->spans->call_paths;

  for (uint32_t i = capture_sql_span_get_call_path (self->span)->parent; i != 0; i = paths[i].parent)
    if (capture_event_get_class (paths[i].site->event)->is_span)
      return make_static_text (paths[i].site->event->name);

  return null_cell;
}

static CaptureSqlCell
get_stall_field (const CaptureSqlRow *self, CaptureSqlField field)
{
  const CaptureStall *stall = capture_catalog_get_stall (get_snapshot (self)->catalog,
                                                         capture_sql_span_get_call_path (self->span)->event);

  if (field == CAPTURE_FIELD_CAUSE)
    return make_static_text (
        capture_cause_kind_get_name (stall != nullptr ? stall->kind : CAPTURE_CAUSE_UNKNOWN));
  if (stall == nullptr)
    return null_cell;
  if (field == CAPTURE_FIELD_LOCK_ADDRESS)
    return make_nonzero ((int64_t) stall->lock_address);
  if (field == CAPTURE_FIELD_OWNER_TID)
    return make_nonzero (stall->owner.tid);

  return make_nonempty (field == CAPTURE_FIELD_SYSCALL ? stall->syscall
                        : field == CAPTURE_FIELD_PATH  ? stall->path
                                                       : stall->lock_name);
}

/* A stall is directly inside a state, and is the second call path from the root. */
static CaptureSqlCell
get_stall_id (const CaptureSqlRow *self)
{
  const CaptureCallPath *path = capture_sql_span_get_call_path (self->span);

  while (path->depth > 1)
    path = &self->span.block->spans->call_paths[path->parent];

  return path->site->event->kind == CAPTURE_EVENT_STALL
             ? make_nonzero (capture_sql_span_get_ancestor_id (self->span, 1))
             : null_cell;
}

static CaptureSqlCell
get_thread_field (const CaptureSqlRow *self, CaptureSqlField field)
{
  guint id = capture_sql_span_get_decoded (self->span)->thread;
  const CaptureSqlThread *thread = capture_sql_snapshot_get_thread (get_snapshot (self), id);

  if (thread == nullptr)
    return null_cell;

  return make_integer (field == CAPTURE_FIELD_PID   ? thread->pid
                       : field == CAPTURE_FIELD_TID ? thread->tid
                                                    : id);
}

static const char *
get_state_name (CaptureSpanFlags flags)
{
  if (flags & CAPTURE_SPAN_OPEN)
    return "unfinished";
  if (flags & CAPTURE_SPAN_END_LOST)
    return "untimed";

  return flags & CAPTURE_SPAN_CUT ? "cut" : "finished";
}

static bool
has_key (CaptureAttributeIterator iterator, const char *key)
{
  for (CaptureAttribute attribute; capture_attribute_iterator_next (&iterator, &attribute);)
    if (g_str_equal (attribute.key, key))
      return true;

  return false;
}

/* Of the values of a key that an import repeated, the last applies, whereas SQLite would find the first. */
static CaptureSqlCell
get_attributes (CaptureSqlRow *self)
{
  CaptureAttributeIterator iterator =
      capture_spans_iterate_attributes (self->span.block->spans, self->span.index);
  CaptureAttribute attribute;

  if (!capture_attribute_iterator_next (&iterator, &attribute))
    return make_static_text ("{}");

  self->text = self->text != nullptr ? g_string_truncate (self->text, 0) : g_string_new (nullptr);
  CaptureJsonWriter json = capture_json_writer_for_string (self->text, CAPTURE_JSON_COMPACT);
  capture_json_begin_object (&json, nullptr);
  do
    if (!has_key (iterator, attribute.key))
      {
        capture_json_add_key (&json, attribute.key, strlen (attribute.key));
        capture_json_add_value (&json, nullptr, &attribute.value);
      }
  while (capture_attribute_iterator_next (&iterator, &attribute));
  capture_json_end_object (&json);

  return make_temporary_text (self->text->str);
}

static CaptureSqlCell
get_datum_field (CaptureSqlRow *self, CaptureSqlField field)
{
  const CaptureDatum *datum = &g_array_index (get_details (self)->data, CaptureDatum, self->part);

  if (field == CAPTURE_FIELD_DATUM_TIME)
    return make_integer (datum->time_ns);

  return datum->value.type == CAPTURE_VALUE_INTEGER ? make_integer (datum->value.integer)
                                                    : make_real (datum->value.real);
}

CaptureSqlCell
capture_sql_row_get_field (CaptureSqlRow *self, CaptureSqlField field)
{
  const CaptureSpans *spans = self->span.block->spans;
  const CaptureSqlStream *stream = self->span.block->location.stream;
  const CaptureDecodedSpan *span = capture_sql_span_get_decoded (self->span);
  const CaptureCallPath *path = &spans->call_paths[span->call_path];
  const CaptureSpanMetrics *metrics = capture_spans_get_metrics (spans, self->span.index);

  switch (field)
    {
    case CAPTURE_FIELD_NAME:
      return make_static_text (path->site->event->name);
    case CAPTURE_FIELD_GROUP:
      return make_static_text (path->site->event->group);
    case CAPTURE_FIELD_KIND:
      return make_static_text (capture_event_get_class (path->site->event)->name);
    case CAPTURE_FIELD_FILE:
      return make_nonempty (path->site->file);
    case CAPTURE_FIELD_LINE:
      return make_nonzero (path->site->line);
    case CAPTURE_FIELD_PID:
    case CAPTURE_FIELD_TID:
    case CAPTURE_FIELD_THREAD_ID:
      return get_thread_field (self, field);
    case CAPTURE_FIELD_DEPTH:
      if (stream->is_nested)
        return make_integer (path->depth);
      return capture_site_is_in_task (path->site) ? make_integer (path->site->depth) : null_cell;
    case CAPTURE_FIELD_THREAD_STATE:
      return make_static_text (
          capture_thread_state_get_name (capture_event_get_thread_state (path->site->event)));
    case CAPTURE_FIELD_CAUSE:
    case CAPTURE_FIELD_SYSCALL:
    case CAPTURE_FIELD_PATH:
    case CAPTURE_FIELD_LOCK_NAME:
    case CAPTURE_FIELD_LOCK_ADDRESS:
    case CAPTURE_FIELD_OWNER_TID:
      return get_stall_field (self, field);
    case CAPTURE_FIELD_ZONE_NAME:
      return get_zone_name (self);
    case CAPTURE_FIELD_SAMPLED_FUNCTION:
      return get_frame_field (self, CAPTURE_FIELD_FRAME_FUNCTION, 0);
    case CAPTURE_FIELD_SAMPLED_MODULE:
      return get_frame_field (self, CAPTURE_FIELD_FRAME_MODULE, 0);
    case CAPTURE_FIELD_ID:
      return make_integer (capture_sql_span_get_id (self->span));
    case CAPTURE_FIELD_PARENT_ID:
      return make_nonzero (capture_sql_span_get_parent_id (self->span));
    case CAPTURE_FIELD_START:
      return make_integer (span->start_ns);
    case CAPTURE_FIELD_END:
      return span->flags & CAPTURE_SPAN_OPEN ? null_cell : make_integer (span->end_ns);
    case CAPTURE_FIELD_DURATION:
      return span->flags & (CAPTURE_SPAN_OPEN | CAPTURE_SPAN_END_LOST)
                 ? null_cell
                 : make_integer (span->end_ns - span->start_ns - metrics->paused_ns);
    case CAPTURE_FIELD_SELF:
      return make_integer (capture_sql_span_get_self_ns (self->span));
    case CAPTURE_FIELD_PAUSED:
      return make_integer (metrics->paused_ns);
    case CAPTURE_FIELD_TASK_ID:
      return capture_site_is_in_task (path->site) || path->site->event->kind == CAPTURE_EVENT_TASK_RUN
                 ? make_integer ((int64_t) capture_spans_get_task_id (spans, self->span.index))
                 : null_cell;
    case CAPTURE_FIELD_SUSPENDED:
      return capture_site_is_in_task (path->site) ? make_integer (get_details (self)->suspended_ns)
                                                  : null_cell;
    case CAPTURE_FIELD_SPAN_STATE:
      return make_static_text (get_state_name (span->flags));
    case CAPTURE_FIELD_FLOPS:
      return make_unsigned (metrics->flops);
    case CAPTURE_FIELD_BYTES:
      return make_unsigned (metrics->bytes);
    case CAPTURE_FIELD_VALUE:
      return metrics->has_value ? make_real (metrics->value) : null_cell;
    case CAPTURE_FIELD_BUDGET:
      return metrics->value > 0 && metrics->value < 0x1p63 ? make_integer ((int64_t) metrics->value)
                                                           : null_cell;
    case CAPTURE_FIELD_TEXT:
      return make_temporary_text (get_details (self)->text);
    case CAPTURE_FIELD_ATTRIBUTES:
      return get_attributes (self);
    case CAPTURE_FIELD_SAMPLE_ID:
      return stream->view.id.kind == CAPTURE_STREAM_SAMPLES
                 ? make_integer (capture_sql_span_get_id (self->span))
                 : null_cell;
    case CAPTURE_FIELD_STALL_ID:
      return get_stall_id (self);
    case CAPTURE_FIELD_PART_INDEX:
      return make_integer (self->part);
    case CAPTURE_FIELD_FRAME_FUNCTION:
    case CAPTURE_FIELD_FRAME_MODULE:
    case CAPTURE_FIELD_FRAME_FILE:
    case CAPTURE_FIELD_FRAME_LINE:
      return get_frame_field (self, field, self->part);
    case CAPTURE_FIELD_DATUM_TIME:
    case CAPTURE_FIELD_DATUM_VALUE:
      return get_datum_field (self, field);
    }

  g_assert_not_reached ();
}
