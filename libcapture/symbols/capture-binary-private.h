/* A source of code: an ELF file, a process's generated code, or the kernel. The cache owns it. */
#pragma once

#include <sys/stat.h>

#include "capture-address-space.h"

typedef struct _CaptureUnwindTable CaptureUnwindTable;

typedef enum
{
  CAPTURE_BINARY_UNKNOWN, /* no mapping */
  CAPTURE_BINARY_MISSING, /* a file that could not be opened; addresses are file offsets */
  CAPTURE_BINARY_ELF,
  CAPTURE_BINARY_JIT,
  CAPTURE_BINARY_KERNEL,
} CaptureBinaryKind;

typedef struct
{
  uint64_t address;
  uint64_t file_offset;
  uint64_t file_size;
  uint64_t memory_size;
  bool is_executable;
} CaptureLoadSegment;

struct _CaptureBinary
{
  /* Immutable. */
  CaptureBinaryCache *cache;
  CaptureBinaryKind kind;
  char *path;       /* as the process knows it, or a name in brackets */
  const char *root; /* the prefix of the process's paths; "" outside a container */
  GArray *segments; /* CaptureLoadSegment */
  uint64_t entry_address;
  bool is_native; /* it has the collector's architecture */
  struct stat status;

  /* For CAPTURE_BINARY_JIT; immutable too. */
  char *perf_map_path;
  uid_t process_uid;
  int64_t process_start_wall_s;

  /* Guarded by the cache's lock. */
  int fd;          /* or -1 */
  char *open_path; /* with which it can be reopened */
  GList open_link; /* in the cache's queue of open files */

  CaptureUnwindTable *unwind_table; /* created and used by the thread that unwinds */
};

/* Returns a new descriptor of the file, or -1 if it has been modified or can no longer be opened. */
int capture_binary_open (CaptureBinary *self);
/* Whether @fd is the binary's file, with the contents that it had when it was mapped. */
bool capture_binary_is_unmodified (const CaptureBinary *self, int fd);

/* Returns the prefix with which @pid's paths can be opened, also after it exits, or nullptr if that cannot be
 * determined. */
const char *capture_binary_cache_find_root (CaptureBinaryCache *self, int pid);

/* Returns the binary that @mapping maps, or nullptr if it is generated code. */
CaptureBinary *capture_binary_cache_find_mapped (CaptureBinaryCache *self,
                                                 int pid,
                                                 const char *root,
                                                 const CaptureMapping *mapping);

/* Replaces @missing with an image of its file, rebuilt from the process's memory. @mappings are all of the
 * process's mappings. Returns @missing on failure. */
CaptureBinary *capture_binary_cache_recover_missing (CaptureBinaryCache *self,
                                                     CaptureBinary *missing,
                                                     int pid,
                                                     const CaptureMapping *mapping,
                                                     const GArray *mappings);

CaptureBinary *capture_binary_cache_add_jit (CaptureBinaryCache *self, int pid, const char *root);
CaptureBinary *capture_binary_cache_get_unknown (CaptureBinaryCache *self);
