/* prof-trace snapshot: saves the flight recorder buffers of running processes. */
#include "config.h"

#include "pv-cli-progress.h"
#include "pv-cli.h"
#include "pv-output-argument.h"
#include "record/capture-recorder.h"

#include <glib/gi18n.h>

typedef struct
{
  GStrv targets;
  CaptureRecorderOptions options;
  CaptureRecorder *recorder;
} Job;

static void
save_snapshot (gpointer user_data, GCancellable *progress, GError **error)
{
  Job *job = user_data;

  job->recorder =
      capture_recorder_attach_all ((const char *const *) job->targets, false, &job->options, progress, error);
  if (job->recorder != nullptr)
    capture_recorder_wait (job->recorder, error);
}

static int
run_command (const PvCommand *self, char **argv)
{
  const char *path = nullptr;
  gboolean force = false;
  const GOptionEntry options[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &path, N_ ("The trace to write, or - for standard output"),
      N_ ("FILE") },
    PV_FORCE_OPTION (&force),
    { nullptr },
  };
  GStrv targets = pv_cli_parse_options (self, options, argv);
  Job job = { targets, { .path = path, .is_snapshot = true } };

  pv_output_argument_check_trace_name (path, force);
  if (targets[0] == nullptr)
    pv_cli_exit_with_usage_error (_ ("Expected a pid or a process name."));
  pv_output_argument_protect_file (path, force, nullptr);

  int status = pv_cli_run_task (save_snapshot, &job, path);
  if (status == PV_EXIT_SUCCESS)
    {
      pv_cli_print_warnings (capture_recorder_get_trace (job.recorder), nullptr);
      pv_cli_print_recording_summary (capture_recorder_get_trace (job.recorder), path);
    }

  g_clear_pointer (&job.recorder, capture_recorder_unref);
  return status;
}

const PvCommand pv_command_snapshot = {
  .name = "snapshot",
  .arguments = N_ ("-o FILE PID|NAME…"),
  .summary = N_ ("Save the contents of a process’s flight recorder"),
  .run = run_command,
};
