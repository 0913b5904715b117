/* An MPI job of ten steps, in which rank 2 has more to do than the others. */
#include <capture.h>
#include <mpi.h>
#include <unistd.h>

int
main (int argc, char **argv)
{
  int rank;

  MPI_Init (&argc, &argv);
  MPI_Comm_rank (MPI_COMM_WORLD, &rank);

  for (int step = 0; step < 10; step++)
    {
      CAPTURE_BEGIN ("compute");
      usleep (rank == 2 ? 100000 : 10000);
      CAPTURE_END ("compute");

      CAPTURE_BEGIN ("barrier");
      MPI_Barrier (MPI_COMM_WORLD);
      CAPTURE_END ("barrier");

      /* Every rank is here at nearly the same moment, so the hosts' clocks can be aligned by it. */
      CAPTURE_MARK ("in step");
    }

  return MPI_Finalize ();
}
