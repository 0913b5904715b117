#include "config.h"

#include "pv-query.h"

#include "pv-job.h"
#include "pv-object.h"

/* The delay before a refresh, as a multiple of the last run's duration. It leaves CPU time to the recorder.
 */
#define REFRESH_BACKOFF 5

typedef struct
{
  CaptureTrace *trace;
  char *sql;
  PvQueryResult *result;
} Execution;

typedef struct
{
  PvQueryResult *result;
  guint row;
  CaptureSpan *span;
} Lookup;

struct _PvQuery
{
  GObject parent_instance;

  CaptureTrace *trace;
  char *sql;
  PvJob *execution_job;
  PvJob *lookup_job;
  PvQueryResult *result;
  int64_t next_refresh_us;
  guint selected_row;
  int n_pending_steps;
};

G_DEFINE_FINAL_TYPE (PvQuery, pv_query, G_TYPE_OBJECT)

static guint changed_signal;
static guint row_selected_signal;
static guint span_found_signal;
static guint time_found_signal;

static void
free_execution (gpointer work)
{
  Execution *execution = work;

  g_clear_pointer (&execution->result, pv_query_result_unref);
  capture_trace_unref (execution->trace);
  g_free (execution->sql);
  g_free (execution);
}

static void
execute_query (gpointer work, GCancellable *cancellable)
{
  Execution *execution = work;

  execution->result = pv_query_result_new (execution->trace, execution->sql, cancellable);
}

static void
on_executed (gpointer owner, gpointer work)
{
  PvQuery *self = owner;

  g_clear_pointer (&self->result, pv_query_result_unref);
  self->result = g_steal_pointer (&((Execution *) work)->result);
  self->selected_row = PV_NO_QUERY_ROW;
  self->next_refresh_us = g_get_monotonic_time () + self->result->elapsed_us * REFRESH_BACKOFF;
  free_execution (work);

  g_signal_emit (self, changed_signal, 0);
  pv_query_step (self, 0);
}

static void
free_lookup (gpointer work)
{
  Lookup *lookup = work;

  g_clear_pointer (&lookup->span, capture_span_free);
  pv_query_result_unref (lookup->result);
  g_free (lookup);
}

static void
find_span (gpointer work, GCancellable *cancellable)
{
  Lookup *lookup = work;

  lookup->span = pv_query_result_find_span (lookup->result, lookup->row);
}

static void
on_span_found (gpointer owner, gpointer work)
{
  Lookup *lookup = work;
  int64_t time_ns;

  if (lookup->span != nullptr)
    g_signal_emit (owner, span_found_signal, 0, lookup->span);
  else if (pv_query_result_get_time (lookup->result, lookup->row, &time_ns))
    g_signal_emit (owner, time_found_signal, 0, time_ns);
  free_lookup (lookup);
}

static void
pv_query_finalize (GObject *object)
{
  PvQuery *self = PV_QUERY (object);

  pv_job_free (self->execution_job);
  pv_job_free (self->lookup_job);
  g_clear_pointer (&self->result, pv_query_result_unref);
  capture_trace_unref (self->trace);
  g_free (self->sql);

  G_OBJECT_CLASS (pv_query_parent_class)->finalize (object);
}

static guint
add_found_signal (PvQueryClass *klass, const char *name, GType argument_type)
{
  return g_signal_new (name, G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST, 0, nullptr, nullptr, nullptr,
                       G_TYPE_NONE, 1, argument_type);
}

static void
pv_query_class_init (PvQueryClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_query_finalize;

  changed_signal = pv_signal_new (klass, "changed");
  row_selected_signal = pv_signal_new (klass, "row-selected");
  span_found_signal = add_found_signal (klass, "span-found", G_TYPE_POINTER);
  time_found_signal = add_found_signal (klass, "time-found", G_TYPE_INT64);
}

static void
pv_query_init (PvQuery *self)
{
  self->execution_job = pv_job_new (execute_query, on_executed, free_execution, self);
  self->lookup_job = pv_job_new (find_span, on_span_found, free_lookup, self);
  self->selected_row = PV_NO_QUERY_ROW;
}

PvQuery *
pv_query_new (CaptureTrace *trace)
{
  PvQuery *self = g_object_new (PV_TYPE_QUERY, nullptr);

  self->trace = capture_trace_ref (trace);
  return self;
}

static void
submit_query (PvQuery *self)
{
  Execution execution = { capture_trace_ref (self->trace), g_strdup (self->sql) };

  pv_job_submit (self->execution_job, g_memdup2 (&execution, sizeof execution));
}

void
pv_query_run (PvQuery *self, const char *sql)
{
  pv_job_cancel (self->execution_job);
  pv_job_cancel (self->lookup_job);
  g_clear_pointer (&self->result, pv_query_result_unref);
  self->selected_row = PV_NO_QUERY_ROW;
  self->n_pending_steps = 0;

  pv_set_string (&self->sql, sql);
  if (sql != nullptr)
    submit_query (self);
  g_signal_emit (self, changed_signal, 0);
}

void
pv_query_refresh (PvQuery *self)
{
  if (self->sql != nullptr && !pv_query_is_running (self) && self->selected_row == PV_NO_QUERY_ROW &&
      g_get_monotonic_time () >= self->next_refresh_us)
    submit_query (self);
}

const char *
pv_query_get_sql (PvQuery *self)
{
  return self->sql;
}

bool
pv_query_is_running (PvQuery *self)
{
  return pv_job_is_busy (self->execution_job);
}

bool
pv_query_is_busy (PvQuery *self)
{
  return pv_query_is_running (self) || pv_job_is_busy (self->lookup_job);
}

const PvQueryResult *
pv_query_get_result (PvQuery *self)
{
  return self->result;
}

guint
pv_query_get_selected_row (PvQuery *self)
{
  return self->selected_row;
}

void
pv_query_select_row (PvQuery *self, guint row)
{
  if (self->result == nullptr || row >= self->result->row_count)
    return;

  /* A pending refresh would replace the row. */
  pv_job_cancel (self->execution_job);
  pv_job_cancel (self->lookup_job);
  self->selected_row = row;
  g_signal_emit (self, row_selected_signal, 0);

  pv_job_submit (self->lookup_job,
                 g_memdup2 (&(Lookup){ pv_query_result_ref (self->result), row }, sizeof (Lookup)));
}

void
pv_query_step (PvQuery *self, int n_rows)
{
  self->n_pending_steps += n_rows;
  if (self->result == nullptr)
    return;

  int64_t row_count = self->result->row_count;
  int64_t row =
      self->selected_row != PV_NO_QUERY_ROW ? (int64_t) self->selected_row : -(self->n_pending_steps > 0);

  if (self->n_pending_steps != 0 && row_count > 0)
    pv_query_select_row (self, (guint) (((row + self->n_pending_steps) % row_count + row_count) % row_count));
  self->n_pending_steps = 0;
}
