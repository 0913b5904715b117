/* Shows a PvGraph, and lets the user pan, zoom and select in it. */
#pragma once

#include <adwaita.h>

#include "session/tabs/pv-graph.h"
#include "session/core/pv-session.h"

#define PV_TYPE_GRAPH_VIEW (pv_graph_view_get_type ())
G_DECLARE_FINAL_TYPE (PvGraphView, pv_graph_view, PV, GRAPH_VIEW, AdwBin)

/* Call once. @session provides the selection and the search. */
void pv_graph_view_set_session (PvGraphView *self, PvSession *session);

/* Takes a reference. Repositions the graph unless the user has panned or zoomed it. */
void pv_graph_view_set_graph (PvGraphView *self, PvGraph *graph);
PvGraph *pv_graph_view_get_graph (PvGraphView *self);

double pv_graph_view_get_em (PvGraphView *self);
void pv_graph_view_show_all (PvGraphView *self);
