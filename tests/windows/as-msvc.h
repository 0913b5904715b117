/* Makes Clang take the headers' branches for MSVC, and reject the GNU extensions that MSVC lacks. The
 * system's headers come first, since MinGW's need those extensions. */
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <windows.h>

#ifdef __cplusplus
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#if __cplusplus >= 202002L
#include <atomic>
#include <coroutine>
#endif

/* As MSVC's <windows.h> does. */
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#endif

/* MinGW's <windows.h> has the other intrinsics, and conflicts with Clang's <intrin.h>. */
#define __INTRIN_H
#ifdef __cplusplus
extern "C"
#endif
    void *_AddressOfReturnAddress (void);

#undef __GNUC__
#undef __clang__
#undef __MINGW32__
#undef __OPTIMIZE__
#undef __x86_64__
#undef __forceinline
#define __forceinline inline
#define _MSC_VER 1940

#pragma GCC poison                                                                                           \
    __attribute__ __asm__ __typeof__ __extension__ __auto_type __thread __int128 __PRETTY_FUNCTION__
#pragma GCC poison __atomic_load_n __atomic_store_n __atomic_fetch_add __atomic_signal_fence
#pragma GCC poison __builtin_expect __builtin_constant_p __builtin_choose_expr __builtin_classify_type
#pragma GCC poison __builtin_memcpy __builtin_memcmp __builtin_strlen __builtin_strcmp __builtin_frame_address
