/* Parses the lines "START SIZE NAME" of a perf map, and "ADDRESS TYPE NAME" of /proc/kallsyms. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture-symbol-map-private.h"
#include "capture-symbol-table-private.h"

static constexpr int64_t REFRESH_INTERVAL_US = 20000;
static constexpr int64_t START_TIME_TOLERANCE_S = 2;
static constexpr uint64_t MAX_KERNEL_FUNCTION_SIZE = 1 << 17;
static constexpr size_t MAX_LINE_SIZE = 4096;

struct _CaptureSymbolMap
{
  const CaptureBinary *binary;
  GStringChunk *names;
  GArray *kernel_symbols; /* CaptureTableSymbol */
  GTree *jit_symbols;     /* a set of disjoint CaptureTableSymbol */
  off_t n_bytes_read;
  int64_t next_refresh_us;
};

/* Overlapping ranges are equal. */
static int
compare_ranges (gconstpointer a, gconstpointer b, gpointer user_data)
{
  const CaptureAddressRange *x = a;
  const CaptureAddressRange *y = b;

  return (x->start >= y->end) - (y->start >= x->end);
}

static void
read_kernel_symbols (CaptureSymbolMap *self)
{
  FILE *stream = fopen ("/proc/kallsyms", "re");
  char line[MAX_LINE_SIZE];

  if (stream == nullptr)
    return;

  while (fgets (line, sizeof line, stream) != nullptr)
    {
      char *at;
      CaptureTableSymbol symbol = { .range.start = g_ascii_strtoull (line, &at, 16) };

      if (strnlen (at, 4) < 4 || strchr ("tTwW", at[1]) == nullptr)
        continue;

      /* Without privileges, every address is 0. */
      if (symbol.range.start == 0)
        break;

      symbol.range.end = symbol.range.start + MAX_KERNEL_FUNCTION_SIZE;
      symbol.name = g_string_chunk_insert_len (self->names, at + 3, (gssize) strcspn (at + 3, ".\t\n"));
      g_array_append_val (self->kernel_symbols, symbol);
    }

  fclose (stream);
  g_array_sort (self->kernel_symbols, capture_address_range_compare);
}

static void
add_jit_symbol (CaptureSymbolMap *self, char *line)
{
  char *at;
  CaptureTableSymbol symbol = { .range.start = g_ascii_strtoull (line, &at, 16) };

  symbol.range.end = symbol.range.start + g_ascii_strtoull (at, &at, 16);
  if (symbol.range.end <= symbol.range.start || !g_ascii_isspace (*at) || *g_strstrip (at) == '\0')
    return;

  while (g_tree_remove (self->jit_symbols, &symbol))
    continue;

  symbol.name = g_string_chunk_insert_const (self->names, at);
  g_tree_insert (self->jit_symbols, g_memdup2 (&symbol, sizeof symbol), (gpointer) symbol.name);
}

/* Anybody can write to /tmp, and the file of an earlier process with the same pid may remain there. */
static bool
is_own_perf_map (const CaptureBinary *binary, const struct stat *status)
{
  return S_ISREG (status->st_mode) && (status->st_uid == binary->process_uid || status->st_uid == 0) &&
         status->st_mtim.tv_sec + START_TIME_TOLERANCE_S >= binary->process_start_wall_s;
}

static void
read_new_jit_symbols (CaptureSymbolMap *self)
{
  const char *path = self->binary->perf_map_path;
  char line[MAX_LINE_SIZE];
  bool is_line_start = true;
  struct stat status;
  FILE *stream;
  int fd;

  self->next_refresh_us = g_get_monotonic_time () + REFRESH_INTERVAL_US;
  if (lstat (path, &status) != 0 || status.st_size == self->n_bytes_read ||
      !is_own_perf_map (self->binary, &status) || (fd = capture_open_regular_file (path)) < 0)
    return;

  if (status.st_size < self->n_bytes_read)
    self->n_bytes_read = 0;
  if (lseek (fd, self->n_bytes_read, SEEK_SET) < 0 || (stream = fdopen (fd, "r")) == nullptr)
    {
      close (fd);
      return;
    }

  /* The last line may be incomplete, and is then read again. An overlong name is cut. */
  while (fgets (line, sizeof line, stream) != nullptr && !feof (stream))
    {
      bool is_line_end = strchr (line, '\n') != nullptr;

      if (is_line_start)
        add_jit_symbol (self, line);
      if (is_line_end)
        self->n_bytes_read = ftello (stream);
      is_line_start = is_line_end;
    }

  fclose (stream);
}

CaptureSymbolMap *
capture_symbol_map_new (const CaptureBinary *binary)
{
  CaptureSymbolMap *self = g_new0 (CaptureSymbolMap, 1);

  self->binary = binary;
  self->names = g_string_chunk_new (4096);
  self->kernel_symbols = g_array_new (false, false, sizeof (CaptureTableSymbol));
  self->jit_symbols = g_tree_new_full (compare_ranges, nullptr, g_free, nullptr);
  if (binary->kind == CAPTURE_BINARY_KERNEL)
    read_kernel_symbols (self);
  return self;
}

void
capture_symbol_map_free (CaptureSymbolMap *self)
{
  g_tree_unref (self->jit_symbols);
  g_array_unref (self->kernel_symbols);
  g_string_chunk_free (self->names);
  g_free (self);
}

const char *
capture_symbol_map_find (CaptureSymbolMap *self, uint64_t address)
{
  CaptureAddressRange key = { address, address + 1 };
  const char *name;

  if (self->binary->kind == CAPTURE_BINARY_KERNEL)
    {
      const CaptureTableSymbol *symbol = capture_address_ranges_find (self->kernel_symbols, address);

      return symbol != nullptr ? symbol->name : nullptr;
    }

  name = g_tree_lookup (self->jit_symbols, &key);
  if ((name != nullptr || self->n_bytes_read == 0) && g_get_monotonic_time () < self->next_refresh_us)
    return name;

  read_new_jit_symbols (self);
  return g_tree_lookup (self->jit_symbols, &key);
}
