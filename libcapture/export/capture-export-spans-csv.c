/* Exports one CSV row per span and signal, with unclipped times. Columns may be appended, but never move. */
#include "base/capture-digits.h"
#include "capture-export.h"
#include "capture-export-iterator.h"
#include "query/capture-tasks.h"

#include <inttypes.h>
#include <math.h>

#define HEADER                                                                                               \
  "process,pid,thread,tid,thread_id,group,name,kind,file,line,depth,start_ns,end_ns,duration_ns,paused_ns,"  \
  "state,flops,bytes,value,budget_ns,data,text,args\n"

/* The cached cells of a thread and a site are written with the rest of the row if they fit in this size. */
constexpr size_t MAX_JOINED_CELLS_SIZE = 1024;

typedef struct
{
  gconstpointer key;
  const char *text;
  size_t size;
} Cells;

typedef struct
{
  const CaptureStats *stats;
  FILE *out;
  const guint *thread_positions; /* by id; unlike ids, they do not depend on the threads without probes */
  GHashTable *cells;             /* thread or site → its formatted cells */
  Cells recent_cells[512];       /* a direct-mapped cache of those */
} Writer;

static void
write_thread (const Writer *self, gconstpointer key, FILE *out)
{
  const CaptureThread *thread = key;
  const CaptureProcess *process = self->stats->processes[thread->process];

  capture_report_write_csv_text (out, process->name);
  fprintf (out, ",%" PRId64 ",", process->pid);
  capture_report_write_csv_text (out, thread->name);
  fprintf (out, ",%" PRId64 ",%u,", thread->tid, self->thread_positions[thread->id]);
}

static void
write_site (const Writer *self, gconstpointer key, FILE *out)
{
  const CaptureSite *site = key;

  capture_report_write_csv_text (out, site->event->group);
  putc_unlocked (',', out);
  capture_report_write_csv_text (out, site->event->name);
  fprintf (out, ",%s,", capture_event_get_class (site->event)->name);
  capture_report_write_csv_text (out, site->file);
  fprintf (out, ",%u", site->line);
}

/* Escaping text dominates the cost of a row, so the cells of each thread and site are cached. */
static char *
get_cells (Writer *self, gconstpointer key, void (*write) (const Writer *, gconstpointer, FILE *))
{
  char *cells = g_hash_table_lookup (self->cells, key);

  if (cells == nullptr)
    {
      size_t size;
      FILE *memory = open_memstream (&cells, &size);

      if (memory == nullptr)
        g_error ("Out of memory");

      write (self, key, memory);
      fclose (memory);
      g_hash_table_insert (self->cells, (gpointer) key, cells);
    }

  return cells;
}

static inline Cells
get_cached_cells (Writer *self, gconstpointer key, void (*write) (const Writer *, gconstpointer, FILE *))
{
  Cells *cells = &self->recent_cells[(uintptr_t) key / 16 % G_N_ELEMENTS (self->recent_cells)];

  if (cells->key != key)
    {
      const char *text = get_cells (self, key, write);

      *cells = (Cells){ key, text, strlen (text) };
    }

  return *cells;
}

/* Like capture_report_add_csv_count(), but the cell ends at @end. Returns its start. */
static inline char *
prepend_count (char *end, uint64_t count, bool is_defined)
{
  char *start = is_defined ? capture_format_digits_before (end, count) : end;

  *--start = ',';
  return start;
}

static const char *
get_state_name (CaptureSpanFlags flags)
{
  if (flags & CAPTURE_SPAN_OPEN)
    return "unfinished";
  if (flags & CAPTURE_SPAN_END_LOST)
    return "untimed";

  return flags & CAPTURE_SPAN_CUT ? "cut" : "finished";
}

/* The cell is a JSON array, in which a real that is not finite is a string. */
static void
write_data (FILE *out, const GArray *data)
{
  for (guint i = 0; i < data->len; i++)
    {
      const CaptureValue *value = &g_array_index (data, CaptureDatum, i).value;
      const char *quote = isfinite (capture_value_to_double (value)) ? "" : "\"\"";
      char digits[G_ASCII_DTOSTR_BUF_SIZE];

      fprintf (out, "%s%s%s%s%s", i == 0 ? "\"[" : ",", quote, capture_value_format (value, digits), quote,
               i + 1 == data->len ? "]\"" : "");
    }
}

/* Formats the cells from "depth" to "bytes" backwards from @end, and returns their start. */
static inline char *
prepend_times_and_work (char *end, const CaptureClippedSpan *clipped, const CaptureEventClass *event_class)
{
  const CaptureSpan *span = clipped->span;
  const char *state = event_class->has_duration ? get_state_name (span->flags) : "";
  size_t state_size = strlen (state);
  char *start = prepend_count (end, span->bytes, span->bytes > 0);

  start = prepend_count (start, span->flops, span->flops > 0);
  start -= state_size;
  memcpy (start, state, state_size); /* NOLINT(bugprone-not-null-terminated-result) */
  *--start = ',';
  start = prepend_count (start, span->paused_ns, span->paused_ns > 0);
  start = prepend_count (start, MAX (span->end_ns - span->start_ns - span->paused_ns, 0),
                         event_class->has_duration &&
                             !(span->flags & (CAPTURE_SPAN_OPEN | CAPTURE_SPAN_END_LOST)));
  start =
      prepend_count (start, span->end_ns, event_class->has_duration && !(span->flags & CAPTURE_SPAN_OPEN));
  start = prepend_count (start, span->start_ns, true);
  return prepend_count (start, clipped->depth + span->site->depth,
                        capture_span_is_nested (span) || capture_span_is_in_task (span));
}

/* The cells from "value" on. */
static void
write_values (FILE *out, const CaptureSpan *span, const CaptureEventClass *event_class)
{
  capture_report_add_csv_double (out, span->value, event_class->has_value);
  capture_report_add_csv_double (out, span->value, event_class->has_budget && span->value > 0);

  putc_unlocked (',', out);
  write_data (out, span->data);
  putc_unlocked (',', out);

  if (span->text != nullptr)
    capture_report_write_csv_text (out, span->text);
  putc_unlocked (',', out);
  g_autofree char *args = capture_attributes_to_json (span->attributes);
  if (args != nullptr)
    capture_report_write_csv_text (out, args);
  putc_unlocked ('\n', out);
}

/* A call of stdio costs as much as several numbers, so most rows make only one. */
static void
write_row (const CaptureClippedSpan *clipped, gpointer user_data)
{
  static const char no_values[] = { ',', ',', ',', ',', ',', '\n' };
  Writer *self = user_data;
  const CaptureSpan *span = clipped->span;
  const CaptureEventClass *event_class = capture_event_get_class (clipped->event);
  Cells thread = get_cached_cells (self, self->stats->threads[span->thread]->thread, write_thread);
  Cells site = get_cached_cells (self, span->site, write_site);
  bool has_values = event_class->has_value || event_class->has_budget || span->data->len > 0 ||
                    span->text != nullptr || span->attributes->len > 0;
  char text[MAX_JOINED_CELLS_SIZE + 8 * sizeof ",18446744073709551615" + sizeof no_values];
  char *end = text + sizeof text;
  char *start = has_values ? end : memcpy (end - sizeof no_values, no_values, sizeof no_values);

  start = prepend_times_and_work (start, clipped, event_class);
  if (thread.size + site.size <= MAX_JOINED_CELLS_SIZE)
    {
      start = memcpy (start - site.size, site.text, site.size);
      start = memcpy (start - thread.size, thread.text, thread.size);
    }
  else
    {
      fwrite_unlocked (thread.text, 1, thread.size, self->out);
      fwrite_unlocked (site.text, 1, site.size, self->out);
    }

  fwrite_unlocked (start, 1, (size_t) (end - start), self->out);
  if (has_values)
    write_values (self->out, span, event_class);
}

bool
capture_export_spans_csv (const CaptureFilteredStats *filtered,
                          FILE *out,
                          GCancellable *cancellable,
                          GError **error)
{
  g_auto (CaptureExportIterator) iterator = capture_export_iterator_start (filtered, out, cancellable);
  g_autoptr (GHashTable) cells = g_hash_table_new_full (nullptr, nullptr, nullptr, free);
  g_autofree guint *thread_positions = g_new (guint, filtered->stats->n_threads);
  Writer self = { filtered->stats, out, thread_positions, cells };

  for (guint i = 0; i < filtered->stats->n_threads; i++)
    thread_positions[capture_export_iterator_get_thread (&iterator, i)->id] = i;

  fputs_unlocked (HEADER, out);
  for (guint i = 0; i < filtered->stats->n_threads; i++)
    capture_export_iterator_foreach_zone (&iterator, capture_export_iterator_get_thread (&iterator, i)->id,
                                          write_row, nullptr, &self);
  for (guint i = 0; i < filtered->stats->n_processes; i++)
    capture_export_iterator_foreach_process_span (
        &iterator, capture_export_iterator_get_process (&iterator, i)->id, write_row, &self);

  return true;
}
