#include "config.h"

#include "pv-table.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"

#include "session/core/pv-deferred-free.h"
#include "session/core/pv-job.h"
#include "session/core/pv-processes.h"

/* The description of a focused path names at most this many callers. */
#define MAX_NAMED_CALLERS 3

/* Grouping reads every span, so on a growing trace it pauses for this many times its last duration. */
constexpr gint64 COOLDOWN_FACTOR = 4;

struct _PvTable
{
  GObject parent_instance;

  PvSelection *selection;
  PvJob *job;
  PvJob *span_job;
  PvRows *rows;

  /* The parameters of the next rows. It owns its statistics, filter and focus. A command stays set until its
   * result arrives, because the next request replaces a pending one. */
  PvRowsRequest next_request;
  guint serial; /* of the latest request */
  bool is_live;
  bool has_shape; /* rows has the shape of next_request */
  bool has_order; /* and is sorted by its column */

  CaptureStats *deferred_stats; /* the latest that arrived while a live table was grouping, or after it */
  guint cooldown_id;

  GHashTable *folds;
  GHashTable *filtered_folds; /* separate, so that clearing the filter restores the tree */
  bool opens_all;
  bool is_user_modified; /* rows are no longer expanded automatically */

  gsize selected_key;
  guint selected;
};

G_DEFINE_FINAL_TYPE (PvTable, pv_table, G_TYPE_OBJECT)

static guint changed_signal;
static guint span_found_signal;

typedef struct
{
  PvRowsRequest request;
  guint serial;
  PvRows *rows;
  gint64 duration_us;
} Work;

typedef struct
{
  PvRows *rows;
  const CaptureValueRow *value;
  CaptureSpan *span;
} SpanSearch;

static void
destroy_work (gpointer data)
{
  Work *work = data;

  capture_stats_unref (work->request.stats);
  g_free ((gpointer) work->request.filter);
  g_free ((gpointer) work->request.group_key);
  g_clear_pointer (&work->request.groups, capture_attribute_groups_unref);
  g_free ((gpointer) work->request.shape.focus);
  g_hash_table_unref (work->request.folds);
  g_clear_pointer (&work->request.tree, capture_tree_unref);
  g_clear_pointer (&work->request.imbalance, capture_imbalance_unref);
  g_clear_pointer (&work->request.order, pv_rows_unref);
  g_clear_pointer (&work->rows, pv_rows_unref);
  g_free (work);
}

static void
free_work_deferred (gpointer work)
{
  pv_deferred_free (work, destroy_work);
}

static void
list_rows (gpointer data, GCancellable *cancellable)
{
  Work *work = data;
  gint64 start_us = g_get_monotonic_time ();

  work->rows = pv_rows_new (&work->request, cancellable);
  work->duration_us = g_get_monotonic_time () - start_us;
}

static void
free_span_search (gpointer data)
{
  SpanSearch *search = data;

  pv_deferred_free (search->rows, (GDestroyNotify) pv_rows_unref);
  g_clear_pointer (&search->span, capture_span_free);
  g_free (search);
}

static void
find_slowest_span (gpointer data, GCancellable *cancellable)
{
  SpanSearch *search = data;

  search->span = capture_attribute_groups_find_slowest (search->rows->groups, search->value, cancellable);
}

static void
on_span_found (gpointer self, gpointer data)
{
  SpanSearch *search = data;

  if (search->span != nullptr)
    g_signal_emit (self, span_found_signal, 0, search->span);
  free_span_search (search);
}

static bool
is_filtered (PvTable *self)
{
  return *self->next_request.filter != '\0';
}

static GHashTable *
get_folds (PvTable *self)
{
  return is_filtered (self) ? self->filtered_folds : self->folds;
}

static void
copy_fold (gpointer key, gpointer is_open, gpointer copy)
{
  g_hash_table_insert (copy, key, is_open);
}

static void
submit_request (PvTable *self)
{
  if (self->next_request.stats == nullptr)
    return;

  Work *work = g_new0 (Work, 1);
  work->serial = self->serial;
  PvRowsRequest *request = &work->request;
  *request = self->next_request;
  capture_stats_ref (request->stats);
  request->filter = g_strdup (request->filter);
  request->group_key = g_strdup (request->group_key);
  request->shape.focus = g_memdup2 (request->shape.focus, request->shape.n_focus * sizeof (gpointer));
  request->opens_all = self->opens_all && !is_filtered (self);
  request->opens_busiest =
      !self->is_user_modified && !is_filtered (self) && !self->opens_all && !request->is_flat;
  request->folds = g_hash_table_new (nullptr, nullptr);
  g_hash_table_foreach (get_folds (self), copy_fold, request->folds);

  if (self->has_shape && self->rows != nullptr && self->rows->tree != nullptr &&
      self->rows->stats == request->stats)
    request->tree = capture_tree_ref (self->rows->tree);
  if (self->rows != nullptr && self->rows->imbalance != nullptr && self->rows->stats == request->stats)
    request->imbalance = capture_imbalance_ref (self->rows->imbalance);
  if (self->has_shape && self->rows != nullptr && self->rows->groups != nullptr &&
      self->rows->stats == request->stats)
    request->groups = capture_attribute_groups_ref (self->rows->groups);
  if (self->has_order && self->is_live)
    request->order = pv_rows_ref (self->rows);

  pv_job_submit (self->job, work);
}

/* For a change by the user, which invalidates any outstanding result. New statistics do not, or a large live
 * table might never be shown. */
static void
invalidate_and_submit (PvTable *self)
{
  self->serial++;
  submit_request (self);
}

static void
publish_selection (PvTable *self)
{
  const PvRow *row = pv_rows_get (self->rows, self->selected);

  if (row != nullptr)
    pv_selection_set (self->selection, row->event,
                      row->process != nullptr
                          ? pv_process_choose_thread (self->rows->stats, row->process, row->event)
                          : row->thread);
}

static void
apply_stats (PvTable *self, CaptureStats *stats)
{
  pv_deferred_free (self->next_request.stats, (GDestroyNotify) capture_stats_unref);
  self->next_request.stats = stats;
  submit_request (self);
}

static void
on_cooldown_elapsed (gpointer data)
{
  PvTable *self = data;

  self->cooldown_id = 0;
  if (self->deferred_stats != nullptr)
    apply_stats (self, g_steal_pointer (&self->deferred_stats));
}

static void
on_rows_listed (gpointer owner, gpointer data)
{
  PvTable *self = owner;
  Work *work = data;
  PvRows *rows = work->rows;
  bool follows_hot_path = self->next_request.opens_hot_path;
  bool has_command = follows_hot_path || self->next_request.reveal != nullptr;

  if (work->serial != self->serial)
    {
      free_work_deferred (work);
      return;
    }

  if (self->is_live && self->cooldown_id == 0 && (rows->groups != nullptr || self->deferred_stats != nullptr))
    self->cooldown_id = g_timeout_add_once (
        rows->groups != nullptr ? (guint) (COOLDOWN_FACTOR * work->duration_us / 1000) : 0,
        on_cooldown_elapsed, self);

  work->rows = self->rows;
  self->rows = rows;
  self->has_shape = self->has_order = true;
  for (guint i = 0; i < rows->opened->len; i++)
    g_hash_table_insert (get_folds (self), GSIZE_TO_POINTER (g_array_index (rows->opened, gsize, i)), self);

  if (has_command && (rows->target != 0 || !follows_hot_path))
    self->selected_key = rows->target;
  self->is_user_modified |= rows->target != 0;
  self->selected = pv_rows_find (rows, self->selected_key);
  self->next_request.reveal = nullptr;
  self->next_request.opens_hot_path = false;

  /* A request that was submitted meanwhile still contains the command. */
  if (has_command && pv_job_is_busy (self->job))
    invalidate_and_submit (self);

  g_signal_emit (self, changed_signal, 0, has_command);
  if (follows_hot_path)
    publish_selection (self);
  free_work_deferred (work);
}

static void
pv_table_finalize (GObject *object)
{
  PvTable *self = PV_TABLE (object);

  pv_job_free (self->job);
  pv_job_free (self->span_job);
  g_clear_handle_id (&self->cooldown_id, g_source_remove);
  g_clear_pointer (&self->deferred_stats, capture_stats_unref);
  g_free ((gpointer) self->next_request.group_key);
  pv_deferred_free (self->rows, (GDestroyNotify) pv_rows_unref);
  g_clear_pointer (&self->next_request.stats, capture_stats_unref);
  g_free ((gpointer) self->next_request.filter);
  g_free ((gpointer) self->next_request.shape.focus);
  g_hash_table_unref (self->folds);
  g_hash_table_unref (self->filtered_folds);
  g_object_unref (self->selection);

  G_OBJECT_CLASS (pv_table_parent_class)->finalize (object);
}

static void
pv_table_class_init (PvTableClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_table_finalize;

  changed_signal = g_signal_new ("changed", PV_TYPE_TABLE, G_SIGNAL_RUN_LAST, 0, nullptr, nullptr, nullptr,
                                 G_TYPE_NONE, 1, G_TYPE_BOOLEAN);
  span_found_signal = g_signal_new ("span-found", PV_TYPE_TABLE, G_SIGNAL_RUN_LAST, 0, nullptr, nullptr,
                                    nullptr, G_TYPE_NONE, 1, G_TYPE_POINTER);
}

static void
pv_table_init (PvTable *self)
{
  self->job = pv_job_new (list_rows, on_rows_listed, free_work_deferred, self);
  self->span_job = pv_job_new (find_slowest_span, on_span_found, free_span_search, self);
  self->folds = g_hash_table_new (nullptr, nullptr);
  self->filtered_folds = g_hash_table_new (nullptr, nullptr);
  self->selected = PV_NO_ROW;
}

PvTable *
pv_table_new (bool is_flat, PvSelection *selection)
{
  PvTable *self = g_object_new (PV_TYPE_TABLE, nullptr);

  self->selection = g_object_ref (selection);
  self->next_request = (PvRowsRequest){ .is_flat = is_flat,
                                        .filter = g_strdup (""),
                                        .sort_column = is_flat ? PV_COLUMN_SELF : PV_COLUMN_SHARE,
                                        .is_descending = true };

  return self;
}

PvTable *
pv_table_new_imbalance (PvSelection *selection)
{
  PvTable *self = pv_table_new (true, selection);

  self->next_request.is_imbalance = true;
  self->next_request.sort_column = PV_COLUMN_RANK_EXCESS;

  return self;
}

void
pv_table_set_stats (PvTable *self, CaptureStats *stats, bool is_live)
{
  pv_deferred_free (g_steal_pointer (&self->deferred_stats), (GDestroyNotify) capture_stats_unref);
  self->is_live = is_live;
  if (is_live && self->next_request.group_key != nullptr &&
      (self->cooldown_id != 0 || pv_job_is_busy (self->job)))
    self->deferred_stats = capture_stats_ref (stats);
  else
    apply_stats (self, capture_stats_ref (stats));
}

PvRows *
pv_table_get_rows (PvTable *self)
{
  return self->rows;
}

bool
pv_table_is_busy (PvTable *self)
{
  return pv_job_is_busy (self->job);
}

void
pv_table_set_filter (PvTable *self, const char *filter)
{
  if (g_str_equal (filter, self->next_request.filter))
    return;

  g_free ((gpointer) self->next_request.filter);
  self->next_request.filter = g_strdup (filter);
  g_hash_table_remove_all (self->filtered_folds);

  /* Keep the selected match visible after the filter is cleared. */
  if (!is_filtered (self) && self->selected != PV_NO_ROW)
    {
      const PvRow *row = pv_rows_get (self->rows, self->selected);

      while ((row = pv_rows_get (self->rows, row->parent)) != nullptr)
        g_hash_table_insert (self->folds, GSIZE_TO_POINTER (row->key), self);
      self->is_user_modified = true;
    }

  invalidate_and_submit (self);
}

const char *
pv_table_get_filter (PvTable *self)
{
  return self->next_request.filter;
}

void
pv_table_sort (PvTable *self, PvColumn column, bool is_descending)
{
  self->next_request.sort_column = column;
  self->next_request.is_descending = is_descending;
  self->has_order = false;
  invalidate_and_submit (self);
}

PvColumn
pv_table_get_sort_column (PvTable *self)
{
  return self->next_request.sort_column;
}

guint
pv_table_get_selected (PvTable *self)
{
  return self->selected;
}

static void
mark_selected (PvTable *self, guint position)
{
  const PvRow *row = pv_rows_get (self->rows, position);

  self->selected = row != nullptr ? position : PV_NO_ROW;
  self->selected_key = row != nullptr ? row->key : 0;
  self->next_request.reveal = nullptr;
  self->next_request.opens_hot_path = false;
  g_signal_emit (self, changed_signal, 0, false);
}

void
pv_table_select (PvTable *self, guint position)
{
  self->is_user_modified = true;
  mark_selected (self, position);
  publish_selection (self);
}

static void
reveal_selection (PvTable *self)
{
  self->next_request.reveal = pv_selection_get_event (self->selection);
  self->next_request.reveal_thread = pv_selection_get_thread (self->selection);
  self->next_request.opens_hot_path = false;
  invalidate_and_submit (self);
}

static bool
is_of_thread (PvTable *self, const PvRow *row, guint thread)
{
  if (row->process != nullptr && row->imbalance == nullptr && thread != PV_ANY_THREAD)
    return row->process == pv_process_get_for_thread (self->rows->stats, thread);

  return row->thread == thread ||
         (row->event != nullptr && (row->thread == PV_ANY_THREAD || thread == PV_ANY_THREAD));
}

void
pv_table_follow_selection (PvTable *self)
{
  const CaptureEvent *event = pv_selection_get_event (self->selection);
  guint thread = pv_selection_get_thread (self->selection);
  const PvRow *row = pv_rows_get (self->rows, self->selected);

  if (row != nullptr && row->event == event && self->next_request.reveal == nullptr &&
      is_of_thread (self, row, thread))
    return;

  if (event != nullptr)
    reveal_selection (self);
  else
    mark_selected (self, PV_NO_ROW);
}

static void
reshape (PvTable *self)
{
  self->has_shape = self->has_order = self->is_user_modified = self->opens_all = false;
  pv_job_cancel (self->job);
  reveal_selection (self);
}

void
pv_table_set_per_process (PvTable *self, bool is_per_process)
{
  if (self->next_request.shape.per_process == is_per_process)
    return;

  self->next_request.shape.per_process = is_per_process;
  reshape (self);
}

void
pv_table_set_with_samples (PvTable *self, bool with_samples)
{
  if (self->next_request.shape.with_samples == with_samples)
    return;

  self->next_request.shape.with_samples = with_samples;
  reshape (self);
}

void
pv_table_set_group_key (PvTable *self, const char *key)
{
  if (g_strcmp0 (key, self->next_request.group_key) == 0)
    return;

  g_free ((gpointer) self->next_request.group_key);
  self->next_request.group_key = g_strdup (key);
  reshape (self);
}

void
pv_table_activate (PvTable *self, guint position)
{
  const PvRow *row = pv_rows_get (self->rows, position);

  if (row != nullptr && row->kind == PV_ROW_VALUE)
    pv_job_submit (self->span_job,
                   g_memdup2 (&(SpanSearch){ pv_rows_ref (self->rows), row->value }, sizeof (SpanSearch)));
  else if (row != nullptr)
    pv_table_set_open (self, position, !row->is_open);
}

void
pv_table_set_shape (PvTable *self, bool merge_threads, bool bottom_up)
{
  self->next_request.shape.merge_threads = merge_threads;
  self->next_request.shape.bottom_up = bottom_up;
  reshape (self);
}

void
pv_table_set_open (PvTable *self, guint position, bool is_open)
{
  const PvRow *row = pv_rows_get (self->rows, position);

  if (row == nullptr || !row->has_children)
    return;

  g_hash_table_insert (get_folds (self), GSIZE_TO_POINTER (row->key), is_open ? self : nullptr);
  self->is_user_modified = true;
  invalidate_and_submit (self);
}

void
pv_table_set_all_open (PvTable *self, bool is_open)
{
  g_hash_table_remove_all (get_folds (self));
  self->is_user_modified = true;
  if (!is_filtered (self))
    self->opens_all = is_open;

  /* Headings stay expanded, or no event would be visible. */
  for (guint i = 0; !is_open && self->rows != nullptr && i < self->rows->rows->len; i++)
    {
      const PvRow *row = pv_rows_get (self->rows, i);

      if (row->event == nullptr || row->leads_to_match)
        g_hash_table_insert (get_folds (self), GSIZE_TO_POINTER (row->key),
                             row->event == nullptr ? self : nullptr);
    }

  invalidate_and_submit (self);
}

void
pv_table_open_hot_path (PvTable *self)
{
  const PvRow *row = pv_rows_get (self->rows, self->selected);

  self->next_request.reveal = nullptr;
  self->next_request.opens_hot_path = true;
  self->next_request.hot_path_key =
      row != nullptr && row->node != nullptr && row->has_children ? row->key : 0;
  self->is_user_modified = true;
  invalidate_and_submit (self);
}

static void
set_focus (PvTable *self, GPtrArray *events, bool is_path)
{
  g_free ((gpointer) self->next_request.shape.focus);
  self->next_request.shape.n_focus = events->len;
  self->next_request.shape.focus = (const CaptureEvent *const *) g_ptr_array_free (events, false);
  self->next_request.shape.focus_is_path = is_path;
  reshape (self);
}

bool
pv_table_focus (PvTable *self, bool everywhere)
{
  const CaptureTreeShape *shape = &self->next_request.shape;
  const PvRow *row = pv_rows_get (self->rows, self->selected);

  if (row == nullptr || row->node == nullptr || row->event == nullptr || !self->has_shape)
    return false;

  GPtrArray *events = g_ptr_array_new ();
  if (everywhere || shape->bottom_up || (shape->n_focus > 0 && !shape->focus_is_path))
    {
      g_ptr_array_add (events, (gpointer) row->event);
      set_focus (self, events, false);
      return true;
    }

  /* The top-level row is the last element of the current focus path. */
  for (guint i = 0; i + 1 < shape->n_focus; i++)
    g_ptr_array_add (events, (gpointer) shape->focus[i]);

  g_ptr_array_set_size (events, (int) (events->len + row->depth));
  for (guint i = events->len; row->event != nullptr; row = pv_rows_get (self->rows, row->parent))
    events->pdata[--i] = (gpointer) row->event;

  set_focus (self, events, true);
  return true;
}

void
pv_table_unfocus (PvTable *self)
{
  if (self->next_request.shape.n_focus > 0)
    set_focus (self, g_ptr_array_new (), false);
}

char *
pv_table_describe_focus (PvTable *self)
{
  const CaptureTreeShape *shape = &self->next_request.shape;
  guint first = shape->n_focus > MAX_NAMED_CALLERS + 1 ? shape->n_focus - MAX_NAMED_CALLERS - 1 : 0;
  g_autoptr (GString) path = g_string_new (first > 0 ? "…" : "");

  for (guint i = first; i < shape->n_focus; i++)
    {
      g_autofree char *name = capture_text_make_printable (shape->focus[i]->name);

      g_string_append_printf (path, "%s%s", i > 0 ? " › " : "", name);
    }

  if (shape->n_focus == 0)
    return nullptr;

  return g_strdup_printf (shape->focus_is_path ? _ ("Focused on %s") : _ ("Focused on all calls of %s"),
                          path->str);
}
