/* prof-trace pack: saves any readable input as a compressed, indexed trace. */
#include "config.h"

#include "pv-cli-progress.h"
#include "pv-cli.h"
#include "pv-output-argument.h"

#include "trace/capture-info.h"

#include <glib/gi18n.h>

typedef struct
{
  CaptureTrace *trace;
  const char *path;
} Job;

static void
save_trace (gpointer user_data, GCancellable *progress, GError **error)
{
  const Job *job = user_data;

  if (capture_trace_would_lose_source (job->trace, job->path))
    g_set_error (
        error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
        _ ("“%s” may contain data that could not be read, so it is not replaced. Pass another path to -o."),
        job->path);
  else
    capture_trace_save (job->trace, job->path, progress, error);
}

static int
run_command (const PvCommand *self, char **argv)
{
  const char *path = nullptr;
  gboolean force = false;
  const GOptionEntry options[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &path,
      N_ ("Write the packed trace here; it may be FILE itself"), N_ ("OUT") },
    PV_FORCE_OPTION (&force),
    { nullptr },
  };
  GStrv arguments = pv_cli_parse_options (self, options, argv);

  /* Packing in place either loses nothing or fails, so it needs no backup, which would displace an earlier
   * run. */
  bool is_in_place =
      path != nullptr && g_strv_length (arguments) == 1 && pv_output_argument_is_input (path, arguments);

  pv_output_argument_check_trace_name (path, force || is_in_place);
  if (!is_in_place)
    pv_output_argument_protect_file (path, force, arguments);

  g_autoptr (CaptureTrace) trace = pv_cli_open_trace (arguments);
  if (trace == nullptr)
    return PV_EXIT_FAILURE;

  int status = pv_cli_run_task (save_trace, &(Job){ trace, path }, path);
  if (status == PV_EXIT_SUCCESS)
    pv_cli_print_warnings (trace, nullptr);

  return status;
}

const PvCommand pv_command_pack = {
  .name = "pack",
  .arguments = N_ ("-o OUT FILE"),
  .summary = N_ ("Compress and index a trace that a program recorded itself"),
  .run = run_command,
};
