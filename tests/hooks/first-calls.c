/* Threads that make the process's first instrumented call at the same time. */
#include <pthread.h>

#define N_THREADS 16

static pthread_barrier_t barrier;

__attribute__ ((noinline)) static void
run_function (void)
{
  __asm__ __volatile__ ("");
}

__attribute__ ((no_instrument_function)) static void *
run_thread (void *unused)
{
  pthread_barrier_wait (&barrier);
  run_function ();
  return unused;
}

__attribute__ ((no_instrument_function)) int
main (void)
{
  pthread_t threads[N_THREADS];

  pthread_barrier_init (&barrier, NULL, N_THREADS);
  for (int i = 0; i < N_THREADS; i++)
    pthread_create (&threads[i], NULL, run_thread, NULL);
  for (int i = 0; i < N_THREADS; i++)
    pthread_join (threads[i], NULL);
}
