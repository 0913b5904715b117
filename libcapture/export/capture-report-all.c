/* The format "all": writes every report into one directory. */
#include "capture-export.h"
#include "report/capture-graphviz.h"
#include "query/capture-processes.h"

/* Graphviz takes seconds for a thousand nodes and hours for more, and the image would be unreadable. */
#define MAX_EVENTS_TO_DRAW 300

static char *
choose_name (const CaptureFilteredStats *filtered)
{
  const CaptureStats *stats = filtered->stats;
  const char *name = filtered->options.name;

  if (name == nullptr && stats->n_processes > 0)
    name = capture_stats_get_first_process (stats)->name;

  return capture_report_escape_file_name (name != nullptr && *name != '\0' ? name : "trace");
}

/* Only one image is included, since each repeats the Graphviz layout. */
static bool
is_included (const CaptureExporter *format, const CaptureFilteredStats *filtered)
{
  if (format->flags & CAPTURE_EXPORTER_IMAGE)
    return g_str_equal (format->name, "graph-svg") && filtered->events->len <= MAX_EVENTS_TO_DRAW &&
           capture_graphviz_is_installed (filtered->options.dot_command);

  if (format->write == capture_report_write_imbalance)
    return filtered->n_processes > 1;

  return format->write_directory != capture_report_write_all && format->write_file == nullptr &&
         !(format->flags & CAPTURE_EXPORTER_THIRD_PARTY);
}

bool
capture_report_write_all (const CaptureFilteredStats *filtered,
                          const char *directory,
                          GCancellable *cancellable,
                          GError **error)
{
  g_autofree char *name = choose_name (filtered);
  CaptureTrace *trace = capture_stats_get_trace (filtered->stats);
  guint n_formats;
  const CaptureExporter *formats = capture_exporter_list_all (&n_formats);

  for (const CaptureExporter *format = formats; format < formats + n_formats; format++)
    {
      if (!is_included (format, filtered) || !capture_exporter_supports_trace (format, trace))
        continue;

      g_autofree char *path = format->suffix != nullptr
                                  ? g_strconcat (directory, "/", name, format->suffix, nullptr)
                                  : g_strdup (directory);
      if (capture_exporter_implies_samples (format, trace)
              ? !capture_export_trace (trace, format, &filtered->options, path, cancellable, error)
              : !capture_exporter_write_path (format, filtered, path, cancellable, error))
        return false;
    }

  return true;
}
