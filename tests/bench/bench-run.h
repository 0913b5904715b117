/* Runs one of the measured programs, and reads what it writes. */
#pragma once

#include "bench.h"
#include "record/capture-recorder.h"

typedef enum
{
  BENCH_IDLE,
  BENCH_RECORDED,      /* launched by the real collector, which is this process */
  BENCH_SELF_RECORDED, /* with CAPTURE_OUTPUT */
  BENCH_FLIGHT,        /* with CAPTURE_FLIGHT, and no collector */
} BenchMode;

/* The cost of a recording. */
typedef struct
{
  double collector_ns; /* CPU time, from launch to closed file */
  double file_bytes;
  double index_bytes;
} BenchRecordingCost;

typedef struct
{
  const char *const *argv;
  int64_t n_zones; /* the number that it emits, which the trace must contain */
  void *output;    /* receives its standard output, which must have exactly @size bytes */
  size_t size;
} BenchProgram;

/* @recording_cost may be nullptr. */
bool bench_run (const BenchOptions *options,
                BenchMode mode,
                BenchProgram subject,
                BenchRecordingCost *recording_cost,
                GError **error);

/* The steps of a recorded run, for a part that monitors it. */
CaptureRecorder *bench_launch (const BenchOptions *options, const char *const *argv, GError **error);
bool bench_read_output (GSubprocess *program, void *output, size_t size, GError **error);

/* The number after "@name:" in one of the kernel's lists, such as /proc/self/status; or -1. */
double bench_find_field (const char *list, const char *name);
