#include "config.h"

#include "pv-graph-layout-private.h"

#include <glib/gi18n.h>
#include <math.h>

#include "report/capture-graphviz.h"

/* Graphviz measures in inches of 72 points. One point is used as one pixel. */
#define PX_PER_INCH 72

static const char *
format_inches (char text[G_ASCII_DTOSTR_BUF_SIZE], double px)
{
  return g_ascii_formatd (text, G_ASCII_DTOSTR_BUF_SIZE, "%.3f", px / PX_PER_INCH);
}

/* The layout is left to right, since the pane is wide and low. An empty table reserves the space of an edge's
 * label. */
static void
write_dot_source (gconstpointer data, FILE *out)
{
  const PvGraph *self = data;
  char inches[G_ASCII_DTOSTR_BUF_SIZE];

  fprintf (out,
           "digraph {\n graph [rankdir=LR, nodesep=0.2, ranksep=0.35, nslimit=20, mclimit=0.5];\n"
           " node [shape=box, fixedsize=true, label=\"\", height=%s];\n"
           " edge [label=<<table border=\"0\" cellpadding=\"0\" cellspacing=\"0\">"
           "<tr><td width=\"%.0f\" height=\"%.0f\"></td></tr></table>>];\n",
           format_inches (inches, PV_VERTEX_HEIGHT * self->em), PV_EDGE_LABEL_WIDTH * self->em,
           PV_EDGE_LABEL_HEIGHT * self->em);

  for (guint i = 0; i < self->vertices->len; i++)
    fprintf (out, " %u [width=%s];\n", i,
             format_inches (inches, g_array_index (self->vertices, PvVertex, i).width));
  for (guint i = 0; i < self->edges->len; i++)
    fprintf (out, " %u -> %u;\n", g_array_index (self->edges, PvEdge, i).from,
             g_array_index (self->edges, PvEdge, i).to);

  fputs ("}\n", out);
}

/* Graphviz's y axis points up. */
static PvPoint
read_point (const PvGraph *self, char **words)
{
  return (PvPoint){ g_ascii_strtod (words[0], nullptr) * PX_PER_INCH,
                    self->height - g_ascii_strtod (words[1], nullptr) * PX_PER_INCH };
}

/* Parses "edge FROM TO N X Y … LABEL X Y STYLE COLOUR". Returns whether it set the route of an edge that had
 * none. */
static bool
read_edge (PvGraph *self, char **words, guint n_words)
{
  guint64 from = g_ascii_strtoull (words[1], nullptr, 10);
  guint64 to = g_ascii_strtoull (words[2], nullptr, 10);
  guint64 n_points = g_ascii_strtoull (words[3], nullptr, 10);

  if (n_points < 4 || n_points % 3 != 1 || n_points > (n_words - 9) / 2)
    return false;

  for (guint i = 0; i < self->edges->len; i++)
    {
      PvEdge *edge = &g_array_index (self->edges, PvEdge, i);

      if (edge->from != from || edge->to != to || edge->route != nullptr)
        continue;

      edge->route = g_array_new (false, false, sizeof (PvPoint));
      g_array_set_size (edge->route, (guint) n_points);
      for (gsize j = 0; j < n_points; j++)
        g_array_index (edge->route, PvPoint, j) = read_point (self, words + 4 + 2 * j);
      edge->label = read_point (self, words + n_words - 4);
      return true;
    }

  return false;
}

/* Returns whether every vertex and edge received a position. */
static bool
read_plain (PvGraph *self, const char *text)
{
  g_auto (GStrv) lines = g_strsplit (text, "\n", -1);
  guint n_vertices = 0;
  guint n_edges = 0;

  for (guint i = 0; lines[i] != nullptr; i++)
    {
      g_auto (GStrv) words = g_strsplit (lines[i], " ", -1);
      guint n_words = g_strv_length (words);

      if (n_words >= 4 && g_str_equal (words[0], "graph"))
        {
          self->width = g_ascii_strtod (words[2], nullptr) * PX_PER_INCH;
          self->height = g_ascii_strtod (words[3], nullptr) * PX_PER_INCH;
        }
      else if (n_words >= 4 && g_str_equal (words[0], "node") && n_vertices < self->vertices->len)
        {
          guint64 index = MIN (g_ascii_strtoull (words[1], nullptr, 10), self->vertices->len - 1);

          g_array_index (self->vertices, PvVertex, index).center = read_point (self, words + 2);
          n_vertices++;
        }
      else if (n_words >= 9 && g_str_equal (words[0], "edge"))
        {
          n_edges += read_edge (self, words, n_words);
        }
    }

  return n_vertices == self->vertices->len && n_edges == self->edges->len && self->width > 0 &&
         self->height > 0 && isfinite (self->width + self->height);
}

bool
pv_graph_lay_out (PvGraph *self, GCancellable *cancellable, GError **error)
{
  g_autoptr (GBytes) plain =
      capture_graphviz_run (nullptr, "-Tplain", write_dot_source, self, cancellable, error);

  if (plain == nullptr)
    return false;

  /* Some versions break long lines with a backslash. */
  g_autoptr (GString) text =
      g_string_new_len (g_bytes_get_data (plain, nullptr), (gssize) g_bytes_get_size (plain));
  g_string_replace (text, "\\\n", "", 0);
  if (read_plain (self, text->str))
    return true;

  g_set_error_literal (error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_FAILED,
                       _ ("Cannot parse the output of Graphviz. If CAPTURE_DOT is set, it must run dot."));
  return false;
}
