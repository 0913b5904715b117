/* Captures a launched program's standard output and error as sanitised text. Main thread only.
 *
 * The program writes to an unlinked file instead of a pipe, so it never blocks on the viewer, and gets no
 * SIGPIPE when the viewer quits. Signal "appended" (const char *text): there is new output. */
#pragma once

#include <gio/gio.h>

/* Limits on the retained tail. A text view's cost depends on the number of lines, however short they are. */
#define PV_OUTPUT_MAX_BYTES 131072
#define PV_OUTPUT_MAX_LINES 2000

#define PV_TYPE_OUTPUT (pv_output_get_type ())
G_DECLARE_FINAL_TYPE (PvOutput, pv_output, PV, OUTPUT, GObject)

PvOutput *pv_output_new (GError **error);

/* Redirects the standard output and error of @launcher's processes. */
void pv_output_redirect (PvOutput *self, GSubprocessLauncher *launcher);

/* Returns the descriptor to write to, for output that arrives by other means. */
int pv_output_get_fd (PvOutput *self);

/* Reads pending output now, instead of after the next notification. */
void pv_output_read (PvOutput *self);

const char *pv_output_get_text (PvOutput *self);
