/* File descriptor I/O, temporary files, and GErrors for their failures. All functions are thread-safe. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* These retry after EINTR and short counts. On failure they set errno, to 0 at the end of the file. */
bool capture_read_at (int fd, void *data, size_t size, uint64_t offset);
bool capture_write_all (int fd, const void *data, size_t size);

/* Like capture_read_at(), but returns the number of bytes read before the end of the file or an error. */
size_t capture_read_available_at (int fd, void *data, size_t size, uint64_t offset);

/* Creates an unlinked file, which is deleted when its descriptor is closed. Returns -1 and sets errno on
 * failure. */
int capture_open_temp_file (void);

/* Sets @error to CAPTURE_ERROR_FAILED. Returns false. */
bool capture_set_failed_error (GError **error, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* Sets @error to the code and the text of @error_number, prefixed by @format. Returns false. */
bool capture_set_errno_error (GError **error, int error_number, const char *format, ...) G_GNUC_PRINTF (3, 4);

/* The same, for a failed write to the temporary file @fd. */
bool capture_set_temp_file_error (GError **error, int error_number, int fd);

/* The same, for a failed write to @path, with the current errno. */
bool capture_set_write_error (const char *path, GError **error);
