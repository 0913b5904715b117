#include "capture-function-sites-private.h"

#include <inttypes.h>

#include "format/capture-event-name.h"
#include "linux/capture-procfs-private.h"
#include "probe/capture-segment.h"
#include "symbols/capture-demangle.h"
#include "symbols/capture-module.h"

struct _CaptureFunctionSites
{
  CaptureWriter *writer;
  int pid;
  GHashTable *modules; /* by build id and path; nullptr for one that could not be read */
};

/* What a pattern can match. */
typedef struct
{
  const CaptureDemangledName *names;
  const char *file;
  const char *module;
  bool is_named; /* by a symbol, not by its offset */
} PatternTarget;

CaptureFunctionSites *
capture_function_sites_new (CaptureWriter *writer, int pid)
{
  CaptureFunctionSites *self = g_new0 (CaptureFunctionSites, 1);

  self->writer = writer;
  self->pid = pid;
  self->modules =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) capture_module_unref);

  return self;
}

void
capture_function_sites_free (CaptureFunctionSites *self)
{
  g_hash_table_unref (self->modules);
  g_free (self);
}

static CaptureModule *
get_module (CaptureFunctionSites *self, const char *path, const char *build_id)
{
  g_autofree char *key = g_strconcat (build_id, " ", path, nullptr);
  g_auto (GStrv) paths = nullptr;
  gpointer module;

  if (g_hash_table_lookup_extended (self->modules, key, nullptr, &module))
    return module;

  paths = capture_procfs_list_module_paths (self->pid, path, *build_id != '\0');
  module = capture_module_open ((const char *const *) paths, build_id,
                                capture_writer_get_origin (self->writer).wall_ns);
  g_hash_table_insert (self->modules, g_steal_pointer (&key), module);
  if (module == nullptr)
    {
      g_autofree char *shown = g_filename_display_name (path);

      capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_NO_SYMBOLS, shown);
    }

  return module;
}

static bool
matches_text (const char *pattern, const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);

  return g_pattern_match_simple (pattern, valid);
}

static bool
matches_path (const char *pattern, const char *path)
{
  const char *slash = strrchr (path, '/');

  return matches_text (pattern, path) || (slash != nullptr && matches_text (pattern, slash + 1));
}

/* Returns the text after @prefix, or NULL if there is no such prefix or it is a C++ namespace ("file::"). */
static const char *
skip_prefix (const char *pattern, const char *prefix)
{
  return g_str_has_prefix (pattern, prefix) && pattern[strlen (prefix)] != ':' ? pattern + strlen (prefix)
                                                                               : nullptr;
}

static bool
matches_target (const char *pattern, const PatternTarget *target)
{
  const char *file = skip_prefix (pattern, "file:");
  const char *module = skip_prefix (pattern, "module:");

  if (file != nullptr)
    return matches_path (file, target->file);
  if (module != nullptr)
    return matches_path (module, target->module);

  return matches_text (pattern, target->names->bare) || matches_text (pattern, target->names->name) ||
         (strpbrk (pattern, "*?") == nullptr && target->is_named &&
          capture_name_has_short_name (target->names->name, pattern));
}

static bool
passes_filter (const char *list, const PatternTarget *target)
{
  g_autofree char *valid = g_utf8_make_valid (list != nullptr ? list : "", -1);
  g_auto (GStrv) patterns = g_strsplit (valid, ",", -1);
  bool has_includes = false;
  bool is_included = false;

  for (guint i = 0; patterns[i] != nullptr; i++)
    {
      const char *pattern = g_strstrip (patterns[i]);

      if (*pattern == '-' && matches_target (pattern + 1, target))
        return false;

      if (*pattern != '-' && *pattern != '\0')
        {
          has_includes = true;
          is_included = is_included || matches_target (pattern, target);
        }
    }

  return is_included || !has_includes;
}

bool
capture_function_sites_add_site (CaptureFunctionSites *self, char *const texts[4], guint *site)
{
  const char *path = texts[0];
  uint64_t offset = g_ascii_strtoull (texts[1], nullptr, 16);
  CaptureModule *module = get_module (self, path, texts[2]);
  g_auto (CaptureSymbol) symbol =
      module != nullptr ? capture_module_find_symbol (module, offset) : (CaptureSymbol){ 0 };
  g_autofree char *group = g_path_get_basename (path);
  g_autofree char *location = g_strdup_printf ("%s+0x%" PRIx64, group, offset);
  g_auto (CaptureDemangledName) names =
      symbol.name != nullptr
          ? capture_demangle_symbol (symbol.name)
          : (CaptureDemangledName){ g_strdup (location), g_strdup (location), g_strdup (location) };
  PatternTarget target = { &names, symbol.file != nullptr ? symbol.file : "", path, symbol.name != nullptr };
  g_autofree char *name = nullptr;

  /* The classes of capture.hpp are the profiler's own. */
  if (g_str_has_prefix (names.bare, "capture::v1"))
    return false;
  if (!passes_filter (texts[3], &target) || !passes_filter (g_getenv (CAPTURE_FUNCTIONS_VARIABLE), &target))
    return false;

  /* The name has its suffix even if the other functions of that name never run. */
  if (symbol.is_shared)
    {
      g_autofree char *origin =
          symbol.file != nullptr ? g_path_get_basename (symbol.file) : g_strdup (location);

      name = g_strdup_printf ("%s [%s]", names.name, origin);
    }

  /* Link-time optimization makes the names of static functions unique by a suffix, which demangling removes.
   */
  bool needs_address = symbol.file == nullptr && symbol.name != nullptr &&
                       (symbol.is_shared || strchr (symbol.name, '.') != nullptr);
  CaptureFunctionId id = { names.name,
                           target.file,
                           symbol.line,
                           .module = path,
                           .build_id = capture_module_is_file_stamp (texts[2]) ? "" : texts[2],
                           .address = needs_address ? offset : 0 };

  *site = capture_writer_add_function_site (self->writer, group, name != nullptr ? name : names.name, &id,
                                            names.full);
  return true;
}
