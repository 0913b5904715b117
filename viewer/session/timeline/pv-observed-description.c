#include "config.h"

#include "pv-observed-description.h"

#include <glib/gi18n.h>
#include <inttypes.h>

#include "base/capture-text.h"
#include "format/capture-observed-event.h"
#include "query/capture-thread-states.h"
#include "session/core/pv-describe.h"
#include "trace/capture-info.h"
#include "trace/capture-trace-internal.h"

constexpr guint MAX_FRAMES_SHOWN = 6;
constexpr glong MAX_FUNCTION_LENGTH = 70;

static const struct
{
  const char *label;
  const char *title;
} state_names[CAPTURE_N_STATE_ROWS] = {
  [CAPTURE_STATE_ROW_ALL] = { N_ ("Not observed"), N_ ("Not observed") },
  [CAPTURE_STATE_ROW_RUNNING] = { N_ ("On CPU"), N_ ("Running on a CPU") },
  [CAPTURE_STATE_ROW_PAGE_FAULTS] = { N_ ("Page faults"), N_ ("Handling page faults") },
  [CAPTURE_STATE_ROW_RUNNABLE] = { N_ ("Runnable"), N_ ("Runnable, waiting for a CPU") },
  [CAPTURE_STATE_ROW_LOCK] = { N_ ("Lock"), N_ ("Blocked on a lock") },
  [CAPTURE_STATE_ROW_GIL] = { N_ ("GIL"), N_ ("Waiting for the GIL") },
  [CAPTURE_STATE_ROW_GC] = { N_ ("GC"), N_ ("Collecting garbage") },
  [CAPTURE_STATE_ROW_IO] = { N_ ("I/O"), N_ ("Blocked on I/O") },
  [CAPTURE_STATE_ROW_BLOCKED] = { N_ ("Blocked"), N_ ("Blocked, cause unknown") },
  [CAPTURE_STATE_ROW_WAIT] = { N_ ("Wait"), N_ ("Waiting for an event") },
  [CAPTURE_STATE_ROW_SLEEP] = { N_ ("Sleep"), N_ ("In a timed sleep") },
};

const char *
pv_state_row_get_label (CaptureStateRow row)
{
  return _ (state_names[row].label);
}

const char *
pv_state_row_get_title (CaptureStateRow row)
{
  return _ (state_names[row].title);
}

CaptureStateRow
pv_trace_classify_state (CaptureTrace *trace, const CaptureEvent *event)
{
  CaptureStateRow row = capture_trace_get_state_row (trace, event);
  const CaptureStall *stall = capture_catalog_get_stall (trace->catalog, event->id);

  if (row != CAPTURE_STATE_ROW_ALL || stall == nullptr)
    return row;

  return stall->kind == CAPTURE_CAUSE_PREEMPTED ? CAPTURE_STATE_ROW_RUNNABLE
         : stall->kind == CAPTURE_CAUSE_CPU     ? CAPTURE_STATE_ROW_RUNNING
                                                : CAPTURE_STATE_ROW_BLOCKED;
}

static char *
format_function (const CaptureEvent *event)
{
  g_autofree char *name = capture_text_make_printable (event->name);

  if (g_utf8_strlen (name, -1) <= MAX_FUNCTION_LENGTH)
    return g_steal_pointer (&name);

  *g_utf8_offset_to_pointer (name, MAX_FUNCTION_LENGTH - 1) = '\0';
  return g_strconcat (name, "…", nullptr);
}

/* Returns nullptr if @file is unknown. */
static char *
format_location (const char *file, guint line)
{
  if (file == nullptr || *file == '\0')
    return nullptr;

  g_autofree char *base = g_path_get_basename (file);
  g_autofree char *printable = capture_text_make_printable (base);

  return line > 0 ? g_strdup_printf ("%s:%u", printable, line) : g_steal_pointer (&printable);
}

char *
pv_describe_observed_title (CaptureTrace *trace, const CaptureSpan *span)
{
  const CaptureEvent *event = span->site->event;
  g_autofree char *duration = capture_text_format_duration ((double) (span->end_ns - span->start_ns));

  if (event->kind == CAPTURE_EVENT_STACK_FRAME || event->kind == CAPTURE_EVENT_SAMPLE)
    {
      g_autofree char *name = format_function (event);

      return g_strdup_printf ("%s   ≈ %s", name, duration);
    }

  CaptureStateRow row = pv_trace_classify_state (trace, event);

  return span->flags & CAPTURE_SPAN_OPEN
             ? g_strdup_printf (_ ("%s   %s so far"), _ (state_names[row].title), duration)
             : g_strdup_printf ("%s   %s", _ (state_names[row].title), duration);
}

char *
pv_describe_sample_count (uint64_t n_samples)
{
  g_autofree char *count = capture_text_format_count (n_samples);

  return g_strdup_printf (ngettext ("%s sample", "%s samples", pv_reduce_plural_count (n_samples)), count);
}

/* @sites starts with a sample. Each site is a location in the function of the next. */
static char *
format_blocked_stack (const GPtrArray *sites)
{
  GString *text = g_string_new (nullptr);

  for (guint i = 1; i < MIN (sites->len, MAX_FRAMES_SHOWN + 1); i++)
    {
      const CaptureSite *inner = sites->pdata[i - 1];
      g_autofree char *name = format_function (((const CaptureSite *) sites->pdata[i])->event);
      g_autofree char *location = format_location (inner->file, inner->line);

      pv_append_field (text, "\n", "    %s", name);
      if (location != nullptr)
        pv_append_field (text, PV_FIELD_SEPARATOR, "%s", location);
    }

  if (sites->len > MAX_FRAMES_SHOWN + 1)
    g_string_append (text, "\n    …");

  return g_string_free (text, text->len == 0);
}

char *
pv_describe_observed_stack (CaptureTrace *trace, const CaptureSpan *span, GCancellable *cancellable)
{
  if (span->site->event->kind == CAPTURE_EVENT_STACK_FRAME)
    {
      g_autofree char *count =
          pv_describe_sample_count (capture_trace_count_frame_samples (trace, span, cancellable));

      /* Translators: the argument is "12 samples". */
      return g_strdup_printf (_ ("Estimate: %s"), count);
    }

  if (span->site->event->kind != CAPTURE_EVENT_STALL)
    return nullptr;

  g_autoptr (GPtrArray) sites = capture_trace_list_blocked_sites (trace, span, cancellable);
  return format_blocked_stack (sites);
}

static bool
is_known (const char *text)
{
  return text != nullptr && *text != '\0';
}

static char *
format_thread_ref (const CaptureThreadRef *thread)
{
  g_autofree char *name = is_known (thread->name) ? capture_text_make_printable (thread->name) : nullptr;
  g_autofree char *tid = g_strdup_printf (_ ("tid %lld"), (long long) thread->tid);

  return name != nullptr ? g_strdup_printf ("%s (%s)", name, tid) : g_steal_pointer (&tid);
}

static void
append_stall (GString *text, const CaptureStall *stall, const CaptureSpan *span)
{
  const char *fields[] = { stall->syscall, stall->path, stall->lock_type, stall->lock_name };
  g_autoptr (GString) line = g_string_new (nullptr);
  g_autofree char *owner = format_thread_ref (&stall->owner);
  g_autofree char *waker = format_thread_ref (&stall->waker);
  g_autofree char *n_faults = capture_text_format_count (span->flops);

  for (guint i = 0; i < G_N_ELEMENTS (fields); i++)
    if (is_known (fields[i]))
      {
        g_autofree char *printable = capture_text_make_printable (fields[i]);

        pv_append_field (line, PV_FIELD_SEPARATOR, "%s", printable);
      }

  if (stall->lock_address != 0 && !is_known (stall->lock_name))
    pv_append_field (line, " ", "0x%" PRIx64, stall->lock_address);
  if (stall->kind == CAPTURE_CAUSE_GC)
    pv_append_field (line, PV_FIELD_SEPARATOR, _ ("generation %u"), stall->generation);
  if (span->flops > 0)
    pv_append_field (line, PV_FIELD_SEPARATOR,
                     ngettext ("%s page fault", "%s page faults", pv_reduce_plural_count (span->flops)),
                     n_faults);
  if (line->len > 0)
    pv_append_field (text, "\n", "%s", line->str);

  if (stall->owner.tid != 0)
    /* Translators: the argument is a thread. */
    pv_append_field (text, "\n", _ ("Held by %s"), owner);
  else if (capture_cause_kind_is_lock (stall->kind))
    pv_append_field (text, "\n", "%s", _ ("Its owner is unknown"));
  if (stall->waker.tid != 0)
    pv_append_field (text, "\n", _ ("Woken by %s"), waker);
}

static void
append_frame (GString *text, CaptureCatalog *catalog, const CaptureSite *site)
{
  CaptureFunctionId function = {};
  g_autofree char *module = capture_text_make_printable (site->event->group);
  g_autofree char *call = format_location (site->file, site->line);
  g_autofree char *definition = capture_catalog_get_function (catalog, site->event->id, &function)
                                    ? format_location (function.file, function.line)
                                    : nullptr;

  if (*module != '\0')
    pv_append_field (text, "\n", "%s", module);
  if (definition != nullptr)
    pv_append_field (text, *module != '\0' ? PV_FIELD_SEPARATOR : "\n", "%s", definition);

  /* The site of an outermost frame is its definition. */
  if (call != nullptr && g_strcmp0 (call, definition) != 0)
    pv_append_field (text, "\n", _ ("Called from %s"), call);
}

void
pv_append_observed_details (GString *text,
                            const CaptureStats *stats,
                            const CaptureSpan *span,
                            const char *stack_details)
{
  CaptureCatalog *catalog = capture_stats_get_trace (stats)->catalog;
  const CaptureStall *stall = capture_catalog_get_stall (catalog, span->site->event->id);
  g_autofree char *start = pv_describe_start_time (span->start_ns, span->end_ns - span->start_ns);
  g_autofree char *thread = pv_describe_thread (stats, span->thread);

  pv_append_field (text, "\n", _ ("at %s"), start);
  pv_append_field (text, PV_FIELD_SEPARATOR, "%s", thread);

  if (stall != nullptr)
    append_stall (text, stall, span);
  else if (span->site->event->kind == CAPTURE_EVENT_STACK_FRAME)
    append_frame (text, catalog, span->site);

  if (stack_details != nullptr)
    pv_append_field (text, "\n", "%s", stack_details);
  if (stall != nullptr && stall->owner.tid != 0)
    /* Translators: G is a key. */
    pv_append_field (text, "\n", "%s", _ ("Once selected, G goes to the owner"));
}

/* Returns nullptr if no state of @thread was observed in the range of @stats. */
static const CaptureFigures *
find_state_totals (const CaptureStats *stats, guint thread)
{
  const CaptureFigures *root = thread < stats->n_threads ? &stats->threads[thread]->root->figures : nullptr;

  return root != nullptr && root->time_ns > 0 && capture_figures_has_states (root) ? root : nullptr;
}

char *
pv_describe_thread_cpu (const CaptureStats *stats, guint thread)
{
  const CaptureFigures *root = find_state_totals (stats, thread);

  return root != nullptr
             ? g_strdup_printf (_ ("CPU %.0f %%"), 100 * (double) root->running_ns / (double) root->time_ns)
             : g_strdup ("");
}

char *
pv_describe_thread_states (const CaptureStats *stats, guint thread)
{
  const CaptureFigures *root = find_state_totals (stats, thread);

  if (root == nullptr)
    return g_strdup (_ ("states not observed"));

  g_autofree char *running = capture_text_format_duration ((double) root->running_ns);
  g_autofree char *runnable = capture_text_format_duration ((double) root->runnable_ns);
  g_autofree char *blocked = capture_text_format_duration ((double) root->blocked_ns);

  return g_strdup_printf (_ ("running %s, runnable %s, blocked %s"), running, runnable, blocked);
}
