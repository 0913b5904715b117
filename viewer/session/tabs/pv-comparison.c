#include "config.h"

#include "pv-comparison.h"

#include <glib/gi18n.h>

#include "session/core/pv-deferred-free.h"
#include "session/core/pv-job.h"

#define PREVIOUS_TRACE_KEY "pv-previous-trace"
#define PREVIOUS_NAME_KEY "pv-previous-name"

/* A table that updated more often would be unreadable. */
#define LIVE_INTERVAL_S 2

typedef struct
{
  CaptureDiffInput own; /* each owns a reference to its trace */
  CaptureDiffInput other;
  char *path; /* the file to open if other.trace is nullptr */
  char *own_name;
  char *other_name;
  CaptureSide own_side;

  CaptureDiff *diff;
  PvFlame *flame;
  GError *error;
} Work;

struct _PvComparison
{
  GObject parent_instance;

  PvSession *session;
  PvJob *job;
  guint throttle_id;

  bool uses_outside_range;
  CaptureTrace *other;
  char *other_path; /* nullptr once the file is open */
  char *other_name;
  CaptureSide own_side;

  Work *result;
};

static guint changed_signal;
static guint failed_signal;

G_DEFINE_FINAL_TYPE (PvComparison, pv_comparison, G_TYPE_OBJECT)

static void
free_work_now (gpointer data)
{
  Work *work = data;

  g_clear_pointer (&work->flame, pv_flame_unref);
  g_clear_pointer (&work->diff, capture_diff_unref);
  g_clear_pointer (&work->own.trace, capture_trace_unref);
  g_clear_pointer (&work->other.trace, capture_trace_unref);
  g_clear_error (&work->error);
  g_free (work->path);
  g_free (work->own_name);
  g_free (work->other_name);
  g_free (work);
}

static void
free_work (gpointer work)
{
  pv_deferred_free (work, free_work_now);
}

static void
run_work (gpointer data, GCancellable *cancellable)
{
  Work *work = data;
  bool is_before = work->own_side == CAPTURE_BEFORE;
  g_autoptr (CaptureTree) tree = nullptr;

  if (work->other.trace == nullptr)
    work->other.trace = capture_trace_open (work->path, cancellable, &work->error);
  if (work->other.trace != nullptr)
    work->diff = capture_diff_new (is_before ? &work->own : &work->other, 1,
                                   is_before ? &work->other : &work->own, 1, cancellable, &work->error);
  if (work->diff != nullptr)
    tree = capture_tree_new (work->diff->runs[CAPTURE_AFTER]->pdata[0],
                             &(CaptureTreeShape){ .merge_threads = true }, cancellable);
  if (tree != nullptr)
    work->flame = pv_flame_new (tree, cancellable);
}

static void
set_result (PvComparison *self, Work *result)
{
  Work *old = self->result;

  self->result = result;
  g_signal_emit (self, changed_signal, 0);
  free_work (old);
}

static void
finish_work (gpointer owner, gpointer data)
{
  PvComparison *self = owner;
  Work *work = data;

  if (self->other_path != nullptr && work->other.trace != nullptr)
    self->other = capture_trace_ref (work->other.trace);
  g_clear_pointer (&self->other_path, g_free);

  if (work->error == nullptr)
    {
      set_result (self, work);
      return;
    }

  set_result (self, nullptr);
  g_signal_emit (self, failed_signal, 0, work->error);
  free_work (work);
}

static const char *
describe_own_side (PvComparison *self, const CaptureDiffInput *own)
{
  if (own->from_ns == CAPTURE_TIME_MIN)
    return _ ("this trace");

  return self->uses_outside_range || pv_session_get_scope (self->session) == PV_SCOPE_SELECTION
             ? _ ("the selected range")
             : _ ("the visible range");
}

static void
submit_work (PvComparison *self)
{
  CaptureTrace *trace = pv_session_get_trace (self->session);
  Work work = { .other = { self->other, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX }, .own_side = self->own_side };
  bool is_possible = self->other != nullptr || self->other_path != nullptr;

  g_clear_handle_id (&self->throttle_id, g_source_remove);
  pv_session_get_scope_range (self->session, &work.own.from_ns, &work.own.to_ns);
  if (self->uses_outside_range)
    {
      is_possible = pv_selection_get_range (pv_session_get_selection (self->session), &work.own.from_ns,
                                            &work.own.to_ns);
      work.other = (CaptureDiffInput){ trace, work.own.from_ns, work.own.to_ns, .is_outside = true };
    }

  if (!is_possible)
    {
      pv_job_cancel (self->job);
      set_result (self, nullptr);
      return;
    }

  work.own.trace = capture_trace_ref (trace);
  if (work.other.trace != nullptr)
    capture_trace_ref (work.other.trace);
  work.path = g_strdup (self->other_path);
  work.own_name = g_strdup (describe_own_side (self, &work.own));
  work.other_name = g_strdup (self->other_name);
  pv_job_submit (self->job, g_memdup2 (&work, sizeof work));
}

static gboolean
on_throttle_elapsed (gpointer data)
{
  PvComparison *self = data;

  if (pv_job_is_busy (self->job))
    return G_SOURCE_CONTINUE;

  self->throttle_id = 0;
  submit_work (self);
  return G_SOURCE_REMOVE;
}

static void
restart_comparison (PvComparison *self, CaptureTrace *other, const char *path, char *name)
{
  g_clear_pointer (&self->other, capture_trace_unref);
  g_free (self->other_name);
  self->other = other != nullptr ? capture_trace_ref (other) : nullptr;
  pv_set_string (&self->other_path, path);
  self->other_name = name;
  self->uses_outside_range = other == nullptr && path == nullptr;
  self->own_side = CAPTURE_AFTER;

  pv_job_cancel (self->job);
  submit_work (self);
  set_result (self, nullptr);
}

static void
pv_comparison_finalize (GObject *object)
{
  PvComparison *self = PV_COMPARISON (object);

  g_clear_handle_id (&self->throttle_id, g_source_remove);
  pv_job_free (self->job);
  free_work (self->result);
  g_clear_pointer (&self->other, capture_trace_unref);
  g_free (self->other_path);
  g_free (self->other_name);
  g_object_unref (self->session);

  G_OBJECT_CLASS (pv_comparison_parent_class)->finalize (object);
}

static void
pv_comparison_class_init (PvComparisonClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_comparison_finalize;

  changed_signal = pv_signal_new (klass, "changed");
  failed_signal = g_signal_new ("failed", PV_TYPE_COMPARISON, G_SIGNAL_RUN_LAST, 0, nullptr, nullptr, nullptr,
                                G_TYPE_NONE, 1, G_TYPE_ERROR);
}

static void
pv_comparison_init (PvComparison *self)
{
  self->job = pv_job_new (run_work, finish_work, free_work, self);
}

PvComparison *
pv_comparison_new (PvSession *session)
{
  PvComparison *self = g_object_new (PV_TYPE_COMPARISON, nullptr);

  self->session = g_object_ref (session);
  return self;
}

void
pv_comparison_set_previous (PvSession *session, PvSession *previous, const char *name)
{
  g_object_set_data_full (G_OBJECT (session), PREVIOUS_TRACE_KEY,
                          capture_trace_ref (pv_session_get_trace (previous)),
                          (GDestroyNotify) capture_trace_unref);
  g_object_set_data_full (G_OBJECT (session), PREVIOUS_NAME_KEY, g_strdup (name), g_free);
}

bool
pv_comparison_has_previous (PvComparison *self)
{
  return g_object_get_data (G_OBJECT (self->session), PREVIOUS_TRACE_KEY) != nullptr;
}

void
pv_comparison_use_file (PvComparison *self, const char *path)
{
  restart_comparison (self, nullptr, path, g_filename_display_basename (path));
}

void
pv_comparison_use_previous (PvComparison *self)
{
  GObject *session = G_OBJECT (self->session);

  g_return_if_fail (pv_comparison_has_previous (self));

  restart_comparison (self, g_object_get_data (session, PREVIOUS_TRACE_KEY), nullptr,
                      g_strdup (g_object_get_data (session, PREVIOUS_NAME_KEY)));
}

void
pv_comparison_use_outside_range (PvComparison *self)
{
  restart_comparison (self, nullptr, nullptr, g_strdup (_ ("the rest of the trace")));
}

void
pv_comparison_swap (PvComparison *self)
{
  self->own_side = self->own_side == CAPTURE_AFTER ? CAPTURE_BEFORE : CAPTURE_AFTER;
  submit_work (self);
}

void
pv_comparison_update (PvComparison *self)
{
  if (!pv_session_is_live (self->session))
    submit_work (self);
  else if (self->throttle_id == 0)
    self->throttle_id = g_timeout_add_seconds (LIVE_INTERVAL_S, on_throttle_elapsed, self);
}

bool
pv_comparison_is_busy (PvComparison *self)
{
  return pv_job_is_busy (self->job);
}

CaptureDiff *
pv_comparison_get_diff (PvComparison *self)
{
  return self->result != nullptr ? self->result->diff : nullptr;
}

PvFlame *
pv_comparison_get_flame (PvComparison *self)
{
  return self->result != nullptr ? self->result->flame : nullptr;
}

const char *
pv_comparison_get_name (PvComparison *self, CaptureSide side)
{
  if (self->result == nullptr)
    return nullptr;

  return side == self->result->own_side ? self->result->own_name : self->result->other_name;
}

CaptureSide
pv_comparison_get_own_side (PvComparison *self)
{
  return self->result != nullptr ? self->result->own_side : CAPTURE_AFTER;
}

const CaptureDiffRow *
pv_comparison_find_frame (PvComparison *self, const PvFrame *frame)
{
  g_autoptr (GPtrArray) path = g_ptr_array_new ();

  if (self->result == nullptr || frame == nullptr || frame->event == nullptr)
    return nullptr;

  for (; frame != nullptr && frame->event != nullptr; frame = frame->parent)
    g_ptr_array_add (path, (gpointer) frame->event);

  const CaptureDiffRow *row = self->result->diff->root;
  for (guint i = path->len; i > 0 && row != nullptr; i--)
    row = capture_diff_find (self->result->diff, row, g_ptr_array_index (path, i - 1));

  return row;
}
