/* Runs a command under a seccomp filter. It does not link libcapture.
 *
 * Usage: filter-launcher CALL ACTION COMMAND... CALL is memfd_create, socket or clone, and ACTION is kill or
 * errno. */
#include <string.h>

#include "seccomp-filter.h"

int
main (int argc, char **argv)
{
  int call;

  if (argc < 4)
    return 2;

  call = strcmp (argv[1], "socket") == 0  ? SYS_socket
         : strcmp (argv[1], "clone") == 0 ? SYS_clone
                                          : SYS_memfd_create;
  install_filter ((const int[]){ call, -1 }, strcmp (argv[2], "kill") == 0 ? ACTION_KILL : ACTION_EPERM,
                  ACTION_ALLOW);
  execvp (argv[3], argv + 3);
  return 127;
}
