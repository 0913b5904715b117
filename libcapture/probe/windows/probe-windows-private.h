/* Interfaces between the files that implement the platform for Windows. */
#pragma once

#include "../probe-private.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#include <winternl.h>

/* A descriptor is a handle, of which only the low 32 bits are significant. */
static inline HANDLE
probe_get_handle (int fd)
{
  return (HANDLE) (intptr_t) fd;
}

/* probe-windows-errors.c: sets errno from GetLastError() unless @has_succeeded, which it returns. */
bool capture_windows_check (bool has_succeeded);

/* probe-windows.c: converts @length characters, or up to a NUL if that is -1, to UTF-8 with a NUL. Fails with
 * ENAMETOOLONG if that needs more than @size bytes. */
bool capture_windows_encode_text (const wchar_t *text, int length, char *out, size_t size);

/* probe-windows-threads.c: for the loader's notifications, on the thread that starts or exits. */
void capture_windows_on_thread_start (void);
void capture_windows_on_thread_exit (void);

/* The addresses through which the module calls the library, and their number. entry-points.sh generates them.
 */
extern void *capture_windows_entry_points[];
extern const uint32_t capture_windows_entry_point_count;
