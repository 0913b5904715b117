/* `prof-trace --profiler PID`: the collector behind Python's Profiler. In a process of its own, it adds no
 * thread to the program, so fork() stays safe there.
 *
 * Standard input is a SOCK_SEQPACKET socket. A request is "NUMBER COMMAND FROM_NS PATH", and its reply is
 * "NUMBER + TIME_NS" or "NUMBER - MESSAGE", where TIME_NS is the trace's present time. Reply 0 reports the
 * start of the recording.
 *
 *   sync     waits until the trace has every earlier record
 *   save     also writes what follows FROM_NS to PATH; -1 selects the whole trace
 *   finish   ends the recording, and saves likewise
 *
 * It exits when the socket is closed or the program has exited. */
#pragma once

#define PV_PROFILER_AGENT_OPTION "--profiler"

/* Detaches from its parent, and returns the exit status in both processes. Call before any thread is
 * started. */
int pv_profiler_agent_run (const char *pid_text);
