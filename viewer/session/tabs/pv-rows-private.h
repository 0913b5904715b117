/* The state and steps of pv_rows_new(). Call prepare, then add_children and sort for each expanded row, then
 * clear. */
#pragma once

#include "pv-rows.h"

#include "base/capture-text-matcher.h"
#include "query/capture-samples.h"

typedef struct
{
  const PvRowsRequest *request;
  PvRows *out;

  const CaptureSamples *samples;  /* of a flat table with samples, or nullptr */
  CaptureTextMatcher *matcher;    /* nullptr without a filter */
  GHashTable *match_ancestors;    /* the nodes that have a match below them */
  GHashTable *groups;             /* group name to GPtrArray of its matching async CaptureEventStats */
  GHashTable *previous_positions; /* key to 1-based position in request->order; built on first use */
} PvRowBuilder;

/* Applies the filter. The caller sets the first two fields. */
void pv_row_builder_prepare (PvRowBuilder *self, GCancellable *cancellable);
void pv_row_builder_clear (PvRowBuilder *self);

/* Appends the children of @parent, or the top-level rows for nullptr, unsorted. */
void pv_row_builder_add_children (PvRowBuilder *self, const PvRow *parent, GArray *rows);

/* Whether each process has its own rows. */
bool pv_row_builder_is_per_process (const PvRowBuilder *self);

void pv_row_builder_sort (PvRowBuilder *self, GArray *siblings);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (PvRowBuilder, pv_row_builder_clear)
