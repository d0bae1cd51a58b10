/* The frame of the programs that `rankmon run --check` is tested on: PROGRAM wrong|right CASE... */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;
static bool wrong;
static MPI_Comm comm; /* each case has its own */

static struct {
    const char *name;
    void (*run)(void);
} cases[64];
static int case_count;

#define UNUSED __attribute__((unused))
#ifdef __clang__
#define OPTIMIZE(level)
#else
#define OPTIMIZE(level) __attribute__((optimize(level)))
#endif

/* Unoptimized, since a last call that became a jump would lose its line. */
#define CASE(name)                                                                                 \
    static __attribute__((noinline)) OPTIMIZE("O0") void name(void);                               \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        cases[case_count++] = (__typeof__(*cases)){#name, name};                                   \
    }                                                                                              \
    static void name(void)

#define SEND(buffer, count, type, peer) MPI_Send(buffer, count, type, peer, 0, comm)
#define RECEIVE(buffer, count, type, peer)                                                         \
    MPI_Recv(buffer, count, type, peer, 0, comm, MPI_STATUS_IGNORE)
#define WAIT(request) MPI_Wait(request, MPI_STATUS_IGNORE)
#define EXPECT(condition)                                                                          \
    if (!(condition))                                                                              \
    fprintf(stderr, "line %d: not %s\n", __LINE__, #condition), MPI_Abort(MPI_COMM_WORLD, 9)

int main(int argc, char **argv)
{
    int provided;

    MPI_Init_thread(&argc, &argv, getenv("THREADS") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    wrong = strcmp(argv[1], "wrong") == 0;
    for (int word = 2; word < argc; word++) {
        int index = 0;

        while (index < case_count && strcmp(cases[index].name, argv[word]) != 0)
            index++;
        EXPECT(index < case_count);
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        cases[index].run();
    }
    MPI_Finalize();
    if (rank == 0)
        puts("done");
    return 0;
}
