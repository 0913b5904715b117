/* Detects a file's format from its content, and calls the reader for that format. */
#include "config.h"

#include "capture-detect.h"

#include <errno.h>
#include <glib/gi18n-lib.h>
#include <unistd.h>

#include "capture-foreign-format-private.h"
#include "import/capture-import-internal.h"
#include "import/capture-importers.h"
#include "record/capture-statistics-converter.h"
#include "record/sources/capture-raw-file-reader.h"
#include "trace/capture-bookmarks.h"
#include "base/capture-io.h"
#include "base/capture-progress-monitor.h"

#define COPY_SIZE ((size_t) 256 * 1024)

/* In probe order. Chrome's importer accepts any JSON, so it follows the other JSON formats. */
static const CaptureImporter *const importers[] = {
  &capture_pstats_importer, &capture_perfetto_importer, &capture_speedscope_importer,
  &capture_chrome_importer, &capture_data_log_importer, &capture_folded_importer,
};

static CaptureTrace *
read_native_format (const CaptureInput *input, GCancellable *cancellable, GError **error)
{
  if (capture_statistics_converter_detect (input->fd))
    return capture_statistics_converter_read_trace (input, false, error);
  if (capture_raw_file_reader_detect (input))
    return capture_raw_file_reader_read_trace (input, cancellable, error);

  return capture_input_read_trace (input, cancellable, error);
}

/* Queries need random access, which pipes and compressed data do not provide. */
static CaptureTrace *
read_from_temp_copy (CaptureInputDecoder *decoder,
                     const char *name,
                     GCancellable *cancellable,
                     GError **error)
{
  g_auto (CaptureInput) copy = { .fd = capture_open_temp_file (), .name = g_strdup (name) };
  g_autofree char *bytes = g_malloc (COPY_SIZE);
  gssize n;

  while ((n = capture_input_decoder_read (decoder, bytes, COPY_SIZE, error)) > 0)
    {
      if (!capture_write_all (copy.fd, bytes, (size_t) n))
        {
          capture_set_temp_file_error (error, errno, copy.fd);
          return nullptr;
        }
      copy.size += (uint64_t) n;
    }

  return n == 0 ? read_native_format (&copy, cancellable, error) : nullptr;
}

static CaptureTrace *
set_unknown_format_error (const char *name, GError **error)
{
  g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_FOREIGN,
               _ ("“%s” is not a prof-viewer trace, nor Chrome or speedscope JSON, a Perfetto trace, folded "
                  "stacks, a cProfile file or a data log."),
               name);
  return nullptr;
}

/* Whether @head starts the output of the format "json", which a name such as trace.json selects. */
static bool
is_json_report (const char *head, size_t size)
{
  g_autofree char *text = g_strndup (head, size);

  return g_regex_match_simple ("\\A\\s*\\{\\s*\"version\":\\s*\\d+,\\s*\"duration_ns\":", text, G_REGEX_RAW,
                               0) &&
         strstr (text, "\"traceEvents\":") == nullptr;
}

/* A trace with a corrupt signature may still have valid blocks. */
static CaptureTrace *
read_without_signature (const CaptureInput *input, GCancellable *cancellable, GError **error)
{
  g_autoptr (GError) cause = nullptr;
  CaptureTrace *trace = read_native_format (input, cancellable, &cause);

  if (g_error_matches (cause, CAPTURE_ERROR, CAPTURE_ERROR_FILE_FOREIGN))
    return set_unknown_format_error (input->name, error);
  if (cause != nullptr)
    g_propagate_error (error, g_steal_pointer (&cause));

  return trace;
}

CaptureTrace *
capture_detect_and_read (const CaptureInput *input, GCancellable *cancellable, GError **error)
{
  g_autoptr (CaptureInputDecoder) decoder =
      capture_input_decoder_new (input, CAPTURE_IMPORT_HEAD_SIZE, cancellable, error);
  size_t size;

  if (decoder == nullptr)
    return nullptr;

  const char *head = capture_input_decoder_get_head (decoder, &size);
  bool is_seekable = !input->is_stream && !capture_input_decoder_is_encoded (decoder);

  if (size == 0 && capture_input_decoder_is_truncated (decoder))
    {
      g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_DAMAGED,
                   _ ("“%s” is compressed, and is truncated before any of its content."), input->name);
      return nullptr;
    }

  if (size == 0 || capture_input_has_trace_signature (head, size))
    {
      if (is_seekable && size > 0)
        return read_native_format (input, cancellable, error);

      capture_progress_monitor_begin_stage (cancellable, _ ("Reading the file"), input->size);
      return read_from_temp_copy (decoder, input->name, cancellable, error);
    }

  if (is_json_report (head, size))
    {
      g_set_error (
          error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_FOREIGN,
          _ ("“%s” is a JSON report, which has statistics but no spans. For JSON that can be opened, export "
             "the trace with --format=chrome."),
          input->name);
      return nullptr;
    }

  const char *foreign_format = capture_identify_foreign_format (head, size);

  if (foreign_format != nullptr)
    {
      g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_FOREIGN,
                   /* Translators: a file, and the name of a format, such as “pprof”. */
                   _ ("“%s” is in the %s format, which cannot be imported."), input->name, foreign_format);
      return nullptr;
    }

  for (guint i = 0; i < G_N_ELEMENTS (importers); i++)
    if (importers[i]->probe_format (head, size))
      {
        capture_progress_monitor_begin_stage (cancellable, _ ("Reading the file"), input->size);
        return capture_import_run (importers[i], decoder, input, cancellable, error);
      }

  if (!is_seekable && capture_input_has_corrupt_trace_signature (head, size))
    return read_from_temp_copy (decoder, input->name, cancellable, error);

  return is_seekable ? read_without_signature (input, cancellable, error)
                     : set_unknown_format_error (input->name, error);
}

CaptureTrace *
capture_trace_open (const char *path, GCancellable *cancellable, GError **error)
{
  g_auto (CaptureInput) input = { .fd = -1 };

  g_return_val_if_fail (path != nullptr, nullptr);

  if (!capture_input_open (&input, path, error))
    return nullptr;

  CaptureTrace *trace = capture_detect_and_read (&input, cancellable, error);
  if (trace != nullptr)
    capture_trace_set_path (trace, path);

  return trace;
}
