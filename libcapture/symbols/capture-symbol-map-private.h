/* Symbols that are listed in a text file: a JIT compiler's perf map, or /proc/kallsyms. Not thread-safe. */
#pragma once

#include "capture-binary-private.h"

typedef struct _CaptureSymbolMap CaptureSymbolMap;

/* @binary is generated code or the kernel. */
CaptureSymbolMap *capture_symbol_map_new (const CaptureBinary *binary);
void capture_symbol_map_free (CaptureSymbolMap *self);

/* Returns the name of the function that contains @address, or nullptr. The name lives as long as the map.
 * A perf map grows, and may reuse addresses, so a later call may return another name. */
const char *capture_symbol_map_find (CaptureSymbolMap *self, uint64_t address);
