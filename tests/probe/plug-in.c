/* Built twice, with a different CAPTURE_GROUP, so that the second is likely to load where the first was. */
#include <capture.h>

void plug_in_work (void);

void
plug_in_work (void)
{
  CAPTURE_FUNCTION ();
}
