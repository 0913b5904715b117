#define CAPTURE_GROUP "mixer"

#include <capture.h>

static float samples[4096];

static void
mix (const char *track, float gain)
{
  CAPTURE_SCOPE_DYNAMIC (track);

  for (int i = 0; i < 4096; i++)
    samples[i] = samples[i] * gain + 1;
  CAPTURE_WORK (2 * 4096, 2 * sizeof samples);
}

int
main (void)
{
  CAPTURE_FRAME ("audio");

  for (int buffer = 0; buffer < 10; buffer++)
    {
      CAPTURE_SCOPE_AT (2, "fill buffer");

      CAPTURE_START_ID ("buffer", buffer);
      mix ("drums", 0.5F);
      mix ("bass", 0.25F);
      CAPTURE_DATA_ID ("buffer", buffer, sizeof samples);
      CAPTURE_STOP_ID ("buffer", buffer);

      CAPTURE_COUNTER ("level", samples[0]);
      CAPTURE_FRAME_WITHIN ("audio", 5000000);
    }

  CAPTURE_MARK ("song ended");
  CAPTURE_LOG ("mixer", "the level settled at %.2f", samples[0]);
}
