#include "config.h"

#include "pv-log.h"

#include "session/core/pv-job.h"

#define PAGE_ROWS 256
#define MAX_PAGES 16 /* a list widget uses the rows of three or four at most */
#define COUNT_SLICE_US 60000

/* The row count and page starts of a log, which are built incrementally. */
typedef struct
{
  CaptureLog *log;
  GArray *pages; /* the CaptureSpanKey of each page's first row */
  guint n_rows;
  CaptureSpanKey next_key;
  bool is_complete;
} PageIndex;

typedef struct
{
  CaptureLog *log;
  CaptureSpanKey next_key;
  guint number;
  guint n_rows;    /* expected; a corrupt trace may yield fewer */
  GArray *entries; /* CaptureLogEntry, owning their texts */
} Page;

typedef struct
{
  CaptureLog *log;
  CaptureSpanKey next_key;
  CaptureSpan *span;
  guint next;
  guint position; /* G_MAXUINT until a row is found */
  bool is_exact;
} RowLookup;

struct _PvLog
{
  GObject parent_instance;

  PvSession *session;
  bool is_active;
  CaptureLogKind kinds;
  char *channel;
  char *text;
  guint thread;
  int64_t from_ns;
  int64_t to_ns;

  /* The state for which the newest index was started. */
  GStrv warnings;
  bool was_live;
  bool has_new_filter;

  PageIndex *shown;
  PageIndex *pending;          /* will replace shown; or nullptr */
  bool replaces_immediately;   /* pending replaces shown before it is complete */
  GQueue pages;                /* the newest first */
  GHashTable *items;           /* those in use, by position; not owned */
  CaptureSpan *span_to_locate; /* set until the index reaches it */

  PvJob *count_job;
  PvJob *page_job;
  PvJob *locate_job;
};

static void list_model_init (GListModelInterface *iface);

G_DEFINE_FINAL_TYPE_WITH_CODE (PvLog,
                               pv_log,
                               G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (G_TYPE_LIST_MODEL, list_model_init))

static guint counted_signal;
static guint replaced_signal;
static guint located_signal;

static void
page_free (gpointer data)
{
  Page *page = data;

  for (guint i = 0; i < page->entries->len; i++)
    g_free ((char *) g_array_index (page->entries, CaptureLogEntry, i).text);

  g_array_unref (page->entries);
  capture_log_unref (page->log);
  g_free (page);
}

static bool
append_entry (const CaptureLogEntry *entry, gpointer data)
{
  Page *page = data;
  CaptureLogEntry copy = *entry;

  copy.text = g_strdup (entry->text);
  g_array_append_val (page->entries, copy);

  return page->entries->len < page->n_rows;
}

static void
page_run (gpointer data, GCancellable *cancellable)
{
  Page *page = data;

  capture_log_read (page->log, &page->next_key, G_MAXINT64, append_entry, page, cancellable);
}

/* Fills @item from a cached page, or else requests its page, unless another page is being read. */
static void
fill_item (PvLog *self, PvLogItem *item)
{
  guint number = pv_log_item_get_position (item) / PAGE_ROWS;
  guint row = pv_log_item_get_position (item) % PAGE_ROWS;
  Page *page;

  for (GList *link = self->pages.head; link != nullptr; link = link->next)
    {
      page = link->data;
      if (page->number != number || row >= page->n_rows)
        continue;

      if (row < page->entries->len)
        pv_log_item_set_entry (item, &g_array_index (page->entries, CaptureLogEntry, row));

      g_queue_unlink (&self->pages, link);
      g_queue_push_head_link (&self->pages, link);
      return;
    }

  if (pv_job_is_busy (self->page_job))
    return;

  page = g_new (Page, 1);
  *page =
      (Page){ capture_log_ref (self->shown->log), g_array_index (self->shown->pages, CaptureSpanKey, number),
              number, MIN (PAGE_ROWS, self->shown->n_rows - number * PAGE_ROWS),
              g_array_new (false, false, sizeof (CaptureLogEntry)) };
  pv_job_submit (self->page_job, page);
}

static void
fill_items (PvLog *self)
{
  g_autoptr (GPtrArray) items = g_ptr_array_new_with_free_func (g_object_unref);
  GHashTableIter iter;
  gpointer item;

  /* Signal handlers may acquire or release items, so iterate over a copy. */
  g_hash_table_iter_init (&iter, self->items);
  while (g_hash_table_iter_next (&iter, nullptr, &item))
    g_ptr_array_add (items, g_object_ref (item));

  for (guint i = 0; i < items->len; i++)
    fill_item (self, items->pdata[i]);
}

static void
page_done (gpointer owner, gpointer page)
{
  PvLog *self = owner;

  g_queue_push_head (&self->pages, page);
  if (self->pages.length > MAX_PAGES)
    page_free (g_queue_pop_tail (&self->pages));

  fill_items (self);
}

static void
clear_pages (PvLog *self)
{
  pv_job_cancel (self->page_job);
  g_queue_clear_full (&self->pages, page_free);
}

static void
lookup_free (gpointer data)
{
  RowLookup *lookup = data;

  capture_log_unref (lookup->log);
  capture_span_free (lookup->span);
  g_free (lookup);
}

static bool
check_entry (const CaptureLogEntry *entry, gpointer data)
{
  RowLookup *lookup = data;
  const CaptureSpan *span = lookup->span;

  lookup->is_exact = entry->kind != CAPTURE_LOG_WARNING && entry->key.start_ns == span->start_ns &&
                     entry->site == span->site && entry->thread == span->thread &&
                     (span->text == nullptr || g_str_equal (span->text, entry->text));

  if (lookup->is_exact || (entry->key.start_ns >= span->start_ns && lookup->position == G_MAXUINT))
    lookup->position = lookup->next;
  lookup->next++;

  return !lookup->is_exact && entry->key.start_ns <= span->start_ns;
}

static void
lookup_run (gpointer data, GCancellable *cancellable)
{
  RowLookup *lookup = data;

  capture_log_read (lookup->log, &lookup->next_key, G_MAXINT64, check_entry, lookup, cancellable);
}

static void
lookup_done (gpointer owner, gpointer data)
{
  PvLog *self = owner;
  RowLookup *lookup = data;
  guint n_rows = self->shown->n_rows;

  g_signal_emit (self, located_signal, 0, MIN (lookup->position, n_rows - 1),
                 lookup->is_exact && lookup->position < n_rows);
  lookup_free (lookup);
}

static void
locate_if_counted (PvLog *self)
{
  const PageIndex *index = self->shown;
  guint low = 0;

  if (self->span_to_locate == nullptr || index->n_rows == 0 ||
      (!index->is_complete && index->next_key.start_ns <= self->span_to_locate->start_ns))
    return;

  /* The last page that begins before the span. */
  for (guint high = index->pages->len; low + 1 < high;)
    {
      guint middle = low + (high - low) / 2;

      if (g_array_index (index->pages, CaptureSpanKey, middle).start_ns < self->span_to_locate->start_ns)
        low = middle;
      else
        high = middle;
    }

  RowLookup *lookup = g_new (RowLookup, 1);
  *lookup = (RowLookup){ capture_log_ref (index->log), g_array_index (index->pages, CaptureSpanKey, low),
                         g_steal_pointer (&self->span_to_locate), low * PAGE_ROWS, G_MAXUINT };
  pv_job_submit (self->locate_job, lookup);
}

/* @log may be nullptr. */
static PageIndex *
page_index_new (CaptureLog *log, guint n_rows, CaptureSpanKey next_key)
{
  PageIndex *index = g_new (PageIndex, 1);

  *index = (PageIndex){ log != nullptr ? capture_log_ref (log) : nullptr,
                        g_array_new (false, false, sizeof (CaptureSpanKey)), n_rows, next_key };
  return index;
}

static void
page_index_free (gpointer data)
{
  PageIndex *index = data;

  g_clear_pointer (&index->log, capture_log_unref);
  g_array_unref (index->pages);
  g_free (index);
}

static bool
count_entry (const CaptureLogEntry *entry, gpointer data)
{
  PageIndex *index = data;

  if (index->n_rows++ % PAGE_ROWS == 0)
    g_array_append_vals (index->pages, &entry->key, 1);

  return index->n_rows < PV_LOG_MAX_ROWS;
}

/* The work item is a PageIndex that continues another, and contains only the new pages. */
static void
count_run (gpointer data, GCancellable *cancellable)
{
  PageIndex *index = data;

  index->is_complete =
      index->n_rows == PV_LOG_MAX_ROWS ||
      capture_log_read (index->log, &index->next_key, g_get_monotonic_time () + COUNT_SLICE_US, count_entry,
                        index, cancellable);
}

static PageIndex *
get_newest (PvLog *self)
{
  return self->pending != nullptr ? self->pending : self->shown;
}

static void
continue_counting (PvLog *self)
{
  const PageIndex *index = get_newest (self);

  if (self->is_active && index->log != nullptr && !index->is_complete && !pv_job_is_busy (self->count_job))
    pv_job_submit (self->count_job, page_index_new (index->log, index->n_rows, index->next_key));
}

static void
on_item_finalized (gpointer data, GObject *item)
{
  g_hash_table_remove (PV_LOG (data)->items,
                       GUINT_TO_POINTER (pv_log_item_get_position ((PvLogItem *) item)));
}

static gboolean
release_if_past_end (gpointer position, gpointer item, gpointer data)
{
  if (GPOINTER_TO_UINT (position) < PV_LOG (data)->shown->n_rows)
    return false;

  g_object_weak_unref (item, on_item_finalized, data);
  return true;
}

static void
count_done (gpointer owner, gpointer data)
{
  g_autoptr (PvLog) self = g_object_ref (owner);
  PageIndex *slice = data;
  PageIndex *index = get_newest (self);
  guint n_before = self->shown->n_rows;
  bool replaces = self->pending != nullptr && (self->replaces_immediately || slice->is_complete);

  g_array_append_vals (index->pages, slice->pages->data, slice->pages->len);
  index->n_rows = slice->n_rows;
  index->next_key = slice->next_key;
  index->is_complete = slice->is_complete && slice->log == index->log;
  page_index_free (slice);

  if (replaces)
    {
      page_index_free (self->shown);
      self->shown = g_steal_pointer (&self->pending);
      g_hash_table_foreach_remove (self->items, release_if_past_end, self);
      pv_job_cancel (self->locate_job);
      clear_pages (self);
    }

  guint n_after = self->shown->n_rows;
  if (n_after != n_before)
    g_list_model_items_changed (G_LIST_MODEL (self), MIN (n_before, n_after),
                                n_before - MIN (n_before, n_after), n_after - MIN (n_before, n_after));

  if (replaces)
    {
      fill_items (self);
      g_signal_emit (self, replaced_signal, 0);
    }

  locate_if_counted (self);
  continue_counting (self);
  g_signal_emit (self, counted_signal, 0);
}

/* Applies changes of the session and the filter. */
static void
update_model (PvLog *self)
{
  CaptureStats *stats = pv_session_get_stats (self->session);
  CaptureLogFilter filter = { self->kinds, .channel = self->channel, .text = self->text,
                              .threads = self->thread != PV_ANY_THREAD ? &self->thread : nullptr,
                              .n_threads = 1 };

  if (!self->is_active || stats == nullptr)
    return;

  pv_session_get_scope_range (self->session, &filter.from_ns, &filter.to_ns);
  g_autoptr (CaptureLog) log = capture_log_new (stats, &filter);
  bool is_other_list = self->has_new_filter || filter.from_ns != self->from_ns || filter.to_ns != self->to_ns;

  /* A new warning or a late line may sort among the entries that are already indexed. */
  if (is_other_list || self->was_live != pv_session_is_live (self->session) ||
      g_strv_length (self->warnings) != g_strv_length ((GStrv) stats->warnings))
    {
      pv_job_cancel (self->count_job);
      self->replaces_immediately = is_other_list || (self->pending != nullptr && self->replaces_immediately);
      g_clear_pointer (&self->pending, page_index_free);
      self->pending = page_index_new (log, 0, capture_log_get_start ());
    }

  PageIndex *index = get_newest (self);
  capture_log_unref (index->log);
  index->log = capture_log_ref (log);
  index->is_complete = false;

  /* A warning's text includes its count. */
  if (index == self->shown && !g_strv_equal ((const char *const *) self->warnings, stats->warnings))
    {
      clear_pages (self);
      fill_items (self);
    }

  g_strfreev (self->warnings);
  self->warnings = g_strdupv ((GStrv) stats->warnings);
  self->was_live = pv_session_is_live (self->session);
  self->has_new_filter = false;
  self->from_ns = filter.from_ns;
  self->to_ns = filter.to_ns;
  continue_counting (self);
}

static GType
get_item_type (GListModel *model)
{
  return PV_TYPE_LOG_ITEM;
}

static guint
get_n_items (GListModel *model)
{
  return PV_LOG (model)->shown->n_rows;
}

static gpointer
get_item (GListModel *model, guint position)
{
  PvLog *self = PV_LOG (model);
  PvLogItem *item = g_hash_table_lookup (self->items, GUINT_TO_POINTER (position));

  if (item != nullptr)
    return g_object_ref (item);
  if (position >= self->shown->n_rows)
    return nullptr;

  item = pv_log_item_new (position);
  g_object_weak_ref (G_OBJECT (item), on_item_finalized, self);
  g_hash_table_insert (self->items, GUINT_TO_POINTER (position), item);
  fill_item (self, item);

  return item;
}

static void
list_model_init (GListModelInterface *iface)
{
  iface->get_item_type = get_item_type;
  iface->get_n_items = get_n_items;
  iface->get_item = get_item;
}

static void
pv_log_finalize (GObject *object)
{
  PvLog *self = PV_LOG (object);

  self->shown->n_rows = 0;
  g_hash_table_foreach_remove (self->items, release_if_past_end, self);
  g_hash_table_unref (self->items);
  clear_pages (self);

  pv_job_free (self->count_job);
  pv_job_free (self->page_job);
  pv_job_free (self->locate_job);
  page_index_free (self->shown);
  g_clear_pointer (&self->pending, page_index_free);
  g_clear_pointer (&self->span_to_locate, capture_span_free);
  g_strfreev (self->warnings);
  g_free (self->channel);
  g_free (self->text);
  g_clear_object (&self->session);

  G_OBJECT_CLASS (pv_log_parent_class)->finalize (object);
}

static void
pv_log_class_init (PvLogClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_log_finalize;

  counted_signal = pv_signal_new (klass, "counted");
  replaced_signal = pv_signal_new (klass, "replaced");
  located_signal = g_signal_new ("located", PV_TYPE_LOG, G_SIGNAL_RUN_LAST, 0, nullptr, nullptr, nullptr,
                                 G_TYPE_NONE, 2, G_TYPE_UINT, G_TYPE_BOOLEAN);
}

static void
pv_log_init (PvLog *self)
{
  self->count_job = pv_job_new (count_run, count_done, page_index_free, self);
  self->page_job = pv_job_new (page_run, page_done, page_free, self);
  self->locate_job = pv_job_new (lookup_run, lookup_done, lookup_free, self);
  self->shown = page_index_new (nullptr, 0, capture_log_get_start ());
  self->items = g_hash_table_new (nullptr, nullptr);
  self->kinds = CAPTURE_LOG_ALL;
  self->thread = PV_ANY_THREAD;
  self->has_new_filter = true;
}

PvLog *
pv_log_new (PvSession *session)
{
  PvLog *self = g_object_new (PV_TYPE_LOG, nullptr);

  self->session = g_object_ref (session);
  pv_signal_connect (session, "notify::stats", G_CALLBACK (update_model), self);
  pv_signal_connect (session, "notify::scoped-stats", G_CALLBACK (update_model), self);

  return self;
}

void
pv_log_set_active (PvLog *self, bool is_active)
{
  self->is_active = is_active;
  update_model (self);
}

void
pv_log_set_filter (PvLog *self, CaptureLogKind kinds, const char *channel, guint thread, const char *text)
{
  if (kinds == self->kinds && thread == self->thread && g_strcmp0 (channel, self->channel) == 0 &&
      g_strcmp0 (text, self->text) == 0)
    return;

  self->kinds = kinds;
  self->thread = thread;
  pv_set_string (&self->channel, channel);
  pv_set_string (&self->text, text);
  self->has_new_filter = true;
  update_model (self);
}

bool
pv_log_is_complete (PvLog *self)
{
  return self->pending == nullptr && self->shown->is_complete;
}

void
pv_log_locate (PvLog *self, const CaptureSpan *span)
{
  pv_job_cancel (self->locate_job);
  g_clear_pointer (&self->span_to_locate, capture_span_free);
  self->span_to_locate = pv_span_copy (span);
  locate_if_counted (self);
}

void
pv_log_reveal (PvLog *self, const CaptureLogEntry *entry)
{
  g_autoptr (GArray) none = g_array_new (false, false, sizeof (CaptureDatum));
  int64_t time_ns = entry->key.start_ns;
  CaptureSpan span = { .site = entry->site,
                       .thread = entry->thread,
                       .start_ns = time_ns,
                       .end_ns = time_ns,
                       .data = none,
                       .pauses = none,
                       .attributes = none,
                       .flows = none,
                       .text = entry->kind == CAPTURE_LOG_LINE ? (char *) entry->text : nullptr };

  if (entry->kind != CAPTURE_LOG_WARNING)
    {
      pv_session_reveal_span (self->session, &span);
    }
  else if (time_ns != CAPTURE_LOG_NO_TIME)
    {
      pv_viewport_reveal (pv_session_get_viewport (self->session), time_ns, time_ns);
      pv_selection_set_span (pv_session_get_selection (self->session), nullptr);
      pv_selection_set (pv_session_get_selection (self->session),
                        entry->site != nullptr ? entry->site->event : nullptr, entry->thread);
    }
}
