/* Implements capture-task-table-private.h. Memory is proportional to the live tasks and their open zones, and
 * each operation is O(1) amortised apart from the zones that it finishes or the suspensions that it lists. */
#include "capture-task-table-private.h"

#include "capture-writer-tasks.h"
#include "format/capture-span-attributes.h"
#include "format/capture-task-attributes.h"

/* These bound the collector's memory. A program need not end its tasks, so idle ones are ended for it. */
constexpr guint MAX_TASKS = 1U << 19;
constexpr guint MAX_IDLE_TASKS = 1U << 17;
constexpr guint MAX_CALL_PATHS = 1U << 20;

/* A task keeps its latest suspensions: at least half of the first limit, or of the second once all tasks
 * together keep the third. */
constexpr guint MAX_SUSPENSIONS = 4096;
constexpr guint MAX_SUSPENSIONS_WHEN_FULL = 16;
constexpr size_t MAX_TOTAL_SUSPENSIONS = (size_t) 1 << 21;

/* The number of listed tasks whose suspended time a flush brings up to date. */
constexpr guint MAX_RELISTED_TASKS = 256;

/* A slot is a row, plus a multiple of the number of rows that makes it unique. */
typedef struct
{
  guint n_tasks;
  guint n_idle;
  guint n_slots;
  GArray *free_slots;
} Row;

/* The tasks of one name. */
struct _CaptureTaskKind
{
  guint site;
  guint event;
  guint run_site;
  Row rows[CAPTURE_LANE_MAX_ROWS];
};

guint
capture_writer_add_task_site (CaptureWriter *self, guint site, guint parent_site)
{
  guint id = capture_map_find (&self->task_sites, parent_site, site);
  CaptureWriterSite copy = *capture_writer_get_site (self, site);

  if (id != 0)
    return id;

  id = self->sites->len;
  capture_catalog_encode_task_site (capture_writer_get_definitions (self), id, site, parent_site);
  g_array_append_val (self->sites, copy);
  capture_map_add (&self->task_sites, parent_site, site, id);

  return id;
}

static void
free_kind (gpointer data)
{
  CaptureTaskKind *kind = data;

  for (guint i = 0; i < CAPTURE_LANE_MAX_ROWS; i++)
    g_clear_pointer (&kind->rows[i].free_slots, g_array_unref);
  g_free (kind);
}

static void
free_task (gpointer data)
{
  CaptureTask *task = data;

  for (guint i = 0; !task->is_running && i < task->n_spans; i++)
    if (task->spans[i].zone.attributes != nullptr)
      capture_zone_attributes_free (task->spans[i].zone.attributes);
  g_free (task->spans);
  g_free (task->suspensions);
  g_free (task);
}

static guint
mix_bits (uint64_t bits)
{
  return (guint) (bits * UINT64_C (0x9e3779b97f4a7c15) >> 32);
}

static guint
hash_id (gconstpointer id)
{
  return mix_bits (*(const uint64_t *) id);
}

CaptureTaskTable *
capture_task_table_new (CaptureWriter *writer, guint process)
{
  CaptureTaskTable *self = g_new (CaptureTaskTable, 1);

  *self = (CaptureTaskTable){ writer,
                              process,
                              g_hash_table_new_full (hash_id, g_int64_equal, free_task, nullptr),
                              g_hash_table_new (nullptr, nullptr),
                              g_hash_table_new_full (nullptr, nullptr, nullptr, free_kind),
                              .unnamed_site = CAPTURE_UNNAMED_TASK };
  return self;
}

void
capture_task_table_free (CaptureTaskTable *self)
{
  g_hash_table_unref (self->tasks);
  g_hash_table_unref (self->tasks_by_scope);
  g_hash_table_unref (self->kinds);
  capture_buffer_clear (&self->attributes);
  capture_async_encoder_clear (&self->encoder);
  g_free (self);
}

static CaptureTaskKind *
ensure_kind (CaptureTaskTable *self, guint site)
{
  bool is_unnamed = site == CAPTURE_UNNAMED_TASK;

  if (is_unnamed && self->unnamed_site == CAPTURE_UNNAMED_TASK)
    self->unnamed_site = capture_writer_add_site (self->writer, CAPTURE_EVENT_TASK, "", "task", "", 0, "");
  if (is_unnamed)
    site = self->unnamed_site;

  guint event_id = capture_writer_get_site (self->writer, site)->event;
  CaptureTaskKind *kind = g_hash_table_lookup (self->kinds, GUINT_TO_POINTER (event_id));
  if (kind != nullptr)
    return kind;

  CaptureEvent event = g_array_index (self->writer->events, CaptureEvent, event_id);
  g_autofree char *run_name = g_strconcat (event.name, " (run)", nullptr);

  kind = g_new0 (CaptureTaskKind, 1);
  kind->site = site;
  kind->event = event_id;
  kind->run_site =
      capture_writer_add_site (self->writer, CAPTURE_EVENT_TASK_RUN, event.group, run_name, "", 0, "");
  g_hash_table_insert (self->kinds, GUINT_TO_POINTER (event_id), kind);

  return kind;
}

guint
capture_task_get_event (const CaptureTask *self)
{
  return self->kind->event;
}

guint
capture_task_get_run_site (const CaptureTask *self)
{
  return self->kind->run_site;
}

static Row *
get_row (const CaptureTask *task)
{
  return &task->kind->rows[task->slot % CAPTURE_LANE_MAX_ROWS];
}

/* Takes the first empty row. If there is none, shares the row that has the fewest tasks known to be alive. */
static void
acquire_slot (CaptureTask *task)
{
  Row *rows = task->kind->rows;
  Row *best = rows;

  for (Row *row = rows + 1; row < rows + CAPTURE_LANE_MAX_ROWS && best->n_tasks > 0; row++)
    if (row->n_tasks - row->n_idle != best->n_tasks - best->n_idle
            ? row->n_tasks - row->n_idle < best->n_tasks - best->n_idle
            : row->n_tasks < best->n_tasks)
      best = row;

  best->n_tasks++;
  if (best->free_slots == nullptr || best->free_slots->len == 0)
    {
      task->slot = (guint) (best - rows) + best->n_slots++ * CAPTURE_LANE_MAX_ROWS;
      return;
    }

  task->slot = g_array_index (best->free_slots, guint, best->free_slots->len - 1);
  g_array_set_size (best->free_slots, best->free_slots->len - 1);
}

static void
release_slot (const CaptureTask *task)
{
  Row *row = get_row (task);

  if (row->free_slots == nullptr)
    row->free_slots = g_array_new (false, false, sizeof (guint));
  g_array_append_val (row->free_slots, task->slot);
  row->n_tasks--;
}

/* Returns whether that changed the queue. */
static bool
set_membership (GQueue *queue, GList *link, CaptureTask *task, bool is_member)
{
  if ((link->data != nullptr) == is_member)
    return false;

  link->data = is_member ? task : nullptr;
  (is_member ? g_queue_push_tail_link : g_queue_unlink) (queue, link);
  return true;
}

static void
set_idle (CaptureTaskTable *self, CaptureTask *task, bool is_idle)
{
  if (set_membership (&self->idle_tasks, &task->idle_link, task, is_idle))
    get_row (task)->n_idle += is_idle ? 1 : -1U;
}

static void
set_dirty (CaptureTaskTable *self, CaptureTask *task, bool is_dirty)
{
  set_membership (&self->dirty_tasks, &task->dirty_link, task, is_dirty);
}

void
capture_task_table_mark_changed (CaptureTaskTable *self, CaptureTask *task)
{
  set_dirty (self, task, true);
}

static CaptureSuspension *
get_last_suspension (const CaptureTask *task)
{
  return &task->suspensions[task->n_suspensions - 1];
}

static void
end_idle_task (CaptureTaskTable *self)
{
  CaptureTask *task = g_queue_peek_head (&self->idle_tasks);

  capture_task_table_end_task (self, task, task->last_ns);
}

void
capture_task_table_update_idle (CaptureTaskTable *self, CaptureTask *task)
{
  set_idle (self, task, !task->was_begun && task->thread == CAPTURE_NO_THREAD && task->n_spans == 1);
}

static void
append_suspension (CaptureTaskTable *self, CaptureTask *task, int64_t time_ns)
{
  bool is_full = self->n_suspensions >= MAX_TOTAL_SUSPENSIONS;

  if (task->n_suspensions == task->suspension_capacity &&
      task->n_suspensions >= (is_full ? MAX_SUSPENSIONS_WHEN_FULL : MAX_SUSPENSIONS))
    {
      task->n_suspensions /= 2;
      memmove (task->suspensions, task->suspensions + task->n_suspensions,
               task->n_suspensions * sizeof *task->suspensions);
    }
  else if (task->n_suspensions == task->suspension_capacity)
    {
      task->suspension_capacity = MAX (2 * task->suspension_capacity, 2);
      task->suspensions = g_renew (CaptureSuspension, task->suspensions, task->suspension_capacity);
      self->n_suspensions += task->suspension_capacity - task->n_suspensions;
    }

  task->suspensions[task->n_suspensions++] =
      (CaptureSuspension){ time_ns, CAPTURE_TIME_MAX, CAPTURE_NO_THREAD };
}

static CaptureTaskSpan *
append_span (CaptureTask *task, guint path_site)
{
  if (task->n_spans == task->span_capacity)
    {
      task->span_capacity += MAX (task->span_capacity / 2, 2);
      task->spans = g_renew (CaptureTaskSpan, task->spans, task->span_capacity);
    }

  task->spans[task->n_spans] = (CaptureTaskSpan){ .suspended_start_ns = task->suspended_ns,
                                                  .path_site = path_site,
                                                  .thread = task->thread };
  return &task->spans[task->n_spans++];
}

CaptureTask *
capture_task_table_add_task (CaptureTaskTable *self, uint64_t id, guint site, guint thread, int64_t time_ns)
{
  if (self->idle_tasks.length > 0 &&
      (self->idle_tasks.length >= MAX_IDLE_TASKS || g_hash_table_size (self->tasks) >= MAX_TASKS))
    end_idle_task (self);
  if (g_hash_table_size (self->tasks) >= MAX_TASKS)
    {
      capture_writer_count_lost (self->writer, time_ns, 1);
      capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_TOO_MANY_TASKS);
      return nullptr;
    }

  CaptureTask *task = g_new (CaptureTask, 1);
  *task = (CaptureTask){ id, ensure_kind (self, site), .thread = CAPTURE_NO_THREAD, .last_thread = thread,
                         .last_ns = time_ns };
  acquire_slot (task);

  CaptureTaskSpan *own = append_span (task, task->kind->site);
  own->zone = (CaptureOpenZone){ time_ns, task->kind->site, task->kind->event };
  own->thread = thread;
  append_suspension (self, task, time_ns);
  set_dirty (self, task, true);
  g_hash_table_add (self->tasks, task);

  return task;
}

bool
capture_task_table_push_span (CaptureTaskTable *self, CaptureTask *task, guint site)
{
  guint parent_site = task->spans[task->n_spans - 1].path_site;

  if (task->n_spans > CAPTURE_MAX_TASK_DEPTH ||
      (self->writer->task_sites.n_entries >= MAX_CALL_PATHS &&
       capture_map_find (&self->writer->task_sites, parent_site, site) == 0))
    return false;

  append_span (task, capture_writer_add_task_site (self->writer, site, parent_site));
  set_dirty (self, task, true);
  return true;
}

/* Lists the suspensions from the span's start up to @end_ns, but at most @max_listed of them. */
static void
put_suspensions (CaptureBuffer *attributes,
                 const CaptureTask *task,
                 const CaptureTaskSpan *span,
                 int64_t start_ns,
                 int64_t end_ns,
                 guint max_listed)
{
  int64_t unlisted_ns = task->suspended_ns - span->suspended_start_ns;
  guint end = task->n_suspensions - (!task->is_running && get_last_suspension (task)->from_ns >= end_ns);
  guint first = end;

  for (; first > 0 && end - first < max_listed; first--)
    {
      const CaptureSuspension *suspension = &task->suspensions[first - 1];

      if (suspension->from_ns < start_ns || suspension->to_ns <= start_ns)
        break;
      if (suspension->to_ns != CAPTURE_TIME_MAX)
        unlisted_ns -= suspension->to_ns - suspension->from_ns;
    }

  capture_attributes_put_suspensions (attributes, start_ns, MAX (unlisted_ns, 0), task->suspensions + first,
                                      end - first);
}

/* The result borrows the table's buffer. Unless it @is_final, it has no DATA and only one suspension. */
static CaptureAsyncSpan
encode_span (CaptureTaskTable *self,
             const CaptureTask *task,
             const CaptureTaskSpan *span,
             const CaptureOpenZone *zone,
             int64_t end_ns,
             bool is_final)
{
  CaptureBuffer *attributes = &self->attributes;

  attributes->size = 0;
  capture_attributes_put_task (attributes, task->id);
  put_suspensions (attributes, task, span, zone->start_ns, end_ns, is_final ? G_MAXUINT : 1);
  if (span->is_untimed)
    capture_attributes_put_partial (attributes);
  if (zone->attributes != nullptr && (zone->attributes->flops != 0 || zone->attributes->bytes != 0))
    capture_attributes_put_work (attributes, zone->attributes->flops, zone->attributes->bytes);
  if (zone->attributes != nullptr)
    {
      const CaptureBuffer *data = &zone->attributes->data;

      capture_put_raw (attributes, data->data,
                       is_final || data->size == 0
                           ? data->size
                           : (size_t) (capture_attributes_get_live_prefix (data).end - data->data));
    }

  return (CaptureAsyncSpan){ span->path_site, task->slot, span->thread, zone->start_ns, *attributes };
}

static void
write_block (CaptureTaskTable *self)
{
  capture_writer_write_async_block (self->writer, &self->encoder,
                                    (CaptureStreamId){ CAPTURE_STREAM_ASYNC_SPANS, self->process });
}

static void
unlist_span (CaptureTaskTable *self, const CaptureTask *task, CaptureTaskSpan *span)
{
  if (span->is_listed)
    capture_async_encoder_add_closed (&self->encoder,
                                      &(CaptureAsyncSpan){ .site = span->path_site, .slot = task->slot });
  span->is_listed = false;
}

void
capture_task_table_finish_span (CaptureTaskTable *self,
                                CaptureTask *task,
                                CaptureOpenZone *zone,
                                CaptureZoneOpcode opcode,
                                int64_t time_ns)
{
  CaptureTaskSpan *span = &task->spans[--task->n_spans];
  gpointer scope = GSIZE_TO_POINTER (zone->start_ticks);

  task->last_ns = MAX (MAX (task->last_ns, time_ns), zone->start_ns);
  span->is_untimed |= opcode == CAPTURE_OPCODE_END_LOST || zone->site == self->writer->lost_site;

  CaptureAsyncSpan finished = encode_span (self, task, span, zone, task->last_ns, true);
  finished.slot %= CAPTURE_LANE_MAX_ROWS;
  capture_async_encoder_add (&self->encoder, &finished, task->last_ns, task->last_thread);
  unlist_span (self, task, span);

  if (span->is_indexed && g_hash_table_lookup (self->tasks_by_scope, scope) == task)
    g_hash_table_remove (self->tasks_by_scope, scope);
  if (zone->attributes != nullptr)
    capture_writer_release_attributes (self->writer, g_steal_pointer (&zone->attributes));
  if (capture_async_encoder_is_full (&self->encoder))
    write_block (self);
}

void
capture_task_table_lose_spans (CaptureTaskTable *self, CaptureTask *task)
{
  for (guint i = 0; i < task->n_spans; i++)
    capture_writer_count_lost (self->writer, task->last_ns,
                               !task->spans[i].is_untimed &&
                                   task->spans[i].zone.site != self->writer->lost_site);

  while (task->n_spans > 1)
    capture_task_table_finish_span (self, task, &task->spans[task->n_spans - 1].zone, CAPTURE_OPCODE_END_LOST,
                                    task->last_ns);
  task->spans[0].is_untimed = task->has_lost_zones = true;
  task->n_too_deep = 0;
}

/* Call it when the current suspension ends at @time_ns. */
static void
check_for_loss (CaptureTaskTable *self, CaptureTask *task, int64_t time_ns)
{
  int64_t from_ns = get_last_suspension (task)->from_ns;

  if (from_ns < self->lost_to_ns && time_ns > MAX (from_ns, self->lost_from_ns))
    capture_task_table_lose_spans (self, task);
}

void
capture_task_table_end_task (CaptureTaskTable *self, CaptureTask *task, int64_t time_ns)
{
  set_idle (self, task, false);
  set_dirty (self, task, false);
  check_for_loss (self, task, time_ns);
  while (task->n_spans > 0)
    capture_task_table_finish_span (self, task, &task->spans[task->n_spans - 1].zone, CAPTURE_OPCODE_END,
                                    time_ns);

  release_slot (task);
  self->n_suspensions -= task->suspension_capacity;
  g_hash_table_remove (self->tasks, task);
}

void
capture_task_table_rename_task (CaptureTaskTable *self, CaptureTask *task, guint site)
{
  set_idle (self, task, false);
  set_dirty (self, task, true);
  for (guint i = 0; i < task->n_spans; i++)
    unlist_span (self, task, &task->spans[i]);

  release_slot (task);
  task->kind = ensure_kind (self, site);
  acquire_slot (task);

  task->spans[0].path_site = task->spans[0].zone.site = task->kind->site;
  task->spans[0].zone.event = task->kind->event;
  for (guint i = 1; i < task->n_spans; i++)
    task->spans[i].path_site =
        capture_writer_add_task_site (self->writer, task->spans[i].zone.site, task->spans[i - 1].path_site);
}

void
capture_task_table_resume_task (CaptureTaskTable *self, CaptureTask *task, guint thread, int64_t time_ns)
{
  CaptureSuspension *suspension = get_last_suspension (task);

  set_idle (self, task, false);
  set_dirty (self, task, true);
  check_for_loss (self, task, time_ns);

  task->last_ns = suspension->to_ns = MAX (time_ns, task->last_ns);
  task->suspended_ns += suspension->to_ns - suspension->from_ns;
  task->thread = suspension->thread = thread;
  task->last_thread = thread;
  task->is_running = true;
  if (suspension->to_ns == task->spans[0].zone.start_ns)
    task->spans[0].thread = thread;
}

void
capture_task_table_suspend_task (CaptureTaskTable *self, CaptureTask *task, int64_t time_ns)
{
  task->last_ns = MAX (time_ns, task->last_ns);
  task->is_running = false;
  append_suspension (self, task, task->last_ns);
  set_dirty (self, task, true);

  /* Destroying a suspended coroutine ends its scopes from outside the task. */
  for (guint i = task->n_spans - 1; i > 0 && !task->spans[i].is_indexed; i--)
    {
      g_hash_table_insert (self->tasks_by_scope, GSIZE_TO_POINTER (task->spans[i].zone.start_ticks), task);
      task->spans[i].is_indexed = true;
    }
}

static CaptureOpenZone *
get_zone (const CaptureTaskTable *self, const CaptureTask *task, guint index)
{
  if (!task->is_running)
    return &task->spans[index].zone;

  const CaptureZoneWriter *zones = capture_writer_get_thread_zones (self->writer, task->thread);
  return &zones->stack[zones->depth - task->n_spans + index];
}

CaptureOpenZone *
capture_task_table_find_scope (CaptureTaskTable *self, CaptureTask *task, guint event, uint64_t start_ticks)
{
  for (guint i = task != nullptr ? task->n_spans - 1 : 0; i > 0; i--)
    {
      CaptureOpenZone *zone = get_zone (self, task, i);

      if (zone->event == event && zone->start_ticks == start_ticks)
        return zone;
    }

  return nullptr;
}

static void
list_spans (CaptureTaskTable *self, CaptureTask *task, bool relists, bool is_final)
{
  for (guint i = 0; i < task->n_spans; i++)
    if (relists || !task->spans[i].is_listed)
      {
        CaptureAsyncSpan open =
            encode_span (self, task, &task->spans[i], get_zone (self, task, i), CAPTURE_TIME_MAX, is_final);

        capture_async_encoder_add_opened (&self->encoder, &open);
        task->spans[i].is_listed = true;
      }
}

/* A task that has been suspended since before an overflow may have ended in it. */
static void
end_lost_tasks (CaptureTaskTable *self)
{
  g_autoptr (GList) tasks = g_hash_table_get_keys (self->tasks);

  for (const GList *link = tasks; link != nullptr; link = link->next)
    {
      CaptureTask *task = link->data;

      if (task->thread == CAPTURE_NO_THREAD && get_last_suspension (task)->from_ns < self->lost_to_ns)
        {
          capture_task_table_lose_spans (self, task);
          capture_task_table_end_task (self, task, task->last_ns);
        }
    }
}

void
capture_task_table_flush (CaptureTaskTable *self, bool is_last)
{
  const CaptureWriterProcess *process = g_ptr_array_index (self->writer->processes, self->process);
  guint n_relisted = 0;
  GHashTableIter iter;
  gpointer task;

  while ((is_last || process->definition.end_ns != CAPTURE_NO_END) && self->idle_tasks.length > 0)
    end_idle_task (self);

  if (is_last && self->lost_to_ns != 0)
    end_lost_tasks (self);

  /* The others stay at the head of the queue for the next flush. */
  for (GList *link = self->dirty_tasks.head, *next; !is_last && link != nullptr; link = next)
    {
      CaptureTask *dirty = link->data;
      bool was_listed = dirty->spans[0].is_listed;
      bool is_complete = !was_listed || n_relisted++ < MAX_RELISTED_TASKS;

      next = link->next;
      list_spans (self, dirty, is_complete, false);
      set_dirty (self, dirty, !is_complete);
    }

  g_hash_table_iter_init (&iter, self->tasks);
  while (is_last && g_hash_table_iter_next (&iter, &task, nullptr))
    list_spans (self, task, true, true);

  write_block (self);
  if (process->definition.end_ns != CAPTURE_NO_END)
    capture_async_encoder_clear (&self->encoder);
}

void
capture_task_table_list_open_spans (const CaptureTaskTable *self, guint event, GArray *spans)
{
  GHashTableIter iter;
  const CaptureTask *task;

  g_hash_table_iter_init (&iter, self->tasks);
  while (g_hash_table_iter_next (&iter, (gpointer *) &task, nullptr))
    for (guint i = 0; task->idle_link.data == nullptr && i < task->n_spans; i++)
      {
        const CaptureOpenZone *zone = get_zone (self, task, i);
        CaptureOpenSpan span = { task->spans[i].thread, zone->start_ns, 0, CAPTURE_TIME_MAX };

        if (zone->event == event)
          g_array_append_val (spans, span);
      }
}
