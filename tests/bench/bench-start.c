/* A program of one zone, built with and without the probes to measure their overhead. Given an argument,
 * it prints the kernel's statistics of its memory and threads. */
#include <capture.h>
#include <fcntl.h>
#include <unistd.h>

static int
print_file (const char *path)
{
  char text[4096];
  ssize_t size = read (open (path, O_RDONLY), text, sizeof text);

  return size > 0 && write (STDOUT_FILENO, text, (size_t) size) == size;
}

int
main (int argc, char **argv)
{
  CAPTURE_SCOPE ("main");

  return argc == 1 || (print_file ("/proc/self/smaps_rollup") && print_file ("/proc/self/status")) ? 0 : 1;
}
