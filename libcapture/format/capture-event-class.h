/* The properties of each event kind, as one table. Code that depends on what an event can do reads a field of
 * its class instead of comparing CaptureEventKind values, so a new kind is a new row in
 * capture-event-class.c.
 *
 * A file from a later release may contain kinds that have no row. They share the class "unknown", in which
 * every flag is false. The table is constant, so all functions are thread-safe; lookups by kind are O(1). */
#pragma once

#include "capture-trace.h"
#include "capture-stream-class.h"

constexpr guint CAPTURE_N_EVENT_KINDS = CAPTURE_EVENT_TASK_RUN + 1;

typedef struct
{
  const char *name;     /* stable and untranslated: the value of --kind, and of "kind" in JSON and CSV */
  const char *label;    /* singular, for a table cell; marked with N_() */
  const char *title;    /* plural, for a heading; marked with N_() */
  const char *json_key; /* signals only: the array in the JSON report that lists them */
  CaptureStreamKind stream_kind;

  /* Where the statistics list it. A kind that is observed from outside has neither. */
  bool is_span;   /* in CaptureStats.events, with time, self time, FLOPs and bytes */
  bool is_signal; /* in CaptureStats.signals */

  /* How its occurrences relate to each other and to threads. */
  bool is_nested; /* they nest on one thread, so they have a depth and form the call tree */
  bool is_async; /* they may overlap, and belong to the process rather than to the thread that started them */
  bool is_instant; /* start_ns == end_ns; the log lists them */

  /* What an occurrence carries. */
  bool has_duration; /* its length is a measurement: min, mean, max and percentiles apply */
  bool has_value;    /* CaptureSpan.value is a sample, which holds until the next one */
  bool has_budget; /* CaptureSpan.value is a time budget in ns; each occurrence ends where the next starts */
  bool has_text;   /* CaptureSpan.text is a message, and the event's name is its channel */
} CaptureEventClass;

/* Indexed by CaptureEventKind. The last row is the class of unknown kinds. */
extern const CaptureEventClass capture_event_classes[CAPTURE_N_EVENT_KINDS + 1];

/* Accepts any @kind, and never returns nullptr. */
static inline const CaptureEventClass *
capture_event_kind_get_class (CaptureEventKind kind)
{
  return &capture_event_classes[MIN ((guint) kind, CAPTURE_N_EVENT_KINDS)];
}

static inline const CaptureEventClass *
capture_event_get_class (const CaptureEvent *event)
{
  return capture_event_kind_get_class (event->kind);
}

/* Whether @span is in its thread's call tree, which a detached zone is not. */
static inline bool
capture_span_is_nested (const CaptureSpan *span)
{
  return capture_event_get_class (span->site->event)->is_nested && !(span->flags & CAPTURE_SPAN_DETACHED);
}
