/* Replaces, with instrumented code, libc functions that the hooks and the probes call. */
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

struct timespec;

size_t strnlen (const char *text, size_t max);
size_t strlen (const char *text);
int clock_gettime (clockid_t id, struct timespec *now);

static int
is_end (const volatile char *c)
{
  return *c == '\0';
}

size_t
strnlen (const char *text, size_t max)
{
  size_t length = 0;

  while (length < max && !is_end (text + length))
    length++;
  return length;
}

size_t
strlen (const char *text)
{
  return strnlen (text, (size_t) -1);
}

int
clock_gettime (clockid_t id, struct timespec *now)
{
  return (int) syscall (SYS_clock_gettime, id, now);
}

int
main (void)
{
  return strlen ("four") != 4;
}
