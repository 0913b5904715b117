#include <stdio.h>

static int
square (int n)
{
  return n * n;
}

static int
sum_squares (int count)
{
  int sum = 0;

  for (int i = 1; i <= count; i++)
    sum += square (i);
  return sum;
}

int
main (void)
{
  printf ("%d\n", sum_squares (10) + sum_squares (20));
}
