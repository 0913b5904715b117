/* Resolves addresses in an executable or a library, from its symbol tables and DWARF. Thread-safe. Opening is
 * O(symbols + debug information); a lookup indexes its compilation unit on first use. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct _CaptureModule CaptureModule;

typedef struct
{
  char *name;     /* as the linker has it, or nullptr */
  bool is_shared; /* another function of the module has that name too */
  char *file;     /* or nullptr */
  guint line;
} CaptureSymbol;

/* A function, and a location in it. The strings are the module's, and are nullptr if unknown. */
typedef struct
{
  const char *name; /* as the linker has it */
  const char *function_file;
  guint function_line;
  uint64_t function_address; /* 0 if it is inlined */
  const char *file;
  guint line;
} CaptureSourceFrame;

/* Opens the first of @paths that is the ELF file identified by @build_id: a build id in hexadecimal, or a
 * file stamp. If it is empty, as in files of release 1.0, the file must not have been modified after
 * @recording_wall_ns, unless that is 0. Callers share the modules that have a build id. Returns nullptr if
 * there is no such file. It reads only local files. */
CaptureModule *
capture_module_open (const char *const *paths, const char *build_id, int64_t recording_wall_ns);
/* Reads the ELF file @fd, which stays the caller's. A process knows it as @path, under the prefix @root.
 * Without @needs_sources it reads only symbol tables. With it, it may use debuginfod. Returns nullptr if the
 * file is invalid. */
CaptureModule *capture_module_read (int fd, const char *path, const char *root, bool needs_sources);
const char *capture_module_get_build_id (CaptureModule *self);
bool capture_module_is_file_stamp (const char *build_id);
void capture_module_unref (CaptureModule *self);

/* The function that starts at @address, as the file counts addresses. */
CaptureSymbol capture_module_find_symbol (CaptureModule *self, uint64_t address);
void capture_symbol_clear (CaptureSymbol *self);

/* Replaces the contents of @frames with the CaptureSourceFrame of the function that contains @address, and
 * then those of the functions inlined there. If nothing gives the function's start, that is @address. */
void capture_module_find_frames (CaptureModule *self, uint64_t address, GArray *frames);

/* These return the linker's name of the symbol that contains @address, or nullptr. */
const char *capture_module_find_function (CaptureModule *self, uint64_t address);
const char *capture_module_find_variable (CaptureModule *self, uint64_t address, uint64_t *offset);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureSymbol, capture_symbol_clear)
