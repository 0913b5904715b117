/* Fuzz target: the profiles of Python's cProfile. */
#include "fuzz.h"

void
fuzz_make_seeds (GPtrArray *seeds)
{
  /* Two functions that call each other, with references, both forms of a caller, and each type of number. */
  /* clang-format off */
  static const char body[] =
    ")\5i\1\0\0\0i\2\0\0\0g\0\0\0\0\0\0\xd0\x3fg\0\0\0\0\0\0\xf0\x3f"
    "{\xa9\3z\1~i\0\0\0\0u\3\0\0\0leni\1\0\0\0" "0"
    "r\2\0\0\0(\5\0\0\0i\1\0\0\0l\3\0\0\0\1\0\2\0\3\0f\4" "0.75f\4" "0.75"
    "{r\1\0\0\0)\4i\1\0\0\0i\1\0\0\0f\3" "0.5f\3" "0.5" "0"
    "0";
  static const char head[] = "\xfb\xa9\3Z\4" "a.pyi\7\0\0\0u";
  /* clang-format on */
  GString *seed = g_string_new_len (head, sizeof head - 1);
  uint32_t name_size = GUINT32_TO_LE (sizeof FUZZ_CANARY - 1);

  g_string_append_len (seed, (const char *) &name_size, sizeof name_size);
  g_string_append (seed, FUZZ_CANARY);
  g_string_append_len (seed, body, sizeof body - 1);
  g_ptr_array_add (seeds, g_string_free_to_bytes (seed));
}

CaptureTrace *
fuzz_read (const uint8_t *data, size_t size)
{
  return fuzz_open (data, size);
}
