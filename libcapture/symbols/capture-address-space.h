/* The executable mappings of another process.
 *
 * The address spaces of one cache, and their unwinders, must be used by one thread at a time. */
#pragma once

#include "capture-binary-cache.h"

typedef struct _CaptureAddressSpace CaptureAddressSpace;

/* The fields of a PERF_RECORD_MMAP2 without PERF_RECORD_MISC_MMAP_BUILD_ID, or of a line in /proc/PID/maps.
 */
typedef struct
{
  uint64_t start;
  uint64_t size;
  uint64_t file_offset;
  uint32_t device_major;
  uint32_t device_minor;
  uint64_t inode;
  bool is_executable;
  const char *path; /* in the process's mount namespace; or "[vdso]", "//anon" or "" */
  int64_t time_ns;  /* when it was made, on CLOCK_MONOTONIC, or 0. A file modified since then is not used */
} CaptureMapping;

/* Returns an empty address space. An address that is in none of its mappings makes it read /proc/@pid/maps,
 * at a limited rate. */
CaptureAddressSpace *capture_address_space_new (CaptureBinaryCache *cache, int pid);
/* Returns a copy for the child process @pid. */
CaptureAddressSpace *capture_address_space_fork (CaptureAddressSpace *self, int pid);
void capture_address_space_free (CaptureAddressSpace *self);

/* Replaces all mappings with those in /proc/PID/maps. Returns false, and keeps them, if it is unreadable.
 * From then on, and until a mapping is added, the address space assumes that nobody reports changes to it,
 * and reads the file again periodically while it is in use. */
bool capture_address_space_load (CaptureAddressSpace *self);
/* Replaces whatever @mapping overlaps. Opens its file, so call this soon after the mapping was made. */
void capture_address_space_add_mapping (CaptureAddressSpace *self, const CaptureMapping *mapping);
/* Removes all mappings, after exec(). */
void capture_address_space_clear (CaptureAddressSpace *self);

/* Locates the code, or the static data, at @address. */
CaptureLocation capture_address_space_locate_code (CaptureAddressSpace *self, uint64_t address);
CaptureLocation capture_address_space_locate_data (CaptureAddressSpace *self, uint64_t address);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureAddressSpace, capture_address_space_free)
