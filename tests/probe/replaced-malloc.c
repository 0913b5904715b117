/* replaced-malloc N: has probes in its own allocator, which libc calls before main() and after each thread's
 * last destructor. Runs N threads in turn, and prints how often each function was called and how many pages
 * of address space it has gained. */
#include <capture.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc chose these names */
void *__libc_malloc (size_t size);
void __libc_free (void *memory);
/* NOLINTEND(bugprone-reserved-identifier) */

static long n_mallocs;
static long n_frees;

void *
malloc (size_t size)
{
  CAPTURE_FUNCTION ();

  __atomic_fetch_add (&n_mallocs, 1, __ATOMIC_RELAXED);
  return __libc_malloc (size);
}

void
free (void *ptr)
{
  CAPTURE_SCOPE_DYNAMIC ("free");

  __atomic_fetch_add (&n_frees, 1, __ATOMIC_RELAXED);
  __libc_free (ptr);
}

static long
count_mapped_pages (void)
{
  char text[256] = "";
  int fd = open ("/proc/self/statm", O_RDONLY);

  if (fd < 0 || read (fd, text, sizeof text - 1) <= 0)
    abort ();
  close (fd);

  return strtol (text, NULL, 10);
}

static void *
work (void *allocates)
{
  if (allocates != NULL)
    free (malloc (1));

  return NULL;
}

/* Every other thread reaches its first probe only once it is past its destructors. */
static void
run_threads (long n_threads)
{
  for (long i = 0; i < n_threads; i++)
    {
      pthread_t thread;

      if (pthread_create (&thread, NULL, work, i % 2 == 0 ? &thread : NULL) != 0 ||
          pthread_join (thread, NULL) != 0)
        abort ();
    }
}

int
main (int argc, char **argv)
{
  char line[128];
  long n_pages;
  int length;

  run_threads (10);
  n_pages = count_mapped_pages ();
  run_threads (argc > 1 ? strtol (argv[1], NULL, 10) : 0);

  length = snprintf (line, sizeof line, "%ld %ld %ld\n", n_mallocs, n_frees, count_mapped_pages () - n_pages);
  _exit (write (STDOUT_FILENO, line, (size_t) length) != length);
}
