/* Explains why one span took longer than the baseline of its event.
 *
 * The baseline, which the output calls typical, is the mean of a few spans near the median, so it excludes
 * outliers. The two call trees are compared node by node. Calls beyond the baseline's number per call of
 * their parent are the count effect (more_often_ns), each at its baseline cost including descendants. The
 * remainder is the node's duration effect (longer_ns). The nodes of one event are then summed, which folds
 * recursion.
 *
 * A frame's descendants are the zones of its thread, and an async span other than a task has none. An open
 * span is explained up to the present. The functions are thread-safe, may block on disk I/O, and fail only if
 * cancelled. */
#pragma once

#include "capture-critical-path.h"
#include "format/capture-event-class.h"
#include "query/capture-span-search.h"

typedef enum
{
  CAPTURE_EFFECT_LONGER,
  CAPTURE_EFFECT_MORE_OFTEN,
  CAPTURE_EFFECT_UNUSUAL, /* the baseline never calls it */
  CAPTURE_EFFECT_SHORTER,
  CAPTURE_EFFECT_LESS_OFTEN,
} CaptureEffect;

/* One event's contribution to the extra time. Any of the differences may be negative. */
typedef struct
{
  const CaptureEvent *event; /* nullptr for the span itself, outside its descendants */
  CaptureEffect effect;      /* the main one */
  int64_t extra_ns;          /* the sum of the next two */
  int64_t longer_ns;
  int64_t more_often_ns;
  uint64_t count;
  double typical_count;
  int64_t self_ns;
  int64_t typical_self_ns;

  /* For the first few parts that add time. */
  GPtrArray *path;      /* the CaptureEvent entries between the span and where it adds most; or nullptr */
  CaptureSpan *longest; /* of its spans that end within the span; or nullptr */
} CaptureContribution;

/* An event in which another thread spent much of the span's time. */
typedef struct
{
  guint thread;
  const CaptureEvent *event; /* its innermost zone, or nullptr for none */
  int64_t time_ns;
  double share;       /* of the span's length, from 0 to 1 */
  double usual_share; /* of the thread's lifetime in the scope */
} CaptureActivity;

typedef struct
{
  int64_t duration_ns;
  bool has_typical; /* false if the scope has no other span: all the time is then extra */
  int64_t typical_ns;
  int64_t extra_ns;  /* their difference, and exactly the sum of the parts' */
  GArray *parts;     /* CaptureContribution, by descending extra_ns */
  GArray *meanwhile; /* CaptureActivity, the most unusual first */

  /* CaptureCause, which add up to duration_ns; nullptr if the trace has neither thread states nor samples. A
   * span that moves between threads has those of its critical path, or else only an unknown one. A span in a
   * task always has causes: its suspended time, and those of the threads that ran it. */
  GArray *causes;
  GArray *critical_path; /* CapturePathSegment; nullptr if there is nothing to follow */
} CaptureExplanation;

/* Immutable; holds a reference to @scope. Empty if the scope has no finished span. */
typedef struct _CaptureBaseline CaptureBaseline;

CaptureBaseline *capture_baseline_new (CaptureStats *scope,
                                       const CaptureEvent *event,
                                       GCancellable *cancellable,
                                       GError **error);
CaptureBaseline *capture_baseline_ref (CaptureBaseline *self);
void capture_baseline_unref (CaptureBaseline *self);

int64_t capture_baseline_get_duration_ns (const CaptureBaseline *self);

/* @span is of the same event, and need not be in the scope. */
CaptureExplanation *capture_baseline_explain (const CaptureBaseline *self,
                                              const CaptureSpan *span,
                                              GCancellable *cancellable,
                                              GError **error);
void capture_explanation_free (CaptureExplanation *self);

/* Returns the longest zone of the activity's event and thread that overlaps @span. Returns null without
 * setting @error if there is none. */
CaptureSpan *capture_trace_find_activity (CaptureTrace *self,
                                          const CaptureActivity *activity,
                                          const CaptureSpan *span,
                                          GCancellable *cancellable,
                                          GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureBaseline, capture_baseline_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureExplanation, capture_explanation_free)
