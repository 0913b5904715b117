/* Builds the call tree of one zone block. In a large program nearly every span has a new call path, so an
 * insertion must cost little more than a lookup.
 *
 * A zeroed struct is empty. Call _reset(), then _enter() for each begin, then _finish(); the struct can then
 * be reused. */
#pragma once

#include "capture-spans.h"

typedef struct _CaptureCallPathNode CaptureCallPathNode;

typedef struct
{
  CaptureCallPathNode *nodes;
  guint *site_ids;
  uint32_t n_call_paths;
  uint32_t n_allocated;
  uint32_t *first_paths; /* by site id: a call path of that site, or a stale value from an earlier block */
  uint32_t n_first_paths;
  CaptureMap children; /* the others. Both are complete only for parents with many children */
  GArray *n_open;      /* a guint32 for each event; all 0 between calls */
} CaptureCallPaths;

/* Removes all but the root, which is call path 0. */
void capture_call_paths_reset (CaptureCallPaths *self);

/* Finds or adds the child of @parent for @site_id. Never returns 0. */
uint32_t capture_call_paths_enter (CaptureCallPaths *self, uint32_t parent, uint32_t site_id);

/* Stores the call paths in @spans. Returns false if a site is undefined. */
bool capture_call_paths_finish (CaptureCallPaths *self, CaptureCatalog *catalog, CaptureSpans *spans);
void capture_call_paths_clear (CaptureCallPaths *self);
