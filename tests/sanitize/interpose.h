/* For a library that stands in front of GLib's functions. */
#pragma once

#include <dlfcn.h>

/* GLib's own function of this name. Relaxed, so that finding it puts no order between threads. */
#define REAL(name)                                                                                           \
  (__extension__ ({                                                                                          \
    static void *found;                                                                                      \
                                                                                                             \
    if (__atomic_load_n (&found, __ATOMIC_RELAXED) == NULL)                                                  \
      __atomic_store_n (&found, dlsym (RTLD_NEXT, #name), __ATOMIC_RELAXED);                                 \
    (__typeof__ (&(name))) __atomic_load_n (&found, __ATOMIC_RELAXED);                                       \
  }))
