/* A query owns a temporary SQLite connection, in which it runs one statement. */
#include "config.h"

#include "capture-query.h"

#include "capture-query-private.h"
#include "trace/capture-weight.h"
#include "capture-sql-relations-private.h"
#include "format/capture-span-attributes.h"
#include "query/capture-span-filter.h"

#include <glib/gi18n-lib.h>

/* About 50 µs of virtual machine instructions. */
constexpr int CANCELLATION_CHECK_INTERVAL = 2000;

struct _CaptureQuery
{
  CaptureSqlSnapshot *snapshot;
  sqlite3 *database;
  sqlite3_stmt *statement;
  GStrv column_names;
  guint catalog_tables; /* those that the statement reads */
  bool is_restricted;   /* the authorizer applies: while compiling, and from the first step on */
  bool is_denied;
  bool is_done;
};

static bool
is_action_allowed (int action, const char *first, const char *second)
{
  static const char *const pragmas[] = { "function_list", "table_info", "table_list", "table_xinfo",
                                         nullptr };

  switch (action)
    {
    case SQLITE_SELECT:
    case SQLITE_READ:
    case SQLITE_RECURSIVE:
      return true;
    case SQLITE_FUNCTION:
      return g_ascii_strcasecmp (second, "load_extension") != 0 &&
             g_ascii_strcasecmp (second, "fts3_tokenizer") != 0;
    case SQLITE_PRAGMA:
      for (guint i = 0; pragmas[i] != nullptr; i++)
        if (g_ascii_strcasecmp (first, pragmas[i]) == 0)
          return true;
      return false;
    case SQLITE_UPDATE:
      /* SQLite compiles such an update, and never runs it, when it declares a table such as json_each. */
      return g_str_equal (first, "sqlite_master");
    default:
      return false;
    }
}

static int
authorize_action (void *data,
                  int action,
                  const char *first,
                  const char *second,
                  const char *schema,
                  const char *view)
{
  CaptureQuery *self = data;

  if (!self->is_restricted)
    return SQLITE_OK;
  if (action == SQLITE_READ && first != nullptr)
    self->catalog_tables |= capture_sql_catalog_find_table (first);
  if (is_action_allowed (action, first, second))
    return SQLITE_OK;

  self->is_denied = true;
  return SQLITE_DENY;
}

static int
check_cancellation (void *data)
{
  return g_cancellable_is_cancelled (((CaptureQuery *) data)->snapshot->cancellable);
}

static int
open_database (CaptureQuery *self)
{
  /* An empty name is a private database that is in memory until it outgrows its cache. */
  int status = sqlite3_open_v2 ("", &self->database,
                                SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);

  if (status != SQLITE_OK)
    return status;

  /* Otherwise a misspelled column in double quotes would be a string. */
  sqlite3_db_config (self->database, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
  sqlite3_db_config (self->database, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  sqlite3_db_config (self->database, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, nullptr);
  sqlite3_limit (self->database, SQLITE_LIMIT_ATTACHED, 0);
  sqlite3_set_authorizer (self->database, authorize_action, self);
  sqlite3_progress_handler (self->database, CANCELLATION_CHECK_INTERVAL, check_cancellation, self);

  /* One transaction, which is never committed, creates and fills the tables. */
  status = sqlite3_exec (self->database, "BEGIN", nullptr, nullptr, nullptr);
  if (status == SQLITE_OK)
    status = capture_sql_create_functions (self->database);
  if (status == SQLITE_OK)
    status = capture_sql_create_virtual_tables (self->database, self->snapshot);

  return status == SQLITE_OK ? capture_sql_catalog_create_tables (self->database) : status;
}

/* Returns nullptr, or a description of the error at @offset. */
static char *
compile_statement (CaptureQuery *self, const char *text, gssize *offset)
{
  const char *tail;

  if (!g_utf8_validate (text, -1, &tail))
    {
      *offset = tail - text;
      return g_strdup (_ ("The query is not valid UTF-8"));
    }

  g_autofree char *sql = capture_query_normalize_spaces (text);
  self->is_restricted = true;
  int status = sqlite3_prepare_v2 (self->database, sql, -1, &self->statement, &tail);
  self->is_restricted = false;

  if (self->is_denied ||
      (status == SQLITE_OK ? !sqlite3_stmt_readonly (self->statement)
                           : g_str_has_suffix (sqlite3_errmsg (self->database), "may not be modified")))
    {
      *offset = capture_query_skip_separators (sql) - sql;
      return g_strdup (_ ("Queries are read-only: use SELECT, and WITH to name an intermediate result"));
    }

  if (status != SQLITE_OK)
    return capture_query_describe_compile_error (self->database, sql, offset);
  if (self->statement == nullptr)
    return g_strdup (_ ("The query is empty"));

  tail = capture_query_skip_separators (tail);
  if (*tail != '\0')
    {
      *offset = tail - sql;
      return g_strdup (_ ("A query is one statement, but a second one starts here"));
    }

  return sqlite3_bind_parameter_count (self->statement) > 0
             ? g_strdup (_ ("The query has a parameter, such as ? or :name. Replace it with its value"))
             : nullptr;
}

CaptureQuery *
capture_query_new (CaptureTrace *trace, const char *sql, gssize *error_offset, GError **error)
{
  g_autoptr (CaptureQuery) self = g_new0 (CaptureQuery, 1);
  g_autofree char *message = nullptr;
  gssize offset = -1;

  if (error_offset != nullptr)
    *error_offset = offset;
  if (capture_trace_get_info (trace).is_statistics_only &&
      !capture_trace_require_timeline (trace, "query", error))
    return nullptr;

  self->snapshot = capture_sql_snapshot_new (trace);
  int status = open_database (self);
  if (status == SQLITE_OK)
    message = compile_statement (self, sql, &offset);

  if (error_offset != nullptr)
    *error_offset = offset;
  if (status != SQLITE_OK)
    g_set_error_literal (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED, sqlite3_errstr (status));
  else if (message != nullptr)
    capture_query_set_error (error, sql, offset, message);
  if (status != SQLITE_OK || message != nullptr)
    return nullptr;

  /* SQLite frees its own copies if a step compiles the statement again. */
  self->column_names = g_new0 (char *, capture_query_get_column_count (self) + 1);
  for (guint i = 0; i < capture_query_get_column_count (self); i++)
    self->column_names[i] = g_strdup (sqlite3_column_name (self->statement, (int) i));

  return g_steal_pointer (&self);
}

void
capture_query_free (CaptureQuery *self)
{
  sqlite3_finalize (self->statement);
  sqlite3_close (self->database);
  capture_sql_snapshot_free (self->snapshot);
  g_strfreev (self->column_names);
  g_free (self);
}

guint
capture_query_get_column_count (CaptureQuery *self)
{
  return (guint) sqlite3_column_count (self->statement);
}

const char *
capture_query_get_column_name (CaptureQuery *self, guint column)
{
  g_return_val_if_fail (column < capture_query_get_column_count (self), nullptr);

  return self->column_names[column];
}

gboolean
capture_query_step (CaptureQuery *self, GCancellable *cancellable, GError **error)
{
  if (self->is_done)
    return false;

  self->snapshot->cancellable = cancellable;
  g_autoptr (GError) fill_error = nullptr;
  bool is_ready = self->is_restricted || capture_sql_catalog_fill_tables (self->database, self->snapshot,
                                                                          self->catalog_tables, &fill_error);

  self->is_restricted = true;
  int status = is_ready ? sqlite3_step (self->statement) : SQLITE_IOERR;
  self->snapshot->cancellable = nullptr;

  /* A row that was computed during a cancellation may be incomplete. */
  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    status = SQLITE_INTERRUPT;
  else if (status != SQLITE_ROW && status != SQLITE_DONE)
    {
      g_autofree char *message =
          g_utf8_make_valid (is_ready ? sqlite3_errmsg (self->database) : fill_error->message, -1);

      g_set_error (error, CAPTURE_ERROR,
                   status == SQLITE_ERROR ? CAPTURE_ERROR_QUERY_INVALID : CAPTURE_ERROR_FAILED,
                   _ ("The query failed: %s"), message);
    }

  self->is_done = status != SQLITE_ROW;
  return !self->is_done;
}

CaptureQueryType
capture_query_get_type (CaptureQuery *self, guint column)
{
  static const CaptureQueryType types[] = {
    [SQLITE_NULL] = CAPTURE_QUERY_NULL,  [SQLITE_INTEGER] = CAPTURE_QUERY_INTEGER,
    [SQLITE_FLOAT] = CAPTURE_QUERY_REAL, [SQLITE_TEXT] = CAPTURE_QUERY_TEXT,
    [SQLITE_BLOB] = CAPTURE_QUERY_BLOB,
  };

  return types[sqlite3_column_type (self->statement, (int) column)];
}

int64_t
capture_query_get_integer (CaptureQuery *self, guint column)
{
  return sqlite3_column_int64 (self->statement, (int) column);
}

double
capture_query_get_real (CaptureQuery *self, guint column)
{
  return sqlite3_column_double (self->statement, (int) column);
}

const char *
capture_query_get_text (CaptureQuery *self, guint column, gsize *size)
{
  const char *text = (const char *) sqlite3_column_text (self->statement, (int) column);

  if (size != nullptr)
    *size = (gsize) sqlite3_column_bytes (self->statement, (int) column);

  return text;
}

CaptureSpan *
capture_query_find_span (CaptureQuery *self, int64_t id)
{
  g_auto (CaptureSqlSpan) row = capture_sql_snapshot_find_span (self->snapshot, id);

  if (row.block == nullptr || (capture_sql_span_get_decoded (row)->flags & CAPTURE_SPAN_PLACEHOLDER) ||
      capture_stream_get_class (row.block->location.stream->view.id.kind)->is_observed)
    return nullptr;

  CaptureSpan *span = capture_span_new ();
  capture_spans_get_span (row.block->spans, row.index, capture_sql_span_get_end (row), span);
  if (!capture_sql_node_is_open (&row.block->location))
    span->serial = capture_block_get_span_serial (&row.block->location.node, row.index);

  return span;
}

int
capture_query_find_id_column (CaptureQuery *self)
{
  static const char *const id_names[] = { "id", "span_id", "parent_id", nullptr };
  static const char *const catalog_tables[] = { "threads", "processes", nullptr };

  for (int i = 0; i < sqlite3_column_count (self->statement); i++)
    {
      /* An expression, such as `min(id) AS id`, has no table. */
      const char *table = sqlite3_column_table_name (self->statement, i);
      const char *name =
          table != nullptr ? sqlite3_column_origin_name (self->statement, i) : self->column_names[i];

      if (g_strv_contains (id_names, name) && (table == nullptr || !g_strv_contains (catalog_tables, table)))
        return i;
    }

  return -1;
}

void
capture_query_append_sql (GString *sql, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  char *text = sqlite3_vmprintf (format, arguments);
  va_end (arguments);

  g_string_append (sql, text);
  sqlite3_free (text);
}
