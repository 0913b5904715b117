/* Maps the times and ids of a source trace to those of a merged trace that reads the source's blocks in
 * place. Read-only once it is filled, and then thread-safe. */
#pragma once

#include "capture-spans.h"

struct _CaptureRemap
{
  int64_t shift_ns;  /* not negative */
  GArray *events;    /* guint, by source id. No two are equal */
  GArray *threads;   /* guint, by source id */
  GHashTable *sites; /* from a CaptureSite of the source to one of the merged trace */
};

CaptureRemap *capture_remap_new (int64_t shift_ns);
void capture_remap_free (CaptureRemap *self);

/* Returns CAPTURE_NO_THREAD for an undefined @thread. */
static inline guint
capture_remap_get_thread (const CaptureRemap *self, guint thread)
{
  return thread < self->threads->len ? g_array_index (self->threads, guint, thread) : CAPTURE_NO_THREAD;
}

/* Returns G_MAXUINT for an undefined @event. */
static inline guint
capture_remap_get_event (const CaptureRemap *self, guint event)
{
  return event < self->events->len ? g_array_index (self->events, guint, event) : G_MAXUINT;
}

static inline int64_t
capture_remap_get_time (const CaptureRemap *self, int64_t time_ns)
{
  return MIN (time_ns, (int64_t) CAPTURE_MAX_TIME_NS - self->shift_ns) + self->shift_ns;
}

/* Maps newly decoded @spans in place. They must not outlive @self. Returns false if one of their sites is
 * not in the map. */
bool capture_remap_apply_to_spans (const CaptureRemap *self, CaptureSpans *spans);

/* Maps the thread ids that were decoded from the attributes of @span. */
void capture_remap_apply_to_attributes (const CaptureRemap *self, CaptureSpan *span);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureRemap, capture_remap_free)
