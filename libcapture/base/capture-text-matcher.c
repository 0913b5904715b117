#include "config.h"

#include "capture-text-matcher.h"

#include "capture-text.h"

enum
{
  UNKNOWN,
  MATCHES,
  DIFFERS,
};

struct _CaptureTextMatcher
{
  char *text;
  char *folded;
  GArray *event_results; /* a byte for each CaptureEvent.id */
};

CaptureTextMatcher *
capture_text_matcher_new (void)
{
  CaptureTextMatcher *self = g_new0 (CaptureTextMatcher, 1);

  self->event_results = g_array_new (false, true, 1);
  capture_text_matcher_set_text (self, "");

  return self;
}

void
capture_text_matcher_free (CaptureTextMatcher *self)
{
  g_array_unref (self->event_results);
  g_free (self->folded);
  g_free (self->text);
  g_free (self);
}

const char *
capture_text_matcher_get_text (const CaptureTextMatcher *self)
{
  return self->text;
}

bool
capture_text_matcher_set_text (CaptureTextMatcher *self, const char *text)
{
  if (text == nullptr)
    text = "";
  if (g_strcmp0 (self->text, text) == 0)
    return false;

  g_free (self->text);
  g_free (self->folded);
  self->text = g_strdup (text);
  self->folded = capture_text_fold (text);
  g_array_set_size (self->event_results, 0);

  return true;
}

bool
capture_text_matcher_matches (const CaptureTextMatcher *self, const char *name)
{
  return *self->folded == '\0' || capture_text_contains (name, self->folded);
}

bool
capture_text_matcher_matches_event (CaptureTextMatcher *self, const CaptureEvent *event)
{
  if (*self->folded == '\0')
    return true;

  if (event->id >= self->event_results->len)
    g_array_set_size (self->event_results, event->id + 1);

  guint8 *result = &g_array_index (self->event_results, guint8, event->id);
  if (*result == UNKNOWN)
    *result =
        capture_text_matcher_matches (self, event->name) || capture_text_matcher_matches (self, event->group)
            ? MATCHES
            : DIFFERS;

  return *result == MATCHES;
}
