/* Describes sockets from /proc/PID/net, and Unix sockets from sock_diag, which also knows their peers. */
#include "config.h"

#include "capture-stall-sockets-private.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/xattr.h>
#include <unistd.h>

static constexpr guint MAX_CACHED_SOCKETS = 65536;
/* Reading tables may take one part in this many of the time, after an initial allowance. */
static constexpr int64_t TABLE_TIME_DIVISOR = 100;
static constexpr int64_t TABLE_ALLOWANCE_US = 20000;

struct _CaptureSocketCache
{
  GHashTable *descriptions; /* by inode, which has 32 bits for a socket */
  int64_t budget_time_us;   /* tables may be read from this time on */
  char protocol_description[48];
};

CaptureSocketCache *
capture_socket_cache_new (void)
{
  CaptureSocketCache *self = g_new0 (CaptureSocketCache, 1);

  self->descriptions = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  return self;
}

void
capture_socket_cache_free (CaptureSocketCache *self)
{
  g_hash_table_unref (self->descriptions);
  g_free (self);
}

char *
capture_format_unix_address (const char *path, size_t size)
{
  if (size == 0)
    return nullptr;

  return path[0] == '\0' ? g_strdup_printf ("unix @%.*s", (int) size - 1, path + 1)
                         : g_strdup_printf ("unix %.*s", (int) size, path);
}

/* Returns false if the collector's network namespace has no Unix socket with @inode. */
static bool
query_unix_socket (int netlink_fd, uint32_t inode, char **description, uint32_t *peer_inode)
{
  struct
  {
    struct nlmsghdr header;
    struct unix_diag_req body;
  } request = {
    { .nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST },
    { .sdiag_family = AF_UNIX,
      .udiag_ino = inode,
      .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
      .udiag_cookie = { UINT32_MAX, UINT32_MAX } },
  };
  struct
  {
    struct nlmsghdr header;
    struct unix_diag_msg body;
    char attributes[512];
  } reply;

  if (send (netlink_fd, &request, sizeof request, 0) < 0)
    return false;

  ssize_t size =
      recv (netlink_fd, &reply, sizeof reply, MSG_DONTWAIT) - (ssize_t) offsetof (typeof (reply), attributes);

  if (size < 0 || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
    return false;

  for (ssize_t offset = 0; offset + (ssize_t) sizeof (struct nlattr) <= size;)
    {
      const char *value = reply.attributes + offset + sizeof (struct nlattr);
      struct nlattr attribute;

      memcpy (&attribute, reply.attributes + offset, sizeof attribute);
      if (attribute.nla_len < sizeof attribute || offset + attribute.nla_len > size)
        break;

      if (attribute.nla_type == UNIX_DIAG_NAME && *description == nullptr)
        *description = capture_format_unix_address (value, attribute.nla_len - sizeof attribute);
      else if (attribute.nla_type == UNIX_DIAG_PEER &&
               attribute.nla_len >= sizeof attribute + sizeof *peer_inode)
        memcpy (peer_inode, value, sizeof *peer_inode);
      offset += (attribute.nla_len + 3) & ~3;
    }

  return true;
}

/* A client's socket has no path, but its peer has. Returns nullptr if sock_diag does not know @inode. */
static char *
describe_unix_socket (uint32_t inode)
{
  int netlink_fd = socket (AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  char *description = nullptr;
  uint32_t peer_inode = 0;

  if (netlink_fd < 0)
    return nullptr;

  if (query_unix_socket (netlink_fd, inode, &description, &peer_inode))
    {
      if (description == nullptr && peer_inode != 0)
        query_unix_socket (netlink_fd, peer_inode, &description, &peer_inode);
      if (description == nullptr)
        description = g_strdup ("unix socket");
    }

  close (netlink_fd);
  return description;
}

/* @field is "ADDRESS:PORT" in hexadecimal, with the address as 32-bit words in host byte order. Returns
 * nullptr if the port is 0. */
static char *
format_inet_address (const char *field)
{
  const char *colon = strchr (field, ':');
  size_t n_words = colon != nullptr ? (size_t) (colon - field) / 8 : 0;
  guint port = colon != nullptr ? (guint) g_ascii_strtoull (colon + 1, nullptr, 16) : 0;
  char text[INET6_ADDRSTRLEN] = "";
  uint32_t words[4];

  if (port == 0 || (n_words != 1 && n_words != 4))
    return nullptr;

  for (size_t i = 0; i < n_words; i++)
    {
      char digits[9] = "";

      memcpy (digits, field + 8 * i, 8);
      words[i] = (uint32_t) g_ascii_strtoull (digits, nullptr, 16);
    }

  inet_ntop (n_words == 1 ? AF_INET : AF_INET6, words, text, sizeof text);
  return n_words == 1 ? g_strdup_printf ("%s:%u", text, port) : g_strdup_printf ("[%s]:%u", text, port);
}

static char *
parse_inet_line (const char *line, const char *table, char inode[static 24])
{
  char local_field[48], remote_field[48];

  if (sscanf (line, "%*s %47s %47s %*s %*s %*s %*s %*s %*s %23s", local_field, remote_field, inode) != 3)
    return nullptr;

  g_autofree char *local = format_inet_address (local_field);
  g_autofree char *remote = format_inet_address (remote_field);

  if (local == nullptr)
    return nullptr;

  return remote != nullptr ? g_strdup_printf ("%.3s %s -> %s", table, local, remote)
                           : g_strdup_printf ("%.3s %s", table, local);
}

static char *
parse_unix_line (const char *line, char inode[static 24])
{
  char path[112];
  int n_fields = sscanf (line, "%*s %*s %*s %*s %*s %*s %23s %111[^\n]", inode, path);

  return n_fields < 1 ? nullptr : g_strconcat ("unix ", n_fields == 2 ? path : "socket", nullptr);
}

/* Caches every socket of the table, since a process that blocks on one will probably block on the others. */
static void
read_table (CaptureSocketCache *self, int tid, const char *table)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/net/%s", tid, table);
  FILE *file = fopen (path, "re");
  char line[512];

  if (file == nullptr)
    return;

  while (fgets (line, sizeof line, file) != nullptr)
    {
      char inode[24] = "";
      char *description =
          g_str_equal (table, "unix") ? parse_unix_line (line, inode) : parse_inet_line (line, table, inode);

      if (description != nullptr)
        g_hash_table_insert (self->descriptions, GUINT_TO_POINTER (g_ascii_strtoull (inode, nullptr, 10)),
                             description);
    }

  fclose (file);
}

/* Returns the name of the table for a value of system.sockprotoname in lower case, or nullptr. */
static const char *
find_table (const char *protocol)
{
  static const char *const tables[][2] = {
    { "tcp", "tcp" },    { "tcpv6", "tcp6" }, { "udp", "udp" },
    { "udpv6", "udp6" }, { "unix", "unix" },  { "unix-stream", "unix" },
  };

  for (size_t i = 0; i < G_N_ELEMENTS (tables); i++)
    if (g_str_equal (protocol, tables[i][0]))
      return tables[i][1];

  return nullptr;
}

const char *
capture_socket_cache_describe (CaptureSocketCache *self, int tid, int fd, uint64_t inode)
{
  gpointer key = GUINT_TO_POINTER (inode);
  const char *description = g_hash_table_lookup (self->descriptions, key);
  char link[48], protocol[32] = "";

  if (description != nullptr)
    return description;

  snprintf (link, sizeof link, "/proc/%d/fd/%d", tid, fd);
  if (getxattr (link, "system.sockprotoname", protocol, sizeof protocol - 1) <= 0)
    return "socket";
  for (char *c = protocol; *c != '\0'; c++)
    *c = g_ascii_tolower (*c);

  const char *table = find_table (protocol);
  int64_t start_us = g_get_monotonic_time ();

  if (table != nullptr && start_us >= self->budget_time_us)
    {
      if (g_hash_table_size (self->descriptions) > MAX_CACHED_SOCKETS)
        g_hash_table_remove_all (self->descriptions);

      char *unix_description =
          g_str_equal (table, "unix") ? describe_unix_socket ((uint32_t) inode) : nullptr;

      if (unix_description != nullptr)
        g_hash_table_insert (self->descriptions, key, unix_description);
      else
        read_table (self, tid, table);

      self->budget_time_us = MAX (self->budget_time_us, start_us - TABLE_ALLOWANCE_US * TABLE_TIME_DIVISOR) +
                             (g_get_monotonic_time () - start_us) * TABLE_TIME_DIVISOR;
      description = g_hash_table_lookup (self->descriptions, key);
    }

  if (description != nullptr)
    return description;

  snprintf (self->protocol_description, sizeof self->protocol_description, "%s socket",
            table != nullptr ? table : protocol);
  return self->protocol_description;
}
