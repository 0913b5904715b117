#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *
allocate (size_t n_items, size_t item_size)
{
  void *memory = calloc (n_items, item_size);

  if (memory == NULL)
    {
      perror ("pipeline-demo");
      exit (EXIT_FAILURE);
    }

  return memory;
}

pthread_t
start_thread (void *(*run) (void *), void *data)
{
  pthread_t thread;
  int error = pthread_create (&thread, NULL, run, data);

  if (error != 0)
    {
      fprintf (stderr, "pipeline-demo: cannot start a thread: %s\n", strerror (error));
      exit (EXIT_FAILURE);
    }

  return thread;
}

uint32_t
random_below (uint64_t *state, uint32_t limit)
{
  *state = *state * 6364136223846793005U + 1442695040888963407U;

  return (uint32_t) ((*state >> 32) * limit >> 32);
}
