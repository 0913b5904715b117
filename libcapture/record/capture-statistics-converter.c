/* Implements capture-statistics-converter.h. The record decoder names the sites, as for any raw file. */
#include "capture-statistics-converter.h"

#include "capture-raw-file-private.h"
#include "capture-record-decoder-private.h"
#include "capture-statistics-file-private.h"
#include "writer/capture-writer-internal.h"
#include "writer/capture-writer-statistics.h"

static constexpr guint NO_SITE = G_MAXUINT;

/* The destination of a reducer's node. */
typedef struct
{
  CaptureStreamStatistics *stream; /* nullptr if it is in no stream */
  uint32_t index;                  /* in that aggregate */
  guint event;
} Target;

typedef struct
{
  CaptureStatisticsFile file;
  CaptureWriter *writer;
  CaptureRecordDecoder *decoder;
  GArray *buckets;    /* CaptureReducerEntry, by node and bucket */
  GArray *open_zones; /* pairs of a row and a node */
} Converter;

bool
capture_statistics_converter_detect (int fd)
{
  CaptureRawHeader header;

  return capture_raw_file_has_signature (fd) && capture_raw_file_read_header (fd, "", &header, nullptr) &&
         header.version == CAPTURE_RAW_STATISTICS_VERSION;
}

/* Returns NO_SITE for a function that the program's patterns exclude. */
static guint
map_site (Converter *self, uint32_t site)
{
  uint32_t id = site & CAPTURE_REDUCER_SITE_MASK;
  guint mapped;

  if (id != 0)
    mapped = capture_record_decoder_map_site (self->decoder, id);
  else if (site != 0)
    mapped = capture_writer_add_site (self->writer, CAPTURE_EVENT_TASK, "", "task", "", 0, "");
  else
    mapped = capture_writer_add_site (self->writer, CAPTURE_EVENT_ZONE, "", "(lost zone)", "", 0, "");

  if (mapped == NO_SITE || !(site & CAPTURE_REDUCER_SITE_IS_RUN))
    return mapped;

  CaptureEvent task = g_array_index (self->writer->events, CaptureEvent,
                                     capture_writer_get_site (self->writer, mapped)->event);
  g_autofree char *name = g_strconcat (task.name, " (run)", nullptr);

  return capture_writer_add_site (self->writer, CAPTURE_EVENT_TASK_RUN, task.group, name, "", 0, "");
}

static int
compare_buckets (gconstpointer a, gconstpointer b)
{
  const CaptureReducerEntry *x = a;
  const CaptureReducerEntry *y = b;

  return x->domain != y->domain ? CAPTURE_COMPARE (x->domain, y->domain) : CAPTURE_COMPARE (x->key, y->key);
}

static GArray *
list_buckets (const CaptureReducerMap *map)
{
  GArray *buckets = g_array_sized_new (false, false, sizeof (CaptureReducerEntry), map->n_entries);

  for (uint32_t slot = 0; slot < map->n_slots; slot++)
    if (map->entries[slot].value != 0)
      g_array_append_val (buckets, map->entries[slot]);
  g_array_sort (buckets, compare_buckets);

  return buckets;
}

/* Consumes the buckets of node @index from *@next on. Returns an empty set if they contradict the node. */
static CaptureDurations
read_durations (Converter *self, const CaptureReducerNode *node, uint32_t index, guint *next)
{
  guint first = capture_durations_get_bucket ((uint64_t) node->min_ns);
  guint n_buckets = capture_durations_get_bucket ((uint64_t) node->max_ns) - first + 1;
  CaptureDurations durations = { node->count,
                                 node->total_ns,
                                 node->min_ns,
                                 node->max_ns,
                                 node->pivot_ns,
                                 node->sum_of_squares,
                                 .counts = g_new0 (uint64_t, n_buckets),
                                 .first_bucket = (uint16_t) first,
                                 .n_buckets = (uint16_t) n_buckets };
  uint64_t count = 0;

  for (; *next < self->buckets->len &&
         g_array_index (self->buckets, CaptureReducerEntry, *next).domain <= index;
       (*next)++)
    {
      const CaptureReducerEntry *bucket = &g_array_index (self->buckets, CaptureReducerEntry, *next);

      if (bucket->domain == index && bucket->key - first < n_buckets)
        count += durations.counts[bucket->key - first] = bucket->value;
    }

  if (count != node->count)
    {
      capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_STATISTICS_CORRUPT);
      capture_durations_clear (&durations);
    }

  return durations;
}

/* Returns one more than the number of zones of @event around the node. */
static uint32_t
count_levels (const CaptureAggregate *aggregate, uint32_t parent, guint event)
{
  while (parent != 0 && aggregate->nodes[parent].event != event)
    parent = aggregate->nodes[parent].parent;

  return parent != 0 ? aggregate->nodes[parent].n_levels + 1 : 1;
}

static Target
convert_node (Converter *self, uint32_t index, Target parent, guint *next_bucket)
{
  const CaptureReducerNode *node = (const CaptureReducerNode *) self->file.reducer.nodes.data + index;
  guint site = map_site (self, node->site);

  /* The children of an excluded function belong to its caller. */
  if (site == NO_SITE)
    return (Target){ parent.stream, parent.index, G_MAXUINT };

  guint event = capture_writer_get_site (self->writer, site)->event;
  CaptureValues values = { node->n_values,   node->min_value,  node->max_value,
                           node->value_area, node->last_value, MAX (node->current_ns, 0) };
  CaptureAggregateNode converted = { .durations = read_durations (self, node, index, next_bucket),
                                     .values = node->n_values > 0 ? &values : nullptr,
                                     .flops = node->flops,
                                     .bytes = node->bytes,
                                     .extra_ns = node->extra_ns,
                                     .first_ns = node->first_ns,
                                     .n_unfinished = node->n_unfinished,
                                     .suspended_ns = node->suspended_ns,
                                     .event = event,
                                     .n_levels =
                                         count_levels (&parent.stream->aggregate, parent.index, event) };
  Target target = { parent.stream,
                    capture_aggregate_add_node (&parent.stream->aggregate, parent.index, &converted), event };

  capture_durations_clear (&converted.durations);
  return target;
}

static void
add_open_zone (uint32_t row, uint32_t node, void *user_data)
{
  g_array_append_vals (((Converter *) user_data)->open_zones, (uint32_t[]){ row, node }, 2);
}

/* The streams are those of the rows, then the async spans, and then the signals. */
static void
convert_streams (Converter *self, guint process)
{
  const CaptureReducer *reducer = &self->file.reducer;
  const CaptureReducerRow *rows = reducer->rows.data;
  const CaptureReducerNode *nodes = reducer->nodes.data;
  guint n_rows = reducer->rows.length;
  g_autofree CaptureStreamStatistics *streams = g_new (CaptureStreamStatistics, n_rows + 2);
  g_autofree Target *targets = g_new0 (Target, reducer->nodes.length);
  guint next_bucket = 0;

  for (guint i = 0; i < n_rows + 2; i++)
    {
      capture_stream_statistics_init (&streams[i]);
      streams[i].lifetime_ns = i < n_rows ? (int64_t) MIN (rows[i].lifetime_ns, INT64_MAX) : 0;
      targets[i < n_rows ? rows[i].root : CAPTURE_REDUCER_ASYNC_ROOT + i - n_rows] =
          (Target){ &streams[i], 0, G_MAXUINT };
    }

  for (uint32_t i = CAPTURE_REDUCER_N_FIXED_NODES; i < reducer->nodes.length; i++)
    if (targets[nodes[i].parent].stream != nullptr)
      targets[i] = convert_node (self, i, targets[nodes[i].parent], &next_bucket);

  for (guint i = 0; i < self->open_zones->len; i += 2)
    {
      const Target *target = &targets[g_array_index (self->open_zones, uint32_t, i + 1)];

      if (target->stream != nullptr && target->event != G_MAXUINT)
        g_array_append_val (streams[g_array_index (self->open_zones, uint32_t, i)].open_events,
                            target->event);
    }

  for (guint i = 0; i < n_rows + 2; i++)
    {
      CaptureStreamId id = { i == n_rows ? CAPTURE_STREAM_ASYNC_SPANS : CAPTURE_STREAM_SIGNALS, process };

      if (i < n_rows || streams[i].aggregate.n_nodes > 1)
        capture_writer_set_statistics (
            self->writer, i < n_rows ? (CaptureStreamId){ CAPTURE_STREAM_ZONES, i } : id, &streams[i]);
      capture_stream_statistics_clear (&streams[i]);
    }
}

/* Rows are in the order in which they were first reduced, which is not that of their first records. */
static guint
get_probe_order (const CaptureReducerRow *rows, guint n_rows, const CaptureReducerRow *row)
{
  guint order = 1;

  for (const CaptureReducerRow *other = rows; other < rows + n_rows; other++)
    order += other->start_ns < row->start_ns || (other->start_ns == row->start_ns && other < row);

  return order;
}

static void
add_threads (Converter *self, guint process)
{
  const CaptureReducerRow *rows = self->file.reducer.rows.data;

  for (const CaptureReducerRow *row = rows; row < rows + self->file.reducer.rows.length; row++)
    {
      g_autofree char *name =
          g_strconcat (row->name, row->tid == 0 ? CAPTURE_MERGED_THREAD_SUFFIX : "", nullptr);
      guint thread =
          capture_writer_add_observed_thread (self->writer, process, row->tid, name, row->start_ns);

      capture_writer_set_thread_order (self->writer, thread,
                                       get_probe_order (rows, self->file.reducer.rows.length, row));
      if (row->end_ns != CAPTURE_REDUCER_NO_TIME)
        capture_writer_end_thread (self->writer, thread, row->end_ns);
    }
}

static void
add_totals (Converter *self)
{
  const CaptureReducer *reducer = &self->file.reducer;
  const CaptureRawHeader *header = &self->file.header;
  CaptureLostRecords records;

  for (CaptureLostKind kind = 0; kind < CAPTURE_N_LOST_KINDS; kind++)
    records.by_kind[kind] = reducer->totals.n_dropped[kind] + header->n_dropped[kind];
  capture_writer_add_lost_totals (self->writer, reducer->totals.n_lost + header->n_lost + header->n_unnamed,
                                  &records);
  self->writer->progress.n_unmatched_ends = reducer->totals.n_unmatched_ends;

  for (const CaptureReducerWarning *warning = reducer->warnings;
       warning < reducer->warnings + reducer->n_warnings; warning++)
    if (warning->kind != CAPTURE_WARNING_TEXT)
      capture_writer_count_warning (self->writer,
                                    (CaptureWarning){ .kind = warning->kind,
                                                      .count = warning->count,
                                                      .time_ns = capture_writer_clamp_time (warning->time_ns),
                                                      .thread = warning->row,
                                                      .site = map_site (self, warning->site),
                                                      .other_site = map_site (self, warning->other_site) });
}

static void
add_diagnostics (Converter *self, const char *name)
{
  const CaptureStatisticsFile *file = &self->file;

  if (file->reducer.totals.flags & CAPTURE_REDUCER_IS_OUT_OF_MEMORY)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_STATISTICS_OUT_OF_MEMORY);
  if (file->reducer.totals.flags & CAPTURE_REDUCER_CLOCK_STEPPED_BACK)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_CLOCK_STEPPED_BACK, file->header.pid);
  if (file->corrupt_offset != 0)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_FILE_CORRUPT, name, file->corrupt_offset,
                                file->header.size);
  if (file->missing_sidecar != nullptr)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_RAW_SIDECAR_MISSING, name,
                                file->missing_sidecar);
  if (file->header.failure != 0)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_RAW_WRITE_FAILED, file->header.pid, name,
                                file->header.failure);
}

/* Real time gives no information about how far a custom clock has advanced. */
static int64_t
compute_end_ns (const CaptureStatisticsFile *file, bool is_growing)
{
  const CaptureReducerTotals *totals = &file->reducer.totals;
  uint64_t monotonic_ns = file->header.state != CAPTURE_RAW_RUNNING ? file->header.end.monotonic_ns : 0;

  if (is_growing && g_str_equal (file->header.host, g_get_host_name ()))
    monotonic_ns = (uint64_t) g_get_monotonic_time () * 1000;
  if (file->header.custom_frequency != 0 || monotonic_ns == 0)
    return totals->latest_ns;

  int64_t elapsed_ns = (int64_t) (monotonic_ns - totals->pivot_monotonic_ns);
  return MAX (totals->latest_ns,
              totals->pivot_ns + CLAMP (elapsed_ns, -CAPTURE_MAX_TIME_NS, CAPTURE_MAX_TIME_NS));
}

static guint
add_process (Converter *self)
{
  const CaptureRawHeader *header = &self->file.header;
  uint32_t name_site = self->file.reducer.totals.process_name_site & CAPTURE_REDUCER_SITE_MASK;
  const char *name =
      name_site != 0 ? capture_record_decoder_read_process_name (self->decoder, name_site) : nullptr;
  guint process = capture_writer_add_process (self->writer, header->pid,
                                              name != nullptr ? name : header->name, header->host);

  capture_writer_set_origin (self->writer, (int64_t) header->wall_ns, (int64_t) header->origin.monotonic_ns);
  capture_writer_set_run_id (self->writer, header->run_id);
  capture_writer_label_process (self->writer, process, (int64_t) header->rank_plus_1 - 1,
                                (int64_t) header->device_plus_1 - 1);
  return process;
}

static bool
convert_file (Converter *self, const char *name, bool is_followed, GError **error)
{
  CaptureStatisticsFile *file = &self->file;
  bool is_growing =
      file->has_writer && file->header.failure == 0 && file->header.state != CAPTURE_RAW_FINISHED;
  int64_t end_ns = capture_writer_clamp_time (compute_end_ns (file, is_growing));
  g_autofree CaptureSegmentHeader *segment_header = g_malloc0 (CAPTURE_SEGMENT_HEADER_SIZE);
  CaptureSegmentView segment = { .fd = -1,
                                 .pid = (int) file->header.pid,
                                 .layout.sites_size = file->sites->len,
                                 .header = segment_header,
                                 .memory = (char *) file->sites->data };
  g_autoptr (GArray) open_zones = self->open_zones = g_array_new (false, false, sizeof (uint32_t));

  capture_reducer_finish (&file->reducer, end_ns, add_open_zone, self);
  g_autoptr (GArray) buckets = self->buckets = list_buckets (&file->reducer.buckets);

  capture_writer_set_statistics_only (self->writer);
  self->decoder = capture_record_decoder_new (&segment, nullptr, self->writer);
  guint process = add_process (self);
  add_threads (self, process);
  convert_streams (self, process);
  add_totals (self);
  add_diagnostics (self, name);
  g_clear_pointer (&self->decoder, capture_record_decoder_free);

  if (!is_growing)
    capture_writer_end_process (self->writer, process, end_ns);
  else if (!is_followed)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_STATISTICS_UNFINISHED, name, end_ns);

  return capture_writer_finish (self->writer, end_ns, error);
}

CaptureTrace *
capture_statistics_converter_read_trace (const CaptureInput *input, bool is_followed, GError **error)
{
  g_autoptr (CaptureWriter) writer = capture_writer_new (nullptr, error);
  Converter self = { .writer = writer };
  bool is_converted = writer != nullptr && capture_statistics_file_read (&self.file, input, error) &&
                      convert_file (&self, input->name, is_followed, error);

  capture_statistics_file_clear (&self.file);
  return is_converted ? capture_trace_ref (capture_writer_get_trace (writer)) : nullptr;
}
