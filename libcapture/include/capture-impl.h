/* The layouts, entry points and inline paths behind capture.h. Internal: include capture.h instead.
 *
 * This code is compiled into users' programs, so its layouts and bit assignments are fixed for as long as the
 * symbols are named "v1". It is extensible within that: a new kind of probe is a new kind of site, and the
 * library can send every probe to the slow path by setting a limit of 0. */
#ifndef CAPTURE_IMPL_H
#define CAPTURE_IMPL_H

#include <stddef.h>
#include <stdint.h>

/* clang-cl has GCC's extensions, but does not say so. */
#if defined(__GNUC__) || defined(__clang__)
#define CAPTURE_IMPL_IS_GNU 1
#else
#define CAPTURE_IMPL_IS_GNU 0
#endif

#if CAPTURE_LEVEL > 0 && defined(__linux__) && !defined(__ANDROID__) && defined(__GNUC__)
#define CAPTURE_IMPL_ENABLED 1
#elif CAPTURE_LEVEL > 0 && defined(_WIN64) && (defined(__x86_64__) || defined(_M_X64)) && !defined(_M_ARM64EC)
#define CAPTURE_IMPL_ENABLED 1
#else
#define CAPTURE_IMPL_ENABLED 0
#if CAPTURE_LEVEL > 0 && defined(_WIN32)
#pragma message(                                                                                             \
    "capture.h: on Windows the probes need x86-64, and compile to nothing here; -DCAPTURE_LEVEL=0 omits this note")
#endif
#endif

/* Type-checks @value and counts as a use of it, without evaluating it. */
#define CAPTURE_IMPL_UNUSED(value) (0 ? (void) (value) : (void) 0)

#define CAPTURE_IMPL_UNUSED_BOTH(a, b) (0 ? (void) (a) : 0 ? (void) (b) : (void) "")

#define CAPTURE_IMPL_SCOPE_OFF(name) CAPTURE_IMPL_UNUSED (name)
#define CAPTURE_IMPL_HIT_OFF(kind, name) CAPTURE_IMPL_UNUSED (name)

/* The name of the macro for @probe at @level. Two steps, so that the level may itself be a macro. */
#define CAPTURE_IMPL_AT(level, probe)                                                                        \
  CAPTURE_IMPL_AT_ (level, CAPTURE_IMPL_##probe, CAPTURE_IMPL_##probe##_OFF)
#define CAPTURE_IMPL_AT_(level, on, off) CAPTURE_IMPL_AT_##level (on, off)
#define CAPTURE_IMPL_AT_1(on, off) on
#if CAPTURE_LEVEL >= 2
#define CAPTURE_IMPL_AT_2(on, off) on
#else
#define CAPTURE_IMPL_AT_2(on, off) off
#endif
#if CAPTURE_LEVEL >= 3
#define CAPTURE_IMPL_AT_3(on, off) on
#else
#define CAPTURE_IMPL_AT_3(on, off) off
#endif

/* For MinGW's GCC, "printf" means that of msvcrt.dll, which predates C99. */
#if defined(__MINGW32__) && defined(__GNUC__) && !defined(__clang__)
#define CAPTURE_IMPL_PRINTF(text, first) __attribute__ ((__format__ (__gnu_printf__, text, first)))
#elif CAPTURE_IMPL_IS_GNU
#define CAPTURE_IMPL_PRINTF(text, first) __attribute__ ((__format__ (__printf__, text, first)))
#else
#define CAPTURE_IMPL_PRINTF(text, first)
#endif

#ifdef __cplusplus
#define CAPTURE_IMPL_CAST(type, value) static_cast<type> (value)
#define CAPTURE_IMPL_NULL nullptr
#else
#define CAPTURE_IMPL_CAST(type, value) ((type) (value))
#define CAPTURE_IMPL_NULL NULL
#endif

/* Neither a C inline function nor the interface of a C++ module may refer to a function with internal
 * linkage. In C there is no out-of-line definition, so the address of a CAPTURE_IMPL_INLINE function must not
 * be taken. Hidden, because GCC would otherwise make a static local a unique symbol, which prevents
 * dlclose(). */
#if defined(__GNUC__) && defined(__cplusplus) && defined(__ELF__)
#define CAPTURE_IMPL_INLINE                                                                                  \
  inline __attribute__ ((always_inline, no_instrument_function, visibility ("hidden")))
#elif CAPTURE_IMPL_IS_GNU && defined(__cplusplus) && defined(_WIN32)
#define CAPTURE_IMPL_INLINE inline __attribute__ ((always_inline, no_instrument_function))
#elif defined(__cplusplus)
#define CAPTURE_IMPL_INLINE inline
#elif defined(__GNUC__)
#define CAPTURE_IMPL_INLINE extern inline __attribute__ ((gnu_inline, always_inline, no_instrument_function))
#else
#define CAPTURE_IMPL_INLINE static inline
#endif

/* For a function that has a static local in it, or whose address a program may take. */
#if defined(__cplusplus) || !defined(__GNUC__)
#define CAPTURE_IMPL_LOCAL CAPTURE_IMPL_INLINE
#else
#define CAPTURE_IMPL_LOCAL static inline __attribute__ ((always_inline, no_instrument_function, unused))
#endif

#if !CAPTURE_IMPL_ENABLED

/* Never defined: it is called only in dead code. */
int capture_impl_check_log (const char *channel, const char *text, ...) CAPTURE_IMPL_PRINTF (2, 3);

#define CAPTURE_IMPL_SCOPE(name) CAPTURE_IMPL_UNUSED (name)
#define CAPTURE_IMPL_FUNCTION() CAPTURE_IMPL_UNUSED (__func__)
#define CAPTURE_IMPL_SCOPE_DYNAMIC(name) CAPTURE_IMPL_UNUSED (name)
#define CAPTURE_IMPL_HIT(kind, name) CAPTURE_IMPL_UNUSED (name)
#define CAPTURE_IMPL_HIT_DYNAMIC(kind, name) CAPTURE_IMPL_UNUSED (name)
#define CAPTURE_IMPL_ID(kind, name, id) CAPTURE_IMPL_UNUSED_BOTH (name, id)
#define CAPTURE_IMPL_COUNTER(name, value) CAPTURE_IMPL_UNUSED_BOTH (name, value)
#define CAPTURE_IMPL_FRAME(name, budget_ns) CAPTURE_IMPL_UNUSED_BOTH (name, budget_ns)
#define CAPTURE_IMPL_WORK(flops, bytes) CAPTURE_IMPL_UNUSED_BOTH (flops, bytes)
#define CAPTURE_IMPL_DATA(name, value) CAPTURE_IMPL_UNUSED_BOTH (name, value)
#define CAPTURE_IMPL_DATA_ID(name, id, value) (0 ? (void) (name) : CAPTURE_IMPL_UNUSED_BOTH (id, value))
#define CAPTURE_IMPL_ATTRIBUTE(key, value) CAPTURE_IMPL_UNUSED_BOTH (key, value)
#define CAPTURE_IMPL_ATTRIBUTE_ID(name, id, key, value) CAPTURE_IMPL_DATA_ID (name key, id, value)

/* Not CAPTURE_IMPL_UNUSED(): GCC does not check the format in an unevaluated operand. */
#define CAPTURE_IMPL_LOG(channel, ...)                                                                       \
  do                                                                                                         \
    {                                                                                                        \
      if ((0))                                                                                               \
        capture_impl_check_log (channel, __VA_ARGS__);                                                       \
    }                                                                                                        \
  while (0)

#else

#include "capture-compiler-impl.h"

/* The enumerations have names, because a C++ module cannot export a use of an unnamed one. */
enum CaptureImplSiteKind
{
  CAPTURE_IMPL_SITE_SCOPE = 1,
  CAPTURE_IMPL_SITE_BEGIN = 2,
  CAPTURE_IMPL_SITE_END = 3,
  CAPTURE_IMPL_SITE_START = 4,
  CAPTURE_IMPL_SITE_STOP = 5,
  CAPTURE_IMPL_SITE_DATA = 6,     /* payload: the value */
  CAPTURE_IMPL_SITE_START_ID = 7, /* the id */
  CAPTURE_IMPL_SITE_STOP_ID = 8,  /* the id */
  CAPTURE_IMPL_SITE_DATA_ID = 9,  /* the id, the value */
  CAPTURE_IMPL_SITE_PAUSE_ID =
      10, /* the id. Until it is resumed or stopped, the span's time does not count */
  CAPTURE_IMPL_SITE_RESUME_ID = 11, /* the id */
  CAPTURE_IMPL_SITE_CANCEL_ID = 12, /* the id. The span is discarded */
  CAPTURE_IMPL_SITE_WORK = 13,      /* flops, bytes */
  CAPTURE_IMPL_SITE_COUNTER = 14,   /* a double's bits */
  CAPTURE_IMPL_SITE_MARK = 15,
  CAPTURE_IMPL_SITE_FRAME = 16, /* nothing, or the budget of the frame that ends */
  CAPTURE_IMPL_SITE_LOG = 17,   /* text, padded with NULs */

  /* The site's name is the key. */
  CAPTURE_IMPL_SITE_ATTRIBUTE_INTEGER = 18, /* the value */
  CAPTURE_IMPL_SITE_ATTRIBUTE_REAL = 19,    /* a double's bits */
  CAPTURE_IMPL_SITE_ATTRIBUTE_TEXT = 20,    /* text, padded with NULs */

  /* The site's name is the span's, and its function is the key. The id precedes the value. */
  CAPTURE_IMPL_SITE_ATTRIBUTE_ID_INTEGER = 21,
  CAPTURE_IMPL_SITE_ATTRIBUTE_ID_REAL = 22,
  CAPTURE_IMPL_SITE_ATTRIBUTE_ID_TEXT = 23,

  CAPTURE_IMPL_SITE_FLOW_OUT = 24,     /* the id */
  CAPTURE_IMPL_SITE_FLOW_IN = 25,      /* the id */
  CAPTURE_IMPL_SITE_DATA_REAL = 26,    /* as DATA, with a double's bits */
  CAPTURE_IMPL_SITE_DATA_ID_REAL = 27, /* as DATA_ID, with a double's bits */
  CAPTURE_IMPL_SITE_LOG_FORMAT = 28    /* the arguments of the site's format */
};

/* Flags in a payload's length word, whose low 32 bits count the words that follow it. */
#define CAPTURE_IMPL_PAYLOAD_IS_UNSIGNED (UINT64_C (1) << 32) /* the integer is above INT64_MAX */
#define CAPTURE_IMPL_PAYLOAD_IS_JSON (UINT64_C (1) << 33)     /* the text is a JSON value */

/* Two words precede the attribute's value: its scope's start ticks, and its scope's tag. The high 32 bits of
 * the second are the number of the thread on which the scope began, or 0 for the record's own thread. */
#define CAPTURE_IMPL_PAYLOAD_HAS_SCOPE (UINT64_C (1) << 34)

/* The form of such a flag, or of all those in a length word, in a 32-bit field. */
#define CAPTURE_IMPL_VALUE_FLAG(flag) CAPTURE_IMPL_CAST (uint32_t, (flag) >> 32)

/* A record is 64 bits: 40 of ticks since its chunk's base, 22 of site id, and 2 of record kind. With 0
 * ticks it is untimed: it has the time of the thread's previous record. */
enum CaptureImplRecordLayout
{
  CAPTURE_IMPL_RECORD_HIT = 1,     /* the site was reached */
  CAPTURE_IMPL_RECORD_LEAVE = 2,   /* the thread's innermost scope, which has this site, was left */
  CAPTURE_IMPL_RECORD_PAYLOAD = 3, /* a hit, then a length word, then the payload */
  CAPTURE_IMPL_TIME_SHIFT = 24,
  CAPTURE_IMPL_TIME_BITS = 40
};

typedef struct
{
  uint32_t tag; /* its bits of a record; 0 until it is first recorded */
  uint32_t kind;
  uint32_t line;
  const char *group;
  const char *name;
  const char *file;
  const char *function;
} CaptureImplSite;

/* A site whose name was made at run time. */
typedef struct
{
  CaptureImplSite site;
  CaptureImplSite *stop_site; /* of a START_ID; NULL until it is first needed */
  const char *file_address;   /* the first model's file, which may have been unloaded */
  uint64_t packed_fields;     /* see capture_impl_pack_site_fields() */
} CaptureImplNamedSite;

enum CaptureImplValueType
{
  CAPTURE_IMPL_TYPE_INTEGER,
  CAPTURE_IMPL_TYPE_REAL,
  CAPTURE_IMPL_TYPE_TEXT,
  CAPTURE_IMPL_TYPE_WIDE_INTEGER /* 128 bits; it is recorded as text */
};

/* A probe's argument. */
typedef struct
{
  uint32_t type;
  uint32_t flags; /* the CAPTURE_IMPL_VALUE_FLAG() of IS_UNSIGNED or IS_JSON */
  uint64_t word;  /* an integer, or a double's bits */
  uint64_t high_word;
  const char *text; /* NULL is recorded as JSON's null */
  size_t length;    /* the text ends here, or at a NUL if that comes sooner */
} CaptureImplValue;

/* An entry of a thread's stack of open scopes. */
typedef struct
{
  uint64_t start_ticks;
  uintptr_t frame; /* the stack pointer at its begin, with CAPTURE_IMPL_FRAME_HAS_CLEANUP; or 0 if unknown */
  uint32_t tag;    /* its site's; 0 if it has ended */
} CaptureImplOpenScope;

/* An exception runs the scope's cleanup, so the library must not end the scope too. */
#define CAPTURE_IMPL_FRAME_HAS_CLEANUP 1U

/* Reads as all zeros before a thread's first record, and in a forked child. */
typedef struct
{
  uint32_t epoch;      /* the recording that the chunk belongs to */
  uint32_t limit;      /* records may be written below this index */
  uintptr_t busy;      /* the stack pointer while a probe runs; a handler's probes are deferred */
  uint64_t base_ticks; /* the chunk's time 0 */
  uint64_t *records;
  uint32_t *n_records;
  uint64_t id; /* differs from that of every other thread, also in ancestor processes */
  CaptureImplOpenScope *innermost_scope; /* a sentinel with a tag of 0 if the stack is empty */
  CaptureImplOpenScope *last_scope;      /* the stack is full when this is the innermost */
  uintptr_t stack_start; /* a range that is certainly the thread's own stack, and not a fiber's */
  uintptr_t stack_size;
  uint64_t n_owned_spans; /* see capture_impl_span_start() */
} CaptureImplThread;

/* Identifies one execution of a scope, together with its site. Fibers and coroutines end scopes in any order
 * and on any thread, so the end of any scope but the innermost is recorded with this. */
typedef struct
{
  uint64_t thread_id; /* 0 if the begin was not recorded */
  uint64_t start_ticks;
} CaptureImplScopeId;

typedef struct
{
  CaptureImplSite *site;
  CaptureImplScopeId id;
} CaptureImplScope;

/* Points to the epoch of the active recording, or to 0. The collector writes it, in shared memory. */
CAPTURE_IMPL_API const uint32_t *capture_impl_v1_gate;
#ifdef _WIN32
CAPTURE_IMPL_API CaptureImplThreadLocation capture_impl_v1_thread_location;
#else
CAPTURE_IMPL_API __thread CaptureImplThread *capture_impl_v1_thread
    __attribute__ ((tls_model ("initial-exec")));
#endif

/* The slow path. Returns the recording's epoch, or 0 if there is none. Not marked cold: GCC would then treat
 * the inline path before it as cold too, and optimise that for size. */
CAPTURE_IMPL_API uint32_t capture_impl_v1_emit (CaptureImplSite *site,
                                                uint32_t record_kind) CAPTURE_IMPL_NOTHROW;

/* The slow paths of a scope. */
CAPTURE_IMPL_API CaptureImplScopeId capture_impl_v1_enter (CaptureImplSite *site,
                                                           uintptr_t frame) CAPTURE_IMPL_NOTHROW;
CAPTURE_IMPL_API void
capture_impl_v1_leave (CaptureImplSite *site, uint64_t thread_id, uint64_t start_ticks) CAPTURE_IMPL_NOTHROW;

/* Writes what signal handlers recorded during a probe. */
CAPTURE_IMPL_API void capture_impl_v1_settle (void) CAPTURE_IMPL_NOTHROW;

/* Whether a recording is active. The epoch is also nonzero until the library has been initialised. */
CAPTURE_IMPL_API int capture_impl_v1_is_recording (void) CAPTURE_IMPL_NOTHROW;

/* These emit a record with a payload: up to 250 words, or the one or two that @length_word counts. */
CAPTURE_IMPL_API void capture_impl_v1_emit_words (CaptureImplSite *site,
                                                  const uint64_t *words,
                                                  uint32_t n_words) CAPTURE_IMPL_NOTHROW;
CAPTURE_IMPL_API void capture_impl_v1_emit_values (CaptureImplSite *site,
                                                   uint64_t length_word,
                                                   uint64_t first,
                                                   uint64_t second) CAPTURE_IMPL_NOTHROW;

/* Emits an attribute of the span @id if @site has an _ID kind, and otherwise of @scope, or of the innermost
 * zone if that is NULL. The kind of @site must match the type of @value. */
CAPTURE_IMPL_API void capture_impl_v1_emit_attribute (CaptureImplSite *site,
                                                      const CaptureImplScope *scope,
                                                      uint64_t id,
                                                      const CaptureImplValue *value) CAPTURE_IMPL_NOTHROW;

/* A log line or an attribute's text that is longer than this is truncated at a character boundary. */
#define CAPTURE_IMPL_MAX_TEXT 65536
CAPTURE_IMPL_API void
capture_impl_v1_emit_text (CaptureImplSite *site, const char *text, size_t length) CAPTURE_IMPL_NOTHROW;
CAPTURE_IMPL_API void capture_impl_v1_emit_log (CaptureImplSite *site,
                                                const char *text,
                                                ...) CAPTURE_IMPL_NOTHROW CAPTURE_IMPL_PRINTF (2, 3);

/* The same. Unless @cache is NULL, @text is a string literal, and @cache is a variable that belongs to @site
 * and is initially NULL. The collector can then format the line. */
CAPTURE_IMPL_API void
capture_impl_v1_emit_format (CaptureImplSite *site, void **cache, const char *text, ...) CAPTURE_IMPL_NOTHROW
    CAPTURE_IMPL_PRINTF (3, 4);

/* The site that is like @model but for its name: the first @length bytes of @name, or up to a NUL if that
 * comes sooner. It is the same site each time, and lasts as long as the process, with its own copy of every
 * text. Never NULL: past the limit on names, it is a site named "(too many names)". It is the first member of
 * a CaptureImplNamedSite. */
CAPTURE_IMPL_API CaptureImplSite *capture_impl_v1_name_site (const CaptureImplSite *model,
                                                             const char *name,
                                                             size_t length) CAPTURE_IMPL_NOTHROW;

/* The same, and faster when consecutive calls with one @cache have equal models. @cache is initially NULL,
 * and must be in the same module as the model's file, which is a literal. */
CAPTURE_IMPL_API CaptureImplNamedSite *capture_impl_v1_find_site (CaptureImplNamedSite **cache,
                                                                  const CaptureImplSite *model,
                                                                  const char *name,
                                                                  size_t length) CAPTURE_IMPL_NOTHROW;

/* The site of another _ID @kind for the spans of @start. @key is an attribute's, and otherwise empty. */
CAPTURE_IMPL_API CaptureImplSite *capture_impl_v1_find_span_site (CaptureImplNamedSite *start,
                                                                  uint32_t kind,
                                                                  const char *key,
                                                                  size_t length) CAPTURE_IMPL_NOTHROW;

#if defined(__x86_64__) || defined(__i386__) || defined(__aarch64__) || defined(_M_X64)
#define CAPTURE_IMPL_HAS_COUNTER 1

CAPTURE_IMPL_INLINE uint64_t
capture_impl_read_counter (void)
{
#ifdef __aarch64__
  uint64_t ticks;

  __asm__ __volatile__ ("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#elif CAPTURE_IMPL_IS_GNU
  return __builtin_ia32_rdtsc ();
#else
  return __rdtsc ();
#endif
}
#else
#define CAPTURE_IMPL_HAS_COUNTER 0
#endif

/* ThreadSanitizer cannot see how the library passes a chunk between threads, and would report races on it. */
#if defined(__SANITIZE_THREAD__)
#define CAPTURE_IMPL_HAS_INLINE_PATH 0
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define CAPTURE_IMPL_HAS_INLINE_PATH 0
#endif
#endif
#ifndef CAPTURE_IMPL_HAS_INLINE_PATH
#define CAPTURE_IMPL_HAS_INLINE_PATH CAPTURE_IMPL_HAS_COUNTER
#endif

CAPTURE_IMPL_INLINE uintptr_t
capture_impl_get_stack_pointer (void)
{
  uintptr_t position;

  /* __builtin_frame_address() would force the caller to keep a frame pointer. */
#if !CAPTURE_IMPL_IS_GNU
  position = (uintptr_t) _AddressOfReturnAddress ();
#elif defined(__x86_64__) && (defined(__LP64__) || defined(_WIN64))
  __asm__ ("{movq %%rsp, %0|mov %0, rsp}" : "=r"(position));
#elif defined(__i386__)
  __asm__ ("{movl %%esp, %0|mov %0, esp}" : "=r"(position));
#elif defined(__aarch64__) || defined(__arm__)
  __asm__ ("mov %0, sp" : "=r"(position));
#else
  position = (uintptr_t) __builtin_frame_address (0);
#endif
  return position;
}

CAPTURE_IMPL_INLINE uint32_t
capture_impl_read_active_epoch (void)
{
  return CAPTURE_IMPL_LOAD (uint32_t, CAPTURE_IMPL_LOAD (const uint32_t *, &capture_impl_v1_gate, RELAXED),
                            RELAXED);
}

#if CAPTURE_IMPL_HAS_INLINE_PATH
/* A fiber can change threads within a function, but compilers assume that it cannot, and would reuse the
 * address of the previous thread's variable. On i386 they address it through a segment register each time. */
CAPTURE_IMPL_INLINE CaptureImplThread *
capture_impl_get_thread (void)
{
  CaptureImplThread *thread;

#ifdef _WIN32
  void *variable = capture_impl_get_thread_blocks ()[capture_impl_v1_thread_location.block_index] +
                   capture_impl_v1_thread_location.offset;

  thread = *CAPTURE_IMPL_CAST (CaptureImplThread **, variable);
#elif defined(__x86_64__) && defined(__LP64__)
  __asm__ __volatile__ ("{movq capture_impl_v1_thread@gottpoff(%%rip), %0"
                        "|mov %0, qword ptr [rip + capture_impl_v1_thread@gottpoff]}\n\t"
                        "{movq %%fs:(%0), %0|mov %0, qword ptr fs:[%0]}"
                        : "=r"(thread));
#elif defined(__aarch64__) && defined(__LP64__)
  uintptr_t offset;

  __asm__ __volatile__ ("adrp %1, :gottprel:capture_impl_v1_thread\n\t"
                        "ldr %1, [%1, #:gottprel_lo12:capture_impl_v1_thread]\n\t"
                        "mrs %0, tpidr_el0\n\t"
                        "ldr %0, [%0, %1]"
                        : "=r"(thread), "=r"(offset));
#else
  thread = capture_impl_v1_thread;
#endif
  return thread;
}

/* Marks the thread busy with @mark, and returns the time. That is read first, so that a deferred record also
 * has a later time. */
CAPTURE_IMPL_INLINE uint64_t
capture_impl_begin_write (CaptureImplThread *thread, uintptr_t mark)
{
  uint64_t ticks = capture_impl_read_counter ();

  thread->busy = mark;
  CAPTURE_IMPL_FENCE ();
  return ticks;
}

/* Returns 0 if the record does not fit in the chunk. */
CAPTURE_IMPL_INLINE int
capture_impl_append_record (CaptureImplThread *thread, uint64_t ticks, uint32_t low_bits)
{
  uint64_t delta = ticks - thread->base_ticks;
  uint32_t *n_records = thread->n_records;
  uint32_t n = *n_records;

  if (CAPTURE_IMPL_UNLIKELY (n >= thread->limit) ||
      CAPTURE_IMPL_UNLIKELY (delta >> CAPTURE_IMPL_TIME_BITS != 0))
    return 0;

  thread->records[n] = delta << CAPTURE_IMPL_TIME_SHIFT | low_bits;
  /* Release, paired with the acquire in capture_chunk_reader_add_chunk(). The program may be killed at any
   * instruction, so the count must never cover an unwritten record. */
  CAPTURE_IMPL_STORE_RELEASE (n_records, n + 1);
  return 1;
}

CAPTURE_IMPL_INLINE void
capture_impl_end_write (CaptureImplThread *thread)
{
  CAPTURE_IMPL_FENCE ();
  thread->busy = 0;
  CAPTURE_IMPL_FENCE ();
  if (CAPTURE_IMPL_UNLIKELY (thread->limit == 0))
    capture_impl_v1_settle ();
}
#endif

/* For any site but a scope. */
CAPTURE_IMPL_INLINE void
capture_impl_hit (CaptureImplSite *site)
{
  uint32_t epoch = capture_impl_read_active_epoch ();

  if (CAPTURE_IMPL_UNLIKELY (epoch != 0))
    {
#if CAPTURE_IMPL_HAS_INLINE_PATH
      CaptureImplThread *thread = capture_impl_get_thread ();
      uint32_t tag = CAPTURE_IMPL_LOAD (uint32_t, &site->tag, ACQUIRE);

      if (CAPTURE_IMPL_LIKELY (thread->epoch == epoch) && CAPTURE_IMPL_LIKELY (tag != 0) &&
          CAPTURE_IMPL_LIKELY (thread->busy == 0))
        {
          uint64_t ticks = capture_impl_begin_write (thread, capture_impl_get_stack_pointer ());

          if (CAPTURE_IMPL_LIKELY (capture_impl_append_record (thread, ticks, tag + CAPTURE_IMPL_RECORD_HIT)))
            {
              capture_impl_end_write (thread);
              return;
            }
          thread->busy = 0;
        }
#endif
      capture_impl_v1_emit (site, CAPTURE_IMPL_RECORD_HIT);
    }
}

/* Records the begin of a scope in the recording @epoch, which is not 0. */
CAPTURE_IMPL_INLINE CaptureImplScopeId
capture_impl_push_scope (CaptureImplSite *site, uint32_t epoch, uintptr_t frame)
{
#if CAPTURE_IMPL_HAS_INLINE_PATH
  CaptureImplThread *thread = capture_impl_get_thread ();
  uint32_t tag = CAPTURE_IMPL_LOAD (uint32_t, &site->tag, ACQUIRE);

  if (CAPTURE_IMPL_LIKELY (thread->epoch == epoch) && CAPTURE_IMPL_LIKELY (tag != 0) &&
      CAPTURE_IMPL_LIKELY (thread->busy == 0))
    {
      uint64_t ticks = capture_impl_begin_write (thread, capture_impl_get_stack_pointer ());
      CaptureImplOpenScope *parent = thread->innermost_scope;

      if (CAPTURE_IMPL_LIKELY (parent != thread->last_scope) &&
          CAPTURE_IMPL_LIKELY (capture_impl_append_record (thread, ticks, tag + CAPTURE_IMPL_RECORD_HIT)))
        {
          const CaptureImplScopeId id = { thread->id, ticks };

          parent[1].start_ticks = ticks;
          parent[1].frame = frame;
          parent[1].tag = tag;
          thread->innermost_scope = parent + 1;
          capture_impl_end_write (thread);
          return id;
        }
      thread->busy = 0;
    }
#else
  (void) epoch;
#endif
  return capture_impl_v1_enter (site, frame);
}

CAPTURE_IMPL_INLINE uintptr_t
capture_impl_get_frame (void)
{
#if defined(__cplusplus) || defined(__EXCEPTIONS)
  return capture_impl_get_stack_pointer () + CAPTURE_IMPL_FRAME_HAS_CLEANUP;
#else
  return capture_impl_get_stack_pointer ();
#endif
}

CAPTURE_IMPL_INLINE CaptureImplScope
capture_impl_enter (CaptureImplSite *site)
{
  uint32_t epoch = capture_impl_read_active_epoch ();
  CaptureImplScope scope = { site, { 0, 0 } };

  if (CAPTURE_IMPL_UNLIKELY (epoch != 0))
    scope.id = capture_impl_push_scope (site, epoch, capture_impl_get_frame ());
  return scope;
}

CAPTURE_IMPL_INLINE void
capture_impl_leave (const CaptureImplScope *scope)
{
  if (CAPTURE_IMPL_UNLIKELY (scope->id.thread_id != 0))
    {
#if CAPTURE_IMPL_HAS_INLINE_PATH
      CaptureImplThread *thread = capture_impl_get_thread ();
      uint32_t tag = CAPTURE_IMPL_LOAD (uint32_t, &scope->site->tag, RELAXED);

      if (CAPTURE_IMPL_LIKELY (thread->id == scope->id.thread_id) && CAPTURE_IMPL_LIKELY (thread->busy == 0))
        {
          uint64_t ticks = capture_impl_begin_write (thread, capture_impl_get_stack_pointer ());
          CaptureImplOpenScope *innermost = thread->innermost_scope;

          if (CAPTURE_IMPL_LIKELY (innermost->start_ticks == scope->id.start_ticks) &&
              CAPTURE_IMPL_LIKELY (innermost->tag == tag) &&
              CAPTURE_IMPL_LIKELY (
                  capture_impl_append_record (thread, ticks, tag + CAPTURE_IMPL_RECORD_LEAVE)))
            {
              thread->innermost_scope = innermost - 1;
              capture_impl_end_write (thread);
              return;
            }
          thread->busy = 0;
        }
#endif
      capture_impl_v1_leave (scope->site, scope->id.thread_id, scope->id.start_ticks);
    }
}

CAPTURE_IMPL_INLINE int
capture_impl_is_recording (void)
{
  uint32_t epoch = capture_impl_read_active_epoch ();

  if (CAPTURE_IMPL_LIKELY (epoch == 0))
    return 0;
#if CAPTURE_IMPL_HAS_INLINE_PATH
  if (CAPTURE_IMPL_LIKELY (capture_impl_get_thread ()->epoch == epoch))
    return 1;
#endif
  return capture_impl_v1_is_recording ();
}

/* Packs the fields by which a cached site is recognized, so that one comparison checks them all. */
CAPTURE_IMPL_INLINE uint64_t
capture_impl_pack_site_fields (uint32_t kind, uint32_t line, const char *group, size_t name_length)
{
  return CAPTURE_IMPL_CAST (uint64_t, line) << 32 | name_length << 8 | (*group != '\0' ? 0x80U : 0) | kind;
}

CAPTURE_IMPL_INLINE CaptureImplSite *
capture_impl_find_site (CaptureImplNamedSite **cache, const CaptureImplSite *model, CaptureImplValue name)
{
  return &capture_impl_v1_find_site (cache, model, name.text, name.length)->site;
}

/* Begins a scope at @site. Does nothing if @site is @model, which means that no recording was active. */
CAPTURE_IMPL_INLINE CaptureImplScope
capture_impl_enter_dynamic (const CaptureImplSite *model, CaptureImplSite *site)
{
  const CaptureImplScope unrecorded = { site, { 0, 0 } };

  return site != model ? capture_impl_enter (site) : unrecorded;
}

#ifdef __cplusplus
/* Not the cleanup attribute, on which GCC crashes in a template that a module exports. */
struct CaptureImplScopeGuard
{
  CAPTURE_IMPL_ALWAYS_INLINE explicit CaptureImplScopeGuard (CaptureImplScope entered) noexcept
      : scope (entered)
  {
  }

  CAPTURE_IMPL_ALWAYS_INLINE ~CaptureImplScopeGuard () { capture_impl_leave (&scope); }

  CaptureImplScopeGuard (const CaptureImplScopeGuard &) = delete;
  CaptureImplScopeGuard &operator= (const CaptureImplScopeGuard &) = delete;

  CaptureImplScope scope;
};

#define CAPTURE_IMPL_GUARD(variable, entered) const CaptureImplScopeGuard variable (entered)

/* The collector reduces a signature to the qualified name and the parameters. */
#define CAPTURE_IMPL_SIGNATURE CAPTURE_IMPL_PRETTY_FUNCTION
#else
#if CAPTURE_IMPL_IS_GNU
#define CAPTURE_IMPL_GUARD(variable, entered)                                                                \
  const CaptureImplScope variable __attribute__ ((cleanup (capture_impl_leave), unused)) = entered
#endif

#define CAPTURE_IMPL_SIGNATURE __func__
#endif

#include "capture-value-impl.h"

#include "capture-payload-impl.h"

#include "capture-macros-impl.h"

#if !CAPTURE_IMPL_IS_GNU
#include "capture-msvc-impl.h"
#endif

#ifdef CAPTURE_SCOREP
#include "capture-scorep-impl.h"
#endif

#endif /* CAPTURE_IMPL_ENABLED */
#endif /* CAPTURE_IMPL_H */
