/* The function and variable symbols of a binary, merged from several ELF files. Lookup is O(log symbols). */
#pragma once

#include "capture-elf-private.h"

typedef struct
{
  CaptureAddressRange range;
  const char *name; /* its file's */
  guint rank;       /* among aliases, the lowest wins */
} CaptureTableSymbol;

typedef struct
{
  GArray *functions; /* CaptureTableSymbol, one for each start address */
  GArray *variables;
  GHashTable *by_name; /* the functions, or nullptr for a name that several have; built on first use */
} CaptureSymbolTable;

/* Elements of @files may be nullptr. The others must outlive the table. */
void capture_symbol_table_init (CaptureSymbolTable *self, CaptureElf *const *files, guint n_files);
void capture_symbol_table_clear (CaptureSymbolTable *self);

/* Returns the name of the function that starts at @address, or nullptr. */
const char *capture_symbol_table_find_name (CaptureSymbolTable *self, uint64_t address);
/* Returns nullptr unless exactly one function has @name. */
const CaptureTableSymbol *capture_symbol_table_find_unique (CaptureSymbolTable *self, const char *name);
