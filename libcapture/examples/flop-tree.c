/* For users of a push/pop tree that counts FLOPs. This keeps only statistics, and prints the tree at exit:
 *
 *   CAPTURE_STATISTICS_ONLY=1 CAPTURE_REPORTS=tree=- ./flop-tree
 */
#include <capture.h>
#include <stdio.h>

#define N_ELEMENTS 4096

static double values[N_ELEMENTS];

static void
smooth_level (int level)
{
  int n_elements = N_ELEMENTS >> level;
  char name[32];

  snprintf (name, sizeof name, "level %d", level);
  CAPTURE_BEGIN_DYNAMIC (name);
  for (int i = 0; i < n_elements; i++)
    values[i] = 0.5 * values[i] + 1;
  CAPTURE_WORK (2 * n_elements, 16 * n_elements);
  CAPTURE_END_DYNAMIC (name);
}

int
main (void)
{
  for (int cycle = 0; cycle < 100; cycle++)
    {
      CAPTURE_BEGIN ("cycle");
      for (int level = 0; level < 3; level++)
        smooth_level (level);
      CAPTURE_END ("cycle");
    }

  printf ("result %.1f\n", values[0]);
}
