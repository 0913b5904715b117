/* Derives a function's name from the signature that a compiler gives it. */
#pragma once

#include <glib.h>

/* Returns a __PRETTY_FUNCTION__ of GCC or Clang without its return type and specifiers, like a demangled
 * name: "Box<T>::area(int) const [with T = int]". Other text is returned unchanged. Free the result with
 * g_free(). */
char *capture_signature_get_name (const char *signature);
