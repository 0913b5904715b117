/* Finds traces that contain the same processes, so that a merge drops the results of earlier merges. */
#pragma once

#include "edit/capture-merge.h"

typedef struct
{
  char *key; /* see capture_process_format_key() */
  char *host;
  char *role;      /* its rank and name, which another run repeats */
  bool is_running; /* at the end of the trace */
  bool is_pseudo;
  int64_t start_ns; /* of its first thread */
} CaptureOverlapProcess;

/* The properties of a trace that the detection needs, so that the trace need not stay open. */
typedef struct
{
  char *name;
  GArray *processes; /* CaptureOverlapProcess */
  uint64_t n_spans;
  int64_t wall_start_ns; /* 0 if it is not known */
  int64_t duration_ns;
  int64_t rank;    /* of its first process that is no pseudo-process; -1 for none */
  uint64_t run_id; /* 0 if it is not known */
  guint n_warnings;
  guint run;      /* see capture_run_detector_assign_runs() */
  GArray *ranges; /* CaptureMergeRange, if a trigger stored it; otherwise nullptr */
  bool is_skipped;
} CaptureOverlapInput;

CaptureOverlapInput *
capture_overlap_input_new (CaptureTrace *trace, const char *name, GCancellable *cancellable);

/* Takes a CaptureOverlapInput, which is also the element type of each array below. */
void capture_overlap_input_free (gpointer data);

/* Sets is_skipped in each input that has exactly the processes and the span count of several others
 * together. */
void capture_overlap_detector_skip_merge_results (GPtrArray *inputs);

/* Returns the inputs that have a date and are not skipped, by start. Of two that start together, the more
 * complete one is first. */
GPtrArray *capture_overlap_detector_sort_dated (GPtrArray *inputs);
