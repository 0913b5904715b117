/* Linux's definitions for probe-platform.h. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#define PROBE_TLS __thread __attribute__ ((tls_model ("initial-exec")))
#define PROBE_THREAD_LOCAL(variable) (variable)

#define PROBE_SYSTEM CAPTURE_SYSTEM_LINUX
#define PROBE_PATH_MAX 4096
#define PROBE_SEPARATORS "/"
#define PROBE_FORMATS_POINTERS_AS_COLLECTOR true

typedef struct
{
  sigset_t signals;
  int cancel_state;
  bool has_blocked_signals; /* false if a sandbox forbids it */
} ProbeInterruptState;
