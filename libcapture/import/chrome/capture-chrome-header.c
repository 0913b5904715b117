/* Reads the top-level keys beside “traceEvents”: the rank, host and base time that PyTorch and clang write,
 * and the unsupported data that is counted in a warning. */
#include "capture-chrome-private.h"

/* These describe the recording, and contain no events. */
static const char *const description_keys[] = {
  "ERROR",     "INFO",     "WARNING",   "clientInfo",         "computeProperties", "deviceProperties",
  "file_info", "metadata", "otherData", "viztracer_metadata",
};

/* These contain data of any JSON type. */
static const char *const data_keys[] = {
  "androidProcessDump", "powerTraceAsString", "samples", "stackFrames", "systemTraceEvents",
};

static bool
is_key_in (const CaptureJsonReader *json, const char *const *keys, size_t n_keys)
{
  for (size_t i = 0; i < n_keys; i++)
    if (capture_json_reader_text_equals (json, keys[i]))
      return true;

  return false;
}

/* Skips a value, and sets @is_empty to whether it is null, or a string or container with no content. */
static bool
skip_data (CaptureChrome *self, CaptureJsonReader *json, bool *is_empty, GError **error)
{
  char next;

  if (!capture_json_reader_peek (json, &next, error) || !capture_import_fill_input (self->import, 2, error))
    return false;

  *is_empty = next == 'n' || (next == '"' && self->import->input.at[1] == '"');
  if (next != '[' && next != '{')
    return capture_json_reader_skip_value (json, error);
  if (capture_json_reader_next (json, error) == CAPTURE_JSON_FAILED ||
      !capture_json_reader_peek (json, &next, error))
    return false;

  *is_empty = next == ']' || next == '}';
  return capture_json_reader_skip_container (json, error);
}

/* Skips the value of an unknown key, and sets @has_records to whether it has, at any depth, an array of
 * objects, arrays or numbers. That is how every known writer stores events and samples. */
static bool
skip_unknown_value (CaptureJsonReader *json, bool *has_records, GError **error)
{
  guint depth = json->depth;
  CaptureJsonToken token = CAPTURE_JSON_KEY;

  *has_records = false;
  do
    {
      char next;

      if (!capture_json_reader_peek (json, &next, error))
        return false;

      *has_records |= token == CAPTURE_JSON_ARRAY && next != '"' && next != ']';
      if (token == CAPTURE_JSON_ARRAY)
        token = capture_json_reader_skip_container (json, error) ? CAPTURE_JSON_CLOSE : CAPTURE_JSON_FAILED;
      else if (token == CAPTURE_JSON_KEY && next == '"')
        token = capture_json_reader_skip_value (json, error) ? CAPTURE_JSON_STRING : CAPTURE_JSON_FAILED;
      else
        token = capture_json_reader_next (json, error);
    }
  while (token != CAPTURE_JSON_FAILED && json->depth > depth);

  return token != CAPTURE_JSON_FAILED;
}

/* Reads the first token of a value, and skips the rest of a container. */
static CaptureJsonToken
read_scalar (CaptureJsonReader *json, GError **error)
{
  CaptureJsonToken token = capture_json_reader_next (json, error);

  if ((token == CAPTURE_JSON_OBJECT || token == CAPTURE_JSON_ARRAY) &&
      !capture_json_reader_skip_container (json, error))
    return CAPTURE_JSON_FAILED;

  return token;
}

/* Reads a number times 10 to the @power. Sets @value to -1 if it is not a number. */
static bool
read_number (CaptureJsonReader *json, int power, int64_t *value, GError **error)
{
  CaptureJsonToken token = read_scalar (json, error);

  if ((token != CAPTURE_JSON_NUMBER && token != CAPTURE_JSON_STRING) ||
      !capture_json_parse_fixed (json->text, json->size, power, value))
    *value = -1;

  return token != CAPTURE_JSON_FAILED;
}

static bool
read_base_time (CaptureChrome *self, CaptureJsonReader *json, int power, GError **error)
{
  int64_t base_ns;

  if (!read_number (json, power, &base_ns, error))
    return false;

  if (base_ns > 0)
    capture_chrome_set_base_time (self, base_ns);

  return true;
}

/* In concatenated files, the processes and ids of each rank are distinct, even if their numbers are equal. */
static void
set_rank (CaptureChrome *self, int64_t rank)
{
  if (self->header.rank >= 0 && rank != self->header.rank)
    {
      capture_chrome_threads_finish (self->threads, &self->header);
      self->last_ids[0] = 0;
      self->id_seed = (uint64_t) (rank + 1) << 8;
    }

  self->header.rank = rank;
}

static bool
read_distributed_info (CaptureChrome *self, CaptureJsonReader *json, GError **error)
{
  CaptureJsonToken token;
  char next;

  if (!capture_json_reader_peek (json, &next, error))
    return false;
  if (next != '{')
    return capture_json_reader_skip_value (json, error);
  if (capture_json_reader_next (json, error) == CAPTURE_JSON_FAILED)
    return false;

  while ((token = capture_json_reader_next (json, error)) == CAPTURE_JSON_KEY)
    {
      int64_t rank = -1;

      if (capture_json_reader_text_equals (json, "rank") ? !read_number (json, 0, &rank, error)
                                                         : !capture_json_reader_skip_value (json, error))
        return false;
      if (rank >= 0)
        set_rank (self, rank);
    }

  return token != CAPTURE_JSON_FAILED;
}

static bool
read_host (CaptureChrome *self, CaptureJsonReader *json, GError **error)
{
  CaptureJsonToken token = read_scalar (json, error);

  if (token == CAPTURE_JSON_STRING)
    {
      g_free (self->header.host);
      self->header.host = capture_json_reader_dup_text (json);
    }

  return token != CAPTURE_JSON_FAILED;
}

bool
capture_chrome_read_header_member (CaptureChrome *self, CaptureJsonReader *json, GError **error)
{
  static const char *const pytorch_keys[] = { "baseTimeNanoseconds", "deviceProperties", "distributedInfo",
                                              "schemaVersion" };

  self->header.is_pytorch |= is_key_in (json, pytorch_keys, G_N_ELEMENTS (pytorch_keys));
  if (capture_json_reader_text_equals (json, "distributedInfo"))
    return read_distributed_info (self, json, error);
  if (capture_json_reader_text_equals (json, "baseTimeNanoseconds"))
    return read_base_time (self, json, 0, error);
  if (capture_json_reader_text_equals (json, "beginningOfTime"))
    return read_base_time (self, json, 3, error);
  if (capture_json_reader_text_equals (json, "host_name"))
    return read_host (self, json, error);
  if (is_key_in (json, description_keys, G_N_ELEMENTS (description_keys)))
    return capture_json_reader_skip_value (json, error);

  g_autofree char *key = capture_json_reader_dup_text (json);
  bool is_data_key = is_key_in (json, data_keys, G_N_ELEMENTS (data_keys));
  bool is_empty = true;
  bool has_records = false;
  bool is_read =
      is_data_key ? skip_data (self, json, &is_empty, error) : skip_unknown_value (json, &has_records, error);

  if (!is_empty && (g_str_equal (key, "samples") || g_str_equal (key, "systemTraceEvents")))
    capture_import_warn_with_name (self->import, CAPTURE_DIAGNOSTIC_CHROME_SAMPLES_SKIPPED, key);
  else if (!is_empty || has_records)
    capture_import_warn_with_name (self->import, CAPTURE_DIAGNOSTIC_CHROME_KEY_SKIPPED, key);

  return is_read;
}
