#include "config.h"

#include "capture-event-assembler-private.h"

#include <glib/gi18n-lib.h>

#include "base/capture-progress-monitor.h"
#include "base/capture-text.h"

#define MAX_TASKS 100000
#define MAX_NAMES 200000
#define MAX_NAMES_SIZE ((size_t) 32 * 1024 * 1024)
#define MAX_NAME_SIZE 8191
#define MAX_TASK_NAME_SIZE 511
#define MAX_ARGS_SIZE ((size_t) 1024 * 1024)

#define RECORDS_PER_CHECK 16384

static void
clear_task (gpointer data)
{
  g_free (((CaptureImportTask *) data)->name);
  g_free (((CaptureImportTask *) data)->nesting.names);
}

CaptureEventAssembler *
capture_event_assembler_new (CaptureImport *import)
{
  CaptureEventAssembler *self = g_new0 (CaptureEventAssembler, 1);

  self->import = import;
  self->processes = g_array_new (false, false, sizeof (CaptureImportTask));
  self->threads = g_array_new (false, false, sizeof (CaptureImportTask));
  g_array_set_clear_func (self->processes, clear_task);
  g_array_set_clear_func (self->threads, clear_task);
  self->names = g_array_new (false, false, sizeof (CaptureImportName));
  self->name_ids = capture_string_interner_new ();
  self->ungrouped_ids = capture_string_interner_new ();
  self->locations = g_string_chunk_new (4096);
  self->first_ns = INT64_MAX;
  self->last_ns = INT64_MIN;
  for (guint i = 0; i < CAPTURE_N_QUEUES; i++)
    self->sort_queues[i] = capture_external_sort_new ();

  return self;
}

void
capture_event_assembler_free (CaptureEventAssembler *self)
{
  for (guint i = 0; i < CAPTURE_N_QUEUES; i++)
    g_clear_pointer (&self->sort_queues[i], capture_external_sort_free);
  g_clear_error (&self->error);
  g_array_unref (self->processes);
  g_array_unref (self->threads);
  g_array_unref (self->names);
  capture_string_interner_free (self->name_ids);
  capture_string_interner_free (self->ungrouped_ids);
  g_string_chunk_free (self->locations);
  g_free (self);
}

void
capture_event_assembler_reject (CaptureEventAssembler *self, const char *format, ...)
{
  va_list arguments;

  if (self->error != nullptr)
    return;

  va_start (arguments, format);
  g_autofree char *cause = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  capture_import_reject (self->import, self->n_read == 0 ? self->import->input.at : nullptr, &self->error,
                         "%s", cause);
}

bool
capture_event_assembler_check_error (CaptureEventAssembler *self, GError **error)
{
  if (self->error != nullptr)
    {
      g_propagate_error (error, g_error_copy (self->error));
      return false;
    }

  for (guint i = 0; i < CAPTURE_N_QUEUES; i++)
    if (self->sort_queues[i] != nullptr && !capture_external_sort_check_error (self->sort_queues[i], error))
      return false;

  return !g_cancellable_set_error_if_cancelled (self->import->cancellable, error);
}

static guint
add_task (CaptureEventAssembler *self, GArray *tasks, guint process, int64_t number)
{
  CaptureImportTask task = {
    .number = number,
    .process = process,
    .first_ns = INT64_MAX,
    .last_ns = INT64_MIN,
    .nesting = { .last_ns = INT64_MIN },
    .label = { .rank = -1, .device = -1 },
  };

  if (tasks->len == MAX_TASKS)
    capture_event_assembler_reject (self, _ ("It has more threads or processes than the limit of %d."),
                                    MAX_TASKS);
  else
    g_array_append_val (tasks, task);

  return tasks->len - 1;
}

guint
capture_event_assembler_add_process (CaptureEventAssembler *self, int64_t pid)
{
  return add_task (self, self->processes, 0, pid);
}

guint
capture_event_assembler_add_thread (CaptureEventAssembler *self, guint process, int64_t tid)
{
  return add_task (self, self->threads, process, tid);
}

/* Returns UTF-8, truncated at a character boundary if it is longer than @max_size. */
static char *
make_text (const char *bytes, size_t size, size_t max_size)
{
  GString *text = g_string_new (nullptr);

  capture_text_append_as_utf8 (text, bytes, MIN (size, max_size + 1));
  if (text->len > max_size)
    {
      const char *end = g_utf8_find_prev_char (text->str, text->str + max_size + 1 - strlen ("…"));

      g_string_append (g_string_truncate (text, (size_t) (end - text->str)), "…");
    }

  return g_string_free (text, false);
}

static void
set_task_name (CaptureImportTask *task, const char *name, size_t size)
{
  g_free (task->name);
  task->name = make_text (name, size, MAX_TASK_NAME_SIZE);
}

void
capture_event_assembler_set_process_name (CaptureEventAssembler *self,
                                          guint process,
                                          const char *name,
                                          size_t size)
{
  set_task_name (&g_array_index (self->processes, CaptureImportTask, process), name, size);
}

void
capture_event_assembler_set_thread_name (CaptureEventAssembler *self,
                                         guint thread,
                                         const char *name,
                                         size_t size)
{
  set_task_name (capture_event_assembler_get_thread (self, thread), name, size);
}

void
capture_event_assembler_set_process_order (CaptureEventAssembler *self, guint process, int64_t sort_index)
{
  g_array_index (self->processes, CaptureImportTask, process).sort_index = sort_index;
}

void
capture_event_assembler_set_thread_order (CaptureEventAssembler *self, guint thread, int64_t sort_index)
{
  capture_event_assembler_get_thread (self, thread)->sort_index = sort_index;
}

void
capture_event_assembler_label_process (CaptureEventAssembler *self,
                                       guint process,
                                       CaptureImportProcessLabel label)
{
  if (label.host != nullptr)
    {
      g_autofree char *host = make_text (label.host, strlen (label.host), MAX_TASK_NAME_SIZE);

      label.host = g_string_chunk_insert_const (self->locations, host);
    }

  g_array_index (self->processes, CaptureImportTask, process).label = label;
}

void
capture_event_assembler_set_base_time (CaptureEventAssembler *self, int64_t wall_ns)
{
  self->base_ns = wall_ns;
}

static guint
add_new_name (CaptureEventAssembler *self, CaptureStringView group, CaptureStringView name)
{
  const CaptureStringView empty = { "", 0 };
  CaptureImportName entry = { .ungrouped_id =
                                  capture_string_interner_find (self->ungrouped_ids, empty, name) };

  if (entry.ungrouped_id == CAPTURE_STRING_NOT_FOUND)
    entry.ungrouped_id = capture_string_interner_add (self->ungrouped_ids, empty, name);
  g_array_append_val (self->names, entry);
  self->text_size += group.size + name.size;

  return capture_string_interner_add (self->name_ids, group, name);
}

bool
capture_event_assembler_has_max_names (const CaptureEventAssembler *self)
{
  return self->names->len >= MAX_NAMES || self->text_size >= MAX_NAMES_SIZE;
}

guint
capture_event_assembler_add_name (CaptureEventAssembler *self,
                                  const char *group_bytes,
                                  size_t group_size,
                                  const char *name_bytes,
                                  size_t name_size)
{
  /* One extra byte is kept, to mark the name for truncation. */
  CaptureStringView group = { group_bytes, MIN (group_size, MAX_NAME_SIZE + 1) };
  CaptureStringView name = { name_bytes, MIN (name_size, MAX_NAME_SIZE + 1) };
  guint id = capture_string_interner_find (self->name_ids, group, name);

  if (G_UNLIKELY (id == CAPTURE_STRING_NOT_FOUND) && capture_event_assembler_has_max_names (self))
    {
      capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_IMPORT_NAME_LIMIT, self->import->input.at);
      group.size = 0;
      name = (CaptureStringView){ "(too many names)", strlen ("(too many names)") };
      id = capture_string_interner_find (self->name_ids, group, name);
    }

  return id != CAPTURE_STRING_NOT_FOUND ? id : add_new_name (self, group, name);
}

static const char *
intern_location (CaptureEventAssembler *self, const char *bytes)
{
  g_autofree char *text = make_text (bytes, bytes != nullptr ? strlen (bytes) : 0, MAX_NAME_SIZE);

  self->text_size += strlen (text);
  return g_string_chunk_insert_const (self->locations, text);
}

bool
capture_event_assembler_has_location (CaptureEventAssembler *self, guint name)
{
  return capture_event_assembler_get_name (self, name)->file != nullptr;
}

void
capture_event_assembler_set_location (CaptureEventAssembler *self,
                                      guint name,
                                      const char *file,
                                      guint line,
                                      const char *function)
{
  CaptureImportName *entry = capture_event_assembler_get_name (self, name);

  if (entry->file != nullptr)
    return;

  entry->file = intern_location (self, file);
  entry->function = intern_location (self, function);
  entry->line = line;
}

guint
capture_event_assembler_define_site (CaptureEventAssembler *self, guint id, CaptureEventKind kind)
{
  const CaptureImportName *entry = capture_event_assembler_get_name (self, id);
  CaptureStringView group;
  CaptureStringView name;

  capture_string_interner_get (self->name_ids, id, &group, &name);
  g_autofree char *group_text = make_text (group.bytes, group.size, MAX_NAME_SIZE);
  g_autofree char *name_text = make_text (name.bytes, name.size, MAX_NAME_SIZE);

  return capture_writer_add_site (self->import->writer, kind, group_text, name_text, entry->file, entry->line,
                                  entry->function);
}

static const char *
get_name_text (CaptureEventAssembler *self, guint id)
{
  CaptureStringView group;
  CaptureStringView name = { nullptr };

  if (id != CAPTURE_IMPORT_NO_NAME)
    capture_string_interner_get (self->name_ids, id, &group, &name);

  return name.bytes;
}

void
capture_event_assembler_warn (CaptureEventAssembler *self, CaptureDiagnosticCode code, guint name)
{
  capture_import_warn_with_name (self->import, code, get_name_text (self, name));
}

void
capture_event_assembler_warn_unmatched_end (CaptureEventAssembler *self, guint name)
{
  capture_event_assembler_warn (self, CAPTURE_DIAGNOSTIC_IMPORT_END_UNMATCHED, name);
  capture_writer_count_unmatched_end (self->import->writer);
}

bool
capture_event_assembler_check_limits (CaptureEventAssembler *self, guint name, guint depth, guint n_open)
{
  if (G_LIKELY (depth < CAPTURE_IMPORT_MAX_DEPTH && n_open < CAPTURE_IMPORT_MAX_OPEN))
    return true;

  if (depth >= CAPTURE_IMPORT_MAX_DEPTH)
    {
      const char *bytes = get_name_text (self, name);
      g_autofree char *text = make_text (bytes, strlen (bytes), 80);

      capture_event_assembler_reject (
          self, _ ("“%s” is nested deeper than the limit of %d spans. Are ends missing?"), text,
          CAPTURE_IMPORT_MAX_DEPTH);
    }
  else
    capture_event_assembler_reject (self,
                                    _ ("More spans are open at once than the limit of %u. Are ends missing?"),
                                    CAPTURE_IMPORT_MAX_OPEN);

  return false;
}

static inline int64_t
clamp_time (int64_t time_ns)
{
  return CLAMP (time_ns, -CAPTURE_IMPORT_MAX_NS, CAPTURE_IMPORT_MAX_NS);
}

void
capture_event_assembler_extend_range (CaptureEventAssembler *self, int64_t time_ns)
{
  self->first_ns = MIN (self->first_ns, clamp_time (time_ns));
  self->last_ns = MAX (self->last_ns, clamp_time (time_ns));
}

static inline int64_t
extend_thread_range (CaptureEventAssembler *self, guint thread_id, int64_t time_ns)
{
  CaptureImportTask *thread = capture_event_assembler_get_thread (self, thread_id);

  time_ns = clamp_time (time_ns);
  thread->first_ns = MIN (thread->first_ns, time_ns);
  thread->last_ns = MAX (thread->last_ns, time_ns);

  return time_ns;
}

static inline CaptureSortRecord
make_record (CaptureEventAssembler *self,
             const CaptureImportEvent *event,
             CaptureRecordKind kind,
             int64_t minor)
{
  size_t size = event->args_size;

  if (G_UNLIKELY (size > MAX_ARGS_SIZE))
    {
      capture_event_assembler_warn (self, CAPTURE_DIAGNOSTIC_IMPORT_ARGS_TOO_LARGE, event->name);
      size = 0;
    }

  return (CaptureSortRecord){ .major = extend_thread_range (self, event->thread, event->time_ns),
                              .minor = minor,
                              .order = self->order += 2,
                              .thread = event->thread,
                              .name = event->name,
                              .text_size = (uint32_t) size,
                              .kind = kind };
}

static inline void
set_last_span (CaptureEventAssembler *self, const CaptureSortRecord *record)
{
  self->last_minor = record->minor;
  self->last_order = record->order;
}

void
capture_event_assembler_add_span (CaptureEventAssembler *self,
                                  const CaptureImportEvent *event,
                                  int64_t end_ns)
{
  if (end_ns != CAPTURE_IMPORT_NO_END)
    end_ns = extend_thread_range (self, event->thread, MAX (end_ns, event->time_ns));

  CaptureSortRecord record = make_record (self, event, CAPTURE_RECORD_SPAN, -end_ns);
  capture_event_assembler_get_thread (self, event->thread)->has_spans = true;
  set_last_span (self, &record);
  capture_external_sort_add (self->sort_queues[CAPTURE_QUEUE_EVENTS], &record, event->args);
}

G_ALWAYS_INLINE static inline void
check_begin (CaptureEventAssembler *self, CaptureNestingCheck *check, guint name)
{
  if (G_UNLIKELY (check->depth == check->capacity))
    {
      check->capacity = MAX (2 * check->capacity, 4);
      check->names = g_renew (guint, check->names, check->capacity);
    }

  check->names[check->depth++] = name;
  check->is_misnested = ++self->n_checked > CAPTURE_IMPORT_MAX_OPEN || check->is_last_unmatched;
}

G_ALWAYS_INLINE static inline void
check_end (CaptureEventAssembler *self, CaptureNestingCheck *check, guint name)
{
  guint depth = check->depth;

  while (depth > 0 && !capture_event_assembler_can_close (self, name, check->names[depth - 1]))
    depth--;

  if (depth == 0)
    check->is_last_unmatched |= name != CAPTURE_IMPORT_NO_NAME;
  else
    {
      check->is_misnested = depth != check->depth--;
      self->n_checked--;
    }
}

G_ALWAYS_INLINE static inline void
check_edge (CaptureEventAssembler *self, const CaptureSortRecord *edge)
{
  CaptureNestingCheck *check = &capture_event_assembler_get_thread (self, edge->thread)->nesting;

  check->is_misnested |= edge->major < check->last_ns;
  if (G_UNLIKELY (check->is_misnested))
    return;

  check->is_last_unmatched &= edge->major == check->last_ns;
  check->last_ns = edge->major;
  if (edge->kind == CAPTURE_RECORD_BEGIN)
    check_begin (self, check, edge->name);
  else
    check_end (self, check, edge->name);
}

void
capture_event_assembler_check_nesting (CaptureEventAssembler *self, const CaptureSortRecord *edge)
{
  check_edge (self, edge);
}

void
capture_event_assembler_begin_zone (CaptureEventAssembler *self, const CaptureImportEvent *event)
{
  CaptureSortRecord record = make_record (self, event, CAPTURE_RECORD_BEGIN, CAPTURE_MINOR_EDGE);

  capture_event_assembler_get_thread (self, event->thread)->has_edges = true;
  check_edge (self, &record);
  set_last_span (self, &record);
  capture_external_sort_add (self->sort_queues[CAPTURE_QUEUE_EDGES], &record, event->args);
}

void
capture_event_assembler_end_zone (CaptureEventAssembler *self, const CaptureImportEvent *event)
{
  CaptureSortRecord record = make_record (self, event, CAPTURE_RECORD_END, CAPTURE_MINOR_EDGE);

  capture_event_assembler_get_thread (self, event->thread)->has_edges = true;
  check_edge (self, &record);
  capture_external_sort_add (self->sort_queues[CAPTURE_QUEUE_EDGES], &record, event->args);
}

static void
add_async (CaptureEventAssembler *self, const CaptureImportEvent *event, CaptureRecordKind kind, uint64_t id)
{
  CaptureSortRecord record = make_record (self, event, kind, CAPTURE_MINOR_OTHER);

  if (kind == CAPTURE_RECORD_START)
    set_last_span (self, &record);
  record.minor = record.major;
  record.major = (int64_t) id;
  capture_external_sort_add (self->sort_queues[CAPTURE_QUEUE_ASYNC], &record, event->args);
}

void
capture_event_assembler_start_async (CaptureEventAssembler *self,
                                     const CaptureImportEvent *event,
                                     uint64_t id)
{
  add_async (self, event, CAPTURE_RECORD_START, id);
}

void
capture_event_assembler_stop_async (CaptureEventAssembler *self, const CaptureImportEvent *event, uint64_t id)
{
  add_async (self, event, CAPTURE_RECORD_STOP, id);
}

static void
add_signal (CaptureEventAssembler *self,
            const CaptureImportEvent *event,
            CaptureRecordKind kind,
            double value)
{
  CaptureSortRecord record = make_record (self, event, kind, CAPTURE_MINOR_OTHER);

  memcpy (&record.value, &value, sizeof value);
  capture_external_sort_add (self->sort_queues[CAPTURE_QUEUE_EVENTS], &record, event->args);
}

void
capture_event_assembler_add_mark (CaptureEventAssembler *self, const CaptureImportEvent *event)
{
  add_signal (self, event, CAPTURE_RECORD_MARK, 0);
}

void
capture_event_assembler_add_counter (CaptureEventAssembler *self,
                                     const CaptureImportEvent *event,
                                     double value)
{
  add_signal (self, event, CAPTURE_RECORD_COUNTER, value);
}

void
capture_event_assembler_add_log (CaptureEventAssembler *self, const CaptureImportEvent *event)
{
  add_signal (self, event, CAPTURE_RECORD_LOG, 0);
}

void
capture_event_assembler_add_flow (CaptureEventAssembler *self,
                                  guint thread,
                                  int64_t time_ns,
                                  uint64_t id,
                                  CaptureFlowRole role,
                                  CaptureFlowBinding binding)
{
  CaptureSortRecord record = { .major = extend_thread_range (self, thread, time_ns),
                               .minor = CAPTURE_MINOR_LAST,
                               .order = self->order += 2,
                               .value = (int64_t) id,
                               .thread = thread,
                               .name = role,
                               .kind = CAPTURE_RECORD_UNBOUND_POINT };

  if (binding == CAPTURE_FLOW_BIND_NEXT)
    {
      record.minor = CAPTURE_MINOR_FIRST;
      capture_external_sort_add (self->sort_queues[CAPTURE_QUEUE_UNBOUND_POINTS], &record, nullptr);
      return;
    }

  if (binding == CAPTURE_FLOW_BIND_LAST)
    {
      record.minor = self->last_minor;
      record.order = self->last_order;
    }
  capture_event_assembler_add_point (self, &record, &record);
}

void
capture_queue_merge_init (CaptureQueueMerge *self,
                          CaptureEventAssembler *assembler,
                          guint sort_queues,
                          const char *stage)
{
  uint64_t total = 0;

  *self = (CaptureQueueMerge){ .assembler = assembler, .last = G_MAXUINT };

  for (guint i = 0; i < CAPTURE_N_QUEUES; i++)
    {
      CaptureExternalSort *sort_queue = assembler->sort_queues[i];

      if ((sort_queues & 1U << i) == 0)
        continue;

      capture_external_sort_rewind (sort_queue);
      total += capture_external_sort_get_length (sort_queue);
      self->sort_queues[self->n_queues] = sort_queue;
      self->heads[self->n_queues] = capture_external_sort_next (sort_queue);
      self->n_queues += self->heads[self->n_queues] != nullptr;
    }

  assembler->n_read = 0;
  if (total > 0)
    capture_progress_monitor_begin_stage (assembler->import->cancellable, stage, total);
}

const CaptureSortRecord *
capture_queue_merge_next (CaptureQueueMerge *self)
{
  CaptureEventAssembler *assembler = self->assembler;
  guint last = self->last;

  if (++assembler->n_read % RECORDS_PER_CHECK == 0)
    {
      capture_progress_monitor_set_done (assembler->import->cancellable, assembler->n_read);
      if (!capture_event_assembler_check_error (assembler, nullptr))
        return nullptr;
    }

  if (last != G_MAXUINT &&
      (self->heads[last] = capture_external_sort_next (self->sort_queues[last])) == nullptr)
    {
      self->n_queues--;
      self->sort_queues[last] = self->sort_queues[self->n_queues];
      self->heads[last] = self->heads[self->n_queues];
    }

  if (self->n_queues == 0 || assembler->error != nullptr)
    return nullptr;

  self->last = 0;
  for (guint i = 1; i < self->n_queues; i++)
    if (capture_sort_record_precedes (self->heads[i], self->heads[self->last]))
      self->last = i;

  return self->heads[self->last];
}

bool
capture_event_assembler_finish (CaptureEventAssembler *self, GError **error)
{
  static const struct
  {
    void (*run) (CaptureEventAssembler *self);
    CaptureSortQueue last_to_read; /* a queue that no later stage reads */
  } stages[] = {
    { capture_event_assembler_pair_async, CAPTURE_QUEUE_ASYNC },
    { capture_event_assembler_pair_edges, CAPTURE_N_QUEUES },
    { capture_event_assembler_bind_flows, CAPTURE_QUEUE_UNBOUND_POINTS },
    { capture_event_assembler_pair_flows, CAPTURE_QUEUE_POINTS },
    { capture_event_assembler_write_events, CAPTURE_N_QUEUES },
  };

  if (!capture_event_assembler_check_error (self, error))
    return false;

  for (guint i = 0; i < G_N_ELEMENTS (stages); i++)
    {
      stages[i].run (self);
      if (!capture_event_assembler_check_error (self, error))
        return false;
      if (stages[i].last_to_read != CAPTURE_N_QUEUES)
        g_clear_pointer (&self->sort_queues[stages[i].last_to_read], capture_external_sort_free);
    }

  return true;
}
