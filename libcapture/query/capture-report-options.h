/* The options common to all reports. A format ignores the fields that do not apply to it. The strings are
 * borrowed. */
#pragma once

#include "capture-trace.h"

typedef struct
{
  int64_t from_ns; /* the range, as for capture_trace_query_stats() */
  int64_t to_ns;

  /* Selects the threads with this name or tid, and restricts each event's metrics to them. Async spans and
   * signals belong to no thread, so they are omitted. nullptr for all. */
  const char *thread;

  /* These select the processes with this name or pid, and with a rank in this list, such as "0,4-7". Metrics
   * are restricted to them. nullptr for all. */
  const char *process;
  const char *ranks;

  /* Reports each process separately. Only for formats with CAPTURE_EXPORTER_PER_PROCESS. */
  gboolean per_process;

  /* Selects the events whose name or group contains this, ignoring case, and in a tree their ancestors too.
   * It hides rows, and changes no metric in the others. nullptr for all. */
  const char *match;

  const char *sort; /* one of capture_sort_list_keys(), or nullptr for the format's own order */
  gboolean reverse;

  /* The shape of the call tree, as in a CaptureTreeShape. Only formats with CAPTURE_EXPORTER_TREE_OPTIONS may
   * be given these. */
  gboolean merge_threads;
  gboolean bottom_up;
  const char *focus; /* a zone's name, or GROUP/NAME. nullptr for all */
  gboolean hot_path; /* hides all other nodes */
  gboolean percentiles;
  int max_depth;          /* hides deeper nodes; 0 for no limit */
  double min_share;       /* hides the nodes with less than this percentage of their root's time */
  gboolean has_min_share; /* if not, the text tree hides the rarely sampled functions */

  /* Joins the stack samples to the call tree. See CAPTURE_EXPORTER_SAMPLES. */
  gboolean samples;

  gboolean per_thread;     /* a call graph, or a lane of a timeline, for each thread */
  const char *dot_command; /* nullptr for $CAPTURE_DOT, or else "dot" */
  const char *name;        /* the prefix of file names in a directory; nullptr for the first process's name */
  int width;               /* of an image of the timeline; 0 for the default */
  gboolean dark;
} CaptureReportOptions;

/* The whole trace. Start from this, since a range of 0 to 0 is empty. */
#define CAPTURE_REPORT_OPTIONS_INIT { .from_ns = CAPTURE_TIME_MIN, .to_ns = CAPTURE_TIME_MAX }

/* Whether the options exclude any process or thread. */
static inline bool
capture_report_options_has_owner_filter (const CaptureReportOptions *self)
{
  return self->thread != nullptr || self->process != nullptr || self->ranks != nullptr;
}
