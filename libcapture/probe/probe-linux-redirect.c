/* Implements capture_linux_redirect_calls() by rewriting entries of each ELF module's global offset table.
 * Unlike exporting libc's names, this leaves a program that does not record itself unchanged. */
#include "probe-linux-private.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#define PLT_RELOCATION R_X86_64_JUMP_SLOT
#define GOT_RELOCATION R_X86_64_GLOB_DAT
#elif defined(__i386__)
#define PLT_RELOCATION R_386_JMP_SLOT
#define GOT_RELOCATION R_386_GLOB_DAT
#elif defined(__aarch64__)
#define PLT_RELOCATION R_AARCH64_JUMP_SLOT
#define GOT_RELOCATION R_AARCH64_GLOB_DAT
#elif defined(__arm__)
#define PLT_RELOCATION R_ARM_JUMP_SLOT
#define GOT_RELOCATION R_ARM_GLOB_DAT
#else
#define PLT_RELOCATION UINT32_MAX
#define GOT_RELOCATION UINT32_MAX
#endif

#if __SIZEOF_POINTER__ == 8
#define GET_RELOCATION_SYMBOL ELF64_R_SYM
#define GET_RELOCATION_TYPE ELF64_R_TYPE
#else
#define GET_RELOCATION_SYMBOL ELF32_R_SYM
#define GET_RELOCATION_TYPE ELF32_R_TYPE
#endif

typedef ElfW (Dyn) DynamicEntry;
typedef ElfW (Phdr) ProgramHeader;
typedef ElfW (Sym) Symbol;
typedef ElfW (Rel) Relocation; /* also the start of one that has an addend */
typedef ElfW (Rela) RelocationWithAddend;

typedef struct
{
  const ProbeRedirection *redirections;
  size_t n_redirections;
} Request;

typedef struct
{
  const struct dl_phdr_info *info;
  uintptr_t values[DT_JMPREL + 1]; /* of the dynamic section, by tag */
  uintptr_t end;                   /* of its last segment, before relocation */
} Module;

static void *
get_pointer (uintptr_t address)
{
  return (void *) address; /* NOLINT(performance-no-int-to-ptr) */
}

/* glibc relocates the addresses in a writable dynamic section, and musl does not. */
static const void *
get_table (const Module *module, int tag)
{
  uintptr_t base = module->info->dlpi_addr;

  return get_pointer (module->values[tag] < base ? base + module->values[tag] : module->values[tag]);
}

static void
store_entry (const Module *module, uintptr_t address, ProbeFunction function)
{
  uintptr_t page_size = (uintptr_t) getpagesize ();
  uintptr_t page = address / page_size * page_size;
  bool is_in_data = false;
  bool is_protected = false;

  for (size_t i = 0; i < module->info->dlpi_phnum; i++)
    {
      const ProgramHeader *header = &module->info->dlpi_phdr[i];
      uintptr_t start = module->info->dlpi_addr + header->p_vaddr;
      uintptr_t end = start + header->p_memsz;

      /* The dynamic linker rounds both ends of the read-only range down. */
      if (header->p_type == PT_GNU_RELRO && page + page_size > start && page + page_size <= end)
        is_protected = true;
      if (header->p_type == PT_LOAD && address >= start && address < end)
        is_in_data = (header->p_flags & (PF_W | PF_X)) == PF_W;
    }

  if (!is_in_data || (is_protected && mprotect (get_pointer (page), page_size, PROT_READ | PROT_WRITE) != 0))
    return;

  __atomic_store_n ((ProbeFunction *) get_pointer (address), function, __ATOMIC_RELAXED);
  if (is_protected)
    mprotect (get_pointer (page), page_size, PROT_READ);
}

static const Relocation *
get_relocation (const Module *module, int tag, size_t index)
{
  bool has_addends = tag == DT_RELA || (tag == DT_JMPREL && module->values[DT_PLTREL] == DT_RELA);
  size_t entry_size = has_addends ? sizeof (RelocationWithAddend) : sizeof (Relocation);
  size_t size = module->values[tag == DT_JMPREL ? DT_PLTRELSZ : tag == DT_RELA ? DT_RELASZ : DT_RELSZ];

  return index < size / entry_size
             ? (const void *) ((const char *) get_table (module, tag) + index * entry_size)
             : NULL;
}

/* Whether the module may use the entry as a function pointer, which must equal other pointers to the
 * function. Only a module that was built with -fno-plt calls through such entries. */
static bool
may_be_pointer (const Module *module, int tag, const Relocation *relocation)
{
  const Relocation *other;

  if (GET_RELOCATION_TYPE (relocation->r_info) == PLT_RELOCATION)
    return false;
  if (module->values[DT_PLTRELSZ] != 0)
    return true;

  for (size_t i = 0; (other = get_relocation (module, tag, i)) != NULL; i++)
    if (other != relocation &&
        GET_RELOCATION_SYMBOL (other->r_info) == GET_RELOCATION_SYMBOL (relocation->r_info))
      return true;

  return false;
}

/* False for an entry that is bound to another definition, or that another thread's dlopen() has yet to
 * relocate. An entry that is bound lazily points into its own module. */
static bool
leads_to_function (const Module *module, uintptr_t address, ProbeFunction function)
{
  uintptr_t value = __atomic_load_n ((const uintptr_t *) get_pointer (address), __ATOMIC_RELAXED);

  return value == (uintptr_t) function || (value != 0 && value - module->info->dlpi_addr < module->end);
}

static void
redirect_relocation (const Request *request, const Module *module, int tag, const Relocation *relocation)
{
  const Symbol *symbol =
      (const Symbol *) get_table (module, DT_SYMTAB) + GET_RELOCATION_SYMBOL (relocation->r_info);
  const char *name = (const char *) get_table (module, DT_STRTAB) + symbol->st_name;
  uintptr_t address = module->info->dlpi_addr + relocation->r_offset;

  /* A symbol with a value is defined here, or its address is this module's stub, which the wrapper calls. */
  if (symbol->st_value != 0)
    return;

  for (size_t i = 0; i < request->n_redirections; i++)
    {
      const ProbeRedirection *redirection = &request->redirections[i];

      if (name[0] == redirection->name[0] && strcmp (name, redirection->name) == 0 &&
          (redirection->original == NULL || (leads_to_function (module, address, redirection->original) &&
                                             !may_be_pointer (module, tag, relocation))))
        store_entry (module, address, redirection->wrapper);
    }
}

static void
redirect_table (const Request *request, const Module *module, int tag)
{
  const Relocation *relocation;

  for (size_t i = 0; (relocation = get_relocation (module, tag, i)) != NULL; i++)
    if (GET_RELOCATION_TYPE (relocation->r_info) == PLT_RELOCATION ||
        GET_RELOCATION_TYPE (relocation->r_info) == GOT_RELOCATION)
      redirect_relocation (request, module, tag, relocation);
}

static int
redirect_module (struct dl_phdr_info *info, size_t info_size, void *request)
{
  Module module = { info };

  for (size_t i = 0; i < info->dlpi_phnum; i++)
    if (info->dlpi_phdr[i].p_type == PT_LOAD)
      module.end = info->dlpi_phdr[i].p_vaddr + info->dlpi_phdr[i].p_memsz;
    else if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
      for (const DynamicEntry *entry = get_pointer (info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
           entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag > 0 && entry->d_tag <= DT_JMPREL)
          module.values[entry->d_tag] = entry->d_un.d_val;

  if (module.values[DT_SYMTAB] == 0 || module.values[DT_STRTAB] == 0)
    return 0;

  redirect_table (request, &module, DT_JMPREL);
  redirect_table (request, &module, DT_RELA);
  redirect_table (request, &module, DT_REL);
  return 0;
}

void
capture_linux_redirect_calls (const ProbeRedirection *redirections, size_t n_redirections)
{
  int saved_errno = errno;

  dl_iterate_phdr (redirect_module, &(Request){ redirections, n_redirections });
  errno = saved_errno;
}
