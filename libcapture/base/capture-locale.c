#include "config.h"

#include "capture-locale.h"

#include <glib/gi18n-lib.h>
#include <string.h>

#include "platform/capture-platform.h"

/* The maximum depth of an executable below the build directory. */
#define MAX_BUILD_DEPTH 3

/* The library has no initialization function, and its errors must be UTF-8 in any locale. */
__attribute__ ((constructor)) static void
bind_domain (void)
{
  bindtextdomain (GETTEXT_PACKAGE, LOCALEDIR);
  bind_textdomain_codeset (GETTEXT_PACKAGE, "UTF-8");
}

static char *
find_built_translations (void)
{
  g_autofree char *path = capture_platform_get_executable_path ();

  for (guint i = 0; path != nullptr && i < MAX_BUILD_DEPTH; i++)
    {
      char *directory = g_path_get_dirname (path);
      g_autofree char *config = g_build_filename (directory, "meson-info", nullptr);
      g_autofree char *library_directory = g_build_filename (directory, "libcapture", nullptr);

      g_free (path);
      path = directory;
      if (g_file_test (config, G_FILE_TEST_IS_DIR) && g_file_test (library_directory, G_FILE_TEST_IS_DIR))
        return g_build_filename (directory, "po", nullptr);
    }

  return nullptr;
}

void
capture_locale_init_program (void)
{
  g_autofree char *built = find_built_translations ();

  setlocale (LC_ALL, "");
  if (built != nullptr)
    bindtextdomain (GETTEXT_PACKAGE, built);
  textdomain (GETTEXT_PACKAGE);
}

/* The C locale is a static object in glibc, so this cannot fail and there is nothing to free. */
static locale_t
get_c_locale (void)
{
  return newlocale (LC_ALL_MASK, "C", (locale_t) 0);
}

CaptureLocaleScope
capture_locale_enter_c (void)
{
  /* GLib decides at its first lookup whether the process is translated, and caches the result. */
  G_GNUC_UNUSED const char *volatile decided = g_dgettext (GETTEXT_PACKAGE, "");

  return uselocale (get_c_locale ());
}

CaptureLocaleScope
capture_locale_enter_user (void)
{
  return uselocale (LC_GLOBAL_LOCALE);
}

const char *
capture_locale_get_strerror (int error_number)
{
  return uselocale ((locale_t) 0) == get_c_locale () ? strerror_l (error_number, get_c_locale ())
                                                     : g_strerror (error_number);
}
