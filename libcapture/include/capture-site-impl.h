/* Defines a probe's site and other static variables. Internal: include capture.h instead.
 *
 * C compilers warn of a static variable in an inline function, because each translation unit may get its own
 * copy. That is harmless for a site. GCC has no option for the warning, but omits it in a system header, so
 * this file is one. */
#ifndef CAPTURE_SITE_IMPL_H
#define CAPTURE_SITE_IMPL_H

#if __INCLUDE_LEVEL__ > 0
#pragma GCC system_header
#endif

/* clang-format off */
#if defined(__clang__) && !defined(__cplusplus)
#define CAPTURE_IMPL_DEFINE_SITE(variable, kind, name, function)                                             \
  _Pragma ("clang diagnostic push") _Pragma ("clang diagnostic ignored \"-Wstatic-local-in-inline\"")        \
  static CaptureImplSite variable = { 0, kind, __LINE__, "" CAPTURE_GROUP "", name, __FILE__, function }     \
  _Pragma ("clang diagnostic pop")
#define CAPTURE_IMPL_DEFINE_STATIC(type, variable)                                                           \
  _Pragma ("clang diagnostic push") _Pragma ("clang diagnostic ignored \"-Wstatic-local-in-inline\"")        \
  static type variable _Pragma ("clang diagnostic pop")
#else
#define CAPTURE_IMPL_DEFINE_SITE(variable, kind, name, function)                                             \
  static CaptureImplSite variable = { 0, kind, __LINE__, "" CAPTURE_GROUP "", name, __FILE__, function }
#define CAPTURE_IMPL_DEFINE_STATIC(type, variable) static type variable
#endif
/* clang-format on */

#endif /* CAPTURE_SITE_IMPL_H */
