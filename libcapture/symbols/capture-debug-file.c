/* Searches by build id, then by debug link, then with debuginfod. */
#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture-debug-file-private.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

static constexpr int64_t DOWNLOAD_TIMEOUT_US = INT64_C (30) * G_USEC_PER_SEC;

/* libdebuginfod is loaded on demand, because it brings libcurl and its dependencies. */
typedef struct
{
  void *(*begin) (void);
  void (*end) (void *client);
  void (*set_progressfn) (void *client, int (*callback) (void *client, long done, long total));
  int (*find_debuginfo) (void *client, const unsigned char *build_id, int size, char **path);
} Debuginfod;

static thread_local int64_t download_deadline_us;
static thread_local bool has_download_timed_out;

static gpointer
load_debuginfod (gpointer data)
{
  static Debuginfod api;
  void *library = dlopen ("libdebuginfod.so.1", RTLD_NOW);

  if (library == nullptr)
    return nullptr;

  api = (Debuginfod){ dlsym (library, "debuginfod_begin"), dlsym (library, "debuginfod_end"),
                      dlsym (library, "debuginfod_set_progressfn"),
                      dlsym (library, "debuginfod_find_debuginfo") };
  return api.begin != nullptr && api.end != nullptr && api.set_progressfn != nullptr &&
                 api.find_debuginfo != nullptr
             ? &api
             : nullptr;
}

static int
check_download_deadline (void *client, long done, long total)
{
  has_download_timed_out = g_get_monotonic_time () > download_deadline_us;
  return has_download_timed_out;
}

/* After one timeout, nothing more is requested, so that an unreachable server delays a recording once. */
static CaptureElf *
download_file (const char *build_id)
{
  static GOnce once = G_ONCE_INIT;
  const char *urls = g_getenv ("DEBUGINFOD_URLS");
  const Debuginfod *api =
      urls != nullptr && *urls != '\0' ? g_once (&once, load_debuginfod, nullptr) : nullptr;
  void *client = api != nullptr && !has_download_timed_out ? api->begin () : nullptr;
  CaptureElf *found = nullptr;
  char *path = nullptr;
  int fd;

  if (client == nullptr)
    return nullptr;

  download_deadline_us = g_get_monotonic_time () + DOWNLOAD_TIMEOUT_US;
  api->set_progressfn (client, check_download_deadline);
  fd = api->find_debuginfo (client, (const unsigned char *) build_id, 0, &path);
  if (fd >= 0)
    {
      found = capture_elf_open (path, build_id);
      close (fd);
    }

  free (path);
  api->end (client);
  return found;
}

static bool
has_checksum (CaptureElf *file, uint32_t expected)
{
  uint8_t buffer[16384];
  uint32_t checksum = 0;
  ssize_t size;

  for (off_t offset = 0; (size = pread (file->fd, buffer, sizeof buffer, offset)) > 0; offset += size)
    checksum = libdeflate_crc32 (checksum, buffer, (size_t) size);

  return checksum == expected;
}

static GPtrArray *
create_path_list (const char *build_id)
{
  GPtrArray *paths = g_ptr_array_new_with_free_func (g_free);

  if (strlen (build_id) > 2)
    g_ptr_array_add (paths,
                     g_strdup_printf (DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", build_id, build_id + 2));
  return paths;
}

/* @checksum is used only if @build_id is empty. */
static CaptureElf *
search_paths (const GPtrArray *paths,
              const char *build_id,
              uint32_t checksum,
              const CaptureDebugSearch *search)
{
  const char *roots[] = { search->root, *search->root != '\0' ? "" : nullptr, nullptr };

  for (const char **root = roots; *root != nullptr; root++)
    for (guint i = 0; i < paths->len; i++)
      {
        g_autofree char *path = g_strconcat (*root, paths->pdata[i], nullptr);
        g_autoptr (CaptureElf) file = capture_elf_open (path, build_id);

        /* A debug link may have the name of the stripped file itself. */
        if (file != nullptr &&
            (capture_elf_find_section (file, ".text") == nullptr || capture_elf_has_debug_info (file)) &&
            (*build_id != '\0' || has_checksum (file, checksum)))
          return g_steal_pointer (&file);
      }

  return search->may_download && *build_id != '\0' ? download_file (build_id) : nullptr;
}

CaptureElf *
capture_debug_file_find (CaptureElf *file, const CaptureDebugSearch *search)
{
  g_autofree char *build_id = capture_elf_dup_build_id (file);
  g_autoptr (GPtrArray) paths = create_path_list (build_id);
  g_autofree char *directory = g_path_get_dirname (file->path);
  GElf_Word checksum = 0;
  const char *link = dwelf_elf_gnu_debuglink (file->elf, &checksum);

  if (link != nullptr)
    {
      g_ptr_array_add (paths, g_build_filename (directory, ".debug", link, nullptr));
      g_ptr_array_add (paths, g_build_filename (DEBUG_DIRECTORY, directory, link, nullptr));
      g_ptr_array_add (paths, g_build_filename (directory, link, nullptr));
    }

  return search_paths (paths, build_id, checksum, search);
}

CaptureElf *
capture_debug_file_find_supplement (CaptureElf *file,
                                    const char *name,
                                    const char *build_id,
                                    const CaptureDebugSearch *search)
{
  g_autoptr (GPtrArray) paths = create_path_list (build_id);
  g_autofree char *directory = g_path_get_dirname (file->path);

  g_ptr_array_add (paths,
                   g_path_is_absolute (name) ? g_strdup (name) : g_build_filename (directory, name, nullptr));
  return *build_id != '\0' ? search_paths (paths, build_id, 0, search) : nullptr;
}
