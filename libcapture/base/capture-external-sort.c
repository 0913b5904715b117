#include "config.h"

#include "capture-external-sort.h"

#include <errno.h>
#include <glib/gi18n-lib.h>
#include <unistd.h>

#include "capture-io.h"

#define BATCH_SIZE ((size_t) 4 * 1024 * 1024)
#define PREFETCH_DISTANCE 512
#define WRITE_SIZE ((size_t) 256 * 1024)

/* The total size of the runs' read buffers. Each buffer is clamped to the two bounds below. */
#define READ_BUDGET ((size_t) 8 * 1024 * 1024)
#define MIN_READ_SIZE ((size_t) 4 * 1024)
#define MAX_READ_SIZE ((size_t) 128 * 1024)

/* Contiguous records. */
typedef struct
{
  char *bytes;
  size_t size;
  size_t capacity;
  size_t n_records;
} Batch;

typedef struct
{
  int64_t major;
  const CaptureSortRecord *record;
} Entry;

/* A sorted range of the file. While it is read, its buffer holds at least the next record's header. */
typedef struct
{
  uint64_t start;
  uint64_t end;
  uint64_t offset; /* of the next record */
  char *buffer;
  size_t at;
  size_t buffered_size;
} Run;

struct _CaptureExternalSort
{
  Batch filling;
  uint64_t length;
  int write_error; /* an errno */
  int read_error;

  /* The worker thread owns these while it runs. */
  GThread *worker;
  Batch spilling;
  Entry *entries; /* twice max_entries, for merging */
  size_t max_entries;
  int fd;
  uint64_t file_size;
  GArray *runs;

  /* If no batch was spilled, the records are read directly from memory. */
  const Entry *sorted;
  size_t n_read;

  size_t read_size;
  Entry *heap; /* each unfinished run's next record */
  Run **heap_runs;
  guint n_heap;
  bool has_returned_top;
  Batch long_record; /* one that does not fit its run's buffer */
};

static inline size_t
get_record_size (const CaptureSortRecord *record)
{
  return (sizeof *record + record->text_size + 7) & ~(size_t) 7;
}

static void
reserve_batch (Batch *batch, size_t size)
{
  if (size <= batch->capacity)
    return;

  batch->capacity = MAX (size, MIN (4 * batch->capacity, BATCH_SIZE));
  batch->bytes = g_realloc (batch->bytes, batch->capacity);
}

static void
clear_batch (Batch *batch)
{
  g_free (batch->bytes);
  *batch = (Batch){ 0 };
}

static inline bool
entry_precedes (Entry a, Entry b)
{
  return G_LIKELY (a.major != b.major) ? a.major < b.major
                                       : capture_sort_record_precedes (a.record, b.record);
}

static void
merge_entries (const Entry *a, const Entry *b, const Entry *b_end, Entry *out)
{
  const Entry *a_end = b;

  if (b < b_end && entry_precedes (*b, b[-1]))
    while (a < a_end && b < b_end)
      *out++ = entry_precedes (*b, *a) ? *b++ : *a++;

  memcpy (out, a, (size_t) (a_end - a) * sizeof *a);
  memcpy (out + (a_end - a), b, (size_t) (b_end - b) * sizeof *b);
}

/* Insertion sort, then merge sort. Both are fast on traces, which are usually nearly sorted. */
static const Entry *
sort_batch (CaptureExternalSort *self, const Batch *batch)
{
  const size_t n_inserted = 32;
  size_t n = batch->n_records;
  const char *at = batch->bytes;

  if (n > self->max_entries)
    {
      g_free (self->entries);
      self->max_entries = n + n / 8;
      self->entries = g_new (Entry, 2 * self->max_entries);
    }
  Entry *from = self->entries;
  Entry *to = from + n;

  for (size_t i = 0; i < n; i++)
    {
      const CaptureSortRecord *record = (const void *) at;
      Entry entry = { record->major, record };
      size_t hole = i;

      for (; hole % n_inserted != 0 && entry_precedes (entry, from[hole - 1]); hole--)
        from[hole] = from[hole - 1];
      from[hole] = entry;
      at += get_record_size (record);
    }

  for (size_t width = n_inserted; width < n; width *= 2)
    {
      Entry *merged = to;

      for (size_t i = 0; i < n; i += 2 * width)
        merge_entries (from + i, from + MIN (i + width, n), from + MIN (i + 2 * width, n), to + i);
      to = from;
      from = merged;
    }

  return from;
}

/* Returns an errno, or 0. */
static gpointer
write_run (gpointer data)
{
  CaptureExternalSort *self = data;
  const Entry *sorted = sort_batch (self, &self->spilling);
  size_t n = self->spilling.n_records;
  Run run = { self->file_size, self->file_size + self->spilling.size };
  Batch out = { 0 };
  int error_number = 0;

  reserve_batch (&out, 2 * WRITE_SIZE);
  for (size_t i = 0; i < n && error_number == 0; i++)
    {
      size_t size = get_record_size (sorted[i].record);

      reserve_batch (&out, out.size + size);
      memcpy (out.bytes + out.size, sorted[i].record, size);
      out.size += size;

      if (out.size >= WRITE_SIZE || i == n - 1)
        {
          error_number = capture_write_all (self->fd, out.bytes, out.size) ? 0 : errno;
          out.size = 0;
        }
    }

  clear_batch (&out);
  self->file_size = run.end;
  g_array_append_val (self->runs, run);

  return GINT_TO_POINTER (error_number);
}

static void
join_worker (CaptureExternalSort *self)
{
  if (self->worker != nullptr)
    self->write_error = GPOINTER_TO_INT (g_thread_join (g_steal_pointer (&self->worker)));
}

static void
spill_batch (CaptureExternalSort *self)
{
  Batch full = self->filling;

  join_worker (self);
  self->filling = (Batch){ .bytes = self->spilling.bytes, .capacity = self->spilling.capacity };
  self->spilling = full;

  if (self->fd < 0 && (self->fd = capture_open_temp_file ()) < 0)
    self->write_error = errno;
  if (self->write_error != 0 || full.n_records == 0)
    return;

  self->worker = g_thread_try_new ("capture-sort", write_run, self, nullptr);
  if (self->worker == nullptr)
    self->write_error = GPOINTER_TO_INT (write_run (self));
}

CaptureExternalSort *
capture_external_sort_new (void)
{
  CaptureExternalSort *self = g_new0 (CaptureExternalSort, 1);

  self->fd = -1;
  self->runs = g_array_new (false, false, sizeof (Run));

  return self;
}

void
capture_external_sort_free (CaptureExternalSort *self)
{
  join_worker (self);
  if (self->fd >= 0)
    close (self->fd);

  for (guint i = 0; i < self->runs->len; i++)
    g_free (g_array_index (self->runs, Run, i).buffer);
  g_array_unref (self->runs);
  clear_batch (&self->filling);
  clear_batch (&self->spilling);
  clear_batch (&self->long_record);
  g_free (self->entries);
  g_free (self->heap);
  g_free (self->heap_runs);
  g_free (self);
}

void
capture_external_sort_add (CaptureExternalSort *self, const CaptureSortRecord *record, const char *text)
{
  Batch *batch = &self->filling;
  size_t size = get_record_size (record);

  if (G_UNLIKELY (batch->size + size > batch->capacity))
    {
      if (batch->size + size > BATCH_SIZE)
        spill_batch (self);
      reserve_batch (batch, batch->size + size);
    }

  /* These cache lines were last used by the worker's core. */
  char *at = batch->bytes + batch->size;
  if (batch->size + PREFETCH_DISTANCE < batch->capacity)
    __builtin_prefetch (at + PREFETCH_DISTANCE, 1);
  memset (at + size - 8, 0, 8);
  memcpy (at, record, sizeof *record);
  if (record->text_size > 0)
    memcpy (at + sizeof *record, text, record->text_size);

  batch->size += size;
  batch->n_records++;
  self->length++;
}

uint64_t
capture_external_sort_get_length (CaptureExternalSort *self)
{
  return self->length;
}

static bool
read_at (CaptureExternalSort *self, void *bytes, size_t size, uint64_t offset)
{
  if (self->read_error == 0 && !capture_read_at (self->fd, bytes, size, offset))
    self->read_error = errno != 0 ? errno : EIO;

  return self->read_error == 0;
}

/* Returns the run's next record, with its text if that fits the buffer. */
static inline const CaptureSortRecord *
peek_record (CaptureExternalSort *self, Run *run)
{
  if (G_LIKELY (run->at + sizeof (CaptureSortRecord) <= run->buffered_size))
    {
      const CaptureSortRecord *record = (const void *) (run->buffer + run->at);

      if (G_LIKELY (run->at + get_record_size (record) <= run->buffered_size))
        return record;
    }

  run->at = 0;
  run->buffered_size = (size_t) MIN (self->read_size, run->end - run->offset);

  return run->buffered_size > 0 && read_at (self, run->buffer, run->buffered_size, run->offset)
             ? (const void *) run->buffer
             : nullptr;
}

/* Inserts a run's next record into the heap, at index @hole or below. */
static inline void
sift_down (CaptureExternalSort *self, guint hole, Entry entry, Run *run)
{
  for (guint child = 2 * hole + 1; child < self->n_heap; child = 2 * hole + 1)
    {
      child += child + 1 < self->n_heap && entry_precedes (self->heap[child + 1], self->heap[child]);
      if (!entry_precedes (self->heap[child], entry))
        break;
      self->heap[hole] = self->heap[child];
      self->heap_runs[hole] = self->heap_runs[child];
      hole = child;
    }

  self->heap[hole] = entry;
  self->heap_runs[hole] = run;
}

static void
prepare_to_merge (CaptureExternalSort *self)
{
  spill_batch (self);
  join_worker (self);
  clear_batch (&self->filling);
  clear_batch (&self->spilling);
  g_clear_pointer (&self->entries, g_free);

  self->read_size = CLAMP (READ_BUDGET / MAX (self->runs->len, 1), MIN_READ_SIZE, MAX_READ_SIZE);
  self->heap = g_new0 (Entry, self->runs->len + 1);
  self->heap_runs = g_new0 (Run *, self->runs->len + 1);
  for (guint i = 0; i < self->runs->len; i++)
    g_array_index (self->runs, Run, i).buffer = g_malloc0 (self->read_size);
}

void
capture_external_sort_rewind (CaptureExternalSort *self)
{
  guint n_heap = 0;

  self->n_read = 0;
  self->n_heap = 0;
  self->has_returned_top = false;

  if (self->fd < 0 && self->write_error == 0)
    {
      if (self->sorted == nullptr && self->length > 0)
        self->sorted = sort_batch (self, &self->filling);
      return;
    }

  if (self->heap == nullptr)
    prepare_to_merge (self);

  for (guint i = 0; i < self->runs->len && self->write_error == 0; i++)
    {
      Run *run = &g_array_index (self->runs, Run, i);

      run->offset = run->start;
      run->buffered_size = 0;
      const CaptureSortRecord *record = peek_record (self, run);
      if (record == nullptr)
        break;
      self->heap[n_heap] = (Entry){ record->major, record };
      self->heap_runs[n_heap++] = run;
    }

  self->n_heap = n_heap;
  for (guint i = n_heap / 2; i-- > 0;)
    sift_down (self, i, self->heap[i], self->heap_runs[i]);
}

static void
drop_top (CaptureExternalSort *self)
{
  Run *run = self->heap_runs[0];
  size_t size = get_record_size (self->heap[0].record);

  run->at += size;
  run->offset += size;
  if (run->at + PREFETCH_DISTANCE < run->buffered_size)
    __builtin_prefetch (run->buffer + run->at + PREFETCH_DISTANCE);
  const CaptureSortRecord *record = peek_record (self, run);

  if (record != nullptr)
    sift_down (self, 0, (Entry){ record->major, record }, run);
  else if (--self->n_heap > 0)
    sift_down (self, 0, self->heap[self->n_heap], self->heap_runs[self->n_heap]);
}

const CaptureSortRecord *
capture_external_sort_next (CaptureExternalSort *self)
{
  if (self->sorted != nullptr)
    return self->n_read < self->length ? self->sorted[self->n_read++].record : nullptr;

  if (self->has_returned_top && self->n_heap > 0)
    drop_top (self);
  if (self->n_heap == 0 || self->read_error != 0)
    return nullptr;

  self->has_returned_top = true;
  size_t size = get_record_size (self->heap[0].record);
  if (G_LIKELY (size <= self->read_size))
    return self->heap[0].record;

  reserve_batch (&self->long_record, size);
  return read_at (self, self->long_record.bytes, size, self->heap_runs[0]->offset)
             ? (const void *) self->long_record.bytes
             : nullptr;
}

bool
capture_external_sort_check_error (CaptureExternalSort *self, GError **error)
{
  if (self->write_error != 0)
    return capture_set_temp_file_error (error, self->write_error, self->fd);
  if (self->read_error != 0)
    return capture_set_errno_error (error, self->read_error, _ ("Cannot read a temporary file"));

  return true;
}
