#include "model.h"

#define SPAN(self, index) (&g_array_index ((self)->model->spans, ModelSpan, (index)))
#define N_PROCESSES 2

typedef struct
{
  Model *model;
  CaptureWriter *writer;
  GRand *random;
  guint sites[MODEL_N_EVENTS][2];
  int innermost[MODEL_MAX_THREADS];
  guint depth[MODEL_MAX_THREADS];
  GArray *open_async; /* indexes of spans, the oldest first */
  guint max_depth;
  guint max_open_async;
  bool is_tight;
  int64_t now_ns;
} Generator;

static guint
choose_below (Generator *self, guint n)
{
  return (guint) g_rand_int_range (self->random, 0, (int) n);
}

static guint
choose_site (Generator *self, guint event)
{
  return self->sites[event][choose_below (self, 2)];
}

/* Mostly short steps, with ties, bursts, and occasional long gaps. */
static void
advance_time (Generator *self)
{
  guint kind = choose_below (self, 1000);

  if (kind >= 100)
    self->now_ns += choose_below (self, kind < 950 ? 60 : kind < 999 ? 5000 : 2000000);
}

static void
add_span (Generator *self, guint event, guint thread, int parent)
{
  ModelSpan span = {
    .event = event, .thread = thread, .parent = parent, .is_open = true, .start_ns = self->now_ns
  };

  for (int at = parent; at >= 0; at = SPAN (self, at)->parent)
    span.is_nested |= SPAN (self, at)->event == event;
  g_array_append_val (self->model->spans, span);
}

static void
close_span (Generator *self, int index)
{
  SPAN (self, index)->is_open = false;
  SPAN (self, index)->end_ns = self->now_ns;
}

static void
begin_zone (Generator *self, guint thread)
{
  /* A skewed distribution, so that some events are dense and others rare. */
  guint event = self->is_tight ? choose_below (self, 2)
                               : choose_below (self, choose_below (self, 50) == 0 ? MODEL_N_ZONE_EVENTS : 3);

  capture_writer_begin_zone (self->writer, thread, choose_site (self, event), self->now_ns);
  add_span (self, event, thread, self->innermost[thread]);
  self->innermost[thread] = (int) self->model->spans->len - 1;
  self->depth[thread]++;
}

static int
find_zone (Generator *self, guint thread, guint event)
{
  int at = self->innermost[thread];

  while (at >= 0 && SPAN (self, at)->event != event)
    at = SPAN (self, at)->parent;

  return at;
}

static void
end_event (Generator *self, guint thread, guint event)
{
  int match = find_zone (self, thread, event);

  capture_writer_end_zone (self->writer, thread, choose_site (self, event), self->now_ns);
  self->model->n_unmatched_ends += match < 0;

  for (; match >= 0 && self->innermost[thread] >= match; self->depth[thread]--)
    {
      close_span (self, self->innermost[thread]);
      self->innermost[thread] = SPAN (self, self->innermost[thread])->parent;
    }
}

static void
end_zone (Generator *self, guint thread)
{
  bool is_matched = self->innermost[thread] >= 0 && choose_below (self, 200) != 0;

  end_event (self, thread,
             is_matched ? SPAN (self, self->innermost[thread])->event
                        : choose_below (self, MODEL_N_ZONE_EVENTS));
}

/* Returns the index in open_async of the thread's latest span, or else of the oldest in its process. */
static int
find_async_span (Generator *self, guint thread, guint event)
{
  int oldest = -1;

  for (int i = (int) self->open_async->len - 1; i >= 0; i--)
    {
      const ModelSpan *span = SPAN (self, g_array_index (self->open_async, int, i));

      if (span->event == event && span->thread == thread)
        return i;
      if (span->event == event && span->thread % N_PROCESSES == thread % N_PROCESSES)
        oldest = i;
    }

  return oldest;
}

static void
step_async (Generator *self, guint thread)
{
  guint event = MODEL_N_ZONE_EVENTS + choose_below (self, MODEL_N_EVENTS - MODEL_N_ZONE_EVENTS);
  int at = find_async_span (self, thread, event);
  int index = (int) self->model->spans->len;

  if (choose_below (self, self->max_open_async) >= self->open_async->len)
    {
      capture_writer_start_span (self->writer, thread, choose_site (self, event), self->now_ns);
      add_span (self, event, thread, -1);
      g_array_append_val (self->open_async, index);
      return;
    }

  capture_writer_stop_span (self->writer, thread, choose_site (self, event), self->now_ns);
  self->model->n_unmatched_ends += at < 0;
  if (at >= 0)
    {
      close_span (self, g_array_index (self->open_async, int, at));
      g_array_remove_index (self->open_async, (guint) at);
    }
}

static void
add_datum (Generator *self, guint thread)
{
  guint event = choose_below (self, MODEL_N_EVENTS);
  int64_t value = (int64_t) g_rand_int (self->random) - G_MAXINT;
  int index =
      event < MODEL_N_ZONE_EVENTS ? find_zone (self, thread, event) : find_async_span (self, thread, event);

  capture_writer_add_data (self->writer, thread, choose_site (self, event), self->now_ns, value);
  if (index < 0)
    return;

  if (event >= MODEL_N_ZONE_EVENTS)
    index = g_array_index (self->open_async, int, index);
  SPAN (self, index)->n_data++;
  SPAN (self, index)->last_datum = value;
}

static void
define_program (Generator *self)
{
  for (guint process = 0; process < N_PROCESSES; process++)
    capture_writer_add_process (self->writer, 100 + process, "model", "host");

  for (guint thread = 0; thread < self->model->n_threads; thread++)
    {
      capture_writer_add_thread (self->writer, thread % N_PROCESSES, 1000 + thread, "thread", self->now_ns);
      self->model->thread_start_ns[thread] = self->now_ns;
      self->model->thread_end_ns[thread] = -1;
      self->innermost[thread] = -1;
    }

  for (guint event = 0; event < MODEL_N_EVENTS; event++)
    for (guint line = 0; line < 2; line++)
      {
        char name[] = { 'e', (char) ('0' + event), '\0' };

        self->sites[event][line] = capture_writer_add_site (
            self->writer, event < MODEL_N_ZONE_EVENTS ? CAPTURE_EVENT_ZONE : CAPTURE_EVENT_FREE, "", name,
            "model.c", line, "f");
      }
}

static void
finish_model (Generator *self)
{
  Model *model = self->model;

  model->duration_ns = self->now_ns + choose_below (self, 2) * 777;
  g_assert_true (capture_writer_flush (self->writer, model->duration_ns, nullptr));

  for (guint thread = 0; thread < model->n_threads; thread++)
    if (model->thread_end_ns[thread] < 0)
      model->thread_end_ns[thread] = model->duration_ns;

  for (guint i = 0; i < model->spans->len; i++)
    if (SPAN (self, i)->is_open)
      SPAN (self, i)->end_ns = SPAN (self, i)->event < MODEL_N_ZONE_EVENTS
                                   ? model->thread_end_ns[SPAN (self, i)->thread]
                                   : model->duration_ns;
}

Model *
model_generate (CaptureWriter *writer, GRand *random, guint n_steps, guint steps_per_flush)
{
  g_autoptr (GArray) open_async = g_array_new (false, false, sizeof (int));
  Generator generator = {
    .model = g_new0 (Model, 1), .writer = writer, .random = random, .open_async = open_async
  };
  guint n_alive = 1 + choose_below (&generator, MODEL_MAX_THREADS);

  generator.model->spans = g_array_new (false, false, sizeof (ModelSpan));
  generator.model->n_threads = n_alive;
  generator.max_depth = 2 + choose_below (&generator, 7);
  generator.max_open_async = choose_below (&generator, 3) == 0 ? 150 : 8;

  /* Some workloads start ten days into their trace, near the limit of a double's nanosecond precision. */
  generator.now_ns = choose_below (&generator, 3) == 0 ? INT64_C (864000000000000) : 0;
  define_program (&generator);

  for (guint step = 0; step < n_steps; step++)
    {
      guint thread = choose_below (&generator, n_alive);
      guint action = choose_below (&generator, 100);

      if (action < 3)
        add_datum (&generator, thread);
      else if (action < 20)
        step_async (&generator, thread);
      else if (choose_below (&generator, generator.max_depth) >= generator.depth[thread])
        begin_zone (&generator, thread);
      else
        end_zone (&generator, thread);

      if (n_alive > 1 && choose_below (&generator, n_steps) == 0)
        {
          generator.model->thread_end_ns[--n_alive] = generator.now_ns;
          capture_writer_end_thread (writer, n_alive, generator.now_ns);
        }
      if (choose_below (&generator, steps_per_flush) == 0)
        g_assert_true (capture_writer_flush (writer, generator.now_ns, nullptr));
      advance_time (&generator);
    }

  finish_model (&generator);
  return generator.model;
}

Model *
model_generate_tight_loop (CaptureWriter *writer, GRand *random, guint n_steps, guint steps_per_flush)
{
  Generator generator = {
    .model = g_new0 (Model, 1), .writer = writer, .random = random, .max_depth = 2, .is_tight = true
  };

  generator.model->spans = g_array_new (false, false, sizeof (ModelSpan));
  generator.model->n_threads = 1;
  define_program (&generator);

  for (guint step = 0; step < n_steps; step++)
    {
      guint pause = choose_below (&generator, 20000);

      if (choose_below (&generator, generator.max_depth) >= generator.depth[0])
        begin_zone (&generator, 0);
      else
        end_event (&generator, 0, SPAN (&generator, generator.innermost[0])->event);

      if (choose_below (&generator, steps_per_flush) == 0)
        g_assert_true (capture_writer_flush (writer, generator.now_ns, nullptr));
      generator.now_ns += choose_below (&generator, pause == 0 ? 2000000 : pause < 200 ? 3000 : 60);
    }

  finish_model (&generator);
  return generator.model;
}

void
model_free (Model *self)
{
  g_array_unref (self->spans);
  g_free (self);
}
