/* Selects the sampled stacks that describe some CPU time, and the frame of a stack that is worth naming. */
#include "capture-causes-private.h"

/* A function with this share of the samples is named, unless it is only the common caller of several others.
 */
constexpr double MIN_HOT_SHARE = 0.5;
constexpr double MIN_COMMON_CALLER_SHARE = 0.9;

/* The share that a function needs to be named instead of such a caller. */
constexpr double MIN_CALLEE_SHARE = 0.25;

/* The samples are compared with those of a typical span only if this share of them is in excess of it. */
constexpr double MIN_EXTRA_SHARE = 0.2;

/* CPU time without samples is significant from this share, and this number of sampling periods. */
constexpr double MIN_KERNEL_SHARE = 0.33;
constexpr double MIN_KERNEL_PERIODS = 5;

/* The samples of a node. */
typedef struct
{
  const CaptureEvent *event; /* nullptr at the root */
  double total;
  double self;
  uint32_t heaviest_child;  /* the frame or zone with the highest total, or 0 */
  uint32_t heaviest_sample; /* the child that is a sample and has the highest total, or 0 */
} Weight;

static bool
has_symbol (const char *function)
{
  return *function != '[' && strstr (function, "+0x") == nullptr;
}

static bool
has_any_prefix (const char *text, const char *const *prefixes)
{
  for (; *prefixes != nullptr; prefixes++)
    if (g_str_has_prefix (text, *prefixes))
      return true;

  return false;
}

bool
capture_stack_frame_is_in_program (const CaptureStackFrame *self)
{
  static const char *const library_directories[] = { "/lib", "/usr/lib", nullptr };
  static const char *const libraries[] = { "libc.so",   "libc-",    "libpthread", "libm.so",    "libstdc++",
                                           "libc++.so", "libgcc_s", "ld-",        "libcapture", nullptr };

  /* The standard libraries of these languages are inlined, or linked statically. */
  static const char *const functions[] = { "__",     "_start",   "std::",    "core::", "alloc::",
                                           "<std::", "runtime.", "syscall.", nullptr };
  const char *slash = strrchr (self->module, '/');
  const char *name = slash != nullptr ? slash + 1 : self->module;

  return *self->module != '[' && *self->function != '[' && !has_any_prefix (name, libraries) &&
         !(strstr (name, ".so") != nullptr && has_any_prefix (self->module, library_directories)) &&
         !has_any_prefix (self->function, functions) && !g_str_has_prefix (self->file, "/usr/include/") &&
         strstr (self->file, "/include/c++/") == nullptr;
}

const CaptureStackFrame *
capture_stack_find_program_frame (const GArray *stack, guint first_index)
{
  const CaptureStackFrame *unnamed = nullptr;

  for (guint i = first_index; i < stack->len; i++)
    {
      const CaptureStackFrame *frame = &g_array_index (stack, CaptureStackFrame, i);

      if (!capture_stack_frame_is_in_program (frame))
        continue;
      if (has_symbol (frame->function))
        return frame;
      if (unnamed == nullptr)
        unnamed = frame;
    }

  return unnamed;
}

static bool
has_kind (const Weight *weight, CaptureEventKind kind)
{
  return weight->event != nullptr && weight->event->kind == kind;
}

/* The function that entered the kernel says more than the kernel's own. */
static bool
is_named_function (const Weight *weight)
{
  return has_kind (weight, CAPTURE_EVENT_STACK_FRAME) && has_symbol (weight->event->name) &&
         !g_str_equal (weight->event->group, "[kernel]");
}

/* Sums the totals of the samples into their ancestors. */
static void
sum_weights (const CaptureAggregate *aggregate, Weight *weights)
{
  for (uint32_t i = aggregate->n_nodes - 1; i > 0; i--)
    {
      Weight *parent = &weights[aggregate->nodes[i].parent];
      bool is_sample = has_kind (&weights[i], CAPTURE_EVENT_SAMPLE);
      uint32_t *heaviest = is_sample ? &parent->heaviest_sample : &parent->heaviest_child;

      parent->total += weights[i].total;
      parent->self += is_sample ? weights[i].total : 0;
      if (weights[i].total > (*heaviest != 0 ? weights[*heaviest].total : 0))
        *heaviest = i;
    }
}

static Weight *
count_samples (const CaptureObservedTree *tree)
{
  Weight *weights = g_new0 (Weight, tree->aggregate.n_nodes);

  for (uint32_t i = 1; i < tree->aggregate.n_nodes; i++)
    {
      weights[i].event = capture_observed_tree_get_event (tree, i);
      if (has_kind (&weights[i], CAPTURE_EVENT_SAMPLE))
        weights[i].total = (double) tree->aggregate.nodes[i].durations.count;
    }

  sum_weights (&tree->aggregate, weights);
  return weights;
}

/* Returns @counts less the samples that a typical span has in the same function and call path. */
static Weight *
subtract_typical (const CaptureAggregate *aggregate,
                  const Weight *counts,
                  const CaptureTypicalCauses *typical)
{
  const CaptureAggregate *other = &typical->samples;
  Weight *weights = g_new0 (Weight, aggregate->n_nodes);
  g_autofree uint32_t *matches = g_new0 (uint32_t, aggregate->n_nodes);
  g_autofree double *typical_self = g_new0 (double, other->n_nodes);
  g_autofree bool *has_children = g_new0 (bool, other->n_nodes);

  for (uint32_t i = other->n_nodes - 1; i > 0; i--)
    {
      has_children[other->nodes[i].parent] = true;
      if (!has_children[i])
        typical_self[other->nodes[i].parent] += (double) other->nodes[i].durations.count / typical->n_spans;
    }

  for (uint32_t i = 1; i < aggregate->n_nodes; i++)
    {
      uint32_t parent = aggregate->nodes[i].parent;
      bool is_parent_matched = parent == 0 || matches[parent] != 0;

      weights[i].event = counts[i].event;
      if (is_parent_matched)
        matches[i] = capture_map_find (&other->children, matches[parent], aggregate->nodes[i].event);
      if (has_kind (&counts[i], CAPTURE_EVENT_SAMPLE) && counts[i].total > 0)
        weights[i].total =
            counts[i].total *
            (is_parent_matched ? MAX (1 - typical_self[matches[parent]] / counts[parent].self, 0) : 1);
    }

  sum_weights (aggregate, weights);
  return weights;
}

/* Whether @callee is a function that the library of @caller calls back, as start_thread() does a thread's.
 * The library's function then says nothing about the work. The C library has unnamed variants of memcpy() and
 * the like, which are no callbacks. */
static bool
is_callback (const Weight *caller, const Weight *callee)
{
  return has_kind (callee, CAPTURE_EVENT_STACK_FRAME) && strstr (caller->event->group, ".so") != nullptr &&
         !g_str_equal (caller->event->group, callee->event->group) && *callee->event->group != '[' &&
         !g_str_has_prefix (callee->event->group, "libc.so");
}

/* Returns the innermost named function on the heaviest path whose share is at least @min_share; or else the
 * innermost frame or zone. */
static uint32_t
follow_heaviest_path (const Weight *weights, double min_share)
{
  uint32_t named = 0;
  uint32_t node = 0;

  while (weights[node].heaviest_child != 0 &&
         weights[weights[node].heaviest_child].total >= min_share * weights->total)
    {
      node = weights[node].heaviest_child;
      if (is_named_function (&weights[node]))
        named = node;
      else if (named != 0 && is_callback (&weights[named], &weights[node]))
        named = 0;
    }

  return named != 0 ? named : node;
}

/* Returns the heaviest node of the named function that has the most samples of its own, over all its callers.
 * Sets @total to those samples. */
static uint32_t
find_heaviest_function (const Weight *weights, uint32_t n_nodes, double *total)
{
  g_autofree double *totals = g_new0 (double, n_nodes); /* by the function's first node */
  g_autofree uint32_t *heaviest = g_new0 (uint32_t, n_nodes);
  g_auto (CaptureMap) first_nodes = {};
  uint32_t best = 0;

  for (uint32_t i = 1; i < n_nodes; i++)
    {
      if (weights[i].self == 0 || !is_named_function (&weights[i]))
        continue;

      uint32_t first = capture_map_find (&first_nodes, 0, weights[i].event->id);
      if (first == 0)
        {
          heaviest[i] = first = i;
          capture_map_add (&first_nodes, 0, weights[i].event->id, i);
        }

      totals[first] += weights[i].self;
      if (weights[i].self > weights[heaviest[first]].self)
        heaviest[first] = i;
      if (totals[first] > totals[best])
        best = first;
    }

  *total = totals[best];
  return heaviest[best];
}

static uint32_t
find_hot_node (const Weight *weights, uint32_t n_nodes, double *share)
{
  double function_total;
  uint32_t function = find_heaviest_function (weights, n_nodes, &function_total);
  uint32_t node = follow_heaviest_path (weights, MIN_HOT_SHARE);
  double function_share = function_total / weights->total;

  bool is_common_caller = !has_kind (&weights[node], CAPTURE_EVENT_STACK_FRAME) ||
                          weights[node].total >= MIN_COMMON_CALLER_SHARE * weights->total;
  uint32_t callee = is_common_caller ? follow_heaviest_path (weights, MIN_CALLEE_SHARE) : node;
  bool has_no_callee = callee == node || !has_kind (&weights[callee], CAPTURE_EVENT_STACK_FRAME);

  if (function != 0 &&
      (function_share >= MIN_HOT_SHARE || !has_kind (&weights[callee], CAPTURE_EVENT_STACK_FRAME) ||
       (is_common_caller && has_no_callee && function_share >= MIN_CALLEE_SHARE)))
    {
      *share = function_share;
      return function;
    }

  *share = weights[callee].total / weights->total;
  return callee;
}

/* Reads the stack from @node outwards. */
static void
read_stack (const CaptureObservedTree *tree, const Weight *weights, uint32_t node, GArray *stack)
{
  guint n_inner = 0;

  for (;
       weights[node].heaviest_child != 0 && weights[weights[node].heaviest_child].total > weights[node].self;
       n_inner++)
    node = weights[node].heaviest_child;

  capture_observed_tree_read_stack (tree, weights[node].heaviest_sample, stack);
  if (stack->len > 0)
    g_array_remove_range (stack, 0, MIN (n_inner, stack->len));
}

/* An ordinary user gets no sample that falls in the kernel. Samples that were lost do not count here, since
 * the thread's state is then unknown. */
static double
estimate_kernel_share (const CaptureCause *cause, const CaptureAggregate *aggregate, const Weight *counts)
{
  double sampled_ns = 0;

  for (uint32_t i = 1; i < aggregate->n_nodes; i++)
    if (has_kind (&counts[i], CAPTURE_EVENT_SAMPLE))
      sampled_ns += (double) capture_aggregate_node_get_time (&aggregate->nodes[i]);

  double unsampled_ns = (double) cause->time_ns - sampled_ns;
  bool is_significant = cause->kind == CAPTURE_CAUSE_CPU &&
                        unsampled_ns > MIN_KERNEL_SHARE * (double) cause->time_ns &&
                        unsampled_ns >= MIN_KERNEL_PERIODS * sampled_ns / counts->total;

  return is_significant ? unsampled_ns / (double) cause->time_ns : 0;
}

void
capture_cause_set_samples (CaptureCause *self,
                           const CaptureObservedTree *samples,
                           const CaptureTypicalCauses *typical)
{
  const CaptureAggregate *aggregate = &samples->aggregate;
  g_autofree Weight *counts = count_samples (samples);
  uint32_t most_frequent = 0;

  self->n_samples = (uint64_t) counts->total;
  if (self->n_samples == 0)
    return;

  self->kernel_share = estimate_kernel_share (self, aggregate, counts);
  for (uint32_t i = 1; i < aggregate->n_nodes; i++)
    if (counts[i].self > counts[most_frequent].self)
      most_frequent = i;
  capture_observed_tree_read_stack (samples, counts[most_frequent].heaviest_sample, self->stack);

  g_autofree Weight *extra =
      typical != nullptr && typical->n_spans > 0 ? subtract_typical (aggregate, counts, typical) : nullptr;
  self->is_hot_share_of_extra = extra != nullptr && extra->total >= MIN_EXTRA_SHARE * counts->total &&
                                extra->total <= (1 - MIN_EXTRA_SHARE) * counts->total &&
                                self->time_ns > self->typical_ns;

  const Weight *weights = self->is_hot_share_of_extra ? extra : counts;
  uint32_t hot = find_hot_node (weights, aggregate->n_nodes, &self->hot_share);
  if (has_kind (&weights[hot], CAPTURE_EVENT_STACK_FRAME))
    read_stack (samples, weights, hot, self->hot_stack);

  while (hot != 0 && !has_kind (&weights[hot], CAPTURE_EVENT_ZONE) &&
         !has_kind (&weights[hot], CAPTURE_EVENT_TASK_RUN))
    hot = aggregate->nodes[hot].parent;
  self->zone = weights[hot].event;
}
