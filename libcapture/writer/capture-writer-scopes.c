/* Pairs scopes that fibers or coroutines interleave.
 *
 * A thread's stream must nest, so a scope that outlives a zone around it is detached: its zone is closed as a
 * placeholder, which only parents the zones within it, and an async span of the same event has its duration.
 *
 * The probe still ends its innermost scope with a plain record, whether or not that is detached. Each zone on
 * the stack therefore lists the detached zones that began between it and the next, which keeps all open zones
 * in the order of their begins. Each operation is O(1) amortised, unless its scope is unknown. */
#include "capture-writer-internal.h"

#include "capture-writer-tasks.h"
#include "format/capture-span-attributes.h"

/* A zone that has ended on another thread stays on the stack until it is innermost, so that the ordinary
 * zones within it need not be detached. Beyond this many, they are. */
#define MAX_ENDED_ZONES 32

/* Bounds the search of one list for an end that has only a name. */
#define MAX_SEARCH_LENGTH 256

typedef struct _DetachedZone DetachedZone;
struct _DetachedZone
{
  CaptureLink link; /* first, so that a link is its zone */
  uint64_t start_ticks;
  guint event;
  guint site;
  uint64_t span_id;    /* 0 if it is untimed */
  DetachedZone *equal; /* the next with the same start_ticks and event, as a coarse clock can give */
  int64_t start_ns;
  uint64_t flops; /* since it was detached */
  uint64_t bytes;
};

static guint
hash_zone (gconstpointer key)
{
  const DetachedZone *zone = key;

  return (guint) ((zone->start_ticks + zone->event) * UINT64_C (0x9e3779b97f4a7c15) >> 32);
}

static gboolean
zones_are_equal (gconstpointer a, gconstpointer b)
{
  const DetachedZone *x = a;
  const DetachedZone *y = b;

  return x->start_ticks == y->start_ticks && x->event == y->event;
}

void
capture_zone_writer_free_detached (CaptureZoneWriter *zones)
{
  GHashTableIter iter;
  gpointer first;

  if (zones->detached_ids == nullptr)
    return;

  g_hash_table_iter_init (&iter, zones->detached_ids);
  while (g_hash_table_iter_next (&iter, &first, nullptr))
    for (DetachedZone *zone = first, *next; zone != nullptr; zone = next)
      {
        next = zone->equal;
        g_free (zone);
      }

  g_clear_pointer (&zones->detached_ids, g_hash_table_unref);
}

static bool
is_empty (const CaptureLink *list)
{
  return list == nullptr || list->next == nullptr || list->next == list;
}

/* Appends the links from @first to @last. */
static void
append_links (CaptureLink *list, CaptureLink *first, CaptureLink *last)
{
  if (list->next == nullptr)
    *list = (CaptureLink){ list, list };

  first->previous = list->previous;
  first->previous->next = first;
  last->next = list;
  list->previous = last;
}

/* Returns the detached zones that directly follow the first @depth zones of the stack, or nullptr. */
static CaptureLink *
get_list (CaptureZoneWriter *zones, guint depth)
{
  if (depth == 0)
    return &zones->detached;

  return zones->stack[depth - 1].attributes != nullptr ? &zones->stack[depth - 1].attributes->detached
                                                       : nullptr;
}

static CaptureLink *
ensure_list (CaptureWriter *self, CaptureZoneWriter *zones, guint depth)
{
  if (depth > 0)
    capture_writer_ensure_attributes (self, &zones->stack[depth - 1]);

  return get_list (zones, depth);
}

void
capture_writer_adopt_detached (CaptureWriter *self,
                               CaptureZoneWriter *zones,
                               CaptureZoneAttributes *attributes)
{
  CaptureLink *list = &attributes->detached;

  if (!is_empty (list))
    append_links (ensure_list (self, zones, zones->depth), list->next, list->previous);
  *list = (CaptureLink){};
}

static void
add_detached (CaptureWriter *self,
              CaptureZoneWriter *zones,
              guint depth,
              const CaptureOpenZone *open,
              uint64_t span_id)
{
  DetachedZone *zone = g_new (DetachedZone, 1);

  if (zones->detached_ids == nullptr)
    zones->detached_ids = g_hash_table_new (hash_zone, zones_are_equal);

  *zone =
      (DetachedZone){ {}, open->start_ticks, open->event, open->site, span_id, .start_ns = open->start_ns };
  zone->equal = g_hash_table_lookup (zones->detached_ids, zone);
  g_hash_table_add (zones->detached_ids, zone);
  append_links (ensure_list (self, zones, depth), &zone->link, &zone->link);
}

static void
remove_detached (CaptureZoneWriter *zones, DetachedZone *zone)
{
  DetachedZone *before = g_hash_table_lookup (zones->detached_ids, zone);

  if (before != zone)
    {
      while (before->equal != zone)
        before = before->equal;
      before->equal = zone->equal;
    }
  else if (zone->equal != nullptr)
    g_hash_table_add (zones->detached_ids, zone->equal);
  else
    g_hash_table_remove (zones->detached_ids, zone);

  zone->link.previous->next = zone->link.next;
  zone->link.next->previous = zone->link.previous;
  g_free (zone);
}

static void
finish_detached (CaptureWriter *self,
                 CaptureZoneWriter *zones,
                 DetachedZone *zone,
                 guint thread,
                 int64_t time_ns)
{
  if (zone->span_id != 0 && (zone->flops != 0 || zone->bytes != 0))
    capture_writer_add_span_work (self, thread, zone->site, time_ns, zone->span_id, zone->flops, zone->bytes);
  if (zone->span_id != 0)
    capture_writer_stop_span_id (self, thread, zone->site, time_ns, zone->span_id);
  remove_detached (zones, zone);
}

/* Makes the zone at @index a placeholder, and moves its attributes to a new async span. Returns the span's
 * id, or 0 if the zone is untimed. */
static uint64_t
convert_to_span (CaptureWriter *self, CaptureZoneWriter *zones, guint index)
{
  CaptureOpenZone *zone = &zones->stack[index];
  CaptureZoneAttributes *attributes = capture_writer_ensure_attributes (self, zone);
  uint64_t span_id = 0;

  if (index >= zones->n_inherited && zone->site != self->lost_site)
    {
      if (attributes->flops != 0 || attributes->bytes != 0)
        capture_attributes_put_work (&attributes->data, attributes->flops, attributes->bytes);
      attributes->flops = attributes->bytes = 0;
      span_id = capture_writer_start_detached_span (self, zones->thread.id, zone->site, zone->start_ns,
                                                    &attributes->data);
    }

  capture_attributes_put_placeholder (&attributes->data);
  return span_id;
}

bool
capture_writer_is_scope (CaptureWriter *self, const CaptureZoneWriter *zones, const CaptureOpenZone *zone)
{
  return zones->has_scope_ids && !capture_writer_get_site (self, zone->site)->is_manual;
}

void
capture_writer_detach_innermost (CaptureWriter *self, CaptureZoneWriter *zones, int64_t time_ns)
{
  guint index = zones->depth - 1;

  /* A task has no detached zones. */
  if (zones->n_task_zones > 0)
    {
      capture_writer_close_task_zone (self, zones, CAPTURE_OPCODE_END_CUT, time_ns);
      return;
    }

  add_detached (self, zones, index, &zones->stack[index], convert_to_span (self, zones, index));
  capture_writer_close_innermost (self, zones, CAPTURE_OPCODE_END_LOST, time_ns);
}

void
capture_writer_close_ended_zones (CaptureWriter *self, CaptureZoneWriter *zones)
{
  while (zones->n_ended > 0)
    if (zones->stack[zones->depth - 1].has_ended)
      capture_writer_close_innermost (self, zones, CAPTURE_OPCODE_END_LOST, zones->last_ns);
    else
      capture_writer_detach_innermost (self, zones, zones->last_ns);
}

bool
capture_writer_end_detached (CaptureWriter *self,
                             CaptureZoneWriter *zones,
                             guint event,
                             guint depth,
                             int64_t time_ns)
{
  /* Any end closes a lost zone that began last. */
  if (zones->depth > 0 && zones->stack[zones->depth - 1].site == self->lost_site)
    depth = zones->depth;

  for (guint level = zones->depth + 1; level-- > depth;)
    {
      CaptureLink *list = get_list (zones, level);
      CaptureLink *link = is_empty (list) ? list : list->previous;

      for (guint i = 0; link != list && i < MAX_SEARCH_LENGTH; i++, link = link->previous)
        {
          DetachedZone *zone = (DetachedZone *) link;

          if (zone->event == event || (zone->site == self->lost_site && level == zones->depth && i == 0))
            {
              finish_detached (self, zones, zone, zones->thread.id, time_ns);
              return true;
            }
        }
    }

  return false;
}

bool
capture_writer_lose_detached (CaptureWriter *self, CaptureZoneWriter *zones, int64_t time_ns)
{
  CaptureLink *list = get_list (zones, zones->depth);
  DetachedZone *zone;

  if (is_empty (list))
    return false;

  zone = (DetachedZone *) list->previous;
  if (zone->span_id != 0)
    {
      capture_writer_cancel_span_id (self, zones->thread.id, zone->site, time_ns, zone->span_id);
      capture_writer_count_lost (self, time_ns, 1);
    }

  remove_detached (zones, zone);
  return true;
}

static CaptureWriterProcess *
get_process (CaptureWriter *self, const CaptureZoneWriter *zones)
{
  return g_ptr_array_index (self->processes, zones->thread.process);
}

void
capture_writer_enable_scope_ids (CaptureWriter *self, guint thread, uint32_t thread_number)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  CaptureWriterProcess *process = get_process (self, zones);

  if (process->threads_by_number == nullptr)
    process->threads_by_number = g_hash_table_new (nullptr, nullptr);

  zones->has_scope_ids = true;
  zones->number = thread_number;
  g_hash_table_insert (process->threads_by_number, GUINT_TO_POINTER (thread_number), zones);
}

void
capture_writer_begin_scope (CaptureWriter *self,
                            guint thread,
                            guint site,
                            int64_t time_ns,
                            uint64_t start_ticks)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  CaptureOpenZone zone = { time_ns, site, capture_writer_get_site (self, site)->event, start_ticks };

  /* The stack may be full of suspended coroutines. */
  if (zones->depth == CAPTURE_MAX_DEPTH && zones->n_too_deep == 0 && zones->n_task_zones == 0 &&
      capture_writer_is_scope (self, zones, &zone))
    {
      uint64_t span_id = capture_writer_start_detached_span (self, thread, site, time_ns, nullptr);

      if (span_id != 0)
        add_detached (self, zones, zones->depth, &zone, span_id);
      else
        zones->n_too_deep++;
      return;
    }

  capture_writer_push_zone (self, zones, site, time_ns);
  if (zones->n_too_deep == 0)
    zones->stack[zones->depth - 1].start_ticks = start_ticks;
}

static DetachedZone *
find_detached (const CaptureZoneWriter *zones, guint event, uint64_t start_ticks)
{
  return zones->detached_ids != nullptr
             ? g_hash_table_lookup (zones->detached_ids,
                                    &(DetachedZone){ .start_ticks = start_ticks, .event = event })
             : nullptr;
}

/* Returns the scope's depth, counting from 1, or 0 if it is not on the stack. */
static guint
find_depth (const CaptureZoneWriter *zones, guint event, uint64_t start_ticks)
{
  guint depth = zones->depth;

  while (depth > 0 && (zones->stack[depth - 1].start_ticks != start_ticks ||
                       zones->stack[depth - 1].event != event || zones->stack[depth - 1].has_ended))
    depth--;

  return depth;
}

/* Ends the zone at @index without writing to its stream, whose time has passed @time_ns or is another
 * thread's. */
static void
mark_ended (CaptureWriter *self, CaptureZoneWriter *zones, guint index, guint thread, int64_t time_ns)
{
  uint64_t span_id = convert_to_span (self, zones, index);

  if (span_id != 0)
    capture_writer_stop_span_id (self, thread, zones->stack[index].site, time_ns, span_id);
  zones->stack[index].has_ended = true;
  zones->n_ended++;
}

static void
restore_stack (CaptureWriter *self, CaptureZoneWriter *zones)
{
  if (zones->n_ended > 0 && zones->stack[zones->depth - 1].has_ended)
    capture_writer_close_innermost (self, zones, CAPTURE_OPCODE_END_LOST, zones->last_ns);
  if (zones->n_ended > MAX_ENDED_ZONES)
    capture_writer_close_ended_zones (self, zones);
}

/* A thread that starts inside scopes of an event that migrates may start inside some that have already ended.
 * They are untimed anyway. */
static void
end_inherited_scopes (CaptureWriter *self, CaptureZoneWriter *zones, guint event)
{
  for (guint i = 0; i < zones->n_inherited; i++)
    if (zones->stack[i].event == event && !zones->stack[i].has_ended)
      mark_ended (self, zones, i, zones->thread.id, zones->last_ns);
}

/* Returns the depth of the innermost zone whose begin was dropped, or 0. */
static guint
find_lost_depth (const CaptureWriter *self, const CaptureZoneWriter *zones)
{
  guint depth = self->lost_site != G_MAXUINT ? zones->depth : 0;

  while (depth > 0 && (zones->stack[depth - 1].site != self->lost_site || zones->stack[depth - 1].has_ended))
    depth--;

  return depth;
}

void
capture_writer_end_scope (CaptureWriter *self, guint thread, guint site, int64_t time_ns, CaptureScopeId id)
{
  CaptureZoneWriter *current = capture_writer_get_thread_zones (self, thread);
  GHashTable *threads = get_process (self, current)->threads_by_number;
  CaptureZoneWriter *zones =
      threads != nullptr ? g_hash_table_lookup (threads, GUINT_TO_POINTER (id.thread_number)) : nullptr;
  guint event = capture_writer_get_site (self, site)->event;
  DetachedZone *detached = zones != nullptr ? find_detached (zones, event, id.start_ticks) : nullptr;
  guint depth;

  if (capture_writer_end_task_scope (self, thread, site, time_ns, id))
    return;

  if (detached != nullptr)
    {
      finish_detached (self, zones, detached, thread, time_ns);
      return;
    }

  depth = zones != nullptr ? find_depth (zones, event, id.start_ticks) : 0;
  if (depth == 0)
    {
      self->progress.n_unmatched_ends++;
      if (zones == nullptr)
        return;
      depth = find_lost_depth (self, zones);
    }

  if (depth > 0 && zones == current && time_ns >= zones->last_ns)
    {
      zones->n_too_deep = 0;
      capture_writer_unwind_to_depth (self, zones, depth, site, time_ns);
      capture_writer_close_innermost (self, zones, CAPTURE_OPCODE_END, time_ns);
      return;
    }

  /* A scope of a task that is running on another thread stays open until a zone around it ends. */
  if (depth > 0 && depth <= zones->depth - zones->n_task_zones)
    mark_ended (self, zones, depth - 1, thread, time_ns);
  if (zones != current)
    end_inherited_scopes (self, zones, event);
  restore_stack (self, zones);
}

void
capture_writer_suspend_scope (CaptureWriter *self,
                              guint thread,
                              guint site,
                              int64_t time_ns,
                              uint64_t start_ticks)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  guint event = capture_writer_get_site (self, site)->event;
  guint depth =
      find_detached (zones, event, start_ticks) == nullptr ? find_depth (zones, event, start_ticks) : 0;

  while (depth > 0 && zones->depth >= depth)
    capture_writer_detach_innermost (self, zones, time_ns);
}

void
capture_writer_mark_scope_uncertain (CaptureWriter *self,
                                     guint thread,
                                     guint site,
                                     int64_t time_ns,
                                     uint64_t start_ticks)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  guint event = capture_writer_get_site (self, site)->event;
  guint depth =
      find_detached (zones, event, start_ticks) == nullptr ? find_depth (zones, event, start_ticks) : 0;
  CaptureZoneAttributes *attributes;

  if (depth == 0)
    return;

  attributes = capture_writer_ensure_attributes (self, &zones->stack[depth - 1]);
  attributes->is_uncertain = true;
  attributes->jump_ns = MAX (time_ns, zones->last_ns);
}

/* The scope at @index remains a zone unless the stream has passed the time of its jump. */
static void
end_uncertain_scope (CaptureWriter *self, CaptureZoneWriter *zones, guint index, guint site, int64_t time_ns)
{
  int64_t jump_ns = zones->stack[index].attributes->jump_ns;
  bool is_in_order = jump_ns >= zones->last_ns;

  /* The probe still has the scope on its stack and may record its end, which this untimed entry matches. */
  add_detached (self, zones, index, &zones->stack[index], 0);

  capture_writer_unwind_to_depth (self, zones, index + 1, site, is_in_order ? jump_ns : time_ns);
  if (!is_in_order)
    mark_ended (self, zones, index, zones->thread.id, jump_ns);
  capture_writer_close_innermost (self, zones, CAPTURE_OPCODE_END, jump_ns);
}

void
capture_writer_end_uncertain_scopes (CaptureWriter *self,
                                     CaptureZoneWriter *zones,
                                     guint depth,
                                     guint site,
                                     int64_t time_ns)
{
  for (guint level = zones->depth; level > depth; level = MIN (level - 1, zones->depth))
    {
      const CaptureOpenZone *zone = &zones->stack[level - 1];

      if (zone->attributes != nullptr && zone->attributes->is_uncertain && !zone->has_ended)
        end_uncertain_scope (self, zones, level - 1, site, time_ns);
    }
}

bool
capture_writer_add_scope_data (CaptureWriter *self,
                               guint thread,
                               guint site,
                               int64_t time_ns,
                               uint64_t start_ticks,
                               CaptureValue value)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  guint event = capture_writer_get_site (self, site)->event;
  const DetachedZone *detached = find_detached (zones, event, start_ticks);
  guint depth = detached == nullptr ? find_depth (zones, event, start_ticks) : 0;

  if (detached != nullptr && detached->span_id != 0)
    capture_writer_add_datum_id (self, thread, site, time_ns, detached->span_id, value);
  else if (depth > 0)
    capture_writer_put_datum (self, &capture_writer_ensure_attributes (self, &zones->stack[depth - 1])->data,
                              thread, site, zones->stack[depth - 1].start_ns, time_ns, value);

  return detached != nullptr || depth > 0;
}

bool
capture_writer_add_scope_work (CaptureWriter *self,
                               guint thread,
                               guint site,
                               uint64_t start_ticks,
                               uint64_t flops,
                               uint64_t bytes)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  guint event = capture_writer_get_site (self, site)->event;
  DetachedZone *detached = find_detached (zones, event, start_ticks);
  guint depth = detached == nullptr ? find_depth (zones, event, start_ticks) : 0;
  const CaptureOpenZone *innermost = zones->depth > 0 ? &zones->stack[zones->depth - 1] : nullptr;

  if (detached == nullptr && depth == 0)
    return false;
  if (innermost != nullptr && !capture_writer_is_scope (self, zones, innermost) &&
      (detached == nullptr || innermost->start_ns >= detached->start_ns))
    return false;

  if (detached != nullptr)
    {
      detached->flops += flops;
      detached->bytes += bytes;
    }
  else
    capture_writer_add_zone_work (self, zones, &zones->stack[depth - 1], flops, bytes);

  return true;
}

/* Returns the writer of the thread on which the scope @id began, or nullptr. */
static CaptureZoneWriter *
find_scope_thread (CaptureWriter *self, guint thread, CaptureScopeId id)
{
  GHashTable *threads = get_process (self, capture_writer_get_thread_zones (self, thread))->threads_by_number;

  return threads != nullptr ? g_hash_table_lookup (threads, GUINT_TO_POINTER (id.thread_number)) : nullptr;
}

bool
capture_writer_has_scope (CaptureWriter *self, guint thread, guint site, CaptureScopeId id)
{
  const CaptureZoneWriter *zones = find_scope_thread (self, thread, id);
  guint event = capture_writer_get_site (self, site)->event;

  return zones != nullptr && (find_detached (zones, event, id.start_ticks) != nullptr ||
                              find_depth (zones, event, id.start_ticks) > 0);
}

bool
capture_writer_has_task_scope (CaptureWriter *self, guint thread, guint site, CaptureScopeId id)
{
  return capture_writer_find_task_scope (self, capture_writer_get_thread_zones (self, thread),
                                         capture_writer_get_site (self, site)->event,
                                         id.start_ticks) != nullptr;
}

void
capture_writer_set_scope_attribute (CaptureWriter *self,
                                    guint thread,
                                    guint site,
                                    int64_t time_ns,
                                    guint scope_site,
                                    CaptureScopeId id,
                                    const CaptureAttribute *attribute)
{
  CaptureZoneWriter *zones = find_scope_thread (self, thread, id);
  guint event = capture_writer_get_site (self, scope_site)->event;
  const DetachedZone *detached = zones != nullptr ? find_detached (zones, event, id.start_ticks) : nullptr;
  guint depth = zones != nullptr && detached == nullptr ? find_depth (zones, event, id.start_ticks) : 0;
  CaptureBuffer *attributes = nullptr;

  if (detached != nullptr && detached->span_id != 0)
    attributes = capture_writer_find_span_attributes (self, thread, scope_site, time_ns, detached->span_id);
  else if (depth > 0)
    {
      attributes = &capture_writer_ensure_attributes (self, &zones->stack[depth - 1])->data;
      capture_writer_mark_open_zones_changed (self, zones);
    }
  else
    {
      CaptureOpenZone *zone = capture_writer_find_task_scope (
          self, capture_writer_get_thread_zones (self, thread), event, id.start_ticks);

      attributes = zone != nullptr ? &capture_writer_ensure_attributes (self, zone)->data : nullptr;
    }

  capture_writer_put_attribute (self, attributes, thread, site, time_ns, attribute);
}
