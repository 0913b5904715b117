/* The expansions of the macros in capture.h, where probes are compiled in. Internal: include capture.h
 * instead. */
#ifndef CAPTURE_MACROS_IMPL_H
#define CAPTURE_MACROS_IMPL_H

#define CAPTURE_IMPL_JOIN_(a, b) a##b
#define CAPTURE_IMPL_JOIN(a, b) CAPTURE_IMPL_JOIN_ (a, b)

/* Expands @macro with a number that is unique in the translation unit. With -pedantic, Clang 22 and later
 * warn of __COUNTER__, and __extension__ does not apply to the preprocessor. */
#if defined(__clang__) && defined(__has_warning)
#if __has_warning("-Wc2y-extensions")
/* clang-format off */
#define CAPTURE_IMPL_WITH_COUNTER(macro, name)                                                               \
  _Pragma ("clang diagnostic push") _Pragma ("clang diagnostic ignored \"-Wc2y-extensions\"")                \
  macro (name, __COUNTER__) _Pragma ("clang diagnostic pop")
/* clang-format on */
#endif
#endif
#ifndef CAPTURE_IMPL_WITH_COUNTER
#define CAPTURE_IMPL_WITH_COUNTER(macro, name) macro (name, __COUNTER__)
#endif

#include "capture-site-impl.h"

#define CAPTURE_IMPL_SITE(variable, kind, name) CAPTURE_IMPL_DEFINE_SITE (variable, kind, name, __func__)

#define CAPTURE_IMPL_SCOPE(name) CAPTURE_IMPL_WITH_COUNTER (CAPTURE_IMPL_SCOPE_NUMBERED, name)
#define CAPTURE_IMPL_SCOPE_NUMBERED(name, n)                                                                 \
  CAPTURE_IMPL_SCOPE_NAMED (name, __func__, CAPTURE_IMPL_JOIN (capture_impl_site_, n),                       \
                            CAPTURE_IMPL_JOIN (capture_impl_scope_, n))
#define CAPTURE_IMPL_SCOPE_NAMED(name, function, site, scope)                                                \
  CAPTURE_IMPL_DEFINE_SITE (site, CAPTURE_IMPL_SITE_SCOPE, name, function);                                  \
  CAPTURE_IMPL_GUARD (scope, capture_impl_enter (&(site)))

/* In place of its function, a site that is named after its function has this. */
#define CAPTURE_IMPL_SAME_AS_NAME "="
#define CAPTURE_IMPL_FUNCTION()                                                                              \
  CAPTURE_IMPL_WITH_COUNTER (CAPTURE_IMPL_FUNCTION_NUMBERED, CAPTURE_IMPL_SIGNATURE)
#define CAPTURE_IMPL_FUNCTION_NUMBERED(name, n)                                                              \
  CAPTURE_IMPL_SCOPE_NAMED (name, CAPTURE_IMPL_SAME_AS_NAME, CAPTURE_IMPL_JOIN (capture_impl_site_, n),      \
                            CAPTURE_IMPL_JOIN (capture_impl_scope_, n))

#define CAPTURE_IMPL_HIT(kind, name)                                                                         \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_SITE (capture_impl_site, kind, name);                                                     \
      capture_impl_hit (&capture_impl_site);                                                                 \
    }                                                                                                        \
  while (0)

#define CAPTURE_IMPL_SCOPE_DYNAMIC(name) CAPTURE_IMPL_WITH_COUNTER (CAPTURE_IMPL_SCOPE_DYNAMIC_NUMBERED, name)
#define CAPTURE_IMPL_SCOPE_DYNAMIC_NUMBERED(name, n)                                                         \
  CAPTURE_IMPL_SCOPE_DYNAMIC_NAMED (name, CAPTURE_IMPL_JOIN (capture_impl_site_, n),                         \
                                    CAPTURE_IMPL_JOIN (capture_impl_cache_, n),                              \
                                    CAPTURE_IMPL_JOIN (capture_impl_scope_, n))
#define CAPTURE_IMPL_SCOPE_DYNAMIC_NAMED(name, model, cache, scope)                                          \
  CAPTURE_IMPL_SITE (model, CAPTURE_IMPL_SITE_SCOPE, "");                                                    \
  CAPTURE_IMPL_DEFINE_STATIC (CaptureImplNamedSite *, cache);                                                \
  CAPTURE_IMPL_GUARD (                                                                                       \
      scope, capture_impl_enter_dynamic (                                                                    \
                 &(model), capture_impl_is_recording ()                                                      \
                               ? capture_impl_find_site (&(cache), &(model), CAPTURE_IMPL_MAKE_TEXT (name))  \
                               : &(model)))

#define CAPTURE_IMPL_HIT_DYNAMIC(kind, name)                                                                 \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_SITE (capture_impl_site, kind, "");                                                       \
      CAPTURE_IMPL_DEFINE_STATIC (CaptureImplNamedSite *, capture_impl_cache);                               \
      if (capture_impl_is_recording ())                                                                      \
        capture_impl_hit (capture_impl_find_site (&capture_impl_cache, &capture_impl_site,                   \
                                                  CAPTURE_IMPL_MAKE_TEXT (name)));                           \
    }                                                                                                        \
  while (0)

#define CAPTURE_IMPL_MAKE_ID(id) capture_impl_get_id (CAPTURE_IMPL_MAKE_NUMBER (id))
#define CAPTURE_IMPL_ROUND(value) capture_impl_round_number (CAPTURE_IMPL_MAKE_NUMBER (value))

#define CAPTURE_IMPL_ID(kind, name, id)                                                                      \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_SITE (capture_impl_site, kind, name);                                                     \
      if (capture_impl_is_recording ())                                                                      \
        capture_impl_emit_word (&capture_impl_site, CAPTURE_IMPL_MAKE_ID (id));                              \
    }                                                                                                        \
  while (0)
#define CAPTURE_IMPL_COUNTER(name, value)                                                                    \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_SITE (capture_impl_site, CAPTURE_IMPL_SITE_COUNTER, name);                                \
      if (capture_impl_is_recording ())                                                                      \
        capture_impl_emit_real (&capture_impl_site, CAPTURE_IMPL_CAST (double, value));                      \
    }                                                                                                        \
  while (0)
#define CAPTURE_IMPL_FRAME(name, budget_ns)                                                                  \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_SITE (capture_impl_site, CAPTURE_IMPL_SITE_FRAME, name);                                  \
      if (capture_impl_is_recording ())                                                                      \
        capture_impl_emit_word (&capture_impl_site, CAPTURE_IMPL_ROUND (budget_ns));                         \
    }                                                                                                        \
  while (0)
#define CAPTURE_IMPL_WORK(flops, bytes)                                                                      \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_SITE (capture_impl_site, CAPTURE_IMPL_SITE_WORK, "");                                     \
      if (capture_impl_is_recording ())                                                                      \
        capture_impl_emit_work (&capture_impl_site, CAPTURE_IMPL_ROUND (flops), CAPTURE_IMPL_ROUND (bytes)); \
    }                                                                                                        \
  while (0)

#define CAPTURE_IMPL_DATA(name, value)                                                                       \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_SITE (capture_impl_site, CAPTURE_IMPL_SITE_DATA, name);                                   \
      CAPTURE_IMPL_SITE (capture_impl_real_site, CAPTURE_IMPL_SITE_DATA_REAL, name);                         \
      if (capture_impl_is_recording ())                                                                      \
        capture_impl_emit_data (&capture_impl_site, &capture_impl_real_site,                                 \
                                CAPTURE_IMPL_MAKE_NUMBER (value));                                           \
    }                                                                                                        \
  while (0)
#define CAPTURE_IMPL_DATA_ID(name, id, value)                                                                \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_SITE (capture_impl_site, CAPTURE_IMPL_SITE_DATA_ID, name);                                \
      CAPTURE_IMPL_SITE (capture_impl_real_site, CAPTURE_IMPL_SITE_DATA_ID_REAL, name);                      \
      if (capture_impl_is_recording ())                                                                      \
        capture_impl_emit_data_id (&capture_impl_site, &capture_impl_real_site, CAPTURE_IMPL_MAKE_ID (id),   \
                                   CAPTURE_IMPL_MAKE_NUMBER (value));                                        \
    }                                                                                                        \
  while (0)

#define CAPTURE_IMPL_ATTRIBUTE_SITES(prefix, name, function)                                                 \
  CAPTURE_IMPL_DEFINE_SITE (capture_impl_site, prefix##_INTEGER, name, function);                            \
  CAPTURE_IMPL_DEFINE_SITE (capture_impl_real_site, prefix##_REAL, name, function);                          \
  CAPTURE_IMPL_DEFINE_SITE (capture_impl_text_site, prefix##_TEXT, name, function)
#define CAPTURE_IMPL_ATTRIBUTE(key, value)                                                                   \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_ATTRIBUTE_SITES (CAPTURE_IMPL_SITE_ATTRIBUTE, key, __func__);                             \
      if (capture_impl_is_recording ())                                                                      \
        capture_impl_emit_attribute (&capture_impl_site, &capture_impl_real_site, &capture_impl_text_site,   \
                                     CAPTURE_IMPL_MAKE_VALUE (value));                                       \
    }                                                                                                        \
  while (0)
#define CAPTURE_IMPL_ATTRIBUTE_ID(name, id, key, value)                                                      \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_ATTRIBUTE_SITES (CAPTURE_IMPL_SITE_ATTRIBUTE_ID, name, key);                              \
      if (capture_impl_is_recording ())                                                                      \
        capture_impl_emit_attribute_id (&capture_impl_site, &capture_impl_real_site,                         \
                                        &capture_impl_text_site, CAPTURE_IMPL_MAKE_ID (id),                  \
                                        CAPTURE_IMPL_MAKE_VALUE (value));                                    \
    }                                                                                                        \
  while (0)

#if CAPTURE_IMPL_IS_GNU
/* __builtin_constant_p() of a pointer is true only for a literal, and does not evaluate its argument. */
#define CAPTURE_IMPL_IS_FIRST_LITERAL(first, ...) __builtin_constant_p (first)
#define CAPTURE_IMPL_LOG(channel, ...)                                                                       \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_SITE (capture_impl_site, CAPTURE_IMPL_SITE_LOG, channel);                                 \
      CAPTURE_IMPL_DEFINE_STATIC (void *, capture_impl_cache);                                               \
      if (capture_impl_is_recording ())                                                                      \
        capture_impl_v1_emit_format (&capture_impl_site,                                                     \
                                     CAPTURE_IMPL_IS_FIRST_LITERAL (__VA_ARGS__, 0) ? &capture_impl_cache    \
                                                                                    : CAPTURE_IMPL_NULL,     \
                                     __VA_ARGS__);                                                           \
    }                                                                                                        \
  while (0)
#endif

#endif /* CAPTURE_MACROS_IMPL_H */
