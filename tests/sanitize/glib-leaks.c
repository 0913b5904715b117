/* Suppresses the directory names that G_TEST_OPTION_ISOLATE_DIRS leaks on purpose, a set for each test case.
 *
 * A suppression by stack cannot: GLib's frames have no symbols short of g_test_run(), under which is every
 * other allocation of a test too. So each case starts by passing those blocks to LeakSanitizer. */
#include <glib.h>
#include <sanitizer/lsan_interface.h>

#include "interpose.h"

static GHashTable *set_ups; /* each case's own, by its path */

static void
ignore_directory_leaks (void)
{
  const void *blocks[] = { g_get_home_dir (),         g_get_user_cache_dir (),    g_get_user_config_dir (),
                           g_get_user_data_dir (),    g_get_user_state_dir (),    g_get_user_runtime_dir (),
                           g_get_system_data_dirs (), g_get_system_config_dirs () };

  for (guint i = 0; i < G_N_ELEMENTS (blocks); i++)
    __lsan_ignore_object (blocks[i]);
}

static void
start_case (gpointer fixture, gconstpointer data)
{
  GTestFixtureFunc set_up = (GTestFixtureFunc) g_hash_table_lookup (set_ups, g_test_get_path ());

  ignore_directory_leaks ();
  if (set_up != NULL)
    set_up (fixture, data);
}

void
g_test_add_vtable (const char *path,
                   gsize data_size,
                   gconstpointer data,
                   GTestFixtureFunc data_setup,
                   GTestFixtureFunc test,
                   GTestFixtureFunc data_teardown)
{
  if (set_ups == NULL)
    set_ups = g_hash_table_new (g_str_hash, g_str_equal);

  g_hash_table_insert (set_ups, g_strdup (path), (gpointer) data_setup);
  REAL (g_test_add_vtable) (path, data_size, data, start_case, test, data_teardown);
}

void
g_test_add_func (const char *path, GTestFunc test)
{
  g_test_add_vtable (path, 0, NULL, NULL, (GTestFixtureFunc) test, NULL);
}

void
g_test_add_data_func (const char *path, gconstpointer data, GTestDataFunc test)
{
  /* With no fixture, GLib passes the data in its place. */
  g_test_add_vtable (path, 0, data, NULL, (GTestFixtureFunc) (GTestFunc) test, NULL);
}

int
g_test_run (void)
{
  ignore_directory_leaks ();
  return REAL (g_test_run) ();
}
