/* sandbox-hooks: is compiled with -finstrument-functions, and calls its first hooked function only under a
 * filter that forbids every system call of the libraries. */
#include "seccomp-filter.h"

__attribute__ ((noinline)) static void
handle_request (void)
{
  __asm__ __volatile__ ("");
}

__attribute__ ((no_instrument_function)) int
main (void)
{
  install_filter ((const int[]){ MINIMAL_CALLS, -1 }, ACTION_ALLOW, ACTION_KILL);
  for (int i = 0; i < 50000; i++)
    handle_request ();

  return 0;
}
