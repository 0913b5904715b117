/* The parts of a query's SQLite connection. Those that return int return an SQLite result code. */
#pragma once

#include "capture-sql-snapshot-private.h"

#include <sqlite3.h>

/* capture-sql-module.c: creates the virtual tables, which borrow @snapshot. */
int capture_sql_create_virtual_tables (sqlite3 *database, CaptureSqlSnapshot *snapshot);

/* capture-sql-catalog.c: the tables of definitions, such as threads, are ordinary tables. They are created
 * empty, and only those that a query reads are filled. @tables is a mask of the bits that _find_table()
 * returns, which is 0 for any other table. */
int capture_sql_catalog_create_tables (sqlite3 *database);
guint capture_sql_catalog_find_table (const char *name);
bool capture_sql_catalog_fill_tables (sqlite3 *database,
                                      CaptureSqlSnapshot *snapshot,
                                      guint tables,
                                      GError **error);

/* capture-sql-json.c: the ->> operator for a column of a virtual table. It has a fast path for a value with
 * this subtype, which must be a valid JSON object. Its user data is an sqlite3_stmt **, initially null, which
 * the caller finalizes. */
constexpr guint CAPTURE_SQL_ATTRIBUTES_SUBTYPE = 'A';
void capture_sql_extract_attribute (sqlite3_context *context, int argc, sqlite3_value **argv);

/* capture-sql-functions.c */
int capture_sql_create_functions (sqlite3 *database);

/* capture-query-error.c: sets @error to @message, preceded by the line and column of @offset in @sql unless
 * that is negative. */
void capture_query_set_error (GError **error, const char *sql, gssize offset, const char *message);

/* Returns a description of the last error of @database, which was in compiling @sql, with the valid names if
 * one is unknown. Sets @offset to its position, or to -1. */
char *capture_query_describe_compile_error (sqlite3 *database, const char *sql, gssize *offset);

/* Returns a copy of the valid UTF-8 @sql with the same offsets, in which each byte of a no-break space, or of
 * another invisible character outside quotes, is a space. SQLite would take those for part of an identifier.
 */
char *capture_query_normalize_spaces (const char *sql);

/* Returns the first token of @sql, after any white space, comments and semicolons. */
const char *capture_query_skip_separators (const char *sql);
