/* Writes the traces for bench-sql.py, and runs it. */
#include "bench-trace.h"
#include "writer/capture-writer.h"

static bool
write_requests (const char *path, int64_t n_requests, GError **error)
{
  g_autoptr (CaptureWriter) writer = capture_writer_new (path, error);

  if (writer == nullptr)
    return false;

  guint thread = capture_writer_add_thread (writer, capture_writer_add_process (writer, 1, "bench", "bench"),
                                            1, "main", 0);
  guint site = capture_writer_add_site (writer, CAPTURE_EVENT_ZONE, "", "request", "app.c", 1, "run");
  for (int64_t i = 0; i < n_requests; i++)
    {
      char user[16];

      g_snprintf (user, sizeof user, "user%d", (int) (i * 7919 % 1000));
      capture_writer_begin_zone (writer, thread, site, 1000 * i);
      capture_writer_set_zone_attribute (writer, thread, site, 1000 * i,
                                         &(CaptureAttribute){ "rows", capture_value_from_integer (i % 100) });
      capture_writer_set_zone_attribute (writer, thread, site, 1000 * i,
                                         &(CaptureAttribute){ "user", capture_value_from_string (user) });
      capture_writer_end_zone (writer, thread, site, 1000 * i + i % 900);
    }

  return capture_writer_finish (writer, 1000 * n_requests, error);
}

bool
bench_sql (const BenchOptions *options, GError **error)
{
  int64_t n_scanned = MIN (options->n_spans, BENCH_N_SMALL_SPANS);
  const char *large = bench_provide_trace (options, BENCH_SHAPE_DEFAULT, options->n_spans, error);
  const char *scanned =
      large != nullptr ? bench_provide_trace (options, BENCH_SHAPE_DEFAULT, n_scanned, error) : nullptr;

  if (scanned == nullptr || !write_requests (options->path, n_scanned / 5 + 1, error))
    return false;

  g_autoptr (GSubprocess) script = g_subprocess_new (G_SUBPROCESS_FLAGS_NONE, error, "python3", BENCH_SQL,
                                                     BENCH_BUILD, large, scanned, options->path, nullptr);
  return script != nullptr && g_subprocess_wait_check (script, nullptr, error);
}
