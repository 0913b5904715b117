/* The reducer's containers, sites, nodes and warnings. */
#include "capture-reducer-private.h"

#include <string.h>

#define MIN_ARRAY_SIZE 4096
#define MIN_MAP_SLOTS 128

/* Keeps every length and size within 32 bits. */
#define MAX_ARRAY_SIZE ((size_t) 1 << 30)

#define SITE_UNKNOWN UINT32_MAX

static bool
fail_to_allocate (CaptureReducer *self)
{
  self->totals.flags |= CAPTURE_REDUCER_IS_OUT_OF_MEMORY;
  return false;
}

bool
capture_reducer_reserve (CaptureReducer *self, CaptureReducerArray *array, size_t size)
{
  size_t capacity = array->capacity > 0 ? array->capacity : MIN_ARRAY_SIZE;
  void *data;

  if (size <= array->capacity)
    return true;
  if (size > MAX_ARRAY_SIZE)
    return fail_to_allocate (self);

  while (capacity < size)
    capacity *= 2;
  data = self->allocator.allocate (capacity);
  if (data == NULL)
    return fail_to_allocate (self);

  if (array->data != NULL)
    {
      memcpy (data, array->data, array->capacity);
      self->allocator.free (array->data, array->capacity);
    }
  array->data = data;
  array->capacity = capacity;

  return true;
}

static uint32_t
get_home_slot (const CaptureReducerMap *map, uint64_t key, uint64_t domain)
{
  uint64_t mixed = key + domain * UINT64_C (0xd6e8feb86659fd93);

  return (uint32_t) ((mixed ^ mixed >> 29) * UINT64_C (0x9e3779b97f4a7c15) >> 32) & (map->n_slots - 1);
}

static CaptureReducerEntry *
probe_map (const CaptureReducerMap *map, uint64_t key, uint64_t domain)
{
  uint32_t slot = get_home_slot (map, key, domain);

  while (map->entries[slot].value != 0 &&
         (map->entries[slot].key != key || map->entries[slot].domain != domain))
    slot = (slot + 1) & (map->n_slots - 1);

  return &map->entries[slot];
}

uint64_t
capture_reducer_find (const CaptureReducerMap *map, uint64_t key, uint64_t domain)
{
  return map->n_slots > 0 ? probe_map (map, key, domain)->value : 0;
}

static void
clear_map (CaptureReducer *self, const CaptureReducerMap *map)
{
  if (map->entries != NULL)
    self->allocator.free (map->entries, map->n_slots * sizeof *map->entries);
}

static bool
grow_map (CaptureReducer *self, CaptureReducerMap *map)
{
  CaptureReducerMap larger = { NULL, map->n_slots > 0 ? 2 * map->n_slots : MIN_MAP_SLOTS, map->n_entries };

  if (larger.n_slots > MAX_ARRAY_SIZE / sizeof *map->entries ||
      (larger.entries = self->allocator.allocate (larger.n_slots * sizeof *map->entries)) == NULL)
    return fail_to_allocate (self);

  for (uint32_t i = 0; i < map->n_slots; i++)
    if (map->entries[i].value != 0)
      *probe_map (&larger, map->entries[i].key, map->entries[i].domain) = map->entries[i];

  clear_map (self, map);
  *map = larger;
  return true;
}

CaptureReducerEntry *
capture_reducer_insert (CaptureReducer *self, CaptureReducerMap *map, uint64_t key, uint64_t domain)
{
  CaptureReducerEntry *entry = map->n_slots > 0 ? probe_map (map, key, domain) : NULL;

  if (entry != NULL && entry->value != 0)
    return entry;
  if (map->n_entries >= map->n_slots / 2 && !grow_map (self, map))
    return NULL;

  entry = probe_map (map, key, domain);
  entry->key = key;
  entry->domain = domain;
  map->n_entries++;

  return entry;
}

/* Moves later entries back, so that no probe sequence has a gap. */
void
capture_reducer_remove (CaptureReducerMap *map, uint64_t key, uint64_t domain)
{
  uint32_t mask = map->n_slots - 1;
  uint32_t gap;

  if (capture_reducer_find (map, key, domain) == 0)
    return;

  gap = (uint32_t) (probe_map (map, key, domain) - map->entries);
  for (uint32_t slot = (gap + 1) & mask; map->entries[slot].value != 0; slot = (slot + 1) & mask)
    {
      uint32_t home = get_home_slot (map, map->entries[slot].key, map->entries[slot].domain);

      if (((slot - home) & mask) >= ((slot - gap) & mask))
        {
          map->entries[gap] = map->entries[slot];
          gap = slot;
        }
    }

  map->entries[gap].value = 0;
  map->n_entries--;
}

bool
capture_reducer_init (CaptureReducer *self)
{
  self->spans.length = self->contexts.length = 1;
  for (int i = 0; i < CAPTURE_REDUCER_N_FIXED_NODES; i++)
    capture_reducer_add_node (self, 0, 0);

  return self->nodes.length == CAPTURE_REDUCER_N_FIXED_NODES &&
         capture_reducer_reserve (self, &self->spans, sizeof (ReducerSpan)) &&
         capture_reducer_reserve (self, &self->contexts, sizeof (ReducerContext));
}

void
capture_reducer_clear (CaptureReducer *self)
{
  const CaptureReducerArray *arrays[] = { &self->nodes,    &self->rows,  &self->node_links, &self->site_cache,
                                          &self->contexts, &self->spans, &self->heap };

  for (size_t i = 0; i < sizeof arrays / sizeof arrays[0]; i++)
    if (arrays[i]->data != NULL)
      self->allocator.free (arrays[i]->data, arrays[i]->capacity);

  clear_map (self, &self->buckets);
  clear_map (self, &self->children);
  clear_map (self, &self->ids);
  memset (self, 0, sizeof *self);
}

/* Returns the site's text number @index and sets @length, or returns NULL if the entry is malformed. */
static const char *
find_text (const CaptureReducer *self, uint32_t id, int index, size_t *length)
{
  const CaptureSegmentSite *entry = capture_site_table_find (self->sites, (uint64_t) id << 2);
  const char *text = (const char *) (entry + 1);
  size_t size;

  if (entry->size <= sizeof *entry || entry->size > self->sites.size - (size_t) id * CAPTURE_SITE_ALIGN)
    return NULL;

  for (size = entry->size - sizeof *entry; (*length = strnlen (text, size)) < size; index--)
    {
      if (index == 0)
        return text;
      text += *length + 1;
      size -= *length + 1;
    }

  return NULL;
}

bool
capture_reducer_site_has_name (const CaptureReducer *self, uint32_t id)
{
  size_t length;

  return find_text (self, id, 1, &length) != NULL && length > 0;
}

static bool
have_same_name (const CaptureReducer *self, uint32_t a, uint32_t b)
{
  for (int index = 0; index < 2; index++)
    {
      size_t length;
      const char *a_text = find_text (self, a, index, &length);
      const char *b_text = find_text (self, b, index, &length);

      if (a_text == NULL || b_text == NULL || strcmp (a_text, b_text) != 0)
        return false;
    }

  return true;
}

/* Returns a number that is equal for the kinds of site that can share an event. */
static uint32_t
get_event_kind (uint32_t site_kind)
{
  if (site_kind <= CAPTURE_IMPL_SITE_END)
    return CAPTURE_IMPL_SITE_SCOPE;
  if (site_kind <= CAPTURE_IMPL_SITE_CANCEL_ID)
    return CAPTURE_IMPL_SITE_START;

  return site_kind == CAPTURE_SITE_TASK_BEGIN ? CAPTURE_SITE_TASK_ENTER : site_kind;
}

static uint32_t
intern_event (CaptureReducer *self, uint32_t id, const CaptureSegmentSite *site)
{
  uint64_t key = (uint64_t) get_event_kind (site->kind) << 32 | site->key;

  for (uint32_t collision = 0;; collision++)
    {
      CaptureReducerEntry *entry =
          capture_reducer_insert (self, &self->ids, key, reducer_make_domain (REDUCER_KEY_EVENT, collision));

      if (entry == NULL)
        return id;
      if (entry->value == 0)
        entry->value = id;
      if (have_same_name (self, (uint32_t) entry->value, id))
        return (uint32_t) entry->value;
    }
}

ReducerSite
capture_reducer_read_site (CaptureReducer *self, uint32_t id)
{
  const CaptureSegmentSite *entry = capture_site_table_find (self->sites, (uint64_t) id << 2);
  ReducerSite site = { entry->kind, id };
  const char *function;
  size_t length;

  if (id == 0)
    return site;

  function = find_text (self, id, 3, &length);
  if (function == NULL || site.kind == 0)
    return (ReducerSite){ SITE_UNKNOWN, id };

  /* A function is an event of its own, whatever its name. */
  if (site.kind == CAPTURE_SITE_FUNCTION)
    site.kind = CAPTURE_IMPL_SITE_SCOPE;
  else if (site.kind != CAPTURE_IMPL_SITE_SCOPE || strcmp (function, CAPTURE_IMPL_SAME_AS_NAME) != 0)
    site.event = intern_event (self, id, entry);

  if (capture_reducer_reserve (self, &self->site_cache, ((size_t) id + 1) * sizeof site))
    {
      self->site_cache.length = (uint32_t) (self->site_cache.capacity / sizeof site);
      ((ReducerSite *) self->site_cache.data)[id] = site;
    }

  return site;
}

uint32_t
capture_reducer_add_node (CaptureReducer *self, uint32_t parent, uint32_t site)
{
  size_t n_nodes = (size_t) self->nodes.length + 1;
  CaptureReducerEntry *entry = NULL;

  if (!capture_reducer_reserve (self, &self->nodes, n_nodes * sizeof (CaptureReducerNode)) ||
      !capture_reducer_reserve (self, &self->node_links, n_nodes * sizeof (ReducerNodeLinks)) ||
      (parent != 0 && (entry = capture_reducer_insert (self, &self->children, site, parent)) == NULL))
    return 0;

  if (entry != NULL)
    entry->value = self->nodes.length;
  *reducer_get_node (self, self->nodes.length) =
      (CaptureReducerNode){ parent, site, INT64_MAX, .current_ns = CAPTURE_REDUCER_NO_TIME };

  return self->nodes.length++;
}

uint32_t
capture_reducer_ensure_child (CaptureReducer *self, uint32_t parent, uint32_t site)
{
  uint32_t child = reducer_get_links (self, parent)->last_child;

  if (child != 0 && reducer_get_node (self, child)->site == site)
    return child;

  child = (uint32_t) capture_reducer_find (&self->children, site, parent);
  if (child == 0)
    child = capture_reducer_add_node (self, parent, site);

  reducer_get_links (self, parent)->last_child = child;
  return child;
}

void
capture_reducer_add_untimed (CaptureReducer *self, uint32_t index, int64_t start_ns, int64_t duration_ns)
{
  CaptureReducerNode *node = reducer_get_node (self, index);

  node->first_ns = start_ns < node->first_ns ? start_ns : node->first_ns;
  node->extra_ns += (uint64_t) reducer_get_later (duration_ns, 0);
}

/* There are 64 buckets for each power of two. */
static uint32_t
get_bucket (uint64_t duration_ns)
{
  uint32_t shift = 57 - (uint32_t) __builtin_clzll (duration_ns | 64);

  return shift * 64 + (uint32_t) (duration_ns >> shift);
}

void
capture_reducer_add_duration (CaptureReducer *self, uint32_t index, int64_t start_ns, int64_t duration_ns)
{
  CaptureReducerNode *node = reducer_get_node (self, index);
  CaptureReducerEntry *bucket;
  double offset;

  duration_ns = reducer_get_later (duration_ns, 0);
  bucket = capture_reducer_insert (self, &self->buckets, get_bucket ((uint64_t) duration_ns), index);
  if (bucket == NULL)
    {
      self->totals.n_lost++;
      capture_reducer_add_untimed (self, index, start_ns, duration_ns);
      return;
    }

  bucket->value++;
  if (node->count++ == 0)
    node->min_ns = node->max_ns = node->pivot_ns = duration_ns;

  offset = (double) (duration_ns - node->pivot_ns);
  node->first_ns = start_ns < node->first_ns ? start_ns : node->first_ns;
  node->total_ns += (uint64_t) duration_ns;
  node->min_ns = duration_ns < node->min_ns ? duration_ns : node->min_ns;
  node->max_ns = reducer_get_later (node->max_ns, duration_ns);
  node->sum_of_squares += offset * offset;
}

void
capture_reducer_warn (CaptureReducer *self, uint32_t kind, const ReducerHit *hit, uint32_t other_site)
{
  CaptureReducerWarning *warning = self->warnings;

  while (warning < self->warnings + self->n_warnings &&
         (warning->kind != kind || warning->site != hit->site || warning->other_site != other_site))
    warning++;

  if (warning >= self->warnings + CAPTURE_REDUCER_MAX_WARNINGS - 1)
    {
      warning = self->warnings + CAPTURE_REDUCER_MAX_WARNINGS - 1;
      kind = REDUCER_WARNING_TOO_MANY_WARNINGS;
    }
  if (warning == self->warnings + self->n_warnings)
    self->warnings[self->n_warnings++] = (CaptureReducerWarning){
      kind, reducer_get_context (self, hit->thread)->state.row, hit->site, other_site, hit->time_ns, 0
    };

  warning->count++;
}

uint32_t
capture_reducer_add_span (CaptureReducer *self, ReducerList *list, const ReducerSpanState *state)
{
  uint32_t index = self->spans.free_list;

  if (index != 0)
    self->spans.free_list = reducer_get_span (self, index)->older;
  else if (capture_reducer_reserve (self, &self->spans, (self->spans.length + 1) * sizeof (ReducerSpan)))
    index = self->spans.length++;
  else
    return 0;

  *reducer_get_span (self, index) = (ReducerSpan){ *state, .older = list->newest };
  *(list->newest != 0 ? &reducer_get_span (self, list->newest)->newer : &list->oldest) = index;
  list->newest = index;

  return index;
}

static uint64_t
get_span_domain (const ReducerSpan *span)
{
  if (span->context != 0)
    return reducer_make_domain (REDUCER_KEY_SCOPE, span->state.event);

  return reducer_make_domain (span->state.flags & REDUCER_SPAN_HAS_ID ? REDUCER_KEY_START_ID
                                                                      : REDUCER_KEY_START_THREAD,
                              span->state.node);
}

bool
capture_reducer_index_span (CaptureReducer *self, uint32_t index)
{
  ReducerSpan *span = reducer_get_span (self, index);
  CaptureReducerEntry *entry =
      capture_reducer_insert (self, &self->ids, span->state.key, get_span_domain (span));

  if (entry == NULL)
    return false;

  span->state.flags |= REDUCER_SPAN_IS_INDEXED;
  span->earlier = (uint32_t) entry->value;
  if (span->earlier != 0)
    reducer_get_span (self, span->earlier)->later = index;
  entry->value = index;

  return true;
}

static void
unindex_span (CaptureReducer *self, const ReducerSpan *span)
{
  if (span->earlier != 0)
    reducer_get_span (self, span->earlier)->later = span->later;

  if (span->later != 0)
    reducer_get_span (self, span->later)->earlier = span->earlier;
  else if (span->earlier != 0)
    probe_map (&self->ids, span->state.key, get_span_domain (span))->value = span->earlier;
  else
    capture_reducer_remove (&self->ids, span->state.key, get_span_domain (span));
}

void
capture_reducer_remove_span (CaptureReducer *self, ReducerList *list, uint32_t index)
{
  ReducerSpan *span = reducer_get_span (self, index);

  if (span->state.flags & REDUCER_SPAN_IS_INDEXED)
    unindex_span (self, span);

  *(span->older != 0 ? &reducer_get_span (self, span->older)->newer : &list->oldest) = span->newer;
  *(span->newer != 0 ? &reducer_get_span (self, span->newer)->older : &list->newest) = span->older;
  span->older = self->spans.free_list;
  self->spans.free_list = index;
}

static uint64_t
get_context_domain (const ReducerContextState *state)
{
  return reducer_make_domain (state->flags & REDUCER_CONTEXT_IS_TASK ? REDUCER_KEY_TASK : REDUCER_KEY_THREAD,
                              0);
}

uint32_t
capture_reducer_add_context (CaptureReducer *self, const ReducerContextState *state)
{
  uint32_t index = self->contexts.free_list;
  CaptureReducerEntry *entry;

  if (!capture_reducer_reserve (self, &self->contexts,
                                (self->contexts.length + 1) * sizeof (ReducerContext)) ||
      (entry = capture_reducer_insert (self, &self->ids, state->id, get_context_domain (state))) == NULL ||
      entry->value != 0)
    return 0;

  if (index != 0)
    self->contexts.free_list = reducer_get_context (self, index)->task;
  else
    index = self->contexts.length++;

  entry->value = index;
  *reducer_get_context (self, index) = (ReducerContext){ .state = *state };
  self->n_tasks += (state->flags & REDUCER_CONTEXT_IS_TASK) != 0;

  return index;
}

void
capture_reducer_remove_context (CaptureReducer *self, uint32_t index)
{
  ReducerContext *context = reducer_get_context (self, index);

  capture_reducer_remove (&self->ids, context->state.id, get_context_domain (&context->state));
  self->n_tasks -= (context->state.flags & REDUCER_CONTEXT_IS_TASK) != 0;
  *context = (ReducerContext){ .task = self->contexts.free_list };
  self->contexts.free_list = index;
}
