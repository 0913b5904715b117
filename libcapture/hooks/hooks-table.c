/* A site for each function, in a lock-free, insert-only hash table. The site gives the function's module and
 * offset, from which the collector resolves its name and source location. */
#include "hooks-private.h"

#include <errno.h>

/* Capacity for about 300,000 functions. */
#define MAX_TOTAL_SIZE ((size_t) 32 * 1024 * 1024)

HooksFunction *capture_hooks_buckets[1 << HOOKS_BUCKET_BITS];

void *
capture_hooks_allocate (size_t size)
{
  static size_t total_size;

  if (__atomic_load_n (&total_size, __ATOMIC_RELAXED) + size > MAX_TOTAL_SIZE)
    return NULL;

  __atomic_fetch_add (&total_size, size, __ATOMIC_RELAXED);
  return capture_impl_v1_allocate (size);
}

static HooksFunction *
make_function (uintptr_t address, const HooksModule *module, uintptr_t offset)
{
  static uint32_t n_functions;
  HooksFunction *self = capture_hooks_allocate (sizeof *self);
  char *digits;

  if (self == NULL)
    return NULL;

  self->address = address;
  self->module = module;
  self->offset = offset;
  if (capture_hooks_symbols_is_excluded (module, offset))
    return self;

  digits = self->offset_text + sizeof self->offset_text - 1;
  do
    *--digits = "0123456789abcdef"[offset % 16];
  while ((offset /= 16) != 0);

  self->site = (CaptureImplSite){
    .kind = CAPTURE_SITE_FUNCTION,
    .line = __atomic_fetch_add (&n_functions, 1, __ATOMIC_RELAXED),
    .group = module->path,
    .name = digits,
    .file = module->build_id,
    .function = capture_hooks_get_patterns (),
  };
  return self;
}

static HooksFunction *
get_function (void *address)
{
  HooksFunction **bucket = hooks_get_bucket ((uintptr_t) address);
  uintptr_t offset;
  const HooksModule *module = capture_hooks_module_find (address, &offset);
  HooksFunction *self = NULL;

  if (module == NULL)
    return NULL;

  /* A function has one site, by which its exit finds its entry, so a lost race repeats the search. */
  HooksFunction *first = __atomic_load_n (bucket, __ATOMIC_ACQUIRE);
  do
    {
      for (HooksFunction *other = first; other != NULL; other = other->next)
        if (other->address == (uintptr_t) address && other->module == module && other->offset == offset)
          return other;

      if (self == NULL && (self = make_function ((uintptr_t) address, module, offset)) == NULL)
        return NULL;
      self->next = first;
    }
  while (!__atomic_compare_exchange_n (bucket, &first, self, true, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));

  return self;
}

CaptureImplSite *
capture_hooks_add_site (void *address)
{
  static CaptureImplSite placeholder = { 0,  CAPTURE_IMPL_SITE_SCOPE,      UINT32_MAX,
                                         "", CAPTURE_PLACEHOLDER_FUNCTION, "",
                                         "" };
  uintptr_t generation = __atomic_load_n (&capture_hooks_generation, __ATOMIC_ACQUIRE);
  int saved_errno = errno;
  HooksFunction *function;

  capture_sanitizer_suspend ();
  function = get_function (address);
  capture_sanitizer_resume ();

  errno = saved_errno;
  if (function == NULL)
    return &placeholder;

  if (capture_hooks_generation_is_stable (generation))
    __atomic_store_n (&function->generation, generation, __ATOMIC_RELAXED);
  return &function->site;
}
