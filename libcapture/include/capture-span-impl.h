/* An async span that an object owns: a timer's sample, a capture::Span, or a Python span. Internal.
 *
 * The owner knows whether its start was recorded, so a recording that begins during the span gets no records
 * of it. */
#ifndef CAPTURE_SPAN_IMPL_H
#define CAPTURE_SPAN_IMPL_H

#include "capture.h"

/* Identifies one recording of one process. The epoch alone does not: a forked child has its own epochs. */
typedef struct
{
  const uint32_t *active_epoch;
  uint32_t epoch; /* 0 for none */
} CaptureImplRecording;

/* The same at every level. All zeros is a span that is not being recorded. */
typedef struct
{
  CaptureImplRecording recording;
  void *start_site;
  uint64_t id;
} CaptureImplSpan;

#if CAPTURE_IMPL_ENABLED

/* The site's name becomes the process's. */
#define CAPTURE_IMPL_SITE_PROCESS_NAME 48U

/* The thread runs a garbage collection in between. The start's payload is the generation. */
#define CAPTURE_IMPL_SITE_GC_START 49U
#define CAPTURE_IMPL_SITE_GC_STOP 50U

/* A scope that is recorded only if it lasts for @min_ticks, or has another record inside it. It must end on
 * its own thread. */
CAPTURE_IMPL_API CaptureImplScopeId capture_impl_v1_enter_delayed (CaptureImplSite *site)
    CAPTURE_IMPL_NOTHROW;
CAPTURE_IMPL_API void capture_impl_v1_leave_delayed (const CaptureImplScope *scope,
                                                     uint64_t min_ticks) CAPTURE_IMPL_NOTHROW;

/* Call capture_impl_is_recording() first, which initialises the library. */
CAPTURE_IMPL_INLINE CaptureImplRecording
capture_impl_get_recording (void)
{
  const uint32_t *active_epoch = CAPTURE_IMPL_LOAD (const uint32_t *, &capture_impl_v1_gate, RELAXED);
  const CaptureImplRecording recording = { active_epoch,
                                           CAPTURE_IMPL_LOAD (uint32_t, active_epoch, RELAXED) };

  return recording;
}

CAPTURE_IMPL_INLINE int
capture_impl_is_recording_active (const CaptureImplRecording *recording)
{
  return recording->epoch != 0 && recording->epoch == capture_impl_read_active_epoch () &&
         recording->active_epoch == CAPTURE_IMPL_LOAD (const uint32_t *, &capture_impl_v1_gate, RELAXED);
}

/* Returns an id that differs from those of the other owned spans. */
CAPTURE_IMPL_LOCAL uint64_t
capture_impl_span_make_id (void)
{
  const uint64_t multiplier = UINT64_C (0x9e3779b97f4a7c15);
  static uint64_t n_started;
  const void *address = &n_started;
  uintptr_t origin;

#if CAPTURE_IMPL_HAS_INLINE_PATH
  /* A thread's own counter needs no atomic operation. */
  CaptureImplThread *thread = capture_impl_get_thread ();

  if (CAPTURE_IMPL_LIKELY (thread->id != 0) && CAPTURE_IMPL_LIKELY (thread->busy == 0))
    {
      uint64_t id;

      capture_impl_mark_busy (thread);
      id = thread->id * multiplier + thread->n_owned_spans++;
      capture_impl_end_write (thread);
      return id;
    }
#endif

  /* Each translation unit or module has its own counter. Hashing the counter's address keeps their ids
   * distinct. */
  CAPTURE_IMPL_BUILTIN (memcpy) (&origin, &address, sizeof origin);
  return origin * multiplier + CAPTURE_IMPL_FETCH_INCREMENT (&n_started);
}

/* While recording. @site is a START_ID from capture_impl_v1_name_site(), and so is never unloaded. */
CAPTURE_IMPL_LOCAL void
capture_impl_span_start (CaptureImplSpan *self, CaptureImplSite *site)
{
  self->id = capture_impl_span_make_id ();
  self->start_site = site;
  self->recording = capture_impl_get_recording ();
  capture_impl_emit_word (site, self->id);
}

CAPTURE_IMPL_INLINE CaptureImplSite *
capture_impl_span_find_site (const CaptureImplSpan *self, uint32_t kind)
{
  CaptureImplNamedSite *start = CAPTURE_IMPL_CAST (CaptureImplNamedSite *, self->start_site);
  CaptureImplSite *site = kind == CAPTURE_IMPL_SITE_STOP_ID
                              ? CAPTURE_IMPL_LOAD (CaptureImplSite *, &start->stop_site, ACQUIRE)
                              : CAPTURE_IMPL_NULL;

  return site != CAPTURE_IMPL_NULL ? site : capture_impl_v1_find_span_site (start, kind, "", 0);
}

/* @kind is any other of the _ID kinds but an attribute's. Only DATA_ID and DATA_ID_REAL have a @value. */
CAPTURE_IMPL_INLINE void
capture_impl_span_emit (CaptureImplSpan *self, uint32_t kind, int64_t value)
{
  if (capture_impl_is_recording_active (&self->recording))
    {
      CaptureImplSite *site = capture_impl_span_find_site (self, kind);

      if (kind == CAPTURE_IMPL_SITE_DATA_ID || kind == CAPTURE_IMPL_SITE_DATA_ID_REAL)
        capture_impl_emit_pair (site, self->id, CAPTURE_IMPL_CAST (uint64_t, value));
      else
        capture_impl_emit_word (site, self->id);
    }

  if (kind == CAPTURE_IMPL_SITE_STOP_ID || kind == CAPTURE_IMPL_SITE_CANCEL_ID)
    self->recording.epoch = 0;
}

/* @key ends after @length bytes, or at a NUL if that comes sooner. */
CAPTURE_IMPL_INLINE void
capture_impl_span_set_attribute (const CaptureImplSpan *self,
                                 const char *key,
                                 size_t length,
                                 CaptureImplValue value)
{
  if (capture_impl_is_recording_active (&self->recording))
    {
      CaptureImplSite *site = capture_impl_v1_find_span_site (
          CAPTURE_IMPL_CAST (CaptureImplNamedSite *, self->start_site),
          capture_impl_get_attribute_kind (CAPTURE_IMPL_SITE_ATTRIBUTE_ID_INTEGER, value), key, length);

      capture_impl_emit_attribute_id (site, site, site, self->id, value);
    }
}

#define CAPTURE_IMPL_SPAN_EMIT(self, kind, value)                                                            \
  capture_impl_span_emit (self, CAPTURE_IMPL_SITE_##kind, value)
#else
#define CAPTURE_IMPL_SPAN_EMIT(self, kind, value) CAPTURE_IMPL_UNUSED_BOTH (self, value)
#endif

#endif /* CAPTURE_SPAN_IMPL_H */
