/* The span clusters of each row of a summary. They stay encoded behind a table sorted by row key, so that a
 * query decodes only the rows that it reads. Seeking a key is O(log n). */
#pragma once

#include "capture-span-cluster.h"

/* Reference counted, and read-only. */
typedef struct
{
  CaptureBuffer block;
  const uint8_t *table; /* for each row, its key and the end offset of its clusters, four bytes each */
  uint32_t n_rows;
  CaptureCursor clusters;
  int64_t base_ns;
} CaptureClusterTable;

/* Takes ownership of the content of @block. Returns null if it is malformed. */
CaptureClusterTable *capture_cluster_table_decode (CaptureBuffer *block);
void capture_cluster_table_unref (gpointer self);

uint32_t capture_cluster_table_get_key (const CaptureClusterTable *self, uint32_t index);

/* Returns the index of the first row with a key >= @key, or n_rows. */
uint32_t capture_cluster_table_seek (const CaptureClusterTable *self, uint32_t key);

/* Each appends a row's CaptureSpanCluster entries to @clusters, and returns false if they are malformed. */
bool capture_cluster_table_read (const CaptureClusterTable *self, uint32_t index, GArray *clusters);
bool capture_cluster_table_find (const CaptureClusterTable *self, uint32_t key, GArray *clusters);

/* Returns a copy with the times and events of a merged trace, or null if @self is malformed. Unless its
 * stream @is_nested, its depth keys are those of capture_get_track_row_key(). */
CaptureClusterTable *
capture_cluster_table_remap (const CaptureClusterTable *self, const CaptureRemap *remap, bool is_nested);

/* A zeroed encoder is empty. Add rows in ascending order of key. */
typedef struct
{
  CaptureBuffer table;
  CaptureBuffer clusters;
  int64_t base_ns;
} CaptureClusterTableEncoder;

void capture_cluster_table_encoder_add (CaptureClusterTableEncoder *self,
                                        uint32_t key,
                                        const CaptureSpanCluster *clusters,
                                        guint n_clusters);

/* Replaces @block, and frees the encoder's buffers. */
void capture_cluster_table_encoder_finish (CaptureClusterTableEncoder *self, CaptureBuffer *block);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureClusterTable, capture_cluster_table_unref)
