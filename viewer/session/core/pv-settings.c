#include "config.h"

#include "pv-settings.h"

#include "pv-paths.h"

#define MAX_RECENT_FILES 8

static GSettingsSchema *
find_schema (void)
{
  /* The build directory, and an installation prefix that is not in XDG_DATA_DIRS. */
  static const char *const nearby[] = { "../data", "../share/glib-2.0/schemas" };
  GSettingsSchemaSource *installed = g_settings_schema_source_get_default ();

  for (guint i = 0; i < G_N_ELEMENTS (nearby); i++)
    {
      g_autofree char *directory = pv_paths_find_near_executable (nearby[i]);
      g_autoptr (GSettingsSchemaSource) source =
          directory != nullptr
              ? g_settings_schema_source_new_from_directory (directory, nullptr, false, nullptr)
              : nullptr;
      GSettingsSchema *schema =
          source != nullptr ? g_settings_schema_source_lookup (source, APP_ID, false) : nullptr;

      if (schema != nullptr)
        return schema;
    }

  return installed != nullptr ? g_settings_schema_source_lookup (installed, APP_ID, true) : nullptr;
}

GSettings *
pv_settings_get (void)
{
  static GSettings *settings;

  if (settings == nullptr)
    {
      g_autoptr (GSettingsSchema) schema = find_schema ();

      if (schema != nullptr)
        settings = g_settings_new_full (schema, nullptr, nullptr);
    }

  return settings;
}

GStrv
pv_settings_get_recent_files (void)
{
  g_autoptr (GVariant) value = g_settings_get_value (pv_settings_get (), "recent-files");

  return g_variant_dup_bytestring_array (value, nullptr);
}

static void
rewrite_recent_files (const char *path, bool keep)
{
  g_autofree char *absolute = g_canonicalize_filename (path, nullptr);
  g_auto (GStrv) old = pv_settings_get_recent_files ();
  const char *paths[MAX_RECENT_FILES] = { absolute };
  gssize n_paths = keep ? 1 : 0;

  for (guint i = 0; old[i] != nullptr && n_paths < MAX_RECENT_FILES; i++)
    if (!g_str_equal (old[i], absolute))
      paths[n_paths++] = old[i];

  g_settings_set_value (pv_settings_get (), "recent-files", g_variant_new_bytestring_array (paths, n_paths));
}

void
pv_settings_add_recent_file (const char *path)
{
  /* Unsaved recordings are listed separately. */
  if (!pv_paths_is_unsaved_recording (path))
    rewrite_recent_files (path, true);
}

void
pv_settings_remove_recent_file (const char *path)
{
  rewrite_recent_files (path, false);
}
