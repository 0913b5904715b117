/* Internal interfaces of the -finstrument-functions hooks. Like the probes, they may run in a signal handler
 * or in a replacement for malloc(), so they take no lock and allocate only with mmap(). */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "capture.h"
#include "probe/capture-file-stamp.h"
#include "probe/capture-frames.h"
#include "probe/capture-host.h"
#include "probe/capture-sanitizer.h"
#include "probe/capture-segment.h"

#define HOOKS_API __attribute__ ((visibility ("default")))
#define HOOKS_MAX_BUILD_ID_SIZE 64
#define HOOKS_STAMP_SIZE sizeof CAPTURE_UNKNOWN_FILE_STAMP
#define HOOKS_BUCKET_BITS 16

typedef struct HooksFilterEntry HooksFilterEntry;

/* An executable or a library, wherever it is loaded. Never freed. */
typedef struct HooksModule HooksModule;
struct HooksModule
{
  HooksModule *next;
  uint64_t name_hash;
  HooksFilterEntry *filter_entries; /* hash table of the patterns' result for each symbol, or NULL */
  size_t n_filter_entries;
  char build_id[2 * HOOKS_MAX_BUILD_ID_SIZE + 1]; /* in hexadecimal, or else a file stamp; may be empty */
  char path_stamp[HOOKS_STAMP_SIZE];              /* without a build id: of the file that was at @path */
  uintptr_t generation;                           /* the last in which @path_stamp was verified */
  char path[PATH_MAX];
};

typedef struct HooksFunction HooksFunction;
struct HooksFunction
{
  uintptr_t address;
  uintptr_t generation; /* the last in which @address was verified */
  HooksFunction *next;
  CaptureImplSite site; /* of kind 0 if the patterns exclude the function */
  const HooksModule *module;
  uintptr_t offset;
  char offset_text[2 * sizeof (uintptr_t) + 1];
};

/* hooks-module.c */

/* Changes whenever an address may have passed to another module. */
extern uintptr_t capture_hooks_generation __attribute__ ((visibility ("hidden")));
bool capture_hooks_generation_is_stable (uintptr_t generation);

/* @offset is the address as the module's file has it. Returns NULL without memory. */
const HooksModule *capture_hooks_module_find (void *address, uintptr_t *offset);

/* hooks-patterns.c */
const char *capture_hooks_get_patterns (void);

/* Whether the patterns certainly exclude a function of the module at @path. @symbol is NULL if unknown. */
bool capture_hooks_patterns_exclude_symbol (const char *symbol, const char *path);

/* hooks-symbols.c */
void capture_hooks_symbols_apply_patterns (HooksModule *module);
bool capture_hooks_symbols_is_excluded (const HooksModule *module, uintptr_t offset);

/* hooks-table.c */
extern HooksFunction *capture_hooks_buckets[1 << HOOKS_BUCKET_BITS] __attribute__ ((visibility ("hidden")));

/* Zeroed memory, or NULL. */
void *capture_hooks_allocate (size_t size);
CaptureImplSite *capture_hooks_add_site (void *address);

static inline HooksFunction **
hooks_get_bucket (uintptr_t address)
{
  return &capture_hooks_buckets[(uint32_t) address * 2654435761U >> (32 - HOOKS_BUCKET_BITS)];
}

/* NULL until capture_hooks_add_site() has been called in this generation. */
static inline CaptureImplSite *
hooks_find_site (uintptr_t address)
{
  uintptr_t generation = __atomic_load_n (&capture_hooks_generation, __ATOMIC_RELAXED);

  for (HooksFunction *function = __atomic_load_n (hooks_get_bucket (address), __ATOMIC_ACQUIRE);
       function != NULL; function = function->next)
    if (CAPTURE_IMPL_LIKELY (function->address == address) &&
        CAPTURE_IMPL_LIKELY (__atomic_load_n (&function->generation, __ATOMIC_RELAXED) == generation))
      return &function->site;

  return NULL;
}
