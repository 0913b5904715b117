#include "config.h"

#include "capture-listener-private.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n-lib.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/capture-io.h"
#include "base/platform/capture-platform.h"
#include "capture-procfs-private.h"
#include "probe/capture-session.h"

#define DIRECTORY_TEMPLATE "capture-XXXXXX"

static constexpr size_t SECRET_LENGTH = 32;

/* Any user can connect to the abstract address, so these bound what other users' connections cost: in
 * descriptors, and in time for each call. */
static constexpr guint MAX_FOREIGN_CONNECTIONS = 64;
static constexpr guint MAX_FOREIGN_ACCEPTS = 256;

enum
{
  SOCKET_PRIVATE,
  SOCKET_ABSTRACT,
  N_SOCKETS,
};

typedef struct
{
  int fd;
  struct ucred peer;
  bool is_foreign; /* of another user, and so not yet authenticated */
} Connection;

struct _CaptureListener
{
  char *directory;
  char *path;
  int fds[N_SOCKETS];
  GArray *connections; /* Connection, oldest first */
  guint n_foreign_connections;
  bool reached_descriptor_limit;
};

/* A socket path is limited to about 100 bytes, so a long TMPDIR is skipped. */
static bool
create_directory (CaptureListener *self)
{
  const char *parents[] = { g_getenv ("XDG_RUNTIME_DIR"), g_get_tmp_dir (), "/tmp", "/dev/shm" };

  for (guint i = 0; i < G_N_ELEMENTS (parents); i++)
    {
      g_autofree char *directory =
          g_build_filename (parents[i] != nullptr ? parents[i] : "", DIRECTORY_TEMPLATE, nullptr);

      if (g_path_is_absolute (directory) &&
          strlen (directory) + sizeof "/" + SECRET_LENGTH <= sizeof (struct sockaddr_un){}.sun_path &&
          g_mkdtemp (directory) != nullptr)
        {
          self->directory = g_steal_pointer (&directory);
          return true;
        }
    }

  return false;
}

static bool
listen_at (int *fd, const struct sockaddr_un *address, socklen_t length)
{
  *fd = socket (AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  return *fd >= 0 && bind (*fd, (const struct sockaddr *) address, length) == 0 &&
         listen (*fd, SOMAXCONN) == 0;
}

/* /proc/net/unix shows every user the path to which a socket was bound, so the secret name comes later. */
static bool
create_private_socket (CaptureListener *self)
{
  struct sockaddr_un address = { .sun_family = AF_UNIX };
  uint64_t secret[2];

  if (getrandom (secret, sizeof secret, 0) != sizeof secret || !create_directory (self))
    return false;

  g_snprintf (address.sun_path, sizeof address.sun_path, "%s/session", self->directory);
  self->path = g_strdup_printf ("%s/%016" PRIx64 "%016" PRIx64, self->directory, secret[0], secret[1]);
  if (listen_at (&self->fds[SOCKET_PRIVATE], &address, sizeof address) &&
      g_rename (address.sun_path, self->path) == 0)
    return true;

  g_free (self->path);
  self->path = g_strdup (address.sun_path);
  return false;
}

static void
close_socket (int *fd)
{
  if (*fd >= 0)
    close (g_steal_fd (fd));
}

CaptureListener *
capture_listener_new (GError **error)
{
  g_autoptr (CaptureListener) self = g_new0 (CaptureListener, 1);
  char id_text[CAPTURE_SESSION_ID_TEXT_SIZE];
  struct sockaddr_un address;

  self->connections = g_array_new (false, false, sizeof (Connection));
  self->fds[SOCKET_PRIVATE] = self->fds[SOCKET_ABSTRACT] = -1;
  if (!create_private_socket (self))
    {
      capture_set_errno_error (error, errno, _ ("Cannot create the collector’s socket"));
      return nullptr;
    }

  /* A security policy may forbid abstract sockets. The processes that need one are then found by scanning. */
  capture_session_format_id (capture_session_get_id (self->path), id_text);
  socklen_t address_size = capture_session_get_abstract_address (id_text, &address);
  if (!listen_at (&self->fds[SOCKET_ABSTRACT], &address, address_size))
    close_socket (&self->fds[SOCKET_ABSTRACT]);

  return g_steal_pointer (&self);
}

static void
close_connection (CaptureListener *self, guint index)
{
  const Connection *connection = &g_array_index (self->connections, Connection, index);

  self->n_foreign_connections -= connection->is_foreign;
  close (connection->fd);
  g_array_remove_index (self->connections, index);
}

void
capture_listener_free (CaptureListener *self)
{
  while (self->connections->len > 0)
    close_connection (self, self->connections->len - 1);
  for (int i = 0; i < N_SOCKETS; i++)
    close_socket (&self->fds[i]);

  if (self->directory != nullptr)
    {
      g_unlink (self->path);
      g_rmdir (self->directory);
    }

  g_array_unref (self->connections);
  g_free (self->directory);
  g_free (self->path);
  g_free (self);
}

const char *
capture_listener_get_path (CaptureListener *self)
{
  return self->path;
}

uint64_t
capture_listener_get_marker (CaptureListener *self)
{
  return CAPTURE_SESSION_MARKER | capture_session_get_id (self->path);
}

/* Returns the descriptor in the connection's next message, or -1. */
static int
receive_fd (const Connection *connection)
{
  union
  {
    struct cmsghdr header;
    char space[CMSG_SPACE (sizeof (int))];
  } control;
  char byte;
  struct iovec body = { &byte, 1 };
  int fd = -1;

  /* Space for exactly one descriptor, so that the kernel closes any others. */
  struct msghdr message = {
    .msg_iov = &body, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_LEN (sizeof (int))
  };

  if (recvmsg (connection->fd, &message, MSG_CMSG_CLOEXEC) > 0 &&
      message.msg_controllen >= CMSG_LEN (sizeof (int)) && control.header.cmsg_level == SOL_SOCKET &&
      control.header.cmsg_type == SCM_RIGHTS)
    memcpy (&fd, CMSG_DATA (&control.header), sizeof fd);

  return fd;
}

/* Takes the same time wherever the texts differ. */
static bool
has_secret (CaptureListener *self, const CaptureRegistration *registration)
{
  guint difference = 0;

  for (size_t i = 0, length = strlen (self->path); i <= length; i++)
    difference |= (guchar) (self->path[i] ^ registration->session[i]);

  return difference == 0;
}

/* The pid is that of the process that connected. Its user is compared too, in case it was reused. */
static bool
is_peer_a_descendant (const Connection *connection, CaptureIsDescendantFunc is_descendant, gpointer user_data)
{
  CaptureProcStatus status;

  return connection->peer.pid > 0 && capture_proc_read_status (connection->peer.pid, &status) &&
         status.effective_uid == connection->peer.uid && is_descendant (connection->peer.pid, user_data);
}

/* Returns false if the message is not a valid registration. */
static bool
read_registration (const Connection *connection,
                   const CaptureRegistration *registration,
                   CaptureRegisteredProcess *process)
{
  *process = (CaptureRegisteredProcess){ connection->peer.pid, -1, (uint16_t) registration->error_number };
  memcpy (process->name, registration->name, sizeof process->name - 1);
  if (registration->kind == CAPTURE_REGISTRATION_FAILED)
    return true;

  process->fd = receive_fd (connection);
  if (process->fd < 0)
    return false;

  /* Locks belong to the open file description, which the program shares. Only a memfd has seals. */
  if (registration->kind == CAPTURE_REGISTRATION_UNLOCKED && fcntl (process->fd, F_GET_SEALS) >= 0)
    {
      g_autofree char *link = capture_procfs_get_own_descriptor_link (process->fd);
      int reopened_fd = open (link, O_RDWR | O_CLOEXEC);

      process->error_number = errno;
      close (process->fd);
      process->fd = reopened_fd;
    }

  return true;
}

static void
close_oldest_foreign_connection (CaptureListener *self)
{
  guint index = 0;

  while (!g_array_index (self->connections, Connection, index).is_foreign)
    index++;
  close_connection (self, index);
}

/* Appends a connection. A descriptor that is received at the descriptor limit is lost, whereas the socket's
 * queue keeps it. */
static bool
accept_connection (CaptureListener *self, guint *n_foreign_accepts)
{
  struct pollfd sockets[N_SOCKETS] = {
    { self->fds[SOCKET_PRIVATE], POLLIN },
    { *n_foreign_accepts < MAX_FOREIGN_ACCEPTS ? self->fds[SOCKET_ABSTRACT] : -1, POLLIN },
  };

  if (poll (sockets, N_SOCKETS, 0) <= 0)
    return false;
  if (!capture_platform_ensure_descriptor_capacity ())
    {
      self->reached_descriptor_limit = true;
      return false;
    }

  int socket_index = sockets[SOCKET_PRIVATE].revents != 0 ? SOCKET_PRIVATE : SOCKET_ABSTRACT;
  Connection connection = { accept4 (self->fds[socket_index], nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK),
                            { .uid = (uid_t) -1 } };
  if (connection.fd < 0)
    return false;

  getsockopt (connection.fd, SOL_SOCKET, SO_PEERCRED, &connection.peer,
              &(socklen_t){ sizeof connection.peer });
  connection.is_foreign =
      socket_index == SOCKET_ABSTRACT && connection.peer.uid != geteuid () && connection.peer.uid != 0;
  *n_foreign_accepts += connection.is_foreign;
  self->n_foreign_connections += connection.is_foreign;
  if (self->n_foreign_connections > MAX_FOREIGN_CONNECTIONS)
    close_oldest_foreign_connection (self);

  g_array_append_val (self->connections, connection);
  return true;
}

bool
capture_listener_receive (CaptureListener *self,
                          CaptureIsDescendantFunc is_descendant,
                          gpointer user_data,
                          CaptureRegisteredProcess *process)
{
  guint n_foreign_accepts = 0;

  for (guint i = 0; i < self->connections->len || accept_connection (self, &n_foreign_accepts);)
    {
      /* Accepting may have closed an earlier connection. */
      i = MIN (i, self->connections->len - 1);

      const Connection *connection = &g_array_index (self->connections, Connection, i);
      CaptureRegistration registration = {};

      /* Peeking leaves the descriptor in the queue, so that an unauthenticated one is never received. */
      ssize_t size = recv (connection->fd, &registration, sizeof registration, MSG_PEEK);
      if (size < 0 && (errno == EAGAIN || errno == EINTR))
        {
          i++;
          continue;
        }

      bool is_valid = size > 0 &&
                      (!connection->is_foreign || has_secret (self, &registration) ||
                       is_peer_a_descendant (connection, is_descendant, user_data)) &&
                      read_registration (connection, &registration, process);
      close_connection (self, i);
      if (is_valid)
        return true;
    }

  return false;
}

void
capture_listener_list_descriptors (CaptureListener *self, GArray *poll_fds)
{
  for (guint i = 0; i < N_SOCKETS; i++)
    g_array_append_vals (poll_fds, &(GPollFD){ self->fds[i], G_IO_IN }, 1);
  for (guint i = 0; i < self->connections->len; i++)
    g_array_append_vals (poll_fds, &(GPollFD){ g_array_index (self->connections, Connection, i).fd, G_IO_IN },
                         1);
}

bool
capture_listener_reached_descriptor_limit (CaptureListener *self)
{
  return self->reached_descriptor_limit;
}

bool
capture_listener_has_pending_connection (CaptureListener *self)
{
  return self->connections->len > self->n_foreign_connections;
}
