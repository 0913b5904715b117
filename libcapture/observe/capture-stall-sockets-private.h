/* Describes the sockets of other processes, from the kernel's socket tables. It never obtains the sockets
 * themselves, because receiving a socket moves it to the receiver's network classes. One thread at a time. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct _CaptureSocketCache CaptureSocketCache;

CaptureSocketCache *capture_socket_cache_new (void);
void capture_socket_cache_free (CaptureSocketCache *self);

/* Describes the socket with @inode that thread @tid has open as @fd: "tcp 10.0.0.1:5000 -> 10.0.0.2:80" or
 * "unix /run/app.sock". A table can take milliseconds to read, so that is limited to 1 % of the time; beyond
 * that, and for other protocols, the result is like "tcp socket". It is valid until the next call. */
const char *capture_socket_cache_describe (CaptureSocketCache *self, int tid, int fd, uint64_t inode);

/* Describes the @size bytes of a sockaddr_un's path. Returns nullptr if @size is 0. */
char *capture_format_unix_address (const char *path, size_t size);
