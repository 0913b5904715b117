#define CAPTURE_GROUP "device"

#include "pipeline.h"
#include "queue.h"
#include "support.h"

#include <capture.h>
#include <math.h>
#include <stdlib.h>

#define N_LAYERS 3
#define N_LABELS 1000

static const size_t widths[N_LAYERS + 1] = { (size_t) TENSOR_SIZE, 256, 512, N_LABELS };

static float *weights[N_LAYERS];
static float activations[N_LAYERS][BATCH_SIZE][N_LABELS];
static Queue batches = QUEUE_INIT;
static pthread_t thread;
static void (*respond_to) (Batch *batch);

static float
dot (const float *a, const float *b, size_t n)
{
  float sum = 0;

  for (size_t i = 0; i < n; i++)
    sum += a[i] * b[i];

  return sum;
}

static void
run_layer (const Batch *batch, int layer)
{
  CAPTURE_SCOPE ("matmul");
  size_t n_inputs = widths[layer];
  size_t n_weights = n_inputs * widths[layer + 1];

  CAPTURE_DATA ("matmul", layer);
  CAPTURE_WORK (2 * n_weights * BATCH_SIZE, n_weights * sizeof (float));

  for (size_t output = 0; output < widths[layer + 1]; output++)
    for (int i = 0; i < BATCH_SIZE; i++)
      {
        const float *inputs = layer == 0 ? batch->requests[i].tensor : activations[layer - 1][i];
        float sum = dot (weights[layer] + output * n_inputs, inputs, n_inputs);

        activations[layer][i][output] = sum > 0 ? sum : 0;
      }
}

static void
infer (const Batch *batch)
{
  CAPTURE_FUNCTION ();

  CAPTURE_FLOW_IN ((uintptr_t) batch);
  for (int layer = 0; layer < N_LAYERS; layer++)
    run_layer (batch, layer);
}

static void
copy_out (Batch *batch)
{
  CAPTURE_SCOPE ("copy out");

  for (int i = 0; i < BATCH_SIZE; i++)
    {
      const float *scores = activations[N_LAYERS - 1][i];
      unsigned best = 0;

      for (unsigned label = 1; label < N_LABELS; label++)
        if (scores[label] > scores[best])
          best = label;
      batch->requests[i].label = best;
    }
}

static void *
run_device (void *unused)
{
  Batch *batch;

  capture_set_thread_name ("device");
  while ((batch = queue_pop (&batches)) != NULL)
    {
      for (int n_prepared = 0; n_prepared < BATCH_SIZE;)
        n_prepared += sem_wait (&batch->prepared) == 0;

      infer (batch);
      copy_out (batch);
      respond_to (batch);
    }

  return NULL;
}

void
device_start (void (*respond) (Batch *batch))
{
  uint64_t random = 2;

  for (int layer = 0; layer < N_LAYERS; layer++)
    {
      size_t n_weights = widths[layer] * widths[layer + 1];
      float scale = 2 / sqrtf ((float) widths[layer]);

      weights[layer] = allocate (n_weights, sizeof (float));
      for (size_t i = 0; i < n_weights; i++)
        weights[layer][i] = ((float) random_below (&random, 2001) / 1000 - 1) * scale;
    }

  respond_to = respond;
  thread = start_thread (run_device, NULL);
}

void
device_submit (Batch *batch)
{
  queue_push (&batches, batch);
}

void
device_finish (void)
{
  queue_close (&batches);
  pthread_join (thread, NULL);

  for (int layer = 0; layer < N_LAYERS; layer++)
    free (weights[layer]);
}
