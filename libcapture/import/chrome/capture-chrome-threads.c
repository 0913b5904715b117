/* Maps the pids and tids of a Chrome trace to the assembler's ids, and applies metadata records to them. */
#include "capture-chrome-private.h"

#define MAX_TEXT_SIZE 512

typedef struct
{
  guint process; /* a thread's */
  char *key;     /* its pid or tid */
  bool is_number;
  char *name; /* these two may be nullptr */
  char *labels;
  bool has_cpu_label;   /* in a container, its pid may also be a GPU's number */
  bool is_named_by_pid; /* in a record with no tid */
} Task;

struct _CaptureChromeThreads
{
  CaptureEventAssembler *assembler;
  CaptureStringInterner *process_ids;
  CaptureStringInterner *thread_ids;
  GArray *processes; /* the arrays and the assembler share ids */
  GArray *threads;
  guint first_process; /* the ids that the interners' 0 stands for */
  guint first_thread;
};

static const CaptureStringView empty = { "", 0 };

static void
clear_task (gpointer data)
{
  Task *task = data;

  g_free (task->key);
  g_free (task->name);
  g_free (task->labels);
}

CaptureChromeThreads *
capture_chrome_threads_new (CaptureEventAssembler *assembler)
{
  CaptureChromeThreads *self = g_new0 (CaptureChromeThreads, 1);

  self->assembler = assembler;
  self->process_ids = capture_string_interner_new ();
  self->thread_ids = capture_string_interner_new ();
  self->processes = g_array_new (false, false, sizeof (Task));
  self->threads = g_array_new (false, false, sizeof (Task));
  g_array_set_clear_func (self->processes, clear_task);
  g_array_set_clear_func (self->threads, clear_task);

  return self;
}

void
capture_chrome_threads_free (CaptureChromeThreads *self)
{
  capture_string_interner_free (self->process_ids);
  capture_string_interner_free (self->thread_ids);
  g_array_unref (self->processes);
  g_array_unref (self->threads);
  g_free (self);
}

static char *
copy_text (CaptureStringView text)
{
  return g_strndup (text.bytes, MIN (text.size, MAX_TEXT_SIZE));
}

/* Returns the numeric id, or 0 for a string. An id that overflows, such as an address, is treated as a
 * string. */
static int64_t
init_task (Task *task, CaptureStringView key)
{
  gint64 number = 0;

  *task = (Task){ .key = copy_text (key) };
  task->is_number = g_ascii_string_to_signed (task->key, 10, INT64_MIN, INT64_MAX, &number, nullptr);

  return number;
}

static guint
find_process (CaptureChromeThreads *self, CaptureStringView pid)
{
  guint index = capture_string_interner_find (self->process_ids, pid, empty);
  Task process;

  if (index != CAPTURE_STRING_NOT_FOUND)
    return self->first_process + index;

  index = capture_event_assembler_add_process (self->assembler, init_task (&process, pid));
  if (index < self->processes->len)
    {
      clear_task (&process);
      return index;
    }

  g_array_append_val (self->processes, process);
  return self->first_process + capture_string_interner_add (self->process_ids, pid, empty);
}

static guint
add_thread (CaptureChromeThreads *self, CaptureStringView pid, CaptureStringView tid)
{
  Task thread;
  int64_t number = init_task (&thread, tid);

  thread.process = find_process (self, pid);
  guint index = capture_event_assembler_add_thread (self->assembler, thread.process, number);
  if (index < self->threads->len)
    {
      clear_task (&thread);
      return index;
    }

  g_array_append_val (self->threads, thread);
  return self->first_thread + capture_string_interner_add (self->thread_ids, pid, tid);
}

/* A data frame with missing values stores integers as floats, so 12 is written as 12.0. */
static CaptureStringView
trim_id (CaptureStringView id)
{
  size_t n_digits = 0;

  while (n_digits < id.size && (g_ascii_isdigit (id.bytes[n_digits]) || id.bytes[n_digits] == '-'))
    n_digits++;
  if (n_digits > 0 &&
      capture_string_view_equals ((CaptureStringView){ id.bytes + n_digits, id.size - n_digits }, ".0"))
    id.size = n_digits;

  return (CaptureStringView){ id.bytes, MIN (id.size, MAX_TEXT_SIZE) };
}

guint
capture_chrome_threads_find_thread (CaptureChromeThreads *self, CaptureStringView pid, CaptureStringView tid)
{
  pid = trim_id (pid);
  tid = trim_id (tid);
  guint thread = capture_string_interner_find (self->thread_ids, pid, tid);

  return G_LIKELY (thread != CAPTURE_STRING_NOT_FOUND) ? self->first_thread + thread
                                                       : add_thread (self, pid, tid);
}

static bool
replace_string (char **field, CaptureStringView text)
{
  g_free (*field);
  *field = copy_text (text);

  return true;
}

bool
capture_chrome_threads_apply_metadata (CaptureChromeThreads *self,
                                       guint thread_id,
                                       bool has_tid,
                                       CaptureStringView record_name,
                                       CaptureStringView key,
                                       CaptureStringView value)
{
  Task *thread = &g_array_index (self->threads, Task, thread_id);
  Task *process = &g_array_index (self->processes, Task, thread->process);
  int64_t index;

  if (capture_string_view_equals (record_name, "thread_name") && capture_string_view_equals (key, "name"))
    {
      thread->is_named_by_pid = !has_tid;
      return replace_string (&thread->name, value);
    }
  if (capture_string_view_equals (record_name, "process_name") && capture_string_view_equals (key, "name"))
    return replace_string (&process->name, value);
  if (capture_string_view_equals (record_name, "process_labels") &&
      capture_string_view_equals (key, "labels"))
    {
      process->has_cpu_label |= capture_string_view_equals (value, "CPU");
      return replace_string (&process->labels, value);
    }
  if (!capture_string_view_equals (key, "sort_index") ||
      !capture_json_parse_fixed (value.bytes, value.size, 0, &index))
    return false;

  if (capture_string_view_equals (record_name, "thread_sort_index"))
    capture_event_assembler_set_thread_order (self->assembler, thread_id, index);
  else if (capture_string_view_equals (record_name, "process_sort_index"))
    capture_event_assembler_set_process_order (self->assembler, thread->process, index);
  else
    return false;

  return true;
}

static const char *
get_name (const Task *task)
{
  if (task->name != nullptr)
    return task->name;

  return task->is_number ? "" : task->key;
}

/* uftrace names a thread in a record that has its tid for a pid, and no tid. */
static const Task *
find_name_source (CaptureChromeThreads *self, const Task *thread)
{
  CaptureStringView tid = { thread->key, strlen (thread->key) };
  guint other = thread->name == nullptr ? capture_string_interner_find (self->thread_ids, tid, tid)
                                        : CAPTURE_STRING_NOT_FOUND;

  if (other == CAPTURE_STRING_NOT_FOUND)
    return thread;

  const Task *source = &g_array_index (self->threads, Task, self->first_thread + other);

  return source->is_named_by_pid ? source : thread;
}

/* PyTorch stores each GPU as a process labelled “GPU N”, and the profiler's own spans under pids that are
 * strings or negative. */
static CaptureImportProcessLabel
make_label (const Task *process, const CaptureChromeHeader *header)
{
  CaptureImportProcessLabel label = { header->host, header->rank, .device = -1 };
  gint64 device;

  if (header->is_pytorch && !process->has_cpu_label && process->labels != nullptr &&
      g_str_has_prefix (process->labels, "GPU ") &&
      g_ascii_string_to_signed (process->labels + strlen ("GPU "), 10, 0, G_MAXINT, &device, nullptr))
    label.device = device;
  label.is_pseudo =
      header->is_pytorch && (label.device >= 0 || !process->is_number || process->key[0] == '-');

  return label;
}

void
capture_chrome_threads_finish (CaptureChromeThreads *self, const CaptureChromeHeader *header)
{
  for (guint i = self->first_thread; i < self->threads->len; i++)
    {
      const char *name = get_name (find_name_source (self, &g_array_index (self->threads, Task, i)));

      capture_event_assembler_set_thread_name (self->assembler, i, name, strlen (name));
    }

  for (guint i = self->first_process; i < self->processes->len; i++)
    {
      const Task *process = &g_array_index (self->processes, Task, i);
      g_autoptr (GString) name = g_string_new (get_name (process));

      if (process->labels != nullptr && *process->labels != '\0')
        g_string_append_printf (name, "%s%s", name->len > 0 ? ": " : "", process->labels);
      capture_event_assembler_set_process_name (self->assembler, i, name->str, name->len);
      capture_event_assembler_label_process (self->assembler, i, make_label (process, header));
    }

  self->first_process = self->processes->len;
  self->first_thread = self->threads->len;
  capture_string_interner_free (self->process_ids);
  capture_string_interner_free (self->thread_ids);
  self->process_ids = capture_string_interner_new ();
  self->thread_ids = capture_string_interner_new ();
}
