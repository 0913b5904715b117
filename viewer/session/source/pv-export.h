/* Exports a trace on a worker thread. */
#pragma once

#include "export/capture-export.h"
#include "trace/capture-atomic-stdio.h"

/* Exports the current contents of @trace. @path is a directory if @format writes one. @options is copied
 * shallowly, so its strings must be nullptr. */
void pv_export_async (CaptureTrace *trace,
                      const CaptureExporter *format,
                      const CaptureReportOptions *options,
                      const char *path,
                      GCancellable *cancellable,
                      GAsyncReadyCallback callback,
                      gpointer user_data);

/* Exports the file that @print writes. Takes ownership of @data. */
void pv_export_print_async (CapturePrintFunc print,
                            gpointer data,
                            GDestroyNotify free_data,
                            const char *path,
                            GCancellable *cancellable,
                            GAsyncReadyCallback callback,
                            gpointer user_data);

/* Returns the path that was written, or nullptr. */
char *pv_export_finish (GAsyncResult *result, GError **error);
