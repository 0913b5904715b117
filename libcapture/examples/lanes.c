/* For users of a start/stop logger. This leaves a page with a lane for each event, and the flat log:
 *
 *   CAPTURE_REPORTS=lanes.html,data.log ./lanes
 */
#define CAPTURE_GROUP "disk"
#include <capture.h>
#include <unistd.h>

int
main (void)
{
  for (int block = 1; block <= 3; block++)
    {
      CAPTURE_START ("read");
      usleep (2000);

      /* Unlike zones, these spans may overlap. */
      CAPTURE_START ("write");
      CAPTURE_DATA ("read", block * 4096);
      CAPTURE_STOP ("read");
      usleep (1000);
      CAPTURE_STOP ("write");
    }
}
