/* Windows's definitions for probe-platform.h. It does not include <windows.h>, so that the shared files
 * cannot use that. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "capture.h"

/* MinGW's __thread calls a function and allocates. These variables are in the module's native TLS section
 * instead, of which the loader gives each thread a copy. */
#define PROBE_TLS __attribute__ ((section (".tls$CAPTURE")))
#define PROBE_THREAD_LOCAL(variable) (*(__typeof__ (&(variable))) probe_locate_thread_local (&(variable)))

#define PROBE_SYSTEM CAPTURE_SYSTEM_WINDOWS
#define PROBE_PATH_MAX 4096
#define PROBE_SEPARATORS "\\/"
#define PROBE_FORMATS_POINTERS_AS_COLLECTOR false

/* The C runtime lacks these. The numbers are Winsock's. */
#ifndef EDQUOT
#define EDQUOT 10069
#endif
#ifndef ESTALE
#define ESTALE 10070
#endif

typedef struct
{
  uint32_t last_error;
} ProbeInterruptState;

/* NOLINTBEGIN(bugprone-reserved-identifier): the C runtime defines these */
extern unsigned long _tls_index;
extern char *_tls_start;
/* NOLINTEND(bugprone-reserved-identifier) */

extern CaptureImplThread *capture_impl_v1_thread;

static inline uintptr_t
probe_get_thread_local_offset (const void *variable)
{
  /* Otherwise the compiler would assume that an address derived from @variable points into that. */
  __asm__ ("" : "+r"(variable));
  return (uintptr_t) variable - (uintptr_t) &_tls_start;
}

static inline void *
probe_locate_thread_local (const void *variable)
{
  return capture_impl_get_thread_blocks ()[_tls_index] + probe_get_thread_local_offset (variable);
}

/* The C runtime lacks stpcpy(). */
#define stpcpy probe_copy_string

static inline char *
probe_copy_string (char *out, const char *text)
{
  size_t length = strlen (text);

  memcpy (out, text, length + 1);
  return out + length;
}
