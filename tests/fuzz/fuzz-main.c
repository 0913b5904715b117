/* The entry point of a target: for libFuzzer, or else a test that runs the seeds and the regression
 * inputs. */
#include "fuzz.h"

#include <stdlib.h>

#include "trace/capture-info.h"

static GPtrArray *
make_seeds (void)
{
  GPtrArray *seeds = g_ptr_array_new_with_free_func ((GDestroyNotify) g_bytes_unref);

  fuzz_make_seeds (seeds);
  return seeds;
}

#ifdef FUZZ_WITH_LIBFUZZER

int LLVMFuzzerInitialize (int *argc, char ***argv);
int LLVMFuzzerTestOneInput (const uint8_t *data, size_t size);

int
LLVMFuzzerTestOneInput (const uint8_t *data, size_t size)
{
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, size);
  g_autoptr (CaptureTrace) trace = fuzz_read (data, size);

  if (trace != nullptr)
    fuzz_check_queries (trace, g_bytes_hash (bytes) / 2);

  return 0;
}

int
LLVMFuzzerInitialize (int *argc, char ***argv)
{
  const char *directory = g_getenv ("FUZZ_SEEDS");
  g_autoptr (GPtrArray) seeds = directory != nullptr ? make_seeds () : nullptr;

  g_log_set_always_fatal (G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
  for (guint i = 0; seeds != nullptr && i < seeds->len; i++)
    {
      g_autofree char *path = g_strdup_printf ("%s/seed-%u", directory, i);
      gsize size;
      const char *data = g_bytes_get_data (seeds->pdata[i], &size);

      g_assert_true (g_file_set_contents (path, data, (gssize) size, nullptr));
    }

  return 0;
}

#else

#define N_SAMPLES 400

static CaptureStats *
read_stats (const void *data, size_t size)
{
  g_autoptr (CaptureTrace) trace = fuzz_read (data, size);

  g_assert_nonnull (trace);
  fuzz_check_queries (trace, FUZZ_EVERYTHING);

  return capture_trace_query_stats (trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, nullptr, nullptr);
}

static void
test_seeds (void)
{
  g_autoptr (GPtrArray) seeds = make_seeds ();

  g_assert_cmpuint (seeds->len, >, 0);
  for (guint i = 0; i < seeds->len; i++)
    {
      g_autoptr (CaptureStats) stats =
          read_stats (g_bytes_get_data (seeds->pdata[i], nullptr), g_bytes_get_size (seeds->pdata[i]));

      g_assert_cmpuint (stats->n_spans, >, 0);
      g_assert_cmpuint (fuzz_count_corruption_warnings (capture_stats_get_trace (stats), false), ==, 0);
    }
}

static void
test_canary (void)
{
  g_autoptr (GPtrArray) seeds = make_seeds ();
  gsize size;
  g_autofree char *data = g_bytes_unref_to_data (g_ptr_array_steal_index (seeds, 0), &size);
  g_autoptr (CaptureStats) stats = nullptr;
  guint n_changed = 0;
  char *at;

  while ((at = memmem (data, size, FUZZ_CANARY, strlen (FUZZ_CANARY))) != nullptr)
    *at = '!';

  stats = read_stats (data, size);
  for (guint i = 0; i < stats->n_events; i++)
    n_changed += *stats->events[i]->event->name == '!';
  g_assert_cmpuint (n_changed, ==, 1);
}

/* Needs no libFuzzer. With "-m thorough" it tries every byte of every seed, and otherwise a sample. */
static void
test_each_byte (void)
{
  static const uint8_t values[] = { 0xff, 0x7f, 0, 0x80 };
  g_autoptr (GPtrArray) seeds = make_seeds ();
  guint n_read = 0;

  for (guint i = 0; i < seeds->len; i++)
    {
      gsize size = g_bytes_get_size (seeds->pdata[i]);
      g_autofree uint8_t *data = g_memdup2 (g_bytes_get_data (seeds->pdata[i], nullptr), size);
      gsize n_changes = size * G_N_ELEMENTS (values);
      gsize step = g_test_thorough () ? 1 : (n_changes * seeds->len / N_SAMPLES) | 1;

      for (gsize change = 0; change < n_changes; change += step)
        {
          gsize at = change / G_N_ELEMENTS (values);
          uint8_t original = data[at];
          g_autoptr (CaptureTrace) trace = nullptr;

          data[at] = values[change % G_N_ELEMENTS (values)];
          trace = data[at] != original ? fuzz_read (data, size) : nullptr;
          data[at] = original;
          if (trace != nullptr)
            fuzz_check_queries (trace, n_read++);
        }
    }

  g_assert_cmpuint (n_read, >, N_SAMPLES / 4);
}

static void
test_regression (gconstpointer name)
{
  g_autofree char *path = g_build_filename (FUZZ_REGRESSIONS, name, nullptr);
  g_autofree char *data = nullptr;
  g_autoptr (CaptureTrace) trace = nullptr;
  gsize size;

  g_assert_true (g_file_get_contents (path, &data, &size, nullptr));
  trace = fuzz_read ((const uint8_t *) data, size);
  if (trace != nullptr)
    fuzz_check_queries (trace, FUZZ_EVERYTHING);
}

int
main (int argc, char **argv)
{
  g_autoptr (GDir) regressions = g_dir_open (FUZZ_REGRESSIONS, 0, nullptr);
  const char *name;

  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/fuzz/" FUZZ_TARGET "/seeds-are-valid", test_seeds);
  g_test_add_func ("/fuzz/" FUZZ_TARGET "/changes-reach-the-decoders", test_canary);
  g_test_add_func ("/fuzz/" FUZZ_TARGET "/survives-a-changed-byte", test_each_byte);

  while (regressions != nullptr && (name = g_dir_read_name (regressions)) != nullptr)
    {
      g_autofree char *path = g_strconcat ("/fuzz/" FUZZ_TARGET "/survives-", name, nullptr);

      g_test_add_data_func (path, g_intern_string (name), test_regression);
    }

  return g_test_run ();
}

#endif
