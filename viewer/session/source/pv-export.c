#include "config.h"

#include "pv-export.h"

typedef struct
{
  CaptureTrace *trace;
  const CaptureExporter *format;
  CaptureReportOptions options;
  char *path;

  CapturePrintFunc print; /* if set, replaces trace, format and options */
  gpointer data;
  GDestroyNotify free_data;
} Export;

static void
export_free (gpointer data)
{
  Export *export = data;

  g_clear_pointer (&export->trace, capture_trace_unref);
  if (export->free_data != nullptr)
    export->free_data (export->data);
  g_free (export->path);
  g_free (export);
}

static void
export_in_thread (GTask *task, gpointer unused, gpointer data, GCancellable *cancellable)
{
  Export *export = data;
  GError *error = nullptr;

  if (export->print != nullptr ? capture_atomic_stdio_print_to_file (export->path, export->print,
                                                                     export->data, cancellable, &error)
                               : capture_export_trace (export->trace, export->format, &export->options,
                                                       export->path, cancellable, &error))
    g_task_return_pointer (task, g_steal_pointer (&export->path), g_free);
  else
    g_task_return_error (task, error);
}

static void
start_export (Export export, GCancellable *cancellable, GAsyncReadyCallback callback, gpointer user_data)
{
  g_autoptr (GTask) task = g_task_new (nullptr, cancellable, callback, user_data);

  g_task_set_task_data (task, g_memdup2 (&export, sizeof export), export_free);

  /* If the file was written before the cancellation, the task must report success. */
  g_task_set_check_cancellable (task, false);
  g_task_run_in_thread (task, export_in_thread);
}

void
pv_export_async (CaptureTrace *trace,
                 const CaptureExporter *format,
                 const CaptureReportOptions *options,
                 const char *path,
                 GCancellable *cancellable,
                 GAsyncReadyCallback callback,
                 gpointer user_data)
{
  start_export ((Export){ capture_trace_ref (trace), format, *options, g_strdup (path) }, cancellable,
                callback, user_data);
}

void
pv_export_print_async (CapturePrintFunc print,
                       gpointer data,
                       GDestroyNotify free_data,
                       const char *path,
                       GCancellable *cancellable,
                       GAsyncReadyCallback callback,
                       gpointer user_data)
{
  start_export ((Export){ .path = g_strdup (path), print, data, free_data }, cancellable, callback,
                user_data);
}

char *
pv_export_finish (GAsyncResult *result, GError **error)
{
  return g_task_propagate_pointer (G_TASK (result), error);
}
