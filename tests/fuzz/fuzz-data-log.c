/* Fuzz target: the flat data log. */
#include "fuzz.h"

/* clang-format off */
static const char seed[] =
  "0.000 start 0 -" FUZZ_CANARY "\n0.500 start 1 io-copy\nDATA -4096 1 io-copy\n1.000 stop 1 io-copy\n"
  "1.500 stop 0 -" FUZZ_CANARY "\n";
/* clang-format on */

void
fuzz_make_seeds (GPtrArray *seeds)
{
  g_ptr_array_add (seeds, g_bytes_new_static (seed, sizeof seed - 1));
}

CaptureTrace *
fuzz_read (const uint8_t *data, size_t size)
{
  return fuzz_open (data, size);
}
