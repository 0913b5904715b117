/* Keeps a task's zones nested when calls are traced.
 *
 * A coroutine's call returns at each await, but a `with zone()` block in it stays open. The call's zone is
 * then kept open too, and the resumption continues it. Likewise, a block that ends inside a call that began
 * after it, such as the __exit__() of a generator-based context manager, ends with that call. */
#include "python-task.h"

#define INITIAL_CAPACITY 4
#define MAX_RESUMPTIONS 64

/* Bounds the stack of a task whose zones end in other tasks. */
#define MAX_DEPTH 4096

static _Thread_local struct
{
  size_t count;
  CaptureImplSite *sites[MAX_RESUMPTIONS];
} resumptions;

static bool
grow_stack (PythonTaskStack *self)
{
  uint32_t capacity = self->capacity > 0 ? 2 * self->capacity : INITIAL_CAPACITY;
  PythonTaskZone *zones = capacity <= MAX_DEPTH ? realloc (self->zones, capacity * sizeof *zones) : NULL;

  if (zones == NULL)
    return false;

  self->zones = zones;
  self->capacity = capacity;
  return true;
}

void
python_task_stack_push (PythonTaskStack *self, const PythonTaskZone *zone)
{
  if (zone->scope.id.thread_id != 0 && (self->depth < self->capacity || grow_stack (self)))
    self->zones[self->depth++] = *zone;
}

static bool
is_open_block (const PythonTaskZone *zone)
{
  return zone->id.function == NULL && !zone->has_ended;
}

/* Whether the zone at @index is a block that overlaps a later one. */
static bool
is_overlapping (const PythonTaskStack *self, uint32_t index)
{
  for (uint32_t i = index + 1; i < self->depth && is_open_block (&self->zones[index]); i++)
    if (is_open_block (&self->zones[i]))
      return true;

  return false;
}

bool
python_task_stack_end_zone (PythonTaskStack *self, const CaptureImplScope *scope)
{
  uint32_t index = self->depth;

  do
    {
      if (index-- == 0)
        return false;
    }
  while (self->zones[index].scope.id.start_ticks != scope->id.start_ticks ||
         self->zones[index].scope.site != scope->site || self->zones[index].has_ended);

  /* The collector cuts the zones inside it, and warns. */
  if (is_overlapping (self, index))
    while (self->depth > index + 1)
      self->n_ended -= self->zones[--self->depth].has_ended;

  self->zones[index].has_ended = true;
  for (self->n_ended++; self->depth > 0 && self->zones[self->depth - 1].has_ended; self->n_ended--)
    {
      const PythonTaskZone *zone = &self->zones[--self->depth];

      python_scope_record_end (&zone->scope, zone->min_ticks);
    }

  return true;
}

void
python_task_stack_flush_resumptions (void)
{
  uint32_t epoch = capture_impl_read_active_epoch ();

  for (size_t i = 0; i < resumptions.count && epoch != 0; i++)
    {
      CaptureImplSite *site = resumptions.sites[i];
      const CaptureImplScope scope = { site, capture_impl_push_scope (site, epoch, 0) };

      capture_impl_leave (&scope);
    }

  resumptions.count = 0;
}

const PythonTaskZone *
python_task_stack_resume_call (PythonTaskStack *self, PythonCallId id)
{
  for (uint32_t i = self->n_ended > 0 ? self->depth : 0; i-- > 0;)
    {
      PythonTaskZone *zone = &self->zones[i];

      if (!zone->has_ended || zone->id.function != id.function || zone->id.frame != id.frame)
        continue;

      if (resumptions.count == MAX_RESUMPTIONS)
        python_task_stack_flush_resumptions ();
      if (zone->min_ticks == 0)
        resumptions.sites[resumptions.count++] = zone->scope.site;

      zone->has_ended = false;
      self->n_ended--;
      return zone;
    }

  return NULL;
}
