/* Pairs the begins and ends of the threads that are misnested, or that also have complete spans.
 *
 * An end that names an outer zone displaces the zones inside it. A displaced zone keeps its true end if that
 * arrives later, and is otherwise cut where it was displaced. An end that precedes its begin at the same time
 * makes a span of length 0. Whether an end belongs to a displaced zone or to an open one of the same name,
 * and whether an early end belongs to the next begin, depends on the ends that follow. So an earlier pass
 * computes each name's balance of begins over ends.
 *
 * It reads the edges up to three times. Memory is proportional to the open zones and to the names of the
 * misnested threads. */
#include "config.h"

#include "capture-edge-pool-private.h"

#include <glib/gi18n-lib.h>

/* Past these limits, a displaced zone is cut immediately and an early end is unmatched. */
#define MAX_NAME_STATES (1U << 19)
#define MAX_WAITING_EDGES (1U << 17)

/* The state of one name, in any group, on one misnested thread. */
typedef struct
{
  uint64_t key;
  int64_t balance; /* the begins minus the named ends, so far */

  /* These are set by the earlier pass. The minimum is sampled after the last edge of each timestamp. */
  int64_t final_balance;
  int64_t min_balance;
  int64_t min_ns; /* the last time at which the balance is @min_balance */
  int64_t last_ns;

  GArray *displaced;  /* CaptureImportEdge, the innermost last; or nullptr */
  GArray *early_ends; /* the unmatched ends of one timestamp; or nullptr */
} NameState;

typedef struct
{
  CaptureEventAssembler *assembler;
  CaptureEdgePool pool;
  GArray **stacks; /* by thread: CaptureImportEdge, or nullptr if it needs no pairing */
  GHashTable *names;
  GPtrArray *name_list; /* owns the states, in the order of their first edges */
  guint n_waiting;      /* displaced zones and early ends */
} Pairer;

static void
begin_pass (CaptureEventAssembler *assembler, CaptureQueueMerge *merge)
{
  capture_queue_merge_init (merge, assembler, 1U << CAPTURE_QUEUE_EDGES, _ ("Pairing begins with ends"));
}

static bool
is_misnested (CaptureEventAssembler *assembler, guint thread)
{
  return capture_event_assembler_get_thread (assembler, thread)->nesting.is_misnested;
}

/* The first check saw the edges in file order. Most threads that failed it pass in time order. Returns
 * whether any thread is still misnested. */
static bool
recheck_nesting (CaptureEventAssembler *assembler)
{
  g_autofree bool *has_failed = g_new0 (bool, assembler->threads->len);
  const CaptureSortRecord *record;
  CaptureQueueMerge merge;
  bool has_failure = false;

  assembler->n_checked = 0;
  for (guint i = 0; i < assembler->threads->len; i++)
    {
      CaptureNestingCheck *check = &capture_event_assembler_get_thread (assembler, i)->nesting;

      has_failure |= has_failed[i] = check->is_misnested;
      *check = (CaptureNestingCheck){ check->names, .capacity = check->capacity, .last_ns = INT64_MIN };
    }
  if (!has_failure)
    return false;

  begin_pass (assembler, &merge);
  while ((record = capture_queue_merge_next (&merge)) != nullptr)
    if (has_failed[record->thread])
      capture_event_assembler_check_nesting (assembler, record);

  for (guint i = 0; i < assembler->threads->len; i++)
    if (is_misnested (assembler, i))
      return true;

  return false;
}

/* Returns nullptr if the thread is not misnested, for an unnamed end, and past MAX_NAME_STATES. */
static NameState *
get_name_state (Pairer *self, guint thread, guint name)
{
  if (name == CAPTURE_IMPORT_NO_NAME || !is_misnested (self->assembler, thread))
    return nullptr;

  uint64_t key = (uint64_t) thread * self->assembler->names->len +
                 capture_event_assembler_get_name (self->assembler, name)->ungrouped_id;
  NameState *state = g_hash_table_lookup (self->names, &key);

  if (state == nullptr && self->name_list->len < MAX_NAME_STATES)
    {
      state = g_new (NameState, 1);
      *state = (NameState){ key, .min_ns = INT64_MIN, .last_ns = INT64_MIN };
      g_hash_table_add (self->names, state);
      g_ptr_array_add (self->name_list, state);
    }

  return state;
}

static void
sample_balance (NameState *state)
{
  if (state->final_balance <= state->min_balance)
    {
      state->min_balance = state->final_balance;
      state->min_ns = state->last_ns;
    }
}

static void
compute_balances (Pairer *self)
{
  const CaptureSortRecord *record;
  CaptureQueueMerge merge;

  begin_pass (self->assembler, &merge);
  while ((record = capture_queue_merge_next (&merge)) != nullptr)
    {
      NameState *state = get_name_state (self, record->thread, record->name);

      if (state == nullptr)
        continue;
      if (record->major != state->last_ns)
        sample_balance (state);
      state->last_ns = record->major;
      state->final_balance += record->kind == CAPTURE_RECORD_BEGIN ? 1 : -1;
    }
}

/* Whether the ends after @time_ns outnumber the begins at some point, so that one is left for an open zone.
 */
static bool
has_spare_end (const NameState *state, int64_t time_ns)
{
  return state != nullptr && (state->final_balance < state->balance ||
                              (state->min_ns >= time_ns && state->min_balance < state->balance));
}

/* Queues a zone that nests. A thread without complete spans keeps its edges, whose order decides the parent
 * of a zone of length 0. */
static void
queue_zone (Pairer *self,
            const CaptureImportEdge *begin,
            const CaptureSortRecord *end,
            CaptureStringView end_args,
            bool is_cut)
{
  CaptureSortRecord span = { .minor = -end->major,
                             .kind = is_cut ? CAPTURE_RECORD_CUT_SPAN : CAPTURE_RECORD_SPAN };

  if (!capture_event_assembler_is_mixed (self->assembler, begin->thread))
    {
      span.minor = CAPTURE_MINOR_EDGE;
      span.kind = is_cut ? CAPTURE_RECORD_CUT_BEGIN : CAPTURE_RECORD_PAIRED_BEGIN;
      if (end->major != CAPTURE_IMPORT_NO_END)
        capture_external_sort_add (self->assembler->sort_queues[CAPTURE_QUEUE_EVENTS],
                                   &(CaptureSortRecord){ .major = end->major,
                                                         .minor = CAPTURE_MINOR_EDGE,
                                                         .order = end->order,
                                                         .thread = begin->thread,
                                                         .name = CAPTURE_IMPORT_NO_NAME,
                                                         .kind = CAPTURE_RECORD_PAIRED_END },
                                   nullptr);
    }

  if (is_cut)
    capture_event_assembler_warn (self->assembler, CAPTURE_DIAGNOSTIC_IMPORT_SPAN_CUT, begin->name);
  capture_edge_pool_queue_span (&self->pool, begin, span, end_args);
}

static void
queue_displaced_zone (Pairer *self, const CaptureImportEdge *begin, const CaptureSortRecord *end)
{
  CaptureSortRecord cut = { .major = begin->cut_ns, .order = begin->cut_order };

  if (end == nullptr)
    queue_zone (self, begin, &cut, CAPTURE_NO_ARGS, true);
  else if (end->major == begin->cut_ns)
    queue_zone (self, begin, &cut, capture_sort_record_get_args (end), false);
  else if (capture_event_assembler_is_mixed (self->assembler, begin->thread))
    queue_zone (self, begin, end, capture_sort_record_get_args (end), false);
  else
    {
      capture_event_assembler_warn (self->assembler, CAPTURE_DIAGNOSTIC_IMPORT_SPAN_OVERLAP, begin->name);
      capture_edge_pool_queue_span (&self->pool, begin,
                                    (CaptureSortRecord){ .minor = CAPTURE_MINOR_EDGE,
                                                         .value = end->major,
                                                         .other_thread = begin->thread,
                                                         .kind = CAPTURE_RECORD_FREE },
                                    capture_sort_record_get_args (end));
    }
}

static void
push_waiting_edge (Pairer *self, GArray **edges, const CaptureImportEdge *edge)
{
  if (*edges == nullptr)
    *edges = g_array_new (false, false, sizeof *edge);
  g_array_append_vals (*edges, edge, 1);
  self->n_waiting++;
}

static CaptureImportEdge
pop_waiting_edge (Pairer *self, GArray *edges)
{
  self->n_waiting--;
  return capture_edge_array_take (edges, edges->len - 1);
}

/* Returns nullptr if @edges is nullptr or empty. */
static const CaptureImportEdge *
get_last_edge (const GArray *edges)
{
  return edges != nullptr && edges->len > 0 ? &g_array_index (edges, CaptureImportEdge, edges->len - 1)
                                            : nullptr;
}

/* Counts the early ends before @time_ns as unmatched. */
static void
discard_early_ends (Pairer *self, NameState *state, int64_t time_ns)
{
  while (get_last_edge (state->early_ends) != nullptr && get_last_edge (state->early_ends)->time_ns < time_ns)
    {
      CaptureImportEdge end = pop_waiting_edge (self, state->early_ends);

      capture_event_assembler_warn_unmatched_end (self->assembler, end.name);
      capture_edge_pool_remove (&self->pool, &end);
    }
}

static void
begin_zone (Pairer *self, GArray *stack, NameState *state, const CaptureSortRecord *record)
{
  if (!capture_event_assembler_check_limits (self->assembler, record->name, stack->len,
                                             self->pool.n_edges - self->n_waiting))
    return;

  CaptureImportEdge begin = capture_edge_pool_add (&self->pool, record, record->major);

  if (state == nullptr || get_last_edge (state->early_ends) == nullptr ||
      has_spare_end (state, record->major))
    {
      g_array_append_val (stack, begin);
      return;
    }

  CaptureImportEdge end = pop_waiting_edge (self, state->early_ends);

  queue_zone (self, &begin, &(CaptureSortRecord){ .major = begin.time_ns, .order = begin.order + 1 },
              (CaptureStringView){ end.args, end.args_size }, false);
  capture_edge_pool_remove (&self->pool, &end);
}

/* Zones that begin simultaneously may be in any order in the file. So while the next inner zone of the one at
 * @index is such a zone and will have an end, the two are swapped. Returns the new index. */
static guint
move_inwards (Pairer *self, GArray *stack, guint index, int64_t time_ns)
{
  for (; index + 1 < stack->len; index++)
    {
      CaptureImportEdge *edges = &g_array_index (stack, CaptureImportEdge, index);
      CaptureImportEdge outer = edges[0];

      if (edges[1].time_ns != outer.time_ns ||
          !has_spare_end (get_name_state (self, outer.thread, edges[1].name), time_ns))
        break;

      edges[0] = edges[1];
      edges[0].order = outer.order;
      outer.order = edges[1].order;
      edges[1] = outer;
    }

  return index;
}

/* Returns the index of the first of the zones above @index that begin at @time_ns and will have ends. They
 * follow a zone that ends at that time, although the file lists their begins first. */
static guint
find_successors (Pairer *self, GArray *stack, guint index, int64_t time_ns)
{
  guint first = stack->len;

  for (; first > index + 1; first--)
    {
      const CaptureImportEdge *begin = &g_array_index (stack, CaptureImportEdge, first - 1);

      if (begin->time_ns != time_ns ||
          !has_spare_end (get_name_state (self, begin->thread, begin->name), time_ns))
        break;
    }

  return first;
}

static void
close_zone (Pairer *self, GArray *stack, guint index, const CaptureSortRecord *end)
{
  index = move_inwards (self, stack, index, end->major);

  guint first_successor = find_successors (self, stack, index, end->major);
  CaptureSortRecord position = { .major = end->major, .order = end->order };

  if (first_successor < stack->len)
    position.order = g_array_index (stack, CaptureImportEdge, first_successor).order - 1;

  for (guint i = index + 1; i < first_successor; i++)
    {
      CaptureImportEdge *inner = &g_array_index (stack, CaptureImportEdge, i);
      NameState *state = get_name_state (self, inner->thread, inner->name);

      inner->cut_ns = position.major;
      inner->cut_order = position.order;
      if (state != nullptr && self->n_waiting < MAX_WAITING_EDGES)
        push_waiting_edge (self, &state->displaced, inner);
      else
        queue_displaced_zone (self, inner, nullptr);
    }

  queue_zone (self, &g_array_index (stack, CaptureImportEdge, index), &position,
              capture_sort_record_get_args (end), false);
  g_array_remove_range (stack, index, first_successor - index);
}

static void
end_zone (Pairer *self, GArray *stack, NameState *state, const CaptureSortRecord *end)
{
  const CaptureImportEdge *displaced = state != nullptr ? get_last_edge (state->displaced) : nullptr;
  const CaptureImportEdge *open = nullptr;
  guint index = stack->len;

  while (open == nullptr && index-- > 0)
    if (capture_event_assembler_can_close (self->assembler, end->name,
                                           g_array_index (stack, CaptureImportEdge, index).name))
      open = &g_array_index (stack, CaptureImportEdge, index);

  /* A displaced zone may have no end, as after a longjmp. So it does not take the last end of an outer zone.
   */
  if (displaced != nullptr &&
      (open == nullptr || ((open->time_ns != displaced->time_ns ? open->time_ns < displaced->time_ns
                                                                : open->order < displaced->order) &&
                           (end->major == displaced->cut_ns || has_spare_end (state, end->major)))))
    {
      CaptureImportEdge begin = pop_waiting_edge (self, state->displaced);

      queue_displaced_zone (self, &begin, end);
    }
  else if (open != nullptr)
    close_zone (self, stack, index, end);
  else if (state != nullptr && self->n_waiting < MAX_WAITING_EDGES)
    {
      CaptureImportEdge early_end = capture_edge_pool_add (&self->pool, end, end->major);

      push_waiting_edge (self, &state->early_ends, &early_end);
    }
  else
    capture_event_assembler_warn_unmatched_end (self->assembler, end->name);
}

static void
pair_edges (Pairer *self)
{
  const CaptureSortRecord *record;
  CaptureQueueMerge merge;

  begin_pass (self->assembler, &merge);
  while ((record = capture_queue_merge_next (&merge)) != nullptr)
    {
      GArray *stack = self->stacks[record->thread];
      NameState *state = get_name_state (self, record->thread, record->name);

      if (state != nullptr)
        {
          state->balance += record->kind == CAPTURE_RECORD_BEGIN ? 1 : -1;
          discard_early_ends (self, state, record->major);
        }
      if (stack != nullptr)
        (record->kind == CAPTURE_RECORD_BEGIN ? begin_zone : end_zone) (self, stack, state, record);
    }
}

static void
finish_name (Pairer *self, NameState *state)
{
  discard_early_ends (self, state, INT64_MAX);
  while (get_last_edge (state->displaced) != nullptr)
    {
      CaptureImportEdge begin = pop_waiting_edge (self, state->displaced);

      queue_displaced_zone (self, &begin, nullptr);
    }

  g_clear_pointer (&state->displaced, g_array_unref);
  g_clear_pointer (&state->early_ends, g_array_unref);
}

static void
finish_thread (Pairer *self, GArray *stack)
{
  for (guint i = 0; i < stack->len; i++)
    queue_zone (self, &g_array_index (stack, CaptureImportEdge, i),
                &(CaptureSortRecord){ .major = CAPTURE_IMPORT_NO_END }, CAPTURE_NO_ARGS, false);
  g_array_unref (stack);
}

void
capture_event_assembler_pair_edges (CaptureEventAssembler *assembler)
{
  g_autofree GArray **stacks = g_new0 (GArray *, assembler->threads->len);
  g_autoptr (GHashTable) names = g_hash_table_new (g_int64_hash, g_int64_equal);
  g_autoptr (GPtrArray) name_list = g_ptr_array_new_with_free_func (g_free);
  Pairer self = { assembler, { assembler }, stacks, names, name_list };
  bool is_needed = false;

  if (recheck_nesting (assembler))
    compute_balances (&self);

  for (guint i = 0; i < assembler->threads->len; i++)
    if (capture_event_assembler_needs_pairing (assembler, i))
      {
        stacks[i] = g_array_new (false, false, sizeof (CaptureImportEdge));
        is_needed = true;
      }
  if (!is_needed)
    return;

  pair_edges (&self);
  for (guint i = 0; i < name_list->len; i++)
    finish_name (&self, name_list->pdata[i]);
  for (guint i = 0; i < assembler->threads->len; i++)
    if (stacks[i] != nullptr)
      finish_thread (&self, stacks[i]);
}
