#include <capture.h>
#include <unistd.h>

int
main (void)
{
  CAPTURE_FUNCTION ();
  for (int i = 0; i < 100; i++)
    {
      CAPTURE_SCOPE ("nap");
      usleep (1000);
    }
}
