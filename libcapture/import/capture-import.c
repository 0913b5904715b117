#include "config.h"

#include "capture-import-internal.h"

#include <glib/gi18n-lib.h>

#include "capture-read-ahead-private.h"
#include "base/capture-progress-monitor.h"
#include "base/capture-text.h"

/* Small enough to still be in the CPU cache when it is parsed. */
#define READ_SIZE ((size_t) 256 * 1024)

#define MAX_NAME_IN_WARNING 80

typedef struct
{
  CaptureDiagnosticCode code;
  uint64_t count;
  CaptureDiagnostic *first; /* the location or the name of the first occurrence, or nullptr */
} Warning;

/* Counts the bytes that equal @value under @mask. It is vectorized, because it runs on every byte of a
 * file. */
static size_t
count_bytes (const char *text, size_t size, uint8_t mask, uint8_t value)
{
  typedef uint8_t Vector __attribute__ ((vector_size (16)));
  size_t count = 0;
  size_t i = 0;

  while (size - i >= sizeof (Vector))
    {
      size_t stop = i + MIN ((size - i) / sizeof (Vector), UINT8_MAX) * sizeof (Vector);
      Vector counts = { 0 };

      for (; i < stop; i += sizeof (Vector))
        {
          Vector bytes;

          memcpy (&bytes, text + i, sizeof bytes);
          counts -= (Vector) ((bytes & mask) == value);
        }
      for (guint lane = 0; lane < sizeof (Vector); lane++)
        count += counts[lane];
    }

  for (; i < size; i++)
    count += ((uint8_t) text[i] & mask) == value;

  return count;
}

static CaptureImportLocation
find_location (CaptureImport *self, const char *at)
{
  const char *line = self->buffer;
  size_t size = (size_t) (at - line);
  CaptureImportLocation location = self->location;

  location.offset += size;
  if (self->importer->is_binary)
    return location;

  const char *newline = memrchr (line, self->newline, size);
  if (newline != nullptr)
    {
      line = newline + 1;
      location.line +=
          count_bytes (self->buffer, (size_t) (line - self->buffer), 0xff, (uint8_t) self->newline);
      location.column = 0;
    }

  /* Editors count characters, so UTF-8 continuation bytes are excluded. */
  size = (size_t) (at - line);
  location.column += size - count_bytes (line, size, 0xc0, 0x80);

  return location;
}

static CaptureDiagnostic *
new_location_diagnostic (CaptureImport *self, const char *at)
{
  CaptureImportLocation location = find_location (self, at);

  if (self->importer->is_binary)
    return capture_diagnostic_new (CAPTURE_DIAGNOSTIC_BYTE_OFFSET, location.offset);

  return capture_diagnostic_new (CAPTURE_DIAGNOSTIC_LINE_AND_COLUMN, location.line + 1, location.column + 1);
}

bool
capture_import_reject (CaptureImport *self, const char *at, GError **error, const char *format, ...)
{
  g_autoptr (CaptureDiagnostic) diagnostic = at != nullptr ? new_location_diagnostic (self, at) : nullptr;
  g_autofree char *location = at != nullptr ? capture_diagnostic_format (diagnostic) : nullptr;
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *cause = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  if (location == nullptr)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_DAMAGED, _ ("“%s” cannot be imported. %s"),
                 self->name, cause);
  else
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_DAMAGED,
                 /* Translators: a file, a location such as “line 3, column 7”, and a sentence. */
                 _ ("“%s” cannot be imported, at %s. %s"), self->name, location, cause);

  return false;
}

bool
capture_import_reject_json (CaptureImport *self, const CaptureJsonScan *scan, GError **error)
{
  static const char *const causes[] = {
    [CAPTURE_JSON_ERROR_VALUE] = N_ ("Invalid JSON: expected a value."),
    [CAPTURE_JSON_ERROR_KEY] = N_ ("Invalid JSON: expected a key in double quotes."),
    [CAPTURE_JSON_ERROR_COLON] = N_ ("Invalid JSON: expected a colon."),
    [CAPTURE_JSON_ERROR_COMMA] = N_ ("Invalid JSON: expected a comma or a closing bracket."),
    [CAPTURE_JSON_ERROR_STRING] = N_ ("Invalid JSON: a string has no closing quote on its line."),
    [CAPTURE_JSON_ERROR_NUMBER] = N_ ("Invalid JSON: expected a digit."),
  };

  if (scan->error_code == CAPTURE_JSON_ERROR_DEPTH)
    return capture_import_reject (self, scan->error_at, error,
                                  _ ("The JSON is nested deeper than the limit of %d levels."),
                                  CAPTURE_JSON_MAX_DEPTH);
  if (scan->error_at >= self->input.end)
    return capture_import_reject (self, scan->error_at, error,
                                  _ ("The file ends in the middle of its JSON."));

  return capture_import_reject (self, scan->error_at, error, "%s", _ (causes[scan->error_code]));
}

static bool
read_more_json (gpointer self, GError **error)
{
  return capture_import_grow_input (self, error);
}

static void
set_json_error (gpointer self, const CaptureJsonScan *scan, GError **error)
{
  capture_import_reject_json (self, scan, error);
}

void
capture_import_init_json_reader (CaptureImport *self, CaptureJsonReader *reader)
{
  capture_json_reader_init (reader,
                            (CaptureJsonSource){ &self->input, read_more_json, set_json_error, self });
}

bool
capture_import_fill_input (CaptureImport *self, size_t size, GError **error)
{
  CaptureInputBuffer *input = &self->input;
  size_t buffered_size = (size_t) (input->end - input->at);
  gssize n = 1;

  if (buffered_size >= size || input->is_last)
    return true;
  if (self->assembler != nullptr && !capture_event_assembler_check_error (self->assembler, error))
    return false;
  if (size > CAPTURE_IMPORT_MAX_ITEM_SIZE)
    return capture_import_reject (
        self, input->at, error,
        _ ("The event, line or packet that starts here is longer than the limit of %d MB."),
        (int) (CAPTURE_IMPORT_MAX_ITEM_SIZE >> 20));

  self->location = find_location (self, input->at);
  memmove (self->buffer, input->at, buffered_size);
  if (size > self->capacity)
    {
      self->capacity = MIN (size + READ_SIZE, CAPTURE_IMPORT_MAX_ITEM_SIZE);
      self->buffer = g_realloc (self->buffer, self->capacity + CAPTURE_INPUT_BUFFER_PADDING);
    }

  while (buffered_size < size && n > 0)
    {
      size_t capacity = MIN (self->capacity - buffered_size, READ_SIZE);

      n = self->read_ahead != nullptr
              ? capture_read_ahead_read (self->read_ahead, self->buffer + buffered_size, capacity, error)
              : capture_input_decoder_read (self->decoder, self->buffer + buffered_size, capacity, error);
      buffered_size += (size_t) MAX (n, 0);
    }

  memset (self->buffer + buffered_size, 0, CAPTURE_INPUT_BUFFER_PADDING);
  *input = (CaptureInputBuffer){ self->buffer, self->buffer + buffered_size, n == 0 };

  return n >= 0;
}

bool
capture_import_grow_input (CaptureImport *self, GError **error)
{
  size_t buffered_size = (size_t) (self->input.end - self->input.at);

  return capture_import_fill_input (
      self, MAX (MIN (2 * buffered_size, CAPTURE_IMPORT_MAX_ITEM_SIZE), buffered_size + 1), error);
}

bool
capture_import_read_line (CaptureImport *self, const char **line, size_t *size, GError **error)
{
  CaptureInputBuffer *input = &self->input;
  const char *end;

  while ((end = memchr (input->at, self->newline, (size_t) (input->end - input->at))) == nullptr &&
         !input->is_last)
    if (!capture_import_grow_input (self, error))
      return false;

  *line = input->at < input->end ? input->at : nullptr;
  *size = (size_t) ((end != nullptr ? end : input->end) - input->at);
  while (*size > 0 && input->at[*size - 1] == '\r')
    --*size;
  input->at = end != nullptr ? end + 1 : input->end;

  return true;
}

/* Returns the warning if this is the first occurrence of @code, and otherwise nullptr. */
static Warning *
count_warning (CaptureImport *self, CaptureDiagnosticCode code)
{
  for (guint i = 0; i < self->warnings->len; i++)
    {
      Warning *warning = &g_array_index (self->warnings, Warning, i);

      if (warning->code == code)
        {
          warning->count++;
          return nullptr;
        }
    }

  g_array_append_vals (self->warnings, &(Warning){ code, 1, nullptr }, 1);
  return &g_array_index (self->warnings, Warning, self->warnings->len - 1);
}

void
capture_import_warn_at (CaptureImport *self, CaptureDiagnosticCode code, const char *at)
{
  Warning *warning = count_warning (self, code);

  if (warning != nullptr && at != nullptr)
    warning->first = new_location_diagnostic (self, at);
}

void
capture_import_warn_with_name (CaptureImport *self, CaptureDiagnosticCode code, const char *name)
{
  Warning *warning = count_warning (self, code);

  if (warning == nullptr || name == nullptr)
    return;

  g_autoptr (GString) text = g_string_new (nullptr);
  capture_text_append_as_utf8 (text, name, strlen (name));
  if (g_utf8_strlen (text->str, -1) > MAX_NAME_IN_WARNING)
    {
      g_string_truncate (text,
                         (size_t) (g_utf8_offset_to_pointer (text->str, MAX_NAME_IN_WARNING) - text->str));
      g_string_append (text, "…");
    }

  warning->first = capture_diagnostic_new (CAPTURE_DIAGNOSTIC_QUOTED_NAME, text->str);
}

static CaptureDiagnostic *
new_warning_diagnostic (const Warning *warning)
{
  g_autoptr (CaptureDiagnostic) single = capture_diagnostic_new (warning->code);

  if (warning->count == 1 && warning->first == nullptr)
    return g_steal_pointer (&single);
  if (warning->count == 1)
    return capture_diagnostic_new (CAPTURE_DIAGNOSTIC_AT, single, warning->first);
  if (warning->first == nullptr)
    return capture_diagnostic_new (CAPTURE_DIAGNOSTIC_REPEATED, single, warning->count);

  return capture_diagnostic_new (CAPTURE_DIAGNOSTIC_REPEATED_AT, single, warning->count, warning->first);
}

CaptureEventAssembler *
capture_import_get_assembler (CaptureImport *self)
{
  if (self->assembler == nullptr)
    self->assembler = capture_event_assembler_new (self);

  return self->assembler;
}

static void
clear_warning (gpointer data)
{
  g_clear_pointer (&((Warning *) data)->first, capture_diagnostic_unref);
}

static bool
run_importer (CaptureImport *self, bool is_stream, GError **error)
{
  /* On a stream, the worker could block indefinitely. */
  if (!is_stream)
    self->read_ahead = capture_read_ahead_new (self->decoder);
  bool is_read = capture_import_fill_input (self, 1, error) && self->importer->read (self, error);
  g_clear_pointer (&self->read_ahead, capture_read_ahead_free);
  capture_import_close_temp_file (self);
  if (!is_read)
    return false;
  if (self->temp_file_error != nullptr)
    {
      g_propagate_error (error, g_steal_pointer (&self->temp_file_error));
      return false;
    }

  if (capture_input_decoder_is_truncated (self->decoder))
    capture_import_warn_at (self, CAPTURE_DIAGNOSTIC_COMPRESSED_TRUNCATED, nullptr);
  if (self->assembler != nullptr && !capture_event_assembler_finish (self->assembler, error))
    return false;
  g_clear_pointer (&self->assembler, capture_event_assembler_free);

  for (guint i = 0; i < self->warnings->len; i++)
    capture_writer_take_warning (self->writer,
                                 new_warning_diagnostic (&g_array_index (self->warnings, Warning, i)));

  capture_progress_monitor_begin_stage (self->cancellable, _ ("Building the index"), 0);
  return !g_cancellable_set_error_if_cancelled (self->cancellable, error) &&
         capture_writer_finish (self->writer, 0, error);
}

CaptureTrace *
capture_import_run (const CaptureImporter *importer,
                    CaptureInputDecoder *decoder,
                    const CaptureInput *input,
                    GCancellable *cancellable,
                    GError **error)
{
  g_autoptr (CaptureWriter) writer = capture_writer_new (nullptr, error);
  CaptureImport self = {
    .writer = writer, cancellable, importer, decoder, input->name, .capacity = READ_SIZE
  };
  size_t size;
  const char *head = capture_input_decoder_get_head (decoder, &size);

  if (writer == nullptr)
    return nullptr;

  self.newline = memchr (head, '\n', size) == nullptr && memchr (head, '\r', size) != nullptr ? '\r' : '\n';
  self.buffer = g_malloc0 (self.capacity + CAPTURE_INPUT_BUFFER_PADDING);
  self.input = (CaptureInputBuffer){ self.buffer, self.buffer, false };
  self.warnings = g_array_new (false, false, sizeof (Warning));
  g_array_set_clear_func (self.warnings, clear_warning);

  bool is_done = run_importer (&self, input->is_stream, error);

  g_clear_pointer (&self.assembler, capture_event_assembler_free);
  g_clear_error (&self.temp_file_error);
  g_array_unref (self.warnings);
  g_free (self.buffer);

  return is_done ? capture_trace_ref (capture_writer_get_trace (writer)) : nullptr;
}
