/* A workload for measuring the accuracy of prof-trace diff: SQLite and zstd calls in zones.
 *
 * usage: diff-workload [ZONE PERCENT]
 * With arguments, each span of ZONE is extended by PERCENT of its own duration. ZONE may be "all". */
#include <capture.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zstd.h>

#define N_TRANSACTIONS 250
#define ROWS_PER_TRANSACTION 20

static const char *slowed_zone = "";
static double slowdown;

static double
get_time_ns (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return (double) now.tv_sec * 1e9 + (double) now.tv_nsec;
}

static void
extend_span (const char *zone, double start_ns)
{
  double now_ns = get_time_ns ();
  double end_ns = now_ns + (strcmp (zone, slowed_zone) == 0 || strcmp (slowed_zone, "all") == 0
                                ? slowdown * (now_ns - start_ns)
                                : 0);

  while (now_ns < end_ns)
    now_ns = get_time_ns ();
}

#define RUN_IN_ZONE(zone, statement)                                                                         \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_SCOPE (zone);                                                                                  \
      double start_ns = get_time_ns ();                                                                      \
      statement;                                                                                             \
      extend_span (zone, start_ns);                                                                          \
    }                                                                                                        \
  while (0)

static sqlite3_stmt *
prepare_statement (sqlite3 *database, const char *sql)
{
  sqlite3_stmt *statement;

  if (sqlite3_prepare_v2 (database, sql, -1, &statement, nullptr) != SQLITE_OK)
    {
      fprintf (stderr, "Cannot prepare %s: %s\n", sql, sqlite3_errmsg (database));
      exit (1);
    }

  return statement;
}

static void
run_statement (sqlite3_stmt *statement, int key)
{
  sqlite3_bind_int (statement, 1, key);
  while (sqlite3_step (statement) == SQLITE_ROW)
    continue;
  sqlite3_reset (statement);
}

int
main (int argc, char **argv)
{
  ZSTD_CCtx *compressor = ZSTD_createCCtx ();
  ZSTD_DCtx *decompressor = ZSTD_createDCtx ();
  sqlite3 *database;
  char text[4096];
  char compressed[8192];
  size_t size = 0;
  int n_rows = 0;

  if (argc == 3)
    {
      slowed_zone = argv[1];
      slowdown = strtod (argv[2], nullptr) / 100;
    }

  sqlite3_open (":memory:", &database);
  sqlite3_exec (database, "CREATE TABLE t (id INTEGER PRIMARY KEY, k, v); CREATE INDEX i ON t (k)", nullptr,
                nullptr, nullptr);
  sqlite3_stmt *insert =
      prepare_statement (database, "INSERT INTO t VALUES (?1, ?1 * 7919 % 10007, hex (?1 * ?1))");
  sqlite3_stmt *lookup = prepare_statement (database, "SELECT v FROM t WHERE id = ?1");
  sqlite3_stmt *update = prepare_statement (database, "UPDATE t SET k = k + 1 WHERE id = ?1");
  sqlite3_stmt *scan =
      prepare_statement (database, "SELECT v FROM t WHERE id > ?1 - 100 ORDER BY v LIMIT 10");

  for (int i = 0; i < N_TRANSACTIONS; i++)
    {
      CAPTURE_SCOPE ("transaction");

      sqlite3_exec (database, "BEGIN", nullptr, nullptr, nullptr);
      for (int j = 0; j < ROWS_PER_TRANSACTION; j++)
        {
          RUN_IN_ZONE ("insert", run_statement (insert, ++n_rows));
          RUN_IN_ZONE ("lookup", run_statement (lookup, 1 + (int) (random () % n_rows)));
        }
      for (int j = 0; j < 4; j++)
        RUN_IN_ZONE ("update", run_statement (update, 1 + (int) (random () % n_rows)));
      RUN_IN_ZONE ("commit", sqlite3_exec (database, "COMMIT", nullptr, nullptr, nullptr));
      RUN_IN_ZONE ("prepare",
                   sqlite3_finalize (prepare_statement (database, "SELECT max (v) FROM t GROUP BY k")));
      RUN_IN_ZONE ("scan", run_statement (scan, n_rows));

      for (size_t length = 0; length + 32 < sizeof text;)
        length += (size_t) sprintf (text + length, "row %d holds %d; ", (int) (random () % 100),
                                    (int) (random () % 1000));
      RUN_IN_ZONE ("compress",
                   size = ZSTD_compressCCtx (compressor, compressed, sizeof compressed, text, 4000, 3));
      RUN_IN_ZONE ("decompress", ZSTD_decompressDCtx (decompressor, text, sizeof text, compressed, size));
    }

  return 0;
}
