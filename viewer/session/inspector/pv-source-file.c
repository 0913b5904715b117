#include "config.h"

#include "pv-source-file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <sys/stat.h>
#include <unistd.h>

/* Laying out a line of several megabytes would block the main thread. */
#define MAX_LINE_LENGTH 1000

static void
add_path (GPtrArray *paths, const char *directory, const char *rest)
{
  g_autofree char *current = g_get_current_dir ();

  /* ".." is not canonicalised, because it may follow a symbolic link. */
  g_ptr_array_add (paths, g_path_is_absolute (directory)
                              ? g_build_filename (directory, rest, nullptr)
                              : g_build_filename (current, directory, rest, nullptr));
}

static const char *
skip_parent_components (const char *file)
{
  while (g_str_has_prefix (file, "../"))
    file += strlen ("../");

  return file;
}

static void
add_relative (GPtrArray *paths, const char *directory, const char *file)
{
  add_path (paths, directory, file);
  if (skip_parent_components (file) != file)
    add_path (paths, directory, skip_parent_components (file));
}

/* Programs and their traces are usually in a subdirectory of their project. */
static void
add_ancestor_paths (GPtrArray *paths, const char *directory, const char *file)
{
  g_autofree char *ancestor = g_canonicalize_filename (directory, nullptr);

  for (char *slash = strrchr (ancestor, '/'); slash > ancestor; slash = strrchr (ancestor, '/'))
    {
      *slash = '\0';
      add_path (paths, ancestor, skip_parent_components (file));
    }
}

GStrv
pv_source_file_list_paths (const char *file, GVariant *path_mappings, const char *trace_directory)
{
  GPtrArray *paths = g_ptr_array_new ();
  const char *start;
  const char *directory;
  GVariantIter iter;

  g_variant_iter_init (&iter, path_mappings);
  while (g_variant_iter_next (&iter, "(&s&s)", &start, &directory))
    {
      size_t length = strlen (start);

      if (length == 0 && !g_path_is_absolute (file))
        add_relative (paths, directory, file);
      else if (length > 0 && g_str_has_prefix (file, start) &&
               (start[length - 1] == '/' || file[length] == '/' || file[length] == '\0'))
        add_path (paths, directory, file + length);
    }

  if (g_path_is_absolute (file))
    g_ptr_array_add (paths, g_strdup (file));
  if (!g_path_is_absolute (file) && trace_directory != nullptr)
    add_relative (paths, trace_directory, file);
  if (!g_path_is_absolute (file))
    add_relative (paths, "", file);
  if (!g_path_is_absolute (file) && trace_directory != nullptr)
    add_ancestor_paths (paths, trace_directory, file);

  g_ptr_array_add (paths, nullptr);
  return (GStrv) g_ptr_array_free (paths, false);
}

static char *
sanitize_text (const char *bytes, size_t size)
{
  g_autofree char *valid = g_utf8_make_valid (bytes, (gssize) size);
  GString *text = g_string_sized_new (size);
  guint column = 0;

  for (const char *at = valid; *at != '\0'; at = g_utf8_next_char (at))
    {
      gunichar c = g_utf8_get_char (at);

      column = c == '\n' || c == '\r' ? 0 : column + 1;

      /* GTK breaks lines at U+2029, and compilers do not. */
      if (column <= MAX_LINE_LENGTH)
        g_string_append_unichar (text, column == MAX_LINE_LENGTH ? 0x2026 : c == 0x2029 ? 0xb6 : c);
    }

  return g_string_free (text, false);
}

static const char *
check_file_status (const struct stat *status)
{
  if (!S_ISREG (status->st_mode))
    return _ ("It is not a regular file");

  return status->st_size > PV_SOURCE_FILE_MAX_BYTES ? _ ("It is too large") : nullptr;
}

/* Returns the reason for a failure, or nullptr. Reads at most st_size bytes, which is 0 for files in
 * /proc. */
static const char *
read_text (int fd, PvSourceFile *self)
{
  struct stat status;

  if (fd < 0 || fstat (fd, &status) != 0)
    return g_strerror (errno);
  if (check_file_status (&status) != nullptr)
    return check_file_status (&status);

  g_autofree char *bytes = g_malloc ((gsize) status.st_size + 1);
  ssize_t size = status.st_size > 0 ? read (fd, bytes, (size_t) status.st_size) : 0;
  if (size < 0)
    return g_strerror (errno);
  if (memchr (bytes, '\0', (size_t) size) != nullptr)
    return _ ("It is not text");

  self->text = sanitize_text (bytes, (size_t) size);
  self->modified_ns =
      CLAMP (status.st_mtim.tv_sec, 0, INT64_MAX / 1000000000 - 1) * 1000000000 + status.st_mtim.tv_nsec;
  return nullptr;
}

PvSourceFile *
pv_source_file_load (const char *file, const char *const *paths, GError **error)
{
  g_autoptr (PvSourceFile) self = g_new0 (PvSourceFile, 1);
  struct stat status;

  while (*paths != nullptr && stat (*paths, &status) != 0)
    paths++;

  if (*paths == nullptr)
    {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_NOT_FOUND, _ ("Cannot find “%s”."), file);
      return nullptr;
    }

  /* Also checked before open(), since opening a device or a FIFO has side effects. */
  self->path = g_strdup (*paths);
  const char *failure_reason = check_file_status (&status);
  if (failure_reason == nullptr)
    {
      int fd = open (self->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

      failure_reason = read_text (fd, self);
      if (fd >= 0)
        close (fd);
    }

  if (failure_reason == nullptr)
    return g_steal_pointer (&self);

  g_autofree char *name = g_filename_display_name (self->path);
  g_set_error (error, G_IO_ERROR, G_IO_ERROR_FAILED, _ ("Cannot show “%s”: %s."), name, failure_reason);
  return nullptr;
}

void
pv_source_file_free (PvSourceFile *self)
{
  g_free (self->path);
  g_free (self->text);
  g_free (self);
}

GVariant *
pv_source_file_add_path_mapping (GVariant *path_mappings, const char *file, const char *path)
{
  g_autofree char *start = g_strdup (file);
  g_autofree char *directory = g_utf8_make_valid (path, -1);
  GVariantBuilder builder = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE ("a(ss)"));
  const char *old[2];
  GVariantIter iter;

  /* Strip the common trailing components, but keep the root. */
  while (*start != '\0')
    {
      char *last = strrchr (start, '/');
      char *directory_last = strrchr (directory, '/');

      if (last == start || directory_last == nullptr || directory_last == directory ||
          !g_str_equal (last != nullptr ? last + 1 : start, directory_last + 1))
        break;

      *(last != nullptr ? last : start) = '\0';
      *directory_last = '\0';
    }

  g_variant_builder_add (&builder, "(ss)", start, directory);
  g_variant_iter_init (&iter, path_mappings);
  while (g_variant_iter_next (&iter, "(&s&s)", &old[0], &old[1]))
    if (!g_str_equal (old[0], start) || !g_str_equal (old[1], directory))
      g_variant_builder_add (&builder, "(ss)", old[0], old[1]);

  return g_variant_builder_end (&builder);
}

GStrv
pv_source_file_build_editor_argv (const char *command, const char *path, guint line, GError **error)
{
  g_autoptr (GStrvBuilder) argv = g_strv_builder_new ();
  g_auto (GStrv) words = nullptr;
  bool has_path = false;

  /* Split before substituting, so that characters in @path cannot add or end an argument. */
  if (!g_shell_parse_argv (command, nullptr, &words, error))
    return nullptr;

  g_strv_builder_add (argv, words[0]);
  for (guint i = 1; words[i] != nullptr; i++)
    {
      g_autoptr (GString) word = g_string_new (nullptr);

      for (const char *at = words[i]; *at != '\0'; at++)
        if (at[0] != '%' || (at[1] != 'f' && at[1] != 'l'))
          g_string_append_c (word, *at);
        else if (*++at == 'l')
          g_string_append_printf (word, "%u", MAX (line, 1));
        else
          g_string_append (word, path);

      has_path |= strstr (words[i], "%f") != nullptr;
      g_strv_builder_add (argv, word->str);
    }

  if (!has_path)
    g_strv_builder_add (argv, path);

  return g_strv_builder_end (argv);
}

static bool
open_default_editor (const char *path, GError **error)
{
  g_autoptr (GAppInfo) editor = g_app_info_get_default_for_type ("text/plain", false);
  g_autoptr (GFile) file = g_file_new_for_path (path);
  GList files = { file };

  if (editor != nullptr)
    return g_app_info_launch (editor, &files, nullptr, error);

  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_NOT_FOUND,
                       _ ("There is no default text editor. Set an editor command in the source settings."));
  return false;
}

bool
pv_source_file_open_editor (const char *command, const char *path, guint line, GError **error)
{
  g_autoptr (GSubprocess) editor = nullptr;

  g_return_val_if_fail (g_path_is_absolute (path), false);

  if (command[strspn (command, " \t")] == '\0')
    return open_default_editor (path, error);

  g_auto (GStrv) argv = pv_source_file_build_editor_argv (command, path, line, error);
  editor = argv != nullptr ? g_subprocess_newv ((const char *const *) argv, G_SUBPROCESS_FLAGS_NONE, error)
                           : nullptr;

  return editor != nullptr;
}
