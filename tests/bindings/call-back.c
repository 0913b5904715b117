/* A C library with a zone of its own, for Python to call and be called back by. */
#include <capture.h>

void call_back (void (*function) (void));

void
call_back (void (*function) (void))
{
  CAPTURE_SCOPE ("in C");
  function ();
}
