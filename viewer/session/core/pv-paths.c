#include "config.h"

#include "pv-paths.h"

#include <errno.h>
#include <glib/gi18n.h>

#include "base/platform/capture-platform.h"

char *
pv_paths_find_near_executable (const char *relative_path)
{
  g_autofree char *executable = capture_platform_get_executable_path ();

  if (executable == nullptr)
    return nullptr;

  g_autofree char *directory = g_path_get_dirname (executable);
  g_autofree char *path = g_canonicalize_filename (relative_path, directory);

  return g_file_test (path, G_FILE_TEST_EXISTS) ? g_steal_pointer (&path) : nullptr;
}

char *
pv_paths_find_demo (void)
{
  /* In a build directory, or in an installation that may have been relocated. */
  char *path = pv_paths_find_near_executable ("../libcapture/examples/pipeline-demo");

  if (path == nullptr)
    path = pv_paths_find_near_executable ("../libexec/" GETTEXT_PACKAGE "/pipeline-demo");

  return path != nullptr ? path : g_build_filename (PKGLIBEXECDIR, "pipeline-demo", nullptr);
}

char *
pv_paths_get_cache_directory (void)
{
  g_autofree char *directory = g_build_filename (g_get_user_cache_dir (), "prof-viewer", nullptr);

  return g_canonicalize_filename (directory, nullptr);
}

void
pv_paths_set_mkdir_error (const char *directory, int error_number, GError **error)
{
  g_autofree char *name = g_filename_display_name (directory);

  g_set_error (
      error, G_FILE_ERROR, g_file_error_from_errno (error_number),
      _ ("Cannot create the recording directory “%s”: %s. Set XDG_CACHE_HOME to use another location."), name,
      g_strerror (error_number));
}

char *
pv_paths_new_cache_path (const char *suffix, GError **error)
{
  g_autofree char *directory = pv_paths_get_cache_directory ();
  g_autofree char *id = g_uuid_string_random ();

  if (g_mkdir_with_parents (directory, 0700) != 0)
    {
      pv_paths_set_mkdir_error (directory, errno, error);
      return nullptr;
    }

  return g_strconcat (directory, G_DIR_SEPARATOR_S, id, suffix, nullptr);
}

bool
pv_paths_is_unsaved_recording (const char *path)
{
  g_autofree char *absolute_path = g_canonicalize_filename (path, nullptr);
  g_autofree char *directory = g_path_get_dirname (absolute_path);
  g_autofree char *id = g_path_get_basename (directory);
  g_autofree char *parent = g_path_get_dirname (directory);
  g_autofree char *cache = pv_paths_get_cache_directory ();

  return g_str_equal (parent, cache) && g_uuid_string_is_valid (id) &&
         g_str_has_suffix (path, PV_TRACE_SUFFIX);
}
