/* Runs prof-trace on another machine, through the user's ssh and its configuration.
 *
 * The arguments are sent on the connection's standard input, so no shell parses them. Internal threads send
 * heartbeats, disconnect after a timeout, and collect standard error. Thread-safe. */
#pragma once

#include "capture-remote-protocol.h"
#include "base/capture-input.h"

/* The exit status of ssh when ssh itself fails. */
#define CAPTURE_SSH_FAILED 255

typedef struct _CaptureSsh CaptureSsh;

typedef struct
{
  const char *host;       /* as ssh takes it: a name from its configuration, [USER@]HOST or ssh://… */
  const char *prof_trace; /* its path there; nullptr or empty to look for it on the PATH */
  bool may_use_terminal;  /* for ssh to ask for a password, or about a new host key */
} CaptureSshOptions;

/* Whether the host and the path can be passed to ssh safely. */
bool capture_ssh_validate_options (const CaptureSshOptions *options, GError **error);

/* @arguments start with a subcommand. It returns before the connection is made. */
CaptureSsh *
capture_ssh_start (const CaptureSshOptions *options, const char *const *arguments, GError **error);

CaptureSsh *capture_ssh_ref (CaptureSsh *self);

/* Dropping the last reference disconnects. */
void capture_ssh_unref (CaptureSsh *self);

/* It exits when the remote prof-trace does, with the same status, or with 255 if the connection fails. */
GSubprocess *capture_ssh_get_subprocess (CaptureSsh *self);

/* The remote standard output, for a single reader. Its name is the host. */
CaptureInput *capture_ssh_get_input (CaptureSsh *self);

/* Copies the remote standard error to @fd, from its start, without the earlier output of ssh and the login
 * shell. */
void capture_ssh_forward_stderr (CaptureSsh *self, int fd);

/* Whether the remote agent's greeting has arrived. */
bool capture_ssh_is_connected (CaptureSsh *self);

/* The reader of the input calls this before each wait, with whether the last wait returned data. Returns
 * whether ssh is still running. The input may never reach end of file, because a shared connection's master
 * also has it open. */
bool capture_ssh_check_alive (CaptureSsh *self, bool has_data);

void capture_ssh_send_command (CaptureSsh *self, CaptureRemoteCommand command);

/* The remote agent then detaches, and leaves its programs running. */
void capture_ssh_disconnect (CaptureSsh *self);

/* Waits for ssh to exit, and disconnects if cancelled. Returns its status, or 255 if a signal killed it. */
int capture_ssh_wait (CaptureSsh *self, GCancellable *cancellable);

/* Waits for ssh to exit. Returns whether its status is unrelated to a launched command, which may still be
 * running: the connection was lost, or a failure has been diagnosed. */
bool capture_ssh_is_remote_status_unknown (CaptureSsh *self);

/* Call it after unexpected output: waits for ssh to exit, and sets @error to the cause. */
void capture_ssh_diagnose_failure (CaptureSsh *self, GCancellable *cancellable, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureSsh, capture_ssh_unref)
