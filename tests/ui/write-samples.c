/* Writes the traces that the GUI tests open, into the current directory. A large one is written only if it is
 * named. */
#include "sample.h"

#define N_WIDE_LANES 10000

static void
write_nothing (CaptureWriter *writer)
{
  g_assert_true (capture_writer_finish (writer, MS, nullptr));
}

static void
write_wide (CaptureWriter *writer)
{
  for (int i = 0; i < N_WIDE_LANES; i++)
    {
      g_autofree char *name = g_strdup_printf ("lane %d", i);

      sample_add_zone (writer, 0, name, i * MS, (i + 1) * MS);
    }

  g_assert_true (capture_writer_finish (writer, N_WIDE_LANES * MS, nullptr));
}

static void
write_spiky (CaptureWriter *writer)
{
  sample_write_spiky (writer, 200000);
}

static void
write_file (const char *path, void (*write) (CaptureWriter *writer))
{
  g_autoptr (CaptureWriter) writer = sample_new_writer (path);

  write (writer);
}

int
main (int argc, char **argv)
{
  if (g_strv_contains ((const char *const *) argv, "spiky"))
    write_file ("spiky.pvtrace", write_spiky);
  if (g_strv_contains ((const char *const *) argv, "wide"))
    write_file ("wide.pvtrace", write_wide);
  if (g_strv_contains ((const char *const *) argv, "deep"))
    write_file ("deep.pvtrace", sample_write_deep);

  write_file ("plain.pvtrace", sample_write_plain);
  write_file ("faulty.pvtrace", sample_write_anomalies);
  write_file ("signals.pvtrace", sample_write_signals);
  write_file ("work.pvtrace", sample_write_work);
  write_file ("observed.pvtrace", sample_write_observed);
  write_file ("spanless.pvtrace", write_nothing);

  return 0;
}
