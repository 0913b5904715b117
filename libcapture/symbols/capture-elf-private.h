/* Reads untrusted ELF files with libelf and libdw. Files are read rather than mapped, so that a build that
 * overwrites one cannot raise SIGBUS. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>
#include <glib.h>
#include <stdint.h>

/* The architecture whose stacks can be unwound. */
#if defined(__x86_64__) && defined(__LP64__)
#define CAPTURE_ELF_MACHINE EM_X86_64
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#define CAPTURE_ELF_MACHINE EM_AARCH64
#else
#define CAPTURE_ELF_MACHINE EM_NONE
#endif

/* An ELF file, with the parts of it that have been read. */
typedef struct
{
  Elf *elf;
  int fd; /* -1 once detached */
  char *path;
  Dwarf *dwarf;       /* nullptr until it is loaded */
  GPtrArray *buffers; /* decompressed data */
} CaptureElf;

/* The first member of the elements of an array that is searched by address. */
typedef struct
{
  uint64_t start;
  uint64_t end;
} CaptureAddressRange;

/* Returns -1 if @path cannot be opened, or names a pipe or a device. */
int capture_open_regular_file (const char *path);
/* Returns nullptr if @fd is not an ELF file. */
Elf *capture_elf_begin (int fd);
/* Marks the writable ELF file @fd as having no sections. */
bool capture_elf_remove_section_headers (int fd);

/* Takes @fd, which may be -1. Returns nullptr if it is not an ELF file. */
CaptureElf *capture_elf_new (int fd, const char *path);
/* Returns nullptr unless @path has @build_id, which may be empty to accept any. */
CaptureElf *capture_elf_open (const char *path, const char *build_id);
/* Returns the file that is compressed in .gnu_debugdata (MiniDebugInfo), or nullptr. */
CaptureElf *capture_elf_open_embedded (CaptureElf *self);
/* Closes the descriptor. What has been read stays available. */
void capture_elf_detach (CaptureElf *self);
void capture_elf_free (CaptureElf *self);

/* In hexadecimal; empty if there is none. */
char *capture_elf_dup_build_id (CaptureElf *self);
char *capture_format_build_id (const void *bytes, ssize_t size);
/* Returns nullptr if the section is absent or has no contents. */
Elf_Scn *capture_elf_find_section (CaptureElf *self, const char *name);
bool capture_elf_has_debug_info (CaptureElf *self);

/* Sets and returns @self->dwarf, with only the sections for call frames or only those for source locations.
 */
Dwarf *capture_elf_load_dwarf (CaptureElf *self, bool is_for_frames);

/* Returns the sorted CaptureAddressRange of each function that .eh_frame describes. */
GArray *capture_elf_read_function_ranges (CaptureElf *self);

int capture_address_range_compare (gconstpointer a, gconstpointer b);
/* Returns the last element of the sorted array that starts at or before @address, or nullptr. */
void *capture_address_ranges_find_preceding (GArray *ranges, uint64_t address);
/* Returns that element only if it contains @address. */
void *capture_address_ranges_find (GArray *ranges, uint64_t address);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureElf, capture_elf_free)
