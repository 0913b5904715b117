/* With -DCAPTURE_SCOREP, redefines the zone macros so that each zone is also a Score-P user region, whether
 * or not a recording is active. Internal: include capture.h instead.
 *
 * A region encloses its zone, so the zone's duration excludes Score-P's overhead for it. A scope with a
 * literal name has a region handle, which carries its file and line. The two ends of any other zone cannot
 * share a handle, and use the BY_NAME macros. Score-P's macros include their semicolons. */
#ifndef CAPTURE_SCOREP_IMPL_H
#define CAPTURE_SCOREP_IMPL_H

/* `scorep --user` defines it. Otherwise the macros would be empty. */
#ifndef SCOREP_USER_ENABLE
#define SCOREP_USER_ENABLE
#endif

#include <scorep/SCOREP_User.h>

/* These two do nothing if the name is NULL. */
CAPTURE_IMPL_INLINE const char *
capture_impl_scorep_begin_name (const char *name)
{
  if (name != CAPTURE_IMPL_NULL)
    {
      SCOREP_USER_REGION_BY_NAME_BEGIN (name, SCOREP_USER_REGION_TYPE_COMMON)
    }
  return name;
}

CAPTURE_IMPL_INLINE void
capture_impl_scorep_end_name (const char *const *name)
{
  if (*name != CAPTURE_IMPL_NULL)
    {
      SCOREP_USER_REGION_BY_NAME_END (*name)
    }
}

CAPTURE_IMPL_INLINE void
capture_impl_scorep_end_handle (const SCOREP_User_RegionHandle *handle){ SCOREP_USER_REGION_END (*handle) }

/* capture_impl_hit(). If @kind is a BEGIN or an END, it also begins or ends the region @name. */
CAPTURE_IMPL_INLINE void capture_impl_scorep_hit (CaptureImplSite *site, uint32_t kind, const char *name)
{
  if (kind == CAPTURE_IMPL_SITE_BEGIN)
    capture_impl_scorep_begin_name (name);
  capture_impl_hit (site);
  if (kind == CAPTURE_IMPL_SITE_END)
    capture_impl_scorep_end_name (&name);
}

/* Score-P needs a NUL-terminated name, and aborts if an END's differs from its BEGIN's. Both are therefore
 * interned under one model, so that they also agree once the limit on names is reached. */
CAPTURE_IMPL_INLINE void
capture_impl_scorep_hit_dynamic (CaptureImplNamedSite **cache,
                                 const CaptureImplSite *model,
                                 CaptureImplValue name)
{
  const CaptureImplSite region_model = { 0, CAPTURE_IMPL_SITE_SCOPE, 0, "", "", "", "" };
  const char *region_name = capture_impl_v1_name_site (&region_model, name.text, name.length)->name;

  capture_impl_scorep_hit (capture_impl_find_site (cache, model, name), model->kind, region_name);
}

#ifdef __cplusplus
#define CAPTURE_IMPL_SCOREP_METHOD __attribute__ ((always_inline, no_instrument_function))

/* Ends a region that has begun. */
class CaptureImplScorepHandleGuard
{
public:
  CAPTURE_IMPL_SCOREP_METHOD explicit CaptureImplScorepHandleGuard (SCOREP_User_RegionHandle handle) noexcept
      : handle_ (handle)
  {
  }

  CAPTURE_IMPL_SCOREP_METHOD ~CaptureImplScorepHandleGuard () { capture_impl_scorep_end_handle (&handle_); }

  CaptureImplScorepHandleGuard (const CaptureImplScorepHandleGuard &) = delete;
  CaptureImplScorepHandleGuard &operator= (const CaptureImplScorepHandleGuard &) = delete;

private:
  SCOREP_User_RegionHandle handle_;
};

/* Begins and ends a region. @name must outlive the guard. */
class CaptureImplScorepNameGuard
{
public:
  CAPTURE_IMPL_SCOREP_METHOD explicit CaptureImplScorepNameGuard (const char *name) noexcept
      : name_ (capture_impl_scorep_begin_name (name))
  {
  }

  CAPTURE_IMPL_SCOREP_METHOD ~CaptureImplScorepNameGuard () { capture_impl_scorep_end_name (&name_); }

  CaptureImplScorepNameGuard (const CaptureImplScorepNameGuard &) = delete;
  CaptureImplScorepNameGuard &operator= (const CaptureImplScorepNameGuard &) = delete;

private:
  const char *name_;
};

#define CAPTURE_IMPL_SCOREP_HANDLE_GUARD(variable, handle)                                                   \
  const CaptureImplScorepHandleGuard variable (handle)
#define CAPTURE_IMPL_SCOREP_NAME_GUARD(variable, name) const CaptureImplScorepNameGuard variable (name)
#else
#define CAPTURE_IMPL_SCOREP_HANDLE_GUARD(variable, handle)                                                   \
  SCOREP_User_RegionHandle variable __attribute__ ((cleanup (capture_impl_scorep_end_handle), unused)) =     \
      handle
#define CAPTURE_IMPL_SCOREP_NAME_GUARD(variable, name)                                                       \
  const char *const variable __attribute__ ((cleanup (capture_impl_scorep_end_name), unused)) =              \
      capture_impl_scorep_begin_name (name)
#endif

/* A region from here to the end of the block. @n is unique in the translation unit. */
#define CAPTURE_IMPL_SCOREP_REGION(name, type, n)                                                            \
  CAPTURE_IMPL_SCOREP_REGION_NAMED (name, type, CAPTURE_IMPL_JOIN (capture_impl_handle_, n),                 \
                                    CAPTURE_IMPL_JOIN (capture_impl_region_, n))
#define CAPTURE_IMPL_SCOREP_REGION_NAMED(name, type, handle, guard)                                          \
  SCOREP_USER_REGION_DEFINE (handle)                                                                         \
  SCOREP_USER_REGION_BEGIN (handle, name, type)                                                              \
  CAPTURE_IMPL_SCOREP_HANDLE_GUARD (guard, handle)

#undef CAPTURE_IMPL_SCOPE
#define CAPTURE_IMPL_SCOPE(name) CAPTURE_IMPL_WITH_COUNTER (CAPTURE_IMPL_SCOREP_SCOPE, name)
#define CAPTURE_IMPL_SCOREP_SCOPE(name, n)                                                                   \
  CAPTURE_IMPL_SCOREP_REGION (name, SCOREP_USER_REGION_TYPE_COMMON, n);                                      \
  CAPTURE_IMPL_SCOPE_NUMBERED (name, n)

#undef CAPTURE_IMPL_FUNCTION
#define CAPTURE_IMPL_FUNCTION()                                                                              \
  CAPTURE_IMPL_WITH_COUNTER (CAPTURE_IMPL_SCOREP_FUNCTION, CAPTURE_IMPL_SIGNATURE)
#define CAPTURE_IMPL_SCOREP_FUNCTION(name, n)                                                                \
  CAPTURE_IMPL_SCOREP_REGION (name, SCOREP_USER_REGION_TYPE_FUNCTION, n);                                    \
  CAPTURE_IMPL_FUNCTION_NUMBERED (name, n)

/* The site has a copy of the name, which the program may overwrite before the scope ends. */
#undef CAPTURE_IMPL_SCOPE_DYNAMIC
#define CAPTURE_IMPL_SCOPE_DYNAMIC(name) CAPTURE_IMPL_WITH_COUNTER (CAPTURE_IMPL_SCOREP_SCOPE_DYNAMIC, name)
#define CAPTURE_IMPL_SCOREP_SCOPE_DYNAMIC(text, n)                                                           \
  CAPTURE_IMPL_SCOREP_SCOPE_DYNAMIC_NAMED (                                                                  \
      text, CAPTURE_IMPL_JOIN (capture_impl_model_, n), CAPTURE_IMPL_JOIN (capture_impl_cache_, n),          \
      CAPTURE_IMPL_JOIN (capture_impl_site_, n), CAPTURE_IMPL_JOIN (capture_impl_region_, n),                \
      CAPTURE_IMPL_JOIN (capture_impl_scope_, n))
#define CAPTURE_IMPL_SCOREP_SCOPE_DYNAMIC_NAMED(text, model, cache, site, guard, scope)                      \
  CAPTURE_IMPL_SITE (model, CAPTURE_IMPL_SITE_SCOPE, "");                                                    \
  CAPTURE_IMPL_DEFINE_STATIC (CaptureImplNamedSite *, cache);                                                \
  CaptureImplSite *const site = capture_impl_find_site (&(cache), &(model), CAPTURE_IMPL_MAKE_TEXT (text));  \
  CAPTURE_IMPL_SCOREP_NAME_GUARD (guard, (site)->name);                                                      \
  CAPTURE_IMPL_GUARD (scope, capture_impl_enter (site))

#undef CAPTURE_IMPL_HIT
#define CAPTURE_IMPL_HIT(kind, name)                                                                         \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_SITE (capture_impl_site, kind, name);                                                     \
      capture_impl_scorep_hit (&capture_impl_site, kind, name);                                              \
    }                                                                                                        \
  while (0)

#undef CAPTURE_IMPL_HIT_DYNAMIC
#define CAPTURE_IMPL_HIT_DYNAMIC(kind, name)                                                                 \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_SITE (capture_impl_site, kind, "");                                                       \
      CAPTURE_IMPL_DEFINE_STATIC (CaptureImplNamedSite *, capture_impl_cache);                               \
      capture_impl_scorep_hit_dynamic (&capture_impl_cache, &capture_impl_site,                              \
                                       CAPTURE_IMPL_MAKE_TEXT (name));                                       \
    }                                                                                                        \
  while (0)

#endif /* CAPTURE_SCOREP_IMPL_H */
