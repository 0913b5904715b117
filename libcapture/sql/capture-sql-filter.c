#include "capture-sql-filter-private.h"

#include <math.h>

CaptureSqlFilter
capture_sql_filter_for_table (CaptureSqlSnapshot *snapshot, const CaptureSqlTable *table)
{
  return (CaptureSqlFilter){
    .snapshot = snapshot,
    .spans = { CAPTURE_SPAN_BOUNDS_ALL, capture_sql_table_get_event_kinds (table),
               .excluded_flags = CAPTURE_SPAN_PLACEHOLDER },
    .pid = CAPTURE_INTERVAL_ALL,
    .tid = CAPTURE_INTERVAL_ALL,
    .thread_id = CAPTURE_INTERVAL_ALL,
    .depth = CAPTURE_INTERVAL_ALL,
    .id = CAPTURE_INTERVAL_ALL,
    .ancestor_id = CAPTURE_INTERVAL_ALL,
  };
}

void
capture_sql_filter_clear (CaptureSqlFilter *self)
{
  g_clear_pointer (&self->events, capture_event_set_unref);
}

static bool
is_event_field (CaptureSqlField field)
{
  return field == CAPTURE_FIELD_NAME || field == CAPTURE_FIELD_GROUP || field == CAPTURE_FIELD_KIND;
}

double
capture_sql_filter_estimate_selectivity (CaptureSqlField field, int operator)
{
  bool is_equality = operator == SQLITE_INDEX_CONSTRAINT_EQ;
  bool is_range = operator == SQLITE_INDEX_CONSTRAINT_GT || operator == SQLITE_INDEX_CONSTRAINT_GE ||
                  operator == SQLITE_INDEX_CONSTRAINT_LT || operator == SQLITE_INDEX_CONSTRAINT_LE;
  bool is_pattern = operator == SQLITE_INDEX_CONSTRAINT_LIKE || operator == SQLITE_INDEX_CONSTRAINT_GLOB;

  if (is_event_field (field))
    return is_equality ? 0.2 : is_pattern ? 0.5 : 1;

  switch (field)
    {
    case CAPTURE_FIELD_ID:
    case CAPTURE_FIELD_SAMPLE_ID:
      return is_equality ? 1e-7 : 1;
    case CAPTURE_FIELD_PARENT_ID:
    case CAPTURE_FIELD_STALL_ID:
      return is_equality ? 1e-6 : 1;
    case CAPTURE_FIELD_START:
    case CAPTURE_FIELD_END:
      return is_equality ? 1e-5 : is_range ? 0.03 : 1;
    case CAPTURE_FIELD_DURATION:
    case CAPTURE_FIELD_TID:
    case CAPTURE_FIELD_THREAD_ID:
      return is_equality || is_range ? 0.2 : 1;
    case CAPTURE_FIELD_PID:
    case CAPTURE_FIELD_DEPTH:
      return is_equality || is_range ? 0.8 : 1;
    default:
      return 1;
    }
}

bool
capture_sql_filter_accepts_list (CaptureSqlField field)
{
  return is_event_field (field) || field == CAPTURE_FIELD_DURATION || field == CAPTURE_FIELD_DEPTH;
}

CaptureEventSet *
capture_sql_filter_get_events (CaptureSqlFilter *self)
{
  CaptureCatalog *catalog = self->snapshot->catalog;

  if (self->events != nullptr)
    return self->events;

  self->events =
      capture_event_set_new_empty (self->snapshot->trace, capture_catalog_get_totals (catalog).n_events);
  for (guint id = 0; id < self->events->n_event_ids; id++)
    {
      const CaptureEvent *event = capture_catalog_get_event (catalog, id);

      self->events->is_member[id] =
          event != nullptr && (self->spans.kinds & CAPTURE_KIND_BIT (event->kind)) != 0;
    }

  self->spans.events = self->events;
  return self->events;
}

/* Adds @operand to the set of @texts. Returns false if it is a number, since whether that equals a text
 * depends on the affinity of its expression, which SQLite does not pass on. */
static bool
add_text (GHashTable *texts, sqlite3_value *operand)
{
  int type = sqlite3_value_type (operand);

  if (type == SQLITE_TEXT)
    g_hash_table_add (texts, g_strdup ((const char *) sqlite3_value_text (operand)));

  return type != SQLITE_INTEGER && type != SQLITE_FLOAT;
}

static bool
matches_text (const char *text, int operator, sqlite3_value *operand, GHashTable *texts)
{
  if (operator == SQLITE_INDEX_CONSTRAINT_LIKE)
    return sqlite3_strlike ((const char *) sqlite3_value_text (operand), text, 0) == 0;
  if (operator == SQLITE_INDEX_CONSTRAINT_GLOB)
    return sqlite3_strglob ((const char *) sqlite3_value_text (operand), text) == 0;

  return g_hash_table_contains (texts, text);
}

static void
constrain_events (CaptureSqlFilter *self,
                  CaptureSqlField field,
                  int operator,
                  sqlite3_value *operand,
                  bool is_list)
{
  g_autoptr (GHashTable) texts = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
  sqlite3_value *element;

  if (is_list)
    {
      int status = sqlite3_vtab_in_first (operand, &element);

      while (status == SQLITE_OK && add_text (texts, element))
        status = sqlite3_vtab_in_next (operand, &element);
      if (status != SQLITE_DONE)
        return;
    }
  else if (operator == SQLITE_INDEX_CONSTRAINT_EQ ? !add_text (texts, operand)
                                                  : sqlite3_value_type (operand) != SQLITE_TEXT)
    return;

  CaptureEventSet *events = capture_sql_filter_get_events (self);
  for (guint id = 0; id < events->n_event_ids; id++)
    if (events->is_member[id])
      {
        const CaptureEvent *event = capture_catalog_get_event (self->snapshot->catalog, id);
        const char *text = field == CAPTURE_FIELD_NAME    ? event->name
                           : field == CAPTURE_FIELD_GROUP ? event->group
                                                          : capture_event_get_class (event)->name;

        events->is_member[id] = matches_text (text, operator, operand, texts);
      }
}

static int64_t
convert_saturated (double value)
{
  return value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : (int64_t) value;
}

/* Returns an interval of the integers that satisfy the comparison with @operand, which has had numeric
 * affinity applied. */
static CaptureInterval
solve_comparison (int operator, sqlite3_value *operand)
{
  int type = sqlite3_value_type (operand);
  bool has_min = operator != SQLITE_INDEX_CONSTRAINT_LT && operator != SQLITE_INDEX_CONSTRAINT_LE;
  bool has_max = operator != SQLITE_INDEX_CONSTRAINT_GT && operator != SQLITE_INDEX_CONSTRAINT_GE;

  /* A text or a blob is greater than every number. */
  if (type != SQLITE_INTEGER && type != SQLITE_FLOAT)
    return type == SQLITE_NULL || has_min ? CAPTURE_INTERVAL_EMPTY : CAPTURE_INTERVAL_ALL;

  int64_t min = type == SQLITE_INTEGER ? sqlite3_value_int64 (operand)
                                       : convert_saturated (ceil (sqlite3_value_double (operand)));
  int64_t max = type == SQLITE_INTEGER ? min : convert_saturated (floor (sqlite3_value_double (operand)));

  if (operator == SQLITE_INDEX_CONSTRAINT_GT && min == max && min > INT64_MIN && min < INT64_MAX)
    min++;
  else if (operator == SQLITE_INDEX_CONSTRAINT_LT && min == max && max > INT64_MIN && max < INT64_MAX)
    max--;

  return (CaptureInterval){ has_min ? min : INT64_MIN, has_max ? max : INT64_MAX };
}

static CaptureInterval
find_integers (int operator, sqlite3_value *operand)
{
  if (sqlite3_value_type (operand) != SQLITE_TEXT)
    return solve_comparison (operator, operand);

  /* Affinity is applied in place, and the statement may use the operand again. */
  sqlite3_value *copy = sqlite3_value_dup (operand);
  if (copy == nullptr)
    return CAPTURE_INTERVAL_ALL;

  sqlite3_value_numeric_type (copy);
  CaptureInterval interval = solve_comparison (operator, copy);
  sqlite3_value_free (copy);

  return interval;
}

static CaptureInterval
find_list_hull (sqlite3_value *list)
{
  CaptureInterval hull = CAPTURE_INTERVAL_EMPTY;
  sqlite3_value *element;
  int status = sqlite3_vtab_in_first (list, &element);

  for (; status == SQLITE_OK; status = sqlite3_vtab_in_next (list, &element))
    {
      CaptureInterval interval = find_integers (SQLITE_INDEX_CONSTRAINT_EQ, element);

      if (interval.min_ns <= interval.max_ns)
        hull = (CaptureInterval){ MIN (hull.min_ns, interval.min_ns), MAX (hull.max_ns, interval.max_ns) };
    }

  return status == SQLITE_DONE ? hull : CAPTURE_INTERVAL_ALL;
}

void
capture_sql_filter_add_constraint (CaptureSqlFilter *self,
                                   CaptureSqlField field,
                                   int operator,
                                   sqlite3_value *operand,
                                   bool is_list)
{
  if (is_event_field (field))
    {
      constrain_events (self, field, operator, operand, is_list);
      return;
    }

  CaptureInterval interval = is_list ? find_list_hull (operand) : find_integers (operator, operand);
  switch (field)
    {
    case CAPTURE_FIELD_ID:
    case CAPTURE_FIELD_SAMPLE_ID:
      capture_interval_intersect (&self->id, interval);
      break;
    case CAPTURE_FIELD_PARENT_ID:
    case CAPTURE_FIELD_STALL_ID:
      capture_interval_intersect (&self->ancestor_id, interval);
      break;
    case CAPTURE_FIELD_START:
      capture_interval_intersect (&self->spans.bounds.start, interval);
      break;
    case CAPTURE_FIELD_END:
      capture_interval_intersect (&self->spans.bounds.end, interval);
      self->spans.excluded_flags |= CAPTURE_SPAN_OPEN;
      break;
    case CAPTURE_FIELD_DURATION:
      capture_interval_intersect (&self->spans.bounds.duration, interval);
      self->spans.excluded_flags |= CAPTURE_SPAN_OPEN | CAPTURE_SPAN_END_LOST;
      break;
    case CAPTURE_FIELD_DEPTH:
      capture_interval_intersect (&self->depth, interval);
      break;
    default:
      capture_interval_intersect (field == CAPTURE_FIELD_PID   ? &self->pid
                                  : field == CAPTURE_FIELD_TID ? &self->tid
                                                               : &self->thread_id,
                                  interval);
      self->has_thread_constraint = true;
    }
}

bool
capture_sql_filter_admits_thread (const CaptureSqlFilter *self, guint thread_id)
{
  const CaptureSqlThread *thread = capture_sql_snapshot_get_thread (self->snapshot, thread_id);

  return thread != nullptr && capture_interval_contains (self->thread_id, thread_id) &&
         capture_interval_contains (self->tid, thread->tid) &&
         capture_interval_contains (self->pid, thread->pid);
}
