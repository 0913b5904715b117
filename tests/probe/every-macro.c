/* Compiled by test_header.py as C and as C++, at each level. Its variables are used by probes alone. */
#define CAPTURE_GROUP "group"

#include <capture.h>

static void
work (int size, const char *name)
{
  CAPTURE_FUNCTION ();
  CAPTURE_SCOPE ("outer");
  const long twice = 2L * size;

  capture_set_thread_name (name);
  {
    CAPTURE_SCOPE ("inner");
    CAPTURE_SCOPE ("innermost");
  }

  if (size > 0)
    CAPTURE_BEGIN ("begun");
  else
    CAPTURE_START ("never");

  CAPTURE_START ("free");
  CAPTURE_DATA ("free", twice);
  CAPTURE_STOP ("free");
  CAPTURE_END ("begun");
}

static void
work_in_detail (int size, unsigned long id, float load, const char *name)
{
  CAPTURE_SCOPE_AT (1, "level 1");
  CAPTURE_SCOPE_AT (2, "level 2");
  CAPTURE_BEGIN_AT (3, "level 3");
  CAPTURE_END_AT (3, "level 3");

  CAPTURE_START_ID ("request", id);
  CAPTURE_DATA_ID ("request", id, size);
  CAPTURE_STOP_ID ("request", id);
  CAPTURE_WORK (2.0 * size, size);
  CAPTURE_COUNTER ("load", load);
  CAPTURE_MARK ("mark");
  CAPTURE_FRAME ("frame");
  CAPTURE_FRAME_WITHIN ("frame", 16e6);
  CAPTURE_LOG ("channel", "no arguments");
  CAPTURE_LOG ("channel", "%d of %s", size, name);

  CAPTURE_SCOPE_DYNAMIC (name);
}

int
main (int argc, char **argv)
{
  work (argc, argv[0]);
  work_in_detail (argc, 7, 0.5F, "dynamic");
  return 0;
}
