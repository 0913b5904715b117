#include "capture-reorder-buffer-private.h"

#include "base/capture-bytes.h"
#include "capture-record-value-private.h"
#include "capture.h"
#include "writer/capture-writer-prefetch.h"

/* The first page is small, since most processes have few of these records. */
static constexpr size_t MIN_PAGE_WORDS = 256;
static constexpr size_t PAGE_WORDS = 8192;

/* A table with fewer open spans stays in the cache. */
static constexpr uint32_t MIN_SPANS_TO_PREFETCH = 4096;
static constexpr guint RECORDS_PER_PREFETCH = 32;

typedef struct Page Page;
struct Page
{
  size_t n_references; /* by runs, and by the buffer while it is the last page */
  size_t n_words;
  Page *next_spare;
  uint64_t words[];
};

/* Consecutive records of one thread in one page, in time order. */
typedef struct
{
  int64_t time_ns; /* of the record at @next */
  uint64_t serial; /* orders equal times, so that a thread's records keep their order */
  const uint64_t *next;
  const uint64_t *end;
  Page *page;
  guint thread;
  guint n_prefetched; /* the number of records from @next on that prefetch_spans() has covered */
} Run;

struct _CaptureReorderBuffer
{
  CaptureWriter *writer;
  GArray *runs; /* none is exhausted; a binary heap during a flush */
  Page *last_page;
  Page *spare_pages; /* released by the last flush; returning them to malloc would cause page faults */
  CaptureReorderCursor cursor;
  int64_t last_ns; /* of the last run's last record, or CAPTURE_TIME_MAX if that run cannot be extended */
  uint64_t next_serial;
  size_t n_records;
  CaptureBuffer text;
};

static void
release_page (CaptureReorderBuffer *self, Page *page)
{
  if (page == nullptr || --page->n_references > 0)
    return;

  if (page->n_words != PAGE_WORDS)
    {
      g_free (page);
      return;
    }

  page->next_spare = self->spare_pages;
  self->spare_pages = page;
}

static void
free_spare_pages (CaptureReorderBuffer *self)
{
  for (Page *page; (page = self->spare_pages) != nullptr;)
    {
      self->spare_pages = page->next_spare;
      g_free (page);
    }
}

static void
add_page (CaptureReorderBuffer *self, size_t min_words)
{
  size_t n_words = MAX (min_words, self->last_page != nullptr ? PAGE_WORDS : MIN_PAGE_WORDS);
  Page *page = self->spare_pages;

  if (page != nullptr && n_words == PAGE_WORDS)
    self->spare_pages = page->next_spare;
  else
    page = g_malloc (sizeof *page + n_words * sizeof *page->words);

  *page = (Page){ .n_references = 1, .n_words = n_words };
  release_page (self, self->last_page);
  self->last_page = page;
  self->cursor = (CaptureReorderCursor){ page->words, page->words + n_words };
  self->last_ns = CAPTURE_TIME_MAX;
}

CaptureReorderBuffer *
capture_reorder_buffer_new (CaptureWriter *writer)
{
  CaptureReorderBuffer *self = g_new (CaptureReorderBuffer, 1);

  *self = (CaptureReorderBuffer){ writer, g_array_new (false, false, sizeof (Run)) };
  return self;
}

void
capture_reorder_buffer_free (CaptureReorderBuffer *self)
{
  for (guint i = 0; i < self->runs->len; i++)
    release_page (self, g_array_index (self->runs, Run, i).page);
  release_page (self, self->last_page);
  free_spare_pages (self);
  g_array_unref (self->runs);
  capture_buffer_clear (&self->text);
  g_free (self);
}

static Run *
get_last_run (CaptureReorderBuffer *self)
{
  return &g_array_index (self->runs, Run, self->runs->len - 1);
}

CaptureReorderCursor
capture_reorder_buffer_acquire_cursor (CaptureReorderBuffer *self,
                                       guint thread,
                                       int64_t first_ns,
                                       uint16_t n_words)
{
  size_t min_words = capture_probe_record_count_words (n_words);

  if (self->last_page == nullptr || min_words > (size_t) (self->cursor.end - self->cursor.next))
    add_page (self, min_words);

  if (first_ns < self->last_ns || self->runs->len == 0 || get_last_run (self)->thread != thread)
    {
      Run run = {
        first_ns, self->next_serial++, self->cursor.next, self->cursor.next, self->last_page, thread
      };

      g_array_append_val (self->runs, run);
      self->last_page->n_references++;
    }

  return self->cursor;
}

void
capture_reorder_buffer_commit_cursor (CaptureReorderBuffer *self,
                                      const CaptureReorderCursor *cursor,
                                      int64_t last_ns)
{
  get_last_run (self)->end = self->cursor.next = cursor->next;
  self->last_ns = last_ns;
  self->n_records += cursor->n_added;
}

void
capture_reorder_buffer_add_record (CaptureReorderBuffer *self,
                                   guint thread,
                                   const CaptureProbeRecord *record,
                                   const uint64_t *payload)
{
  CaptureReorderCursor cursor =
      capture_reorder_buffer_acquire_cursor (self, thread, record->time_ns, record->n_words);

  capture_reorder_cursor_add_record (&cursor, record, payload);
  capture_reorder_buffer_commit_cursor (self, &cursor, record->time_ns);
}

size_t
capture_reorder_buffer_count_records (const CaptureReorderBuffer *self)
{
  return self->n_records;
}

static double
decode_double (uint64_t word)
{
  double value;

  memcpy (&value, &word, sizeof value);
  return value;
}

/* Returns a NUL-terminated copy of the payload from word @first on, which is valid until the next call. */
static const char *
copy_text (CaptureReorderBuffer *self, const CaptureProbeRecord *record, uint32_t first)
{
  size_t size = (record->n_words - first) * sizeof *record->words;
  char *text = (char *) capture_buffer_reserve (&self->text, size + 1);

  memcpy (text, record->words + first, size);
  text[size] = '\0';
  return text;
}

static void
write_drop_count (CaptureWriter *writer, guint thread, const CaptureProbeRecord *record)
{
  int64_t time_ns = record->time_ns;
  guint site = record->site;

  switch (record->kind)
    {
    case CAPTURE_IMPL_SITE_COUNTER:
    case CAPTURE_IMPL_SITE_FRAME:
      capture_writer_interrupt_signal (writer, thread, site, time_ns);
      break;
    case CAPTURE_IMPL_SITE_START:
      capture_writer_add_lost_starts (writer, thread, site, time_ns, record->words[0]);
      break;
    case CAPTURE_IMPL_SITE_STOP:
      capture_writer_add_lost_stops (writer, thread, site, time_ns, record->words[0]);
      break;
    case CAPTURE_IMPL_SITE_START_ID:
      capture_writer_add_lost_id_record (writer, thread, site, time_ns, CAPTURE_LOST_ID_START);
      break;
    case CAPTURE_IMPL_SITE_STOP_ID:
    case CAPTURE_IMPL_SITE_CANCEL_ID:
      capture_writer_add_lost_id_record (writer, thread, site, time_ns, CAPTURE_LOST_ID_END);
      break;
    default:
      capture_writer_add_lost_id_record (writer, thread, site, time_ns, CAPTURE_LOST_ID_PAUSE);
      break;
    }
}

/* The value follows an id, or a scope's start ticks and a word with its thread's number and its site. */
static void
write_attribute (CaptureReorderBuffer *self, guint thread, const CaptureProbeRecord *record, bool has_id)
{
  const uint64_t *words = record->words;
  uint32_t first = has_id ? 1 : 2;
  CaptureAttribute attribute = { capture_writer_get_site_key (self->writer, record->site),
                                 capture_record_decode_value (record->kind, words + first,
                                                              record->n_words - first, &self->text) };

  if (has_id)
    capture_writer_set_span_id_attribute (self->writer, thread, record->site, record->time_ns, words[0],
                                          &attribute);
  else
    capture_writer_set_scope_attribute (self->writer, thread, record->site, record->time_ns, (guint) words[1],
                                        (CaptureScopeId){ (uint32_t) (words[1] >> 32), words[0] },
                                        &attribute);
}

/* The decoder has checked that @record has the words that its kind requires. */
static inline void
write_record (CaptureReorderBuffer *self, guint thread, const CaptureProbeRecord *record)
{
  CaptureWriter *writer = self->writer;
  const uint64_t *words = record->words;
  int64_t time_ns = record->time_ns;
  guint site = record->site;

  switch (record->kind & ~CAPTURE_RECORD_VALUE_IS_JSON)
    {
    case CAPTURE_IMPL_SITE_ATTRIBUTE_INTEGER:
    case CAPTURE_IMPL_SITE_ATTRIBUTE_REAL:
    case CAPTURE_IMPL_SITE_ATTRIBUTE_TEXT:
      write_attribute (self, thread, record, false);
      break;
    case CAPTURE_IMPL_SITE_ATTRIBUTE_ID_INTEGER:
    case CAPTURE_IMPL_SITE_ATTRIBUTE_ID_REAL:
    case CAPTURE_IMPL_SITE_ATTRIBUTE_ID_TEXT:
      write_attribute (self, thread, record, true);
      break;
    case CAPTURE_IMPL_SITE_DATA_REAL:
      capture_writer_add_datum (writer, thread, site, time_ns,
                                capture_value_from_real (decode_double (words[0])));
      break;
    case CAPTURE_IMPL_SITE_DATA_ID_REAL:
      capture_writer_add_datum_id (writer, thread, site, time_ns, words[0],
                                   capture_value_from_real (decode_double (words[1])));
      break;
    case CAPTURE_IMPL_SITE_SCOPE:
      capture_writer_end_scope (writer, thread, site, time_ns,
                                (CaptureScopeId){ (uint32_t) words[0], words[1] });
      break;
    case CAPTURE_IMPL_SITE_START:
      capture_writer_start_span (writer, thread, site, time_ns);
      break;
    case CAPTURE_IMPL_SITE_STOP:
      capture_writer_stop_span (writer, thread, site, time_ns);
      break;
    case CAPTURE_IMPL_SITE_DATA:
      capture_writer_add_data (writer, thread, site, time_ns, (int64_t) words[0]);
      break;
    case CAPTURE_IMPL_SITE_START_ID:
      capture_writer_start_span_id (writer, thread, site, time_ns, words[0]);
      break;
    case CAPTURE_IMPL_SITE_STOP_ID:
      capture_writer_stop_span_id (writer, thread, site, time_ns, words[0]);
      break;
    case CAPTURE_IMPL_SITE_DATA_ID:
      capture_writer_add_data_id (writer, thread, site, time_ns, words[0], (int64_t) words[1]);
      break;
    case CAPTURE_IMPL_SITE_PAUSE_ID:
      capture_writer_pause_span_id (writer, thread, site, time_ns, words[0]);
      break;
    case CAPTURE_IMPL_SITE_RESUME_ID:
      capture_writer_resume_span_id (writer, thread, site, time_ns, words[0]);
      break;
    case CAPTURE_IMPL_SITE_CANCEL_ID:
      capture_writer_cancel_span_id (writer, thread, site, time_ns, words[0]);
      break;
    case CAPTURE_IMPL_SITE_COUNTER:
      capture_writer_add_counter (writer, thread, site, time_ns, decode_double (words[0]));
      break;
    case CAPTURE_IMPL_SITE_MARK:
      capture_writer_add_mark (writer, thread, site, time_ns);
      break;
    case CAPTURE_IMPL_SITE_FRAME:
      capture_writer_add_frame (writer, thread, site, time_ns, record->n_words > 0 ? (int64_t) words[0] : 0);
      break;
    case CAPTURE_IMPL_SITE_LOG:
      capture_writer_add_log (writer, thread, site, time_ns, copy_text (self, record, 0));
      break;
    default:
      break;
    }
}

/* With many open spans and irregular ids, each lookup misses the cache twice. This overlaps the misses of the
 * records from @next on. Returns the number of records until the next call. */
static guint
prefetch_spans (CaptureReorderBuffer *self, const uint64_t *next, const uint64_t *end)
{
  CaptureIdLink **buckets[RECORDS_PER_PREFETCH];
  guint n_buckets = 0;

  for (guint i = 0; i < RECORDS_PER_PREFETCH && next < end; i++)
    {
      const CaptureProbeRecord *record = (const CaptureProbeRecord *) next;

      next += capture_probe_record_count_words (record->n_words);
      if (record->is_drop_count ||
          (record->kind != CAPTURE_IMPL_SITE_START_ID && record->kind != CAPTURE_IMPL_SITE_STOP_ID))
        continue;

      const CaptureIdTable *table = capture_writer_get_span_id_table (self->writer, record->site);
      if (table == nullptr || table->n_entries < MIN_SPANS_TO_PREFETCH)
        continue;

      buckets[n_buckets] = capture_id_table_get_bucket (table, record->words[0]);
      __builtin_prefetch (buckets[n_buckets++]);
    }

  for (guint i = 0; i < n_buckets; i++)
    __builtin_prefetch (*buckets[i] != nullptr ? (const void *) *buckets[i] : buckets[i]);

  /* Most programs have no large table, and pay for few checks. */
  return n_buckets > 0 ? RECORDS_PER_PREFETCH : 32 * RECORDS_PER_PREFETCH;
}

/* Writes the first record of @run, and those after it that are earlier than @end_ns. */
static void
write_run (CaptureReorderBuffer *self, Run *run, int64_t end_ns)
{
  const uint64_t *next = run->next;
  guint n_prefetched = run->n_prefetched;
  size_t n_written = 0;

  do
    {
      const CaptureProbeRecord *record = (const CaptureProbeRecord *) next;

      if (G_UNLIKELY (n_prefetched == 0))
        n_prefetched = prefetch_spans (self, next, run->end);
      n_prefetched--;

      if (G_UNLIKELY (record->is_drop_count))
        write_drop_count (self->writer, run->thread, record);
      else
        write_record (self, run->thread, record);
      next += capture_probe_record_count_words (record->n_words);
      n_written++;
    }
  while (next < run->end && (run->time_ns = ((const CaptureProbeRecord *) next)->time_ns) < end_ns);

  run->next = next;
  run->n_prefetched = n_prefetched;
  self->n_records -= n_written;
}

static inline bool
precedes (const Run *a, const Run *b)
{
  return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->serial < b->serial;
}

static void
sift_down (Run *heap, guint n_runs, guint index)
{
  const Run run = heap[index];

  for (guint child; (child = 2 * index + 1) < n_runs; index = child)
    {
      child += child + 1 < n_runs && precedes (&heap[child + 1], &heap[child]);
      if (precedes (&run, &heap[child]))
        break;

      heap[index] = heap[child];
    }

  heap[index] = run;
}

void
capture_reorder_buffer_flush_until (CaptureReorderBuffer *self, int64_t time_ns)
{
  Run *heap = (Run *) (void *) self->runs->data;
  guint n_runs = self->runs->len;

  free_spare_pages (self);
  self->last_ns = CAPTURE_TIME_MAX;
  for (guint i = n_runs / 2; i-- > 0;)
    sift_down (heap, n_runs, i);

  while (n_runs > 0 && heap[0].time_ns < time_ns)
    {
      int64_t end_ns = time_ns;

      for (guint child = 1; child < MIN (n_runs, 3); child++)
        end_ns = MIN (end_ns, heap[child].time_ns);

      write_run (self, &heap[0], end_ns);
      if (heap[0].next == heap[0].end)
        {
          release_page (self, heap[0].page);
          heap[0] = heap[--n_runs];
        }
      sift_down (heap, n_runs, 0);
    }

  g_array_set_size (self->runs, n_runs);
}
