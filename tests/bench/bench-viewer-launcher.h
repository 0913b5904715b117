/* Runs bench-viewer, on the user's display or else on an Xvfb of its own. */
#pragma once

#include "bench-viewer.h"
#include "bench.h"

typedef struct _BenchViewerLauncher BenchViewerLauncher;

/* If the viewer or a display is unavailable, prints that and returns nullptr without setting @error. */
BenchViewerLauncher *
bench_viewer_launcher_new (const BenchOptions *options, bool needs_display, GError **error);
void bench_viewer_launcher_free (BenchViewerLauncher *self);

/* @first and @second are the mode's arguments, or nullptr. */
bool bench_viewer_launcher_run (BenchViewerLauncher *self,
                                const char *mode,
                                const char *first,
                                const char *second,
                                BenchViewerResult *result,
                                GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (BenchViewerLauncher, bench_viewer_launcher_free)
