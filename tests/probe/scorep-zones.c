/* Runs each kind of zone once, as C or as C++, for test_scorep.py. Prints the number of evaluated names. */
#ifdef __cplusplus
#include <capture.hpp>
#else
#include <capture.h>
#endif
#include <stdio.h>

static char name_buffer[16];
static int n_evaluations;

/* Overwrites the previous result, which an open zone must not refer to. */
static const char *
format_name (int index)
{
  n_evaluations++;
  snprintf (name_buffer, sizeof name_buffer, "name %d", index);
  return name_buffer;
}

static int
count_down (int depth) /* NOLINT(misc-no-recursion) */
{
  CAPTURE_FUNCTION ();

  if (depth == 0)
    return 0;
  return 1 + count_down (depth - 1);
}

#ifdef __cplusplus
static void
throw_from_zones ()
{
  capture::Zone object (std::string ("object"));
  capture::ZoneAt<3> omitted ("level 3");
  capture::Zone view (std::string_view ("view, not terminated", 4));
  CAPTURE_SCOPE_DYNAMIC (std::string ("temporary"));

  object.attribute ("key", 1);
  throw 1;
}
#endif

int
main (void)
{
  {
    CAPTURE_SCOPE ("scope");
    CAPTURE_SCOPE_DYNAMIC (format_name (1));
    CAPTURE_SCOPE_AT (3, "level 3");

    CAPTURE_BEGIN_AT (2, "pair");
    CAPTURE_BEGIN_DYNAMIC (format_name (2));
    count_down (1);
    CAPTURE_END_DYNAMIC (format_name (2));
    CAPTURE_END ("pair");

    CAPTURE_START ("async");
    CAPTURE_MARK ("mark");
    CAPTURE_STOP ("async");
  }

#ifdef __cplusplus
  try { throw_from_zones (); }
  catch (int) {}
#endif

  printf ("%d\n", n_evaluations);
  return 0;
}
