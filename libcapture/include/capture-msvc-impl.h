/* The macros that MSVC needs in another form. Internal: include capture.h instead. */
#ifndef CAPTURE_MSVC_IMPL_H
#define CAPTURE_MSVC_IMPL_H

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Declared as <windows.h> does, which has too many macros to force on a program. */
CAPTURE_IMPL_EXTERN __declspec (dllimport) unsigned long __stdcall GetLastError (void);
CAPTURE_IMPL_EXTERN __declspec (dllimport) void __stdcall SetLastError (unsigned long code);

/* Formats the line with the program's C runtime, since the library's has another long double. */
static inline void
capture_impl_emit_formatted (CaptureImplSite *site, const char *format, ...)
{
  const unsigned long last_error = GetLastError ();
  const int saved_errno = errno;
  char short_text[512];
  char *long_text = CAPTURE_IMPL_NULL;
  va_list arguments;
  int length;

  va_start (arguments, format);
  length = vsnprintf (short_text, sizeof short_text, format, arguments);
  va_end (arguments);

  /* One byte more than the library keeps, so that it marks the line as truncated. */
  if (length >= CAPTURE_IMPL_CAST (int, sizeof short_text) &&
      (long_text = CAPTURE_IMPL_CAST (char *, malloc (CAPTURE_IMPL_MAX_TEXT + 2))) != CAPTURE_IMPL_NULL)
    {
      va_start (arguments, format);
      vsnprintf (long_text, CAPTURE_IMPL_MAX_TEXT + 2, format, arguments);
      va_end (arguments);
    }

  capture_impl_v1_emit_text (site, length < 0 ? format : long_text ? long_text : short_text, SIZE_MAX);
  free (long_text);
  errno = saved_errno;
  SetLastError (last_error);
}

#define CAPTURE_IMPL_LOG(channel, ...)                                                                       \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_SITE (capture_impl_site, CAPTURE_IMPL_SITE_LOG, channel);                                 \
      if (capture_impl_is_recording ())                                                                      \
        capture_impl_emit_formatted (&capture_impl_site, __VA_ARGS__);                                       \
    }                                                                                                        \
  while (0)

#ifndef __cplusplus
#if !defined(__STDC_VERSION__) || __STDC_VERSION__ < 201112L
#error "capture.h needs /std:c11 or later"
#endif

/* Only a cleanup attribute or a destructor can end a zone with its block. */
#define CAPTURE_IMPL_GUARD(variable, entered)                                                                \
  _Static_assert (0, "MSVC cannot end a scope in C: use CAPTURE_BEGIN and CAPTURE_END, or compile as C++")

CAPTURE_IMPL_INLINE CaptureImplValue
capture_impl_make_signed (int64_t integer)
{
  return capture_impl_make_integer ((uint64_t) integer, 0);
}

CAPTURE_IMPL_INLINE CaptureImplValue
capture_impl_make_unsigned (uint64_t integer)
{
  return capture_impl_make_integer (integer, 1);
}

CAPTURE_IMPL_INLINE CaptureImplValue
capture_impl_make_address (const void *pointer)
{
  return capture_impl_make_integer ((uintptr_t) pointer, 1);
}

CAPTURE_IMPL_INLINE CaptureImplValue
capture_impl_make_string (const char *text)
{
  return capture_impl_make_text (text, SIZE_MAX);
}

/* A pointer of any other type needs a cast to void *. */
#define CAPTURE_IMPL_CONVERT(argument, convert_text)                                                         \
  _Generic ((argument),                                                                                      \
      float: capture_impl_make_real,                                                                         \
      double: capture_impl_make_real,                                                                        \
      long double: capture_impl_make_real,                                                                   \
      unsigned long long: capture_impl_make_unsigned,                                                        \
      void *: capture_impl_make_address,                                                                     \
      const void *: capture_impl_make_address,                                                               \
      char *: convert_text,                                                                                  \
      const char *: convert_text,                                                                            \
      default: capture_impl_make_signed) (argument)

#define CAPTURE_IMPL_MAKE_NUMBER(argument) CAPTURE_IMPL_CONVERT (argument, capture_impl_make_address)
#define CAPTURE_IMPL_MAKE_TEXT(argument) capture_impl_make_string (argument)
#define CAPTURE_IMPL_MAKE_VALUE(argument) CAPTURE_IMPL_CONVERT (argument, capture_impl_make_string)
#endif

#endif /* CAPTURE_MSVC_IMPL_H */
