/* Reports at exit (CAPTURE_REPORTS): finishes the output file, and runs prof-trace on it. The list of reports
 * is passed on unparsed; viewer/cli/pv-exit-reports.c interprets it. Async-signal-safe. */
#include "probe-private.h"

#include <errno.h>
#include <string.h>

#include "capture-exit-reports-impl.h"
#include "capture-labels.h"

#define MAX_LIST_SIZE 4096

/* Copies, since the program may change its environment and its directory. A forked child keeps @directory. */
static char list[MAX_LIST_SIZE];
static char directory[PROBE_PATH_MAX];

/* With any of these, prof-trace or a program that it runs could be recorded too. */
static const char *const unset_variables[] = {
  "CAPTURE_REPORTS", "CAPTURE_OUTPUT", "CAPTURE_FLIGHT", "CAPTURE_SESSION", "LD_PRELOAD", NULL,
};

bool
capture_probe_reports_init (void)
{
  const char *text = capture_probe_settings_get_reports ();

  list[0] = '\0';
  if (text == NULL)
    return false;

  if (strlen (text) >= sizeof list)
    {
      capture_probe_print_warning ("CAPTURE_REPORTS is ", text, ", which exceeds 4095 bytes; ignoring it", 0);
      return false;
    }

  memcpy (list, text, strlen (text) + 1);
  if (directory[0] == '\0' && (!capture_probe_may_call (PROBE_CALLS_NAME_FILES) ||
                               !capture_platform_get_working_directory (directory, sizeof directory)))
    memcpy (directory, ".", sizeof ".");
  return true;
}

const char *
capture_probe_reports_get_default_output (void)
{
  return capture_label_find_rank (capture_platform_getenv) != 0 ? "capture.rank%r.pvtrace"
                                                                : "capture.pvtrace";
}

static const char *
describe_failure (int error_number)
{
  if (!capture_probe_may_call (PROBE_CALLS_SPAWN))
    return ": The program's seccomp filter may forbid running prof-trace; run \"prof-trace export\" on the "
           "trace";
  if (error_number == ENOENT)
    return ": prof-trace is not in PATH; install it, and run \"prof-trace export\" on the trace";

  if (error_number == ENOSYS)
    return ": prof-trace needs Linux; run \"prof-trace export\" on the trace there";

  return ": Cannot run prof-trace";
}

void
capture_probe_reports_write (void)
{
  const char *naming =
      capture_probe_path_has_pid () ? CAPTURE_EXIT_REPORTS_WITH_PID : CAPTURE_EXIT_REPORTS_PLAIN;
  const char *const argv[] = {
    "prof-trace", CAPTURE_EXIT_REPORTS_OPTION, capture_probe_path_get (), list, directory, naming, NULL,
  };
  int saved_errno = errno;
  ProbeGuard guard;

  if (list[0] == '\0' || !capture_probe_output_finish ())
    return;

  capture_probe_guard_enter (&guard);
  if (!capture_platform_run_program (argv, unset_variables))
    {
      int failure = errno;

      capture_probe_print_warning (
          "cannot write the reports of ", capture_probe_path_get (), describe_failure (failure),
          failure != ENOENT && failure != ENOSYS && capture_probe_may_call (PROBE_CALLS_SPAWN) ? failure : 0);
    }
  capture_probe_guard_leave (&guard);

  errno = saved_errno;
}
