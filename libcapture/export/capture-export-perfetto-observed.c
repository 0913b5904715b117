/* Exports thread states and stack samples in Perfetto's format.
 *
 * A sample is a PerfSample. States are slices on a child of the thread's track, with each stall inside its
 * state: Perfetto's scheduler events need the CPU that a thread ran on, and cannot hold a cause. */
#include "capture-export-perfetto-private.h"

#include "format/capture-observed-event.h"
#include "format/capture-perfetto-sequence.h"
#include "trace/capture-trace-internal.h"

#include <inttypes.h>

/* clang-format off */
enum { INTERNED_FUNCTION_NAME = 5, INTERNED_FRAME, INTERNED_CALLSTACK, INTERNED_BUILD_ID = 16,
       INTERNED_MAPPING_PATH, INTERNED_SOURCE_PATH, INTERNED_MAPPING };
enum { MAPPING_BUILD_ID = 2, MAPPING_PATH = 7 };
enum { FRAME_FUNCTION_NAME = 2, FRAME_MAPPING, FRAME_ADDRESS, FRAME_SOURCE_PATH, FRAME_LINE };
enum { CALLSTACK_FRAME = 2 };
enum { SAMPLE_PID = 2, SAMPLE_TID, SAMPLE_CALLSTACK };
/* clang-format on */

/* Past this many frames, the table of callstacks is cleared, and each is interned again under a new id. */
constexpr guint MAX_CALLSTACK_FRAMES = 1 << 21;

typedef struct
{
  CapturePerfettoWriter *packets;
  GString *bytes;
  CaptureCatalog *catalog;
  const CaptureThread *thread;

  guint state_track;        /* of @thread, or 0 */
  GPtrArray *blocked_stack; /* the sites of the current state's frames, and then that of its location */
  bool has_state_name[CAPTURE_N_THREAD_STATES];

  GHashTable *frames;       /* the set of interned events; the id of each is its own plus 1 */
  GHashTable *mappings;     /* "BUILD_ID PATH" → id */
  GHashTable *source_paths; /* path → id */
  GHashTable *callstacks;   /* GBytes of frame ids → id */
  GArray *frame_ids;
  uint64_t n_callstacks;
  gsize n_callstack_frames;
} Writer;

/* By CaptureThreadState. The interned id of a name is its state plus 1. */
static const char *const state_names[CAPTURE_N_THREAD_STATES] = { "Unknown", "Running", "Runnable",
                                                                  "Blocked" };

static void
open_timed_packet (Writer *self, int64_t time_ns)
{
  capture_perfetto_writer_open_packet (self->packets, FLAG_NEEDS_STATE);
  capture_proto_put_uint (self->bytes, PACKET_TIMESTAMP, time_ns);
}

static void
open_slice_event (Writer *self, guint type)
{
  self->packets->message = capture_proto_open (self->bytes, PACKET_EVENT);
  capture_proto_put_uint (self->bytes, EVENT_TYPE, type);
  capture_proto_put_uint (self->bytes, EVENT_TRACK, self->state_track);
}

static void
ensure_state_track (Writer *self)
{
  if (self->state_track != 0)
    return;

  guint parent = capture_perfetto_writer_ensure_thread_track (self->packets, self->thread->id);
  g_autofree char *name = g_strdup_printf ("%s %" PRId64 " state", self->thread->name, self->thread->tid);

  self->state_track = capture_perfetto_writer_open_track (self->packets);
  capture_proto_put_uint (self->bytes, TRACK_PARENT, parent);
  capture_proto_put_string (self->bytes, TRACK_NAME, name);
  capture_perfetto_writer_write_packet (self->packets);
}

static void
begin_state (Writer *self, const CaptureClippedSpan *clipped)
{
  CaptureThreadState state = capture_event_get_thread_state (clipped->event);

  open_timed_packet (self, clipped->start_ns);
  if (!self->has_state_name[state])
    {
      size_t interned = capture_proto_open (self->bytes, PACKET_INTERNED);

      capture_proto_close (self->bytes, capture_perfetto_open_entry (self->bytes, INTERNED_NAME, state + 1,
                                                                     state_names[state]));
      capture_proto_close (self->bytes, interned);
      self->has_state_name[state] = true;
    }

  open_slice_event (self, TYPE_BEGIN);
  capture_proto_put_uint (self->bytes, EVENT_NAME_IID, state + 1);
  capture_perfetto_writer_write_packet (self->packets);
}

/* Adds nothing if @value is nullptr. */
static void
put_text_arg (GString *bytes, const char *name, const char *value)
{
  if (value == nullptr)
    return;

  size_t annotation = capture_proto_open (bytes, EVENT_ANNOTATION);
  capture_proto_put_string (bytes, ANNOTATION_NAME, name);
  capture_proto_put_string (bytes, ANNOTATION_STRING, value);
  capture_proto_close (bytes, annotation);
}

/* Adds nothing if @value is 0. @field selects its type. */
static void
put_integer_arg (GString *bytes, const char *name, guint field, uint64_t value)
{
  if (value == 0)
    return;

  size_t annotation = capture_proto_open (bytes, EVENT_ANNOTATION);
  capture_proto_put_string (bytes, ANNOTATION_NAME, name);
  capture_proto_put_uint (bytes, field, value);
  capture_proto_close (bytes, annotation);
}

/* Returns "io: fsync /data/journal", "lock: mutex journal_lock held by journal" or "page_faults". */
static char *
format_stall_name (const CaptureStall *stall)
{
  if (stall->kind == CAPTURE_CAUSE_GC)
    return g_strdup_printf ("gc: generation %u", stall->generation);

  const char *action = stall->lock_type != nullptr ? stall->lock_type : stall->syscall;
  const char *object = stall->lock_name != nullptr ? stall->lock_name : stall->path;
  GString *name = g_string_new (capture_cause_kind_get_name (stall->kind));

  if (action != nullptr || object != nullptr)
    g_string_append_c (name, ':');
  if (action != nullptr)
    g_string_append_printf (name, " %s", action);
  if (object != nullptr)
    g_string_append_printf (name, " %s", object);
  if (stall->owner.name != nullptr && *stall->owner.name != '\0')
    g_string_append_printf (name, " held by %s", stall->owner.name);

  return g_string_free (name, false);
}

static void
begin_stall (Writer *self, const CaptureClippedSpan *clipped)
{
  static const CaptureStall unknown = {};
  const CaptureStall *found = capture_catalog_get_stall (self->catalog, clipped->event->id);
  const CaptureStall *stall = found != nullptr ? found : &unknown;
  g_autofree char *name = format_stall_name (stall);
  GString *bytes = self->bytes;

  open_timed_packet (self, clipped->start_ns);
  open_slice_event (self, TYPE_BEGIN);
  capture_proto_put_string (bytes, EVENT_NAME, name);
  put_text_arg (bytes, "cause", capture_cause_kind_get_name (stall->kind));
  put_text_arg (bytes, "syscall", stall->syscall);
  put_text_arg (bytes, "path", stall->path);
  put_text_arg (bytes, "lock_type", stall->lock_type);
  put_text_arg (bytes, "lock_name", stall->lock_name);
  put_integer_arg (bytes, "lock_address", ANNOTATION_POINTER, stall->lock_address);
  put_integer_arg (bytes, "owner_pid", ANNOTATION_INT, stall->owner.pid);
  put_integer_arg (bytes, "owner_tid", ANNOTATION_INT, stall->owner.tid);
  put_integer_arg (bytes, "waker_pid", ANNOTATION_INT, stall->waker.pid);
  put_integer_arg (bytes, "waker_tid", ANNOTATION_INT, stall->waker.tid);
  put_integer_arg (bytes, "page_faults", ANNOTATION_INT, clipped->span->flops);
  capture_perfetto_writer_write_packet (self->packets);
}

static void
begin_state_span (const CaptureClippedSpan *clipped, gpointer user_data)
{
  Writer *self = user_data;
  CaptureEventKind kind = clipped->event->kind;

  ensure_state_track (self);
  if (kind == CAPTURE_EVENT_THREAD_STATE)
    begin_state (self, clipped);
  else if (kind == CAPTURE_EVENT_STALL)
    begin_stall (self, clipped);
  else if (kind == CAPTURE_EVENT_STACK_FRAME || kind == CAPTURE_EVENT_SAMPLE)
    {
      const CaptureSite *last =
          self->blocked_stack->len > 0 ? self->blocked_stack->pdata[self->blocked_stack->len - 1] : nullptr;

      /* Only the first stack of a slice is kept. */
      if (last == nullptr || last->event->kind != CAPTURE_EVENT_SAMPLE)
        g_ptr_array_add (self->blocked_stack, (gpointer) clipped->span->site);
    }
}

/* Adds the arg "stack", the innermost frame first. */
static void
put_blocked_stack (Writer *self)
{
  size_t annotation = capture_proto_open (self->bytes, EVENT_ANNOTATION);

  capture_proto_put_string (self->bytes, ANNOTATION_NAME, "stack");
  for (guint i = self->blocked_stack->len - 1; i > 0; i--)
    {
      const CaptureEvent *function = ((const CaptureSite *) self->blocked_stack->pdata[i - 1])->event;
      const CaptureSite *location = self->blocked_stack->pdata[i];
      g_autofree char *text =
          location->line > 0 ? g_strdup_printf ("%s (%s:%u)", function->name, location->file, location->line)
          : *function->group != '\0' ? g_strdup_printf ("%s (%s)", function->name, function->group)
                                     : g_strdup (function->name);
      size_t item = capture_proto_open (self->bytes, ANNOTATION_ITEM);

      capture_proto_put_string (self->bytes, ANNOTATION_STRING, text);
      capture_proto_close (self->bytes, item);
    }
  capture_proto_close (self->bytes, annotation);
}

/* Perfetto adds the args of an end event to its slice. */
static void
end_state_span (const CaptureClippedSpan *clipped, gpointer user_data)
{
  Writer *self = user_data;

  if (clipped->event->kind != CAPTURE_EVENT_THREAD_STATE && clipped->event->kind != CAPTURE_EVENT_STALL)
    return;

  open_timed_packet (self, clipped->end_ns);
  open_slice_event (self, TYPE_END);
  if (self->blocked_stack->len > 1)
    put_blocked_stack (self);
  g_ptr_array_set_size (self->blocked_stack, 0);
  capture_perfetto_writer_write_packet (self->packets);
}

/* Perfetto expects the bytes of a build id, which the trace has in hexadecimal. */
static void
put_build_id (GString *bytes, guint id, const char *digits)
{
  size_t entry = capture_proto_open (bytes, INTERNED_BUILD_ID);

  capture_proto_put_uint (bytes, ENTRY_IID, id);
  size_t content = capture_proto_open (bytes, ENTRY_TEXT);
  for (; g_ascii_isxdigit (digits[0]) && g_ascii_isxdigit (digits[1]); digits += 2)
    g_string_append_c (bytes,
                       (char) (g_ascii_xdigit_value (digits[0]) * 16 + g_ascii_xdigit_value (digits[1])));
  capture_proto_close (bytes, content);
  capture_proto_close (bytes, entry);
}

/* Numbers the keys of @ids from 1. Returns whether @key is new. */
static bool
assign_id (GHashTable *ids, const char *key, guint *id)
{
  *id = GPOINTER_TO_UINT (g_hash_table_lookup (ids, key));
  if (*id != 0)
    return false;

  *id = g_hash_table_size (ids) + 1;
  g_hash_table_insert (ids, g_strdup (key), GUINT_TO_POINTER (*id));
  return true;
}

static guint
intern_mapping (Writer *self, const CaptureStackFrame *frame)
{
  g_autofree char *key = g_strconcat (frame->build_id, " ", frame->module, nullptr);
  GString *bytes = self->bytes;
  guint id;

  if (!assign_id (self->mappings, key, &id))
    return id;

  /* Perfetto puts a slash before each component of a path. */
  capture_proto_close (bytes, capture_perfetto_open_entry (bytes, INTERNED_MAPPING_PATH, id,
                                                           frame->module + (*frame->module == '/')));
  put_build_id (bytes, id, frame->build_id);

  size_t mapping = capture_proto_open (bytes, INTERNED_MAPPING);
  capture_proto_put_uint (bytes, ENTRY_IID, id);
  capture_proto_put_uint (bytes, MAPPING_BUILD_ID, id);
  capture_proto_put_uint (bytes, MAPPING_PATH, id);
  capture_proto_close (bytes, mapping);
  return id;
}

/* Perfetto identifies a frame by its name and address, and a trace has no address for a line, so there is one
 * frame for each function. */
static void
put_frame (Writer *self, const CaptureEvent *event)
{
  CaptureStackFrame frame = capture_catalog_get_stack_frame (self->catalog, event, nullptr);
  guint mapping = intern_mapping (self, &frame);
  GString *bytes = self->bytes;
  guint id = event->id + 1;
  guint path = 0;

  capture_proto_close (bytes, capture_perfetto_open_entry (bytes, INTERNED_FUNCTION_NAME, id, event->name));
  if (*frame.function_file != '\0' && assign_id (self->source_paths, frame.function_file, &path))
    capture_proto_close (
        bytes, capture_perfetto_open_entry (bytes, INTERNED_SOURCE_PATH, path, frame.function_file));

  size_t entry = capture_proto_open (bytes, INTERNED_FRAME);
  capture_proto_put_uint (bytes, ENTRY_IID, id);
  capture_proto_put_uint (bytes, FRAME_FUNCTION_NAME, id);
  capture_proto_put_uint (bytes, FRAME_MAPPING, mapping);
  capture_proto_put_uint (bytes, FRAME_ADDRESS, frame.function_address);
  if (path != 0)
    {
      capture_proto_put_uint (bytes, FRAME_SOURCE_PATH, path);
      capture_proto_put_uint (bytes, FRAME_LINE, frame.function_line);
    }
  capture_proto_close (bytes, entry);
}

/* Returns the id of the callstack in self->frame_ids, and adds what is new in it to the open packet. */
static uint64_t
intern_callstack (Writer *self)
{
  const guint *frame_ids = &g_array_index (self->frame_ids, guint, 0);
  g_autoptr (GBytes) key = g_bytes_new (frame_ids, self->frame_ids->len * sizeof (guint));
  const uint64_t *id = g_hash_table_lookup (self->callstacks, key);

  if (id != nullptr)
    return *id;

  if (self->n_callstack_frames >= MAX_CALLSTACK_FRAMES)
    {
      g_hash_table_remove_all (self->callstacks);
      self->n_callstack_frames = 0;
    }
  self->n_callstacks++;
  self->n_callstack_frames += self->frame_ids->len;
  g_hash_table_insert (self->callstacks, g_steal_pointer (&key),
                       g_memdup2 (&self->n_callstacks, sizeof self->n_callstacks));

  size_t interned = capture_proto_open (self->bytes, PACKET_INTERNED);
  for (guint i = 0; i < self->frame_ids->len; i++)
    if (g_hash_table_add (self->frames, GUINT_TO_POINTER (frame_ids[i])))
      put_frame (self, capture_catalog_get_event (self->catalog, frame_ids[i] - 1));

  size_t callstack = capture_proto_open (self->bytes, INTERNED_CALLSTACK);
  capture_proto_put_uint (self->bytes, ENTRY_IID, self->n_callstacks);
  for (guint i = 0; i < self->frame_ids->len; i++)
    capture_proto_put_uint (self->bytes, CALLSTACK_FRAME, frame_ids[i]);
  capture_proto_close (self->bytes, callstack);
  capture_proto_close (self->bytes, interned);
  return self->n_callstacks;
}

static void
write_sample (const CaptureExportedSample *sample, gpointer user_data)
{
  Writer *self = user_data;
  const CaptureFilteredStats *filtered = self->packets->iterator->filtered;
  const CapturePidTidMap *ids = self->packets->ids;
  bool matches = filtered->options.match == nullptr;

  g_array_set_size (self->frame_ids, 0);
  for (guint i = 0; i < sample->n_sites; i++)
    {
      const CaptureEvent *event = sample->sites[i]->event;

      matches = matches || capture_filtered_stats_has_event (filtered, event);
      if (event->kind == CAPTURE_EVENT_STACK_FRAME)
        g_array_append_vals (self->frame_ids, &(guint){ event->id + 1 }, 1);
    }
  if (!matches)
    return;

  capture_perfetto_writer_ensure_thread_track (self->packets, self->thread->id);
  open_timed_packet (self, sample->time_ns);
  uint64_t callstack = self->frame_ids->len > 0 ? intern_callstack (self) : 0;

  self->packets->message = capture_proto_open (self->bytes, PACKET_PERF_SAMPLE);
  capture_proto_put_uint (self->bytes, SAMPLE_PID, ids->processes[self->thread->process].number);
  capture_proto_put_uint (self->bytes, SAMPLE_TID, ids->threads[self->thread->id].number);
  if (callstack != 0)
    capture_proto_put_uint (self->bytes, SAMPLE_CALLSTACK, callstack);
  capture_perfetto_writer_write_packet (self->packets);
}

void
capture_perfetto_write_observations (CapturePerfettoWriter *writer)
{
  CaptureExportIterator *iterator = writer->iterator;
  g_autoptr (GPtrArray) blocked_stack = g_ptr_array_new ();
  g_autoptr (GHashTable) frames = g_hash_table_new (nullptr, nullptr);
  g_autoptr (GHashTable) mappings = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
  g_autoptr (GHashTable) source_paths = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
  g_autoptr (GHashTable) callstacks =
      g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref, g_free);
  g_autoptr (GArray) frame_ids = g_array_new (false, false, sizeof (guint));
  Writer self = { writer,
                  writer->bytes,
                  capture_stats_get_trace (iterator->stats)->catalog,
                  .blocked_stack = blocked_stack,
                  .frames = frames,
                  .mappings = mappings,
                  .source_paths = source_paths,
                  .callstacks = callstacks,
                  .frame_ids = frame_ids };

  writer->sequence = CAPTURE_PERFETTO_OBSERVED_SEQUENCE;
  writer->is_sequence_started = false;
  for (guint i = 0; i < iterator->stats->n_threads && !capture_export_iterator_is_stopped (iterator); i++)
    {
      self.thread = capture_export_iterator_get_thread (iterator, i);
      self.state_track = 0;
      if (iterator->filtered->options.match == nullptr)
        capture_export_iterator_foreach_state (iterator, self.thread->id, begin_state_span, end_state_span,
                                               &self);
      capture_export_iterator_foreach_sample (iterator, self.thread->id, write_sample, &self);
    }
}
