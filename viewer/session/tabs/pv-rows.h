/* The visible rows of a table: filtered, sorted and expanded. A worker builds them, in time proportional to
 * the expanded rows. Immutable and reference-counted. */
#pragma once

#include "analysis/capture-attribute-groups.h"
#include "analysis/capture-imbalance.h"
#include "query/capture-tree.h"

#include "session/core/pv-table-columns.h"

#define PV_NO_ROW G_MAXUINT

typedef enum
{
  PV_ROW_EVENT,
  PV_ROW_VALUE, /* those spans of its parent's event that have one value of an attribute */
  PV_ROW_LOST_TIME,
  PV_ROW_THREAD,
  PV_ROW_TASKS,
  PV_ROW_ASYNC_GROUP,
  PV_ROW_ASYNC_HEADING,
} PvRowKind;

typedef struct
{
  gsize key; /* stable across PvRows of the same shape */
  PvRowKind kind;
  guint thread; /* or PV_ANY_THREAD */
  guint depth;
  guint parent;                  /* its position, or PV_NO_ROW */
  const CaptureEvent *event;     /* nullptr in a heading */
  const CaptureFigures *figures; /* nullptr in the headings of async spans */
  const CaptureNode *node;       /* of a thread or a zone in a tree. Only the worker may read its children */
  const char *group;             /* of a group of async spans */
  const CaptureProcess *process; /* in per-process rows; or the straggler; or nullptr */
  const CaptureImbalanceRow *imbalance;
  const CaptureValueRow *value; /* of a PV_ROW_VALUE */
  int64_t lost_ns;              /* of a PV_ROW_LOST_TIME, which has no event, node or figures */
  double share;
  guint has_children : 1;
  guint is_open : 1;
  guint is_in_tasks : 1;    /* its node is in a tree of tasks */
  guint is_estimate : 1;    /* its figures are those of a sampled function */
  guint is_match : 1;       /* it matches a filter */
  guint leads_to_match : 1; /* a descendant matches */
  guint is_unfiltered : 1;  /* there is no filter, or it is below the last match of its branch */
} PvRow;

typedef struct
{
  CaptureStats *stats;
  CaptureTree *tree;              /* nullptr in a flat table */
  CaptureImbalance *imbalance;    /* nullptr in any other table */
  CaptureAttributeGroups *groups; /* nullptr unless a flat table is grouped by an attribute */
  GArray *rows;                   /* PvRow */
  GPtrArray *memory;              /* owns the figures of sampled functions and of values in a flat table */
  bool has_samples;               /* it is built from stack samples too */
  guint max_depth;
  guint empty_columns; /* a mask of the columns that have no values */
  GArray *opened;      /* the gsize keys of the rows that the request's commands expanded */
  gsize target;        /* the key of the row that a command selects, or 0 */
} PvRows;

typedef struct
{
  CaptureStats *stats;
  bool is_flat;                /* a row for each event, rather than a tree */
  CaptureTreeShape shape;      /* a flat table uses only per_process and with_samples */
  bool is_imbalance;           /* of a flat table */
  CaptureImbalance *imbalance; /* a cached result for stats, or nullptr */
  CaptureTree *tree;           /* a cached tree for stats and shape, or nullptr */
  const char *filter;
  const char *group_key;          /* the attribute that splits the events of a flat table, or nullptr */
  CaptureAttributeGroups *groups; /* a cached result for stats, group_key and shape, or nullptr */

  PvColumn sort_column;
  bool is_descending;
  PvRows *order; /* nearly equal rows keep their order in this; may be nullptr */

  GHashTable *folds; /* key to whether its row is expanded; overrides opens_all */
  bool opens_all;    /* otherwise only the ancestors of matches are expanded */

  /* Commands. */
  bool opens_busiest;         /* until the rows fill a screen */
  const CaptureEvent *reveal; /* selects its longest call path, preferably on reveal_thread */
  guint reveal_thread;
  bool opens_hot_path;
  gsize hot_path_key; /* where it starts; 0 for the busiest thread */
} PvRowsRequest;

/* Returns nullptr if cancelled. It may expand the request's tree, so concurrent calls must not share a
 * tree. */
PvRows *pv_rows_new (const PvRowsRequest *request, GCancellable *cancellable);
PvRows *pv_rows_ref (PvRows *self);
void pv_rows_unref (PvRows *self);

/* Whether rows can have children. */
static inline bool
pv_rows_is_nested (const PvRows *self)
{
  return self->tree != nullptr || self->groups != nullptr;
}

/* Returns nullptr if @position is out of range. */
const PvRow *pv_rows_get (const PvRows *self, guint position);

/* Returns the position of the row with @key, or PV_NO_ROW. O(n). */
guint pv_rows_find (const PvRows *self, gsize key);

/* Returns NAN if @row has no value in @column. A share is relative to the thread's lifetime or to the focused
 * calls. For async spans it is relative to the range, and exceeds 1 if they overlap enough. */
double pv_rows_get_value (const PvRows *self, const PvRow *row, PvColumn column);

/* Printable. */
char *pv_rows_format (const PvRows *self, const PvRow *row, PvColumn column);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PvRows, pv_rows_unref)
