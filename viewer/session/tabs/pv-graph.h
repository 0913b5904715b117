/* The call graph of a CaptureStats, pruned to a readable size and laid out by Graphviz. Lengths are in pixels
 * at scale 1. Immutable, reference-counted and thread-safe. */
#pragma once

#include "capture-trace.h"

typedef struct
{
  double x;
  double y;
} PvPoint;

typedef struct
{
  const CaptureEvent *event;
  const CaptureFigures *figures;
  PvPoint center;
  double width;
} PvVertex;

typedef struct
{
  guint from; /* the indices of the caller and the callee */
  guint to;
  uint64_t count;
  int64_t time_ns; /* without recursive calls */
  double mean_ns;  /* NAN if none has finished */
  bool is_recursive;
  GArray *route; /* PvPoint: a start, and three per Bézier curve. Excludes the arrowhead */
  PvPoint label; /* its centre */
} PvEdge;

typedef struct
{
  CaptureStats *stats;
  GArray *vertices; /* PvVertex, by event id */
  GArray *edges;    /* PvEdge, sorted by from and to */
  guint n_all_vertices;
  guint n_all_edges;
  int64_t whole_ns; /* the time in zones, over all threads */
  double em;
  double width;
  double height;
} PvGraph;

/* In ems. */
#define PV_VERTEX_HEIGHT 3.1
#define PV_EDGE_LABEL_WIDTH 6.6
#define PV_EDGE_LABEL_HEIGHT 2.0

typedef struct
{
  CaptureStats *stats;
  guint max_vertices;                 /* those with the most time are kept */
  const CaptureEvent *required_event; /* always kept, with its heaviest callers; may be nullptr */
  double em;                          /* the size of the font */

  /* May be nullptr. Its vertices and edges are preferred. If the set is unchanged, its layout is reused, so
   * that a live graph is stable. */
  PvGraph *previous;
} PvGraphRequest;

/* Blocks while Graphviz runs. Fails as capture_graphviz_run() does. */
PvGraph *pv_graph_new (const PvGraphRequest *request, GCancellable *cancellable, GError **error);
PvGraph *pv_graph_ref (PvGraph *self);
void pv_graph_unref (PvGraph *self);

/* These return nullptr if there is none. An edge is found by its label. */
const PvVertex *pv_graph_find_vertex (const PvGraph *self, const CaptureEvent *event);
const PvVertex *pv_graph_pick_vertex (const PvGraph *self, PvPoint at);
const PvEdge *pv_graph_pick_edge (const PvGraph *self, PvPoint at);

/* Describes what was pruned, or returns nullptr if nothing was. */
char *pv_graph_describe_pruning (const PvGraph *self);

/* "7,683 × 5.72 ms" */
char *pv_edge_describe_calls (const PvEdge *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PvGraph, pv_graph_unref)
