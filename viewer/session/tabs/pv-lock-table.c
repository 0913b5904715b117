#include "config.h"

#include "pv-lock-table.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"
#include "format/capture-observed-event.h"
#include "query/capture-processes.h"
#include "report/capture-cause-description.h"
#include "session/core/pv-describe.h"
#include "session/core/pv-job.h"
#include "session/core/pv-observed-spans.h"
#include "trace/capture-info.h"
#include "trace/capture-trace-internal.h"

typedef struct
{
  CaptureStats *stats;
  GArray *locks; /* CaptureLock */
} Ranking;

typedef struct
{
  PvLanes *lanes;
  guint thread;
  CaptureInterval range;
  CaptureSpan *found;
} WaitLookup;

struct _PvLockTable
{
  GObject parent_instance;

  PvSession *session;
  PvJob *ranking_job;
  PvJob *lookup_job;
  Ranking *ranking;
  guint n_scanned_events;
  bool has_waits;
};

G_DEFINE_FINAL_TYPE (PvLockTable, pv_lock_table, G_TYPE_OBJECT)

static guint changed_signal;

static void
free_ranking (gpointer work)
{
  Ranking *ranking = work;

  g_clear_pointer (&ranking->locks, g_array_unref);
  capture_stats_unref (ranking->stats);
  g_free (ranking);
}

static void
rank_locks (gpointer work, GCancellable *cancellable)
{
  Ranking *ranking = work;

  ranking->locks = capture_stats_list_locks (ranking->stats, cancellable, nullptr);
}

static void
on_ranked (gpointer owner, gpointer work)
{
  PvLockTable *self = owner;

  g_clear_pointer (&self->ranking, free_ranking);
  self->ranking = work;
  g_signal_emit (self, changed_signal, 0);
}

static void
free_lookup (gpointer work)
{
  WaitLookup *lookup = work;

  g_clear_pointer (&lookup->found, capture_span_free);
  pv_lanes_unref (lookup->lanes);
  g_free (lookup);
}

static void
find_wait (gpointer work, GCancellable *cancellable)
{
  WaitLookup *lookup = work;

  lookup->found = pv_lanes_find_state (lookup->lanes, lookup->thread, lookup->range, cancellable);
}

static void
on_wait_found (gpointer owner, gpointer work)
{
  WaitLookup *lookup = work;

  if (lookup->found != nullptr)
    pv_session_reveal_span (PV_LOCK_TABLE (owner)->session, lookup->found);
  free_lookup (lookup);
}

static void
pv_lock_table_finalize (GObject *object)
{
  PvLockTable *self = PV_LOCK_TABLE (object);

  pv_job_free (self->ranking_job);
  pv_job_free (self->lookup_job);
  g_clear_pointer (&self->ranking, free_ranking);
  g_object_unref (self->session);

  G_OBJECT_CLASS (pv_lock_table_parent_class)->finalize (object);
}

static void
pv_lock_table_class_init (PvLockTableClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_lock_table_finalize;

  changed_signal = pv_signal_new (klass, "changed");
}

static void
pv_lock_table_init (PvLockTable *self)
{
  self->ranking_job = pv_job_new (rank_locks, on_ranked, free_ranking, self);
  self->lookup_job = pv_job_new (find_wait, on_wait_found, free_lookup, self);
}

PvLockTable *
pv_lock_table_new (PvSession *session)
{
  PvLockTable *self = g_object_new (PV_TYPE_LOCK_TABLE, nullptr);

  self->session = g_object_ref (session);
  return self;
}

bool
pv_lock_table_has_waits (PvLockTable *self)
{
  CaptureTrace *trace = pv_session_get_trace (self->session);

  if (!capture_trace_get_info (trace).has_thread_states)
    return false;

  while (!self->has_waits && capture_catalog_get_event (trace->catalog, self->n_scanned_events) != nullptr)
    {
      const CaptureStall *stall = capture_catalog_get_stall (trace->catalog, self->n_scanned_events);

      self->has_waits = stall != nullptr && capture_cause_kind_is_lock (stall->kind);
      self->n_scanned_events++;
    }

  return self->has_waits;
}

void
pv_lock_table_update (PvLockTable *self)
{
  CaptureStats *stats = pv_session_get_scoped_stats (self->session);

  if (stats != nullptr)
    pv_job_submit (self->ranking_job, g_memdup2 (&(Ranking){ capture_stats_ref (stats) }, sizeof (Ranking)));
}

guint
pv_lock_table_get_row_count (PvLockTable *self)
{
  return self->ranking != nullptr ? self->ranking->locks->len : 0;
}

static const CaptureLock *
get_lock (PvLockTable *self, guint position)
{
  return position < pv_lock_table_get_row_count (self)
             ? &g_array_index (self->ranking->locks, CaptureLock, position)
             : nullptr;
}

static char *
format_name (const CaptureLock *lock, const CaptureStats *stats)
{
  g_autofree char *name = capture_describe_lock (lock);
  g_autofree char *process = pv_describe_process_name (stats->processes[lock->process]);
  GString *text = g_string_new (name);

  if (lock->type != nullptr)
    pv_append_field (text, PV_FIELD_SEPARATOR, "%s", lock->type);
  if (capture_stats_count_primary_processes (stats) > 1)
    pv_append_field (text, PV_FIELD_SEPARATOR, "%s", process);

  return g_string_free (text, false);
}

static char *
format_cell (const CaptureLock *lock, const CaptureStats *stats, PvLockColumn column)
{
  const CaptureStackFrame *frame = capture_stack_find_program_frame (lock->stack, 0);

  switch (column)
    {
    case PV_LOCK_COLUMN_NAME:
      return format_name (lock, stats);
    case PV_LOCK_COLUMN_TOTAL:
      return capture_text_format_duration ((double) lock->total_ns);
    case PV_LOCK_COLUMN_COUNT:
      return capture_text_format_count (lock->count);
    case PV_LOCK_COLUMN_MAX:
      return capture_text_format_duration ((double) lock->max_ns);
    case PV_LOCK_COLUMN_OWNERS:
      return lock->owners->len > 0 ? capture_describe_lock_threads (lock->owners) : g_strdup (_ ("unknown"));
    default:
      return frame != nullptr ? capture_describe_stack_frame (frame) : g_strdup (_ ("unknown"));
    }
}

char *
pv_lock_table_format (PvLockTable *self, guint position, PvLockColumn column)
{
  const CaptureLock *lock = get_lock (self, position);
  g_autofree char *text = lock != nullptr ? format_cell (lock, self->ranking->stats, column) : g_strdup ("");

  return capture_text_make_printable (text);
}

void
pv_lock_table_reveal_longest_wait (PvLockTable *self, guint position)
{
  const CaptureLock *lock = get_lock (self, position);

  if (lock == nullptr)
    return;

  WaitLookup lookup = { pv_lanes_ref (pv_session_get_all_lanes (self->session)),
                        lock->longest_thread,
                        { lock->longest_start_ns, lock->longest_start_ns + lock->max_ns } };
  pv_job_submit (self->lookup_job, g_memdup2 (&lookup, sizeof lookup));
}
