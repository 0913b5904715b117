/* Implements capture-path-estimate-private.h. */
#include "capture-path-estimate-private.h"

/* Beyond these limits, a call gets a node only if its callee has none. */
static constexpr double MIN_NODE_SHARE = 1e-4;
static constexpr guint MAX_NODE_COUNT = 200000;
static constexpr guint MAX_DEPTH = 200;
static constexpr uint64_t MAX_VISIT_COUNT = 20000000;

/* Index 0 is the root, so 0 also stands for no node. */
typedef struct
{
  guint function;
  guint parent;
  guint first_child;
  guint next;
  guint depth;
  double time_ns;
} Node;

typedef struct
{
  guint node_count; /* of those that have not been written */
  guint heaviest_node;
  double time_ns;  /* of those nodes */
  int64_t self_ns; /* that has not been written */
  bool is_written;
} Usage;

typedef struct
{
  const CaptureGraphFunction *functions;
  Usage *usages;
  GArray *nodes;
  guint expanded_count;
  uint64_t visit_count;
  double min_node_ns;
} Tree;

static Node *
get_node (const Tree *self, guint index)
{
  return &g_array_index (self->nodes, Node, index);
}

static void
add_node (Tree *self, guint parent_index, guint function, double time_ns)
{
  Node *parent = get_node (self, parent_index);
  Node node = { function, parent_index, 0, parent->first_child, parent->depth + 1, MAX (time_ns, 1e-3) };
  Usage *usage = &self->usages[function];

  if (usage->node_count++ == 0 || node.time_ns > get_node (self, usage->heaviest_node)->time_ns)
    usage->heaviest_node = self->nodes->len;
  usage->time_ns += node.time_ns;
  parent->first_child = self->nodes->len;
  g_array_append_val (self->nodes, node);
}

static bool
is_on_path (const Tree *self, guint index, guint function)
{
  while (index != 0 && get_node (self, index)->function != function)
    index = get_node (self, index)->parent;

  return index != 0;
}

/* With @adds_missing, adds the callees that have no node, instead of those that are above the threshold. */
static void
expand_node (Tree *self, guint index, bool adds_missing)
{
  Node node = *get_node (self, index);
  const CaptureGraphFunction *function = &self->functions[node.function];
  const CaptureGraphCall *calls = (const CaptureGraphCall *) function->calls->data;
  double calls_ns = 1;

  if (node.depth >= MAX_DEPTH)
    return;

  /* Indirect recursion makes the calls add up to more than their caller. */
  for (guint i = 0; i < function->calls->len; i++)
    calls_ns += calls[i].callee != node.function ? calls[i].time_ns : 0;

  double scale = node.time_ns / MAX ((double) function->time_ns, calls_ns + (double) function->self_ns);
  self->visit_count += function->calls->len;
  for (guint i = 0; i < function->calls->len; i++)
    if (adds_missing
            ? self->usages[calls[i].callee].node_count == 0
            : scale * calls[i].time_ns >= self->min_node_ns && !is_on_path (self, index, calls[i].callee))
      add_node (self, index, calls[i].callee, scale * calls[i].time_ns);
}

/* Gives a node to each function that the nodes from expanded_count on can reach. */
static void
add_missing_callees (Tree *self)
{
  for (; self->expanded_count < self->nodes->len; self->expanded_count++)
    if (self->usages[get_node (self, self->expanded_count)->function].heaviest_node == self->expanded_count)
      expand_node (self, self->expanded_count, true);
}

static void
build_tree (Tree *self, guint function_count)
{
  for (guint i = 0; i < function_count; i++)
    {
      self->usages[i].self_ns = self->functions[i].self_ns;
      self->min_node_ns += MIN_NODE_SHARE * (double) self->functions[i].self_ns;
      if (self->functions[i].root_ns > 0)
        add_node (self, 0, i, self->functions[i].root_ns);
    }

  for (guint i = 1;
       i < self->nodes->len && self->nodes->len < MAX_NODE_COUNT && self->visit_count < MAX_VISIT_COUNT; i++)
    expand_node (self, i, false);

  add_missing_callees (self);
  for (guint i = 0; i < function_count; i++)
    if (self->usages[i].node_count == 0)
      {
        add_node (self, 0, i, (double) self->functions[i].time_ns);
        add_missing_callees (self);
      }
}

static int64_t
take_self_time (Usage *usage, const Node *node)
{
  int64_t self_ns = usage->self_ns;

  if (--usage->node_count > 0 && node->time_ns < usage->time_ns)
    self_ns = MIN (self_ns, (int64_t) ((double) self_ns * (node->time_ns / usage->time_ns)));

  usage->time_ns -= node->time_ns;
  usage->self_ns -= self_ns;
  return self_ns;
}

static void
write_totals (const CaptureGraphFunction *function, CaptureWriter *writer, guint thread, int64_t time_ns)
{
  const CaptureAttribute totals[] = {
    { "function_self_ns", capture_value_from_integer (function->self_ns) },
    { "function_time_ns", capture_value_from_integer (function->time_ns) },
    { "function_calls", capture_value_from_integer ((int64_t) function->call_count) },
  };

  for (guint i = 0; i < G_N_ELEMENTS (totals) - (function->call_count == 0); i++)
    capture_writer_set_zone_attribute (writer, thread, function->site, time_ns, &totals[i]);
}

/* Returns the end of the last child. */
static int64_t
write_children (Tree *self, guint parent, CaptureWriter *writer, guint thread, int64_t time_ns)
{
  for (guint i = get_node (self, parent)->first_child; i != 0; i = get_node (self, i)->next)
    {
      const Node *node = get_node (self, i);
      const CaptureGraphFunction *function = &self->functions[node->function];
      Usage *usage = &self->usages[node->function];

      capture_writer_begin_zone (writer, thread, function->site, time_ns);
      if (!usage->is_written)
        write_totals (function, writer, thread, time_ns);
      usage->is_written = true;

      time_ns = write_children (self, i, writer, thread, time_ns + take_self_time (usage, node));
      capture_writer_end_zone (writer, thread, function->site, time_ns);
    }

  return time_ns;
}

int64_t
capture_path_estimate_write (GArray *functions, CaptureWriter *writer, guint thread)
{
  g_autoptr (GArray) nodes = g_array_new (false, true, sizeof (Node));
  g_autofree Usage *usages = g_new0 (Usage, functions->len);
  Tree self = { (const CaptureGraphFunction *) functions->data, usages, nodes, .expanded_count = 1,
                .min_node_ns = 1 };

  g_array_set_size (nodes, 1);
  build_tree (&self, functions->len);
  return write_children (&self, 0, writer, thread, 0);
}
