/* Aligns concatenated traces by their base times. The first base time defines the file's clock. A trace's
 * base time may follow its events, so those of a later trace wait in a temporary file until its object ends.
 */
#include "capture-chrome-private.h"

/* An event's text is split into records of at most this size. */
static constexpr size_t MAX_FRAGMENT_SIZE = (size_t) 1 << 20;

enum
{
  FRAGMENT_CONTINUED,
  FRAGMENT_LAST,
};

void
capture_chrome_set_base_time (CaptureChrome *self, int64_t base_ns)
{
  if (self->part_base_ns != 0)
    return;

  if (self->base_ns == 0)
    capture_event_assembler_set_base_time (self->assembler, self->base_ns = base_ns);
  self->part_base_ns = base_ns;
  self->offset_ns = base_ns - self->base_ns;
}

void
capture_chrome_begin_events (CaptureChrome *self)
{
  if (self->base_ns != 0 && self->part_base_ns == 0 && self->deferred_events == nullptr)
    self->deferred_events = capture_external_sort_new ();
}

void
capture_chrome_defer_event (CaptureChrome *self, const char *at, const char *end)
{
  while (at < end)
    {
      size_t size = MIN ((size_t) (end - at), MAX_FRAGMENT_SIZE);
      CaptureSortRecord record = { .order = capture_external_sort_get_length (self->deferred_events),
                                   .text_size = (uint32_t) size,
                                   .kind = at + size == end ? FRAGMENT_LAST : FRAGMENT_CONTINUED };

      capture_external_sort_add (self->deferred_events, &record, at);
      at += size;
    }
}

static bool
add_deferred_events (CaptureChrome *self, GError **error)
{
  static const char padding[CAPTURE_INPUT_BUFFER_PADDING];
  g_autoptr (GString) text = g_string_new (nullptr);
  CaptureChromeEvent event = { .keys = 0 };
  const CaptureSortRecord *record;

  capture_external_sort_rewind (self->deferred_events);
  while ((record = capture_external_sort_next (self->deferred_events)) != nullptr)
    {
      g_string_append_len (text, capture_sort_record_get_text (record), record->text_size);
      if (record->kind != FRAGMENT_LAST)
        continue;

      g_string_append_len (text, padding, sizeof padding);
      if (capture_chrome_scan_event (&(CaptureJsonScan){ 0 }, text->str, &event) != nullptr)
        capture_chrome_add_event (self, &event, nullptr);
      g_string_truncate (text, 0);
    }

  return capture_external_sort_check_error (self->deferred_events, error);
}

bool
capture_chrome_end_part (CaptureChrome *self, uint64_t n_kept_before, GError **error)
{
  bool is_added = self->deferred_events == nullptr || add_deferred_events (self, error);

  g_clear_pointer (&self->deferred_events, capture_external_sort_free);
  self->has_undated_events |= self->part_base_ns == 0 && self->n_kept > n_kept_before;
  self->part_base_ns = self->offset_ns = 0;

  return is_added;
}
