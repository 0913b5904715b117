/* A segment's memfd: finds it among a process's descriptors, and validates it.
 *
 * Listing and opening another process's descriptors are subject to the kernel's ptrace access check, which is
 * the only access control for attaching. A search is O(descriptors of the process). Thread-safe. */
#pragma once

#include "capture-procfs-private.h"
#include "probe/capture-segment.h"

/* Copies the header of the segment @fd. Returns false unless it is a sealed and published segment. */
bool capture_segment_fd_read_header (int fd, CaptureSegmentHeader *header);

/* Opens each of the process's segments; it has several only if it contains several copies of the library.
 * Returns an array of int that closes its elements other than -1, and sets @header from one of them. Returns
 * nullptr and sets errno if the descriptors cannot be listed. */
GArray *capture_segment_fd_open_all (int pid, const CaptureProcStatus *status, CaptureSegmentHeader *header);

/* The same, but returns nullptr if the process does not exist or has no accessible segment. */
GArray *capture_segment_fd_try_open_all (int pid, CaptureSegmentHeader *header);

/* The same through the process's mappings, for one that has closed its descriptors. Linux permits that only
 * with CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
GArray *
capture_segment_fd_open_mapped (int pid, const CaptureProcStatus *status, CaptureSegmentHeader *header);

/* Whether the process still has the segment with @inode open, which it does not after exec(). @number is the
 * descriptor to try first, and is updated, so that a server's many descriptors are searched only once. */
bool capture_segment_fd_is_open_in_process (int pid, uint64_t inode, int *number);

/* Whether the process maps any segment, including its parent's. */
bool capture_segment_fd_is_mapped_in_process (int pid);

/* Releases the memory of a range of the segment @fd, which then reads as zeros. */
void capture_segment_fd_discard_range (int fd, uint64_t offset, uint64_t size);
