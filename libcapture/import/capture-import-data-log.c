/* Imports the flat data log. It has no thread ids, so all spans go on one thread. An event is a zone if its
 * spans always stop in LIFO order, and otherwise async. That is known only at the end, so there are two
 * passes. */
#include "config.h"

#include "capture-importers.h"

#include <glib/gi18n-lib.h>

#include "query/capture-span-transitions.h"
#include "base/capture-bytes.h"
#include "base/capture-json-reader.h"
#include "base/capture-text.h"

#define MAX_OPEN 1000000

typedef struct
{
  const char *from;
  const char *to;
} Text;

typedef struct
{
  int64_t number; /* nanoseconds, or a DATA value */
  uint32_t event;
  uint16_t kind;    /* a CaptureTransitionKind */
  uint16_t is_real; /* @number has the bits of a double */
} Transition;

typedef struct
{
  char *label; /* “group-name” */
  guint id;
  guint site;
  bool is_async;
  GSList *open; /* its links in the reader's queue, the latest first */
} Event;

typedef struct
{
  CaptureImport *import;
  GHashTable *by_label;
  GPtrArray *events;
  GString *label;
  GQueue open;
  int64_t last_ns;
  size_t names_size;
} Reader;

static void
free_event (gpointer data)
{
  Event *event = data;

  g_slist_free (event->open);
  g_free (event->label);
  g_free (event);
}

static void
skip_spaces (Text *line)
{
  while (line->from < line->to && g_ascii_isspace (*line->from))
    line->from++;
}

static Text
read_word (Text *line)
{
  Text word = { line->from, line->from };

  while (word.to < line->to && !g_ascii_isspace (*word.to))
    word.to++;
  line->from = word.to;
  skip_spaces (line);

  return word;
}

static bool
is_word (Text word, const char *expected)
{
  return (size_t) (word.to - word.from) == strlen (expected) &&
         memcmp (word.from, expected, strlen (expected)) == 0;
}

static bool
parse_integer (Text word, int64_t *value)
{
  char digits[24] = "";

  if ((size_t) (word.to - word.from) >= sizeof digits)
    return false;

  memcpy (digits, word.from, (size_t) (word.to - word.from));
  return g_ascii_string_to_signed (digits, 10, INT64_MIN, INT64_MAX, value, nullptr);
}

/* An integer that is out of range is not accepted as a real. */
static bool
parse_real (Text word, Transition *transition)
{
  g_autofree char *digits = g_strndup (word.from, (size_t) (word.to - word.from));
  char *end;
  double real = g_ascii_strtod (digits, &end);

  memcpy (&transition->number, &real, sizeof real);
  transition->is_real = true;
  return end > digits && *end == '\0' && strpbrk (digits, ".eNI") != nullptr;
}

/* Leaves the event's label in @line, which must not start with a space. */
static bool
parse_line (Text *line, Transition *transition)
{
  Text first = read_word (line);
  Text second = read_word (line);
  int64_t id;

  while (line->from < line->to && g_ascii_isspace (line->to[-1]))
    line->to--;
  if (!parse_integer (read_word (line), &id) || line->from == line->to)
    return false;

  transition->is_real = false;
  transition->kind = is_word (first, "DATA")     ? CAPTURE_TRANSITION_DATA
                     : is_word (second, "start") ? CAPTURE_TRANSITION_START
                                                 : CAPTURE_TRANSITION_STOP;
  if (transition->kind == CAPTURE_TRANSITION_DATA)
    return parse_integer (second, &transition->number) || parse_real (second, transition);

  return (transition->kind == CAPTURE_TRANSITION_START || is_word (second, "stop")) &&
         capture_json_parse_fixed (first.from, (size_t) (first.to - first.from), 6, &transition->number) &&
         transition->number >= 0 && transition->number <= CAPTURE_MAX_TIME_NS;
}

/* The log may have a few header lines. */
static bool
probe_format (const char *head, size_t size)
{
  Text rest = { head, head + size };

  for (int i = 0; i < 5; i++)
    {
      Transition transition;

      skip_spaces (&rest);
      Text line = (Text){ rest.from, rest.from + strcspn (rest.from, "\r\n") };
      rest.from = line.to;
      if (parse_line (&line, &transition))
        return true;
    }

  return false;
}

static Event *
get_event (Reader *self, Text label)
{
  capture_text_append_as_utf8 (g_string_truncate (self->label, 0), label.from,
                               (size_t) (label.to - label.from));
  Event *event = g_hash_table_lookup (self->by_label, self->label->str);
  if (event == nullptr)
    {
      self->names_size += self->label->len + CAPTURE_IMPORT_NAME_COST;
      event = g_new0 (Event, 1);
      event->label = g_strdup (self->label->str);
      event->id = self->events->len;
      g_ptr_array_add (self->events, event);
      g_hash_table_insert (self->by_label, event->label, event);
    }

  return event;
}

static void
update_nesting (Reader *self, Event *event, CaptureTransitionKind kind)
{
  if (kind == CAPTURE_TRANSITION_START)
    {
      g_queue_push_tail (&self->open, event);
      event->open = g_slist_prepend (event->open, self->open.tail);
    }
  else if (kind == CAPTURE_TRANSITION_STOP)
    {
      event->is_async |= event->open->data != self->open.tail;
      g_queue_delete_link (&self->open, event->open->data);
      event->open = g_slist_delete_link (event->open, event->open);
    }
}

static void
add_line (Reader *self, Text line)
{
  Transition transition;

  skip_spaces (&line);
  const char *line_start = line.from;
  if (line.from == line.to)
    return;

  if (!parse_line (&line, &transition))
    {
      capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_DATA_LOG_INVALID_LINE, line_start);
      return;
    }

  Event *event = get_event (self, line);
  if (transition.kind != CAPTURE_TRANSITION_START && event->open == nullptr)
    {
      capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_DATA_LOG_NO_START, line_start);
      return;
    }

  if (transition.kind != CAPTURE_TRANSITION_DATA)
    {
      if (transition.number < self->last_ns)
        capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_IMPORT_TIME_CLAMPED, line_start);
      transition.number = self->last_ns = MAX (transition.number, self->last_ns);
    }

  transition.event = event->id;
  update_nesting (self, event, transition.kind);
  capture_import_write_temp_file (self->import, &transition, sizeof transition);
}

static bool
read_lines (Reader *self, GError **error)
{
  const char *line;
  size_t size;

  while (capture_import_read_line (self->import, &line, &size, error))
    {
      if (line == nullptr)
        return true;

      add_line (self, (Text){ line, line + size });
      if (self->names_size > CAPTURE_IMPORT_MAX_NAMES_SIZE)
        return capture_import_reject (self->import, line, error,
                                      _ ("Its names take more than 128 MB, which is the limit."));
      if (self->open.length > MAX_OPEN)
        return capture_import_reject (self->import, line, error,
                                      _ ("More than a million spans are open at once, which is the limit."));
    }

  return false;
}

static void
define_sites (Reader *self, CaptureWriter *writer)
{
  bool has_async = false;

  for (guint i = 0; i < self->events->len; i++)
    {
      Event *event = g_ptr_array_index (self->events, i);
      const char *dash = strchr (event->label, '-');
      g_autofree char *group = g_strndup (event->label, dash != nullptr ? (size_t) (dash - event->label) : 0);

      event->site =
          capture_writer_add_site (writer, event->is_async ? CAPTURE_EVENT_FREE : CAPTURE_EVENT_ZONE, group,
                                   dash != nullptr ? dash + 1 : event->label, "", 0, "");
      has_async |= event->is_async;
    }

  if (has_async)
    capture_writer_add_warning (writer, CAPTURE_DIAGNOSTIC_DATA_LOG_OVERLAP);
}

static void
write_transitions (Reader *self)
{
  CaptureWriter *writer = self->import->writer;
  guint process = capture_writer_add_process (writer, 0, "Data log", "");
  guint thread = capture_writer_add_thread (writer, process, 0, "All threads", 0);
  int64_t now_ns = 0;
  Transition transition;
  CaptureCursor record;

  define_sites (self, writer);
  capture_import_rewind_temp_file (self->import);
  while (capture_import_read_temp_file (self->import, &record))
    {
      memcpy (&transition, record.at, sizeof transition);
      const Event *event = g_ptr_array_index (self->events, transition.event);

      if (transition.kind == CAPTURE_TRANSITION_DATA)
        {
          CaptureValue value = { transition.is_real ? CAPTURE_VALUE_REAL : CAPTURE_VALUE_INTEGER,
                                 .integer = transition.number };

          capture_writer_add_datum (writer, thread, event->site, now_ns, value);
          continue;
        }

      now_ns = transition.number;
      if (transition.kind == CAPTURE_TRANSITION_START)
        (event->is_async ? capture_writer_start_span : capture_writer_begin_zone) (writer, thread,
                                                                                   event->site, now_ns);
      else
        (event->is_async ? capture_writer_stop_span : capture_writer_end_zone) (writer, thread, event->site,
                                                                                now_ns);
    }
}

static bool
read_log (CaptureImport *import, GError **error)
{
  g_autoptr (GHashTable) by_label = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GPtrArray) events = g_ptr_array_new_with_free_func (free_event);
  g_autoptr (GString) label = g_string_new (nullptr);
  Reader self = { import, by_label, events, label };
  bool is_read = read_lines (&self, error);

  g_queue_clear (&self.open);
  if (is_read)
    write_transitions (&self);

  return is_read;
}

const CaptureImporter capture_data_log_importer = { .probe_format = probe_format, .read = read_log };
