#include "config.h"

#include "pv-process-list.h"

#include "base/capture-text-matcher.h"
#include "record/capture-process-list-json.h"

#include "session/core/pv-job.h"
#include "session/core/pv-object.h"

#define SCAN_INTERVAL_MS 1000

static constexpr guint MAX_UNINSTRUMENTED_ROWS = 5;

/* A process replaces a listed one only if its CPU use is higher by this many percentage points. */
static constexpr double LISTED_BONUS_PERCENT = 5;

struct _PvProcess
{
  GObject parent_instance;

  CaptureProcessInfo info;
  bool is_checked;
  guint position; /* in the model when an update began, or G_MAXUINT */
};

struct _PvProcessList
{
  GObject parent_instance;

  GPtrArray *all; /* PvProcess, in the order of the scan */
  int64_t scanned_us;
  CaptureTextMatcher *filter;
  guint n_omitted;
  GListStore *store;
  PvJob *job;
  guint scan_id;

  char *host;
  char *prof_trace;
  char *error_message;
  bool is_connecting;
};

typedef struct
{
  char *host;
  char *prof_trace;
  GPtrArray *found;
  int64_t time_us;
  GError *error;
} Scan;

static guint process_changed_signal;
static guint changed_signal;

G_DEFINE_FINAL_TYPE (PvProcess, pv_process, G_TYPE_OBJECT)
G_DEFINE_FINAL_TYPE (PvProcessList, pv_process_list, G_TYPE_OBJECT)

static void
pv_process_finalize (GObject *object)
{
  g_free (PV_PROCESS (object)->info.name);
  g_free (PV_PROCESS (object)->info.command);

  G_OBJECT_CLASS (pv_process_parent_class)->finalize (object);
}

static void
pv_process_class_init (PvProcessClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_process_finalize;

  process_changed_signal = pv_signal_new (klass, "changed");
}

static void
pv_process_init (PvProcess *self)
{
  self->position = G_MAXUINT;
}

const CaptureProcessInfo *
pv_process_get_info (PvProcess *self)
{
  return &self->info;
}

bool
pv_process_is_checked (PvProcess *self)
{
  return self->is_checked;
}

void
pv_process_set_checked (PvProcess *self, bool is_checked)
{
  self->is_checked = is_checked;
}

static bool
is_same_process (const CaptureProcessInfo *a, const CaptureProcessInfo *b)
{
  return a->is_recorded == b->is_recorded && a->is_instrumented == b->is_instrumented &&
         g_str_equal (a->name, b->name) && g_str_equal (a->command, b->command);
}

/* Returns a reference to @old with the CPU use of @info, or a new object if anything else has changed. */
static PvProcess *
update_process (PvProcess *old, const CaptureProcessInfo *info, int64_t interval_us)
{
  if (old != nullptr && is_same_process (&old->info, info))
    {
      old->info.cpu_percent =
          (double) MAX (info->cpu_time_ns - old->info.cpu_time_ns, 0) / 10 / (double) MAX (interval_us, 1);
      old->info.cpu_time_ns = info->cpu_time_ns;
      g_signal_emit (old, process_changed_signal, 0);
      return g_object_ref (old);
    }

  PvProcess *process = g_object_new (PV_TYPE_PROCESS, nullptr);
  process->info = *info;
  process->info.name = g_strdup (info->name);
  process->info.command = g_strdup (info->command);
  return process;
}

static bool
matches_filter (PvProcessList *self, const PvProcess *process)
{
  g_autofree char *pid = g_strdup_printf ("%d", process->info.pid);

  return process->is_checked || capture_text_matcher_matches (self->filter, process->info.name) ||
         capture_text_matcher_matches (self->filter, process->info.command) ||
         capture_text_matcher_matches (self->filter, pid);
}

static double
get_priority (const PvProcess *process)
{
  return process->is_checked
             ? G_MAXDOUBLE
             : process->info.cpu_percent + (process->position != G_MAXUINT ? LISTED_BONUS_PERCENT : 0);
}

/* Of equally busy processes the newest comes first. */
static int
compare_priorities (gconstpointer a, gconstpointer b)
{
  const PvProcess *x = *(PvProcess *const *) a;
  const PvProcess *y = *(PvProcess *const *) b;

  return get_priority (x) != get_priority (y) ? (get_priority (x) < get_priority (y) ? 1 : -1)
                                              : y->info.pid - x->info.pid;
}

static int
compare_positions (gconstpointer a, gconstpointer b)
{
  guint x = (*(PvProcess *const *) a)->position;
  guint y = (*(PvProcess *const *) b)->position;

  return (x > y) - (x < y);
}

/* Removes and inserts only the items that differ, so that the other rows keep their focus. */
static void
set_items (GListStore *store, GPtrArray *items)
{
  for (guint i = g_list_model_get_n_items (G_LIST_MODEL (store)); i-- > 0;)
    {
      g_autoptr (PvProcess) process = g_list_model_get_item (G_LIST_MODEL (store), i);

      process->position = G_MAXUINT;
      if (!g_ptr_array_find (items, process, nullptr))
        g_list_store_remove (store, i);
    }

  /* The remaining items are in the order of @items. */
  for (guint i = 0; i < items->len; i++)
    {
      g_autoptr (PvProcess) present = g_list_model_get_item (G_LIST_MODEL (store), i);

      ((PvProcess *) items->pdata[i])->position = i;
      if (present != items->pdata[i])
        g_list_store_insert (store, i, items->pdata[i]);
    }
}

static void
update_model (PvProcessList *self)
{
  g_autoptr (GPtrArray) items = g_ptr_array_new ();
  g_autoptr (GPtrArray) others = g_ptr_array_new ();
  guint n_checked = 0;

  for (guint i = 0; i < self->all->len; i++)
    {
      PvProcess *process = self->all->pdata[i];

      n_checked += process->is_checked && !process->info.is_instrumented;
      if (matches_filter (self, process))
        g_ptr_array_add (process->info.is_instrumented ? items : others, process);
    }

  guint n_listed = MIN (others->len, MAX_UNINSTRUMENTED_ROWS + n_checked);
  self->n_omitted = others->len - n_listed;
  g_ptr_array_sort (others, compare_priorities);
  g_ptr_array_set_size (others, (int) n_listed);
  g_ptr_array_sort (others, compare_positions);
  g_ptr_array_extend (items, others, nullptr, nullptr);

  set_items (self->store, items);
  g_signal_emit (self, changed_signal, 0);
}

static void
scan_free (gpointer work)
{
  Scan *scan = work;

  g_clear_pointer (&scan->found, g_ptr_array_unref);
  g_clear_error (&scan->error);
  g_free (scan->host);
  g_free (scan->prof_trace);
  g_free (scan);
}

static void
scan_run (gpointer work, GCancellable *cancellable)
{
  Scan *scan = work;
  CaptureSshOptions options = { scan->host, scan->prof_trace };

  scan->found = *scan->host != '\0'
                    ? capture_process_list_json_fetch (&options, true, cancellable, &scan->error)
                    : capture_discovery_list_processes (true);
  scan->time_us = g_get_monotonic_time ();
}

static void
scan_done (gpointer owner, gpointer work)
{
  PvProcessList *self = owner;
  const Scan *scan = work;
  g_autoptr (GPtrArray) previous = g_steal_pointer (&self->all);
  g_autoptr (GHashTable) by_pid = g_hash_table_new (g_int_hash, g_int_equal);

  for (guint i = 0; i < previous->len; i++)
    g_hash_table_insert (by_pid, &((PvProcess *) previous->pdata[i])->info.pid, previous->pdata[i]);

  self->all = g_ptr_array_new_with_free_func (g_object_unref);
  for (guint i = 0; scan->found != nullptr && i < scan->found->len; i++)
    {
      const CaptureProcessInfo *info = scan->found->pdata[i];

      g_ptr_array_add (self->all, update_process (g_hash_table_lookup (by_pid, &info->pid), info,
                                                  scan->time_us - self->scanned_us));
    }
  self->scanned_us = scan->time_us;

  if (self->is_connecting)
    {
      self->is_connecting = false;
      self->error_message = scan->error != nullptr ? g_strdup (scan->error->message) : nullptr;
    }

  update_model (self);
  scan_free (work);
}

static void
start_scan (PvProcessList *self)
{
  Scan *scan = g_new0 (Scan, 1);

  scan->host = g_strdup (self->host);
  scan->prof_trace = g_strdup (self->prof_trace);
  pv_job_submit (self->job, scan);
}

static gboolean
on_scan_due (gpointer data)
{
  PvProcessList *self = data;

  if (*self->host == '\0' && !pv_job_is_busy (self->job))
    start_scan (self);

  return G_SOURCE_CONTINUE;
}

static void
pv_process_list_finalize (GObject *object)
{
  PvProcessList *self = PV_PROCESS_LIST (object);

  g_clear_handle_id (&self->scan_id, g_source_remove);
  pv_job_free (self->job);
  g_clear_object (&self->store);
  g_ptr_array_unref (self->all);
  capture_text_matcher_free (self->filter);
  g_free (self->host);
  g_free (self->prof_trace);
  g_free (self->error_message);

  G_OBJECT_CLASS (pv_process_list_parent_class)->finalize (object);
}

static void
pv_process_list_class_init (PvProcessListClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_process_list_finalize;

  changed_signal = pv_signal_new (klass, "changed");
}

static void
pv_process_list_init (PvProcessList *self)
{
  self->job = pv_job_new (scan_run, scan_done, scan_free, self);
  self->store = g_list_store_new (PV_TYPE_PROCESS);
  self->all = g_ptr_array_new_with_free_func (g_object_unref);
  self->filter = capture_text_matcher_new ();
  self->host = g_strdup ("");
  self->prof_trace = g_strdup ("");
}

PvProcessList *
pv_process_list_new (void)
{
  return g_object_new (PV_TYPE_PROCESS_LIST, nullptr);
}

GListModel *
pv_process_list_get_model (PvProcessList *self)
{
  return G_LIST_MODEL (self->store);
}

void
pv_process_list_set_polling (PvProcessList *self, bool is_polling)
{
  g_clear_handle_id (&self->scan_id, g_source_remove);

  if (is_polling)
    {
      self->scan_id = g_timeout_add (SCAN_INTERVAL_MS, on_scan_due, self);
      on_scan_due (self);
    }
}

void
pv_process_list_set_host (PvProcessList *self, const char *host, const char *prof_trace)
{
  pv_job_cancel (self->job);
  g_ptr_array_set_size (self->all, 0);
  g_clear_pointer (&self->error_message, g_free);

  g_free (self->host);
  self->host = g_strstrip (g_strdup (host));
  pv_set_string (&self->prof_trace, prof_trace);
  self->is_connecting = *self->host != '\0';

  if (self->is_connecting)
    start_scan (self);
  update_model (self);
}

void
pv_process_list_set_filter (PvProcessList *self, const char *text)
{
  if (capture_text_matcher_set_text (self->filter, text))
    update_model (self);
}

guint
pv_process_list_count_omitted (PvProcessList *self)
{
  return self->n_omitted;
}

const char *
pv_process_list_get_host (PvProcessList *self)
{
  return self->host;
}

const char *
pv_process_list_get_prof_trace (PvProcessList *self)
{
  return self->prof_trace;
}

bool
pv_process_list_is_connecting (PvProcessList *self)
{
  return self->is_connecting;
}

const char *
pv_process_list_get_error_message (PvProcessList *self)
{
  return self->error_message;
}
