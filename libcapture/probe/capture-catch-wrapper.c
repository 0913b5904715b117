/* Interposes the start of a C++ catch block, to end the scopes that the exception has left without a cleanup:
 * those of C code, and of Clang's function hooks.
 *
 * This file is in the shared libcapture and in libcapture-hooks, either of which may come first in the symbol
 * search order. If both do, the second call of capture_impl_v1_unwind() finds nothing to end. */
#include <dlfcn.h>
#include <errno.h>

#include "capture-cxx-runtime.h"
#include "capture-frames.h"

typedef void *(*CatchFunc) (void *exception);

/* The shared libraries export the wrapper under a version that is not the default. The static linker ignores
 * such a symbol, so it does not export the __cxa_begin_catch() of a program with a static C++ runtime, which
 * other runtimes would then call. The dynamic linker binds libstdc++'s users to it by the version's name, and
 * libc++'s because the version is the library's first. */
#ifdef CAPTURE_IS_SHARED
#define EXPORT
__asm__ (".symver capture_wrap_begin_catch, __cxa_begin_catch@CXXABI_1.3");
#else
#define EXPORT __asm__ ("__cxa_begin_catch") __attribute__ ((weak))
#endif

void *capture_wrap_begin_catch (void *exception) EXPORT __attribute__ ((visibility ("default")));

/* The runtime in the global search order at load time, and the next function in that order, which may be
 * another interposer's. */
static void *global_runtime_begin_catch;
static void *global_next_begin_catch;

static void *
find_next_begin_catch (void)
{
  void *function = dlsym (RTLD_NEXT, "__cxa_begin_catch");

  if (function == NULL)
    dlerror ();

  return function;
}

/* Returns the address of @name in the module at @path or in its dependencies, or NULL. */
static void *
find_in_module (const char *path, const char *name)
{
  void *module = dlopen (path, RTLD_LAZY | RTLD_NOLOAD);
  void *address = module != NULL ? dlsym (module, name) : NULL;

  if (address == NULL)
    dlerror ();
  if (module != NULL)
    dlclose (module);

  return address;
}

/* The C++ runtime of a plug-in in a C program is not in the global search order. It is found through a
 * function that has no wrapper. */
static void *
find_local_begin_catch (const void *caller)
{
  void *end_catch = NULL;
  Dl_info info;

  if (dladdr (caller, &info) != 0)
    end_catch = find_in_module (info.dli_fname, "__cxa_end_catch");
  if (end_catch == NULL)
    end_catch = find_in_module ("libstdc++.so.6", "__cxa_end_catch");
  if (end_catch == NULL)
    end_catch = find_in_module ("libc++abi.so.1", "__cxa_end_catch");

  return end_catch != NULL && dladdr (end_catch, &info) != 0
             ? find_in_module (info.dli_fname, "__cxa_begin_catch")
             : NULL;
}

__attribute__ ((constructor)) static void
on_load (void)
{
  int saved_errno = errno;
  void *end_catch = capture_cxx_runtime_is_loaded () ? find_in_module (NULL, "__cxa_end_catch") : NULL;

  if (end_catch != NULL)
    {
      __atomic_store_n (&global_next_begin_catch, find_next_begin_catch (), __ATOMIC_RELAXED);
      __atomic_store_n (&global_runtime_begin_catch, capture_cxx_runtime_get_begin_catch (end_catch),
                        __ATOMIC_RELEASE);
    }
  errno = saved_errno;
}

void *
capture_wrap_begin_catch (void *exception)
{
  const void *landing = __builtin_return_address (0);
  int saved_errno = errno;

  /* The caller's runtime need not be the global one, as under RTLD_DEEPBIND. */
  void *next = capture_cxx_runtime_find_begin_catch (landing);

  if (next == NULL || next == __atomic_load_n (&global_runtime_begin_catch, __ATOMIC_ACQUIRE))
    {
      void *global_next = __atomic_load_n (&global_next_begin_catch, __ATOMIC_RELAXED);

      next = global_next != NULL ? global_next : next;
    }

  /* The last resort, because the dynamic linker's functions take its lock and discard a dlerror() message. */
  if (next == NULL)
    next = find_next_begin_catch ();
  if (next == NULL)
    next = find_local_begin_catch (landing);
  if (capture_impl_read_active_epoch () != 0)
    capture_impl_v1_unwind (capture_get_caller_frame (), (uintptr_t) landing, CAPTURE_JUMP_IS_EXCEPTION);

  errno = saved_errno;
  return ((CatchFunc) next) (exception);
}
