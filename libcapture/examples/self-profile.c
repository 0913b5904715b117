#include <capture-trace.h>
#include <capture.h>
#include <stdio.h>

#define N 100000

double x[N], y[N];

static void
step (int number)
{
  CAPTURE_FUNCTION ();
  CAPTURE_LOG ("solver", "step %d", number);

  CAPTURE_BEGIN ("axpy");
  for (int i = 0; i < N; i++)
    y[i] += number * x[i];
  CAPTURE_WORK (2L * N, 3 * sizeof x);
  CAPTURE_END ("axpy");
}

static gboolean
print_tree (CaptureProfiler *profiler, GError **error)
{
  g_autoptr (CaptureTrace) trace = capture_profiler_snapshot (profiler, error);
  g_autofree char *tree = trace ? capture_trace_report (trace, "tree", NULL, error) : NULL;

  if (tree != NULL)
    puts (tree);
  return tree != NULL;
}

static gboolean
write_reports (CaptureProfiler *profiler, GError **error)
{
  g_autoptr (CaptureTrace) trace = capture_profiler_snapshot (profiler, error);

  return trace != NULL && capture_trace_export_all (trace, "reports", "solver", NULL, error);
}

int
main (void)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (CaptureProfiler) profiler = capture_profiler_start (&error);

  CAPTURE_BEGIN ("solve");
  for (int number = 1; number <= 10; number++)
    {
      step (number);
      if (number == 4 && error == NULL)
        print_tree (profiler, &error); /* "solve" is still open, and the tree says so */
    }
  CAPTURE_END ("solve");

  if (error == NULL && write_reports (profiler, &error))
    return 0;

  g_printerr ("%s\n", error->message);
  return 1;
}
