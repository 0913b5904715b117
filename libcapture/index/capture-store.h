/* Loads the index nodes of a trace from disk, through fixed-size caches. Thread-safe.
 *
 * Blocks are in the trace's file. Summaries are at its end if it was closed properly; otherwise they are
 * written to a scratch file, and copied from there when the trace is saved.
 *
 * A merged trace may also have sources: other traces' stores, whose nodes it reads in place and remaps. The
 * high bits of such a node's offset identify its source. */
#pragma once

#include "capture-summary.h"
#include "capture-cluster-table.h"
#include "base/capture-cache.h"

/* Summaries are small, and are verified when a file is opened. Their details (aggregates and cluster tables)
 * are most of the index, and are verified when read: if one is corrupt, the summary's children are used
 * instead. */
typedef enum
{
  CAPTURE_SECTION_DETAILS,
  CAPTURE_SECTION_SUMMARIES,
  CAPTURE_N_SECTIONS,
} CaptureIndexSectionKind;

/* A byte range of a file that holds consecutive index blocks. */
typedef struct
{
  int fd;
  uint64_t offset;
  uint64_t size;
  uint32_t checksum;  /* of the summaries section only */
  bool is_incomplete; /* a write failed, so this index must not be saved */
} CaptureIndexSection;

typedef struct
{
  int fd;
  char *name;
  CaptureCatalog *catalog;

  /*< private >*/
  /* Separate caches, so that a scan of many blocks does not evict the summaries. */
  CaptureCache *blocks;
  CaptureCache *summaries;
  CaptureCache *cluster_table;

  GMutex mutex; /* guards the sections */
  CaptureIndexSection sections[CAPTURE_N_SECTIONS];
  GArray *sources; /* of capture-store.c */
} CaptureStore;

/* Takes ownership of @fd, and borrows @catalog. @name is the file's, for messages. */
CaptureStore *capture_store_new (int fd, const char *name, CaptureCatalog *catalog);
void capture_store_free (CaptureStore *self);

/* Adds a source, and returns its number. Takes ownership of @remap, and borrows @source. Call it before the
 * first query. */
guint capture_store_add_source (CaptureStore *self, CaptureStore *source, CaptureRemap *remap);
const CaptureRemap *capture_store_get_remap (const CaptureStore *self, guint source_number);

/* Converts @index_node of a source to a node of @self. */
void capture_store_remap_node (const CaptureStore *self, guint source_number, CaptureIndexNode *index_node);

/* The content of an index node: spans for a block, otherwise a summary. */
typedef struct
{
  CaptureSpans *spans;
  CaptureSummary *summary;
} CaptureNodeContent;

/* For a corrupt node, returns neither and adds a diagnostic to the catalog. Pass @should_cache unless the
 * node is read only once. */
CaptureNodeContent capture_store_load (CaptureStore *self,
                                       CaptureStreamKind kind,
                                       const CaptureIndexNode *index_node,
                                       bool should_cache);
void capture_node_content_clear (CaptureNodeContent *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureNodeContent, capture_node_content_clear)

void capture_store_report_corruption (CaptureStore *self, uint64_t offset, uint64_t size);

/* Returns null if the table is corrupt. */
CaptureClusterTable *
capture_store_load_cluster_table (CaptureStore *self, const CaptureSummary *summary, bool should_cache);

/* Adds all finished spans of @summary to @aggregate. */
void capture_store_add_to_aggregate (CaptureStore *self,
                                     CaptureStreamKind kind,
                                     const CaptureSummary *summary,
                                     CaptureAggregate *aggregate);

/* Appends @block to a section, and sets @location. Returns false if it cannot be written. */
bool capture_store_append_block (CaptureStore *self,
                                 CaptureIndexSectionKind kind,
                                 const CaptureBuffer *block,
                                 CaptureIndexRange *location);

void capture_store_get_sections (CaptureStore *self, CaptureIndexSection sections[CAPTURE_N_SECTIONS]);

/* Uses the index in the trace's own file. Returns false if the summaries fail their checksum. No block may be
 * appended afterwards. */
bool capture_store_adopt_sections (CaptureStore *self,
                                   const CaptureIndexSection sections[CAPTURE_N_SECTIONS]);
