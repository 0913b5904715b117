#include "bench-run.h"

#include "bench-workload.h"
#include "trace/capture-info.h"

#include <unistd.h>

bool
bench_read_output (GSubprocess *program, void *output, size_t size, GError **error)
{
  size_t n_read;

  if (!g_input_stream_read_all (g_subprocess_get_stdout_pipe (program), output, size, &n_read, nullptr,
                                error) ||
      !g_subprocess_wait_check (program, nullptr, error))
    return false;

  if (n_read < size)
    g_set_error_literal (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED, "the measured program wrote too little");
  return n_read == size;
}

CaptureRecorder *
bench_launch (const BenchOptions *options, const char *const *argv, GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher = g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE);

  return capture_recorder_launch (launcher, argv, &(CaptureRecorderOptions){ .path = options->path }, error);
}

bool
bench_run (const BenchOptions *options,
           BenchMode mode,
           BenchProgram subject,
           BenchRecordingCost *recording_cost,
           GError **error)
{
  int64_t cpu_ns = bench_read_clock_ns (CLOCK_PROCESS_CPUTIME_ID);
  g_autoptr (CaptureTrace) trace = nullptr;

  if (mode == BENCH_RECORDED)
    {
      g_autoptr (CaptureRecorder) recorder = bench_launch (options, subject.argv, error);

      if (recorder == nullptr ||
          !bench_read_output (capture_recorder_get_subprocess (recorder), subject.output, subject.size,
                              error) ||
          !capture_recorder_wait (recorder, error))
        return false;
    }
  else
    {
      g_autoptr (GSubprocessLauncher) launcher = g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE);
      g_autoptr (GSubprocess) program = nullptr;

      if (mode == BENCH_SELF_RECORDED)
        g_subprocess_launcher_setenv (launcher, "CAPTURE_OUTPUT", options->path, true);
      if (mode == BENCH_FLIGHT)
        g_subprocess_launcher_setenv (launcher, "CAPTURE_FLIGHT", "64M", true);
      program = g_subprocess_launcher_spawnv (launcher, subject.argv, error);
      if (program == nullptr || !bench_read_output (program, subject.output, subject.size, error))
        return false;
    }

  if (mode == BENCH_IDLE || mode == BENCH_FLIGHT)
    return true;

  /* This process has done nothing but collect. */
  cpu_ns = bench_read_clock_ns (CLOCK_PROCESS_CPUTIME_ID) - cpu_ns;
  trace = capture_trace_open (options->path, nullptr, error);
  unlink (options->path);
  if (trace != nullptr && recording_cost != nullptr)
    *recording_cost =
        (BenchRecordingCost){ (double) cpu_ns, (double) capture_trace_get_info (trace).file_bytes,
                              (double) capture_trace_get_info (trace).index_bytes };

  return trace != nullptr && bench_check_spans (trace, subject.n_zones, error);
}

double
bench_find_field (const char *list, const char *name)
{
  g_autofree char *label = g_strdup_printf ("\n%s:", name);
  const char *found = strstr (list, label);

  return found != nullptr ? g_ascii_strtod (found + strlen (label), nullptr) : -1;
}
