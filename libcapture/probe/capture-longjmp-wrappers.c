/* Interposes longjmp() and setcontext(), to end the scopes that they leave.
 *
 * This file is in libcapture and in libcapture-hooks, either of which may come first in the symbol search
 * order. If both do, the second call of capture_impl_v1_unwind() finds nothing to end. */
#undef _FORTIFY_SOURCE /* it renames longjmp() */

#include <dlfcn.h>
#include <errno.h>
#include <setjmp.h>
#include <stdbool.h>
#include <ucontext.h>

#include "capture-frames.h"

/* Weak, so that a program's own definition takes precedence. */
#define WRAPPER __attribute__ ((visibility ("default"), weak))

/* The words of a jmp_buf that hold the stack pointer and the return address, and the same in a context. */
#if defined(__x86_64__) && defined(__LP64__)
#define FRAME_WORD 6
#define LANDING_WORD 7
#define FRAME_REGISTER gregs[15] /* REG_RSP, which only _GNU_SOURCE declares */
#define LANDING_REGISTER gregs[16]
#elif defined(__aarch64__) && defined(__LP64__)
#define FRAME_WORD 13
#define LANDING_WORD 11
#define FRAME_REGISTER sp
#define LANDING_REGISTER pc
#elif defined(__arm__) && defined(__GLIBC__)
#define FRAME_WORD 0
#define LANDING_WORD 1
#define FRAME_REGISTER arm_sp
#define LANDING_REGISTER arm_pc
#endif

typedef void (*JumpFunc) (jmp_buf env, int value) __attribute__ ((noreturn));

/* NOLINTBEGIN(bugprone-reserved-identifier): libc chose these names */
WRAPPER void __longjmp_chk (jmp_buf env, int value) __attribute__ ((noreturn));

/* For a static program, in which dlsym() finds nothing. pthread_setcancelstate() links it in. */
extern void __libc_siglongjmp (jmp_buf env, int value) __attribute__ ((weak, visibility ("default")));

enum
{
  NEXT_LONGJMP,
  NEXT_BSD_LONGJMP,
  NEXT_SIGLONGJMP,
  NEXT_LONGJMP_CHK,
  NEXT_SETCONTEXT,
  N_NEXT,
};

static void *next_functions[N_NEXT];

#ifdef __GLIBC__
/* For a static program, in which the wrapper keeps libc's setcontext() from being linked. */
static int
swap_to_context (const ucontext_t *context)
{
  ucontext_t discarded;

  return swapcontext (&discarded, context);
}

#define SETCONTEXT_FALLBACK ((void *) swap_to_context)
#else
#define SETCONTEXT_FALLBACK NULL
#endif

static void *
get_next_function (int index)
{
  static const char *const names[N_NEXT] = { "longjmp", "_longjmp", "siglongjmp", "__longjmp_chk",
                                             "setcontext" };
  void *function = __atomic_load_n (&next_functions[index], __ATOMIC_RELAXED);

  if (function == NULL)
    {
      function = dlsym (RTLD_NEXT, names[index]);

#ifdef __GLIBC__
      /* libc precedes this library, which only a plug-in that was loaded with RTLD_DEEPBIND then calls. */
      if (function == NULL && __libc_siglongjmp == NULL)
        function = dlsym (RTLD_DEFAULT, names[index]);
#endif
      if (function == NULL)
        {
          dlerror ();
          function = index == NEXT_SETCONTEXT ? SETCONTEXT_FALLBACK : (void *) __libc_siglongjmp;
        }
      __atomic_store_n (&next_functions[index], function, __ATOMIC_RELAXED);
    }

  return function;
}

#ifdef FRAME_WORD
/* glibc stores those words XORed with a secret, and on x86-64 rotated. */
static uintptr_t pointer_guard;
static bool can_decode;

static uintptr_t
decode_word (const void *env, int index)
{
  uintptr_t word = ((const uintptr_t *) env)[index];

#if defined(__x86_64__) && defined(__GLIBC__)
  word = word >> 17 | word << 47;
#endif
  return word ^ pointer_guard;
}

/* Derives the secret from a known stack pointer, and checks it against the return address. */
__attribute__ ((noinline)) static void
find_pointer_guard (void)
{
  jmp_buf env;

  (void) _setjmp (env);
  pointer_guard = decode_word (env, FRAME_WORD) ^ capture_impl_get_stack_pointer ();
  can_decode = decode_word (env, LANDING_WORD) - (uintptr_t) find_pointer_guard < 4096;
}
#endif

/* dlsym() is not async-signal-safe, and signal handlers call siglongjmp(). */
__attribute__ ((constructor)) static void
on_load (void)
{
  int saved_errno = errno;

  for (int i = 0; i < N_NEXT; i++)
    get_next_function (i);
#ifdef FRAME_WORD
  find_pointer_guard ();
#endif
  errno = saved_errno;
}

__attribute__ ((noreturn)) static void
jump (int index, jmp_buf env, int value)
{
#ifdef FRAME_WORD
#ifdef __GLIBC__
  bool restores_mask = env->__mask_was_saved != 0;
#else
  bool restores_mask = index == NEXT_SIGLONGJMP;
#endif

  if (can_decode && capture_impl_read_active_epoch () != 0)
    capture_impl_v1_unwind (decode_word (env, FRAME_WORD), decode_word (env, LANDING_WORD),
                            restores_mask ? CAPTURE_JUMP_MAY_LEAVE_HANDLER : 0);
#endif
  ((JumpFunc) get_next_function (index)) (env, value);
}

WRAPPER void
longjmp (jmp_buf env, int value)
{
  jump (NEXT_LONGJMP, env, value);
}

WRAPPER void
_longjmp (jmp_buf env, int value)
{
  jump (NEXT_BSD_LONGJMP, env, value);
}

WRAPPER void
siglongjmp (sigjmp_buf env, int value)
{
  jump (NEXT_SIGLONGJMP, env, value);
}

void
__longjmp_chk (jmp_buf env, int value)
{
  jump (NEXT_LONGJMP_CHK, env, value);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* musl has no setcontext(). */
#ifdef __GLIBC__
WRAPPER int
setcontext (const ucontext_t *ucp)
{
#ifdef FRAME_REGISTER
  if (capture_impl_read_active_epoch () != 0)
    {
      uintptr_t frame = (uintptr_t) ucp->uc_mcontext.FRAME_REGISTER;
      uintptr_t stack = (uintptr_t) ucp->uc_stack.ss_sp;
      size_t stack_size = ucp->uc_stack.ss_size;

      /* A fiber's stack may be an array in a caller's frame, so entering it can resemble an unwind. */
      if (frame - stack >= stack_size || capture_impl_get_stack_pointer () - stack < stack_size)
        capture_impl_v1_unwind (frame, (uintptr_t) ucp->uc_mcontext.LANDING_REGISTER,
                                CAPTURE_JUMP_MAY_LEAVE_HANDLER);
    }
#endif
  return ((int (*) (const ucontext_t *)) get_next_function (NEXT_SETCONTEXT)) (ucp);
}
#endif
