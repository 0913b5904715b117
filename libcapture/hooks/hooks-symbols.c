/* Matches every symbol of a module against the patterns once, so that an excluded function never writes a
 * record, even without a collector to mute it. O(symbols × patterns) for each module. */
#include "hooks-private.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef ElfW (Ehdr) FileHeader;
typedef ElfW (Shdr) Section;
typedef ElfW (Sym) Symbol;

typedef struct
{
  const char *bytes;
  size_t size;
  const Section *sections;
  size_t n_sections;
} File;

struct HooksFilterEntry
{
  uintptr_t offset; /* 0 in an empty slot */
  bool is_excluded;
};

static HooksFilterEntry *
find_slot (const HooksModule *module, uintptr_t offset)
{
  size_t i = (size_t) ((uint32_t) offset * 2654435761U) % module->n_filter_entries;

  while (module->filter_entries[i].offset != 0 && module->filter_entries[i].offset != offset)
    i = (i + 1) % module->n_filter_entries;

  return &module->filter_entries[i];
}

static bool
contains_range (const File *file, uint64_t offset, uint64_t size)
{
  return offset <= file->size && size <= file->size - offset;
}

/* Returns 0 unless the section is a valid symbol table. */
static size_t
count_symbols (const File *file, const Section *table)
{
  const Section *names = table->sh_link < file->n_sections ? &file->sections[table->sh_link] : NULL;

  if ((table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) || names == NULL ||
      table->sh_offset % _Alignof (Symbol) != 0 || !contains_range (file, table->sh_offset, table->sh_size) ||
      !contains_range (file, names->sh_offset, names->sh_size) || names->sh_size == 0 ||
      file->bytes[names->sh_offset + names->sh_size - 1] != '\0')
    return 0;

  return table->sh_size / sizeof (Symbol);
}

static void
filter_table (HooksModule *module, const File *file, const Section *table)
{
  size_t n_symbols = count_symbols (file, table);

  for (size_t i = 0; i < n_symbols; i++)
    {
      const Symbol *symbol = (const Symbol *) (const void *) (file->bytes + table->sh_offset) + i;
      const Section *names = &file->sections[table->sh_link];
      HooksFilterEntry *slot;

      if (ELF32_ST_TYPE (symbol->st_info) != STT_FUNC || symbol->st_value == 0 || symbol->st_name == 0 ||
          symbol->st_name >= names->sh_size)
        continue;

      slot = find_slot (module, symbol->st_value);
      if (slot->offset == 0)
        *slot = (HooksFilterEntry){ symbol->st_value,
                                    capture_hooks_patterns_exclude_symbol (
                                        file->bytes + names->sh_offset + symbol->st_name, module->path) };
    }
}

static void
filter_file (HooksModule *module, File *file)
{
  /* The collector's order, so that both take the same one of a function's aliases. */
  static const uint32_t types[] = { SHT_DYNSYM, SHT_SYMTAB };
  const FileHeader *header = (const FileHeader *) (const void *) file->bytes;
  size_t n_slots = 1;
  void *slots;

  if (file->size < sizeof *header || header->e_shoff % _Alignof (Section) != 0 ||
      !contains_range (file, header->e_shoff, header->e_shnum * sizeof (Section)))
    return;

  file->sections = (const Section *) (const void *) (file->bytes + header->e_shoff);
  file->n_sections = header->e_shnum;
  for (size_t i = 0; i < file->n_sections; i++)
    n_slots += 2 * count_symbols (file, &file->sections[i]);

  slots = capture_impl_v1_allocate (n_slots * sizeof (HooksFilterEntry));
  if (slots == NULL)
    return;

  module->filter_entries = slots;
  module->n_filter_entries = n_slots;
  for (size_t type = 0; type < 2; type++)
    for (size_t i = 0; i < file->n_sections; i++)
      if (file->sections[i].sh_type == types[type])
        filter_table (module, file, &file->sections[i]);
}

void
capture_hooks_symbols_apply_patterns (HooksModule *module)
{
  int fd = *capture_hooks_get_patterns () != '\0'
               ? (int) syscall (SYS_openat, AT_FDCWD, module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
               : -1;
  struct stat status;
  void *bytes = MAP_FAILED;

  if (fd < 0)
    return;

  if (fstat (fd, &status) == 0 && S_ISREG (status.st_mode))
    bytes = mmap (NULL, (size_t) status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
  syscall (SYS_close, fd);
  if (bytes == MAP_FAILED)
    return;

  filter_file (module, &(File){ .bytes = bytes, .size = (size_t) status.st_size });
  munmap (bytes, (size_t) status.st_size);
}

bool
capture_hooks_symbols_is_excluded (const HooksModule *module, uintptr_t offset)
{
  const HooksFilterEntry *entry = module->filter_entries != NULL ? find_slot (module, offset) : NULL;

  return entry != NULL && entry->offset != 0 ? entry->is_excluded
                                             : capture_hooks_patterns_exclude_symbol (NULL, module->path);
}
