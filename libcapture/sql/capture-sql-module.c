/* The SQLite virtual table module: plans a scan of a table, and runs it. */
#include "capture-query-private.h"
#include "capture-sql-groups-private.h"

/* The planner needs only the ratios between plans, so every table is taken to have this many rows. */
constexpr double ESTIMATED_ROW_COUNT = 1e7;

/* With a greater LIMIT, SQLite's sorter is used, since it can spill to disk. */
constexpr int64_t MAX_PAGE_SIZE = 100000;

typedef struct
{
  sqlite3_vtab base;
  CaptureSqlSnapshot *snapshot;
  const CaptureSqlTable *table;
  GArray *plans; /* Plan, by idxNum */
  sqlite3_stmt *json_operator;
} VirtualTable;

typedef struct
{
  sqlite3_vtab_cursor base;
  const CaptureSqlTable *table;
  CaptureSqlSnapshot *snapshot;
  CaptureSqlScan *scan;
  CaptureSqlGroups *groups; /* or nullptr */

  /* One of these is the current row, and neither at the end. */
  CaptureSqlRow *row;
  const CaptureSqlCell *cells;
} Cursor;

/* How a constraint's operand is used. */
typedef struct
{
  CaptureSqlField field;
  int operator;
  bool is_list;
} Operand;

constexpr guint MAX_OPERANDS = 32;

typedef struct
{
  CaptureSqlOrder order;
  guint page_size;
  CaptureSqlGrouping grouping;
  Operand operands[MAX_OPERANDS];
} Plan;

static int
connect_table (sqlite3 *database,
               void *snapshot,
               int argc,
               const char *const *argv,
               sqlite3_vtab **result,
               char **message)
{
  const CaptureSqlTable *table = capture_sql_tables;
  g_autoptr (GString) schema = g_string_new ("CREATE TABLE x");

  while (table->name != nullptr && !g_str_equal (table->name, argv[2]))
    table++;
  if (table->name == nullptr)
    return SQLITE_ERROR;

  for (const CaptureSqlColumn *column = table->columns; column->name != nullptr; column++)
    g_string_append_printf (schema, "%c%s %s", column == table->columns ? '(' : ',', column->name,
                            column->type);

  /* SQLite removes duplicates by this key where it combines the scans for the terms of an OR. */
  g_string_append_printf (schema, ",PRIMARY KEY(%s)) WITHOUT ROWID", table->primary_key);

  int status = sqlite3_declare_vtab (database, schema->str);
  if (status == SQLITE_OK)
    *result = g_memdup2 (&(VirtualTable){ .snapshot = snapshot,
                                          .table = table,
                                          .plans = g_array_new (false, false, sizeof (Plan)) },
                         sizeof (VirtualTable));

  return status;
}

/* A module whose xCreate is its xConnect would also be a table under its own name. */
static int
create_table (sqlite3 *database,
              void *snapshot,
              int argc,
              const char *const *argv,
              sqlite3_vtab **result,
              char **message)
{
  return connect_table (database, snapshot, argc, argv, result, message);
}

static int
disconnect_table (sqlite3_vtab *table)
{
  sqlite3_free (table->zErrMsg);
  sqlite3_finalize (((VirtualTable *) table)->json_operator);
  g_array_unref (((VirtualTable *) table)->plans);
  g_free (table);
  return SQLITE_OK;
}

/* Returns the LIMIT plus the OFFSET of the query, or -1 unless SQLite offers them as constants. */
static int64_t
get_row_limit (sqlite3_index_info *info)
{
  int64_t limit = -1;
  int64_t offset = 0;

  for (int i = 0; i < info->nConstraint; i++)
    {
      int operator = info->aConstraint[i].op;
      sqlite3_value *value;

      if (operator != SQLITE_INDEX_CONSTRAINT_LIMIT && operator != SQLITE_INDEX_CONSTRAINT_OFFSET)
        continue;
      if (sqlite3_vtab_rhs_value (info, i, &value) != SQLITE_OK || sqlite3_value_int64 (value) < 0)
        return -1;

      *(operator == SQLITE_INDEX_CONSTRAINT_LIMIT ? &limit : &offset) =
          MIN (sqlite3_value_int64 (value), G_MAXINT);
    }

  return limit >= 0 ? limit + offset : -1;
}

static bool
plan_order (const CaptureSqlTable *table, const sqlite3_index_info *info, int64_t row_limit, Plan *plan)
{
  const struct sqlite3_index_orderby *term = info->aOrderBy;

  if (info->nOrderBy != 1 || term->iColumn < 0 || row_limit > MAX_PAGE_SIZE ||
      table->parts != CAPTURE_PARTS_NONE)
    return false;

  CaptureSqlField field = table->columns[term->iColumn].field;
  if (field == CAPTURE_FIELD_START)
    plan->order = term->desc ? CAPTURE_SQL_LATEST_FIRST : CAPTURE_SQL_EARLIEST_FIRST;
  else if (field == CAPTURE_FIELD_DURATION && term->desc)
    plan->order = CAPTURE_SQL_LONGEST_FIRST;

  plan->page_size = (guint) row_limit;
  return plan->order != CAPTURE_SQL_UNORDERED;
}

static bool
plan_grouping (const CaptureSqlTable *table, const sqlite3_index_info *info, Plan *plan)
{
  CaptureSqlGrouping grouping = { (guint) info->nOrderBy, .used_columns = info->colUsed };

  if (grouping.n_keys == 0 || grouping.n_keys > CAPTURE_SQL_MAX_KEYS)
    return false;

  for (guint i = 0; i < grouping.n_keys; i++)
    {
      int column = info->aOrderBy[i].iColumn;

      if (column < 0 || !capture_sql_field_is_path_constant (table->columns[column].field))
        return false;
      grouping.key_columns[i] = (guint8) column;
      grouping.is_descending[i] = info->aOrderBy[i].desc;
    }

  plan->grouping = grouping;
  return true;
}

static int
choose_plan (sqlite3_vtab *base, sqlite3_index_info *info)
{
  const CaptureSqlTable *table = ((VirtualTable *) base)->table;
  double row_count = ESTIMATED_ROW_COUNT;
  Plan plan = {};
  guint n_operands = 0;

  for (int i = 0; i < info->nConstraint && n_operands < MAX_OPERANDS; i++)
    {
      const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];

      if (!constraint->usable || constraint->iColumn < 0 || constraint->op == SQLITE_INDEX_CONSTRAINT_LIMIT ||
          constraint->op == SQLITE_INDEX_CONSTRAINT_OFFSET)
        continue;

      CaptureSqlField field = table->columns[constraint->iColumn].field;
      double selectivity = capture_sql_filter_estimate_selectivity (field, constraint->op);
      if (selectivity == 1 || sqlite3_stricmp (sqlite3_vtab_collation (info, i), "BINARY") != 0)
        continue;

      bool is_list = capture_sql_filter_accepts_list (field) && sqlite3_vtab_in (info, i, 1);
      plan.operands[n_operands++] = (Operand){ field, constraint->op, is_list };
      info->aConstraintUsage[i].argvIndex = (int) n_operands;
      row_count *= selectivity;
    }

  /* A lookup is usually the inner loop of a join, whose order SQLite does not use. */
  int64_t row_limit = get_row_limit (info);
  info->orderByConsumed = row_limit >= 0 ? plan_order (table, info, row_limit, &plan)
                                         : row_count > 1000 && plan_grouping (table, info, &plan);
  info->estimatedRows = (sqlite3_int64) row_count + 1;
  info->estimatedCost = row_count + 1;

  GArray *plans = ((VirtualTable *) base)->plans;
  info->idxNum = (int) plans->len;
  g_array_append_val (plans, plan);

  return SQLITE_OK;
}

static int
open_cursor (sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
  const VirtualTable *table = (VirtualTable *) base;
  Cursor *self = g_new0 (Cursor, 1);

  self->table = table->table;
  self->snapshot = table->snapshot;
  self->scan = capture_sql_scan_new (table->snapshot, table->table);
  *result = &self->base;

  return SQLITE_OK;
}

static int
close_cursor (sqlite3_vtab_cursor *base)
{
  Cursor *self = (Cursor *) base;

  g_clear_pointer (&self->groups, capture_sql_groups_free);
  capture_sql_scan_free (self->scan);
  g_free (self);

  return SQLITE_OK;
}

/* Takes ownership of @error, which may be nullptr. */
static int
finish_scan (Cursor *self, GError *error)
{
  if (error == nullptr)
    return g_cancellable_is_cancelled (self->snapshot->cancellable) ? SQLITE_INTERRUPT : SQLITE_OK;

  sqlite3_free (self->base.pVtab->zErrMsg);
  self->base.pVtab->zErrMsg = sqlite3_mprintf ("%s", error->message);
  g_error_free (error);

  return SQLITE_IOERR;
}

static int
advance_cursor (sqlite3_vtab_cursor *base)
{
  Cursor *self = (Cursor *) base;
  GError *error = nullptr;

  if (self->groups != nullptr)
    self->cells = capture_sql_groups_read_row (self->groups, &error);
  else
    self->row = capture_sql_scan_read_row (self->scan);

  return self->cells != nullptr || self->row != nullptr ? SQLITE_OK : finish_scan (self, error);
}

static int
start_cursor (sqlite3_vtab_cursor *base,
              int plan_index,
              const char *plan_text,
              int argc,
              sqlite3_value **argv)
{
  Cursor *self = (Cursor *) base;
  const Plan *plan = &g_array_index (((VirtualTable *) base->pVtab)->plans, Plan, plan_index);
  CaptureSqlFilter *filter = capture_sql_scan_reset (self->scan);
  GError *error = nullptr;

  g_clear_pointer (&self->groups, capture_sql_groups_free);
  self->row = nullptr;
  self->cells = nullptr;
  for (int i = 0; i < argc; i++)
    capture_sql_filter_add_constraint (filter, plan->operands[i].field, plan->operands[i].operator, argv[i],
                                       plan->operands[i].is_list);

  capture_sql_scan_start (self->scan, plan->order, plan->page_size);
  if (plan->grouping.n_keys > 0)
    self->groups = capture_sql_groups_new (self->scan, self->table, &plan->grouping, &error);

  return error == nullptr ? advance_cursor (base) : finish_scan (self, error);
}

static int
is_at_end (sqlite3_vtab_cursor *base)
{
  return ((Cursor *) base)->row == nullptr && ((Cursor *) base)->cells == nullptr;
}

static int
get_column (sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
  Cursor *self = (Cursor *) base;
  CaptureSqlCell cell = self->cells != nullptr
                            ? self->cells[column]
                            : capture_sql_row_get_field (self->row, self->table->columns[column].field);

  if (cell.type == SQLITE_INTEGER)
    sqlite3_result_int64 (context, cell.integer);
  else if (cell.type == SQLITE_FLOAT)
    sqlite3_result_double (context, cell.real);
  else if (cell.type == SQLITE_TEXT)
    sqlite3_result_text (context, cell.text, -1, cell.is_static ? SQLITE_STATIC : SQLITE_TRANSIENT);

  if (self->table->columns[column].field == CAPTURE_FIELD_ATTRIBUTES)
    sqlite3_result_subtype (context, CAPTURE_SQL_ATTRIBUTES_SUBTYPE);

  return SQLITE_OK;
}

static int
find_overload (sqlite3_vtab *base,
               int argc,
               const char *name,
               void (**function) (sqlite3_context *, int, sqlite3_value **),
               void **user_data)
{
  if (argc != 2 || !g_str_equal (name, "->>"))
    return 0;

  *function = capture_sql_extract_attribute;
  *user_data = &((VirtualTable *) base)->json_operator;
  return 1;
}

static const sqlite3_module module = {
  .xCreate = create_table,
  .xConnect = connect_table,
  .xBestIndex = choose_plan,
  .xDisconnect = disconnect_table,
  .xDestroy = disconnect_table,
  .xOpen = open_cursor,
  .xClose = close_cursor,
  .xFilter = start_cursor,
  .xNext = advance_cursor,
  .xEof = is_at_end,
  .xColumn = get_column,
  .xFindFunction = find_overload,
};

int
capture_sql_create_virtual_tables (sqlite3 *database, CaptureSqlSnapshot *snapshot)
{
  int status = sqlite3_create_module (database, "trace", &module, snapshot);

  for (const CaptureSqlTable *table = capture_sql_tables; table->name != nullptr && status == SQLITE_OK;
       table++)
    {
      g_autofree char *sql = g_strdup_printf ("CREATE VIRTUAL TABLE %s USING trace", table->name);

      status = sqlite3_exec (database, sql, nullptr, nullptr, nullptr);
    }

  return status;
}
