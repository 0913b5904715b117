/* Usage: client SOCKET
 *
 * Sends 12,000 commands, one at a time, to the memcached that listens on the Unix socket at that path. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static constexpr int N_REQUESTS = 12000;
static constexpr int N_KEYS = 100;
static constexpr int CONNECT_TIMEOUT_MS = 60000;

/* Retries while the server starts. Returns -1 and sets errno on failure. */
static int
connect_to_server (const char *path)
{
  struct sockaddr_un address = { .sun_family = AF_UNIX };
  int fd = socket (AF_UNIX, SOCK_STREAM, 0);

  snprintf (address.sun_path, sizeof address.sun_path, "%s", path);
  for (int waited_ms = 0; fd >= 0 && waited_ms < CONNECT_TIMEOUT_MS; waited_ms += 10)
    {
      if (connect (fd, (struct sockaddr *) &address, sizeof address) == 0)
        return fd;
      usleep (10000);
    }

  return -1;
}

int
main (int argc, char **argv)
{
  int fd;

  if (argc != 2)
    {
      fputs ("Usage: client SOCKET\n", stderr);
      return 2;
    }

  fd = connect_to_server (argv[1]);
  if (fd < 0)
    {
      perror (argv[1]);
      return 1;
    }

  for (int i = 0; i < N_REQUESTS; i++)
    {
      char text[256];
      int length = i < N_KEYS ? snprintf (text, sizeof text, "set item%d 0 0 5\r\nvalue\r\n", i)
                              : snprintf (text, sizeof text, "get item%d\r\n", i % N_KEYS);

      if (send (fd, text, (size_t) length, MSG_NOSIGNAL) != length || recv (fd, text, sizeof text, 0) <= 0)
        {
          fprintf (stderr, "The server closed the connection at request %d\n", i + 1);
          return 1;
        }
    }

  return 0;
}
