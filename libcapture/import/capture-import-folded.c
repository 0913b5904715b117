/* Imports folded stacks. Each line has semicolon-separated frames, the outermost first, and then a weight.
 * The format has no timestamps and no unit. In a differential profile every line has two weights, for before
 * and after, so lines are deferred to a temporary file until one of them has only one. */
#include "config.h"

#include "capture-importers.h"

#include <glib/gi18n-lib.h>
#include <math.h>

#include "capture-stacks-private.h"

#include "base/capture-json-reader.h"
#include "base/capture-text.h"

/* The maximum distance to a matching bracket. */
#define MAX_BRACKETED_SIZE 256

typedef struct
{
  CaptureImport *import;
  CaptureStacks *stacks;
  GHashTable *sites; /* from a frame's name to one more than its site */
  GString *name;
  guint root;
  size_t names_size;
  double total;
  bool is_differential; /* every line so far ends in two numbers */
} Reader;

static void
trim_whitespace (const char **from, const char **to)
{
  while (*from < *to && g_ascii_isspace (**from))
    (*from)++;
  while (*from < *to && g_ascii_isspace ((*to)[-1]))
    (*to)--;
}

/* Parses and removes the number at the end of a trimmed line. Frames may contain spaces, so it is the last
 * word. */
static bool
parse_weight (const char *from, const char **to, double *weight)
{
  const char *word = *to;

  while (word > from && !g_ascii_isspace (word[-1]))
    word--;
  if (word == *to || !capture_json_parse_double (word, (size_t) (*to - word), weight) || !isfinite (*weight))
    return false;

  while (word > from && g_ascii_isspace (word[-1]))
    word--;
  *to = word;
  return true;
}

static bool
probe_format (const char *head, size_t size)
{
  const char *end = head + size;
  guint n_stacks = 0;
  guint n_others = 0;

  if (memchr (head, '\0', size) != nullptr)
    return false;

  for (const char *at = head; at < end;)
    {
      const char *from = at;
      const char *to = at + strcspn (at, "\r\n");
      bool is_truncated = to == end && size >= CAPTURE_IMPORT_HEAD_SIZE;
      double weight;

      at = to < end ? to + 1 : end;
      trim_whitespace (&from, &to);
      if (is_truncated)
        n_stacks += memchr (from, ';', (size_t) (to - from)) != nullptr;
      else if (parse_weight (from, &to, &weight))
        n_stacks += from < to;
      else
        n_others += from < to && *from != '#';
    }

  return n_stacks > n_others;
}

/* Returns the bracket that closes the one at @open, or else @open. */
static const char *
skip_brackets (const char *open, const char *to)
{
  char closer = *open == '(' ? ')' : ']';
  guint depth = 0;

  for (const char *at = open; at < to && at - open < MAX_BRACKETED_SIZE; at++)
    {
      depth += *at == *open;
      if (*at == closer && --depth == 0)
        return at;
    }

  return open;
}

/* Not every tool replaces the semicolons of Rust's “[u8; 4]” or of Java's “(Ljava/lang/String;)V”. */
static const char *
find_frame_end (const char *at, const char *to)
{
  for (; at < to && *at != ';'; at++)
    if (*at == '(' || *at == '[')
      at = skip_brackets (at, to);

  return at;
}

static guint
get_child_node (Reader *self, guint node, const char *name, size_t size)
{
  capture_text_append_as_utf8 (g_string_truncate (self->name, 0), name, size);
  guint number = GPOINTER_TO_UINT (g_hash_table_lookup (self->sites, self->name->str));
  if (number == 0)
    {
      self->names_size += self->name->len + CAPTURE_IMPORT_NAME_COST;
      number = 1 + capture_writer_add_site (self->import->writer, CAPTURE_EVENT_ZONE, "", self->name->str, "",
                                            0, "");
      g_hash_table_insert (self->sites, g_strdup (self->name->str), GUINT_TO_POINTER (number));
    }

  return capture_stacks_get_child (self->stacks, node, number - 1);
}

static guint
find_node (Reader *self, const char *at, const char *to)
{
  static const char placeholder[] = "[no stack]";
  guint node = self->root;

  while (at < to && node != CAPTURE_STACKS_FULL)
    {
      const char *from = at;
      const char *end = find_frame_end (at, to);

      at = end < to ? end + 1 : to;
      trim_whitespace (&from, &end);
      if (from < end)
        node = get_child_node (self, node, from, (size_t) (end - from));
    }

  return node != self->root ? node : get_child_node (self, node, placeholder, strlen (placeholder));
}

/* @location is in the input buffer, or nullptr. */
static bool
add_stack (Reader *self,
           const char *from,
           const char *to,
           double weight,
           const char *location,
           GError **error)
{
  guint node = find_node (self, from, to);

  if (node == CAPTURE_STACKS_FULL)
    return capture_import_reject (self->import, location, error, "%s", capture_stacks_describe_limits ());

  if (self->names_size > CAPTURE_IMPORT_MAX_NAMES_SIZE)
    return capture_import_reject (self->import, location, error,
                                  _ ("Its names take more than 128 MB, which is the limit."));

  capture_stacks_add_weight (self->stacks, node, weight);
  return true;
}

/* The temporary file has two records for each line: its weight, and its text. */
static bool
add_deferred_lines (Reader *self, GError **error)
{
  g_autoptr (GString) text = g_string_new (nullptr);
  CaptureCursor record;

  capture_import_rewind_temp_file (self->import);
  while (capture_import_read_temp_file (self->import, &record))
    {
      double weight;

      memcpy (&weight, record.at, sizeof weight);
      if (!capture_import_read_temp_file (self->import, &record))
        break;

      g_string_append_len (g_string_truncate (text, 0), (const char *) record.at,
                           (gssize) capture_cursor_get_remaining (&record));
      const char *to = text->str + text->len;

      if (self->is_differential)
        parse_weight (text->str, &to, &(double){ 0 });
      if (!add_stack (self, text->str, to, weight, nullptr, error))
        return false;
    }

  return true;
}

static bool
add_line (Reader *self, const char *from, const char *to, GError **error)
{
  double weight;

  trim_whitespace (&from, &to);
  if (from == to || (*from == '#' && (to - from == 1 || g_ascii_isspace (from[1]))))
    return true;

  if (!parse_weight (from, &to, &weight))
    {
      if (*from != '#')
        capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_FOLDED_NO_WEIGHT, from);
      return true;
    }

  if (weight < 0)
    {
      capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_FOLDED_NEGATIVE_WEIGHT, from);
      return true;
    }

  self->total += weight;
  if (capture_stacks_choose_unit (self->total) == 0)
    return capture_import_reject (self->import, from, error, _ ("The weights add up to more than 10¹⁸."));

  if (self->is_differential && parse_weight (from, &(const char *){ to }, &(double){ 0 }))
    {
      capture_import_write_temp_file (self->import, &weight, sizeof weight);
      capture_import_write_temp_file (self->import, from, (size_t) (to - from));
      return true;
    }

  if (self->is_differential)
    {
      self->is_differential = false;
      if (!add_deferred_lines (self, error))
        return false;
    }

  return add_stack (self, from, to, weight, from, error);
}

static guint
get_site (guint frame, gpointer user_data)
{
  return frame;
}

static void
write_stacks (Reader *self)
{
  CaptureWriter *writer = self->import->writer;
  int64_t unit_ns = capture_stacks_choose_unit (self->total);
  guint thread = capture_writer_add_thread (writer, capture_writer_add_process (writer, 0, "Stacks", ""), 0,
                                            "All stacks", 0);

  if (self->is_differential)
    capture_writer_add_warning (writer, CAPTURE_DIAGNOSTIC_FOLDED_DIFFERENTIAL);

  capture_writer_set_weight (writer, CAPTURE_WEIGHT_COUNT, unit_ns);
  capture_writer_end_thread (
      writer, thread,
      capture_stacks_write (self->stacks, self->root, (double) unit_ns, writer, thread, get_site, nullptr));
}

static bool
read_folded (CaptureImport *import, GError **error)
{
  g_autoptr (CaptureStacks) stacks = capture_stacks_new ();
  g_autoptr (GHashTable) sites = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
  g_autoptr (GString) name = g_string_new (nullptr);
  Reader self = { import, stacks, sites, name, capture_stacks_add_root (stacks), .is_differential = true };
  const char *line;
  size_t size;

  do
    if (!capture_import_read_line (import, &line, &size, error) ||
        (line != nullptr && !add_line (&self, line, line + size, error)))
      return false;
  while (line != nullptr);

  if (self.total <= 0)
    return capture_import_reject (import, nullptr, error, _ ("No stack in it has a weight above zero."));

  if (self.is_differential && !add_deferred_lines (&self, error))
    return false;

  write_stacks (&self);
  return true;
}

const CaptureImporter capture_folded_importer = { .probe_format = probe_format, .read = read_folded };
