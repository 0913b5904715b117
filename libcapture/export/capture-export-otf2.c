/* Exports an OTF2 archive into its own directory, in Score-P's layout.
 *
 * The events of an OTF2 location must nest and be in time order, so each thread, each counter and each row
 * of async spans is a location. libotf2's error handler is process-wide, so exports are serialized. */
#include "config.h"

#include "base/capture-staging-directory.h"
#include "capture-export.h"
#include "capture-lost-zones-private.h"
#include "capture-otf2-attributes-private.h"
#include "capture-row-allocator-private.h"
#include "trace/capture-trace-internal.h"

#include <errno.h>
#include <glib/gi18n-lib.h>
#include <glib/gstdio.h>
#include <otf2/otf2.h>

#define ARCHIVE "traces"

/* libotf2 needs 5 MB and a file descriptor for each open location, so a process's spans are read in
 * passes, each of which writes this many locations. */
#define LOCATIONS_PER_PASS 32
#define MAX_NON_THREAD_LOCATIONS 4096

/* libotf2 searches all of a handle's locations for each new one, so further handles write the later threads.
 */
#define LOCATIONS_PER_HANDLE 1024

/* libotf2 3.0 collects smaller chunks in a buffer of this size, and crashes if it cannot write that
 * buffer. Small chunks are therefore used only if no location can fill it. They are faster, because libotf2
 * clears a whole chunk for each location. */
#define LARGE_CHUNK_BYTES (UINT64_C (4) << 20)
#define MAX_SPANS_IN_SMALL_CHUNKS 30000

/* A record has to fit in a chunk. */
#define MAX_TEXT_BYTES 65536

enum
{
  ATTRIBUTE_FLOPS,
  ATTRIBUTE_BYTES,
  ATTRIBUTE_PAUSED,
  ATTRIBUTE_UNFINISHED,
  N_ATTRIBUTES,
};

typedef struct
{
  char *name;
  OTF2_LocationType type;
  guint process;
  uint64_t n_events;
  OTF2_EvtWriter *events; /* while it is being written */
} Location;

/* Assigns consecutive ids, from 0, to the events of one definition type. */
typedef struct
{
  GHashTable *numbers;
  GPtrArray *events;
} EventTable;

typedef struct
{
  CaptureExportIterator *iterator;
  char *failure; /* the first error message */
  const char *directory;
  uint64_t event_chunk_bytes;
  OTF2_Archive *archive;
  OTF2_Archive *event_archive; /* the handle for new event files: @archive at first */
  OTF2_GlobalDefWriter *definitions;
  OTF2_MarkerWriter *markers;
  OTF2_AttributeList *attributes;
  CaptureOtf2Attributes *span_attributes;
  GHashTable *strings;
  GPtrArray *early_strings; /* those interned before @definitions exists, by reference */
  GArray *locations;
  guint *thread_locations;
  EventTable regions;
  EventTable metrics;
  EventTable marks;

  /* State of the current pass. The process's non-thread locations start at @base; the pass writes those
   * from @first. */
  guint process;
  guint base;
  guint first;
  guint n_registered;
  CaptureRowAllocator *rows;
  guint n_rows;
  GHashTable *counters;
} Writer;

static void
set_failure (Writer *self, const char *cause)
{
  if (self->failure == nullptr)
    self->failure = g_strdup (cause);
  self->iterator->has_failed = true;
}

/* Receives every libotf2 error, including those that its functions do not return. */
static OTF2_ErrorCode
on_error (void *self,
          const char *file,
          uint64_t line,
          const char *function,
          OTF2_ErrorCode code,
          const char *format,
          va_list arguments)
{
  if (code > OTF2_SUCCESS)
    set_failure (self, OTF2_Error_GetDescription (code));

  return code;
}

static OTF2_FlushType
on_pre_flush (void *self, OTF2_FileType type, OTF2_LocationRef location, void *caller, bool is_final)
{
  return capture_export_iterator_is_stopped (((Writer *) self)->iterator) ? OTF2_NO_FLUSH : OTF2_FLUSH;
}

/* Refusing a second chunk makes libotf2 flush the first; by default it buffers 128 MB. */
static void *
on_allocate (void *self, OTF2_FileType type, OTF2_LocationRef location, void **chunk, uint64_t size)
{
  return *chunk == nullptr ? (*chunk = g_malloc (size)) : nullptr;
}

static void
on_free (void *self, OTF2_FileType type, OTF2_LocationRef location, void **chunk, bool is_final)
{
  g_clear_pointer (chunk, g_free);
}

static char *
truncate_text (const char *text)
{
  return g_utf8_make_valid (text, (gssize) strnlen (text, MAX_TEXT_BYTES));
}

static void
define_string (Writer *self, OTF2_StringRef reference, const char *text)
{
  g_autofree char *truncated = truncate_text (text);

  OTF2_GlobalDefWriter_WriteString (self->definitions, reference, truncated);
}

static OTF2_StringRef
intern_string (gpointer writer, const char *text)
{
  Writer *self = writer;
  guint number = GPOINTER_TO_UINT (g_hash_table_lookup (self->strings, text));

  if (number == 0)
    {
      char *copy = g_strdup (text);

      number = g_hash_table_size (self->strings) + 1;
      g_hash_table_insert (self->strings, copy, GUINT_TO_POINTER (number));
      if (self->definitions != nullptr)
        define_string (self, number - 1, copy);
      else
        g_ptr_array_add (self->early_strings, copy);
    }

  return number - 1;
}

static guint
intern_event (EventTable *self, const CaptureEvent *event)
{
  if (!g_hash_table_contains (self->numbers, event))
    {
      g_hash_table_insert (self->numbers, (gpointer) event, GUINT_TO_POINTER (self->events->len));
      g_ptr_array_add (self->events, (gpointer) event);
    }

  return GPOINTER_TO_UINT (g_hash_table_lookup (self->numbers, event));
}

static Location *
get_location (Writer *self, guint id)
{
  return &g_array_index (self->locations, Location, id);
}

/* Returns nullptr if location @id belongs to another pass. */
static OTF2_EvtWriter *
open_location (Writer *self, guint id)
{
  Location *location = get_location (self, id);

  if (id < self->first || id >= self->first + LOCATIONS_PER_PASS || self->iterator->has_failed)
    return nullptr;

  if (location->events == nullptr)
    location->events = OTF2_Archive_GetEvtWriter (self->event_archive, id);

  return location->events;
}

static void
close_locations (Writer *self)
{
  for (guint id = self->first; id < MIN (self->first + LOCATIONS_PER_PASS, self->locations->len); id++)
    {
      Location *location = get_location (self, id);

      /* Readers require an event file even for a location without events. */
      open_location (self, id);
      if (location->events == nullptr)
        continue;

      OTF2_EvtWriter_GetNumberOfEvents (location->events, &location->n_events);
      OTF2_Archive_CloseEvtWriter (self->event_archive, g_steal_pointer (&location->events));
    }
}

static void
write_enter (Writer *self, OTF2_EvtWriter *events, const CaptureClippedSpan *clipped)
{
  if (events != nullptr)
    OTF2_EvtWriter_Enter (events, nullptr, clipped->start_ns, intern_event (&self->regions, clipped->event));
}

/* An unfinished span gets a Leave record too, since analysis tools reject an unbalanced stack. */
static void
write_leave (Writer *self, OTF2_EvtWriter *events, const CaptureClippedSpan *clipped)
{
  const CaptureSpan *span = clipped->span;
  const uint64_t values[N_ATTRIBUTES] = { span->flops, span->bytes, span->paused_ns,
                                          (span->flags & CAPTURE_SPAN_OPEN) != 0 };

  if (events == nullptr)
    return;

  for (guint i = 0; i < N_ATTRIBUTES; i++)
    if (values[i] != 0)
      OTF2_AttributeList_AddUint64 (self->attributes, i, values[i]);
  capture_otf2_attributes_add_span (self->span_attributes, span, self->attributes);

  OTF2_EvtWriter_Leave (events, self->attributes, clipped->end_ns,
                        intern_event (&self->regions, clipped->event));
}

static void
begin_zone (const CaptureClippedSpan *clipped, gpointer user_data)
{
  Writer *self = user_data;

  write_enter (self, open_location (self, self->first), clipped);
}

static void
end_zone (const CaptureClippedSpan *clipped, gpointer user_data)
{
  Writer *self = user_data;

  write_leave (self, open_location (self, self->first), clipped);
}

static void
write_marker (Writer *self,
              const CaptureEvent *event,
              guint thread,
              int64_t from_ns,
              int64_t to_ns,
              const char *text)
{
  g_autofree char *truncated = truncate_text (text);
  bool has_thread = thread != CAPTURE_NO_THREAD && self->thread_locations[thread] > 0;

  if (self->markers == nullptr && (self->markers = OTF2_Archive_GetMarkerWriter (self->archive)) == nullptr)
    return;

  if (!g_hash_table_contains (self->marks.numbers, event))
    {
      g_autofree char *group = truncate_text (event->group);
      g_autofree char *name = truncate_text (event->name);

      OTF2_MarkerWriter_WriteDefMarker (self->markers, intern_event (&self->marks, event), group, name,
                                        OTF2_SEVERITY_NONE);
    }

  OTF2_MarkerWriter_WriteMarker (self->markers, from_ns, to_ns - from_ns, intern_event (&self->marks, event),
                                 has_thread ? OTF2_MARKER_SCOPE_LOCATION : OTF2_MARKER_SCOPE_GLOBAL,
                                 has_thread ? self->thread_locations[thread] - 1 : 0, truncated);
}

/* Every pass registers the same locations in the same order. Takes ownership of @name, and returns id + 1. */
static guint
register_location (Writer *self, char *name, OTF2_LocationType type)
{
  guint id = self->base + self->n_registered++;

  if (id == self->locations->len)
    g_array_append_vals (self->locations, &(Location){ name, type, self->process }, 1);
  else
    g_free (name);

  if (self->n_registered > MAX_NON_THREAD_LOCATIONS)
    set_failure (self, _ ("a process has too many counters or concurrent async spans. Select some with "
                          "“--match”, or exclude them with “--thread”"));

  return id + 1;
}

static void
write_counter (Writer *self, const CaptureClippedSpan *clipped)
{
  guint number = GPOINTER_TO_UINT (g_hash_table_lookup (self->counters, clipped->event));

  if (number == 0)
    {
      number = register_location (self, g_strdup (clipped->event->name), OTF2_LOCATION_TYPE_METRIC);
      g_hash_table_insert (self->counters, (gpointer) clipped->event, GUINT_TO_POINTER (number));
    }

  OTF2_EvtWriter *events = open_location (self, number - 1);
  if (events != nullptr)
    OTF2_EvtWriter_Metric (events, nullptr, clipped->start_ns, intern_event (&self->metrics, clipped->event),
                           1, &(OTF2_Type){ OTF2_TYPE_DOUBLE },
                           &(OTF2_MetricValue){ .floating_point = clipped->span->value });
}

static void
write_async_span (Writer *self, const CaptureClippedSpan *clipped)
{
  guint *number = capture_row_allocator_assign_row (self->rows, clipped);

  if (*number == 0)
    *number = register_location (self, g_strdup_printf ("Async spans %u", ++self->n_rows),
                                 OTF2_LOCATION_TYPE_CPU_THREAD);

  write_enter (self, open_location (self, *number - 1), clipped);
  write_leave (self, open_location (self, *number - 1), clipped);
}

static void
write_process_span (const CaptureClippedSpan *clipped, gpointer user_data)
{
  Writer *self = user_data;
  const CaptureSpan *span = clipped->span;

  if (capture_event_get_class (clipped->event)->has_value)
    write_counter (self, clipped);
  else if (!capture_event_get_class (clipped->event)->is_instant)
    write_async_span (self, clipped);
  else if (self->first == self->base)
    write_marker (self, clipped->event, span->thread, clipped->start_ns, clipped->start_ns,
                  span->text != nullptr ? span->text : clipped->event->name);
}

static OTF2_Archive *
open_archive (Writer *self)
{
  static const OTF2_FlushCallbacks flush_callbacks = { on_pre_flush };
  static const OTF2_MemoryCallbacks memory_callbacks = { on_allocate, on_free };
  OTF2_Archive *archive =
      OTF2_Archive_Open (self->directory, ARCHIVE, OTF2_FILEMODE_WRITE, self->event_chunk_bytes,
                         LARGE_CHUNK_BYTES, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);

  if (archive == nullptr)
    return nullptr;

  OTF2_Archive_SetFlushCallbacks (archive, &flush_callbacks, self);
  OTF2_Archive_SetMemoryCallbacks (archive, &memory_callbacks, self);
  OTF2_Archive_SetSerialCollectiveCallbacks (archive);
  OTF2_Archive_SetCreator (archive, "prof-viewer " PACKAGE_VERSION);
  OTF2_Archive_OpenEvtFiles (archive);

  return archive;
}

/* Closing a further handle writes an anchor file, which the main handle later overwrites. */
static void
close_event_archive (Writer *self)
{
  OTF2_Archive_CloseEvtFiles (self->event_archive);
  if (self->event_archive != self->archive)
    OTF2_Archive_Close (self->event_archive);
}

/* A new handle fails unless it can create the directory of the event files, so the existing one is renamed
 * meanwhile. */
static void
replace_event_archive (Writer *self)
{
  g_autofree char *path = g_build_filename (self->directory, ARCHIVE, nullptr);
  g_autofree char *temp_path = g_strconcat (path, ".tmp", nullptr);

  if (g_rename (path, temp_path) != 0)
    {
      set_failure (self, g_strerror (errno));
      return;
    }

  OTF2_Archive *archive = open_archive (self);
  if (g_rmdir (path) != 0 || g_rename (temp_path, path) != 0)
    set_failure (self, g_strerror (errno));
  if (archive == nullptr)
    return;

  close_event_archive (self);
  self->event_archive = archive;
}

static void
write_thread (Writer *self, const CaptureThread *thread)
{
  char *name = g_strdup_printf ("%s (tid %" G_GINT64_FORMAT ")", thread->name, thread->tid);

  self->first = self->locations->len;
  if (self->first > 0 && self->first % LOCATIONS_PER_HANDLE == 0)
    replace_event_archive (self);

  g_array_append_vals (self->locations, &(Location){ name, OTF2_LOCATION_TYPE_CPU_THREAD, thread->process },
                       1);
  self->thread_locations[thread->id] = self->locations->len;
  capture_export_foreach_zone_with_lost_time (self->iterator, thread->id, begin_zone, end_zone, self);
  close_locations (self);
}

static void
write_process (Writer *self)
{
  self->first = self->base = self->locations->len;
  do
    {
      g_autoptr (CaptureRowAllocator) rows = self->rows = capture_row_allocator_new ();
      g_autoptr (GHashTable) counters = self->counters = g_hash_table_new (nullptr, nullptr);

      self->n_registered = self->n_rows = 0;
      capture_export_iterator_foreach_process_span (self->iterator, self->process, write_process_span, self);
      close_locations (self);
      self->first += LOCATIONS_PER_PASS;
    }
  while (self->first < self->locations->len);
}

static void
write_losses (Writer *self)
{
  static const CaptureEvent event = { .group = "prof-viewer", .name = "Spans lost" };
  g_autoptr (GArray) losses = capture_export_iterator_list_losses (self->iterator);

  for (guint i = 0; i < losses->len; i++)
    {
      const CaptureLoss *loss = &g_array_index (losses, CaptureLoss, i);
      g_autofree char *text = g_strdup_printf ("%" G_GUINT64_FORMAT, loss->n_lost);

      write_marker (self, &event, loss->thread, loss->from_ns, loss->to_ns, text);
    }
}

static void
define_system (Writer *self)
{
  const CaptureStats *stats = self->iterator->stats;
  g_autoptr (GHashTable) hosts = g_hash_table_new (g_str_hash, g_str_equal);
  OTF2_GlobalDefWriter *out = self->definitions;

  OTF2_GlobalDefWriter_WriteSystemTreeNode (out, 0, intern_string (self, "machine"),
                                            intern_string (self, "machine"), OTF2_UNDEFINED_SYSTEM_TREE_NODE);
  for (guint i = 0; i < capture_stats_count_primary_processes (stats); i++)
    {
      const CaptureProcess *process = capture_stats_get_process_at (stats, i);
      g_autofree char *name = g_strdup_printf ("%s (pid %" G_GINT64_FORMAT ")", process->name, process->pid);
      guint node = GPOINTER_TO_UINT (g_hash_table_lookup (hosts, process->host));

      if (node == 0)
        {
          node = g_hash_table_size (hosts) + 1;
          g_hash_table_insert (hosts, (gpointer) process->host, GUINT_TO_POINTER (node));
          OTF2_GlobalDefWriter_WriteSystemTreeNode (out, node, intern_string (self, process->host),
                                                    intern_string (self, "node"), 0);
        }

      OTF2_GlobalDefWriter_WriteLocationGroup (out, i, intern_string (self, name),
                                               OTF2_LOCATION_GROUP_TYPE_PROCESS, node,
                                               OTF2_UNDEFINED_LOCATION_GROUP);
    }

  for (guint i = 0; i < self->locations->len; i++)
    {
      const Location *location = get_location (self, i);

      OTF2_GlobalDefWriter_WriteLocation (
          out, i, intern_string (self, location->name), location->type, location->n_events,
          capture_stats_get_process_position (stats, stats->processes[location->process]));
    }
}

static void
define_events (Writer *self)
{
  static const char *const attributes[N_ATTRIBUTES] = { "flops", "bytes", "paused_ns", "unfinished" };
  OTF2_GlobalDefWriter *out = self->definitions;
  OTF2_StringRef none = intern_string (self, "");

  for (guint i = 0; i < N_ATTRIBUTES; i++)
    OTF2_GlobalDefWriter_WriteAttribute (out, i, intern_string (self, attributes[i]), none, OTF2_TYPE_UINT64);
  capture_otf2_attributes_write_definitions (self->span_attributes, out);

  for (guint i = 0; i < self->regions.events->len; i++)
    {
      const CaptureEvent *event = self->regions.events->pdata[i];
      const CaptureSite *site = capture_stats_get_site (self->iterator->stats, event);
      OTF2_StringRef name = intern_string (self, event->name);
      OTF2_StringRef group = intern_string (self, event->group);

      OTF2_GlobalDefWriter_WriteRegion (
          out, i, name, name, group, OTF2_REGION_ROLE_CODE, OTF2_PARADIGM_USER, OTF2_REGION_FLAG_NONE,
          site != nullptr ? intern_string (self, site->file) : none, site != nullptr ? site->line : 0, 0);
    }

  for (OTF2_MetricMemberRef i = 0; i < self->metrics.events->len; i++)
    {
      const CaptureEvent *event = self->metrics.events->pdata[i];
      OTF2_StringRef name = intern_string (self, event->name);

      OTF2_GlobalDefWriter_WriteMetricMember (out, i, name, intern_string (self, event->group),
                                              OTF2_METRIC_TYPE_USER, OTF2_METRIC_ABSOLUTE_NEXT,
                                              OTF2_TYPE_DOUBLE, OTF2_BASE_DECIMAL, 0, none);
      OTF2_GlobalDefWriter_WriteMetricClass (out, i, 1, &i, OTF2_METRIC_ASYNCHRONOUS,
                                             OTF2_RECORDER_KIND_ABSTRACT);
    }
}

/* Readers require a local definitions file for each location, even an empty one. All are equal, and libotf2
 * would clear a large chunk for each, so it writes only the first. */
static void
write_local_definitions (Writer *self, const char *directory)
{
  g_autofree char *first_path = g_build_filename (directory, ARCHIVE, "0.def", nullptr);
  g_autoptr (GError) error = nullptr;
  g_autofree char *bytes = nullptr;
  gsize size;

  OTF2_Archive_OpenDefFiles (self->archive);
  if (self->locations->len > 0)
    OTF2_Archive_CloseDefWriter (self->archive, OTF2_Archive_GetDefWriter (self->archive, 0));
  OTF2_Archive_CloseDefFiles (self->archive);

  if (self->locations->len > 1 && !g_file_get_contents (first_path, &bytes, &size, &error))
    set_failure (self, error->message);

  for (guint i = 1; i < self->locations->len && !capture_export_iterator_is_stopped (self->iterator); i++)
    {
      g_autofree char *path = g_strdup_printf ("%s/" ARCHIVE "/%u.def", directory, i);

      if (!g_file_set_contents_full (path, bytes, (gssize) size, G_FILE_SET_CONTENTS_NONE, 0666, &error))
        set_failure (self, error->message);
    }
}

static void
write_definitions (Writer *self, const char *directory)
{
  const CaptureStats *stats = self->iterator->stats;
  int64_t wall_ns = capture_trace_get_info (capture_stats_get_trace (stats)).wall_start_ns;

  write_local_definitions (self, directory);
  self->definitions = OTF2_Archive_GetGlobalDefWriter (self->archive);
  if (self->definitions == nullptr)
    return;

  OTF2_GlobalDefWriter_WriteClockProperties (
      self->definitions, 1000000000, stats->from_ns, stats->to_ns - stats->from_ns,
      wall_ns > 0 ? (uint64_t) wall_ns + stats->from_ns : OTF2_UNDEFINED_TIMESTAMP);
  for (guint i = 0; i < self->early_strings->len; i++)
    define_string (self, i, self->early_strings->pdata[i]);
  define_system (self);
  define_events (self);
}

static void
write_locations (Writer *self)
{
  const CaptureExportIterator *iterator = self->iterator;

  for (guint i = 0; i < iterator->stats->n_threads && !capture_export_iterator_is_stopped (iterator); i++)
    {
      const CaptureThread *thread = capture_export_iterator_get_thread (iterator, i);

      /* Readers reject an archive without a location. */
      if (capture_filtered_stats_has_thread (iterator->filtered, thread->id) &&
          (thread->probe_order != 0 || (self->locations->len == 0 && iterator->n_probed_processes == 0)))
        write_thread (self, thread);
    }

  for (guint i = 0; i < iterator->n_probed_processes; i++)
    {
      self->process = capture_export_iterator_get_process (iterator, i)->id;
      write_process (self);
    }
}

/* The spans of a location come from one stream. */
static uint64_t
find_max_stream_size (CaptureTrace *trace)
{
  CaptureTotals totals = capture_catalog_get_totals (trace->catalog);
  uint64_t max_span_count = 0;

  for (CaptureStreamId id = {}; id.kind < CAPTURE_N_STREAM_KINDS; id.kind++)
    {
      const CaptureStreamClass *stream_class = capture_stream_get_class (id.kind);
      guint n_owners =
          stream_class->is_observed ? 0 : capture_totals_count_owners (&totals, stream_class->owner_kind);

      for (id.owner = 0; id.owner < n_owners; id.owner++)
        {
          g_auto (CaptureStreamView) view = capture_index_get_view (trace->index, id);
          uint64_t span_count = view.open != nullptr ? view.open->n_spans : 0;

          for (guint i = 0; i < view.index_nodes->len; i++)
            span_count += g_array_index (view.index_nodes, CaptureIndexNode, i).extent.n_spans;
          max_span_count = MAX (max_span_count, span_count);
        }
    }

  return max_span_count;
}

static void
write_archive (Writer *self, const char *directory)
{
  bool is_small =
      self->iterator->n_expected < MAX_SPANS_IN_SMALL_CHUNKS ||
      find_max_stream_size (capture_stats_get_trace (self->iterator->stats)) < MAX_SPANS_IN_SMALL_CHUNKS;

  self->directory = directory;
  self->event_chunk_bytes = is_small ? OTF2_CHUNK_SIZE_MIN : LARGE_CHUNK_BYTES;
  self->archive = self->event_archive = open_archive (self);
  if (self->archive == nullptr)
    return;

  write_locations (self);
  close_event_archive (self);

  write_losses (self);
  if (!capture_export_iterator_is_stopped (self->iterator))
    write_definitions (self, directory);
  OTF2_Archive_Close (self->archive);
}

static bool
is_part_of_archive (const char *entry)
{
  return g_regex_match_simple ("^" ARCHIVE "(\\.(otf2|def|marker)|/(\\d+\\.(evt|def))?)\\z", entry,
                               G_REGEX_RAW, 0);
}

/* Returns an error message, or nullptr on success. */
static char *
write_directory (CaptureExportIterator *iterator, const char *directory)
{
  /* libotf2 has one error handler for the whole process. */
  static GMutex lock;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  g_autoptr (GHashTable) strings = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
  g_autoptr (GArray) locations = g_array_new (false, false, sizeof (Location));
  g_autofree guint *thread_locations = g_new0 (guint, iterator->stats->n_threads);
  g_autoptr (GPtrArray) early_strings = g_ptr_array_new ();
  Writer self = { iterator, .strings = strings, .early_strings = early_strings, .locations = locations,
                  .thread_locations = thread_locations };
  g_autoptr (CaptureOtf2Attributes) span_attributes = self.span_attributes =
      capture_otf2_attributes_new (N_ATTRIBUTES, intern_string, &self);
  EventTable *tables[] = { &self.regions, &self.metrics, &self.marks };
  OTF2_ErrorCallback previous_callback = OTF2_Error_RegisterCallback (on_error, &self);

  for (guint i = 0; i < G_N_ELEMENTS (tables); i++)
    *tables[i] = (EventTable){ g_hash_table_new (nullptr, nullptr), g_ptr_array_new () };

  self.attributes = OTF2_AttributeList_New ();
  write_archive (&self, directory);
  OTF2_AttributeList_Delete (self.attributes);
  OTF2_Error_RegisterCallback (previous_callback, nullptr);

  for (guint i = 0; i < locations->len; i++)
    g_free (get_location (&self, i)->name);
  for (guint i = 0; i < G_N_ELEMENTS (tables); i++)
    {
      g_hash_table_unref (tables[i]->numbers);
      g_ptr_array_unref (tables[i]->events);
    }

  return self.failure;
}

bool
capture_export_otf2 (const CaptureFilteredStats *filtered,
                     const char *path,
                     GCancellable *cancellable,
                     GError **error)
{
  g_auto (CaptureExportIterator) iterator = capture_export_iterator_start (filtered, nullptr, cancellable);
  g_auto (CaptureStagingDirectory) staging = { 0 };
  g_autofree char *display_name = g_filename_display_name (path);

  if (!capture_staging_directory_open (&staging, path, is_part_of_archive, error))
    return false;

  g_autofree char *failure = write_directory (&iterator, staging.path);
  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return false;
  if (failure == nullptr)
    return capture_staging_directory_publish (&staging, error);

  g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED, _ ("Cannot write “%s”: %s."), display_name,
               failure);
  return false;
}
