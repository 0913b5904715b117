/* Walks DWARF with libdw. */
#include <dwarf.h>

#include "capture-debug-info-private.h"

static constexpr guint MAX_SCOPE_DEPTH = 512;
static constexpr guint MAX_ORIGIN_DEPTH = 8;

typedef struct
{
  CaptureAddressRange range;
  Dwarf_Die die;
} DieRange;

struct _CaptureDebugInfo
{
  Dwarf *dwarf;
  CaptureSymbolTable *symbols;
  GArray *unit_ranges;        /* DieRange; read only if .debug_aranges lacks an address */
  GHashTable *unit_functions; /* arrays of DieRange, by the address of the unit's DIE */
  GHashTable *origin_symbols; /* the name of a function's out-of-line copy, by the address of its origin */
  GHashTable *paths;          /* canonical paths, by the address of libdw's text */
};

typedef struct
{
  CaptureDebugInfo *self;
  GArray *functions;
} UnitReader;

CaptureDebugInfo *
capture_debug_info_new (Dwarf *dwarf, CaptureSymbolTable *symbols)
{
  CaptureDebugInfo *self = g_new0 (CaptureDebugInfo, 1);

  self->dwarf = dwarf;
  self->symbols = symbols;
  self->unit_functions = g_hash_table_new_full (nullptr, nullptr, nullptr, (GDestroyNotify) g_array_unref);
  self->origin_symbols = g_hash_table_new (nullptr, nullptr);
  self->paths = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  return self;
}

void
capture_debug_info_free (CaptureDebugInfo *self)
{
  g_clear_pointer (&self->unit_ranges, g_array_unref);
  g_hash_table_unref (self->unit_functions);
  g_hash_table_unref (self->origin_symbols);
  g_hash_table_unref (self->paths);
  g_free (self);
}

/* Code that the linker dropped is at 0. */
static void
append_ranges (GArray *ranges, Dwarf_Die *die)
{
  DieRange entry = { .die = *die };
  Dwarf_Addr base;

  for (ptrdiff_t offset = 0;
       (offset = dwarf_ranges (die, offset, &base, &entry.range.start, &entry.range.end)) > 0;)
    if (entry.range.start > 0 && entry.range.end > entry.range.start)
      g_array_append_val (ranges, entry);
}

/* Clang writes no .debug_aranges, so the units themselves may have to be read. */
static bool
find_unit (CaptureDebugInfo *self, uint64_t address, Dwarf_Die *unit)
{
  const DieRange *found;

  if (dwarf_addrdie (self->dwarf, address, unit) != nullptr && dwarf_haspc (unit, address) > 0)
    return true;

  if (self->unit_ranges == nullptr)
    {
      self->unit_ranges = g_array_new (false, false, sizeof (DieRange));
      for (Dwarf_CU *next = nullptr;
           dwarf_get_units (self->dwarf, next, &next, nullptr, nullptr, unit, nullptr) == 0;)
        if (unit->addr != nullptr)
          append_ranges (self->unit_ranges, unit);
      g_array_sort (self->unit_ranges, capture_address_range_compare);
    }

  found = capture_address_ranges_find (self->unit_ranges, address);
  if (found != nullptr)
    *unit = found->die;
  return found != nullptr;
}

/* Returns a key that is the same for the inlined and out-of-line copies of a function. */
static void *
find_origin (Dwarf_Die function)
{
  Dwarf_Attribute attribute;
  Dwarf_Die origin;

  for (guint i = 0;
       i < MAX_ORIGIN_DEPTH &&
       dwarf_formref_die (dwarf_attr (&function, DW_AT_abstract_origin, &attribute), &origin) != nullptr;
       i++)
    function = origin;

  return function.addr;
}

static int
add_function (Dwarf_Die *function, void *user_data)
{
  UnitReader *reader = user_data;
  guint first = reader->functions->len;
  const char *name = nullptr;

  append_ranges (reader->functions, function);
  if (reader->functions->len > first)
    name = capture_symbol_table_find_name (reader->self->symbols,
                                           g_array_index (reader->functions, DieRange, first).range.start);

  /* A clone, such as "f.part.0", lacks the function's public alias. */
  if (name != nullptr && (strchr (name, '.') == nullptr ||
                          !g_hash_table_contains (reader->self->origin_symbols, find_origin (*function))))
    g_hash_table_insert (reader->self->origin_symbols, find_origin (*function), (gpointer) name);

  return DWARF_CB_OK;
}

static DieRange *
find_function (CaptureDebugInfo *self, Dwarf_Die *unit, uint64_t address)
{
  UnitReader reader = { self, g_hash_table_lookup (self->unit_functions, unit->addr) };

  if (reader.functions == nullptr)
    {
      reader.functions = g_array_new (false, false, sizeof (DieRange));
      dwarf_getfuncs (unit, add_function, &reader, 0);
      g_array_sort (reader.functions, capture_address_range_compare);
      g_hash_table_insert (self->unit_functions, unit->addr, reader.functions);
    }

  return capture_address_ranges_find (reader.functions, address);
}

static const char *
resolve_path (CaptureDebugInfo *self, Dwarf_Die *unit, const char *file)
{
  char *path = g_hash_table_lookup (self->paths, file);
  Dwarf_Attribute attribute;
  const char *directory;

  if (file == nullptr || path != nullptr)
    return path;

  directory =
      g_path_is_absolute (file) ? "/" : dwarf_formstring (dwarf_attr (unit, DW_AT_comp_dir, &attribute));
  path = directory != nullptr && g_path_is_absolute (directory) ? g_canonicalize_filename (file, directory)
                                                                : g_strdup (file);
  g_hash_table_insert (self->paths, (gpointer) file, path);
  return path;
}

/* The index in @attribute refers to the file table of its own unit, which may not be that of the code. */
static const char *
read_file (CaptureDebugInfo *self, Dwarf_Attribute *attribute)
{
  Dwarf_Files *files;
  Dwarf_Half version;
  Dwarf_Word index;
  Dwarf_Die unit;

  if (dwarf_formudata (attribute, &index) != 0 ||
      dwarf_cu_die (attribute->cu, &unit, &version, nullptr, nullptr, nullptr, nullptr, nullptr) == nullptr ||
      (index == 0 && version < 5) || dwarf_getsrcfiles (&unit, &files, nullptr) != 0)
    return nullptr;

  return resolve_path (self, &unit, dwarf_filesrc (files, (size_t) index, nullptr, nullptr));
}

static guint
read_line (Dwarf_Attribute *attribute)
{
  Dwarf_Word line;

  return dwarf_formudata (attribute, &line) == 0 && line <= G_MAXINT ? (guint) line : 0;
}

static void
find_line (CaptureDebugInfo *self, Dwarf_Die *unit, uint64_t address, const char **file, guint *line)
{
  Dwarf_Line *row = dwarf_getsrc_die (unit, address);
  int number = 0;

  if (row == nullptr)
    return;

  dwarf_lineno (row, &number);
  *file = resolve_path (self, unit, dwarf_linesrc (row, nullptr, nullptr));
  *line = (guint) MAX (number, 0);
}

/* GCC gives no linkage name to a C++ function with internal linkage, and glibc's are internal aliases. */
static const char *
get_function_name (CaptureDebugInfo *self, Dwarf_Die *function)
{
  Dwarf_Attribute attribute;
  const char *name = dwarf_formstring (dwarf_attr_integrate (function, DW_AT_linkage_name, &attribute));

  if (name == nullptr)
    name = dwarf_formstring (dwarf_attr_integrate (function, DW_AT_MIPS_linkage_name, &attribute));
  if (name != nullptr && g_str_has_prefix (name, "_Z"))
    return name;

  name = g_hash_table_lookup (self->origin_symbols, find_origin (*function));
  return name != nullptr ? name : dwarf_formstring (dwarf_attr_integrate (function, DW_AT_name, &attribute));
}

static CaptureSourceFrame
describe_function (CaptureDebugInfo *self, Dwarf_Die *function)
{
  CaptureSourceFrame frame = { get_function_name (self, function) };
  Dwarf_Attribute attribute;

  frame.function_line = read_line (dwarf_attr_integrate (function, DW_AT_decl_line, &attribute));
  if (frame.function_line != 0)
    frame.function_file = read_file (self, dwarf_attr_integrate (function, DW_AT_decl_file, &attribute));
  return frame;
}

/* Replaces @scope with its child that contains @address. */
static bool
enter_scope (Dwarf_Die *scope, uint64_t address)
{
  Dwarf_Die child;

  for (int status = dwarf_child (scope, &child); status == 0; status = dwarf_siblingof (&child, &child))
    {
      int tag = dwarf_tag (&child);

      if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
           tag == DW_TAG_catch_block) &&
          dwarf_haspc (&child, address) > 0)
        {
          *scope = child;
          return true;
        }
    }

  return false;
}

void
capture_debug_info_append_frames (CaptureDebugInfo *self, uint64_t address, GArray *frames)
{
  CaptureSourceFrame frame = {};
  const DieRange *function;
  Dwarf_Attribute attribute;
  Dwarf_Die scope;
  Dwarf_Die unit;

  if (!find_unit (self, address, &unit))
    return;

  if ((function = find_function (self, &unit, address)) != nullptr)
    {
      void *origin = find_origin (scope = function->die);

      frame = describe_function (self, &scope);
      for (guint depth = 0; depth < MAX_SCOPE_DEPTH && enter_scope (&scope, address); depth++)
        if (dwarf_tag (&scope) == DW_TAG_inlined_subroutine)
          {
            frame.file = read_file (self, dwarf_attr (&scope, DW_AT_call_file, &attribute));
            frame.line = read_line (dwarf_attr (&scope, DW_AT_call_line, &attribute));

            /* GCC describes a function that it split and rejoined as inlined into itself, at its first line.
             */
            if (find_origin (scope) == origin && frame.line == frame.function_line)
              continue;

            g_array_append_val (frames, frame);
            frame = describe_function (self, &scope);
            origin = find_origin (scope);
          }
    }

  frame.file = nullptr;
  frame.line = 0;
  find_line (self, &unit, address, &frame.file, &frame.line);
  g_array_append_val (frames, frame);
}
