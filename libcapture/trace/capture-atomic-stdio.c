#include "config.h"

#include "capture-atomic-stdio.h"

#include <errno.h>
#include <glib/gi18n-lib.h>

#include "base/capture-io.h"
#include "capture-trace-file.h"
#include "capture-write-behind-private.h"
#include "base/capture-locale.h"

constexpr size_t BUFFER_SIZE = (size_t) 128 * 1024;

/* A smaller output is not worth a thread. */
constexpr size_t MIN_SIZE_TO_WRITE_BEHIND = 4 * BUFFER_SIZE;

typedef struct
{
  CaptureTraceFile *output; /* one of these two */
  GString *text;
  GCancellable *cancellable;
  GError *error; /* the first, after which nothing is written */
  CaptureWriteBehind *write_behind;
  uint64_t size;
} Sink;

static bool
write_to_file (Sink *sink, const char *data, size_t size)
{
  if (sink->write_behind == nullptr && sink->size >= MIN_SIZE_TO_WRITE_BEHIND)
    sink->write_behind = capture_write_behind_new (sink->output);

  sink->size += size;
  if (sink->write_behind != nullptr)
    return capture_write_behind_write (sink->write_behind, data, size, &sink->error);

  return capture_trace_file_write (sink->output, &(CaptureBuffer){ (uint8_t *) data, size, size },
                                   &sink->error);
}

static ssize_t
write_to_sink (void *cookie, const char *data, size_t size)
{
  g_auto (CaptureLocaleScope) scope = capture_locale_enter_user ();
  Sink *sink = cookie;

  if (sink->error != nullptr || g_cancellable_set_error_if_cancelled (sink->cancellable, &sink->error))
    return 0;

  if (sink->text != nullptr)
    g_string_append_len (sink->text, data, (gssize) size);
  else if (!write_to_file (sink, data, size))
    return 0;

  return (ssize_t) size;
}

static bool
print_to_sink (Sink *sink, CapturePrintFunc func, gpointer user_data, GError **error)
{
  FILE *out = fopencookie (sink, "w", (cookie_io_functions_t){ .write = write_to_sink });

  if (out == nullptr)
    return capture_set_errno_error (error, errno, _ ("Cannot write the report"));

  g_autofree char *buffer = g_malloc (BUFFER_SIZE);
  setvbuf (out, buffer, _IOFBF, BUFFER_SIZE);

  bool done = func (out, user_data, sink->cancellable, error);
  fclose (out);
  if (sink->write_behind != nullptr)
    capture_write_behind_finish (sink->write_behind, sink->error == nullptr ? &sink->error : nullptr);

  if (sink->error == nullptr)
    return done && !g_cancellable_set_error_if_cancelled (sink->cancellable, error);

  g_propagate_error (done ? error : nullptr, sink->error);
  return false;
}

bool
capture_atomic_stdio_print_to_file (const char *path,
                                    CapturePrintFunc func,
                                    gpointer user_data,
                                    GCancellable *cancellable,
                                    GError **error)
{
  g_autoptr (CaptureTraceFile) output = capture_trace_file_new (path, false, error);
  Sink sink = { .output = output, .cancellable = cancellable };

  return output != nullptr && print_to_sink (&sink, func, user_data, error) &&
         capture_trace_file_publish (output, true, error);
}

char *
capture_atomic_stdio_print_to_string (CapturePrintFunc func,
                                      gpointer user_data,
                                      GCancellable *cancellable,
                                      GError **error)
{
  Sink sink = { .text = g_string_new (nullptr), .cancellable = cancellable };
  bool done = print_to_sink (&sink, func, user_data, error);

  return g_string_free (sink.text, !done);
}
