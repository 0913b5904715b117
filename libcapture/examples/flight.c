/* Saves the moments before a frame that went wrong. Run it with CAPTURE_FLIGHT=64M. */
#include <capture.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

/* Returns false if it had to wait for the disk. */
static bool
show_frame (int number)
{
  CAPTURE_SCOPE ("frame");

  if (number == 150)
    {
      CAPTURE_SCOPE ("load texture");
      usleep (40000);
    }

  CAPTURE_BEGIN ("draw");
  usleep (1000);
  CAPTURE_END ("draw");

  return number != 150;
}

int
main (void)
{
  CAPTURE_FUNCTION ();

  for (int number = 0; number < 300; number++)
    if (!show_frame (number) && capture_snapshot ("slow-frame.pvtrace") != 0)
      perror ("slow-frame.pvtrace");
}
