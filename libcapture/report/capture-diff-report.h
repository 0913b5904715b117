/* Writes a CaptureDiff as text, Markdown or JSON, with the result of its regression check.
 *
 * A CaptureDiffReport borrows its diff and strings. A failed write sets the stream's error flag. */
#pragma once

#include "capture-diff-description.h"

#include <stdio.h>

typedef struct
{
  const CaptureDiff *diff;
  GStrv names[CAPTURE_N_SIDES]; /* of each run, in UTF-8 */
  const char *match;            /* as in CaptureReportOptions, or nullptr */
  bool has_measure;             /* if false, the median, the trimmed mean and the tail can fail too */
  CaptureMeasure measure;
  double limit;        /* of a regression, as a fraction; NAN for none */
  gboolean whole_tree; /* rather than only the paths to the nodes that changed */
} CaptureDiffReport;

void capture_diff_report_write_text (const CaptureDiffReport *report, bool is_markdown, FILE *out);
void capture_diff_report_write_json (const CaptureDiffReport *self, FILE *out);

/* Each returns the CaptureDiffRow entries that pass the filters; the tree's are in depth-first order. The
 * caller frees the array, and the diff owns the rows. */
GPtrArray *capture_diff_report_list_events (const CaptureDiffReport *self);
GPtrArray *capture_diff_report_list_tree (const CaptureDiffReport *self);
