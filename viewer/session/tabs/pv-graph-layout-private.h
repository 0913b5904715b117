/* Lays out a graph with Graphviz, which receives only numbers and sizes, never a name from the trace. */
#pragma once

#include "pv-graph.h"

/* Sets the graph's size, the vertex centres, the edge routes and the label positions. */
bool pv_graph_lay_out (PvGraph *self, GCancellable *cancellable, GError **error);
