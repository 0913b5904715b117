#include "capture-cluster-table.h"

#include "format/capture-remap.h"

#define ENTRY_SIZE 8

static uint32_t
load_field (const CaptureClusterTable *self, uint32_t index, guint field)
{
  uint32_t value;

  memcpy (&value, self->table + (gsize) index * ENTRY_SIZE + field * sizeof value, sizeof value);
  return GUINT32_FROM_LE (value);
}

CaptureClusterTable *
capture_cluster_table_decode (CaptureBuffer *block)
{
  CaptureCursor payload = capture_block_get_payload (block);
  int64_t base_ns = capture_get_time (&payload);
  CaptureCursor table = capture_get_bytes (&payload);

  if (payload.bad)
    return nullptr;

  CaptureClusterTable *self = g_atomic_rc_box_new (CaptureClusterTable);
  *self = (CaptureClusterTable){ *block, table.at,
                                 (uint32_t) (capture_cursor_get_remaining (&table) / ENTRY_SIZE), payload,
                                 base_ns };
  *block = (CaptureBuffer){ 0 };

  return self;
}

static void
clear_table (gpointer data)
{
  capture_buffer_clear (&((CaptureClusterTable *) data)->block);
}

void
capture_cluster_table_unref (gpointer self)
{
  g_atomic_rc_box_release_full (self, clear_table);
}

uint32_t
capture_cluster_table_get_key (const CaptureClusterTable *self, uint32_t index)
{
  return load_field (self, index, 0);
}

uint32_t
capture_cluster_table_seek (const CaptureClusterTable *self, uint32_t key)
{
  uint32_t low = 0;

  for (uint32_t high = self->n_rows; low < high;)
    {
      uint32_t middle = low + (high - low) / 2;

      if (capture_cluster_table_get_key (self, middle) < key)
        low = middle + 1;
      else
        high = middle;
    }

  return low;
}

bool
capture_cluster_table_read (const CaptureClusterTable *self, uint32_t index, GArray *clusters)
{
  uint32_t start = index > 0 ? load_field (self, index - 1, 1) : 0;
  uint32_t end = load_field (self, index, 1);

  return start <= end && end <= capture_cursor_get_remaining (&self->clusters) &&
         capture_get_span_clusters (capture_cursor (self->clusters.at + start, end - start),
                                    capture_cluster_table_get_key (self, index), clusters, self->base_ns);
}

bool
capture_cluster_table_find (const CaptureClusterTable *self, uint32_t key, GArray *clusters)
{
  uint32_t index = capture_cluster_table_seek (self, key);

  return index == self->n_rows || capture_cluster_table_get_key (self, index) != key ||
         capture_cluster_table_read (self, index, clusters);
}

void
capture_cluster_table_encoder_add (CaptureClusterTableEncoder *self,
                                   uint32_t key,
                                   const CaptureSpanCluster *clusters,
                                   guint n_clusters)
{
  uint32_t entry[2] = { GUINT32_TO_LE (key) };

  if (n_clusters == 0)
    return;

  capture_put_span_clusters (&self->clusters, key, clusters, n_clusters, self->base_ns);
  entry[1] = GUINT32_TO_LE ((uint32_t) self->clusters.size);
  capture_put_raw (&self->table, entry, sizeof entry);
}

void
capture_cluster_table_encoder_finish (CaptureClusterTableEncoder *self, CaptureBuffer *block)
{
  capture_block_begin (block);
  capture_put_uint (block, (uint64_t) self->base_ns);
  capture_put_bytes (block, self->table.data, self->table.size);
  capture_put_raw (block, self->clusters.data, self->clusters.size);
  capture_block_end (block, CAPTURE_BLOCK_CLUSTER_TABLE);

  capture_buffer_clear (&self->table);
  capture_buffer_clear (&self->clusters);
}

typedef struct
{
  uint32_t key;   /* in the merged trace */
  uint32_t index; /* in the source's table */
} RemappedRow;

static int
compare_row_keys (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const RemappedRow *) a)->key, ((const RemappedRow *) b)->key);
}

static uint32_t
remap_row_key (uint32_t key, const CaptureRemap *remap, bool is_nested)
{
  if (key < CAPTURE_FIRST_DEPTH_ROW_KEY)
    return capture_get_event_row_key (capture_remap_get_event (remap, key / CAPTURE_LANE_MAX_ROWS),
                                      key % CAPTURE_LANE_MAX_ROWS);

  uint32_t track_row = (key - CAPTURE_FIRST_DEPTH_ROW_KEY) / CAPTURE_MAX_TRACK_DEPTHS;
  if (is_nested || track_row < CAPTURE_LANE_MAX_ROWS)
    return key;

  return capture_get_track_row_key (capture_remap_get_event (remap, track_row / CAPTURE_LANE_MAX_ROWS - 1),
                                    track_row % CAPTURE_LANE_MAX_ROWS, key % CAPTURE_MAX_TRACK_DEPTHS);
}

static GArray *
list_remapped_rows (const CaptureClusterTable *self, const CaptureRemap *remap, bool is_nested)
{
  GArray *rows = g_array_sized_new (false, false, sizeof (RemappedRow), self->n_rows);

  for (uint32_t i = 0; i < self->n_rows; i++)
    {
      uint32_t key = remap_row_key (capture_cluster_table_get_key (self, i), remap, is_nested);

      if (key != CAPTURE_NO_ROW_KEY)
        g_array_append_vals (rows, &(RemappedRow){ key, i }, 1);
    }

  g_array_sort (rows, compare_row_keys);
  return rows;
}

CaptureClusterTable *
capture_cluster_table_remap (const CaptureClusterTable *self, const CaptureRemap *remap, bool is_nested)
{
  g_autoptr (GArray) rows = list_remapped_rows (self, remap, is_nested);
  g_autoptr (GArray) clusters = g_array_new (false, false, sizeof (CaptureSpanCluster));
  g_auto (CaptureBuffer) block = {};
  CaptureClusterTableEncoder encoder = { .base_ns = self->base_ns };
  bool is_valid = true;

  for (guint i = 0; i < rows->len && is_valid; i++)
    {
      const RemappedRow *row = &g_array_index (rows, RemappedRow, i);

      is_valid = capture_cluster_table_read (self, row->index, g_array_set_size (clusters, 0));
      for (guint j = 0; j < clusters->len; j++)
        {
          CaptureBar *bar = &g_array_index (clusters, CaptureSpanCluster, j).bar;

          bar->event = capture_remap_get_event (remap, bar->event);
        }
      capture_cluster_table_encoder_add (&encoder, row->key, (CaptureSpanCluster *) (void *) clusters->data,
                                         is_valid ? clusters->len : 0);
    }

  /* The times of all clusters are relative to the base. */
  encoder.base_ns = capture_remap_get_time (remap, self->base_ns);
  capture_cluster_table_encoder_finish (&encoder, &block);

  return is_valid ? capture_cluster_table_decode (&block) : nullptr;
}
