/* Writes that many megabytes of Chrome JSON to standard output, and its number of spans to standard error.
 *
 * It is shaped like a browser's: eight threads that flush their buffers in turn, children before their
 * parents, args on half of the events, two threads that use B and E, and some async spans, flows, counters
 * and instants. */
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define N_THREADS 8
#define N_EDGE_THREADS 2
#define N_TASKS_PER_FLUSH 40
#define MAX_DEPTH 5
#define N_METHODS 8

typedef struct
{
  guint id;
  int64_t now_ns;
  uint64_t n_tasks;
} Thread;

static const char *const groups[] = { "toplevel", "cc,benchmark", "v8", "blink,devtools.timeline", "gpu" };
static const char *const classes[] = { "MessageLoop", "LayerTreeHost", "V8", "LocalFrameView",
                                       "CommandBuffer" };
static const char *const methods[N_METHODS] = { "RunTask", "Update",  "Execute", "Layout",
                                                "Paint",   "Compile", "Flush",   "DispatchMessage" };

static GRand *random_state;
static int64_t n_bytes;
static uint64_t n_spans;

static guint
draw_random (gint32 n_sides)
{
  return (guint) g_rand_int_range (random_state, 0, n_sides);
}

static void
open_event (const Thread *thread, char phase, int64_t time_ns, const char *group)
{
  n_bytes += printf (",\n{\"pid\":4312,\"tid\":%u,\"ts\":%" PRId64 ".%03d,\"ph\":\"%c\",\"cat\":\"%s\",",
                     4312 + thread->id, time_ns / 1000, (int) (time_ns % 1000), phase, group);
}

static void
close_with_args (void)
{
  if (draw_random (2) == 0)
    n_bytes += printf ("\"args\":{}}");
  else
    n_bytes += printf ("\"args\":{\"src_file\":\"base/task/unit_%u.cc\",\"bytes\":%u}}", draw_random (40),
                       draw_random (100000));
}

static void
write_span (Thread *thread, guint depth) /* NOLINT(misc-no-recursion): MAX_DEPTH bounds it. */
{
  bool has_edges = thread->id < N_EDGE_THREADS;
  const char *method = methods[draw_random (depth < 3 ? N_METHODS : 2)];
  int64_t start_ns = thread->now_ns;

  if (has_edges)
    {
      open_event (thread, 'B', start_ns, groups[depth]);
      n_bytes += printf ("\"name\":\"%s::%s\",", classes[depth], method);
      close_with_args ();
    }

  thread->now_ns += 200 + draw_random (5000);
  for (guint n = depth + 1 < MAX_DEPTH ? draw_random (4) : 0; n > 0; n--)
    write_span (thread, depth + 1);
  thread->now_ns += 200 + draw_random (5000);

  open_event (thread, has_edges ? 'E' : 'X', has_edges ? thread->now_ns : start_ns, groups[depth]);
  n_bytes += printf ("\"name\":\"%s::%s\",", classes[depth], method);
  if (has_edges)
    n_bytes += printf ("\"args\":{}}");
  else
    {
      n_bytes += printf ("\"dur\":%.3f,", (double) (thread->now_ns - start_ns) / 1000);
      close_with_args ();
    }

  thread->now_ns += draw_random (500);
  n_spans++;
}

static void
write_pair (const Thread *thread, const char *phases, int64_t start_ns, int64_t end_ns)
{
  for (guint i = 0; i < 2; i++)
    {
      open_event (thread, phases[i], i == 0 ? start_ns : end_ns, "ipc");
      n_bytes += printf ("\"name\":\"Request\",\"id\":\"0x%" PRIx64 "\",%s\"args\":{}}",
                         thread->n_tasks * N_THREADS + thread->id, phases[i] == 'f' ? "\"bp\":\"e\"," : "");
    }
}

static void
write_task (Thread *thread)
{
  int64_t start_ns = thread->now_ns;

  write_span (thread, 0);
  switch (thread->n_tasks++ % 8)
    {
    case 0:
      write_pair (thread, "be", start_ns, thread->now_ns + draw_random (1000000));
      n_spans++;
      break;
    case 2:
      write_pair (thread, "sf", start_ns, start_ns + 300);
      break;
    case 4:
      open_event (thread, 'C', start_ns, "memory");
      n_bytes += printf ("\"name\":\"heap\",\"args\":{\"used\":%u}}", draw_random (1 << 30));
      break;
    case 6:
      open_event (thread, 'i', start_ns, "input");
      n_bytes += printf ("\"name\":\"Wake\",\"s\":\"t\",\"args\":{}}");
      break;
    default:
      break;
    }
}

int
main (int argc, char **argv)
{
  double n_requested = argc == 2 ? g_ascii_strtod (argv[1], nullptr) * 1e6 : 0;
  Thread threads[N_THREADS];

  random_state = g_rand_new_with_seed (1);
  for (guint i = 0; i < N_THREADS; i++)
    threads[i] = (Thread){ i, INT64_C (172187584715000) };

  n_bytes += printf ("{\"traceEvents\":[{\"pid\":4312,\"ph\":\"M\",\"name\":\"process_name\","
                     "\"args\":{\"name\":\"Browser\"}}");
  for (guint iteration = 0; (double) n_bytes < n_requested && !ferror (stdout); iteration++)
    for (guint i = 0; i < N_TASKS_PER_FLUSH; i++)
      write_task (&threads[iteration % N_THREADS]);
  printf ("]}\n");

  fprintf (stderr, "%" PRIu64 "\n", n_spans);
  g_rand_free (random_state);

  return fclose (stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
