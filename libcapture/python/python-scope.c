/* Begins and ends zones. In an asyncio task they are that task's. The switches of other schedulers, such as
 * Trio, are not observed, so the zones of their suspended coroutines are taken off the thread's stack, lest
 * they become the parents of another coroutine's zones. */
#include "python-task.h"

/* Further zones of one task stay on the stack until a zone around them is taken off. */
#define MAX_SUSPENDABLE 16

/* An open zone that began in a coroutine or a generator. The pointers are only compared. */
typedef struct
{
  CaptureImplScope scope;
  const void *generator;
  const PyObject *context;
} Suspendable;

static _Thread_local struct
{
  size_t depth;
  Suspendable zones[MAX_SUSPENDABLE];
} suspendable;

/* Whether any thread has had such a zone. It spares other programs the look-up of thread-local storage. */
static bool has_suspendable;

/* Each task has its own context. A suspended generator in the current context may be a context manager, whose
 * zone encloses the running code. */
static bool
is_suspended (const Suspendable *zone, const PyThreadState *thread)
{
  if (zone->context == thread->context)
    return false;

  for (const _PyErr_StackItem *running = thread->exc_info; running != NULL; running = running->previous_item)
    if (running == zone->generator)
      return false;

  return true;
}

static void
detach_innermost (void)
{
  const CaptureImplScope *scope = &suspendable.zones[--suspendable.depth].scope;

  /* A scope's end with a thread number of 0. */
  capture_impl_emit_pair (scope->site, scope->id.start_ticks, 0);
}

static void
suspend_other_tasks (const PyThreadState *thread)
{
  while (suspendable.depth > 0 && is_suspended (&suspendable.zones[suspendable.depth - 1], thread))
    detach_innermost ();
}

void
python_scope_detach_coroutine_zones (void)
{
  while (suspendable.depth > 0)
    detach_innermost ();
}

void
python_scope_resume (PythonScope *self,
                     CaptureImplSite *site,
                     const PyThreadState *thread,
                     const void *generator)
{
  const PythonCallId id = { generator != NULL ? site : NULL, generator };
  const PythonTaskZone *resumed;
  PythonTaskStack *task_stack;

  self->recording = site != NULL ? capture_impl_get_recording () : (CaptureImplRecording){ NULL, 0 };
  self->is_suspendable = false;
  if (self->recording.epoch == 0)
    return;

  task_stack = python_task_get_stack (true);
  resumed = task_stack != NULL && generator != NULL ? python_task_stack_resume_call (task_stack, id) : NULL;
  if (resumed != NULL)
    {
      self->scope = resumed->scope;
      return;
    }

  if (task_stack == NULL && __atomic_load_n (&has_suspendable, __ATOMIC_RELAXED))
    suspend_other_tasks (thread);

  /* No frame: a longjmp() in C code never leaves a Python block. */
  self->scope = (CaptureImplScope){ site, capture_impl_push_scope (site, self->recording.epoch, 0) };

  if (task_stack != NULL)
    {
      python_task_stack_push (task_stack, &(PythonTaskZone){ self->scope, .id = id });
    }
  else if (thread->context != NULL && thread->exc_info->previous_item != NULL &&
           suspendable.depth < MAX_SUSPENDABLE)
    {
      suspendable.zones[suspendable.depth++] =
          (Suspendable){ self->scope, thread->exc_info, thread->context };
      self->is_suspendable = true;
      __atomic_store_n (&has_suspendable, true, __ATOMIC_RELAXED);
    }
}

void
python_scope_enter (PythonScope *self, CaptureImplSite *site, const PyThreadState *thread)
{
  python_scope_resume (self, site, thread, NULL);
}

static void
remove_suspendable (const CaptureImplScope *scope)
{
  for (size_t i = suspendable.depth; i-- > 0;)
    if (suspendable.zones[i].scope.id.start_ticks == scope->id.start_ticks &&
        suspendable.zones[i].scope.site == scope->site)
      {
        memmove (&suspendable.zones[i], &suspendable.zones[i + 1],
                 (--suspendable.depth - i) * sizeof (Suspendable));
        return;
      }
}

/* Whether @recording is the parent's of this process, which is recorded too and has its open zones. */
static bool
is_inherited (const CaptureImplRecording *recording)
{
  return recording->epoch != 0 && capture_impl_is_recording () &&
         capture_impl_get_recording ().active_epoch != recording->active_epoch;
}

void
python_scope_leave (const PythonScope *self)
{
  if ((capture_impl_is_recording_active (&self->recording) && !python_task_end_zone (&self->scope)) ||
      is_inherited (&self->recording))
    capture_impl_leave (&self->scope);
  if (self->is_suspendable)
    remove_suspendable (&self->scope);
}
