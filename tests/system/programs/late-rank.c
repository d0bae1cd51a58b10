/* Two ranks of two threads pass messages, and rank 1 is late for each. */
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

#define STEPS 20
#define LATE_BY 40000 /* microseconds */

static void *assist(void *unused)
{
    MPI_Barrier(MPI_COMM_SELF);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t assistant;
    int rank, level;

    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    pthread_create(&assistant, NULL, assist, NULL);
    pthread_join(assistant, NULL);
    for (int step = 0; step < STEPS; step++) {
        if (rank == 1) {
            usleep(LATE_BY);
            MPI_Send(&step, 1, MPI_INT, 0, 7, MPI_COMM_WORLD);
        } else {
            MPI_Recv(&level, 1, MPI_INT, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    MPI_Finalize();
    return 0;
}
