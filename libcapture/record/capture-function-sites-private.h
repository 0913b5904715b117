/* Resolves the sites that the -finstrument-functions hooks create in one process to named sites of a trace,
 * and applies the CAPTURE_FUNCTIONS patterns. Loads each module on first use. Not thread-safe. */
#pragma once

#include "writer/capture-writer.h"

typedef struct _CaptureFunctionSites CaptureFunctionSites;

CaptureFunctionSites *capture_function_sites_new (CaptureWriter *writer, int pid);
void capture_function_sites_free (CaptureFunctionSites *self);

/* @texts are the four strings of a CAPTURE_SITE_FUNCTION entry. Sets @site to the writer's site id, or
 * returns false if the patterns of the program or of this process exclude the function. */
bool capture_function_sites_add_site (CaptureFunctionSites *self, char *const texts[4], guint *site);
