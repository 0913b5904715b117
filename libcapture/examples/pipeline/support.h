/* The small things that every stage of the demo needs. What cannot be had ends the program. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed memory, to be freed with free(). */
void *allocate (size_t n_items, size_t item_size);

pthread_t start_thread (void *(*run) (void *), void *data);

/* A number below @limit. The same @state gives the same numbers, so that runs can be compared. */
uint32_t random_below (uint64_t *state, uint32_t limit);
