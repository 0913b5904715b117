/* The tables that the index does not serve: definitions, which are few, and flows, which must be paired
 * first. They are ordinary tables, so they get SQLite's indexes for joins, and spill to its temporary file.
 */
#include "capture-query-private.h"

#include "base/capture-io.h"
#include "query/capture-flow.h"

/* Runs @insert for each row. May stop early without setting @error if that statement fails. */
typedef bool FillFunc (sqlite3_stmt *insert, CaptureSqlSnapshot *snapshot, GError **error);

typedef struct
{
  const char *name;
  const char *columns;
  const char *parameters;
  FillFunc *fill;
} CatalogTable;

static void
bind_optional (sqlite3_stmt *insert, int parameter, int64_t value)
{
  if (value >= 0)
    sqlite3_bind_int64 (insert, parameter, value);
  else
    sqlite3_bind_null (insert, parameter);
}

static bool
bind_thread (sqlite3_stmt *insert, CaptureCatalog *catalog, guint id)
{
  CaptureThread thread;
  CaptureProcess process;

  if (!capture_catalog_get_thread (catalog, id, &thread) ||
      !capture_catalog_get_process (catalog, thread.process, &process))
    return false;

  sqlite3_bind_int64 (insert, 1, id);
  sqlite3_bind_int64 (insert, 2, process.id);
  sqlite3_bind_int64 (insert, 3, process.pid);
  sqlite3_bind_int64 (insert, 4, thread.tid);
  sqlite3_bind_text (insert, 5, thread.name, -1, SQLITE_STATIC);
  sqlite3_bind_int64 (insert, 6, thread.start_ns);
  sqlite3_bind_int64 (insert, 7, thread.end_ns);
  return true;
}

static bool
bind_process (sqlite3_stmt *insert, CaptureCatalog *catalog, guint id)
{
  CaptureProcess process;

  if (!capture_catalog_get_process (catalog, id, &process))
    return false;

  sqlite3_bind_int64 (insert, 1, id);
  sqlite3_bind_int64 (insert, 2, process.pid);
  sqlite3_bind_text (insert, 3, process.name, -1, SQLITE_STATIC);
  sqlite3_bind_text (insert, 4, process.host, -1, SQLITE_STATIC);
  bind_optional (insert, 5, process.rank);
  bind_optional (insert, 6, process.device);
  sqlite3_bind_int64 (insert, 7, process.end_ns);
  return true;
}

static bool
insert_row (sqlite3_stmt *insert)
{
  sqlite3_step (insert);
  return sqlite3_reset (insert) == SQLITE_OK;
}

static bool
fill_threads (sqlite3_stmt *insert, CaptureSqlSnapshot *snapshot, GError **error)
{
  for (guint id = 0; bind_thread (insert, snapshot->catalog, id) && insert_row (insert);)
    id++;

  return true;
}

static bool
fill_processes (sqlite3_stmt *insert, CaptureSqlSnapshot *snapshot, GError **error)
{
  for (guint id = 0; bind_process (insert, snapshot->catalog, id) && insert_row (insert);)
    id++;

  return true;
}

static void
bind_flow_end (sqlite3_stmt *insert, int first_parameter, const CaptureFlowEnd *end)
{
  sqlite3_bind_int64 (insert, first_parameter, end->time_ns);
  sqlite3_bind_int64 (insert, first_parameter + 1, end->thread);
  sqlite3_bind_text (insert, first_parameter + 2, end->site != nullptr ? end->site->event->name : nullptr, -1,
                     SQLITE_STATIC);
  bind_optional (insert, first_parameter + 3, end->site != nullptr ? end->span_start_ns : -1);
}

static bool
insert_flow (const CaptureFlow *flow, gpointer insert)
{
  if (flow->out.is_imported)
    sqlite3_bind_null (insert, 1);
  else
    sqlite3_bind_int64 (insert, 1, (int64_t) flow->out.id);
  sqlite3_bind_int64 (insert, 2, flow->in.time_ns - flow->out.time_ns);
  bind_flow_end (insert, 3, &flow->out);
  bind_flow_end (insert, 7, &flow->in);

  return insert_row (insert);
}

static bool
fill_flows (sqlite3_stmt *insert, CaptureSqlSnapshot *snapshot, GError **error)
{
  return capture_trace_foreach_flow (snapshot->trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, insert_flow, insert,
                                     snapshot->cancellable, error);
}

static const CatalogTable catalog_tables[] = {
  { "threads",
    "id INTEGER PRIMARY KEY, process_id INTEGER, pid INTEGER, tid INTEGER, name TEXT, start_ns INTEGER, "
    "end_ns INTEGER",
    "?,?,?,?,?,?,?", fill_threads },
  { "processes",
    "id INTEGER PRIMARY KEY, pid INTEGER, name TEXT, host TEXT, rank INTEGER, device INTEGER, end_ns INTEGER",
    "?,?,?,?,?,?,?", fill_processes },
  { "flows",
    "flow_id INTEGER, delay_ns INTEGER, "
    "out_ns INTEGER, out_thread_id INTEGER, out_name TEXT, out_start_ns INTEGER, "
    "in_ns INTEGER, in_thread_id INTEGER, in_name TEXT, in_start_ns INTEGER",
    "?,?,?,?,?,?,?,?,?,?", fill_flows },
};

int
capture_sql_catalog_create_tables (sqlite3 *database)
{
  int status = SQLITE_OK;

  for (guint i = 0; i < G_N_ELEMENTS (catalog_tables) && status == SQLITE_OK; i++)
    {
      g_autofree char *sql =
          g_strdup_printf ("CREATE TABLE %s (%s)", catalog_tables[i].name, catalog_tables[i].columns);

      status = sqlite3_exec (database, sql, nullptr, nullptr, nullptr);
    }

  return status;
}

guint
capture_sql_catalog_find_table (const char *name)
{
  for (guint i = 0; i < G_N_ELEMENTS (catalog_tables); i++)
    if (g_ascii_strcasecmp (name, catalog_tables[i].name) == 0)
      return 1U << i;

  return 0;
}

static bool
fill_table (sqlite3 *database, CaptureSqlSnapshot *snapshot, const CatalogTable *table, GError **error)
{
  g_autofree char *sql = g_strdup_printf ("INSERT INTO %s VALUES (%s)", table->name, table->parameters);
  sqlite3_stmt *insert;
  bool is_filled = sqlite3_prepare_v2 (database, sql, -1, &insert, nullptr) != SQLITE_OK ||
                   table->fill (insert, snapshot, error);

  if (is_filled && sqlite3_errcode (database) != SQLITE_OK)
    is_filled = capture_set_failed_error (error, "%s", sqlite3_errmsg (database));

  sqlite3_finalize (insert);
  return is_filled;
}

bool
capture_sql_catalog_fill_tables (sqlite3 *database,
                                 CaptureSqlSnapshot *snapshot,
                                 guint tables,
                                 GError **error)
{
  for (guint i = 0; i < G_N_ELEMENTS (catalog_tables); i++)
    if ((tables & 1U << i) && !fill_table (database, snapshot, &catalog_tables[i], error))
      return false;

  return true;
}
