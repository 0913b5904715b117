/* The process list in the format of `prof-trace list --format=json`, which is also how it is sent over ssh.
 * The two sides may be of different releases: fields are only ever added, and the reader requires only the
 * pid. */
#pragma once

#include <stdio.h>

#include "capture-discovery.h"
#include "remote/capture-ssh.h"

/* @candidates are as from capture_discovery_list_processes(). */
void capture_process_list_json_write (FILE *out, const GPtrArray *candidates);

/* As capture_discovery_list_processes(), on another machine. It blocks. */
GPtrArray *capture_process_list_json_fetch (const CaptureSshOptions *options,
                                            bool includes_uninstrumented,
                                            GCancellable *cancellable,
                                            GError **error);
