/* Writes each process's counters, marks, frames and log lines. They are stored as spans, so that the index
 * and the lanes need no special case: a counter's value lasts until the next, and a mark has length 0. */
#include "capture-writer-internal.h"

#include <math.h>

#include "format/capture-span-attributes.h"

/* The state of one event in one process: a counter's current value, or the current frame. */
typedef struct _CaptureSignalEvent
{
  CaptureSignalWriter *signals;
  CaptureAsyncSpan span;
  CaptureSignalFields fields;
  bool is_counter;
  bool is_open;
  bool is_listed;  /* an earlier block lists it as open */
  bool is_changed; /* it is in changed_counters */
} CurrentSpan;

struct _CaptureSignalWriter
{
  CaptureAsyncEncoder encoder;
  GPtrArray *current_spans;
  CaptureMap current_numbers;  /* from an event id to its index in current_spans plus 1 */
  GPtrArray *changed_counters; /* those that have been set since the last block */
  CaptureBuffer attributes;
};

void
capture_signal_writer_free (CaptureSignalWriter *self)
{
  g_ptr_array_unref (self->current_spans);
  capture_map_clear (&self->current_numbers);
  g_ptr_array_unref (self->changed_counters);
  capture_async_encoder_clear (&self->encoder);
  capture_buffer_clear (&self->attributes);
  g_free (self);
}

static CurrentSpan *
find_current (const CaptureSignalWriter *signals, guint event)
{
  uint32_t number = signals != nullptr ? capture_map_find (&signals->current_numbers, 0, event) : 0;

  return number != 0 ? g_ptr_array_index (signals->current_spans, number - 1) : nullptr;
}

static void
list_changed_counters (CaptureSignalWriter *signals)
{
  for (guint i = 0; i < signals->changed_counters->len; i++)
    {
      CurrentSpan *current = g_ptr_array_index (signals->changed_counters, i);
      CaptureAsyncSpan span = current->span;

      current->is_changed = false;
      if (!current->is_open)
        continue;

      signals->attributes.size = 0;
      capture_attributes_put_value (&signals->attributes, current->fields.value);
      span.attributes = signals->attributes;
      capture_async_encoder_add_opened (&signals->encoder, &span);
      current->is_listed = true;
    }

  g_ptr_array_set_size (signals->changed_counters, 0);
}

void
capture_writer_flush_signals (CaptureWriter *self, CaptureWriterProcess *process)
{
  CaptureSignalWriter *signals = process->signals;

  if (signals == nullptr)
    return;

  list_changed_counters (signals);
  capture_writer_write_async_block (self, &signals->encoder,
                                    (CaptureStreamId){ CAPTURE_STREAM_SIGNALS, process->definition.id });

  /* Release the buffers of ended processes: a server may fork for each request. */
  if (process->definition.end_ns != CAPTURE_NO_END)
    capture_async_encoder_clear (&signals->encoder);
}

G_GNUC_NO_INLINE static void
cache_current (CaptureWriter *self, CaptureWriterSite *site, guint process_id)
{
  CaptureWriterProcess *process = g_ptr_array_index (self->processes, process_id);
  CaptureSignalWriter *signals = process->signals;

  site->signal_process = process_id;
  site->signal_event = find_current (signals, site->event);
  if (site->signal_event != nullptr)
    return;

  if (signals == nullptr)
    {
      signals = process->signals = g_new0 (CaptureSignalWriter, 1);
      signals->current_spans = g_ptr_array_new_with_free_func (g_free);
      signals->changed_counters = g_ptr_array_new ();
    }

  site->signal_event = g_new (CurrentSpan, 1);
  *site->signal_event = (CurrentSpan){ signals, .fields = { .is_contiguous = true, .event = site->event } };
  g_ptr_array_add (signals->current_spans, site->signal_event);
  capture_map_add (&signals->current_numbers, 0, site->event, signals->current_spans->len);
}

/* Returns the state of the site's event in the thread's process, and clamps @time_ns. */
G_ALWAYS_INLINE static inline CurrentSpan *
prepare_signal (CaptureWriter *self, guint thread, guint site_id, int64_t *time_ns)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  CaptureWriterSite *site = capture_writer_get_site (self, site_id);

  if (G_UNLIKELY (site->signal_event == nullptr || site->signal_process != zones->thread.process))
    cache_current (self, site, zones->thread.process);

  CurrentSpan *current = site->signal_event;
  if (G_UNLIKELY (capture_async_encoder_is_full (&current->signals->encoder)))
    capture_writer_flush_signals (self, g_ptr_array_index (self->processes, zones->thread.process));

  *time_ns = capture_writer_extend_lifetime (self, zones, *time_ns);
  return current;
}

/* The thread that ends a counter's value is that of the next value, so it is not stored. */
static inline void
end_current (CaptureSignalWriter *signals, CurrentSpan *current, int64_t end_ns, guint end_thread)
{
  capture_async_encoder_add_signal (&signals->encoder, &current->span, end_ns,
                                    current->is_counter ? current->span.thread : end_thread,
                                    &current->fields);
  if (current->is_listed)
    capture_async_encoder_add_closed (&signals->encoder, &current->span);
  current->is_listed = false;
}

/* Ends @current, if it is open, and starts it again. */
static inline void
restart_current (CaptureSignalWriter *signals,
                 CurrentSpan *current,
                 guint thread,
                 guint site,
                 int64_t time_ns)
{
  if (current->is_open)
    {
      time_ns = MAX (time_ns, current->span.start_ns);
      end_current (signals, current, time_ns, thread);
    }

  current->span.site = site;
  current->span.thread = thread;
  current->span.start_ns = time_ns;
  current->is_open = true;
}

void
capture_writer_add_counter (CaptureWriter *self, guint thread, guint site, int64_t time_ns, double value)
{
  CurrentSpan *current = prepare_signal (self, thread, site, &time_ns);

  if (!isfinite (value))
    {
      capture_writer_warn (self, CAPTURE_WARNING_NOT_FINITE, thread, site, site, time_ns);
      return;
    }

  restart_current (current->signals, current, thread, site, time_ns);
  current->fields.value = value;
  if (current->is_changed)
    return;

  g_ptr_array_add (current->signals->changed_counters, current);
  current->is_changed = current->is_counter = current->fields.has_value = true;
}

/* The time after the last call is not a frame, so the current one is never listed as open. */
void
capture_writer_add_frame (CaptureWriter *self, guint thread, guint site, int64_t time_ns, int64_t budget_ns)
{
  CurrentSpan *current = prepare_signal (self, thread, site, &time_ns);

  current->fields.has_value = budget_ns > 0;
  current->fields.value = (double) MIN (budget_ns, CAPTURE_MAX_TIME_NS);
  restart_current (current->signals, current, thread, site, time_ns);
}

/* Does nothing if @current began after @time_ns, on another thread. */
static void
interrupt_current (CaptureSignalWriter *signals, CurrentSpan *current, guint thread, int64_t time_ns)
{
  if (!current->is_open || current->span.start_ns > time_ns)
    return;

  if (current->is_counter)
    end_current (signals, current, time_ns, thread);
  current->is_open = false;
}

void
capture_writer_interrupt_signal (CaptureWriter *self, guint thread, guint site, int64_t time_ns)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  CaptureWriterProcess *process = g_ptr_array_index (self->processes, zones->thread.process);
  CaptureSignalWriter *signals = process->signals;

  if (site != CAPTURE_ANY_SITE)
    {
      CurrentSpan *current = prepare_signal (self, thread, site, &time_ns);

      interrupt_current (current->signals, current, thread, time_ns);
      return;
    }

  time_ns = capture_writer_extend_lifetime (self, zones, time_ns);
  for (guint i = 0; signals != nullptr && i < signals->current_spans->len; i++)
    {
      if (capture_async_encoder_is_full (&signals->encoder))
        capture_writer_flush_signals (self, process);
      interrupt_current (signals, g_ptr_array_index (signals->current_spans, i), thread, time_ns);
    }
}

void
capture_writer_list_open_frame (const CaptureWriterProcess *process, guint event, GArray *spans)
{
  const CurrentSpan *current = find_current (process->signals, event);

  if (current != nullptr && current->is_open)
    g_array_append_vals (
        spans, &(CaptureOpenSpan){ current->span.thread, current->span.start_ns, 0, CAPTURE_TIME_MAX }, 1);
}

void
capture_writer_add_mark (CaptureWriter *self, guint thread, guint site, int64_t time_ns)
{
  CaptureSignalWriter *signals = prepare_signal (self, thread, site, &time_ns)->signals;
  CaptureAsyncSpan span = { .site = site, .thread = thread, .start_ns = time_ns };

  capture_async_encoder_add (&signals->encoder, &span, time_ns, thread);
}

void
capture_writer_add_annotated_mark (CaptureWriter *self,
                                   guint thread,
                                   guint site,
                                   int64_t time_ns,
                                   const CaptureAnnotation *annotation)
{
  CaptureSignalWriter *signals = prepare_signal (self, thread, site, &time_ns)->signals;
  CaptureAsyncSpan span = { .site = site, .thread = thread, .start_ns = time_ns };

  signals->attributes.size = 0;
  capture_writer_put_annotation (self, &signals->attributes, span.start_ns, annotation);
  span.attributes = signals->attributes;
  capture_async_encoder_add (&signals->encoder, &span, span.start_ns, thread);
}

void
capture_writer_add_log (CaptureWriter *self, guint thread, guint site, int64_t time_ns, const char *text)
{
  CaptureSignalWriter *signals = prepare_signal (self, thread, site, &time_ns)->signals;
  CaptureAsyncSpan span = { .site = site, .thread = thread, .start_ns = time_ns };

  capture_async_encoder_add_signal (&signals->encoder, &span, time_ns, thread,
                                    &(CaptureSignalFields){ .text = text });
}
