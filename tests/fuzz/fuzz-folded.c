/* Fuzz target: folded stacks. */
#include "fuzz.h"

/* clang-format off */
static const char seed[] = "main;" FUZZ_CANARY " 3\nmain;f(LA;)V;[u8; 4] 1.5\r\n# note\nmain 2e1\n 4\n";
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
