/* sandbox-host PLUG-IN minimal|essential: loads an instrumented plug-in, installs a filter that kills the
 * process at any other system call, and calls the plug-in. It is not linked with libcapture. */
#include <dlfcn.h>
#include <string.h>

#include "seccomp-filter.h"

int
main (int argc, char **argv)
{
  void *plug_in = argc == 3 ? dlopen (argv[1], RTLD_NOW) : NULL;
  int (*unwrapped_prctl) (int option, ...);
  void (*work) (void);
  Filter filter;

  if (plug_in == NULL)
    return 2;

  *(void **) &work = dlsym (plug_in, "plug_in_work");
  *(void **) &unwrapped_prctl = dlsym (RTLD_DEFAULT, "prctl");
  if (strcmp (argv[2], "minimal") == 0)
    install_filter ((const int[]){ MINIMAL_CALLS, -1 }, ACTION_ALLOW, ACTION_KILL);
  else
    {
      build_filter (&filter, (const int[]){ ESSENTIAL_CALLS, -1 }, ACTION_ALLOW, ACTION_KILL);
      if (unwrapped_prctl (PR_SET_SECCOMP, 2L, &filter.program) != 0)
        return 2;
    }

  for (int i = 0; i < 100000; i++)
    work ();
  return 0;
}
