/* Checks a diff against a regression limit. The check fails only on a rise that is established, and passes
 * only if the data indicate none. Otherwise it is inconclusive. */
#pragma once

#include "capture-diff-report.h"

typedef enum
{
  CAPTURE_CHECK_PASSED,
  CAPTURE_CHECK_FAILED,
  CAPTURE_CHECK_SUSPECTED,  /* it may be above the limit */
  CAPTURE_CHECK_UNRESOLVED, /* nothing indicates a rise, but the noise could conceal one far above the limit
                             */
  CAPTURE_CHECK_TOO_FEW,
  CAPTURE_CHECK_SKIPPED, /* it has finished spans on only one side, or there is no limit */
  CAPTURE_N_CHECK_STATES,
} CaptureCheckState;

typedef struct
{
  CaptureCheckState state;
  CaptureMeasure measure; /* the one that failed or is suspected */
  bool is_tail;           /* the evidence is the number of long spans */
} CaptureEventCheck;

typedef enum
{
  CAPTURE_OUTCOME_PASSED,
  CAPTURE_OUTCOME_FAILED,
  CAPTURE_OUTCOME_INCONCLUSIVE,
} CaptureOutcome;

typedef struct
{
  CaptureOutcome outcome;
  guint counts[CAPTURE_N_CHECK_STATES]; /* of the events that pass the filters */
} CaptureDiffCheck;

CaptureEventCheck capture_diff_report_check_event (const CaptureDiffReport *self, const CaptureDiffRow *row);

/* The outcome has a meaning only if the report has a limit. */
CaptureDiffCheck capture_diff_report_check (const CaptureDiffReport *self);
