/* Exports pprof's gzipped profile.proto, with one sample per call path and thread. Zones come from the call
 * tree. Stack samples are read one by one, since the tree does not have the line of each call.
 *
 * Protobuf fields may come in any order, so strings and functions are defined on first use. */
#include "base/capture-proto-writer.h"
#include "base/capture-map.h"
#include "capture-export.h"
#include "capture-export-iterator.h"
#include "capture-frame-names-private.h"
#include "capture-weighted-stacks-private.h"
#include "format/capture-observed-event.h"
#include "query/capture-samples.h"
#include "trace/capture-info.h"
#include "trace/capture-trace-internal.h"

#include <zlib.h>

/* clang-format off */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME_NANOS = 9, PROFILE_DURATION_NANOS, PROFILE_COMMENT = 13 };
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATION_ID = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STRING };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING_ID, LOCATION_LINE = 4 };
enum { LINE_FUNCTION_ID = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4, FUNCTION_START_LINE };
/* clang-format on */

#define MAIN_MAPPING_ID 1
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

/* pprof adds up equal stacks, so the sums are written whenever they have this many frames. */
constexpr guint MAX_PENDING_FRAMES = 1 << 20;

/* Each sample lists its whole stack, so a deep tree takes space quadratic in its depth. That compresses well
 * at any level, so the output after this many bytes uses the fastest. */
constexpr uLong MAX_BYTES_AT_DEFAULT_LEVEL = 16 << 20;

/* A node with more children than this gets a hash table of them. */
constexpr guint MAX_CHILDREN_TO_SCAN = 32;

/* Ids up to this are those of zones, which are their event's id plus 1. */
constexpr uint64_t LAST_ZONE_ID = G_MAXUINT32;

typedef struct
{
  uint64_t n_calls;
  int64_t wall_ns;
  uint64_t n_samples;
  int64_t cpu_ns;
} Values;

/* The sum of the samples that have the same sites. */
typedef struct
{
  GBytes *sites;
  Values values;
} StackSum;

typedef struct
{
  const CaptureFilteredStats *filtered;
  const CaptureStats *stats;
  CaptureInfo info;
  FILE *out;
  z_stream stream;
  GString *bytes;
  GString *new_strings; /* separate from @bytes, since strings are interned inside other messages */
  GHashTable *strings;  /* string → index */
  GHashTable *events;   /* the set of events already defined */
  GHashTable *names;
  bool has_zones;
  bool has_samples;
  const CaptureThreadStats *thread;

  CaptureMap mappings;  /* (path, build id) → id; strings are indexes */
  CaptureMap functions; /* (event, file) → id - LAST_ZONE_ID */
  CaptureMap locations; /* (function, line) → id - LAST_ZONE_ID */
  GHashTable *sums_by_sites;
  GPtrArray *sums; /* StackSum, in order of first occurrence */
  gsize n_pending_frames;
  GHashTable *child_tables; /* CaptureNode → a table from each child's event to that child */
  bool is_at_fastest_level;

  /* The encoded location ids of the current stack, the innermost first. They end at the end of the array. */
  GByteArray *stack;
  GArray *stack_sizes; /* guint: the bytes of the outermost 0, 1, 2… locations */
} Writer;

static void
compress_bytes (Writer *self, GString *bytes, int flush)
{
  uint8_t compressed[16384];

  while (!self->is_at_fastest_level && self->stream.total_in > MAX_BYTES_AT_DEFAULT_LEVEL)
    {
      self->stream.next_out = compressed;
      self->stream.avail_out = sizeof compressed;
      self->is_at_fastest_level =
          deflateParams (&self->stream, Z_BEST_SPEED, Z_DEFAULT_STRATEGY) != Z_BUF_ERROR;
      fwrite (compressed, 1, sizeof compressed - self->stream.avail_out, self->out);
    }

  self->stream.next_in = (uint8_t *) bytes->str;
  self->stream.avail_in = bytes->len;
  do
    {
      self->stream.next_out = compressed;
      self->stream.avail_out = sizeof compressed;
      deflate (&self->stream, flush);
      fwrite (compressed, 1, sizeof compressed - self->stream.avail_out, self->out);
    }
  while (self->stream.avail_out == 0);

  g_string_truncate (bytes, 0);
}

static guint
intern_string (Writer *self, const char *text)
{
  if (!g_hash_table_contains (self->strings, text))
    {
      g_hash_table_insert (self->strings, g_strdup (text),
                           GUINT_TO_POINTER (g_hash_table_size (self->strings)));
      capture_proto_put_string (self->new_strings, PROFILE_STRING, text);
    }

  return GPOINTER_TO_UINT (g_hash_table_lookup (self->strings, text));
}

/* Writes a ValueType or a Label; both are two string indexes. */
static void
put_pair (Writer *self, guint field, const char *first, const char *second)
{
  size_t pair = capture_proto_open (self->bytes, field);

  capture_proto_put_uint (self->bytes, VALUE_TYPE, intern_string (self, first));
  capture_proto_put_uint (self->bytes, VALUE_UNIT, intern_string (self, second));
  capture_proto_close (self->bytes, pair);
}

static void
put_number_label (Writer *self, const char *key, int64_t number)
{
  char text[24];

  /* pprof treats a numeric label as a quantity, and scales it. */
  g_snprintf (text, sizeof text, "%" G_GINT64_FORMAT, number);
  put_pair (self, SAMPLE_LABEL, key, text);
}

/* Without the three flags, pprof searches for a binary to symbolize the locations. */
static void
put_mapping (Writer *self, guint id, guint path, guint build_id)
{
  GString *bytes = self->bytes;
  size_t mapping = capture_proto_open (bytes, PROFILE_MAPPING);

  capture_proto_put_uint (bytes, MAPPING_ID, id);
  if (path != 0)
    capture_proto_put_uint (bytes, MAPPING_FILE, path);
  if (build_id != 0)
    capture_proto_put_uint (bytes, MAPPING_BUILD_ID, build_id);
  capture_proto_put_uint (bytes, MAPPING_HAS_FUNCTIONS, true);
  capture_proto_put_uint (bytes, MAPPING_HAS_FILES, true);
  capture_proto_put_uint (bytes, MAPPING_HAS_LINES, true);
  capture_proto_close (bytes, mapping);
}

static void
put_function (Writer *self, uint64_t id, const CaptureEvent *event, const char *file, guint line)
{
  GString *bytes = self->bytes;
  size_t message = capture_proto_open (bytes, PROFILE_FUNCTION);

  capture_proto_put_uint (bytes, FUNCTION_ID, id);
  capture_proto_put_uint (bytes, FUNCTION_NAME,
                          intern_string (self, capture_frame_names_lookup (self->names, event)));
  capture_proto_put_uint (bytes, FUNCTION_FILE, intern_string (self, file));
  capture_proto_put_uint (bytes, FUNCTION_START_LINE, line);
  capture_proto_close (bytes, message);
}

static void
put_location (Writer *self, uint64_t id, guint mapping_id, uint64_t function_id, guint line_number)
{
  GString *bytes = self->bytes;
  size_t message = capture_proto_open (bytes, PROFILE_LOCATION);

  capture_proto_put_uint (bytes, LOCATION_ID, id);
  capture_proto_put_uint (bytes, LOCATION_MAPPING_ID, mapping_id);
  size_t line = capture_proto_open (bytes, LOCATION_LINE);
  capture_proto_put_uint (bytes, LINE_FUNCTION_ID, function_id);
  capture_proto_put_uint (bytes, LINE_NUMBER, line_number);
  capture_proto_close (bytes, line);
  capture_proto_close (bytes, message);
}

/* Returns the id of the zone's location. */
static uint64_t
intern_zone (Writer *self, const CaptureEvent *event)
{
  uint64_t id = event->id + 1;

  if (g_hash_table_add (self->events, (gpointer) event))
    {
      CaptureSite site = capture_frame_get_definition (self->stats, event);

      put_function (self, id, event, site.file, site.line);
      put_location (self, id, MAIN_MAPPING_ID, id, site.line);
    }

  return id;
}

/* Numbers the pairs (@a, @b) from 1. Returns whether this one is new. */
static bool
assign_number (CaptureMap *numbers, guint a, guint b, guint *number)
{
  *number = capture_map_find (numbers, a, b);
  if (*number != 0)
    return false;

  *number = numbers->n_entries + 1;
  capture_map_add (numbers, a, b, *number);
  return true;
}

static guint
intern_mapping (Writer *self, const CaptureStackFrame *frame)
{
  guint path = intern_string (self, frame->module);
  guint build_id = intern_string (self, frame->build_id);
  guint number;

  if (assign_number (&self->mappings, path, build_id, &number))
    put_mapping (self, MAIN_MAPPING_ID + number, path, build_id);

  return MAIN_MAPPING_ID + number;
}

/* Returns the id of the location at which the function @event executes the line of @site. */
static uint64_t
intern_frame (Writer *self, const CaptureEvent *event, const CaptureSite *site)
{
  CaptureStackFrame frame =
      capture_catalog_get_stack_frame (capture_stats_get_trace (self->stats)->catalog, event, site);
  const char *file = *frame.file != '\0' ? frame.file : frame.function_file;
  guint function;
  guint location;

  /* A pprof function has one file, but an #include or a #line can put its lines in several. */
  if (assign_number (&self->functions, event->id, intern_string (self, file), &function))
    put_function (self, LAST_ZONE_ID + function, event, file,
                  g_str_equal (file, frame.function_file) ? frame.function_line : 0);
  if (assign_number (&self->locations, function, frame.line, &location))
    put_location (self, LAST_ZONE_ID + location, intern_mapping (self, &frame), LAST_ZONE_ID + function,
                  frame.line);

  return LAST_ZONE_ID + location;
}

static guint
get_stack_depth (const Writer *self)
{
  return self->stack_sizes->len - 1;
}

static void
truncate_stack (Writer *self, guint max_depth)
{
  g_array_set_size (self->stack_sizes, MIN (get_stack_depth (self), max_depth) + 1);
}

static void
push_location (Writer *self, uint64_t id)
{
  uint8_t bytes[CAPTURE_MAX_VARINT_SIZE];
  guint id_size = (guint) (capture_encode_uint (bytes, id) - bytes);
  guint size = g_array_index (self->stack_sizes, guint, get_stack_depth (self)) + id_size;
  guint capacity = self->stack->len;

  if (size > capacity)
    {
      g_byte_array_set_size (self->stack, 2 * size);
      memmove (self->stack->data + self->stack->len - capacity, self->stack->data, capacity);
    }

  memcpy (self->stack->data + self->stack->len - size, bytes, id_size);
  g_array_append_val (self->stack_sizes, size);
}

/* Writes a sample of the current stack. */
static void
write_sample (Writer *self, Values values, const char *group)
{
  const CaptureThread *thread = self->thread->thread;
  uint64_t unit_ns = MAX (self->info.unit_ns, 1);
  size_t sample = capture_proto_open (self->bytes, PROFILE_SAMPLE);
  size_t list = capture_proto_open (self->bytes, SAMPLE_LOCATION_ID);
  guint stack_size = g_array_index (self->stack_sizes, guint, get_stack_depth (self));

  if (stack_size > 0)
    g_string_append_len (self->bytes, (const char *) self->stack->data + self->stack->len - stack_size,
                         stack_size);
  capture_proto_close (self->bytes, list);

  if (self->has_zones && self->info.weight == CAPTURE_WEIGHT_NONE)
    capture_proto_put_uint (self->bytes, SAMPLE_VALUE, values.n_calls);
  if (self->has_zones)
    capture_proto_put_uint (self->bytes, SAMPLE_VALUE, (values.wall_ns + unit_ns / 2) / unit_ns);
  if (self->has_samples)
    {
      capture_proto_put_uint (self->bytes, SAMPLE_VALUE, values.n_samples);
      capture_proto_put_uint (self->bytes, SAMPLE_VALUE, values.cpu_ns);
    }

  put_pair (self, SAMPLE_LABEL, "thread", thread != nullptr ? thread->name : CAPTURE_TASKS_ROOT_NAME);
  if (thread != nullptr)
    {
      const CaptureProcess *process = self->stats->processes[thread->process];

      put_number_label (self, "tid", thread->tid);
      put_pair (self, SAMPLE_LABEL, "process", process->name);
      put_number_label (self, "pid", process->pid);
    }
  if (*group != '\0')
    put_pair (self, SAMPLE_LABEL, "group", group);
  capture_proto_close (self->bytes, sample);

  compress_bytes (self, self->new_strings, Z_NO_FLUSH);
  compress_bytes (self, self->bytes, Z_NO_FLUSH);
}

static bool
is_shown (const Writer *self, const CaptureNode *node)
{
  return self->filtered->nodes == nullptr || g_hash_table_contains (self->filtered->nodes, node);
}

static void
write_zone_stack (const CaptureWeightedStack *stack, gpointer user_data)
{
  Writer *self = user_data;
  const CaptureNode *zone = stack->nodes[stack->n_nodes - 1];
  Values values = { stack->n_calls, stack->weight_ns };

  /* In preorder, the outer locations are those of the previous stack. */
  truncate_stack (self, stack->n_nodes - 1);
  if (capture_node_is_estimate (zone))
    return;

  for (guint i = get_stack_depth (self); i < stack->n_nodes; i++)
    push_location (self, intern_zone (self, stack->nodes[i]->event));

  /* Sampled functions have no wall time, so the zone keeps theirs. */
  for (guint i = 0; i < zone->n_children; i++)
    if (capture_node_is_estimate (zone->children[i]) && is_shown (self, zone->children[i]))
      values.wall_ns += zone->children[i]->figures.time_ns;

  write_sample (self, values, zone->event->group);
}

static GHashTable *
get_child_table (Writer *self, const CaptureNode *parent)
{
  GHashTable *table = g_hash_table_lookup (self->child_tables, parent);

  if (table != nullptr)
    return table;

  table = g_hash_table_new (nullptr, nullptr);
  for (guint i = parent->n_children; i-- > 0;)
    g_hash_table_insert (table, (gpointer) parent->children[i]->event, (gpointer) parent->children[i]);
  g_hash_table_insert (self->child_tables, (gpointer) parent, table);

  return table;
}

static const CaptureNode *
find_child (Writer *self, const CaptureNode *parent, const CaptureEvent *event)
{
  if (parent->n_children > MAX_CHILDREN_TO_SCAN)
    return g_hash_table_lookup (get_child_table (self, parent), event);

  for (guint i = 0; i < parent->n_children; i++)
    if (parent->children[i]->event == event)
      return parent->children[i];

  return nullptr;
}

/* Follows the stack through the joined tree, so that it omits the same frames, and ends above the first node
 * that the filter hides. */
static void
write_stack_sum (Writer *self, const StackSum *sum)
{
  gsize size;
  const CaptureSite *const *sites = g_bytes_get_data (sum->sites, &size);
  const CaptureNode *node = self->thread->root;
  const char *group = "";
  guint n_frames = 0;
  bool is_truncated = false;

  truncate_stack (self, 0);
  for (gsize i = 0; i + 1 < size / sizeof *sites; i++)
    {
      const CaptureEvent *event = sites[i]->event;
      bool is_frame = event->kind == CAPTURE_EVENT_STACK_FRAME;

      is_truncated |= is_frame && n_frames == 0 && g_str_equal (event->name, CAPTURE_TRUNCATED_FRAME_NAME);
      if (is_frame && n_frames++ < capture_node_count_omitted_frames (node) && !is_truncated)
        continue;

      /* The tree has no detached zones. */
      const CaptureNode *child = find_child (self, node, event);
      if (child == nullptr && !is_frame)
        continue;
      if (child == nullptr || !is_shown (self, child))
        break;

      push_location (self, is_frame ? intern_frame (self, event, sites[i + 1]) : intern_zone (self, event));
      group = is_frame ? group : event->group;
      node = child;
    }

  if (get_stack_depth (self) > 0 || self->filtered->nodes == nullptr)
    write_sample (self, sum->values, group);
}

static void
free_stack_sum (gpointer sum)
{
  g_bytes_unref (((StackSum *) sum)->sites);
  g_free (sum);
}

static void
flush_stack_sums (Writer *self)
{
  for (guint i = 0; i < self->sums->len; i++)
    write_stack_sum (self, self->sums->pdata[i]);

  g_hash_table_remove_all (self->sums_by_sites);
  g_ptr_array_set_size (self->sums, 0);
  self->n_pending_frames = 0;
}

static void
add_stack_sample (const CaptureExportedSample *sample, gpointer user_data)
{
  Writer *self = user_data;
  g_autoptr (GBytes) sites = g_bytes_new (sample->sites, sample->n_sites * sizeof *sample->sites);
  StackSum *sum = g_hash_table_lookup (self->sums_by_sites, sites);

  if (sum == nullptr)
    {
      sum = g_new0 (StackSum, 1);
      sum->sites = g_bytes_ref (sites);
      g_hash_table_insert (self->sums_by_sites, sum->sites, sum);
      g_ptr_array_add (self->sums, sum);
      self->n_pending_frames += sample->n_sites;
    }

  sum->values.n_samples++;
  sum->values.cpu_ns += MIN (sample->period_ns, INT64_MAX - sum->values.cpu_ns);
  if (self->n_pending_frames >= MAX_PENDING_FRAMES)
    flush_stack_sums (self);
}

static void
put_zone_sample_types (Writer *self)
{
  if (self->info.weight == CAPTURE_WEIGHT_NONE)
    put_pair (self, PROFILE_SAMPLE_TYPE, "calls", "count");
  if (self->info.weight == CAPTURE_WEIGHT_COUNT)
    put_pair (self, PROFILE_SAMPLE_TYPE, "samples", "count");
  else if (self->info.weight == CAPTURE_WEIGHT_BYTES)
    put_pair (self, PROFILE_SAMPLE_TYPE, "space", "bytes");
  else
    put_pair (self, PROFILE_SAMPLE_TYPE, "wall", "nanoseconds");
}

/* pprof takes the first mapping for the program, so that is the executable with the most samples. */
static void
put_executable_mapping (Writer *self)
{
  const CaptureSamples *samples = capture_stats_get_samples (self->stats, nullptr);
  const CaptureSampledFunction *best = nullptr;

  for (guint i = 0; i < samples->n_functions; i++)
    {
      const CaptureSampledFunction *function = &samples->functions[i];

      if (*function->module == '/' && strstr (function->event->group, ".so") == nullptr &&
          (best == nullptr || function->total_count > best->total_count))
        best = function;
    }

  if (best == nullptr)
    return;

  CaptureStackFrame frame =
      capture_catalog_get_stack_frame (capture_stats_get_trace (self->stats)->catalog, best->event, nullptr);
  intern_mapping (self, &frame);
}

static void
put_header (Writer *self)
{
  const CaptureStats *stats = self->stats;
  GString *bytes = self->bytes;
  g_auto (GStrv) warnings = capture_trace_list_plain_warnings (capture_stats_get_trace (stats));

  intern_string (self, "");

  /* pprof shows the last sample type by default. */
  if (self->has_zones)
    put_zone_sample_types (self);
  if (self->has_samples)
    {
      put_pair (self, PROFILE_SAMPLE_TYPE, "samples", "count");
      put_pair (self, PROFILE_SAMPLE_TYPE, "cpu", "nanoseconds");
    }

  if (self->info.weight == CAPTURE_WEIGHT_NONE)
    capture_proto_put_uint (bytes, PROFILE_DURATION_NANOS, stats->to_ns - stats->from_ns);
  if (self->info.wall_start_ns > 0)
    capture_proto_put_uint (bytes, PROFILE_TIME_NANOS, (uint64_t) self->info.wall_start_ns + stats->from_ns);
  for (char **warning = warnings; *warning != nullptr; warning++)
    capture_proto_put_uint (bytes, PROFILE_COMMENT, intern_string (self, *warning));

  if (self->has_samples)
    put_executable_mapping (self);
  if (self->has_zones)
    put_mapping (self, MAIN_MAPPING_ID, 0, 0);
}

bool
capture_export_pprof (const CaptureFilteredStats *filtered,
                      FILE *out,
                      GCancellable *cancellable,
                      GError **error)
{
  g_autoptr (GString) bytes = g_string_new (nullptr);
  g_autoptr (GString) new_strings = g_string_new (nullptr);
  g_autoptr (GHashTable) strings = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
  g_autoptr (GHashTable) events = g_hash_table_new (nullptr, nullptr);
  CaptureInfo info = capture_trace_get_info (capture_stats_get_trace (filtered->stats));
  g_autoptr (GHashTable) names = capture_frame_names_new (filtered);
  g_autoptr (GHashTable) sums_by_sites = g_hash_table_new (g_bytes_hash, g_bytes_equal);
  g_autoptr (GPtrArray) sums = g_ptr_array_new_with_free_func (free_stack_sum);
  g_autoptr (GHashTable) child_tables =
      g_hash_table_new_full (nullptr, nullptr, nullptr, (GDestroyNotify) g_hash_table_unref);
  g_autoptr (GByteArray) stack = g_byte_array_new ();
  g_autoptr (GArray) stack_sizes = g_array_set_size (g_array_new (false, true, sizeof (guint)), 1);
  g_auto (CaptureExportIterator) iterator = capture_export_iterator_start (filtered, out, cancellable);
  Writer self = { filtered,
                  filtered->stats,
                  info,
                  out,
                  { 0 },
                  bytes,
                  new_strings,
                  strings,
                  events,
                  names,
                  .sums_by_sites = sums_by_sites,
                  .sums = sums,
                  .child_tables = child_tables,
                  .stack = stack,
                  .stack_sizes = stack_sizes };

  self.has_samples = filtered->tree->has_samples && info.has_samples;
  self.has_zones = !self.has_samples || filtered->stats->n_events > 0;

  if (deflateInit2 (&self.stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
                    Z_DEFAULT_STRATEGY) != Z_OK)
    g_error ("Out of memory");

  put_header (&self);
  for (guint i = 0; i < filtered->threads->len; i++)
    {
      self.thread = filtered->threads->pdata[i];
      capture_weighted_stacks_foreach (filtered, self.thread, write_zone_stack, &self, out, cancellable);
      if (self.has_samples)
        capture_export_iterator_foreach_sample (&iterator, self.thread->thread->id, add_stack_sample, &self);
      flush_stack_sums (&self);
    }

  self.thread = filtered->tasks;
  if (self.thread != nullptr)
    capture_weighted_stacks_foreach (filtered, self.thread, write_zone_stack, &self, out, cancellable);

  compress_bytes (&self, new_strings, Z_NO_FLUSH);
  compress_bytes (&self, bytes, Z_FINISH);
  deflateEnd (&self.stream);
  capture_map_clear (&self.mappings);
  capture_map_clear (&self.functions);
  capture_map_clear (&self.locations);
  return true;
}
