/* Demangles C++ symbol names with GCC's demangler, which is linked statically from libsupc++. The names are
 * therefore those of the compiler that built this library, whichever libstdc++ is installed. Thread-safe. */
#pragma once

#include <glib.h>

typedef struct
{
  char *full; /* as `nm -C` prints it: "int ns::twice<int>(int)" */
  char *name; /* without the return type: "ns::twice<int>(int)" */
  char *bare; /* without the parameters, qualifiers and constraints too: "ns::twice<int>" */
} CaptureDemangledName;

/* Removes a version or a clone suffix such as ".lto_priv.0", and demangles the rest if it is a C++ name.
 *
 * The demangler rejects some symbols that GCC itself emits, mostly for their constraints. For those, @name is
 * the demangled prefix followed by the remaining mangled text in brackets, so that patterns match the
 * function and overloads stay distinct. That takes O(length²) time. */
CaptureDemangledName capture_demangle_symbol (const char *symbol);
void capture_demangled_name_clear (CaptureDemangledName *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureDemangledName, capture_demangled_name_clear)
