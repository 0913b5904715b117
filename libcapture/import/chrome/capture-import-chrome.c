/* Finds the events in Chrome's Trace Event JSON: in an object's "traceEvents", in a bare array, or
 * concatenated without brackets. After an invalid event it resynchronizes at the next one. */
#include "config.h"

#include "capture-chrome-private.h"

#include <glib/gi18n-lib.h>

#include "import/capture-importers.h"

typedef enum
{
  STEP_FAILED,
  STEP_MORE,
  STEP_AGAIN,  /* nothing was parsed, but the input buffer was filled */
  STEP_CLOSED, /* the input is at the list's closing bracket */
  STEP_ENDED,  /* the file has ended */
} Step;

/* The start of an invalid event, up to the end of its first key. A program starts all its events identically,
 * so this distinguishes the next invalid event from an object nested in this one. */
typedef struct
{
  char bytes[16];
  size_t size; /* 0 unless resynchronizing */
} EventPrefix;

static bool
probe_format (const char *head, size_t size)
{
  const char *at = capture_json_skip_whitespace (head);

  /* A file with leading comments is accepted here, so that its error has a location and a cause. */
  while ((*at == '#' || g_str_has_prefix (at, "//") || g_str_has_prefix (at, "```")) &&
         strchr (at, '\n') != nullptr)
    at = capture_json_skip_whitespace (strchr (at, '\n'));

  char opener = *at;
  if (opener != '[' && opener != '{')
    return false;

  at = capture_json_skip_whitespace (at + 1);
  if (opener == '{')
    return *at == '"' || *at == '\'' || at == head + size;

  return *at == '{' || *at == ',' || at == head + size || (*at == ']' && !g_ascii_isgraph (at[1]));
}

static void
report_invalid_event (CaptureChrome *self,
                      const CaptureJsonScan *scan,
                      CaptureDiagnosticCode code,
                      const char *at)
{
  capture_import_warn_at (self->import, code, at);
  if (self->first_error == nullptr)
    capture_import_reject_json (self->import, scan, &self->first_error);
}

static EventPrefix
get_event_prefix (const char *event)
{
  const char *key = capture_json_skip_whitespace (event + 1);
  EventPrefix start = { .size = 1 };

  while (start.size < sizeof start.bytes && key[0] != '\0' && key[start.size] != '"' &&
         key[start.size] != '\0')
    start.size++;
  memcpy (start.bytes, key, start.size);

  return start;
}

/* Advances the input to the next brace that could open an event: one that does not open a key's value. */
static Step
seek_event (CaptureChrome *self, GError **error)
{
  CaptureInputBuffer *input = &self->import->input;
  char before = ',';

  for (;;)
    {
      for (; input->at < input->end; input->at++)
        {
          if (*input->at == '{' && before != ':' && before != '[')
            return STEP_MORE;
          if (!capture_json_is_whitespace (*input->at))
            before = *input->at;
        }

      if (input->is_last)
        return STEP_ENDED;
      if (!capture_import_fill_input (self->import, 1, error))
        return STEP_FAILED;
    }
}

/* Handles a value at the input's start that is invalid or extends past the end of the buffer. */
static Step
recover_from_error (CaptureChrome *self,
                    const CaptureJsonScan *scan,
                    EventPrefix *invalid_prefix,
                    GError **error)
{
  CaptureInputBuffer *input = &self->import->input;
  bool is_truncated = capture_json_skip_whitespace (scan->error_at) >= input->end;
  EventPrefix start = get_event_prefix (input->at);

  if (scan->error_code == CAPTURE_JSON_ERROR_DEPTH)
    {
      capture_import_reject_json (self->import, scan, error);
      return STEP_FAILED;
    }
  if (is_truncated && !input->is_last)
    return capture_import_grow_input (self->import, error) ? STEP_MORE : STEP_FAILED;
  if (is_truncated)
    {
      report_invalid_event (self, scan, CAPTURE_DIAGNOSTIC_CHROME_TRUNCATED, input->at);
      return STEP_ENDED;
    }

  if (invalid_prefix->size == 0 ||
      (start.size == invalid_prefix->size && memcmp (start.bytes, invalid_prefix->bytes, start.size) == 0))
    {
      report_invalid_event (self, scan, CAPTURE_DIAGNOSTIC_CHROME_INVALID_EVENT, scan->error_at);
      *invalid_prefix = start;
    }

  /* A string without a closing quote has consumed the start of the next event. */
  input->at = scan->error_at - input->at > 2 ? scan->error_at - 2 : input->at + 1;
  return seek_event (self, error);
}

/* Reads an element of the list that is not an object. */
static Step
read_non_object (CaptureChrome *self, EventPrefix *invalid_prefix, GError **error)
{
  CaptureInputBuffer *input = &self->import->input;
  CaptureJsonScan scan = { 0 };

  if (*input->at == ']')
    return STEP_CLOSED;
  if (input->at == input->end && input->is_last)
    return STEP_ENDED;
  if (input->at == input->end)
    return capture_import_fill_input (self->import, 1, error) ? STEP_MORE : STEP_FAILED;

  const char *end = capture_json_scan_value (&scan, input->at);
  if (end == nullptr)
    return recover_from_error (self, &scan, invalid_prefix, error);
  if (end == input->end && !input->is_last)
    return capture_import_grow_input (self->import, error) ? STEP_MORE : STEP_FAILED;

  capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_CHROME_NOT_AN_OBJECT, input->at);
  if (self->first_error == nullptr)
    capture_import_reject (self->import, input->at, &self->first_error,
                           _ ("Invalid trace event: it is not an object."));
  input->at = end;

  return STEP_MORE;
}

static Step
read_events (CaptureChrome *self, GError **error)
{
  CaptureInputBuffer *input = &self->import->input;
  CaptureChromeEvent event = { .keys = 0 };
  Step step = STEP_MORE;
  EventPrefix invalid_prefix = { .size = 0 };

  while (step == STEP_MORE)
    {
      const char *at = input->at;
      CaptureJsonScan scan = { 0 };
      const char *end;

      while (*at == ',' || capture_json_is_whitespace (*at))
        at++;
      input->at = at;

      if (G_UNLIKELY (*at != '{'))
        step = read_non_object (self, &invalid_prefix, error);
      else if (G_UNLIKELY ((end = capture_chrome_scan_event (&scan, at, &event)) == nullptr))
        step = recover_from_error (self, &scan, &invalid_prefix, error);
      else if (G_UNLIKELY (invalid_prefix.size > 0 && !capture_chrome_has_key (&event, CAPTURE_CHROME_PH)))
        {
          input->at = end;
          step = seek_event (self, error);
        }
      else
        {
          if (G_UNLIKELY (self->deferred_events != nullptr))
            capture_chrome_defer_event (self, at, end);
          else
            capture_chrome_add_event (self, &event, at);
          input->at = end;
          invalid_prefix.size = 0;
        }
    }

  return step;
}

/* Reads a member of the outer object, whose key was the last token. */
static Step
read_member (CaptureChrome *self, CaptureJsonReader *json, bool *has_list, GError **error)
{
  if (!capture_json_reader_text_equals (json, "traceEvents"))
    return capture_chrome_read_header_member (self, json, error) ? STEP_MORE : STEP_FAILED;

  CaptureJsonToken token = capture_json_reader_next (json, error);
  if (token != CAPTURE_JSON_ARRAY)
    {
      if (token != CAPTURE_JSON_FAILED)
        capture_import_reject (self->import, json->at, error, _ ("“traceEvents” is not an array."));
      return STEP_FAILED;
    }

  *has_list = true;
  capture_chrome_begin_events (self);
  Step step = read_events (self, error);
  if (step != STEP_CLOSED)
    return step;

  return capture_json_reader_next (json, error) != CAPTURE_JSON_FAILED ? STEP_MORE : STEP_FAILED;
}

static Step
read_object (CaptureChrome *self, bool is_first, GError **error)
{
  g_auto (CaptureJsonReader) json = { 0 };
  g_autoptr (GError) cause = nullptr;
  bool has_list = false;
  Step step = STEP_MORE;

  capture_import_init_json_reader (self->import, &json);
  CaptureJsonToken token = capture_json_reader_next (&json, &cause);
  while (token != CAPTURE_JSON_FAILED && step == STEP_MORE &&
         (token = capture_json_reader_next (&json, &cause)) == CAPTURE_JSON_KEY)
    step = read_member (self, &json, &has_list, &cause);

  if (cause != nullptr && json.is_malformed && (has_list || !is_first))
    {
      if (!json.is_truncated)
        capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_CHROME_TRAILING_DATA, json.at);
      return STEP_ENDED;
    }
  if (cause != nullptr)
    {
      g_propagate_error (error, g_steal_pointer (&cause));
      return STEP_FAILED;
    }
  if (has_list)
    return step;

  if (!is_first)
    {
      capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_CHROME_NO_TRACE_EVENTS, json.at);
      return step;
    }

  capture_import_reject (self->import, json.at, error,
                         _ ("It is JSON, but not a trace: the object that ends here has no “traceEvents”."));
  if (error != nullptr)
    (*error)->code = CAPTURE_ERROR_FILE_FOREIGN;

  return STEP_FAILED;
}

static bool
is_bare_event (const char *at)
{
  CaptureJsonScan scan = { 0 };
  CaptureChromeEvent event = { .keys = 0 };

  return capture_chrome_scan_event (&scan, at, &event) != nullptr &&
         capture_chrome_has_key (&event, CAPTURE_CHROME_PH);
}

/* A file may be several concatenated traces. */
static Step
read_part (CaptureChrome *self, bool is_first, GError **error)
{
  CaptureInputBuffer *input = &self->import->input;

  while (*input->at == ',' || capture_json_is_whitespace (*input->at))
    input->at++;
  if (!input->is_last && (size_t) (input->end - input->at) < CAPTURE_IMPORT_HEAD_SIZE)
    return capture_import_fill_input (self->import, 2 * CAPTURE_IMPORT_HEAD_SIZE, error) ? STEP_AGAIN
                                                                                         : STEP_FAILED;
  if (input->at == input->end)
    return STEP_ENDED;

  if (*input->at == '{' && !is_bare_event (input->at))
    return read_object (self, is_first, error);
  if (*input->at != '{' && *input->at != '[' && is_first)
    {
      capture_import_reject (self->import, input->at, error,
                             _ ("JSON cannot have a comment or other text before its first bracket."));
      return STEP_FAILED;
    }
  if (*input->at != '{' && *input->at != '[')
    {
      capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_CHROME_TRAILING_DATA, input->at);
      return STEP_ENDED;
    }

  input->at += *input->at == '[';
  Step step = read_events (self, error);
  input->at += step == STEP_CLOSED;

  return step == STEP_CLOSED ? STEP_MORE : step;
}

static bool
read_parts (CaptureChrome *self, GError **error)
{
  Step step = STEP_AGAIN;

  for (bool is_first = true; step == STEP_MORE || step == STEP_AGAIN; is_first &= step == STEP_AGAIN)
    {
      uint64_t n_kept_before = self->n_kept;

      step = read_part (self, is_first, error);
      if (step == STEP_FAILED || !capture_chrome_end_part (self, n_kept_before, error))
        return false;
    }

  if (self->base_ns != 0 && self->has_undated_events)
    capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_CHROME_BASE_TIME_IGNORED, nullptr);

  if (self->n_kept == 0 && self->first_error != nullptr)
    {
      g_propagate_error (error, g_steal_pointer (&self->first_error));
      return false;
    }
  if (self->n_kept == 0)
    capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_CHROME_EMPTY, nullptr);

  capture_chrome_threads_finish (self->threads, &self->header);
  return true;
}

static bool
read_trace (CaptureImport *import, GError **error)
{
  CaptureChrome self = { import, capture_import_get_assembler (import), .header = { .rank = -1 } };

  self.threads = capture_chrome_threads_new (self.assembler);
  for (guint i = 0; i < CAPTURE_CHROME_N_KEYS; i++)
    self.texts[i] = g_string_new (nullptr);

  bool is_read = read_parts (&self, error);

  for (guint i = 0; i < CAPTURE_CHROME_N_KEYS; i++)
    g_string_free (self.texts[i], true);
  capture_chrome_threads_free (self.threads);
  g_clear_pointer (&self.deferred_events, capture_external_sort_free);
  g_free (self.header.host);
  g_clear_error (&self.first_error);

  return is_read;
}

const CaptureImporter capture_chrome_importer = { probe_format, read_trace };
