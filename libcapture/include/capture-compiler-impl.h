/* What the probes need beyond standard C and C++, for GCC and Clang and for MSVC. Internal: include capture.h
 * instead. */
#ifndef CAPTURE_COMPILER_IMPL_H
#define CAPTURE_COMPILER_IMPL_H

#ifdef __cplusplus
#define CAPTURE_IMPL_EXTERN extern "C"
#else
#define CAPTURE_IMPL_EXTERN extern
#endif

/* On Windows the static library provides the import pointers too, so a program is compiled alike for both. */
#if !defined(_WIN32)
#define CAPTURE_IMPL_API CAPTURE_IMPL_EXTERN __attribute__ ((visibility ("default")))
#elif defined(CAPTURE_IMPL_IS_LIBRARY)
#define CAPTURE_IMPL_API CAPTURE_IMPL_EXTERN
#else
#define CAPTURE_IMPL_API CAPTURE_IMPL_EXTERN __declspec (dllimport)
#endif

#if CAPTURE_IMPL_IS_GNU

#define CAPTURE_IMPL_NOTHROW __attribute__ ((nothrow))
#define CAPTURE_IMPL_MAYBE_UNUSED __attribute__ ((unused))
#define CAPTURE_IMPL_ALWAYS_INLINE __attribute__ ((always_inline, no_instrument_function))
#define CAPTURE_IMPL_LIKELY(condition) __builtin_expect ((condition), 1)
#define CAPTURE_IMPL_UNLIKELY(condition) __builtin_expect ((condition), 0)
#define CAPTURE_IMPL_IS_CONSTANT(value) __builtin_constant_p (value)
#define CAPTURE_IMPL_BUILTIN(function) __builtin_##function
#define CAPTURE_IMPL_PRETTY_FUNCTION __PRETTY_FUNCTION__

#define CAPTURE_IMPL_FENCE() __atomic_signal_fence (__ATOMIC_SEQ_CST)
#define CAPTURE_IMPL_LOAD(type, location, order) __atomic_load_n (location, __ATOMIC_##order)
#define CAPTURE_IMPL_STORE_RELEASE(location, value) __atomic_store_n (location, value, __ATOMIC_RELEASE)
#define CAPTURE_IMPL_FETCH_INCREMENT(location) __atomic_fetch_add (location, 1, __ATOMIC_RELAXED)

#else

#include <intrin.h>
#include <string.h>

#define CAPTURE_IMPL_NOTHROW
#define CAPTURE_IMPL_MAYBE_UNUSED
#define CAPTURE_IMPL_ALWAYS_INLINE __forceinline
#define CAPTURE_IMPL_LIKELY(condition) (condition)
#define CAPTURE_IMPL_UNLIKELY(condition) (condition)
#define CAPTURE_IMPL_IS_CONSTANT(value) 0
#define CAPTURE_IMPL_BUILTIN(function) function
#define CAPTURE_IMPL_PRETTY_FUNCTION __FUNCSIG__

/* On x86-64 every load acquires and every store releases, so only the compiler needs a barrier. MSVC does not
 * move other accesses across a volatile one there. */
#define CAPTURE_IMPL_FENCE() _ReadWriteBarrier ()
#define CAPTURE_IMPL_LOAD(type, location, order) (*(type const volatile *) (location))
#define CAPTURE_IMPL_STORE_RELEASE(location, value)                                                          \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_IMPL_FENCE ();                                                                                 \
      *(volatile uint32_t *) (location) = (value);                                                           \
    }                                                                                                        \
  while (0)
#define CAPTURE_IMPL_FETCH_INCREMENT(location)                                                               \
  ((uint64_t) _InterlockedExchangeAdd64 ((volatile long long *) (location), 1))

#endif

#ifdef _WIN32
/* Where the pointer to a thread's CaptureImplThread is, in the TLS block of the library's module. A DLL
 * cannot export a thread-local variable. */
typedef struct
{
  uint32_t block_index;
  uint32_t offset;
} CaptureImplThreadLocation;

/* Returns the calling thread's TLS blocks, by module. It is read anew each time, since a fiber can change
 * threads. */
CAPTURE_IMPL_INLINE char **
capture_impl_get_thread_blocks (void)
{
#if CAPTURE_IMPL_IS_GNU
  char **blocks;

  __asm__ __volatile__ ("{movq %%gs:0x58, %0|mov %0, qword ptr gs:[0x58]}" : "=r"(blocks));
  return blocks;
#else
  return (char **) __readgsqword (0x58);
#endif
}
#endif

#endif /* CAPTURE_COMPILER_IMPL_H */
