/* The reducer's open spans, and the functions that its files share.
 *
 * Objects refer to each other by index, and 0 means none. A function that allocates may move every array, so
 * a pointer is valid only until the next call that adds an element to its array. */
#pragma once

#include "capture-reducer.h"

#define REDUCER_MAX_DEPTH 65536

/* Warning kinds of the trace file. */
enum
{
  REDUCER_WARNING_END_CUTS = 1,
  REDUCER_WARNING_END_MISMATCH = 2,
  REDUCER_WARNING_END_UNMATCHED = 3,
  REDUCER_WARNING_STOP_UNMATCHED = 4,
  REDUCER_WARNING_TOO_DEEP = 6,
  REDUCER_WARNING_TOO_MANY_OPEN = 7,
  REDUCER_WARNING_TOO_MANY_WARNINGS = 9,
  REDUCER_WARNING_WORK_UNMATCHED = 10,
  REDUCER_WARNING_NOT_FINITE = 11,
};

/* The kinds of key in the map of ids. Each domain also has a node or an event. */
typedef enum
{
  REDUCER_KEY_START_THREAD, /* these two are also the indexes of a node's lists */
  REDUCER_KEY_START_ID,
  REDUCER_KEY_SCOPE,
  REDUCER_KEY_THREAD,
  REDUCER_KEY_TASK,
  REDUCER_KEY_EVENT,
} ReducerKeyKind;

typedef struct
{
  uint32_t kind;  /* 0 until it is read */
  uint32_t event; /* the first site of the same event */
} ReducerSite;

typedef struct
{
  uint32_t oldest;
  uint32_t newest;
} ReducerList;

typedef struct
{
  uint32_t last_child; /* a cache */
  ReducerList open_spans[2];
} ReducerNodeLinks;

enum
{
  REDUCER_SPAN_IS_SCOPE = 1 << 0,
  REDUCER_SPAN_IS_DETACHED = 1 << 1,
  REDUCER_SPAN_HAS_ENDED = 1 << 2, /* it only parents the zones within it */
  REDUCER_SPAN_IS_UNTIMED = 1 << 3,
  REDUCER_SPAN_SAW_UNMATCHED_END = 1 << 4,
  REDUCER_SPAN_IS_INDEXED = 1 << 5, /* in the map of ids */
  REDUCER_SPAN_HAS_ID = 1 << 6,
};

/* The part of an open zone or async span that a checkpoint has. */
typedef struct
{
  uint32_t node;
  uint32_t site;
  uint32_t event;
  uint32_t flags;
  uint64_t key; /* a zone's start in ticks, or an async span's id or thread number */
  int64_t start_ns;
  int64_t pause_ns;  /* the start of an async span's pause, or a scope's jump; or CAPTURE_REDUCER_NO_TIME */
  int64_t paused_ns; /* of an async span; for a zone in a task, the task's suspended time at its start */
  uint64_t flops;
  uint64_t bytes;
} ReducerSpanState;

typedef struct
{
  ReducerSpanState state;
  uint32_t context; /* of a zone */
  uint32_t parent;  /* of a zone that is not detached */
  uint32_t older;   /* in the list of its context or node; also links the free list */
  uint32_t newer;
  uint32_t earlier; /* with the same key */
  uint32_t later;
} ReducerSpan;

enum
{
  REDUCER_CONTEXT_IS_THREAD = 1 << 0,
  REDUCER_CONTEXT_IS_TASK = 1 << 1,
  REDUCER_CONTEXT_IS_FORKED = 1 << 2,
  REDUCER_CONTEXT_HAS_CUSTOM_NAME = 1 << 3,
  REDUCER_CONTEXT_HAS_EXITED = 1 << 4,
  REDUCER_CONTEXT_WAS_BEGUN = 1 << 5,
  REDUCER_CONTEXT_HAS_BEGUN_ZONE = 1 << 6, /* in the task's current run */
};

/* The part of a thread or task that a checkpoint has. */
typedef struct
{
  uint32_t flags;
  uint32_t root; /* a task's own node */
  uint64_t id;   /* a thread's number, or a task's id */
  int64_t start_ns;
  int64_t last_ns;
  int64_t last_zone_ns; /* of its latest begin or end */
  uint32_t n_too_deep;
  uint32_t row; /* this and the next two are a thread's */
  uint32_t sequence;
  uint32_t n_reduced;   /* words of that chunk */
  int64_t suspended_ns; /* this and the rest are a task's. It excludes the current suspension */
  uint64_t flops;
  uint64_t bytes;
} ReducerContextState;

/* An owner of nested zones: a thread or a task. */
typedef struct
{
  ReducerContextState state;
  ReducerList zones; /* in the order of their begins, including the detached ones */
  uint32_t innermost;
  uint32_t depth;
  uint32_t n_ended;
  uint32_t task;   /* the one that a thread entered last, or a task's outer one; also links the free list */
  uint32_t thread; /* that has entered the task */
  bool is_running;
} ReducerContext;

/* A record, apart from its payload. */
typedef struct
{
  uint32_t thread;
  uint32_t site;
  uint32_t event;
  uint32_t kind; /* the site's */
  int64_t time_ns;
} ReducerHit;

static inline CaptureReducerNode *
reducer_get_node (const CaptureReducer *self, uint32_t index)
{
  return (CaptureReducerNode *) self->nodes.data + index;
}

static inline ReducerNodeLinks *
reducer_get_links (const CaptureReducer *self, uint32_t node)
{
  return (ReducerNodeLinks *) self->node_links.data + node;
}

static inline CaptureReducerRow *
reducer_get_row (const CaptureReducer *self, uint32_t index)
{
  return (CaptureReducerRow *) self->rows.data + index;
}

static inline ReducerSpan *
reducer_get_span (const CaptureReducer *self, uint32_t index)
{
  return (ReducerSpan *) self->spans.data + index;
}

static inline ReducerContext *
reducer_get_context (const CaptureReducer *self, uint32_t index)
{
  return (ReducerContext *) self->contexts.data + index;
}

static inline int64_t
reducer_get_later (int64_t a_ns, int64_t b_ns)
{
  return a_ns > b_ns ? a_ns : b_ns;
}

static inline uint64_t
reducer_make_domain (ReducerKeyKind kind, uint32_t owner)
{
  return (uint64_t) kind << 32 | owner;
}

/* capture-reducer-tables.c. A function that cannot allocate returns 0, NULL or false. */
uint64_t capture_reducer_find (const CaptureReducerMap *map, uint64_t key, uint64_t domain);

/* Returns the entry, whose value the caller must make nonzero if it is 0. */
CaptureReducerEntry *
capture_reducer_insert (CaptureReducer *self, CaptureReducerMap *map, uint64_t key, uint64_t domain);
void capture_reducer_remove (CaptureReducerMap *map, uint64_t key, uint64_t domain);

ReducerSite capture_reducer_read_site (CaptureReducer *self, uint32_t id);
bool capture_reducer_site_has_name (const CaptureReducer *self, uint32_t id);
uint32_t capture_reducer_add_node (CaptureReducer *self, uint32_t parent, uint32_t site);
uint32_t capture_reducer_ensure_child (CaptureReducer *self, uint32_t parent, uint32_t site);
void
capture_reducer_add_duration (CaptureReducer *self, uint32_t index, int64_t start_ns, int64_t duration_ns);
void
capture_reducer_add_untimed (CaptureReducer *self, uint32_t index, int64_t start_ns, int64_t duration_ns);
void capture_reducer_warn (CaptureReducer *self, uint32_t kind, const ReducerHit *hit, uint32_t other_site);

/* The second also removes the span from @list and from the map of ids. */
uint32_t capture_reducer_add_span (CaptureReducer *self, ReducerList *list, const ReducerSpanState *state);
void capture_reducer_remove_span (CaptureReducer *self, ReducerList *list, uint32_t index);
bool capture_reducer_index_span (CaptureReducer *self, uint32_t index);
uint32_t capture_reducer_add_context (CaptureReducer *self, const ReducerContextState *state);
void capture_reducer_remove_context (CaptureReducer *self, uint32_t index);

/* capture-reducer-zones.c */
uint32_t capture_reducer_push_zone (CaptureReducer *self, uint32_t index, const ReducerSpanState *state);
void capture_reducer_pop_zone (CaptureReducer *self, uint32_t index, int64_t time_ns);
void capture_reducer_begin_zone (CaptureReducer *self, const ReducerHit *hit, uint64_t ticks);
void capture_reducer_end_zone (CaptureReducer *self, const ReducerHit *hit);
void capture_reducer_end_scope (CaptureReducer *self,
                                const ReducerHit *hit,
                                const uint64_t *payload,
                                uint32_t n_words,
                                int64_t earlier_ns);
void capture_reducer_add_work (CaptureReducer *self,
                               const ReducerHit *hit,
                               const uint64_t *payload,
                               uint32_t n_words);

/* Moves the open zones of the context at @index under @root. */
void capture_reducer_set_root (CaptureReducer *self, uint32_t index, uint32_t root);

/* Removes the open zones of the context at @index, as unfinished. Those that are detached last until
 * @process_end_ns. */
void
capture_reducer_abandon_zones (CaptureReducer *self, uint32_t index, int64_t end_ns, int64_t process_end_ns);

/* capture-reducer-async.c */
bool capture_reducer_open_async_span (CaptureReducer *self, const ReducerSpanState *state);
void capture_reducer_add_async_record (CaptureReducer *self, const ReducerHit *hit, uint64_t id);
void capture_reducer_add_signal (CaptureReducer *self, const ReducerHit *hit, uint64_t word);
void capture_reducer_finish_async_spans (CaptureReducer *self, int64_t end_ns);

/* capture-reducer-tasks.c. The second and third apply to the task that @thread entered last. */
void capture_reducer_add_task_record (CaptureReducer *self, const ReducerHit *hit, uint64_t id);
void capture_reducer_suspend_task (CaptureReducer *self, uint32_t thread, int64_t time_ns);
void capture_reducer_resume_task (CaptureReducer *self, uint32_t thread, int64_t time_ns);
void capture_reducer_leave_task (CaptureReducer *self, uint32_t thread, int64_t time_ns);
void capture_reducer_finish_tasks (CaptureReducer *self, int64_t end_ns);

/* Returns the task's suspended time up to @time_ns, or 0 for a thread. */
static inline int64_t
reducer_get_suspended_ns (const ReducerContext *context, int64_t time_ns)
{
  if (!(context->state.flags & REDUCER_CONTEXT_IS_TASK) || context->is_running)
    return context->state.suspended_ns;

  return context->state.suspended_ns + reducer_get_later (time_ns - context->state.last_ns, 0);
}

static inline ReducerSite
reducer_get_site (CaptureReducer *self, uint32_t id)
{
  const ReducerSite *sites = self->site_cache.data;

  return id < self->site_cache.length && sites[id].kind != 0 ? sites[id]
                                                             : capture_reducer_read_site (self, id);
}

_Static_assert (sizeof (ReducerSpanState) == 64, "file layout");
_Static_assert (sizeof (ReducerContextState) == 80, "file layout");
