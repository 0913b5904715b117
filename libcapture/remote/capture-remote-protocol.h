/* The protocol between the ssh client and the remote agent, `prof-trace --tethered`. docs/formats.md
 * specifies it. The two may be of different releases, so these values never change. */
#pragma once

#define CAPTURE_REMOTE_AGENT_OPTION "--tethered"

/* The agent's first output on both streams. Anything before it is from ssh or from the login shell. */
#define CAPTURE_REMOTE_GREETING "\nprof-trace is tethered\n"

/* Each side disconnects after receiving nothing for this long. */
#define CAPTURE_REMOTE_TIMEOUT_MS 20000
#define CAPTURE_REMOTE_HEARTBEAT_MS 1000

/* On the agent's standard error this byte is never text, and the next byte is a CaptureRemoteStatus. */
#define CAPTURE_REMOTE_STATUS_PREFIX '\0'

typedef enum
{
  CAPTURE_REMOTE_STATUS_HEARTBEAT = '.', /* a trace may have no data for days */
  CAPTURE_REMOTE_STATUS_EXITED = 'e', /* the subcommand has ended, so even a status of 255 is not ssh's own */
} CaptureRemoteStatus;

/* The client sends each argument as _ARGUMENT, its text and a NUL; then _START; then any commands. */
#define CAPTURE_REMOTE_ARGUMENT 'a'
#define CAPTURE_REMOTE_START 'g'

typedef enum
{
  CAPTURE_REMOTE_HEARTBEAT = '.',
  CAPTURE_REMOTE_STOP = 's', /* end the recording, and leave a launched command running */
  CAPTURE_REMOTE_SIGHUP = 'h',
  CAPTURE_REMOTE_SIGINT = 'i',
  CAPTURE_REMOTE_SIGTERM = 't',
  CAPTURE_REMOTE_SIGQUIT = 'q',
  CAPTURE_REMOTE_SIGUSR1 = '1',
  CAPTURE_REMOTE_SIGUSR2 = '2',
} CaptureRemoteCommand;
