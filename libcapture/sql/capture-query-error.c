/* Describes an error in the text of a query: its position, and the names that would be valid there. */
#include "config.h"

#include "capture-query-private.h"

#include "base/capture-text.h"

#include <glib/gi18n-lib.h>

/* How many characters of a long line an excerpt has on each side of the error. */
constexpr glong EXCERPT_CONTEXT = 60;

static const char *
skip_past (const char *text, const char *terminator)
{
  const char *end = strstr (text, terminator);

  return end != nullptr ? end + strlen (terminator) : text + strlen (text);
}

const char *
capture_query_skip_separators (const char *sql)
{
  for (;;)
    if (g_ascii_isspace (*sql) || *sql == ';')
      sql++;
    else if (g_str_has_prefix (sql, "--"))
      sql = skip_past (sql, "\n");
    else if (g_str_has_prefix (sql, "/*"))
      sql = skip_past (sql + 2, "*/");
    else
      return sql;
}

static bool
is_identifier_byte (char byte)
{
  return g_ascii_isalnum (byte) || byte == '_' || byte == '$' || (guchar) byte >= 0x80;
}

/* Returns the end of the string or quoted identifier at @token, or nullptr if there is none. */
static const char *
skip_quoted (const char *token)
{
  return strchr ("'\"`[", *token) != nullptr
             ? skip_past (token + 1, (char[]){ *token == '[' ? ']' : *token, '\0' })
             : nullptr;
}

char *
capture_query_normalize_spaces (const char *sql)
{
  char *copy = g_strdup (sql);

  for (const char *at = sql; *(at = capture_query_skip_separators (at)) != '\0';)
    {
      const char *quoted_end = skip_quoted (at);
      const char *end = quoted_end != nullptr ? quoted_end : g_utf8_next_char (at);
      gunichar character = g_utf8_get_char (at);

      if (g_unichar_isspace (character) || g_unichar_type (character) == G_UNICODE_FORMAT)
        memset (copy + (at - sql), ' ', (size_t) (end - at));
      at = end;
    }

  return copy;
}

/* Returns the first token of @sql that is the identifier @name, or nullptr. */
static const char *
find_identifier (const char *sql, const char *name)
{
  const char *end = sql;

  for (const char *token; *(token = capture_query_skip_separators (end)) != '\0';)
    {
      bool is_quoted = strchr ("\"`[", *token) != nullptr;

      end = skip_quoted (token);
      if (end == nullptr)
        for (end = token + 1; is_identifier_byte (*token) && is_identifier_byte (*end);)
          end++;

      if (end - token == (gssize) strlen (name) + (is_quoted ? 2 : 0) &&
          g_ascii_strncasecmp (token + is_quoted, name, strlen (name)) == 0)
        return token;
    }

  return nullptr;
}

/* Appends the tables, or with @sql the columns of the tables that it names. */
static void
append_names (GString *message, sqlite3 *database, const char *sql)
{
  g_autoptr (GString) tables = g_string_new (nullptr);
  sqlite3_stmt *statement;
  bool has_columns = false;

  sqlite3_prepare_v2 (database,
                      "SELECT name, (SELECT group_concat (name, ', ') FROM pragma_table_info (tables.name)) "
                      "FROM sqlite_schema AS tables WHERE type = 'table'",
                      -1, &statement, nullptr);
  while (sqlite3_step (statement) == SQLITE_ROW)
    {
      const char *table = (const char *) sqlite3_column_text (statement, 0);

      g_string_append_printf (tables, "%s%s", tables->len > 0 ? ", " : "", table);
      if (sql == nullptr || find_identifier (sql, table) == nullptr)
        continue;

      g_string_append (message, ". ");
      g_string_append_printf (message, _ ("The columns of %s are: %s"), table,
                              (const char *) sqlite3_column_text (statement, 1));
      has_columns = true;
    }

  sqlite3_finalize (statement);
  if (!has_columns)
    {
      g_string_append (message, ". ");
      g_string_append_printf (message, _ ("The tables are: %s"), tables->str);
    }
}

char *
capture_query_describe_compile_error (sqlite3 *database, const char *sql, gssize *offset)
{
  g_autofree char *original = g_utf8_make_valid (sqlite3_errmsg (database), -1);
  GString *message = g_string_new (original);
  const char *name = strstr (original, ": ");
  bool is_unknown_table = g_str_has_prefix (original, "no such table: ");

  /* SQLite has no position for some errors, such as an unknown table, but their messages end with a name. */
  *offset = sqlite3_error_offset (database);
  if (*offset < 0 && name != nullptr)
    {
      const char *qualifier_end = strrchr (name, '.');
      const char *token = find_identifier (sql, qualifier_end != nullptr ? qualifier_end + 1 : name + 2);

      *offset = token != nullptr ? token - sql : -1;
    }
  else if (*offset < 0 && g_str_equal (original, "incomplete input"))
    for (*offset = (gssize) strlen (sql); *offset > 0 && g_ascii_isspace (sql[*offset - 1]);)
      (*offset)--;

  if (is_unknown_table)
    append_names (message, database, nullptr);
  else if (g_str_has_prefix (original, "no such column: "))
    {
      if (*offset >= 0 && (sql[*offset] == '"' ||
                           g_unichar_type (g_utf8_get_char (sql + *offset)) == G_UNICODE_INITIAL_PUNCTUATION))
        g_string_append_printf (message, ". %s", _ ("A string needs single quotes"));
      append_names (message, database, sql);
    }

  return g_string_free (message, false);
}

static const char *
find_line_start (const char *sql, const char *position)
{
  while (position > sql && position[-1] != '\n')
    position--;

  return position;
}

void
capture_query_set_error (GError **error, const char *sql, gssize offset, const char *message)
{
  guint line = 1;

  if (offset < 0)
    {
      g_set_error_literal (error, CAPTURE_ERROR, CAPTURE_ERROR_QUERY_INVALID, message);
      return;
    }

  for (gssize i = 0; i < offset; i++)
    line += sql[i] == '\n';

  const char *line_start = find_line_start (sql, sql + offset);
  g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_QUERY_INVALID, _ ("Line %u, column %u: %s"), line,
               (guint) g_utf8_strlen (line_start, sql + offset - line_start) + 1, message);
}

/* Returns at most EXCERPT_CONTEXT characters from one end of the text, made printable. */
static char *
format_context (const char *text, gsize size, bool keeps_end)
{
  g_autofree char *valid = g_strdelimit (g_utf8_make_valid (text, (gssize) size), "\t", ' ');
  glong length = g_utf8_strlen (valid, -1);
  glong n_omitted = MAX (length - EXCERPT_CONTEXT, 0);
  g_autofree char *kept =
      g_utf8_substring (valid, keeps_end ? n_omitted : 0, keeps_end ? length : length - n_omitted);
  g_autofree char *printable = capture_text_make_printable (kept);
  const char *ellipsis = n_omitted > 0 ? "…" : "";

  return g_strconcat (keeps_end ? ellipsis : "", printable, keeps_end ? "" : ellipsis, nullptr);
}

char *
capture_query_format_excerpt (const char *sql, gsize error_offset)
{
  const char *position = sql + MIN (error_offset, strlen (sql));
  const char *line_start = find_line_start (sql, position);
  g_autofree char *before = format_context (line_start, (gsize) (position - line_start), true);
  g_autofree char *after = format_context (position, strcspn (position, "\r\n"), false);

  return g_strdup_printf ("%s%s\n%*s^", before, after, (int) capture_text_get_display_width (before), "");
}
