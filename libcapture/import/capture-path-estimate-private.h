/* Estimates a call tree from a call graph. A function's time is divided among its callees in the same
 * proportions on every path, as in gprof. The self times of a function's nodes add up to its own exactly. */
#pragma once

#include "writer/capture-writer.h"

typedef struct
{
  guint callee; /* an index of the functions */
  double time_ns;
} CaptureGraphCall;

typedef struct
{
  guint site;
  uint64_t call_count; /* 0 if it is unknown */
  int64_t self_ns;
  int64_t time_ns; /* including callees, with recursion counted once */
  double root_ns;  /* the part of that in calls that have no caller */
  GArray *calls;   /* CaptureGraphCall */
} CaptureGraphFunction;

/* Writes the tree of @functions (CaptureGraphFunction) as consecutive zones from time 0, and returns their
 * end. Each function gets at least one zone, and its first has its measured totals as attributes. */
int64_t capture_path_estimate_write (GArray *functions, CaptureWriter *writer, guint thread);
