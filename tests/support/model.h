/* Generates a random workload, and passes it to the writer and to a reference list of spans. The list is
 * paired by the simplest code that follows the documented rules, and shares no code with the library. */
#pragma once

#include "support.h"

#define MODEL_N_ZONE_EVENTS 6
#define MODEL_N_EVENTS 9
#define MODEL_MAX_THREADS 5
#define MODEL_SPAN(model, index) (&g_array_index ((model)->spans, ModelSpan, (index)))

typedef struct
{
  guint event;
  guint thread;
  int parent;     /* its index in the list, or -1 */
  bool is_nested; /* within a zone of the same event */
  bool is_open;
  int64_t start_ns;
  int64_t end_ns; /* if it is open, the end of its thread or of the trace */
  guint n_data;
  int64_t last_datum;
} ModelSpan;

typedef struct
{
  GArray *spans; /* ModelSpan, by start */
  guint n_threads;
  int64_t thread_start_ns[MODEL_MAX_THREADS];
  int64_t thread_end_ns[MODEL_MAX_THREADS];
  int64_t duration_ns;
  uint64_t n_unmatched_ends;
} Model;

/* Event N is named "eN", and has the id N. The writer is flushed, at random and at the end, but not finished.
 */
Model *model_generate (CaptureWriter *writer, GRand *random, guint n_steps, guint steps_per_flush);

/* The same for one thread in a loop of a few zones, with occasional stalls. */
Model *model_generate_tight_loop (CaptureWriter *writer, GRand *random, guint n_steps, guint steps_per_flush);
void model_free (Model *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Model, model_free)
