/* Interns frames and their strings, and caches the frames of each location. */
#include "capture-symbolizer.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/capture-map.h"
#include "capture-demangle.h"
#include "capture-module.h"
#include "capture-symbol-map-private.h"

typedef struct
{
  CaptureBinary *binary;
  const char *path;
  CaptureModule *module; /* or nullptr */
  bool has_read_symbols;
  bool has_read_sources;
  CaptureSymbolMap *map; /* or nullptr */
  CaptureMap indexes;    /* into the symbolizer's @sequences, plus 1, by address */
} BinarySymbols;

struct _CaptureSymbolizer
{
  GHashTable *binaries; /* BinarySymbols, by CaptureBinary */
  GStringChunk *strings;
  GHashTable *demangled_names; /* by the interned linker's name */
  GHashTable *frames;          /* the set of CaptureStackFrame */
  GHashTable *map_frames;      /* by the address of a CaptureSymbolMap's name */
  GPtrArray *sequences;        /* the frames of each location, followed by nullptr */
  GArray *source_frames;       /* scratch */
};

static void
free_binary_symbols (gpointer data)
{
  BinarySymbols *symbols = data;

  g_clear_pointer (&symbols->module, capture_module_unref);
  g_clear_pointer (&symbols->map, capture_symbol_map_free);
  capture_map_clear (&symbols->indexes);
  g_free (symbols);
}

static guint
hash_frame (gconstpointer data)
{
  const CaptureStackFrame *frame = data;

  return (g_direct_hash (frame->function) * 31 + frame->line) * 31 + (guint) frame->function_address;
}

/* The strings are interned. */
static gboolean
are_frames_equal (gconstpointer a, gconstpointer b)
{
  const CaptureStackFrame *x = a;
  const CaptureStackFrame *y = b;

  return x->function == y->function && x->module == y->module && x->build_id == y->build_id &&
         x->file == y->file && x->line == y->line && x->function_file == y->function_file &&
         x->function_line == y->function_line && x->function_address == y->function_address;
}

CaptureSymbolizer *
capture_symbolizer_new (void)
{
  CaptureSymbolizer *self = g_new (CaptureSymbolizer, 1);

  self->binaries = g_hash_table_new_full (nullptr, nullptr, nullptr, free_binary_symbols);
  self->strings = g_string_chunk_new (16384);
  self->demangled_names = g_hash_table_new (nullptr, nullptr);
  self->frames = g_hash_table_new_full (hash_frame, are_frames_equal, g_free, nullptr);
  self->map_frames = g_hash_table_new (nullptr, nullptr);
  self->sequences = g_ptr_array_new ();
  self->source_frames = g_array_new (false, false, sizeof (CaptureSourceFrame));
  return self;
}

void
capture_symbolizer_free (CaptureSymbolizer *self)
{
  g_array_unref (self->source_frames);
  g_ptr_array_unref (self->sequences);
  g_hash_table_unref (self->map_frames);
  g_hash_table_unref (self->frames);
  g_hash_table_unref (self->demangled_names);
  g_string_chunk_free (self->strings);
  g_hash_table_unref (self->binaries);
  g_free (self);
}

/* Returns valid UTF-8; "" for nullptr. */
static const char *
intern_string (CaptureSymbolizer *self, const char *text)
{
  g_autofree char *valid =
      text != nullptr && !g_utf8_validate (text, -1, nullptr) ? g_utf8_make_valid (text, -1) : nullptr;

  return g_string_chunk_insert_const (self->strings, valid != nullptr ? valid : text != nullptr ? text : "");
}

/* The dots in a Go name, such as "net/http.(*conn).serve", do not start a clone's suffix. */
static bool
is_qualified_by_dots (const char *symbol)
{
  static const char *const clone_suffixes[] = { "cold",     "part", "isra",       "constprop",
                                                "lto_priv", "llvm", "localalias", "specialized",
                                                "resolver", "_",    nullptr };
  const char *dot = strchr (symbol, '.');
  g_autofree char *suffix = nullptr;

  if (dot == nullptr || g_str_has_prefix (symbol, "_Z") || g_ascii_isdigit (dot[1]))
    return false;

  suffix = g_strndup (dot + 1, dot[1] == '_' ? 1 : strcspn (dot + 1, "."));
  return !g_strv_contains (clone_suffixes, suffix);
}

static const char *
demangle_name (CaptureSymbolizer *self, const char *symbol)
{
  const char *key = intern_string (self, symbol);
  const char *name = g_hash_table_lookup (self->demangled_names, key);

  if (name == nullptr)
    {
      g_auto (CaptureDemangledName) names = capture_demangle_symbol (key);

      name = is_qualified_by_dots (key) ? key : intern_string (self, names.name);
      g_hash_table_insert (self->demangled_names, (gpointer) key, (gpointer) name);
    }

  return name;
}

static gpointer
intern_frame (CaptureSymbolizer *self, const CaptureStackFrame *frame)
{
  gpointer interned = g_hash_table_lookup (self->frames, frame);

  if (interned == nullptr)
    {
      interned = g_memdup2 (frame, sizeof *frame);
      g_hash_table_add (self->frames, interned);
    }

  return interned;
}

static BinarySymbols *
get_binary_symbols (CaptureSymbolizer *self, CaptureBinary *binary)
{
  BinarySymbols *symbols = g_hash_table_lookup (self->binaries, binary);

  if (symbols == nullptr)
    {
      symbols = g_new (BinarySymbols, 1);
      *symbols = (BinarySymbols){ binary, intern_string (self, binary->path) };
      if (binary->kind == CAPTURE_BINARY_JIT || binary->kind == CAPTURE_BINARY_KERNEL)
        symbols->map = capture_symbol_map_new (binary);
      g_hash_table_insert (self->binaries, binary, symbols);
    }

  return symbols;
}

static CaptureModule *
get_module (BinarySymbols *symbols, bool needs_sources)
{
  CaptureBinary *binary = symbols->binary;
  CaptureModule *module;
  int fd;

  if (binary->kind != CAPTURE_BINARY_ELF ||
      (needs_sources ? symbols->has_read_sources : symbols->has_read_symbols))
    return symbols->module;

  symbols->has_read_symbols = true;
  symbols->has_read_sources = needs_sources;
  if ((fd = capture_binary_open (binary)) < 0)
    return symbols->module;

  module = capture_module_read (fd, binary->path, binary->root, needs_sources);
  if (module != nullptr && capture_binary_is_unmodified (binary, fd))
    {
      capture_module_unref (symbols->module);
      symbols->module = g_steal_pointer (&module);
    }

  capture_module_unref (module);
  close (fd);
  return symbols->module;
}

/* A frame that has only a name. Without one, it is named after its binary: "[jit]". */
static gpointer
get_named_frame (CaptureSymbolizer *self, const BinarySymbols *symbols, const char *name)
{
  gpointer key = (gpointer) (name != nullptr ? name : symbols->path);
  gpointer frame = g_hash_table_lookup (self->map_frames, key);

  if (frame == nullptr)
    {
      const char *empty = intern_string (self, "");

      frame = intern_frame (self, &(CaptureStackFrame){ intern_string (self, key), symbols->path, empty,
                                                        empty, .function_file = empty });
      g_hash_table_insert (self->map_frames, key, frame);
    }

  return frame;
}

static const char *
format_address (CaptureSymbolizer *self, const BinarySymbols *symbols, uint64_t address)
{
  g_autofree char *base_name = g_path_get_basename (symbols->path);
  g_autofree char *name = g_strdup_printf ("%s+0x%" PRIx64, base_name, address);

  return intern_string (self, name);
}

static void
add_sequence (CaptureSymbolizer *self, BinarySymbols *symbols, uint64_t address)
{
  CaptureModule *module = get_module (symbols, true);
  const char *build_id = intern_string (self, module != nullptr ? capture_module_get_build_id (module) : "");

  g_array_set_size (self->source_frames, 0);
  if (module != nullptr)
    capture_module_find_frames (module, address, self->source_frames);
  else
    g_array_append_vals (self->source_frames, &(CaptureSourceFrame){ .function_address = address }, 1);

  for (guint i = self->source_frames->len; i-- > 0;)
    {
      const CaptureSourceFrame *source = &g_array_index (self->source_frames, CaptureSourceFrame, i);
      bool has_name = source->name != nullptr && *source->name != '\0';
      CaptureStackFrame frame;

      if (!has_name && i > 0)
        continue;

      frame = (CaptureStackFrame){
        .function = has_name ? demangle_name (self, source->name)
                             : format_address (self, symbols, source->function_address),
        .module = symbols->path,
        .build_id = build_id,
        .file = intern_string (self, source->file),
        .line = source->line,
        .function_file = intern_string (self, source->function_file),
        .function_line = source->function_line,
        .function_address = source->function_address,
      };
      g_ptr_array_add (self->sequences, intern_frame (self, &frame));
    }

  g_ptr_array_add (self->sequences, nullptr);
}

static void
append_file_frames (CaptureSymbolizer *self, BinarySymbols *symbols, uint64_t address, GPtrArray *frames)
{
  uint32_t number = capture_map_find (&symbols->indexes, (uint32_t) (address >> 32), (uint32_t) address);

  if (number == 0)
    {
      number = self->sequences->len + 1;
      add_sequence (self, symbols, address);
      capture_map_add (&symbols->indexes, (uint32_t) (address >> 32), (uint32_t) address, number);
    }

  for (gpointer *frame = &self->sequences->pdata[number - 1]; *frame != nullptr; frame++)
    g_ptr_array_add (frames, *frame);
}

void
capture_symbolizer_append_frames (CaptureSymbolizer *self,
                                  const CaptureLocation *locations,
                                  guint n_locations,
                                  GPtrArray *frames)
{
  BinarySymbols *symbols = nullptr;

  for (guint i = 0; i < n_locations; i++)
    {
      uint64_t address = locations[i].address;

      if (symbols == nullptr || symbols->binary != locations[i].binary)
        symbols = get_binary_symbols (self, locations[i].binary);

      if (symbols->map != nullptr)
        g_ptr_array_add (frames,
                         get_named_frame (self, symbols, capture_symbol_map_find (symbols->map, address)));
      else if (symbols->binary->kind == CAPTURE_BINARY_UNKNOWN)
        g_ptr_array_add (frames, get_named_frame (self, symbols, nullptr));
      else
        append_file_frames (self, symbols, address, frames);
    }
}

const char *
capture_symbolizer_find_function (CaptureSymbolizer *self, CaptureLocation location)
{
  BinarySymbols *symbols = get_binary_symbols (self, location.binary);
  CaptureModule *module = get_module (symbols, false);
  const char *name = module != nullptr ? capture_module_find_function (module, location.address) : nullptr;

  if (symbols->map != nullptr)
    return capture_symbol_map_find (symbols->map, location.address);
  return name != nullptr ? demangle_name (self, name) : nullptr;
}

const char *
capture_symbolizer_find_variable (CaptureSymbolizer *self, CaptureLocation location)
{
  CaptureModule *module = get_module (get_binary_symbols (self, location.binary), false);
  uint64_t offset = 0;
  const char *name =
      module != nullptr ? capture_module_find_variable (module, location.address, &offset) : nullptr;
  g_autofree char *text = nullptr;

  if (name == nullptr)
    return nullptr;
  if (offset == 0)
    return demangle_name (self, name);

  text = g_strdup_printf ("%s+0x%" PRIx64, demangle_name (self, name), offset);
  return intern_string (self, text);
}
