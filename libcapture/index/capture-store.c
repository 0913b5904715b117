#include "capture-store.h"
#include "capture-index-walk.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <libdeflate.h>

#include "base/capture-io.h"
#include "format/capture-remap.h"

#define MIB ((size_t) 1024 * 1024)

/* Offsets from this one up belong to the sources, each of which has a range. The ranges are packed, because a
 * span's serial and its SQL id hold only 42 bits of its block's offset. */
constexpr uint64_t FIRST_SOURCE_OFFSET = UINT64_C (1) << 40;

/* A range is this much longer than twice its file, so that it also covers the source's growing index. */
constexpr uint64_t SOURCE_RANGE_MARGIN = UINT64_C (1) << 32;

/* The location of a block or a summary. */
typedef struct
{
  CaptureStore *store;
  CaptureRemap *remap; /* null for the store's own files */
  guint number;
  uint64_t range_offset; /* that stands for offset 0 of @store */
  uint64_t range_size;
  uint64_t offset; /* in @store */
} Source;

static void
clear_source (gpointer source)
{
  capture_remap_free (((Source *) source)->remap);
}

CaptureStore *
capture_store_new (int fd, const char *name, CaptureCatalog *catalog)
{
  CaptureStore *self = g_new0 (CaptureStore, 1);

  self->fd = fd;
  self->name = g_strdup (name);
  self->catalog = catalog;
  self->blocks = capture_cache_new (96 * MIB, capture_spans_unref);
  self->summaries = capture_cache_new (16 * MIB, capture_summary_unref);
  self->cluster_table = capture_cache_new (128 * MIB, capture_cluster_table_unref);
  for (guint i = 0; i < CAPTURE_N_SECTIONS; i++)
    self->sections[i].fd = -1;
  g_mutex_init (&self->mutex);
  self->sources = g_array_new (false, false, sizeof (Source));
  g_array_set_clear_func (self->sources, clear_source);

  return self;
}

void
capture_store_free (CaptureStore *self)
{
  for (guint i = 0; i < CAPTURE_N_SECTIONS; i++)
    if (self->sections[i].fd >= 0 && self->sections[i].fd != self->fd)
      close (self->sections[i].fd);
  close (self->fd);

  capture_cache_free (self->blocks);
  capture_cache_free (self->summaries);
  capture_cache_free (self->cluster_table);
  g_array_unref (self->sources);
  g_mutex_clear (&self->mutex);
  g_free (self->name);
  g_free (self);
}

guint
capture_store_add_source (CaptureStore *self, CaptureStore *source, CaptureRemap *remap)
{
  const Source *last =
      self->sources->len > 0 ? &g_array_index (self->sources, Source, self->sources->len - 1) : nullptr;
  struct stat status;
  uint64_t file_size = fstat (source->fd, &status) == 0 ? (uint64_t) status.st_size : 0;
  Source entry = { source, remap, self->sources->len + 1,
                   last != nullptr ? last->range_offset + last->range_size : FIRST_SOURCE_OFFSET,
                   2 * file_size + SOURCE_RANGE_MARGIN };

  g_array_append_val (self->sources, entry);
  return self->sources->len;
}

const CaptureRemap *
capture_store_get_remap (const CaptureStore *self, guint source_number)
{
  return g_array_index (self->sources, Source, source_number - 1).remap;
}

/* Only a corrupt index has a larger @offset, which stays past the end of the file. */
static uint64_t
remap_offset (const CaptureStore *self, guint source_number, uint64_t offset)
{
  const Source *source = &g_array_index (self->sources, Source, source_number - 1);

  return source->range_offset + MIN (offset, source->range_size - 1);
}

void
capture_store_remap_node (const CaptureStore *self, guint source_number, CaptureIndexNode *index_node)
{
  const CaptureRemap *remap = capture_store_get_remap (self, source_number);

  index_node->offset = remap_offset (self, source_number, index_node->offset);
  index_node->extent.first_ns = capture_remap_get_time (remap, index_node->extent.first_ns);
  index_node->extent.from_ns = capture_remap_get_time (remap, index_node->extent.from_ns);
  index_node->extent.to_ns = capture_remap_get_time (remap, index_node->extent.to_ns);
}

static Source
resolve_offset (CaptureStore *self, uint64_t offset)
{
  for (guint i = 0; offset >= FIRST_SOURCE_OFFSET && i < self->sources->len; i++)
    {
      Source source = g_array_index (self->sources, Source, i);

      source.offset = offset - source.range_offset;
      if (source.offset < source.range_size)
        return source;
    }

  return (Source){ self, .offset = offset };
}

void
capture_store_report_corruption (CaptureStore *self, uint64_t offset, uint64_t size)
{
  Source source = resolve_offset (self, offset);

  capture_catalog_add_warning (self->catalog, CAPTURE_DIAGNOSTIC_FILE_CORRUPT, source.store->name,
                               source.offset, source.offset + size);
}

static CaptureSpans *
load_spans (CaptureStore *self, CaptureStreamKind kind, const CaptureIndexNode *index_node, bool should_cache)
{
  CaptureSpans *spans = capture_cache_find (self->blocks, index_node->offset);

  if (spans != nullptr)
    return spans;

  Source source = resolve_offset (self, index_node->offset);
  spans = capture_stream_read_block (kind, source.store->fd, source.offset, index_node->size,
                                     source.store->catalog);
  if (spans != nullptr && source.remap != nullptr && !capture_remap_apply_to_spans (source.remap, spans))
    g_clear_pointer (&spans, capture_spans_unref);
  if (spans == nullptr)
    capture_store_report_corruption (self, index_node->offset, index_node->size);
  else if (should_cache)
    capture_cache_add (self->blocks, index_node->offset, spans, capture_spans_get_size (spans));

  return spans;
}

static CaptureIndexSection
get_section (CaptureStore *self, CaptureIndexSectionKind kind)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  return self->sections[kind];
}

static bool
read_section_block (CaptureStore *self,
                    CaptureIndexRange location,
                    CaptureBlockKind kind,
                    CaptureBuffer *block)
{
  Source source = resolve_offset (self, location.offset);
  CaptureIndexSection section = get_section (
      source.store, kind == CAPTURE_BLOCK_SUMMARY ? CAPTURE_SECTION_SUMMARIES : CAPTURE_SECTION_DETAILS);

  return source.offset <= section.size && location.size <= section.size - source.offset &&
         capture_block_read (section.fd, section.offset + source.offset, location.size, kind, block);
}

static void
report_section_corruption (CaptureStore *self, CaptureIndexSectionKind kind, CaptureIndexRange location)
{
  capture_store_report_corruption (
      self, get_section (resolve_offset (self, location.offset).store, kind).offset + location.offset,
      location.size);
}

static void
remap_summary (CaptureStore *self, guint source_number, CaptureSummary *summary)
{
  for (guint i = 0; i < summary->index_nodes->len; i++)
    capture_store_remap_node (self, source_number,
                              &g_array_index (summary->index_nodes, CaptureIndexNode, i));
  summary->aggregate.offset = remap_offset (self, source_number, summary->aggregate.offset);
  summary->cluster_table.offset = remap_offset (self, source_number, summary->cluster_table.offset);
}

static CaptureSummary *
load_summary (CaptureStore *self,
              CaptureStreamKind kind,
              const CaptureIndexNode *index_node,
              bool should_cache)
{
  CaptureSummary *summary = capture_cache_find (self->summaries, index_node->offset);
  g_auto (CaptureBuffer) block = { 0 };

  /* These checks stop a summary that lists itself as a child from causing infinite recursion. */
  if (summary != nullptr && summary->height == index_node->height &&
      summary->n_blocks == index_node->n_blocks)
    return summary;
  g_clear_pointer (&summary, capture_summary_unref);

  if (read_section_block (self, (CaptureIndexRange){ index_node->offset, index_node->size },
                          CAPTURE_BLOCK_SUMMARY, &block))
    summary = capture_summary_decode (capture_block_get_payload (&block), index_node->height);
  if (summary != nullptr && summary->n_blocks != index_node->n_blocks)
    g_clear_pointer (&summary, capture_summary_unref);

  if (summary != nullptr)
    summary->is_nested = capture_stream_get_class (kind)->is_nested;

  guint source_number = resolve_offset (self, index_node->offset).number;
  if (summary != nullptr && source_number != 0)
    remap_summary (self, source_number, summary);

  if (summary == nullptr)
    report_section_corruption (self, CAPTURE_SECTION_SUMMARIES,
                               (CaptureIndexRange){ index_node->offset, index_node->size });
  else if (should_cache)
    capture_cache_add (self->summaries, index_node->offset, summary,
                       sizeof *summary + 2 * sizeof *index_node * summary->index_nodes->len);

  return summary;
}

CaptureNodeContent
capture_store_load (CaptureStore *self,
                    CaptureStreamKind kind,
                    const CaptureIndexNode *index_node,
                    bool should_cache)
{
  if (index_node->height == 0)
    return (CaptureNodeContent){ .spans = load_spans (self, kind, index_node, should_cache) };

  return (CaptureNodeContent){ .summary = load_summary (self, kind, index_node, should_cache) };
}

void
capture_node_content_clear (CaptureNodeContent *self)
{
  g_clear_pointer (&self->spans, capture_spans_unref);
  g_clear_pointer (&self->summary, capture_summary_unref);
}

CaptureClusterTable *
capture_store_load_cluster_table (CaptureStore *self, const CaptureSummary *summary, bool should_cache)
{
  CaptureClusterTable *cluster_table =
      capture_cache_find (self->cluster_table, summary->cluster_table.offset);
  g_auto (CaptureBuffer) block = { 0 };

  if (cluster_table != nullptr)
    return cluster_table;

  if (read_section_block (self, summary->cluster_table, CAPTURE_BLOCK_CLUSTER_TABLE, &block))
    cluster_table = capture_cluster_table_decode (&block);

  const CaptureRemap *remap = resolve_offset (self, summary->cluster_table.offset).remap;
  if (cluster_table != nullptr && remap != nullptr)
    {
      g_autoptr (CaptureClusterTable) source_table = cluster_table;

      cluster_table = capture_cluster_table_remap (source_table, remap, summary->is_nested);
    }

  if (cluster_table != nullptr && should_cache)
    capture_cache_add (self->cluster_table, summary->cluster_table.offset, cluster_table,
                       sizeof *cluster_table + cluster_table->block.capacity);

  return cluster_table;
}

/* Returns false, without changing @aggregate, if the stored aggregate of @summary fails its checksum. */
static bool
merge_stored_aggregate (CaptureStore *self, const CaptureSummary *summary, CaptureAggregate *aggregate)
{
  g_auto (CaptureBuffer) block = { 0 };

  if (!read_section_block (self, summary->aggregate, CAPTURE_BLOCK_AGGREGATE, &block))
    return false;

  if (!capture_aggregate_merge (aggregate, capture_block_get_payload (&block),
                                capture_catalog_get_totals (self->catalog).n_events,
                                resolve_offset (self, summary->aggregate.offset).remap))
    report_section_corruption (self, CAPTURE_SECTION_DETAILS, summary->aggregate);

  return true;
}

void
capture_store_add_to_aggregate (CaptureStore *self,
                                CaptureStreamKind kind,
                                const CaptureSummary *summary,
                                CaptureAggregate *aggregate)
{
  g_auto (CaptureIndexWalk) walk =
      capture_index_walk_start (self, kind, summary->index_nodes, CAPTURE_SPAN_BOUNDS_ALL, nullptr);

  capture_aggregate_set_stream_kind (aggregate, kind);
  if (merge_stored_aggregate (self, summary, aggregate))
    return;

  walk.caches_blocks = false;
  while (capture_index_walk_next_node (&walk))
    {
      capture_index_walk_load (&walk);
      if (walk.content.spans != nullptr)
        capture_aggregate_add_finished_spans (aggregate, walk.content.spans, CAPTURE_TIME_MIN,
                                              CAPTURE_TIME_MAX);
      else if (walk.content.summary != nullptr &&
               merge_stored_aggregate (self, walk.content.summary, aggregate))
        capture_index_walk_skip_children (&walk);
    }
}

bool
capture_store_append_block (CaptureStore *self,
                            CaptureIndexSectionKind kind,
                            const CaptureBuffer *block,
                            CaptureIndexRange *location)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  CaptureIndexSection *section = &self->sections[kind];

  if (section->fd < 0)
    section->fd = capture_open_temp_file ();
  if (section->fd < 0 || block->size > CAPTURE_MAX_BLOCK_SIZE ||
      lseek (section->fd, (off_t) section->size, SEEK_SET) < 0 ||
      !capture_write_all (section->fd, block->data, block->size))
    {
      g_autoptr (GError) error = nullptr;

      capture_set_temp_file_error (&error, errno, section->fd);
      capture_catalog_add_warning (self->catalog, CAPTURE_DIAGNOSTIC_INDEX_WRITE_FAILED, error->message);
      section->is_incomplete = true;
      return false;
    }

  *location = (CaptureIndexRange){ section->size, (uint32_t) block->size };
  section->size += block->size;
  if (kind == CAPTURE_SECTION_SUMMARIES)
    section->checksum = libdeflate_crc32 (section->checksum, block->data, block->size);

  return true;
}

void
capture_store_get_sections (CaptureStore *self, CaptureIndexSection sections[CAPTURE_N_SECTIONS])
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  memcpy (sections, self->sections, sizeof self->sections);
}

bool
capture_store_adopt_sections (CaptureStore *self, const CaptureIndexSection sections[CAPTURE_N_SECTIONS])
{
  const CaptureIndexSection *summaries = &sections[CAPTURE_SECTION_SUMMARIES];
  g_autofree uint8_t *bytes = g_malloc (MIB);
  uint32_t checksum = 0;

  for (uint64_t done = 0; done < summaries->size; done += MIB)
    {
      size_t chunk_size = (size_t) MIN (MIB, summaries->size - done);

      if (!capture_read_at (self->fd, bytes, chunk_size, summaries->offset + done))
        return false;
      checksum = libdeflate_crc32 (checksum, bytes, chunk_size);
    }

  if (checksum == summaries->checksum)
    memcpy (self->sections, sections, sizeof self->sections);

  return checksum == summaries->checksum;
}
