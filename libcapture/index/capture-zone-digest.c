#include "capture-zone-digest-private.h"

#include "format/capture-zone-scan.h"

/* Includes the zones that enclose the loop. */
#define MAX_CALL_PATHS 64

/* Shorter spans are counted in an array indexed by duration. */
#define SHORT_NS 1024

/* A block with more clusters than one for this many records is not a tight loop's. */
#define RECORDS_PER_CLUSTER 128

/* The current cluster of a call path. The fast path extends it by a span after a gap below plain_gap_ns,
 * unless that span is the longest. */
typedef struct
{
  uint64_t plain_gap_ns;
  uint32_t *counts;
  CaptureBar bar;
} PathState;

typedef struct
{
  PathState path_states[MAX_CALL_PATHS];
  CaptureZoneDigest *out;
  int64_t detail_ns;
  guint max_clusters;
  const CaptureWork *next_work; /* of the next zone to end */
} Digester;

static void
finish_cluster (Digester *self, uint32_t call_path)
{
  if (self->path_states[call_path].bar.n_spans > 0)
    g_array_append_vals (
        self->out->clusters,
        &(CaptureCallPathCluster){ { self->path_states[call_path].bar, self->detail_ns }, call_path }, 1);
}

/* Prepares the cluster for a span that the fast path cannot add. */
G_GNUC_NO_INLINE static bool
prepare_cluster (Digester *self, uint32_t call_path, int64_t start_ns, int64_t length_ns)
{
  PathState *path_state = &self->path_states[call_path];
  bool is_wide = length_ns / 2 > self->detail_ns;

  if (length_ns < 0 || start_ns < path_state->bar.end_ns || self->out->clusters->len > self->max_clusters)
    return false;

  if (is_wide || (uint64_t) (start_ns - path_state->bar.end_ns) >= path_state->plain_gap_ns)
    {
      finish_cluster (self, call_path);
      path_state->bar = (CaptureBar){ .start_ns = start_ns };
    }

  if (path_state->counts == nullptr)
    path_state->counts = g_new0 (uint32_t, SHORT_NS);
  path_state->bar.longest_ns = length_ns;
  path_state->bar.longest_start_ns = start_ns;
  path_state->plain_gap_ns = is_wide ? 0 : (uint64_t) self->detail_ns + 1;

  return true;
}

G_GNUC_NO_INLINE static void
add_duration (CaptureDurations *durations, int64_t length_ns)
{
  if (!capture_durations_try_add (durations, length_ns))
    capture_durations_add (durations, length_ns);
}

G_ALWAYS_INLINE static inline bool
digest_zone (gpointer state, const CaptureZoneFrame *zone, int64_t end_ns, uint32_t opcode)
{
  Digester *self = state;
  int64_t length_ns = end_ns - zone->start_ns;

  if (G_UNLIKELY (zone->call_path >= MAX_CALL_PATHS || opcode != CAPTURE_OPCODE_END))
    return false;

  PathState *path_state = &self->path_states[zone->call_path];
  if (G_UNLIKELY ((uint64_t) (zone->start_ns - path_state->bar.end_ns) >= path_state->plain_gap_ns ||
                  (uint64_t) length_ns > (uint64_t) path_state->bar.longest_ns) &&
      !prepare_cluster (self, zone->call_path, zone->start_ns, length_ns))
    return false;

  path_state->bar.end_ns = end_ns;
  path_state->bar.busy_ns += length_ns;
  path_state->bar.n_spans++;
  if (G_LIKELY (length_ns < SHORT_NS))
    path_state->counts[length_ns]++;
  else
    add_duration (&self->out->durations[zone->call_path], length_ns);

  return true;
}

G_GNUC_NO_INLINE static bool
digest_zones (Digester *self, CaptureZoneScan *scan)
{
  return capture_zone_scan_run (scan, digest_zone, self);
}

G_ALWAYS_INLINE static inline bool
digest_zone_with_work (gpointer state, const CaptureZoneFrame *zone, int64_t end_ns, uint32_t opcode)
{
  Digester *self = state;

  if (!digest_zone (self, zone, end_ns, opcode))
    return false;

  self->out->work[zone->call_path].flops += self->next_work->flops;
  self->out->work[zone->call_path].bytes += self->next_work->bytes;
  self->next_work++;
  return true;
}

G_GNUC_NO_INLINE static bool
digest_zones_with_work (Digester *self, CaptureZoneScan *scan)
{
  return capture_zone_scan_run (scan, digest_zone_with_work, self);
}

static int
compare_ends (gconstpointer a, gconstpointer b)
{
  int64_t x = ((const CaptureCallPathCluster *) a)->cluster.bar.end_ns;
  int64_t y = ((const CaptureCallPathCluster *) b)->cluster.bar.end_ns;

  return (x > y) - (x < y);
}

bool
capture_zone_digest_compute (CaptureCursor payload,
                             CaptureCatalog *catalog,
                             int64_t detail_ns,
                             CaptureZoneDigest *self)
{
  Digester digester = { .out = self, .detail_ns = detail_ns };
  g_autofree CaptureWork *work = nullptr;
  CaptureZoneScan scan;

  /* Each end needs a begin or an open zone. */
  if (!capture_zone_scan_start (&scan, payload) ||
      !capture_attribute_table_read_work (scan.attributes, (scan.depth + scan.n_records) / 2, &work))
    return false;

  *self =
      (CaptureZoneDigest){ capture_spans_new (0), g_array_new (false, false, sizeof (CaptureCallPathCluster)),
                           g_new0 (CaptureDurations, MAX_CALL_PATHS), g_new0 (CaptureWork, MAX_CALL_PATHS) };
  digester.next_work = work;
  digester.max_clusters = scan.n_records / RECORDS_PER_CLUSTER;
  bool is_digested = (work != nullptr ? digest_zones_with_work : digest_zones) (&digester, &scan) &&
                     capture_call_paths_finish (scan.call_paths, catalog, self->call_paths);

  for (uint32_t call_path = 0; call_path < MAX_CALL_PATHS; call_path++)
    {
      g_autofree uint32_t *counts = digester.path_states[call_path].counts;

      if (is_digested && counts != nullptr)
        {
          finish_cluster (&digester, call_path);
          capture_durations_add_counts (&self->durations[call_path], counts, SHORT_NS);
        }
    }

  for (guint i = 0; is_digested && i < self->clusters->len; i++)
    {
      CaptureCallPathCluster *entry = &g_array_index (self->clusters, CaptureCallPathCluster, i);

      entry->cluster.bar.event = self->call_paths->call_paths[entry->call_path].event;
    }
  g_array_sort (self->clusters, compare_ends);

  return is_digested;
}

void
capture_zone_digest_add_to_aggregate (const CaptureZoneDigest *self, CaptureAggregate *aggregate)
{
  g_autofree uint32_t *nodes = capture_aggregate_map_call_paths (aggregate, self->call_paths);

  for (uint32_t call_path = 1; call_path < MIN (self->call_paths->n_call_paths, MAX_CALL_PATHS); call_path++)
    {
      CaptureAggregateNode *node = &aggregate->nodes[nodes[call_path]];

      capture_durations_merge (&node->durations, &self->durations[call_path]);
      node->flops += self->work[call_path].flops;
      node->bytes += self->work[call_path].bytes;
    }

  for (guint i = 0; i < self->clusters->len; i++)
    {
      const CaptureCallPathCluster *entry = &g_array_index (self->clusters, CaptureCallPathCluster, i);
      CaptureAggregateNode *node = &aggregate->nodes[nodes[entry->call_path]];

      node->first_ns = MIN (node->first_ns, entry->cluster.bar.start_ns);
    }
}

void
capture_zone_digest_clear (CaptureZoneDigest *self)
{
  for (guint i = 0; self->durations != nullptr && i < MAX_CALL_PATHS; i++)
    capture_durations_clear (&self->durations[i]);

  g_clear_pointer (&self->call_paths, capture_spans_unref);
  g_clear_pointer (&self->clusters, g_array_unref);
  g_clear_pointer (&self->durations, g_free);
  g_clear_pointer (&self->work, g_free);
}
