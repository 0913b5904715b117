/* Finds a C++ runtime by reading ELF dynamic sections. Unlike dlsym(), this does not wait for a dlopen() in
 * another thread, allocates nothing, and leaves the program's dlerror() message intact. It needs
 * _dl_find_object(), from glibc 2.35, and otherwise finds nothing. */
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef DLFO_STRUCT_HAS_EH_DBASE
#define CAPTURE_N_RELOCATION_HINTS 61

/* NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers */
static inline uintptr_t
capture_module_get_value (const struct link_map *module, long tag)
{
  for (const ElfW (Dyn) *entry = module->l_ld; entry != NULL && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag)
      return entry->d_un.d_val;

  return 0;
}

/* glibc relocates the addresses only in a writable dynamic section. */
static inline const void *
capture_module_get_table (const struct link_map *module, long tag)
{
  uintptr_t value = capture_module_get_value (module, tag);

  return (const void *) (value != 0 && value < module->l_addr ? module->l_addr + value : value);
}

/* Returns the address of the function that @module itself exports as @name, or NULL. */
static inline void *
capture_module_find_function (const struct link_map *module, const char *name)
{
  const uint32_t *header = capture_module_get_table (module, DT_GNU_HASH);
  const ElfW (Sym) *symbols = capture_module_get_table (module, DT_SYMTAB);
  const char *names = capture_module_get_table (module, DT_STRTAB);
  const uint32_t *buckets;
  uint32_t hash = 5381;

  /* The header has the number of buckets, the first hashed symbol, and the size of the Bloom filter. */
  if (header == NULL || header[0] == 0)
    return NULL;

  buckets = header + 4 + header[2] * (sizeof (ElfW (Addr)) / sizeof *header);
  for (const char *c = name; *c != '\0'; c++)
    hash = hash * 33 + (unsigned char) *c;

  for (uint32_t index = buckets[hash % header[0]]; index != 0; index++)
    {
      uint32_t chain_value = buckets[header[0] + index - header[1]];

      if ((chain_value | 1) == (hash | 1) && symbols[index].st_shndx != SHN_UNDEF &&
          strcmp (names + symbols[index].st_name, name) == 0)
        return (void *) (module->l_addr + symbols[index].st_value);
      if ((chain_value & 1) != 0)
        break;
    }

  return NULL;
}

/* Returns the C++ personality routine to which the dynamic linker has bound @module, or NULL. */
static inline void *
capture_module_find_personality (const struct link_map *module)
{
  /* By module, the index of the relocation that matched last. The search starts there. */
  static size_t hints[CAPTURE_N_RELOCATION_HINTS];
  size_t *hint = &hints[(uintptr_t) module % CAPTURE_N_RELOCATION_HINTS];
  bool has_addends = capture_module_get_value (module, DT_RELA) != 0;
  const char *table = capture_module_get_table (module, has_addends ? DT_RELA : DT_REL);
  const ElfW (Sym) *symbols = capture_module_get_table (module, DT_SYMTAB);
  const char *names = capture_module_get_table (module, DT_STRTAB);
  size_t entry_size = has_addends ? sizeof (ElfW (Rela)) : sizeof (ElfW (Rel));
  size_t n_entries = capture_module_get_value (module, has_addends ? DT_RELASZ : DT_RELSZ) / entry_size;
  size_t index = __atomic_load_n (hint, __ATOMIC_RELAXED);

  for (size_t i = 0; i < n_entries; i++, index++)
    {
      const ElfW (Rel) * relocation;
      size_t symbol_index;

      index = index < n_entries ? index : 0;
      relocation = (const void *) (table + index * entry_size);
      symbol_index = relocation->r_info >> (sizeof relocation->r_info == 8 ? 32 : 8);
      if (symbol_index != 0 && strcmp (names + symbols[symbol_index].st_name, "__gxx_personality_v0") == 0)
        {
          __atomic_store_n (hint, index, __ATOMIC_RELAXED);
          return *(void **) (module->l_addr + relocation->r_offset);
        }
    }

  return NULL;
}
/* NOLINTEND(performance-no-int-to-ptr) */

static inline const struct link_map *
capture_module_find (const void *address)
{
  struct dl_find_object object;

  return _dl_find_object ((void *) address, &object) == 0 ? object.dlfo_link_map : NULL;
}

/* Whether any module exports a C++ runtime. For a constructor, during which the list of modules is stable. */
static inline bool
capture_cxx_runtime_is_loaded (void)
{
  const struct link_map *module = capture_module_find ((const void *) capture_cxx_runtime_is_loaded);

  while (module != NULL && module->l_prev != NULL)
    module = module->l_prev;
  while (module != NULL && capture_module_find_function (module, "__cxa_end_catch") == NULL)
    module = module->l_next;

  return module != NULL;
}

/* Returns __cxa_begin_catch() of the runtime that contains @address, or NULL. */
static inline void *
capture_cxx_runtime_get_begin_catch (const void *address)
{
  const struct link_map *runtime = address != NULL ? capture_module_find (address) : NULL;

  /* Without __cxa_end_catch(), the module's __cxa_begin_catch() is a wrapper. */
  return runtime != NULL && capture_module_find_function (runtime, "__cxa_end_catch") != NULL
             ? capture_module_find_function (runtime, "__cxa_begin_catch")
             : NULL;
}

/* Returns __cxa_begin_catch() of the runtime that the code at @caller is bound to, or NULL. */
static inline void *
capture_cxx_runtime_find_begin_catch (const void *caller)
{
  const struct link_map *module = capture_module_find (caller);

  return module != NULL ? capture_cxx_runtime_get_begin_catch (capture_module_find_personality (module))
                        : NULL;
}
#else
static inline bool
capture_cxx_runtime_is_loaded (void)
{
  return false;
}

static inline void *
capture_cxx_runtime_get_begin_catch (const void *address)
{
  return NULL;
}

static inline void *
capture_cxx_runtime_find_begin_catch (const void *caller)
{
  return NULL;
}
#endif
