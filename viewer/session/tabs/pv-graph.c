/* Selects the vertices and edges of a PvGraph. */
#include "config.h"

#include "pv-graph.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/capture-call-graph.h"
#include "base/capture-text.h"
#include "format/capture-event-class.h"

#include "pv-graph-layout-private.h"

#define EDGES_PER_VERTEX 2
#define N_REQUIRED_CALLERS 3

/* The factor by which a candidate must outweigh one that is already shown to replace it. */
#define HYSTERESIS_FACTOR 1.25

/* Of a vertex, in ems. A name that is too long is ellipsized. */
#define MIN_WIDTH 12.5
#define MAX_WIDTH 22.0
#define WIDTH_PER_CHARACTER 0.56
#define WIDTH_AROUND_NAME 2.6

typedef struct
{
  const CaptureCalls *calls;
  double weight;
} Candidate;

static int
compare_candidates (gconstpointer a, gconstpointer b)
{
  return (((const Candidate *) a)->weight < ((const Candidate *) b)->weight) -
         (((const Candidate *) a)->weight > ((const Candidate *) b)->weight);
}

static int
compare_vertices (const void *a, const void *b)
{
  guint x = ((const PvVertex *) a)->event->id;
  guint y = ((const PvVertex *) b)->event->id;

  return (x > y) - (x < y);
}

static int
compare_edges (const void *a, const void *b)
{
  const PvEdge *x = a;
  const PvEdge *y = b;

  return x->from != y->from ? (int) x->from - (int) y->from : (int) x->to - (int) y->to;
}

const PvVertex *
pv_graph_find_vertex (const PvGraph *self, const CaptureEvent *event)
{
  if (self == nullptr || event == nullptr || self->vertices->len == 0)
    return nullptr;

  return bsearch (&(PvVertex){ event }, self->vertices->data, self->vertices->len, sizeof (PvVertex),
                  compare_vertices);
}

/* Sets the ends of @edge, if both are in the graph. */
static bool
find_ends (const PvGraph *self, const CaptureCalls *calls, PvEdge *edge)
{
  const PvVertex *from = pv_graph_find_vertex (self, calls->caller);
  const PvVertex *to = pv_graph_find_vertex (self, calls->event);

  if (from == nullptr || to == nullptr)
    return false;

  edge->from = (guint) (from - &g_array_index (self->vertices, PvVertex, 0));
  edge->to = (guint) (to - &g_array_index (self->vertices, PvVertex, 0));
  return true;
}

static bool
is_shown (const PvGraph *self, const CaptureCalls *calls)
{
  PvEdge edge;

  if (calls->caller == nullptr)
    return pv_graph_find_vertex (self, calls->event) != nullptr;

  return find_ends (self, calls, &edge) && self->edges->len > 0 &&
         bsearch (&edge, self->edges->data, self->edges->len, sizeof edge, compare_edges) != nullptr;
}

/* Sorts by descending weight. Recursive calls have no time of their own, so their weight is their self
 * time. */
static GArray *
rank_candidates (const GPtrArray *all, const PvGraph *previous)
{
  GArray *candidates = g_array_sized_new (false, false, sizeof (Candidate), all->len);

  for (guint i = 0; i < all->len; i++)
    {
      const CaptureCalls *calls = all->pdata[i];
      Candidate candidate = { calls, (double) MAX (calls->time_ns, calls->self_ns) };

      if (is_shown (previous, calls))
        candidate.weight *= HYSTERESIS_FACTOR;
      g_array_append_val (candidates, candidate);
    }

  g_array_sort (candidates, compare_candidates);
  return candidates;
}

static void
add_vertex (PvGraph *self, const CaptureEvent *event)
{
  double width = (double) g_utf8_strlen (event->name, -1) * WIDTH_PER_CHARACTER + WIDTH_AROUND_NAME;
  const CaptureEventStats *stats = capture_stats_find_event (self->stats, event->id);
  PvVertex vertex = { event, .width = round (CLAMP (width, MIN_WIDTH, MAX_WIDTH) * self->em) };

  if (stats == nullptr || !capture_event_get_class (event)->is_nested ||
      pv_graph_find_vertex (self, event) != nullptr)
    return;

  vertex.figures = &stats->figures;
  g_array_append_val (self->vertices, vertex);
  g_array_sort (self->vertices, compare_vertices);
}

static void
choose_vertices (PvGraph *self, const PvGraphRequest *request, const GArray *vertices, const GArray *edges)
{
  for (guint i = 0; i < MIN (vertices->len, request->max_vertices); i++)
    add_vertex (self, g_array_index (vertices, Candidate, i).calls->event);

  if (request->required_event == nullptr)
    return;

  add_vertex (self, request->required_event);
  for (guint i = 0, n_callers = 0; i < edges->len && n_callers < N_REQUIRED_CALLERS; i++)
    if (g_array_index (edges, Candidate, i).calls->event == request->required_event)
      {
        add_vertex (self, g_array_index (edges, Candidate, i).calls->caller);
        n_callers++;
      }
}

/* Each vertex keeps its heaviest incoming edge, however light, so that none is disconnected. */
static void
choose_edges (PvGraph *self, const GArray *edges)
{
  g_autofree bool *is_reached = g_new0 (bool, self->vertices->len + 1);

  for (guint i = 0; i < edges->len; i++)
    {
      const CaptureCalls *calls = g_array_index (edges, Candidate, i).calls;
      PvEdge edge = { .count = calls->count,
                      .time_ns = calls->time_ns,
                      .mean_ns = capture_calls_get_mean_ns (calls),
                      .is_recursive = calls->is_recursive };

      if (!find_ends (self, calls, &edge) ||
          (self->edges->len >= self->vertices->len * EDGES_PER_VERTEX && is_reached[edge.to]))
        continue;

      is_reached[edge.to] |= edge.from != edge.to;
      g_array_append_val (self->edges, edge);
    }

  g_array_sort (self->edges, compare_edges);
}

static bool
has_same_shape (const PvGraph *self, const PvGraph *other)
{
  bool is_same = other != nullptr && other->em == self->em && other->vertices->len == self->vertices->len &&
                 other->edges->len == self->edges->len;

  for (guint i = 0; is_same && i < self->vertices->len; i++)
    is_same = g_array_index (self->vertices, PvVertex, i).event ==
              g_array_index (other->vertices, PvVertex, i).event;
  for (guint i = 0; is_same && i < self->edges->len; i++)
    is_same = compare_edges (&g_array_index (self->edges, PvEdge, i),
                             &g_array_index (other->edges, PvEdge, i)) == 0;

  return is_same;
}

static void
copy_layout (PvGraph *self, const PvGraph *other)
{
  self->width = other->width;
  self->height = other->height;
  for (guint i = 0; i < self->vertices->len; i++)
    g_array_index (self->vertices, PvVertex, i).center = g_array_index (other->vertices, PvVertex, i).center;

  for (guint i = 0; i < self->edges->len; i++)
    {
      PvEdge *edge = &g_array_index (self->edges, PvEdge, i);

      edge->route = g_array_ref (g_array_index (other->edges, PvEdge, i).route);
      edge->label = g_array_index (other->edges, PvEdge, i).label;
    }
}

static void
clear_edge (gpointer edge)
{
  g_clear_pointer (&((PvEdge *) edge)->route, g_array_unref);
}

PvGraph *
pv_graph_new (const PvGraphRequest *request, GCancellable *cancellable, GError **error)
{
  g_autoptr (PvGraph) self = g_atomic_rc_box_new0 (PvGraph);
  g_autoptr (CaptureCallGraph) all = capture_call_graph_new ();

  self->stats = capture_stats_ref (request->stats);
  self->em = request->em;
  self->vertices = g_array_new (false, false, sizeof (PvVertex));
  self->edges = g_array_new (false, false, sizeof (PvEdge));
  g_array_set_clear_func (self->edges, clear_edge);

  for (guint i = 0; i < self->stats->n_threads + self->stats->n_processes; i++)
    {
      const CaptureNode *root = i < self->stats->n_threads
                                    ? self->stats->threads[i]->root
                                    : self->stats->task_roots[i - self->stats->n_threads];

      capture_call_graph_add_tree (all, root, nullptr);
      self->whole_ns += MIN (root->figures.time_ns - root->figures.self_ns - root->figures.lost_ns,
                             INT64_MAX - self->whole_ns);
    }

  self->n_all_vertices = all->vertices->len;
  self->n_all_edges = all->edges->len;
  g_autoptr (GArray) vertices = rank_candidates (all->vertices, request->previous);
  g_autoptr (GArray) edges = rank_candidates (all->edges, request->previous);
  choose_vertices (self, request, vertices, edges);
  choose_edges (self, edges);

  if (has_same_shape (self, request->previous))
    copy_layout (self, request->previous);
  else if (self->vertices->len > 0 && !pv_graph_lay_out (self, cancellable, error))
    return nullptr;

  return g_steal_pointer (&self);
}

PvGraph *
pv_graph_ref (PvGraph *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_graph (gpointer data)
{
  PvGraph *self = data;

  g_array_unref (self->edges);
  g_array_unref (self->vertices);
  capture_stats_unref (self->stats);
}

void
pv_graph_unref (PvGraph *self)
{
  g_atomic_rc_box_release_full (self, clear_graph);
}

static bool
is_within (PvPoint at, PvPoint center, double width, double height)
{
  return fabs (at.x - center.x) <= width / 2 && fabs (at.y - center.y) <= height / 2;
}

const PvVertex *
pv_graph_pick_vertex (const PvGraph *self, PvPoint at)
{
  for (guint i = 0; i < self->vertices->len; i++)
    {
      const PvVertex *vertex = &g_array_index (self->vertices, PvVertex, i);

      if (is_within (at, vertex->center, vertex->width, PV_VERTEX_HEIGHT * self->em))
        return vertex;
    }

  return nullptr;
}

const PvEdge *
pv_graph_pick_edge (const PvGraph *self, PvPoint at)
{
  for (guint i = 0; i < self->edges->len; i++)
    if (is_within (at, g_array_index (self->edges, PvEdge, i).label, PV_EDGE_LABEL_WIDTH * self->em,
                   PV_EDGE_LABEL_HEIGHT * self->em))
      return &g_array_index (self->edges, PvEdge, i);

  return nullptr;
}

char *
pv_graph_describe_pruning (const PvGraph *self)
{
  g_autofree char *n_vertices = capture_text_format_count (self->n_all_vertices);
  g_autofree char *n_edges = capture_text_format_count (self->n_all_edges);

  if (self->vertices->len == self->n_all_vertices && self->edges->len == self->n_all_edges)
    return nullptr;

  return g_strdup_printf (
      _ ("Showing only the events with the most time. Events: %u of %s. Edges: %u of %s."),
      self->vertices->len, n_vertices, self->edges->len, n_edges);
}

char *
pv_edge_describe_calls (const PvEdge *self)
{
  g_autofree char *count = capture_text_format_count (self->count);

  if (self->count == 0)
    return g_strdup (_ ("still open"));

  g_autofree char *mean = capture_text_format_duration (self->mean_ns);
  return g_strdup_printf ("%s × %s", count, mean);
}
