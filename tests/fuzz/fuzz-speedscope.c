/* Fuzz target: speedscope's JSON. */
#include "fuzz.h"

/* clang-format off */
static const char seed[] =
  "{\"name\":\"n\",\"activeProfileIndex\":0,\"profiles\":["
  "{\"name\":\"e\",\"unit\":\"seconds\",\"startValue\":0,\"endValue\":9,\"events\":["
  "{\"type\":\"O\",\"frame\":0,\"at\":1},{\"type\":\"C\",\"frame\":0,\"at\":2.5e0}]}],"
  "\"profiles\":[{\"unit\":\"seconds\",\"samples\":[[0,1],[]],\"weights\":[1,2]}],"
  "\"shared\":{\"frames\":[{\"name\":\"" FUZZ_CANARY "\",\"file\":\"a.c\",\"line\":3},{\"name\":\"b\"}]}}";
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
