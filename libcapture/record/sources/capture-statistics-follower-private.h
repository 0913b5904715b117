/* The data source that follows a statistics-only file, whether a program or a collector writes it. Such a
 * file is rewritten instead of appended to, so each update reads all of it again. */
#pragma once

#include "base/capture-input.h"
#include "capture-data-source-private.h"
#include "writer/capture-writer.h"

/* Whether @fd is a statistics-only file of either kind. */
bool capture_statistics_follower_detect (int fd);

/* Makes the empty @writer statistics-only. */
CaptureDataSource *capture_statistics_follower_new (const char *path, CaptureWriter *writer, GError **error);
