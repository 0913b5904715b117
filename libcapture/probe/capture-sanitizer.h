/* Hides the libraries' own memory accesses from ThreadSanitizer.
 *
 * It intercepts memcpy(), mmap() and the like even in code that is not instrumented, but does not see the
 * atomic operations that order them, and would report races. Between these two calls, which nest, it ignores
 * the calling thread's accesses. Unlike an annotation of the ordering, that cannot hide a race of the
 * program's. */
#pragma once

#include <stddef.h>

#ifdef __ELF__
/* NOLINTBEGIN(readability-identifier-naming): the sanitizer chose these names */
extern void AnnotateIgnoreWritesBegin (const char *file, int line)
    __attribute__ ((weak, visibility ("default")));
extern void AnnotateIgnoreWritesEnd (const char *file, int line)
    __attribute__ ((weak, visibility ("default")));
/* NOLINTEND(readability-identifier-naming) */

static inline void
capture_sanitizer_suspend (void)
{
  if (AnnotateIgnoreWritesBegin != NULL)
    AnnotateIgnoreWritesBegin ("", 0);
}

static inline void
capture_sanitizer_resume (void)
{
  if (AnnotateIgnoreWritesEnd != NULL)
    AnnotateIgnoreWritesEnd ("", 0);
}
#else
/* Other systems have no ThreadSanitizer. */
#define capture_sanitizer_suspend() ((void) 0)
#define capture_sanitizer_resume() ((void) 0)
#endif
