/* The ->> operator on attributes. SQLite would parse the whole object of every row into a tree; this reads a
 * plain string or integer directly from the text, and leaves every other case to SQLite's own operator. */
#include "capture-query-private.h"

/* SQLite reads any other operand as a path. */
static bool
is_plain_key (const char *key)
{
  if (!g_ascii_isalpha (*key) && *key != '_')
    return false;
  while (g_ascii_isalnum (*key) || *key == '_')
    key++;

  return *key == '\0';
}

/* Returns the end of the string or scalar at @text, or nullptr for a container or a string with an escape. */
static const char *
skip_plain_value (const char *text)
{
  if (*text == '"')
    {
      for (text++; *text != '"'; text++)
        if (*text == '\\' || *text == '\0')
          return nullptr;
      return text + 1;
    }

  while (g_ascii_isalnum (*text) || *text == '-' || *text == '+' || *text == '.')
    text++;

  return *text == ',' || *text == '}' ? text : nullptr;
}

static bool
try_return_value (sqlite3_context *context, const char *value, const char *end)
{
  constexpr ptrdiff_t max_digits = 18;
  const char *digit = value + (*value == '-');
  int64_t magnitude = 0;

  if (*value == '"')
    {
      sqlite3_result_text (context, value + 1, (int) (end - value) - 2, SQLITE_TRANSIENT);
      return true;
    }

  if (end - digit > max_digits)
    return false;
  for (; g_ascii_isdigit (*digit); digit++)
    magnitude = magnitude * 10 + (*digit - '0');
  if (digit == end)
    sqlite3_result_int64 (context, *value == '-' ? -magnitude : magnitude);

  return digit == end;
}

static bool
try_extract (sqlite3_context *context, const char *object, const char *key)
{
  ptrdiff_t key_length = (ptrdiff_t) strlen (key);
  const char *end = object;

  while (*end != '}' && end[1] == '"')
    {
      const char *name = end + 1;
      const char *colon = skip_plain_value (name);

      if (colon == nullptr || (end = skip_plain_value (colon + 1)) == nullptr)
        return false;
      if (colon - name == key_length + 2 && memcmp (name + 1, key, (size_t) key_length) == 0)
        return try_return_value (context, colon + 1, end);
    }

  return *end == '}' || end[1] == '}';
}

void
capture_sql_extract_attribute (sqlite3_context *context, int argc, sqlite3_value **argv)
{
  const char *key =
      sqlite3_value_type (argv[1]) == SQLITE_TEXT ? (const char *) sqlite3_value_text (argv[1]) : nullptr;

  if (sqlite3_value_subtype (argv[0]) == CAPTURE_SQL_ATTRIBUTES_SUBTYPE &&
      sqlite3_value_type (argv[0]) == SQLITE_TEXT && key != nullptr && is_plain_key (key) &&
      try_extract (context, (const char *) sqlite3_value_text (argv[0]), key))
    return;

  sqlite3_stmt **statement = sqlite3_user_data (context);
  sqlite3 *database = sqlite3_context_db_handle (context);
  if ((*statement != nullptr ||
       sqlite3_prepare_v2 (database, "SELECT ? ->> ?", -1, statement, nullptr) == SQLITE_OK) &&
      sqlite3_bind_value (*statement, 1, argv[0]) == SQLITE_OK &&
      sqlite3_bind_value (*statement, 2, argv[1]) == SQLITE_OK && sqlite3_step (*statement) == SQLITE_ROW)
    sqlite3_result_value (context, sqlite3_column_value (*statement, 0));
  else
    sqlite3_result_error (context, sqlite3_errmsg (database), -1);

  sqlite3_reset (*statement);
}
