/* The local side of --ssh: runs a subcommand in the prof-trace of a remote host. The calls block until it
 * finishes. */
#pragma once

#include "pv-cli.h"
#include "record/capture-recorder.h"

typedef struct
{
  const char *host; /* nullptr for this machine */
  const char *prof_trace;
} PvRemote;

/* Call after parsing. Exits if the options are invalid. The remote process receives the same arguments, so
 * there it clears @self. */
void pv_remote_validate_options (PvRemote *self);

/* Lists the remote host's instrumented processes, or with @lists_all every one that can be recorded. On
 * failure, prints the error and returns nullptr. */
GPtrArray *pv_remote_list_processes (const PvRemote *self, bool lists_all);

typedef void (*PvSummaryFunc) (CaptureTrace *trace, const CaptureRecorderOptions *options);

/* Runs `record` with @argv on the remote host, and writes its trace to the local path in @options. Returns
 * the exit status. */
int pv_remote_record (const PvRemote *self,
                      char **argv,
                      bool launches_command,
                      const CaptureRecorderOptions *options,
                      PvSummaryFunc print_summary);
