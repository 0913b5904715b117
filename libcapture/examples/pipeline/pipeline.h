/* The demo: a service that classifies pictures, in batches. A batch passes from thread to thread:
 *
 *   server  ->  reader  ->  worker 1, 2 and 3, a picture each  ->  device
 *
 * Each stage is started and finished from the main thread. Finishing waits for the work in hand. */
#pragma once

#include "codec.h"

#include <semaphore.h>

#define BATCH_SIZE 3
#define TENSOR_SIDE 64
#define TENSOR_SIZE (TENSOR_SIDE * TENSOR_SIDE)
#define N_PHOTOS 12
#define POSTER N_PHOTOS /* the one picture that is far larger and finer than the rest */

typedef struct Batch Batch;

typedef struct
{
  Batch *batch;
  uint64_t id;
  unsigned picture; /* below N_PHOTOS, or POSTER */
  Blob blob;
  uint32_t checksum;
  float tensor[TENSOR_SIZE];
  unsigned label; /* the answer */
} Request;

struct Batch
{
  Request requests[BATCH_SIZE];
  sem_t prepared; /* posted once for each tensor */
};

/* Reads and decodes a batch's pictures into tensors. */
void input_start (void);
void input_submit (Batch *batch);
void input_finish (void);

/* Labels each batch when its tensors are there, and hands it to @respond, in the order submitted. */
void device_start (void (*respond) (Batch *batch));
void device_submit (Batch *batch);
void device_finish (void);
