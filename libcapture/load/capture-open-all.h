/* Merges several traces into one timeline. A directory path expands to the .pvtrace files of the latest
 * run in it.
 *
 * Each file is opened first to align it and again to copy it, so that their number is unlimited. A merge
 * without an output file keeps the first large files open instead, and reads their blocks in place. */
#pragma once

#include "edit/capture-merge.h"

/* One file: the properties that alignment needs, and its position in the merged trace. */
typedef struct
{
  char *path;
  char *host;   /* these two are of its first process */
  int64_t rank; /* -1 for none */
  CaptureTimeMap map;
  int64_t uncertainty_ns; /* relative to the first part; -1 if unknown */
  int64_t wall_ns;        /* at time 0; 0 if it is not known */
  int64_t monotonic_ns;
  CaptureMarkTimes marks;
  CaptureTrace *trace;         /* null unless it is kept open for the merge */
  gconstpointer overlap_input; /* valid only during the merge */
  bool is_statistics_only;
} CaptureMergePart;

/* Writes the trace to @output, which is as for capture_writer_new(). @align_mark names a mark that all files
 * record simultaneously, or is nullptr to align by their clocks. @parts may be nullptr; it receives a
 * CaptureMergePart for each file, by rank. */
CaptureTrace *capture_merge_files (const char *const *paths,
                                   const char *align_mark,
                                   const char *output,
                                   GArray **parts,
                                   GCancellable *cancellable,
                                   GError **error);
