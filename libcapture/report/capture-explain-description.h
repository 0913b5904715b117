/* Formats the parts of a CaptureExplanation as translated text, for both the window and the command line.
 *
 * The caller frees the results. Event names in them are not escaped for a terminal. */
#pragma once

#include "analysis/capture-explain.h"

/* "+24.8 ms", "−310 ns" */
char *capture_describe_difference (int64_t ns);

/* "25.8 ms more than a typical span" */
char *capture_describe_extra_time (const CaptureExplanation *explanation);

/* "ran longer: 27.9 ms, typically 3.10 ms", "ran more often: 400 calls, typically 3" */
char *capture_describe_effect (const CaptureExplanation *explanation,
                               const CaptureContribution *contribution);

/* "load › decode", with the middle of a long path elided. "" if @contribution has no path. */
char *capture_describe_call_path (const CaptureContribution *contribution);

/* "98 % of the time, usually 2 %" */
char *capture_describe_shares (const CaptureActivity *activity);

/* Appends at most @max_count of the largest contributions to @selected, in their original order, and
 * returns the sum of the others in nanoseconds. */
int64_t capture_explanation_select_contributions (const CaptureExplanation *self,
                                                  guint max_count,
                                                  GPtrArray *selected);

/* Whether one of the CaptureContribution entries is a zone's. A span's self time alone adds nothing to its
 * causes. */
bool capture_contributions_have_zone (const GPtrArray *contributions);
