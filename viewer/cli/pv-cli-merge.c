/* prof-trace merge: combines several traces on one timeline, and prints how their clocks were aligned. */
#include "config.h"

#include "load/capture-open-all.h"
#include "base/capture-table.h"
#include "pv-cli-progress.h"
#include "pv-cli.h"
#include "pv-output-argument.h"
#include "base/capture-text.h"

#include <glib/gi18n.h>

enum
{
  COLUMN_RANK,
  COLUMN_HOST,
  COLUMN_START,
  COLUMN_DRIFT,
  COLUMN_UNCERTAINTY,
  COLUMN_FILE,
  N_COLUMNS
};

static const CaptureColumn columns[N_COLUMNS] = {
  { N_ ("Rank"), CAPTURE_ALIGN_RIGHT },        { N_ ("Host"), CAPTURE_ALIGN_LEFT },
  { N_ ("Starts at"), CAPTURE_ALIGN_RIGHT },   { N_ ("Drift"), CAPTURE_ALIGN_RIGHT },
  { N_ ("Uncertainty"), CAPTURE_ALIGN_RIGHT }, { N_ ("File"), CAPTURE_ALIGN_LEFT },
};

typedef struct
{
  GStrv files;
  const char *mark;
  const char *path;
  CaptureTrace *trace;
  GArray *parts;
} Job;

static void
merge_files (gpointer user_data, GCancellable *progress, GError **error)
{
  Job *job = user_data;

  job->trace = capture_merge_files ((const char *const *) job->files, job->mark, job->path, &job->parts,
                                    progress, error);
}

static void
print_parts (const GArray *parts, FILE *out)
{
  g_autoptr (CaptureTable) table = capture_table_new (columns, N_COLUMNS);

  for (guint i = 0; i < parts->len; i++)
    {
      const CaptureMergePart *part = &g_array_index (parts, CaptureMergePart, i);

      capture_table_add_row (table);
      if (part->rank >= 0)
        capture_table_take (table, COLUMN_RANK, g_strdup_printf ("%" G_GINT64_FORMAT, part->rank));
      capture_table_set (table, COLUMN_HOST, part->host);
      capture_table_take (table, COLUMN_START, capture_text_format_duration ((double) part->map.shift_ns));
      if (part->map.drift != 0)
        capture_table_take (table, COLUMN_DRIFT, g_strdup_printf ("%+.1f ppm", part->map.drift * 1e6));
      capture_table_take (table, COLUMN_UNCERTAINTY,
                          part->uncertainty_ns >= 0
                              ? capture_text_format_duration ((double) part->uncertainty_ns)
                              : g_strdup (C_ ("uncertainty", "not known")));
      capture_table_take (table, COLUMN_FILE, g_filename_display_name (part->path));
    }

  capture_table_write (table, out);
}

static int
run_command (const PvCommand *self, char **argv)
{
  Job job = { nullptr };
  gboolean force = false;
  const GOptionEntry options[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &job.path, N_ ("The trace to write, or - for standard output"),
      N_ ("OUT") },
    PV_FORCE_OPTION (&force),
    { "align", 0, 0, G_OPTION_ARG_FILENAME, &job.mark,
      N_ ("Align the clocks by this mark, which every rank emits after a barrier"), N_ ("MARK") },
    { nullptr },
  };

  job.files = pv_cli_parse_options (self, options, argv);
  pv_output_argument_check_trace_name (job.path, force);
  if (job.files[0] == nullptr)
    pv_cli_exit_with_usage_error (_ ("Expected the trace files to merge, or their directory."));
  pv_output_argument_protect_file (job.path, force, job.files);

  int status = pv_cli_run_task (merge_files, &job, job.path);
  if (job.trace != nullptr)
    {
      print_parts (job.parts, g_str_equal (job.path, "-") ? stderr : stdout);
      pv_cli_print_warnings (job.trace, nullptr);
      g_array_unref (job.parts);
      capture_trace_unref (job.trace);
    }

  return status;
}

const PvCommand pv_command_merge = {
  .name = "merge",
  .arguments = N_ ("-o OUT FILE…"),
  .summary = N_ ("Merge several traces, such as those of an MPI job, onto one timeline"),
  .run = run_command,
};
