#include "config.h"

#include "pv-bookmarks.h"

#include "session/core/pv-job.h"

#define SESSION_KEY "pv-bookmarks"

typedef enum
{
  OPERATION_READ,
  OPERATION_PUT,
  OPERATION_REMOVE,
} OperationKind;

typedef struct
{
  OperationKind kind;
  CaptureBookmark bookmark;
  char *text;
  bool is_new;
  GError *error;
  GArray *list; /* the bookmarks after the operation */
  GStrv files;
} Operation;

struct _PvBookmarks
{
  GObject parent_instance;

  PvSession *session; /* weak: it owns this object, but an operation may outlive it */
  CaptureTrace *trace;
  GArray *list;
  GQueue operations; /* the head is running */
  GStrv files;
  GPtrArray *monitors;
  PvJob *lookup_job;
  uint64_t last_visited_id;
};

static guint changed_signal;
static guint added_signal;
static guint failed_signal;

G_DEFINE_FINAL_TYPE (PvBookmarks, pv_bookmarks, G_TYPE_OBJECT)

static void start_operation (PvBookmarks *self);

static void
enqueue_operation (PvBookmarks *self, OperationKind kind, CaptureBookmark bookmark)
{
  Operation *operation = g_new0 (Operation, 1);

  *operation =
      (Operation){ kind, bookmark, g_strdup (bookmark.text), kind == OPERATION_PUT && bookmark.id == 0 };
  operation->bookmark.text = operation->text;
  g_queue_push_tail (&self->operations, operation);
  if (self->operations.length == 1)
    start_operation (self);
}

/* Every operation ends by reading the list, so a queued one is sufficient. */
static void
on_file_changed (PvBookmarks *self)
{
  if (self->operations.length < 2)
    enqueue_operation (self, OPERATION_READ, (CaptureBookmark){ 0 });
}

static void
watch_files (PvBookmarks *self, GStrv files)
{
  if (self->files != nullptr && g_strv_equal ((const char *const *) files, (const char *const *) self->files))
    return;

  g_strfreev (self->files);
  self->files = g_strdupv (files);
  g_ptr_array_set_size (self->monitors, 0);

  for (char **path = files; *path != nullptr; path++)
    {
      g_autoptr (GFile) file = g_file_new_for_path (*path);
      GFileMonitor *monitor = g_file_monitor_file (file, G_FILE_MONITOR_NONE, nullptr, nullptr);

      if (monitor == nullptr)
        continue;

      pv_signal_connect (monitor, "changed", G_CALLBACK (on_file_changed), self);
      g_ptr_array_add (self->monitors, monitor);
    }
}

static void
run_operation (GTask *task, gpointer source, gpointer data, GCancellable *cancellable)
{
  CaptureTrace *trace = PV_BOOKMARKS (source)->trace;
  Operation *operation = data;

  if (operation->kind == OPERATION_PUT)
    capture_trace_put_bookmark (trace, &operation->bookmark, &operation->error);
  else if (operation->kind == OPERATION_REMOVE)
    capture_trace_remove_bookmark (trace, operation->bookmark.id, &operation->error);

  operation->list = capture_trace_list_bookmarks (trace);
  operation->files = capture_trace_list_bookmark_files (trace);
  g_task_return_boolean (task, true);
}

static void
on_operation_done (GObject *source, GAsyncResult *result, gpointer application)
{
  PvBookmarks *self = PV_BOOKMARKS (source);
  g_autofree Operation *operation = g_queue_pop_head (&self->operations);
  g_autofree char *text = operation->text;
  g_autoptr (GError) error = operation->error;
  g_auto (GStrv) files = operation->files;

  g_array_unref (self->list);
  self->list = operation->list;
  watch_files (self, files);
  if (self->operations.length > 0)
    start_operation (self);

  g_signal_emit (self, changed_signal, 0);
  if (error != nullptr)
    g_signal_emit (self, failed_signal, 0, error);
  else if (operation->is_new)
    g_signal_emit (self, added_signal, 0, (guint64) operation->bookmark.id);

  if (application != nullptr)
    g_application_release (application);
}

static void
start_operation (PvBookmarks *self)
{
  GApplication *application = g_application_get_default ();
  g_autoptr (GTask) task = g_task_new (self, nullptr, on_operation_done, application);

  /* A bookmark that is edited just before the last window closes must still be written. */
  if (application != nullptr)
    g_application_hold (application);

  g_task_set_task_data (task, g_queue_peek_head (&self->operations), nullptr);
  g_task_run_in_thread (task, run_operation);
}

static void
reveal_range (PvBookmarks *self, int64_t from_ns, int64_t to_ns)
{
  pv_selection_set_range (pv_session_get_selection (self->session), from_ns, to_ns);
  pv_viewport_reveal (pv_session_get_viewport (self->session), from_ns, to_ns);
}

static void
finish_lookup (gpointer owner, gpointer data)
{
  PvBookmarks *self = owner;
  PvSpanLookup *lookup = data;

  if (self->session != nullptr && lookup->span != nullptr)
    pv_session_reveal_span (self->session, lookup->span);
  else if (self->session != nullptr)
    reveal_range (self, lookup->start_ns, lookup->end_ns);

  pv_span_lookup_free (lookup);
}

static void
pv_bookmarks_finalize (GObject *object)
{
  PvBookmarks *self = PV_BOOKMARKS (object);

  g_clear_weak_pointer (&self->session);
  pv_job_free (self->lookup_job);
  g_ptr_array_unref (self->monitors);
  g_strfreev (self->files);
  g_array_unref (self->list);
  capture_trace_unref (self->trace);

  G_OBJECT_CLASS (pv_bookmarks_parent_class)->finalize (object);
}

static void
pv_bookmarks_class_init (PvBookmarksClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_bookmarks_finalize;

  changed_signal = pv_signal_new (klass, "changed");
  added_signal = g_signal_new ("added", PV_TYPE_BOOKMARKS, G_SIGNAL_RUN_LAST, 0, nullptr, nullptr, nullptr,
                               G_TYPE_NONE, 1, G_TYPE_UINT64);
  failed_signal = g_signal_new ("failed", PV_TYPE_BOOKMARKS, G_SIGNAL_RUN_LAST, 0, nullptr, nullptr, nullptr,
                                G_TYPE_NONE, 1, G_TYPE_ERROR);
}

static void
pv_bookmarks_init (PvBookmarks *self)
{
  self->list = g_array_new (false, false, sizeof (CaptureBookmark));
  self->monitors = g_ptr_array_new_with_free_func (g_object_unref);
  self->lookup_job = pv_job_new (pv_span_lookup_run, finish_lookup, pv_span_lookup_free, self);
}

PvBookmarks *
pv_bookmarks_get_for_session (PvSession *session)
{
  PvBookmarks *self = g_object_get_data (G_OBJECT (session), SESSION_KEY);

  if (self != nullptr)
    return self;

  self = g_object_new (PV_TYPE_BOOKMARKS, nullptr);
  g_set_weak_pointer (&self->session, session);
  self->trace = capture_trace_ref (pv_session_get_trace (session));
  g_object_set_data_full (G_OBJECT (session), SESSION_KEY, self, g_object_unref);
  on_file_changed (self);

  return self;
}

const GArray *
pv_bookmarks_list (PvBookmarks *self)
{
  return self->list;
}

const CaptureBookmark *
pv_bookmarks_find (PvBookmarks *self, uint64_t id)
{
  for (guint i = 0; i < self->list->len; i++)
    if (g_array_index (self->list, CaptureBookmark, i).id == id)
      return &g_array_index (self->list, CaptureBookmark, i);

  return nullptr;
}

void
pv_bookmarks_put (PvBookmarks *self, const CaptureBookmark *bookmark)
{
  enqueue_operation (self, OPERATION_PUT, *bookmark);
}

void
pv_bookmarks_remove (PvBookmarks *self, uint64_t id)
{
  enqueue_operation (self, OPERATION_REMOVE, (CaptureBookmark){ id });
}

void
pv_bookmarks_go_to (PvBookmarks *self, uint64_t id)
{
  const CaptureBookmark *bookmark = pv_bookmarks_find (self, id);
  PvLanes *lanes = pv_session_get_all_lanes (self->session);

  if (bookmark == nullptr)
    return;

  self->last_visited_id = id;
  pv_job_cancel (self->lookup_job);
  if (bookmark->event != nullptr && lanes != nullptr)
    pv_job_submit (self->lookup_job, g_memdup2 (&(PvSpanLookup){ pv_lanes_ref (lanes), bookmark->event->id,
                                                                 bookmark->from_ns, bookmark->to_ns },
                                                sizeof (PvSpanLookup)));
  else
    reveal_range (self, bookmark->from_ns, bookmark->to_ns);
}

void
pv_bookmarks_step (PvBookmarks *self, int direction)
{
  const CaptureBookmark *last = pv_bookmarks_find (self, self->last_visited_id);
  guint n = self->list->len;
  guint next = direction < 0 ? n - 1 : 0;

  if (n == 0)
    return;
  if (last != nullptr)
    next =
        ((guint) (last - &g_array_index (self->list, CaptureBookmark, 0)) + (direction < 0 ? n - 1 : 1)) % n;

  pv_bookmarks_go_to (self, g_array_index (self->list, CaptureBookmark, next).id);
}
