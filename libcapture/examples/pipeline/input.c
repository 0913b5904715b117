#define CAPTURE_GROUP "input"

#include "pipeline.h"
#include "queue.h"
#include "support.h"

#include <capture.h>
#include <stdlib.h>
#include <string.h>

static const char *const worker_names[BATCH_SIZE] = { "worker 1", "worker 2", "worker 3" };

static Blob pictures[N_PHOTOS + 1];
static Queue batches = QUEUE_INIT;
static Queue requests = QUEUE_INIT;
static pthread_t reader;
static pthread_t workers[BATCH_SIZE];

static uint32_t
crc32 (const uint8_t *bytes, size_t n_bytes)
{
  uint32_t crc = UINT32_MAX;

  for (size_t i = 0; i < n_bytes; i++)
    {
      crc ^= bytes[i];
      for (int bit = 0; bit < 8; bit++)
        crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
    }

  return ~crc;
}

static void
read_batch (Batch *batch)
{
  CAPTURE_SCOPE ("read batch");

  CAPTURE_FLOW_IN (batch->requests[0].id);
  for (Request *request = batch->requests; request < batch->requests + BATCH_SIZE; request++)
    {
      const Blob *picture = &pictures[request->picture];

      CAPTURE_DATA ("read batch", picture->n_bytes);
      CAPTURE_WORK (0, picture->n_bytes);
      request->blob = *picture;
      request->blob.bytes = memcpy (allocate (picture->n_bytes, 1), picture->bytes, picture->n_bytes);
      request->checksum = crc32 (request->blob.bytes, request->blob.n_bytes);
    }

  for (int i = 0; i < BATCH_SIZE; i++)
    CAPTURE_FLOW_OUT (batch->requests[i].id);
}

static void *
run_reader (void *unused)
{
  Batch *batch;

  capture_set_thread_name ("reader");
  while ((batch = queue_pop (&batches)) != NULL)
    {
      read_batch (batch);
      for (int i = 0; i < BATCH_SIZE; i++)
        queue_push (&requests, &batch->requests[i]);
    }

  return NULL;
}

/* Averages a band of @side / TENSOR_SIDE rows into one row of the tensor. */
static void
resize_row (const uint8_t *band, size_t side, float *row)
{
  CAPTURE_SCOPE ("resize row");
  size_t scale = side / TENSOR_SIDE;

  for (size_t x = 0; x < TENSOR_SIDE; x++)
    {
      unsigned sum = 0;

      for (size_t dy = 0; dy < scale; dy++)
        for (size_t dx = 0; dx < scale; dx++)
          sum += band[dy * side + x * scale + dx];
      row[x] = (float) sum / (float) (scale * scale) / 128 - 1;
    }
}

static void
prepare_picture (Request *request)
{
  CAPTURE_SCOPE ("prepare picture");
  size_t side = request->blob.side;
  uint8_t *pixels;

  CAPTURE_FLOW_IN (request->id);
  pixels = codec_decode (&request->blob);
  for (size_t y = 0; y < TENSOR_SIDE; y++)
    resize_row (pixels + y * (side / TENSOR_SIDE) * side, side, request->tensor + y * TENSOR_SIDE);

  free (pixels);
  free (request->blob.bytes);

  /* A fan-in: all workers use the same id. */
  CAPTURE_FLOW_OUT ((uintptr_t) request->batch);
}

static void *
run_worker (void *name)
{
  Request *request;

  capture_set_thread_name (name);
  while ((request = queue_pop (&requests)) != NULL)
    {
      prepare_picture (request);
      sem_post (&request->batch->prepared);
    }

  return NULL;
}

void
input_start (void)
{
  uint64_t random = 1;

  for (unsigned i = 0; i < N_PHOTOS; i++)
    pictures[i] = codec_synthesise (i % 3 == 0 ? 448 : 384, 6 + i, &random);
  pictures[POSTER] = codec_synthesise (768, 63, &random);

  reader = start_thread (run_reader, NULL);
  for (int i = 0; i < BATCH_SIZE; i++)
    workers[i] = start_thread (run_worker, (void *) worker_names[i]);
}

void
input_submit (Batch *batch)
{
  CAPTURE_FLOW_OUT (batch->requests[0].id);
  queue_push (&batches, batch);
}

void
input_finish (void)
{
  queue_close (&batches);
  pthread_join (reader, NULL);

  queue_close (&requests);
  for (int i = 0; i < BATCH_SIZE; i++)
    pthread_join (workers[i], NULL);

  for (int i = 0; i <= POSTER; i++)
    free (pictures[i].bytes);
}
