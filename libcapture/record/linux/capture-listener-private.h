/* Receives the registrations of a recording's processes. probe/probe-linux-session.c is the sender.
 *
 * It listens on a Unix socket in a directory that only this user can access, and at an abstract address that
 * every user can reach. There it accepts a process of another user only if that knows the session's secret,
 * or is a descendant of a recorded process. It never sends anything. Not thread-safe. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct _CaptureListener CaptureListener;

typedef struct
{
  int pid;
  int fd;           /* of the segment, owned by the caller; -1 if the process cannot be recorded */
  int error_number; /* the reason for that */
  char name[32];    /* the program's, which need not be UTF-8 */
} CaptureRegisteredProcess;

typedef bool (*CaptureIsDescendantFunc) (int pid, gpointer user_data);

CaptureListener *capture_listener_new (GError **error);

/* A process whose segment has not been received becomes idle. */
void capture_listener_free (CaptureListener *self);

/* The value for CAPTURE_SESSION. It is a secret. */
const char *capture_listener_get_path (CaptureListener *self);

/* The value of RLIMIT_LOCKS that leads a process here. */
uint64_t capture_listener_get_marker (CaptureListener *self);

/* Returns false if no registration is waiting. Never blocks. */
bool capture_listener_receive (CaptureListener *self,
                               CaptureIsDescendantFunc is_descendant,
                               gpointer user_data,
                               CaptureRegisteredProcess *process);

/* Whether some process of this user has connected, and has yet to register. */
bool capture_listener_has_pending_connection (CaptureListener *self);

/* Appends a GPollFD for each descriptor that a registration makes readable. */
void capture_listener_list_descriptors (CaptureListener *self, GArray *poll_fds);

/* Whether a process has ever had to wait because of the descriptor limit. */
bool capture_listener_reached_descriptor_limit (CaptureListener *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureListener, capture_listener_free)
