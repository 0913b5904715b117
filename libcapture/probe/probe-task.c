/* The probes of tasks.
 *
 * The collector keeps each task's open zones. A leave therefore only removes the task's scopes from the
 * thread's scope stack, which sends their ends down the path that records their ids, and keeps the stack
 * short however many tasks are suspended. */
#include "probe-private.h"

#define TASK_SITE(kind) { 0, kind, 0, "", "", "", "" }

static CaptureImplSite enter_site = TASK_SITE (CAPTURE_SITE_TASK_ENTER);
static CaptureImplSite leave_site = TASK_SITE (CAPTURE_SITE_TASK_LEAVE);
static CaptureImplSite begin_site = TASK_SITE (CAPTURE_SITE_TASK_BEGIN);
static CaptureImplSite end_site = TASK_SITE (CAPTURE_SITE_TASK_END);

/* Returns NULL if the thread has no scope stack, or if a signal handler has interrupted a probe that uses it.
 */
static ProbeThread *
get_thread (void)
{
  CaptureImplThread *fast = PROBE_THREAD_LOCAL (capture_impl_v1_thread);

  return fast->innermost_scope != NULL && fast->busy == 0 ? (ProbeThread *) fast : NULL;
}

static CaptureImplSite *
find_named_site (CaptureImplSite *unnamed, const char *name)
{
  CaptureImplSite *site = name != NULL ? capture_impl_v1_name_site (unnamed, name, SIZE_MAX) : unnamed;

  return site->kind == unnamed->kind ? site : unnamed;
}

static void
enter_task (CaptureImplSite *site, uint64_t task_id)
{
  ProbeThread *thread;

  capture_impl_emit_word (site, task_id);
  thread = get_thread ();
  if (thread == NULL)
    return;

  thread->scopes.tasks[thread->scopes.n_tasks++ % PROBE_N_NESTED_TASKS] =
      (ProbeEnteredTask){ task_id, thread->fast.innermost_scope->start_ticks,
                          (uint32_t) (thread->fast.innermost_scope - thread->scopes.entries) };
}

static void
remove_task_scopes (ProbeThread *thread)
{
  CaptureImplOpenScope *entry = thread->fast.innermost_scope;

  while (entry != thread->scopes.entries && !probe_scope_precedes_task (thread, entry))
    entry--;

  thread->fast.innermost_scope = entry;
  thread->mirror.is_valid = false;
  thread->scopes.n_tasks--;
}

void
capture_task_enter (uint64_t task_id)
{
  if (CAPTURE_IMPL_UNLIKELY (capture_impl_read_active_epoch () != 0))
    enter_task (&enter_site, task_id);
}

void
capture_task_enter_named (uint64_t task_id, const char *name)
{
  if (capture_impl_is_recording ())
    enter_task (find_named_site (&enter_site, name), task_id);
}

void
capture_task_leave (void)
{
  ProbeThread *thread;

  if (CAPTURE_IMPL_LIKELY (capture_impl_read_active_epoch () == 0))
    return;

  capture_impl_hit (&leave_site);
  thread = get_thread ();
  if (thread != NULL && thread->scopes.n_tasks > 0)
    remove_task_scopes (thread);
}

void
capture_task_begin (uint64_t task_id, const char *name)
{
  if (capture_impl_is_recording ())
    capture_impl_emit_word (find_named_site (&begin_site, name), task_id);
}

void
capture_task_end (uint64_t task_id)
{
  ProbeThread *thread;

  if (CAPTURE_IMPL_LIKELY (capture_impl_read_active_epoch () == 0))
    return;

  capture_impl_emit_word (&end_site, task_id);
  thread = get_thread ();
  if (thread != NULL && thread->scopes.n_tasks > 0 && probe_get_entered_task (thread)->id == task_id)
    remove_task_scopes (thread);
}
