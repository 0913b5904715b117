/* For users of a scoped call-graph profiler. This keeps only statistics, and leaves the graph as DOT and as
 * an image:
 *
 *   CAPTURE_STATISTICS_ONLY=1 CAPTURE_REPORTS=calls.dot,graph-png=calls.png ./call-graph
 */
#include <capture.h>
#include <unistd.h>

static void
load_texture (void)
{
  CAPTURE_FUNCTION ();
  usleep (200);
}

static void
draw_scene (void)
{
  CAPTURE_FUNCTION ();
  load_texture ();
  load_texture ();
}

int
main (void)
{
  CAPTURE_FUNCTION ();

  load_texture ();
  for (int frame = 0; frame < 10; frame++)
    draw_scene ();
}
