#include "capture-sql-groups-private.h"

#include "base/capture-io.h"

#include <errno.h>
#include <unistd.h>

constexpr size_t MAX_BUFFERED_SIZE = 8U << 20;
constexpr guint MAX_COLUMNS = 64;

/* A cell is stored as a varint. An even one is twice a small integer, and an odd one is followed by its
 * value. */
enum
{
  TAG_NULL = 1,
  TAG_INTEGER = 3,
  TAG_REAL = 5,
  TAG_STATIC_TEXT = 7,
  TAG_TEXT = 9,
};

typedef struct
{
  uint64_t offset;
  size_t size;
} Chunk;

typedef struct
{
  CaptureBuffer rows;
  GArray *chunks; /* its earlier rows, in the file; or nullptr */
  uint64_t n_rows;
  CaptureSqlCell key[];
} Bucket;

/* The bucket of the last row that had a call path. */
typedef struct
{
  Bucket *bucket;
  uint32_t thread;
} PathBucket;

struct _CaptureSqlGroups
{
  const CaptureSqlTable *table;
  CaptureSqlGrouping grouping;
  guint8 value_columns[MAX_COLUMNS];
  guint n_values;

  GTree *buckets; /* by key */
  size_t buffered_size;
  int fd;
  uint64_t file_size;

  GTreeNode *next_bucket;
  Bucket *bucket;
  guint next_chunk;
  CaptureBuffer chunk;
  CaptureCursor rows;
  CaptureSqlCell cells[MAX_COLUMNS];
};

/* In SQLite's order. A key column has NULLs, and either integers or texts. */
static int
compare_keys (gconstpointer a, gconstpointer b, gpointer user_data)
{
  const CaptureSqlGrouping *grouping = user_data;
  const CaptureSqlCell *x = a;
  const CaptureSqlCell *y = b;

  for (guint i = 0; i < grouping->n_keys; i++, x++, y++)
    {
      int order = x->type == SQLITE_NULL || y->type == SQLITE_NULL
                      ? (y->type == SQLITE_NULL) - (x->type == SQLITE_NULL)
                  : x->type == SQLITE_TEXT ? strcmp (x->text, y->text)
                                           : CAPTURE_COMPARE (x->integer, y->integer);

      if (order != 0)
        return (order < 0) != grouping->is_descending[i] ? -1 : 1;
    }

  return 0;
}

static void
free_bucket (gpointer data)
{
  Bucket *bucket = data;

  capture_buffer_clear (&bucket->rows);
  g_clear_pointer (&bucket->chunks, g_array_unref);
  g_free (bucket);
}

static Bucket *
ensure_bucket (CaptureSqlGroups *self, CaptureSqlRow *row)
{
  const CaptureSqlGrouping *grouping = &self->grouping;
  CaptureSqlCell key[CAPTURE_SQL_MAX_KEYS];

  for (guint i = 0; i < grouping->n_keys; i++)
    key[i] = capture_sql_row_get_field (row, self->table->columns[grouping->key_columns[i]].field);

  Bucket *bucket = g_tree_lookup (self->buckets, key);
  if (bucket != nullptr)
    return bucket;

  bucket = g_malloc0 (sizeof *bucket + grouping->n_keys * sizeof *key);
  memcpy (bucket->key, key, grouping->n_keys * sizeof *key);
  g_tree_insert (self->buckets, bucket->key, bucket);

  return bucket;
}

static inline void
put_cell (CaptureBuffer *out, CaptureSqlCell cell)
{
  if (cell.type == SQLITE_INTEGER && cell.integer >= 0)
    capture_put_uint (out, (uint64_t) cell.integer << 1);
  else if (cell.type == SQLITE_NULL)
    capture_put_uint (out, TAG_NULL);
  else if (cell.type == SQLITE_TEXT && !cell.is_static)
    {
      capture_put_uint (out, TAG_TEXT);
      capture_put_bytes (out, cell.text, strlen (cell.text) + 1);
    }
  else
    {
      capture_put_uint (out, cell.type == SQLITE_INTEGER ? TAG_INTEGER
                             : cell.type == SQLITE_FLOAT ? TAG_REAL
                                                         : TAG_STATIC_TEXT);
      capture_put_raw (out, &cell.integer, sizeof cell.integer);
    }
}

static inline CaptureSqlCell
get_cell (CaptureCursor *in)
{
  uint64_t tag = capture_get_uint (in);

  if (tag % 2 == 0)
    return (CaptureSqlCell){ SQLITE_INTEGER, .integer = (int64_t) (tag >> 1) };
  if (tag == TAG_NULL)
    return (CaptureSqlCell){ SQLITE_NULL };
  if (tag == TAG_TEXT)
    return (CaptureSqlCell){ SQLITE_TEXT, .text = (const char *) capture_get_bytes (in).at };

  CaptureSqlCell cell = { tag == TAG_INTEGER ? SQLITE_INTEGER
                          : tag == TAG_REAL  ? SQLITE_FLOAT
                                             : SQLITE_TEXT,
                          true };
  memcpy (&cell.integer, in->at, sizeof cell.integer);
  in->at += sizeof cell.integer;

  return cell;
}

static bool
spill_buckets (CaptureSqlGroups *self, GError **error)
{
  if (self->fd < 0)
    self->fd = capture_open_temp_file ();

  for (GTreeNode *node = g_tree_node_first (self->buckets); node != nullptr; node = g_tree_node_next (node))
    {
      Bucket *bucket = g_tree_node_value (node);

      if (bucket->rows.size == 0)
        continue;
      if (self->fd < 0 || !capture_write_all (self->fd, bucket->rows.data, bucket->rows.size))
        return capture_set_temp_file_error (error, errno, self->fd);

      if (bucket->chunks == nullptr)
        bucket->chunks = g_array_new (false, false, sizeof (Chunk));
      g_array_append_vals (bucket->chunks, &(Chunk){ self->file_size, bucket->rows.size }, 1);
      self->file_size += bucket->rows.size;
      capture_buffer_clear (&bucket->rows);
    }

  self->buffered_size = 0;
  return true;
}

static bool
add_rows (CaptureSqlGroups *self, CaptureSqlScan *scan, GError **error)
{
  g_autoptr (CaptureSqlBlock) block = nullptr;
  g_autofree PathBucket *paths = nullptr;

  for (CaptureSqlRow *row; (row = capture_sql_scan_read_row (scan)) != nullptr;)
    {
      if (paths == nullptr || row->span.block != block)
        {
          g_clear_pointer (&block, capture_sql_block_unref);
          g_free (paths);
          block = g_atomic_rc_box_acquire (row->span.block);
          paths = g_new0 (PathBucket, block->spans->n_call_paths);
        }

      const CaptureDecodedSpan *span = capture_sql_span_get_decoded (row->span);
      PathBucket *path = &paths[span->call_path];
      if (path->bucket == nullptr || path->thread != span->thread)
        *path = (PathBucket){ ensure_bucket (self, row), span->thread };

      CaptureBuffer *out = &path->bucket->rows;
      size_t old_size = out->size;
      for (guint i = 0; i < self->n_values; i++)
        put_cell (out, capture_sql_row_get_field (row, self->table->columns[self->value_columns[i]].field));

      path->bucket->n_rows++;
      self->buffered_size += out->size - old_size;
      if (self->buffered_size > MAX_BUFFERED_SIZE && !spill_buckets (self, error))
        return false;
    }

  return true;
}

CaptureSqlGroups *
capture_sql_groups_new (CaptureSqlScan *scan,
                        const CaptureSqlTable *table,
                        const CaptureSqlGrouping *grouping,
                        GError **error)
{
  g_autoptr (CaptureSqlGroups) self = g_new0 (CaptureSqlGroups, 1);
  uint64_t value_columns = grouping->used_columns;

  self->table = table;
  self->grouping = *grouping;
  self->buckets = g_tree_new_full (compare_keys, &self->grouping, nullptr, free_bucket);
  self->fd = -1;
  for (guint i = 0; i < grouping->n_keys; i++)
    value_columns &= ~(1ULL << grouping->key_columns[i]);
  for (guint i = 0; table->columns[i].name != nullptr; i++)
    if (value_columns & 1ULL << i)
      self->value_columns[self->n_values++] = (guint8) i;

  if (!add_rows (self, scan, error))
    return nullptr;

  self->next_bucket = g_tree_node_first (self->buckets);
  return g_steal_pointer (&self);
}

void
capture_sql_groups_free (CaptureSqlGroups *self)
{
  if (self->fd >= 0)
    close (self->fd);
  g_tree_unref (self->buckets);
  capture_buffer_clear (&self->chunk);
  g_free (self);
}

static bool
load_next_chunk (CaptureSqlGroups *self, GError **error)
{
  const GArray *chunks = self->bucket->chunks;

  if (chunks == nullptr || self->next_chunk == chunks->len)
    {
      self->rows = capture_buffer_read (&self->bucket->rows);
      return true;
    }

  Chunk chunk = g_array_index (chunks, Chunk, self->next_chunk++);
  uint8_t *data = capture_buffer_reserve (&self->chunk, chunk.size);
  self->rows = capture_cursor (data, chunk.size);

  return capture_read_at (self->fd, data, chunk.size, chunk.offset) ||
         capture_set_temp_file_error (error, errno, self->fd);
}

const CaptureSqlCell *
capture_sql_groups_read_row (CaptureSqlGroups *self, GError **error)
{
  if (self->bucket == nullptr || self->bucket->n_rows == 0)
    {
      if (self->next_bucket == nullptr)
        return nullptr;

      self->bucket = g_tree_node_value (self->next_bucket);
      self->next_bucket = g_tree_node_next (self->next_bucket);
      self->next_chunk = 0;
      for (guint i = 0; i < self->grouping.n_keys; i++)
        self->cells[self->grouping.key_columns[i]] = self->bucket->key[i];
    }

  if (self->n_values > 0 && capture_cursor_get_remaining (&self->rows) == 0 && !load_next_chunk (self, error))
    return nullptr;

  for (guint i = 0; i < self->n_values; i++)
    self->cells[self->value_columns[i]] = get_cell (&self->rows);
  self->bucket->n_rows--;

  return self->cells;
}
