/* A bounded queue between threads. A full queue holds its producer up, which keeps the demo's memory flat. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#define QUEUE_CAPACITY 8

typedef struct
{
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  void *items[QUEUE_CAPACITY];
  unsigned first;
  unsigned n_items;
  bool closed;
} Queue;

#define QUEUE_INIT { .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER }

void queue_push (Queue *queue, void *item);

/* Waits for an item. Returns NULL once the queue is closed and empty. */
void *queue_pop (Queue *queue);

void queue_close (Queue *queue);
