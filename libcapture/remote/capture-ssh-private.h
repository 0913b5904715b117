/* Internal interfaces of the ssh client: its command line and its error messages. */
#pragma once

#include "capture-ssh.h"

/* capture-ssh-command.c: the command line, for @options that have been checked. */
GStrv capture_ssh_build_command (const CaptureSshOptions *options);

/* Whether ssh will prompt through the program in SSH_ASKPASS. */
bool capture_ssh_uses_askpass (const CaptureSshOptions *options);

/* capture-ssh-errors.c: why ssh exited with @status. @stderr_text is its standard error before the remote
 * agent's greeting for the first function, and after the greeting for the second. */
char *capture_ssh_describe_start_failure (const char *host,
                                          const char *prof_trace,
                                          int status,
                                          const char *stderr_text);
char *capture_ssh_describe_remote_failure (const char *host, int status, const char *stderr_text);
