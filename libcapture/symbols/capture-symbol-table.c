/* Reads .dynsym and .symtab, and chooses one name among aliases. */
#include "capture-symbol-table-private.h"

/* Prefers an exported name, and then a public one: "malloc" to "__libc_malloc", and "free" to "cfree". */
static guint
rank_name (const char *name, bool is_exported)
{
  return (is_exported ? 0 : 1U << 16) + ((guint) MIN (strspn (name, "_"), 255) << 8) +
         (guint) strnlen (name, 255);
}

/* An undefined symbol with an address is a library function's canonical PLT address, in a program that is not
 * position-independent. */
static void
add_symbol (CaptureSymbolTable *self, const GElf_Sym *symbol, const char *name, bool is_exported)
{
  int type = GELF_ST_TYPE (symbol->st_info);
  bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
  CaptureTableSymbol entry = { { symbol->st_value, symbol->st_value + symbol->st_size }, name };

  if ((!is_function && type != STT_OBJECT) || symbol->st_value == 0 || name == nullptr || *name == '\0')
    return;

  /* An indirect function's address is that of its resolver. */
  entry.rank = rank_name (name, is_exported) + (type == STT_GNU_IFUNC ? 1U << 17 : 0);
  g_array_append_val (is_function ? self->functions : self->variables, entry);
}

static void
read_sections (CaptureSymbolTable *self, Elf *elf)
{
  GElf_Shdr header;
  GElf_Sym symbol;

  for (Elf_Scn *section = nullptr; (section = elf_nextscn (elf, section)) != nullptr;)
    if (gelf_getshdr (section, &header) != nullptr &&
        (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB))
      {
        Elf_Data *data = elf_getdata (section, nullptr);

        for (int i = 0; data != nullptr && gelf_getsym (data, i, &symbol) != nullptr; i++)
          add_symbol (self, &symbol, elf_strptr (elf, header.sh_link, symbol.st_name),
                      header.sh_type == SHT_DYNSYM);
      }
}

static void
sort_and_merge_aliases (GArray *array)
{
  CaptureTableSymbol *symbols = (void *) array->data;
  guint n_kept = 0;

  g_array_sort (array, capture_address_range_compare);
  for (guint i = 0; i < array->len; i++)
    if (n_kept == 0 || symbols[n_kept - 1].range.start != symbols[i].range.start)
      symbols[n_kept++] = symbols[i];
    else
      {
        CaptureTableSymbol *kept = &symbols[n_kept - 1];
        uint64_t end = MAX (kept->range.end, symbols[i].range.end);

        if (symbols[i].rank < kept->rank)
          *kept = symbols[i];
        kept->range.end = end;
      }

  g_array_set_size (array, n_kept);
}

void
capture_symbol_table_init (CaptureSymbolTable *self, CaptureElf *const *files, guint n_files)
{
  *self = (CaptureSymbolTable){ g_array_new (false, false, sizeof (CaptureTableSymbol)),
                                g_array_new (false, false, sizeof (CaptureTableSymbol)) };

  for (guint i = 0; i < n_files; i++)
    if (files[i] != nullptr)
      read_sections (self, files[i]->elf);

  sort_and_merge_aliases (self->functions);
  sort_and_merge_aliases (self->variables);
}

void
capture_symbol_table_clear (CaptureSymbolTable *self)
{
  g_clear_pointer (&self->functions, g_array_unref);
  g_clear_pointer (&self->variables, g_array_unref);
  g_clear_pointer (&self->by_name, g_hash_table_unref);
}

const char *
capture_symbol_table_find_name (CaptureSymbolTable *self, uint64_t address)
{
  const CaptureTableSymbol *symbol = capture_address_ranges_find_preceding (self->functions, address);

  return symbol != nullptr && symbol->range.start == address ? symbol->name : nullptr;
}

static GHashTable *
get_name_index (CaptureSymbolTable *self)
{
  if (self->by_name == nullptr)
    {
      self->by_name = g_hash_table_new (g_str_hash, g_str_equal);
      for (guint i = 0; i < self->functions->len; i++)
        {
          CaptureTableSymbol *symbol = &g_array_index (self->functions, CaptureTableSymbol, i);

          if (!g_hash_table_insert (self->by_name, (gpointer) symbol->name, symbol))
            g_hash_table_insert (self->by_name, (gpointer) symbol->name, nullptr);
        }
    }

  return self->by_name;
}

const CaptureTableSymbol *
capture_symbol_table_find_unique (CaptureSymbolTable *self, const char *name)
{
  return g_hash_table_lookup (get_name_index (self), name);
}
