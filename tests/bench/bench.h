/* The parts of the benchmark. Each prints its own results, and fails if the measured operation does. */
#pragma once

#include "capture-trace.h"

typedef struct
{
  gint64 n_zones;   /* in each round of the probes' part */
  gint64 n_spans;   /* in the queries' trace */
  double seconds;   /* of the long recordings */
  double megabytes; /* of the JSON that is imported */
  char *directory;
  char *path; /* of a file in the directory, for a part to overwrite; it is removed afterwards */
} BenchOptions;

bool bench_probes (const BenchOptions *options, GError **error);
bool bench_statistics (const BenchOptions *options, GError **error);
bool bench_kinds (const BenchOptions *options, GError **error);
bool bench_windows (const BenchOptions *options, GError **error);
bool bench_idle (const BenchOptions *options, GError **error);
bool bench_peers (const BenchOptions *options, GError **error);
bool bench_soak (const BenchOptions *options, GError **error);
bool bench_python (const BenchOptions *options, GError **error);
bool bench_tracer (const BenchOptions *options, GError **error);
bool bench_queries (const BenchOptions *options, GError **error);
bool bench_sql (const BenchOptions *options, GError **error);
bool bench_rebuild (const BenchOptions *options, GError **error);
bool bench_merge (const BenchOptions *options, GError **error);
bool bench_report (const BenchOptions *options, GError **error);
bool bench_convert (const BenchOptions *options, GError **error);
bool bench_import (const BenchOptions *options, GError **error);
bool bench_observe (const BenchOptions *options, GError **error);
bool bench_query_observations (const BenchOptions *options, GError **error);
bool bench_stalls (const BenchOptions *options, GError **error);
bool bench_paint (const BenchOptions *options, GError **error);
bool bench_window (const BenchOptions *options, GError **error);
bool bench_live (const BenchOptions *options, GError **error);
bool bench_shapes (const BenchOptions *options, GError **error);

/* Part of the queries: on the trace at @path. */
bool bench_find (const char *path, GError **error);

/* Sorts @values, so the largest is then the last. */
double bench_compute_median (double *values, guint n_values);

/* Ends a line with the target @limit, and whether @value meets it. */
void bench_print_target (double value, double limit, const char *unit);

bool bench_check_space (const char *directory, double n_spans, GError **error);

/* Fails if @trace lacks spans, which would make a result look better than it is. */
bool bench_check_spans (CaptureTrace *trace, int64_t n_expected, GError **error);
