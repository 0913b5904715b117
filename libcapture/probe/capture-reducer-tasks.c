/* Runs tasks on threads, for the reducer. A task's zones are under its node, which is a child of the async
 * root, and its thread has a zone for each run. Its records must be in time order across threads. */
#include "capture-reducer-private.h"

/* A program need not end its tasks, so the idle ones are ended for it whenever there are this many more. */
#define TASKS_PER_SWEEP (1U << 17)
#define MAX_TASKS (1U << 19)

/* Deeper nesting is taken for missing leaves. */
#define MAX_NESTED_TASKS 16

static uint32_t
get_task_site (const CaptureReducer *self, const ReducerContext *task)
{
  return reducer_get_node (self, task->state.root)->site & CAPTURE_REDUCER_SITE_MASK;
}

static bool
is_run (const CaptureReducer *self, uint32_t zone)
{
  return zone != 0 && (reducer_get_span (self, zone)->state.event & CAPTURE_REDUCER_SITE_IS_RUN) != 0;
}

void
capture_reducer_suspend_task (CaptureReducer *self, uint32_t thread_index, int64_t time_ns)
{
  ReducerContext *thread = reducer_get_context (self, thread_index);
  ReducerContext *task = reducer_get_context (self, thread->task);

  if (thread->task == 0 || !task->is_running)
    return;

  task->is_running = false;
  task->state.last_ns = reducer_get_later (task->state.last_ns, time_ns);
  if (is_run (self, thread->innermost))
    capture_reducer_pop_zone (self, thread_index, reducer_get_later (time_ns, thread->state.last_ns));

  for (uint32_t zone = task->innermost;
       zone != 0 && !(reducer_get_span (self, zone)->state.flags & REDUCER_SPAN_IS_INDEXED);
       zone = reducer_get_span (self, zone)->parent)
    capture_reducer_index_span (self, zone);
}

void
capture_reducer_resume_task (CaptureReducer *self, uint32_t thread_index, int64_t time_ns)
{
  ReducerContext *thread = reducer_get_context (self, thread_index);
  ReducerContext *task = reducer_get_context (self, thread->task);
  ReducerSpanState run = { .start_ns = time_ns, .pause_ns = CAPTURE_REDUCER_NO_TIME };

  if (thread->task == 0 || task->is_running)
    return;

  task->state.suspended_ns = reducer_get_suspended_ns (task, time_ns);
  task->state.last_ns = reducer_get_later (task->state.last_ns, time_ns);
  task->state.flags &= ~(uint32_t) REDUCER_CONTEXT_HAS_BEGUN_ZONE;
  task->is_running = true;

  run.event = get_task_site (self, task) | CAPTURE_REDUCER_SITE_IS_RUN;
  run.node = capture_reducer_ensure_child (
      self,
      thread->innermost != 0 ? reducer_get_span (self, thread->innermost)->state.node : thread->state.root,
      run.event);
  capture_reducer_push_zone (self, thread_index, &run);
}

/* Removes the task from the tasks of the thread that has entered it, if any. */
static void
take_from_thread (CaptureReducer *self, uint32_t index, int64_t time_ns)
{
  ReducerContext *task = reducer_get_context (self, index);
  uint32_t *link = &reducer_get_context (self, task->thread)->task;

  if (task->thread == 0)
    return;
  if (*link == index)
    capture_reducer_suspend_task (self, task->thread, time_ns);

  while (*link != index)
    link = &reducer_get_context (self, *link)->task;
  *link = task->task;
  task->task = task->thread = 0;
}

void
capture_reducer_leave_task (CaptureReducer *self, uint32_t thread, int64_t time_ns)
{
  uint32_t task = reducer_get_context (self, thread)->task;

  if (task != 0)
    take_from_thread (self, task, time_ns);
}

static void
remove_task (CaptureReducer *self, uint32_t index, int64_t end_ns, bool is_finished)
{
  const ReducerContext *task = reducer_get_context (self, index);
  CaptureReducerNode *node = reducer_get_node (self, task->state.root);

  end_ns = reducer_get_later (end_ns, task->state.last_ns);
  while (is_finished && task->innermost != 0)
    capture_reducer_pop_zone (self, index, end_ns);
  capture_reducer_abandon_zones (self, index, end_ns, end_ns);

  (is_finished ? capture_reducer_add_duration : capture_reducer_add_untimed) (
      self, task->state.root, task->state.start_ns, end_ns - task->state.start_ns);
  node->n_unfinished += !is_finished;
  node->suspended_ns += (uint64_t) reducer_get_suspended_ns (task, end_ns);
  node->flops += task->state.flops;
  node->bytes += task->state.bytes;
  capture_reducer_remove_context (self, index);
}

static void
end_idle_tasks (CaptureReducer *self)
{
  for (uint32_t index = 1; index < self->contexts.length; index++)
    {
      const ReducerContext *task = reducer_get_context (self, index);

      if ((task->state.flags & (REDUCER_CONTEXT_IS_TASK | REDUCER_CONTEXT_WAS_BEGUN)) ==
              REDUCER_CONTEXT_IS_TASK &&
          task->thread == 0 && task->innermost == 0)
        remove_task (self, index, 0, true);
    }

  self->n_tasks_after_sweep = self->n_tasks;
}

static uint32_t
ensure_task_node (CaptureReducer *self, const ReducerHit *hit)
{
  return capture_reducer_ensure_child (self, CAPTURE_REDUCER_ASYNC_ROOT,
                                       (capture_reducer_site_has_name (self, hit->site) ? hit->event : 0) |
                                           CAPTURE_REDUCER_SITE_IS_TASK);
}

static uint32_t
add_task (CaptureReducer *self, const ReducerHit *hit, uint64_t id)
{
  ReducerContextState state = { REDUCER_CONTEXT_IS_TASK, ensure_task_node (self, hit), id, hit->time_ns,
                                .last_ns = hit->time_ns };
  uint32_t task = 0;

  if (self->n_tasks >= self->n_tasks_after_sweep + TASKS_PER_SWEEP)
    end_idle_tasks (self);
  if (state.root != 0 && self->n_tasks < MAX_TASKS)
    task = capture_reducer_add_context (self, &state);

  self->totals.n_lost += task == 0;
  return task;
}

static void
rename_task (CaptureReducer *self, uint32_t task, const ReducerHit *hit)
{
  uint32_t root = ensure_task_node (self, hit);

  if (root != 0 && root != reducer_get_context (self, task)->state.root)
    capture_reducer_set_root (self, task, root);
}

static void
begin_task (CaptureReducer *self, const ReducerHit *hit, uint32_t task, uint64_t id)
{
  if (task != 0 && task == reducer_get_context (self, hit->thread)->task)
    {
      capture_reducer_suspend_task (self, hit->thread, hit->time_ns);
      rename_task (self, task, hit);
    }
  else
    {
      if (task != 0)
        {
          take_from_thread (self, task, hit->time_ns);
          remove_task (self, task, 0, true);
        }
      task = add_task (self, hit, id);
    }

  if (task != 0)
    reducer_get_context (self, task)->state.flags |= REDUCER_CONTEXT_WAS_BEGUN;
}

static void
enter_task (CaptureReducer *self, const ReducerHit *hit, uint32_t index, uint64_t id)
{
  ReducerContext *thread;
  uint32_t n_entered = 0;

  capture_reducer_suspend_task (self, hit->thread, hit->time_ns);
  if (index == 0 && (index = add_task (self, hit, id)) == 0)
    return;

  take_from_thread (self, index, hit->time_ns);
  if (capture_reducer_site_has_name (self, hit->site))
    rename_task (self, index, hit);

  thread = reducer_get_context (self, hit->thread);
  reducer_get_context (self, index)->task = thread->task;
  reducer_get_context (self, index)->thread = hit->thread;
  thread->task = index;

  while (index != 0 && ++n_entered <= MAX_NESTED_TASKS)
    index = reducer_get_context (self, index)->task;
  if (index != 0)
    take_from_thread (self, index, hit->time_ns);
}

void
capture_reducer_add_task_record (CaptureReducer *self, const ReducerHit *hit, uint64_t id)
{
  uint32_t task = (uint32_t) capture_reducer_find (&self->ids, id, reducer_make_domain (REDUCER_KEY_TASK, 0));

  if (hit->kind == CAPTURE_SITE_TASK_LEAVE)
    {
      capture_reducer_leave_task (self, hit->thread, hit->time_ns);
    }
  else if (hit->kind == CAPTURE_SITE_TASK_ENTER)
    {
      enter_task (self, hit, task, id);
    }
  else if (hit->kind == CAPTURE_SITE_TASK_BEGIN)
    {
      begin_task (self, hit, task, id);
    }
  else if (task != 0)
    {
      take_from_thread (self, task, hit->time_ns);
      remove_task (self, task, hit->time_ns, true);
    }

  capture_reducer_resume_task (self, hit->thread, hit->time_ns);
}

void
capture_reducer_finish_tasks (CaptureReducer *self, int64_t end_ns)
{
  end_idle_tasks (self);
  for (uint32_t index = 1; index < self->contexts.length; index++)
    if (reducer_get_context (self, index)->state.flags & REDUCER_CONTEXT_IS_TASK)
      remove_task (self, index, end_ns, false);
}
