/* A block lists zones by end, so the nested order enters a zone when it or its first descendant is reached.
 * If the zone is still open at the end of that block, its end is looked up in the blocks that follow. */
#include "capture-span-iterator.h"

#include "format/capture-span-attributes.h"
#include "trace/capture-trace-internal.h"

static GArray *
list_streams (CaptureTrace *trace, const CaptureSpanFilter *filter)
{
  GArray *streams = g_array_new (false, false, sizeof (CaptureStreamId));
  bool has_kind[CAPTURE_N_STREAM_KINDS] = {};

  if (filter->stream != nullptr)
    return g_array_append_vals (streams, filter->stream, 1);

  if (filter->events != nullptr)
    {
      for (guint i = 0; i < filter->events->streams->len; i++)
        g_array_append_val (streams, g_array_index (filter->events->streams, CaptureEventSetStream, i).id);
      return streams;
    }

  /* An observed stream has copies of zones, so it is read only if the filter names it. */
  for (guint kind = 0; kind < 32; kind++)
    if (filter->kinds == 0 || (filter->kinds & CAPTURE_KIND_BIT (kind)) != 0)
      has_kind[capture_event_kind_get_class (kind)->stream_kind] = true;

  CaptureTotals totals = capture_catalog_get_totals (trace->catalog);
  for (CaptureStreamId id = {}; id.kind < CAPTURE_N_STREAM_KINDS; id.kind++)
    for (id.owner = 0;
         has_kind[id.kind] && !capture_stream_get_class (id.kind)->is_observed &&
         id.owner < capture_totals_count_owners (&totals, capture_stream_get_class (id.kind)->owner_kind);
         id.owner++)
      g_array_append_val (streams, id);

  return streams;
}

CaptureSpanIterator
capture_span_iterator_start (CaptureTrace *trace,
                             const CaptureSpanFilter *filter,
                             CaptureSpanOrder order,
                             GCancellable *cancellable)
{
  return (CaptureSpanIterator){
    .trace = trace,
    .filter = *filter,
    .order = order,
    .cancellable = cancellable,
    .streams = list_streams (trace, filter),
    .stack = capture_span_array_new (),
    .nesting.overhang = capture_span_array_new (),
  };
}

void
capture_span_iterator_clear (CaptureSpanIterator *self)
{
  capture_index_walk_clear (&self->walk);
  capture_stream_view_clear (&self->view);
  g_array_unref (self->streams);
  g_ptr_array_unref (self->stack);
  g_ptr_array_unref (self->nesting.overhang);
  g_free (self->nesting.parents);
  g_free (self->nesting.path);
}

static inline CaptureSpan *
get_slot (GPtrArray *spans, guint depth)
{
  while (spans->len <= depth)
    g_ptr_array_add (spans, capture_span_new ());

  return spans->pdata[depth];
}

static inline bool
set_current (CaptureSpanIterator *self, const CaptureSpan *span, guint depth, bool is_end)
{
  self->span = span;
  self->depth = depth;
  self->is_end = is_end;

  return true;
}

/* An ancestor is entered even if it does not match, so it must be left when its own entry is reached. */
static inline bool
is_entered (const CaptureSpanIterator *self, uint32_t index)
{
  guint depth = capture_spans_get_call_path (self->block, index)->depth;

  return depth < self->nesting.n_entered &&
         ((const CaptureSpan *) self->stack->pdata[depth])->start_ns == self->block->spans[index].start_ns;
}

/* Advances to the next span of the current block that matches or is entered, and sets @index to it. */
static inline bool
find_match (CaptureSpanIterator *self, uint32_t *index)
{
  for (uint32_t i = self->next_index; i < self->end_index; i++)
    if (capture_span_filter_matches (&self->filter, self->block, i, self->view.end_ns) ||
        (self->is_nested && is_entered (self, i)))
      {
        self->next_index = i + 1;
        *index = i;
        return true;
      }

  self->next_index = self->end_index;
  return false;
}

/* Fills the overhang from @first_depth inwards. */
static void
resolve_overhang (CaptureSpanIterator *self, guint first_depth)
{
  g_auto (CaptureIndexWalk) walk = capture_index_walk_fork (&self->walk);
  GPtrArray *overhang = self->nesting.overhang;
  const CaptureSpans *open = self->view.open;
  guint n_unresolved = self->block->n_spans - self->block->n_finished;

  /* These values remain if the end was in a corrupt block. */
  self->nesting.first_overhang = first_depth;
  for (guint i = first_depth; i < n_unresolved; i++)
    {
      capture_spans_get_span (self->block, self->block->n_finished + i, self->walk.node->extent.to_ns,
                              get_slot (overhang, i));
      get_slot (overhang, i)->flags = CAPTURE_SPAN_END_LOST;
    }

  while (n_unresolved > first_depth)
    {
      walk.bounds =
          capture_span_bounds_overlapping (INT64_MIN, get_slot (overhang, n_unresolved - 1)->start_ns);
      if (!capture_index_walk_next_block (&walk))
        break;

      for (uint32_t i = 0; i < walk.content.spans->n_finished && n_unresolved > first_depth; i++)
        {
          guint depth = capture_spans_get_call_path (walk.content.spans, i)->depth;

          if (depth >= n_unresolved)
            continue;

          n_unresolved = depth;
          if (depth >= first_depth &&
              walk.content.spans->spans[i].start_ns == get_slot (overhang, depth)->start_ns)
            capture_spans_get_span (walk.content.spans, i, 0, get_slot (overhang, depth));
        }
    }

  for (guint i = first_depth; open != nullptr && i < MIN (n_unresolved, open->n_spans); i++)
    if (open->spans[i].start_ns == get_slot (overhang, i)->start_ns)
      capture_spans_get_span (open, i, self->view.end_ns, get_slot (overhang, i));
}

static bool
enter_zone (CaptureSpanIterator *self, uint32_t index)
{
  guint depth = self->nesting.n_entered++;
  CaptureSpan *slot = get_slot (self->stack, depth);

  if (index < self->block->n_finished || !self->is_in_blocks)
    {
      capture_spans_get_span (self->block, index, self->view.end_ns, slot);
    }
  else
    {
      if (depth < self->nesting.first_overhang)
        resolve_overhang (self, depth);
      self->stack->pdata[depth] = get_slot (self->nesting.overhang, depth);
      self->nesting.overhang->pdata[depth] = slot;
    }

  return set_current (self, self->stack->pdata[depth], depth, false);
}

static bool
leave_zone (CaptureSpanIterator *self)
{
  guint depth = --self->nesting.n_entered;

  return set_current (self, self->stack->pdata[depth], depth, true);
}

/* Makes the span at @index the end of the path. It shares with the previous one the ancestors that are still
 * entered, so this is O(1) amortised. */
static void
set_path (CaptureSpanIterator *self, uint32_t index)
{
  CaptureNesting *nesting = &self->nesting;
  guint depth = capture_spans_get_call_path (self->block, index)->depth;

  nesting->path_depth = nesting->path_length > 0 ? MIN (nesting->path_length - 1, depth) : 0;
  nesting->path_length = depth + 1;
  nesting->n_kept = depth;
  nesting->path[depth] = index;
  for (; depth > nesting->path_depth; depth--)
    nesting->path[depth - 1] = nesting->parents[nesting->path[depth]];
}

static bool
next_nested (CaptureSpanIterator *self)
{
  CaptureNesting *nesting = &self->nesting;

  for (uint32_t index;; set_path (self, index))
    {
      /* A zone that is entered, but is not on the path, ended in a block that was pruned or corrupt. */
      for (; nesting->path_depth < nesting->path_length; nesting->path_depth++)
        if (nesting->path_depth >= nesting->n_entered)
          return enter_zone (self, nesting->path[nesting->path_depth++]);
        else if (get_slot (self->stack, nesting->path_depth)->start_ns !=
                 self->block->spans[nesting->path[nesting->path_depth]].start_ns)
          return leave_zone (self);

      if (nesting->n_entered > nesting->n_kept)
        return leave_zone (self);
      if (!find_match (self, &index))
        return false;
    }
}

static bool
next_by_end (CaptureSpanIterator *self)
{
  uint32_t index;

  if (!find_match (self, &index))
    return false;

  capture_spans_get_span (self->block, index, self->view.end_ns, get_slot (self->stack, 0));
  return set_current (self, self->stack->pdata[0], capture_spans_get_call_path (self->block, index)->depth,
                      true);
}

static void
reset_nesting (CaptureSpanIterator *self)
{
  CaptureNesting *nesting = &self->nesting;

  nesting->path = g_renew (uint32_t, nesting->path, self->block->n_call_paths);
  nesting->path_length = nesting->path_depth = 0;
  nesting->first_overhang = G_MAXUINT;
  g_free (nesting->parents);
  nesting->parents = capture_spans_find_parents (self->block);
  if (self->is_in_blocks)
    return;

  /* The open zones are a single path, after which every zone is left. */
  for (uint32_t index; find_match (self, &index);)
    set_path (self, index);
  nesting->path_depth = nesting->n_kept = 0;
}

static void
open_stream (CaptureSpanIterator *self, CaptureStreamId id)
{
  capture_index_walk_clear (&self->walk);
  capture_stream_view_clear (&self->view);
  self->view = capture_index_get_view (self->trace->index, id);
  self->walk = capture_stream_view_walk (&self->view, self->filter.bounds, self->cancellable);
  self->walk.caches_blocks = self->order != CAPTURE_ORDER_NESTED;
  self->is_nested = self->order == CAPTURE_ORDER_NESTED && capture_stream_get_class (id.kind)->is_nested;
}

/* Moves to the next block. A stream's open spans count as its last block. */
static bool
next_block (CaptureSpanIterator *self)
{
  static const CaptureSpans no_spans = {};

  if (g_cancellable_is_cancelled (self->cancellable) ||
      (!self->is_in_blocks && self->next_stream == self->streams->len))
    return false;
  if (!self->is_in_blocks)
    open_stream (self, g_array_index (self->streams, CaptureStreamId, self->next_stream++));

  self->is_in_blocks = capture_index_walk_next_block (&self->walk);
  self->block = self->is_in_blocks           ? self->walk.content.spans
                : self->view.open != nullptr ? self->view.open
                                             : &no_spans;
  self->next_index = 0;
  self->end_index = self->is_in_blocks ? self->block->n_finished : self->block->n_spans;
  if (self->is_nested)
    reset_nesting (self);

  return true;
}

bool
capture_span_iterator_next (CaptureSpanIterator *self)
{
  while (!(self->is_nested ? next_nested (self) : next_by_end (self)))
    if (!next_block (self))
      return false;

  return true;
}

CaptureSpan *
capture_span_iterator_steal_span (CaptureSpanIterator *self)
{
  return g_ptr_array_steal_index (self->stack, 0);
}
