/* Tests that sequences decode to the numbers that were encoded, and that malformed ones are safe to read. */
#include "format/capture-sequence.h"

static constexpr guint N_PATTERNS = 7;
static constexpr size_t MAX_LENGTH = 1000;

static uint64_t
get_random_word (GRand *generator)
{
  uint64_t high = g_rand_int (generator);

  return high << 32 | g_rand_int (generator);
}

static void
fill_numbers (uint64_t *numbers, size_t length, guint pattern, GRand *generator)
{
  uint64_t previous = 0;

  for (size_t i = 0; i < length; i++)
    {
      uint64_t word = get_random_word (generator);
      const uint64_t candidates[N_PATTERNS] = {
        word,
        word % 100,
        word >> word % 64,
        previous - 3,
        previous + word % 300,
        previous + (word % 9 - 4) * 4096,
        word << 63,
      };

      numbers[i] = previous = candidates[pattern];
    }
}

static void
test_round_trip (void)
{
  static const size_t lengths[] = { 0, 1, 32, 33, 127, 128, 129, MAX_LENGTH };
  g_autoptr (GRand) generator = g_rand_new_with_seed (1);
  uint64_t expected[MAX_LENGTH] = {};
  uint64_t actual[MAX_LENGTH];

  for (guint pattern = 0; pattern < N_PATTERNS; pattern++)
    for (guint i = 0; i < G_N_ELEMENTS (lengths); i++)
      {
        g_auto (CaptureBuffer) encoded = {};

        fill_numbers (expected, lengths[i], pattern, generator);
        capture_put_sequence (&encoded, expected, lengths[i]);
        capture_put_sequence (&encoded, expected, lengths[i]);

        CaptureCursor in = capture_buffer_read (&encoded);
        capture_get_sequence (&in, nullptr, lengths[i]);
        capture_get_sequence (&in, actual, lengths[i]);
        g_assert_false (in.bad);
        g_assert_cmpuint (capture_cursor_get_remaining (&in), ==, 0);
        g_assert_cmpmem (actual, lengths[i] * sizeof *actual, expected, lengths[i] * sizeof *expected);
      }
}

static void
test_regular_steps (void)
{
  g_auto (CaptureBuffer) encoded = {};
  uint64_t numbers[MAX_LENGTH];

  for (size_t i = 0; i < MAX_LENGTH; i++)
    numbers[i] = 1000 * (i + 1);
  capture_put_sequence (&encoded, numbers, MAX_LENGTH);

  g_assert_cmpuint (encoded.size, <, 40);
}

static void
test_malformed (void)
{
  constexpr size_t LENGTH = 200;
  g_autoptr (GRand) generator = g_rand_new_with_seed (2);
  uint64_t numbers[LENGTH];

  for (guint pattern = 0; pattern < N_PATTERNS; pattern++)
    {
      g_auto (CaptureBuffer) encoded = {};

      fill_numbers (numbers, LENGTH, pattern, generator);
      capture_put_sequence (&encoded, numbers, LENGTH);
      for (size_t offset = 0; offset < encoded.size; offset++)
        {
          CaptureCursor truncated = capture_cursor (encoded.data, offset);
          CaptureCursor corrupt = capture_buffer_read (&encoded);

          capture_get_sequence (&truncated, numbers, LENGTH);
          g_assert_true (truncated.bad);

          encoded.data[offset] ^= 0xd5;
          capture_get_sequence (&corrupt, numbers, LENGTH);
          encoded.data[offset] ^= 0xd5;
        }
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/sequence/numbers-round-trip", test_round_trip);
  g_test_add_func ("/sequence/regular-steps-take-a-few-bytes", test_regular_steps);
  g_test_add_func ("/sequence/malformed-input-is-safe", test_malformed);

  return g_test_run ();
}
