/* Selects and formats the inspector's rows for the causes of a thread's time. Thread-safe. */
#pragma once

#include "analysis/capture-causes.h"
#include "query/capture-observed-lanes.h"

#define PV_MAX_CAUSE_ITEMS 10

/* Text is printable and plain. */
typedef struct
{
  const CaptureCause *cause;
  guint thread; /* that spent the time */
  guint depth;  /* 0 for the selected thread, 1 for the owner of its lock, and so on along the chain */
  char *title;
  char *value;   /* the time and, at depth 0, its share */
  char *details; /* the call, its file or lock, and the program's function; may be empty */
  char *owner;   /* of its lock, or nullptr */
  const GArray *stack;
} PvCauseItem;

/* Returns up to PV_MAX_CAUSE_ITEMS PvCauseItem entries, which point into @causes: the main cause, and then
 * the largest others. A lock is followed by the main cause of its owner. */
GArray *pv_cause_items_list (const GArray *causes, guint thread);

/* Returns the row of the state strip that has the colour of @cause. */
CaptureStateRow pv_cause_get_state_row (const CaptureCause *cause);

int64_t pv_causes_sum_time_ns (const GArray *causes);
