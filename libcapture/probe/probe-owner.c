/* Finds the scope to which a DATA, a WORK or an attribute applies. Among fibers that need not be the one that
 * began last, so it is identified by its stack frame, and the record is extended with its id. */
#include "probe-private.h"

/* Bounds the cost of a probe among very many fibers. */
#define MAX_SEARCH_DEPTH 4096

typedef struct
{
  ProbeRecord hit;
  uintptr_t frame;
} AttributeProbe;

static uintptr_t
get_distance (const CaptureImplOpenScope *entry, uintptr_t frame)
{
  uintptr_t own = __atomic_load_n (&entry->frame, __ATOMIC_RELAXED);

  return entry->tag != 0 && own >= frame ? own - frame : UINTPTR_MAX;
}

/* Returns the scope whose frame is nearest above @frame, or NULL. Unless @named is NULL, only scopes with
 * its name count. */
static const CaptureImplOpenScope *
find_nearest (const ProbeThread *thread, uintptr_t frame, const CaptureSegmentSite *named)
{
  const CaptureImplOpenScope *innermost = thread->fast.innermost_scope;
  const CaptureImplOpenScope *best = NULL;
  uintptr_t best_distance = UINTPTR_MAX;

  for (const CaptureImplOpenScope *entry = innermost;
       entry != thread->scopes.entries && innermost - entry < MAX_SEARCH_DEPTH &&
       best_distance >= CAPTURE_MAX_FRAME_DISTANCE;
       entry--)
    if (get_distance (entry, frame) < best_distance &&
        (named == NULL || capture_probe_site_find (entry->tag)->key == named->key))
      {
        best = entry;
        best_distance = get_distance (entry, frame);
      }

  return best;
}

/* A fiber without a scope of its own is inside its scheduler's. */
static const CaptureImplOpenScope *
find_enclosing (const ProbeThread *thread, uintptr_t frame)
{
  const CaptureImplOpenScope *innermost = thread->fast.innermost_scope;
  const CaptureImplOpenScope *nearest = find_nearest (thread, frame, NULL);

  if (nearest == innermost || (nearest != NULL && get_distance (nearest, frame) <= PROBE_MAX_FRAME_GAP))
    return nearest;

  for (const CaptureImplOpenScope *entry = innermost;
       entry != thread->scopes.entries && innermost - entry < MAX_SEARCH_DEPTH; entry--)
    if (entry->tag != 0 && capture_probe_is_on_thread_stack (thread, entry->frame))
      return entry;

  return nearest;
}

/* Returns NULL if the collector's choice, the innermost zone, is correct or no better one is known. */
static const CaptureImplOpenScope *
find_owner (const ProbeThread *thread, const AttributeProbe *probe)
{
  const CaptureImplOpenScope *innermost = thread->fast.innermost_scope;
  const CaptureImplOpenScope *owner = NULL;
  uint32_t tag;

  if (innermost->frame == 0 || (capture_probe_is_on_thread_stack (thread, probe->frame) &&
                                capture_probe_is_on_thread_stack (thread, innermost->frame)))
    return NULL;

  if (probe_is_data (probe->hit.site->kind) && (tag = capture_probe_site_get_tag (probe->hit.site)) != 0)
    owner = find_nearest (thread, probe->frame, capture_probe_site_find (tag));

  return owner != NULL ? owner : find_enclosing (thread, probe->frame);
}

static void
write_attribute (ProbeThread *thread, uint32_t epoch, ProbeRecord *hit)
{
  const AttributeProbe *probe = (const AttributeProbe *) hit;
  const CaptureImplOpenScope *owner = thread->scopes.epoch == epoch ? find_owner (thread, probe) : NULL;
  ProbeRecord extended = *hit;
  uint64_t words[4];

  if (owner != NULL && !probe_scope_precedes_task (thread, owner))
    {
      bool is_prefix = probe_is_zone_attribute (hit->site->kind);
      uint64_t *scope_words = is_prefix ? words : words + hit->n_words;

      for (uint32_t i = 0; i < hit->n_words; i++)
        words[is_prefix ? 2 + i : i] = hit->words[i];
      scope_words[0] = owner->start_ticks;
      scope_words[1] = owner->tag;
      extended.words = words;
      extended.n_words += probe_is_data (hit->site->kind) ? 1 : 2;
      if (is_prefix)
        extended.flags |= CAPTURE_IMPL_VALUE_FLAG (CAPTURE_IMPL_PAYLOAD_HAS_SCOPE);
    }

  capture_probe_chunk_write (thread, epoch, &extended);
}

void
capture_probe_emit_on_owner (const ProbeRecord *hit, uintptr_t frame)
{
  AttributeProbe probe = { *hit, frame };

  capture_probe_emit (&probe.hit, write_attribute);
}
