/* Implements observed.h. */
#include "observed.h"

#include <inttypes.h>

#include "trace/capture-trace-internal.h"

constexpr int64_t MS = 1'000'000;

/* Interns the result of @parse by its @text. */
static gconstpointer
intern_parsed (GHashTable **table, const char *text, gpointer (*parse) (const char *text))
{
  if (*table == nullptr)
    *table = g_hash_table_new (g_str_hash, g_str_equal);
  if (!g_hash_table_contains (*table, text))
    g_hash_table_insert (*table, g_strdup (text), parse (text));

  return g_hash_table_lookup (*table, text);
}

static gpointer
parse_frame (const char *text)
{
  const char *separator = strchr (text, '!');
  g_auto (GStrv) parts = g_strsplit (separator != nullptr ? separator + 1 : text, ":", 2);
  CaptureStackFrame *frame = g_new0 (CaptureStackFrame, 1);

  frame->function = g_strdup (parts[0]);
  frame->module = separator != nullptr ? g_strdup_printf ("/usr/lib/%.*s", (int) (separator - text), text)
                                       : "/usr/bin/app";
  frame->build_id = "";
  frame->file = frame->function_file = g_strconcat (parts[0], ".c", nullptr);
  frame->line = parts[1] != nullptr ? (guint) g_ascii_strtoull (parts[1], nullptr, 10) : 10;
  frame->function_line = 1;

  return frame;
}

static gpointer
parse_stack (const char *text)
{
  static GHashTable *all_frames;
  g_auto (GStrv) words = g_strsplit (text, " ", -1);
  bool is_truncated = g_strcmp0 (words[0], "...") == 0;
  guint n_frames = g_strv_length (words) - is_truncated;
  const CaptureStackFrame **frames = g_new (const CaptureStackFrame *, n_frames);

  for (guint i = 0; i < n_frames; i++)
    frames[n_frames - 1 - i] = intern_parsed (&all_frames, words[is_truncated + i], parse_frame);

  return g_memdup2 (&(CaptureStack){ frames, n_frames, is_truncated }, sizeof (CaptureStack));
}

CaptureStack
support_parse_stack (const char *text)
{
  static GHashTable *all_stacks;

  return *(const CaptureStack *) intern_parsed (&all_stacks, text != nullptr ? text : "", parse_stack);
}

void
support_set_state (CaptureWriter *writer, guint thread, int64_t time_ns, CaptureThreadState state)
{
  capture_writer_set_thread_state (writer, thread, time_ns, &(CaptureStateChange){ .state = state });
}

static void
block_thread (CaptureWriter *writer,
              guint thread,
              int64_t time_ns,
              const CaptureStall *stall,
              const char *stack)
{
  capture_writer_set_thread_state (
      writer, thread, time_ns,
      &(CaptureStateChange){ CAPTURE_THREAD_BLOCKED, stall, support_parse_stack (stack) });
}

void
support_add_stall (CaptureWriter *writer,
                   guint thread,
                   int64_t from_ns,
                   int64_t to_ns,
                   const CaptureStall *stall,
                   const char *stack)
{
  block_thread (writer, thread, from_ns, stall, stack);
  support_set_state (writer, thread, to_ns, CAPTURE_THREAD_RUNNING);
}

void
support_add_samples (CaptureWriter *writer, guint thread, int64_t from_ns, guint n_samples, const char *stack)
{
  CaptureStack parsed = support_parse_stack (stack);

  for (guint i = 1; i <= n_samples; i++)
    capture_writer_add_sample (writer, thread, from_ns + i * SUPPORT_SAMPLE_PERIOD_NS,
                               SUPPORT_SAMPLE_PERIOD_NS, &parsed);
}

static void
write_main_thread (CaptureWriter *writer, guint thread)
{
  const CaptureStall lock = { .kind = CAPTURE_CAUSE_LOCK,
                              .syscall = "futex",
                              .lock_address = 0x4040,
                              .lock_type = "mutex",
                              .lock_name = "journal_lock",
                              .owner = { 100, 101, "journal" } };
  guint request = support_add_site (writer, CAPTURE_EVENT_ZONE, "request");

  capture_writer_begin_zone (writer, thread, request, 10 * MS);
  support_add_zone (writer, thread, support_add_site (writer, CAPTURE_EVENT_ZONE, "parse"), 10 * MS, 30 * MS);
  capture_writer_end_zone (writer, thread, request, 90 * MS);

  support_add_samples (writer, thread, 0, 10, "main setup");
  support_add_samples (writer, thread, 10 * MS, 15, "main handle parse_json libz.so!inflate:120");
  support_add_samples (writer, thread, 25 * MS, 5, "main handle parse_json:42");
  support_add_samples (writer, thread, 80 * MS, 10, "main handle reply");

  support_set_state (writer, thread, 0, CAPTURE_THREAD_RUNNING);
  block_thread (writer, thread, 30 * MS, &lock, "main handle libc.so.6!pthread_mutex_lock");
  support_set_state (writer, thread, 70 * MS, CAPTURE_THREAD_RUNNABLE);
  support_set_state (writer, thread, 80 * MS, CAPTURE_THREAD_RUNNING);
  block_thread (writer, thread, 90 * MS, &(CaptureStall){ CAPTURE_CAUSE_SLEEP, "nanosleep" }, nullptr);
  support_set_state (writer, thread, 100 * MS, CAPTURE_THREAD_UNKNOWN);
}

static void
write_journal_thread (CaptureWriter *writer, guint thread)
{
  support_add_stall (writer, thread, 0, 25 * MS, nullptr, nullptr);
  support_add_samples (writer, thread, 25 * MS, 5, "journal_main");
  block_thread (writer, thread, 30 * MS, &(CaptureStall){ CAPTURE_CAUSE_IO, "fsync", "/data/journal" },
                "journal_main libc.so.6!fsync");
  block_thread (writer, thread, 70 * MS, &(CaptureStall){ CAPTURE_CAUSE_WAIT, "futex" }, nullptr);
  support_set_state (writer, thread, 100 * MS, CAPTURE_THREAD_UNKNOWN);
}

CaptureTrace *
support_create_observed_trace (const char *path)
{
  g_autoptr (CaptureWriter) writer = capture_writer_new (path, nullptr);
  guint process = capture_writer_add_process (writer, 100, "app", "host");

  write_main_thread (writer, capture_writer_add_thread (writer, process, 100, "main", 0));
  write_journal_thread (writer, capture_writer_add_observed_thread (writer, process, 101, "journal", 0));
  g_assert_true (capture_writer_finish (writer, 100 * MS, nullptr));

  return capture_trace_ref (capture_writer_get_trace (writer));
}

/* Replaces the text of the span's children, at its depth plus 1 in @levels, by the span's own. */
static void
format_span (const CaptureSpans *spans, uint32_t index, GPtrArray *levels)
{
  const CaptureCallPath *call_path = capture_spans_get_call_path (spans, index);
  const CaptureEvent *event = call_path->site->event;

  while (levels->len < call_path->depth + 2)
    g_ptr_array_add (levels, g_string_new (nullptr));

  GString *text = levels->pdata[call_path->depth];
  GString *children = levels->pdata[call_path->depth + 1];
  g_string_append_printf (text, "%s%s%s %" PRId64 "..", text->len > 0 ? " " : "",
                          event->kind == CAPTURE_EVENT_SAMPLE ? "@" : "", event->name,
                          spans->spans[index].start_ns);
  if (index < spans->n_finished)
    g_string_append_printf (text, "%" PRId64, spans->spans[index].end_ns);
  else
    g_string_append (text, "open");
  if (children->len > 0)
    g_string_append_printf (text, "(%s)", children->str);
  g_string_truncate (children, 0);
}

static void
free_string (gpointer text)
{
  g_string_free (text, true);
}

char *
support_format_stream (CaptureTrace *trace, CaptureStreamKind kind, guint owner)
{
  g_auto (CaptureStreamView) stream = capture_index_get_view (trace->index, (CaptureStreamId){ kind, owner });
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (&stream, CAPTURE_SPAN_BOUNDS_ALL, nullptr);
  g_autoptr (GPtrArray) levels = g_ptr_array_new_with_free_func (free_string);

  while (capture_index_walk_next_block (&walk))
    for (uint32_t i = 0; i < walk.content.spans->n_finished; i++)
      format_span (walk.content.spans, i, levels);
  for (uint32_t i = stream.open != nullptr ? stream.open->n_spans : 0; i-- > 0;)
    format_span (stream.open, i, levels);

  return g_strdup (levels->len > 0 ? ((GString *) levels->pdata[0])->str : "");
}
