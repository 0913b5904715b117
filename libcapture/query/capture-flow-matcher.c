/* Implements capture-flow-matcher-private.h. A group is a set of outgoing ends and the incoming ends that
 * take them. It is identified by the index of its first incoming end. */
#include "capture-flow-matcher-private.h"

#include "trace/capture-trace-internal.h"

constexpr guint NONE = G_MAXUINT;

typedef struct
{
  guint process;
  guint group;        /* or NONE */
  guint next_own;     /* the index of the next end of its process, or NONE */
  guint next_own_out; /* the same for the next outgoing end */
  guint previous_own; /* the same for the previous end */
  guint
      next_in_group; /* links the outgoing ends of a group from its first incoming end, the last one first */

  /* For the first incoming end of a group. */
  guint n_out;
  guint n_in;
  bool crosses_processes;
} Node;

struct _CaptureFlowMatcher
{
  CaptureCatalog *catalog;
  GArray *processes; /* guint, by thread */
  GArray *gaps;      /* disjoint CaptureInterval entries in which ends may be missing, by time */
  GArray *nodes;
  GArray *pending; /* the indexes of the outgoing ends that no incoming end has taken */
};

static int
compare_losses (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const CaptureLoss *) a)->from_ns, ((const CaptureLoss *) b)->from_ns);
}

static GArray *
list_gaps (CaptureCatalog *catalog)
{
  g_autoptr (GArray) losses = capture_catalog_list_losses (catalog, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX);
  GArray *gaps = g_array_new (false, false, sizeof (CaptureInterval));

  g_array_sort (losses, compare_losses);
  for (guint i = 0; i < losses->len; i++)
    {
      const CaptureLoss *loss = &g_array_index (losses, CaptureLoss, i);
      CaptureInterval *last = gaps->len > 0 ? &g_array_index (gaps, CaptureInterval, gaps->len - 1) : nullptr;

      /* A loss without any count has records of unknown kinds. */
      if (loss->records.by_kind[CAPTURE_LOST_OTHER] == 0 &&
          (loss->n_lost > 0 || capture_lost_records_sum (&loss->records) > 0))
        continue;

      if (last != nullptr && loss->from_ns <= last->max_ns)
        last->max_ns = MAX (last->max_ns, loss->to_ns);
      else
        g_array_append_vals (gaps, &(CaptureInterval){ loss->from_ns, loss->to_ns }, 1);
    }

  return gaps;
}

CaptureFlowMatcher *
capture_flow_matcher_new (CaptureTrace *trace)
{
  CaptureFlowMatcher *self = g_new (CaptureFlowMatcher, 1);

  *self = (CaptureFlowMatcher){ trace->catalog, g_array_new (false, false, sizeof (guint)),
                                list_gaps (trace->catalog), g_array_new (false, false, sizeof (Node)),
                                g_array_new (false, false, sizeof (guint)) };
  return self;
}

void
capture_flow_matcher_free (CaptureFlowMatcher *self)
{
  g_array_unref (self->processes);
  g_array_unref (self->gaps);
  g_array_unref (self->nodes);
  g_array_unref (self->pending);
  g_free (self);
}

static guint
get_process (CaptureFlowMatcher *self, guint thread_id)
{
  CaptureThread thread;

  while (self->processes->len <= thread_id &&
         capture_catalog_get_thread (self->catalog, self->processes->len, &thread))
    g_array_append_val (self->processes, thread.process);

  return thread_id < self->processes->len ? g_array_index (self->processes, guint, thread_id)
                                          : CAPTURE_NO_PROCESS;
}

static bool
crosses_gap (const CaptureFlowMatcher *self, int64_t from_ns, int64_t to_ns)
{
  guint low = 0;

  for (guint high = self->gaps->len; low < high;)
    {
      guint middle = low + (high - low) / 2;

      if (g_array_index (self->gaps, CaptureInterval, middle).max_ns <= from_ns)
        low = middle + 1;
      else
        high = middle;
    }

  return low < self->gaps->len && g_array_index (self->gaps, CaptureInterval, low).min_ns < to_ns;
}

static Node *
link_nodes (CaptureFlowMatcher *self, const CaptureFlowEnd *ends, guint n_ends)
{
  Node *nodes = (Node *) (void *) g_array_set_size (self->nodes, n_ends)->data;

  for (guint i = n_ends; i-- > 0;)
    {
      guint next = i + 1;

      nodes[i] = (Node){ get_process (self, ends[i].thread), NONE, NONE, NONE, NONE, NONE };
      while (next < n_ends && nodes[next].process != nodes[i].process)
        next++;
      if (next == n_ends)
        continue;

      nodes[i].next_own = next;
      nodes[i].next_own_out = ends[next].direction == CAPTURE_FLOW_OUT ? next : nodes[next].next_own_out;
      nodes[next].previous_own = i;
    }

  return nodes;
}

/* Whether the process of @out takes it. If the process of @in sends first, that is a reply instead. */
static bool
is_taken_locally (const CaptureFlowEnd *ends, const Node *out, const Node *in)
{
  return out->next_own != NONE && ends[out->next_own].direction == CAPTURE_FLOW_IN &&
         out->next_own < in->next_own_out;
}

/* Moves pending ends to the group of the incoming end at @index. Returns whether there were any. */
static bool
take_pending (CaptureFlowMatcher *self, const CaptureFlowEnd *ends, Node *nodes, guint index, bool is_local)
{
  Node *in = &nodes[index];
  guint n_kept = 0;

  for (guint i = 0; i < self->pending->len; i++)
    {
      guint out_index = g_array_index (self->pending, guint, i);
      Node *out = &nodes[out_index];

      if (is_local ? out->process != in->process : is_taken_locally (ends, out, in))
        {
          g_array_index (self->pending, guint, n_kept++) = out_index;
          continue;
        }

      out->group = index;
      out->next_in_group = in->next_in_group;
      in->next_in_group = out_index;
      in->n_out++;
    }

  g_array_set_size (self->pending, n_kept);
  in->crosses_processes = !is_local;
  return in->n_out > 0;
}

static void
assign_groups (CaptureFlowMatcher *self, const CaptureFlowEnd *ends, Node *nodes, guint n_ends)
{
  guint last_crossing = NONE; /* the latest group, if it crosses processes */

  g_array_set_size (self->pending, 0);
  for (guint i = 0; i < n_ends; i++)
    {
      Node *node = &nodes[i];

      if (ends[i].direction == CAPTURE_FLOW_OUT)
        {
          g_array_append_val (self->pending, i);
          continue;
        }

      if (take_pending (self, ends, nodes, i, true) || take_pending (self, ends, nodes, i, false))
        {
          node->group = i;
          last_crossing = node->crosses_processes ? i : NONE;
        }
      else if (last_crossing != NONE)
        node->group = last_crossing;
      else if (node->previous_own != NONE)
        node->group = nodes[node->previous_own].group;

      if (node->group != NONE)
        nodes[node->group].n_in++;
    }
}

/* Whether the group of @in has a later outgoing end on the thread of the one at @out_index. */
static bool
is_superseded (const CaptureFlowEnd *ends, const Node *nodes, const Node *group, guint out_index)
{
  for (guint i = group->next_in_group; i != out_index; i = nodes[i].next_in_group)
    if (ends[i].thread == ends[out_index].thread)
      return true;

  return false;
}

/* An importer has paired these, so several arrows have one id only if they are identical. */
static bool
pair_imported_ends (const CaptureFlowEnd *ends,
                    guint first_index,
                    guint end_index,
                    CaptureFlowFunc func,
                    gpointer user_data)
{
  for (guint in = 0, out = 0; in < end_index; in++)
    {
      while (out < in && ends[out].direction != CAPTURE_FLOW_OUT)
        out++;
      if (ends[in].direction != CAPTURE_FLOW_IN || out == in)
        continue;

      if (in >= first_index && !func (&(CaptureFlow){ ends[out], ends[in] }, user_data))
        return false;
      out++;
    }

  return true;
}

bool
capture_flow_matcher_pair_ends (CaptureFlowMatcher *self,
                                const GArray *end_array,
                                guint first_index,
                                guint end_index,
                                CaptureFlowFunc func,
                                gpointer user_data)
{
  const CaptureFlowEnd *ends = (const CaptureFlowEnd *) (void *) end_array->data;

  if (end_array->len < 2)
    return true;
  if (ends[0].is_imported)
    return pair_imported_ends (ends, first_index, end_index, func, user_data);

  Node *nodes = link_nodes (self, ends, end_array->len);
  assign_groups (self, ends, nodes, end_array->len);

  for (guint in = first_index; in < end_index; in++)
    {
      if (ends[in].direction != CAPTURE_FLOW_IN || nodes[in].group == NONE)
        continue;

      const Node *group = &nodes[nodes[in].group];
      if (group->n_out > 1 && group->n_in > 1)
        continue;

      for (guint out = group->next_in_group; out != NONE; out = nodes[out].next_in_group)
        if (!is_superseded (ends, nodes, group, out) &&
            !crosses_gap (self, ends[out].time_ns, ends[in].time_ns) &&
            !func (&(CaptureFlow){ ends[out], ends[in] }, user_data))
          return false;
    }

  return true;
}
