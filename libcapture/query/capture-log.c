#include "config.h"

#include "capture-log.h"

#include "base/capture-text.h"
#include "trace/capture-trace-internal.h"
#include "format/capture-event-class.h"

/* At equal times, warnings sort after every span. */
#define WARNING_STREAM (INT64_MAX - 1)
#define LINES_PER_CLOCK_READ 1024

struct _CaptureLog
{
  CaptureEventSet *events;
  GArray *warnings; /* the matching CaptureLogEntry values, in order; they own their texts */
  int64_t from_ns;
  int64_t to_ns;
  char *folded;
  GHashTable *threads; /* or nullptr for all */
};

static bool
matches_event (const CaptureEvent *event, gpointer user_data)
{
  const CaptureLogFilter *filter = user_data;

  if (capture_event_get_class (event)->has_text)
    return (filter->kinds & CAPTURE_LOG_LINE) &&
           (filter->channel == nullptr || g_str_equal (filter->channel, event->name));

  return capture_event_get_class (event)->is_instant && (filter->kinds & CAPTURE_LOG_MARK) &&
         filter->channel == nullptr;
}

static bool
matches_entry (const CaptureLog *self, const CaptureLogEntry *entry)
{
  if (self->threads != nullptr && !g_hash_table_contains (self->threads, GUINT_TO_POINTER (entry->thread)))
    return false;

  return self->folded == nullptr || capture_text_contains (entry->text, self->folded) ||
         (entry->channel != nullptr && capture_text_contains (entry->channel, self->folded));
}

static void
clear_warning (gpointer entry)
{
  g_free ((char *) ((CaptureLogEntry *) entry)->text);
}

/* Takes ownership of @text. */
static void
add_warning (CaptureLog *self,
             int64_t time_ns,
             guint thread,
             const CaptureSite *site,
             uint64_t count,
             char *text)
{
  CaptureLogEntry entry = { CAPTURE_LOG_WARNING,
                            { time_ns, WARNING_STREAM, .index = self->warnings->len },
                            thread,
                            site,
                            nullptr,
                            text,
                            count };

  if ((time_ns == CAPTURE_LOG_NO_TIME || (time_ns > self->from_ns && time_ns <= self->to_ns)) &&
      matches_entry (self, &entry))
    g_array_append_val (self->warnings, entry);
  else
    g_free (text);
}

static int
compare_entries (gconstpointer a, gconstpointer b)
{
  return capture_span_key_compare (&((const CaptureLogEntry *) a)->key, &((const CaptureLogEntry *) b)->key);
}

static void
add_warnings (CaptureLog *self, CaptureCatalog *catalog)
{
  g_autoptr (GArray) warnings = capture_catalog_list_warnings (catalog);
  g_auto (GStrv) losses = capture_catalog_describe_losses (catalog);

  /* These entries cover all losses, so they have no time. */
  for (guint i = 0; losses[i] != nullptr; i++)
    add_warning (self, CAPTURE_LOG_NO_TIME, CAPTURE_NO_THREAD, nullptr, 1, g_strdup (losses[i]));

  for (guint i = 0; i < warnings->len; i++)
    {
      const CaptureWarning *warning = &g_array_index (warnings, CaptureWarning, i);
      char *text = capture_catalog_describe_warning (catalog, warning);

      if (warning->kind == CAPTURE_WARNING_TEXT || warning->kind == CAPTURE_WARNING_TOO_MANY_WARNINGS)
        add_warning (self, CAPTURE_LOG_NO_TIME, CAPTURE_NO_THREAD, nullptr, warning->count, text);
      else
        add_warning (self, warning->time_ns, warning->thread,
                     capture_catalog_get_site (catalog, warning->site), warning->count, text);
    }

  g_array_sort (self->warnings, compare_entries);
}

CaptureLog *
capture_log_new (CaptureStats *whole, const CaptureLogFilter *filter)
{
  CaptureLog *self = g_atomic_rc_box_new0 (CaptureLog);

  self->events = capture_event_set_new (whole, matches_event, (gpointer) filter);
  self->from_ns = MAX (filter->from_ns, -1);
  self->to_ns = MIN (filter->to_ns, whole->duration_ns);
  self->warnings = g_array_new (false, false, sizeof (CaptureLogEntry));
  g_array_set_clear_func (self->warnings, clear_warning);

  if (filter->text != nullptr && *filter->text != '\0')
    self->folded = capture_text_fold (filter->text);
  if (filter->threads != nullptr)
    self->threads = g_hash_table_new (nullptr, nullptr);
  for (guint i = 0; filter->threads != nullptr && i < filter->n_threads; i++)
    g_hash_table_add (self->threads, GUINT_TO_POINTER (filter->threads[i]));

  if ((filter->kinds & CAPTURE_LOG_WARNING) && filter->channel == nullptr)
    add_warnings (self, capture_stats_get_trace (whole)->catalog);

  return self;
}

CaptureLog *
capture_log_ref (CaptureLog *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_log (gpointer data)
{
  CaptureLog *self = data;

  capture_event_set_unref (self->events);
  g_array_unref (self->warnings);
  g_clear_pointer (&self->threads, g_hash_table_unref);
  g_free (self->folded);
}

void
capture_log_unref (CaptureLog *self)
{
  g_atomic_rc_box_release_full (self, clear_log);
}

CaptureSpanKey
capture_log_get_start (void)
{
  return capture_span_key_at (CAPTURE_LOG_NO_TIME, CAPTURE_SEEK_FORWARD);
}

/* Returns false at the end. */
static bool
read_line (CaptureSpanCursor *cursor, CaptureLogEntry *entry)
{
  const CaptureSpan *span = capture_span_cursor_next (cursor, &entry->key);

  if (span == nullptr)
    return false;

  entry->kind = capture_event_get_class (span->site->event)->has_text ? CAPTURE_LOG_LINE : CAPTURE_LOG_MARK;
  entry->thread = span->thread;
  entry->site = span->site;
  entry->channel = entry->kind == CAPTURE_LOG_LINE ? span->site->event->name : nullptr;
  entry->text = entry->kind == CAPTURE_LOG_MARK ? span->site->event->name
                : span->text != nullptr         ? span->text
                                                : "";
  entry->count = 1;

  return true;
}

bool
capture_log_read (CaptureLog *self,
                  CaptureSpanKey *position,
                  int64_t deadline_us,
                  CaptureLogFunc func,
                  gpointer user_data,
                  GCancellable *cancellable)
{
  CaptureSpanKey from =
      position->start_ns > self->from_ns
          ? *position
          : capture_span_key_at (MIN (self->from_ns, INT64_MAX - 1) + 1, CAPTURE_SEEK_FORWARD);
  g_autoptr (CaptureSpanCursor) cursor =
      capture_span_cursor_new (self->events, &from, self->to_ns, CAPTURE_SEEK_FORWARD, cancellable);
  const CaptureLogEntry *warnings = (const CaptureLogEntry *) (void *) self->warnings->data;
  guint warning_index = 0;
  CaptureLogEntry line;
  bool has_line = read_line (cursor, &line);

  while (warning_index < self->warnings->len &&
         capture_span_key_compare (&warnings[warning_index].key, position) < 0)
    warning_index++;

  for (guint n = 1; !g_cancellable_is_cancelled (cancellable); n++)
    {
      bool is_warning = warning_index < self->warnings->len &&
                        (!has_line || compare_entries (&warnings[warning_index], &line) < 0);
      const CaptureLogEntry *entry = is_warning ? &warnings[warning_index++] : &line;

      if (!is_warning && !has_line)
        return true;

      *position = capture_span_key_past (&entry->key, CAPTURE_SEEK_FORWARD);
      if (((is_warning || matches_entry (self, entry)) && !func (entry, user_data)) ||
          (n % LINES_PER_CLOCK_READ == 0 && g_get_monotonic_time () > deadline_us))
        break;

      if (!is_warning)
        has_line = read_line (cursor, &line);
    }

  return false;
}
