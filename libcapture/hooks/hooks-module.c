/* Maps an address to its module's path, build id and offset, which stay valid after the program exits. */
#include "hooks-private.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The bits of a generation below this one count the dlclose() calls in progress. */
#define ONE_GENERATION ((uintptr_t) 1 << 12)

/* In a line of /proc/self/maps, with the two ends of the range counted apart. */
#define PATH_FIELD 6

typedef ElfW (Ehdr) FileHeader;
typedef ElfW (Phdr) ProgramHeader;
typedef ElfW (Nhdr) NoteHeader;

typedef struct
{
  uintptr_t range[2];
  unsigned field;
  size_t length; /* of the path */
} MapsLine;

uintptr_t capture_hooks_generation = ONE_GENERATION;

bool
capture_hooks_generation_is_stable (uintptr_t generation)
{
  return generation % ONE_GENERATION == 0;
}

/* Interposes libc's dlclose(), because the next plug-in is likely to reuse this one's addresses, and checking
 * for that in every hook would double its cost. */
HOOKS_API int
dlclose (void *handle)
{
  int (*next) (void *) = (int (*) (void *)) dlsym (RTLD_NEXT, "dlclose");
  int result;

  __atomic_fetch_add (&capture_hooks_generation, 1, __ATOMIC_SEQ_CST);
  result = next != NULL ? next (handle) : -1;
  __atomic_fetch_add (&capture_hooks_generation, ONE_GENERATION - 1, __ATOMIC_SEQ_CST);

  return result;
}

static void
read_notes (const unsigned char *notes, size_t size, size_t align, char *build_id)
{
  for (size_t offset_in_notes = 0; offset_in_notes + sizeof (NoteHeader) <= size;)
    {
      const NoteHeader *note = (const NoteHeader *) (const void *) (notes + offset_in_notes);
      size_t value = (offset_in_notes + sizeof *note + note->n_namesz + align - 1) / align * align;

      if (value > size || note->n_descsz > size - value)
        return;

      if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && memcmp (note + 1, "GNU", 4) == 0 &&
          note->n_descsz <= HOOKS_MAX_BUILD_ID_SIZE)
        for (size_t i = 0; i < 2 * (size_t) note->n_descsz; i++)
          build_id[i] = "0123456789abcdef"[notes[value + i / 2] >> (i % 2 == 0 ? 4 : 0) & 15];

      offset_in_notes = (value + note->n_descsz + align - 1) / align * align;
    }
}

/* NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers */
static void
read_build_id (const struct dl_find_object *object, char *build_id)
{
  const FileHeader *file = object->dlfo_map_start;
  const ProgramHeader *headers = NULL;
  size_t n_headers = 0;

  /* The executable can have holes, and then the range found need not start with its header. */
  if (*object->dlfo_link_map->l_name == '\0')
    {
      headers = (const ProgramHeader *) getauxval (AT_PHDR);
      n_headers = getauxval (AT_PHNUM);
    }
  else if (memcmp (file->e_ident, ELFMAG, SELFMAG) == 0 &&
           file->e_phoff + file->e_phnum * sizeof *headers <= getauxval (AT_PAGESZ))
    {
      headers = (const ProgramHeader *) ((uintptr_t) file + file->e_phoff);
      n_headers = file->e_phnum;
    }

  for (size_t i = 0; i < n_headers; i++)
    if (headers[i].p_type == PT_NOTE)
      read_notes ((const unsigned char *) (object->dlfo_link_map->l_addr + headers[i].p_vaddr),
                  headers[i].p_memsz, headers[i].p_align == 8 ? 8 : 4, build_id);
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* Returns true at the end of the line that covers @address, whose path is then in @path. */
static bool
parse_maps_character (MapsLine *line, char c, uintptr_t address, char *path)
{
  bool covers = line->range[0] <= address && address < line->range[1];

  if (c == '\n')
    {
      *line = (MapsLine){ 0 };
      return covers;
    }

  if (line->field < PATH_FIELD && (c == ' ' || (c == '-' && line->field == 0)))
    line->field++;
  else if (line->field < 2)
    line->range[line->field] =
        line->range[line->field] * 16 + (uintptr_t) (c <= '9' ? c - '0' : c - 'a' + 10);
  else if (line->field == PATH_FIELD && covers && (c != ' ' || line->length > 0) &&
           line->length < PATH_MAX - 1)
    path[line->length++] = c;

  return false;
}

/* The dynamic linker has no path for the executable, and may have only a relative one for a plug-in. Uses raw
 * system calls, because libc's wrappers are cancellation points. Returns whether @path still refers to the
 * loaded file. */
static bool
read_path (uintptr_t address, char *path)
{
  static const char deleted[] = " (deleted)";
  long fd = syscall (SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
  MapsLine line = { 0 };
  bool is_found = false;
  char buffer[256];
  size_t length;
  long n;

  if (fd < 0)
    return false;

  while (!is_found && (n = syscall (SYS_read, fd, buffer, sizeof buffer)) > 0)
    for (long i = 0; i < n && !is_found; i++)
      is_found = parse_maps_character (&line, buffer[i], address, path);
  syscall (SYS_close, fd);

  length = strlen (path);
  if (length >= sizeof deleted && strcmp (path + length - strlen (deleted), deleted) == 0)
    path[length - strlen (deleted)] = '\0';

  return length > 0 && strlen (path) == length;
}

static void
read_stamp (const char *path, char *stamp)
{
  struct stat status;

  if (stat (path, &status) == 0)
    capture_file_stamp_format (&status, stamp);
  else
    memcpy (stamp, CAPTURE_UNKNOWN_FILE_STAMP, HOOKS_STAMP_SIZE);
}

/* A plug-in without a build id may have been rebuilt and reloaded since @self was created. */
static bool
is_same_build (HooksModule *self, const char *build_id, bool is_executable, uintptr_t generation)
{
  char stamp[HOOKS_STAMP_SIZE];

  if (*build_id != '\0' || *self->path_stamp == '\0')
    return strcmp (self->build_id, build_id) == 0;
  if (is_executable || __atomic_load_n (&self->generation, __ATOMIC_RELAXED) == generation ||
      !capture_impl_v1_may_read_files ())
    return true;

  read_stamp (self->path, stamp);
  if (strcmp (stamp, self->path_stamp) != 0)
    return false;

  if (capture_hooks_generation_is_stable (generation))
    __atomic_store_n (&self->generation, generation, __ATOMIC_RELAXED);
  return true;
}

static void
set_stamps (HooksModule *self, bool is_executable, bool path_is_current)
{
  read_stamp (self->path, self->path_stamp);
  if (path_is_current)
    memcpy (self->build_id, self->path_stamp, HOOKS_STAMP_SIZE);
  else
    read_stamp (is_executable ? "/proc/thread-self/exe" : "", self->build_id);
}

/* @name is the dynamic linker's, which is empty for the executable. */
static void
describe_file (HooksModule *self, uintptr_t address, const char *name)
{
  bool may_read_files = capture_impl_v1_may_read_files ();
  bool path_is_current = may_read_files && read_path (address, self->path);
  bool is_executable = *name == '\0';

  if (is_executable && getauxval (AT_EXECFN) != 0)
    name = (const char *) getauxval (AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */

  if (path_is_current)
    capture_hooks_symbols_apply_patterns (self);
  else if (*self->path == '\0')
    memcpy (self->path, name, strnlen (name, sizeof self->path - 1));
  if (*self->build_id == '\0' && may_read_files)
    set_stamps (self, is_executable, path_is_current);
}

const HooksModule *
capture_hooks_module_find (void *address, uintptr_t *offset)
{
  static HooksModule *modules;
  char build_id[sizeof modules->build_id] = "";
  struct dl_find_object object;
  const char *name = "(unknown)";
  uint64_t name_hash = 0;
  uintptr_t generation = __atomic_load_n (&capture_hooks_generation, __ATOMIC_ACQUIRE);
  HooksModule *self = NULL;

  *offset = (uintptr_t) address;
  if (_dl_find_object (address, &object) == 0)
    {
      *offset -= object.dlfo_link_map->l_addr;
      name = object.dlfo_link_map->l_name;
      read_build_id (&object, build_id);
    }

  for (const char *c = name; *c != '\0'; c++)
    name_hash = name_hash * 1000003 + (unsigned char) *c;

  /* A module has one entry, which is part of its functions' identity, so a lost race repeats the search. */
  HooksModule *first = __atomic_load_n (&modules, __ATOMIC_ACQUIRE);
  do
    {
      for (HooksModule *other = first; other != NULL; other = other->next)
        if (other->name_hash == name_hash && is_same_build (other, build_id, *name == '\0', generation))
          return other;

      if (self == NULL)
        {
          self = capture_hooks_allocate (sizeof *self);
          if (self == NULL)
            return NULL;

          self->name_hash = name_hash;
          memcpy (self->build_id, build_id, sizeof build_id);
          self->generation = generation;
          describe_file (self, (uintptr_t) address, name);
        }
      self->next = first;
    }
  while (!__atomic_compare_exchange_n (&modules, &first, self, true, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));

  return self;
}
