/* MPI jobs that hang, die or are held up, each in the way that its argument names. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size, word;

static __attribute__((noinline)) void receive_from(int peer, int tag)
{
    MPI_Recv(&word, 1, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    word++;
}

static __attribute__((noinline)) void doze(void)
{
    for (;;)
        pause();
}

/* Ranks 1 and 2 are the first and the second of a communicator that lacks rank 0. */
static void wait_in_a_part(void)
{
    MPI_Request request;
    MPI_Comm part;

    MPI_Comm_split(MPI_COMM_WORLD, rank == 0, rank, &part);
    if (rank == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Irecv(&word, 1, MPI_INT, 2 - rank, 5, part, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void *listen_for_the_end(void *unused)
{
    receive_from(rank, 9);
    return unused;
}

static void work_beside_a_listener(void)
{
    pthread_t listener;

    pthread_create(&listener, NULL, listen_for_the_end, NULL);
    for (int i = 0; i < 100; i++) {
        usleep(20000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Send(&word, 1, MPI_INT, rank, 9, MPI_COMM_WORLD);
    pthread_join(listener, NULL);
}

/* Rank 0 is slow, and each of the others hears only from the one before it. */
static void pass_a_delay_on(int calls)
{
    for (int i = 0; i < 10; i++) {
        if (rank == 0)
            usleep(100000);
        else
            receive_from(rank - 1, 0);
        if (rank + 1 < size)
            MPI_Send(&word, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
    }
    for (int i = 0; i < calls; i++)
        MPI_Send(&word, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
}

/* Rank 1 gets the signal once the file "cue" exists. */
static void die_on_cue(int number)
{
    fputs("ready\n", stderr);
    if (rank != 1)
        doze();
    while (access("cue", F_OK) < 0)
        usleep(10000);
    raise(number);
}

int main(int argc, char **argv)
{
    const char *story = argv[1];
    int level, number = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;

    MPI_Init_thread(&argc, &argv,
                    strcmp(story, "listener") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(story, "cycle"))
        receive_from((rank + 1) % size, 7);
    if (!strcmp(story, "finalize") && rank == 1)
        receive_from(0, 7);
    if (!strcmp(story, "part"))
        wait_in_a_part();
    if (!strcmp(story, "sleeper") && rank == 1)
        doze();
    if (!strcmp(story, "listener"))
        work_beside_a_listener();
    if (!strcmp(story, "chain"))
        pass_a_delay_on(number);
    if (!strcmp(story, "signal") && rank == 1) {
        usleep(300000);
        raise(number);
    }
    if (!strcmp(story, "cued"))
        die_on_cue(number);
    if (!strcmp(story, "abort") && rank == 1)
        MPI_Abort(MPI_COMM_WORLD, 4);
    if (strcmp(story, "finalize") != 0)
        MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
