/* A search string that is matched against names as by capture_text_contains(), with the result cached for
 * each event. Not thread-safe. */
#pragma once

#include "capture-trace.h"

typedef struct _CaptureTextMatcher CaptureTextMatcher;

/* The initial text is "", which matches everything. */
CaptureTextMatcher *capture_text_matcher_new (void);
void capture_text_matcher_free (CaptureTextMatcher *self);

const char *capture_text_matcher_get_text (const CaptureTextMatcher *self);

/* A nullptr @text is the same as "". Returns whether the text changed. */
bool capture_text_matcher_set_text (CaptureTextMatcher *self, const char *text);

bool capture_text_matcher_matches (const CaptureTextMatcher *self, const char *name);

/* Matches the event's name or group. The cache is keyed by event id, so all events must belong to one trace.
 */
bool capture_text_matcher_matches_event (CaptureTextMatcher *self, const CaptureEvent *event);
