/* Profiles itself. Link with `pkg-config --libs capture capture-trace`. */
#include <capture-trace.h>
#include <capture.h>

int
main (void)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (CaptureProfiler) profiler = capture_profiler_start (&error);
  g_autoptr (CaptureTrace) trace = NULL;

  for (int i = 0; i < 3; i++)
    {
      CAPTURE_SCOPE ("step");
    }

  if (profiler == NULL || (trace = capture_profiler_snapshot (profiler, &error)) == NULL ||
      !capture_trace_save (trace, "steps.pvtrace", NULL, &error))
    {
      g_printerr ("%s\n", error->message);
      return 1;
    }

  return 0;
}
