/* For users of a per-device log collector. This leaves kernels_1.txt and memory_1.txt, which later runs
 * append to:
 *
 *   CAPTURE_DEVICE_ID=1 CAPTURE_REPORTS=logs ./device-logs
 */
#include <capture.h>

int
main (void)
{
  for (int layer = 0; layer < 3; layer++)
    {
      CAPTURE_LOG ("memory", "layer %d\tallocated %d MiB", layer, 64 << layer);
      CAPTURE_LOG ("kernels", "layer %d\tlaunched %s", layer, layer < 2 ? "convolution" : "softmax");
    }
}
