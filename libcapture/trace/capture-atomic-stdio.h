/* Runs a function that prints to a FILE, and publishes its output atomically: after a failure or
 * cancellation, the destination is unchanged. */
#pragma once

#include <gio/gio.h>
#include <stdio.h>

/* It need not check its writes. It may stop early once ferror() is set, which cancellation also sets. */
typedef bool (*CapturePrintFunc) (FILE *out, gpointer user_data, GCancellable *cancellable, GError **error);

/* The file is renamed to @path only on success. "-", a pipe or a device is written directly. */
bool capture_atomic_stdio_print_to_file (const char *path,
                                         CapturePrintFunc func,
                                         gpointer user_data,
                                         GCancellable *cancellable,
                                         GError **error);
char *capture_atomic_stdio_print_to_string (CapturePrintFunc func,
                                            gpointer user_data,
                                            GCancellable *cancellable,
                                            GError **error);
