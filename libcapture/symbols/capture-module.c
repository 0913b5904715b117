/* Combines a file's symbol tables, debug file and DWARF. Uses libdw without its libdwfl layer, which would
 * ask debuginfod servers for whatever is missing. */
#include "capture-module.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>

#include "capture-debug-file-private.h"
#include "capture-debug-info-private.h"
#include "probe/capture-file-stamp.h"

struct _CaptureModule
{
  guint ref_count;
  GMutex lock; /* guards the contents, which libdw fills in as it goes */
  char *build_id;
  CaptureElf *file;
  CaptureElf *debug_file; /* or nullptr, as are the next three */
  CaptureElf *embedded_file;
  CaptureElf *supplement_file;
  CaptureDebugInfo *debug_info;
  CaptureSymbolTable symbols;
  GArray *function_ranges; /* CaptureAddressRange, from .eh_frame */
};

/* Guards the list of shared modules, and the reference counts. */
static GMutex modules_lock;
static GSList *modules;

bool
capture_module_is_file_stamp (const char *build_id)
{
  return strchr (build_id, '@') != nullptr;
}

/* Verifies a file that has no build id. */
static bool
is_unmodified (const char *path, const char *expected_stamp, int64_t recording_wall_ns)
{
  char stamp[sizeof CAPTURE_UNKNOWN_FILE_STAMP];
  struct stat status;

  if (stat (path, &status) != 0)
    return false;
  if (*expected_stamp == '\0')
    return recording_wall_ns == 0 || (double) status.st_mtim.tv_sec * 1e9 + (double) status.st_mtim.tv_nsec <=
                                         (double) recording_wall_ns;

  capture_file_stamp_format (&status, stamp);
  return g_str_equal (stamp, expected_stamp);
}

static void
load_debug_info (CaptureModule *self, CaptureElf *file, const CaptureDebugSearch *search)
{
  Dwarf *dwarf = capture_elf_has_debug_info (file) ? capture_elf_load_dwarf (file, false) : nullptr;
  const char *name;
  const void *bytes;
  ssize_t size;

  if (dwarf == nullptr)
    return;

  /* If the supplement were left unset, libdw would open it without verifying it. */
  if ((size = dwelf_dwarf_gnu_debugaltlink (dwarf, &name, &bytes)) > 0)
    {
      g_autofree char *build_id = capture_format_build_id (bytes, size);

      self->supplement_file = capture_debug_file_find_supplement (file, name, build_id, search);
      if (self->supplement_file == nullptr ||
          capture_elf_load_dwarf (self->supplement_file, false) == nullptr)
        return;
      dwarf_setalt (dwarf, self->supplement_file->dwarf);
    }

  self->debug_info = capture_debug_info_new (dwarf, &self->symbols);
}

/* Takes @file. Reads all that lookups need, so that the module holds no descriptor. */
static CaptureModule *
create_module (CaptureElf *file, const CaptureDebugSearch *search, bool needs_sources)
{
  CaptureModule *self = g_new0 (CaptureModule, 1);

  g_mutex_init (&self->lock);
  self->ref_count = 1;
  self->file = file;
  self->build_id = capture_elf_dup_build_id (file);
  if (!capture_elf_has_debug_info (file))
    self->debug_file = capture_debug_file_find (file, search);
  if (self->debug_file == nullptr)
    self->embedded_file = capture_elf_open_embedded (file);

  capture_symbol_table_init (&self->symbols, (CaptureElf *[]){ file, self->debug_file, self->embedded_file },
                             3);
  self->function_ranges = capture_elf_read_function_ranges (file);
  if (needs_sources)
    load_debug_info (self, self->debug_file != nullptr ? self->debug_file : file, search);

  capture_elf_detach (file);
  capture_elf_detach (self->debug_file);
  capture_elf_detach (self->supplement_file);
  return self;
}

static void
free_module (CaptureModule *self)
{
  g_clear_pointer (&self->debug_info, capture_debug_info_free);
  capture_symbol_table_clear (&self->symbols);
  g_array_unref (self->function_ranges);
  g_clear_pointer (&self->embedded_file, capture_elf_free);
  g_clear_pointer (&self->debug_file, capture_elf_free);
  capture_elf_free (self->file);
  g_clear_pointer (&self->supplement_file, capture_elf_free);
  g_mutex_clear (&self->lock);
  g_free (self->build_id);
  g_free (self);
}

static CaptureModule *
load_module (const char *path, const char *identifier, int64_t recording_wall_ns)
{
  const char *build_id = capture_module_is_file_stamp (identifier) ? "" : identifier;
  CaptureElf *file = capture_elf_open (path, build_id);
  CaptureModule *self = file != nullptr ? create_module (file, &(CaptureDebugSearch){ "" }, true) : nullptr;

  /* Verified after reading, so that a concurrent build is detected too. */
  if (self != nullptr && *build_id == '\0' && !is_unmodified (path, identifier, recording_wall_ns))
    g_clear_pointer (&self, free_module);
  if (self != nullptr && *build_id != '\0')
    modules = g_slist_prepend (modules, self);

  return self;
}

CaptureModule *
capture_module_open (const char *const *paths, const char *build_id, int64_t recording_wall_ns)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&modules_lock);
  CaptureModule *self = nullptr;

  for (GSList *link = modules; link != nullptr && self == nullptr; link = link->next)
    if (g_str_equal (((CaptureModule *) link->data)->build_id, build_id))
      {
        self = link->data;
        self->ref_count++;
      }

  for (; self == nullptr && *paths != nullptr; paths++)
    self = load_module (*paths, build_id, recording_wall_ns);

  return self;
}

CaptureModule *
capture_module_read (int fd, const char *path, const char *root, bool needs_sources)
{
  CaptureElf *file = capture_elf_new (fcntl (fd, F_DUPFD_CLOEXEC, 0), path);

  return file != nullptr ? create_module (file, &(CaptureDebugSearch){ root, needs_sources }, needs_sources)
                         : nullptr;
}

const char *
capture_module_get_build_id (CaptureModule *self)
{
  return self->build_id;
}

void
capture_module_unref (CaptureModule *self)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&modules_lock);

  if (self == nullptr || --self->ref_count > 0)
    return;

  modules = g_slist_remove (modules, self);
  free_module (self);
}

/* A symbol without a size covers the function that .eh_frame describes at its address. */
static const char *
find_function (CaptureModule *self, uint64_t address, uint64_t *start)
{
  const CaptureTableSymbol *symbol = capture_address_ranges_find (self->symbols.functions, address);
  const CaptureAddressRange *range =
      symbol != nullptr ? &symbol->range : capture_address_ranges_find (self->function_ranges, address);

  *start = range != nullptr ? range->start : address;
  return capture_symbol_table_find_name (&self->symbols, *start);
}

const char *
capture_module_find_function (CaptureModule *self, uint64_t address)
{
  uint64_t start;

  return find_function (self, address, &start);
}

const char *
capture_module_find_variable (CaptureModule *self, uint64_t address, uint64_t *offset)
{
  const CaptureTableSymbol *symbol = capture_address_ranges_find (self->symbols.variables, address);

  if (symbol == nullptr)
    return nullptr;

  *offset = address - symbol->range.start;
  return symbol->name;
}

/* Returns the address of "f" for its part "f.cold" or its clone "f.isra.0", or else @address. */
static uint64_t
find_original_address (CaptureModule *self, const char *name, uint64_t address)
{
  g_autofree char *stem = g_strndup (name, strcspn (name, "."));
  const CaptureTableSymbol *original = capture_symbol_table_find_unique (&self->symbols, stem);

  return original != nullptr ? original->range.start : address;
}

void
capture_module_find_frames (CaptureModule *self, uint64_t address, GArray *frames)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  CaptureSourceFrame *outermost;
  const char *name;

  g_array_set_size (frames, 0);
  if (self->debug_info != nullptr)
    capture_debug_info_append_frames (self->debug_info, address, frames);
  if (frames->len == 0)
    g_array_append_vals (frames, &(CaptureSourceFrame){}, 1);

  outermost = &g_array_index (frames, CaptureSourceFrame, 0);
  name = find_function (self, address, &outermost->function_address);
  if (outermost->name == nullptr)
    outermost->name = name;

  /* Without a source location, it is the address that identifies a function. */
  if (outermost->function_file == nullptr && name != nullptr && strchr (name, '.') != nullptr)
    outermost->function_address = find_original_address (self, name, outermost->function_address);
}

/* The source location is the line that names the function or, failing that, that of its first instruction. */
CaptureSymbol
capture_module_find_symbol (CaptureModule *self, uint64_t address)
{
  g_autoptr (GArray) frames = g_array_new (false, false, sizeof (CaptureSourceFrame));
  const char *name = capture_symbol_table_find_name (&self->symbols, address);
  const CaptureSourceFrame *function;
  const CaptureSourceFrame *innermost;
  CaptureSymbol symbol;

  capture_module_find_frames (self, address, frames);
  function = &g_array_index (frames, CaptureSourceFrame, 0);
  innermost = &g_array_index (frames, CaptureSourceFrame, frames->len - 1);
  symbol = (CaptureSymbol){
    g_strdup (name),
    .file = g_strdup (function->function_file != nullptr ? function->function_file : innermost->file),
  };
  if (symbol.file != nullptr)
    symbol.line = function->function_line != 0 ? function->function_line : innermost->line;

  g_mutex_lock (&self->lock);
  symbol.is_shared = name != nullptr && capture_symbol_table_find_unique (&self->symbols, name) == nullptr;
  g_mutex_unlock (&self->lock);
  return symbol;
}

void
capture_symbol_clear (CaptureSymbol *self)
{
  g_clear_pointer (&self->name, g_free);
  g_clear_pointer (&self->file, g_free);
}
