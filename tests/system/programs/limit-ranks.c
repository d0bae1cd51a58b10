/* Each story takes one MPI rank past a limit of the tracer or the checker: STORY NUMBER */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define TEN(call) call, call, call, call, call, call, call, call, call, call

static volatile int turns;

/* NOLINTNEXTLINE(misc-no-recursion): each leaf has a stack of its own */
static __attribute__((noinline)) void branch(int depth)
{
    if (depth == 0) {
        MPI_Barrier(MPI_COMM_SELF);
    } else {
        branch(depth - 1);
        turns++;
        branch(depth - 1);
    }
    turns++;
}

static void exchange(int count, MPI_Datatype sent, MPI_Datatype received, MPI_Comm comm)
{
    int from = 0, to;

    MPI_Sendrecv(&from, count, sent, 0, 0, &to, count, received, 0, 0, comm, MPI_STATUS_IGNORE);
}

static void communicators(int count)
{
    for (int i = 0; i < count; i++) {
        MPI_Comm comm;

        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        exchange(1, MPI_INT, MPI_INT, comm);
        MPI_Comm_free(&comm);
    }
}

/* Sends an int that is wrapped in so many types, and receives a float. */
static void nested_type(int depth)
{
    MPI_Datatype type = MPI_INT;

    for (int i = 0; i < depth; i++) {
        MPI_Datatype inner = type;

        MPI_Type_contiguous(1, inner, &type);
        if (i > 0)
            MPI_Type_free(&inner);
    }
    MPI_Type_commit(&type);
    exchange(1, type, MPI_FLOAT, MPI_COMM_WORLD);
    MPI_Type_free(&type);
}

/* Two receives at once into one buffer of so many pieces. */
static void pieces(int count)
{
    char *buffer = calloc(2, (size_t)count);
    MPI_Status statuses[2];
    MPI_Request requests[2];
    MPI_Datatype type;

    MPI_Type_vector(count, 1, 2, MPI_CHAR, &type);
    MPI_Type_commit(&type);
    MPI_Irecv(buffer, 1, type, 0, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(buffer, 1, type, 0, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Cancel(&requests[0]);
    MPI_Cancel(&requests[1]);
    MPI_Waitall(2, requests, statuses);
    MPI_Type_free(&type);
    free(buffer);
}

/* Three hundred failures, which differ by their addresses in a program without lines. */
static void errors(int rank)
{
#define FAIL MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD)
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    TEN((TEN((FAIL, FAIL, FAIL))));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*tell)(int number);
    } stories[] = {{"branch", branch},
                   {"communicators", communicators},
                   {"errors", errors},
                   {"pieces", pieces},
                   {"nested_type", nested_type}};

    MPI_Init(&argc, &argv);
    for (size_t i = 0; argc > 2 && i < sizeof(stories) / sizeof(*stories); i++) {
        if (strcmp(argv[1], stories[i].name) == 0)
            stories[i].tell((int)strtol(argv[2], NULL, 10));
    }
    return MPI_Finalize();
}
