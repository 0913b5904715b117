/* The processes of a recording and all their descendants, called its members. It scans the process table
 * periodically for members that have not registered with the collector. A scan is O(processes), and reads the
 * status only of new ones. Not thread-safe. */
#pragma once

#include "capture-segment-view-private.h"

typedef struct _CaptureProcessTree CaptureProcessTree;

typedef enum
{
  CAPTURE_DESCENDANTS_NONE,
  CAPTURE_DESCENDANTS_UNINSTRUMENTED,
  CAPTURE_DESCENDANTS_INSTRUMENTED, /* at least one maps a segment, possibly its parent's */
} CaptureDescendants;

CaptureProcessTree *capture_process_tree_new (void);
void capture_process_tree_free (CaptureProcessTree *self);

/* Notes that no existing process is a member, so that none has to be read. Call it just before a launch. */
void capture_process_tree_exclude_existing (CaptureProcessTree *self);

/* @is_script means that @pid is not instrumented, but keeps the recording running as if it were. */
void capture_process_tree_add_root (CaptureProcessTree *self, int pid, bool is_script);

/* Whether a root that @is_script is still running. O(roots). */
bool capture_process_tree_has_running_script (CaptureProcessTree *self);

/* Appends a GPollFD that becomes readable when a root exits: a script that is still running, or else the last
 * root that was added. Returns the time until the next scan is due, in nanoseconds, or 0 if there is no such
 * root. */
int64_t capture_process_tree_prepare_wait (CaptureProcessTree *self, GArray *poll_fds);

/* Returns the pids of the members, as a sorted array of int. */
GArray *capture_process_tree_list_members (CaptureProcessTree *self);

/* Gives every member the session marker @marker, so that the programs that they execute register. */
void capture_process_tree_mark_members (CaptureProcessTree *self, uint64_t marker);

/* Removes @marker from every member. */
void capture_process_tree_unmark_members (CaptureProcessTree *self, uint64_t marker);

/* Whether @pid or one of its ancestors is a member. */
bool capture_process_tree_contains (CaptureProcessTree *self, int pid);

/* Notes that @segment is being recorded. Its process becomes a member, even if it is an orphan. */
void capture_process_tree_add_segment (CaptureProcessTree *self, const CaptureSegmentView *segment);

/* Notes that the recording of one segment of @pid has finished. */
void capture_process_tree_remove_segment (CaptureProcessTree *self, int pid);

/* Appends to @segments a view of each member's segment that is not being recorded, and to @failures a
 * CaptureDiagnostic for each that cannot be. @session is the path of this collector's socket, or nullptr.
 * Does nothing if the last scan was too recent. */
void capture_process_tree_open_new_segments (CaptureProcessTree *self,
                                             const char *session,
                                             GPtrArray *segments,
                                             GPtrArray *failures);

/* Classifies the running members. Unless @session is nullptr, that includes any process with this value of
 * CAPTURE_SESSION or with @marker, which identify an orphan that no scan saw under its parent. */
CaptureDescendants
capture_process_tree_classify_members (CaptureProcessTree *self, const char *session, uint64_t marker);

bool capture_process_tree_has_instrumented_descendant (int pid);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureProcessTree, capture_process_tree_free)
