/* `prof-trace --tethered`: the remote side of --ssh. capture-remote-protocol.h defines the protocol.
 *
 * The agent runs the subcommand in a child process and relays its outputs, so that neither the subcommand
 * nor a program that it launches ever writes to a closed connection. */
#pragma once

#include <signal.h>

/* The agent sends this to its child to stop only the recording. */
#define PV_REMOTE_AGENT_STOP_SIGNAL (SIGRTMIN + 12)

/* Returns the CaptureRemoteCommand that forwards the signal @number, or 0 if there is none. */
char pv_remote_agent_get_signal_command (int number);

#include <glib.h>

/* Reads the arguments from standard input, and calls @run with them in a child process. Returns the exit
 * status, in both processes. Call before any thread is started. */
int pv_remote_agent_run (int (*run) (char **argv));

/* Returns whether this process is that child. If so, the client stores the trace and prints its summary. */
bool pv_remote_agent_is_child (void);
