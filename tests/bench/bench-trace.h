/* Generates large traces through the real writer. A shape and a size always give the same trace. */
#pragma once

#include "bench.h"

G_BEGIN_DECLS

typedef enum
{
  BENCH_SHAPE_DEFAULT, /* 8 threads, 200 events, 12 deep */
  BENCH_SHAPE_THREADS,
  BENCH_SHAPE_EVENTS,
  BENCH_SHAPE_NODES,
  BENCH_SHAPE_DEEP,
  BENCH_SHAPE_ASYNC,
  BENCH_SHAPE_OBSERVED, /* see bench_count_samples() */
  BENCH_N_SHAPES,
} BenchShape;

/* The size of the non-default shapes, and of the trace with which a larger one is compared. */
#define BENCH_N_SMALL_SPANS 10000000

/* Such as “1,000 threads”. */
const char *bench_shape_describe (BenchShape shape);

/* The number of samples, of context switches and of spans in a BENCH_SHAPE_OBSERVED of size @n_spans. A
 * billion spans correspond to a day at 1 kHz. */
int64_t bench_count_samples (int64_t n_spans);

/* Returns the path of a trace of exactly @n_spans, which is written on first use. The file is unlinked, so it
 * is freed however this process ends. Child processes can open the path too. */
const char *
bench_provide_trace (const BenchOptions *options, BenchShape shape, int64_t n_spans, GError **error);

G_END_DECLS
