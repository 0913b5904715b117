/* Copies the zones that are open at a fork() to the child, where they are only untimed parents. */
#include "capture-writer-internal.h"

/* Most children only call exec(), and never use their stack. The oldest stacks are evicted beyond this total
 * size. */
#define MAX_STACKS_SIZE ((size_t) 4 * 1024 * 1024)

typedef struct
{
  uint64_t token; /* first, to serve as the key */
  GList link;
  guint depth;
  guint sites[];
} ForkStack;

static size_t
get_stack_size (guint depth)
{
  return sizeof (ForkStack) + depth * sizeof (guint);
}

static void
remove_stack (CaptureWriter *self, ForkStack *saved)
{
  self->fork_stacks_size -= get_stack_size (saved->depth);
  g_queue_unlink (&self->fork_stacks_by_age, &saved->link);
  g_hash_table_remove (self->fork_stacks, saved);
}

void
capture_writer_save_fork_stack (CaptureWriter *self, guint thread, uint64_t token)
{
  const CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  ForkStack *saved = g_hash_table_lookup (self->fork_stacks, &token);

  if (saved != nullptr)
    remove_stack (self, saved);
  while (self->fork_stacks_size > MAX_STACKS_SIZE)
    remove_stack (self, g_queue_peek_head (&self->fork_stacks_by_age));

  saved = g_malloc (get_stack_size (zones->depth));
  *saved = (ForkStack){ .token = token, .link.data = saved };

  /* The child has no task, so it keeps the zones of one on its thread. */
  for (guint i = 0; i < zones->depth; i++)
    if (capture_writer_get_site (self, zones->stack[i].site)->kind == CAPTURE_EVENT_ZONE)
      saved->sites[saved->depth++] = zones->stack[i].site;

  g_hash_table_add (self->fork_stacks, saved);
  g_queue_push_tail_link (&self->fork_stacks_by_age, &saved->link);
  self->fork_stacks_size += get_stack_size (saved->depth);
}

bool
capture_writer_has_fork_stack (CaptureWriter *self, uint64_t token)
{
  return g_hash_table_contains (self->fork_stacks, &token);
}

void
capture_writer_inherit_zones (CaptureWriter *self, guint thread, uint64_t token)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  const ForkStack *saved = g_hash_table_lookup (self->fork_stacks, &token);

  zones->has_unknown_parents = saved == nullptr;
  for (guint i = 0; saved != nullptr && i < saved->depth; i++)
    capture_writer_begin_zone (self, thread, saved->sites[i], zones->thread.start_ns);
  capture_writer_mark_inherited (self, thread);
  capture_writer_mark_forked (self, thread);
}

void
capture_writer_mark_forked (CaptureWriter *self, guint thread)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);

  zones->n_forked = zones->n_inherited;
  zones->forked_ns = zones->thread.start_ns;
}

void
capture_writer_mark_inherited (CaptureWriter *self, guint thread)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);

  zones->n_inherited = zones->depth;
}

void
capture_writer_end_inherited (CaptureWriter *self, guint thread, int64_t time_ns)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);

  while (zones->depth > 0 && zones->depth == zones->n_inherited && zones->n_too_deep == 0)
    capture_writer_close_innermost (self, zones, CAPTURE_OPCODE_END_LOST, time_ns);
}
