#include "queue.h"

void
queue_push (Queue *queue, void *item)
{
  pthread_mutex_lock (&queue->mutex);
  while (queue->n_items == QUEUE_CAPACITY)
    pthread_cond_wait (&queue->changed, &queue->mutex);

  queue->items[(queue->first + queue->n_items++) % QUEUE_CAPACITY] = item;
  pthread_cond_broadcast (&queue->changed);
  pthread_mutex_unlock (&queue->mutex);
}

void *
queue_pop (Queue *queue)
{
  void *item = NULL;

  pthread_mutex_lock (&queue->mutex);
  while (queue->n_items == 0 && !queue->closed)
    pthread_cond_wait (&queue->changed, &queue->mutex);

  if (queue->n_items > 0)
    {
      item = queue->items[queue->first];
      queue->first = (queue->first + 1) % QUEUE_CAPACITY;
      queue->n_items--;
      pthread_cond_broadcast (&queue->changed);
    }
  pthread_mutex_unlock (&queue->mutex);

  return item;
}

void
queue_close (Queue *queue)
{
  pthread_mutex_lock (&queue->mutex);
  queue->closed = true;
  pthread_cond_broadcast (&queue->changed);
  pthread_mutex_unlock (&queue->mutex);
}
