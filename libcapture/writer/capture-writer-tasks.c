/* Runs tasks on threads.
 *
 * While a task runs, its thread's stack has a zone for the run, and above that the task's own span and its
 * open zones. Only the run is in the thread's stream. Whatever applies to a thread's innermost zone thus
 * reaches the task's, and a switch copies the open zones. */
#include "capture-writer-tasks.h"

#include "capture-task-table-private.h"
#include "capture-writer-lock.h"
#include "format/capture-task-attributes.h"

/* Deeper nesting is taken for missing leaves. */
constexpr guint MAX_NESTED_TASKS = 16;

struct _CaptureThreadTasks
{
  /* The outermost first. An entry is nullptr if its task has left by other means, or could not be created. */
  CaptureTask *entered[MAX_NESTED_TASKS];
  guint n_entered;
  bool has_begun_zone; /* in the current run */
  bool has_entered;    /* any task */
  bool is_state_known; /* otherwise the thread may be in a task that it was not seen to enter */
  int64_t unknown_since_ns;
};

static CaptureWriterProcess *
get_process (CaptureWriter *self, const CaptureZoneWriter *zones)
{
  return g_ptr_array_index (self->processes, zones->thread.process);
}

static CaptureTaskTable *
ensure_table (CaptureWriter *self, const CaptureZoneWriter *zones)
{
  CaptureWriterProcess *process = get_process (self, zones);

  if (process->tasks == nullptr)
    process->tasks = capture_task_table_new (self, zones->thread.process);

  return process->tasks;
}

static CaptureThreadTasks *
ensure_thread_tasks (CaptureZoneWriter *zones)
{
  if (zones->tasks == nullptr)
    zones->tasks = g_new0 (CaptureThreadTasks, 1);

  return zones->tasks;
}

/* Returns the task that the thread has entered last, or nullptr. */
static CaptureTask *
get_current_task (const CaptureZoneWriter *zones)
{
  const CaptureThreadTasks *tasks = zones->tasks;

  return tasks != nullptr && tasks->n_entered > 0 ? tasks->entered[tasks->n_entered - 1] : nullptr;
}

static int64_t
advance_time (CaptureWriter *self, CaptureZoneWriter *zones, int64_t time_ns)
{
  return zones->last_ns = capture_writer_extend_lifetime (self, zones, MAX (time_ns, zones->last_ns));
}

/* Does nothing unless a task is running on the thread. */
static void
suspend_current_task (CaptureWriter *self, CaptureZoneWriter *zones, int64_t time_ns)
{
  CaptureTask *task = get_current_task (zones);

  if (zones->n_task_zones == 0)
    return;

  zones->depth -= zones->n_task_zones;
  zones->n_task_zones = 0;
  for (guint i = 0; i < task->n_spans; i++)
    task->spans[i].zone = zones->stack[zones->depth + i];
  task->n_too_deep = zones->n_too_deep;
  zones->n_too_deep = 0;

  capture_task_table_suspend_task (ensure_table (self, zones), task, advance_time (self, zones, time_ns));
  capture_writer_close_innermost (self, zones, CAPTURE_OPCODE_END, zones->last_ns);
}

/* Does nothing if there is no such task, or if the thread's stack has no room for it. */
static void
resume_current_task (CaptureWriter *self, CaptureZoneWriter *zones, int64_t time_ns)
{
  CaptureTask *task = get_current_task (zones);

  if (task == nullptr || task->is_running || zones->depth + task->n_spans >= CAPTURE_MAX_DEPTH)
    return;

  capture_writer_push_zone (self, zones, capture_task_get_run_site (task), MAX (time_ns, task->last_ns));
  capture_attributes_put_task (&capture_writer_prepare_attributes (self, zones)->attributes->data, task->id);
  capture_task_table_resume_task (ensure_table (self, zones), task, zones->thread.id, zones->last_ns);

  while (zones->depth + task->n_spans > zones->stack_capacity)
    capture_zone_writer_grow_stack (zones);
  for (guint i = 0; i < task->n_spans; i++)
    zones->stack[zones->depth++] = task->spans[i].zone;
  zones->n_task_zones = task->n_spans;
  zones->n_too_deep = task->n_too_deep;
  zones->tasks->has_begun_zone = false;
}

/* Does nothing if @task is nullptr, or if the thread has entered it more often than it has left it. */
static void
release_task (CaptureWriter *self, const CaptureZoneWriter *zones, CaptureTask *task)
{
  for (guint i = 0; i < zones->tasks->n_entered; i++)
    if (zones->tasks->entered[i] == task)
      return;
  if (task == nullptr)
    return;

  task->thread = CAPTURE_NO_THREAD;
  capture_task_table_update_idle (ensure_table (self, zones), task);
}

/* Leaves the current task, and does not resume the one around it. */
static void
pop_task (CaptureWriter *self, CaptureZoneWriter *zones, int64_t time_ns)
{
  suspend_current_task (self, zones, time_ns);
  release_task (self, zones, zones->tasks->entered[--zones->tasks->n_entered]);
}

/* Takes @task from the thread that has entered it, if any. That thread's leave is then ignored. */
static void
take_from_thread (CaptureWriter *self, CaptureTask *task, int64_t time_ns)
{
  if (task->thread == CAPTURE_NO_THREAD)
    return;

  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, task->thread);
  if (task->is_running)
    suspend_current_task (self, zones, time_ns);
  for (guint i = 0; i < zones->tasks->n_entered; i++)
    if (zones->tasks->entered[i] == task)
      zones->tasks->entered[i] = nullptr;
  release_task (self, zones, task);
}

void
capture_writer_begin_task (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t id)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  CaptureTaskTable *table = ensure_table (self, zones);
  CaptureTask *task = g_hash_table_lookup (table->tasks, &id);

  time_ns = capture_writer_extend_lifetime (self, zones, time_ns);
  if (task != nullptr && task == get_current_task (zones))
    {
      suspend_current_task (self, zones, time_ns);
      capture_task_table_rename_task (table, task, site);
      task->was_begun = true;
      resume_current_task (self, zones, time_ns);
      return;
    }

  if (task != nullptr)
    {
      take_from_thread (self, task, time_ns);
      capture_task_table_end_task (table, task, task->last_ns);
    }

  task = capture_task_table_add_task (table, id, site, thread, time_ns);
  if (task != nullptr)
    task->was_begun = true;
}

void
capture_writer_enter_task (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t id)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  CaptureThreadTasks *tasks = ensure_thread_tasks (zones);
  CaptureTaskTable *table = ensure_table (self, zones);
  CaptureTask *task = g_hash_table_lookup (table->tasks, &id);
  bool is_reentered = task != nullptr && task->thread == thread;

  time_ns = advance_time (self, zones, time_ns);
  suspend_current_task (self, zones, time_ns);
  if (task == nullptr)
    task = capture_task_table_add_task (table, id, site, thread, time_ns);
  else if (!is_reentered && task->thread != CAPTURE_NO_THREAD)
    {
      capture_writer_add_warning (self, CAPTURE_DIAGNOSTIC_TASK_NOT_LEFT);
      take_from_thread (self, task, time_ns);
    }

  if (task != nullptr && site != CAPTURE_UNNAMED_TASK &&
      capture_writer_get_site (self, site)->event != capture_task_get_event (task))
    capture_task_table_rename_task (table, task, site);

  if (tasks->n_entered == MAX_NESTED_TASKS)
    {
      CaptureTask *outermost = tasks->entered[0];

      capture_writer_add_warning (self, CAPTURE_DIAGNOSTIC_TASK_NOT_LEFT);
      memmove (tasks->entered, tasks->entered + 1, --tasks->n_entered * sizeof (CaptureTask *));
      release_task (self, zones, outermost);
    }

  tasks->entered[tasks->n_entered++] = task;
  tasks->is_state_known = tasks->has_entered = true;
  if (task != nullptr)
    {
      task->thread = thread;
      capture_task_table_update_idle (table, task);
    }
  resume_current_task (self, zones, time_ns);
}

/* The zones that began while the thread may have been in an unknown task must not become parents. */
static void
detach_unknown_zones (CaptureWriter *self, CaptureZoneWriter *zones, int64_t time_ns)
{
  while (zones->depth > zones->n_inherited && zones->n_too_deep == 0 &&
         zones->stack[zones->depth - 1].start_ns >= zones->tasks->unknown_since_ns)
    capture_writer_detach_innermost (self, zones, time_ns);
}

void
capture_writer_leave_task (CaptureWriter *self, guint thread, int64_t time_ns)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  CaptureThreadTasks *tasks = ensure_thread_tasks (zones);

  if (tasks->n_entered > 0)
    {
      pop_task (self, zones, time_ns);
      resume_current_task (self, zones, time_ns);
    }
  else if (!tasks->is_state_known)
    {
      detach_unknown_zones (self, zones, time_ns);
      tasks->is_state_known = true;
    }
}

void
capture_writer_leave_all_tasks (CaptureWriter *self, guint thread, int64_t time_ns)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);

  while (zones->tasks != nullptr && zones->tasks->n_entered > 0)
    pop_task (self, zones, time_ns);
}

void
capture_writer_end_task (CaptureWriter *self, guint thread, int64_t time_ns, uint64_t id)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  CaptureTaskTable *table = ensure_table (self, zones);
  CaptureTask *task = g_hash_table_lookup (table->tasks, &id);

  if (task == nullptr)
    return;

  time_ns = capture_writer_extend_lifetime (self, zones, time_ns);
  if (task == get_current_task (zones))
    pop_task (self, zones, time_ns);
  take_from_thread (self, task, time_ns);
  capture_task_table_end_task (table, task, time_ns);
  resume_current_task (self, zones, time_ns);
}

bool
capture_writer_is_in_task (CaptureWriter *self, guint thread)
{
  return capture_writer_get_thread_zones (self, thread)->n_task_zones > 0;
}

void
capture_writer_mark_task_changed (CaptureWriter *self, const CaptureZoneWriter *zones)
{
  capture_task_table_mark_changed (ensure_table (self, zones), get_current_task (zones));
}

bool
capture_zone_writer_may_lack_innermost (const CaptureZoneWriter *zones)
{
  const CaptureThreadTasks *tasks = zones->tasks;

  if (zones->n_task_zones > 0)
    return zones->n_task_zones == 1 && get_current_task (zones)->has_lost_zones;

  return tasks != nullptr && !tasks->is_state_known && zones->depth > 0 &&
         zones->stack[zones->depth - 1].start_ns < tasks->unknown_since_ns &&
         (tasks->has_entered ||
          (zones->detached_ids != nullptr && g_hash_table_size (zones->detached_ids) > 0));
}

CaptureOpenZone *
capture_writer_find_task_scope (CaptureWriter *self,
                                const CaptureZoneWriter *zones,
                                guint event,
                                uint64_t start_ticks)
{
  CaptureTaskTable *table = get_process (self, zones)->tasks;

  if (table == nullptr)
    return nullptr;

  CaptureTask *const candidates[] = {
    get_current_task (zones), g_hash_table_lookup (table->tasks_by_scope, GSIZE_TO_POINTER (start_ticks))
  };
  for (guint i = 0; i < G_N_ELEMENTS (candidates); i++)
    {
      CaptureOpenZone *zone = capture_task_table_find_scope (table, candidates[i], event, start_ticks);

      if (zone != nullptr)
        {
          capture_task_table_mark_changed (table, candidates[i]);
          return zone;
        }
    }

  return nullptr;
}

void
capture_writer_mark_task_inherited (CaptureWriter *self, guint thread)
{
  const CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);

  for (guint i = 0; i < zones->n_task_zones; i++)
    get_current_task (zones)->spans[i].is_untimed = true;
}

void
capture_writer_begin_task_loss (CaptureWriter *self, guint thread, int64_t from_ns, int64_t to_ns)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  CaptureTaskTable *table = get_process (self, zones)->tasks;

  if (table == nullptr)
    return;

  capture_writer_leave_all_tasks (self, thread, from_ns);
  ensure_thread_tasks (zones)->is_state_known = false;
  zones->tasks->unknown_since_ns = from_ns;

  /* A task checks the range only when it resumes, which may be after any number of overflows. */
  table->lost_from_ns = table->lost_to_ns == 0 ? from_ns : MIN (table->lost_from_ns, from_ns);
  table->lost_to_ns = MAX (table->lost_to_ns, to_ns);
}

void
capture_writer_end_task_loss (CaptureWriter *self, guint thread, int64_t to_ns)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);

  if (get_process (self, zones)->tasks != nullptr && zones->tasks != nullptr && !zones->tasks->is_state_known)
    detach_unknown_zones (self, zones, to_ns);
}

void
capture_writer_push_task_zone (CaptureWriter *self, CaptureZoneWriter *zones, guint site, int64_t time_ns)
{
  time_ns = advance_time (self, zones, time_ns);
  if (zones->n_too_deep > 0 || zones->depth == CAPTURE_MAX_DEPTH ||
      !capture_task_table_push_span (ensure_table (self, zones), get_current_task (zones), site))
    {
      zones->n_too_deep++;
      capture_writer_count_lost (self, time_ns, site != self->lost_site);
      capture_writer_add_warning (self, CAPTURE_DIAGNOSTIC_TASK_TOO_DEEP);
      return;
    }

  if (zones->depth == zones->stack_capacity)
    capture_zone_writer_grow_stack (zones);
  zones->stack[zones->depth++] =
      (CaptureOpenZone){ time_ns, site, capture_writer_get_site (self, site)->event };
  zones->n_task_zones++;
  zones->tasks->has_begun_zone = true;
}

void
capture_writer_close_task_zone (CaptureWriter *self,
                                CaptureZoneWriter *zones,
                                CaptureZoneOpcode opcode,
                                int64_t time_ns)
{
  if (zones->n_task_zones == 1)
    {
      capture_writer_leave_all_tasks (self, zones->thread.id, time_ns);
      return;
    }

  zones->n_task_zones--;
  capture_task_table_finish_span (ensure_table (self, zones), get_current_task (zones),
                                  &zones->stack[--zones->depth], opcode, advance_time (self, zones, time_ns));
}

/* Identifies the zone that an end is for. */
typedef struct
{
  guint site;
  guint event;
  const CaptureScopeId *scope; /* nullptr for the innermost zone of the event */
  int64_t time_ns;
} End;

static bool
is_match (const End *end, const CaptureOpenZone *zone)
{
  return zone->event == end->event && !zone->has_ended &&
         (end->scope == nullptr || zone->start_ticks == end->scope->start_ticks);
}

/* Searches the thread's stack from @depth down to above @min_depth. Returns a depth, or 0. */
static guint
find_depth (const CaptureZoneWriter *zones, const End *end, guint depth, guint min_depth)
{
  while (depth > min_depth && !is_match (end, &zones->stack[depth - 1]))
    depth--;

  return depth > min_depth ? depth : 0;
}

static bool
end_in_running_task (CaptureWriter *self, CaptureZoneWriter *zones, const End *end)
{
  guint depth = find_depth (zones, end, zones->depth, zones->depth - zones->n_task_zones + 1);

  if (depth == 0 && zones->stack[zones->depth - 1].site == self->lost_site)
    depth = zones->depth;
  if (depth == 0)
    return false;

  zones->n_too_deep = 0;
  while (zones->depth > depth)
    {
      capture_writer_warn (self, CAPTURE_WARNING_END_CUTS, zones->thread.id, end->site,
                           zones->stack[zones->depth - 1].site, end->time_ns);
      capture_writer_close_task_zone (self, zones, CAPTURE_OPCODE_END_CUT, end->time_ns);
    }

  capture_writer_close_task_zone (self, zones, CAPTURE_OPCODE_END, end->time_ns);
  return true;
}

static bool
end_in_suspended_task (CaptureTaskTable *table, CaptureTask *task, const End *end)
{
  guint index = task != nullptr && !task->is_running ? task->n_spans - 1 : 0;

  while (index > 0 && !is_match (end, &task->spans[index].zone))
    index--;
  if (index == 0)
    return false;

  while (task->n_spans > index)
    capture_task_table_finish_span (table, task, &task->spans[task->n_spans - 1].zone, CAPTURE_OPCODE_END,
                                    end->time_ns);
  capture_task_table_update_idle (table, task);
  return true;
}

/* Once a recording has stopped, scopes still record their ends, but other probes record nothing. */
static bool
is_after_stop (CaptureWriter *self, const CaptureZoneWriter *zones, int64_t time_ns)
{
  int64_t stop_ns = get_process (self, zones)->stop_ns;

  return stop_ns != 0 && time_ns >= stop_ns;
}

static void
report_unmatched_end (CaptureWriter *self, const CaptureZoneWriter *zones, const End *end)
{
  bool has_zones = zones->n_task_zones > 1;

  if (is_after_stop (self, zones, end->time_ns))
    return;

  self->progress.n_unmatched_ends++;
  capture_writer_warn (self, has_zones ? CAPTURE_WARNING_END_MISMATCH : CAPTURE_WARNING_END_UNMATCHED,
                       zones->thread.id, end->site,
                       has_zones ? zones->stack[zones->depth - 1].site : end->site, end->time_ns);
}

/* A zone around the enter ends. If the task has done nothing yet, that zone is a function that only enters
 * the task. Otherwise a leave is missing. */
static void
suspend_for_outer_end (CaptureWriter *self, CaptureZoneWriter *zones, int64_t time_ns)
{
  if (!zones->tasks->has_begun_zone)
    {
      suspend_current_task (self, zones, time_ns);
      return;
    }

  if (!is_after_stop (self, zones, time_ns))
    capture_writer_add_warning (self, CAPTURE_DIAGNOSTIC_TASK_NOT_LEFT);
  pop_task (self, zones, time_ns);
}

static void
end_zone_in_task (CaptureWriter *self, CaptureZoneWriter *zones, const End *end)
{
  const CaptureThreadTasks *tasks = zones->tasks;
  CaptureTask *task = get_current_task (zones);

  if (end_in_running_task (self, zones, end))
    return;
  if (zones->n_too_deep > 0)
    {
      zones->n_too_deep--;
      return;
    }

  for (guint i = tasks->n_entered - 1; i-- > 0;)
    if (end_in_suspended_task (ensure_table (self, zones), tasks->entered[i], end))
      return;

  bool is_on_thread = (end->scope == nullptr || end->scope->thread_number == zones->number) &&
                      find_depth (zones, end, zones->depth - zones->n_task_zones, 0) > 0;

  /* A function's exit is recorded in a task even if its entry was before the recording. */
  if (!is_on_thread && (task->has_lost_zones || capture_writer_get_site (self, end->site)->may_miss_end))
    return;

  if (!is_on_thread && end->scope == nullptr &&
      (zones->detached_ids == nullptr || g_hash_table_size (zones->detached_ids) == 0))
    {
      report_unmatched_end (self, zones, end);
      return;
    }

  if (is_on_thread)
    suspend_for_outer_end (self, zones, end->time_ns);
  else
    suspend_current_task (self, zones, end->time_ns);

  if (end->scope != nullptr)
    capture_writer_end_scope (self, zones->thread.id, end->site, end->time_ns, *end->scope);
  else
    capture_writer_end_zone (self, zones->thread.id, end->site, end->time_ns);
  resume_current_task (self, zones, end->time_ns);
}

void
capture_writer_end_task_zone (CaptureWriter *self, CaptureZoneWriter *zones, guint site, int64_t time_ns)
{
  end_zone_in_task (self, zones,
                    &(End){ site, capture_writer_get_site (self, site)->event, nullptr, time_ns });
}

/* If a task ends a scope whose begin is not in the recording, the task began before its first recorded enter.
 * Its duration is then unknown, and the values that it has received were those of the scope. */
static void
check_for_earlier_start (CaptureWriter *self, CaptureZoneWriter *zones, const End *end)
{
  CaptureTask *task = get_current_task (zones);

  if (zones->n_task_zones != 1 || zones->n_too_deep > 0 || task->was_begun || task->has_lost_zones ||
      capture_writer_is_shared (self) ||
      capture_writer_has_scope (self, zones->thread.id, end->site, *end->scope))
    return;

  CaptureOpenZone *own = &zones->stack[zones->depth - 1];
  task->spans[0].is_untimed = true;
  if (own->attributes != nullptr)
    capture_writer_release_attributes (self, g_steal_pointer (&own->attributes));
}

bool
capture_writer_end_task_scope (CaptureWriter *self,
                               guint thread,
                               guint site,
                               int64_t time_ns,
                               CaptureScopeId id)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  CaptureTaskTable *table = get_process (self, zones)->tasks;
  End end = { site, capture_writer_get_site (self, site)->event, &id, time_ns };

  if (table == nullptr)
    return false;
  if (zones->n_task_zones > 0 &&
      find_depth (zones, &end, zones->depth, zones->depth - zones->n_task_zones + 1) > 0)
    return end_in_running_task (self, zones, &end);
  if (end_in_suspended_task (
          table, g_hash_table_lookup (table->tasks_by_scope, GSIZE_TO_POINTER (id.start_ticks)), &end))
    return true;

  /* An end from the reorder buffer is older than the run. */
  if (time_ns >= zones->last_ns)
    check_for_earlier_start (self, zones, &end);
  if (zones->n_task_zones == 0 || (id.thread_number != zones->number && zones->n_too_deep == 0 &&
                                   !get_current_task (zones)->has_lost_zones))
    return false;

  end_zone_in_task (self, zones, &end);
  return true;
}
