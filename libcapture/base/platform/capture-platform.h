/* The operating system services that are not in POSIX or GLib: descriptor paths, memory files, extended
 * attributes, file locks and the descriptor limit. A port implements this header, as capture-platform-linux.c
 * does. Process inspection is in record/linux, and the probe library has its own interface, probe-platform.h.
 * Thread-safe. */
#pragma once

#include <sys/types.h>

/* These two return an absolute path, or nullptr if it is unknown. Free it with g_free(). */
char *capture_platform_get_executable_path (void);
char *capture_platform_get_descriptor_path (int fd);

/* Creates an anonymous file in memory, closed on exec. @name is only for debugging. Returns its descriptor,
 * or -1 and sets errno. */
int capture_platform_create_memory_file (const char *name);

/* Returns whether a few more descriptors can be opened while leaving a reserve for other work. Raises the
 * soft limit to the hard limit once half of it is used, and no earlier, because launched programs inherit it.
 */
bool capture_platform_ensure_descriptor_capacity (void);

/* Returns the value of an extended attribute, or nullptr. Free it with g_free(). */
char *capture_platform_get_attribute (int fd, const char *name, size_t *size);

/* Fails if the file system has no extended attributes, or none that large. An earlier value is then removed.
 */
bool capture_platform_set_attribute (int fd, const char *name, const void *value, size_t size);

/* Advisory locks. None of these blocks. A lock belongs to the open file description: duplicates of a
 * descriptor share it, also in a forked child, and it is released when the last of them is closed. */

typedef enum
{
  CAPTURE_LOCK_MODE_SHARED,
  CAPTURE_LOCK_MODE_EXCLUSIVE,
} CaptureLockMode;

typedef enum
{
  CAPTURE_LOCK_RESULT_ACQUIRED,
  CAPTURE_LOCK_RESULT_BUSY,
  CAPTURE_LOCK_RESULT_FAILED, /* errno gives the cause; some file systems have no locks */
} CaptureLockResult;

/* Locks a whole file or directory. */
CaptureLockResult capture_platform_lock_file (int fd, CaptureLockMode mode);
void capture_platform_unlock_file (int fd);

/* Locks the byte at @offset exclusively, independently of the locks above. @fd must be open for writing. */
CaptureLockResult capture_platform_lock_byte (int fd, off_t offset);
void capture_platform_unlock_byte (int fd, off_t offset);

/* Returns whether another open file description holds the lock on the byte at @offset. */
bool capture_platform_is_byte_locked (int fd, off_t offset);
