/* An event's slowest spans, each with its explanation: the result of `prof-trace explain`. The query may
 * block on disk I/O, and its result is immutable. */
#pragma once

#include "query/capture-report-options.h"
#include "capture-attribute-findings.h"
#include "capture-explain.h"

#include <stdio.h>

#define CAPTURE_SLOW_SPAN_N_BINS 16

typedef struct
{
  const char *name;
  const char *group; /* nullptr for any */
  const char *kind;  /* "zone", "free" or "frame"; nullptr for any */
  guint n_spans;
  CaptureReportOptions options; /* its range and thread */
  bool has_time;                /* only the spans that contain @time_ns are explained */
  int64_t time_ns;
} CaptureExplainOptions;

typedef struct
{
  CaptureSpan *span;
  GPtrArray *parents;
  CaptureExplanation *explanation;
} CaptureSlowSpan;

typedef struct
{
  CaptureStats *stats; /* of the requested range and threads */
  const CaptureEventStats *event;
  int64_t typical_ns; /* 0 if there is only one span */
  GArray *slowest;    /* CaptureSlowSpan */
  GArray *findings;   /* CaptureAttributeFinding */
} CaptureSlowSpanAnalysis;

/* Fails if cancelled, or unless @explain_options selects exactly one event with a finished span in the range.
 * The error then lists the candidates. */
CaptureSlowSpanAnalysis *capture_slow_span_analysis_query (CaptureTrace *trace,
                                                           const CaptureExplainOptions *explain_options,
                                                           GCancellable *cancellable,
                                                           GError **error);
void capture_slow_span_analysis_free (CaptureSlowSpanAnalysis *self);

void capture_slow_span_analysis_write_text (const CaptureSlowSpanAnalysis *self, FILE *out);
void capture_slow_span_analysis_write_json (const CaptureSlowSpanAnalysis *self, FILE *out);

/* Returns the site of the contribution's longest span, or else its event's first site. @span is the one
 * explained. */
const CaptureSite *capture_contribution_get_site (const CaptureContribution *self,
                                                  const CaptureSpan *span,
                                                  const CaptureStats *stats);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureSlowSpanAnalysis, capture_slow_span_analysis_free)
