/* Finds the collector that is recording this process's ancestors, and sends it the segment.
 *
 * The descriptor is queued on the collector's socket, and the process does not wait for a reply. The queue
 * keeps the memory alive after the process exits. The descriptor already holds the collector's lock, so the
 * lock is released if the collector dies before it receives the descriptor. */
#include "probe-linux-private.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "capture-session.h"

/* A process that is older than this exits even if the collector has not verified its ancestry. */
#define VERIFICATION_TIMEOUT_NS 250000000

typedef struct
{
  int fd;
  bool is_trusted; /* the collector is root, or this process's user */
  bool is_same_user;
} Connection;

/* Not on the stack, because a forked child may start in a signal handler. */
static CaptureRegistration registration;

/* The process that awaits verification, which a forked child is not. */
static pid_t unverified_pid;
static uint64_t verification_deadline_ns;

static bool
connect_to_address (Connection *self, const struct sockaddr_un *address, socklen_t length)
{
  uid_t peer;

  self->fd = socket (AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (self->fd < 0)
    return false;

  if (connect (self->fd, (const struct sockaddr *) address, length) != 0 ||
      !capture_linux_get_peer_uid (self->fd, &peer))
    {
      close (self->fd);
      return false;
    }

  /* A session outlives its collector, and another user could then listen at the same address. */
  self->is_same_user = peer == geteuid ();
  self->is_trusted = self->is_same_user || peer == 0;
  return true;
}

static bool
connect_to_session (Connection *self, const char *session)
{
  struct sockaddr_un address = { .sun_family = AF_UNIX };
  char id_text[CAPTURE_SESSION_ID_TEXT_SIZE];

  if (*session == '\0' || strlen (session) >= sizeof address.sun_path)
    return false;

  if (*session != CAPTURE_SESSION_ID_PREFIX)
    {
      memcpy (address.sun_path, session, strlen (session));
      if (connect_to_address (self, &address, sizeof address))
        return true;

      capture_session_format_id (capture_session_get_id (session), id_text);
      session = id_text;
    }

  return connect_to_address (self, &address, capture_session_get_abstract_address (session, &address));
}

static bool
try_session (Connection *self, const char *session)
{
  memset (registration.session, 0, sizeof registration.session);
  if (session != NULL)
    memcpy (registration.session, session, strnlen (session, sizeof registration.session - 1));

  return connect_to_session (self, registration.session);
}

/* On success, registration.session is the session that accepted the connection. */
static bool
connect_to_collector (Connection *self, bool uses_marker)
{
  const CaptureSegmentHeader *parent = capture_probe_segment.header;
  char id_text[CAPTURE_SESSION_ID_TEXT_SIZE];
  uint64_t marker;

  errno = ENOENT;
  if (!capture_probe_may_call (PROBE_CALLS_REGISTER))
    return false;
  if ((parent != NULL && try_session (self, parent->session)) ||
      try_session (self, capture_platform_getenv ("CAPTURE_SESSION")))
    return true;

  marker = uses_marker ? capture_platform_get_marker () : 0;
  if (!capture_session_is_marker (marker))
    return false;

  capture_session_format_id ((uint32_t) marker, id_text);
  return try_session (self, id_text);
}

/* Sends @fd too, unless it is -1. */
static bool
send_registration (const Connection *self, CaptureRegistrationKind kind, int fd)
{
  const char *name = capture_platform_get_program_name ();
  union
  {
    struct cmsghdr header;
    char space[CMSG_SPACE (sizeof (int))];
  } control;
  bool has_secret = self->is_trusted && registration.session[0] != CAPTURE_SESSION_ID_PREFIX;
  struct iovec body = { &registration,
                        has_secret ? sizeof registration : offsetof (CaptureRegistration, session) };
  struct msghdr message = { .msg_iov = &body, .msg_iovlen = 1 };

  registration.kind = (uint8_t) kind;
  memcpy (registration.name, name, strnlen (name, sizeof registration.name - 1));
  if (fd >= 0)
    {
      memset (&control, 0, sizeof control);
      control.header.cmsg_level = SOL_SOCKET;
      control.header.cmsg_type = SCM_RIGHTS;
      control.header.cmsg_len = CMSG_LEN (sizeof (int));
      memcpy (CMSG_DATA (&control.header), &fd, sizeof fd);
      message.msg_control = &control;
      message.msg_controllen = sizeof control;
    }

  if (sendmsg (self->fd, &message, MSG_NOSIGNAL) < 0)
    return false;

  if (!has_secret && !self->is_same_user && geteuid () != 0)
    {
      unverified_pid = capture_platform_get_pid ();
      verification_deadline_ns = capture_probe_clock_take_sample ().monotonic_ns + VERIFICATION_TIMEOUT_NS;
    }

  return true;
}

static void
send_failure (const Connection *self, int error_number)
{
  registration.error_number = (uint32_t) error_number;
  send_registration (self, CAPTURE_REGISTRATION_FAILED, -1);
}

static bool
send_segment (const Connection *connection, ProbeSegment *segment)
{
  CaptureSegmentHeader *header = segment->header;
  int fd = capture_linux_reopen (segment->fd);
  bool is_sent;

  /* Reopening needs /proc, which a chroot may lack. */
  segment->awaits_collector_lock = fd < 0 || !capture_platform_lock (fd, CAPTURE_LOCK_COLLECTOR);

  memcpy (header->session, registration.session, sizeof header->session);
  if (segment->flight.size > 0 && capture_probe_flight_start (segment))
    header->flight_reader = 1;
  header->last_epoch = 1;
  __atomic_store_n (&header->active_epoch, 1, __ATOMIC_RELAXED);
  capture_probe_segment_publish (segment);

  is_sent = segment->awaits_collector_lock
                ? send_registration (connection, CAPTURE_REGISTRATION_UNLOCKED, segment->fd)
                : send_registration (connection, CAPTURE_REGISTRATION_LOCKED, fd);
  if (!is_sent)
    {
      capture_probe_flight_unmap (segment);
      segment->flight.chunk_infos = NULL;
      header->flight_ticks = header->flight_reader = 0;
      header->session[0] = '\0';
      __atomic_store_n (&header->active_epoch, 0, __ATOMIC_RELAXED);
    }

  if (fd >= 0)
    close (fd);
  return is_sent;
}

bool
capture_probe_session_register (ProbeSegment *segment, bool uses_marker)
{
  const CaptureSegmentHeader *parent = capture_probe_segment.header;
  Connection connection;
  bool is_sent = false;

  if (!connect_to_collector (&connection, uses_marker))
    {
      if (parent != NULL && parent->session[0] != '\0')
        capture_probe_session_notify_parent (errno);
      return false;
    }

  if (!connection.is_trusted)
    send_failure (&connection, EACCES);
  else if (!(is_sent = send_segment (&connection, segment)))
    send_failure (&connection, errno);

  close (connection.fd);
  return is_sent;
}

bool
capture_probe_session_needs_verification (void)
{
  return unverified_pid != 0;
}

/* The first heartbeat shows that the collector has accepted the segment. */
void
capture_probe_session_await_verification (void)
{
  const CaptureSegmentHeader *header = capture_probe_segment.header;
  int saved_errno = errno;
  int cancel_state;

  if (unverified_pid != 0 && capture_probe_may_call (PROBE_CALLS_PROCESS) &&
      unverified_pid == capture_platform_get_pid ())
    {
      /* Sleeping is a cancellation point, and _exit() is not. */
      pthread_setcancelstate (PTHREAD_CANCEL_DISABLE, &cancel_state);
      while ((header == NULL || __atomic_load_n (&header->heartbeat, __ATOMIC_RELAXED) == 0) &&
             capture_probe_clock_take_sample ().monotonic_ns < verification_deadline_ns)
        capture_platform_sleep_us (200);
      pthread_setcancelstate (cancel_state, NULL);
    }

  errno = saved_errno;
}

void
capture_probe_session_notify_parent (int error_number)
{
  CaptureSegmentHeader *header = capture_probe_segment.header;
  uint64_t entry;

  if (header == NULL)
    return;

  entry = (uint64_t) capture_platform_get_pid () << 32 | (uint16_t) error_number;
  if (__atomic_load_n (&header->active_epoch, __ATOMIC_RELAXED) != 0 && header->session[0] != '\0')
    entry |= CAPTURE_UNRECORDED_WHILE_RECORDING;

  /* A hash table without probing, in which the latest process replaces any other. */
  entry = __atomic_exchange_n (&header->unrecorded[(entry >> 32) % CAPTURE_N_UNRECORDED], entry,
                               __ATOMIC_RELAXED);
  if ((entry & CAPTURE_UNRECORDED_WHILE_RECORDING) != 0)
    __atomic_fetch_add (&header->n_unrecorded_replaced, 1, __ATOMIC_RELAXED);
}

void
capture_probe_session_report_failure (int error_number, bool uses_marker)
{
  Connection connection;

  if (capture_probe_may_call (PROBE_CALLS_START) && connect_to_collector (&connection, uses_marker))
    {
      send_failure (&connection, error_number);
      close (connection.fd);
    }
  else
    capture_probe_session_notify_parent (error_number);
}
