/* Every thread runs a random program: a tree of calls, some of which are skipped in each iteration, with
 * jittered work between them and a rare stall. */
#include "bench-trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "writer/capture-writer-observed.h"

#define FLUSH_EVERY_NS 500000000 /* as a recording does */
#define N_OPEN_ASYNC_SPANS 100000

typedef struct
{
  const char *description;
  guint n_threads;
  guint n_events; /* of one program */
  guint n_calls;
  guint depth;
  bool programs_differ; /* each thread has one of its own, with its own events */
} Shape;

static const Shape shapes[BENCH_N_SHAPES] = {
  [BENCH_SHAPE_DEFAULT] = { "8 threads, 200 events, 12 deep", 8, 200, 250, 12 },
  [BENCH_SHAPE_THREADS] = { "1,000 threads", 1000, 200, 250, 12 },
  [BENCH_SHAPE_EVENTS] = { "100,000 events", 8, 12500, 12500, 12, true },
  [BENCH_SHAPE_NODES] = { "1 M tree nodes", 8, 200, 125000, 12 },
  [BENCH_SHAPE_DEEP] = { "10,000 deep", 8, 200, 10000, 10000 },
  [BENCH_SHAPE_ASYNC] = { "100,000 free spans open at once", 8, 20 },
  [BENCH_SHAPE_OBSERVED] = { "stack samples and context switches", 4, 1000, 5000, 30 },
};

typedef struct
{
  guint event;
  guint depth;
  guint first_child; /* 0 for none, as is the next */
  guint next_sibling;
  guint work_ns;
} Call;

typedef struct
{
  const Shape *shape;
  CaptureWriter *writer;
  uint64_t random;
  Call *calls;
  GArray *keys;     /* CaptureZoneKey: the begin and then the end of each site */
  GArray *words;    /* the packed records of the current call tree */
  int64_t first_ns; /* the time of their tick 0 */
  guint first_site; /* of the running thread's program */
  bool may_skip;    /* not on a thread's first turn, so that all of the tree is reached */
  int64_t n_spans_left;
  int64_t flushed_ns;
} Program;

const char *
bench_shape_describe (BenchShape shape)
{
  return shapes[shape].description;
}

/* Several times as fast as GRand, which counts at a billion spans. */
static guint32
draw_random (Program *self)
{
  self->random = self->random * UINT64_C (6364136223846793005) + 1;
  return (guint32) (self->random >> 32);
}

/* A site's id is its event's, as each event has one. */
static void
define_events (Program *self, CaptureEventKind kind)
{
  const Shape *shape = self->shape;

  for (guint i = 0; i < shape->n_events * (shape->programs_differ ? shape->n_threads : 1); i++)
    {
      g_autofree char *group = g_strdup_printf ("group %u", i / 20);
      g_autofree char *name = g_strdup_printf ("event %u", i);

      capture_writer_add_site (self->writer, kind, group, name, "app.c", i + 1, "run");
      for (guint is_end = 0; is_end < 2; is_end++)
        {
          CaptureZoneKey key = capture_writer_get_zone_key (self->writer, i, is_end);

          g_array_append_val (self->keys, key);
        }
    }
}

static bool
calls_event (const Program *self, const Call *parent, guint event)
{
  for (guint i = parent->first_child; i != 0; i = self->calls[i].next_sibling)
    if (self->calls[i].event == event)
      return true;

  return false;
}

static void
make_calls (Program *self)
{
  for (guint i = 0; i < self->shape->n_calls; i++)
    {
      Call *call = &self->calls[i];
      Call *parent;

      *call =
          (Call){ .event = i % self->shape->n_events, .depth = 1, .work_ns = 50U << draw_random (self) % 5 };
      if (i == 0)
        continue;

      /* The first calls form a chain, which gives the tree its full depth. */
      do
        parent = &self->calls[i < self->shape->depth ? i - 1 : draw_random (self) % i];
      while (parent->depth == self->shape->depth || calls_event (self, parent, call->event));

      call->depth = parent->depth + 1;
      call->next_sibling = parent->first_child;
      parent->first_child = i;
    }
}

static int64_t
draw_work_ns (Program *self, guint work_ns)
{
  guint32 random_state = draw_random (self);
  int64_t ns = work_ns + ((random_state & 0xffff) * work_ns >> 16);

  return random_state >> 16 == 0 ? ns * 1000 : ns;
}

static void
add_word (Program *self, int64_t time_ns, guint key)
{
  uint64_t word = (uint64_t) (time_ns - self->first_ns) << CAPTURE_ZONE_KEY_BITS | key;

  g_array_append_val (self->words, word);
}

/* Uses the collector's fast path, which matters at a billion spans. */
static void
write_words (Program *self, guint thread)
{
  const CaptureZonePacking packing = { &g_array_index (self->keys, CaptureZoneKey, 0),
                                       self->keys->len,
                                       self->first_ns,
                                       1,
                                       0,
                                       UINT64_MAX,
                                       INT64_MAX };
  int64_t latest_ns = 0;

  for (guint i = 0; i < self->words->len;)
    {
      const uint64_t *word = &g_array_index (self->words, uint64_t, i);
      guint n_added = capture_writer_add_packed_zones (self->writer, thread, &packing, word,
                                                       self->words->len - i, &latest_ns);
      guint key = *word & ((1U << CAPTURE_ZONE_KEY_BITS) - 1);

      if (n_added == 0)
        (key % 2 == 1 ? capture_writer_end_zone : capture_writer_begin_zone) (
            self->writer, thread, key / 2, self->first_ns + (int64_t) (*word >> CAPTURE_ZONE_KEY_BITS));
      i += MAX (n_added, 1);
    }

  g_array_set_size (self->words, 0);
}

/* Returns when the call ended. */
static int64_t
run_call (Program *self, const Call *call, int64_t now_ns)
{
  guint site = self->first_site + call->event;

  self->n_spans_left--;
  add_word (self, now_ns, 2 * site);
  now_ns += draw_work_ns (self, call->work_ns);

  for (guint i = call->first_child; i != 0 && self->n_spans_left > 0; i = self->calls[i].next_sibling)
    if (!self->may_skip || draw_random (self) % 8 != 0)
      now_ns = run_call (self, &self->calls[i], now_ns);

  add_word (self, now_ns, 2 * site + 1);
  return now_ns + draw_work_ns (self, call->work_ns) / 4;
}

static bool
flush_if_due (Program *self, int64_t now_ns, GError **error)
{
  if (now_ns - self->flushed_ns < FLUSH_EVERY_NS)
    return true;

  self->flushed_ns = now_ns;
  return capture_writer_flush (self->writer, now_ns, error);
}

static bool
write_zones (Program *self, GError **error)
{
  const Shape *shape = self->shape;
  g_autofree int64_t *now_ns = g_new0 (int64_t, shape->n_threads);
  int64_t end_ns = 0;

  define_events (self, CAPTURE_EVENT_ZONE);
  make_calls (self);

  while (self->n_spans_left > 0)
    {
      guint earliest = 0;

      for (guint i = 1; i < shape->n_threads; i++)
        if (now_ns[i] < now_ns[earliest])
          earliest = i;
      if (!flush_if_due (self, now_ns[earliest], error))
        return false;

      self->first_site = shape->programs_differ ? earliest * shape->n_events : 0;
      self->may_skip = now_ns[earliest] > 0 && shape->depth < shape->n_calls;
      self->first_ns = now_ns[earliest];
      now_ns[earliest] = run_call (self, self->calls, now_ns[earliest]);
      end_ns = MAX (end_ns, now_ns[earliest]);

      write_words (self, earliest);
    }

  return capture_writer_finish (self->writer, end_ns, error);
}

/* Simulates a server: whenever a random open request ends, another starts. */
static bool
write_async_spans (Program *self, GError **error)
{
  guint n_open = (guint) CLAMP (self->n_spans_left, 1, N_OPEN_ASYNC_SPANS);
  guint n_threads = MAX (self->shape->n_threads, 1);
  guint n_events = MAX (self->shape->n_events, 1);
  int64_t now_ns = 0;

  define_events (self, CAPTURE_EVENT_FREE);
  for (int64_t i = 0; i < self->n_spans_left; i++)
    {
      guint id = i < n_open ? (guint) i : draw_random (self) % n_open;

      if (i >= n_open)
        capture_writer_stop_span_id (self->writer, draw_random (self) % n_threads, id % n_events, now_ns, id);
      capture_writer_start_span_id (self->writer, draw_random (self) % n_threads, id % n_events, now_ns, id);
      now_ns += draw_work_ns (self, 500);
      if (!flush_if_due (self, now_ns, error))
        return false;
    }

  for (guint id = 0; id < n_open; id++)
    {
      capture_writer_stop_span_id (self->writer, id % n_threads, id % n_events, now_ns, id);
      now_ns += draw_work_ns (self, 500);
    }

  return capture_writer_finish (self->writer, now_ns, error);
}

int64_t
bench_count_samples (int64_t n_spans)
{
  return MAX ((int64_t) ((double) n_spans * 0.0864), 1);
}

/* Walks down from the first call, and prefers the first children, so that some stacks are hot. */
static CaptureStack
draw_stack (Program *self, const CaptureStackFrame *functions, const CaptureStackFrame **frames)
{
  guint first = self->shape->depth;

  for (const Call *call = self->calls;;)
    {
      frames[--first] = &functions[call->event];
      if (call->first_child == 0 || draw_random (self) % 16 == 0)
        return (CaptureStack){ frames + first, self->shape->depth - first };

      call = &self->calls[call->first_child];
      while (call->next_sibling != 0 && draw_random (self) % 4 != 0)
        call = &self->calls[call->next_sibling];
    }
}

/* The threads take turns to handle a request, in which each is sampled once, and then block. */
static bool
write_observations (Program *self, GError **error)
{
  const Shape *shape = self->shape;
  g_autoptr (GStringChunk) names = g_string_chunk_new (4096);
  g_autofree CaptureStackFrame *functions = g_new (CaptureStackFrame, shape->n_events);
  g_autofree const CaptureStackFrame **frames = g_new (const CaptureStackFrame *, shape->depth);
  guint request =
      capture_writer_add_site (self->writer, CAPTURE_EVENT_ZONE, "", "request", "app.c", 1, "run");
  int64_t now_ns = 0;

  make_calls (self);
  for (guint i = 0; i < shape->n_events; i++)
    {
      g_autofree char *name = g_strdup_printf ("function_%u", i);

      functions[i] = (CaptureStackFrame){
        g_string_chunk_insert (names, name), "/bin/bench", "", "app.c", 10 * i + 5, "app.c", 10 * i + 1
      };
    }

  for (int64_t i = 0; i < self->n_spans_left; i++, now_ns += 1'000'000)
    {
      guint thread = (guint) (i % MAX (shape->n_threads, 1));
      int64_t start_ns = now_ns + draw_random (self) % 100'000;
      int64_t end_ns = now_ns + 900'000 + draw_random (self) % 100'000;
      CaptureStack stack = draw_stack (self, functions, frames);

      if (!flush_if_due (self, now_ns, error))
        return false;

      capture_writer_begin_zone (self->writer, thread, request, start_ns + 1000);
      capture_writer_end_zone (self->writer, thread, request, end_ns - 1000);
      capture_writer_set_thread_state (self->writer, thread, start_ns,
                                       &(CaptureStateChange){ CAPTURE_THREAD_RUNNING });
      capture_writer_add_sample (self->writer, thread, end_ns - 2000, 1'000'000, &stack);
      capture_writer_set_thread_state (self->writer, thread, end_ns,
                                       &(CaptureStateChange){ CAPTURE_THREAD_BLOCKED });
    }

  return capture_writer_finish (self->writer, now_ns, error);
}

static bool
write_trace (const char *path, const Shape *shape, int64_t n_spans, GError **error)
{
  g_autoptr (CaptureWriter) writer = capture_writer_new (path, error);
  g_autoptr (GArray) keys = g_array_new (false, false, sizeof (CaptureZoneKey));
  g_autoptr (GArray) words = g_array_new (false, false, sizeof (uint64_t));
  g_autofree Call *calls = g_new0 (Call, shape->n_calls + 1);
  Program self = { shape, writer, 1, calls, keys, words, .n_spans_left = n_spans };
  guint process;

  if (writer == nullptr)
    return false;

  process = capture_writer_add_process (writer, 1, "bench", "bench");
  for (guint i = 0; i < shape->n_threads; i++)
    {
      g_autofree char *name = g_strdup_printf ("worker %u", i + 1);

      capture_writer_add_thread (writer, process, i + 1, name, 0);
    }

  if (shape == &shapes[BENCH_SHAPE_OBSERVED])
    {
      self.n_spans_left = bench_count_samples (n_spans);
      return write_observations (&self, error);
    }

  return (shape->n_calls > 0 ? write_zones (&self, error) : write_async_spans (&self, error)) &&
         bench_check_spans (capture_writer_get_trace (writer), n_spans, error);
}

const char *
bench_provide_trace (const BenchOptions *options, BenchShape shape, int64_t n_spans, GError **error)
{
  static GHashTable *paths;
  g_autofree char *key = g_strdup_printf ("%u %" PRId64, shape, n_spans);
  char *path;
  int fd;

  if (paths == nullptr)
    paths = g_hash_table_new (g_str_hash, g_str_equal);
  if (g_hash_table_contains (paths, key))
    return g_hash_table_lookup (paths, key);

  /* The other shapes have much larger indexes. */
  if (!bench_check_space (options->directory,
                          (double) n_spans *
                              (shape == BENCH_SHAPE_DEFAULT || shape == BENCH_SHAPE_OBSERVED ? 1 : 10),
                          error) ||
      !write_trace (options->path, &shapes[shape], n_spans, error))
    return nullptr;

  fd = open (options->path, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    {
      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (errno), "%s: %s", options->path,
                   g_strerror (errno));
      return nullptr;
    }

  unlink (options->path);
  path = g_strdup_printf ("/proc/%d/fd/%d", getpid (), fd);
  g_hash_table_insert (paths, g_steal_pointer (&key), path);

  return path;
}
