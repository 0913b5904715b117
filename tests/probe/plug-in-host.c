/* plug-in-host N_ROUNDS PLUG-IN...: knows nothing of libcapture. In each round a thread loads all the
 * plug-ins, calls each, unloads them, and only then exits. Prints how many descriptors it has gained. */
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void *
use_plug_ins (void *data)
{
  char **paths = data;
  void *library = *paths != NULL ? dlopen (*paths, RTLD_NOW | RTLD_LOCAL) : NULL;
  void (*work) (void);

  if (*paths == NULL)
    return NULL;
  if (library == NULL)
    abort ();

  *(void **) &work = dlsym (library, "plug_in_work");
  work ();
  use_plug_ins (paths + 1);
  work ();
  dlclose (library);

  return NULL;
}

static int
count_descriptors (void)
{
  DIR *directory = opendir ("/proc/self/fd");
  int n = 0;

  if (directory == NULL)
    abort ();
  while (readdir (directory) != NULL)
    n++;
  closedir (directory);

  return n;
}

int
main (int argc, char **argv)
{
  int n_before = count_descriptors ();

  for (long n = argc > 2 ? strtol (argv[1], NULL, 10) : 0; n > 0; n--)
    {
      pthread_t thread;

      if (pthread_create (&thread, NULL, use_plug_ins, argv + 2) != 0 || pthread_join (thread, NULL) != 0)
        return 1;
    }

  printf ("%d\n", count_descriptors () - n_before);
  return 0;
}
