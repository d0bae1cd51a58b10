// A C++ program whose error handler throws through MPI. With "wrong" it has two mistakes.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <cstdio>
#include <string>
#include <vector>

static void raise_error(MPI_Comm *, int *code, ...)
{
    throw *code;
}

namespace solver
{
static void exchange(int peer, bool wrong)
{
    std::vector<int> out(4, 1), in(4);
    MPI_Request request;

    MPI_Isend(out.data(), 4, MPI_INT, peer, 0, MPI_COMM_WORLD, &request);
    MPI_Recv(in.data(), 4, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    out[0] += wrong;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
} // namespace solver

int main(int argc, char **argv)
{
    bool wrong = std::string(argv[1]) == "wrong";
    MPI_Errhandler handler;
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_create_errhandler(raise_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(&rank, 1, MPI_INT, wrong && rank == 1 ? 7 : MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    } catch (int) {
        std::puts("caught");
    }
    solver::exchange(1 - rank, wrong);
    return MPI_Finalize();
}
