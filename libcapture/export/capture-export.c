/* Runs an exporter, and sends its output to a string, a file or a directory. */
#include "config.h"

#include "capture-export.h"
#include "capture-exporter-options.h"
#include "trace/capture-bookmarks.h"
#include "trace/capture-info.h"
#include "base/capture-progress-monitor.h"
#include "base/capture-io.h"
#include "trace/capture-atomic-stdio.h"
#include "trace/capture-weight.h"

#include <glib/gi18n-lib.h>

typedef struct
{
  const CaptureExporter *format;
  const CaptureFilteredStats *filtered;
} Job;

static bool
has_only_samples (CaptureTrace *trace)
{
  CaptureInfo info = capture_trace_get_info (trace);

  return info.has_samples && info.n_spans == 0 && capture_trace_get_span_counts (trace).n_unfinished == 0;
}

bool
capture_exporter_implies_samples (const CaptureExporter *self, CaptureTrace *trace)
{
  return (self->flags & CAPTURE_EXPORTER_IMPLIES_SAMPLES) && has_only_samples (trace);
}

bool
capture_exporter_needs_spans (const CaptureExporter *self, CaptureTrace *trace)
{
  return !(self->flags & CAPTURE_EXPORTER_SAMPLES) &&
         (self->write != nullptr || (self->flags & CAPTURE_EXPORTER_THIRD_PARTY)) && has_only_samples (trace);
}

bool
capture_exporter_supports_trace (const CaptureExporter *self, CaptureTrace *trace)
{
  return self->flags & CAPTURE_EXPORTER_NEEDS_TIMELINE
             ? capture_trace_has_timeline (trace)
             : !(self->flags & CAPTURE_EXPORTER_NEEDS_COUNTS) || capture_trace_has_counts (trace);
}

CaptureFilteredStats *
capture_exporter_query_stats (const CaptureExporter *self,
                              CaptureTrace *trace,
                              const CaptureReportOptions *options,
                              GCancellable *cancellable,
                              GError **error)
{
  CaptureReportOptions resolved =
      options != nullptr ? *options : (CaptureReportOptions) CAPTURE_REPORT_OPTIONS_INIT;

  if (!capture_exporter_supports_trace (self, trace) &&
      !capture_trace_require_timeline (trace, self->name, error))
    return nullptr;

  resolved.samples |= capture_exporter_implies_samples (self, trace);
  return capture_filtered_stats_query (trace, &resolved, cancellable, error);
}

static bool
write_job (FILE *out, gpointer user_data, GCancellable *cancellable, GError **error)
{
  const Job *job = user_data;

  if (job->format->write_image != nullptr)
    return job->format->write_image (job->filtered, job->format->suffix + 1, out, cancellable, error);

  return job->format->write (job->filtered, out, cancellable, error);
}

bool
capture_exporter_write_path (const CaptureExporter *self,
                             const CaptureFilteredStats *filtered,
                             const char *path,
                             GCancellable *cancellable,
                             GError **error)
{
  g_autofree char *stage = g_strdup_printf (_ ("Exporting: %s"), capture_exporter_get_title (self));

  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return false;

  /* The files in an output directory are named after the trace, which may itself be a .json or .txt file
   * there. */
  if (capture_trace_is_backed_by (capture_stats_get_trace (filtered->stats), path))
    {
      g_autofree char *name = g_filename_display_name (path);

      g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
                   _ ("“%s” is the input trace. Choose another output path."), name);
      return false;
    }

  if (g_str_equal (path, "-") &&
      (self->write_directory != nullptr || (self->flags & CAPTURE_EXPORTER_BUNDLE)))
    {
      g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
                   _ ("The format “%s” needs a directory, and cannot be written to standard output."),
                   self->name);
      return false;
    }

  capture_progress_monitor_begin_stage (cancellable, stage, 0);
  if (self->write_file != nullptr)
    return self->write_file (filtered, path, cancellable, error);
  if (self->write_directory == nullptr)
    return capture_atomic_stdio_print_to_file (path, write_job, &(Job){ self, filtered }, cancellable, error);

  if (g_mkdir_with_parents (path, 0777) != 0)
    return capture_set_write_error (path, error);

  return self->write_directory (filtered, path, cancellable, error);
}

bool
capture_export_trace (CaptureTrace *trace,
                      const CaptureExporter *format,
                      const CaptureReportOptions *options,
                      const char *path,
                      GCancellable *cancellable,
                      GError **error)
{
  g_autoptr (CaptureFilteredStats) filtered =
      capture_exporter_query_stats (format, trace, options, cancellable, error);

  return filtered != nullptr && capture_exporter_write_path (format, filtered, path, cancellable, error);
}

char *
capture_trace_report (CaptureTrace *self, const char *format, GCancellable *cancellable, GError **error)
{
  return capture_trace_report_with_options (self, format, nullptr, cancellable, error);
}

char *
capture_trace_report_with_options (CaptureTrace *self,
                                   const char *format,
                                   GVariant *options,
                                   GCancellable *cancellable,
                                   GError **error)
{
  g_autoptr (GVariant) dictionary = options != nullptr ? g_variant_ref_sink (options) : nullptr;
  g_autoptr (CaptureFilteredStats) filtered = nullptr;
  CaptureReportOptions parsed = CAPTURE_REPORT_OPTIONS_INIT;
  Job job;

  g_return_val_if_fail (self != nullptr && format != nullptr, nullptr);

  job.format = capture_exporter_find_by_name (format, true, error);
  if (job.format == nullptr ||
      (dictionary != nullptr && !capture_report_options_parse (&parsed, dictionary, error)) ||
      !capture_exporter_check_options (job.format, &parsed, error))
    return nullptr;

  job.filtered = filtered = capture_exporter_query_stats (job.format, self, &parsed, cancellable, error);
  return filtered != nullptr ? capture_atomic_stdio_print_to_string (write_job, &job, cancellable, error)
                             : nullptr;
}

gboolean
capture_trace_export (CaptureTrace *self,
                      const char *format,
                      const char *path,
                      GCancellable *cancellable,
                      GError **error)
{
  g_return_val_if_fail (self != nullptr && path != nullptr, false);

  const CaptureExporter *found = format != nullptr ? capture_exporter_find_by_name (format, false, error)
                                                   : capture_exporter_find_for_path (path, error);
  return found != nullptr && capture_export_trace (self, found, nullptr, path, cancellable, error);
}

gboolean
capture_trace_export_all (CaptureTrace *self,
                          const char *directory,
                          const char *name,
                          GCancellable *cancellable,
                          GError **error)
{
  CaptureReportOptions options = CAPTURE_REPORT_OPTIONS_INIT;

  g_return_val_if_fail (self != nullptr && directory != nullptr, false);

  options.name = name;
  return capture_export_trace (self, capture_exporter_find_by_name ("all", false, nullptr), &options,
                               directory, cancellable, error);
}
