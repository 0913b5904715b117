/* The call trees that an explanation compares: the baseline's, and that of the span explained. */
#pragma once

#include "capture-causes-private.h"
#include "capture-explain.h"
#include "base/capture-map.h"

typedef struct
{
  uint32_t parent;
  const CaptureEvent *event;
  double count;
  double time_ns;
  double self_ns;
} CaptureProfileNode;

/* The merged call tree of some spans. Node 0 is the spans themselves, and parents precede their children. */
typedef struct
{
  GArray *nodes;
  CaptureMap children;
} CaptureProfile;

struct _CaptureBaseline
{
  CaptureStats *scope;
  CaptureProfile profile;
  CaptureSpan *single_span; /* if the scope has just one */
  CaptureTypicalCauses *causes;
};

CaptureProfile capture_profile_make (void);
void capture_profile_clear (CaptureProfile *self);

/* Returns the index of the node, which is added if necessary. */
uint32_t capture_profile_get_child (CaptureProfile *self, uint32_t parent, const CaptureEvent *event);

/* @during are the statistics from the span's start to its end, of its thread at least. */
bool capture_profile_add_span (CaptureProfile *self,
                               const CaptureSpan *span,
                               const CaptureStats *during,
                               GCancellable *cancellable,
                               GError **error);

static inline CaptureProfileNode *
capture_profile_get_node (const CaptureProfile *self, uint32_t index)
{
  return &g_array_index (self->nodes, CaptureProfileNode, index);
}

/* capture-concurrent-activity.c: returns the CaptureActivity entries of the threads in @during, except
 * @span's own. If its time @is_explained by causes, returns only those in a zone for unusually long. */
GArray *capture_list_concurrent_activities (const CaptureStats *during,
                                            const CaptureStats *scope,
                                            const CaptureSpan *span,
                                            bool is_explained);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureProfile, capture_profile_clear)
